#include "config/labels.h"

#include "stack.h"

#include <string.h>
#include <strings.h>

/* Without what separates words, and with p for a plus. */
static const char *letters_of(clr_context *context, const char *name)
{
    char *letters = clr_format(context, "%s", name), *end = letters;
    for (const char *at = name; *at; at++)
        if (!strchr("_- ", *at))
            *end++ = (char)(*at == '+' ? 'p' : *at);
    *end = '\0';
    return letters;
}

const char *clr_strategy_labelled(clr_context *context, const clr_registry *registry, const char *label)
{
    const clr_family *strategies = clr_registry_family(registry, "strategy");
    bool is_er = strcasecmp(label, "ER") == 0; /* the papers' name for experience replay */
    if (clr_family_find(strategies, label))
        return label;
    if (is_er)
        return "replay";
    clr_context *scope = clr_context_child(context);
    const char *letters = letters_of(scope, label);
    const clr_component *const *member = strategies->members;
    while (*member && strcasecmp(letters_of(scope, (*member)->name), letters) != 0)
        member++;
    clr_context_free(scope);
    return *member ? (*member)->name : NULL;
}

clr_names clr_strategy_names(clr_context *context, const clr_value *settings)
{
    const clr_value *stack = clr_value_get(settings, "strategy");
    clr_names names = {0};
    for (int i = 0; i < clr_stack_size(stack); i++)
        clr_names_add(context, &names,
                      clr_without_mark(clr_value_get(clr_stack_member(stack, i), "name")->text));
    return names;
}

/* Whether some method has a strategy other than naive from its label alone. */
static bool relies_on_labels(const clr_family *strategies, const clr_value *compare)
{
    for (const clr_entry *method = compare->entries; method < compare->entries + compare->count; method++) {
        const clr_value *own = clr_value_get(method->value, "strategy");
        if ((!own || (own->type == CLR_MAP && !clr_value_get(own, "name"))) &&
            strcasecmp(method->key, "naive") != 0 && clr_family_find(strategies, method->key))
            return true;
    }
    return false;
}

/* Of a near miss. A short name is near ordinary words, as ease is near base, and no_replay is meant. */
static bool is_typo_of(const char *label, const char *name)
{
    size_t length = strlen(name);
    return length > 4 && strlen(label) + 1 >= length && !strcasestr(label, name) && !strcasestr(name, label);
}

void clr_check_label(clr_context *context, const clr_registry *registry, const clr_value *compare,
                     const clr_entry *method, const clr_value *settings, clr_names *warnings)
{
    const char *label = method->key, *named = clr_strategy_labelled(context, registry, label);
    if (named && clr_names_find(clr_strategy_names(context, settings), named) < 0)
        clr_names_add(context, warnings,
                      clr_format(context,
                                 "the method '%s' does not use that strategy; to use it, add strategy: %s",
                                 label, named));
    const clr_value *chosen = clr_value_get(clr_value_get(settings, "strategy"), "name");
    if (named || !chosen || !chosen->is_default)
        return;
    /* Nothing chose a strategy. One sign that the label was meant to may be chance, but two are not. */
    const clr_family *strategies = clr_registry_family(registry, "strategy");
    const char *guess = clr_near_miss(clr_family_names(context, strategies), label);
    if (guess && strcmp(guess, chosen->text) == 0)
        return;
    bool others_choose = relies_on_labels(strategies, compare);
    if (guess && is_typo_of(label, guess) && (others_choose || method->value->count == 0))
        clr_reject(context, method->origin, "compare",
                   "there is no strategy '%s'; did you mean '%s'? A method with a label of your own needs "
                   "strategy: NAME, and `clrun list strategies` has the names",
                   label, guess);
    if (guess || others_choose)
        clr_names_add(context, warnings,
                      clr_format(context,
                                 "the method '%s' names no strategy, so it runs %s; add strategy: NAME",
                                 label, chosen->text));
}
