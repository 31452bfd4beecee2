/* A user's table: a row for each example. */
#include "sources/csv/examples.h"

#include <sys/stat.h>

static CLR_TABLE(csv_options, clr_csv_options, CLR_CSV_FIELDS);

/* A header of numbers, such as wavelengths, looks like an example of a class that has no other. */
static void check_first_row(const clr_csv_examples *r, const clr_value *settings, int first)
{
    const clr_dataset *data = r->data;
    const clr_csv_layout *layout = r->layout;
    if (layout->names || clr_value_get(settings, "header") || first > 0 || r->dropped > 0 ||
        !layout->labels_are_text || layout->lists_labels)
        return;
    for (int i = 1; i < data->count; i++)
        if (data->labels[i] == data->labels[0])
            return;
    clr_fail(r->context, CLR_BAD_INPUT,
             "%s:%lld: no other row has the label '%s', so this one may name the columns; set header to true "
             "or false",
             layout->source.path, layout->first_line, r->labels->texts.items[0]);
}

/* An index under any name. Dropped rows leave gaps in one. */
static void refuse_row_numbers(const clr_csv_examples *r)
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
        if (rows == data->count && r->layout->kinds[f] == CLR_NUMBERS)
            clr_fail(r->context, CLR_BAD_INPUT,
                     "%s: %s counts the rows, which gives the answer away where they are sorted; list it in "
                     "`ignore`, name it as the `time` or, if it is meant as an input, list it in `inputs`",
                     r->layout->source.path, clr_column_title(r->context, r->layout, column));
    }
}

/* Returns how many examples it added. */
static int read_file(clr_csv_examples *r, const clr_value *settings, const clr_csv_layout *layout)
{
    int first = r->data->count;
    clr_read_csv_examples(r, layout);
    check_first_row(r, settings, first);
    return r->data->count - first;
}

static int read_other_file(clr_csv_examples *r, const clr_value *settings, const clr_csv_layout *train,
                           const char *path, bool *lacks_tasks)
{
    if (!path)
        return 0;
    struct stat ours, theirs;
    if (stat(path, &ours) == 0 && stat(train->source.path, &theirs) == 0 && ours.st_dev == theirs.st_dev &&
        ours.st_ino == theirs.st_ino)
        clr_fail(r->context, CLR_BAD_INPUT,
                 "%s: is the training file too; give `path` alone, and a part is held out", path);
    clr_csv_layout layout = clr_find_table(r->context, settings, path, &r->data->notes);
    clr_match_columns(r->context, train, &layout);
    if (layout.task < 0 && train->task >= 0 && !lacks_tasks)
        clr_fail(r->context, CLR_BAD_INPUT, "%s: lacks the tasks, %s of %s", path,
                 clr_column_title(r->context, train, train->task), train->source.path);
    if (lacks_tasks)
        *lacks_tasks = layout.task < 0 && train->task >= 0;
    return read_file(r, settings, &layout);
}

static clr_csv_examples *read_first_file(clr_context *context, const clr_value *settings,
                                         const clr_data_access *access, const clr_csv_layout *layout,
                                         clr_dataset *data)
{
    const clr_value *dates = clr_value_get(settings, "dates");
    clr_csv_examples *r = clr_csv_examples_new(context, layout, access, data);
    r->missing = (clr_missing)clr_value_get(settings, "missing")->number;
    r->set_order = dates ? (clr_date_order)dates->number : CLR_ANY_ORDER;
    read_file(r, settings, layout);
    if (!clr_value_get(settings, "inputs") && !layout->source.text)
        refuse_row_numbers(r);
    return r;
}

void clr_read_new_table(clr_context *context, const clr_value *settings, clr_csv_source source,
                        bool has_labels, const clr_data_access *access, clr_dataset *data)
{
    clr_csv_layout train = source.text ? clr_plain_table(context, source)
                                       : clr_find_table(context, settings, source.path, &data->notes);
    clr_choose_columns(context, settings, has_labels, &train);
    clr_csv_examples *r = read_first_file(context, settings, access, &train, data);
    clr_table_form *table = clr_form_of_table(r, settings);
    const clr_value *validation = clr_value_get(settings, "validation_path"),
                    *test = clr_value_get(settings, "test_path");
    data->validation_count = read_other_file(r, settings, &train, validation ? validation->text : NULL, NULL);
    data->test_count =
        read_other_file(r, settings, &train, test ? test->text : NULL, &data->test_lacks_tasks);
    clr_finish_csv_targets(r, &train, (clr_names){0}, clr_case_rule_of(settings));
    clr_encode_inputs(r, &train, table, true);
}

static void load(clr_context *context, const clr_value *settings, const clr_data_access *access,
                 clr_dataset *data)
{
    clr_read_new_table(context, settings, (clr_csv_source){.path = clr_value_get(settings, "path")->text},
                       true, access, data);
}

const clr_source clr_source_csv = {
    {.family = "dataset",
     .name = "csv",
     .summary = "Your own table, with a row for each example",
     .table = csv_options},
    .load = load,
};
