#include <clr/adapters.h>

#include <math.h>

#define FIELDS(OPTION, STATE)                                                                                \
    CLR_USE_OPTION(OPTION)                                                                                   \
    OPTION(integer, width, 2000, "outputs of the random projection", .range = "[1, 30000]")                  \
    OPTION(real, ridge, none,                                                                                \
           "the ridge penalty, as a share of the Gram matrix's mean diagonal; if not set or searched for, "  \
           "0.1 x width / examples seen",                                                                    \
           .range = "(0, inf)")                                                                              \
    OPTION(choice, search, off,                                                                              \
           "unless `ridge` is set, search for it after each task of 500 examples or more; `upward` never "   \
           "goes below the default",                                                                         \
           .choices = "off|full|upward", .formerly = "off")                                                  \
    OPTION(flag, adapter, false, "train adapters in a vit on the first task, before its features are used",  \
           .formerly = "false")                                                                              \
    OPTION(integer, bottleneck, 64, "hidden units in each adapter", .range = "[1, 16384]", .formerly = "64", \
           .needs = "adapter=true")                                                                          \
    OPTION(real, dropout, 0.1, "dropout rate within each adapter", .range = "[0, 0.99]", .formerly = "0.1",  \
           .needs = "adapter=true")                                                                          \
    STATE(tensor, projection)                                                                                \
    STATE(tensor, gram) /* H'H */                                                                            \
    STATE(tensor, trace)                                                                                     \
    STATE(tensor, targets) /* H'Y */                                                                         \
    STATE(tensor, head)
CLR_DECLARE(FIELDS);

#define MOST_COUNTED 1e5 /* examples: past that, rounding in the Gram matrix would outweigh the ridge */

enum { SEARCH_OFF, SEARCH_FULL, SEARCH_UPWARD };
enum { PIECE = 1024, FEWEST_SEARCHED = 500, MOST_SEARCHED = 10000 };

static void extend(clr_self *self, clr_task *task)
{
    if (!self->adapter)
        return;
    clr_add_adapters(task, self->bottleneck);
    clr_add_cosine_scale(task);
}

static clr_tensor *adapt(clr_self *self, clr_pass *pass, const clr_site *site, clr_tensor *x)
{
    return clr_adapt(pass, site, x, 0.1, self->dropout);
}

static bool is_adapting(const clr_self *self, const clr_task *task)
{
    return self->adapter && clr_task_number(task) == 1;
}

/* Otherwise an example counts each time that a step meets it, as train.augment shows it. */
static bool counts_once(const clr_self *self)
{
    return self->search != SEARCH_OFF || self->adapter;
}

static void begin(clr_self *self, clr_task *task)
{
    if (counts_once(self) && !is_adapting(self, task))
        clr_set_epochs(task, 1);
}

static clr_tensor *features_of(clr_self *self, clr_task *task, const clr_batch *batch)
{
    return self->adapter ? clr_settled_features(task, clr_weights(task), batch)
                         : clr_representation(task, batch, self->use);
}

static clr_tensor *expand(clr_self *self, clr_tensor *x)
{
    return clr_relu(clr_matmul(x, self->projection));
}

static void gather(clr_self *self, clr_task *task, const clr_batch *batch)
{
    clr_tensor *x = features_of(self, task, batch);
    if (!self->projection) {
        clr_tensor *draws = clr_normal(x, clr_cols(x), self->width);
        clr_tensor *balance = self->ridge > 0 || self->adapter ? NULL : clr_input_balance(task, self->use);
        clr_keep(&self->projection, balance ? clr_mul(draws, clr_transpose(balance)) : draws);
    }
    clr_tensor *h = expand(self, x);
    clr_accumulate_product(&self->gram, h, h);
    clr_accumulate(&self->trace, clr_dot(h, h));
    clr_accumulate_product(&self->targets, h, clr_one_hot(batch));
}

static void learn(clr_self *self, clr_step *step)
{
    clr_task *task = clr_step_task(step);
    const clr_batch *batch = clr_step_batch(step);
    if (!is_adapting(self, task)) {
        gather(self, task, counts_once(self) ? clr_batch_plain(batch) : batch);
        return;
    }
    clr_tensor *features = clr_pass_features(clr_forward(task, clr_weights(task), batch, CLR_NO_SITES));
    clr_tensor *loss = clr_new_class_loss(clr_cosine_logits(task, features), batch);
    clr_log_loss(step, loss);
    clr_apply_gradient(task, clr_gradient(loss, clr_weights(task)));
}

static const clr_batch *shuffled_sample(clr_task *task, const clr_batch *examples)
{
    int count = clr_batch_size(examples), wanted = count < MOST_SEARCHED ? count : MOST_SEARCHED;
    int32_t *rows = clr_host_scratch(clr_weights(task), (size_t)count * sizeof *rows);
    for (int i = 0; i < count; i++)
        rows[i] = i;
    clr_random random = clr_random_now(task, "ranpac");
    clr_random_sample(&random, rows, count, wanted);
    return clr_batch_take(examples, rows, wanted);
}

