/* `clrun report`: the table, then a section of plots for each of its columns. */
#include "report/page/page.h"

#include "config/writer.h"
#include "report/figures/figures.h"
#include "report/page/draft.h"
#include "report/tables/classes.h"
#include "report/tables/results.h"

#include <ctype.h>

/* The table is always whole; these keep the page light enough for a browser. */
enum { MOST_SECTIONS = 40, MOST_METHODS = 24, MOST_CLASSES = 200, MOST_TASKS = 50 };

static const char head[] =
    "<!DOCTYPE html>\n<html lang=\"en\"><head><meta charset=\"utf-8\">\n"
    "<meta name=\"viewport\" content=\"width=device-width, initial-scale=1\">\n<style>\n"
    "body{font:15px/1.45 "
    "system-ui,sans-serif;color:#1a1a1a;background:#fff;max-width:1320px;margin:auto;padding:0 16px 48px}\n"
    "h1,h2,summary{overflow-wrap:anywhere}h2{margin-top:2em;border-bottom:1px solid #ccc}\n"
    ".scroll{overflow-x:auto}table{border-collapse:collapse;border-block:2px "
    "solid;font-variant-numeric:tabular-nums}\n"
    "td{padding:3px 12px}td+td{text-align:right;white-space:nowrap}\n"
    ".text td+td{text-align:left;white-space:normal}\n"
    "tr:first-child td{font-weight:600;border-bottom:1px solid;white-space:normal}\n"
    ".plots{display:grid;grid-template-columns:repeat(auto-fill,minmax(min(100%,380px),1fr));gap:16px}\n"
    ".small{grid-template-columns:repeat(auto-fill,minmax(min(100%,290px),1fr))}\n"
    "figure{margin:0}svg{width:100%;height:auto;display:block}figcaption,.note{font-size:13px;color:#555}\n"
    "button{font:inherit;color:#0072b2;background:none;border:0;padding:0;cursor:pointer;text-decoration:"
    "underline}\n"
    "pre{white-space:pre-wrap;overflow-wrap:anywhere;background:#f5f5f5;padding:8px;font-size:13px}\n"
    "@media print{button{display:none}figure{break-inside:avoid}}\n</style>\n";

static const char tail[] =
    "<script>\n"
    "for (const button of document.querySelectorAll('button')) button.onclick = () => {\n"
    "  const svg = new XMLSerializer().serializeToString(button.closest('figure').querySelector('svg'));\n"
    "  const href = URL.createObjectURL(new Blob([svg], {type: 'image/svg+xml'}));\n"
    "  Object.assign(document.createElement('a'), {href, download: button.value}).click();\n"
    "};\n</script></body></html>\n";

static const struct {
    const char *file, *caption;
    clr_plot plot;
} curves[CLR_CURVES] = {
    [CLR_ACCURACY_CURVE] = {"accuracy",
                            "On the tasks so far. Bands are one standard deviation over seeds.",
                            {.title = "Accuracy over tasks",
                             .x_label = "after task",
                             .y_label = "accuracy (%)"}},
    [CLR_ANYTIME_CURVE] = {"anytime",
                           "On the tasks so far, as a mean over up to three seeds.",
                           {.title = "Accuracy during training",
                            .x_label = "step",
                            .y_label = "accuracy (%)"}},
    [CLR_FORGETTING_CURVE] = {"forgetting",
                              "A task's best accuracy less its last. Bands are one standard deviation.",
                              {.title = "Forgetting of each task",
                               .x_label = "task",
                               .y_label = "forgetting (points)"}},
    [CLR_LOSS_CURVE] = {"loss",
                        "Each method's own loss, as a mean over up to three seeds.",
                        {.title = "Training loss", .x_label = "step", .y_label = "loss", .log_y = true}},
    [CLR_COST_POINT] = {"time",
                        "Bars are one standard deviation. Runs that shared the cores took longer.",
                        {.title = "Accuracy against time",
                         .x_label = "training time (s)",
                         .y_label = "final accuracy (%)",
                         .kind = CLR_DOTS,
                         .log_x = true}},
};

typedef struct {
    const clr_summary *summary;
    const char *folder;
    FILE *out;
    /* The section in hand. */
    clr_context *context;
    int column, count;
    const clr_sample *samples[MOST_METHODS];
    clr_figures *figures[MOST_METHODS];
} page;

/* The numbers keep names apart, whatever the text around them comes to. */
static const char *file_name(const page *p, const char *kind, const clr_sample *sample)
{
    char *name =
        clr_format(p->context, "%d-%.60s-%s", p->column + 1, p->summary->columns[p->column].title, kind);
    if (sample)
        name = clr_format(p->context, "%s-%d-%.40s", name, sample->row + 1, sample->method);
    for (char *at = name; *at; at++)
        if ((unsigned char)*at > 127 || !(isalnum((unsigned char)*at) || *at == '-'))
            *at = '_';
    return clr_format(p->context, "%s.svg", name);
}

/* Of a plot or else a heat map. */
static void write_figure(const page *p, const clr_plot *plot, const clr_heat_map *map, const char *file,
                         const char *caption)
{
    clr_draft *svg = clr_draft_new(p->context);
    if (plot)
        clr_write_plot(plot, svg->out);
    else
        clr_write_heat_map(map, svg->out);
    fprintf(p->out, "<figure>%s<figcaption>%s <button value=\"%s\">Save SVG</button></figcaption></figure>\n",
            clr_draft_text(p->context, svg), caption, file);
    if (p->folder)
        clr_save_draft(p->context, svg, clr_format(p->context, "%s/%s", p->folder, file));
    clr_free(svg);
}

