/* Sends a list of commands to the GPU, as one graph once the very same list has come up a few times. Equal
 * commands do the same work, so a graph can never be stale. */
#include "devices/cuda/gpu.h"

#include <string.h>

/* Plain launches come first: cuBLAS then loads its code outside a capture, and a list that comes up only
 * once or twice does not pay for a graph. */
enum { PLAIN_SIGHTINGS = 2 };

static void issue_all(clr_gpu *gpu, int count)
{
    for (int i = 0; i < count; i++)
        clr_gpu_issue(gpu, &gpu->commands[i]);
}

/* A new list takes the place of the one that came up longest ago. */
static clr_known_list *look_up(clr_gpu *gpu, int count)
{
    clr_hash list = clr_hash_bytes((clr_hash){""}, gpu->commands, (size_t)count * sizeof *gpu->commands);
    clr_known_list *oldest = gpu->known;
    for (clr_known_list *known = gpu->known; known < gpu->known + CLR_MOST_GRAPHS; known++) {
        if (strcmp(known->list.hex, list.hex) == 0)
            return known;
        oldest = known->last_submit < oldest->last_submit ? known : oldest;
    }
    cudaGraphExec_t graph = oldest->graph;
    *oldest = (clr_known_list){.list = list};
    if (graph) /* one that is still running is freed when it ends */
        CLR_CUDA(gpu, cudaGraphExecDestroy, graph);
    return oldest;
}

static void capture(clr_gpu *gpu, int count, clr_known_list *known)
{
    CLR_CUDA(gpu, cudaStreamBeginCapture, gpu->stream, cudaStreamCaptureModeThreadLocal);
    gpu->capturing = true;
    issue_all(gpu, count);
    gpu->capturing = false;
    cudaGraph_t captured = NULL;
    CLR_CUDA(gpu, cudaStreamEndCapture, gpu->stream, &captured);
    gpu->captured = captured;
    cudaGraphExec_t graph = NULL;
    CLR_CUDA(gpu, cudaGraphInstantiateWithFlags, &graph, captured, 0);
    known->graph = graph;
    gpu->captured = NULL;
    CLR_CUDA(gpu, cudaGraphDestroy, captured);
}

void clr_gpu_submit(clr_device *device)
{
    clr_gpu *gpu = (clr_gpu *)device;
    int count = gpu->command_count;
    gpu->command_count = 0;
    clr_gpu_send_pending(gpu);
    if (count < 2 || gpu->options.no_graphs) {
        issue_all(gpu, count);
        return;
    }
    clr_known_list *known = look_up(gpu, count);
    known->last_submit = ++gpu->submits;
    if (!known->graph && known->sightings++ == PLAIN_SIGHTINGS)
        capture(gpu, count, known);
    device->graph_launches += known->graph != NULL;
    if (known->graph)
        CLR_CUDA(gpu, cudaGraphLaunch, known->graph, gpu->stream);
    else
        issue_all(gpu, count);
}
