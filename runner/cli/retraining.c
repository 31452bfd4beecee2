/* Training a stored run again, for an export of what it did not keep. The database is only read. */
#include "cli/working.h"
#include "host/build.h"
#include "run/files.h"
#include "run/plan.h"

#include <string.h>

enum { SEED, CHECKSUM, HASH, DEVICE, BUILD, KERNELS };

typedef struct {
    clr_session *session;
    const clr_statement *stored, *facts;
    const char *id;
} retraining;

static _Noreturn void refuse(const retraining *r, const char *reason)
{
    clr_fail(
        r->session->context, CLR_BAD_INPUT,
        "%s: run %s kept nothing to export, and cannot be repeated: %s.\n  To export a new run instead, run "
        "its experiment with train.keep_weights=true --force.",
        r->session->database_path, r->id, reason);
}

/* A database must not be able to make clrun run code, so the user names the modules. */
static void require_modules(const retraining *r, const clr_value *paths)
{
    clr_context *context = r->session->context;
    clr_names flags = {0};
    for (int i = 0; paths && i < paths->count; i++)
        clr_names_add(context, &flags, clr_format(context, "--module %s", paths->entries[i].value->text));
    if (r->session->modules.count < flags.count)
        clr_fail(context, CLR_BAD_INPUT,
                 "%s: run %s kept nothing to export, so it must be trained again, with its modules. Add %s",
                 r->session->database_path, r->id, clr_names_join(context, flags, " "));
}

static clr_run plan(const retraining *r)
{
    clr_session *session = r->session;
    clr_context *context = session->context;
    const clr_value *config = clr_repeating_config(session, r->stored, NULL);
    require_modules(r, clr_value_get(config, "modules"));
    clr_value *layers = clr_value_new(context, CLR_LIST, config->origin);
    clr_value_add(context, layers, NULL, config);
    clr_run run = {.seed = sqlite3_column_int(r->facts->handle, SEED)};
    run.settings = clr_plain_settings(
        &(clr_sweep){context, session->registry, layers, clr_value_new(context, CLR_LIST, config->origin),
                     .other_keys = "name seeds modules", .access = clr_session_access(session)});
    const clr_value *dataset = clr_value_get(run.settings, "dataset");
    run.data = clr_session_dataset(session, &dataset, clr_value_get(run.settings, "model"), 0);
    run.settings = clr_value_with(context, run.settings, "dataset", dataset);
    if (strcmp(run.data->checksum.hex, clr_text_at(r->facts, CHECKSUM)) != 0)
        refuse(r, "its data has changed since");
    clr_plan_weights(context, session, &run);
    return run;
}

static const char *likely_cause(const retraining *r, const clr_run *run, const clr_device *device)
{
    clr_context *context = r->session->context;
    clr_names causes = {0};
    if (r->session->modules.count > 0)
        clr_names_add(context, &causes, "a module may have changed");
    if (*run->weights.hash.hex)
        clr_names_add(context, &causes, "the file of model.weights may have changed");
    if (strcmp(clr_text_at(r->facts, BUILD), clr_build_description()) != 0)
        clr_names_add(context, &causes,
                      clr_format(context, "it was made by %s, and this is %s", clr_text_at(r->facts, BUILD),
                                 clr_build_description()));
    if (strcmp(clr_text_at(r->facts, KERNELS), device->kernels) != 0)
        clr_names_add(context, &causes,
                      clr_format(context, "it had the kernels %s, and these are %s",
                                 clr_text_at(r->facts, KERNELS), device->kernels));
    return causes.count ? clr_names_join(context, causes, "; ")
                        : "its data may have changed in its last digits";
}

static bool scores_alike(const retraining *r, clr_driver *driver)
{
    int tasks = clr_driver_where(driver).last;
    clr_statement *row =
        clr_prepare(r->stored->database,
                    "SELECT task, correct FROM accuracy WHERE run_id = ?1 AND after_task = ?2 "
                    "AND task BETWEEN 1 AND ?2",
                    CLR_VALUES(CLR_STRING(r->id), CLR_INTEGER(tasks)));
    while (clr_next_row(row))
        if (clr_driver_evaluate(driver, sqlite3_column_int(row->handle, 0), (clr_test_request){0}).correct !=
            sqlite3_column_int(row->handle, 1))
            return false;
    return true;
}

clr_retrained_run clr_retrain(clr_session *session, const clr_command_line *line, const clr_statement *stored)
{
    clr_context *context = session->context;
    retraining r = {session, stored, .id = clr_text_at(stored, CLR_RUN_ID)};
    clr_statement *facts =
        clr_prepare(stored->database,
                    "SELECT seed, data_checksum, weights_hash, device, build, kernels FROM runs WHERE id = ?",
                    CLR_VALUES(CLR_STRING(r.id)));
    clr_next_row(facts);
    r.facts = facts;
    clr_prepare_for_work(session, line);
    clr_run run = plan(&r);
    clr_device *device = clr_open_device(context, clr_session_device(session, run.settings));
    if (strcmp(device->kind, clr_text_at(facts, DEVICE)) != 0)
        clr_fail(context, CLR_BAD_INPUT,
                 "%s: run %s kept nothing to export, so it must be trained again, with --device %s",
                 session->database_path, r.id, clr_text_at(facts, DEVICE));
    clr_progress_note(&session->progress,
                      clr_format(context, "Run %s kept nothing to export, so it is trained again", r.id));
    clr_work *work = clr_work_new(session, clr_format(context, "run %s", r.id));
    clr_driver *driver = clr_run_driver(context, session, &run, clr_run_stream(context, &run), device,
                                        (clr_observer){.progress = clr_report_work, .listener = work});
    clr_driver_may_go_on(driver);
    clr_driver_watch_passes(driver, clr_watcher_of(work));
    clr_driver_position whole = clr_driver_where(driver);
    work->share = 1.0 / (whole.last - whole.first + 1);
    while (clr_driver_learn(driver, NULL))
        work->start += work->share;
    work->share = 0;
    clr_require_same_files(context, run.data);
    bool has_same_weights = strcmp(clr_driver_weights_hash(driver).hex, clr_text_at(facts, HASH)) == 0;
    if (!has_same_weights || !scores_alike(&r, driver))
        refuse(&r, clr_format(context, "it now ends with other %s; %s",
                              has_same_weights ? "predictions" : "weights", likely_cause(&r, &run, device)));
    clr_progress_clear(&session->progress);
    return (clr_retrained_run){run, driver};
}
