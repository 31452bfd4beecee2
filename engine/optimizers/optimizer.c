#include "optimizers/optimizer.h"

#include "base/hash.h"
#include "devices/choice.h"

#include <string.h>

#define COMMON(OPTION, STATE)                                                                              \
    OPTION(flag, reset, false,                                                                             \
           "clear the optimizer's momentum and moment estimates at the start of each task")                \
    OPTION(real, clip, none, "scale the gradient down to this norm if it is larger", .range = "(0, inf)")  \
    OPTION(component, schedule, constant, "how the learning rate changes within each task",                \
           .family = "schedule")                                                                           \
    OPTION(integer, warmup, none,                                                                          \
           "steps at the start of each task over which the learning rate rises to the schedule's",         \
           .range = "[1, inf)")                                                                            \
    OPTION(factors, rates,                                                                                 \
           "factors on the learning rate of `body`, `head`, or a stage, layer or pattern, such as {body: " \
           "0.01}; 0 freezes",                                                                             \
           .range = "[0, inf)")
CLR_STRUCT(optimizer_options, COMMON);
static CLR_TABLE(common_options, optimizer_options, COMMON);

const clr_family clr_optimizers = {"optimizer", "optimizers", common_options,
                                   (const clr_component *const[]){&clr_optimizer_sgd.component,
                                                                  &clr_optimizer_adam.component,
                                                                  &clr_optimizer_adamw.component, NULL},
                                   NULL};

typedef struct {
    const struct optimizer_options *common;
    const clr_update_rule *rule;
    const clr_schedule *schedule;
    const void *rule_options, *schedule_options;
    double initial_rate;
} recipe;

struct clr_optimizer {
    recipe now, usual; /* they differ in a first task that has its own */
    clr_tensor *weights, *state[CLR_OPTIMIZER_STATES];
    struct {
        int64_t steps;        /* that it has taken */
        double factor, share; /* of its rate: from strategies, and from settings */
    } * slices;
    int slice_count, slice_capacity;
    bool has_rates;      /* some factor is not 1 */
    clr_tensor *factors; /* for each weight */
    bool uses_factors;
    uint64_t last_reached; /* on a GPU, the checksum of the last gradient's flags */
};

void clr_optimizer_take_new_slices(clr_optimizer *optimizer)
{
    int count = optimizer->weights->flat.layout->count;
    CLR_RESERVE(optimizer->weights->engine->context, optimizer->slices, optimizer->slice_capacity, count);
    for (; optimizer->slice_count < count; optimizer->slice_count++) {
        optimizer->slices[optimizer->slice_count].steps = 0;
        optimizer->slices[optimizer->slice_count].factor = 1;
        optimizer->slices[optimizer->slice_count].share = 1;
    }
}

static void adopt(clr_optimizer *optimizer, const clr_value *settings)
{
    clr_tensor *weights = optimizer->weights;
    clr_context *context = weights->engine->context;
    recipe *r = &optimizer->now;
    r->common = clr_bind(context, common_options, settings);
    r->rule = (const clr_update_rule *)clr_component_of(&clr_optimizers, settings);
    r->rule_options = clr_bind(context, r->rule->component.table, settings);
    r->schedule = (const clr_schedule *)clr_component_of(&clr_schedules, r->common->schedule);
    r->schedule_options = clr_bind(context, r->schedule->component.table, r->common->schedule);
    r->initial_rate = clr_value_get(settings, "lr")->number;
    for (int i = 0; i < r->rule->state_vectors(r->rule_options); i++) {
        if (!optimizer->state[i])
            optimizer->state[i] = clr_lasting_tensor(weights->engine, 1, clr_size(weights));
        /* Idle parts are saved too. */
        clr_fill(weights->engine, optimizer->state[i]->data, clr_size(weights), 0);
    }
}

clr_optimizer *clr_optimizer_new(const clr_value *settings, clr_tensor *weights)
{
    clr_optimizer *optimizer = CLR_NEW(weights->engine->context, clr_optimizer, 1);
    optimizer->weights = weights;
    clr_optimizer_take_new_slices(optimizer);
    adopt(optimizer, settings);
    optimizer->usual = optimizer->now;
    return optimizer;
}

void clr_optimizer_add_first(clr_optimizer *optimizer, const clr_value *settings)
{
    adopt(optimizer, settings);
}

void clr_optimizer_end_first(clr_optimizer *optimizer)
{
    if (optimizer->now.rule != optimizer->usual.rule)
        clr_optimizer_forget(optimizer);
    optimizer->now = optimizer->usual;
}

void clr_optimizer_forget(clr_optimizer *optimizer)
{
    for (int s = 0; s < optimizer->slice_count; s++)
        optimizer->slices[s].steps = 0;
    for (int i = 0; i < CLR_OPTIMIZER_STATES && optimizer->state[i]; i++)
        clr_fill(optimizer->weights->engine, optimizer->state[i]->data, clr_size(optimizer->state[i]), 0);
}

