#include <clr/strategy.h>

#include <math.h>

#define FIELDS(OPTION, STATE)                                                                                \
    OPTION(buffer, buffer, "examples kept for rehearsal",                                                    \
           .preset = "group_by=class select=reservoir update=step")                                          \
    OPTION(batch_size, batch, "stored examples added to each step")                                          \
    OPTION(integer, width, 100, "dimensions of the embedding, which is a linear layer on the features",      \
           .range = "[2, 100000]")                                                                           \
    OPTION(real, temperature, 0.1, "divides the similarities between embeddings and prototypes in the loss", \
           .range = "[0.03, inf)")                                                                           \
    OPTION(real, momentum, 0.99, "share of a class's prototype that each update of it keeps",                \
           .range = "[0, 1]")                                                                                \
    OPTION(real, repulsion, none,                                                                            \
           "weight of the loss term that repels other classes' examples; if not set, 1, or 20 / n in a "     \
           "step of n > 20 examples",                                                                        \
           .range = "(0, inf)")                                                                              \
    STATE(mlp, embedding)                                                                                    \
    STATE(tensor, prototypes) /* [outputs, width] */                                                         \
    STATE(tensor, met)        /* [1, outputs]: 1 for each class that a step has had */
CLR_DECLARE(FIELDS);

/* A prototype starts as a random unit vector with no negative value. */
static void add_prototypes(clr_self *self, clr_task *task)
{
    int had = self->prototypes ? clr_rows(self->prototypes) : 0, outputs = clr_output_count(task);
    float *values = clr_host_scratch(clr_weights(task), (size_t)self->width * sizeof *values);
    if (!self->prototypes)
        clr_keep(&self->prototypes, clr_full(clr_weights(task), 1, self->width, 0));
    clr_pad(&self->prototypes, outputs, self->width);
    clr_pad(&self->met, 1, outputs);
    for (int output = had; output < outputs; output++) {
        clr_random random = clr_random_for(task, "cope", output);
        for (int i = 0; i < self->width; i++)
            values[i] = (float)clr_random_uniform(&random);
        clr_set_rows(self->prototypes, output,
                     clr_unit_rows(clr_from_host(self->prototypes, 1, self->width, values)));
    }
}

static void setup(clr_self *self, clr_task *task)
{
    self->embedding =
        clr_mlp_new(task, clr_run_optimizer(task), clr_feature_width(task), (clr_integers){0}, self->width);
    add_prototypes(self, task);
}

static clr_tensor *embed(const clr_self *self, clr_tensor *features)
{
    return clr_unit_rows(clr_mlp_apply(self->embedding, clr_mlp_weights(self->embedding), features));
}

static clr_tensor *affinities(const clr_self *self, clr_tensor *x, clr_tensor *y)
{
    return clr_exp(clr_scale(clr_matmul(x, clr_transpose(y)), 1 / self->temperature));
}

static clr_tensor *share_of(clr_tensor *part, clr_tensor *rest)
{
    return clr_div(part, clr_add(part, rest));
}

static void rehearse(clr_self *self, clr_step *step)
{
    clr_append(step, clr_buffer_sample(self->buffer, self->batch));
}

static clr_tensor *met_with(const clr_self *self, clr_tensor *labels)
{
    return clr_above(self->met ? clr_add(self->met, clr_mean_row(labels)) : clr_mean_row(labels), 0);
}

/* The pseudo-prototypical proxy loss. Element (i, j) of each square matrix is about example i and the class
 * of example j, for which either its prototype or example j stands. */
static clr_tensor *ppp_loss(clr_self *self, clr_step *step)
{
    clr_tensor *z = embed(self, clr_step_features(step));
    clr_tensor *labels = clr_one_hot(clr_step_batch(step)), *classes = clr_transpose(labels);
    clr_tensor *same = clr_matmul(labels, classes), *itself = clr_identity(z, clr_rows(z));
    clr_tensor *to_all = clr_mul(affinities(self, z, self->prototypes), met_with(self, labels));
    clr_tensor *to_class = clr_matmul(to_all, classes),
               *to_others = clr_matmul(to_all, clr_one_minus(classes));

    /* The mean probability of its own class. The prototype stands in where j is i. */
    clr_tensor *proxies = clr_add(clr_mul(itself, to_class),
                                  clr_mul(clr_one_minus(itself), affinities(self, z, clr_detach(z))));
    clr_tensor *own = clr_div(clr_row_sums(clr_mul(same, share_of(proxies, to_others))), clr_row_sums(same));

    /* The probability that it is not of j's class, as a mean under j and under the prototype. */
    clr_tensor *apart =
        clr_scale(clr_add(share_of(to_others, affinities(self, z, z)), share_of(to_others, to_class)), 0.5);
    clr_tensor *repulsion = clr_row_sums(clr_log(clr_add(same, clr_mul(clr_one_minus(same), apart))));
    double weight = self->repulsion > 0 ? self->repulsion : fmin(1, 20.0 / clr_rows(z));
    return clr_scale(clr_mean(clr_add(clr_log(own), clr_scale(repulsion, weight))), -1);
}

/* The embedding layer has not moved yet, so these are the embeddings that the loss had. */
static void evolve(clr_self *self, clr_step *step)
{
    clr_tensor *z = clr_detach(embed(self, clr_step_features(step)));
    clr_tensor *labels = clr_one_hot(clr_step_batch(step)), *members = clr_transpose(labels);
    clr_tensor *counts = clr_row_sums(members),
               *means = clr_div(clr_matmul(members, z), clr_at_least(counts, 1));
    clr_add_scaled(self->prototypes, clr_full(z, 1, 1, 1 - self->momentum),
                   clr_mul(clr_above(counts, 0), clr_sub(means, self->prototypes)));
    clr_keep(&self->met, met_with(self, labels));
}

static clr_tensor *nearest_prototype(clr_self *self, clr_task *task, const clr_batch *batch)
{
    if (!self->met)
        return NULL;
    clr_tensor *z = clr_detach(embed(self, clr_features(task, batch)));
    return clr_mask_logits(clr_matmul(z, clr_transpose(self->prototypes)), self->met);
}

CLR_STRATEGY(
    cope, .component.summary = "Replay in a normalised embedding, with a moving prototype for each class",
    .component.paper =
        "De Lange and Tuytelaars 2021, Continual Prototype Evolution: Learning Online from Non-Stationary "
        "Data Streams. As in the authors' latest code, prototypes are not scaled back to length 1. Stored "
        "examples are drawn evenly over a buffer that is balanced by class, where the authors draw a class "
        "first. Their `n_iter` is train.repeats, but here each of those steps moves the prototypes. The "
        "repelling term grows with the batch, so by default it is held to its size in the paper's steps of "
        "10 + 10 examples; `repulsion: 1` is the authors' loss for any batch. SGD's default rate is the "
        "paper's 0.01, as 0.1 learns less. The prototypes trail the network by about 100 steps, so in "
        "shorter tasks it learns new classes poorly.",
    .settings = CLR_IN_DOMAIN | CLR_IN_CLASS, .sgd_rate = 0.01, .stops_gradients = true,
    /* At 0.1, a tiny run magnifies a change in the last bit a thousandfold, which no device could match. */
    .check_options = "width: 8, temperature: 0.5", .replaces_heads = true, .setup = setup,
    .grow = add_prototypes, .batch = rehearse, .criterion = ppp_loss, .after_step = evolve,
    .predict = nearest_prototype, .predicts_only_taught = true);
