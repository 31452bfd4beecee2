#include <clr/adapters.h>

#include <string.h>

#define FIELDS(OPTION, STATE)                                                                               \
    OPTION(integer, pool, 10, "prompts in the pool, each with a learnt key", .range = "[1, 10000]")         \
    OPTION(integer, length, 5, "tokens in each prompt", .range = "[1, 1000]")                               \
    OPTION(integer, top, 5, "how many prompts each example takes, by their keys' nearness to its features", \
           .range = "[1, 1000]")                                                                            \
    OPTION(real, pull, 0.1,                                                                                 \
           "weight of the loss that pulls the chosen prompts' keys towards the example's features",         \
           .range = "[0, inf)")                                                                             \
    OPTION(flag, mask, true, "in training, a new example's softmax covers only its task's classes")         \
    STATE(integer, keys)    /* the part, [pool, features] */                                                \
    STATE(integer, prompts) /* the part, [pool * length, width] */                                          \
    STATE(tensor, initial)  /* the weights that give the queries */
CLR_DECLARE(FIELDS);

/* With the mean and the deviation of the authors' draws from [0, 0.01). */
static void extend(clr_self *self, clr_task *task)
{
    int width = clr_feature_width(task);
    self->keys = clr_add_part(task, "l2p.keys", self->pool, width, 0.005, 0.0029);
    self->prompts = clr_add_part(task, "l2p.prompts", self->pool * self->length, width, 0.005, 0.0029);
    clr_hook_sites(task, clr_find_sites(task, "inputs tokens norm.output"));
}

static void setup(clr_self *self, clr_task *task)
{
    clr_keep(&self->initial, clr_weights(task));
}

/* Each example takes the prompts whose keys are nearest to its query. */
static void choose(clr_self *self, clr_pass *pass)
{
    clr_task *task = clr_pass_task(pass);
    int top = self->top < self->pool ? self->top : self->pool;
    clr_tensor *queries = clr_plain_features(task, self->initial, clr_pass_batch(pass)),
               *keys = clr_recorded_part(task, clr_pass_weights(pass), self->keys),
               *pool = clr_recorded_part(task, clr_pass_weights(pass), self->prompts);
    clr_tensor *cosines = clr_matmul(clr_unit_rows(queries), clr_transpose(clr_unit_rows(keys)));
    clr_tensor *chosen =
        clr_take_top_rows(clr_reshape(pool, self->pool, self->length * clr_cols(pool)), cosines, top);
    clr_remember(pass, "l2p.prompts", clr_reshape(chosen, clr_rows(chosen) * self->length, clr_cols(pool)));
    clr_remember(pass, "l2p.distances",
                 clr_row_sums(clr_mul(clr_top_mask(cosines, top), clr_one_minus(cosines))));
}

/* The prompts go before the tokens. After the last norm, their mean is put first, where the head reads. */
static clr_tensor *prompt(clr_self *self, clr_pass *pass, const clr_site *site, clr_tensor *x)
{
    if (strcmp(site->name, "inputs") == 0) {
        choose(self, pass);
        return x;
    }
    int examples = clr_pass_examples(pass);
    clr_tensor *first = clr_recall(pass, "l2p.prompts");
    if (strcmp(site->name, "norm.output") == 0)
        first = clr_mean_token(clr_slice_tokens(x, examples, 0, clr_rows(first) / examples), examples);
    return clr_join_tokens(first, x, examples);
}

static clr_tensor *criterion(clr_self *self, clr_step *step)
{
    return self->mask ? clr_new_class_loss(clr_step_logits(step), clr_step_batch(step)) : NULL;
}

static void pull_keys(clr_self *self, clr_step *step)
{
    clr_add_loss(step, "pull", self->pull,
                 clr_batch_mean(clr_recall(clr_step_pass(step), "l2p.distances"), clr_step_batch(step)));
}

CLR_STRATEGY(
    l2p, .component.summary = "Puts prompts from a learnt pool before a transformer's tokens",
    .component.paper = "Wang et al. 2022, Learning to Prompt for Continual Learning. Each example chooses "
                       "its own prompts, as in the paper; the authors' code lets the batch vote, in tests "
                       "too. Initial values are normal, not uniform.",
    .needs_transformer = true, .token_sites = "norm.output", .needs_each_task = true,
    .task_free_with = "mask=false",
    .pretrained_defaults =
        "model: {freeze: all, zero_head: true}, optimizer: {name: adam, lr: 0.001875, clip: 1, reset: "
        "true}, train: {batch: 16, epochs: 5}",
    .check_options = "pool: 4, length: 2, top: 2", .extend = extend, .setup = setup, .criterion = criterion,
    .loss = pull_keys, .site = prompt, .site_is_pure = true);
