#include "further.h"
#include "label_table.h"

#include <string.h>

enum { FORMAT = 2, MOST_PAD = 10000 };

clr_input_form clr_form_of(const clr_dataset *data)
{
    return (clr_input_form){data->depth,    data->height,   data->width,
                            data->channels, data->features, data->bytes != NULL};
}

static clr_input_form padded(clr_input_form form, int pad)
{
    form.height += 2 * pad;
    form.width += 2 * pad;
    form.features = pad ? form.height * form.width * form.channels : form.features;
    return form;
}

clr_input_form clr_reading_form(const clr_reading *reading)
{
    return padded(reading->form, reading->pad);
}

clr_names clr_reading_columns(const clr_reading *reading)
{
    return reading->columns;
}

bool clr_reading_is_plain(const clr_reading *reading)
{
    return clr_is_plain_table(reading->table);
}

static void archive_form(clr_reading *reading, clr_archive *archive)
{
    clr_input_form *form = &reading->form;
    int *sizes[] = {&form->depth, &form->height, &form->width, &form->channels};
    for (int i = 0; i < CLR_COUNT(sizes); i++)
        CLR_ARCHIVE_WITHIN(archive, *sizes[i], 0, CLR_MOST_FEATURES);
    CLR_ARCHIVE_WITHIN(archive, form->features, 1, CLR_MOST_FEATURES);
    CLR_ARCHIVE_WITHIN(archive, form->are_bytes, 0, 1);
    CLR_ARCHIVE_WITHIN(archive, reading->pad, 0, form->channels && !form->depth ? MOST_PAD : 0);
    double layers = (double)CLR_MAX(form->depth, 1) * form->channels, pads = 2.0 * reading->pad;
    clr_archive_require(archive, form->channels ? layers * form->height * form->width == form->features &&
                                                      layers * (form->height + pads) * (form->width + pads) <=
                                                          CLR_MOST_FEATURES
                                                : !form->depth && !form->height && !form->width);
    CLR_ARCHIVE_WITHIN(archive, reading->range, CLR_ANY_NUMBERS, CLR_UP_TO_255);
}

static void archive_table(clr_context *context, clr_reading *reading, clr_archive *archive)
{
    if (!clr_archive_number(archive, reading->table != NULL, 0, 1))
        return;
    clr_table_form saved = reading->table && !archive->loading ? *reading->table : (clr_table_form){0};
    clr_table_form_archive(context, &saved, reading->form.features, archive);
    clr_archive_require(archive,
                        clr_is_plain_table(&saved) || (!reading->form.channels && !reading->form.are_bytes));
    if (!archive->loading)
        return;
    reading->table = memcpy(CLR_NEW(context, clr_table_form, 1), &saved, sizeof saved);
    for (int i = 0; saved.names && i < saved.input_count; i++)
        clr_names_add(context, &reading->columns, saved.names[saved.inputs[i].column]);
}

const clr_reading *clr_reading_archive(clr_context *context, const clr_reading *reading, clr_archive *archive)
{
    clr_reading r = archive->loading ? (clr_reading){0} : *reading;
    bool knows_later_crop = clr_archive_number(archive, FORMAT, 1, FORMAT) > 1;
    archive_form(&r, archive);
    archive_table(context, &r, archive);
    CLR_ARCHIVE_WITHIN(archive, r.had_channels_first, 0, 1);
    CLR_ARCHIVE_WITHIN(archive, r.was_reshaped, 0, 1);
    r.inputs_key = clr_archive_text(archive, context, r.inputs_key);
    r.labels_key = clr_archive_text(archive, context, r.labels_key);
    CLR_ARCHIVE_WITHIN(archive, r.fitting.stretches, 0, 1);
    CLR_ARCHIVE_WITHIN(archive, r.fitting.is_cubic, 0, 1);
    if (knows_later_crop) {
        CLR_ARCHIVE_WITHIN(archive, r.fitting.later_crop[0], 0, r.form.height);
        CLR_ARCHIVE_WITHIN(archive, r.fitting.later_crop[1], 0, r.form.width);
        CLR_ARCHIVE_WITHIN(archive, r.fitting.rounds_down, 0, 1);
    }
    CLR_ARCHIVE_WITHIN(archive, r.background, CLR_ON_WHITE, CLR_ON_WHAT_SHOWS_IT);
    clr_archive_names(context, &r.classes, CLR_MOST_CLASSES, archive);
    clr_archive_names(context, &r.numbers, CLR_MOST_CLASSES, archive);
    clr_archive_names(context, &r.number_names, CLR_MOST_CLASSES, archive);
    clr_archive_require(archive, r.numbers.count == r.number_names.count);
    CLR_ARCHIVE_WITHIN(archive, r.letter_case, CLR_REFUSE_CASES, CLR_KEEP_CASES);
    CLR_ARCHIVE_WITHIN(archive, r.objective, CLR_CLASS_OBJECTIVE, CLR_OBJECTIVES - 1);
    clr_archive_require(
        archive, (r.objective == CLR_CLASS_OBJECTIVE || r.classes.count > 0) &&
                     (!r.table || r.table->targets.count == 0 || r.table->targets.count == r.classes.count));
    return archive->loading ? memcpy(CLR_NEW(context, clr_reading, 1), &r, sizeof r) : reading;
}

/* With all that it points to. It frees `scope`. */
static const clr_reading *lasting(clr_context *context, clr_context *scope, const clr_reading *reading)
{
    clr_archive saved = {.context = scope};
    clr_reading_archive(scope, reading, &saved);
    reading = clr_reading_archive(context, NULL, &(clr_archive){scope, true, saved.bytes, .size = saved.at});
    clr_context_free(scope);
    return reading;
}

