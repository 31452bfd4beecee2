#include "config/mistakes.h"

#include "config/labels.h"
#include "config/sections.h"
#include "models/hub_cache.h"

#include <string.h>
#include <strings.h>
#include <sys/stat.h>

/* The dataset that reads what `path` seems to be, or NULL. */
static const char *reader_of(const char *path)
{
    if (clr_ends_with(path, ".csv") || clr_ends_with(path, ".csv.gz") || clr_ends_with(path, ".tsv"))
        return "csv";
    if (clr_ends_with(path, ".npz") || clr_ends_with(path, ".npy"))
        return "npz";
    struct stat status;
    return stat(path, &status) == 0 && S_ISDIR(status.st_mode) ? "image_folder" : NULL;
}

void clr_refuse_data_as_experiment(clr_context *context, const char *path)
{
    if (reader_of(path) && !clr_ends_with(path, ".yaml") && !clr_ends_with(path, ".yml"))
        clr_fail(context, CLR_BAD_INPUT,
                 "%s: is not an experiment file. If it is your data, write a YAML file with this line, and "
                 "give that file:\n  dataset: {name: %s, path: %s}",
                 path, reader_of(path), path);
}

static bool has_option(clr_table *table, const char *key)
{
    for (const clr_field *field = table ? table() : NULL; field && field->kind != CLR_FIELD_END; field++)
        if (clr_is_option(field) && strcasecmp(field->name, key) == 0)
            return true;
    return false;
}

/* Of a section that chooses a component, any component's options count. */
static bool section_has(const clr_registry *registry, const clr_field *section, const char *key)
{
    if (section->kind != CLR_FIELD_COMPONENT && section->kind != CLR_FIELD_STACK)
        return section->kind == CLR_FIELD_GROUP && has_option(section->table, key);
    const clr_family *family = clr_registry_family(registry, section->family);
    for (const clr_component *const *member = family->members; *member; member++)
        if (has_option((*member)->table, key))
            return true;
    return has_option(family->common, key);
}

/* A file nests its keys, and an override or a grid joins them with dots. */
static void refuse_if_of_a_section(clr_context *context, const clr_registry *registry, const clr_entry *entry)
{
    clr_names places = {0};
    for (const clr_field *section = clr_run_options(); section->kind != CLR_FIELD_END; section++)
        if (section_has(registry, section, entry->key))
            clr_names_add(context, &places,
                          entry->origin.line ? clr_format(context, "%s: {%s: ...}", section->name, entry->key)
                                             : clr_format(context, "%s.%s", section->name, entry->key));
    if (places.count > 0)
        clr_reject(context, entry->origin, "", "unknown key '%s'; it belongs in a section, as in %s",
                   entry->key, clr_names_join(context, places, " or "));
}

static _Noreturn void reject_own_data(clr_context *context, const clr_value *path)
{
    clr_reject(context, path->origin, "dataset", "for your own data, write {name: %s, path: %s}",
               reader_of(path->text), path->text);
}

static const clr_value *name_of(const clr_value *section)
{
    return section && section->type == CLR_MAP ? clr_value_get(section, "name") : section;
}

static void refuse_spelling_of_papers(clr_context *context, const clr_registry *registry,
                                      const clr_value *name)
{
    if (!name || name->type != CLR_TEXT ||
        clr_family_find(clr_registry_family(registry, "strategy"), name->text))
        return;
    const char *meant = clr_strategy_labelled(context, registry, name->text);
    if (meant)
        clr_reject(context, name->origin, "strategy", "unknown strategy '%s'; did you mean '%s'?", name->text,
                   meant);
}

static void refuse_path_without_reader(clr_context *context, const clr_value *layers)
{
    const clr_value *path = NULL;
    for (int i = 0; i < layers->count; i++) {
        const clr_value *dataset = clr_value_get(layers->entries[i].value, "dataset");
        if (name_of(dataset))
            return;
        path = path ? path : clr_value_get(dataset, "path");
    }
    if (path && reader_of(path->text))
        reject_own_data(context, path);
}

void clr_refuse_misplaced_settings(clr_context *context, const clr_registry *registry,
                                   const clr_value *layers, const char *other_keys)
{
    clr_names valid = clr_names_split(context, other_keys, " ");
    for (const clr_field *section = clr_run_options(); section->kind != CLR_FIELD_END; section++)
        clr_names_add(context, &valid, section->name);
    for (int i = 0; i < layers->count; i++) {
        const clr_value *layer = layers->entries[i].value, *dataset = clr_value_get(layer, "dataset"),
                        *model = clr_value_get(layer, "model");
        for (int j = 0; layer->type == CLR_MAP && j < layer->count; j++)
            if (clr_names_find(valid, layer->entries[j].key) < 0 &&
                !clr_near_miss(valid, layer->entries[j].key))
                refuse_if_of_a_section(context, registry, &layer->entries[j]);
        if (dataset && !clr_family_find(clr_registry_family(registry, "dataset"), dataset->text) &&
            reader_of(dataset->text))
            reject_own_data(context, dataset);
        refuse_spelling_of_papers(context, registry, name_of(clr_value_get(layer, "strategy")));
        if (model && (clr_is_hub_name(model->text) || clr_ends_with(model->text, ".safetensors")))
            clr_reject(context, model->origin, "model", "for a pre-trained network, write {weights: %s}",
                       model->text);
    }
    refuse_path_without_reader(context, layers);
}
