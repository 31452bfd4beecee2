/* The STATE fields that hold memory: tensors, and arrays. */
#include "learner.h"

#include <string.h>

static void *with_place(clr_context *context, const char *function, void *items, int *count, int *capacity,
                        int index, size_t size)
{
    if (index < 0 || index >= CLR_LONGEST_ARRAY)
        clr_fail(context, CLR_FAILED, "%s: an index is from 0 to %d, not %d", function, CLR_LONGEST_ARRAY - 1,
                 index);
    if (index < *count)
        return items;
    items = clr_reserve(context, items, capacity, index + 1, size);
    memset((char *)items + (size_t)*count * size, 0, (size_t)(index + 1 - *count) * size);
    *count = index + 1;
    return items;
}

static clr_tensor **place_in(clr_context *context, const char *function, clr_tensors *array, int index)
{
    array->items = with_place(context, function, array->items, &array->count, &array->capacity, index,
                              sizeof(clr_tensor *));
    return &array->items[index];
}

void clr_keep_at(clr_tensors *array, int index, const clr_tensor *x)
{
    CLR_REQUIRE_TENSORS(x);
    clr_keep(place_in(x->engine->context, __func__, array, index), x);
}

void clr_accumulate_at(clr_tensors *array, int index, const clr_tensor *x)
{
    CLR_REQUIRE_TENSORS(x);
    clr_accumulate(place_in(x->engine->context, __func__, array, index), x);
}

clr_tensor *clr_kept_at(const clr_tensors *array, int index)
{
    return index >= 0 && index < array->count ? array->items[index] : NULL;
}

static double *number_in(clr_context *context, clr_numbers *array, int index)
{
    array->items = with_place(context, "clr_set_number", array->items, &array->count, &array->capacity, index,
                              sizeof(double));
    return &array->items[index];
}

void clr_set_number(clr_task *task, clr_numbers *array, int index, double value)
{
    clr_context *context = task->learner->engine->context;
    if (task->learner->phase >= CLR_AT_PREDICT)
        clr_fail(context, CLR_FAILED, "clr_set_number: a test may change no field");
    *number_in(context, array, index) = value;
}

double clr_number_at(const clr_numbers *array, int index)
{
    return index >= 0 && index < array->count ? array->items[index] : 0;
}

int clr_int_at(const clr_numbers *array, int index)
{
    double number = clr_number_at(array, index);
    return number >= 0 && number <= 1 << 30 ? (int)number : 0;
}

clr_tensor *clr_refitted(const clr_tensor *x, int rows, int cols)
{
    clr_tensor *fitted = clr_full(x, rows, cols, 0);
    CLR_LAUNCH(x->engine, copy, {CLR_MIN(rows, x->rows), CLR_MIN(cols, x->cols), 0},
               .x = {x->data, x->cols, 1}, .scale = 1, .out = fitted->data, .out_step = cols);
    return fitted;
}

void clr_pad(clr_tensor **kept, int rows, int cols)
{
    const clr_tensor *x = *kept;
    if (!x || (rows == x->rows && cols == x->cols))
        return;
    if (rows < x->rows || cols < x->cols)
        clr_fail(x->engine->context, CLR_FAILED, "clr_pad: the shape [%d, %d] cannot be padded to [%d, %d]",
                 x->rows, x->cols, rows, cols);
    clr_scope *scope = clr_scope_begin(x);
    clr_keep(kept, clr_refitted(x, rows, cols));
    clr_scope_clear(scope);
}

clr_tensors clr_tensors_of(const clr_stack_entry *entry, const clr_field *field)
{
    void *member = (char *)entry->self + field->offset;
    return field->kind == CLR_FIELD_TENSORS_STATE  ? *(clr_tensors *)member
           : field->kind == CLR_FIELD_TENSOR_STATE ? (clr_tensors){1, 1, member}
                                                   : (clr_tensors){0};
}

int64_t clr_state_bytes(const clr_learner *learner)
{
    const clr_network *network = learner->network;
    int64_t values = 0, numbers = 0;
    for (int s = network->model_slices; s < network->backbone.count + network->first_head; s++)
        values += (int64_t)network->all.slices[s].rows * network->all.slices[s].cols;
    for (int i = 0; i < learner->own_count; i++)
        values += clr_size(learner->own[i].weights);
    CLR_EACH_FIELD(entry, field, &learner->stack) {
        clr_tensors tensors = clr_tensors_of(entry, field);
        for (int i = 0; i < tensors.count; i++)
            values += tensors.items[i] ? clr_size(tensors.items[i]) : 0;
        if (field->kind == CLR_FIELD_NUMBERS_STATE)
            numbers += ((const clr_numbers *)((char *)entry->self + field->offset))->count;
    }
    return values * (int64_t)sizeof(float) + numbers * (int64_t)sizeof(double);
}

