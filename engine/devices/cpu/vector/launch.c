/* Runs an op: by a hand-written kernel where one applies, or else by looping over its shared body. */
#include "devices/cpu/vector/vector.h"

/* A grid of one row is shared out by columns, any other by rows. The local copy of the arguments tells the
 * compiler that no store changes them. */
#define WORKER(worker, name, known)                                              \
    static void worker(const void *job, int first, int last, int thread)         \
    {                                                                            \
        (void)thread;                                                            \
        clr_##name##_args args = *(const clr_##name##_args *)job;                \
        known;                                                                   \
        bool one_row = args.grid.rows == 1;                                      \
        int left = one_row ? first : 0, right = one_row ? last : args.grid.cols; \
        for (int row = one_row ? 0 : first; row < (one_row ? 1 : last); row++)   \
            for (int col = left; col < right; col++)                             \
                clr_##name##_at(&args, row, col);                                \
    }
#define DEFINE_WORKER(name, taped) WORKER(name##_items, name, (void)0)
CLR_OPS(DEFINE_WORKER)

/* With its kind known, the loop of a cheap function is vectorised. */
WORKER(add_items, binary, args.kind = CLR_ADD)
WORKER(sub_items, binary, args.kind = CLR_SUB)
WORKER(mul_items, binary, args.kind = CLR_MUL)
WORKER(div_items, binary, args.kind = CLR_DIV)
WORKER(scale_items, unary, args.kind = CLR_SCALE)
WORKER(abs_items, unary, args.kind = CLR_ABS)
WORKER(square_items, unary, args.kind = CLR_SQUARE)

#define LIST_WORKER(name, taped) name##_items,
static clr_cpu_worker *const body_workers[] = {CLR_OPS(LIST_WORKER)};

static clr_cpu_worker *tuned_worker(clr_op op, const void *args)
{
    const clr_sum_args *sum = args;
    const clr_binary_args *binary = args;
    const clr_unary_args *unary = args;
    switch (op) {
    case CLR_OP_binary:
        return binary->kind == CLR_ADD   ? add_items
               : binary->kind == CLR_SUB ? sub_items
               : binary->kind == CLR_MUL ? mul_items
               : binary->kind == CLR_DIV ? div_items
                                         : NULL;
    case CLR_OP_unary:
        return unary->kind == CLR_SCALE    ? scale_items
               : unary->kind == CLR_ABS    ? abs_items
               : unary->kind == CLR_SQUARE ? square_items
               : unary->kind == CLR_GELU   ? FOR_ISA(clr_gelu_items)
                                           : NULL;
    case CLR_OP_unary_backward:
        return ((const clr_unary_backward_args *)args)->kind == CLR_GELU ? FOR_ISA(clr_gelu_backward_items)
                                                                         : NULL;
    case CLR_OP_sgd:
        return FOR_ISA(clr_sgd_values);
    case CLR_OP_momentum:
        return FOR_ISA(clr_momentum_values);
    case CLR_OP_adam:
        return FOR_ISA(clr_adam_values);
    case CLR_OP_dot:
        return FOR_ISA(clr_dot_rows);
    case CLR_OP_outflow:
        return FOR_ISA(clr_outflow_items);
    case CLR_OP_perturb:
        return FOR_ISA(clr_perturb_items);
    case CLR_OP_closeness:
        return FOR_ISA(clr_closeness_rows);
    case CLR_OP_sum:
        return sum->x.col_step == 1 ? FOR_ISA(clr_sum_columns) : NULL;
    default:
        return FOR_ISA(clr_span_workers)[op];
    }
}

/* Roughly, for one term of one item. It only decides whether threads are worth waking. */
static double cycles_per_term(clr_op op)
{
    switch (op) {
    case CLR_OP_fill:
    case CLR_OP_add_scaled:
    case CLR_OP_sum:
    case CLR_OP_dot:
    case CLR_OP_closeness:
    case CLR_OP_sgd:
        return 0.4;
    case CLR_OP_relu_backward: /* its rows lie with the threads of the product before it */
        return 1.5;
    case CLR_OP_outflow:
        return 0.1;
    case CLR_OP_resample:
    case CLR_OP_recolour:
        return 15;
    case CLR_OP_log_softmax:
    case CLR_OP_log_softmax_backward:
    case CLR_OP_cross_entropy:
    case CLR_OP_cross_entropy_backward:
        return 35;
    default:
        return FOR_ISA(clr_span_workers)[op] ? 0.5 : 2;
    }
}

void FOR_ISA(clr_launch)(clr_cpu *cpu, clr_op op, const void *args)
{
    if (op == CLR_OP_product) {
        if (!FOR_ISA(clr_outer_product)(cpu, args) && !FOR_ISA(clr_few_rows_product)(cpu, args) &&
            !FOR_ISA(clr_sparse_product)(cpu, args))
            FOR_ISA(clr_dense_product)(cpu, args);
        return;
    }
    if (op == CLR_OP_convolve || op == CLR_OP_convolve_to_inputs) {
        FOR_ISA(clr_convolve)(cpu, args, op == CLR_OP_convolve_to_inputs);
        return;
    }
    if (op == CLR_OP_convolve_to_weights) {
        FOR_ISA(clr_convolve_to_weights)(cpu, args);
        return;
    }
    if (op == CLR_OP_attend) {
        FOR_ISA(clr_attend)(cpu, args);
        return;
    }
    if (op == CLR_OP_attend_backward) {
        FOR_ISA(clr_attend_backward)(cpu, args);
        return;
    }
    if (op == CLR_OP_gather) {
        FOR_ISA(clr_gather)(cpu, args);
        return;
    }
    clr_grid grid = *(const clr_grid *)args;
    if ((op == CLR_OP_sgd || op == CLR_OP_momentum || op == CLR_OP_adam) && grid.depth > 0) {
        FOR_ISA(clr_update_from_factors)(cpu, op, args);
        return;
    }
    clr_cpu_worker *tuned = tuned_worker(op, args);
    double terms = (double)grid.rows * grid.cols * CLR_MAX(grid.depth, 1);
    clr_cpu_share(cpu, tuned ? tuned : body_workers[op], args, grid.rows == 1 ? grid.cols : grid.rows,
                  terms * cycles_per_term(op));
}
