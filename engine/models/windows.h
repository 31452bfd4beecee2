/* The geometry of convolutions and pooling. What does not fit is refused as a mistake in the model. */
#ifndef CLR_MODELS_WINDOWS_H
#define CLR_MODELS_WINDOWS_H

#include "models/pass.h"

/* `what` names the layer that needs them. */
void clr_require_images(clr_pass *pass, const clr_tensor *x, const char *what);
/* The same sizes along every axis. */
clr_axis_sizes clr_even_sizes(int kernel, int stride, int padding, int dilation);
clr_window clr_window_over(clr_pass *pass, clr_shape in, const clr_axis_sizes *sizes, int filters,
                           int groups);
clr_shape clr_window_output(const clr_window *window, int dimensions);
/* "conv 3 x 3" */
const char *clr_window_text(clr_pass *pass, const char *kind, const clr_window *window, int dimensions);

#endif
