/* A user's table: a row for each example. */
#include "label_table.h"
#include "sources/csv/marks.h"

#include <string.h>
#include <strings.h>
#include <sys/stat.h>

static CLR_TABLE(csv_options, clr_csv_options, CLR_CSV_FIELDS);

enum { MISSING_IS_ERROR, MISSING_IS_ZERO, MISSING_IS_MEAN, MISSING_DROPS_ROW };

typedef struct {
    clr_context *context;
    const clr_data_access *access;
    int missing;
    clr_dataset *data;
    int capacity, report_at;
    clr_label_table *labels, *tasks;

    /* The file in hand. */
    const clr_csv_layout *layout;
    clr_csv_row row;
    clr_csv_marks marks;
    long long gaps, dropped;
} reading;

#define REJECT(r, column, ...) \
    CLR_CSV_REJECT((r)->context, (r)->layout, clr_csv_place_of((r)->context, (r)->row, column), __VA_ARGS__)

static bool has_a_number(clr_csv_row row)
{
    for (int i = 0; i < row.count; i++)
        if (clr_cell_kind_of(row.cells[i]) == CLR_CELL_NUMBER)
            return true;
    return false;
}

static _Noreturn void reject_value(const reading *r, int column, clr_csv_cell cell)
{
    const clr_csv_layout *layout = r->layout;
    const char *text = r->row.cells[column],
               *cause = "is not a number; correct it, or list the column in `ignore`";
    if (cell.kind == CLR_CELL_NUMBER)
        cause = "is not a finite 32-bit number";
    else if (cell.kind == CLR_CELL_MISSING)
        cause = "is a missing value; fill it, or set `missing` to mean, zero or drop";
    else if (layout->names && strcmp(text, layout->names[column]) == 0)
        cause = "repeats the header; remove this row";
    else if (!has_a_number(r->row))
        cause =
            "is in a row with no numbers; remove the row or, if it is the header, `skip` the lines above it";
    else if (clr_cell_kind_of(text) == CLR_CELL_NUMBER)
        cause = "does not fit the `decimal` that is set";
    REJECT(r, column, "%s", cause);
}

static clr_csv_cell read_number(reading *r, int feature)
{
    const char *text = r->row.cells[r->layout->features[feature]];
    char decimal = r->layout->decimal;
    clr_csv_cell cell = clr_read_cell(text, decimal);
    if (cell.mark && clr_weigh_mark(&r->marks, r->row, feature, cell) != cell.mark)
        cell = clr_read_cell(text, decimal = r->marks.mark);
    r->data->rounded[feature] |= cell.is_rounded;
    const clr_remainders *wanted = r->data->remainders;
    if (wanted && feature < wanted->features && wanted->places[feature] >= 0)
        clr_keep_remainder(wanted, r->data->count, feature,
                           cell.is_rounded ? clr_exact_number(text, decimal) : 0,
                           cell.is_rounded ? cell.value : 0);
    return cell;
}

/* Says whether the row is kept. */
static bool read_features(reading *r, float *values)
{
    const clr_csv_layout *layout = r->layout;
    bool has_gap = false;
    for (int f = 0; f < layout->feature_count; f++) {
        int column = layout->features[f];
        clr_csv_cell cell = read_number(r, f);
        if (cell.kind == CLR_CELL_MISSING && r->missing != MISSING_IS_ERROR) {
            cell.value = r->missing == MISSING_IS_MEAN ? NAN : 0;
            has_gap = true;
            r->gaps++;
        } else if (cell.kind != CLR_CELL_NUMBER || isinf(cell.value)) {
            reject_value(r, column, cell);
        }
        values[f] = cell.value;
    }
    return !has_gap || r->missing != MISSING_DROPS_ROW;
}

static bool holds_names(const reading *r, int column)
{
    return column == r->layout->label ? r->layout->labels_are_text : r->layout->tasks_are_text;
}

/* Among names, "None" is one. */
static bool lacks_label(const reading *r, int column, clr_csv_cell cell)
{
    return cell.kind == CLR_CELL_MISSING &&
           !(strcasecmp(r->row.cells[column], "None") == 0 && holds_names(r, column));
}

static bool lacks_any_label(const reading *r)
{
    int label = r->layout->label, task = r->layout->task;
    return lacks_label(r, label, clr_read_cell(r->row.cells[label], 0)) ||
           (task >= 0 && lacks_label(r, task, clr_read_cell(r->row.cells[task], 0)));
}

