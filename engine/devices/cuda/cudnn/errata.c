/* Engines with faults that cuDNN's notes do not tell of. They are those that PyTorch 2.16 passes over. */
#include "devices/cuda/cudnn/state.h"

#include <limits.h>

enum { ANY = 0 };

static const struct erratum {
    int result, engine;
    int first_version, mended_version;
    int architecture;
    bool only_in_volumes;
} errata[] = {
    {CLR_OUTPUTS, 23, 90800, 91500, ANY, true},    /* wrong results */
    {CLR_INPUTS, 23, 0, INT_MAX, ANY, true},       /* with no cause given */
    {CLR_OUTPUTS, 5, 92301, 92400, 86, false},     /* not deterministic */
    {CLR_OUTPUTS, 58, 92300, INT_MAX, 120, false}, /* with some cuBLAS, these three go out of bounds */
    {CLR_INPUTS, 63, 92300, INT_MAX, 120, false},  {CLR_WEIGHT, 63, 92300, INT_MAX, 120, false},
};

bool clr_has_erratum(const clr_gpu *gpu, int result, int64_t engine, bool is_volume)
{
    int version = clr_cudnn_version();
    for (const struct erratum *e = errata; e < errata + CLR_COUNT(errata); e++)
        if (e->result == result && e->engine == engine && version >= e->first_version &&
            version < e->mended_version && (e->architecture == ANY || e->architecture == gpu->architecture) &&
            (is_volume || !e->only_in_volumes))
            return true;
    return false;
}
