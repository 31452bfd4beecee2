/* What the stand-in's cuBLAS and cuDNN share. */
#ifndef CLR_STANDIN_LIBRARIES_H
#define CLR_STANDIN_LIBRARIES_H

#include "devices/cuda/cudnn/functions.h"
#include "standin/standin.h"

/* A value of a tensor of floats or of bfloat16, as tensor cores of that precision would see it. */
float standin_operand(const void *tensor, ptrdiff_t at, bool is_bf16, clr_precision precision);
float standin_round(float value, clr_precision precision);

/* Some of a call's memory. */
typedef struct {
    const char *name;
    const void *start; /* if it is NULL, there must be no bytes */
    size_t bytes;
    bool is_written;
} standin_region;

/* It is a violation if one is not within an allocation, or if one that is written overlaps another. */
void standin_check_regions(const char *call, const standin_region *regions, int count);
/* Counts a launch, and has `run` called with a copy of the arguments, in `work->call`. */
cudaError_t standin_enqueue_call(cudaStream_t stream, void (*run)(const standin_work *work), const void *args,
                                 size_t bytes);

struct cudnnContext {
    cudaStream_t stream;
};

/* Counts a call, as standin_call does. */
cudnnStatus_t standin_cudnn_call(void);
#define STANDIN_ENTER_CUDNN()                         \
    do {                                              \
        cudnnStatus_t status_ = standin_cudnn_call(); \
        if (status_ != CUDNN_STATUS_SUCCESS)          \
            return status_;                           \
    } while (0)
/* Returns `status`, and keeps the cause for cudnnGetLastErrorString. */
cudnnStatus_t standin_refuse(cudnnStatus_t status, const char *cause);
#define REQUIRE(condition, status) \
    if (!(condition))              \
    return standin_refuse(CUDNN_STATUS_##status, #condition)

enum { STANDIN_X, STANDIN_W, STANDIN_Y, STANDIN_TENSORS };

/* Every tensor has channels last. */
typedef struct {
    int result; /* one of the three tensors */
    int examples;
    clr_window window;
    bool is_bf16, is_flipped;
    clr_precision precision;
    float alpha, beta;
    void *tensors[STANDIN_TENSORS];
    void *workspace;
    size_t workspace_bytes;
} standin_convolution;

size_t standin_values_in(const standin_convolution *c, int tensor);
void standin_convolve(const standin_work *work);

#endif
