/* Changes that take one pass over a long row. None is recorded. */
#include "autograd/tensor.h"

enum { LANE_DEPTH = 256 };

static clr_grid lanes_over(int total)
{
    return (clr_grid){CLR_CEIL_DIV(total, LANE_DEPTH * CLR_SPAN), CLR_SPAN, LANE_DEPTH};
}

static void update_mean(const char *function, clr_tensor *mean, double decay, double factor,
                        const clr_tensor *x, const clr_tensor *y, const clr_tensor *largest)
{
    clr_require_fit(mean->rows == x->rows && mean->cols == x->cols, function, mean, x);
    clr_require_fit(!y || (y->rows == x->rows && y->cols == x->cols), function, x, y);
    clr_note_change(mean);
    CLR_LAUNCH(mean->engine, running_mean, lanes_over(clr_size(x)), .total = clr_size(x),
               .decay = (float)decay, .share = (float)((1 - decay) * factor), .x = x->data,
               .y = y ? y->data : NULL, .means = mean->data, .largest = largest ? largest->data : NULL);
}

void clr_update_mean(clr_tensor *mean, double decay, const clr_tensor *x)
{
    CLR_REQUIRE_TENSORS(mean, x);
    update_mean(__func__, mean, decay, 1, x, NULL, NULL);
}

clr_tensor *clr_update_mean_product(clr_tensor *mean, double decay, double factor, const clr_tensor *x,
                                    const clr_tensor *y)
{
    CLR_REQUIRE_TENSORS(mean, x, y);
    clr_tensor *lanes = clr_scratch_tensor(mean->engine, 1, lanes_over(clr_size(mean)).rows * CLR_SPAN);
    update_mean(__func__, mean, decay, factor, x, y, lanes);
    return clr_take_top_rows(clr_reshape(lanes, lanes->cols, 1), lanes, 1);
}

/* Where the run of values that starts at the slice *next ends, and the slice that starts the next run. */
static int end_of_run(const clr_tensor *weights, int *next)
{
    const clr_layout *layout = weights->flat.layout;
    while (*next < layout->count && !clr_is_statistic(&layout->slices[*next]))
        ++*next;
    int end = *next < layout->count ? layout->slices[*next].offset : layout->size;
    while (*next < layout->count && clr_is_statistic(&layout->slices[*next]))
        ++*next;
    return end;
}

clr_tensor *clr_pull(const clr_tensor *weights, const clr_tensor *importance, const clr_tensor *anchor,
                     double factor, clr_tensor *gradient, double ceiling, clr_tensor *curvature)
{
    clr_engine *engine = weights->engine;
    const clr_layout *layout = weights->flat.layout;
    bool is_even = clr_size(importance) == 1;
    float *sums =
        CLR_DEVICE_SCRATCH(engine, float, (lanes_over(layout->size).rows + layout->count) * CLR_SPAN);
    int lanes = 0;
    for (int next = 0; next < layout->count;) {
        int first = layout->slices[next].offset, total = end_of_run(weights, &next) - first;
        CLR_LAUNCH(engine, pull, lanes_over(total), .total = total, .factor = (float)factor,
                   .is_even = is_even, .importance = importance->data + (is_even ? 0 : first),
                   .weights = weights->data + first, .anchor = anchor->data + first,
                   .gradient = gradient->data + first, .sums = sums + lanes,
                   .curvature = curvature ? curvature->data + first : NULL, .ceiling = (float)ceiling);
        lanes += lanes_over(total).rows * CLR_SPAN;
    }
    return clr_sum(clr_tensor_over(engine, sums, 1, lanes));
}

void clr_perturb(clr_engine *engine, int rows, clr_perturb_args args)
{
    args.grid = (clr_grid){rows * CLR_CEIL_DIV(args.cols, CLR_NOISE_STRETCH), 1, CLR_NOISE_STRETCH};
    engine->device->launch(engine->device, CLR_OP_perturb, &args);
}
