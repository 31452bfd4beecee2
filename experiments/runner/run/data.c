/* The session's datasets: where the environment says they are, loading each once, and fallbacks. */
#include "config/writer.h"
#include "host/environment.h"
#include "host/signals.h"
#include "options/scalar.h"
#include "run/session.h"

#include <string.h>

static double checked_variable(clr_context *context, const char *name, clr_field field)
{
    const clr_value *given =
        clr_value_text(context, clr_variable(name, field.fallback), (clr_origin){"environment", 0});
    return clr_resolve_scalar(context, NULL, &field, given, name)->number;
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
                                    (clr_field){.kind = CLR_FIELD_FLAG, .fallback = "0"}) != 0,
        .timeout = (int)checked_variable(
            context, "CLRUN_TIMEOUT",
            (clr_field){.kind = CLR_FIELD_INTEGER, .fallback = "20", .range = "[1, 86400]"}),
        .retries = (int)checked_variable(
            context, "CLRUN_RETRIES",
            (clr_field){.kind = CLR_FIELD_INTEGER, .fallback = "5", .range = "[0, 1000]"}),
        .cache = clr_cache_folder(context),
        .threads = clr_cpu_cores(),
        .progress = show_progress,
        .listener = session,
    };
}

typedef struct {
    clr_context *context;
    const clr_value *settings;
    clr_data_access access;
    const clr_dataset *data;
} loading;

static void load(void *argument)
{
    loading *l = argument;
    l->data = clr_dataset_load(l->context, l->settings, &l->access);
}

static const clr_dataset *load_or_announce(clr_session *session, const clr_value *settings,
                                           const clr_value *fallback)
{
    clr_context *context = session->context;
    loading l = {context, settings, access_from_environment(session), NULL};
    clr_status status = clr_try(context, load, &l);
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
    for (int i = 0; l.data && i < l.data->notes.count; i++)
        clr_progress_note(&session->progress, l.data->notes.items[i]);
    return l.data;
}

static const clr_dataset *remember(clr_session *session, const char *name, const clr_dataset *data)
{
    CLR_RESERVE(session->context, session->datasets, session->dataset_capacity, session->dataset_count + 1);
    session->datasets[session->dataset_count++] = (clr_loaded_dataset){name, data};
    return data;
}

static const clr_dataset *find_or_load(clr_session *session, const clr_value *settings,
                                       const clr_value *fallback)
{
    const char *json = clr_to_json(session->context, settings, true);
    for (int i = 0; i < session->dataset_count; i++)
        if (strcmp(session->datasets[i].settings, json) == 0 && (session->datasets[i].data || fallback))
            return session->datasets[i].data;
    return remember(session, json, load_or_announce(session, settings, fallback));
}

static const clr_dataset *for_tuning(clr_session *session, const clr_value *settings, const clr_dataset *data,
                                     double fraction)
{
    const char *name =
        clr_format(session->context, "%s %a", clr_to_json(session->context, settings, true), fraction);
    for (int i = 0; i < session->dataset_count; i++)
        if (strcmp(session->datasets[i].settings, name) == 0)
            return session->datasets[i].data;
    return remember(session, name, clr_dataset_for_tuning(session->context, data, fraction));
}

const clr_dataset *clr_session_dataset(clr_session *session, const clr_value **settings, double validation)
{
    for (;;) {
        const clr_value *fallback = clr_value_get(*settings, "fallback");
        *settings = clr_value_with(session->context, *settings, "fallback", NULL);
        const clr_dataset *data = find_or_load(session, *settings, fallback);
        if (data || !fallback)
            return validation > 0 ? for_tuning(session, *settings, data, validation) : data;
        *settings = fallback;
    }
}
