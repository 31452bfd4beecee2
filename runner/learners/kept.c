#include "learners/kept.h"

#include "config/sections.h"
#include "config/writer.h"
#include "config/yaml_reader.h"
#include "learners/format.h"
#include "stack.h"

#include <string.h>

static const char *name_of(const clr_component *component)
{
    return component ? component->name : "";
}

clr_kept_learner clr_kept_new(clr_session *session, const clr_value *settings, int seed)
{
    const clr_modules *modules = &session->modules;
    clr_kept_learner kept = {session, settings, seed,
                             CLR_NEW(session->context, clr_module_use, modules->count), .annotation = ""};
    for (int i = 0; i < modules->count; i++) {
        const clr_module *module = &modules->items[i];
        if (clr_uses_module(settings, module))
            kept.modules[kept.module_count++] = (clr_module_use){
                basename(module->path), name_of(module->strategy), name_of(module->selector),
                name_of(module->model), clr_format(session->context, "%s", module->hash.hex)};
    }
    return kept;
}

void clr_kept_close(clr_kept_learner *kept)
{
    clr_context_free(kept->driver_context);
    kept->driver_context = NULL;
    kept->driver = NULL;
}

void clr_kept_open(clr_kept_learner *kept, clr_input_form form, clr_archive *archive)
{
    const clr_session *session = kept->session;
    clr_kept_close(kept);
    clr_context *context = kept->driver_context = clr_context_child(session->context);
    clr_engine *engine = clr_engine_new(
        context, clr_open_device(context, clr_session_device(session, kept->settings)), (uint64_t)kept->seed);
    kept->driver =
        archive ? clr_driver_reopen(engine, session->registry, kept->settings, form, kept->observer, archive)
                : clr_driver_open(engine, session->registry, kept->settings, form, kept->observer);
    clr_driver_watch_passes(kept->driver, kept->watcher);
}

/* Takes the driver's settings as they will be after loading, and into a context that outlasts it. */
static void settle(clr_kept_learner *kept, const clr_value *settings)
{
    clr_kept_learner settled = *kept;
    settled.settings = settings;
    kept->settings = clr_read_kept_settings(
        kept->session, clr_kept_settings_text(kept->session->context, &settled), "settings");
}

void clr_kept_learn(clr_kept_learner *kept, const clr_dataset *data)
{
    clr_driver_give(kept->driver, data);
    clr_driver_learn(kept->driver, NULL);
    clr_driver_require_finite(kept->driver);
    if (clr_driver_where(kept->driver).learnt == 1)
        settle(kept, clr_driver_settings(kept->driver));
}

void clr_kept_set_reading(clr_kept_learner *kept, clr_context *context, const clr_reading *reading)
{
    clr_context_free(kept->reading_context);
    kept->reading_context = context;
    kept->reading = reading;
}

/* Of these sections, a learner has only these options or nothing. */
static const struct {
    const char *section, *keys;
} limits[] = {{"dataset", "standardize objective standardize_targets"},
              {"scenario", "setting"},
              {"evaluate", "batch"},
              {"validation", NULL},
              {"published", NULL},
              {"checkpoint_every", NULL}};

/* The part of the section that the limit leaves. */
static const clr_value *within_limit(clr_context *context, const clr_value *section, const char *keys)
{
    clr_names names = clr_names_split(context, keys ? keys : "", " ");
    clr_value *part = clr_value_new(context, CLR_MAP, section->origin);
    for (int i = 0; i < names.count; i++)
        if (clr_value_get(section, names.items[i]))
            clr_value_add(context, part, names.items[i], clr_value_get(section, names.items[i]));
    return part;
}

void clr_refuse_idle_settings(clr_context *context, const clr_value *given)
{
    for (int i = 0; i < CLR_COUNT(limits); i++) {
        const clr_value *section = clr_value_get(given, limits[i].section);
        const char *keys = limits[i].keys;
        if (section && !keys)
            clr_reject(context, section->origin, limits[i].section, "has no meaning for a learner");
        if (section &&
            (section->type != CLR_MAP || section->count > within_limit(context, section, keys)->count))
            clr_reject(context, section->origin, limits[i].section,
                       "a learner takes only `%s` here, as you give it the data",
                       clr_names_join(context, clr_names_split(context, keys, " "), "`, `"));
    }
}

static const clr_value *flag_value(clr_context *context, bool is_set)
{
    clr_value *flag = clr_value_text(context, is_set ? "true" : "false", (clr_origin){"settings", 0});
    flag->type = CLR_LITERAL;
    return flag;
}

static const clr_value *with_option(clr_context *context, const clr_value *settings, const char *section,
                                    const char *key, const clr_value *value)
{
    return clr_value_with(context, settings, section,
                          clr_value_with(context, clr_value_get(settings, section), key, value));
}

