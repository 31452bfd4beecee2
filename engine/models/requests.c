/* What the describer notes of each layer, site and name that a model's function asks for. */
#include "models/describer.h"

#include <fnmatch.h>
#include <string.h>

static const char *formatted(const clr_pass *pass, const char *format, va_list arguments)
    __attribute__((format(printf, 2, 0)));

static const char *formatted(const clr_pass *pass, const char *format, va_list arguments)
{
    return clr_is_describing(pass) ? clr_vformat(pass->engine->context, format, arguments) : "";
}

const char *clr_name(clr_pass *pass, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    const char *name = formatted(pass, format, arguments);
    va_end(arguments);
    return name;
}

void clr_prefix(clr_pass *pass, const char *format, ...)
{
    if (!pass->describer)
        return;
    va_list arguments;
    va_start(arguments, format);
    pass->describer->prefix = formatted(pass, format, arguments);
    va_end(arguments);
}

static const char *full_name(clr_pass *pass, const char *name, const char *ending)
{
    if (!name || !*name || name[strcspn(name, " ,*?[")])
        clr_refuse_model(pass,
                         "'%s' cannot name a layer or a site: it is empty, or has a space or one of ,*?[",
                         name ? name : "");
    return clr_format(pass->network->context, "%s%s%s", pass->describer->prefix, name, ending);
}

/* In a model that shares layers, a name that comes again is the same site, if it has the same shape. */
static const clr_site *site_named(clr_pass *pass, const char *name, int rows, clr_shape shape)
{
    clr_describer *describer = pass->describer;
    clr_context *context = describer->network->context;
    clr_structure *s = &describer->network->structure;
    uint64_t hash = clr_checksum(name, strlen(name));
    for (int i = 0; i < s->site_count; i++) {
        const clr_site *site = s->sites[i];
        if (describer->site_hashes[i] != hash || strcmp(site->name, name) != 0)
            continue;
        if (memcmp(&site->shape, &shape, sizeof shape) != 0 || !site->rows != !rows || site == s->inputs ||
            describer->block < 0)
            clr_refuse_model(pass, "the name '%s' is taken, by a site of %s; choose another", name,
                             clr_shape_text(context, site->shape));
        if (!describer->network->model->shares_layers)
            clr_refuse_model(
                pass,
                "the name '%s' comes twice. Number it with clr_prefix or clr_name; or, if both are "
                "to have the same parameters, give CLR_MODEL .shares_layers = true",
                name);
        return site;
    }
    if (s->site_count == CLR_MOST_SITES)
        clr_refuse_model(pass, "a model has at most %d sites and parameters", CLR_MOST_SITES);
    CLR_RESERVE(context, s->sites, s->site_capacity, s->site_count + 1);
    CLR_RESERVE(pass->engine->context, describer->site_hashes, describer->hash_capacity, s->site_count + 1);
    clr_site *site = s->sites[s->site_count] = CLR_NEW(context, clr_site, 1);
    *site = (clr_site){name, s->site_count, shape, rows};
    describer->site_hashes[s->site_count++] = hash;
    return site;
}

static void append(clr_context *context, clr_requests *list, clr_request *request)
{
    CLR_RESERVE(context, list->items, list->capacity, list->count + 1);
    list->items[list->count++] = request;
}

static void add_call(clr_pass *pass, clr_request *request)
{
    clr_describer *describer = pass->describer;
    clr_structure *s = &describer->network->structure;
    append(describer->network->context, &s->calls, request);
    if (describer->block >= 0)
        pass->end_call = s->blocks[describer->block].end_call = s->calls.count;
}

void clr_note_site(clr_pass *pass, const char *name, const char *ending, const clr_tensor *x)
{
    clr_request *request = CLR_NEW(pass->network->context, clr_request, 1);
    *request =
        (clr_request){.kind = CLR_ASKS_SITE,
                      .output = site_named(pass, full_name(pass, name, ending), x->rows, clr_shape_of(x))};
    add_call(pass, request);
}

static void name_slices(clr_pass *pass, clr_request *request, const char *name)
{
    static const char *const endings[] = {".weight", ".bias", ".running_mean", ".running_var"};
    for (int i = 0; i < request->slice_count; i++) {
        clr_slice *slice = &request->slices[i];
        slice->name = full_name(pass, name, request->kind == CLR_ASKS_PARAMETER ? "" : endings[i]);
        if (i < CLR_COUNT(request->parameters))
            request->parameters[i] = site_named(pass, slice->name, 0, clr_vector_of(slice->cols));
    }
}

/* The earlier layer of that name, or NULL. */
static clr_request *namesake(clr_pass *pass, const clr_request *request, int sites_before)
{
    const clr_requests *layers = &pass->network->structure.layers;
    for (int i = 0; request->parameters[0]->index < sites_before && i < layers->count; i++) {
        clr_request *other = layers->items[i];
        if (other->parameters[0] != request->parameters[0])
            continue;
        if (other->kind != request->kind || other->slice_count != request->slice_count ||
            other->slices->rows != request->slices->rows || other->groups != request->groups ||
            other->activation != request->activation ||
            memcmp(&other->window, &request->window, sizeof other->window) != 0)
            clr_refuse_model(pass,
                             "two layers are named '%s' and differ; only equal ones can share parameters",
                             request->name);
        return other;
    }
    return NULL;
}

