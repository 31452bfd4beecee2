/* Convolutions go to cuDNN, but for two kinds. Windows that tile their input, as a ViT's patches do, are
 * plain products. And in single precision, cuDNN splits the long sums of a weight's gradient only with atomic
 * additions, whose order varies, so a kernel of ours computes that. */
#include "devices/cuda/cudnn/calls.h"
#include "devices/cuda/work.h"

enum {
    FULL_GPU = 1 << 16, /* threads of the kernel for slices, on the largest GPUs */
    SHORT_SLICE = 32,   /* pixels, in which writing the sums takes as long as finding them */
    LONG_SLICE = 256,   /* and in which that hardly counts */
};

static bool has_patches(const clr_window *w)
{
    bool tiles = w->groups == 1 && w->axes[0].kernel == 1;
    for (const clr_window_axis *axis = w->axes; axis < w->axes + CLR_AXES; axis++)
        tiles &= axis->padding == 0 && axis->in == axis->out * axis->kernel &&
                 (axis->dilation == 1 || axis->kernel == 1) &&
                 (axis->stride == axis->kernel || axis->out == 1);
    return tiles;
}

const char *clr_gpu_refusal(const clr_window *window)
{
    return has_patches(window) ? NULL : clr_cudnn_absence;
}

/* Between images and a matrix with a row for each patch, in that direction. A group is a line of patches, and
 * its matrices are the lines of pixels. */
static clr_convert_args patches_from(const clr_window *w, int count, const float *images,
                                     clr_matrices patches)
{
    int lines = w->axes[1].kernel, across = w->axes[2].out, cols = w->axes[2].kernel * w->channels;
    return (clr_convert_args){
        .counts = {count / across, lines, across, cols},
        .from = {(void *)images, false, cols, 1, across * cols, lines * across * cols},
        .to = {patches.data, patches.is_bf16, patches.row_step, 1, cols, across * patches.row_step}};
}

static clr_matrices cut_patches(clr_work *work, const clr_window *w, int count, const float *images)
{
    int size = clr_taps(w) * w->channels;
    if (w->axes[1].kernel == 1)
        return clr_rows_at(images, size);
    clr_matrices patches = clr_take_operand(work, (clr_matrix_counts){1, 1, count, clr_aligned_count(size)});
    clr_add_conversion(work, patches_from(w, count, images, patches));
    return patches;
}

static void add_to_patches(clr_work *work, const clr_convolve_to_inputs_args *a)
{
    const clr_window *w = &a->window;
    int count = a->grid.rows / clr_taps(w), size = clr_taps(w) * w->channels;
    bool is_in_place = w->axes[1].kernel == 1;
    clr_matrices patches = is_in_place ? clr_rows_at(a->out, size)
                                       : clr_take_floats(work, (clr_matrix_counts){1, 1, count, size});
    clr_add_product(work,
                    (clr_gemm){{count, size, w->filters},
                               1,
                               clr_rows_at(a->x, w->filters),
                               clr_transposed(clr_rows_at(a->weight, w->filters)),
                               patches,
                               is_in_place && a->accumulate},
                    NULL, false);
    clr_convert_args cut = patches_from(w, count, a->out, patches);
    if (!is_in_place)
        clr_add_conversion(work, (clr_convert_args){.counts = cut.counts,
                                                    .from = cut.to,
                                                    .to = cut.from,
                                                    .added = a->accumulate ? a->out : NULL});
}

static void add_weight_slices(clr_work *work, const clr_convolve_to_weights_args *a)
{
    const clr_window *w = &a->window;
    int down = clr_tiles_down(w), across = CLR_CEIL_DIV(w->filters, CLR_TILE_SIDE), pixels = a->grid.depth;
    int filling = CLR_MIN(FULL_GPU / (down * across), pixels / SHORT_SLICE),
        evening_out = CLR_MIN(3 * FULL_GPU / (down * across), pixels / LONG_SLICE);
    int wanted = CLR_MAX(CLR_MAX(filling, evening_out), 1), length = CLR_CEIL_DIV(pixels, wanted);
    int slices = CLR_CEIL_DIV(pixels, length), size = a->grid.rows * a->grid.cols;
    clr_weight_slices_args args = {{slices * down, across, length}, *a, false};
    if (slices > 1) {
        args.whole.out = clr_take_floats(work, (clr_matrix_counts){1, 1, slices, size}).data;
        args.whole.accumulate = false;
    }
    args.is_aligned = w->channels % CLR_QUAD == 0 && w->filters % CLR_QUAD == 0 && clr_is_aligned(a->x) &&
                      clr_is_aligned(a->gradient) && clr_is_aligned(args.whole.out);
    if (!work->gpu)
        return;
    clr_gpu_add(work->gpu, CLR_KERNEL_weight_slices, &args);
    if (slices > 1)
        clr_gpu_add_op(
            work->gpu, CLR_OP_sum,
            &(clr_sum_args){{1, size, slices}, {args.whole.out, size, 1}, 1, a->accumulate, a->out});
}

