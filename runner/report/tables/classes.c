#include "report/tables/classes.h"

#include "label_table.h"

#include <string.h>

enum { MOST_NAMES_IN_A_CELL = 20 };

typedef struct {
    clr_context *context;
    clr_label_table *labels;
    int columns, capacity;
    clr_tally *cells; /* [labels, columns] */
} class_table;

static clr_tally *row_of(class_table *t, const char *label)
{
    int known = t->labels->texts.count, id = clr_label_id(t->labels, label);
    if (id < 0)
        clr_fail(t->context, CLR_BAD_INPUT, "the name of a class %s", t->labels->fault);
    t->cells = clr_reserve(t->context, t->cells, &t->capacity, id + 1, (size_t)t->columns * sizeof *t->cells);
    clr_tally *row = t->cells + (ptrdiff_t)id * t->columns;
    for (int c = 0; id == known && c < t->columns; c++)
        row[c] = (clr_tally){0};
    return row;
}

/* A class that several tasks test counts all of those examples together. */
static void add_sample(class_table *t, clr_database *database, const clr_sample *sample, int column)
{
    clr_statement *row =
        clr_prepare(database, "SELECT label FROM classes WHERE run_id = ? ORDER BY task, output",
                    CLR_VALUES(CLR_INTEGER(sample->finished_count ? sample->finished[0].id : 0)));
    while (clr_next_row(row))
        row_of(t, clr_text_at(row, 0));
    clr_free(row);
    row = clr_prepare(
        database,
        sample->objective->has_targets
            ? "SELECT target, avg(score) FROM target_measures WHERE run_id = ?1 AND (SELECT score FROM "
              "scores WHERE run_id = ?1) NOT NULL GROUP BY target HAVING count(score)"
            : "SELECT label, 1.0 * sum(correct) / sum(total) FROM class_accuracy WHERE run_id = ?1 AND "
              "after_task = (SELECT task_count FROM runs JOIN scores ON run_id = id WHERE id = ?1"
              " AND accuracy IS NOT NULL) GROUP BY label",
        NULL);
    for (int i = 0; i < sample->finished_count; i++)
        for (clr_rebind(row, CLR_VALUES(CLR_INTEGER(sample->finished[i].id))); clr_next_row(row);)
            clr_tally_add(&row_of(t, clr_text_at(row, 0))[column], sqlite3_column_double(row->handle, 1));
    clr_free(row);
}

static void print_across(const class_table *t, const clr_sample *const *samples, int rows,
                         clr_table_format format, clr_printer *printer)
{
    clr_context *context = t->context;
    bool several_experiments = samples[0]->experiment != samples[t->columns - 1]->experiment;
    clr_measure *measures = CLR_NEW(context, clr_measure, t->columns);
    bool differ = false;
    for (int c = 0; c < t->columns; c++) {
        measures[c] = clr_measure_for(context, "score", samples[c]->objective);
        differ |= strcmp(measures[c].column, measures[0].column) != 0;
    }
    int shared = format == CLR_AS_LATEX ? 0 : -1;
    for (ptrdiff_t i = 0; i < (ptrdiff_t)rows * t->columns; i++)
        shared = clr_shared_count(shared, t->cells[i]);
    clr_print_text(printer, clr_format(context, "%s, %s", differ ? "score" : measures[0].title,
                                       clr_tally_legend(context, shared)));
    for (int c = 0; c < t->columns; c++) {
        const char *title = clr_sample_title(context, samples[c], several_experiments);
        clr_print_text(printer, differ ? clr_format(context, "%s (%s)", title, measures[c].title) : title);
    }
    const clr_tally *cell = t->cells;
    for (int r = 0; r < rows; r++) {
        clr_print_text(printer, t->labels->texts.items[r]);
        for (int c = 0; c < t->columns; c++, cell++)
            clr_print_figure(printer, clr_tally_text(context, *cell, measures[c].scale,
                                                     clr_decimals_for(measures[c], cell->mean), shared <= 0));
    }
}

static void print_records(const class_table *t, const clr_sample *const *samples, int rows,
                          clr_printer *printer)
{
    for (ptrdiff_t i = 0; i < (ptrdiff_t)rows * t->columns; i++) {
        const clr_sample *s = samples[i % t->columns];
        const char *const texts[] = {s->experiment, s->method, s->variant, s->version,
                                     t->labels->texts.items[i / t->columns]};
        if (t->cells[i].count == 0)
            continue;
        for (int k = 0; k < CLR_COUNT(texts); k++)
            clr_print_text(printer, texts[k]);
        clr_print_number(printer, t->cells[i].mean);
        clr_print_number(printer, clr_deviation(t->cells[i]));
        clr_print_number(printer, t->cells[i].count);
    }
}

int clr_print_class_table(clr_database *database, const clr_sample *const *samples, int count, int most,
                          clr_table_format format, FILE *out)
{
    clr_context *context = clr_context_child(database->context);
    class_table t = {context, clr_label_table_new(context), .columns = count};
    t.cells = CLR_NEW(context, clr_tally, count);
    for (int c = 0; c < count; c++)
        add_sample(&t, database, samples[c], c);
    int classes = t.labels->texts.count;
    bool as_records = format == CLR_AS_CSV;
    clr_names header =
        clr_names_split(context, as_records ? "experiment method variant version class mean std n" : "", " ");
    clr_printer *printer = clr_printer_new(context, out, format, as_records ? header.count : 1 + count);
    for (int i = 0; i < header.count; i++)
        clr_print_text(printer, header.items[i]);
    if (as_records)
        print_records(&t, samples, CLR_MIN(classes, most), printer);
    else
        print_across(&t, samples, CLR_MIN(classes, most), format, printer);
    clr_printer_end(printer);
    clr_context_free(context);
    return classes;
}

void clr_print_task_table(clr_database *database, int64_t run_id, int most, clr_table_format format,
                          FILE *out)
{
    clr_printer *printer = clr_printer_new(database->context, out, format, 2);
    clr_print_text(printer, "task");
    bool has_classes = clr_execute(database, "SELECT objective = 'class' FROM runs WHERE id = ?",
                                   CLR_VALUES(CLR_INTEGER(run_id)));
    clr_print_text(printer, has_classes ? "classes" : "targets");
    clr_statement *row =
        clr_prepare(database,
                    "SELECT task || coalesce(': ' || (SELECT name FROM tasks t WHERE run_id = ?1 AND t.task "
                    "= c.task), ''),"
                    " group_concat(CASE WHEN place <= ?3 THEN label WHEN place = ?3 + 1 THEN '…' END, ', ')"
                    " FROM (SELECT task, label, row_number() OVER (PARTITION BY task ORDER BY output) AS "
                    "place FROM classes"
                    " WHERE run_id = ?1 AND task <= ?2 ORDER BY task, output) c GROUP BY task ORDER BY task",
                    CLR_VALUES(CLR_INTEGER(run_id), CLR_INTEGER(most), CLR_INTEGER(MOST_NAMES_IN_A_CELL)));
    while (clr_next_row(row)) {
        clr_print_text(printer, clr_text_at(row, 0));
        clr_print_text(printer, clr_text_at(row, 1));
    }
    clr_free(row);
    clr_printer_end(printer);
}