clr_case_rule clr_case_rule_of(const clr_value *settings)
{
    const clr_value *rule = clr_value_get(settings, "letter_case");
    return !rule ? CLR_REFUSE_CASES : strcmp(rule->text, "merge") == 0 ? CLR_MERGE_CASES : CLR_KEEP_CASES;
}

static clr_reading plain_reading(clr_input_form form)
{
    return (clr_reading){form, .inputs_key = "", .labels_key = "", .background = CLR_ON_WHAT_SHOWS_IT,
                         .letter_case = CLR_KEEP_CASES};
}

const clr_reading *clr_reading_of_form(clr_context *context, clr_input_form form)
{
    clr_reading reading = plain_reading(form);
    return lasting(context, clr_context_child(context), &reading);
}

const clr_reading *clr_reading_of_columns(clr_context *context, clr_names columns)
{
    clr_context *scope = clr_context_child(context);
    clr_table_form table = {columns.count,
                            columns.items,
                            .separator = ',',
                            .missing = CLR_MISSING_IS_MEAN,
                            .label = -1,
                            .task = -1,
                            .time = -1,
                            .inputs = CLR_NEW(scope, clr_table_input, columns.count),
                            .input_count = columns.count};
    for (int i = 0; i < columns.count; i++)
        table.inputs[i] = (clr_table_input){i, CLR_NUMBERS, .first = i, .width = 1};
    clr_reading reading = plain_reading((clr_input_form){.features = columns.count});
    reading.table = &table;
    return lasting(context, scope, &reading);
}

static clr_value_range range_of(const clr_dataset *data)
{
    float highest = 0;
    for (int i = 0; i < data->train.count; i++) {
        const float *values = clr_example_at(data, data->train.items[i]);
        for (int f = 0; f < data->features; f++) {
            if (values[f] < 0 || values[f] > UINT8_MAX)
                return CLR_ANY_NUMBERS;
            highest = CLR_MAX(highest, values[f]);
        }
    }
    return highest <= 1 ? CLR_UP_TO_ONE : CLR_UP_TO_255;
}

static bool is_set_to(const clr_dataset *data, const char *key, const char *text)
{
    const clr_value *setting = clr_value_get(data->settings, key);
    return setting && strcmp(setting->text, text) == 0;
}

static const char *text_of(const clr_dataset *data, const char *key)
{
    const clr_value *setting = clr_value_get(data->settings, key);
    return setting ? setting->text : "";
}

static clr_reading first_reading(clr_context *scope, const clr_dataset *data)
{
    const clr_value *pad = clr_value_get(data->settings, "pad");
    clr_reading r = plain_reading(padded(clr_form_of(data), pad ? -(int)pad->number : 0));
    r.pad = pad ? (int)pad->number : 0;
    r.range = data->floats && !data->table ? range_of(data) : CLR_ANY_NUMBERS;
    r.had_channels_first = data->had_channels_first;
    r.was_reshaped = clr_value_get(data->settings, "shape") && !is_set_to(data, "name", "synthetic");
    r.inputs_key = text_of(data, "x");
    r.labels_key = text_of(data, "y");
    r.fitting = data->fitting;
    if (clr_value_get(data->settings, "background"))
        r.background = is_set_to(data, "background", "black") ? CLR_ON_BLACK : CLR_ON_WHITE;
    if (data->settings)
        r.letter_case = clr_case_rule_of(data->settings);
    clr_names all = data->number_names;
    for (int i = 0; data->class_numbers && i < (all.count ? all.count : data->classes); i++) {
        clr_names_add(scope, &r.numbers, clr_format(scope, "%d", all.count ? i : data->class_numbers[i]));
        clr_names_add(scope, &r.number_names, all.count ? all.items[i] : data->class_names[i]);
    }
    return r;
}

/* Categories have their places in the order that they are learnt, so those of the first tasks come first. */
static const clr_table_form *table_so_far(clr_context *scope, const clr_dataset *data, clr_indices learnt)
{
    clr_table_form *table = clr_table_form_copy(scope, data->table);
    for (clr_table_input *input = table->inputs; input < table->inputs + table->input_count; input++) {
        int count = 0;
        for (int i = 0; i < learnt.count && count < input->categories.count; i++)
            count = CLR_MAX(count, clr_category_of(data, input, learnt.items[i]) + 1);
        input->categories.count = count;
    }
    return table;
}

static clr_names all_classes(clr_context *scope, clr_names before, const clr_dataset *data)
{
    clr_label_table *classes = clr_label_table_new(scope);
    for (int c = 0; c < before.count + data->classes; c++)
        clr_label_id(classes, c < before.count ? before.items[c] : data->class_names[c - before.count]);
    return classes->texts;
}

const clr_reading *clr_reading_of(clr_context *context, const clr_dataset *data, const clr_indices *learnt)
{
    clr_context *scope = clr_context_child(context);
    const clr_reading *earlier = data->further ? data->further->reading : NULL;
    clr_reading r = earlier ? *earlier : first_reading(scope, data);
    if (data->table)
        r.table = data->further ? data->table : table_so_far(scope, data, learnt ? *learnt : data->train);
    r.objective = data->objective;
    r.classes = all_classes(scope, r.classes, data);
    return lasting(context, scope, &r);
}

const clr_reading *clr_reading_with_classes(clr_context *context, const clr_reading *reading,
                                            const clr_dataset *data)
{
    clr_context *scope = clr_context_child(context);
    clr_reading r = *reading;
    r.objective = data->objective;
    r.classes = all_classes(scope, r.classes, data);
    return lasting(context, scope, &r);
}
