/* The session's datasets: where the environment says they are, loading each once, and fallbacks. */
#include "host/environment.h"
#include "host/signals.h"
#include "loop_options.h"
#include "options/scalar.h"
#include "run/session.h"
#include "sources/images/image_target.h"
#include "stack.h"

#include <string.h>

static double checked_variable(clr_context *context, const char *name, clr_field field)
{
    const clr_value *given =
        clr_value_text(context, clr_variable(name, field.default_text), (clr_origin){"environment", 0});
    return clr_resolve_scalar(context, &field, given, name)->number;
}

static bool show_progress(void *listener, clr_data_progress work)
{
    clr_session *session = listener;
    if (work.done < 0) {
        clr_progress_clear(&session->progress);
        session->is_loading = false;
        return true;
    }
    char label[256];
    if (!session->is_loading) {
        session->is_loading = true;
        snprintf(label, sizeof label, "%s %s", work.verb, work.object);
        clr_progress_note(&session->progress, label);
        clr_progress_start(&session->progress);
    }
    if (clr_progress_is_due(&session->progress)) {
        snprintf(label, sizeof label, work.in_bytes ? "%s, %.1f MB" : "%s, %.0f done", work.object,
                 work.in_bytes ? work.done / 1e6 : work.done);
        clr_progress_show(&session->progress, label, work.total > 0 ? work.done / work.total : 0);
    }
    return !clr_stop_signal();
}

static clr_data_access access_from_environment(clr_session *session)
{
    clr_context *context = session->context;
    return (clr_data_access){
        .folder = clr_variable("CLRUN_DATA", clr_cache_folder(context)),
        .mirror = clr_variable("CLRUN_MIRROR", NULL),
        .offline = checked_variable(context, "CLRUN_OFFLINE",
                                    (clr_field){.kind = CLR_FIELD_FLAG, .default_text = "0"}) != 0,
        .timeout = (int)checked_variable(
            context, "CLRUN_TIMEOUT",
            (clr_field){.kind = CLR_FIELD_INTEGER, .default_text = "20", .range = "[1, 86400]"}),
        .retries = (int)checked_variable(
            context, "CLRUN_RETRIES",
            (clr_field){.kind = CLR_FIELD_INTEGER, .default_text = "5", .range = "[0, 1000]"}),
        .cache = clr_cache_folder(context),
        .threads = clr_cpu_cores(),
        .progress = show_progress,
        .listener = session,
    };
}

const clr_data_access *clr_session_access(clr_session *session)
{
    if (!session->data.access.folder)
        session->data.access = access_from_environment(session);
    return &session->data.access;
}

static void load(void *held)
{
    clr_load_held_dataset(held);
}

static void load_or_announce(clr_session *session, clr_held_dataset *held, const clr_value *fallback)
{
    clr_context *context = session->context;
    const clr_value *settings = held->settings;
    clr_session_access(session);
    clr_status status = clr_try(context, load, held);
    const char *cause = clr_error(context), *source = settings->origin.source;
    if (status == CLR_UNAVAILABLE && fallback)
        clr_progress_warn(
            &session->progress,
            clr_format(context,
                       "%s is not available, so its fallback %s is used instead. Results will differ.\n  %s",
                       clr_value_get(settings, "name")->text, clr_value_get(fallback, "name")->text, cause));
    else if (status == CLR_UNAVAILABLE ||
             (status == CLR_BAD_INPUT && strncmp(cause, source, strlen(source)) != 0))
        CLR_REJECT(context, settings, "%s", cause);
    else if (status != CLR_OK)
        clr_fail(context, status, "%s", cause);
    held->is_unavailable = status != CLR_OK;
    for (int i = 0; i < held->data.notes.count; i++)
        clr_progress_note(&session->progress, held->data.notes.items[i]);
}

const clr_dataset *clr_session_dataset(clr_session *session, const clr_value **settings,
                                       const clr_value *model, double validation)
{
    for (;;) {
        const clr_value *fallback = clr_value_get(*settings, "fallback");
        clr_held_dataset *held = clr_held_dataset_for(
            &session->data, clr_with_image_target(session->context, *settings, model), 0);
        if (!held->data.name && !(held->is_unavailable && fallback))
            load_or_announce(session, held, fallback);
        *settings = held->is_unavailable ? fallback : held->settings;
        if (!held->is_unavailable) {
            held = clr_held_dataset_for(&session->data, *settings, validation);
            clr_recall_dataset(&held->data);
            *settings = clr_without_image_target(session->context, *settings);
            if (held->data.needs_standardizing)
                *settings = clr_standardizing_by_default(session->context, *settings);
            return &held->data;
        }
    }
}

const clr_dataset *clr_data_as_tested(clr_context *context, const clr_value *settings,
                                      const clr_dataset *data)
{
    bool tests = clr_value_get(clr_value_get(settings, "evaluate"), "tasks")->number != CLR_NO_TASKS;
    return tests ? data : clr_dataset_untested(context, data);
}

const clr_value *clr_settle_scenario(clr_context *scope, clr_session *session, const clr_value *settings,
                                     const clr_dataset *data)
{
    const clr_value *scenario = clr_scenario_for(scope, clr_value_get(settings, "scenario"), data);
    settings = clr_value_with(scope, settings, "scenario", scenario);
    if (clr_component_of(&clr_scenarios, scenario) == &clr_scenario_periods.component &&
        !session->has_noted_periods) {
        clr_progress_note(
            &session->progress,
            clr_format(scope, "%s: %s", data->name,
                       clr_note_on_periods(scope, scenario, clr_data_as_tested(scope, settings, data))));
        session->has_noted_periods = true;
    }
    if (!data->tasks)
        return settings;
    clr_stack_check(scope, session->registry, settings);
    const char *name = clr_value_get(scenario, "name")->text, *note = NULL;
    if (strcmp(name, clr_scenario_given.component.name) != 0)
        note = clr_format(scope, "the tasks that it names are not used, as the scenario is %s and not given",
                          name);
    else if (clr_is_natural_order(clr_value_get(scenario, "order")))
        note = data->order_note;
    if (note && !session->has_noted_tasks)
        clr_progress_note(&session->progress, clr_format(scope, "%s: %s", data->name, note));
    session->has_noted_tasks |= note != NULL;
    return settings;
}
