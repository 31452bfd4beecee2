#include "driver_state.h"

#include "base/clock.h"

clr_driver *clr_driver_new(clr_engine *engine, const clr_registry *registry, const clr_value *settings,
                           const clr_stream *stream, clr_observer observer)
{
    clr_driver *driver = CLR_NEW(engine->context, clr_driver, 1);
    *driver = (clr_driver){
        .engine = engine, .stream = CLR_NEW(engine->context, clr_stream, 1), .last = stream->task_count};
    *driver->stream = *stream;
    driver->learner = clr_learner_new(engine, registry, settings, driver->stream, observer);
    return driver;
}

void clr_driver_stop_after(clr_driver *driver, int task)
{
    driver->last = task;
    if (driver->learner->stack.trains_once)
        driver->stream->task_count = task;
}

void clr_driver_share_features(clr_driver *driver, const char *folder, const char *build)
{
    clr_share_feature_cache(driver->learner->cache, folder, build);
}

clr_driver_position clr_driver_where(const clr_driver *driver)
{
    const clr_learner *learner = driver->learner;
    int task = learner->feed->task + 1;
    bool in_task = learner->set != NULL;
    return (clr_driver_position){task,         task - in_task, clr_first_task(learner) + 1,
                                 driver->last, in_task,        driver->engine->step};
}

bool clr_driver_learn(clr_driver *driver, clr_task_cost *cost)
{
    clr_driver_position now = clr_driver_where(driver);
    if (now.learnt >= now.last)
        return false;
    clr_task_cost spent = clr_learn_task(driver->learner, CLR_MAX(now.learnt + 1, now.first) - 1);
    if (cost)
        *cost = spent;
    return true;
}

clr_score clr_driver_evaluate(clr_driver *driver, int task, clr_test_request request)
{
    double start = clr_seconds();
    clr_score score = clr_evaluate_into(driver->learner, task - 1, request.predicted);
    driver->learner->started_at += clr_seconds() - start;
    return score;
}

void clr_driver_save(clr_driver *driver, clr_archive *archive)
{
    clr_learner_archive(driver->learner, archive);
}

void clr_driver_load(clr_driver *driver, clr_archive *archive)
{
    clr_learner_archive(driver->learner, archive);
}

clr_driver_facts clr_driver_describe(const clr_driver *driver)
{
    const clr_learner *learner = driver->learner;
    const clr_network *network = learner->network;
    clr_driver_facts facts = {.stream = driver->stream,
                              .train = learner->train,
                              .evaluate = learner->evaluate,
                              .trains_once = learner->stack.trains_once,
                              .predictor = clr_own_predictor(learner),
                              .starting_weights = network->file ? &network->file->hash : NULL,
                              .can_share_features = learner->cache && network->weights_file,
                              .buffers = learner->stack.buffer_count};
    CLR_EACH_WITH(step, entry, &learner->stack)
        facts.replaces_step = true;
    return facts;
}

clr_buffer_report clr_driver_buffer(const clr_driver *driver, int buffer)
{
    const clr_buffer *b = driver->learner->stack.buffers[buffer];
    return (clr_buffer_report){b->name, b->updates, b->resized.count};
}

clr_group_report clr_driver_resized_group(const clr_driver *driver, int buffer, int index)
{
    const clr_buffer *b = driver->learner->stack.buffers[buffer];
    const clr_group *group = &b->groups[b->resized.items[index]];
    return (clr_group_report){b->resized.items[index], group->label, group->count, group->resizes};
}

clr_hash clr_driver_weights_hash(clr_driver *driver)
{
    return clr_weights_hash(driver->learner);
}

clr_safetensors clr_driver_weights_file(clr_context *context, const clr_driver *driver)
{
    return clr_learner_weights_file(context, driver->learner);
}
