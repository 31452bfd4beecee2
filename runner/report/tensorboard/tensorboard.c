#include "report/tensorboard/tensorboard.h"

#include "config/writer.h"
#include "config/yaml_reader.h"
#include "report/statistics/measures.h"
#include "report/statistics/timeline.h"
#include "report/tensorboard/folder.h"
#include "report/text_stream.h"

#include <string.h>

typedef struct {
    clr_context *context;
    clr_database *database;
    int64_t id;
    double started_at;
    clr_timeline timeline;
    clr_events events;
} run;

/* `sql` gives (name, step or task, value, task) for the run ?1, with each name's rows in order. */
static void add_curves(run *r, const char *group, bool by_step, const char *sql)
{
    clr_statement *row = clr_prepare(r->database, sql, CLR_VALUES(CLR_INTEGER(r->id)));
    while (clr_next_row(row)) {
        if (sqlite3_column_type(row->handle, 2) == SQLITE_NULL)
            continue;
        int task = sqlite3_column_int(row->handle, 3);
        clr_moment moment = by_step ? clr_moment_of_step(&r->timeline, clr_real_at(row, 1), task)
                                    : clr_end_of_task(&r->timeline, task);
        char *tag = clr_format(r->context, "%s/%s", group, clr_text_at(row, 0));
        clr_add_scalar(&r->events, tag, r->started_at + moment.seconds, sqlite3_column_int64(row->handle, 1),
                       clr_real_at(row, 2));
        clr_free(tag);
    }
    clr_free(row);
}

static void add_measures(run *r, bool has_classes)
{
    clr_names names = clr_measures_by_task(r->context);
    for (int i = 0; i < names.count; i++) {
        const clr_measure *m = clr_measure_named(r->context, names.items[i]);
        /* The first are among the metrics, and the second would repeat an accuracy. */
        if (!m->is_only_by_task && !(has_classes && clr_ends_with(m->column, "_score")))
            add_curves(r, "by_task", false,
                       clr_format(r->context,
                                  "WITH curve(task, value) AS (%s) SELECT '%s', task, value, task FROM curve"
                                  " ORDER BY task",
                                  m->by_task, m->column));
    }
    add_curves(r, "by_step", true,
               "SELECT 'accuracy', step, accuracy, max(during_task) FROM anytime_so_far WHERE run_id = ?1"
               " GROUP BY step ORDER BY step");
    /* A curve for each task needs tests of it after other tasks. More than 100 would swamp TensorBoard. */
    add_curves(r, "each_task", false,
               "SELECT 'task_' || task, after_task, score, after_task FROM task_scores WHERE run_id = ?1 AND"
               " task <= 100 AND EXISTS (SELECT 1 FROM task_scores WHERE run_id = ?1 AND after_task > task)"
               " ORDER BY task, after_task");
}

static void add_metrics(run *r)
{
    add_curves(r, "logged_by_step", true,
               "SELECT name, step, avg(value), max(task) FROM metrics WHERE run_id = ?1 AND name <> 'angle'"
               " GROUP BY name, step ORDER BY name, step");
    add_curves(r, "logged_by_task", false,
               "SELECT name, task, avg(value), task FROM metrics WHERE run_id = ?1"
               " GROUP BY name, task ORDER BY name, task");
}

/* As YAML in a block of code, where Markdown and HTML stay text. */
static void add_settings_as_text(run *r, const char *config)
{
    clr_text_stream *yaml = clr_text_stream_new(r->context);
    clr_write_yaml(r->context, clr_read_stored_settings(r->context, config, r->database->path), yaml->out);
    clr_names lines = clr_names_split(r->context, clr_streamed_text(r->context, yaml), "\n");
    clr_add_markdown(&r->events, "settings", r->started_at,
                     clr_format(r->context, "    %s", clr_names_join(r->context, lines, "\n    ")));
}

static void add_hyperparameters(run *r, const char *group)
{
    clr_statement *row = clr_prepare(
        r->database,
        "SELECT 'method', 'text', method FROM runs WHERE id = ?1 UNION ALL"
        " SELECT replace(substr(fullkey, 3), '\"', ''), type, CASE WHEN type IN ('true', 'false') THEN type "
        "ELSE atom END"
        " FROM runs, json_tree(config) WHERE runs.id = ?1 AND atom NOT NULL AND fullkey NOT LIKE '$.seeds%'",
        CLR_VALUES(CLR_INTEGER(r->id)));
    clr_value *settings = clr_value_new(r->context, CLR_MAP, (clr_origin){0});
    while (clr_next_row(row)) {
        bool is_number =
            strcmp(clr_text_at(row, 1), "integer") == 0 || strcmp(clr_text_at(row, 1), "real") == 0;
        clr_value *value = clr_value_new(r->context, is_number ? CLR_LITERAL : CLR_TEXT, settings->origin);
        value->number = clr_real_at(row, 2);
        value->text = clr_format(r->context, "%s", clr_text_at(row, 2));
        clr_value_add(r->context, settings, clr_format(r->context, "%s", clr_text_at(row, 0)), value);
    }
    clr_free(row);
    clr_add_hyperparameters(&r->events, r->started_at, group, settings);
}

enum { EXPERIMENT, METHOD, VARIANT, TRIAL, LEAF, RECIPE, STARTED_AT, CONFIG, HAS_CLASSES };

/* Down to the folder that holds the seeds. */
static const char *path_of_method(clr_context *context, const clr_statement *row)
{
    clr_names parts = {0};
    for (int column = EXPERIMENT; column <= TRIAL; column++)
        if (column <= METHOD || *clr_text_at(row, column))
            clr_names_add(context, &parts, clr_safe_folder_name(context, clr_text_at(row, column)));
    return clr_names_join(context, parts, "/");
}

bool clr_export_to_tensorboard(clr_database *database, int64_t run_id, const char *root)
{
    clr_context *context = clr_context_child(database->context);
    const char *folder = NULL;
    run r = {context, database, .id = run_id};
    clr_execute(database, "BEGIN", NULL);
    /* The key keeps apart runs whose names come to the same, and is the same in every database. */
    clr_statement *row =
        clr_prepare(database,
                    "SELECT experiment, method, variant, CASE role WHEN 'trial' THEN 'trial, ' || tuned END,"
                    " 'seed=' || seed || '_' || substr(key, 1, 12), substr(recipe, 1, 12), strftime('%s', "
                    "started_at), config,"
                    " objective = 'class' FROM runs WHERE id = ?",
                    CLR_VALUES(CLR_INTEGER(run_id)));
    if (clr_next_row(row)) {
        const char *method = path_of_method(context, row);
        folder = clr_format(context, "%s/%s/%s", root, method,
                            clr_safe_folder_name(context, clr_text_at(row, LEAF)));
        r.started_at = clr_real_at(row, STARTED_AT);
        r.timeline = clr_load_timeline(context, database, run_id);
        r.events = clr_begin_events(context, r.started_at);
        add_settings_as_text(&r, clr_text_at(row, CONFIG));
        add_hyperparameters(&r, clr_format(context, "%s_%s", method, clr_text_at(row, RECIPE)));
        add_measures(&r, sqlite3_column_int(row->handle, HAS_CLASSES));
        add_metrics(&r);
    }
    clr_free(row);
    clr_execute(database, "COMMIT", NULL);
    if (folder)
        clr_store_events(context, folder, &r.events);
    clr_context_free(context);
    return folder != NULL;
}