const char *clr_kept_settings_text(clr_context *context, const clr_kept_learner *kept)
{
    const clr_value *settings =
        kept->module_count ? kept->settings : clr_without_marks(context, kept->settings);
    for (int i = 0; i < CLR_COUNT(limits); i++) {
        const clr_value *section = clr_value_get(settings, limits[i].section),
                        *part = section ? within_limit(context, section, limits[i].keys) : NULL;
        settings = clr_value_with(context, settings, limits[i].section, part && part->count ? part : NULL);
    }
    const clr_value *standardize = clr_setting_at(context, settings, "dataset.standardize");
    if (!kept->driver && standardize->is_default) /* which the first task decides */
        settings = with_option(context, settings, "dataset", "standardize", NULL);
    else
        settings = with_option(context, settings, "dataset", "standardize",
                               flag_value(context, standardize->number != 0));
    settings = with_option(context, settings, "train", "keep_weights", NULL);
    settings = clr_value_with(context, settings, "device_memory", NULL);
    /* Otherwise a default would fill what is not set. */
    bool is_pretrained = clr_setting_at(context, settings, "model.weights") != NULL;
    settings = clr_value_with(context, settings, "strategy_defaults",
                              is_pretrained ? flag_value(context, false) : NULL);
    return clr_to_json(context, settings, true);
}

const clr_value *clr_read_kept_settings(clr_session *session, const char *text, const char *source)
{
    clr_context *context = session->context;
    const clr_value *given = clr_yaml_read_text(context, text, source);
    clr_refuse_idle_settings(context, given);
    clr_value *layers = clr_value_new(context, CLR_LIST, given->origin);
    clr_value_add(context, layers, NULL, given);
    const clr_value *settings = clr_resolve(context, session->registry, clr_run_options, layers, "");
    clr_stack_check(context, session->registry, settings);
    return settings;
}

static void add_open_options(clr_context *context, const clr_strategy *strategy, const clr_value *member,
                             bool after_run, clr_value *layers)
{
    clr_names options = {0};
    for (const clr_field *field = strategy->component.table(); field->kind != CLR_FIELD_END; field++) {
        const clr_value *quota = field->table == clr_buffer_options
                                     ? clr_value_get(clr_value_get(member, field->name), "quota")
                                     : NULL;
        if (quota && (after_run || quota->is_default) && quota->number == CLR_FIXED_QUOTA)
            clr_names_add(context, &options, clr_format(context, "%s: {quota: adaptive}", field->name));
    }
    const clr_value *pairs = clr_parse_pairs(context, strategy->counts_tasks_without, member->origin);
    if (pairs->count > 0 && !clr_value_get(member, pairs->entries->key) &&
        !(after_run && strategy->counted_tasks_take_all))
        clr_names_add(context, &options,
                      clr_format(context, "%s: %s", pairs->entries->key, pairs->entries->value->text));
    if (options.count > 0)
        clr_value_add(context, layers, NULL,
                      clr_yaml_read_text(context,
                                         clr_format(context, "strategy: {\"%s\": {%s}}",
                                                    clr_value_get(member, "name")->text,
                                                    clr_names_join(context, options, ", ")),
                                         "settings"));
}

void clr_add_open_options(const clr_session *session, const clr_value *settings, bool after_run,
                          clr_value *layers)
{
    const clr_value *stack = clr_value_get(settings, "strategy");
    for (int i = 0; i < clr_stack_size(stack); i++)
        add_open_options(session->context, clr_strategy_of(session->registry, clr_stack_member(stack, i)),
                         clr_stack_member(stack, i), after_run, layers);
}

/* For a learner that goes on from a run. */
static const clr_value *with_open_options(clr_session *session, const clr_value *settings, const char *text)
{
    clr_value *layers = clr_value_new(session->context, CLR_LIST, settings->origin);
    clr_value_add(session->context, layers, NULL, clr_yaml_read_text(session->context, text, "settings"));
    clr_add_open_options(session, settings, true, layers);
    return layers->count > 1 ? clr_resolve(session->context, session->registry, clr_run_options, layers, "")
                             : settings;
}

static clr_indices trained_examples(clr_context *context, const clr_stream *stream)
{
    bool *is_listed = CLR_NEW(context, bool, stream->data->count);
    clr_indices all = {CLR_NEW(context, int32_t, stream->data->count), 0};
    for (const clr_stream_task *task = stream->tasks; task < stream->tasks + stream->task_count; task++) {
        for (const int32_t *example = task->own.items; example < task->own.items + task->own.count;
             example++) {
            if (!is_listed[*example])
                all.items[all.count++] = *example;
            is_listed[*example] = true;
        }
    }
    return all;
}

clr_archive clr_learner_of_run(clr_context *context, clr_session *session, const clr_run *run,
                               clr_driver *driver)
{
    const clr_stream *stream = clr_driver_describe(driver).stream;
    clr_indices trained = trained_examples(context, stream);
    clr_kept_learner kept = clr_kept_new(session, run->settings, run->seed);
    kept.driver = driver;
    kept.reading = clr_reading_of(context, stream->data, &trained);
    settle(&kept, with_option(context, run->settings, "dataset", "standardize",
                              clr_value_get(stream->data->settings, "standardize")));
    kept.settings = with_open_options(session, kept.settings, clr_kept_settings_text(context, &kept));
    clr_driver_open_up(driver, kept.settings);
    return clr_kept_save(context, &kept);
}
