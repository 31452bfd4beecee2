/* Ops that NVIDIA's libraries do most of. Each becomes a few commands, with their operands in a workspace.
 *
 * Such an op is gone through twice: first with no GPU, which only measures the workspace, and then for real.
 */
#ifndef CLR_CUDA_WORK_H
#define CLR_CUDA_WORK_H

#include "devices/cuda/gpu.h"

/* Tensor cores, and cuDNN's descriptors, want rows and tensors to start at multiples of 16 bytes. */
enum { CLR_ALIGNMENT = 16, CLR_ALIGNED_VALUES = CLR_ALIGNMENT / sizeof(uint16_t) };

typedef struct {
    clr_gpu *gpu; /* or NULL */
    clr_cuda_options options;
    clr_workspace_bytes needs; /* so far */
} clr_work;

static inline bool clr_is_aligned(const void *memory)
{
    return (uintptr_t)memory % CLR_ALIGNMENT == 0;
}

static inline int clr_aligned_count(int values)
{
    return CLR_CEIL_DIV(values, CLR_ALIGNED_VALUES) * CLR_ALIGNED_VALUES;
}

/* One matrix of floats, whose rows follow each other. */
static inline clr_matrices clr_rows_at(const float *data, int cols)
{
    return (clr_matrices){(void *)data, false, cols, 1, 0, 0};
}

static inline clr_matrices clr_transposed(clr_matrices x)
{
    return (clr_matrices){x.data, x.is_bf16, x.col_step, x.row_step, x.matrix_step, x.group_step};
}

/* Room in the workspace for dense matrices, until the op ends. An operand has the precision's type. */
clr_matrices clr_take_floats(clr_work *work, clr_matrix_counts counts);
clr_matrices clr_take_operand(clr_work *work, clr_matrix_counts counts);
/* The grid is filled in. */
void clr_add_conversion(clr_work *work, clr_convert_args args);

/* out = x y, for each of `count` matrices. In each operand, one of the two steps is 1. */
#pragma pack(push, 4)
typedef struct {
    clr_grid grid;
    int count;
    clr_matrices x, y, out;
    clr_bool accumulate;
} clr_gemm;
#pragma pack(pop)

/* The first takes operands of the precision's type. The second takes one pair of either type. */
void clr_add_gemm(clr_work *work, clr_gemm gemm);
void clr_add_product(clr_work *work, clr_gemm gemm, const float *bias, bool relu);

void clr_add_attend(clr_work *work, const clr_attend_args *a);
void clr_add_attend_backward(clr_work *work, const clr_attend_backward_args *a);
void clr_add_convolve(clr_work *work, const clr_convolve_args *a);
void clr_add_convolve_to_inputs(clr_work *work, const clr_convolve_to_inputs_args *a);
void clr_add_convolve_to_weights(clr_work *work, const clr_convolve_to_weights_args *a);

#endif
