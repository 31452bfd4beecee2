#include "results/learning.h"

#include <math.h>

/* For targets: a run that gains less than this on every task only guesses. */
#define LEAST_GAIN 0.05

/* Numbers of test examples: those that the run got right, those that guessing does, and all. */
typedef struct {
    double right, guessed, total;
} contest;

static void add(contest *sum, contest more)
{
    *sum = (contest){sum->right + more.right, sum->guessed + more.guessed, sum->total + more.total};
}

static bool can_be_won(contest c)
{
    return c.guessed < c.total;
}

/* Of what guessing gets wrong, the share that the run gets right. */
static double share_gained(contest c)
{
    return can_be_won(c) ? (c.right - c.guessed) / (c.total - c.guessed) : 0;
}

/* By two standard errors or, as a tiny test set never allows that, by half of what is to be gained. */
static bool is_won(contest c)
{
    return can_be_won(c) &&
           (c.right - c.guessed > 2 * sqrt(c.guessed * (1 - c.guessed / c.total)) || share_gained(c) >= 0.5);
}

typedef struct {
    contest first, all; /* among those that can be won */
} series;

static void add_to_series(series *s, contest c)
{
    if (!can_be_won(c))
        return;
    s->first = s->first.total > 0 ? s->first : c;
    add(&s->all, c);
}

typedef struct {
    series by_example, by_class; /* in the second each class weighs the same, which shows a rare one's gain */
    contest commonest;           /* against that alone */
    contest last;                /* the same, by class, on the last task that has several */
} own_tasks;

static own_tasks judge_own_tasks(clr_database *database, int64_t run_id, bool from_scratch)
{
    enum { TASK, RIGHT, TOTAL, BALANCED, LUCKY, LUCKY_BALANCED, COMMONEST, CLASSES, RARITY, COLUMNS };
    clr_statement *row =
        clr_prepare(database,
                    "SELECT a.task, a.correct, a.total, a.balanced_accuracy, coalesce(u.correct, -1), "
                    "u.balanced_accuracy,"
                    " max(c.total), count(*), sum(1.0 / c.total) FROM accuracy a"
                    " CROSS JOIN class_accuracy c USING (run_id, after_task, task)"
                    " LEFT JOIN accuracy u ON ?2 AND u.run_id = ?1 AND u.after_task = 0 AND u.task = a.task"
                    " WHERE a.run_id = ?1 AND a.after_task = a.task GROUP BY a.task ORDER BY a.task",
                    CLR_VALUES(CLR_INTEGER(run_id), CLR_INTEGER(from_scratch)));
    own_tasks own = {0};
    while (clr_next_row(row)) {
        double v[COLUMNS];
        for (int i = 0; i < COLUMNS; i++)
            v[i] = sqlite3_column_double(row->handle, i);
        if (v[CLASSES] > 1) {
            add(&own.commonest, (contest){v[RIGHT], v[COMMONEST], v[TOTAL]});
            add_to_series(&own.by_example, (contest){v[RIGHT], fmax(v[COMMONEST], v[LUCKY]), v[TOTAL]});
            /* So many examples, spread evenly over the classes, would give a mean that is as precise. */
            double size = v[CLASSES] * v[CLASSES] / v[RARITY];
            own.last = (contest){size * v[BALANCED], size / v[CLASSES], size};
            add_to_series(&own.by_class, (contest){size * v[BALANCED],
                                                   size * fmax(1 / v[CLASSES], v[LUCKY_BALANCED]), size});
        } else if (v[TASK] > 1) {
            /* Nothing beats the commonest class of a task that has one. It can be told from earlier classes.
             */
            add_to_series(&own.by_example, (contest){v[RIGHT], fmax(v[TOTAL] / 2, v[LUCKY]), v[TOTAL]});
        }
    }
    clr_free(row);
    return own;
}

/* All test sets at the end, against the commonest class: of them all in the class setting, and otherwise of
 * each. Sets *lucky to what the untrained model got right. */
static contest judge_end(clr_database *database, int64_t run_id, double *lucky)
{
    clr_statement *row = clr_prepare(
        database,
        "WITH run AS (SELECT setting IS 'class' AS is_pooled, task_count FROM runs WHERE id = ?1),"
        " by_class AS (SELECT CASE WHEN is_pooled THEN 0 ELSE task END AS part, sum(correct) AS correct,"
        "   sum(total) AS total FROM run CROSS JOIN class_accuracy ON run_id = ?1 AND after_task = task_count"
        "   GROUP BY part, label) "
        "SELECT sum(correct), sum(commonest), sum(total),"
        " (SELECT sum(correct) FROM accuracy WHERE run_id = ?1 AND after_task = 0) FROM"
        " (SELECT sum(correct) AS correct, max(total) AS commonest, sum(total) AS total FROM by_class GROUP "
        "BY part)",
        CLR_VALUES(CLR_INTEGER(run_id)));
    clr_next_row(row);
    contest end = {sqlite3_column_double(row->handle, 0), sqlite3_column_double(row->handle, 1),
                   sqlite3_column_double(row->handle, 2)};
    *lucky = sqlite3_column_double(row->handle, 3);
    clr_free(row);
    return end;
}

