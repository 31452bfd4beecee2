/* cuDNN's graph interface, for graphs of one convolution. It is stricter than cuDNN in one way: it has
 * engines only for dense tensors with channels last. test_real_cudnn.c compares the two. */
#include "standin/libraries.h"

#include <stdlib.h>
#include <string.h>

#define KIND(name) CUDNN_BACKEND_##name##_DESCRIPTOR
#define OPERATION(name) KIND(OPERATION_CONVOLUTION_##name)
#define OF_OPERATION(name, part) CUDNN_ATTR_OPERATION_CONVOLUTION_##name##_##part
#define NOTE(name) (1 << CUDNN_NUMERICAL_NOTE_##name)

/* A descriptor keeps its attributes in this order. */
enum { TYPE, SIZES, STEPS, ID, ALIGNMENT };
enum { COMPUTE_TYPE, MODE, AXES, BEFORE, AFTER, DILATIONS, STRIDES };
enum { WINDOW = STANDIN_TENSORS, ALPHA, BETA };
enum { SOURCE, CHOICE }; /* of a graph, a ranking and a plan */
enum { POINTERS, IDS, WORKSPACE };
enum { MOST_ATTRIBUTES = 7 };
enum { CODE_BYTES = 1 << 20 }; /* must be free when a plan first runs */

typedef struct {
    cudnnBackendAttributeName_t name;
    cudnnBackendAttributeType_t type;
    int most;
} attribute;

#define ONE(name, type)                         \
    {                                           \
        CUDNN_ATTR_##name, CUDNN_TYPE_##type, 1 \
    }
#define SOME(name, type)                                    \
    {                                                       \
        CUDNN_ATTR_##name, CUDNN_TYPE_##type, CUDNN_DIM_MAX \
    }
#define PART(name, part)                                           \
    {                                                              \
        OF_OPERATION(name, part), CUDNN_TYPE_BACKEND_DESCRIPTOR, 1 \
    }
#define FACTOR(name, part)                            \
    {                                                 \
        OF_OPERATION(name, part), CUDNN_TYPE_FLOAT, 1 \
    }
#define PARTS(name, x, w, y)                                                                     \
    {                                                                                            \
        PART(name, x), PART(name, w), PART(name, y), PART(name, CONV_DESC), FACTOR(name, ALPHA), \
            FACTOR(name, BETA)                                                                   \
    }

/* All must be set. */
static const attribute attributes[][MOST_ATTRIBUTES] = {
    [KIND(TENSOR)] = {ONE(TENSOR_DATA_TYPE, DATA_TYPE), SOME(TENSOR_DIMENSIONS, INT64),
                      SOME(TENSOR_STRIDES, INT64), ONE(TENSOR_UNIQUE_ID, INT64),
                      ONE(TENSOR_BYTE_ALIGNMENT, INT64)},
    [KIND(CONVOLUTION)] = {ONE(CONVOLUTION_COMP_TYPE, DATA_TYPE),
                           ONE(CONVOLUTION_CONV_MODE, CONVOLUTION_MODE), ONE(CONVOLUTION_SPATIAL_DIMS, INT64),
                           SOME(CONVOLUTION_PRE_PADDINGS, INT64), SOME(CONVOLUTION_POST_PADDINGS, INT64),
                           SOME(CONVOLUTION_DILATIONS, INT64), SOME(CONVOLUTION_FILTER_STRIDES, INT64)},
    [OPERATION(FORWARD)] = PARTS(FORWARD, X, W, Y),
    [OPERATION(BACKWARD_DATA)] = PARTS(BWD_DATA, DX, W, DY),
    [OPERATION(BACKWARD_FILTER)] = PARTS(BWD_FILTER, X, DW, DY),
    [KIND(OPERATIONGRAPH)] = {ONE(OPERATIONGRAPH_OPS, BACKEND_DESCRIPTOR),
                              ONE(OPERATIONGRAPH_HANDLE, HANDLE)},
    [KIND(ENGINEHEUR)] = {ONE(ENGINEHEUR_OPERATION_GRAPH, BACKEND_DESCRIPTOR),
                          ONE(ENGINEHEUR_MODE, HEUR_MODE)},
    [KIND(EXECUTION_PLAN)] = {ONE(EXECUTION_PLAN_ENGINE_CONFIG, BACKEND_DESCRIPTOR),
                              ONE(EXECUTION_PLAN_HANDLE, HANDLE)},
    [KIND(VARIANT_PACK)] = {SOME(VARIANT_PACK_DATA_POINTERS, VOID_PTR), SOME(VARIANT_PACK_UNIQUE_IDS, INT64),
                            ONE(VARIANT_PACK_WORKSPACE, VOID_PTR)}};