/* Whose weights it is a copy of: -1 for nobody's, 0 for the run's, and from 1 for own weights'. */
static void archive_tensor(clr_learner *learner, clr_archive *archive, clr_tensor **kept)
{
    clr_archive_kept(archive, learner->engine, kept);
    if (!*kept || !clr_archive_has(archive, 2))
        return;
    int whose = (*kept)->flat.original == learner->weights ? 0 : -1;
    for (int i = 0; i < learner->own_count; i++)
        whose = (*kept)->flat.original == learner->own[i].weights ? i + 1 : whose;
    CLR_ARCHIVE_WITHIN(archive, whose, -1, learner->own_count);
    (*kept)->flat.original = whose < 0    ? NULL
                             : whose == 0 ? learner->weights
                                          : learner->own[whose - 1].weights;
}

static int archive_length(clr_archive *archive, int count)
{
    return (int)clr_archive_number(archive, count, 0,
                                   archive->loading
                                       ? (long long)CLR_MIN(archive->size / 8, (size_t)CLR_LONGEST_ARRAY)
                                       : CLR_LONGEST_ARRAY);
}

static void archive_field(clr_learner *learner, clr_archive *archive, void *self, const clr_field *field)
{
    clr_context *context = learner->engine->context;
    void *member = (char *)self + field->offset;
    if (field->kind == CLR_FIELD_STATE) {
        clr_archive_bytes(archive, member, field->size);
    } else if (field->kind == CLR_FIELD_TENSOR_STATE) {
        archive_tensor(learner, archive, member);
    } else if (field->kind == CLR_FIELD_TENSORS_STATE) {
        clr_tensors *array = member;
        int count = archive_length(archive, array->count);
        for (int i = 0; i < count; i++)
            archive_tensor(learner, archive, place_in(context, "loading", array, i));
        array->count = count;
    } else if (field->kind == CLR_FIELD_NUMBERS_STATE) {
        clr_numbers *array = member;
        int count = archive_length(archive, array->count);
        for (int i = 0; i < count; i++)
            CLR_ARCHIVE(archive, *number_in(context, array, i));
        array->count = count;
    }
}

/* What a field is saved as: its size in bytes, or below 0 its kind; 0 if it is not saved. */
static long long stored_type(const clr_field *field)
{
    return field->kind == CLR_FIELD_STATE           ? (long long)field->size
           : field->kind == CLR_FIELD_TENSOR_STATE  ? -1
           : field->kind == CLR_FIELD_TENSORS_STATE ? -2
           : field->kind == CLR_FIELD_NUMBERS_STATE ? -3
                                                    : 0;
}

static void save_by_name(clr_learner *learner, clr_archive *archive, const clr_stack_entry *entry)
{
    for (const clr_field *field = entry->hooks->component.table(); field->kind != CLR_FIELD_END; field++) {
        if (stored_type(field) == 0)
            continue;
        clr_archive_match(archive, stored_type(field));
        clr_archive_text(archive, NULL, field->name);
        archive_field(learner, archive, entry->self, field);
    }
    clr_archive_match(archive, 0);
}

/* A field that the strategy has gained since stays as `setup` left it. */
static void load_by_name(clr_learner *learner, clr_archive *archive, const clr_stack_entry *entry)
{
    for (long long type; (type = clr_archive_number(archive, 0, -3, INT32_MAX)) != 0;) {
        const char *name = clr_archive_text(archive, archive->context, NULL);
        const clr_field *field = entry->hooks->component.table();
        while (field->kind != CLR_FIELD_END && (stored_type(field) != type || strcmp(field->name, name) != 0))
            field++;
        if (field->kind == CLR_FIELD_END)
            clr_fail(archive->context, CLR_BAD_INPUT,
                     "it holds the field '%.100s' of %s, which the strategy no longer has with that type",
                     name, entry->hooks->component.name);
        archive_field(learner, archive, entry->self, field);
    }
}

/* A learner outlives the code that made it, so its fields have their names. A checkpoint's key settles them.
 */
void clr_archive_state(clr_learner *learner, clr_archive *archive)
{
    const clr_stack *stack = &learner->stack;
    if (learner->feed->stream->is_open) {
        for (int i = 0; i < stack->count; i++)
            (archive->loading ? load_by_name : save_by_name)(learner, archive, &stack->entries[i]);
        return;
    }
    CLR_EACH_FIELD(entry, field, stack)
        archive_field(learner, archive, entry->self, field);
}
