/* Reads a table's rows, with one number for each input column. */
#include "sources/csv/examples.h"

#include <string.h>
#include <strings.h>

#define REJECT(r, column, ...) \
    CLR_CSV_REJECT((r)->context, (r)->layout, clr_csv_place_of((r)->context, (r)->row, column), __VA_ARGS__)

static bool has_a_number(clr_csv_row row)
{
    for (int i = 0; i < row.count; i++)
        if (clr_cell_kind_of(row.cells[i]) == CLR_CELL_NUMBER)
            return true;
    return false;
}

static _Noreturn void reject_value(const clr_csv_examples *r, int column, clr_csv_cell cell)
{
    const clr_csv_layout *layout = r->layout;
    const char *text = r->row.cells[column],
               *cause = "is not a number; correct it, or list the column in `ignore` or `categories`";
    if (cell.kind == CLR_CELL_NUMBER)
        cause = "is not a finite 32-bit number";
    else if (cell.kind == CLR_CELL_MISSING)
        cause = "is a missing value; fill it, or set `missing` to mean, zero or drop";
    else if (layout->names && strcmp(text, layout->names[column]) == 0)
        cause = "repeats the header; remove this row";
    else if (layout->is_further)
        cause = "is not a number, and the column held numbers when it was learnt; correct it, or leave the "
                "cell empty";
    else if (!r->has_texts && !has_a_number(r->row))
        cause =
            "is in a row with no numbers; remove the row or, if it is the header, `skip` the lines above it";
    else if (clr_cell_kind_of(text) == CLR_CELL_NUMBER)
        cause = "does not fit the `decimal` that is set";
    REJECT(r, column, "%s", cause);
}

clr_csv_cell clr_read_csv_number(clr_csv_examples *r, int column, int feature, char *decimal)
{
    const char *text = r->row.cells[column];
    clr_csv_cell cell = clr_recall_cell(r->recent, text, *decimal = r->layout->decimal);
    bool is_usual = cell.mark == r->marks.mark && r->marks.is_clear && !cell.is_grouped;
    if (cell.mark && !is_usual && clr_weigh_mark(&r->marks, r->row, column, feature, cell) != cell.mark)
        cell = clr_recall_cell(r->recent, text, *decimal = r->marks.mark);
    return cell;
}

/* Says whether the row is kept. */
static bool read_numbers(clr_csv_examples *r, float *values)
{
    const clr_csv_layout *layout = r->layout;
    clr_dataset *data = r->data;
    bool has_gap = false;
    for (int f = 0; f < layout->feature_count; f++) {
        if (!clr_holds_numbers(layout->kinds[f]))
            continue;
        const char *text = r->row.cells[layout->features[f]];
        char decimal = 0;
        clr_csv_cell cell = clr_read_csv_number(r, layout->features[f], f, &decimal);
        data->rounded[f] |= cell.is_rounded;
        if (data->remainders && r->columns[f].exact_feature >= 0)
            clr_keep_remainder(data->remainders, data->count, r->columns[f].exact_feature,
                               cell.is_rounded ? clr_exact_number(text, decimal) : 0,
                               cell.is_rounded ? cell.value : 0);
        bool is_unknown =
            cell.kind == CLR_CELL_TEXT && layout->kinds[f] == CLR_ONLY_GAPS && layout->is_further;
        if ((cell.kind == CLR_CELL_MISSING || is_unknown) && r->missing != CLR_MISSING_IS_ERROR) {
            cell.value = r->missing == CLR_MISSING_IS_MEAN ? NAN : 0;
            has_gap = true;
            r->gaps++;
            r->columns[f].has_unread_text |= is_unknown;
        } else if (cell.kind != CLR_CELL_NUMBER || isinf(cell.value)) {
            reject_value(r, layout->features[f], cell);
        }
        values[f] = cell.value;
    }
    return !has_gap || r->missing != CLR_MISSING_DROPS_ROW;
}

/* pandas writes 7 as 7.0 in a column that has gaps. */
static float read_category(clr_csv_examples *r, clr_label_table *texts, const char *text)
{
    int id = clr_known_label(texts, text);
    if (id >= 0)
        return (float)id;
    if (clr_is_empty_category(text))
        return CLR_NO_CATEGORY;
    const char *digits = text + (*text == '-'), *rest = digits + strspn(digits, "0123456789");
    char *whole = rest > digits && strcmp(rest, ".0") == 0
                      ? clr_format(r->context, "%.*s", (int)(rest - text), text)
                      : NULL;
    id = clr_label_id(texts, whole ? whole : text);
    clr_free(whole);
    return id < 0 ? CLR_UNCOUNTED_CATEGORY : (float)id;
}