static int32_t id_of(reading *r, clr_label_table *table, int column)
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
        REJECT(r, column, "%s", "is a missing value; fill it, or set `missing` to drop");
    int known = table->texts.count;
    id = clr_label_id(table, text);
    if (id < 0)
        REJECT(r, column, "as a %s %s", table == r->labels ? "label" : "task", table->fault);
    if (id == known && table == r->labels && !holds_names(r, column) &&
        clr_label_number(text) > floor(clr_label_number(text)))
        REJECT(r, column, "%s", "is no class; labels are whole numbers or text. Is `label` right?");
    return id;
}

static void make_room(reading *r)
{
    enum { VALUES_BETWEEN_REPORTS = 1 << 25 };
    clr_dataset *data = r->data;
    if (data->count >= r->report_at) {
        r->report_at += CLR_CEIL_DIV(VALUES_BETWEEN_REPORTS, data->features + 2);
        if (data->count > 0 && !clr_report_progress(r->access, (clr_data_progress){"reading", r->layout->path,
                                                                                   data->count, 0, false}))
            clr_fail(r->context, CLR_INTERRUPTED, "the reading of %s was interrupted", r->layout->path);
    }
    clr_dataset_check_size(r->context, r->layout->path, data->count + 1, data->features, false);
    if (data->count < r->capacity)
        return;
    size_t rows = (size_t)(r->capacity += r->capacity / 2 + 1);
    data->floats = clr_resize(r->context, data->floats, rows, clr_example_bytes(data));
    data->labels = clr_resize(r->context, data->labels, rows, sizeof(int32_t));
    if (r->tasks)
        data->tasks = clr_resize(r->context, data->tasks, rows, sizeof(int32_t));
}

static void read_row(reading *r)
{
    const clr_csv_layout *layout = r->layout;
    clr_dataset *data = r->data;
    int cells = r->row.count;
    while (cells > layout->width && !*r->row.cells[cells - 1])
        cells--;
    if (cells != layout->width)
        clr_fail(r->context, CLR_BAD_INPUT,
                 "%s:%lld: this row ('%.40s'...) has %d cell%s, and the table has %d columns; %s",
                 layout->path, r->row.line, r->row.cells[0], cells, cells == 1 ? "" : "s", layout->width,
                 cells > layout->width ? "a cell that holds the separator needs quotes"
                                       : "complete it or remove it");
    make_room(r);
    bool is_whole = read_features(r, data->floats + (ptrdiff_t)data->count * data->features);
    if (r->missing == MISSING_DROPS_ROW && (!is_whole || lacks_any_label(r))) {
        r->dropped++;
        return;
    }
    data->labels[data->count] = id_of(r, r->labels, layout->label);
    if (r->tasks)
        data->tasks[data->count] = layout->task < 0 ? 0 : id_of(r, r->tasks, layout->task);
    data->count++;
}

/* A header of numbers, such as wavelengths, looks like an example of a class that has no other. */
static void check_first_row(const reading *r, const clr_value *settings, int first)
{
    const clr_dataset *data = r->data;
    const clr_csv_layout *layout = r->layout;
    if (layout->names || clr_value_get(settings, "header") || first > 0 || r->dropped > 0 ||
        !layout->labels_are_text)
        return;
    for (int i = 1; i < data->count; i++)
        if (data->labels[i] == data->labels[0])
            return;
    clr_fail(r->context, CLR_BAD_INPUT,
             "%s:%lld: no other row has the label '%s', so this one may name the columns; set header to true "
             "or false",
             layout->path, layout->first_line, r->labels->texts.items[0]);
}

/* An index under any name. Dropped rows leave gaps in one. */
static void refuse_row_numbers(const reading *r)
{
    enum { NO_COINCIDENCE = 10 };
    const clr_dataset *data = r->data;
    for (int f = 0; f < data->features && data->count >= NO_COINCIDENCE; f++) {
        const float *value = data->floats + f;
        int rows = 1;
        for (; rows < data->count; rows++, value += data->features) {
            float rise = value[data->features] - *value;
            if (!(rise == floorf(rise) && rise >= 1 && rise <= (float)(1 + r->dropped)))
                break;
        }
        int column = r->layout->features[f];
        if (rows == data->count)
            clr_fail(r->context, CLR_BAD_INPUT,
                     "%s: %s counts the rows, which gives the class away where they are sorted; list it in "
                     "`ignore` or, if it is meant as an input, in `inputs`",
                     r->layout->path, clr_column_title(r->context, r->layout, column));
    }
}

