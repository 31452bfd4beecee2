/* From features to logits. */
#include "autograd/tracing.h"
#include "models/pass.h"

#include <stdlib.h>

typedef struct {
    int head, row;
} routed_row;

static int by_head_then_row(const void *a, const void *b)
{
    const routed_row *x = a, *y = b;
    return x->head != y->head ? x->head - y->head : x->row - y->row;
}

static clr_tensor *apply_head(const clr_network *network, clr_tensor *weights, int head, clr_tensor *features)
{
    int slice = network->first_head + head * clr_slices_in_head(network);
    clr_tensor *weight = clr_weights_slice(weights, slice);
    if (network->cosine_scale > 0)
        return clr_scale(clr_cosines(features, weight), network->cosine_scale);
    return clr_linear(features, weight,
                      network->heads_have_bias ? clr_weights_slice(weights, slice + 1) : NULL, false);
}

static const routed_row *sorted_routes(clr_engine *engine, const int *heads, int rows)
{
    routed_row *routes = CLR_HOST_SCRATCH(engine, routed_row, rows);
    for (int row = 0; row < rows; row++)
        routes[row] = (routed_row){heads[row], row};
    qsort(routes, (size_t)rows, sizeof *routes, by_head_then_row);
    return routes;
}

/* Sorts the rows by head, applies each head that is present once, and restores the order. */
static clr_tensor *apply_mixed_heads(const clr_network *network, clr_tensor *weights, const int *heads,
                                     clr_tensor *features)
{
    clr_engine *engine = features->engine;
    int rows = features->rows, part_count = 0;
    const routed_row *routes = sorted_routes(engine, heads, rows);
    int *sorted = CLR_HOST_SCRATCH(engine, int, rows), *positions = CLR_HOST_SCRATCH(engine, int, rows);
    clr_tensor **parts = CLR_HOST_SCRATCH(engine, clr_tensor *, rows);
    for (int i = 0, first = 0; i < rows; i++) {
        sorted[i] = routes[i].row;
        positions[routes[i].row] = i;
        if (i + 1 == rows || routes[i + 1].head != routes[i].head) {
            parts[part_count++] = apply_head(network, weights, routes[i].head,
                                             clr_take_rows(features, sorted + first, i + 1 - first));
            first = i + 1;
        }
    }
    return clr_take_rows(clr_concat_rows(parts, part_count), positions, rows);
}

/* What the backward pass does at one end of the heads, beside handing the gradient on. */
typedef struct {
    bool submits;
    double idle_flops; /* that will be counted for rows of other heads */
} heads_end;

static void end_backward(clr_tensor *y)
{
    const heads_end *end = y->node.saved;
    clr_hand_gradient(y->node.inputs[0], y->node.gradient);
    y->engine->flops -= end->idle_flops;
    if (end->submits)
        y->engine->device->submit(y->engine->device);
}

static clr_tensor *as_end(clr_tensor *x, heads_end end)
{
    clr_tensor *y = clr_shaped_like(clr_tensor_over(x->engine, x->data, x->rows, x->cols), x);
    clr_save(y, &end, sizeof end);
    return clr_record_traced(y, end_backward, clr_trace_rows, x, NULL, NULL);
}

/* For a GPU, each head that is present takes all rows, and each row then picks its own result. The launches
 * thus depend only on which heads are present. If some are not, they go apart from the body's, which can
 * then still be a graph. */
static clr_tensor *apply_heads_to_all(const clr_network *network, clr_tensor *weights, const int *heads,
                                      clr_tensor *features)
{
    clr_engine *engine = features->engine;
    int rows = features->rows, present = 1, part_count = 0;
    const routed_row *routes = sorted_routes(engine, heads, rows);
    for (int i = 1; i < rows; i++)
        present += routes[i].head != routes[i - 1].head;
    if (present <= routes[rows - 1].head) {
        engine->device->submit(engine->device);
        features = as_end(features, (heads_end){.submits = true});
    }
    int *positions = CLR_HOST_SCRATCH(engine, int, rows);
    clr_tensor **parts = CLR_HOST_SCRATCH(engine, clr_tensor *, present);
    heads_end end = {0};
    for (int i = 0, first = 0; i < rows; i++) {
        positions[routes[i].row] = part_count * rows + routes[i].row;
        if (i + 1 < rows && routes[i + 1].head == routes[i].head)
            continue;
        double before = engine->flops;
        parts[part_count++] = apply_head(network, weights, routes[i].head, features);
        double idle = (engine->flops - before) / rows * (rows - (i + 1 - first));
        int slice = network->first_head + routes[i].head * clr_slices_in_head(network);
        engine->flops -= idle;
        end.idle_flops += idle * (features->tracked + clr_weights_slice(weights, slice)->tracked);
        first = i + 1;
    }
    return as_end(clr_take_rows(clr_concat_rows(parts, present), positions, rows), end);
}

clr_tensor *clr_run_heads(clr_pass *pass, clr_tensor *features, const int *heads, bool share)
{
    const clr_network *network = pass->network;
    if (features->cols != network->features || features->rows != pass->examples)
        clr_fail(pass->engine->context, CLR_FAILED,
                 "the shape [%d, %d] does not fit the heads, which read [%d, %d]", features->rows,
                 features->cols, pass->examples, network->features);
    /* Or the outputs that wait in a head would choose its kernel, and so its rounding. */
    if (network->first_widths &&
        clr_used_cols(&network->layout, &network->layout.slices[network->first_head]) < CLR_SPARSE_COLS)
        features->sparsity.share = 0;
    int alike = share ? features->rows : 1;
    while (alike < features->rows && heads[alike] == heads[0])
        alike++;
    clr_tensor *logits = alike == features->rows ? apply_head(network, pass->weights, heads[0], features)
                         : clr_is_gpu(pass->engine->device)
                             ? apply_heads_to_all(network, pass->weights, heads, features)
                             : apply_mixed_heads(network, pass->weights, heads, features);
    return clr_visit(pass, network->structure.logits, logits);
}
