#include "report/model.h"

#include "report/tables/table.h"
#include "weights_files.h"

typedef struct {
    clr_context *context;
    const clr_network *network;
    clr_printer *printer;
} listing;

static int count_parameters(const clr_layout *layout, int first, int count)
{
    int total = 0;
    for (const clr_slice *slice = layout->slices + first; slice < layout->slices + first + count; slice++)
        total += clr_is_statistic(slice) ? 0 : slice->rows * slice->cols;
    return total;
}

static const char *kind_of(const listing *l, const clr_layer *layer)
{
    static const char *const kinds[] = {"conv",       "dense",  "max_pool", "average_pool",
                                        "batch_norm", "relu",   "dropout",  "residual sum",
                                        "normalize",  "resize", "resize"};
    if (layer->kind == CLR_LAYER_NORM && layer->groups)
        return layer->groups == 1 ? "layer_norm" : "group_norm";
    const char *text = kinds[layer->kind];
    if (layer->kind != CLR_LAYER_CONV && layer->kind != CLR_LAYER_MAX_POOL &&
        layer->kind != CLR_LAYER_AVERAGE_POOL)
        return text;
    if (!layer->out.dimensions)
        return "global_pool";
    for (int first = CLR_AXES - layer->out.dimensions, i = first; i < CLR_AXES; i++)
        text = clr_format(l->context, "%s%s%d", text, i > first ? " x " : " ", layer->window.axes[i].kernel);
    return text;
}

static void print_row(const listing *l, const char *stage, const char *name, const char *kind,
                      const char *output, int parameters)
{
    const char *const texts[] = {stage ? stage : "", name ? name : "", kind};
    for (int i = 0; i < CLR_COUNT(texts); i++)
        clr_print_text(l->printer, texts[i]);
    clr_print_figure(l->printer, output);
    clr_print_figure(l->printer, parameters ? clr_format(l->context, "%d", parameters) : "");
}

static void print_layers(const listing *l, const char *stage, const clr_layers *layers)
{
    for (int i = 0; i < layers->count; i++) {
        const clr_layer *layer = &layers->items[i];
        print_layers(l, stage, &layer->body);
        print_layers(l, stage, &layer->shortcut);
        print_row(l, stage, layer->name, kind_of(l, layer), clr_shape_text(l->context, layer->out),
                  count_parameters(&l->network->all, layer->slice, layer->slice_count));
    }
}

static void print_table(clr_context *context, const clr_network *network, FILE *out)
{
    static const char *const header[] = {"  stage", "name", "layer", "output", "parameters"};
    listing l = {context, network, clr_printer_new(context, out, CLR_AS_TEXT, CLR_COUNT(header))};
    for (int i = 0; i < CLR_COUNT(header); i++)
        clr_print_text(l.printer, header[i]);
    print_row(&l, NULL, NULL, "inputs", clr_shape_text(context, network->shape.inputs), 0);
    for (int i = 0; i < network->block_count; i++) {
        const clr_block *block = &network->blocks[i];
        print_layers(&l,
                     block->stage ? clr_format(context, "  %s%s", block->stage,
                                               i < network->frozen_blocks ? " (frozen)" : "")
                                  : NULL,
                     &block->layers);
    }
    int heads = network->shape.heads;
    print_row(
        &l, NULL, NULL,
        clr_format(context, "%d %s head%s", heads, network->cosine_scale > 0 ? "cosine" : "linear",
                   heads == 1 ? "" : "s"),
        clr_format(context, "%d", network->shape.outputs),
        count_parameters(&network->layout, network->first_head, network->layout.count - network->first_head));
    clr_printer_end(l.printer);
}

void clr_print_layers(clr_context *context, const clr_value *settings, const clr_stream *stream, FILE *out)
{
    clr_network *network = clr_network_for(context, settings, stream);
    print_table(context, network, out);
    fprintf(out, "  %d parameters", count_parameters(&network->all, 0, network->all.count));
    if (network->frozen.count)
        fprintf(out, ", of which %d train", count_parameters(&network->layout, 0, network->layout.count));
    if (network->weights_file)
        fprintf(out, ".\n  With the weights file, %s", clr_weights_file_use(context, network, stream->data));
    fputs(".\n", out);
}
