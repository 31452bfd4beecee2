#include <clr/strategy.h>

#include <math.h>

#define FIELDS(OPTION, STATE)                                                                          \
    OPTION(buffer, buffer, "examples kept of each earlier task", .preset = "quota=fixed",              \
           .allowed = "group_by=task update=task", .every_group = true)                                \
    OPTION(real, margin, 0.5,                                                                          \
           "when the gradient is corrected, each earlier task's gradient is added with at least this " \
           "factor",                                                                                   \
           .range = "[0, inf)")
CLR_DECLARE(FIELDS);

#define RIDGE 0.001

/* Minimises v'(A + RIDGE I)v / 2 + b'v over v >= margin, one coordinate at a time. A is n x n. */
static void minimise(const double *a, const double *b, double margin, double *v, int n)
{
    for (int i = 0; i < n; i++)
        v[i] = margin;
    double largest_move = 1;
    for (int sweep = 0; sweep < 10000 && largest_move > 1e-9; sweep++) {
        largest_move = 0;
        for (int i = 0; i < n; i++) {
            double slope = b[i] + RIDGE * v[i];
            for (int j = 0; j < n; j++)
                slope += a[i * n + j] * v[j];
            double moved = fmax(margin, v[i] - slope / (a[i * n + i] + RIDGE));
            largest_move = fmax(largest_move, fabs(moved - v[i]));
            v[i] = moved;
        }
    }
}

/* [n, n], on the host: the dot products of every pair. */
static double *overlaps(const clr_task *task, clr_tensor *const *vectors, int n)
{
    clr_tensor **dots = clr_host_scratch(vectors[0], (size_t)(n * n) * sizeof(clr_tensor *));
    double *all = clr_host_scratch(vectors[0], (size_t)(n * n) * sizeof *all);
    int pairs = 0;
    for (int i = 0; i < n; i++)
        for (int j = 0; j <= i; j++)
            dots[pairs++] = clr_flat_dot(task, vectors[i], vectors[j]);
    const float *values = clr_host_values(clr_concat_rows(dots, pairs));
    for (int i = 0; i < n; i++)
        for (int j = 0; j <= i; j++)
            all[i * n + j] = all[j * n + i] = *values++;
    return all;
}

/* The rows of G are the memories' gradients. If any of Gg is negative, g becomes g + G'v. */
static void project(clr_self *self, clr_step *step)
{
    int n = clr_buffer_groups(self->buffer);
    if (n == 0)
        return;
    clr_task *task = clr_step_task(step);
    clr_tensor *gradient = clr_step_gradient(step);
    clr_tensor **rows = clr_host_scratch(gradient, 2 * (size_t)n * sizeof(clr_tensor *)), **dots = rows + n;
    for (int i = 0; i < n; i++) {
        rows[i] = clr_batch_gradient(task, clr_buffer_group(self->buffer, i));
        dots[i] = clr_flat_dot(task, rows[i], gradient);
    }
    const float *agreement = clr_host_values(clr_concat_rows(dots, n));
    double *b = clr_host_scratch(gradient, 2 * (size_t)n * sizeof *b), *v = b + n;
    bool conflict = false;
    for (int i = 0; i < n; i++)
        conflict |= (b[i] = agreement[i]) < 0;
    if (!conflict)
        return;
    minimise(overlaps(task, rows, n), b, self->margin, v, n);
    for (int i = 0; i < n; i++)
        clr_add_scaled(gradient, clr_from_host(gradient, 1, 1, &(float){(float)v[i]}), rows[i]);
}

CLR_STRATEGY(gem, .component.summary = "Corrects the gradient so that the loss on no earlier task rises",
             .component.paper =
                 "Lopez-Paz and Ranzato 2017, Gradient Episodic Memory for Continual Learning. There a "
                 "memory is the task's last examples; here, by default, a random choice.",
             .project = project);
