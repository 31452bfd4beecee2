/* Finds NVIDIA's libraries in a toolkit, a conda environment or the packages that pip installs with PyTorch.
 */
#ifndef CLR_CUDA_SEARCH_H
#define CLR_CUDA_SEARCH_H

#include "base/context.h"

typedef struct {
    clr_context *context;
    /* Optional. Says why a copy that has loaded cannot serve, or returns NULL. */
    const char *(*fault_of)(clr_context *context, void *library);
    const char *rejected; /* starts as "", and gets a line for each copy that is there and cannot serve */
} clr_library_search;

/* Loads the first copy that serves, or returns NULL. */
void *clr_search_for(clr_library_search *search, const char *file);

#endif
