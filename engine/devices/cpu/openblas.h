/* OpenBLAS, loaded so that it starts no threads and cannot run out of memory, which it would wait for
 * without end. */
#ifndef CLR_CPU_OPENBLAS_H
#define CLR_CPU_OPENBLAS_H

#include "base/context.h"

#include <cblas.h>

typedef struct {
    __typeof__(cblas_sgemm) *sgemm;
    void (*dposv)(const char *triangle, const blasint *size, const blasint *columns, double *a,
                  const blasint *a_step, double *b, const blasint *b_step, blasint *status,
                  size_t triangle_length);
} clr_openblas;

/* Reserves working memory for `threads` that call at once, or fails. Each begin has its end. */
const clr_openblas *clr_openblas_begin(clr_context *context, int threads);
void clr_openblas_end(int threads);

#endif
