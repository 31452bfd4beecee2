/* The stand-in's libraries are linked, so there is nothing to load. */
#include "standin/libraries.h"

#include <stdlib.h>
#include <string.h>

#define ADDRESS_OF(name) name,
clr_cublas_functions clr_cublas = {CLR_CUBLAS_FUNCTIONS(ADDRESS_OF)};
clr_cudnn_functions clr_cudnn = {CLR_CUDNN_FUNCTIONS(ADDRESS_OF)};
const char *clr_cudnn_absence;
static standin_work checked; /* has the name and the bytes of the last call whose regions were checked */

void clr_load_nvidia_libraries(clr_context *context)
{
    (void)context;
    clr_cudnn_absence = getenv("STANDIN_LACKS_CUDNN");
}

float standin_round(float value, clr_precision precision)
{
    if (precision == CLR_SINGLE || !isnormal(value))
        return value;
    int exponent, digits = precision == CLR_TF32 ? 11 : 8;
    float fraction = frexpf(value, &exponent);
    float whole = fraction * (float)(1 << digits);
    /* Tensor cores drop a float's last bits, unless the library has rounded it first. */
    return ldexpf(precision == CLR_TF32 ? truncf(whole) : rintf(whole), exponent - digits);
}

float standin_operand(const void *tensor, ptrdiff_t at, bool is_bf16, clr_precision precision)
{
    if (!is_bf16)
        return standin_round(((const float *)tensor)[at], precision);
    const uint16_t halves[] = {0, ((const uint16_t *)tensor)[at]};
    float value;
    memcpy(&value, halves, sizeof value);
    return value;
}

void standin_check_regions(const char *call, const standin_region *regions, int count)
{
    checked = (standin_work){.name = call};
    for (const standin_region *r = regions; r < regions + count; r++) {
        checked.operand_bytes += r->bytes;
        if (r->bytes && !standin_on_device(r->start, r->bytes))
            standin_violate("%s's %s is not within one allocation on the device", call, r->name);
        for (const standin_region *other = regions; r->is_written && other < regions + count; other++)
            if (other != r && r->bytes && other->bytes &&
                (uintptr_t)r->start < (uintptr_t)other->start + other->bytes &&
                (uintptr_t)other->start < (uintptr_t)r->start + r->bytes)
                standin_violate("%s's %s overlaps its %s", call, r->name, other->name);
    }
}

cudaError_t standin_enqueue_call(cudaStream_t stream, void (*run)(const standin_work *work), const void *args,
                                 size_t bytes)
{
    standin_work work = checked;
    work.run = run;
    if (bytes > sizeof work.call)
        abort();
    memcpy(work.call, args, bytes);
    standin.counts.launches++;
    return standin_enqueue(stream, work);
}
