#include "autograd/tracing.h"

#include <string.h>

enum { NOBODY = -1, SEVERAL = -2 };

struct clr_trace {
    const clr_tensor *weights;
    bool *used; /* [slices] */
    int examples;
    bool *seen; /* [examples] */
    bool is_quick;
};

void clr_trace_mixing(clr_trace *trace)
{
    trace->is_quick = false;
}

/* NULL where the trace ends. Only a weight's position may hold the weights, or what was derived from them. */
static int *owners_of(clr_trace *trace, clr_tensor *x)
{
    if (!x || !x->tracked)
        return NULL;
    const clr_tensor *source = x->flat.whole ? x->flat.whole : x;
    bool may_depend = source->node.backward && source->node.serial > trace->weights->node.serial;
    if (source == trace->weights || (may_depend && source != x))
        clr_trace_mixing(trace);
    if (!may_depend || !trace->is_quick)
        return NULL;
    if (!x->node.owners) {
        x->node.owners = CLR_HOST_SCRATCH(x->engine, int, x->rows);
        for (int row = 0; row < x->rows; row++)
            x->node.owners[row] = NOBODY;
    }
    return x->node.owners;
}

static int joint_owner(int a, int b)
{
    return a == NOBODY || a == b ? b : b == NOBODY ? a : SEVERAL;
}

static int owner_of_range(const clr_tensor *result, clr_row_range range)
{
    int owner = NOBODY;
    for (int i = 0; i < range.count; i++)
        owner = joint_owner(owner, result->node.owners[range.first + i]);
    return owner;
}

void clr_trace_range(clr_trace *trace, const clr_tensor *result, clr_row_range from, clr_tensor *x,
                     clr_row_range to)
{
    int *owners = owners_of(trace, x);
    if (!owners)
        return;
    int owner = owner_of_range(result, from);
    for (int row = to.first; row < to.first + to.count; row++)
        if ((owners[row] = joint_owner(owners[row], owner)) == SEVERAL)
            clr_trace_mixing(trace);
}

void clr_trace_groups(clr_trace *trace, const clr_tensor *result, clr_tensor *x, int groups)
{
    if (!x || !owners_of(trace, x))
        return;
    int from = result->rows / groups, to = x->rows / groups;
    for (int i = 0; i < groups; i++)
        clr_trace_range(trace, result, (clr_row_range){i * from, from}, x, (clr_row_range){i * to, to});
}

/* Whether each run of `length` rows holds all of one example's, or nobody's. */
static bool are_runs_apart(clr_trace *trace, const clr_tensor *result, int length)
{
    memset(trace->seen, 0, (size_t)trace->examples);
    for (int row = 0; row < result->rows; row += length) {
        int owner = owner_of_range(result, (clr_row_range){row, length});
        if (owner == SEVERAL || (owner != NOBODY && trace->seen[owner]))
            return false;
        if (owner != NOBODY)
            trace->seen[owner] = true;
    }
    return true;
}

/* The length of such runs, which is a multiple of `unit`; or 0. */
static int rows_per_example(clr_trace *trace, const clr_tensor *result, int unit)
{
    if (are_runs_apart(trace, result, unit))
        return unit;
    int runs = 0;
    for (int row = 0, last = NOBODY; row < result->rows; row++) {
        int owner = result->node.owners[row];
        runs += owner != NOBODY && owner != last;
        last = owner == NOBODY ? last : owner;
    }
    bool fits = runs > 0 && result->rows / unit % runs == 0;
    return fits && are_runs_apart(trace, result, result->rows / runs) ? result->rows / runs : 0;
}

void clr_trace_weight(clr_trace *trace, clr_tensor *result, clr_tensor *weight, int unit)
{
    if (!weight || !weight->tracked || weight->flat.whole != trace->weights) {
        clr_trace_groups(trace, result, weight, 1);
        return;
    }
    result->node.rows_per_example = rows_per_example(trace, result, unit);
    if (trace->used[weight->flat.slice] || !result->node.rows_per_example) /* sizes do not add up */
        clr_trace_mixing(trace);
    trace->used[weight->flat.slice] = true;
}

static int common_divisor(int a, int b)
{
    return b ? common_divisor(b, a % b) : a;
}

void clr_trace_rows(clr_trace *trace, clr_tensor *result)
{
    for (int i = 0; i < CLR_COUNT(result->node.inputs); i++) {
        clr_tensor *x = result->node.inputs[i];
        if (x)
            clr_trace_groups(trace, result, x, common_divisor(result->rows, x->rows));
    }
}

void clr_trace_layer(clr_trace *trace, clr_tensor *result)
{
    clr_trace_groups(trace, result, result->node.inputs[0], result->rows);
    clr_trace_weight(trace, result, result->node.inputs[1], 1);
    clr_trace_weight(trace, result, result->node.inputs[2], 1);
}

bool clr_trace_examples(clr_tensor *result, const clr_tensor *weights, int examples)
{
    if (!weights->flat.layout || result->rows % examples != 0)
        return false;
    clr_mark mark = clr_mark_scratch(result->engine);
    clr_trace trace = {weights, clr_host_scratch(result, (size_t)weights->flat.layout->count), examples,
                       clr_host_scratch(result, (size_t)examples), true};
    int *owners = owners_of(&trace, result);
    for (int row = 0; owners && row < result->rows; row++)
        owners[row] = row / (result->rows / examples);
    for (clr_tensor *node = result; node; node = node->node.previous) {
        if (node->node.owners && !node->node.trace)
            clr_trace_mixing(&trace);
        if (node->node.owners && trace.is_quick)
            node->node.trace(&trace, node);
        node->node.owners = NULL;
    }
    clr_rewind(result->engine, mark);
    return trace.is_quick;
}
