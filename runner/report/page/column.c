#include "report/page/column.h"

#include "config/writer.h"
#include "report/figures/labels.h"
#include "report/figures/traces.h"
#include "report/page/section.h"
#include "report/statistics/spans.h"
#include "report/tables/classes.h"
#include "report/text.h"
#include "report/text_stream.h"

#include <string.h>

/* These keep the page light enough for a browser. */
enum { MOST_CLASSES = 200, MOST_TASKS = 50, MOST_OPEN_ROWS = 20 };

typedef struct {
    const clr_summary *summary;
    clr_gallery *gallery;
    FILE *out;
    clr_section section;
} page;

/* The numbers keep names apart, whatever the text around them comes to. `label` may be NULL. */
static const char *file_name(const page *p, const char *kind, int index, const char *label)
{
    clr_context *context = p->section.context;
    char *name = clr_format(context, "%d-%.60s-%s", p->section.column + 1,
                            p->summary->columns[p->section.column].title, kind);
    return label ? clr_format(context, "%s-%d-%.40s", name, index + 1, label) : name;
}

/* Among many methods the main curves are also shown apart, beside the traces, which are shown only so. */
static void write_curves(const page *p)
{
    clr_curve_plot made[CLR_CURVES], chief = {0};
    int apart = 0;
    fputs("<div class=\"plots\">\n", p->out);
    for (int curve = 0; curve < CLR_CURVES; curve++) {
        made[curve] = clr_plot_of(&p->section, curve);
        const clr_plot *plot = &made[curve].plot;
        if (plot->count > 0 && !plot->in_panels)
            clr_show_plot(p->gallery, plot, file_name(p, made[curve].file, 0, NULL), made[curve].caption);
        if (curve < CLR_CURVES_OVER_TASKS && !chief.file && plot->count > CLR_FEW_SERIES)
            chief = made[curve];
        apart += plot->in_panels;
    }
    if (chief.file || apart)
        fputs("</div><h3>Each method apart</h3><div class=\"plots\">\n", p->out);
    chief.plot.in_panels = true;
    if (chief.file)
        clr_show_plot(p->gallery, &chief.plot,
                      file_name(p, clr_format(p->section.context, "%s-apart", chief.file), 0, NULL),
                      "Bands are one standard deviation over seeds. The other methods are grey.");
    for (const clr_curve_plot *one = made; one < made + CLR_CURVES; one++)
        if (one->plot.in_panels)
            clr_show_plot(p->gallery, &one->plot, file_name(p, one->file, 0, NULL), one->caption);
    fputs("</div>\n", p->out);
}

static void write_logged(const page *p)
{
    clr_names names = {0};
    bool all_fit = true;
    for (int i = 0; i < p->section.count; i++)
        all_fit &= clr_add_logged_names(p->section.context, p->summary->database, p->section.samples[i],
                                        &names, CLR_MOST_LOGGED);
    if (names.count == 0)
        return;
    fprintf(p->out, "<h3>Logged metrics</h3><p class=\"note\">Means over seeds.%s</p><div class=\"plots\">\n",
            all_fit ? "" : " These are the first, and the table <code>metrics</code> has the rest.");
    for (int i = 0; i < names.count; i++) {
        clr_plot plot = clr_plot_of_logged(&p->section, names.items[i]);
        if (plot.count > 0)
            clr_show_plot(p->gallery, &plot, file_name(p, "logged", i, names.items[i]), "");
    }
    fputs("</div>\n", p->out);
}

static void write_matrices(const page *p)
{
    clr_context *context = p->section.context;
    clr_measure score = clr_measure_for(context, "score", p->section.samples[0]->objective);
    int shown = 0;
    bool is_thinned = false;
    for (int i = 0; i < p->section.count; i++) {
        const clr_heat_map *map = &p->section.figures[i]->matrix;
        shown += map->side > 0;
        is_thinned |= map->side > 0 && map->tasks[map->side - 1] > map->side;
    }
    if (shown == 0)
        return;
    fprintf(p->out,
            "<h3>%s</h3><p class=\"note\">Each cell is the %s, as a mean over seeds.%s</p><div "
            "class=\"plots\">\n",
            clr_plot_title(context, &score, "matrices"), clr_axis_label(context, &score),
            is_thinned ? " Only some evenly spaced tasks are shown." : "");
    for (int i = 0; i < p->section.count; i++) {
        const clr_sample *sample = p->section.samples[i];
        clr_heat_map *map = &p->section.figures[i]->matrix;
        map->title = p->summary->rows[sample->row];
        if (map->side > 0)
            clr_show_heat_map(p->gallery, map, file_name(p, "matrix", sample->row, sample->method));
    }
    fputs("</div>\n", p->out);
}

