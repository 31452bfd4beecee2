/* The size that a model wants its images in. A folder with no `size` of its own resizes them to that, so that
 * the model need not resize them again. */
#ifndef CLR_SOURCES_IMAGE_TARGET_H
#define CLR_SOURCES_IMAGE_TARGET_H

#include "dataset.h"

typedef struct {
    int height, width; /* 0 if there is none */
    clr_image_fitting fitting;
    bool shrinks_all; /* it serves large images that are all of one size too */
} clr_image_target;

/* A dataset's resolved settings, for loading with that model. The target travels in them, and is no option.
 */
const clr_value *clr_with_image_target(clr_context *context, const clr_value *settings,
                                       const clr_value *model);
const clr_value *clr_without_image_target(clr_context *context, const clr_value *settings);
clr_image_target clr_image_target_in(const clr_value *settings);

#endif
