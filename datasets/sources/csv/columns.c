/* Which columns are the label, the task and the features. */
#include "sources/csv/layout.h"
#include "words.h"

#include <stdlib.h>
#include <string.h>
#include <strings.h>

const char *clr_column_title(clr_context *context, const clr_csv_layout *layout, int column)
{
    if (!layout->names || !*layout->names[column])
        return clr_format(context, "column %d", column + 1);
    return clr_format(context, "column %d ('%.80s')", column + 1, layout->names[column]);
}

bool clr_is_label_name(const char *name)
{
    static const char *const usual[] = {"label", "labels", "class", "target", "y"};
    for (int i = 0; i < CLR_COUNT(usual); i++)
        if (strcasecmp(name, usual[i]) == 0)
            return true;
    return false;
}

static clr_names names_of(const clr_csv_layout *layout)
{
    return (clr_names){.items = layout->names, .count = layout->names ? layout->width : 0};
}

static clr_names filled_names(clr_context *context, const clr_csv_layout *layout)
{
    clr_names filled = {0};
    for (int c = 0; c < layout->width; c++)
        if (*layout->names[c])
            clr_names_add(context, &filled, layout->names[c]);
    return filled;
}

static int find_column(clr_context *context, const clr_csv_layout *layout, const clr_value *wanted)
{
    int found = clr_find_name(context, names_of(layout), wanted->text);
    for (int c = found + 1; found >= 0 && c < layout->width; c++)
        if (strcmp(layout->names[c], layout->names[found]) == 0)
            CLR_REJECT(context, wanted, "columns %d and %d of %s are both called '%s'; give a position",
                       found + 1, c + 1, layout->path, wanted->text);
    char *end = NULL;
    long position = strtol(wanted->text, &end, 10);
    if (found >= 0 && !*end && position > 0 && position <= layout->width && position != found + 1)
        CLR_REJECT(context, wanted,
                   "%s is both a name and a position in %s; write %d for the column of that name, or %ld for "
                   "the other",
                   wanted->text, layout->path, found - layout->width, position - 1 - layout->width);
    if (found >= 0)
        return found;
    if (*end)
        CLR_REJECT(context, wanted, "%s has no column '%s'; %s", layout->path, wanted->text,
                   layout->names ? clr_names_advice(context, filled_names(context, layout), wanted->text)
                                 : "it has no header, so give a position");
    if (position == 0 || position > layout->width || position < -layout->width)
        CLR_REJECT(context, wanted, "%s has no column %ld; positions count from 1 to %d, or back from -1",
                   layout->path, position, layout->width);
    return (int)(position > 0 ? position - 1 : layout->width + position);
}

/* Among the first examples. */
typedef struct {
    int kinds[CLR_CELL_KINDS], fractions, distinct;
} census;

static census census_of(const clr_csv_layout *layout, int column)
{
    census c = {.distinct = 0};
    for (const clr_csv_row *row = layout->sample; row < layout->sample + layout->sample_count; row++) {
        if (column >= row->count)
            continue;
        const clr_csv_row *same = layout->sample;
        while (column >= same->count || strcmp(same->cells[column], row->cells[column]) != 0)
            same++;
        float value = clr_read_cell(row->cells[column], layout->decimal).value;
        c.kinds[clr_cell_kind_of(row->cells[column])]++;
        c.fractions += value > floorf(value);
        c.distinct += same == row;
    }
    return c;
}

static bool holds_numbers(const clr_csv_layout *layout, int column)
{
    census c = census_of(layout, column);
    return c.kinds[CLR_CELL_NUMBER] > c.kinds[CLR_CELL_TEXT];
}

static bool could_hold_labels(const clr_csv_layout *layout, int column)
{
    census c = census_of(layout, column);
    return c.distinct < layout->sample_count && c.fractions == 0 &&
           c.kinds[CLR_CELL_MISSING] < layout->sample_count;
}

