#include "report/terminal/model.h"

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

static const char *extent_text(clr_context *context, clr_extent extent)
{
    const char *row = clr_shape_text(context, extent.row);
    return extent.rows > 1 ? clr_format(context, "%d rows of %s", extent.rows, row) : row;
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

static void print_table(clr_context *context, const clr_network *network, FILE *out)
{
    static const char *const header[] = {"  stage", "name", "layer", "output", "parameters"};
    listing l = {context, network, clr_printer_new(context, out, CLR_AS_TEXT, CLR_COUNT(header))};
    for (int i = 0; i < CLR_COUNT(header); i++)
        clr_print_text(l.printer, header[i]);
    print_row(&l, NULL, NULL, "inputs", clr_shape_text(context, network->shape.inputs), 0);
    const clr_structure *structure = &network->structure;
    for (const clr_listed_layer *row = structure->listing;
         row && row < structure->listing + structure->listed; row++) {
        const char *stage = structure->blocks[row->block].stage;
        print_row(&l,
                  stage ? clr_format(context, "  %s%s", stage,
                                     row->block < network->backbone_blocks ? " (frozen)" : "")
                        : NULL,
                  row->name, row->kind, extent_text(context, row->out), row->parameters);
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

void clr_print_layers(clr_context *context, const clr_network *network, const clr_dataset *data, FILE *out)
{
    print_table(context, network, out);
    fprintf(out, "  %d parameters", count_parameters(&network->all, 0, network->all.count));
    if (network->backbone.count)
        fprintf(out, ", of which %d train", count_parameters(&network->layout, 0, network->layout.count));
    if (network->weights_file)
        fprintf(out, ".\n  With the weights file, %s", clr_weights_file_use(context, network, data));
    fputs(".\n", out);
}

void clr_print_sites(clr_context *context, const clr_network *network, const clr_dataset *data, FILE *out)
{
    (void)data;
    clr_printer *printer = clr_printer_new(context, out, CLR_AS_TEXT, 2);
    clr_print_text(printer, "  site");
    clr_print_text(printer, "for each example");
    for (int i = 0; i < network->structure.site_count; i++) {
        const clr_site *site = network->structure.sites[i];
        clr_print_text(printer, clr_format(context, "  %s", site->name));
        clr_print_text(printer, site->rows ? extent_text(context, (clr_extent){site->rows, site->shape})
                                           : clr_format(context, "the same for all, with %d columns",
                                                        clr_values_in(site->shape)));
    }
    clr_printer_end(printer);
}
