#include <clr/adapters.h>

#define FIELDS(OPTION, STATE)                                                                                \
    OPTION(integer, general_blocks, 2,                                                                       \
           "how many of the first blocks get the general prompt, which all tasks share; the last block "     \
           "never does",                                                                                     \
           .range = "[0, 1000]")                                                                             \
    OPTION(integer, expert_blocks, 3,                                                                        \
           "how many blocks after the general ones get each task's own expert prompt", .range = "[1, 1000]") \
    OPTION(integer, length, 5, "keys, and as many values, that a prompt adds to each block's attention",     \
           .range = "[1, 1000]")                                                                             \
    OPTION(real, pull, 1, "weight of the loss that pulls a task's key towards its examples' features",       \
           .range = "[0, inf)")                                                                              \
    STATE(integer, shared) /* how many blocks have the general prompt */                                     \
    STATE(integer, begun)  /* tasks */                                                                       \
    STATE(tensor, keys)    /* those of the earlier tasks, a row for each */                                  \
    STATE(tensor, experts) /* likewise */                                                                    \
    STATE(tensor, initial) /* the weights that give the queries */
CLR_DECLARE(FIELDS);

#define PREFIXED "blocks.*.attn.keys blocks.*.attn.values"

/* A prompt has `length` tokens for each of these sites in turn. */
static clr_sites prefixed_sites(clr_task *task)
{
    return clr_find_sites(task, PREFIXED);
}

/* Only the present task's key and expert are weights, so any number of tasks may follow. They start with the
 * mean and the deviation of the authors' draws from [0, 0.01). */
static void extend(clr_self *self, clr_task *task)
{
    clr_sites sites = prefixed_sites(task);
    int depth = sites.count / 2, width = clr_feature_width(task);
    self->shared = self->general_blocks < depth ? self->general_blocks : depth - 1;
    int own = self->shared + self->expert_blocks < depth ? self->expert_blocks : depth - self->shared;
    if (self->shared)
        clr_add_part(task, "dualprompt.general", 2 * self->shared * self->length, width, 0.005, 0.0029);
    clr_add_part(task, "dualprompt.expert", 2 * own * self->length, width, 0.005, 0.0029);
    clr_add_part(task, "dualprompt.key", 1, width, 0.005, 0.0029);
    clr_hook_sites(task, (clr_sites){2 * (self->shared + own), sites.items});
    clr_hook_sites(task, clr_find_sites(task, "inputs"));
}

static void setup(clr_self *self, clr_task *task)
{
    clr_keep(&self->initial, clr_weights(task));
}

/* A row for each task so far: those of the `earlier` ones, and then the part with that name. */
static clr_tensor *pool(clr_task *task, clr_tensor *earlier, clr_tensor *weights, const char *name)
{
    clr_tensor *part = clr_recorded_part(task, weights, clr_find_part(task, name));
    clr_tensor *row = clr_reshape(part, 1, clr_rows(part) * clr_cols(part));
    return earlier ? clr_concat_rows((clr_tensor *[]){earlier, row}, 2) : row;
}

/* The new task's expert starts as a copy of the last one, and its key afresh. */
static void next_expert(clr_self *self, clr_task *task)
{
    if (self->begun++ == 0)
        return;
    clr_keep(&self->keys, pool(task, self->keys, clr_weights(task), "dualprompt.key"));
    clr_keep(&self->experts, pool(task, self->experts, clr_weights(task), "dualprompt.expert"));
    clr_reset_parts(task, "dualprompt.key");
}

/* [examples, tasks]: 1 at each example's task, or at the last if that has no expert of its own. */
static clr_tensor *own_tasks(const clr_batch *batch, const clr_tensor *keys)
{
    int examples = clr_batch_size(batch), tasks = clr_rows(keys);
    float *marks = clr_host_scratch(keys, sizeof *marks * (size_t)examples * (size_t)tasks);
    for (int i = 0; i < examples; i++) {
        int number = clr_example_task(batch, i);
        marks[(ptrdiff_t)i * tasks + (number < tasks ? number : tasks) - 1] = 1;
    }
    return clr_from_host(keys, examples, tasks, marks);
}

/* An example takes its task's expert where the task is known, and otherwise that of the nearest key. */
static void choose(clr_self *self, clr_pass *pass)
{
    clr_task *task = clr_pass_task(pass);
    const clr_batch *batch = clr_pass_batch(pass);
    clr_tensor *weights = clr_pass_weights(pass), *keys = pool(task, self->keys, weights, "dualprompt.key"),
               *queries = clr_plain_features(task, self->initial, batch);
    clr_tensor *cosines = clr_matmul(clr_unit_rows(queries), clr_transpose(clr_unit_rows(keys)));
    bool is_known = clr_is_training(pass) || clr_task_setting(task) == CLR_IN_TASK;
    clr_tensor *choices = is_known ? own_tasks(batch, keys) : clr_winners(cosines);
    clr_tensor *prompts =
        clr_take_top_rows(pool(task, self->experts, weights, "dualprompt.expert"), choices, 1);
    if (self->shared) {
        clr_tensor *general =
            clr_repeat_rows(pool(task, NULL, weights, "dualprompt.general"), clr_rows(prompts));
        prompts = clr_concat_cols((clr_tensor *[]){general, prompts}, 2);
    }
    clr_remember(pass, "dualprompt.prompts", prompts);
    clr_remember(pass, "dualprompt.distances", clr_one_minus(clr_row_sums(clr_mul(choices, cosines))));
}

static clr_tensor *prefix(clr_self *self, clr_pass *pass, const clr_site *site, clr_tensor *x)
{
    clr_sites sites = prefixed_sites(clr_pass_task(pass));
    int examples = clr_pass_examples(pass), size = self->length * clr_cols(x);
    for (int i = 0; i < sites.count; i++) {
        if (sites.items[i] != site)
            continue;
        clr_tensor *tokens = clr_slice_cols(clr_recall(pass, "dualprompt.prompts"), i * size, size);
        return clr_join_tokens(clr_reshape(tokens, examples * self->length, clr_cols(x)), x, examples);
    }
    choose(self, pass); /* at the inputs */
    return x;
}

static clr_tensor *criterion(clr_self *self, clr_step *step)
{
    (void)self;
    return clr_new_class_loss(clr_step_logits(step), clr_step_batch(step));
}

static void pull_key(clr_self *self, clr_step *step)
{
    clr_tensor *distances = clr_recall(clr_step_pass(step), "dualprompt.distances");
    clr_add_loss(step, "pull", self->pull, clr_batch_mean(distances, clr_step_batch(step)));
}

CLR_STRATEGY(
    dualprompt,
    .component.summary = "Prefixes a transformer's attention with a general prompt and one for each task",
    .component.paper =
        "Wang et al. 2022, DualPrompt: Complementary Prompting for Rehearsal-free Continual Learning. In "
        "tests each example chooses among the tasks so far; the authors' code lets the batch vote, among all "
        "tasks. A stored example is trained with its own task's expert. Initial values are normal, not "
        "uniform. The default rate is the paper's, for about 1,000 steps in each task; with far fewer it "
        "gains little over naive unless the rate is raised.",
    .needs_transformer = true, .token_sites = PREFIXED, .needs_each_task = true,
    .pretrained_defaults =
        "model: {freeze: all, zero_head: true}, optimizer: {name: adam, lr: 0.0028125, clip: 1, reset: "
        "true}, train: {batch: 24, epochs: 5, recompute: true}",
    .extend = extend, .setup = setup, .task_begin = next_expert, .criterion = criterion, .loss = pull_key,
    .site = prefix, .site_is_pure = true);