void clr_optimizer_forget_slice(clr_optimizer *optimizer, int slice)
{
    const clr_slice *part = &optimizer->weights->flat.layout->slices[slice];
    optimizer->slices[slice].steps = 0;
    for (int i = 0; i < CLR_OPTIMIZER_STATES && optimizer->state[i]; i++)
        clr_fill(optimizer->weights->engine, optimizer->state[i]->data + part->offset,
                 part->rows * part->cols, 0);
}

clr_tensor *clr_optimizer_state(const clr_optimizer *optimizer, int index)
{
    return optimizer->state[index];
}

static double factor_of(const clr_optimizer *optimizer, int slice)
{
    return optimizer->slices[slice].factor * optimizer->slices[slice].share;
}

void clr_optimizer_set_rate(clr_optimizer *optimizer, int slice, double factor)
{
    optimizer->slices[slice].factor = factor;
    optimizer->weights->flat.layout->slices[slice].is_frozen = factor_of(optimizer, slice) == 0;
    optimizer->has_rates |= factor_of(optimizer, slice) != 1;
}

void clr_optimizer_set_share(clr_optimizer *optimizer, int slice, double share)
{
    optimizer->slices[slice].share = share;
    clr_optimizer_set_rate(optimizer, slice, optimizer->slices[slice].factor);
}

void clr_optimizer_set_factors(clr_optimizer *optimizer, const clr_tensor *factors)
{
    optimizer->uses_factors = factors;
    if (factors)
        clr_keep(&optimizer->factors, factors);
}

clr_tensor *clr_optimizer_factors(const clr_optimizer *optimizer)
{
    return optimizer->uses_factors ? optimizer->factors : NULL;
}

void clr_optimizer_begin_task(clr_optimizer *optimizer)
{
    if (optimizer->now.common->reset)
        clr_optimizer_forget(optimizer);
}

double clr_optimizer_rate(const clr_optimizer *optimizer, clr_position position)
{
    const recipe *r = &optimizer->now;
    double rate = r->schedule->rate(r->schedule_options, r->initial_rate, position);
    return position.step < r->common->warmup ? rate * (double)(position.step + 1) / r->common->warmup : rate;
}

double clr_optimizer_steepest(const clr_optimizer *optimizer)
{
    const recipe *r = &optimizer->now;
    double rate = fmax(r->initial_rate,
                       r->schedule->rate(r->schedule_options, r->initial_rate, (clr_position){1, 1, 1, 1}));
    double largest = 1;
    for (int s = 0; optimizer->has_rates && s < optimizer->slice_count; s++)
        largest = fmax(largest, factor_of(optimizer, s));
    return r->rule == &clr_optimizer_sgd && rate > 0 ? 1 / (rate * largest) : INFINITY;
}

static void archive_rates(clr_optimizer *optimizer, clr_archive *archive)
{
    for (int s = 0; s < optimizer->slice_count; s++) {
        double factor = optimizer->slices[s].factor;
        CLR_ARCHIVE(archive, factor);
        clr_archive_require(archive, factor >= 0 && isfinite(factor));
        clr_optimizer_set_rate(optimizer, s, factor);
    }
    if (!CLR_ARCHIVE_WITHIN(archive, optimizer->uses_factors, 0, 1))
        return;
    clr_archive_kept(archive, optimizer->weights->engine, &optimizer->factors);
    clr_archive_require(archive, optimizer->factors && optimizer->factors->rows == 1 &&
                                     optimizer->factors->cols == clr_size(optimizer->weights));
}

void clr_optimizer_archive(clr_optimizer *optimizer, clr_archive *archive)
{
    clr_archive_values(archive, optimizer->weights);
    for (int s = 0; s < optimizer->slice_count; s++)
        CLR_ARCHIVE_WITHIN(archive, optimizer->slices[s].steps, 0, INT64_MAX / 2);
    for (int i = 0; i < CLR_OPTIMIZER_STATES && optimizer->state[i]; i++)
        clr_archive_values(archive, optimizer->state[i]);
    if (clr_archive_has(archive, 2))
        archive_rates(optimizer, archive);
}

/* On the CPU a large slice starts an update of its own: threads then move the rows whose gradients they
 * wrote. */
enum { LARGE_SLICE = 1 << 15 };

static bool moves(const clr_tensor *gradient, int slice)
{
    const clr_slice *part = &gradient->flat.layout->slices[slice];
    return gradient->flat.reached[slice] && !clr_is_statistic(part) && !part->is_frozen;
}

