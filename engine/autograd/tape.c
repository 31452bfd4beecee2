/* Reverse-mode differentiation, first order. Gradients are scratch memory stamped with their pass, so the
 * tape can be walked any number of times and nothing has to be cleared in between. */
#include "autograd/tensor.h"

#include <string.h>

clr_tensor *clr_record(clr_tensor *result, clr_backward_rule *backward, clr_tensor *x, clr_tensor *y,
                       clr_tensor *z)
{
    if (!x->tracked && !(y && y->tracked) && !(z && z->tracked))
        return result;
    result->tracked = true;
    result->node.backward = backward;
    result->node.inputs[0] = x;
    result->node.inputs[1] = y;
    result->node.inputs[2] = z;
    result->node.previous = result->engine->tape;
    result->engine->tape = result;
    return result;
}

clr_tensor *clr_record_traced(clr_tensor *result, clr_backward_rule *backward, clr_trace_rule *trace,
                              clr_tensor *x, clr_tensor *y, clr_tensor *z)
{
    result->node.trace = trace;
    return clr_record(result, backward, x, y, z);
}

void clr_save(clr_tensor *result, const void *values, size_t bytes)
{
    result->node.saved = memcpy(CLR_HOST_SCRATCH(result->engine, char, bytes), values, bytes);
}

static bool is_outside_replay(const clr_tensor *x)
{
    return x->node.serial < x->engine->first_replayed;
}

/* What the running rule made itself may be rewound by it, and so shares no room. */
static bool shares_rooms(const clr_tensor *x)
{
    const clr_gradient_rooms *all = &x->engine->gradients;
    return all->running && all->pass == x->engine->pass && x->node.serial <= all->running->node.serial;
}

static float *take_room(const clr_tensor *holder, int size)
{
    clr_gradient_rooms *all = &holder->engine->gradients;
    if (!shares_rooms(holder) || !holder->node.backward)
        return CLR_DEVICE_SCRATCH(holder->engine, float, size);
    struct clr_gradient_room *vacant = NULL;
    for (struct clr_gradient_room *room = all->rooms; room < all->rooms + all->count; room++) {
        if (!room->holder && room->size == size) {
            room->holder = holder;
            return room->memory;
        }
        vacant = vacant || room->holder ? vacant : room;
    }
    float *memory = CLR_DEVICE_SCRATCH(holder->engine, float, size);
    if (all->count < CLR_COUNT(all->rooms))
        vacant = &all->rooms[all->count++];
    if (vacant)
        *vacant = (struct clr_gradient_room){memory, size, holder};
    return memory;
}

float *clr_room_for_gradient(const clr_tensor *result, const clr_tensor *x)
{
    return take_room(result, clr_size(x));
}

void clr_hold_gradient(const clr_tensor *y)
{
    clr_gradient_rooms *all = &y->engine->gradients;
    for (int i = 0; i < all->count; i++)
        if (all->rooms[i].memory == y->node.gradient)
            all->rooms[i] = all->rooms[--all->count];
}

/* Gives `x` a gradient in this pass. Says whether it had one already. */
static bool join_pass(clr_tensor *x)
{
    clr_engine *engine = x->engine;
    if (x->node.pass == engine->pass)
        return true;
    x->node.pass = engine->pass;
    bool outer = is_outside_replay(x);
    x->node.gradient = outer ? clr_arena_take(&engine->outer_device, (size_t)clr_size(x) * sizeof(float))
                             : take_room(x, clr_size(x));
    if (x->flat.layout) {
        size_t slices = (size_t)x->flat.layout->count;
        x->flat.factored = NULL;
        x->flat.written =
            memset(clr_arena_take(outer ? &engine->outer_host : &engine->host_scratch, slices), 0, slices);
    }
    return false;
}

static void zero_slices_without(clr_engine *engine, const clr_layout *layout, const bool *flags, float *data)
{
    for (int first = 0, last; first < layout->count; first = last + 1) {
        for (last = first; last < layout->count && !flags[last];)
            last++;
        int from = layout->slices[first].offset;
        if (last > first)
            clr_fill(engine, data + from,
                     (last < layout->count ? layout->slices[last].offset : layout->size) - from, 0);
    }
}

clr_gradient_slot clr_slot_of(clr_tensor *x)
{
    clr_tensor *whole = x->flat.whole;
    if (whole) {
        join_pass(whole);
        clr_gradient_slot slot = {whole->node.gradient + whole->flat.layout->slices[x->flat.slice].offset,
                                  whole->flat.written[x->flat.slice]};
        if (slot.accumulate)
            clr_write_out(whole, x->flat.slice);
        whole->flat.written[x->flat.slice] = true;
        return slot;
    }
    bool accumulate = join_pass(x);
    if (x->flat.layout) {
        clr_write_out(x, CLR_ALL_SLICES);
        if (accumulate)
            zero_slices_without(x->engine, x->flat.layout, x->flat.written, x->node.gradient);
        memset(x->flat.written, true, (unsigned)x->flat.layout->count);
    }
    return (clr_gradient_slot){x->node.gradient, accumulate};
}

