/* `clrun report`: the table, curves over its grids, and then a section of plots for each of its columns. */
#include "report/page/page.h"

#include "config/writer.h"
#include "host/environment.h"
#include "report/figures/grids.h"
#include "report/figures/traces.h"
#include "report/page/draft.h"
#include "report/page/looks.h"
#include "report/page/notice.h"
#include "report/page/section.h"
#include "report/statistics/spans.h"
#include "report/tables/classes.h"
#include "report/tables/results.h"

#include <ctype.h>
#include <string.h>

/* The table is always whole; these keep the page light enough for a browser. */
enum { MOST_CLASSES = 200, MOST_TASKS = 50, MOST_OPEN_ROWS = 20 };

typedef struct {
    const clr_summary *summary;
    const char *folder;
    FILE *out;
    int figures;               /* so far */
    clr_names files, pictures; /* that go into the folder */
    clr_section section;       /* in hand */
} page;

static const char *safe_file_name(clr_context *context, const char *name)
{
    char *file = clr_format(context, "%s.svg", name);
    for (char *at = file; at < file + strlen(name); at++)
        if ((unsigned char)*at > 127 || !(isalnum((unsigned char)*at) || *at == '-'))
            *at = '_';
    return file;
}

/* The numbers keep names apart, whatever the text around them comes to. `label` may be NULL. */
static const char *file_name(const page *p, const char *kind, int index, const char *label)
{
    clr_context *context = p->section.context;
    char *name = clr_format(context, "%d-%.60s-%s", p->section.column + 1,
                            p->summary->columns[p->section.column].title, kind);
    return label ? clr_format(context, "%s-%d-%.40s", name, index + 1, label) : name;
}

/* Of a plot or else a heat map. */
static void write_figure(page *p, const clr_plot *plot, const clr_heat_map *map, const char *name,
                         const char *caption)
{
    clr_context *context = p->summary->database->context;
    clr_draft *svg = clr_draft_new(context);
    if (plot)
        clr_write_plot(plot, svg->out);
    else
        clr_write_heat_map(map, svg->out);
    const char *file = safe_file_name(context, name);
    fprintf(p->out, "<figure>%s<figcaption>%s <button value=\"%s\">Save SVG</button></figcaption></figure>\n",
            clr_draft_text(context, svg), caption, file);
    p->figures++;
    if (p->folder) {
        clr_names_add(context, &p->files, clr_format(context, "%s/%s", p->folder, file));
        clr_names_add(context, &p->pictures, clr_format(context, "%s", clr_draft_text(context, svg)));
    }
    clr_free(svg);
}

static void write_grids(page *p)
{
    clr_context *context = clr_context_child(p->summary->database->context);
    const clr_grid_plots *grids = clr_plot_grids(context, p->summary);
    if (grids->count > 0)
        fprintf(
            p->out,
            "<h2>Over the grid</h2><p class=\"note\">Bands and bars are one standard deviation over seeds. A"
            " method that does not vary the setting is a level line.%s</p><div class=\"plots\">\n",
            grids->is_partial ? " The grid is too large to plot whole, but the table has all of it." : "");
    for (int i = 0; i < grids->count; i++)
        write_figure(p, &grids->plots[i], NULL,
                     clr_format(context, "grid-%d-%.60s", i + 1, grids->settings[i]), "");
    fputs(grids->count > 0 ? "</div>\n" : "", p->out);
    clr_context_free(context);
}