static void read_date(clr_csv_examples *r, clr_csv_column *into, int column)
{
    const char *text = r->row.cells[column];
    clr_written_date *date = &into->dates[r->data->count];
    bool is_time = column == r->layout->time;
    if (!is_time && clr_cell_kind_of(text) == CLR_CELL_MISSING)
        *date = (clr_written_date){.clock = -1};
    else if (!clr_read_date(r->context, text, date) || (is_time && date->form == CLR_NO_DATE))
        REJECT(r, column, "is not a date such as 2024-01-31, 31/01/2024 or 31 Jan 2024 09:30; correct it%s",
               r->layout->is_further ? ""
               : is_time             ? ", or name another column as the `time`"
                                     : ", or list the column in `ignore` or `categories`");
    if (date->form == CLR_OPEN_DATE && into->evidence.count == 0)
        into->first_date = clr_csv_place_of(r->context, r->row, column);
    if (clr_weigh_date(&into->evidence, *date))
        return;
    REJECT(r, column, "has its day and month in another order than %s; write them all alike",
           r->set_order ? "`dates` says" : "earlier dates there");
}

static void read_texts(clr_csv_examples *r, float *values)
{
    const clr_csv_layout *layout = r->layout;
    for (int f = 0; f < layout->feature_count; f++) {
        if (layout->kinds[f] == CLR_CATEGORIES) {
            values[f] = read_category(r, r->columns[f].texts, r->row.cells[layout->features[f]]);
        } else if (layout->kinds[f] == CLR_DATES) {
            read_date(r, &r->columns[f], layout->features[f]);
            values[f] = 0;
        }
    }
}

static void read_time(clr_csv_examples *r)
{
    int column = r->layout->time;
    const char *text = r->row.cells[column];
    clr_csv_column *into = &r->columns[r->layout->feature_count];
    if (clr_cell_kind_of(text) == CLR_CELL_MISSING)
        REJECT(r, column, "is a missing time; fill it, or %s",
               r->layout->is_further ? "remove the row" : "set `missing` to drop");
    if (r->layout->times_are_text) {
        read_date(r, into, column);
        return;
    }
    char decimal = 0;
    clr_csv_cell cell = clr_read_csv_number(r, column, -1, &decimal);
    if (cell.kind != CLR_CELL_NUMBER || isinf(cell.value))
        REJECT(r, column, "%s", "is not a finite number, as the other times are; correct it");
    into->moments[r->data->count] = (clr_time){(double)clr_exact_number(text, decimal), CLR_NO_DAY, -1};
}

static bool holds_names(const clr_csv_examples *r, int column)
{
    return column == r->layout->label ? r->layout->labels_are_text
                                      : column == r->layout->task && r->layout->tasks_are_text;
}

/* Among names, "None" is one. */
static bool lacks_label(const clr_csv_examples *r, int column, clr_csv_cell cell)
{
    return cell.kind == CLR_CELL_MISSING &&
           !(strcasecmp(r->row.cells[column], "None") == 0 && holds_names(r, column));
}

static bool lacks_what_cannot_be_filled(const clr_csv_examples *r)
{
    const int columns[] = {r->layout->lists_labels ? -1 : r->layout->label, r->layout->task, r->layout->time};
    for (int i = 0; i < CLR_COUNT(columns); i++)
        if (columns[i] >= 0 && lacks_label(r, columns[i], clr_read_cell(r->row.cells[columns[i]], 0)))
            return true;
    return false;
}

static int32_t id_of(clr_csv_examples *r, clr_label_table *table, int column)
{
    const char *text = r->row.cells[column];
    int id = clr_known_label(table, text);
    if (id >= 0)
        return id;
    clr_csv_cell cell = clr_read_cell(text, r->layout->decimal);
    char whole[32];
    if (cell.mark == ',' && !strchr(text, '.') && strlen(text) < sizeof whole &&
        !cell.could_be_thousands) { /* 1,0 is 1.0 */
        *strchr(memcpy(whole, text, strlen(text) + 1), ',') = '.';
        text = whole;
    }
    if (lacks_label(r, column, cell))
        REJECT(r, column, "is a missing value; fill it, or %s",
               r->layout->is_further ? "remove the row" : "set `missing` to drop");
    int known = table->texts.count;
    id = clr_label_id(table, text);
    if (id < 0)
        REJECT(r, column, "as a %s %s", table == r->labels ? "label" : "task", table->fault);
    if (id == known && table == r->labels && !holds_names(r, column) &&
        clr_label_number(text) > floor(clr_label_number(text)))
        REJECT(r, column, "%s",
               "is no class; labels are whole numbers or text. Is `label` right? To predict numbers, set "
               "objective: regression");
    return id;
}