float *clr_zeroed_slot_of(clr_tensor *x)
{
    clr_gradient_slot slot = clr_slot_of(x);
    if (!slot.accumulate)
        clr_fill(x->engine, slot.data, clr_size(x), 0);
    return slot.data;
}

void clr_hand_gradient(clr_tensor *x, float *values)
{
    if (x->node.pass == x->engine->pass || x->flat.whole || x->flat.layout || is_outside_replay(x)) {
        clr_unbroadcast(clr_tensor_over(x->engine, values, x->rows, x->cols), x);
        return;
    }
    x->node.pass = x->engine->pass;
    x->node.gradient = values;
    clr_gradient_rooms *all = &x->engine->gradients;
    for (int i = 0; i < all->count && shares_rooms(x); i++)
        if (all->rooms[i].memory == values)
            all->rooms[i].holder = x;
}

void clr_continue_backward(clr_tensor *newest, const clr_tensor *stop)
{
    if (!newest)
        return;
    clr_engine *engine = newest->engine;
    clr_gradient_rooms *all = &engine->gradients, outer = *all; /* this may be a replay, within a rule */
    all->pass = engine->pass;
    all->count = 0;
    for (clr_tensor *node = newest; node && node != stop; node = node->node.previous) {
        if (node->node.pass != engine->pass || !node->node.backward)
            continue;
        if (node->flat.layout) /* weights derived by ops, of which layers may have used only some slices */
            zero_slices_without(engine, node->flat.layout, node->flat.written, node->node.gradient);
        all->running = node;
        node->node.backward(node);
        for (int i = 0; i < all->count; i++)
            if (all->rooms[i].holder == node)
                all->rooms[i].holder = NULL;
    }
    *all = outer;
}

void clr_backward(clr_tensor *scalar, const clr_tensor *x)
{
    clr_engine *engine = scalar->engine;
    clr_require_fit(clr_size(scalar) == 1, "clr_gradient", scalar, NULL);
    engine->pass++;
    clr_fill(engine, clr_slot_of(scalar).data, 1, 1);
    /* Nothing older than x can depend on it. A slice is as old as its weights. */
    clr_continue_backward(scalar, x && x->flat.whole ? x->flat.whole : x);
}

/* An op on the whole row has written their gradients too. */
static void pass_over_frozen(const clr_layout *layout, bool *written)
{
    for (bool *next = written; (next = memchr(next, true, (size_t)(written + layout->count - next))); next++)
        *next = !layout->slices[next - written].is_frozen;
}

clr_tensor *clr_found_gradient(clr_tensor *x)
{
    if (x->flat.whole)
        return clr_tensor_over(x->engine, clr_zeroed_slot_of(x), x->rows, x->cols);
    if (!join_pass(x) && !x->flat.layout)
        clr_fill(x->engine, x->node.gradient, clr_size(x), 0);
    if (x->flat.layout && x->flat.original == x)
        pass_over_frozen(x->flat.layout, x->flat.written);
    clr_tensor *gradient = clr_shaped_like(clr_tensor_over(x->engine, x->node.gradient, x->rows, x->cols), x);
    gradient->flat.layout = x->flat.layout;
    gradient->flat.reached = x->flat.written;
    gradient->flat.factored = x->flat.factored;
    x->flat.factored = NULL;
    return gradient;
}

static clr_tensor *partial_gradient(clr_tensor *scalar, clr_tensor *x)
{
    if (!x->tracked)
        clr_fail(x->engine->context, CLR_FAILED,
                 "clr_gradient: no gradient flows to a detached or constant tensor");
    clr_backward(scalar, x);
    return clr_found_gradient(x);
}

clr_tensor *clr_gradient_for_update(clr_tensor *scalar, clr_tensor *weights, bool results_may_change)
{
    clr_engine *engine = scalar->engine;
    /* A GPU is quicker with one update of all weights than with one for each layer. */
    engine->factored_pass = engine->device->remote ? 0 : engine->pass + 1;
    engine->factored_weights = weights;
    engine->results_may_change = results_may_change;
    return partial_gradient(scalar, weights);
}

void clr_complete_gradient(clr_tensor *gradient)
{
    clr_write_out(gradient, CLR_ALL_SLICES);
    if (gradient->flat.layout)
        zero_slices_without(gradient->engine, gradient->flat.layout, gradient->flat.reached, gradient->data);
}

clr_tensor *clr_gradient(clr_tensor *scalar, clr_tensor *x)
{
    CLR_REQUIRE_TENSORS(scalar, x);
    clr_tensor *gradient = partial_gradient(scalar, x);
    clr_complete_gradient(gradient);
    return gradient;
}
