/* A table of further data, whose columns are read as those of an earlier one were. */
#include "further.h"
#include "sources/csv/examples.h"

#include <string.h>

/* For a learner of arrays or images: a column of numbers for each value. */
static clr_table_form *table_of_numbers(clr_context *context, const clr_further *further)
{
    int count = further->reading->form.features;
    if (count > CLR_MOST_COLUMNS)
        clr_fail(context, CLR_BAD_INPUT,
                 "%s: is no array or image, and the learner's examples are too large for a table",
                 further->given.path);
    clr_table_form *table = CLR_NEW(context, clr_table_form, 1);
    *table = (clr_table_form){count,
                              .separator = ',',
                              .label = -1,
                              .task = -1,
                              .time = -1,
                              .inputs = CLR_NEW(context, clr_table_input, count),
                              .input_count = count};
    for (int i = 0; i < count; i++)
        table->inputs[i] = (clr_table_input){i, CLR_NUMBERS, .first = i, .width = 1};
    return table;
}

/* With no names to go by, a file has all of the earlier columns or just the inputs, in their order. With a
 * header it may have a label and identifiers beside those. Sets the layout's label if it finds one so. */
static int *columns_by_position(clr_context *context, const clr_table_form *table, clr_csv_layout *layout)
{
    int *found = clr_index_range(context, 0, table->width).items;
    if (layout->width == table->width)
        return found;
    memset(found, -1, (size_t)table->width * sizeof *found);
    bool *is_input = CLR_NEW(context, bool, table->width);
    for (int i = 0; i < table->input_count; i++)
        is_input[table->inputs[i].column] = true;
    int count = 0;
    for (int c = 0, own = 0; c < layout->width; c++) {
        bool may_be_other = layout->names && layout->width > table->input_count;
        if (may_be_other && layout->label < 0 && clr_is_label_name(layout->names[c])) {
            layout->label = c;
        } else if (!may_be_other || !clr_is_identifier(context, layout, c)) {
            while (own < table->width && !is_input[own])
                own++;
            if (own < table->width)
                found[own++] = c;
            count++;
        }
    }
    if (count != table->input_count)
        clr_fail(context, CLR_BAD_INPUT, "%s: has %d columns, and the learner takes %d, by position%s",
                 layout->source.path, layout->width, table->input_count,
                 table->names ? ", if there is no header"
                 : table->width > table->input_count
                     ? clr_format(context, ", or all %d of the table that it learnt", table->width)
                     : "; labels may be in another, if a header calls it label");
    return found;
}

static void require_inputs(clr_context *context, const clr_table_form *table, const clr_csv_layout *layout)
{
    clr_indices lacking = {CLR_NEW(context, int32_t, table->input_count), 0};
    for (int i = 0; i < table->input_count; i++)
        if (layout->features[i] < 0)
            lacking.items[lacking.count++] = table->inputs[i].column;
    if (lacking.count > 0)
        clr_fail(context, CLR_BAD_INPUT,
                 "%s: lacks the column%s %s, which the learner needs. Its columns are %s",
                 layout->source.path, lacking.count > 1 ? "s" : "",
                 clr_list_columns(context, &(clr_csv_layout){.names = table->names}, lacking),
                 clr_list_columns(context, layout, clr_index_range(context, 0, layout->width)));
}

static void find_labels(clr_context *context, const clr_further_data *given, const clr_table_form *table,
                        const int *found, clr_csv_layout *layout)
{
    if (table->label >= 0 && found[table->label] >= 0)
        layout->label = found[table->label];
    bool *is_known = CLR_NEW(context, bool, layout->width);
    for (int c = 0; c < table->width; c++)
        if (found[c] >= 0)
            is_known[found[c]] = true;
    for (int c = 0; layout->label < 0 && table->label < 0 && layout->names && c < layout->width; c++)
        layout->label = !is_known[c] && clr_is_label_name(layout->names[c]) ? c : -1;
    if (layout->label < 0)
        clr_fail(context, clr_lack_of_labels(given), "%s: lacks the labels, which learning needs: %s",
                 layout->source.path,
                 table->label < 0
                     ? "a column called label"
                     : clr_column_title(context, &(clr_csv_layout){.names = table->names}, table->label));
    layout->labels_are_text = table->labels_are_text || !clr_column_holds_numbers(layout, layout->label);
}

/* In the columns that they were in or, for a learner that has read none, in those of their names. Says
 * whether they have a column each. */
static bool find_targets(clr_context *context, const clr_further *further, const clr_table_form *table,
                         const int *found, clr_csv_layout *layout)
{
    clr_names names = further->reading->classes;
    layout->targets = (clr_indices){CLR_NEW(context, int32_t, names.count), 0};
    if (further->reading->objective == CLR_CLASS_OBJECTIVE || table->label >= 0)
        return false;
    const int *named = layout->names ? clr_find_columns(context, names.items, names.count, layout) : NULL;
    for (int k = 0; k < names.count; k++) {
        int column = table->targets.count ? found[table->targets.items[k]] : named ? named[k] : -1;
        if (column < 0 && names.count == 1 && table->targets.count == 0)
            return false;
        if (column < 0)
            clr_fail(context, clr_lack_of_labels(&further->given),
                     "%s: lacks the target '%s', which learning needs; a column of empty cells will do",
                     layout->source.path, names.items[k]);
        layout->targets.items[layout->targets.count++] = column;
    }
    return true;
}

