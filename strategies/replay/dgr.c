#include <clr/strategy.h>

#define FIELDS(OPTION, STATE)                                                                             \
    OPTION(batch_size, batch, "generated examples in each step")                                          \
    OPTION(flag, distill, false,                                                                          \
           "label generated examples with the previous classifier's probabilities, not its best class")   \
    OPTION(real, temperature, 2, "with `distill`, the temperature that divides both classifiers' logits", \
           .range = "(0, inf)", .needs = "distill=true")                                                  \
    OPTION(integers, hidden, 400 400,                                                                     \
           "widths of the VAE encoder's layers, which the decoder mirrors; by default those of "          \
           "model.hidden",                                                                                \
           .range = "[1, 1000000]", .inherits = "model.hidden")                                           \
    OPTION(integer, latent, 10, "dimensions of the VAE's latent space", .range = "[1, 1000000]")          \
    OPTION(optimizer, optimizer, adam, "the VAE's optimizer; by default with lr 0.003",                   \
           .preset = "lr=0.003")                                                                          \
    STATE(mlp, encoder)                                                                                   \
    STATE(mlp, decoder)                                                                                   \
    STATE(tensor, old_decoder) /* the weights after the previous task */                                  \
    STATE(tensor, teacher)
CLR_DECLARE(FIELDS);

static void setup(clr_self *self, clr_task *task)
{
    int layers = self->hidden.count,
        *mirrored = clr_host_scratch(clr_weights(task), (size_t)layers * sizeof(int));
    for (int i = 0; i < layers; i++)
        mirrored[i] = self->hidden.items[layers - 1 - i];
    self->encoder = clr_mlp_new(task, self->optimizer, clr_input_width(task), self->hidden, 2 * self->latent);
    self->decoder = clr_mlp_new(task, self->optimizer, self->latent, (clr_integers){layers, mirrored},
                                clr_input_width(task));
}

/* Reconstruction plus KL divergence, both for each input value. Pixels are Bernoulli, and others Gaussian. */
static clr_tensor *vae_loss(clr_self *self, clr_task *task, clr_tensor *x)
{
    clr_tensor *code = clr_mlp_apply(self->encoder, clr_mlp_weights(self->encoder), x);
    clr_tensor *mean = clr_slice_cols(code, 0, self->latent),
               *log_variance = clr_slice_cols(code, self->latent, self->latent);
    clr_tensor *deviation = clr_exp(clr_scale(log_variance, 0.5));
    clr_tensor *z = clr_add(mean, clr_mul(deviation, clr_normal(x, clr_rows(x), self->latent)));
    clr_tensor *decoded = clr_mlp_apply(self->decoder, clr_mlp_weights(self->decoder), z);
    clr_tensor *error = clr_inputs_are_fractions(task) ? clr_mean(clr_sigmoid_cross_entropy(decoded, x))
                                                       : clr_scale(clr_mse(decoded, x), 0.5);
    clr_tensor *spread = clr_add(clr_square(mean), clr_square(deviation));
    clr_tensor *divergence = clr_sum(clr_sub(spread, clr_shift(log_variance, 1)));
    return clr_add(error, clr_scale(divergence, 0.5 / clr_rows(x) / clr_cols(x)));
}

/* Cross-entropy against the previous classifier: one term for the old classes, or a mean over the old heads.
 */
static clr_tensor *replay_loss(clr_self *self, clr_task *task, clr_tensor *x)
{
    clr_tensor *features = clr_body(task, clr_weights(task), x),
               *old_features = clr_body(task, self->teacher, x), *sum = NULL;
    double temperature = self->distill ? self->temperature : 1;
    int last = clr_task_number(task) - 1, first = clr_task_setting(task) == CLR_IN_TASK ? 1 : last;
    for (int old = first; old <= last; old++) {
        int classes = clr_seen_outputs(task, old);
        clr_tensor *taught = clr_slice_cols(clr_head(task, self->teacher, old_features, old), 0, classes);
        clr_tensor *targets = self->distill ? clr_exp(clr_log_softmax(clr_scale(taught, 1 / temperature)))
                                            : clr_winners(taught);
        clr_tensor *logits = clr_slice_cols(clr_head(task, clr_weights(task), features, old), 0,
                                            clr_softmax_outputs(task, old));
        clr_tensor *term =
            clr_dot(targets, clr_slice_cols(clr_log_softmax(clr_scale(logits, 1 / temperature)), 0, classes));
        sum = sum ? clr_add(sum, term) : term;
    }
    return clr_scale(sum, -temperature * temperature / clr_rows(x) / (last - first + 1));
}

/* In both networks' losses, new data has the share 1/t and generated data the rest. */
static double new_share(const clr_self *self, const clr_step *step)
{
    return self->teacher ? 1.0 / clr_task_number(clr_step_task(step)) : 1;
}

static clr_tensor *criterion(clr_self *self, clr_step *step)
{
    return clr_scale(clr_cross_entropy(clr_step_logits(step), clr_step_batch(step)), new_share(self, step));
}

static void replay(clr_self *self, clr_step *step)
{
    clr_task *task = clr_step_task(step);
    double share = new_share(self, step);
    clr_tensor *vae = clr_scale(vae_loss(self, task, clr_inputs(clr_step_batch(step))), share);
    if (self->teacher) {
        clr_tensor *x =
            clr_mlp_apply(self->decoder, self->old_decoder, clr_normal(vae, self->batch, self->latent));
        x = clr_inputs_are_fractions(task) ? clr_sigmoid(x) : x;
        clr_add_loss(step, "replay", 1 - share, replay_loss(self, task, x));
        vae = clr_add(vae, clr_scale(vae_loss(self, task, x), 1 - share));
    }
    clr_log_metric(task, "vae", vae);
    clr_descend(task, vae);
}

static void task_end(clr_self *self, clr_task *task)
{
    clr_keep(&self->teacher, clr_weights(task));
    clr_keep(&self->old_decoder, clr_mlp_weights(self->decoder));
}

CLR_STRATEGY(dgr, .component.summary = "Replays samples of a VAE, labelled by the previous classifier",
             .component.paper =
                 "Shin et al. 2017, Continual Learning with Deep Generative Replay, with a VAE for the "
                 "GAN as in van de Ven and Tolias 2019. Theirs has `latent: 100` and a rate of 0.001, "
                 "and needs thousands of steps in each task. With only a few hundred, even the default "
                 "VAE's samples are rough, and replaying them can leave less than naive keeps.",
             .check_options = "latent: 4, hidden: [12], optimizer: {eps: 0.001}", .needs_heads = true,
             .setup = setup, .criterion = criterion, .loss = replay, .task_end = task_end);
