#include "stack.h"

#include "objectives/objective.h"

#include <string.h>

// clang-format off
#define BUILT_IN(STRATEGY) \
    STRATEGY(naive) STRATEGY(joint) STRATEGY(cumulative) STRATEGY(replay) STRATEGY(agem) STRATEGY(gem) \
    STRATEGY(icarl) STRATEGY(ewc) STRATEGY(si) STRATEGY(mas) STRATEGY(rwalk) STRATEGY(lwf) \
    STRATEGY(der) STRATEGY(derpp) STRATEGY(er_ace) STRATEGY(mir) STRATEGY(gdumb) STRATEGY(bic) \
    STRATEGY(wa) STRATEGY(dgr) STRATEGY(packnet) STRATEGY(ncm) STRATEGY(slda) STRATEGY(ranpac) \
    STRATEGY(gpm) STRATEGY(xdg) STRATEGY(la_maml) STRATEGY(podnet) \
    STRATEGY(cls_er) STRATEGY(cope) STRATEGY(scr) \
    STRATEGY(hat) STRATEGY(pnn) STRATEGY(der_expand) STRATEGY(lucir) \
    /* Plasticity. */ \
    STRATEGY(continual_backprop) STRATEGY(shrink_perturb) STRATEGY(l2_init) STRATEGY(redo) STRATEGY(upgd) \
    \
    /* Classifiers on pre-trained features. */ \
    STRATEGY(simplecil) STRATEGY(fecam) STRATEGY(slca) \
    \
    /* Prompts. */ \
    STRATEGY(l2p) STRATEGY(dualprompt) STRATEGY(coda_prompt) \
    \
    /* Adapters. */ \
    STRATEGY(lora) STRATEGY(adapter) STRATEGY(aper) STRATEGY(ease) STRATEGY(inflora)

// clang-format on
#define DECLARE(name) extern const clr_strategy clr_strategy_##name;
#define LIST(name) &clr_strategy_##name.component,
BUILT_IN(DECLARE)

const clr_family clr_strategies = {"strategy", "strategies", NULL,
                                   (const clr_component *const[]){BUILT_IN(LIST) NULL}, NULL};

/* A selector that needs the network is written as a module is, in strategies/selectors. */
extern const clr_selector clr_selector_gss;

const clr_family clr_selectors = {
    "selector", "selectors", NULL,
    (const clr_component *const[]){&clr_selector_reservoir.component, &clr_selector_random.component,
                                   &clr_selector_fifo.component, &clr_selector_herding.component,
                                   &clr_selector_closest.component, &clr_selector_gss.component, NULL},
    NULL};

const clr_strategy *clr_strategy_of(const clr_registry *registry, const clr_value *member)
{
    return (const clr_strategy *)clr_component_of(clr_registry_family(registry, "strategy"), member);
}

static bool acts_in_steps(const clr_strategy *s)
{
    return s->step || s->batch || s->criterion || s->loss || s->regularize || s->project;
}

static const char *conflict(const clr_strategy *a, const clr_strategy *b)
{
    if ((a->step && acts_in_steps(b)) || (b->step && acts_in_steps(a)))
        return "one replaces the whole step, in which the other acts";
    if (a->training_set && b->training_set)
        return "both choose the training set";
    if (a->criterion && b->criterion)
        return "both define the base loss";
    if (a->forward && b->forward)
        return "both replace the forward pass";
    if ((a->replaces_heads && b->needs_heads) || (b->replaces_heads && a->needs_heads))
        return "one acts on the network's heads, which the other does not use";
    if (a->project && b->project)
        return "both project the gradient";
    return a->predict && b->predict ? "both make the predictions" : NULL;
}

