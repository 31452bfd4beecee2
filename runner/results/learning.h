/* Whether a finished run learnt anything, judged from its stored rows alone. */
#ifndef CLR_RESULTS_LEARNING_H
#define CLR_RESULTS_LEARNING_H

#include "results/database.h"

typedef struct {
    /* It does no better than guessing, wherever one looks: on its first task, on each task right after
     * learning it, and at the end. So forgetting does not count, nor does a refusal to change. */
    bool only_guesses;
    /* It may have learnt its first task. But over all tasks it is no better than the commonest class right
     * after learning them, and hardly better at the end. */
    bool falls_behind;
    bool has_stopped; /* whatever it learnt before, it only guesses on its last task, and at the end */
    bool does_well;   /* it gets right most of what the commonest class gets wrong */
    /* Accuracies on each task right after learning it, together: its own, and that of always naming the
     * task's commonest class. */
    double accuracy, commonest;
    bool is_by_online; /* nothing was tested, so this goes by online accuracy */
    /* For targets, in place of those: the mean of R2 or of the AUC, or NaN; and whether no label is ever
     * found. */
    double skill;
    bool finds_no_label;
    int64_t steps, tasks;
    double last_loss; /* NaN if none was logged */
} clr_learning;

/* With `from_scratch`, what the untrained model gets right by luck counts as guessing too. */
clr_learning clr_judge_learning(clr_database *database, int64_t run_id, bool from_scratch);
/* Completes the judgement of a run with targets that tested nothing. `constant_errors`, [tasks], are the
 * online errors of the best fixed answers. `skill` becomes the share of those that the run avoids. */
void clr_judge_online_targets(clr_database *database, int64_t run_id, const double *constant_errors,
                              int tasks, clr_learning *learning);

#endif
