/* A driver whose stream is not known ahead: which strategies it serves, and taking in and letting go of
 * tasks. */
#include "driver_state.h"

#include "ownership.h"

#define NOT_AHEAD "a stream that is given one task at a time"

static void check_buffer(clr_context *context, const clr_value *buffer)
{
    const struct clr_buffer_settings *settings = clr_bind(context, clr_buffer_options, buffer);
    if (settings->quota == CLR_FIXED_QUOTA && settings->group_by != CLR_BY_NONE)
        CLR_REJECT(context, clr_value_get(buffer, "quota"),
                   "fixed needs the final number of groups, which " NOT_AHEAD
                   " does not tell; set it to adaptive");
}

static void check_strategy(clr_context *context, const clr_strategy *strategy, const clr_value *member)
{
    const char *name = strategy->component.name, *counts = strategy->counts_tasks_without,
               *option = counts ? clr_names_split(context, counts, "=").items[0] : NULL;
    if (strategy->trains_once)
        CLR_REJECT(context, member, "%s trains once, at the last task, and " NOT_AHEAD " has no last", name);
    if (strategy->keeps_all_data)
        CLR_REJECT(context, member,
                   "%s needs all earlier data, and " NOT_AHEAD " keeps only what is in buffers", name);
    bool counts_tasks = option && !clr_value_get(member, option);
    if (counts_tasks && strategy->counted_tasks_take_all)
        CLR_REJECT(context, member,
                   "%s shares out the whole network among a run's tasks, and leaves none for further ones. "
                   "To leave some, set its option `%s` from the first task on, as in strategy.%s",
                   name, option, counts);
    if (counts_tasks)
        CLR_REJECT(context, member,
                   "%s needs the number of tasks, which " NOT_AHEAD " does not tell; set its option `%s`",
                   name, option);
    for (const clr_field *field = strategy->component.table(); field->kind != CLR_FIELD_END; field++)
        if (field->table == clr_buffer_options)
            check_buffer(context, clr_value_get(member, field->name));
}

void clr_require_open_strategies(clr_context *context, const clr_registry *registry,
                                 const clr_value *settings)
{
    const clr_value *stack = clr_value_get(settings, "strategy");
    for (int i = 0; i < clr_stack_size(stack); i++)
        check_strategy(context, clr_strategy_of(registry, clr_stack_member(stack, i)),
                       clr_stack_member(stack, i));
}

static clr_driver *new_driver(clr_engine *engine, const clr_registry *registry, const clr_value *settings,
                              clr_input_form form, clr_observer observer)
{
    clr_open_stream *open = clr_open_stream_new(engine->context, settings, form);
    clr_driver *driver = CLR_NEW(engine->context, clr_driver, 1);
    *driver = (clr_driver){.engine = engine,
                           .registry = registry,
                           .settings = settings,
                           .observer = observer,
                           .stream = &open->stream,
                           .open = open};
    return driver;
}

clr_driver *clr_driver_open(clr_engine *engine, const clr_registry *registry, const clr_value *settings,
                            clr_input_form form, clr_observer observer)
{
    clr_require_open_strategies(engine->context, registry, settings);
    return new_driver(engine, registry, settings, form, observer);
}

clr_driver *clr_driver_reopen(clr_engine *engine, const clr_registry *registry, const clr_value *settings,
                              clr_input_form form, clr_observer observer, clr_archive *archive)
{
    clr_driver *driver = new_driver(engine, registry, settings, form, observer);
    clr_archive_open_driver(driver, archive);
    return driver;
}

static void require_place_for_every_group(const clr_learner *learner, const clr_next_task *next)
{
    CLR_EACH_FIELD(entry, field, &learner->stack) {
        if (field->table != clr_buffer_options || !field->every_group)
            continue;
        const clr_buffer *buffer = *(clr_buffer **)((char *)entry->self + field->offset);
        long long groups = clr_count_final_groups(buffer->settings, &next->stream);
        if (buffer->settings->size > 0 && buffer->settings->size < groups)
            clr_fail(learner->engine->context, CLR_BAD_INPUT,
                     "%s: with this task %s would have %lld groups, and its %d places leave the later ones "
                     "none. Start again with a larger %s.size",
                     next->data->name, buffer->name, groups, buffer->settings->size, field->name);
    }
}

