#include <clr/adapters.h>

#include <math.h>
#include <stdio.h>

enum { KEYS, ATTENTION, PROMPTS, KINDS };

#define FIELDS(OPTION, STATE)                                                                            \
    OPTION(integer, components, 10, "prompt components that each task adds to each prompted block",      \
           .range = "[1, 1000]")                                                                         \
    OPTION(integer, length, 8,                                                                           \
           "length of a prompt: half of it, rounded down, is attention keys, and as much is values",     \
           .range = "[2, 100]")                                                                          \
    OPTION(integer, blocks, 5, "how many of the first blocks get prompts", .range = "[1, 1000]")         \
    STATE(integer, stamp)  /* the part that tells of which task the parts after it are */                \
    STATE(integer, parts)  /* how many those are: KINDS for each block, with a row for each component */ \
    STATE(integer, begun)  /* tasks */                                                                   \
    STATE(tensors, frozen) /* for each of those parts, the earlier tasks' rows */                        \
    STATE(tensor, owners)  /* [frozen components, 1]: their tasks */                                     \
    STATE(tensor, initial) /* the weights that give the queries */
CLR_DECLARE(FIELDS);

#define PREFIXED "blocks.*.attn.keys blocks.*.attn.values"

static clr_sites prefixed_sites(clr_task *task)
{
    return clr_find_sites(task, PREFIXED);
}

/* Only the present task's components are weights, so any number of tasks may follow. */
static void extend(clr_self *self, clr_task *task)
{
    static const char *const kinds[] = {"keys", "attention", "prompts"};
    clr_sites sites = prefixed_sites(task);
    sites.count = 2 * self->blocks < sites.count ? 2 * self->blocks : sites.count;
    self->stamp = clr_add_part(task, "coda_prompt.task", 1, 1, 0, 0);
    self->parts = sites.count / 2 * KINDS;
    for (int i = 0; i < self->parts; i++) {
        char name[50];
        snprintf(name, sizeof name, "coda_prompt.%d.%s", i / KINDS, kinds[i % KINDS]);
        int cols = clr_feature_width(task) * (i % KINDS == PROMPTS ? self->length / 2 * 2 : 1);
        clr_add_part(task, name, self->components, cols, 0, 1 / sqrt(cols));
    }
    clr_hook_sites(task, sites);
    clr_hook_sites(task, clr_find_sites(task, "inputs"));
}

static void setup(clr_self *self, clr_task *task)
{
    clr_keep(&self->initial, clr_weights(task));
}

static clr_tensor *below(clr_tensor *upper, clr_tensor *lower)
{
    return upper ? clr_concat_rows((clr_tensor *[]){upper, lower}, 2) : lower;
}

/* Gram-Schmidt: each row of `part` is a draw, less its projections on the rows before it, at length 1. Too
 * many rows would leave nothing, so only the latest count, for up to half of the directions. */
static void draw_components(clr_tensor *part, clr_tensor *frozen)
{
    clr_tensor *draws = clr_normal(part, clr_rows(part), clr_cols(part)),
               *before = frozen ? clr_unit_rows(frozen) : NULL;
    for (int i = 0, most = clr_cols(part) / 2; i < clr_rows(part); i++) {
        clr_tensor *row = clr_slice_rows(draws, i, 1);
        if (before && most > 0) {
            before = clr_rows(before) > most ? clr_slice_rows(before, clr_rows(before) - most, most) : before;
            row = clr_sub(row, clr_matmul(clr_matmul(row, clr_transpose(before)), before));
        }
        row = clr_unit_rows(row);
        clr_set_rows(part, i, row);
        before = below(before, row);
    }
}

static void next_components(clr_self *self, clr_task *task)
{
    clr_tensor *weights = clr_weights(task);
    if (self->begun) {
        clr_tensor *owners = clr_full(weights, self->components, 1, self->begun);
        clr_keep(&self->owners, below(self->owners, owners));
    }
    clr_scope *scope = clr_scope_begin(weights);
    for (int i = 0; i < self->parts; i++) {
        clr_tensor *part = clr_part_of(task, weights, self->stamp + 1 + i);
        if (self->begun)
            clr_keep_at(&self->frozen, i, below(clr_kept_at(&self->frozen, i), part));
        draw_components(part, clr_kept_at(&self->frozen, i));
        clr_scope_clear(scope);
    }
    clr_set_rows(clr_part_of(task, weights, self->stamp), 0, clr_full(weights, 1, 1, ++self->begun));
    clr_set_rate(task, "coda_prompt.task", 0);
    clr_reset_optimizer(task, clr_parts_mask(task, "coda_prompt.*"));
}

