/* Engines with faults that cuDNN's notes do not tell of. They are those that PyTorch 2.16 passes over. */
#include "devices/cuda/cudnn/state.h"

#include <limits.h>

enum { ANY = 0 };

static const struct erratum {
    int result, engine;
    int first_version, mended_version;
    int architecture;
} errata[] = {
    {CLR_OUTPUTS, 23, 90800, 91500, ANY},   /* wrong results in large volumes */
    {CLR_INPUTS, 23, 0, INT_MAX, ANY},      /* with no cause given */
    {CLR_OUTPUTS, 5, 92301, 92400, ANY},    /* not deterministic */
    {CLR_OUTPUTS, 58, 92300, INT_MAX, 120}, /* goes out of bounds with some versions of cuBLAS */
    {CLR_INPUTS, 63, 92300, INT_MAX, 120},  /* likewise */
    {CLR_WEIGHT, 63, 92300, INT_MAX, 120},  /* likewise */
};

bool clr_has_erratum(const clr_gpu *gpu, int result, int64_t engine)
{
    int version = clr_cudnn_version();
    for (const struct erratum *e = errata; e < errata + CLR_COUNT(errata); e++)
        if (e->result == result && e->engine == engine && version >= e->first_version &&
            version < e->mended_version && (e->architecture == ANY || e->architecture == gpu->architecture))
            return true;
    return false;
}
