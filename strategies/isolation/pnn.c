#include <clr/strategy.h>

#include <math.h>
#include <stdio.h>

#define FIELDS(OPTION, STATE)                                                                            \
    OPTION(real, scale, 0.1,                                                                             \
           "the learnt factors on lateral inputs from earlier tasks' networks start between 0 and this", \
           .range = "(0, inf)")                                                                          \
    STATE(tensor, start)         /* the run's initial weights */                                         \
    STATE(tensors, columns)      /* the weights after each earlier task; the run's are the newest */     \
    STATE(parameters, adapters)  /* the newest column's, layer after layer, as [values, 1] */            \
    STATE(numbers, firsts)       /* for each layer, where its adapter starts in those */                 \
    STATE(tensors, old_matrices) /* the earlier columns' adapters */                                     \
    STATE(numbers, layers)       /* for each hooked site, the layer whose output it is */
CLR_DECLARE(FIELDS);

/* A layer's output gains U relu(V (alpha h) + c), where h joins its input in all earlier columns. U is of the
 * layer's own kind, and V acts on each pixel or token. */
enum { ALPHA, V, C, U, MATRICES };

typedef struct {
    int rows[MATRICES], cols[MATRICES];
} adapter_shape;

static int first_head(const clr_task *task)
{
    return clr_layer_count(task) - clr_head_count(task);
}

/* The next layer that has an adapter, or -1. The first layer that learns has none, as its input is the same
 * in all columns. The first head stands for all. */
static int next_adapted(const clr_task *task, int last)
{
    for (int i = last + 1; i <= first_head(task); i++) {
        clr_layer layer = clr_layer_at(task, i);
        if (layer.weight > 0 && layer.kind != CLR_NORM_LAYER && layer.input && layer.input->rows > 0)
            return i;
    }
    return -1;
}

#define EACH_ADAPTER(i, task) for (int i = next_adapted(task, -1); (i) >= 0; (i) = next_adapted(task, i))

/* Columns count from 0. */
static adapter_shape shape_of(const clr_task *task, int column, int index)
{
    clr_layer layer = clr_layer_at(task, index);
    int channels = layer.input->shape.channels, joined = column * channels,
        units = index == first_head(task) ? clr_seen_outputs(task, column + 1) : layer.units;
    return (adapter_shape){{1, joined, 1, layer.weight_rows}, {joined, channels, channels, units}};
}

static int old_place(const clr_task *task, int column, int layer, int matrix)
{
    return (column * (first_head(task) + 1) + layer) * MATRICES + matrix;
}

static clr_tensor *matrix_of(clr_self *self, const clr_task *task, int column, int layer, int matrix)
{
    if (column < self->columns.count)
        return clr_kept_at(&self->old_matrices, old_place(task, column, layer, matrix));
    adapter_shape a = shape_of(task, column, layer);
    int first = clr_int_at(&self->firsts, layer);
    for (int m = 0; m < matrix; m++)
        first += a.rows[m] * a.cols[m];
    return clr_reshape(clr_slice_rows(self->adapters, first, a.rows[matrix] * a.cols[matrix]), a.rows[matrix],
                       a.cols[matrix]);
}

/* The layers that have adapters read these sites, or give them. */
static clr_sites lateral_sites(clr_task *task, bool inputs)
{
    const clr_site **sites =
        clr_host_scratch(clr_weights(task), (size_t)clr_layer_count(task) * sizeof(clr_site *));
    int count = 0;
    EACH_ADAPTER(i, task)
        sites[count++] = inputs ? clr_layer_at(task, i).input : clr_layer_at(task, i).output;
    return (clr_sites){count, sites};
}

static void setup(clr_self *self, clr_task *task)
{
    self->adapters = clr_parameters_new(task, clr_run_optimizer(task), 1, 1);
    clr_hook_sites(task, lateral_sites(task, false));
    EACH_ADAPTER(i, task)
        clr_set_number(task, &self->layers, clr_layer_at(task, i).output->index, i);
}

/* V and U are uniform within Xavier's bounds. */
static void draw_adapters(clr_self *self, clr_task *task)
{
    clr_random random = clr_random_for(task, "pnn", self->columns.count);
    int size = 0;
    EACH_ADAPTER(layer, task) {
        clr_set_number(task, &self->firsts, layer, size);
        adapter_shape a = shape_of(task, self->columns.count, layer);
        for (int m = 0; m < MATRICES; m++)
            size += a.rows[m] * a.cols[m];
    }
    if (size == 0)
        return;
    clr_resize_parameters(task, self->adapters, size, 1);
    clr_scope *scope = clr_scope_begin(self->adapters);
    int first = 0;
    EACH_ADAPTER(layer, task) {
        adapter_shape a = shape_of(task, self->columns.count, layer);
        for (int m = 0; m < MATRICES; m++) {
            double high = m == ALPHA ? self->scale
                          : m == C   ? 0
                                     : sqrt(6.0 / (a.rows[m] + a.cols[m])),
                   low = m == ALPHA ? 0 : -high;
            int count = a.rows[m] * a.cols[m];
            float *values = clr_host_scratch(self->adapters, (size_t)count * sizeof *values);
            for (int i = 0; i < count; i++)
                values[i] = (float)(low + (high - low) * clr_random_uniform(&random));
            clr_set_rows(self->adapters, first, clr_from_host(self->adapters, count, 1, values));
            first += count;
            clr_scope_clear(scope);
        }
    }
}

