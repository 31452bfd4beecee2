/* `clrun table` and `clrun report`. */
#include "cli/command_line.h"
#include "report/page/page.h"
#include "report/tables/classes.h"
#include "report/tables/results.h"
#include "report/tables/tasks.h"

#include <limits.h>
#include <string.h>
#include <strings.h>

static bool is_whole_row(const clr_summary *summary, const clr_sample *sample)
{
    for (int c = 0; c < summary->column_count; c++) {
        const clr_sample *other = clr_cell_at(summary, sample->row, c);
        if (other && (!other->hidden_version || strcmp(other->hidden_version, sample->hidden_version) != 0))
            return false;
    }
    return true;
}

/* The table's labels no longer say it. A row may have other versions in other columns. */
static void note_newest_versions(clr_session *session, const clr_summary *summary)
{
    clr_context *context = session->context;
    bool *is_said = CLR_NEW(context, bool, summary->row_count);
    bool several_experiments =
        summary->samples[0].experiment != summary->samples[summary->sample_count - 1].experiment;
    for (const clr_sample *s = summary->samples; s < summary->samples + summary->sample_count; s++) {
        if (!s->hidden_version || is_said[s->row])
            continue;
        is_said[s->row] = is_whole_row(summary, s);
        const char *where = is_said[s->row] ? s->method : clr_sample_title(context, s, several_experiments);
        clr_progress_note(&session->progress, clr_format(context, "--latest: %s is %s (%s)", where, s->method,
                                                         s->hidden_version));
    }
}

static clr_summary summary_for(clr_session *session, const clr_command_line *line)
{
    clr_summary summary =
        clr_summarise(clr_database_open(session->context, session->database_path, false),
                      (clr_summary_request){.experiments = line->values[CLR_FLAG_EXPERIMENT],
                                            .methods = line->values[CLR_FLAG_ONLY],
                                            .measures = line->values[CLR_FLAG_METRIC],
                                            .baseline = line->flags[CLR_FLAG_BASELINE],
                                            .only_newest = line->flags[CLR_FLAG_LATEST]});
    note_newest_versions(session, &summary);
    return summary;
}

clr_table_format clr_chosen_format(clr_context *context, const clr_command_line *line)
{
    return (clr_table_format)clr_flag_value(
        context, line, CLR_FLAG_FORMAT,
        (clr_field){.kind = CLR_FIELD_CHOICE, .default_text = "text", .choices = CLR_TABLE_FORMATS});
}

void clr_table_command(clr_session *session, const clr_command_line *line, clr_names words)
{
    (void)words;
    clr_table_format format = clr_chosen_format(session->context, line);
    enum { BY_METHOD, BY_CLASS, BY_TASK };
    int by = clr_flag_value(
        session->context, line, CLR_FLAG_BY,
        (clr_field){.kind = CLR_FIELD_CHOICE, .default_text = "method", .choices = "method|class|task"});
    if (by == BY_CLASS)
        clr_allow_flags(session->context, line, ~(FLAG(METRIC) | FLAG(BASELINE)), "table --by class");
    clr_summary summary = summary_for(session, line);
    by = summary.measure->is_only_by_task ? BY_TASK : by;
    if (by == BY_TASK)
        clr_allow_flags(session->context, line, ~FLAG(BASELINE), "a table by task");
    if (by != BY_CLASS) {
        (by == BY_TASK ? clr_print_over_tasks : clr_print_summary)(&summary, format, stdout);
        return;
    }
    const clr_sample **samples = CLR_NEW(session->context, const clr_sample *, summary.sample_count);
    for (int i = 0; i < summary.sample_count; i++)
        samples[i] = &summary.samples[i];
    clr_print_class_table(summary.database, samples, summary.sample_count, INT_MAX, format, stdout);
}

void clr_check_report_name(clr_context *context, const char *path)
{
    /* The ending also keeps a slip from replacing the database. */
    if (!clr_ends_with(path, ".svg") && !clr_ends_with(path, ".html") && !clr_ends_with(path, ".htm"))
        clr_fail(context, CLR_BAD_INPUT,
                 "report: name the page with -o FILE.html, or one picture with -o FILE.svg");
}

static void write_report(const clr_summary *summary, const char *path, const char *plots)
{
    if (clr_ends_with(path, ".svg"))
        clr_write_panels(summary, path);
    else
        clr_write_report(summary, path, plots);
}

void clr_report_experiment(clr_session *session, const char *experiment, const char *path)
{
    clr_summary summary =
        clr_summarise(clr_database_open(session->context, session->database_path, false),
                      (clr_summary_request){.experiments = {.items = &experiment, .count = 1}});
    write_report(&summary, path, NULL);
    if (!session->progress.quiet)
        printf("Wrote %s\n", path);
}

void clr_report_command(clr_session *session, const clr_command_line *line, clr_names words)
{
    (void)words;
    const char *path = line->flags[CLR_FLAG_OUTPUT];
    clr_check_report_name(session->context, path);
    if (clr_ends_with(path, ".svg"))
        clr_allow_flags(session->context, line, ~(FLAG(METRIC) | FLAG(BASELINE) | FLAG(PLOTS)),
                        "report -o FILE.svg");
    clr_summary summary = summary_for(session, line);
    if (summary.measure->is_only_by_task)
        clr_fail(session->context, CLR_BAD_INPUT,
                 "--metric: %s has a value for each task, which the report plots; leave the option out",
                 summary.measure->column);
    write_report(&summary, path, line->flags[CLR_FLAG_PLOTS]);
    printf("Wrote %s\n", path);
}