/* Best first, as cuDNN ranks them: with no regard for what its caller can accept. */
static const struct engine {
    int notes;
    enum { TAKES_ALL, NO_PLAN, NO_GROUPS, NO_DILATION, AS_LAST_RESORT, FAULTY } limit;
    size_t workspace;
    int64_t index; /* of those that are FAULTY */
} engines[] = {{NOTE(TENSOR_CORE) | NOTE(DOWN_CONVERT_INPUTS), TAKES_ALL, 0, 0},
               {NOTE(NONDETERMINISTIC), TAKES_ALL, 0, 0},
               {NOTE(REDUCED_PRECISION_REDUCTION), TAKES_ALL, 0, 0},
               {NOTE(FFT), TAKES_ALL, 0, 0},
               {NOTE(WINOGRAD) | NOTE(WINOGRAD_TILE_6x6), TAKES_ALL, 0, 0},
               {0, TAKES_ALL, (size_t)1 << 40, 0},
               {0, NO_PLAN, 0, 0},
               {0, FAULTY, 0, 23},
               {0, FAULTY, 0, 5},
               {NOTE(TENSOR_CORE), NO_GROUPS, 3000, 0},
               {0, NO_DILATION, 1000, 0},
               {NOTE(STRICT_NAN_PROP), AS_LAST_RESORT, 0, 0}};

typedef struct node {
    cudnnBackendDescriptorType_t type;
    bool is_final, has_run;
    struct value {
        int count;
        union {
            int64_t at[CUDNN_DIM_MAX];
            void *pointers[CUDNN_DIM_MAX];
            const struct node *part;
            int choice;
            float real;
        };
    } values[MOST_ATTRIBUTES];
    const struct node *operation; /* cuDNN does not promise to copy it, so it must stay alive */
    standin_convolution problem;  /* of an operation */
    const struct engine *engine;
} node;

cudnnStatus_t cudnnBackendCreateDescriptor(cudnnBackendDescriptorType_t descriptorType,
                                           cudnnBackendDescriptor_t *descriptor)
{
    STANDIN_ENTER_CUDNN();
    REQUIRE((int)descriptorType < CLR_COUNT(attributes), NOT_SUPPORTED);
    node *d = *descriptor = calloc(1, sizeof *d);
    d->type = descriptorType;
    standin.resources++;
    return CUDNN_STATUS_SUCCESS;
}

cudnnStatus_t cudnnBackendDestroyDescriptor(cudnnBackendDescriptor_t descriptor)
{
    free(descriptor);
    standin.resources--;
    return standin_cudnn_call();
}

cudnnStatus_t cudnnBackendSetAttribute(cudnnBackendDescriptor_t descriptor,
                                       cudnnBackendAttributeName_t attributeName,
                                       cudnnBackendAttributeType_t attributeType, int64_t elementCount,
                                       const void *arrayOfElements)
{
    STANDIN_ENTER_CUDNN();
    node *d = descriptor;
    REQUIRE(!d->is_final, NOT_INITIALIZED);
    const attribute *known = attributes[d->type];
    int i = 0;
    while (i < MOST_ATTRIBUTES && known[i].name != attributeName)
        i++;
    REQUIRE(i < MOST_ATTRIBUTES && known[i].type == attributeType, BAD_PARAM);
    REQUIRE(elementCount >= 1 && elementCount <= known[i].most && arrayOfElements, BAD_PARAM);
    bool is_wide = attributeType == CUDNN_TYPE_INT64 || attributeType == CUDNN_TYPE_VOID_PTR ||
                   attributeType == CUDNN_TYPE_HANDLE || attributeType == CUDNN_TYPE_BACKEND_DESCRIPTOR;
    memcpy(d->values[i].at, arrayOfElements, (size_t)elementCount * (is_wide ? 8 : 4));
    REQUIRE(attributeType != CUDNN_TYPE_BACKEND_DESCRIPTOR || d->values[i].part->is_final, BAD_PARAM);
    d->values[i].count = (int)elementCount;
    return CUDNN_STATUS_SUCCESS;
}

static bool all_from(const struct value *v, int64_t least)
{
    for (int i = 0; i < v->count; i++)
        if (v->at[i] < least)
            return false;
    return true;
}

