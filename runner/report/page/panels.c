/* `clrun report -o FILE.svg`: the curves over tasks side by side, in one picture. */
#include "report/page/page.h"

#include "report/page/section.h"
#include "report/text.h"
#include "report/text_stream.h"

enum { MOST_PANELS_ACROSS = 3, HEADING_HEIGHT = 26 };

typedef struct {
    int width, height;
} extent;

/* Below what is drawn so far. Four panels make a square. */
static void add_section(const clr_section *section, extent *drawn, FILE *out)
{
    clr_plot plots[CLR_CURVES_OVER_TASKS];
    int count = 0, height = 0;
    for (int curve = 0; curve < CLR_CURVES_OVER_TASKS; curve++) {
        plots[count] = clr_plot_of(section, curve).plot;
        if (plots[count].count > 0)
            height = CLR_MAX(height, clr_write_plot(&plots[count], NULL));
        count += plots[count].count > 0;
    }
    if (count > 0 && section->summary->column_count > 1) {
        drawn->height += HEADING_HEIGHT;
        fprintf(out, "<text x=\"8\" y=\"%d\" font-size=\"14\" font-weight=\"bold\">", drawn->height - 6);
        clr_write_markup(out, section->summary->columns[section->column].title);
        fputs("</text>\n", out);
    }
    int across = count == 4 ? 2 : MOST_PANELS_ACROSS;
    for (int i = 0; i < count; i++) {
        fprintf(out, "<g transform=\"translate(%d,%d)\">", i % across * CLR_PLOT_WIDTH,
                drawn->height + i / across * height);
        clr_write_plot(&plots[i], out);
        fputs("</g>\n", out);
    }
    drawn->width = CLR_MAX(drawn->width, CLR_MIN(count, across) * CLR_PLOT_WIDTH);
    drawn->height += CLR_CEIL_DIV(count, across) * height;
}

void clr_write_panels(const clr_summary *summary, const char *path)
{
    clr_context *context = summary->database->context;
    if (summary->column_count > CLR_MOST_SECTIONS)
        clr_fail(context, CLR_BAD_INPUT,
                 "report: a picture holds %d columns of the table, and not %d; choose with --experiment",
                 CLR_MOST_SECTIONS, summary->column_count);
    clr_text_stream *panels = clr_text_stream_new(context), *picture = clr_text_stream_new(context);
    extent drawn = {0};
    for (int column = 0; column < summary->column_count; column++) {
        clr_section section = clr_load_section(clr_context_child(context), summary, column);
        if (section.left_out)
            clr_fail(context, CLR_BAD_INPUT,
                     "report: a plot holds up to %d methods with one objective, so %s would lose %d; choose "
                     "with --only or --latest",
                     CLR_MOST_PLOTTED_METHODS, summary->columns[column].title, section.left_out);
        add_section(&section, &drawn, panels->out);
        clr_context_free(section.context);
    }
    clr_execute(summary->database, "COMMIT", NULL);
    if (drawn.width == 0)
        clr_fail(context, CLR_BAD_INPUT, "%s: no finished run has a measure over tasks to plot",
                 summary->database->path);
    fprintf(picture->out,
            "<svg xmlns=\"http://www.w3.org/2000/svg\" width=\"%d\" height=\"%d\" viewBox=\"0 0 %d %d\""
            " font-family=\"Helvetica, Arial, sans-serif\"><rect width=\"100%%\" height=\"100%%\" "
            "fill=\"#fff\"/>\n%s</svg>\n",
            drawn.width, drawn.height, drawn.width, drawn.height, clr_streamed_text(context, panels));
    clr_save_streamed_text(context, picture, path);
}
