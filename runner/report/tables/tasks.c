#include "report/tables/tasks.h"

#include "options/names.h"
#include "report/statistics/spans.h"

#include <string.h>

enum { MOST_ROWS = 20 };

static int most_tasks(const clr_summary *s)
{
    int tasks = 1;
    for (const clr_sample *sample = s->samples; sample < s->samples + s->sample_count; sample++)
        if (sample->finished_count > 0)
            tasks = CLR_MAX(tasks, clr_tasks_of_run(s->database, sample->finished[0].id));
    return tasks;
}

static clr_tally *tallies_of(const clr_summary *s, const clr_sample *sample, clr_spans spans)
{
    clr_tally *tallies = CLR_NEW(s->database->context, clr_tally, spans.count);
    for (int i = 0; i < sample->finished_count; i++)
        clr_tally_spans(s->database, &sample->measure, sample->finished[i].id, spans, tallies);
    return tallies;
}

typedef struct {
    const clr_sample *sample;
    const clr_tally *tallies; /* [spans] */
} curve;

static void print_across(const clr_summary *first, clr_table_format format, FILE *out)
{
    clr_context *context = first->database->context;
    clr_spans spans = clr_spans_of(most_tasks(first), MOST_ROWS);
    curve *curves = NULL;
    int count = 0, capacity = 0, shared = format == CLR_AS_LATEX ? 0 : -1;
    for (int i = 0; i < first->sample_count; i++) {
        for (const clr_summary *s = first; s; s = s->next, count++) {
            CLR_RESERVE(context, curves, capacity, count + 1);
            curves[count] = (curve){&s->samples[i], tallies_of(s, &s->samples[i], spans)};
            for (int span = 0; span < spans.count; span++)
                shared = clr_shared_count(shared, curves[count].tallies[span]);
        }
    }
    bool several_experiments =
        first->samples[0].experiment != first->samples[first->sample_count - 1].experiment;
    const char *common = first->next ? "" : first->measure->title;
    clr_printer *printer = clr_printer_new(context, out, format, 1 + count);
    clr_print_text(printer, clr_format(context, "%s%s%s", common, *common ? ", " : "",
                                       clr_tally_legend(context, shared)));
    for (int c = 0; c < count; c++) {
        const char *title = clr_sample_title(context, curves[c].sample, several_experiments),
                   *own = curves[c].sample->measure.title;
        clr_print_text(printer,
                       strcmp(own, common) == 0 ? title : clr_format(context, "%s (%s)", title, own));
    }
    for (int span = 0; span < spans.count; span++) {
        int from = clr_first_in_span(spans, span), to = clr_last_in_span(spans, span);
        clr_print_text(printer, from == to ? clr_format(context, "task %d", from)
                                           : clr_format(context, "tasks %d to %d", from, to));
        for (int c = 0; c < count; c++) {
            const clr_measure *m = &curves[c].sample->measure;
            clr_tally tally = curves[c].tallies[span];
            clr_print_figure(printer, clr_tally_text(context, tally, m->scale,
                                                     clr_decimals_for(*m, tally.mean), shared <= 0));
        }
    }
    clr_printer_end(printer);
}

static void print_measure_records(const clr_summary *s, clr_printer *printer)
{
    int tasks = most_tasks(s);
    for (const clr_sample *sample = s->samples; sample < s->samples + s->sample_count; sample++) {
        const char *const texts[] = {sample->experiment, sample->method, sample->variant, sample->version,
                                     sample->measure.column};
        clr_tally *tallies = tallies_of(s, sample, clr_spans_of(tasks, tasks));
        for (int t = 0; t < tasks; t++) {
            if (tallies[t].count == 0)
                continue;
            for (int i = 0; i < CLR_COUNT(texts); i++)
                clr_print_text(printer, texts[i]);
            const double numbers[] = {t + 1, tallies[t].mean, clr_deviation(tallies[t]), tallies[t].count};
            for (int i = 0; i < CLR_COUNT(numbers); i++)
                clr_print_number(printer, numbers[i]);
        }
        clr_free(tallies);
    }
}

static void print_records(const clr_summary *first, FILE *out)
{
    clr_context *context = first->database->context;
    clr_names header =
        clr_names_split(context, "experiment method variant version metric task mean std n", " ");
    clr_printer *printer = clr_printer_new(context, out, CLR_AS_CSV, header.count);
    for (int i = 0; i < header.count; i++)
        clr_print_text(printer, header.items[i]);
    for (const clr_summary *s = first; s; s = s->next)
        print_measure_records(s, printer);
    clr_printer_end(printer);
}

void clr_print_over_tasks(const clr_summary *summary, clr_table_format format, FILE *out)
{
    clr_context *context = summary->database->context;
    for (const clr_summary *s = summary; s; s = s->next)
        if (!s->samples->measure.by_task)
            clr_fail(context, CLR_BAD_INPUT,
                     "--metric: %s has no value for each task; with --by task choose %s, or a logged metric",
                     s->measure->column, clr_names_join(context, clr_measures_by_task(context), ", "));
    if (format == CLR_AS_CSV)
        print_records(summary, out);
    else
        print_across(summary, format, out);
}
