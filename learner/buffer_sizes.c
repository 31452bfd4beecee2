/* Buffers in which every group needs a place. */
#include "options/scalar.h"
#include "stack.h"

static const char *const group_nouns[] = {[CLR_BY_NONE] = "groups",
                                          [CLR_BY_CLASS] = "classes",
                                          [CLR_BY_TASK] = "tasks",
                                          [CLR_BY_TASK_CLASS] = "classes, counted for each task"};

static const clr_value *fitting_buffer(clr_context *context, const clr_field *field, const clr_value *buffer,
                                       const clr_stream *stream)
{
    const struct clr_buffer_settings *settings = clr_bind(context, clr_buffer_options, buffer);
    const clr_value *size = clr_value_get(buffer, "size");
    long long groups = clr_count_final_groups(settings, stream), wanted = groups * field->per_group;
    if (size->is_default && settings->size < wanted) {
        clr_value *larger = clr_resolve_scalar(
            context, &(clr_field){.kind = CLR_FIELD_INTEGER},
            clr_value_text(context, clr_format(context, "%lld", wanted), size->origin), size->path);
        larger->path = size->path;
        return clr_value_with(context, buffer, "size", larger);
    }
    /* A size of 0 asks for the method without this buffer. */
    if (settings->size > 0 && settings->size < groups)
        CLR_REJECT(context, size,
                   "%d places cannot serve %lld %s: the later ones would get none. Set it to at least %lld",
                   settings->size, groups, group_nouns[settings->group_by], groups);
    return buffer;
}

const clr_value *clr_with_fitting_buffers(clr_context *context, const clr_registry *registry,
                                          const clr_value *settings, const clr_stream *stream)
{
    const clr_value *stack = clr_value_get(settings, "strategy");
    for (int i = 0; i < clr_stack_size(stack); i++) {
        const clr_value *member = clr_stack_member(stack, i);
        const clr_field *field = clr_strategy_of(registry, member)->component.table();
        for (; field->kind != CLR_FIELD_END; field++) {
            if (field->table != clr_buffer_options || !field->every_group)
                continue;
            const clr_value *buffer = clr_value_get(member, field->name),
                            *fitting = fitting_buffer(context, field, buffer, stream);
            if (fitting == buffer)
                continue;
            member = clr_value_with(context, member, field->name, fitting);
            stack = clr_stack_with(context, stack, i, member);
            settings = clr_value_with(context, settings, "strategy", stack);
        }
    }
    return settings;
}
