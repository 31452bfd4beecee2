#include "report/terminal/comparison.h"

#include "options/names.h"
#include "report/statistics/tally.h"
#include "report/tables/table.h"

#include <math.h>

static void print_tally(clr_context *context, clr_printer *printer, clr_tally t, bool with_deviation)
{
    const char *text = t.count ? clr_format(context, "%.2f", t.mean) : "-";
    if (t.count > 1 && with_deviation)
        text = clr_format(context, "%s ± %.2f", text, clr_deviation(t));
    clr_print_figure(printer, text);
}

/* The published figure, and whether ours reproduces it. */
static void print_published(clr_context *context, clr_printer *printer, const clr_value *published,
                            clr_tally ours)
{
    const clr_value *accuracy = clr_value_get(published, "accuracy"),
                    *deviation = clr_value_get(published, "deviation");
    const char *text = accuracy ? clr_format(context, "%.2f", accuracy->number) : "-";
    clr_print_figure(
        printer, accuracy && deviation ? clr_format(context, "%s ± %.2f", text, deviation->number) : text);
    double tolerance = fmax(1.5, deviation ? 2 * deviation->number : 0);
    clr_print_text(printer, !accuracy || ours.count == 0                      ? "-"
                            : fabs(ours.mean - accuracy->number) <= tolerance ? "yes"
                                                                              : "no");
}

static void print_sources(clr_context *context, const clr_method_runs *methods, int count, FILE *out)
{
    fputs("Reproduced: within 1.5 points, or two published deviations if that is more.\n", out);
    clr_names sources = {0};
    for (int i = 0; i < count; i++) {
        const clr_value *source = clr_value_get(methods[i].published, "source");
        if (!source || clr_names_find(sources, source->text) >= 0)
            continue;
        clr_names_add(context, &sources, source->text);
        fputs("Source: ", out);
        clr_write_plain(out, source->text);
        fputc('\n', out);
    }
}

void clr_print_comparison(clr_database *database, const clr_method_runs *methods, int count, FILE *out)
{
    static const char *const header[] = {"method",  "accuracy %", "incremental %", "forgetting %",
                                         "seconds", "n",          "published",     "reproduced"};
    enum { PERCENTAGES = 3, MEASURES = 4 };
    clr_context *context = database->context;
    bool any_published = false;
    for (int i = 0; i < count; i++)
        any_published |= clr_value_get(methods[i].published, "accuracy") != NULL;
    int columns = CLR_COUNT(header) - (any_published ? 0 : 2);
    clr_printer *printer = clr_printer_new(context, out, CLR_AS_TEXT, columns);
    for (int i = 0; i < columns; i++)
        clr_print_text(printer, header[i]);
    clr_statement *run =
        clr_prepare(database,
                    "SELECT accuracy, incremental_accuracy, forgetting, train_seconds + eval_seconds"
                    " FROM summary WHERE run_id = ? AND status = 'finished'",
                    NULL);
    bool any_deviation = false;
    for (const clr_method_runs *method = methods; method < methods + count; method++) {
        clr_tally measures[MEASURES] = {{0}};
        for (int i = 0; i < method->count; i++) {
            clr_rebind(run, CLR_VALUES(CLR_INTEGER(method->run_ids[i])));
            bool found = clr_next_row(run);
            for (int m = 0; found && m < MEASURES; m++)
                if (sqlite3_column_type(run->handle, m) != SQLITE_NULL)
                    clr_tally_add(&measures[m],
                                  (m < PERCENTAGES ? 100 : 1) * sqlite3_column_double(run->handle, m));
        }
        clr_print_text(printer, method->label);
        for (int m = 0; m < MEASURES; m++)
            print_tally(context, printer, measures[m], m < PERCENTAGES);
        int finished = measures[0].count;
        clr_print_figure(printer, finished == method->count
                                      ? clr_format(context, "%d", finished)
                                      : clr_format(context, "%d of %d", finished, method->count));
        if (any_published)
            print_published(context, printer, method->published, measures[0]);
        any_deviation |= finished > 1;
    }
    clr_free(run);
    clr_printer_end(printer);
    if (any_deviation)
        fputs("Mean ± sample standard deviation over the n seeds that finished.\n", out);
    if (any_published)
        print_sources(context, methods, count, out);
}
