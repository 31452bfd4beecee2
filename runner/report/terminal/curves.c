/* How a long stream went, as rows of numbers. */
#include "report/terminal/comparison.h"

#include "report/statistics/spans.h"
#include "report/tables/table.h"

enum { MOST_SPANS = 10, LINES_AROUND_A_CURVE = 3 };

/* A share has one, as in a matrix. */
static int decimals_for(clr_measure measure, double value)
{
    return measure.scale == 100 ? 1 : clr_decimals_for(measure, value);
}

/* Says whether any run has the measure. */
static bool print_curve(clr_database *database, const clr_measure *measure, const clr_method_runs *methods,
                        int count, clr_spans spans, FILE *out)
{
    clr_context *context = clr_context_child(database->context);
    clr_tally *cells = CLR_NEW(context, clr_tally, count * spans.count);
    bool any = false;
    for (ptrdiff_t m = 0; m < count; m++)
        for (int i = 0; i < methods[m].count; i++)
            any |= clr_tally_spans(database, measure, methods[m].run_ids[i], spans, cells + m * spans.count);
    if (any) {
        fputs(measure->title, out);
        if (spans.width > 1)
            fprintf(out, ", as a mean over %d tasks at a time", spans.width);
        fputc('\n', out);
        clr_printer *printer = clr_printer_new(context, out, CLR_AS_TEXT, 1 + spans.count);
        clr_print_text(printer, spans.width > 1 ? "up to task" : "task");
        for (int span = 0; span < spans.count; span++)
            clr_print_figure(printer, clr_format(context, "%d", clr_last_in_span(spans, span)));
        const clr_tally *cell = cells;
        for (int m = 0; m < count; m++) {
            clr_print_text(printer, methods[m].label);
            for (int span = 0; span < spans.count; span++, cell++)
                clr_print_figure(printer,
                                 cell->count ? clr_format(context, "%.*f", decimals_for(*measure, cell->mean),
                                                          measure->scale * cell->mean)
                                             : "-");
        }
        clr_printer_end(printer);
        fputc('\n', out);
    }
    clr_context_free(context);
    return any;
}

int clr_print_curves(clr_database *database, const clr_method_runs *methods, int count, int most_lines,
                     FILE *out)
{
    int tasks = 1, lines = 0, each = count + LINES_AROUND_A_CURVE;
    if (each > most_lines)
        return 0;
    bool shows_online = false, lacks_matrix = false;
    for (const clr_method_runs *method = methods; method < methods + count; method++) {
        for (int i = 0; i < method->count; i++)
            tasks = CLR_MAX(tasks, clr_tasks_of_run(database, method->run_ids[i]));
        shows_online |= method->shows_online;
        lacks_matrix |= !method->has_matrix;
    }
    clr_measure_census census = clr_census_of(database, methods, count);
    const char *const columns[] = {shows_online ? "online_score" : NULL,
                                   lacks_matrix ? "learning_score" : NULL, "dead_units", "weight_magnitude",
                                   "effective_rank"};
    for (int i = 0; i < CLR_COUNT(columns) && each <= most_lines - lines; i++) {
        if (!columns[i])
            continue;
        clr_measure measure = clr_census_measure(database->context, &census, columns[i]);
        if (print_curve(database, &measure, methods, count, clr_spans_of(tasks, MOST_SPANS), out))
            lines += each;
    }
    return lines;
}
