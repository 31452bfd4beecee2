/* The slowly changing regression problem of Dohare et al. 2024. */
#include "base/random.h"
#include "dataset.h"

#include <string.h>

enum { FLIP_ONE, FLIP_ALL };

#define FIELDS(OPTION, STATE)                                                                              \
    OPTION(integer, tasks, 100, "number of tasks; the slow bits stay fixed within each",                   \
           .range = "[1, 100000]")                                                                         \
    OPTION(integer, train, 10000, "training examples in each task", .range = "[1, inf)")                   \
    OPTION(integer, test, 100, "test examples in each task", .range = "[1, inf)")                          \
    OPTION(integer, slow_bits, 15, "inputs that change only between tasks", .range = "[1, 10000]")         \
    OPTION(integer, fresh_bits, 5, "inputs that are drawn anew for each example", .range = "[1, 10000]")   \
    OPTION(choice, flip, one, "between tasks one slow bit flips, or all are drawn anew",                   \
           .choices = "one|all")                                                                           \
    OPTION(integer, units, 100, "threshold units of the network that gives the target",                    \
           .range = "[1, 10000]")                                                                          \
    OPTION(real, threshold, 0.7,                                                                           \
           "about the share of the bits that must match a unit's signs for it to fire", .range = "[0, 1]") \
    OPTION(integer, seed, none,                                                                            \
           "the seed that generates the target network and the bits; if not set, each run's own",          \
           .range = "[0, inf)")
CLR_STRUCT(drifting_bits, FIELDS);
static CLR_TABLE(drifting_bits_options, drifting_bits, FIELDS);

typedef struct {
    int units, inputs;
    float *weights;     /* [inputs, units] */
    float *margins;     /* [units]: the bias less the threshold */
    float *votes;       /* [units], and then the output's bias */
    float *held, *sums; /* [units]: the margins with the slow bits, and with all */
} target_network;

static float random_sign(clr_random *random)
{
    return clr_random_below(random, 2) ? 1 : -1;
}

static target_network draw_network(clr_context *scope, const struct drifting_bits *options, uint64_t seed)
{
    int units = options->units, inputs = options->slow_bits + options->fresh_bits;
    target_network net = {units,
                          inputs,
                          CLR_NEW(scope, float, (size_t)inputs *(size_t)units),
                          CLR_NEW(scope, float, units),
                          CLR_NEW(scope, float, units + 1),
                          CLR_NEW(scope, float, units),
                          CLR_NEW(scope, float, units)};
    clr_random random = clr_random_stream(seed, "drifting network", 0);
    for (int u = 0; u < units; u++) {
        double bias = random_sign(&random), sum = 0;
        for (ptrdiff_t i = 0; i < inputs; i++)
            sum += net.weights[i * units + u] = random_sign(&random);
        net.margins[u] = (float)(bias - (options->threshold * (inputs + 1) - (inputs - sum + bias) / 2));
    }
    for (int u = 0; u <= units; u++)
        net.votes[u] = random_sign(&random);
    return net;
}

/* Sets `to` to `from` plus the weights of the set bits from `first` up to `end`. */
static void add_bits(const target_network *net, const float *bits, int first, int end, const float *from,
                     float *restrict to)
{
    memcpy(to, from, (size_t)net->units * sizeof *to);
    for (ptrdiff_t i = first; i < end; i++)
        for (int u = 0, count = bits[i] != 0 ? net->units : 0; u < count; u++)
            to[u] += net->weights[i * net->units + u];
}

static void draw_examples(clr_dataset *data, const target_network *net, const float *slow, int slow_bits,
                          int first, int count, clr_random random)
{
    for (ptrdiff_t i = first; i < first + count; i++) {
        float *bits = memcpy(data->floats + i * data->features, slow, (size_t)slow_bits * sizeof *slow);
        for (int b = slow_bits; b < net->inputs; b++)
            bits[b] = (float)clr_random_below(&random, 2);
        add_bits(net, bits, slow_bits, net->inputs, net->held, net->sums);
        int target = (int)net->votes[net->units];
        for (int u = 0; u < net->units; u++)
            target += (net->sums[u] > 0) * (int)net->votes[u];
        data->targets[i] = target;
    }
}

