/* A strict stand-in for the CUDA, cuBLAS and cuDNN functions that the plug-in calls, built on NVIDIA's
 * headers.
 *
 * The host cannot read its memory, which starts as NaN. Work waits until the host does. A kernel's blocks run
 * in shuffled order, a block's threads run together, and each load and store is checked. What would be
 * undefined on a GPU is a violation here: it fails that call and all later ones, as a fault does. */
#ifndef CLR_STANDIN_STANDIN_H
#define CLR_STANDIN_STANDIN_H

#include "devices/cuda/gpu.h"

#include <stdio.h>

typedef struct {
    int calls, allocations, waits;
    int uploads, launches, graph_launches, captures;
    size_t uploaded_bytes, downloaded_bytes;
    int kernels, library_calls; /* that have reached the stream, singly or in a graph */
} standin_counts;

typedef struct {
    /* The machine. */
    int driver, gpus;
    bool lacks_code, lacks_engines;
    bool only_logs;        /* no work runs, downloads give zeros, and memory costs nothing */
    FILE *log;             /* if set, it gets a line for each piece of work that reaches the stream */
    bool refuses_norms[2]; /* forward and backward, and only when they are launched */
    int cudnn_version;     /* or 0 for the headers' */
    size_t memory;
    int failing_call; /* the value of counts.calls at which a call fails, or 0 */

    /* What happened. */
    standin_counts counts;
    int resources; /* alive */
    bool sleeps_in_waits;
    size_t allocated;
    int products[CLR_PRECISIONS], convolutions[CLR_PRECISIONS], norms; /* calls of the libraries */
    int unaligned_operands;         /* of bfloat16, which tensor cores would take slowly */
    bool ran[CLR_KERNEL_COUNT + 1]; /* the last is for a test's own kernels */
    char violation[256];
} standin_state;

extern standin_state standin;
/* A machine with two GPUs and nothing counted. */
void standin_reset(void);
const char *standin_kernel_name(int kernel);

/* Between the stand-in's files. */

/* Counts a call, and gives the status that it must return at once unless that is cudaSuccess. */
cudaError_t standin_call(void);
#define STANDIN_ENTER()                       \
    do {                                      \
        cudaError_t status_ = standin_call(); \
        if (status_ != cudaSuccess)           \
            return status_;                   \
    } while (0)
cudaError_t standin_violate(const char *format, ...) CLR_PRINTF(1);

/* Of each four bytes of device memory: the last thread that wrote them, and that read them. */
typedef struct {
    uint32_t writer, reader;
} standin_word;

enum { STANDIN_UNALLOCATED, STANDIN_NO_THREAD, STANDIN_FIRST_THREAD };
#define STANDIN_SPAN ((size_t)1 << 32)
extern char *standin_memory;
extern standin_word *standin_words;
/* For accesses of two bytes, a word's upper half has a record of its own, so much further on. */
#define STANDIN_UPPER_HALVES (STANDIN_SPAN / 4)

bool standin_on_device(const void *memory, size_t bytes);
bool standin_is_pinned(const void *memory, size_t bytes);
void standin_open_memory(bool open);
/* Makes every word of device memory one that no thread has touched. */
void standin_forget_threads(void);

typedef struct standin_work {
    void (*run)(const struct standin_work *work);
    const char *name;
    size_t operand_bytes; /* of a call of the libraries, and otherwise 0 */
    union {
        struct {
            void *to;
            const void *from;
            size_t bytes;
        } copy;
        struct {
            const void *function;
            dim3 blocks, threads;
            size_t shared_bytes;
            clr_kernel_args args;
        } kernel;
        char call[192]; /* the arguments of one of the libraries' */
    };
} standin_work;

cudaError_t standin_enqueue(cudaStream_t stream, standin_work work);
void standin_log(const char *format, ...) CLR_PRINTF(1);
/* Whether any stream is capturing; and whether the last one used has work that has not run. */
bool standin_is_capturing(void);
bool standin_is_busy(void);

#endif