static void freeze_column(clr_self *self, clr_task *task)
{
    int column = self->columns.count;
    EACH_ADAPTER(layer, task)
        for (int m = 0; column > 0 && m < MATRICES; m++)
            clr_keep_at(&self->old_matrices, old_place(task, column, layer, m),
                        matrix_of(self, task, column, layer, m));
    clr_keep_at(&self->columns, column, clr_weights(task));
}

static void add_column(clr_self *self, clr_task *task)
{
    if (!self->start) {
        clr_keep(&self->start, clr_weights(task));
        return;
    }
    freeze_column(self, task);
    for (int i = 0; i < clr_part_count(task); i++) {
        if (!clr_part_at(task, i).in_head)
            clr_set_rows(clr_part_of(task, clr_weights(task), i), 0, clr_part_of(task, self->start, i));
        else if (clr_part_at(task, i).layer == first_head(task) + self->columns.count - 1)
            clr_set_rate(task, clr_part_at(task, i).name, 0);
    }
    clr_reset_optimizer(task, NULL);
    draw_adapters(self, task);
}

typedef struct {
    char text[32];
} memo_name;

/* Under this name a pass hands on what that column had at the site. */
static memo_name name_of(int column, const clr_site *site)
{
    memo_name name;
    snprintf(name.text, sizeof name.text, "pnn.%d.%d", site->index, column);
    return name;
}

/* Runs the columns in turn, up to the examples' own, and hands each one's inputs on to the later ones. */
static clr_outputs run_columns(clr_self *self, clr_pass *pass)
{
    clr_task *task = clr_pass_task(pass);
    const clr_batch *batch = clr_pass_batch(pass);
    int own = clr_example_task(batch, 0) - 1;
    clr_sites sites = lateral_sites(task, true);
    for (int column = 0; column < self->columns.count; column++) {
        bool is_last = column == own && !clr_is_training(pass);
        clr_pass *earlier =
            clr_forward(task, clr_kept_at(&self->columns, column), batch, is_last ? CLR_NO_SITES : sites);
        if (is_last)
            return (clr_outputs){clr_pass_features(earlier), NULL};
        for (int i = 0; i < sites.count; i++)
            clr_remember(pass, name_of(column, sites.items[i]).text, clr_value_at(earlier, sites.items[i]));
    }
    return (clr_outputs){clr_pass_body(pass), NULL};
}

/* `inputs` has the layer's input in each column before this one. */
static clr_tensor *adapt(clr_self *self, clr_task *task, int column, int index, clr_tensor **inputs)
{
    clr_layer layer = clr_layer_at(task, index);
    int channels = layer.input->shape.channels, rows = clr_rows(*inputs), cols = clr_cols(*inputs);
    clr_tensor *matrices[MATRICES];
    for (int m = 0; m < MATRICES; m++)
        matrices[m] = matrix_of(self, task, column, index, m);
    for (int i = 0; i < column; i++)
        inputs[i] = clr_reshape(inputs[i], rows * (cols / channels), channels);
    clr_tensor *h = clr_mul(column > 1 ? clr_concat_cols(inputs, column) : *inputs, matrices[ALPHA]);
    h = clr_reshape(clr_relu(clr_add(clr_matmul(h, matrices[V]), matrices[C])), rows, cols);
    return layer.weight_site ? clr_layer_product(task, index, h, matrices[U])
                             : clr_as_logits(task, clr_matmul(h, matrices[U]));
}

/* The number of columns whose inputs have been handed on tells which one this pass is of. */
static clr_tensor *add_lateral(clr_self *self, clr_pass *pass, const clr_site *site, clr_tensor *x)
{
    clr_task *task = clr_pass_task(pass);
    int index = clr_int_at(&self->layers, site->index), column = 0;
    const clr_site *input = clr_layer_at(task, index).input;
    clr_tensor **inputs = clr_host_scratch(x, (size_t)(self->columns.count + 1) * sizeof(clr_tensor *));
    while ((inputs[column] = clr_recall(pass, name_of(column, input).text)))
        column++;
    if (column == 0)
        return x;
    if (column == self->columns.count)
        return clr_add(x, adapt(self, task, column, index, inputs));
    /* A frozen column needs no gradient. Keeping what it joins would take the square of the columns. */
    clr_tensor *sum = clr_full(x, clr_rows(x), clr_cols(x), 0);
    clr_scope *scope = clr_scope_begin(x);
    clr_set_rows(sum, 0, clr_add(x, adapt(self, task, column, index, inputs)));
    clr_scope_clear(scope);
    return sum;
}

CLR_STRATEGY(
    pnn, .component.summary = "A new network for each task, with lateral inputs from the frozen ones",
    .component.paper =
        "Rusu et al. 2016, Progressive Neural Networks. Every dense layer, convolution and head but the "
        "first has the paper's adapter. As in Mammoth, its factor alpha is one for each unit, not for "
        "each column. Each column starts from the run's initial weights, which may be pre-trained.",
    .settings = CLR_IN_TASK, .needs_each_task = true, .setup = setup, .task_begin = add_column,
    .forward = run_columns, .site = add_lateral, .site_is_pure = true);