/* The power of ten, from `least` on, with which four fifths of the examples best predict the rest. With fewer
 * examples than projections, (H'H + rI)^-1 H'Y is the cheaper H'(HH' + rI)^-1 Y. */
static double best_ridge(clr_self *self, clr_task *task, const clr_batch *examples, double least)
{
    int count = clr_batch_size(examples), fitted = count * 4 / 5;
    const clr_batch *fit = clr_batch_slice(examples, 0, fitted),
                    *held = clr_batch_slice(examples, fitted, count);
    clr_tensor *h = expand(self, features_of(self, task, fit)), *transposed = clr_transpose(h);
    clr_tensor *targets = clr_one_hot(fit), *tested = expand(self, features_of(self, task, held));
    bool is_dual = fitted < self->width;
    clr_tensor *gram = is_dual ? clr_matmul(h, transposed) : clr_matmul(transposed, h);
    targets = is_dual ? targets : clr_matmul(transposed, targets);
    tested = is_dual ? clr_matmul(tested, transposed) : tested;
    double best = 0, lowest = INFINITY;
    clr_scope *scope = clr_scope_begin(gram);
    for (int power = (int)ceil(log10(least)); pow(10, power) < 1e8 * least; power++) {
        clr_tensor *predicted = clr_matmul(tested, clr_solve(gram, pow(10, power), targets));
        double error = clr_item(clr_mse(predicted, clr_one_hot(held)));
        clr_scope_clear(scope);
        best = error < lowest ? pow(10, power) : best;
        lowest = fmin(lowest, error);
    }
    return best;
}

/* With no more examples than projections, a small ridge would fit their noise. */
static double ridge_for(clr_self *self, clr_task *task)
{
    double met = clr_examples_met(task), trace = clr_item(self->trace);
    double share = self->ridge > 0 ? self->ridge : 0.1 * self->width / fmin(met, MOST_COUNTED);
    double ridge = share * trace / self->width + 1e-30, rounding = 5e-8 * trace * sqrt(met / self->width);
    if (self->search == SEARCH_OFF || self->ridge > 0 || !isnormal(trace) || !clr_tasks_have_ends(task) ||
        !clr_task_is_learnt(task) || clr_batch_size(clr_task_examples(task)) < FEWEST_SEARCHED)
        return ridge;
    double found = best_ridge(self, task, shuffled_sample(task, clr_task_examples(task)), rounding);
    ridge = self->search == SEARCH_UPWARD ? fmax(found, ridge) : found;
    clr_log_metric(task, "ridge", clr_full(self->trace, 1, 1, ridge));
    return ridge;
}

static void solve(clr_self *self, clr_task *task)
{
    clr_scope *scope = clr_scope_begin(clr_weights(task));
    if (is_adapting(self, task) && clr_task_is_learnt(task)) {
        for (int first = 0; first < clr_batch_size(clr_task_examples(task)); first += PIECE) {
            gather(self, task, clr_batch_slice(clr_task_examples(task), first, PIECE));
            clr_scope_clear(scope);
        }
    }
    if (!self->gram)
        return;
    double ridge = ridge_for(self, task);
    clr_scope_clear(scope);
    clr_keep(&self->head, clr_solve(self->gram, ridge, self->targets));
}

/* A class that was not taught scores 0, and the others about 1 together. */
static clr_tensor *regress(clr_self *self, clr_task *task, const clr_batch *batch)
{
    return self->head ? clr_matmul(expand(self, features_of(self, task, batch)), self->head) : NULL;
}

static void grow(clr_self *self, clr_task *task)
{
    clr_pad(&self->targets, self->width, clr_output_count(task));
    clr_pad(&self->head, self->width, clr_output_count(task));
}

CLR_STRATEGY(
    ranpac, .component.summary = "Ridge regression on a fixed random projection of the features",
    .component.paper =
        "McDonnell et al. 2023, RanPAC: Random Projections and Pre-trained Models for Continual Learning. "
        "The paper's method has `adapter: true` and `search: full`. The search reads at most 10,000 "
        "examples, and tries the eight powers of ten above the rounding in the Gram matrix.",
    .settings = CLR_IN_DOMAIN | CLR_IN_CLASS, .needs_each_task = true, .task_free = true,
    .task_free_with = "adapter=false",
    .pretrained_defaults =
        "strategy: {width: 10000, search: upward}, model: {freeze: all}, "
        "with: {adapter: {optimizer: {name: sgd, lr: 0.01, momentum: 0.9, weight_decay: 0.0005, "
        "schedule: {name: cosine, unit: epoch}}, train: {batch: 48, epochs: 20, recompute: true}}}",
    .check_options = "width: 40, ridge: 0.01", .extend = extend, .grow = grow, .task_begin = begin,
    .step = learn, .task_end = solve, .predict = regress, .predicts_only_taught = true, .site = adapt,
    .site_is_pure = true, .site_reads_only_weights = true);
