/* Reads resolved settings into the structs that option tables describe. */
#include "options/resolve.h"

static clr_integers bind_integers(clr_context *context, const clr_value *list)
{
    int *items = CLR_NEW(context, int, list->count);
    for (int i = 0; i < list->count; i++)
        items[i] = (int)list->entries[i].value->number;
    return (clr_integers){list->count, items};
}

static clr_reals bind_reals(clr_context *context, const clr_value *list)
{
    double *items = CLR_NEW(context, double, list->count);
    for (int i = 0; i < list->count; i++)
        items[i] = list->entries[i].value->number;
    return (clr_reals){list->count, items};
}

static clr_sequence bind_sequence(clr_context *context, const clr_field *field, const clr_value *list)
{
    clr_list_item *items = CLR_NEW(context, clr_list_item, list->count);
    for (int i = 0; i < list->count; i++) {
        const clr_value *setting = list->entries[i].value;
        const clr_component *type = clr_component_of(&(clr_family){.members = field->members}, setting);
        items[i] = (clr_list_item){type, clr_bind(context, type->table, setting), setting};
    }
    return (clr_sequence){list->count, items};
}

static void bind_field(clr_context *context, const clr_field *field, const clr_value *value, void *member)
{
    switch (field->kind) {
    case CLR_FIELD_INTEGER:
    case CLR_FIELD_CHOICE:
        *(int *)member = (int)value->number;
        break;
    case CLR_FIELD_REAL:
    case CLR_FIELD_BYTES:
        *(double *)member = value->number;
        break;
    case CLR_FIELD_FLAG:
        *(bool *)member = value->number != 0;
        break;
    case CLR_FIELD_INTEGERS:
        *(clr_integers *)member = bind_integers(context, value);
        break;
    case CLR_FIELD_REALS:
        *(clr_reals *)member = bind_reals(context, value);
        break;
    case CLR_FIELD_SEQUENCE:
        *(clr_sequence *)member = bind_sequence(context, field, value);
        break;
    case CLR_FIELD_TEXT:
    case CLR_FIELD_PATH:
        *(const char **)member = value->text;
        break;
    default:
        *(const clr_value **)member = value;
    }
}

void *clr_bind(clr_context *context, clr_table *table, const clr_value *settings)
{
    if (!table)
        return NULL;
    const clr_field *end = table();
    while (end->kind != CLR_FIELD_END)
        end++;
    char *bound = clr_alloc(context, 1, end->offset);
    for (const clr_field *field = table(); field != end; field++) {
        const clr_value *value = clr_value_get(settings, field->name);
        if (value && clr_is_option(field))
            bind_field(context, field, value, bound + field->offset);
    }
    return bound;
}

const clr_component *clr_component_of(const clr_family *family, const clr_value *settings)
{
    return clr_family_find(family,
                           (settings->type == CLR_MAP ? clr_value_get(settings, "name") : settings)->text);
}

const clr_value *clr_setting_at(clr_context *context, const clr_value *settings, const char *path)
{
    clr_names keys = clr_names_split(context, path, ".");
    for (int i = 0; i < keys.count; i++)
        settings = clr_value_get(settings, keys.items[i]);
    return settings;
}

int clr_stack_size(const clr_value *stack)
{
    return stack->type == CLR_LIST ? stack->count : 1;
}

const clr_value *clr_stack_member(const clr_value *stack, int index)
{
    return stack->type == CLR_LIST ? stack->entries[index].value : stack;
}

const clr_value *clr_stack_with(clr_context *context, const clr_value *stack, int index,
                                const clr_value *member)
{
    if (stack->type != CLR_LIST)
        return member;
    clr_value *copy = clr_value_new(context, CLR_LIST, stack->origin);
    copy->path = stack->path;
    for (int i = 0; i < stack->count; i++)
        clr_value_add(context, copy, NULL, i == index ? member : stack->entries[i].value);
    return copy;
}