/* Among many methods the main curves are also shown apart, beside the traces, which are shown only so. */
static void write_curves(page *p)
{
    clr_curve_plot made[CLR_CURVES], chief = {0};
    int apart = 0;
    fputs("<div class=\"plots\">\n", p->out);
    for (int curve = 0; curve < CLR_CURVES; curve++) {
        made[curve] = clr_plot_of(&p->section, curve);
        const clr_plot *plot = &made[curve].plot;
        if (plot->count > 0 && !plot->in_panels)
            write_figure(p, plot, NULL, file_name(p, made[curve].file, 0, NULL), made[curve].caption);
        if (curve < CLR_CURVES_OVER_TASKS && !chief.file && plot->count > CLR_FEW_SERIES)
            chief = made[curve];
        apart += plot->in_panels;
    }
    if (chief.file || apart)
        fputs("</div><h3>Each method apart</h3><div class=\"plots\">\n", p->out);
    chief.plot.in_panels = true;
    if (chief.file)
        write_figure(p, &chief.plot, NULL,
                     file_name(p, clr_format(p->section.context, "%s-apart", chief.file), 0, NULL),
                     "Bands are one standard deviation over seeds. The other methods are grey.");
    for (const clr_curve_plot *one = made; one < made + CLR_CURVES; one++)
        if (one->plot.in_panels)
            write_figure(p, &one->plot, NULL, file_name(p, one->file, 0, NULL), one->caption);
    fputs("</div>\n", p->out);
}

static void write_logged(page *p)
{
    clr_names names = {0};
    bool all_fit = true;
    for (int i = 0; i < p->section.count; i++)
        all_fit &= clr_add_logged_names(p->section.context, p->summary->database, p->section.samples[i],
                                        &names, CLR_MOST_LOGGED);
    if (names.count == 0)
        return;
    fprintf(
        p->out,
        "<h3>Logged metrics</h3><p class=\"note\">Means over up to three seeds.%s</p><div class=\"plots\">\n",
        all_fit ? "" : " These are the first, and the table <code>metrics</code> has the rest.");
    for (int i = 0; i < names.count; i++) {
        clr_plot plot = clr_plot_of_logged(&p->section, names.items[i]);
        if (plot.count > 0)
            write_figure(p, &plot, NULL, file_name(p, "logged", i, names.items[i]), "");
    }
    fputs("</div>\n", p->out);
}

static void write_details(page *p)
{
    const clr_objective *objective = p->section.samples[0]->objective;
    const char *const headings[] = {
        objective->has_targets
            ? clr_format(p->section.context,
                         "<h3>Matrices</h3><p class=\"note\">Each cell is the %s, as a mean over seeds.</p>",
                         clr_measure_for(p->section.context, "score", objective).title)
            : "<h3>Accuracy matrices</h3><p class=\"note\">Percent, as a mean over seeds.</p>",
        "<h3>Buffers</h3><p class=\"note\">How each buffer is shared among its groups, which are classes or "
        "tasks, with the first seed.</p>"};
    for (int is_buffer = 0; is_buffer < 2; is_buffer++) {
        int shown = 0;
        for (int i = 0; i < p->section.count; i++) {
            clr_figures *figures = p->section.figures[i];
            if ((is_buffer ? figures->buffer.count : figures->matrix.side) == 0)
                continue;
            if (shown++ == 0)
                fprintf(p->out, "%s<div class=\"plots\">\n", headings[is_buffer]);
            figures->matrix.title = figures->buffer.title = p->summary->rows[p->section.samples[i]->row];
            write_figure(p, is_buffer ? &figures->buffer : NULL, &figures->matrix,
                         file_name(p, is_buffer ? "buffer" : "matrix", p->section.samples[i]->row,
                                   p->section.samples[i]->method),
                         "");
        }
        fputs(shown ? "</div>\n" : "", p->out);
    }
}

static void write_classes(const page *p)
{
    clr_draft *table = clr_draft_new(p->section.context);
    int classes = clr_print_class_table(p->summary->database, p->section.samples, p->section.count,
                                        MOST_CLASSES, CLR_AS_HTML, table->out);
    bool has_targets = p->section.samples[0]->objective->has_targets;
    fprintf(p->out,
            "<h3>%s</h3><details%s><summary class=\"note\">%s</summary><div class=\"scroll\">%s</div>\n",
            has_targets ? "Targets" : "Classes", classes > MOST_OPEN_ROWS ? "" : " open",
            has_targets ? "At the end, as a mean over the tasks." : "Accuracy on each, at the end.",
            clr_draft_text(p->section.context, table));
    if (classes > MOST_CLASSES)
        fprintf(p->out, "<p class=\"note\"><code>clrun table --by class</code> gives the other %d.</p>\n",
                classes - MOST_CLASSES);
    fputs("</details>\n", p->out);
}

