#include "config/implied.h"

#include "config/mistakes.h"
#include "config/sections.h"
#include "config/yaml_reader.h"
#include "loop_options.h"
#include "models/checkpoints/config.h"
#include "models/checkpoints/location.h"
#include "models/hub_cache.h"
#include "models/weights_file.h"
#include "objectives/objective.h"
#include "options/scalar.h"
#include "sources/hub.h"
#include "stack.h"

#include <string.h>
#include <strings.h>

typedef struct {
    clr_context *context;
    const clr_registry *registry;
    const clr_data_access *access;
    /* What the layers say of the model, from the layer `start` on, at which it was chosen. */
    int start;
    int untold; /* the layers before this one gave a checkpoint and no name, and another model came instead */
    const clr_component *model;
    bool is_named, sets_resize, sets_normalize;
    const clr_value *weights;
    clr_checkpoint_settings told;
} implying;

static const clr_value *weights_path(const implying *m)
{
    clr_value *path =
        clr_resolve_scalar(m->context, &(clr_field){.kind = CLR_FIELD_PATH}, m->weights, "model.weights");
    path->path = "model.weights";
    return path;
}

static bool tells_model(const implying *m)
{
    const char *source = weights_path(m)->text;
    return clr_is_checkpoint(source) || clr_exported_architecture(m->context, source);
}

/* As in clr_resolve, a new name discards the options before it. But the weights may have given that name. */
static void find_model(implying *m, const clr_value *layers)
{
    const clr_family *models = clr_registry_family(m->registry, "model");
    m->model = clr_built_in_named(models, "mlp");
    for (int i = 0; i < layers->count; i++) {
        const clr_value *given = clr_value_get(layers->entries[i].value, "model"),
                        *name = given && given->type == CLR_MAP ? clr_value_get(given, "name") : given;
        const clr_component *named = name ? clr_resolve_name(m->context, models, name, "model") : m->model;
        bool is_told = name && !m->is_named && m->weights && tells_model(m);
        if (name && (is_told ? !((const clr_model *)named)->is_published : named != m->model))
            *m =
                (implying){m->context, m->registry, m->access, .start = i, .untold = is_told ? i : m->untold};
        m->model = named;
        m->is_named |= name != NULL;
        m->sets_resize |= clr_value_get(given, "resize") != NULL;
        m->sets_normalize |= clr_value_get(given, "normalize") != NULL;
        const clr_value *weights = clr_value_get(given, "weights");
        if (weights)
            m->weights = weights->type == CLR_NULL || strcasecmp(weights->text, "none") == 0 ? NULL : weights;
    }
}

static const char *file_of(const implying *m, const char *checkpoint, const char *file)
{
    return m->access && clr_is_hub_name(checkpoint)
               ? clr_fetch_hub_file(m->context, m->access, checkpoint, file)
               : clr_checkpoint_file(m->context, checkpoint, file);
}

static bool has_file(const implying *m, const char *checkpoint, const char *file)
{
    return m->access && clr_is_hub_name(checkpoint)
               ? clr_hub_has_file(m->context, m->access, checkpoint, file)
               : clr_checkpoint_file(m->context, checkpoint, file) != NULL;
}

/* A bare file tells its architecture if clrun wrote it, and its preparation reaches the network without
 * settings. So does that of a folder that clrun wrote. */
static void read_checkpoint(void *argument)
{
    implying *m = argument;
    const char *source = weights_path(m)->text;
    bool is_checkpoint = clr_is_checkpoint(source);
    m->told.architecture = clr_exported_architecture(
        m->context, is_checkpoint ? clr_checkpoint_file(m->context, source, CLR_WEIGHTS_FILE) : source);
    if (!is_checkpoint || (m->told.architecture && !clr_is_hub_name(source)))
        return;
    const char *config = file_of(m, source, CLR_CONFIG_FILE);
    if (!config && (m->access || !clr_is_hub_name(source)))
        clr_fail(m->context, CLR_BAD_INPUT,
                 "%s has no " CLR_CONFIG_FILE ". Without one, give the .safetensors file itself, and the "
                 "model's name and options",
                 source);
    if (!config && !m->is_named)
        clr_fail(m->context, CLR_UNAVAILABLE,
                 "%s tells the model, and has not been downloaded; give model.name, or use a plain --dry-run",
                 source);
    if (!config)
        return;
    clr_read_checkpoint_config(m->context, config, NULL); /* which refuses before more is downloaded */
    bool reads_processor = clr_needs_processor(m->context, config) &&
                           (!m->sets_resize || !m->sets_normalize || has_file(m, source, CLR_PROCESSOR_FILE));
    m->told = clr_read_checkpoint_config(m->context, config,
                                         reads_processor ? file_of(m, source, CLR_PROCESSOR_FILE) : NULL);
}