static void write_curves(const page *p)
{
    fputs("<div class=\"plots\">\n", p->out);
    for (int curve = 0; curve < CLR_CURVES; curve++) {
        clr_series series[MOST_METHODS];
        clr_plot plot = curves[curve].plot;
        plot.series = series;
        for (int i = 0; i < p->count; i++) {
            series[plot.count] = p->figures[i]->curves[curve];
            series[plot.count].label = p->summary->rows[p->samples[i]->row];
            series[plot.count].style = p->samples[i]->row;
            plot.count += series[plot.count].count > 0;
        }
        if (plot.count > 0)
            write_figure(p, &plot, NULL, file_name(p, curves[curve].file, NULL), curves[curve].caption);
    }
    fputs("</div>\n", p->out);
}

static void write_details(const page *p)
{
    fputs("<h3>Accuracy matrices</h3><p class=\"note\">Percent, as a mean over seeds.</p><div class=\"plots "
          "small\">\n",
          p->out);
    bool any_buffer = false;
    for (int i = 0; i < p->count; i++) {
        p->figures[i]->matrix.title = p->figures[i]->buffer.title = p->summary->rows[p->samples[i]->row];
        write_figure(p, NULL, &p->figures[i]->matrix, file_name(p, "matrix", p->samples[i]), "");
        any_buffer |= p->figures[i]->buffer.count > 0;
    }
    if (any_buffer)
        fputs("</div><h3>Buffers</h3><p class=\"note\">Each group's size, with the first seed.</p><div "
              "class=\"plots small\">\n",
              p->out);
    for (int i = 0; i < p->count; i++)
        if (p->figures[i]->buffer.count > 0)
            write_figure(p, &p->figures[i]->buffer, NULL, file_name(p, "buffer", p->samples[i]), "");
    fputs("</div>\n", p->out);
}

static void write_classes(const page *p)
{
    fputs("<h3>Classes</h3><p class=\"note\">Accuracy on each, at the end.</p><div class=\"scroll\">",
          p->out);
    int classes =
        clr_print_class_table(p->summary->database, p->samples, p->count, MOST_CLASSES, CLR_AS_HTML, p->out);
    fputs("</div>\n", p->out);
    if (classes > MOST_CLASSES)
        fprintf(p->out, "<p class=\"note\"><code>clrun table --by class</code> gives the other %d.</p>\n",
                classes - MOST_CLASSES);
    fprintf(p->out,
            "<h3>Tasks</h3><p class=\"note\">Of the first method, with seed %d; at most %d.</p><div "
            "class=\"scroll text\">",
            p->samples[0]->finished[0].seed, MOST_TASKS);
    clr_print_task_table(p->summary->database, p->samples[0]->finished[0].id, MOST_TASKS, CLR_AS_HTML,
                         p->out);
    fputs("</div>\n", p->out);
}

static void write_settings(const page *p)
{
    fputs("<h3>Settings</h3>\n", p->out);
    for (int i = 0; i < p->count; i++) {
        clr_draft *yaml = clr_draft_new(p->context);
        clr_write_yaml(p->context, clr_sample_settings(p->context, p->summary->database, p->samples[i]),
                       yaml->out);
        fputs("<details><summary>", p->out);
        clr_write_markup(p->out, p->summary->rows[p->samples[i]->row]);
        fputs("</summary><pre>", p->out);
        clr_write_markup(p->out, clr_draft_text(p->context, yaml));
        fputs("</pre></details>\n", p->out);
    }
}

static void write_section(page *p)
{
    const clr_summary *s = p->summary;
    p->context = clr_context_child(s->database->context);
    p->count = 0;
    int left_out = 0;
    for (int row = 0; row < s->row_count; row++) {
        const clr_sample *sample = clr_cell_at(s, row, p->column);
        if (!sample || sample->finished_count == 0)
            continue;
        left_out += p->count == MOST_METHODS;
        if (p->count < MOST_METHODS) {
            p->samples[p->count] = sample;
            p->figures[p->count++] = clr_load_figures(p->context, s->database, sample);
        }
    }
    fputs("<h2>", p->out);
    clr_write_markup(p->out, s->column_count > 1 ? s->columns[p->column].title : "Plots");
    fputs(p->count ? "</h2>\n" : "</h2><p>No run has finished.</p>\n", p->out);
    if (left_out)
        fprintf(p->out, "<p class=\"note\">The plots show the first %d methods, and leave out %d.</p>\n",
                MOST_METHODS, left_out);
    if (p->count > 0) {
        write_curves(p);
        write_details(p);
        write_classes(p);
        write_settings(p);
    }
    clr_context_free(p->context);
}

void clr_write_report(const clr_summary *summary, const char *path, const char *folder)
{
    clr_context *context = summary->database->context;
    clr_draft *html = clr_draft_new(context);
    FILE *out = html->out;
    const char *first = summary->columns[0].experiment;
    const char *title = first == summary->columns[summary->column_count - 1].experiment ? first : "Results";
    fprintf(out, "%s<title>", head);
    clr_write_markup(out, title);
    fputs("</title></head><body><h1>", out);
    clr_write_markup(out, title);
    fputs("</h1>\n<div class=\"scroll\">", out);
    clr_print_summary(summary, CLR_AS_HTML, out);
    fputs("</div><p class=\"note\">SD is the sample standard deviation over n seeds. The best of each column "
          "is bold.</p>\n",
          out);
    if (summary->column_count > MOST_SECTIONS)
        fprintf(out,
                "<p class=\"note\">The plots cover the first %d columns; <code>--experiment</code> chooses "
                "others.</p>\n",
                MOST_SECTIONS);
    for (page p = {.summary = summary, .folder = folder, .out = out};
         p.column < CLR_MIN(summary->column_count, MOST_SECTIONS); p.column++)
        write_section(&p);
    fputs(tail, out);
    clr_save_draft(context, html, path);
}