static void write_tasks(const page *p)
{
    bool is_long =
        clr_tasks_of_run(p->summary->database, p->section.samples[0]->finished[0].id) > MOST_OPEN_ROWS;
    fprintf(p->out,
            "<h3>Tasks</h3><details%s><summary class=\"note\">Of the first method, with seed %d; at most "
            "%d.</summary><div "
            "class=\"scroll text\">",
            is_long ? "" : " open", p->section.samples[0]->finished[0].seed, MOST_TASKS);
    clr_print_task_table(p->summary->database, p->section.samples[0]->finished[0].id, MOST_TASKS, CLR_AS_HTML,
                         p->out);
    fputs("</div></details>\n", p->out);
}

static void write_settings(const page *p)
{
    fputs("<h3>Settings</h3>\n", p->out);
    for (int i = 0; i < p->section.count; i++) {
        clr_draft *yaml = clr_draft_new(p->section.context);
        clr_write_yaml(p->section.context,
                       clr_sample_settings(p->section.context, p->summary->database, p->section.samples[i]),
                       yaml->out);
        fputs("<details><summary>", p->out);
        clr_write_markup(p->out, p->summary->rows[p->section.samples[i]->row]);
        fputs("</summary><pre>", p->out);
        clr_write_markup(p->out, clr_draft_text(p->section.context, yaml));
        fputs("</pre></details>\n", p->out);
    }
}

/* Several are folded, but for the first if nothing is plotted above it. */
static void write_section(page *p, int column)
{
    const clr_summary *s = p->summary;
    p->section = clr_load_section(clr_context_child(s->database->context), s, column);
    if (s->column_count > 1) {
        fprintf(p->out, "<details class=\"column\"%s><summary>",
                p->figures == 0 && p->section.count ? " open" : "");
        clr_write_markup(p->out, s->columns[column].title);
        fputs("</summary>\n", p->out);
    }
    fputs(p->section.count ? "" : "<p>No run has finished.</p>\n", p->out);
    if (p->section.left_out)
        fprintf(p->out, "<p class=\"note\">The plots show the first %d methods, and leave out %d.</p>\n",
                CLR_MOST_PLOTTED_METHODS, p->section.left_out);
    if (p->section.count > 0) {
        write_curves(p);
        write_logged(p);
        write_details(p);
        if (strcmp(p->section.outcome.column,
                   clr_measure_names[p->section.samples[0]->objective->main_measure]) == 0)
            write_classes(p);
        write_tasks(p);
        write_settings(p);
    }
    fputs(s->column_count > 1 ? "</details>\n" : "", p->out);
    clr_context_free(p->section.context);
}

void clr_write_report(const clr_summary *summary, const char *path, const char *folder)
{
    clr_context *context = summary->database->context;
    clr_draft *html = clr_draft_new(context);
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
    page p = {.summary = summary, .folder = folder, .out = out};
    write_grids(&p);
    fprintf(out, "<h2>%s</h2>\n", summary->column_count > 1 ? "Each column of the table" : "Plots");
    if (summary->column_count > CLR_MOST_SECTIONS)
        fprintf(out,
                "<p class=\"note\">The plots cover the first %d columns; <code>--experiment</code> chooses "
                "others.</p>\n",
                CLR_MOST_SECTIONS);
    for (int column = 0; column < CLR_MIN(summary->column_count, CLR_MOST_SECTIONS); column++)
        write_section(&p, column);
    fprintf(out, "<script>\n%s</script></body></html>\n", clr_page_script);
    clr_execute(summary->database, "COMMIT", NULL);
    for (int i = 0; i < p.files.count; i++)
        clr_write_output(context, p.files.items[i], p.pictures.items[i], strlen(p.pictures.items[i]));
    clr_save_draft(context, html, path);
}
