/* Prints what a steady step of each workload asks of a GPU, from the stand-in with nothing computed.
 *
 * usage: step_costs             the table in docs/gpu.md
 *        step_costs NAME [bf16] that workload's step, line by line */
#include "runs.h"

#include <stdlib.h>

#define MNIST                                                                             \
    "dataset: {name: synthetic, classes: 10, shape: [28, 28, 1], train: 2560, test: 10, " \
    "standardize: true}, scenario: {name: permuted, tasks: 2}, strategy: replay, "
#define CIFAR                                                                             \
    "dataset: {name: synthetic, classes: 10, shape: [32, 32, 3], train: 640, test: 10}, " \
    "scenario: {name: split, tasks: 2}, "

/* The shapes are those that bench/check_device.py times. */
static const struct workload {
    const char *name, *yaml;
} workloads[] = {
    {"batch", MNIST "model: {hidden: [256, 256]}, train: {batch: 128, steps: 8}"},
    {"online", MNIST "model: {hidden: [100, 100]}, train: {batch: 10, steps: 8}"},
    {"resnet-20", CIFAR "model: {name: resnet18, width: 20}, train: {batch: 20, steps: 8}"},
    {"resnet-64", CIFAR "model: {name: resnet18, width: 64}, train: {batch: 64, steps: 8}"},
    {"vit-prompts", CIFAR "model: {name: vit, resize: 224, patch: 16, width: 768, depth: 12, heads: 12, "
                          "freeze: all}, strategy: l2p, optimizer: {name: adam, clip: 1}, "
                          "train: {batch: 16, steps: 8}"},
};

typedef struct {
    clr_context *context;
    const struct workload *workload;
    clr_precision precision;
    FILE *log;
    standin_counts counts;
} measurement;

static void act_out(void *argument)
{
    measurement *m = argument;
    clr_device_choice device = {&clr_cuda, .cuda.precision = m->precision};
    m->counts = count_last_steps(clr_quiet_learner(m->context, m->workload->yaml, device), 1, m->log);
}

static standin_counts measure(const struct workload *workload, clr_precision precision, FILE *log)
{
    standin_reset();
    standin.only_logs = true;
    standin.memory = (size_t)80 << 30;
    measurement m = {clr_context_new(), workload, precision, .log = log};
    if (clr_try(m.context, act_out, &m) != CLR_OK) {
        fprintf(stderr, "step_costs: %s: %s\n", workload->name, clr_error(m.context));
        exit(EXIT_FAILURE);
    }
    clr_context_free(m.context);
    return m.counts;
}

static void print_table(void)
{
    puts("| Workload | Calls by the host | Graphs | Our kernels | The same with `bf16` | Library calls "
         "| Bytes up | Bytes down | Waits | Allocations |\n|---|---|---|---|---|---|---|---|---|---|");
    for (const struct workload *w = workloads; w < workloads + CLR_COUNT(workloads); w++) {
        standin_counts c = measure(w, CLR_SINGLE, NULL);
        printf("| `%s` | %d | %d | %d | %d | %d | %zu | %zu | %d | %d |\n", w->name, c.calls,
               c.graph_launches, c.kernels, measure(w, CLR_BF16, NULL).kernels, c.library_calls,
               c.uploaded_bytes, c.downloaded_bytes, c.waits, c.allocations);
    }
}

int main(int count, char **words)
{
    if (count == 1) {
        print_table();
        return EXIT_SUCCESS;
    }
    bool is_bf16 = count == 3 && strcmp(words[2], "bf16") == 0;
    for (const struct workload *w = workloads; w < workloads + CLR_COUNT(workloads); w++) {
        if (strcmp(w->name, words[1]) == 0 && (count == 2 || is_bf16)) {
            measure(w, is_bf16 ? CLR_BF16 : CLR_SINGLE, stdout);
            return EXIT_SUCCESS;
        }
    }
    fputs("usage: step_costs [NAME [bf16]], where NAME is one of:", stderr);
    for (int i = 0; i < CLR_COUNT(workloads); i++)
        fprintf(stderr, " %s", workloads[i].name);
    fputs("\n", stderr);
    return EXIT_FAILURE;
}