static cudnnStatus_t check_tensor(const struct value *v)
{
    int64_t size = v[TYPE].choice == CUDNN_DATA_BFLOAT16 ? 2 : 4;
    REQUIRE(v[SIZES].count == v[STEPS].count && all_from(&v[SIZES], 1) && all_from(&v[STEPS], 0), BAD_PARAM);
    REQUIRE(*v[ALIGNMENT].at > 0 && *v[ALIGNMENT].at % size == 0, BAD_PARAM);
    return CUDNN_STATUS_SUCCESS;
}

static cudnnStatus_t check_window(const struct value *v)
{
    for (int i = BEFORE; i <= STRIDES; i++)
        REQUIRE(v[i].count == *v[AXES].at && all_from(&v[i], i >= DILATIONS), BAD_PARAM);
    return CUDNN_STATUS_SUCCESS;
}

static bool has_channels_last(const struct value *tensor)
{
    int64_t step = tensor[SIZES].at[1];
    bool is_dense = tensor[STEPS].at[1] == 1;
    for (int i = tensor[SIZES].count - 1; i >= 2; step *= tensor[SIZES].at[i--])
        is_dense &= tensor[STEPS].at[i] == step;
    return is_dense && tensor[STEPS].at[0] == step;
}

static cudnnStatus_t read_operation(node *d)
{
    for (int i = 0; i <= WINDOW; i++)
        REQUIRE(d->values[i].part->type == (i == WINDOW ? KIND(CONVOLUTION) : KIND(TENSOR)), BAD_PARAM);
    const struct value *window = d->values[WINDOW].part->values, *first = d->values[STANDIN_X].part->values;
    const int64_t *sizes[STANDIN_TENSORS];
    int axes = (int)*window[AXES].at;
    REQUIRE((axes == 2 || axes == 3) && window[COMPUTE_TYPE].choice == CUDNN_DATA_FLOAT, NOT_SUPPORTED);
    REQUIRE(first[TYPE].choice == CUDNN_DATA_FLOAT || first[TYPE].choice == CUDNN_DATA_BFLOAT16,
            NOT_SUPPORTED);
    for (int t = 0; t < STANDIN_TENSORS; t++) {
        const struct value *tensor = d->values[t].part->values;
        REQUIRE(tensor[SIZES].count == axes + 2, BAD_PARAM);
        REQUIRE(*tensor[ID].at != *d->values[(t + 1) % STANDIN_TENSORS].part->values[ID].at, BAD_PARAM);
        REQUIRE(tensor[TYPE].choice == first[TYPE].choice && has_channels_last(tensor), NOT_SUPPORTED);
        sizes[t] = tensor[SIZES].at;
    }
    const int64_t *x = sizes[STANDIN_X], *w = sizes[STANDIN_W], *y = sizes[STANDIN_Y];
    REQUIRE(x[0] == y[0] && w[0] == y[1] && x[1] % w[1] == 0 && w[0] % (x[1] / w[1]) == 0, BAD_PARAM);
    d->problem =
        (standin_convolution){.result = d->type == OPERATION(FORWARD)         ? STANDIN_Y
                                        : d->type == OPERATION(BACKWARD_DATA) ? STANDIN_X
                                                                              : STANDIN_W,
                              .examples = (int)x[0],
                              .window = {{{1, 1, 1, 1, 0, 1}}, (int)x[1], (int)y[1], (int)(x[1] / w[1])},
                              .is_bf16 = first[TYPE].choice == CUDNN_DATA_BFLOAT16,
                              .is_flipped = window[MODE].choice == CUDNN_CONVOLUTION,
                              .alpha = d->values[ALPHA].real,
                              .beta = d->values[BETA].real};
    for (int i = 0; i < axes; i++) {
        int64_t room = x[2 + i] + window[BEFORE].at[i] + window[AFTER].at[i] -
                       ((w[2 + i] - 1) * window[DILATIONS].at[i] + 1);
        REQUIRE(room >= 0 && y[2 + i] == room / window[STRIDES].at[i] + 1, BAD_PARAM);
        d->problem.window.axes[CLR_AXES - axes + i] = (clr_window_axis){(int)x[2 + i],
                                                                        (int)y[2 + i],
                                                                        (int)w[2 + i],
                                                                        (int)window[STRIDES].at[i],
                                                                        (int)window[BEFORE].at[i],
                                                                        (int)window[DILATIONS].at[i]};
    }
    d->operation = d;
    return CUDNN_STATUS_SUCCESS;
}

