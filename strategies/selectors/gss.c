/* An example's score is 1 plus the highest cosine between its gradient and those of a few kept examples. The
 * lower it is, the more the example adds. */
#include <clr/strategy.h>

#include <math.h>

#define FIELDS(OPTION, STATE)                                                              \
    OPTION(integer, comparisons, 10,                                                       \
           "stored examples whose gradients each new example's gradient is compared with", \
           .range = "[1, inf)")                                                            \
    OPTION(batch_size, batch, "new examples that are judged together")
CLR_DECLARE_SELECTOR(FIELDS);

typedef struct {
    clr_tensor *values;
    double length;
} gradient;

typedef struct {
    clr_selection *selection;
    const clr_batch *candidates;
    float *scores; /* of each candidate */
    int32_t *kept; /* positions among the candidates */
    int count;     /* of those */
} memory;

static gradient gradient_of(const memory *m, int first, int rows)
{
    clr_task *task = m->selection->task;
    const clr_batch *batch = clr_batch_slice(m->candidates, first, rows);
    clr_tensor *values = clr_gradient(clr_base_loss(clr_probe_logits(task, batch), batch), clr_weights(task));
    return (gradient){values, fmax(sqrt(clr_item(clr_flat_dot(task, values, values))), 1e-8)};
}

static double likeness(const memory *m, gradient a, gradient b)
{
    return 1 + clr_item(clr_flat_dot(m->selection->task, a.values, b.values)) / (a.length * b.length);
}

/* Draws a kept example in proportion to its score, by rejection. The new one takes its place with the chance
 * old / (old + new). */
static void challenge(memory *m, int candidate)
{
    clr_random *random = m->selection->random;
    int32_t *place;
    do
        place = &m->kept[clr_random_below(random, m->count)];
    while (2 * clr_random_uniform(random) >= fmax(m->scores[*place], 0.01));
    if (clr_random_uniform(random) * (m->scores[*place] + m->scores[candidate]) < m->scores[*place])
        *place = candidate;
}

/* Free places are filled, under the batch's score. Beyond them, its examples are tried one by one, but only
 * if its gradient opposes all that it is compared with. Returns whether anything may have changed. */
static bool offer(memory *m, int first, int rows)
{
    const clr_tensor *peer = clr_weights(m->selection->task);
    int quota = m->selection->quota, wanted = m->selection->options->comparisons;
    int compared = wanted < m->count ? wanted : m->count;
    gradient whole = gradient_of(m, first, rows),
             *others = clr_host_scratch(peer, (size_t)compared * sizeof *others);
    clr_random_sample(m->selection->random, m->kept, m->count, compared);
    double batch_score = compared > 0 ? 0 : 0.1;
    for (int k = 0; k < compared; k++) {
        others[k] = gradient_of(m, m->kept[k], 1);
        batch_score = fmax(batch_score, likeness(m, whole, others[k]));
        if (batch_score >= 1 && m->count == quota)
            return false;
    }
    clr_scope *scope = clr_scope_begin(peer);
    for (int i = first; i < first + rows; i++) {
        if (m->count < quota) {
            m->scores[i] = (float)batch_score;
            m->kept[m->count++] = i;
        } else if (batch_score < 1 && compared > 0) {
            gradient own = gradient_of(m, i, 1);
            for (int k = 0; k < compared; k++)
                m->scores[i] = fmaxf(m->scores[i], (float)likeness(m, own, others[k]));
            challenge(m, i);
            clr_scope_clear(scope);
        }
    }
    return true;
}

static void keep_lowest_first(const memory *m, const clr_tensor *peer)
{
    clr_tensor *scores = clr_from_host(peer, m->selection->count, 1, m->scores);
    clr_write_column(m->candidates, "gss", scores);
    const int *order = clr_descending_order(clr_scale(clr_take_rows(scores, m->kept, m->count), -1));
    int *best = clr_host_scratch(peer, (size_t)m->count * sizeof *best);
    for (int i = 0; i < m->count; i++)
        best[i] = m->kept[order[i]];
    clr_rank_candidates(m->selection, best);
}

static void select_diverse(clr_selection *s)
{
    const clr_tensor *peer = clr_weights(s->task);
    memory m = {s, clr_candidates(s), .count = s->stored < s->quota ? s->stored : s->quota};
    m.scores = clr_has_column(m.candidates, "gss") ? clr_host_values(clr_column(m.candidates, "gss"))
                                                   : clr_host_scratch(peer, (size_t)s->count * sizeof(float));
    m.kept = clr_host_scratch(peer, (size_t)s->quota * sizeof *m.kept);
    for (int i = 0; i < m.count; i++)
        m.kept[i] = i;
    bool has_changed = false;
    clr_scope *scope = clr_scope_begin(peer);
    for (int first = s->stored, rows; first < s->count; first += rows) {
        rows = s->options->batch < s->count - first ? s->options->batch : s->count - first;
        has_changed |= offer(&m, first, rows);
        clr_scope_clear(scope);
    }
    if (has_changed)
        keep_lowest_first(&m, peer);
}

CLR_SELECTOR(
    gss, .component.summary = "The examples whose gradients differ most from the others'",
    .component.paper =
        "Aljundi et al. 2019, Gradient based sample selection for online continual learning. It is the "
        "greedy form, as Buzzega et al. 2020 run it: a whole batch must oppose the buffer before its "
        "examples are tried, and each comparison is with one example's gradient, where the authors take "
        "a few together. The paper's buffer has `group_by: none` and `update: step`. With another "
        "`update`, a task's examples are judged batch by batch under the same weights.",
    .select = select_diverse);
