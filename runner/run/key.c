#include "run/key.h"

#include "config/sections.h"
#include "config/writer.h"
#include "run/plan.h"
#include "stack.h"

#include <string.h>

typedef struct {
    clr_context *scope;
    const clr_registry *registry;
    clr_hash key;
} keying;

static void add_revisions(keying *k, clr_table *table, const clr_value *settings);

static void add_component(keying *k, const clr_family *family, const clr_value *settings)
{
    const clr_component *component = clr_component_of(family, settings);
    if (strcmp(family->name, "strategy") == 0)
        k->key = clr_hash_text(k->key, clr_format(k->scope, "%d", component->revision));
    else if (component->revision)
        k->key = clr_hash_text(k->key, clr_format(k->scope, "%s %d", component->name, component->revision));
    if (settings->type == CLR_MAP) {
        add_revisions(k, component->table, settings);
        add_revisions(k, family->common, settings);
    }
}

/* Of every component that the settings name, at any depth. */
static void add_revisions(keying *k, clr_table *table, const clr_value *settings)
{
    for (const clr_field *field = table ? table() : NULL; field && field->kind != CLR_FIELD_END; field++) {
        const clr_value *value = clr_is_option(field) ? clr_value_get(settings, field->name) : NULL;
        if (value && field->kind == CLR_FIELD_GROUP)
            add_revisions(k, field->table, value);
        for (int i = 0; value && field->family && i < clr_stack_size(value); i++)
            add_component(k, clr_registry_family(k->registry, field->family), clr_stack_member(value, i));
    }
}

static clr_hash key_of(clr_context *scope, const clr_session *session, const clr_run *run, const char *seed)
{
    clr_device_choice device = clr_session_device(session, run->settings);
    const char *kind = !device.plugin ? "cpu"
                       : device.cuda.precision == CLR_SINGLE
                           ? "cuda"
                           : clr_format(scope, "cuda with %s", clr_precision_name(device.cuda.precision));
    const char *const parts[] = {run->experiment,         run->method, run->keyed, seed,
                                 run->data->checksum.hex, kind};
    keying k = {scope, session->registry, {""}};
    for (int i = 0; i < CLR_COUNT(parts); i++)
        k.key = clr_hash_text(k.key, parts[i]);
    if (*run->weights.hash.hex)
        k.key = clr_hash_text(k.key, run->weights.hash.hex);
    add_revisions(&k, clr_run_options, run->settings);
    for (int i = 0; i < run->modules->count; i++)
        for (const clr_module *module = session->modules.items;
             module < session->modules.items + session->modules.count; module++)
            if (strcmp(module->path, run->modules->entries[i].value->text) == 0)
                k.key = clr_hash_text(k.key, module->hash.hex);
    return k.key;
}

void clr_set_recipe(clr_context *scope, const clr_session *session, clr_run *run)
{
    const clr_stream *stream = clr_run_stream(scope, run);
    run->settings = clr_with_fitting_buffers(scope, session->registry, run->settings, stream);
    run->settings = clr_with_idle_defaults(scope, session->registry, run->settings);
    run->keyed = clr_to_json(
        scope,
        clr_standalone_settings(scope, run, clr_corrected_settings(scope, session->registry, run, stream)),
        false);
    run->recipe = key_of(scope, session, run, "");
}

clr_hash clr_run_key(clr_context *scope, const clr_session *session, const clr_run *run)
{
    return key_of(scope, session, run, clr_format(scope, "%d", run->seed));
}
