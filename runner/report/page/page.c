/* `clrun report`: the table, curves over its grids, and then a section of plots for each of its columns. */
#include "report/page/page.h"

#include "report/figures/grids.h"
#include "report/page/column.h"
#include "report/page/looks.h"
#include "report/page/notice.h"
#include "report/page/section.h"
#include "report/tables/results.h"
#include "report/text.h"
#include "report/text_stream.h"

static void write_grids(clr_gallery *gallery, const clr_summary *summary)
{
    clr_context *context = clr_context_child(gallery->context);
    const clr_grid_plots *grids = clr_plot_grids(context, summary);
    if (grids->count > 0)
        fprintf(
            gallery->out,
            "<h2>Over the grid</h2><p class=\"note\">Bands and bars are one standard deviation over seeds. A"
            " method that does not vary the setting is a level line.%s</p><div class=\"plots\">\n",
            grids->is_partial ? " These plots show only a part of the grid, but the table has all of it."
                              : "");
    for (int i = 0; i < grids->count; i++)
        clr_show_plot(gallery, &grids->plots[i],
                      clr_format(context, "grid-%d-%.60s", i + 1, grids->settings[i]), "");
    fputs(grids->count > 0 ? "</div>\n" : "", gallery->out);
    clr_context_free(context);
}

/* [columns]. The experiments take turns, so that one large grid does not leave the others without plots. */
static const bool *choose_columns(clr_context *context, const clr_summary *summary)
{
    const clr_summary_column *columns = summary->columns;
    bool *chosen = CLR_NEW(context, bool, summary->column_count);
    for (int turn = 0, room = CLR_MOST_SECTIONS; turn < CLR_MOST_SECTIONS; turn++) {
        for (int c = 0, first = 0; room > 0 && c < summary->column_count; c++) {
            first = columns[c].experiment == columns[first].experiment ? first : c;
            chosen[c] |= c == first + turn;
            room -= c == first + turn;
        }
    }
    return chosen;
}

static void write_columns(clr_gallery *gallery, const clr_summary *summary)
{
    fprintf(gallery->out, "<h2>%s</h2>\n", summary->column_count > 1 ? "Each column of the table" : "Plots");
    if (summary->column_count > CLR_MOST_SECTIONS)
        fprintf(gallery->out,
                "<p class=\"note\">The plots cover %d of the %d columns, which are the first of each "
                "experiment.</p>\n",
                CLR_MOST_SECTIONS, summary->column_count);
    const bool *chosen = choose_columns(gallery->context, summary);
    for (int column = 0; column < summary->column_count; column++)
        if (chosen[column])
            clr_show_column(gallery, summary, column);
}

void clr_write_report(const clr_summary *summary, const char *path, const char *folder)
{
    clr_context *context = summary->database->context;
    clr_text_stream *html = clr_text_stream_new(context);
    FILE *out = html->out;
    const char *first = summary->columns[0].experiment;
    const char *title = first == summary->columns[summary->column_count - 1].experiment ? first : "Results";
    fprintf(out,
            "<!DOCTYPE html>\n<html lang=\"en\"><head><meta charset=\"utf-8\">\n"
            "<meta name=\"viewport\" content=\"width=device-width, "
            "initial-scale=1\">\n<style>\n%s</style>\n<title>",
            clr_page_style);
    clr_write_markup(out, title);
    fputs("</title></head><body><h1>", out);
    clr_write_markup(out, title);
    fputs("</h1>\n", out);
    clr_write_notice(context, summary, out);
    fputs("<div class=\"scroll\">", out);
    clr_print_summary(summary, CLR_AS_HTML, out);
    fputs("</div><p class=\"note\">SD is the sample standard deviation over n seeds. The best of each column "
          "is bold. In a plot, point at a name in the legend, or tap it, to see that curve alone.</p>\n",
          out);
    clr_gallery gallery = {context, out, .folder = folder};
    write_grids(&gallery, summary);
    write_columns(&gallery, summary);
    fprintf(out, "<script>\n%s</script></body></html>\n", clr_page_script);
    clr_execute(summary->database, "COMMIT", NULL);
    clr_save_pictures(&gallery);
    clr_save_streamed_text(context, html, path);
}
