/* What a strategy's STATE can be, besides one number or one tensor:
 *
 *     STATE(tensors, bases)  STATE(numbers, ages)
 *
 * Both start empty, and grow to any index below CLR_LONGEST_ARRAY that is set. */
#ifndef CLR_STATE_H
#define CLR_STATE_H

#include <clr/options.h>
#include <clr/tensor.h>

#pragma GCC visibility push(default)

typedef struct clr_task clr_task;

enum { CLR_LONGEST_ARRAY = 10000000 };

/* Read `count`, which is one past the last index that was set. The rest is private. */
typedef struct {
    int count, capacity;
    clr_tensor **items;
} clr_tensors;

typedef struct {
    int count, capacity;
    double *items;
} clr_numbers;

typedef clr_tensor *clr_field_tensor;
typedef clr_tensors clr_field_tensors;
typedef clr_numbers clr_field_numbers;
#define CLR_STATE_tensor CLR_FIELD_TENSOR_STATE
#define CLR_STATE_tensors CLR_FIELD_TENSORS_STATE
#define CLR_STATE_numbers CLR_FIELD_NUMBERS_STATE

/* As clr_keep and clr_accumulate, for one place of the array. */
void clr_keep_at(clr_tensors *array, int index, const clr_tensor *x);
void clr_accumulate_at(clr_tensors *array, int index, const clr_tensor *x);
/* NULL if nothing has been kept there. */
clr_tensor *clr_kept_at(const clr_tensors *array, int index);

/* A number is 0 until it is set. */
void clr_set_number(clr_task *task, clr_numbers *array, int index, double value);
double clr_number_at(const clr_numbers *array, int index);
/* Its whole part, for a count or a place. That is 0 if it is negative or above 2^30. */
int clr_int_at(const clr_numbers *array, int index);

/* Gives a kept tensor more rows or columns, of zeros, after those that it has. One that is NULL stays so. */
void clr_pad(clr_tensor **kept, int rows, int cols);

#pragma GCC visibility pop

#endif