/* Guessing names one of the task's classes at random. */
static void judge_online(clr_database *database, int64_t run_id, clr_learning *learning)
{
    clr_statement *row =
        clr_prepare(database,
                    "SELECT online_accuracy, online_examples, (SELECT max(count(*), 2) FROM classes c WHERE "
                    "run_id = ?1 AND c.task = t.task)"
                    " FROM tasks t WHERE run_id = ?1 AND online_accuracy IS NOT NULL ORDER BY task",
                    CLR_VALUES(CLR_INTEGER(run_id)));
    series tasks = {0};
    while (clr_next_row(row)) {
        double total = sqlite3_column_double(row->handle, 1);
        add_to_series(&tasks, (contest){total * sqlite3_column_double(row->handle, 0),
                                        total / sqlite3_column_double(row->handle, 2), total});
    }
    clr_free(row);
    learning->is_by_online = true;
    learning->accuracy = tasks.all.right / fmax(tasks.all.total, 1);
    learning->only_guesses = can_be_won(tasks.all) && !is_won(tasks.first) && !is_won(tasks.all);
    learning->does_well = !learning->only_guesses;
}

static void read_training(clr_database *database, int64_t run_id, clr_learning *learning)
{
    clr_statement *row = clr_prepare(
        database,
        "SELECT sum(steps), count(*), (SELECT value FROM metrics WHERE run_id = ?1 AND name = 'loss'"
        " ORDER BY step DESC LIMIT 1) FROM tasks WHERE run_id = ?1",
        CLR_VALUES(CLR_INTEGER(run_id)));
    clr_next_row(row);
    learning->steps = sqlite3_column_int64(row->handle, 0);
    learning->tasks = CLR_MAX(sqlite3_column_int64(row->handle, 1), 1);
    learning->last_loss =
        sqlite3_column_type(row->handle, 2) == SQLITE_NULL ? NAN : sqlite3_column_double(row->handle, 2);
    clr_free(row);
}

/* R2 is 0 for a task's mean, and twice the AUC less 1 is 0 for a guess. Both are 1 at best. */
static clr_learning judge_targets(clr_database *database, int64_t run_id)
{
    enum { TESTS, BEST, MEAN, SKILL, FINDS_NONE };
    clr_statement *row =
        clr_prepare(database,
                    "SELECT count(gain), max(gain), avg(gain), avg(coalesce(r2, auc)), max(macro_f1) IS 0 "
                    "FROM (SELECT *, coalesce(r2, 2 * auc - 1) AS gain"
                    " FROM measures WHERE run_id = ?1 AND (task = after_task OR (task < after_task AND "
                    "after_task = (SELECT min(task) FROM tasks WHERE run_id = ?1))))",
                    CLR_VALUES(CLR_INTEGER(run_id)));
    clr_next_row(row);
    bool is_tested = sqlite3_column_int(row->handle, TESTS) > 0,
         finds_none = sqlite3_column_int(row->handle, FINDS_NONE);
    clr_learning learning = {
        .only_guesses = is_tested && sqlite3_column_double(row->handle, BEST) < LEAST_GAIN,
        .falls_behind = finds_none,
        .does_well = !finds_none && (!is_tested || sqlite3_column_double(row->handle, MEAN) >= 2.0 / 3),
        .skill = is_tested ? sqlite3_column_double(row->handle, SKILL) : NAN,
        .finds_no_label = finds_none,
        .is_by_online = !is_tested};
    clr_free(row);
    read_training(database, run_id, &learning);
    return learning;
}

void clr_judge_online_targets(clr_database *database, int64_t run_id, const double *constant_errors,
                              int tasks, clr_learning *learning)
{
    clr_statement *row =
        clr_prepare(database,
                    "SELECT task, coalesce(online_mse, 1 - online_accuracy) AS error FROM tasks"
                    " WHERE run_id = ? AND task BETWEEN 1 AND ? AND error NOT NULL",
                    CLR_VALUES(CLR_INTEGER(run_id), CLR_INTEGER(tasks)));
    double errors = 0, constant = 0, best_gain = -INFINITY;
    while (clr_next_row(row)) {
        double error = sqlite3_column_double(row->handle, 1),
               usual = constant_errors[sqlite3_column_int(row->handle, 0) - 1];
        if (usual > 0) {
            errors += error;
            constant += usual;
            best_gain = fmax(best_gain, 1 - error / usual);
        }
    }
    clr_free(row);
    learning->skill = constant > 0 ? 1 - errors / constant : NAN;
    learning->only_guesses = constant > 0 && best_gain < LEAST_GAIN;
    learning->does_well = !learning->only_guesses;
}

clr_learning clr_judge_learning(clr_database *database, int64_t run_id, bool from_scratch)
{
    if (clr_execute(database, "SELECT objective <> 'class' FROM runs WHERE id = ?",
                    CLR_VALUES(CLR_INTEGER(run_id))))
        return judge_targets(database, run_id);
    const double most = 2.0 / 3;
    double lucky = 0;
    own_tasks own = judge_own_tasks(database, run_id, from_scratch);
    contest end = judge_end(database, run_id, &lucky);
    contest end_with_luck = {end.right, fmax(end.guessed, from_scratch ? lucky : 0), end.total};
    contest shown = can_be_won(own.commonest) ? own.commonest : own.by_example.all;
    clr_learning learning = {.does_well = !can_be_won(shown) || share_gained(shown) >= most ||
                                          share_gained(end) >= most,
                             .accuracy = shown.right / fmax(shown.total, 1),
                             .commonest = can_be_won(own.commonest) ? shown.guessed / shown.total : 1};
    learning.only_guesses = !learning.does_well && !is_won(own.by_example.first) &&
                            !is_won(own.by_example.all) && !is_won(own.by_class.first) &&
                            !is_won(own.by_class.all) && !is_won(end_with_luck);
    learning.falls_behind = !learning.does_well && can_be_won(own.commonest) && !is_won(own.commonest) &&
                            !is_won(own.by_class.all) && share_gained(end) < 0.05;
    learning.has_stopped = own.last.total >= 50 && share_gained(own.last) < 0.01 && share_gained(end) < 0.01;
    if (end.total == 0)
        judge_online(database, run_id, &learning);
    read_training(database, run_id, &learning);
    return learning;
}