static cudnnStatus_t check(node *d)
{
    const struct value *v = d->values;
    switch (d->type) {
    case KIND(TENSOR):
        return check_tensor(v);
    case KIND(CONVOLUTION):
        return check_window(v);
    case KIND(VARIANT_PACK):
        REQUIRE(v[POINTERS].count == v[IDS].count, BAD_PARAM);
        return CUDNN_STATUS_SUCCESS;
    case KIND(EXECUTION_PLAN):
        if (standin_is_capturing())
            standin_violate("a plan is made during a capture");
        REQUIRE(v[SOURCE].part->type == KIND(ENGINECFG), BAD_PARAM);
        d->engine = v[SOURCE].part->engine;
        REQUIRE(d->engine->limit != NO_PLAN, NOT_SUPPORTED);
        break;
    case KIND(OPERATIONGRAPH):
        REQUIRE(v[SOURCE].part->operation == v[SOURCE].part, BAD_PARAM);
        break;
    case KIND(ENGINEHEUR):
        REQUIRE(v[SOURCE].part->type == KIND(OPERATIONGRAPH), BAD_PARAM);
        break;
    default:
        REQUIRE(attributes[d->type]->most > 0, NOT_SUPPORTED);
        return read_operation(d);
    }
    d->operation = v[SOURCE].part->operation;
    return CUDNN_STATUS_SUCCESS;
}

cudnnStatus_t cudnnBackendFinalize(cudnnBackendDescriptor_t descriptor)
{
    STANDIN_ENTER_CUDNN();
    node *d = descriptor;
    for (int i = 0; i < MOST_ATTRIBUTES; i++)
        REQUIRE(d->values[i].count > 0 || attributes[d->type][i].most == 0, BAD_PARAM);
    cudnnStatus_t status = check(d);
    d->is_final = status == CUDNN_STATUS_SUCCESS;
    return status;
}

static cudnnStatus_t hand_over(node *to, cudnnBackendDescriptorType_t type, const node *from,
                               const struct engine *engine)
{
    REQUIRE(to && to->type == type, BAD_PARAM);
    *to = (node){.type = type, .is_final = true, .operation = from->operation, .engine = engine};
    return CUDNN_STATUS_SUCCESS;
}

/* Two engines are offered only where they are known to go wrong. */
static bool goes_wrong(const struct engine *e, const standin_convolution *c)
{
    size_t version = cudnnGetVersion();
    if (e->index == 5)
        return c->result == STANDIN_Y && version == 92301;
    return c->window.axes[0].in > 1 &&
           (c->result == STANDIN_X || (c->result == STANDIN_Y && version >= 90800 && version < 91500));
}

/* As with cuDNN, the count that it tells beforehand is too high. */
static cudnnStatus_t rank(const node *ranking, int64_t room, int64_t *count, node **choices)
{
    bool is_fallback = ranking->values[CHOICE].choice == CUDNN_HEUR_MODE_FALLBACK;
    *count = room ? 0 : CLR_COUNT(engines) + 1;
    for (const struct engine *e = engines; e < engines + CLR_COUNT(engines) && *count < room; e++) {
        if (standin.lacks_engines || (e->limit == AS_LAST_RESORT) != is_fallback ||
            (e->limit == FAULTY && !goes_wrong(e, &ranking->operation->problem)) ||
            (e->limit == NO_GROUPS && ranking->operation->problem.window.groups > 1))
            continue;
        REQUIRE(hand_over(choices[(*count)++], KIND(ENGINECFG), ranking, e) == CUDNN_STATUS_SUCCESS,
                BAD_PARAM);
    }
    return CUDNN_STATUS_SUCCESS;
}