static void make_room(clr_csv_examples *r)
{
    enum { VALUES_BETWEEN_REPORTS = 1 << 25, MANY_VALUES = 1 << 14 };
    clr_dataset *data = r->data;
    if (data->count >= r->report_at) {
        r->report_at += CLR_CEIL_DIV(VALUES_BETWEEN_REPORTS, data->features + 2);
        if (data->count > 0 &&
            !clr_report_progress(
                r->access, (clr_data_progress){"reading", r->layout->source.path, data->count, 0, false}))
            clr_fail(r->context, CLR_INTERRUPTED, "the reading of %s was interrupted",
                     r->layout->source.path);
    }
    clr_dataset_check_size(r->context, r->layout->source.path, data->count + 1, data->features, false);
    if (data->count < r->capacity)
        return;
    size_t rows = (size_t)(r->capacity += r->capacity / 2 + 1);
    if (!r->recent && (size_t)data->count * (size_t)data->features >= MANY_VALUES)
        r->recent = clr_recent_cells_new(r->context);
    data->floats = clr_resize(r->context, data->floats, rows, clr_example_bytes(data));
    data->labels = clr_resize(r->context, data->labels, rows, sizeof(int32_t));
    if (data->target_count)
        clr_dataset_reserve_targets(r->context, data, r->layout->source.path, r->capacity);
    if (r->tasks)
        data->tasks = clr_resize(r->context, data->tasks, rows, sizeof(int32_t));
    const clr_csv_layout *layout = r->layout;
    for (int f = 0; f <= layout->feature_count; f++) {
        clr_csv_column *column = &r->columns[f];
        bool is_time = f == layout->feature_count && layout->time >= 0;
        bool has_dates =
            f < layout->feature_count ? layout->kinds[f] == CLR_DATES : is_time && layout->times_are_text;
        if (has_dates)
            column->dates = clr_resize(r->context, column->dates, rows, sizeof *column->dates);
        if (has_dates || is_time)
            column->moments = clr_resize(r->context, column->moments, rows, sizeof *column->moments);
    }
}

static void read_row(clr_csv_examples *r)
{
    const clr_csv_layout *layout = r->layout;
    clr_dataset *data = r->data;
    int cells = r->row.count;
    while (cells > layout->width && !*r->row.cells[cells - 1])
        cells--;
    if (cells != layout->width)
        clr_fail(r->context, CLR_BAD_INPUT,
                 "%s:%lld: this row ('%.40s'...) has %d cell%s, and the table has %d columns; %s",
                 layout->source.path, r->row.line, r->row.cells[0], cells, cells == 1 ? "" : "s",
                 layout->width,
                 cells > layout->width ? "a cell that holds the separator needs quotes"
                                       : "complete it or remove it");
    make_room(r);
    float *values = data->floats + (ptrdiff_t)data->count * data->features;
    bool is_whole = read_numbers(r, values);
    if (r->missing == CLR_MISSING_DROPS_ROW && (!is_whole || lacks_what_cannot_be_filled(r))) {
        r->dropped++;
        return;
    }
    if (r->has_texts)
        read_texts(r, values);
    if (layout->time >= 0)
        read_time(r);
    clr_read_csv_targets(r);
    data->labels[data->count] =
        layout->label < 0 || layout->lists_labels ? 0 : id_of(r, r->labels, layout->label);
    if (r->tasks)
        data->tasks[data->count] = layout->task < 0 ? 0 : id_of(r, r->tasks, layout->task);
    data->count++;
}

static void read_rows(clr_csv_examples *r)
{
    const clr_csv_layout *layout = r->layout;
    clr_csv_reader *reader = clr_csv_open(r->context, layout->source, layout->separator);
    r->gaps = r->dropped = 0;
    while (!r->marks.has_turned && clr_csv_next(reader, &r->row))
        if (r->row.line >= layout->first_line)
            read_row(r);
    if (!r->marks.has_turned)
        r->data->source_hash = clr_csv_hash(reader, r->data->source_hash);
    clr_report_progress(r->access, (clr_data_progress){.done = -1});
    clr_free(reader);
}