/* By its name; or else the first or the last, if it is text and the other could not hold labels. */
static int usual_label(clr_context *context, const clr_value *settings, const clr_csv_layout *layout,
                       const bool *taken)
{
    int found = -1, first = -1, last = -1;
    bool has_x = clr_names_find(names_of(layout), "x") >= 0; /* beside which a y may be a coordinate */
    for (int c = 0; c < layout->width; c++) {
        if (taken[c] || clr_is_identifier(context, layout, c))
            continue;
        first = first < 0 ? c : first;
        last = c;
        if (!layout->names || !clr_is_label_name(layout->names[c]) || (has_x && !layout->names[c][1]))
            continue;
        if (found >= 0)
            CLR_REJECT(context, settings, "the labels of %s could be in %s or in %s; choose with `label`",
                       layout->path, clr_column_title(context, layout, found),
                       clr_column_title(context, layout, c));
        found = c;
    }
    if (found >= 0)
        return found;
    if (last >= 0 && could_hold_labels(layout, last) && !holds_numbers(layout, last))
        return last;
    if (last >= 0 && could_hold_labels(layout, first) && !holds_numbers(layout, first) &&
        !could_hold_labels(layout, last))
        return first;
    CLR_REJECT(context, settings, "say which column of %s holds the labels, as in label: %s", layout->path,
               layout->names ? "NAME" : "1 (the first) or label: -1 (the last)");
}

static int take(clr_context *context, const clr_csv_layout *layout, const clr_value *wanted, bool *taken)
{
    int column = find_column(context, layout, wanted);
    if (taken[column])
        CLR_REJECT(context, wanted, "%s is named twice among label, task, inputs and ignore",
                   clr_column_title(context, layout, column));
    taken[column] = true;
    return column;
}

static int usual_task(const clr_csv_layout *layout, const bool *taken)
{
    static const char *const usual[] = {"task", "task_id", "task id", "task-id", "taskid"};
    for (int i = 0; i < CLR_COUNT(usual); i++) {
        int column = clr_names_find(names_of(layout), usual[i]);
        if (column >= 0)
            return taken[column] ? -1 : column;
    }
    return -1;
}

/* "a, b, c", or the first few and the last. */
static const char *listed(clr_context *context, const clr_csv_layout *layout, const int *columns, int count)
{
    enum { MOST_LISTED = 30, FEW = 10 };
    clr_names names = {0};
    for (int i = 0; i < count; i++) {
        if (count > MOST_LISTED && i == FEW) {
            clr_names_add(context, &names, "...");
            i = count - 1;
        }
        const char *name = layout->names ? layout->names[columns[i]] : "";
        clr_names_add(context, &names,
                      *name ? clr_format(context, "%.40s", name)
                            : clr_column_title(context, layout, columns[i]));
    }
    return clr_names_join(context, names, ", ");
}

static const char *describe_roles(clr_context *context, const clr_csv_layout *layout, clr_indices identifiers)
{
    const char *text = clr_format(context, "%s: %d input%s (%s); labels in %s", layout->path,
                                  layout->feature_count, layout->feature_count == 1 ? "" : "s",
                                  listed(context, layout, layout->features, layout->feature_count),
                                  clr_column_title(context, layout, layout->label));
    if (layout->task >= 0)
        text = clr_format(context, "%s; tasks in %s", text, clr_column_title(context, layout, layout->task));
    if (identifiers.count > 0)
        text = clr_format(context, "%s; left out as identifiers, unless listed in `inputs`: %s", text,
                          listed(context, layout, identifiers.items, identifiers.count));
    return text;
}

