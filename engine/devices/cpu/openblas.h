/* OpenBLAS, loaded so that it starts no threads and cannot run out of memory, which it would wait for
 * without end. */
#ifndef CLR_CPU_OPENBLAS_H
#define CLR_CPU_OPENBLAS_H

#include "base/context.h"

#include <cblas.h>

typedef struct {
    void (*dposv)(const char *triangle, const blasint *size, const blasint *columns, double *a,
                  const blasint *a_step, double *b, const blasint *b_step, blasint *status,
                  size_t triangle_length);
    void (*dpotrf)(const char *triangle, const blasint *size, double *a, const blasint *a_step,
                   blasint *status, size_t triangle_length);
    void (*dsyevd)(const char *job, const char *triangle, const blasint *size, double *a,
                   const blasint *a_step, double *values, double *work, const blasint *work_size,
                   blasint *integers, const blasint *integers_size, blasint *status, size_t job_length,
                   size_t triangle_length);
    void (*dgesdd)(const char *job, const blasint *rows, const blasint *cols, double *a,
                   const blasint *a_step, double *values, double *u, const blasint *u_step, double *vt,
                   const blasint *vt_step, double *work, const blasint *work_size, blasint *integers,
                   blasint *status, size_t job_length);
} clr_openblas;

/* Reserves working memory for one caller, or fails. Each begin has its end. In between,
 * OpenBLAS is set to one thread, also for a host program that shares it. */
const clr_openblas *clr_openblas_begin(clr_context *context);
void clr_openblas_end(void);

#endif
