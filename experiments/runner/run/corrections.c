/* Which runs each correction since release 1.0.0 changes. Those get a new key, and all others keep theirs. No
 * answer may depend on the seed, as a method's seeds share one recipe. */
#include "run/key.h"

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

const clr_value *clr_corrected_settings(clr_context *scope, const clr_registry *registry, const clr_run *run)
{
    correcting c = {scope, registry, run, run->settings};
    (void)setting, (void)key_as, (void)mark;
    antialiased_shrinking(&c);
    return c.keyed;
}