/* Advances the step counts of the reached slices, and lists them with neighbours joined. */
static int list_updates(clr_optimizer *optimizer, const clr_tensor *gradient, double rate,
                        clr_update *updates)
{
    const clr_layout *layout = optimizer->weights->flat.layout;
    int count = 0;
    const bool *reached = gradient->flat.reached;
    /* Among thousands of heads, memchr finds the few that were reached. */
    for (const bool *next = reached; (next = memchr(next, true, (size_t)(reached + layout->count - next)));
         next++) {
        int s = (int)(next - reached);
        if (!moves(gradient, s))
            continue;
        const clr_slice *slice = &layout->slices[s];
        int64_t step = ++optimizer->slices[s].steps;
        double own_rate = rate * factor_of(optimizer, s);
        const clr_factored_slice *factored = clr_find_factored(gradient, s);
        if (count == 0 || factored || updates[count - 1].grid.depth > 0 || !moves(gradient, s - 1) ||
            updates[count - 1].step != step || updates[count - 1].rate != own_rate ||
            (slice->rows * clr_used_cols(layout, slice) >= LARGE_SLICE &&
             !clr_is_gpu(gradient->engine->device))) {
            clr_update *update = &updates[count++];
            *update = (clr_update){.engine = gradient->engine,
                                   .grid = {1, 0, 0},
                                   .weights = optimizer->weights->data + slice->offset,
                                   .gradient.values = gradient->data + slice->offset,
                                   .step = step,
                                   .rate = own_rate};
            for (int i = 0; i < CLR_OPTIMIZER_STATES && optimizer->state[i]; i++)
                update->state[i] = optimizer->state[i]->data + slice->offset;
        }
        if (factored) {
            updates[count - 1].grid = factored->grid;
            updates[count - 1].gradient.factors = factored->factors;
        } else {
            updates[count - 1].grid.cols += slice->rows * slice->cols;
        }
    }
    return count;
}

/* PyTorch's clip_grad_norm_: the factor is limit / (norm + 1e-6), at most 1. */
static void clip(const clr_tensor *gradient, const clr_update *updates, int count, double limit)
{
    clr_tensor *squares = NULL;
    for (int i = 0; i < count; i++) {
        clr_tensor *part =
            clr_tensor_over(updates[i].engine, updates[i].gradient.values, 1, updates[i].grid.cols);
        clr_tensor *more =
            clr_used_dot(gradient->flat.layout, (int)(part->data - gradient->data), part, part);
        squares = i ? clr_add(squares, more) : more;
    }
    clr_tensor *divisor = clr_at_least(clr_scale(clr_shift(clr_sqrt(squares), 1e-6), 1 / limit), 1);
    for (int i = 0; i < count; i++)
        CLR_LAUNCH(updates[i].engine, binary, updates[i].grid, .kind = CLR_DIV,
                   .x = {updates[i].gradient.values, 0, 1}, .y = {divisor->data, 0, 0},
                   .out = (float *)updates[i].gradient.values);
}

/* Written so that a factor of 0 or 1 changes no bit. */
static void update_by_factors(const clr_optimizer *optimizer, const clr_update *update)
{
    clr_engine *engine = update->engine;
    clr_tensor *weights = clr_tensor_over(engine, update->weights, 1, update->grid.cols),
               *factors = clr_tensor_over(
                   engine, optimizer->factors->data + (update->weights - optimizer->weights->data), 1,
                   update->grid.cols);
    clr_tensor *kept = clr_mul(weights, clr_one_minus(factors));
    optimizer->now.rule->update(optimizer->now.rule_options, update);
    clr_set_rows(weights, 0, clr_add(clr_mul(weights, factors), kept));
}

/* Updates of other slices than last time are sent apart, so that the work before them can be a graph. */
static void set_apart_if_unusual(clr_optimizer *optimizer, const clr_tensor *gradient)
{
    uint64_t reached = clr_checksum(gradient->flat.reached, (size_t)gradient->flat.layout->count);
    if (reached != optimizer->last_reached)
        gradient->engine->device->submit(gradient->engine->device);
    optimizer->last_reached = reached;
}

void clr_optimizer_step(clr_optimizer *optimizer, clr_tensor *gradient, clr_position position)
{
    double rate = clr_optimizer_rate(optimizer, position);
    clr_update *updates = CLR_HOST_SCRATCH(gradient->engine, clr_update, gradient->flat.layout->count);
    if (clr_is_gpu(gradient->engine->device))
        set_apart_if_unusual(optimizer, gradient);
    if (optimizer->now.common->clip > 0 || optimizer->uses_factors)
        clr_write_out(gradient, CLR_ALL_SLICES);
    int count = list_updates(optimizer, gradient, rate, updates);
    if (count > 0 && optimizer->now.common->clip > 0)
        clip(gradient, updates, count, optimizer->now.common->clip);
    /* From the last layer, as the small ones are still in the cache from the backward pass. */
    while (count > 0) {
        const clr_update *update = &updates[--count];
        for (int i = 0; i < CLR_OPTIMIZER_STATES && update->step == 1 && update->state[i]; i++)
            clr_fill(update->engine, update->state[i], update->grid.rows * update->grid.cols, 0);
        if (optimizer->uses_factors)
            update_by_factors(optimizer, update);
        else
            optimizer->now.rule->update(optimizer->now.rule_options, update);
    }
}