void clr_choose_columns(clr_context *context, const clr_value *settings, clr_csv_layout *layout,
                        clr_names *notes)
{
    const clr_value *label = clr_value_get(settings, "label"), *task = clr_value_get(settings, "task");
    const clr_value *ignored = clr_value_get(settings, "ignore"), *inputs = clr_value_get(settings, "inputs");
    bool *taken = CLR_NEW(context, bool, layout->width);
    layout->features = CLR_NEW(context, int, layout->width);
    for (int i = 0; ignored && i < ignored->count; i++)
        take(context, layout, ignored->entries[i].value, taken);
    for (int i = 0; inputs && i < inputs->count; i++) {
        int column = take(context, layout, inputs->entries[i].value, taken);
        layout->features[layout->feature_count++] = column;
    }
    layout->label = label ? take(context, layout, label, taken) : -1;
    layout->task = task ? take(context, layout, task, taken) : usual_task(layout, taken);
    if (layout->task >= 0)
        taken[layout->task] = true;
    if (!label)
        taken[layout->label = usual_label(context, settings, layout, taken)] = true;
    layout->labels_are_text = !holds_numbers(layout, layout->label);
    layout->tasks_are_text = layout->task >= 0 && !holds_numbers(layout, layout->task);
    clr_indices identifiers = {CLR_NEW(context, int32_t, layout->width), 0};
    for (int c = 0; !inputs && c < layout->width; c++) {
        if (!taken[c] && clr_is_identifier(context, layout, c))
            identifiers.items[identifiers.count++] = c;
        else if (!taken[c])
            layout->features[layout->feature_count++] = c;
    }
    if (layout->feature_count == 0)
        CLR_REJECT(context, settings, "%s has no column left for the inputs%s%s", layout->path,
                   identifiers.count ? "; these are identifiers, unless listed in `inputs`: " : "",
                   listed(context, layout, identifiers.items, identifiers.count));
    clr_names_add(context, notes, describe_roles(context, layout, identifiers));
}

typedef struct {
    const char *name;
    int column;
} named_column;

static int by_name(const void *a, const void *b)
{
    const named_column *x = a, *y = b;
    int order = strcmp(x->name, y->name);
    return order ? order : x->column - y->column;
}

static named_column *sorted_columns(clr_context *context, const clr_csv_layout *layout)
{
    named_column *columns = CLR_NEW(context, named_column, layout->width);
    for (int c = 0; c < layout->width; c++)
        columns[c] = (named_column){clr_folded(context, layout->names[c]), c};
    qsort(columns, (size_t)layout->width, sizeof *columns, by_name);
    return columns;
}

/* For each column of the training file, this one's; or -1. */
static int *counterparts(clr_context *context, const clr_csv_layout *train, const clr_csv_layout *layout)
{
    int *found = clr_index_range(context, 0, train->width).items;
    if (!train->names || !layout->names) {
        if (layout->names)
            clr_fail(context, CLR_BAD_INPUT,
                     "%s: has a header, and %s has none to match it with; give both or neither one",
                     layout->path, train->path);
        if (layout->width != train->width)
            clr_fail(context, CLR_BAD_INPUT, "%s: has %d columns, and %s has %d", layout->path, layout->width,
                     train->path, train->width);
        return found;
    }
    const named_column *wanted = sorted_columns(context, train), *here = sorted_columns(context, layout);
    for (int i = 0, j = 0; i < train->width; i++) {
        while (j < layout->width && strcmp(here[j].name, wanted[i].name) < 0)
            j++;
        bool matches = j < layout->width && strcmp(here[j].name, wanted[i].name) == 0;
        found[wanted[i].column] = matches ? here[j++].column : -1;
    }
    return found;
}

void clr_match_columns(clr_context *context, const clr_csv_layout *train, clr_csv_layout *layout)
{
    const int *found = counterparts(context, train, layout);
    layout->labels_are_text = train->labels_are_text;
    layout->tasks_are_text = train->tasks_are_text;
    layout->feature_count = train->feature_count;
    layout->features = CLR_NEW(context, int, train->feature_count);
    layout->task = train->task < 0 ? -1 : found[train->task];
    for (int i = -1; i < train->feature_count; i++) {
        int column = i < 0 ? train->label : train->features[i];
        if (found[column] < 0)
            clr_fail(context, CLR_BAD_INPUT, "%s: lacks %s of %s%s", layout->path,
                     clr_column_title(context, train, column), train->path,
                     i < 0 ? "; examples with no labels cannot be tested on" : "");
        *(i < 0 ? &layout->label : &layout->features[i]) = found[column];
    }
}