cudnnStatus_t cudnnBackendGetAttribute(cudnnBackendDescriptor_t descriptor,
                                       cudnnBackendAttributeName_t attributeName,
                                       cudnnBackendAttributeType_t attributeType,
                                       int64_t requestedElementCount, int64_t *elementCount,
                                       void *arrayOfElements)
{
    STANDIN_ENTER_CUDNN();
    const node *d = descriptor;
    REQUIRE(d->is_final, NOT_INITIALIZED);
#define ASKS_FOR(kind, name, of_type)                                        \
    (d->type == KIND(kind) && attributeName == CUDNN_ATTR_##kind##_##name && \
     attributeType == CUDNN_TYPE_##of_type)
    if (ASKS_FOR(ENGINEHEUR, RESULTS, BACKEND_DESCRIPTOR))
        return rank(d, requestedElementCount, elementCount, arrayOfElements);
    REQUIRE(requestedElementCount >= 1, BAD_PARAM);
    *elementCount = 1;
    if (ASKS_FOR(ENGINECFG, ENGINE, BACKEND_DESCRIPTOR))
        return hand_over(*(node **)arrayOfElements, KIND(ENGINE), d, d->engine);
    if (ASKS_FOR(EXECUTION_PLAN, WORKSPACE_SIZE, INT64)) {
        *(int64_t *)arrayOfElements = (int64_t)d->engine->workspace;
        return CUDNN_STATUS_SUCCESS;
    }
    if (ASKS_FOR(ENGINE, GLOBAL_INDEX, INT64)) {
        *(int64_t *)arrayOfElements = d->engine->index;
        return CUDNN_STATUS_SUCCESS;
    }
    REQUIRE(ASKS_FOR(ENGINE, NUMERICAL_NOTE, NUMERICAL_NOTE), BAD_PARAM);
    *elementCount = 0;
    for (cudnnBackendNumericalNote_t note = 0;
         note < CUDNN_NUMERICAL_NOTE_TYPE_COUNT && *elementCount < requestedElementCount; note++)
        if (d->engine->notes & 1 << note)
            ((cudnnBackendNumericalNote_t *)arrayOfElements)[(*elementCount)++] = note;
    return CUDNN_STATUS_SUCCESS;
}

/* A GPU would fault, or give wrong values, where these are violations. */
static cudnnStatus_t place_tensors(standin_convolution *c, const node *plan, const struct value *pack)
{
    static const char *const names[] = {"x", "w", "y"};
    c->workspace = *pack[WORKSPACE].pointers;
    c->workspace_bytes = plan->engine->workspace;
    standin_region regions[] = {[STANDIN_TENSORS] = {"workspace", c->workspace, c->workspace_bytes, true}};
    for (int t = 0; t < STANDIN_TENSORS; t++) {
        const struct value *tensor = plan->operation->values[t].part->values;
        for (int i = 0; i < pack[IDS].count; i++)
            c->tensors[t] = pack[IDS].at[i] == *tensor[ID].at ? pack[POINTERS].pointers[i] : c->tensors[t];
        REQUIRE(c->tensors[t], BAD_PARAM);
        if ((uintptr_t)c->tensors[t] % (size_t)*tensor[ALIGNMENT].at != 0)
            standin_violate("a convolution's %s is less aligned than its descriptor says", names[t]);
        regions[t] = (standin_region){names[t], c->tensors[t], standin_values_in(c, t) * (c->is_bf16 ? 2 : 4),
                                      t == c->result};
    }
    if ((uintptr_t)c->workspace % 16 != 0)
        standin_violate("a convolution's workspace is misaligned");
    standin_check_regions("a convolution", regions, CLR_COUNT(regions));
    return CUDNN_STATUS_SUCCESS;
}

cudnnStatus_t cudnnBackendExecute(cudnnHandle_t handle, cudnnBackendDescriptor_t executionPlan,
                                  cudnnBackendDescriptor_t variantPack)
{
    node *plan = executionPlan, *pack = variantPack;
    REQUIRE(plan->type == KIND(EXECUTION_PLAN) && pack->type == KIND(VARIANT_PACK), BAD_PARAM);
    REQUIRE(plan->is_final && pack->is_final, BAD_PARAM);
    standin_convolution c = plan->operation->problem;
    int notes = plan->engine->notes;
    REQUIRE(place_tensors(&c, plan, pack->values) == CUDNN_STATUS_SUCCESS, BAD_PARAM);
    if (notes & (NOTE(NONDETERMINISTIC) | NOTE(REDUCED_PRECISION_REDUCTION) | NOTE(FFT) | NOTE(WINOGRAD)))
        standin_violate("a convolution's engine is not deterministic, or loses digits in its sums");
    if (plan->engine->limit == FAULTY)
        standin_violate("a convolution's engine has a known fault");
    if (standin_is_capturing() && !plan->has_run)
        standin_violate("a plan first runs during a capture, and may load its code there");
    STANDIN_ENTER_CUDNN();
    for (int i = 0; i < CLR_AXES; i++)
        REQUIRE(plan->engine->limit != NO_DILATION || c.window.axes[i].dilation == 1, NOT_SUPPORTED);
    REQUIRE(plan->has_run || standin.memory - standin.allocated >= CODE_BYTES, EXECUTION_FAILED);
    c.precision = !(notes & NOTE(TENSOR_CORE))                     ? CLR_SINGLE
                  : c.is_bf16 || notes & NOTE(DOWN_CONVERT_INPUTS) ? CLR_BF16
                                                                   : CLR_TF32;
    plan->has_run = true;
    standin.convolutions[c.precision]++;
    return standin_enqueue_call(handle->stream, standin_convolve, &c, sizeof c) == cudaSuccess
               ? CUDNN_STATUS_SUCCESS
               : standin_refuse(CUDNN_STATUS_EXECUTION_FAILED, standin.violation);
}