/* Strategies are set up for the first task alone, whether the stream is new or loaded. */
static void make_learner(clr_driver *driver)
{
    clr_stream whole = *driver->stream;
    *driver->stream = clr_stream_at_first_task(driver->open);
    driver->learner =
        clr_learner_new(driver->engine, driver->registry, driver->settings, driver->stream, driver->observer);
    driver->learner->watcher = driver->watcher;
    driver->settings =
        clr_with_fitting_buffers(driver->engine->context, driver->registry, driver->settings, driver->stream);
    *driver->stream = whole;
}

/* The device's copy of the examples and the cache of features go by the examples' indices. */
static void forget_indices(clr_learner *learner)
{
    learner->feed->placed.examples = NULL;
    clr_feature_cache_free(learner->cache);
    learner->cache = NULL;
}

static void follow_stream(clr_driver *driver)
{
    clr_learner *learner = driver->learner;
    clr_open_stream *open = driver->open;
    clr_feed *feed = learner->feed;
    feed->scaling = &open->scaling;
    clr_place_scaling(&feed->placed, driver->engine->device, feed->scaling);
    clr_place_maps(&feed->placed, driver->engine->device, &open->stream);
    forget_indices(learner);
    /* A task that is small beside the buffers would read few of their examples. */
    if (open->in_hand > open->data.count / 4) {
        clr_place_examples(&feed->placed, driver->engine->device, &open->data);
        learner->cache = clr_feature_cache_new(learner);
    }
    clr_grow_learner(learner, open->stream.heads, open->stream.outputs);
}

typedef struct {
    clr_context *scope;
    clr_driver *driver;
    const clr_dataset *data;
} giving;

static void add_task(void *argument)
{
    const giving *g = argument;
    clr_driver *driver = g->driver;
    if (driver->stream->known_tasks > 0)
        clr_require_open_strategies(g->scope, driver->registry, driver->settings);
    clr_next_task next = clr_check_next_task(g->scope, driver->open, g->data);
    if (driver->learner)
        require_place_for_every_group(driver->learner, &next);
    driver->last++;
    clr_add_next_task(driver->open, &next);
    if (!driver->learner) {
        make_learner(driver);
        driver->open->scaling = *driver->learner->feed->scaling; /* which may be that of a weights file */
    }
    follow_stream(driver);
}

void clr_driver_give(clr_driver *driver, const clr_dataset *data)
{
    clr_context *context = driver->engine->context;
    if (!driver->open || clr_driver_where(driver).learnt < driver->last)
        clr_fail(context, CLR_FAILED, "a task can be given only to an open stream whose last task is learnt");
    giving g = {clr_context_child(context), driver, data};
    clr_status status = clr_try(context, add_task, &g);
    clr_context_free(g.scope);
    if (status != CLR_OK)
        clr_fail(context, status, "%s", clr_error(context));
}

void clr_end_open_task(clr_driver *driver)
{
    clr_calibrate(&driver->calibration, driver->learner, driver->stream->tasks[driver->last - 1].train);
    forget_indices(driver->learner);
    clr_keep_only_buffered(driver->open, driver->learner->stack.buffers, driver->learner->stack.buffer_count);
}

void clr_make_open_learner(clr_driver *driver)
{
    make_learner(driver);
    follow_stream(driver);
}

void clr_driver_may_go_on(clr_driver *driver)
{
    driver->stream->may_go_on = true;
}

bool clr_driver_can_open_up(const clr_driver *driver)
{
    return !driver->learner->has_spared_work;
}

void clr_driver_open_up(clr_driver *driver, const clr_value *settings)
{
    clr_learner *learner = driver->learner;
    const clr_stream *known = driver->stream;
    if (driver->open || clr_driver_where(driver).learnt < known->task_count)
        clr_fail(driver->engine->context, CLR_FAILED,
                 "only a run that has learnt all its tasks can be opened");
    clr_calibrate(&driver->calibration, learner, known->tasks[known->task_count - 1].own);
    forget_indices(learner);
    driver->open =
        clr_open_with_buffered(learner->feed, settings, learner->stack.buffers, learner->stack.buffer_count);
    driver->stream = &driver->open->stream;
    driver->settings = clr_with_fitting_buffers(driver->engine->context, driver->registry, settings, known);
    learner->feed->scaling = &driver->open->scaling;
}

const clr_value *clr_driver_settings(const clr_driver *driver)
{
    return driver->settings;
}
