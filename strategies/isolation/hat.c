#include <clr/plasticity.h>
#include <clr/strategy.h>

#define FIELDS(OPTION, STATE)                                                                              \
    OPTION(real, sparsity, 0.1,                                                                            \
           "weight of the penalty on opening units that earlier tasks left free; the paper's c",           \
           .range = "[0, inf)")                                                                            \
    OPTION(real, slope, 400,                                                                               \
           "steepness of the gates' sigmoid in tests, the paper's s_max; in each epoch it rises from 1 / " \
           "slope to this",                                                                                \
           .range = "[1, 10000]")                                                                          \
    OPTION(optimizer, optimizer, sgd,                                                                      \
           "the optimizer of the task embeddings, which set the gates; by default with lr 0.05",           \
           .preset = "lr=0.05")                                                                            \
    STATE(parameters, embedding) /* this task's, [1, units], one hidden layer after another */             \
    STATE(tensor, learnt_gates)  /* [tasks, units] */                                                      \
    STATE(tensor, used)          /* [1, units]: the largest of those */                                    \
    STATE(tensor, annealed)      /* [1, units]: the gates in this step */                                  \
    STATE(tensor, derivative)    /* of those by the embedding, compensated */
CLR_DECLARE(FIELDS);

enum { LARGEST_EMBEDDING = 6, LARGEST_COSH = 50 };

/* How many units the hidden layers have before that site, or in all if it is NULL. */
static int units_before(clr_task *task, const clr_site *site)
{
    clr_sites hidden = clr_hidden_sites(task);
    int units = 0;
    for (int i = 0; i < hidden.count && hidden.items[i] != site; i++)
        units += hidden.items[i]->shape.channels;
    return units;
}

static void setup(clr_self *self, clr_task *task)
{
    self->embedding = clr_parameters_new(task, self->optimizer, 1, units_before(task, NULL));
    clr_keep(&self->used, clr_full(self->embedding, 1, clr_cols(self->embedding), 0));
    clr_hook_sites(task, clr_hidden_sites(task));
}

static clr_tensor *clamped(clr_tensor *x, double limit)
{
    return clr_at_most(clr_at_least(clr_detach(x), -limit), limit);
}

static clr_tensor *cosh_plus_one(clr_tensor *x)
{
    return clr_shift(clr_scale(clr_add(clr_exp(x), clr_exp(clr_scale(x, -1))), 0.5), 1);
}

/* sigmoid(s e), whose gradient is compensated: until the gate saturates, it is that of slope sigmoid(e). */
static void set_gates(clr_self *self, double s)
{
    clr_tensor *e = clr_detach(self->embedding);
    /* As a tensor, a value that changes in each step leaves the step one graph on a GPU. */
    clr_tensor *steep = clr_mul(e, clr_from_host(e, 1, 1, &(float){(float)s})), *gates = clr_sigmoid(steep);
    clr_tensor *ratio = clr_div(cosh_plus_one(clamped(steep, LARGEST_COSH)), cosh_plus_one(e));
    clr_keep(&self->annealed, gates);
    clr_keep(&self->derivative, clr_mul(clr_mul(gates, clr_one_minus(gates)), clr_scale(ratio, self->slope)));
}

static void draw_embedding(clr_self *self, clr_task *task)
{
    clr_set_rows(self->embedding, 0, clr_normal(self->embedding, 1, clr_cols(self->embedding)));
    clr_reset_own_optimizer(task, self->embedding);
    set_gates(self, self->slope);
}

static void anneal(clr_self *self, clr_step *step)
{
    clr_set_rows(self->embedding, 0, clamped(self->embedding, LARGEST_EMBEDDING));
    set_gates(self, 1 / self->slope + (self->slope - 1 / self->slope) * clr_epoch_progress(step));
    if (self->learnt_gates)
        clr_hold_statistics(step);
}

/* Of `count` units from `first` on. The term that carries the gradient to the embedding is zero. */
static clr_tensor *annealed_gates(clr_self *self, int first, int count)
{
    clr_tensor *e = clr_slice_cols(self->embedding, first, count);
    return clr_add(clr_slice_cols(self->annealed, first, count),
                   clr_mul(clr_sub(e, clr_detach(e)), clr_slice_cols(self->derivative, first, count)));
}

static clr_tensor *final_gates(clr_self *self, int first, int count)
{
    return clr_sigmoid(
        clr_scale(clamped(clr_slice_cols(self->embedding, first, count), LARGEST_EMBEDDING), self->slope));
}

/* Each example meets its own task's gates. A task that has not come yet has the present one's. */
static clr_tensor *gate(clr_self *self, clr_pass *pass, const clr_site *site, clr_tensor *x)
{
    int first = units_before(clr_pass_task(pass), site), units = site->shape.channels,
        examples = clr_pass_examples(pass);
    clr_tensor *gates = (clr_is_training(pass) ? annealed_gates : final_gates)(self, first, units);
    if (self->learnt_gates)
        gates = clr_concat_rows((clr_tensor *[]){clr_slice_cols(self->learnt_gates, first, units), gates}, 2);
    int *rows = clr_host_scratch(x, (size_t)examples * sizeof *rows);
    for (int i = 0; i < examples; i++) {
        int number = clr_example_task(clr_pass_batch(pass), i);
        rows[i] = (number < clr_rows(gates) ? number : clr_rows(gates)) - 1;
    }
    return clr_mul(x, clr_spread(clr_take_rows(gates, rows, examples), x));
}

static void ask_for_sparsity(clr_self *self, clr_step *step)
{
    clr_tensor *unused = clr_one_minus(self->used);
    clr_add_loss(step, "sparsity", self->sparsity,
                 clr_div(clr_dot(annealed_gates(self, 0, clr_cols(unused)), unused),
                         clr_at_least(clr_sum(unused), 1e-6)));
}

/* From now on a weight moves only as far as one of the two units that it joins is unused. */
static void protect(clr_self *self, clr_task *task)
{
    clr_tensor *gates = final_gates(self, 0, clr_cols(self->used));
    clr_keep(&self->learnt_gates,
             self->learnt_gates ? clr_concat_rows((clr_tensor *[]){self->learnt_gates, gates}, 2) : gates);
    clr_keep(&self->used, clr_add(self->used, clr_relu(clr_sub(gates, self->used))));
    clr_set_weight_rates(task, clr_one_minus(clr_weights_in_use(task, self->used)));
    clr_log_metric(task, "used_units", clr_mean(self->used));
}

CLR_STRATEGY(
    hat,
    .component.summary = "Learns gates on the hidden units, and freezes what earlier tasks' gates opened",
    .component.paper =
        "Serra et al. 2018, Overcoming Catastrophic Forgetting with Hard Attention to the Task. The gates "
        "scale each weight's step, which under plain SGD is the same as its gradient. Units that join a "
        "residual sum have no gates and count as used, and batch statistics are the first task's. A task "
        "whose passes are one step each anneals over all of them. The paper's `sparsity` is 0.75, which "
        "suits wide networks, long training and many tasks; otherwise it closes units before they have "
        "learnt. A task starts with half of the units closed, so in a short training or a narrow network it "
        "can learn a little less than naive does.",
    .settings = CLR_IN_TASK, .needs_each_task = true, .setup = setup, .task_begin = draw_embedding,
    .batch = anneal, .site = gate, .site_is_pure = true, .loss = ask_for_sparsity, .task_end = protect);
