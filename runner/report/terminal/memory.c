/* The run is acted out, a few steps of each task, on a device that only counts its memory. That calls the
 * strategies' hooks with zeros for every value, so it is done in a child process, which may fail. */
#include "report/terminal/memory.h"

#include "devices/counting.h"
#include "driver_inspection.h"
#include "host/memory.h"
#include "host/processes.h"
#include "report/text.h"
#include "run/held_data.h"

#include <unistd.h>

enum { MOST_TASKS = 200, MOST_SECONDS = 60 };

typedef struct {
    double network, kept; /* lasting: the weights and the optimizer; all else */
    double scratch, workspace, host;
    double cache;
    bool cache_is_on_disk;
    bool must_fail; /* the acting failed, and not for its lack of values */
} memory_needs;

typedef struct {
    clr_context *context;
    const clr_registry *registry;
    const clr_value *settings;
    const clr_stream *stream;
    clr_device_choice device;
    memory_needs *needs; /* shared with the parent */
    clr_counting_device *counter;
} acting;

static void act_out(void *argument)
{
    const acting *a = argument;
    double inherited = (double)clr_peak_resident_bytes();
    const clr_counting_device *counter = a->counter;
    clr_driver *driver =
        clr_driver_new(counter->engine, a->registry, a->settings, a->stream, (clr_observer){0});
    double network = counter->lasting_bytes;
    clr_cache_size cache = clr_driver_feature_cache_size(driver);
    clr_driver_skim(driver);
    for (int i = 0; i < MOST_TASKS && clr_driver_learn(driver, NULL); i++)
        clr_driver_evaluate(driver, clr_driver_where(driver).task, (clr_test_request){0});
    *a->needs = (memory_needs){network,
                               counter->lasting_bytes - network,
                               clr_counted_scratch_bytes(counter),
                               (double)(counter->workspace.operands + counter->workspace.library),
                               (double)clr_peak_resident_bytes() - inherited,
                               cache.bytes,
                               cache.is_on_disk,
                               false};
}

static void act_and_judge(void *argument)
{
    acting *a = argument;
    alarm(MOST_SECONDS);
    a->counter = clr_counting_device_new(a->context);
    clr_count_as(a->counter, a->device);
    clr_status status = clr_try(a->context, act_out, a);
    if (status == CLR_OK)
        return;
    a->needs->must_fail = status == CLR_BAD_INPUT || status == CLR_NO_SUCH_OPTION ||
                          (status == CLR_FAILED && !a->counter->was_read);
    clr_fail(a->context, status, "%s", clr_error(a->context));
}

static const char *megabytes(clr_context *context, double bytes)
{
    return clr_format(context, "%.1f MB", bytes / 1e6);
}

void clr_print_memory(clr_context *context, const char *name, const clr_registry *registry,
                      const clr_value *settings, const clr_stream *stream, clr_device_choice device,
                      FILE *out)
{
    memory_needs *needs = clr_shared_memory(context, sizeof *needs);
    acting a = {context, registry, settings, stream, device, needs, NULL};
    fflush(out);
    const char *problem = clr_try_in_child(context, act_and_judge, &a);
    if (problem && needs->must_fail)
        clr_fail(context, CLR_BAD_INPUT, "%s would fail: %s", name, problem);
    if (problem) {
        clr_write_plain_lines(out, clr_format(context,
                                              "  Peak memory is not known, as the run could not be acted out "
                                              "without values: %s\n",
                                              problem));
        return;
    }
    double data = (double)clr_dataset_bytes(stream->data), cache = needs->cache_is_on_disk ? 0 : needs->cache;
    fprintf(out, "  Peak memory: %s\n",
            megabytes(context, data + cache + needs->network + needs->kept + needs->scratch +
                                   needs->workspace + needs->host));
    fprintf(out, "    data %s; weights and optimizers %s; kept by the strategy %s;\n",
            megabytes(context, data), megabytes(context, needs->network), megabytes(context, needs->kept));
    if (needs->cache > 0)
        fprintf(out, "    cached features %s%s;\n", megabytes(context, needs->cache),
                needs->cache_is_on_disk ? ", on disk and not counted" : "");
    if (needs->workspace > 0)
        fprintf(out, "    workspace on the GPU at most %s;\n", megabytes(context, needs->workspace));
    fprintf(out, "    activations and gradients %s; other %s\n", megabytes(context, needs->scratch),
            megabytes(context, needs->host));
}
