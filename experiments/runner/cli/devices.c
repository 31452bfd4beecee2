/* --device and --threads. */
#include "cli/command_line.h"

#include "options/scalar.h"

#include <string.h>
#include <strings.h>

/* An op of a typical network is too short to share among more. */
enum { MOST_DEFAULT_THREADS = 8 };

/* `list` is "0,1". */
static clr_integers gpu_numbers(clr_context *context, const char *list)
{
    clr_names words = clr_names_split(context, list, ", ");
    if (words.count == 0)
        clr_fail(context, CLR_BAD_INPUT, "--device: after cuda: come the GPUs' numbers, as in cuda:0,1");
    int *numbers = CLR_NEW(context, int, words.count);
    for (int i = 0; i < words.count; i++)
        numbers[i] = (int)clr_resolve_scalar(
                         context, NULL, &(clr_field){.kind = CLR_FIELD_INTEGER, .range = "[0, inf)"},
                         clr_value_text(context, words.items[i], (clr_origin){"command line", 0}), "--device")
                         ->number;
    return (clr_integers){words.count, numbers};
}

static void try_gpus(void *argument)
{
    clr_session *session = argument;
    session->device.plugin = clr_load_cuda(session->context);
    for (int i = 0; i < session->gpus.count; i++) {
        clr_context *scope = clr_context_child(session->context);
        session->device.plugin->open(scope, (clr_cuda_options){.index = session->gpus.items[i]});
        clr_context_free(scope);
    }
}

void clr_choose_device(clr_session *session, const clr_command_line *line)
{
    enum { CPU, CUDA, AUTO };
    clr_context *context = session->context;
    const char *usual = clr_format(context, "%d", CLR_MIN(clr_cpu_cores(), MOST_DEFAULT_THREADS));
    session->device.cpu.threads =
        clr_flag_value(context, line, CLR_FLAG_THREADS,
                       (clr_field){.kind = CLR_FIELD_INTEGER, .fallback = usual, .range = "[1, 1024]"});

    const char *device = line->flags[CLR_FLAG_DEVICE];
    bool numbered = device && strncasecmp(device, "cuda:", strlen("cuda:")) == 0;
    int kind =
        numbered ? CUDA
                 : clr_flag_value(
                       context, line, CLR_FLAG_DEVICE,
                       (clr_field){.kind = CLR_FIELD_CHOICE, .fallback = "cpu", .choices = "cpu|cuda|auto"});
    if (kind == CPU)
        return;
    session->gpus = gpu_numbers(context, numbered ? device + strlen("cuda:") : "0");
    if (clr_try(context, try_gpus, session) == CLR_OK)
        return;
    if (kind == CUDA)
        clr_fail(context, CLR_BAD_INPUT, "--device %s: %s", device, clr_error(context));
    session->device.plugin = NULL;
    clr_progress_warn(&session->progress,
                      clr_format(context, "--device auto: using the CPU, because %s", clr_error(context)));
}
