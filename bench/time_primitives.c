/* usage: time_primitives peak|check
 *
 * `peak` prints the GFLOP/s of fused multiply-adds on all cores, with nothing else to do. `check` prints the
 * milliseconds of the batched gradient check, and of one that perturbs a coordinate at a time. */
#include "autograd/tensor.h"
#include "base/clock.h"
#include "devices/cpu/vector/vector.h"

#include <clr/check.h>

#include <stdio.h>

enum { CHAINS = REGISTERS - 4, ROUNDS = 50000000, REPEATS = 7 };

/* More independent chains than the units' latency needs. */
static void multiply_and_add(const void *job, int first, int last, int thread)
{
    (void)first, (void)last;
    volatile float *results = *(float *const *)job;
    vec sums[CHAINS], factor = vec_splat(results[thread]), step = vec_splat(1);
    for (int c = 0; c < CHAINS; c++)
        sums[c] = vec_splat((float)c);
    for (int i = 0; i < ROUNDS; i++) {
        _Pragma("GCC unroll 32")
        for (int c = 0; c < CHAINS; c++)
            sums[c] = vec_fma(factor, step, sums[c]);
        __asm__ volatile("" : "+r"(i));
    }
    _Pragma("GCC unroll 32")
    for (int c = 1; c < CHAINS; c++)
        sums[0] += sums[c];
    results[thread] = vec_total(sums[0]) * 1e-20F;
}

static void print_peak(void *context)
{
    int cores = clr_cpu_cores();
    const clr_cpu *cpu =
        (clr_cpu *)clr_cpu_device(context, (clr_cpu_options){.threads = cores, .eager = true});
    float *results = CLR_NEW(context, float, cores);
    double best = INFINITY;
    for (int i = 0; i < REPEATS; i++) {
        double start = clr_seconds();
        clr_cpu_share(cpu, multiply_and_add, &results, cores, 0);
        best = fmin(best, clr_seconds() - start);
    }
    printf("%.1f\n", 2.0 * LANES * CHAINS * ROUNDS * cores / best / 1e9);
}

static clr_tensor *apply_tanh(clr_tensor *x, void *argument)
{
    (void)argument;
    return clr_tanh(x);
}

static void print_checks(void *context)
{
    clr_engine *engine = clr_engine_new(context, clr_cpu_device(context, (clr_cpu_options){.threads = 1}), 0);
    const clr_tensor *x = clr_normal(clr_scratch_tensor(engine, 1, 1), 32, 32);
    for (int singly = 0; singly < 2; singly++) {
        double best = INFINITY;
        for (int i = 0; i < REPEATS; i++) {
            double start = clr_seconds();
            if (!clr_check_gradient(
                    x,
                    (clr_gradient_check){.function = apply_tanh,
                                         .reach = singly ? CLR_REACHES_ALL : CLR_REACHES_ELEMENT},
                    NULL))
                clr_fail(context, CLR_FAILED, "the gradient check failed");
            best = fmin(best, clr_seconds() - start);
        }
        printf("%.4f\n", 1e3 * best);
    }
}

int main(int argc, char **argv)
{
    clr_context *context = clr_context_new();
    bool failed = !context || argc != 2;
    if (failed)
        fputs("usage: time_primitives peak|check\n", stderr);
    else if (clr_try(context, strcmp(argv[1], "peak") == 0 ? print_peak : print_checks, context) != CLR_OK)
        failed = fprintf(stderr, "%s\n", clr_error(context));
    clr_context_free(context);
    return failed;
}
