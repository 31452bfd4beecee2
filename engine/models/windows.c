/* Windows, and the layers that are nothing more: pooling. */
#include "models/windows.h"

#include "autograd/images.h"
#include "models/describer.h"

enum { LARGEST_SIZE = 1 << 20 };

void clr_require_images(clr_pass *pass, const clr_tensor *x, const char *what)
{
    const clr_structure *structure = &pass->network->structure;
    if (!x->image.dimensions)
        clr_refuse_model(pass, "%s needs images or volumes, and gets vectors of %d%s", what, x->cols,
                         structure->listed == 0 ? ". If the data's rows are images, give dataset.shape" : "");
}

clr_axis_sizes clr_even_sizes(int kernel, int stride, int padding, int dilation)
{
    return (clr_axis_sizes){{kernel, kernel, kernel},
                            {stride, stride, stride},
                            {padding, padding, padding},
                            {dilation, dilation, dilation}};
}

clr_window clr_window_over(clr_pass *pass, clr_shape in, const clr_axis_sizes *sizes, int filters, int groups)
{
    clr_window window = {.channels = in.channels, .filters = filters, .groups = groups};
    for (int i = 0; i < CLR_AXES; i++) {
        clr_window_axis axis = {in.sizes[i], 1, 1, 1, 0, 1};
        if (i >= CLR_AXES - in.dimensions)
            axis = (clr_window_axis){
                in.sizes[i], 1, sizes->kernel[i], sizes->stride[i], sizes->padding[i], sizes->dilation[i]};
        if (axis.kernel < 1 || axis.stride < 1 || axis.dilation < 1 || axis.padding < 0 ||
            axis.padding > LARGEST_SIZE || axis.dilation > LARGEST_SIZE)
            clr_refuse_model(
                pass,
                "a window cannot have a kernel of %d, a stride of %d, a padding of %d and a dilation of %d",
                axis.kernel, axis.stride, axis.padding, axis.dilation);
        long long span = (axis.kernel - 1LL) * axis.dilation + 1;
        if (span > axis.in + 2 * axis.padding)
            clr_refuse_model(pass,
                             "a kernel that spans %lld does not fit its input, of %s, with a padding of %d",
                             span, clr_shape_text(pass->engine->context, in), axis.padding);
        axis.out = (axis.in + 2 * axis.padding - (int)span) / axis.stride + 1;
        window.axes[i] = axis;
    }
    return window;
}

clr_shape clr_window_output(const clr_window *window, int dimensions)
{
    const clr_window_axis *axes = window->axes;
    return (clr_shape){dimensions, {axes[0].out, axes[1].out, axes[2].out}, window->filters};
}

const char *clr_window_text(clr_pass *pass, const char *kind, const clr_window *window, int dimensions)
{
    for (int first = CLR_AXES - dimensions, i = first; clr_is_describing(pass) && i < CLR_AXES; i++)
        kind = clr_name(pass, "%s%s%d", kind, i > first ? " x " : " ", window->axes[i].kernel);
    return kind;
}

static clr_tensor *pool(clr_pass *pass, clr_tensor *x, bool maximum, const clr_axis_sizes *sizes,
                        bool is_global)
{
    clr_window window = clr_window_over(pass, x->image, sizes, x->image.channels, 1);
    for (const clr_window_axis *axis = window.axes; axis < window.axes + CLR_AXES; axis++)
        if (axis->padding > axis->kernel / 2)
            clr_refuse_model(pass, "the padding (%d) may be at most half of the kernel (%d)", axis->padding,
                             axis->kernel);
    if (clr_is_describing(pass))
        clr_count_own_ops(pass);
    int dimensions = x->image.dimensions;
    clr_tensor *y = clr_pool(x, &window, maximum);
    y->image = is_global ? (clr_shape){0} : clr_window_output(&window, dimensions);
    clr_list_layer(pass, NULL,
                   is_global
                       ? "global_pool"
                       : clr_window_text(pass, maximum ? "max_pool" : "average_pool", &window, dimensions),
                   y, true);
    return y;
}

clr_tensor *clr_pool_with(clr_pass *pass, clr_tensor *x, bool maximum, clr_pool_options options)
{
    CLR_REQUIRE_TENSORS(x);
    clr_require_images(pass, x, "pooling");
    clr_axis_sizes sizes =
        options.by_axis ? *options.by_axis
                        : clr_even_sizes(options.kernel, options.stride ? options.stride : options.kernel,
                                         options.padding, 1);
    for (int i = 0; i < CLR_AXES; i++)
        sizes.dilation[i] = 1;
    return pool(pass, x, maximum, &sizes, false);
}

clr_tensor *clr_global_pool(clr_pass *pass, clr_tensor *x, bool maximum)
{
    CLR_REQUIRE_TENSORS(x);
    clr_require_images(pass, x, "pooling");
    clr_axis_sizes whole = clr_even_sizes(1, 1, 0, 1);
    for (int i = 0; i < CLR_AXES; i++)
        whole.kernel[i] = whole.stride[i] = x->image.sizes[i];
    return pool(pass, x, maximum, &whole, true);
}
