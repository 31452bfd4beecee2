/* Convolutions through cuDNN's graph interface, which alone tells what each algorithm does to precision.
 *
 * A problem gets its plan when it first comes up. That is the first in cuDNN's own ranking that is
 * deterministic, keeps to the precision, fits the workspace, and runs when it is tried. Nothing is timed. */
#include "devices/cuda/cudnn/state.h"
#include "devices/cuda/work.h"

#include <stdio.h>
#include <string.h>

typedef cudnnBackendDescriptor_t descriptor;

enum { MOST_DIMENSIONS = 2 + CLR_AXES, MOST_NOTES = 64 };

#define SET(target, attribute, type, count, values) \
    CLR_CUDNN(gpu, cudnnBackendSetAttribute, target, attribute, CUDNN_TYPE_##type, count, values)
#define GET(source, attribute, type, room, count, values) \
    CLR_CUDNN(gpu, cudnnBackendGetAttribute, source, attribute, CUDNN_TYPE_##type, room, count, values)

static const int64_t tensor_ids[CLR_TENSORS] = {'x', 'w', 'y'};

static descriptor finished(clr_gpu *gpu, descriptor described)
{
    CLR_CUDNN(gpu, cudnnBackendFinalize, described);
    return described;
}

/* Sequences are images of one line. */
static int first_axis(const clr_window *w)
{
    return w->axes[0].in == 1 && w->axes[0].out == 1 && w->axes[0].kernel == 1 && w->axes[0].padding == 0;
}

/* cuDNN lists channels second whatever the layout, and finds the groups from the two counts of channels. */
static descriptor describe_tensor(clr_gpu *gpu, const clr_convolution *problem, int tensor)
{
    const clr_window *w = &problem->window;
    const int leading[CLR_TENSORS][2] = {{problem->examples, w->channels},
                                         {w->filters, w->channels / w->groups},
                                         {problem->examples, w->filters}};
    int64_t sizes[MOST_DIMENSIONS] = {leading[tensor][0], leading[tensor][1]},
            steps[MOST_DIMENSIONS] = {0, 1};
    int count = 2;
    for (const clr_window_axis *axis = w->axes + first_axis(w); axis < w->axes + CLR_AXES; axis++)
        sizes[count++] = tensor == CLR_INPUTS ? axis->in : tensor == CLR_WEIGHT ? axis->kernel : axis->out;
    steps[0] = sizes[1];
    for (int i = count - 1; i >= 2; i--) {
        steps[i] = steps[0];
        steps[0] *= sizes[i];
    }
    cudnnDataType_t type = gpu->options.precision == CLR_BF16 ? CUDNN_DATA_BFLOAT16 : CUDNN_DATA_FLOAT;
    descriptor described = clr_push_descriptor(gpu, CUDNN_BACKEND_TENSOR_DESCRIPTOR);
    SET(described, CUDNN_ATTR_TENSOR_DATA_TYPE, DATA_TYPE, 1, &type);
    SET(described, CUDNN_ATTR_TENSOR_DIMENSIONS, INT64, count, sizes);
    SET(described, CUDNN_ATTR_TENSOR_STRIDES, INT64, count, steps);
    SET(described, CUDNN_ATTR_TENSOR_UNIQUE_ID, INT64, 1, &tensor_ids[tensor]);
    SET(described, CUDNN_ATTR_TENSOR_BYTE_ALIGNMENT, INT64, 1, &(int64_t){CLR_ALIGNMENT});
    return finished(gpu, described);
}

static descriptor describe_window(clr_gpu *gpu, const clr_window *w)
{
    int64_t count = 0, paddings[CLR_AXES], strides[CLR_AXES], dilations[CLR_AXES];
    for (const clr_window_axis *axis = w->axes + first_axis(w); axis < w->axes + CLR_AXES; axis++, count++) {
        paddings[count] = axis->padding;
        strides[count] = axis->stride;
        dilations[count] = axis->dilation;
    }
    descriptor described = clr_push_descriptor(gpu, CUDNN_BACKEND_CONVOLUTION_DESCRIPTOR);
    SET(described, CUDNN_ATTR_CONVOLUTION_COMP_TYPE, DATA_TYPE, 1, &(cudnnDataType_t){CUDNN_DATA_FLOAT});
    SET(described, CUDNN_ATTR_CONVOLUTION_CONV_MODE, CONVOLUTION_MODE, 1,
        &(cudnnConvolutionMode_t){CUDNN_CROSS_CORRELATION});
    SET(described, CUDNN_ATTR_CONVOLUTION_SPATIAL_DIMS, INT64, 1, &count);
    SET(described, CUDNN_ATTR_CONVOLUTION_PRE_PADDINGS, INT64, count, paddings);
    SET(described, CUDNN_ATTR_CONVOLUTION_POST_PADDINGS, INT64, count, paddings);
    SET(described, CUDNN_ATTR_CONVOLUTION_DILATIONS, INT64, count, dilations);
    SET(described, CUDNN_ATTR_CONVOLUTION_FILTER_STRIDES, INT64, count, strides);
    return finished(gpu, described);
}

/* NULL if cuDNN turns it down. */
static descriptor describe_graph(clr_gpu *gpu, const clr_convolution *problem)
{
#define KIND(type, name, x, w, y)                                                                         \
    {                                                                                                     \
        CUDNN_BACKEND_OPERATION_CONVOLUTION_##type##_DESCRIPTOR,                                          \
            {NAMED(name, x), NAMED(name, w), NAMED(name, y)}, NAMED(name, CONV_DESC), NAMED(name, ALPHA), \
            NAMED(name, BETA)                                                                             \
    }
#define NAMED(name, part) CUDNN_ATTR_OPERATION_CONVOLUTION_##name##_##part
    static const struct operation_kind {
        cudnnBackendDescriptorType_t type;
        cudnnBackendAttributeName_t tensors[CLR_TENSORS], window, alpha, beta;
    } kinds[CLR_TENSORS] = {[CLR_INPUTS] = KIND(BACKWARD_DATA, BWD_DATA, DX, W, DY),
                            [CLR_WEIGHT] = KIND(BACKWARD_FILTER, BWD_FILTER, X, DW, DY),
                            [CLR_OUTPUTS] = KIND(FORWARD, FORWARD, X, W, Y)};
    const struct operation_kind *kind = &kinds[problem->result];
    descriptor tensors[CLR_TENSORS], window = describe_window(gpu, &problem->window);
    for (int i = 0; i < CLR_TENSORS; i++)
        tensors[i] = describe_tensor(gpu, problem, i);
    descriptor operation = clr_push_descriptor(gpu, kind->type);
    for (int i = 0; i < CLR_TENSORS; i++)
        SET(operation, kind->tensors[i], BACKEND_DESCRIPTOR, 1, &tensors[i]);
    SET(operation, kind->window, BACKEND_DESCRIPTOR, 1, &window);
    SET(operation, kind->alpha, FLOAT, 1, &(float){1});
    SET(operation, kind->beta, FLOAT, 1, &(float){0});
    finished(gpu, operation);
    descriptor graph = clr_push_descriptor(gpu, CUDNN_BACKEND_OPERATIONGRAPH_DESCRIPTOR);
    SET(graph, CUDNN_ATTR_OPERATIONGRAPH_OPS, BACKEND_DESCRIPTOR, 1, &operation);
    SET(graph, CUDNN_ATTR_OPERATIONGRAPH_HANDLE, HANDLE, 1, &gpu->cudnn->handle);
    return CLR_CUDNN_AGREES(gpu, cudnnBackendFinalize, graph) ? graph : NULL;
}

/* Pushes an engine's configuration for each choice, best first, and returns how many of them are filled. */
static int rank_choices(clr_gpu *gpu, descriptor graph, cudnnBackendHeurMode_t mode, int *first)
{
    descriptor ranking = clr_push_descriptor(gpu, CUDNN_BACKEND_ENGINEHEUR_DESCRIPTOR);
    SET(ranking, CUDNN_ATTR_ENGINEHEUR_OPERATION_GRAPH, BACKEND_DESCRIPTOR, 1, &graph);
    SET(ranking, CUDNN_ATTR_ENGINEHEUR_MODE, HEUR_MODE, 1, &mode);
    int64_t most = 0, count = 0;
    if (CLR_CUDNN_AGREES(gpu, cudnnBackendFinalize, ranking))
        GET(ranking, CUDNN_ATTR_ENGINEHEUR_RESULTS, BACKEND_DESCRIPTOR, 0, &most, NULL);
    *first = gpu->cudnn->descriptor_count;
    for (int i = 0; i < most; i++)
        clr_push_descriptor(gpu, CUDNN_BACKEND_ENGINECFG_DESCRIPTOR);
    if (most > 0)
        GET(ranking, CUDNN_ATTR_ENGINEHEUR_RESULTS, BACKEND_DESCRIPTOR, most, &count,
            gpu->cudnn->descriptors + *first);
    return (int)CLR_MIN(count, most);
}

/* On floats, tensor cores mean TF32. Winograd's method and the FFT lose digits, most of all where what they
 * have transformed is rounded. */
static bool keeps_promises(clr_gpu *gpu, const clr_convolution *problem, descriptor choice)
{
    descriptor engine = clr_push_descriptor(gpu, CUDNN_BACKEND_ENGINE_DESCRIPTOR);
    cudnnBackendNumericalNote_t notes[MOST_NOTES];
    int64_t count = 0, index = 0;
    GET(choice, CUDNN_ATTR_ENGINECFG_ENGINE, BACKEND_DESCRIPTOR, 1, &count, &engine);
    GET(engine, CUDNN_ATTR_ENGINE_GLOBAL_INDEX, INT64, 1, &count, &index);
    if (clr_has_erratum(gpu, problem->result, index))
        return false;
    GET(engine, CUDNN_ATTR_ENGINE_NUMERICAL_NOTE, NUMERICAL_NOTE, MOST_NOTES, &count, notes);
    for (int i = 0; i < count; i++)
        if (notes[i] == CUDNN_NUMERICAL_NOTE_NONDETERMINISTIC ||
            notes[i] == CUDNN_NUMERICAL_NOTE_DOWN_CONVERT_INPUTS ||
            notes[i] == CUDNN_NUMERICAL_NOTE_REDUCED_PRECISION_REDUCTION ||
            notes[i] == CUDNN_NUMERICAL_NOTE_WINOGRAD || notes[i] == CUDNN_NUMERICAL_NOTE_FFT ||
            (notes[i] == CUDNN_NUMERICAL_NOTE_TENSOR_CORE && gpu->options.precision == CLR_SINGLE))
            return false;
    return true;
}

typedef struct {
    descriptor plan;
    void *tensors[CLR_TENSORS], *workspace;
} execution;

static execution prepare(clr_gpu *gpu, const clr_convolution_plan *plan, void *const *tensors)
{
    clr_gpu_reserve(gpu, &gpu->library_workspace, plan->workspace);
    return (execution){plan->plan,
                       {tensors[CLR_INPUTS], tensors[CLR_WEIGHT], tensors[CLR_OUTPUTS]},
                       plan->workspace ? gpu->library_workspace.memory : NULL};
}

/* Only a trial may be turned down. */
static bool execute(clr_gpu *gpu, execution e, bool is_trial)
{
    int mark = gpu->cudnn->descriptor_count;
    descriptor pack = clr_push_descriptor(gpu, CUDNN_BACKEND_VARIANT_PACK_DESCRIPTOR);
    SET(pack, CUDNN_ATTR_VARIANT_PACK_DATA_POINTERS, VOID_PTR, CLR_TENSORS, e.tensors);
    SET(pack, CUDNN_ATTR_VARIANT_PACK_UNIQUE_IDS, INT64, CLR_TENSORS, tensor_ids);
    SET(pack, CUDNN_ATTR_VARIANT_PACK_WORKSPACE, VOID_PTR, 1, &e.workspace);
    cudnnStatus_t status = clr_cudnn.cudnnBackendExecute(gpu->cudnn->handle, e.plan, finished(gpu, pack));
    if (!is_trial)
        clr_check_cudnn(gpu, "cudnnBackendExecute", status);
    bool ran = clr_cudnn_agrees(gpu, "cudnnBackendExecute", status);
    clr_pop_descriptors(gpu, mark);
    return ran;
}

static void issue(clr_gpu *gpu, const void *args)
{
    execution e;
    memcpy(&e, args, sizeof e);
    execute(gpu, e, false);
}

/* The trial writes the result that the command will write again. It also loads the algorithm's code, which a
 * capture would not allow. */
static bool try_choice(clr_gpu *gpu, descriptor choice, clr_convolution_plan *found, void *const *tensors,
                       size_t most_workspace)
{
    if (!keeps_promises(gpu, &found->problem, choice))
        return false;
    found->plan = clr_push_descriptor(gpu, CUDNN_BACKEND_EXECUTION_PLAN_DESCRIPTOR);
    SET(found->plan, CUDNN_ATTR_EXECUTION_PLAN_HANDLE, HANDLE, 1, &gpu->cudnn->handle);
    SET(found->plan, CUDNN_ATTR_EXECUTION_PLAN_ENGINE_CONFIG, BACKEND_DESCRIPTOR, 1, &choice);
    if (!CLR_CUDNN_AGREES(gpu, cudnnBackendFinalize, found->plan))
        return false;
    int64_t bytes = 0, count = 0;
    GET(found->plan, CUDNN_ATTR_EXECUTION_PLAN_WORKSPACE_SIZE, INT64, 1, &count, &bytes);
    found->workspace = (size_t)bytes;
    return found->workspace <= most_workspace && execute(gpu, prepare(gpu, found, tensors), true);
}

static clr_convolution_plan make_plan(clr_gpu *gpu, const clr_convolution *problem, void *const *tensors,
                                      size_t most_workspace)
{
    static const cudnnBackendHeurMode_t modes[] = {CUDNN_HEUR_MODE_INSTANT, CUDNN_HEUR_MODE_FALLBACK};
    clr_gpu_submit(&gpu->device); /* a trial comes after all earlier commands */
    clr_convolution_plan found = {*problem, NULL, 0};
    descriptor graph = describe_graph(gpu, problem);
    for (int m = 0; graph && m < CLR_COUNT(modes); m++) {
        int first = 0, count = rank_choices(gpu, graph, modes[m], &first),
            mark = gpu->cudnn->descriptor_count;
        for (int i = first; i < first + count; i++) {
            if (try_choice(gpu, gpu->cudnn->descriptors[i], &found, tensors, most_workspace))
                return found;
            clr_pop_descriptors(gpu, mark);
        }
    }
    fprintf(
        stderr,
        "clrun: GPU %d: cuDNN has no deterministic algorithm for a convolution from %d to %d channels, so a "
        "slow kernel computes it\n",
        gpu->options.index, problem->window.channels, problem->window.filters);
    return (clr_convolution_plan){*problem, NULL, 0};
}

bool clr_cudnn_convolve(clr_gpu *gpu, const clr_convolution *problem, void *const *tensors,
                        size_t most_workspace)
{
    clr_cudnn_state *state = clr_cudnn_of(gpu);
    int i = 0;
    while (i < state->convolution_count &&
           memcmp(&state->convolutions[i].problem, problem, sizeof *problem) != 0)
        i++;
    if (i == state->convolution_count) {
        CLR_RESERVE(gpu->context, state->convolutions, state->convolution_capacity, i + 1);
        state->convolutions[i] = make_plan(gpu, problem, tensors, most_workspace);
        state->convolution_count++;
    }
    if (!state->convolutions[i].plan)
        return false;
    execution e = prepare(gpu, &state->convolutions[i], tensors);
    CLR_ADD_CALL(gpu, issue, e);
    return true;
}
