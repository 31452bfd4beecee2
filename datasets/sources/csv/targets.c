/* A table's targets: a column for each, or one column that lists each row's labels. */
#include "sources/csv/examples.h"
#include "words.h"

#include <string.h>
#include <strings.h>

#define REJECT(r, column, ...) \
    CLR_CSV_REJECT((r)->context, (r)->layout, clr_csv_place_of((r)->context, (r)->row, column), __VA_ARGS__)

static double read_target(clr_csv_examples *r, int column)
{
    const char *text = r->row.cells[column];
    char decimal = 0;
    clr_csv_cell cell = clr_read_csv_number(r, column, -1, &decimal);
    if (cell.kind == CLR_CELL_MISSING)
        return NAN;
    if (cell.kind == CLR_CELL_TEXT && (strcasecmp(text, "yes") == 0 || strcasecmp(text, "no") == 0))
        return strcasecmp(text, "yes") == 0;
    if (cell.kind == CLR_CELL_TEXT)
        REJECT(r, column, "%s", "is not a number, as a target must be; correct it, or leave the cell empty");
    double value = cell.is_rounded ? (double)clr_exact_number(text, decimal) : cell.value;
    const char *fault = clr_target_fault(r->data, value);
    if (fault)
        REJECT(r, column, "%s", fault);
    return value;
}

/* As in a|b, "a, b" or "['a', 'b']". */
static void read_list(clr_csv_examples *r, int column)
{
    static const char around[] = " \t[]{}'\"";
    clr_csv_lists *lists = &r->lists;
    int row = r->data->count, count = row ? lists->ends[row - 1] : 0;
    const char *text = r->row.cells[column];
    for (const char *at = clr_is_empty_category(text) ? "" : text, *end; *at; at = end + (*end != '\0')) {
        end = at + strcspn(at, "|;,");
        at += strspn(at, around);
        int length = (int)(end - at);
        while (length > 0 && strchr(around, at[length - 1]))
            length--;
        if (length == 0)
            continue;
        char *label = clr_format(r->context, "%.*s", length, at);
        int id = clr_label_id(r->labels, label);
        clr_free(label);
        if (id < 0)
            REJECT(r, column, "has a label that %s", r->labels->fault);
        CLR_RESERVE(r->context, lists->ids, lists->id_capacity, count + 1);
        lists->ids[count++] = id;
    }
    CLR_RESERVE(r->context, lists->ends, lists->end_capacity, row + 1);
    lists->ends[row] = count;
}

void clr_read_csv_targets(clr_csv_examples *r)
{
    const clr_csv_layout *layout = r->layout;
    if (layout->lists_labels)
        read_list(r, layout->label);
    for (int k = 0; k < layout->targets.count; k++)
        clr_targets_at(r->data, r->data->count)[k] = read_target(r, layout->targets.items[k]);
}

/* The tolerance is for a spreadsheet that saves its numbers as it shows them, rounded. */
static bool ends_with_sum(const clr_dataset *data, int first, int target)
{
    enum { FEWEST_TERMS = 5 };
    double sum = 0, largest = 0, last = clr_targets_at(data, data->count - 1)[target];
    int terms = 0;
    for (int i = first; i < data->count - 1; i++) {
        double value = clr_targets_at(data, i)[target];
        if (isnan(value) || value == 0)
            continue;
        sum += value;
        largest = fmax(largest, fabs(value));
        terms++;
    }
    return terms >= FEWEST_TERMS && fabs(last) > 2 * largest && fabs(last - sum) <= 1e-3 * fabs(sum);
}

void clr_refuse_csv_totals(const clr_csv_examples *r, int first)
{
    const clr_csv_layout *layout = r->layout;
    for (int k = 0; k < layout->targets.count; k++)
        if (ends_with_sum(r->data, first, k))
            clr_fail(r->context, CLR_BAD_INPUT,
                     "%s: the last row seems to hold totals, as its %s is the sum of the others; remove it",
                     layout->source.path, clr_column_title(r->context, layout, layout->targets.items[k]));
}