/* For the examples from `first` on. */
static void settle_dates(clr_csv_examples *r, clr_csv_column *column, int first)
{
    if (!clr_settle_date_order(&column->evidence, &column->order))
        CLR_CSV_REJECT(r->context, r->layout, column->first_date,
                       "could have the day or the month%s first, and no other date there shows which; %s",
                       column->evidence.ruled_out & 1U << CLR_YEAR_FIRST ? "" : " or the year",
                       r->layout->is_further ? "write dates as 2024-01-31"
                                             : "set `dates` to day_first, month_first or year_first");
    for (int i = first; i < r->data->count; i++)
        column->moments[i] = clr_time_of(column->dates[i], column->order);
}

void clr_read_csv_examples(clr_csv_examples *r, const clr_csv_layout *layout)
{
    clr_dataset *data = r->data;
    int first = data->count;
    const char *path = layout->source.path;
    r->layout = layout;
    r->marks = (clr_csv_marks){r->context, layout, .mark = layout->decimal, .is_clear = layout->decimal};
    if (r->earlier && !layout->decimal) {
        r->marks.earlier = r->earlier->decimal;
        if (r->earlier->separator == layout->separator)
            r->marks.mark = r->earlier->decimal;
        r->marks.groups_thousands = r->marks.mark && r->earlier->groups_thousands;
    }
    for (int i = 0; i <= layout->feature_count; i++) {
        r->columns[i].evidence = clr_date_evidence_for(r->set_order);
        r->columns[i].order = r->set_order ? r->set_order : r->columns[i].order;
    }
    read_rows(r);
    if (r->marks.has_turned) {
        data->count = first;
        r->marks.has_turned = false;
        r->marks.grouped.text = NULL;
        read_rows(r);
    }
    clr_require_clear_marks(&r->marks, data, first);
    if (data->count == first)
        clr_fail(r->context, CLR_BAD_INPUT, "%s: every row has an empty cell, so `missing: drop` leaves none",
                 path);
    clr_refuse_csv_totals(r, first);
    for (int i = 0; i <= layout->feature_count; i++)
        if (r->columns[i].dates)
            settle_dates(r, &r->columns[i], first);
    if (r->dropped)
        CLR_NOTE(r->context, data, "%s: rows left out for empty cells: %lld", path, r->dropped);
    else if (r->gaps)
        CLR_NOTE(r->context, data, "%s: empty cells filled: %lld", path, r->gaps);
    data->fills_gaps |= r->gaps > 0 && r->missing == CLR_MISSING_IS_MEAN;
    data->times = r->columns[layout->feature_count].moments;
    data->label_texts = r->labels->texts;
    if (r->tasks)
        data->task_texts = r->tasks->texts;
}

/* Where the digits of each input's numbers go, when `data` is read again for them. */
static void find_places(clr_csv_examples *r, const clr_csv_layout *layout)
{
    const clr_table_form *table = r->data->table;
    for (int f = 0, i = 0; f < layout->feature_count; f++) {
        bool is_kept =
            i < table->input_count && (layout->is_further || table->inputs[i].column == layout->features[f]);
        int feature = is_kept ? table->inputs[i++].first : -1;
        r->columns[f].exact_feature = is_kept && r->data->remainders->places[feature] >= 0 ? feature : -1;
    }
}

clr_csv_examples *clr_csv_examples_new(clr_context *context, const clr_csv_layout *layout,
                                       const clr_data_access *access, clr_dataset *data)
{
    clr_csv_examples *r = CLR_NEW(context, clr_csv_examples, 1);
    *r = (clr_csv_examples){.context = context,
                            .access = access,
                            .data = data,
                            .labels = clr_label_table_new(context),
                            .tasks = layout->task < 0 ? NULL : clr_label_table_new(context),
                            .columns = CLR_NEW(context, clr_csv_column, layout->feature_count + 1)};
    data->features = layout->feature_count;
    data->target_count = layout->targets.count;
    data->rounded = CLR_NEW(context, bool, data->features);
    for (int f = 0; f < layout->feature_count; f++) {
        r->has_texts |= !clr_holds_numbers(layout->kinds[f]);
        if (layout->kinds[f] == CLR_CATEGORIES)
            (r->columns[f].texts = clr_label_table_new(context))->takes_any_text = true;
    }
    if (data->remainders)
        find_places(r, layout);
    return r;
}
