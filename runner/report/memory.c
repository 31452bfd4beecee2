/* The run is acted out, a few steps of each task, on a device that only counts its memory. That calls the
 * strategies' hooks with zeros for every value, so it is done in a child process, which may fail. */
#include "report/memory.h"

#include "devices/counting.h"
#include "host/memory.h"
#include "host/processes.h"
#include "learner.h"
#include "report/text.h"
#include "run/held_data.h"

#include <unistd.h>

enum { STEPS_A_TASK = 8, MOST_TASKS = 200, MOST_SECONDS = 60 };

typedef struct {
    double network, kept; /* lasting: the weights and the optimizer; all else */
    double scratch, host;
    double cache;
    bool cache_is_on_disk;
} memory_needs;

typedef struct {
    clr_context *context;
    const clr_registry *registry;
    const clr_value *settings;
    const clr_stream *stream;
    clr_learner *learner;
    memory_needs *needs; /* shared with the parent */
} acting;

static void end_task_early(void *listener, double done)
{
    (void)done;
    clr_position *position = &((acting *)listener)->learner->position;
    if (position->step >= STEPS_A_TASK)
        position->step = position->steps;
}

/* Ranking zeros would choose one candidate again and again. */
static void look_at_features(clr_selection *selection)
{
    clr_candidate_features(selection);
}

static void act_out(void *argument)
{
    static const clr_selector looker = {{.name = "herding"}, look_at_features};
    acting *a = argument;
    alarm(MOST_SECONDS);
    double inherited = (double)clr_peak_resident_bytes();
    clr_counting_device *counter = clr_counting_device_new(a->context);
    clr_learner *learner = a->learner = clr_learner_new(counter->engine, a->registry, a->settings, a->stream,
                                                        (clr_observer){NULL, end_task_early, a});
    double network = counter->lasting_bytes;
    learner->cache = NULL;
    for (int i = 0; i < learner->stack.buffer_count; i++)
        if (learner->stack.buffers[i]->selector == &clr_selector_herding)
            learner->stack.buffers[i]->selector = &looker;
    int first = clr_first_task(learner);
    for (int task = first; task < CLR_MIN(a->stream->task_count, first + MOST_TASKS); task++) {
        clr_learn_task(learner, task);
        clr_evaluate(learner, task);
    }
    *a->needs = (memory_needs){network,
                               counter->lasting_bytes - network,
                               clr_counted_scratch_bytes(counter),
                               (double)clr_peak_resident_bytes() - inherited,
                               clr_feature_cache_bytes(a->stream, learner->network),
                               learner->network->weights_file != NULL};
}

static const char *megabytes(clr_context *context, double bytes)
{
    return clr_format(context, "%.1f MB", bytes / 1e6);
}

void clr_print_memory(clr_context *context, const clr_registry *registry, const clr_value *settings,
                      const clr_stream *stream, FILE *out)
{
    memory_needs *needs = clr_shared_memory(context, sizeof *needs);
    acting a = {context, registry, settings, stream, NULL, needs};
    fflush(out);
    const char *problem = clr_try_in_child(context, act_out, &a);
    if (problem) {
        clr_write_plain_lines(out, clr_format(context,
                                              "  Peak memory is not known, as the run could not be acted out "
                                              "without values: %s\n",
                                              problem));
        return;
    }
    double data = (double)clr_dataset_bytes(stream->data), cache = needs->cache_is_on_disk ? 0 : needs->cache;
    fprintf(out, "  Peak memory: %s\n",
            megabytes(context, data + cache + needs->network + needs->kept + needs->scratch + needs->host));
    fprintf(out, "    data %s; weights and optimizers %s; kept by the strategy %s;\n",
            megabytes(context, data), megabytes(context, needs->network), megabytes(context, needs->kept));
    if (needs->cache > 0)
        fprintf(out, "    cached features %s%s;\n", megabytes(context, needs->cache),
                needs->cache_is_on_disk ? ", on disk and not counted" : "");
    fprintf(out, "    activations and gradients %s; other %s\n", megabytes(context, needs->scratch),
            megabytes(context, needs->host));
}