static void match(clr_context *context, const clr_further *further, const clr_table_form *table,
                  clr_csv_layout *layout, clr_dataset *data)
{
    const clr_further_data *given = &further->given;
    layout->is_further = true;
    layout->label = layout->task = layout->time = -1;
    const int *found = table->names && layout->names
                           ? clr_find_columns(context, table->names, table->width, layout)
                           : columns_by_position(context, table, layout);
    if (table->names && !layout->names)
        CLR_NOTE(context, data, "%s: has no header, so its columns are taken in the order that was learnt",
                 given->path);
    layout->feature_count = table->input_count;
    layout->features = CLR_NEW(context, int, table->input_count);
    layout->kinds = CLR_NEW(context, clr_input_kind, table->input_count);
    for (int i = 0; i < table->input_count; i++) {
        layout->features[i] = found[table->inputs[i].column];
        layout->kinds[i] = table->inputs[i].kind;
    }
    require_inputs(context, table, layout);
    if (clr_reads_labels(given) && !find_targets(context, further, table, found, layout))
        find_labels(context, given, table, found, layout);
    else
        layout->label = -1;
    clr_take_label_for(data->objective, layout);
    if (!given->is_to_be_learnt || table->time < 0)
        return;
    layout->time = found[table->time];
    layout->times_are_text = layout->time >= 0 && !clr_column_holds_numbers(layout, layout->time);
    if (layout->time < 0)
        CLR_NOTE(context, data, "%s: lacks the times, %s, so its rows are learnt as they come", given->path,
                 clr_column_title(context, &(clr_csv_layout){.names = table->names}, table->time));
}

static void recall(clr_csv_examples *r, const clr_table_form *table, const clr_further_data *given)
{
    bool drops = table->missing == CLR_MISSING_DROPS_ROW && given->is_to_be_learnt && clr_reads_labels(given);
    r->missing = drops || table->missing == CLR_MISSING_IS_ZERO ? table->missing : CLR_MISSING_IS_MEAN;
    r->earlier = table;
    r->columns[table->input_count].order = table->time_order;
    for (int i = 0; i < table->input_count; i++) {
        clr_names known = table->inputs[i].categories;
        r->columns[i].order = table->inputs[i].order;
        for (int c = 0; c < known.count; c++)
            if (clr_label_id(r->columns[i].texts, known.items[c]) != c)
                clr_fail(r->context, CLR_BAD_INPUT,
                         "the learner is damaged: it has the category '%.80s' twice", known.items[c]);
    }
}

/* What this file shows counts from now on, where earlier ones showed nothing. */
static void remember(const clr_csv_examples *r, clr_table_form *table)
{
    if (!table->decimal && table->separator == r->layout->separator)
        table->decimal = r->marks.mark;
    table->time_order = table->time_order ? table->time_order : r->columns[table->input_count].order;
    for (int i = 0; i < table->input_count; i++) {
        table->inputs[i].order = table->inputs[i].order ? table->inputs[i].order : r->columns[i].order;
        if (r->columns[i].has_unread_text)
            CLR_NOTE(r->context, r->data,
                     "%s: %s was empty when it was first learnt, so its text is left out",
                     r->layout->source.path, clr_column_title(r->context, r->layout, r->layout->features[i]));
    }
}

static clr_csv_source source_of(const clr_further_data *given)
{
    return (clr_csv_source){given->path, given->text, given->text_size};
}

static void set_choice(clr_context *context, clr_value *settings, const char *key, int index)
{
    clr_value *choice = clr_value_new(context, CLR_LITERAL, settings->origin);
    choice->number = index;
    clr_value_add(context, settings, key, choice);
}

static void read_first_table(clr_context *context, const clr_further_data *given, clr_dataset *data)
{
    clr_origin origin = {given->path, 0};
    clr_value *settings = clr_value_new(context, CLR_MAP, origin),
              *categories = clr_value_new(context, CLR_LIST, origin);
    settings->path = "";
    set_choice(context, settings, "separator", 0);
    set_choice(context, settings, "decimal", 0);
    set_choice(context, settings, "missing", CLR_MISSING_IS_MEAN);
    for (int i = 0; i < given->categories.count; i++) {
        clr_value *name = clr_value_text(context, given->categories.items[i], origin);
        name->path = "categories";
        clr_value_add(context, categories, NULL, name);
    }
    clr_value_add(context, settings, "categories", categories);
    clr_read_new_table(context, settings, source_of(given), !clr_has_labels_apart(given), given->access,
                       data);
    data->tasks = NULL;
}

void clr_read_further_table(clr_context *context, const clr_further *further, clr_dataset *data)
{
    const clr_further_data *given = &further->given;
    if (!further->reading) {
        read_first_table(context, given, data);
        return;
    }
    const clr_table_form *known = further->reading->table;
    clr_table_form *table = known ? clr_table_form_copy(context, known) : table_of_numbers(context, further);
    clr_csv_layout layout = given->text ? clr_plain_table(context, source_of(given))
                                        : clr_find_known_table(context, table, given->path);
    match(context, further, table, &layout, data);
    data->table = table;
    clr_csv_examples *r = clr_csv_examples_new(context, &layout, given->access, data);
    recall(r, table, given);
    clr_read_csv_examples(r, &layout);
    remember(r, table);
    clr_finish_csv_targets(r, &layout, further->reading->classes, further->reading->letter_case);
    clr_encode_inputs(r, &layout, table, given->is_to_be_learnt);
    data->table = known ? table : NULL;
    if (!known)
        clr_require_plain_rows(context, further);
}