static void draw(clr_context *context, const struct drifting_bits *options, uint64_t seed, clr_dataset *data)
{
    clr_context *scope = clr_context_child(context);
    int slow_bits = options->slow_bits;
    target_network net = draw_network(scope, options, seed);
    float *slow = CLR_NEW(scope, float, slow_bits);
    clr_random drift = clr_random_stream(seed, "drifting bits", 0);
    for (int t = 0; t < options->tasks; t++) {
        bool draws_all = t == 0 || options->flip == FLIP_ALL;
        for (int b = 0; draws_all && b < slow_bits; b++)
            slow[b] = (float)clr_random_below(&drift, 2);
        if (!draws_all) {
            float *bit = &slow[clr_random_below(&drift, slow_bits)];
            *bit = 1 - *bit;
        }
        add_bits(&net, slow, 0, slow_bits, net.margins, net.held);
        draw_examples(data, &net, slow, slow_bits, t * options->train, options->train,
                      clr_random_stream(seed, "drifting train", (uint64_t)t));
        draw_examples(data, &net, slow, slow_bits, options->tasks * options->train + t * options->test,
                      options->test, clr_random_stream(seed, "drifting test", (uint64_t)t));
    }
    clr_context_free(scope);
}

static void load(clr_context *context, const clr_value *settings, const clr_data_access *access,
                 clr_dataset *data)
{
    (void)access;
    const struct drifting_bits *options = clr_bind(context, drifting_bits_options, settings);
    clr_dataset_allocate(context, data, "dataset drifting_bits",
                         ((int64_t)options->train + options->test) * options->tasks,
                         options->slow_bits + options->fresh_bits, false);
    data->test_count = options->test * options->tasks;
    data->tasks = CLR_NEW(context, int32_t, data->count);
    for (int i = 0, trained = data->count - data->test_count; i < data->count; i++)
        data->tasks[i] = 1 + (i < trained ? i / options->train : (i - trained) / options->test);
    data->target_count = 1;
    clr_dataset_reserve_targets(context, data, data->name, data->count);
    draw(context, options, (uint64_t)options->seed, data);
}

static bool redraw(clr_context *context, uint64_t seed, clr_dataset *data)
{
    if (seed == 0)
        return false;
    data->floats = clr_alloc(context, (size_t)data->count, clr_example_bytes(data));
    data->targets = clr_alloc(context, (size_t)data->count, clr_label_bytes(data));
    draw(context, clr_bind(context, drifting_bits_options, data->settings), seed, data);
    return true;
}

/* The paper's rates are for the targets as they are. */
static void settle(clr_context *context, clr_value *options)
{
    const clr_value *objective = clr_value_get(options, "objective");
    if (!objective->is_default && objective->number != CLR_REGRESSION_OBJECTIVE)
        CLR_REJECT(context, objective, "drifting_bits is a regression; leave the option out");
    clr_value *regression = memcpy(CLR_NEW(context, clr_value, 1), objective, sizeof *objective);
    regression->number = CLR_REGRESSION_OBJECTIVE;
    regression->text = "regression";
    regression->incidental = false;
    *options = *clr_value_with(context, options, "objective", regression);
    if (clr_value_get(options, "standardize_targets"))
        return;
    clr_value *no = clr_value_text(context, "false", objective->origin);
    no->type = CLR_LITERAL;
    no->path = "dataset.standardize_targets";
    no->is_default = true;
    *options = *clr_value_with(context, options, "standardize_targets", no);
}

const clr_source clr_source_drifting_bits = {
    {.family = "dataset",
     .name = "drifting_bits",
     .summary = "A regression on random bits, some of which change slowly: a fixed network of threshold "
                "units gives the target",
     .paper = "Dohare et al. 2024, Loss of Plasticity in Deep Continual Learning",
     .table = drifting_bits_options,
     .settle = settle},
    .load = load,
    .redraw = redraw,
};
