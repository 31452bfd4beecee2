/* Tells apart runs of one method whose settings differ, by the settings that do. */
#include "report/statistics/summary.h"

#include "config/first_release.h"
#include "config/writer.h"
#include "config/yaml_reader.h"
#include "options/names.h"

#include <string.h>

enum { MOST_SHOWN = 4 };

const clr_value *clr_sample_settings(clr_context *context, clr_database *database, const clr_sample *sample)
{
    clr_statement *run = clr_prepare(database, "SELECT config, device FROM runs WHERE id = ?",
                                     CLR_VALUES(CLR_INTEGER(sample->last_id)));
    bool found = clr_next_row(run);
    const clr_value *config = clr_in_present_terms(
        context, clr_read_stored_settings(context, found ? clr_text_at(run, 0) : "{}", database->path));
    const clr_value *device =
        clr_value_text(context, clr_format(context, "%s", found ? clr_text_at(run, 1) : ""), config->origin);
    clr_free(run);
    return clr_value_with(context, clr_value_with(context, config, "seeds", NULL), "device", device);
}

/* Adds to `flat` each setting that can change results, under its dotted path. A stack's members go by name.
 */
static void flatten(clr_context *context, const clr_value *value, const char *path, clr_value *flat)
{
    static const char *incidental[] = {"modules",     "published",       "checkpoint_every",  "device_memory",
                                       "cuda.graphs", "train.recompute", "train.keep_weights"};
    if (clr_names_find((clr_names){.items = incidental, .count = CLR_COUNT(incidental)}, path) >= 0)
        return;
    if (value->type != CLR_MAP && (value->count == 0 || value->entries[0].value->type != CLR_MAP)) {
        clr_value_add(context, flat, path,
                      clr_value_text(context, clr_to_label(context, value), value->origin));
        return;
    }
    for (const clr_entry *entry = value->entries; entry < value->entries + value->count; entry++) {
        const clr_value *name = clr_value_get(entry->value, "name");
        const char *key = entry->key ? entry->key : name ? name->text : "";
        flatten(context, entry->value, *path ? clr_format(context, "%s.%s", path, key) : key, flat);
    }
}

static void add_differences(clr_context *context, const clr_value *a, const clr_value *b, clr_names *paths)
{
    for (const clr_entry *entry = a->entries; entry < a->entries + a->count; entry++) {
        const clr_value *other = clr_value_get(b, entry->key);
        if ((!other || strcmp(other->text, entry->value->text) != 0) &&
            clr_names_find(*paths, entry->key) < 0)
            clr_names_add(context, paths, entry->key);
    }
}

static const char *describe(clr_context *context, const clr_value *flat, clr_names paths)
{
    clr_names parts = {0};
    for (int i = 0; i < paths.count && parts.count < MOST_SHOWN; i++)
        if (clr_value_get(flat, paths.items[i]))
            clr_names_add(
                context, &parts,
                clr_format(context, "%s=%s", paths.items[i], clr_value_get(flat, paths.items[i])->text));
    return clr_names_join(context, parts, ", ");
}

void clr_name_versions(clr_database *database, clr_sample *samples, int count)
{
    clr_context *scope = clr_context_child(database->context);
    clr_value **flats = CLR_NEW(scope, clr_value *, count);
    const char **texts = CLR_NEW(scope, const char *, count);
    clr_names paths = {0};
    for (int i = 0; i < count; i++) {
        flats[i] = clr_value_new(scope, CLR_MAP, (clr_origin){0});
        flatten(scope, clr_sample_settings(scope, database, &samples[i]), "", flats[i]);
        add_differences(scope, flats[0], flats[i], &paths);
        add_differences(scope, flats[i], flats[0], &paths);
    }
    for (int i = 0; i < count; i++)
        texts[i] = describe(scope, flats[i], paths);
    /* Where that leaves two alike, a module or the data has changed: they are numbered by age. */
    for (int i = 0; i < count; i++) {
        int alike = 0, older = 0;
        for (int j = 0; j < count; j++) {
            bool same = strcmp(texts[i], texts[j]) == 0;
            alike += same;
            older += same && samples[j].first_id < samples[i].first_id;
        }
        samples[i].version = alike > 1 ? clr_format(database->context, "%s%sversion %d", texts[i],
                                                    *texts[i] ? ", " : "", older + 1)
                                       : clr_format(database->context, "%s", texts[i]);
    }
    clr_context_free(scope);
}
