#include <clr/strategy.h>

#define FIELDS(OPTION, STATE)                                                                              \
    OPTION(real, share, 0.5, "share of each hidden layer's units that a task silences", .range = "[0, 1)") \
    OPTION(flag, spare_bias, false,                                                                        \
           "a silenced unit still gives its bias, as in van de Ven and Tolias's code")                     \
    STATE(numbers, biases) /* for each site at which one is spared, its part plus 1 */                     \
    STATE(tensors, gates)  /* for each gated site, [tasks, units]: 1 where the unit is active */
CLR_DECLARE(FIELDS);

/* Gives gates to the tasks that have none. A task's depend on the seed, the site and its number alone. */
static void draw_gates(clr_self *self, clr_task *task, const clr_site *site)
{
    clr_tensor *weights = clr_weights(task), *known = clr_kept_at(&self->gates, site->index);
    int units = site->shape.channels, silent = (int)(self->share * units);
    clr_tensor *gates = clr_full(weights, clr_head_count(task), units, 0);
    if (known)
        clr_set_rows(gates, 0, known);
    clr_scope *scope = clr_scope_begin(gates);
    for (int row = known ? clr_rows(known) : 0; row < clr_rows(gates); row++) {
        clr_random random = clr_random_for(task, site->name, row);
        float *active = clr_host_scratch(gates, (size_t)units * sizeof *active);
        for (int unit = 0, wanted = units - silent; unit < units; unit++) {
            active[unit] = clr_random_below(&random, units - unit) < wanted ? 1 : 0;
            wanted -= active[unit] > 0;
        }
        clr_set_rows(gates, row, clr_from_host(gates, 1, units, active));
        clr_scope_clear(scope);
    }
    clr_keep_at(&self->gates, site->index, gates);
}

/* The hidden layers that train and are no maps; or, if there are none, the features. */
static clr_sites gated_sites(clr_self *self, clr_task *task)
{
    const clr_site **sites =
        clr_host_scratch(clr_weights(task), (size_t)clr_layer_count(task) * sizeof(clr_site *));
    int count = 0;
    for (int i = 0; i < clr_layer_count(task); i++) {
        clr_layer layer = clr_layer_at(task, i);
        if (layer.weight < 0 || !layer.activation || layer.activation->shape.dimensions > 0)
            continue;
        sites[count++] = self->spare_bias ? layer.output : layer.activation;
        if (self->spare_bias)
            clr_set_number(task, &self->biases, layer.output->index, layer.bias + 1);
    }
    return count > 0 ? (clr_sites){count, sites} : clr_find_sites(task, "features");
}

static void add_tasks(clr_self *self, clr_task *task)
{
    clr_sites sites = gated_sites(self, task);
    for (int i = 0; i < sites.count; i++)
        draw_gates(self, task, sites.items[i]);
}

static void setup(clr_self *self, clr_task *task)
{
    clr_hook_sites(task, gated_sites(self, task));
    add_tasks(self, task);
}

/* Each example meets its own task's gates, as a batch may mix tasks. */
static clr_tensor *gate(clr_self *self, clr_pass *pass, const clr_site *site, clr_tensor *x)
{
    int rows = clr_rows(x), tokens = rows / clr_pass_examples(pass);
    int *tasks = clr_host_scratch(x, (size_t)rows * sizeof *tasks);
    for (int row = 0; row < rows; row++)
        tasks[row] = clr_example_task(clr_pass_batch(pass), row / tokens) - 1;
    clr_tensor *gates = clr_take_rows(clr_kept_at(&self->gates, site->index), tasks, rows);
    int part = clr_int_at(&self->biases, site->index) - 1;
    if (part < 0)
        return clr_mul(x, gates);
    clr_tensor *bias = clr_recorded_part(clr_pass_task(pass), clr_pass_weights(pass), part);
    return clr_add(clr_mul(clr_sub(x, bias), gates), bias);
}

CLR_STRATEGY(
    xdg, .component.summary = "Silences a fixed random share of the hidden units for each task",
    .component.paper =
        "Masse et al. 2018, Alleviating Catastrophic Forgetting Using Context-Dependent Gating and Synaptic "
        "Stabilization. Stack it with si or ewc for the paper's stabilization. Convolutions are not gated, "
        "so in a ResNet only the features are. The paper's `share` is 0.8, of 2,000 units. In a narrow "
        "network or a short training, the units that are left can learn less than naive does.",
    .settings = CLR_IN_TASK, .setup = setup, .grow = add_tasks, .site = gate, .site_is_pure = true);
