/* Streams, copies, capture and graphs. */
#include "standin/standin.h"

#include <stdlib.h>
#include <string.h>

typedef struct {
    standin_work *items;
    int count, capacity;
} work_list;

struct CUgraph_st {
    work_list work;
};

struct CUgraphExec_st {
    work_list work;
};

struct CUstream_st {
    work_list waiting;
    cudaGraph_t capture;
};

static int capturing_streams;
static cudaStream_t last_used; /* a free is taken to concern this stream */

static void *new_resource(size_t size)
{
    standin.resources++;
    return calloc(1, size);
}

static cudaError_t end_resource(void *resource, work_list *work)
{
    free(work->items);
    free(resource);
    standin.resources--;
    return standin_call();
}

static void append(work_list *list, const standin_work *items, int count)
{
    if (list->count + count > list->capacity) {
        list->capacity = 2 * (list->count + count);
        list->items = realloc(list->items, (size_t)list->capacity * sizeof *items);
    }
    for (int i = 0; i < count; i++)
        list->items[list->count++] = items[i];
}

bool standin_is_capturing(void)
{
    return capturing_streams > 0;
}

bool standin_is_busy(void)
{
    return last_used && last_used->waiting.count > 0;
}

static void copy(const standin_work *work)
{
    memcpy(work->copy.to, work->copy.from, work->copy.bytes);
}

static void note(const standin_work *work)
{
    if (work->run == copy) {
        standin_log("%s of %zu bytes\n", work->name, work->copy.bytes);
    } else if (work->operand_bytes) {
        standin.counts.library_calls++;
        standin_log("  %s, on %zu bytes\n", work->name, work->operand_bytes);
    } else {
        clr_grid grid = work->kernel.args.grid;
        standin.counts.kernels++;
        standin_log("  %s, %d x %d x %d\n", work->name, grid.rows, grid.cols, CLR_MAX(grid.depth, 1));
    }
}

cudaError_t standin_enqueue(cudaStream_t stream, standin_work work)
{
    if (!stream)
        return standin_violate("work on the default stream, which cannot be captured");
    if (!stream->capture)
        note(&work);
    if (stream->capture || !standin.only_logs)
        append(stream->capture ? &stream->capture->work : &stream->waiting, &work, 1);
    last_used = stream;
    return cudaSuccess;
}

cudaError_t cudaStreamCreateWithFlags(cudaStream_t *pStream, unsigned int flags)
{
    STANDIN_ENTER();
    if (flags != cudaStreamNonBlocking)
        return standin_violate("a stream that is tied to the default stream");
    *pStream = new_resource(sizeof **pStream);
    return cudaSuccess;
}

cudaError_t cudaStreamDestroy(cudaStream_t stream)
{
    if (stream->capture)
        standin_violate("a stream is destroyed during its capture");
    last_used = NULL;
    return end_resource(stream, &stream->waiting);
}

cudaError_t cudaStreamSynchronize(cudaStream_t stream)
{
    standin.counts.waits++;
    standin_log("wait\n");
    if (stream->capture)
        standin_violate("a wait during a capture");
    standin_open_memory(true);
    for (int i = 0; i < stream->waiting.count && !*standin.violation; i++)
        stream->waiting.items[i].run(&stream->waiting.items[i]);
    standin_open_memory(false);
    stream->waiting.count = 0;
    last_used = stream;
    return standin_call();
}

cudaError_t cudaMemcpyAsync(void *dst, const void *src, size_t count, enum cudaMemcpyKind kind,
                            cudaStream_t stream)
{
    STANDIN_ENTER();
    bool up = kind == cudaMemcpyHostToDevice;
    if (!(up || kind == cudaMemcpyDeviceToHost) || !standin_on_device(up ? dst : src, count))
        return standin_violate("a copy of %zu bytes is not within one allocation on the device", count);
    if (!standin_is_pinned(up ? src : dst, count))
        return standin_violate("a copy of %zu bytes is not within pinned memory, so it may wait", count);
    standin.counts.uploads += up;
    standin.counts.uploaded_bytes += up ? count : 0;
    standin.counts.downloaded_bytes += up ? 0 : count;
    if (standin.only_logs && !up)
        memset(dst, 0, count);
    return standin_enqueue(stream,
                           (standin_work){copy, up ? "upload" : "download", .copy = {dst, src, count}});
}

cudaError_t cudaStreamBeginCapture(cudaStream_t stream, enum cudaStreamCaptureMode mode)
{
    (void)mode;
    STANDIN_ENTER();
    if (!stream || stream->capture)
        return standin_violate("a capture of the default stream, or within another");
    stream->capture = new_resource(sizeof *stream->capture);
    capturing_streams++;
    standin.counts.captures++;
    return cudaSuccess;
}

/* The capture ends even if this fails, and then there is no graph. */
cudaError_t cudaStreamEndCapture(cudaStream_t stream, cudaGraph_t *pGraph)
{
    if (!stream->capture)
        return standin_violate("the end of a capture that has not begun");
    cudaError_t status = standin_call();
    *pGraph = status == cudaSuccess ? stream->capture : NULL;
    if (!*pGraph)
        end_resource(stream->capture, &stream->capture->work);
    stream->capture = NULL;
    capturing_streams--;
    return status;
}

cudaError_t cudaGraphInstantiateWithFlags(cudaGraphExec_t *pGraphExec, cudaGraph_t graph,
                                          unsigned long long flags)
{
    (void)flags;
    STANDIN_ENTER();
    standin.counts.allocations++;
    *pGraphExec = new_resource(sizeof **pGraphExec);
    append(&(*pGraphExec)->work, graph->work.items, graph->work.count);
    return cudaSuccess;
}

cudaError_t cudaGraphLaunch(cudaGraphExec_t graphExec, cudaStream_t stream)
{
    STANDIN_ENTER();
    standin.counts.graph_launches++;
    standin_log("graph of %d\n", graphExec->work.count);
    for (int i = 0; i < graphExec->work.count; i++)
        standin_enqueue(stream, graphExec->work.items[i]);
    return cudaSuccess;
}

cudaError_t cudaGraphDestroy(cudaGraph_t graph)
{
    return end_resource(graph, &graph->work);
}

cudaError_t cudaGraphExecDestroy(cudaGraphExec_t graphExec)
{
    return end_resource(graphExec, &graphExec->work);
}