/* cuDNN's tensors have channels last, as ours do, but its weight is the transpose of ours. It gets copies of
 * those that have another layout or type or are not aligned, and never adds to its result. `ending` has what
 * is done to that. Says whether cuDNN has a way. */
static bool add_through_cudnn(clr_work *work, clr_convolution problem, const float *const *ours,
                              clr_convert_args ending)
{
    const clr_window *w = &problem.window;
    const clr_matrix_counts counts[CLR_TENSORS] = {
        [CLR_INPUTS] = {1, 1, problem.examples * clr_input_pixels(w), w->channels},
        [CLR_WEIGHT] = {1, 1, w->filters, clr_taps(w) * (w->channels / w->groups)},
        [CLR_OUTPUTS] = {1, 1, problem.examples * clr_output_pixels(w), w->filters}};
    void *theirs[CLR_TENSORS];
    size_t values = 0;
    for (int i = 0; i < CLR_TENSORS; i++) {
        clr_matrices own = i == CLR_WEIGHT ? clr_transposed(clr_rows_at(ours[i], w->filters))
                                           : clr_rows_at(ours[i], counts[i].cols);
        bool is_result = i == problem.result;
        bool serves = i != CLR_WEIGHT && work->options.precision != CLR_BF16 && clr_is_aligned(ours[i]) &&
                      !(is_result && ending.added);
        clr_matrices given = serves ? own : clr_take_operand(work, counts[i]);
        theirs[i] = given.data;
        values += (size_t)counts[i].rows * (size_t)counts[i].cols;
        if (is_result) {
            bool turns = i == CLR_WEIGHT; /* so that neighbouring threads write neighbouring values */
            ending.counts = turns ? (clr_matrix_counts){1, 1, counts[i].cols, counts[i].rows} : counts[i];
            ending.from = turns ? clr_transposed(given) : given;
            ending.to = turns ? clr_transposed(own) : own;
        } else if (!serves) {
            clr_add_conversion(work, (clr_convert_args){.counts = counts[i], .from = own, .to = given});
        }
    }
    work->needs.library = CLR_CUDNN_BASE_WORKSPACE + 2 * values * sizeof(float);
    if (work->gpu && !clr_cudnn_convolve(work->gpu, &problem, theirs, work->needs.library))
        return false;
    if (ending.from.data != ending.to.data || ending.bias || ending.relu)
        clr_add_conversion(work, ending);
    return true;
}

void clr_add_convolve(clr_work *work, const clr_convolve_args *a)
{
    const clr_window *w = &a->window;
    if (has_patches(w))
        clr_add_product(work,
                        (clr_gemm){a->grid, 1, cut_patches(work, w, a->grid.rows, a->x),
                                   clr_rows_at(a->weight, w->filters), clr_rows_at(a->out, w->filters),
                                   a->accumulate},
                        a->bias, a->relu);
    else if (!add_through_cudnn(work, (clr_convolution){CLR_OUTPUTS, a->grid.rows / clr_output_pixels(w), *w},
                                (const float *[]){a->x, a->weight, a->out},
                                (clr_convert_args){.bias = a->bias,
                                                   .added = a->accumulate ? a->out : NULL,
                                                   .relu = a->relu}))
        clr_gpu_add(work->gpu, CLR_KERNEL_convolve, a);
}

void clr_add_convolve_to_inputs(clr_work *work, const clr_convolve_to_inputs_args *a)
{
    const clr_window *w = &a->window;
    if (has_patches(w))
        add_to_patches(work, a);
    else if (!add_through_cudnn(work, (clr_convolution){CLR_INPUTS, a->grid.rows / clr_input_pixels(w), *w},
                                (const float *[]){a->out, a->weight, a->x},
                                (clr_convert_args){.added = a->accumulate ? a->out : NULL}))
        clr_gpu_add(work->gpu, CLR_KERNEL_convolve_to_inputs, a);
}

void clr_add_convolve_to_weights(clr_work *work, const clr_convolve_to_weights_args *a)
{
    const clr_window *w = &a->window;
    if (has_patches(w))
        clr_add_product(work,
                        (clr_gemm){a->grid, 1, clr_transposed(cut_patches(work, w, a->grid.depth, a->x)),
                                   clr_rows_at(a->gradient, w->filters), clr_rows_at(a->out, w->filters),
                                   a->accumulate},
                        NULL, false);
    else if (work->options.precision == CLR_SINGLE && w->groups == 1)
        add_weight_slices(work, a);
    else if (!add_through_cudnn(work, (clr_convolution){CLR_WEIGHT, a->grid.depth / clr_output_pixels(w), *w},
                                (const float *[]){a->x, a->out, a->gradient},
                                (clr_convert_args){.added = a->accumulate ? a->out : NULL}))
        clr_gpu_add(work->gpu, CLR_KERNEL_convolve_to_weights, a);
}