static void name_by_columns(clr_context *context, const clr_csv_layout *layout, clr_dataset *data)
{
    clr_label_table *names = clr_label_table_new(context);
    for (int k = 0; k < layout->targets.count; k++) {
        int column = layout->targets.items[k];
        const char *name = layout->names && *layout->names[column]
                               ? layout->names[column]
                               : clr_column_title(context, layout, column);
        int id = clr_label_id(names, name);
        if (id != k)
            clr_fail(context, CLR_BAD_INPUT, "%s: the name of the target in column %d %s",
                     layout->source.path, column + 1,
                     id < 0 ? names->fault : "is another target's too; rename one");
    }
    data->target_names = names->texts;
}

/* The targets so far, and the first of each that folds to the same text. */
typedef struct {
    clr_label_table *names, *folded;
    int *first_alike;
} listed_labels;

static int add_label(listed_labels *l, const char *label)
{
    int id = clr_label_id(l->names, label), known = l->folded->texts.count;
    if (clr_label_id(l->folded, clr_folded(l->folded->context, label)) == known)
        l->first_alike[known] = id;
    return id;
}

/* Its target, or -1. */
static int find_label(const listed_labels *l, const char *path, clr_case_rule rule, const char *label)
{
    clr_context *context = l->folded->context;
    int id = clr_known_label(l->names, label), alike = clr_known_label(l->folded, clr_folded(context, label));
    if (id >= 0 || alike < 0 || rule == CLR_KEEP_CASES)
        return id;
    if (rule == CLR_REFUSE_CASES)
        clr_fail(context, CLR_BAD_INPUT,
                 "%s: the labels '%s' and '%s' differ in letter case alone; spell them alike, or set the "
                 "run's letter_case to merge or keep",
                 path, l->names->texts.items[l->first_alike[alike]], label);
    return l->first_alike[alike];
}

/* Returns the target of each of the labels that were met. */
static const int *place_labels(const clr_csv_examples *r, const clr_csv_layout *layout, clr_names known,
                               clr_case_rule rule)
{
    clr_context *context = r->context;
    clr_names met = r->labels->texts, strangers = {0};
    listed_labels l = {clr_label_table_new(context), clr_label_table_new(context),
                       CLR_NEW(context, int, known.count + met.count)};
    for (int k = 0; k < known.count; k++)
        add_label(&l, known.items[k]);
    clr_indices order = clr_label_order(context, met);
    int *places = CLR_NEW(context, int, met.count);
    for (const int32_t *id = order.items; id < order.items + order.count; id++) {
        places[*id] = find_label(&l, layout->source.path, rule, met.items[*id]);
        if (places[*id] < 0 && known.count > 0)
            clr_names_add(context, &strangers, met.items[*id]);
        else if (places[*id] < 0)
            places[*id] = add_label(&l, met.items[*id]);
    }
    if (l.names->texts.count == 0)
        clr_fail(context, CLR_BAD_INPUT, "%s: no row has a label in %s", layout->source.path,
                 clr_column_title(context, layout, layout->label));
    if (strangers.count > 0)
        clr_fail(context, CLR_BAD_INPUT,
                 "%s: has the label '%s'%s, and the learner's labels are fixed; remove it, or train anew "
                 "with all labels",
                 layout->source.path, strangers.items[0],
                 strangers.count > 1 ? clr_format(context, " and %d more that are new", strangers.count - 1)
                                     : ", which is new");
    r->data->target_names = l.names->texts;
    return places;
}

void clr_finish_csv_targets(const clr_csv_examples *r, const clr_csv_layout *layout, clr_names known,
                            clr_case_rule rule)
{
    clr_dataset *data = r->data;
    if (!layout->lists_labels) {
        name_by_columns(r->context, layout, data);
        return;
    }
    const int *places = place_labels(r, layout, known, rule);
    data->target_count = data->target_names.count;
    clr_dataset_reserve_targets(r->context, data, layout->source.path, data->count);
    memset(data->targets, 0, (size_t)data->count * clr_label_bytes(data));
    for (int i = 0, at = 0; i < data->count; i++)
        for (; at < r->lists.ends[i]; at++)
            clr_targets_at(data, i)[places[r->lists.ids[at]]] = 1;
    clr_free(r->lists.ids);
    clr_free(r->lists.ends);
}