static void read_examples(reading *r)
{
    const clr_csv_layout *layout = r->layout;
    clr_csv_reader *reader = clr_csv_open(r->context, layout->path, layout->separator);
    r->gaps = r->dropped = 0;
    while (!r->marks.has_turned && clr_csv_next(reader, &r->row))
        if (r->row.line >= layout->first_line)
            read_row(r);
    if (!r->marks.has_turned)
        r->data->source_hash = clr_csv_hash(reader, r->data->source_hash);
    clr_report_progress(r->access, (clr_data_progress){.done = -1});
    clr_free(reader);
}

/* Returns how many examples it added. */
static int read_file(reading *r, const clr_value *settings, const clr_csv_layout *layout)
{
    int first = r->data->count;
    r->layout = layout;
    r->marks = (clr_csv_marks){r->context, layout, .mark = layout->decimal, .is_clear = layout->decimal};
    read_examples(r);
    if (r->marks.has_turned) {
        r->data->count = first;
        r->marks.has_turned = false;
        r->marks.grouped.text = NULL;
        read_examples(r);
    }
    clr_require_clear_marks(&r->marks, r->data, first);
    if (r->data->count == first)
        clr_fail(r->context, CLR_BAD_INPUT, "%s: every row has an empty cell, so `missing: drop` leaves none",
                 layout->path);
    check_first_row(r, settings, first);
    if (r->dropped)
        CLR_NOTE(r->context, r->data, "%s: rows left out for empty cells: %lld", layout->path, r->dropped);
    else if (r->gaps)
        CLR_NOTE(r->context, r->data, "%s: empty cells filled: %lld", layout->path, r->gaps);
    r->data->fills_gaps |= r->gaps > 0 && r->missing == MISSING_IS_MEAN;
    return r->data->count - first;
}

static int read_other_file(reading *r, const clr_value *settings, const clr_csv_layout *train,
                           const char *path, bool *lacks_tasks)
{
    if (!path)
        return 0;
    struct stat ours, theirs;
    if (stat(path, &ours) == 0 && stat(train->path, &theirs) == 0 && ours.st_dev == theirs.st_dev &&
        ours.st_ino == theirs.st_ino)
        clr_fail(r->context, CLR_BAD_INPUT,
                 "%s: is the training file too; give `path` alone, and a part is held out", path);
    clr_csv_layout layout = clr_find_table(r->context, settings, path, &r->data->notes);
    clr_match_columns(r->context, train, &layout);
    if (layout.task < 0 && train->task >= 0 && !lacks_tasks)
        clr_fail(r->context, CLR_BAD_INPUT, "%s: lacks the tasks, %s of %s", path,
                 clr_column_title(r->context, train, train->task), train->path);
    if (lacks_tasks)
        *lacks_tasks = layout.task < 0 && train->task >= 0;
    return read_file(r, settings, &layout);
}

static void load(clr_context *context, const clr_value *settings, const clr_data_access *access,
                 clr_dataset *data)
{
    const struct clr_csv_options *options = clr_bind(context, csv_options, settings);
    clr_csv_layout train = clr_find_table(context, settings, options->path, &data->notes);
    clr_choose_columns(context, settings, &train, &data->notes);
    reading r = {.context = context,
                 .access = access,
                 .missing = options->missing,
                 .data = data,
                 .labels = clr_label_table_new(context),
                 .tasks = train.task < 0 ? NULL : clr_label_table_new(context)};
    data->features = train.feature_count;
    for (int f = 0; train.names && f < train.feature_count; f++)
        clr_names_add(context, &data->input_names, train.names[train.features[f]]);
    data->rounded = CLR_NEW(context, bool, data->features);
    read_file(&r, settings, &train);
    if (!options->inputs)
        refuse_row_numbers(&r);
    data->validation_count = read_other_file(&r, settings, &train, options->validation_path, NULL);
    data->test_count = read_other_file(&r, settings, &train, options->test_path, &data->test_lacks_tasks);
    data->floats = clr_resize(context, data->floats, (size_t)data->count, clr_example_bytes(data));
    data->label_texts = r.labels->texts;
    if (r.tasks)
        data->task_texts = r.tasks->texts;
}

const clr_source clr_source_csv = {
    {.family = "dataset",
     .name = "csv",
     .summary = "Your own table, with a row for each example",
     .table = csv_options},
    load,
};
