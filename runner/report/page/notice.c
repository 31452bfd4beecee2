#include "report/page/notice.h"

#include "report/text.h"

#include <string.h>

enum { MOST_LISTED = 50 };

/* A line for each of the sample's runs that began and has no result, and one for those that did not begin. */
static void add_lines(clr_context *context, const clr_summary *summary, const clr_sample *sample,
                      clr_names *lines)
{
    const char *title = clr_sample_title(context, sample,
                                         summary->samples->experiment !=
                                             summary->samples[summary->sample_count - 1].experiment);
    clr_statement *row =
        clr_prepare(summary->database,
                    "SELECT seed, status IN ('running', 'interrupted'), status, error, task_count,"
                    " (SELECT coalesce(max(task), 0) FROM tasks WHERE run_id = id)"
                    " FROM runs WHERE recipe = ? AND role = 'final' AND status <> 'finished' ORDER BY seed",
                    CLR_VALUES(CLR_STRING(sample->recipe)));
    while (lines->count <= MOST_LISTED && clr_next_row(row)) {
        const char *state =
            sqlite3_column_int(row->handle, 1)
                ? clr_format(context, "has learnt %s of %s tasks", clr_text_at(row, 5), clr_text_at(row, 4))
                : clr_format(context, "%s: %.500s", clr_text_at(row, 2), clr_text_at(row, 3));
        clr_names_add(context, lines,
                      clr_format(context, "%s, seed %s, %s", title, clr_text_at(row, 0), state));
    }
    clr_free(row);
    if (sample->missing)
        clr_names_add(context, lines, clr_format(context, "%s: %d not started", title, sample->missing));
}

void clr_write_notice(clr_context *context, const clr_summary *summary, FILE *out)
{
    static const char *const states[] = {"unfinished", "not started", "failed", "diverged"};
    int counts[CLR_COUNT(states)] = {0}, finished = 0, lacking = 0;
    clr_names lines = {0}, reasons = {0};
    for (const clr_sample *s = summary->samples; s < summary->samples + summary->sample_count; s++) {
        const int own[] = {s->unfinished, s->missing, s->failed, s->diverged};
        int before = lacking;
        for (int i = 0; i < CLR_COUNT(states); i++) {
            counts[i] += own[i];
            lacking += own[i];
        }
        finished += s->finished_count;
        if (lacking > before && lines.count <= MOST_LISTED)
            add_lines(context, summary, s, &lines);
    }
    if (lacking == 0)
        return;
    for (int i = 0; i < CLR_COUNT(states); i++)
        if (counts[i])
            clr_names_add(context, &reasons, clr_format(context, "%d %s", counts[i], states[i]));
    fprintf(out,
            "<div class=\"notice\"><p>When this report was made, %d of %d runs had no result: %s. The tables"
            " and plots leave them out.</p><details><summary>Which runs</summary><ul>\n",
            lacking, finished + lacking, clr_names_join(context, reasons, ", "));
    for (int i = 0; i < CLR_MIN(lines.count, MOST_LISTED); i++) {
        fputs("<li>", out);
        clr_write_markup(out, lines.items[i]);
        fputs("</li>\n", out);
    }
    fprintf(out, "%s</ul></details></div>\n", lines.count > MOST_LISTED ? "<li>and more</li>" : "");
}