static void check_for_training_once(clr_context *context, const clr_strategy *once,
                                    const clr_strategy *strategy, const clr_value *member)
{
    if (!once->trains_once || !strategy->needs_each_task)
        return;
    const char *name = strategy->component.name;
    const clr_value *needed = clr_parse_pairs(context, strategy->task_free_with, member->origin);
    bool is_refused = needed->count == 0;
    for (int i = 0; i < needed->count; i++)
        is_refused |=
            strcmp(clr_value_get(member, needed->entries[i].key)->text, needed->entries[i].value->text) != 0;
    if (is_refused)
        CLR_REJECT(context, member,
                   "%s and %s cannot be stacked: %s learns the tasks in turn, and %s all at once%s", name,
                   once->component.name, name, once->component.name,
                   needed->count ? clr_format(context, "; give %s %s", name, strategy->task_free_with) : "");
}

static void check_setting(clr_context *context, const clr_strategy *strategy, const clr_value *member,
                          const clr_value *setting)
{
    if (clr_serves(strategy, 1 << (int)setting->number))
        return;
    clr_names all = clr_names_split(context, CLR_SETTINGS, "|"), served = {0};
    for (int i = 0; i < all.count; i++)
        if (strategy->settings & 1 << i)
            clr_names_add(context, &served, all.items[i]);
    CLR_REJECT(context, member, "%s cannot serve the %s setting; set scenario.setting to %s",
               strategy->component.name, setting->text, clr_names_join(context, served, " or "));
}

static void check_objective(clr_context *context, const clr_strategy *strategy, const clr_value *member,
                            const clr_objective *objective)
{
    if (!objective->has_targets)
        return;
    if (!strategy->any_objective) {
        clr_names others = {0};
        for (const clr_component *const *other = clr_strategies.members; *other; other++)
            if (((const clr_strategy *)*other)->any_objective)
                clr_names_add(context, &others, (*other)->name);
        CLR_REJECT(context, member,
                   "%s is for classes, and cannot serve the objective %s. These can: %s, and modules that "
                   "set .any_objective",
                   strategy->component.name, objective->name, clr_names_join(context, others, ", "));
    }
    for (const clr_field *field = strategy->component.table(); field->kind != CLR_FIELD_END; field++) {
        const clr_value *by = field->table == clr_buffer_options
                                  ? clr_value_get(clr_value_get(member, field->name), "group_by")
                                  : NULL;
        if (by && (by->number == CLR_BY_CLASS || by->number == CLR_BY_TASK_CLASS))
            CLR_REJECT(context, by, "%s needs classes, and %s has none; use task or none", by->text,
                       objective->name);
    }
}

void clr_stack_check(clr_context *context, const clr_registry *registry, const clr_value *settings)
{
    const clr_value *stack = clr_value_get(settings, "strategy"),
                    *patience = clr_value_get(clr_value_get(settings, "train"), "patience");
    const clr_value *held_out = clr_value_get(clr_value_get(settings, "train"), "held_out");
    if (held_out && !patience)
        CLR_REJECT(context, held_out, "needs train.patience");
    for (int i = 0; i < clr_stack_size(stack); i++) {
        const clr_strategy *second = clr_strategy_of(registry, clr_stack_member(stack, i));
        check_objective(context, second, clr_stack_member(stack, i),
                        clr_objectives[clr_objective_in(clr_value_get(settings, "dataset"))]);
        if (second->needs_all_steps && patience)
            CLR_REJECT(context, patience,
                       "%s needs all of a task's steps, so it cannot stop early; give it patience: none",
                       second->component.name);
        check_setting(context, second, clr_stack_member(stack, i),
                      clr_value_get(clr_value_get(settings, "scenario"), "setting"));
        for (int j = 0; j < i; j++) {
            const clr_strategy *first = clr_strategy_of(registry, clr_stack_member(stack, j));
            if (conflict(first, second))
                CLR_REJECT(context, stack, "%s and %s cannot be stacked: %s", first->component.name,
                           second->component.name, conflict(first, second));
            check_for_training_once(context, first, second, clr_stack_member(stack, i));
            check_for_training_once(context, second, first, clr_stack_member(stack, j));
        }
    }
    const clr_value *blur = clr_value_get(clr_value_get(settings, "scenario"), "blur");
    if (blur && blur->number > 0)
        clr_check_for_blur(context, registry, settings);
}