/* A failure is reported at the setting. */
static void attempt(implying *m, void (*body)(void *))
{
    clr_status status = clr_try(m->context, body, m);
    if (status == CLR_BAD_INPUT || status == CLR_UNAVAILABLE)
        clr_reject(m->context, m->weights->origin, "model.weights", "%s", clr_error(m->context));
    if (status != CLR_OK)
        clr_fail(m->context, status, "%s", clr_error(m->context));
}

static const clr_value *marked_as_default(const clr_value *value)
{
    ((clr_value *)value)->is_default = true;
    for (int i = 0; i < value->count; i++)
        marked_as_default(value->entries[i].value);
    return value;
}

static const clr_value *defaults_in(clr_context *context, const char *yaml, const char *source)
{
    return marked_as_default(clr_yaml_read_text(context, yaml ? yaml : "{}", source));
}

static const clr_value *merged(clr_context *context, const clr_value *map, const clr_value *more)
{
    for (int i = 0; more && i < more->count; i++)
        map = clr_value_with(context, map, more->entries[i].key, more->entries[i].value);
    return map;
}

#define STRATEGY_ALONE(OPTION, STATE)                        \
    OPTION(group, train, clr_train_options, "")              \
    OPTION(stack, strategy, naive, "", .family = "strategy") \
    OPTION(flag, strategy_defaults, true, "")
CLR_STRUCT(strategy_alone, STRATEGY_ALONE);
static CLR_TABLE(strategy_alone_options, strategy_alone, STRATEGY_ALONE);

/* A strategy's rate is meant as it stands, whereas SGD would lower a default one for momentum. */
static void add_defaults(clr_context *context, clr_value *defaults, const clr_value *layer)
{
    clr_value *rate = (clr_value *)clr_value_get(clr_value_get(layer, "optimizer"), "lr");
    if (rate)
        rate->is_default = false;
    clr_value_add(context, defaults, NULL,
                  clr_value_with(context, clr_value_with(context, layer, "with", NULL), "strategy", NULL));
}

static const clr_value *pretrained_defaults(clr_context *context, const clr_strategy *strategy)
{
    return defaults_in(context, clr_format(context, "{%s}", strategy->pretrained_defaults),
                       clr_format(context, "the defaults of %s", strategy->component.name));
}

/* The part of `told` from which the resolved `setting` comes, or NULL. */
static const clr_value *taken_part(clr_context *context, const clr_value *told, const clr_value *setting)
{
    if (told->type != CLR_MAP) {
        const clr_value *value = clr_value_get(setting, "name") ? clr_value_get(setting, "name") : setting;
        return value && strcmp(value->origin.source, told->origin.source) == 0 ? told : NULL;
    }
    clr_value *taken = clr_value_new(context, CLR_MAP, told->origin);
    for (const clr_entry *entry = told->entries; entry < told->entries + told->count; entry++) {
        const clr_value *part = taken_part(context, entry->value, clr_value_get(setting, entry->key));
        if (part)
            clr_value_add(context, taken, entry->key, part);
    }
    return taken->count > 0 ? taken : NULL;
}

const clr_value *clr_defaults_taken(clr_context *context, const clr_strategy *strategy,
                                    const clr_value *member, const clr_value *settings)
{
    if (!strategy->pretrained_defaults)
        return NULL;
    const clr_value *told = pretrained_defaults(context, strategy), *with = clr_value_get(told, "with");
    for (int i = 0; with && i < with->count; i++) {
        const clr_value *flag = clr_value_get(member, with->entries[i].key), *more = with->entries[i].value;
        for (int k = 0; flag && flag->number != 0 && k < more->count; k++) {
            const clr_value *section = clr_value_get(told, more->entries[k].key),
                            *added = more->entries[k].value;
            told = clr_value_with(context, told, more->entries[k].key,
                                  section ? merged(context, section, added) : added);
        }
    }
    return taken_part(context, told, clr_value_with(context, settings, "strategy", member));
}

/* A layer that chooses a strategy may discard earlier options. So the defaults of `member`'s own go into
 * `last`, by its name, and only if nobody has set them. */
static void add_strategy_defaults(clr_context *context, const clr_strategy *strategy, const clr_value *member,
                                  clr_value *defaults, clr_value *last)
{
    const clr_value *told = pretrained_defaults(context, strategy);
    const clr_value *with = clr_value_get(told, "with"), *own = clr_value_get(told, "strategy");
    add_defaults(context, defaults, told);
    for (int i = 0; with && i < with->count; i++) {
        const clr_value *flag = clr_value_get(member, with->entries[i].key);
        if (flag && flag->number != 0)
            add_defaults(context, defaults, with->entries[i].value);
    }
    for (int i = 0; own && i < member->count; i++)
        if (!member->entries[i].value->is_default)
            own = clr_value_with(context, own, member->entries[i].key, NULL);
    if (own)
        clr_value_add(context, last, clr_value_get(member, "name")->text, own);
}

