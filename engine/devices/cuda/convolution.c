/* Convolutions as commands. With one group, pieces of the input are unfolded to rows of taps in a workspace
 * of bounded size, and go through cuBLAS. With several, the ops' own bodies run. */
#include "devices/cuda/gpu.h"

enum { MOST_WEIGHT_LANES = 1024, PIXELS_IN_A_LANE = 32 };

static int workspace_limit(const clr_gpu *gpu)
{
    return gpu->options.workspace ? gpu->options.workspace : CLR_WORKSPACE_VALUES;
}

/* Outgrown memory stays with the device, so growth is geometric. */
static float *workspace_for(clr_gpu *gpu, int values)
{
    if (values > gpu->workspace_values) {
        int grown = CLR_MIN(CLR_MAX(values, 2 * gpu->workspace_values), workspace_limit(gpu));
        gpu->workspace = clr_gpu_allocate(&gpu->device, (size_t)grown * sizeof(float));
        gpu->workspace_values = grown;
    }
    return gpu->workspace;
}

/* The first piece of `pixels` outputs; it has no rows if the window cannot be unfolded. */
static clr_unfold_args first_piece(clr_gpu *gpu, const clr_window *window, int pixels, const float *x)
{
    int terms = clr_taps(window) * window->channels / window->groups;
    int rows = window->groups == 1 ? CLR_MIN(pixels, workspace_limit(gpu) / terms) : 0;
    return (clr_unfold_args){{rows, terms, 0}, *window, 0, x, workspace_for(gpu, rows * terms)};
}

static void to_next_piece(clr_unfold_args *piece, int pixels)
{
    piece->first += piece->grid.rows;
    piece->grid.rows = CLR_MIN(piece->grid.rows, pixels - piece->first);
}

static void add_forward(clr_gpu *gpu, const clr_convolve_args *a)
{
    clr_unfold_args piece = first_piece(gpu, &a->window, a->grid.rows, a->x);
    if (piece.grid.rows == 0)
        clr_gpu_add(gpu, CLR_KERNEL_convolve, a);
    for (; piece.grid.rows > 0; to_next_piece(&piece, a->grid.rows)) {
        clr_gpu_add(gpu, CLR_KERNEL_unfold, &piece);
        clr_gpu_add_product(gpu, (clr_product_args){.grid = {piece.grid.rows, a->grid.cols, piece.grid.cols},
                                                    .x = {piece.out, piece.grid.cols, 1},
                                                    .y = {a->weight, a->grid.cols, 1},
                                                    .bias = a->bias,
                                                    .relu = a->relu,
                                                    .out = a->out + clr_item_index(a->grid, piece.first, 0)});
    }
}

static void add_to_inputs(clr_gpu *gpu, const clr_convolve_to_inputs_args *a)
{
    const clr_window *w = &a->window;
    int inputs = clr_input_pixels(w), outputs = clr_output_pixels(w),
        pixels = a->grid.rows / inputs * outputs;
    clr_unfold_args piece = first_piece(gpu, w, pixels, NULL);
    if (piece.grid.rows == 0)
        clr_gpu_add(gpu, CLR_KERNEL_convolve_to_inputs, a);
    else if (!a->accumulate)
        clr_gpu_add(gpu, CLR_KERNEL_fill,
                    &(clr_fill_args){.grid = {1, a->grid.rows * a->grid.cols, 0}, .out = a->out});
    for (; piece.grid.rows > 0; to_next_piece(&piece, pixels)) {
        clr_gpu_add_product(
            gpu, (clr_product_args){.grid = {piece.grid.rows, piece.grid.cols, w->filters},
                                    .x = {a->x + (ptrdiff_t)piece.first * w->filters, w->filters, 1},
                                    .y = {a->weight, 1, w->filters},
                                    .out = piece.out});
        int first = piece.first / outputs,
            examples = (piece.first + piece.grid.rows - 1) / outputs + 1 - first;
        clr_gpu_add(gpu, CLR_KERNEL_fold,
                    &(clr_fold_args){{examples * inputs, w->channels, clr_taps(w)},
                                     *w,
                                     piece.first - first * outputs,
                                     piece.grid.rows,
                                     piece.out,
                                     a->out + clr_item_index(a->grid, first * inputs, 0)});
    }
}

/* A grouped weight is small and its sums are long, so they are spread over lanes. */
static void add_to_weights_in_lanes(clr_gpu *gpu, const clr_convolve_to_weights_args *a)
{
    int size = a->grid.rows * a->grid.cols;
    int lanes =
        CLR_MIN(CLR_MIN(MOST_WEIGHT_LANES, a->grid.depth / PIXELS_IN_A_LANE), workspace_limit(gpu) / size);
    if (lanes < 2) {
        clr_gpu_add(gpu, CLR_KERNEL_convolve_to_weights, a);
        return;
    }
    float *sums = workspace_for(gpu, lanes * size);
    clr_gpu_add(gpu, CLR_KERNEL_weight_lanes, &(clr_weight_lanes_args){{lanes, size, 0}, *a, sums});
    clr_gpu_add(gpu, CLR_KERNEL_sum,
                &(clr_sum_args){{1, size, lanes}, {sums, size, 1}, 1, a->accumulate, a->out});
}

static void add_to_weights(clr_gpu *gpu, const clr_convolve_to_weights_args *a)
{
    clr_unfold_args piece = first_piece(gpu, &a->window, a->grid.depth, a->x);
    if (piece.grid.rows == 0)
        add_to_weights_in_lanes(gpu, a);
    for (; piece.grid.rows > 0; to_next_piece(&piece, a->grid.depth)) {
        clr_gpu_add(gpu, CLR_KERNEL_unfold, &piece);
        clr_gpu_add_product(
            gpu,
            (clr_product_args){.grid = {a->grid.rows, a->grid.cols, piece.grid.rows},
                               .x = {piece.out, 1, piece.grid.cols},
                               .y = {a->gradient + clr_item_index(a->grid, piece.first, 0), a->grid.cols, 1},
                               .accumulate = a->accumulate || piece.first > 0,
                               .out = a->out});
    }
}

bool clr_gpu_add_convolution(clr_gpu *gpu, clr_op op, const void *args)
{
    if (op == CLR_OP_convolve)
        add_forward(gpu, args);
    else if (op == CLR_OP_convolve_to_inputs)
        add_to_inputs(gpu, args);
    else if (op == CLR_OP_convolve_to_weights)
        add_to_weights(gpu, args);
    else
        return false;
    return true;
}
