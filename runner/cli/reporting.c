/* `clrun table` and `clrun report`. */
#include "cli/command_line.h"
#include "report/page/page.h"
#include "report/tables/classes.h"
#include "report/tables/results.h"

#include <limits.h>
#include <string.h>
#include <strings.h>

static clr_summary summary_for(const clr_session *session, const clr_command_line *line)
{
    return clr_summarise(clr_database_open(session->context, session->database_path, false),
                         (clr_summary_request){line->flags[CLR_FLAG_EXPERIMENT], line->flags[CLR_FLAG_METRIC],
                                               line->flags[CLR_FLAG_BASELINE]});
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
    bool by_class = clr_flag_value(
        session->context, line, CLR_FLAG_BY,
        (clr_field){.kind = CLR_FIELD_CHOICE, .default_text = "method", .choices = "method|class"});
    if (by_class)
        clr_allow_flags(session->context, line, ~(1U << CLR_FLAG_METRIC | 1U << CLR_FLAG_BASELINE),
                        "table --by class");
    clr_summary summary = summary_for(session, line);
    if (!by_class) {
        clr_print_summary(&summary, format, stdout);
        return;
    }
    const clr_sample **samples = CLR_NEW(session->context, const clr_sample *, summary.sample_count);
    for (int i = 0; i < summary.sample_count; i++)
        samples[i] = &summary.samples[i];
    clr_print_class_table(summary.database, samples, summary.sample_count, INT_MAX, format, stdout);
}

void clr_report_command(clr_session *session, const clr_command_line *line, clr_names words)
{
    (void)words;
    const char *path = line->flags[CLR_FLAG_OUTPUT];
    /* The ending also keeps a slip from replacing the database. */
    if (!clr_ends_with(path, ".html") && !clr_ends_with(path, ".htm"))
        clr_fail(session->context, CLR_BAD_INPUT, "report: name the page with -o FILE.html");
    clr_summary summary = summary_for(session, line);
    clr_write_report(&summary, path, line->flags[CLR_FLAG_PLOTS]);
    printf("Wrote %s\n", path);
}