static void write_buffers(const page *p)
{
    clr_context *context = p->section.context;
    int shown = 0;
    for (int i = 0; i < p->section.count; i++) {
        const clr_sample *sample = p->section.samples[i];
        const char *label = p->summary->rows[sample->row];
        clr_buffer_plots buffers = p->section.figures[i]->buffers;
        for (int b = 0; b < buffers.count; b++) {
            if (shown++ == 0)
                fputs("<h3>Buffers</h3><p class=\"note\">How each buffer is shared among its classes or "
                      "tasks, with the"
                      " first seed.</p><div class=\"plots\">\n",
                      p->out);
            clr_plot plot = buffers.plots[b];
            plot.title = buffers.count > 1 ? clr_format(context, "%s: %s", label, plot.title) : label;
            const char *kind = b ? clr_format(context, "buffer%d", b + 1) : "buffer";
            clr_show_plot(p->gallery, &plot, file_name(p, kind, sample->row, sample->method), "");
        }
    }
    fputs(shown ? "</div>\n" : "", p->out);
}

static void write_classes(const page *p)
{
    clr_text_stream *table = clr_text_stream_new(p->section.context);
    int classes = clr_print_class_table(p->summary->database, p->section.samples, p->section.count,
                                        MOST_CLASSES, CLR_AS_HTML, table->out);
    bool has_targets = p->section.samples[0]->objective->has_targets;
    fprintf(p->out,
            "<h3>%s</h3><details%s><summary class=\"note\">%s</summary><div class=\"scroll\">%s</div>\n",
            has_targets ? "Targets" : "Classes", classes > MOST_OPEN_ROWS ? "" : " open",
            has_targets ? "At the end, as a mean over the tasks." : "Accuracy on each, at the end.",
            clr_streamed_text(p->section.context, table));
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

static void write_tuned_values(const page *p, const clr_sample *sample)
{
    clr_statement *row =
        clr_prepare(p->summary->database, "SELECT tuned FROM runs WHERE id = ? AND tuned <> ''",
                    CLR_VALUES(CLR_INTEGER(sample->finished[0].id)));
    if (clr_next_row(row)) {
        fputs(", tuned to ", p->out);
        clr_write_markup(p->out, clr_text_at(row, 0));
    }
    clr_free(row);
}

static void write_settings(const page *p)
{
    fputs("<h3>Settings</h3>\n", p->out);
    for (int i = 0; i < p->section.count; i++) {
        clr_text_stream *yaml = clr_text_stream_new(p->section.context);
        clr_write_yaml(p->section.context,
                       clr_sample_settings(p->section.context, p->summary->database, p->section.samples[i]),
                       yaml->out);
        fputs("<details><summary>", p->out);
        clr_write_markup(p->out, p->summary->rows[p->section.samples[i]->row]);
        write_tuned_values(p, p->section.samples[i]);
        fputs("</summary><pre>", p->out);
        clr_write_markup(p->out, clr_streamed_text(p->section.context, yaml));
        fputs("</pre></details>\n", p->out);
    }
}

static void write_contents(const page *p)
{
    if (p->section.left_out)
        fprintf(p->out,
                "<p class=\"note\">A plot holds up to %d methods with one objective, so these leave out %d."
                " <code>--only</code> chooses others.</p>\n",
                CLR_MOST_PLOTTED_METHODS, p->section.left_out);
    write_curves(p);
    write_logged(p);
    write_matrices(p);
    write_buffers(p);
    if (strcmp(p->section.outcome.column,
               clr_measure_names[p->section.samples[0]->objective->main_measure]) == 0)
        write_classes(p);
    write_tasks(p);
    write_settings(p);
}

void clr_show_column(clr_gallery *gallery, const clr_summary *summary, int column)
{
    page p = {summary, gallery, gallery->out,
              clr_load_section(clr_context_child(gallery->context), summary, column)};
    if (summary->column_count > 1) {
        fprintf(p.out, "<details class=\"column\"%s><summary>",
                gallery->count == 0 && p.section.count ? " open" : "");
        clr_write_markup(p.out, summary->columns[column].title);
        fputs("</summary>\n", p.out);
    }
    if (p.section.count > 0)
        write_contents(&p);
    else
        fputs("<p>No run has finished.</p>\n", p.out);
    fputs(summary->column_count > 1 ? "</details>\n" : "", p.out);
    clr_context_free(p.section.context);
}
