#include <clr/adapters.h>

#include <math.h>
#include <stdio.h>
#include <string.h>

#define FIELDS(OPTION, STATE)                                                                               \
    OPTION(integer, rank, 8, "rank of each layer's update", .range = "[1, 16384]")                          \
    OPTION(real, alpha, none, "each update is multiplied by alpha / rank; if not set, by 1",                \
           .range = "(0, inf)")                                                                             \
    OPTION(pattern, layers, "auto",                                                                         \
           "a pattern of the dense layers and convolutions to update; auto takes *.attn.q and *.attn.v in " \
           "a vit, and all in other models")                                                                \
    CLR_BODY_OPTION(OPTION)                                                                                 \
    STATE(numbers, layer_at) /* for each hooked site */                                                     \
    STATE(numbers, up_of)    /* for each layer, the part that follows its down matrix; 0 if it has none */
CLR_DECLARE(FIELDS);

static const char *chosen_layers(const clr_self *self, const clr_task *task)
{
    if (strcmp(self->layers, "auto") != 0)
        return self->layers;
    for (int i = 0; i < clr_layer_count(task); i++)
        if (strcmp(clr_layer_at(task, i).name, "blocks.0.attn.q") == 0)
            return "*.attn.q *.attn.v";
    return "*";
}

static void extend(clr_self *self, clr_task *task)
{
    clr_integers layers = clr_find_layers(task, chosen_layers(self, task));
    for (const int *i = layers.items; i < layers.items + layers.count; i++) {
        clr_layer layer = clr_layer_at(task, *i);
        char name[300];
        snprintf(name, sizeof name, "%s.lora.down", layer.name);
        clr_add_part(task, name, layer.weight_rows, self->rank, 0, 1 / sqrt(3.0 * layer.weight_rows));
        snprintf(name, sizeof name, "%s.lora.up", layer.name);
        clr_set_number(task, &self->up_of, *i, clr_add_part(task, name, self->rank, layer.units, 0, 0));
        clr_set_number(task, &self->layer_at, layer.input->index, *i);
        clr_set_number(task, &self->layer_at, layer.output->index, *i);
        clr_hook_sites(task, (clr_sites){2, (const clr_site *[]){layer.input, layer.output}});
    }
}

static double scale_of(const clr_self *self)
{
    return self->alpha > 0 ? self->alpha / self->rank : 1;
}

static clr_tensor *update(clr_self *self, clr_pass *pass, const clr_site *site, clr_tensor *x)
{
    clr_task *task = clr_pass_task(pass);
    int layer = clr_int_at(&self->layer_at, site->index), up = clr_int_at(&self->up_of, layer);
    if (site == clr_layer_at(task, layer).input) {
        clr_remember(pass, "lora", x);
        return x;
    }
    clr_tensor *weights = clr_pass_weights(pass);
    return clr_add(x, clr_low_rank_output(pass, layer, clr_recall(pass, "lora"),
                                          clr_recorded_part(task, weights, up - 1),
                                          clr_recorded_part(task, weights, up), scale_of(self)));
}

static void freeze(clr_self *self, clr_task *task)
{
    if (self->body == CLR_BODY_LEARNS_FIRST && clr_task_is_learnt(task))
        clr_freeze_body(task);
}

static clr_tensor *merge(clr_self *self, clr_task *task, int layer)
{
    int up = clr_int_at(&self->up_of, layer);
    if (!up)
        return NULL;
    clr_tensor *weights = clr_weights(task);
    return clr_scale(clr_matmul(clr_part_of(task, weights, up - 1), clr_part_of(task, weights, up)),
                     scale_of(self));
}

CLR_STRATEGY(lora, .component.summary = "Trains low-rank updates of frozen layers",
             .component.paper = "Hu et al. 2022, LoRA: Low-Rank Adaptation of Large Language Models. A "
                                "convolution's update is a narrow convolution, and then a 1 x 1 one. Alone "
                                "it forgets as naive does, and with fewer weights to train it can end lower.",
             .task_free = true, .task_free_with = "body=all",
             .pretrained_defaults =
                 "model: {freeze: all, zero_head: true}, optimizer: {name: adam, lr: 0.001}, "
                 "train: {batch: 16, epochs: 5}",
             .extend = extend, .task_end = freeze, .site = update, .site_is_pure = true,
             .site_reads_only_weights = true, .merge = merge);
