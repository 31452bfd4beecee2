/* The strategies of one run, with their fields and buffers. */
#ifndef CLR_LEARNER_STACK_H
#define CLR_LEARNER_STACK_H

#include "buffer.h"

#include <clr/strategy.h>

typedef struct {
    const clr_strategy *hooks;
    clr_self *self;
    char *initial; /* a copy of *self from before any hook, and then with the own weights that `setup` made */
    bool *hooked;  /* [sites]: where its `site` hook is called; or NULL */
} clr_stack_entry;

typedef struct {
    clr_stack_entry *entries;
    int count;
    clr_buffer **buffers;
    int buffer_count, buffer_capacity;
    const clr_stack_entry *forwarder; /* the one with a `forward` hook, or NULL */
    bool trains_once, chooses_set;
    /* What that hook has been seen to return in place of the network's own. */
    bool has_own_features, has_own_logits;
    const clr_tensor *plain_features; /* what clr_pass_body last gave it, if clr_body would give the same */
} clr_stack;

extern const clr_family clr_strategies, clr_selectors;

static inline bool clr_serves(const clr_strategy *strategy, int setting)
{
    return !strategy->settings || strategy->settings & setting;
}

const clr_strategy *clr_strategy_of(const clr_registry *registry, const clr_value *member);
/* Refuses resolved settings if two strategies share an exclusive hook, or one cannot serve the setting. */
void clr_stack_check(clr_context *context, const clr_registry *registry, const clr_value *settings);
void clr_check_for_blur(clr_context *context, const clr_registry *registry, const clr_value *settings);
/* The settings, in which buffers that need a place for every group have one. A default size may grow; any
 * other that is too small is refused. */
const clr_value *clr_with_fitting_buffers(clr_context *context, const clr_registry *registry,
                                          const clr_value *settings, const clr_stream *stream);
clr_stack clr_stack_new(clr_feed *feed, const clr_registry *registry, const clr_value *settings,
                        clr_feature_source features);
/* Offers examples to the buffers whose `update` option is `moment`. */
void clr_stack_offer(const clr_stack *stack, int moment, const clr_batch *offer);
/* After hooks. Fails if an option has changed, if own weights have not been made, or if a tensor field holds
 * a result, which is about to die, and not a kept copy. */
void clr_stack_check_fields(const clr_stack *stack, clr_context *context);
/* The places of a field's tensors. There are none if it is of another kind. */
clr_tensors clr_tensors_of(const clr_stack_entry *entry, const clr_field *field);

/* A loop over every field of every entry. */
#define CLR_EACH_FIELD(entry, field, stack)                                                          \
    for (const clr_stack_entry *entry = (stack)->entries; entry < (stack)->entries + (stack)->count; \
         entry++)                                                                                    \
        for (const clr_field *field = entry->hooks->component.table(); field->kind != CLR_FIELD_END; field++)

/* A loop over the entries that have the hook. */
#define CLR_EACH_WITH(hook, entry, stack)                                                            \
    for (const clr_stack_entry *entry = (stack)->entries; entry < (stack)->entries + (stack)->count; \
         entry++)                                                                                    \
        if (entry->hooks->hook)

/* Runs `statement`, whose errors then name the entry and its hook. That may be within another's hook. */
#define CLR_CALL(learner, entry, hook, statement)                                         \
    do {                                                                                  \
        clr_context *context_ = (learner)->engine->context;                               \
        const char *outer_hook_ = NULL, *outer_ = clr_noted_hook(context_, &outer_hook_); \
        clr_enter_hook(context_, (entry)->hooks->component.name, #hook);                  \
        statement;                                                                        \
        clr_note_hook(context_, outer_, outer_hook_);                                     \
    } while (0)

/* For hooks that return nothing. `handle` is the task or the step. */
#define CLR_CALL_EACH(learner, hook, handle)      \
    CLR_EACH_WITH(hook, entry, &(learner)->stack) \
    CLR_CALL(learner, entry, hook, entry->hooks->hook(entry->self, handle))

#endif
