/* --device, --threads and --jobs. */
#include "cli/command_line.h"

#include "host/processes.h"

#include <string.h>
#include <strings.h>

enum { CPU, CUDA, AUTO };

/* `list` is "0,1". */
static clr_integers gpu_numbers(clr_context *context, const char *list)
{
    clr_names words = clr_names_split(context, list, ", ");
    if (words.count == 0)
        clr_fail(context, CLR_BAD_INPUT, "--device: after cuda: come the GPUs' numbers, as in cuda:0,1");
    int *numbers = CLR_NEW(context, int, words.count);
    for (int i = 0; i < words.count; i++)
        numbers[i] = clr_flag_part(context, CLR_FLAG_DEVICE, words.items[i],
                                   (clr_field){.kind = CLR_FIELD_INTEGER, .range = "[0, inf)"});
    return (clr_integers){words.count, numbers};
}

int clr_read_device_flags(clr_session *session, const clr_command_line *line)
{
    clr_context *context = session->context;
    const clr_field count = {.kind = CLR_FIELD_INTEGER,
                             .range = clr_format(context, "[1, %d]", CLR_MOST_THREADS)};
    session->threads =
        line->flags[CLR_FLAG_THREADS] ? clr_flag_value(context, line, CLR_FLAG_THREADS, count) : 0;
    session->jobs = line->flags[CLR_FLAG_JOBS] ? clr_flag_value(context, line, CLR_FLAG_JOBS, count) : 0;
    const char *device = line->flags[CLR_FLAG_DEVICE];
    bool numbered = device && strncasecmp(device, "cuda:", strlen("cuda:")) == 0;
    session->gpus = gpu_numbers(context, numbered ? device + strlen("cuda:") : "0");
    return numbered ? CUDA
                    : clr_flag_value(context, line, CLR_FLAG_DEVICE,
                                     (clr_field){.kind = CLR_FIELD_CHOICE,
                                                 .default_text = "cpu",
                                                 .choices = "cpu|cuda|auto"});
}

static void open_each_gpu(void *argument)
{
    const clr_session *session = argument;
    for (int i = 0; i < session->gpus.count; i++) {
        clr_context *scope = clr_context_child(session->context);
        session->device.plugin->open(scope, (clr_cuda_options){.index = session->gpus.items[i]});
        clr_context_free(scope);
    }
}

/* In another process, since CUDA cannot be used in the child of one that has used it. */
static void try_gpus(void *argument)
{
    clr_session *session = argument;
    session->device.plugin = clr_load_cuda(session->context);
    const char *problem = clr_try_in_child(session->context, open_each_gpu, session);
    if (problem)
        clr_fail(session->context, CLR_UNAVAILABLE, "%s", problem);
}

void clr_choose_device(clr_session *session, const clr_command_line *line)
{
    clr_context *context = session->context;
    int kind = clr_read_device_flags(session, line);
    if (kind == CPU || clr_try(context, try_gpus, session) == CLR_OK)
        return;
    if (kind == CUDA)
        clr_fail(context, CLR_BAD_INPUT, "--device %s: %s", line->flags[CLR_FLAG_DEVICE], clr_error(context));
    session->device.plugin = NULL;
    clr_progress_warn(&session->progress,
                      clr_format(context, "--device auto: using the CPU, because %s", clr_error(context)));
}
