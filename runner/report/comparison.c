#include "report/comparison.h"

#include "options/names.h"
#include "report/statistics.h"
#include "report/table.h"

#include <math.h>

enum { MOST_TASKS_SHOWN = 12 };

static void add_column(clr_tally *t, const clr_statement *row, int column, double scale)
{
    if (sqlite3_column_type(row->handle, column) != SQLITE_NULL)
        clr_tally_add(t, scale * sqlite3_column_double(row->handle, column));
}

typedef struct {
    int tasks, shown, runs;
    clr_tally cells[MOST_TASKS_SHOWN + 1][MOST_TASKS_SHOWN + 1]; /* [after][on], by shown_task */
} matrix;

/* The task in place 0 .. shown: the untrained model, the first task, and on to the last. */
static int shown_task(const matrix *m, int place)
{
    return place == 0 ? 0 : clr_spaced_task(place - 1, m->shown, m->tasks);
}

static void add_run(clr_database *database, int64_t id, matrix *m)
{
    int tasks = (int)clr_execute(database, "SELECT task_count FROM runs WHERE id = ? AND status = 'finished'",
                                 CLR_VALUES(CLR_INTEGER(id)));
    if (tasks == 0)
        return;
    m->tasks = tasks;
    m->shown = CLR_MIN(tasks, MOST_TASKS_SHOWN);
    m->runs++;
    clr_statement *cell = clr_prepare(
        database, "SELECT accuracy FROM accuracy WHERE run_id = ? AND after_task = ? AND task = ?", NULL);
    for (int after = 0; after <= m->shown; after++) {
        for (int on = 1; on <= m->shown; on++) {
            clr_rebind(cell, CLR_VALUES(CLR_INTEGER(id), CLR_INTEGER(shown_task(m, after)),
                                        CLR_INTEGER(shown_task(m, on))));
            if (clr_next_row(cell))
                add_column(&m->cells[after][on], cell, 0, 100);
        }
    }
    clr_free(cell);
}

static void print_cell(clr_tally cell, int width, bool shaded, FILE *out)
{
    /* xterm's palette from dark purple to yellow, with finer steps where accuracies usually are. */
    static const int colours[] = {53, 54, 60, 24, 30, 36, 71, 113, 149, 185, 227};
    int level = (int)(pow(cell.mean / 100, 2) * (CLR_COUNT(colours) - 1) + 0.5);
    if (cell.count == 0)
        fprintf(out, "%*s", width, "");
    else if (shaded)
        fprintf(out, "\033[48;5;%d;38;5;%dm%*.1f\033[0m", colours[level], level < 5 ? 231 : 16, width,
                cell.mean);
    else
        fprintf(out, "%*.1f", width, cell.mean);
}

void clr_print_matrix(clr_database *database, clr_method_runs method, bool shaded, FILE *out)
{
    matrix m = {0};
    for (int i = 0; i < method.count; i++)
        add_run(database, method.run_ids[i], &m);
    if (m.runs == 0)
        return;
    clr_write_plain(out, method.label);
    fputs(": accuracy (%) on each task, after each task", out);
    if (m.runs > 1)
        fprintf(out, "; mean of %d seeds", m.runs);
    int width = m.tasks > 99999 ? 8 : 6;
    fprintf(out, "\n%*s ", width, "after");
    for (int on = 1; on <= m.shown; on++)
        fprintf(out, "%*d", width, shown_task(&m, on));
    for (int after = 0; after <= m.shown; after++) {
        int last = m.shown;
        while (last > 0 && m.cells[after][last].count == 0)
            last--;
        if (last > 0)
            fprintf(out, "\n%*d ", width, shown_task(&m, after));
        for (int on = 1; on <= last; on++)
            print_cell(m.cells[after][on], width, shaded, out);
    }
    fputs("\n\n", out);
}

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
                add_column(&measures[m], run, m, m < PERCENTAGES ? 100 : 1);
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
