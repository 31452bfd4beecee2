/* A strategy with the hooks and the kinds of field that reach inside the network. */
#include <clr/strategy.h>

#define FIELDS(OPTION, STATE)                                               \
    OPTION(buffer, buffer, "examples kept", .preset = "size=12")            \
    OPTION(pattern, sites, "*.activation", "what is held steady")           \
    OPTION(reals, weights, 0.5 0.1, "of the steadiness, and of the critic") \
    OPTION(model, critic, mlp, "the second network", .preset = "hidden=3")  \
    OPTION(optimizer, optimizer, adam, "of the critic")                     \
    STATE(integer, shift) /* the part that is added to the first weight */  \
    STATE(tensors, teachers)                                                \
    STATE(numbers, sizes)                                                   \
    STATE(tensor, bonus)                                                    \
    STATE(network, network)
CLR_DECLARE(FIELDS);

static void extend(clr_self *self, clr_task *task)
{
    clr_layer first = clr_layer_at(task, 0);
    self->shift = clr_add_part(task, "shift", first.weight_rows, first.units, 0, 0.02);
    clr_hook_sites(task, (clr_sites){1, &first.weight_site});
}

static void setup(clr_self *self, clr_task *task)
{
    self->network = clr_network_new(task, self->critic, self->optimizer, clr_input_shape(task), 1);
}

static void grow(clr_self *self, clr_task *task)
{
    clr_pad(&self->bonus, 1, clr_output_count(task));
}

static void rehearse(clr_self *self, clr_step *step)
{
    clr_keep_sites(step, clr_find_sites(clr_step_task(step), self->sites));
    if (clr_buffer_count(self->buffer) > 0)
        clr_append_as_mean(step, clr_buffer_sample(self->buffer, 2));
}

static void add_terms(clr_self *self, clr_step *step)
{
    clr_task *task = clr_step_task(step);
    const clr_batch *batch = clr_step_batch(step);
    clr_tensor *verdicts =
        clr_network_apply(task, self->network, clr_network_weights(self->network), clr_inputs(batch));
    clr_add_loss(step, "critic", self->weights.items[1], clr_mean(clr_square(clr_shift(verdicts, -1))));
    clr_keep(&self->bonus, clr_scale(clr_mean_row(clr_detach(clr_step_logits(step))), -0.1));
    if (self->teachers.count == 0)
        return;
    clr_sites sites = clr_find_sites(task, self->sites);
    clr_pass *before = clr_forward(task, clr_kept_at(&self->teachers, 0), batch, sites);
    clr_add_loss(
        step, "steady", self->weights.items[0] * clr_number_at(&self->sizes, 0) / 24,
        clr_mse(clr_value_at(clr_step_pass(step), sites.items[0]), clr_value_at(before, sites.items[0])));
}

static void remember(clr_self *self, clr_task *task)
{
    int index = clr_task_number(task) - 1;
    clr_keep_at(&self->teachers, index, clr_weights(task));
    clr_set_number(task, &self->sizes, index, clr_batch_size(clr_task_examples(task)));
    clr_set_rate(task, "hidden.0.weight", 0.5);
}

/* `predict` needs nothing brought up to date, so this only shows that the hook may read the network. */
static void before_test(clr_self *self, clr_task *task)
{
    if (clr_find_part(task, "shift") != self->shift)
        clr_warn(task, "the part has moved");
}

static clr_tensor *predict(clr_self *self, clr_task *task, const clr_batch *batch)
{
    return self->bonus ? clr_add(clr_frozen_logits(task, clr_weights(task), batch), self->bonus) : NULL;
}

static void after_test(clr_self *self, clr_task *task, const clr_test *test)
{
    (void)self;
    clr_log_metric(task, "tested", clr_full(test->scores, 1, 1, clr_batch_size(test->examples)));
}

static clr_tensor *shift_weight(clr_self *self, clr_pass *pass, const clr_site *site, clr_tensor *weight)
{
    (void)site;
    return clr_add(weight, clr_recorded_part(clr_pass_task(pass), clr_pass_weights(pass), self->shift));
}

static clr_outputs forward(clr_self *self, clr_pass *pass)
{
    (void)self;
    return (clr_outputs){clr_scale(clr_pass_body(pass), 2), NULL};
}

static clr_tensor *merge(clr_self *self, clr_task *task, int layer)
{
    return layer == 0 ? clr_part_of(task, clr_weights(task), self->shift) : NULL;
}

CLR_STRATEGY(inside, .component.summary = "Steadies hidden layers", .extend = extend, .setup = setup,
             .grow = grow, .batch = rehearse, .loss = add_terms, .task_end = remember,
             .before_test = before_test, .predict = predict, .after_test = after_test, .site = shift_weight,
             .site_is_pure = true, .forward = forward, .merge = merge);

#define SELECTOR_FIELDS(OPTION, STATE) OPTION(flag, easy, true, "keep the lowest losses, and not the highest")
CLR_DECLARE_SELECTOR(SELECTOR_FIELDS);

static void select_by_loss(clr_selection *selection)
{
    const clr_batch *batch = clr_candidates(selection);
    clr_tensor *losses =
        clr_example_losses(clr_frozen_logits(selection->task, clr_weights(selection->task), batch), batch);
    clr_write_column(batch, "loss", losses);
    clr_rank_candidates(selection,
                        clr_descending_order(clr_scale(losses, selection->options->easy ? -1 : 1)));
}

CLR_SELECTOR(by_loss, .component.summary = "By the network's loss", .select = select_by_loss);
