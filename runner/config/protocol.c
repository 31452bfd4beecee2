#include "config/protocol.h"

#include "config/writer.h"

#include <string.h>

/* A run's key leaves out the path of the weights, as it has their hash. */
static const char *protocol_of(clr_context *context, const clr_value *settings)
{
    const clr_value *weights = clr_setting_at(context, settings, "model.weights"),
                    *train = clr_value_with(context, clr_value_get(settings, "train"), "log_every", NULL);
    settings =
        clr_value_with(context, settings, "evaluate", clr_setting_at(context, settings, "evaluate.tasks"));
    return clr_format(context, "%s %s",
                      clr_to_json(context, clr_value_with(context, settings, "train", train), false),
                      weights ? weights->text : "");
}

static bool are_alike(clr_context *context, const clr_combination *a, const clr_combination *b, int count)
{
    clr_context *scope = clr_context_child(context);
    bool alike = true;
    for (int i = 0; alike && i < count; i++)
        alike = strcmp(protocol_of(scope, a[i].settings), protocol_of(scope, b[i].settings)) == 0;
    clr_context_free(scope);
    return alike;
}

bool clr_has_protocol(const clr_sweep *sweep, const clr_combination *candidates, int count)
{
    const clr_combination *end = sweep->items + sweep->count;
    for (const clr_combination *first = sweep->items, *next = first; first < end; first = next) {
        while (next < end && strcmp(next->variant, first->variant) == 0)
            next++;
        bool may_be_it = sweep->count == count || strcmp(first->variant, candidates->variant) == 0;
        if (may_be_it && next - first == count && are_alike(sweep->context, first, candidates, count))
            return true;
    }
    return false;
}
