/* The stand-in's cuBLAS is linked, so there is nothing to load. */
#include "devices/cuda/libraries.h"

#define ADDRESS_OF(name) name,
clr_cublas_functions clr_cublas = {CLR_CUBLAS_FUNCTIONS(ADDRESS_OF)};

void clr_load_nvidia_libraries(clr_context *context)
{
    (void)context;
}
