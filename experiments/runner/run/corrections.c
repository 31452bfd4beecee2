/* Which runs each correction since release 1.0.0 changes. Those get a new key, and all others keep theirs. No
 * answer may depend on the seed, as a method's seeds share one recipe. */
#include "options/scalar.h"
#include "run/key.h"
#include "scaling/scaling.h"

#include <string.h>

typedef struct {
    clr_context *scope;
    const clr_registry *registry;
    const clr_run *run;
    const clr_value *keyed; /* the settings, as corrected so far */
} correcting;

/* The run's own setting at a path such as "train.batch", or NULL. */
static const clr_value *setting(const correcting *c, const char *path)
{
    return clr_setting_at(c->scope, c->run->settings, path);
}

/* Gives the key `value` for SECTION.OPTION, or leaves that out if it is NULL. */
static void key_as(correcting *c, const char *section, const char *option, const clr_value *value)
{
    c->keyed = clr_value_with(c->scope, c->keyed, section,
                              clr_value_with(c->scope, clr_value_get(c->keyed, section), option, value));
}

/* Gives the run a new key. */
static void mark(correcting *c, const char *correction)
{
    c->keyed = clr_value_with(c->scope, c->keyed, correction,
                              clr_value_text(c->scope, "corrected", c->keyed->origin));
}

static void antialiased_shrinking(correcting *c)
{
    const clr_value *size = setting(c, "model.resize");
    if (size && size->count > 0 &&
        (size->entries[0].value->number < c->run->data->height ||
         size->entries[size->count - 1].value->number < c->run->data->width))
        mark(c, "antialiased");
}

static bool has_scenario(const correcting *c, const char *name)
{
    return strcmp(setting(c, "scenario.name")->text, name) == 0;
}

static double number_or(const correcting *c, const char *path, double otherwise)
{
    return setting(c, path) ? setting(c, path)->number : otherwise;
}

static bool first_task_has_all_examples(const correcting *c)
{
    const clr_dataset *data = c->run->data;
    if (number_or(c, "scenario.imbalance", 1) > 1 ||
        number_or(c, "scenario.examples", INFINITY) < data->train.count)
        return false;
    if (has_scenario(c, "given"))
        return data->task_names.count == 1;
    const clr_value *classes = setting(c, "scenario.classes"), *order = setting(c, "scenario.order");
    if (order && order->type == CLR_LIST && order->count < data->classes)
        return false;
    return has_scenario(c, "permuted") || has_scenario(c, "rotated") ||
           number_or(c, "scenario.tasks", 0) == 1 ||
           (classes && classes->count == 1 && classes->entries[0].value->number == data->classes);
}

/* Scaling and gaps go by the first task, a trial's gaps by its own training part, and large offsets keep
 * their digits. The checksum has neither those digits nor the gaps' places. `standardize: all` is what 1.0.0
 * called true. */
static void correct_scaling(correcting *c)
{
    const clr_dataset *data = c->run->data;
    if (data->measures_all)
        key_as(c, "dataset", "standardize",
               clr_resolve_scalar(c->scope, NULL, &(clr_field){.kind = CLR_FIELD_FLAG},
                                  clr_value_text(c->scope, "true", c->keyed->origin), ""));
    if ((data->standardized || data->gaps) && !data->measures_all && !first_task_has_all_examples(c))
        mark(c, clr_format(c->scope, "scaled by the first task %s", data->source_hash.hex));
    else if (data->whole_scaling->lost_offsets ||
             (data->gaps && data->is_for_tuning && !data->validation.count))
        mark(c, clr_format(c->scope, "measured anew %s", data->source_hash.hex));
}

/* `normalize: none` differs from no setting only where a weights file tells otherwise. */
static void weights_files(correcting *c)
{
    if (strcmp(setting(c, "model.normalize")->text, "none") == 0 && !c->run->weights.has_metadata)
        key_as(c, "model", "normalize", NULL);
    if (c->run->weights.leaves_head)
        mark(c, "new head");
}

const clr_value *clr_corrected_settings(clr_context *scope, const clr_registry *registry, const clr_run *run)
{
    correcting c = {scope, registry, run, run->settings};
    antialiased_shrinking(&c);
    correct_scaling(&c);
    weights_files(&c);
    return c.keyed;
}
