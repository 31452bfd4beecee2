#include "selftest/suite.h"
#include "base/random.h"

#include <string.h>

clr_op_suite *clr_op_suite_new(clr_context *context, clr_device *device)
{
    clr_op_suite *suite = CLR_NEW(context, clr_op_suite, 1);
    suite->engine = clr_engine_new(context, device, 0);
    return suite;
}

clr_op_case clr_op_case_at(int index)
{
    const clr_op_case *const lists[] = {clr_direct_cases, clr_image_cases,  clr_colour_cases,
                                        clr_token_cases,  clr_linalg_cases, clr_plasticity_cases,
                                        clr_long_cases};
    for (int i = 0; i < CLR_COUNT(lists); i++)
        for (const clr_op_case *listed = lists[i]; listed->name; listed++)
            if (index-- == 0)
                return *listed;
    return clr_function_case_at(index);
}

bool clr_case_has_operands(clr_op_case op_case)
{
    return strcmp(op_case.name, "product") == 0 || strcmp(op_case.name, "convolution") == 0 ||
           strcmp(op_case.name, "patches") == 0 || strcmp(op_case.name, "attention") == 0;
}

void clr_op_suite_run(clr_op_suite *suite, clr_op_case op_case)
{
    clr_rewind(suite->engine, (clr_mark){0});
    suite->random = clr_random_stream(0, op_case.name, 0);
    op_case.run(suite, op_case.variant);
}

clr_matrix clr_zero_matrix(clr_op_suite *suite, int rows, int cols)
{
    size_t count = (size_t)rows * (size_t)cols;
    return (clr_matrix){
        rows, cols, memset(CLR_HOST_SCRATCH(suite->engine, double, count), 0, count * sizeof(double)), NULL};
}

void clr_place_matrix(clr_op_suite *suite, clr_matrix *matrix)
{
    matrix->tensor = clr_scratch_tensor(suite->engine, matrix->rows, matrix->cols);
    float *values = CLR_HOST_SCRATCH(suite->engine, float, clr_size(matrix->tensor));
    for (int i = 0; i < clr_size(matrix->tensor); i++)
        matrix->values[i] = values[i] = (float)matrix->values[i];
    clr_upload(suite->engine, matrix->tensor->data, values,
               (size_t)clr_size(matrix->tensor) * sizeof *values);
}

clr_matrix clr_draw_matrix(clr_op_suite *suite, int rows, int cols, bool positive)
{
    clr_matrix matrix = clr_zero_matrix(suite, rows, cols);
    for (int i = 0; i < rows * cols; i++) {
        double draw = 3.5 * clr_random_uniform(&suite->random) - 1.75;
        draw = suite->slack > 0 ? round(draw * 64) / 64 : draw;
        matrix.values[i] = draw < 0 && !positive ? draw - 0.25 : fabs(draw) + 0.25;
    }
    clr_place_matrix(suite, &matrix);
    return matrix;
}

static void conclude(clr_op_suite *suite, const char *what, const clr_tensor *shape, clr_mismatch worst)
{
    suite->comparisons++;
    if (worst.count)
        clr_fail(suite->engine->context, CLR_FAILED,
                 "%s: %d of [%d, %d] differ; the worst, at [%d, %d], is %.9g and should be %.9g", what,
                 worst.count, shape->rows, shape->cols, worst.row, worst.col, worst.actual, worst.expected);
}

void clr_expect_close(clr_op_suite *suite, const char *what, const clr_tensor *actual, clr_matrix expected,
                      double tolerance)
{
    clr_place_matrix(suite, &expected);
    clr_require_fit(actual->rows == expected.rows && actual->cols == expected.cols, what, actual,
                    expected.tensor);
    double largest = 4; /* as a term may be, though terms cancel */
    for (int i = 0; suite->slack > 0 && i < expected.rows * expected.cols; i++)
        largest = fmax(largest, fabs(expected.values[i]));
    clr_mismatch worst;
    clr_allclose(actual, expected.tensor,
                 (clr_tolerance){tolerance, tolerance + suite->slack * largest, true}, &worst);
    conclude(suite, what, actual, worst);
}

void clr_expect_integers(clr_op_suite *suite, const char *what, const int32_t *on_device, clr_matrix expected)
{
    clr_matrix actual = clr_zero_matrix(suite, expected.rows, expected.cols);
    int count = expected.rows * expected.cols;
    int32_t *values = CLR_HOST_SCRATCH(suite->engine, int32_t, count);
    clr_download(suite->engine, values, on_device, (size_t)count * sizeof *values);
    for (int i = 0; i < count; i++)
        actual.values[i] = values[i];
    clr_place_matrix(suite, &actual);
    clr_expect_close(suite, what, actual.tensor, expected, 0);
}

void clr_expect_gradient(clr_op_suite *suite, const char *what, const clr_tensor *x, clr_gradient_check check)
{
    if (suite->slack > 0) /* rounding would swamp the differences */
        return;
    clr_mismatch worst;
    clr_check_gradient(x, check, &worst);
    conclude(suite, what, x, worst);
}
