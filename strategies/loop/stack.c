#include "loop/stack.h"

#define BUILT_IN(STRATEGY) STRATEGY(naive) STRATEGY(joint) STRATEGY(replay) STRATEGY(agem) STRATEGY(icarl)
#define DECLARE(name) extern const clr_strategy clr_strategy_##name;
#define LIST(name) &clr_strategy_##name.component,
BUILT_IN(DECLARE)

const clr_family clr_strategies = {"strategy", "strategies", NULL,
                                   (const clr_component *const[]){BUILT_IN(LIST) NULL}};

static const clr_strategy *strategy_of(const clr_registry *registry, const clr_value *settings)
{
    return (const clr_strategy *)clr_component_of(clr_registry_family(registry, "strategy"), settings);
}

static const char *shared_role(const clr_strategy *a, const clr_strategy *b)
{
    if (a->training_set && b->training_set)
        return "choose the training set";
    if (a->criterion && b->criterion)
        return "define the base loss";
    if (a->project && b->project)
        return "project the gradient";
    return a->predict && b->predict ? "make the predictions" : NULL;
}

void clr_stack_check(clr_context *context, const clr_registry *registry, const clr_value *settings)
{
    for (int i = 0; i < clr_stack_size(settings); i++) {
        for (int j = 0; j < i; j++) {
            const clr_strategy *first = strategy_of(registry, clr_stack_member(settings, j));
            const clr_strategy *second = strategy_of(registry, clr_stack_member(settings, i));
            const char *role = shared_role(first, second);
            if (role)
                CLR_REJECT(context, settings, "%s and %s cannot be stacked: both %s", first->component.name,
                           second->component.name, role);
        }
    }
}

clr_stack clr_stack_new(clr_feed *feed, const clr_registry *registry, const clr_value *settings,
                        clr_feature_source features)
{
    clr_context *context = feed->engine->context;
    clr_stack stack = {.count = clr_stack_size(settings)};
    stack.entries = CLR_NEW(context, clr_stack_entry, stack.count);
    for (int i = 0; i < stack.count; i++) {
        const clr_value *member = clr_stack_member(settings, i);
        const clr_strategy *hooks = strategy_of(registry, member);
        char *self = clr_bind(context, hooks->component.table, member);
        stack.entries[i] = (clr_stack_entry){hooks, (clr_self *)self};
        stack.trains_once |= hooks->trains_once;
        for (const clr_field *field = hooks->component.table(); field->kind != CLR_FIELD_END; field++) {
            if (field->table != clr_buffer_options)
                continue;
            clr_buffer *buffer = clr_buffer_new(
                feed, clr_format(context, "%s.%s", hooks->component.name, field->name),
                clr_value_get(member, field->name), clr_registry_family(registry, "selector"), features);
            *(clr_buffer **)(self + field->offset) = buffer;
            CLR_RESERVE(context, stack.buffers, stack.buffer_capacity, stack.buffer_count + 1);
            stack.buffers[stack.buffer_count++] = buffer;
        }
    }
    return stack;
}

void clr_stack_offer(const clr_stack *stack, int moment, const clr_batch *offer)
{
    for (int i = 0; i < stack->buffer_count; i++)
        if (stack->buffers[i]->settings->update == moment)
            clr_buffer_update(stack->buffers[i], offer);
}
