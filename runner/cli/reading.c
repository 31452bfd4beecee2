/* `clrun query` and `clrun show`. */
#include "cli/command_line.h"
#include "config/first_release.h"
#include "config/writer.h"
#include "config/yaml_reader.h"

#include <signal.h>
#include <string.h>
#include <strings.h>

static void print_column(clr_printer *printer, const clr_statement *row, int column, clr_table_format format)
{
    int type = sqlite3_column_type(row->handle, column);
    char rounded[32];
    if (type == SQLITE_FLOAT && format != CLR_AS_CSV) {
        /* People read these; CSV keeps SQLite's digits. */
        double value = sqlite3_column_double(row->handle, column);
        snprintf(rounded, sizeof rounded, fabs(value) >= 1e5 && fabs(value) < 1e15 ? "%.1f" : "%.6g", value);
        clr_print_figure(printer, rounded);
    } else {
        (type == SQLITE_INTEGER || type == SQLITE_FLOAT ? clr_print_figure
                                                        : clr_print_text)(printer, clr_text_at(row, column));
    }
}

void clr_query_command(clr_session *session, const clr_command_line *line, clr_names words)
{
    clr_table_format format = clr_chosen_format(session->context, line);
    clr_statement *query =
        clr_prepare_query(clr_database_open(session->context, session->database_path, false), words.items[0]);
    int columns = sqlite3_column_count(query->handle);
    bool has_row = clr_next_row(query);
    if (columns == 0)
        return;
    clr_printer *printer = clr_printer_new(session->context, stdout, format, columns);
    for (int i = 0; i < columns; i++) {
        const char *name = sqlite3_column_name(query->handle, i);
        clr_print_text(printer, name ? name : "");
    }
    signal(SIGPIPE, SIG_IGN); /* if the reader leaves, the database is still closed in order */
    for (; has_row; has_row = !ferror(stdout) && clr_next_row(query))
        for (int i = 0; i < columns; i++)
            print_column(printer, query, i, format);
    clr_printer_end(printer);
}

clr_statement *clr_find_run(const clr_session *session, const char *id)
{
    clr_statement *run = clr_prepare(clr_database_open(session->context, session->database_path, false),
                                     "SELECT config, method, role, status, id FROM runs WHERE id = ?",
                                     CLR_VALUES(CLR_STRING(id)));
    if (!clr_next_row(run))
        clr_fail(session->context, CLR_BAD_INPUT,
                 "%s: has no run '%s'; for the ids: clrun query \"SELECT id, method, seed FROM runs\"",
                 session->database_path, id);
    return run;
}

const clr_value *clr_repeating_config(const clr_session *session, const clr_statement *run,
                                      bool *is_from_first_release)
{
    clr_context *context = session->context;
    const clr_value *config =
        clr_read_stored_settings(context, clr_text_at(run, CLR_RUN_CONFIG), session->database_path);
    if (config->type != CLR_MAP)
        clr_fail(context, CLR_BAD_INPUT, "%s: the config of run %s is damaged", session->database_path,
                 clr_text_at(run, CLR_RUN_ID));
    if (is_from_first_release)
        *is_from_first_release = clr_is_from_first_release(context, config);
    config = clr_in_present_terms(context, config);
    if (clr_setting_at(context, config, "model.weights")) /* or a default would fill what the run had unset */
        config = clr_value_with(context, config, "strategy_defaults",
                                clr_value_text(context, "false", config->origin));
    return config;
}

void clr_show_command(clr_session *session, const clr_command_line *line, clr_names words)
{
    (void)line;
    clr_context *context = session->context;
    if (strpbrk(words.items[0], "./")) {
        clr_show_learner(session, words.items[0]);
        return;
    }
    clr_statement *run = clr_find_run(session, words.items[0]);
    bool is_from_first_release = false;
    const clr_value *config = clr_repeating_config(session, run, &is_from_first_release);
    if (is_from_first_release)
        puts("# Release 1.0.0 stored this run. CHANGELOG.md lists the runs whose results may now differ.");
    /* A `compare` of one keeps the method's label, which is part of the run's key. */
    clr_value *compare = clr_value_new(context, CLR_MAP, config->origin);
    clr_value_add(context, compare, clr_text_at(run, CLR_RUN_METHOD),
                  clr_value_new(context, CLR_MAP, config->origin));
    if (strcmp(clr_text_at(run, CLR_RUN_ROLE), "trial") == 0)
        puts("# This was a tuning trial. As a file it trains on all of the data, and is tested on the test "
             "part.");
    if (clr_value_get(config, "modules"))
        puts("# This repeats the run only if its modules are as they were: then it has the same key.");
    clr_write_yaml(context, clr_value_with(context, config, "compare", compare), stdout);
}