static void count_weights(clr_pass *pass, const clr_request *request)
{
    for (const clr_slice *slice = request->slices; slice < request->slices + request->slice_count; slice++)
        if ((pass->describer->weights += (double)slice->rows * slice->cols) > CLR_MOST_WEIGHTS)
            clr_refuse_model(pass, "%s, of %d x %d, takes the network past the limit of %d weights",
                             slice->name, slice->rows, slice->cols, CLR_MOST_WEIGHTS);
}

/* A weights file could not tell the two apart. */
static void require_no_heads_name(clr_pass *pass, const char *name)
{
    const char *single = pass->network->model->head_name;
    if (fnmatch("heads.[0-9]*", name, 0) == 0 || (single && strcmp(name, single) == 0))
        clr_refuse_model(pass, "the name '%s' belongs to the heads that clrun adds; choose another", name);
}

void clr_note_layer(clr_pass *pass, clr_request request, clr_layer_sketch sketch)
{
    clr_network *network = pass->describer->network;
    int sites_before = network->structure.site_count;
    request.name = full_name(pass, sketch.name, "");
    require_no_heads_name(pass, request.name);
    request.block = pass->describer->block;
    int rows = sketch.x ? sketch.x->rows : 0;
    if (sketch.x)
        request.input =
            site_named(pass, full_name(pass, sketch.name, ".input"), rows, clr_shape_of(sketch.x));
    name_slices(pass, &request, sketch.name);
    if (sketch.x)
        request.output = site_named(pass, full_name(pass, sketch.name, ".output"), rows, sketch.out);
    if (sketch.has_activation)
        request.activation = site_named(pass, full_name(pass, sketch.name, ".activation"), rows, sketch.out);
    clr_request *layer = namesake(pass, &request, sites_before);
    if (!layer) {
        count_weights(pass, &request);
        *(layer = CLR_NEW(network->context, clr_request, 1)) = request;
        append(network->context, &network->structure.layers, layer);
    }
    clr_require_modest(pass, rows, sketch.out);
    add_call(pass, layer);
}

void clr_store_last(clr_pass *pass, const char *start)
{
    if (!clr_is_describing(pass))
        return;
    clr_requests *layers = &pass->describer->network->structure.layers;
    const char *whole = clr_format(pass->engine->context, "%s%s", pass->describer->prefix, start);
    int end = layers->count;
    for (int i = end - 1; i >= 0 && layers->items[i]->block == pass->describer->block; i--) {
        clr_request *layer = layers->items[i];
        if (strncmp(layer->name, whole, strlen(whole)) != 0)
            continue;
        memmove(layers->items + i, layers->items + i + 1, (size_t)(--end - i) * sizeof(clr_request *));
        layers->items[end] = layer;
    }
}

void clr_check_rows(clr_pass *pass, const clr_request *request, const clr_tensor *x)
{
    clr_structure *s = &pass->describer->network->structure;
    const clr_site *const sites[] = {request->input, request->output, request->activation};
    if (request->output->rows == 0 || x->rows != request->output->rows)
        return;
    s->calls.items[pass->next_call - 1]->ignores_examples = true;
    for (int i = 0; i < CLR_COUNT(sites); i++)
        if (sites[i])
            s->sites[sites[i]->index]->rows = 0;
}

void clr_require_modest(clr_pass *pass, int rows, clr_shape out)
{
    if ((double)rows * out.sizes[0] * out.sizes[1] * out.sizes[2] * out.channels > CLR_MOST_VALUES)
        clr_refuse_model(pass, "a layer's output, of %s, is past the limit of %d values an example",
                         clr_shape_text(pass->engine->context, out), CLR_MOST_VALUES);
}

static void count(const clr_pass *pass, int64_t total, int64_t largest)
{
    clr_describer *describer = pass->describer;
    clr_activations *activations = &describer->network->structure.blocks[describer->block].activations;
    activations->total += total;
    activations->largest = (int)CLR_MAX(activations->largest, CLR_MIN(largest, CLR_MOST_VALUES));
    describer->counted = pass->engine->device_scratch.top.used;
}

void clr_count_own_ops(clr_pass *pass)
{
    int64_t values =
        (int64_t)((pass->engine->device_scratch.top.used - pass->describer->counted) / sizeof(float));
    count(pass, values, values);
}

void clr_list_layer(clr_pass *pass, const clr_request *request, const char *kind, const clr_tensor *y,
                    bool has_memory)
{
    if (!clr_is_describing(pass))
        return;
    count(pass, has_memory ? clr_size(y) : 0, clr_size(y));
    clr_network *network = pass->describer->network;
    clr_structure *s = &network->structure;
    clr_listed_layer row = {pass->describer->block, request ? request->name : NULL,
                            clr_format(network->context, "%s", kind), (clr_extent){y->rows, clr_shape_of(y)},
                            0};
    for (int i = 0; request && i < CLR_MIN(request->slice_count, 2); i++)
        row.parameters += request->slices[i].rows * request->slices[i].cols;
    CLR_RESERVE(network->context, s->listing, s->listing_capacity, s->listed + 1);
    s->listing[s->listed++] = row;
}