clr_stack clr_stack_new(clr_feed *feed, const clr_registry *registry, const clr_value *settings,
                        clr_feature_source features)
{
    clr_context *context = feed->engine->context;
    clr_stack stack = {.count = clr_stack_size(settings)};
    stack.entries = CLR_NEW(context, clr_stack_entry, stack.count);
    for (int i = 0; i < stack.count; i++) {
        const clr_value *member = clr_stack_member(settings, i);
        const clr_strategy *hooks = clr_strategy_of(registry, member);
        char *self = clr_bind(context, hooks->component.table, member);
        stack.trains_once |= hooks->trains_once;
        feed->outputs.trains_all |= hooks->trains_all_outputs && feed->stream->setting != CLR_TASK_SETTING;
        feed->outputs.predicts_only_taught |= hooks->predicts_only_taught;
        stack.chooses_set |= hooks->training_set != NULL;
        const clr_field *field = hooks->component.table();
        for (; field->kind != CLR_FIELD_END; field++) {
            if (field->table != clr_buffer_options)
                continue;
            clr_buffer *buffer = clr_buffer_new(
                feed, clr_format(context, "%s.%s", hooks->component.name, field->name),
                clr_value_get(member, field->name), clr_registry_family(registry, "selector"), features);
            *(clr_buffer **)(self + field->offset) = buffer;
            CLR_RESERVE(context, stack.buffers, stack.buffer_capacity, stack.buffer_count + 1);
            stack.buffers[stack.buffer_count++] = buffer;
        }
        stack.entries[i] = (clr_stack_entry){
            hooks, (clr_self *)self, memcpy(clr_alloc(context, 1, field->offset), self, field->offset), NULL};
        stack.forwarder = hooks->forward ? &stack.entries[i] : stack.forwarder;
    }
    return stack;
}

void clr_stack_offer(const clr_stack *stack, int moment, const clr_batch *offer)
{
    for (int i = 0; i < stack->buffer_count; i++)
        if (stack->buffers[i]->settings->update == moment)
            clr_buffer_update(stack->buffers[i], offer);
}

static void check_field(const clr_stack_entry *entry, const clr_field *field, clr_context *context)
{
    const char *strategy = entry->hooks->component.name;
    const void *member = (char *)entry->self + field->offset;
    if (field->kind == CLR_FIELD_TENSOR_STATE) {
        const clr_tensor *tensor = *(const clr_tensor *const *)member;
        if (tensor && (!tensor->capacity || tensor->tracked))
            clr_fail(context, CLR_FAILED,
                     "%s: the field %s was assigned a tensor; copy it with clr_keep(&self->%s, ...)",
                     strategy, field->name, field->name);
    } else if (field->kind == CLR_FIELD_HANDLE_STATE) {
        if (!*(const void *const *)member)
            clr_fail(context, CLR_FAILED,
                     "%s: the field %s is NULL; set it in `setup`, with clr_mlp_new, clr_network_new or "
                     "clr_parameters_new",
                     strategy, field->name);
        const void **made = (const void **)(entry->initial + field->offset);
        if (*made && *made != *(const void *const *)member)
            clr_fail(
                context, CLR_FAILED,
                "%s: the field %s was assigned after `setup`; change its values in place, with clr_set_rows",
                strategy, field->name);
        *made = *(const void *const *)member;
    } else if (clr_is_option(field) &&
               memcmp(member, entry->initial + field->offset, field[1].offset - field->offset) != 0) {
        clr_fail(
            context, CLR_FAILED,
            "%s: a hook changed the option %s, which no checkpoint holds; keep what changes in a STATE field",
            strategy, field->name);
    }
}

void clr_stack_check_fields(const clr_stack *stack, clr_context *context)
{
    CLR_EACH_FIELD(entry, field, stack)
        check_field(entry, field, context);
}