/* [examples, components]: the cosine between each key and the query times that component's attention. */
static clr_tensor *weigh(clr_tensor *queries, clr_tensor *keys, clr_tensor *attention)
{
    clr_tensor *products = clr_matmul(queries, clr_transpose(clr_mul(attention, clr_unit_rows(keys)))),
               *squares = clr_matmul(clr_square(queries), clr_transpose(clr_square(attention)));
    return clr_div(products, clr_sqrt(clr_at_least(squares, 1e-24)));
}

/* A block's prompt for each example. A teacher's weights are of an earlier task, and get only what was frozen
 * then. */
static clr_tensor *compose(clr_self *self, clr_pass *pass, int block)
{
    clr_task *task = clr_pass_task(pass);
    clr_tensor *queries = clr_recall(pass, "coda_prompt.queries"), *own[KINDS], *old[KINDS];
    for (int kind = 0; kind < KINDS; kind++) {
        own[kind] = clr_recorded_part(task, clr_pass_weights(pass), self->stamp + 1 + block * KINDS + kind);
        old[kind] = clr_kept_at(&self->frozen, block * KINDS + kind);
    }
    clr_tensor *prompts = clr_matmul(weigh(queries, own[KEYS], own[ATTENTION]), own[PROMPTS]);
    if (!self->owners)
        return prompts;
    clr_tensor *stamp = clr_part_of(task, clr_pass_weights(pass), self->stamp),
               *earlier = clr_above(clr_sub(stamp, clr_transpose(self->owners)), 0.5);
    return clr_add(prompts,
                   clr_matmul(clr_mul(weigh(queries, old[KEYS], old[ATTENTION]), earlier), old[PROMPTS]));
}

static clr_tensor *prefix(clr_self *self, clr_pass *pass, const clr_site *site, clr_tensor *x)
{
    clr_task *task = clr_pass_task(pass);
    clr_sites sites = prefixed_sites(task);
    int examples = clr_pass_examples(pass), half = self->length / 2, width = clr_cols(x);
    for (int i = 0; i < sites.count; i++) {
        if (sites.items[i] != site)
            continue;
        if (i % 2 == 0) /* at the keys, which come before the values */
            clr_remember(pass, "coda_prompt.prompts", compose(self, pass, i / 2));
        clr_tensor *tokens =
            clr_slice_cols(clr_recall(pass, "coda_prompt.prompts"), i % 2 * half * width, half * width);
        return clr_join_tokens(clr_reshape(tokens, examples * half, width), x, examples);
    }
    clr_remember(pass, "coda_prompt.queries", clr_plain_features(task, self->initial, clr_pass_batch(pass)));
    return x; /* the inputs */
}

static clr_tensor *criterion(clr_self *self, clr_step *step)
{
    (void)self;
    return clr_new_class_loss(clr_step_logits(step), clr_step_batch(step));
}

CLR_STRATEGY(
    coda_prompt,
    .component.summary = "Prefixes a transformer's attention with a weighted sum of prompt components",
    .component.paper =
        "Smith et al. 2023, CODA-Prompt: COntinual Decomposed Attention-based Prompting for Rehearsal-Free "
        "Continual Learning. As in the authors' later code, Gram-Schmidt gives each task's components, and "
        "there is no penalty for orthogonality. The authors divide 100 components among the tasks. With "
        "model.weights the head starts at zero, where theirs is drawn.",
    .needs_transformer = true, .token_sites = PREFIXED, .needs_each_task = true,
    .check_options = "components: 3, length: 4",
    .pretrained_defaults =
        "model: {freeze: all, zero_head: true}, optimizer: {name: adam, lr: 0.001, schedule: "
        "quarter_cosine, reset: true}, train: {batch: 128, epochs: 20, recompute: true}",
    .extend = extend, .setup = setup, .task_begin = next_components, .criterion = criterion, .site = prefix,
    .site_is_pure = true);