/* A list of layers. The other sections cannot be read yet, as their options may be those of a default. */
static clr_value *strategies_defaults(const implying *m, const clr_value *layers, clr_value *last)
{
    clr_context *context = m->context;
    clr_value *own = clr_value_new(context, CLR_LIST, layers->origin),
              *defaults = clr_value_new(context, CLR_LIST, layers->origin);
    for (int i = 0; i < layers->count; i++) {
        const clr_value *layer = layers->entries[i].value,
                        *kept = clr_value_new(context, CLR_MAP, layer->origin);
        kept = clr_value_with(context, kept, "strategy", clr_value_get(layer, "strategy"));
        clr_value_add(
            context, own, NULL,
            clr_value_with(context, kept, "strategy_defaults", clr_value_get(layer, "strategy_defaults")));
    }
    const clr_value *settings = clr_resolve(context, m->registry, strategy_alone_options, own, ""),
                    *stack = clr_value_get(settings, "strategy");
    for (int i = 0; clr_value_get(settings, "strategy_defaults")->number != 0 && i < clr_stack_size(stack);
         i++) {
        const clr_strategy *strategy = clr_strategy_of(m->registry, clr_stack_member(stack, i));
        if (strategy->pretrained_defaults)
            add_strategy_defaults(context, strategy, clr_stack_member(stack, i), defaults, last);
    }
    return defaults;
}

/* What the checkpoint says of the model in hand. A module's model has options of its own. */
static const clr_value *told_architecture(implying *m)
{
    const clr_family *models = clr_registry_family(m->registry, "model");
    const clr_value *told = defaults_in(m->context, m->told.architecture, weights_path(m)->text),
                    *name = clr_value_get(told, "name");
    if (name && !m->is_named)
        m->model = clr_resolve_name(m->context, models, name, "model");
    if (!name || clr_built_in_named(models, m->model->name) != m->model)
        return NULL;
    if (strcmp(name->text, m->model->name) != 0)
        CLR_REJECT(m->context, weights_path(m), "%s holds a %s, and model.name is %s; leave the name out",
                   weights_path(m)->text, name->text, m->model->name);
    return told;
}

/* Some options, such as `heads`, would load and silently give other features. */
static void require_as_told(clr_context *context, const clr_value *model, const clr_value *told)
{
    for (int i = 0; told && i < told->count; i++) {
        const clr_entry *entry = &told->entries[i];
        const clr_value *value = clr_value_get(model, entry->key);
        if (value && !value->is_default && strcmp(entry->key, "name") != 0 &&
            strcmp(entry->key, "epsilon") != 0 && strcmp(entry->key, "layer_scale") != 0 &&
            strcmp(value->text, entry->value->text) != 0)
            CLR_REJECT(context, value, "is %s, and %s has %s; leave it out", value->text,
                       entry->value->origin.source, entry->value->text);
    }
}

static const clr_value *without_models_before(clr_context *context, const clr_value *layers, int end)
{
    clr_value *kept = clr_value_new(context, CLR_LIST, layers->origin);
    for (int i = 0; i < layers->count; i++) {
        const clr_value *layer = layers->entries[i].value;
        clr_value_add(context, kept, NULL, i < end ? clr_value_with(context, layer, "model", NULL) : layer);
    }
    return kept;
}

/* The lowest that a strategy asks for, or NULL. A later layer that names another optimizer discards it. */
static const char *rate_default(clr_context *context, const clr_registry *registry, const clr_value *settings)
{
    const clr_value *stack = clr_value_get(settings, "strategy"),
                    *wanted = clr_value_get(settings, "strategy_defaults");
    double lowest = 0;
    for (int i = 0; (!wanted || wanted->number != 0) && i < clr_stack_size(stack); i++) {
        double rate = clr_strategy_of(registry, clr_stack_member(stack, i))->sgd_rate;
        lowest = rate > 0 && (lowest == 0 || rate < lowest) ? rate : lowest;
    }
    return lowest > 0 ? clr_format(context, "optimizer: {name: sgd, lr: %g}", lowest) : NULL;
}

/* An objective, early stopping and strategies bring defaults of their own, below all other layers. */
static const clr_value *resolve_with_defaults(clr_context *context, const clr_registry *registry,
                                              const clr_value *layers, const char *other_keys)
{
    const clr_value *settings = clr_resolve(context, registry, clr_run_options, layers, other_keys);
    const char *const defaults[] = {
        clr_objectives[clr_objective_in(clr_value_get(settings, "dataset"))]->defaults,
        clr_setting_at(context, settings, "train.patience") ? "train: {epochs: 100}" : NULL,
        rate_default(context, registry, settings)};
    clr_value *all = clr_value_new(context, CLR_LIST, layers->origin);
    for (int i = 0; i < CLR_COUNT(defaults); i++)
        if (defaults[i])
            clr_value_add(context, all, NULL, defaults_in(context, defaults[i], "the defaults"));
    if (all->count == 0)
        return settings;
    for (int i = 0; i < layers->count; i++)
        clr_value_add(context, all, NULL, layers->entries[i].value);
    return clr_resolve(context, registry, clr_run_options, all, other_keys);
}

const clr_value *clr_resolve_run(clr_context *context, const clr_registry *registry, const clr_value *layers,
                                 const char *other_keys, const clr_data_access *access)
{
    implying m = {.context = context, .registry = registry, .access = access};
    clr_refuse_misplaced_settings(context, registry, layers, other_keys);
    find_model(&m, layers);
    layers = without_models_before(context, layers, m.untold);
    if (!m.weights)
        return resolve_with_defaults(context, registry, layers, other_keys);
    const char *source = weights_path(&m)->text;
    if (access && !clr_is_checkpoint(source))
        clr_weights_path(context, weights_path(&m)); /* before the data, which the weights tell how to read */
    attempt(&m, read_checkpoint);
    const clr_value *architecture = told_architecture(&m),
                    *model = merged(context, defaults_in(context, m.told.preparation, source), architecture);
    if (m.sets_resize)
        model = clr_value_with(context, clr_value_with(context, model, "crop", NULL), "crop_rounding", NULL);
    clr_value *name = clr_value_text(
        context, clr_name_of(context, clr_registry_family(registry, "model"), m.model), m.weights->origin);
    model = clr_value_with(context, model, "name", marked_as_default(name));
    clr_value *last = clr_value_new(context, CLR_MAP, layers->origin),
              *all = strategies_defaults(&m, layers, last);
    for (int i = 0; i < all->count; i++) {
        model = merged(context, model, clr_value_get(all->entries[i].value, "model"));
        all->entries[i].value = clr_value_with(context, all->entries[i].value, "model", NULL);
    }
    for (int i = 0; i < layers->count; i++) {
        if (i == m.start)
            clr_value_add(
                context, all, NULL,
                clr_value_with(context, clr_value_new(context, CLR_MAP, layers->origin), "model", model));
        clr_value_add(context, all, NULL, layers->entries[i].value);
    }
    if (last->count > 0)
        clr_value_add(
            context, all, NULL,
            clr_value_with(context, clr_value_new(context, CLR_MAP, layers->origin), "strategy", last));
    const clr_value *settings = resolve_with_defaults(context, registry, all, other_keys);
    require_as_told(context, clr_value_get(settings, "model"), architecture);
    return settings;
}

/* Many repositories gained their safetensors file later. */
static const char *way_to_newest(clr_context *context, const char *checkpoint)
{
    clr_hub_entry entry =
        clr_is_hub_name(checkpoint) ? clr_find_hub_entry(context, checkpoint) : (clr_hub_entry){0};
    if (!entry.commit || strcmp(entry.commit, entry.revision) == 0)
        return "";
    return clr_format(context, ".\n  This goes by the cached commit. Delete %s to take the newest.",
                      entry.ref);
}

static void fetch(void *argument)
{
    const implying *m = argument;
    const char *source = m->weights->text;
    if (!clr_is_checkpoint(source) || file_of(m, source, CLR_WEIGHTS_FILE))
        return;
    if (has_file(m, source, "pytorch_model.bin"))
        clr_fail(
            m->context, CLR_BAD_INPUT,
            "%s has its weights only as pytorch_model.bin. That is a pickle, which can run code, so clrun "
            "does not read it. Load the model in Python, write it to a folder with save_pretrained, or with "
            "timm's save_for_hf, and give that folder%s",
            source, way_to_newest(m->context, source));
    if (has_file(m, source, CLR_WEIGHTS_FILE ".index.json"))
        clr_fail(m->context, CLR_BAD_INPUT,
                 "%s has its weights in several files. Load the model in Python, write it to a folder with "
                 "save_pretrained(FOLDER, max_shard_size=\"8GB\"), and give that folder",
                 source);
    clr_fail(m->context, CLR_BAD_INPUT, "%s has no " CLR_WEIGHTS_FILE "%s", source,
             way_to_newest(m->context, source));
}

void clr_fetch_weights(clr_context *context, const clr_value *weights, const clr_data_access *access)
{
    attempt(&(implying){.context = context, .access = access, .weights = weights}, fetch);
}
