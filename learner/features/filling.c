/* Getting a batch's rows: reading them, computing those that are missing, or waiting for another process.
 *
 * On the CPU an example's bits do not depend on the others in its pass, so any may be computed together.
 * Elsewhere they may depend on the pass's size and on their place in it, so every group has the full size,
 * and each example has a fixed seat. The host then waits once for a round of several groups. */
#include "features/store.h"

#include "base/clock.h"

#include <stdlib.h>
#include <string.h>

/* After this long without a row, whoever has claimed them is taken to be suspended. */
#define PATIENT_SECONDS 60.0

enum { ROWS_OF_A_ROUND = 1024 }; /* few enough that a stop is soon heard, and little is lost with them */

typedef struct {
    clr_example example;
    float *values;  /* where its row goes, or NULL if it only fills a seat */
    int turn, seat; /* those of one turn have different seats */
    int place;      /* among the rows of its round */
    bool is_done;
} request;

typedef struct {
    clr_feature_store *store;
    clr_tensor *weights;
    const clr_stream *stream;
    bool has_seats;
    request *requests;
    int count;
    request **round;                  /* claimed, and yet to be computed */
    int claimed, groups, most_groups; /* in it */
    float *spare;                     /* a row */
    double timed_at, served_at;
} filling;

clr_tensor *clr_compute_rows(clr_feature_store *store, clr_tensor *weights, const clr_batch *batch)
{
    const clr_learner *learner = store->cache->learner;
    double flops = learner->engine->flops;
    clr_tensor *rows =
        store->is_settled
            ? clr_uncached_features(learner, weights, batch)
            : clr_run_backbone(clr_pass_new(learner->network, weights, CLR_EVALUATION, batch->rows),
                               clr_plain_inputs(batch));
    if (store->row_flops == 0)
        store->row_flops = floor((learner->engine->flops - flops) / batch->rows);
    learner->engine->flops = flops;
    return rows;
}

static void report(filling *f, bool is_busy)
{
    double now = clr_seconds();
    f->store->seconds += now - f->timed_at;
    f->timed_at = now;
    clr_report_features(f->store->cache, is_busy);
}

static void keep(const filling *f, const request *r, const float *values)
{
    int64_t row = clr_row_of(f->stream, r->example);
    int error = clr_write_feature_row(f->store->file, row, values);
    if (error) {
        clr_do_without_disk(f->store, strerror(error));
        clr_write_feature_row(f->store->file, row, values);
    }
    if (r->values)
        memcpy(r->values, values, (size_t)f->store->width * sizeof *values);
}

/* The places are staged, so that every group is the same work for a GPU. */
static clr_tensor *compute_groups(const filling *f, const clr_batch *batch)
{
    clr_engine *engine = f->store->cache->learner->engine;
    if (f->groups == 1)
        return clr_compute_rows(f->store, f->weights, batch);
    int group = f->store->group;
    clr_tensor *all = clr_scratch_tensor(engine, batch->rows, f->store->width);
    int32_t *places = CLR_HOST_SCRATCH(engine, int32_t, group);
    for (int first = 0; first < batch->rows; first += group) {
        clr_mark mark = clr_mark_scratch(engine);
        const clr_tensor *rows = clr_compute_rows(f->store, f->weights, clr_batch_slice(batch, first, group));
        for (int i = 0; i < group; i++)
            places[i] = first + i;
        CLR_LAUNCH(engine, move_rows, {group, all->cols, 0}, .x = rows->data,
                   .to = clr_stage(engine, places, (size_t)group * sizeof *places), .out = all->data);
        clr_rewind(engine, mark);
    }
    return all;
}

static void compute_round(filling *f)
{
    if (f->claimed == 0)
        return;
    const clr_learner *learner = f->store->cache->learner;
    clr_mark mark = clr_mark_scratch(learner->engine);
    clr_batch *batch = clr_batch_new(learner->feed, f->has_seats ? f->groups * f->store->group : f->claimed);
    for (int i = 0; i < batch->rows; i++)
        batch->examples[i] = f->round[0]->example;
    for (int i = 0; i < f->claimed; i++)
        batch->examples[f->round[i]->place] = f->round[i]->example;
    const float *values = clr_host_values(compute_groups(f, batch));
    clr_require_same_files(learner->engine->context,
                           f->stream->data); /* or other runs would read wrong rows */
    for (int i = 0; i < f->claimed; i++) {
        keep(f, f->round[i], values + (ptrdiff_t)f->round[i]->place * f->store->width);
        f->round[i]->is_done = true;
    }
    clr_release_feature_rows(f->store->file);
    clr_rewind(learner->engine, mark);
    f->claimed = f->groups = 0;
    report(f, true);
    clr_pause(learner);
}

static bool read_request(const filling *f, request *r)
{
    return r->is_done = clr_read_feature_row(f->store->file, clr_row_of(f->stream, r->example),
                                             r->values ? r->values : f->spare);
}

static bool is_in_round(const filling *f, int64_t row)
{
    for (int i = 0; i < f->claimed; i++)
        if (clr_row_of(f->stream, f->round[i]->example) == row)
            return true;
    return false;
}

static bool starts_group(const filling *f, const request *r)
{
    return f->has_seats ? f->claimed == 0 || f->round[f->claimed - 1]->turn != r->turn
                        : f->claimed % f->store->group == 0;
}

static void join_round(filling *f, request *r)
{
    f->groups += starts_group(f, r);
    r->place = f->has_seats ? (f->groups - 1) * f->store->group + r->seat : f->claimed;
    f->round[f->claimed++] = r;
}

/* Leaves the requests whose rows another process is computing. A row is read again once it is claimed, as
 * its last claimant may just have written it. */
static void serve_requests(filling *f)
{
    bool overrides = clr_seconds() - f->served_at > PATIENT_SECONDS;
    for (request *r = f->requests; r < f->requests + f->count; r++) {
        if (f->groups == f->most_groups && starts_group(f, r))
            compute_round(f);
        int64_t row = clr_row_of(f->stream, r->example);
        if (!is_in_round(f, row) && !read_request(f, r) &&
            (clr_claim_feature_row(f->store->file, row) || overrides) && !read_request(f, r))
            join_round(f, r);
    }
    compute_round(f);
    clr_release_feature_rows(f->store->file);
    int left = 0;
    for (int i = 0; i < f->count; i++)
        if (!f->requests[i].is_done && f->requests[i].values)
            f->requests[left++] = f->requests[i];
    f->count = left;
}

static bool has_index(clr_indices list, int index)
{
    for (int i = 0; i < list.count; i++)
        if (list.items[i] == index)
            return true;
    return false;
}

clr_indices clr_set_in_hand(const clr_learner *learner, clr_example example)
{
    const clr_stream *stream = learner->feed->stream;
    bool is_current = example.task == learner->feed->task;
    if (stream->is_open && !is_current)
        return (clr_indices){0};
    const clr_stream_task *task = &stream->tasks[example.task];
    return has_index(task->test, example.index)       ? task->test
           : is_current || learner->stack.trains_once ? task->train
                                                      : (clr_indices){0};
}

/* Seats that would stay empty go to the rest of the set in hand. */
static void add_neighbours(filling *f)
{
    const clr_learner *learner = f->store->cache->learner;
    clr_example first = f->requests[0].example;
    clr_indices set = clr_set_in_hand(learner, first);
    if (!clr_takes_rows(f->store->file) || set.count == 0)
        return;
    request *all = CLR_HOST_SCRATCH(learner->engine, request, f->count + set.count);
    uint8_t *marks = CLR_HOST_SCRATCH(learner->engine, uint8_t, f->stream->data->count);
    clr_read_feature_marks(f->store->file, clr_row_of(f->stream, (clr_example){0, first.task}),
                           f->stream->data->count, marks);
    f->requests = memcpy(all, f->requests, (size_t)f->count * sizeof *all);
    for (int i = 0; i < f->count; i++)
        marks[all[i].example.index] = 1;
    for (int i = 0; i < set.count; i++)
        if (!marks[set.items[i]])
            all[f->count++] = (request){.example = {set.items[i], first.task}};
}

static int by_turn(const void *a, const void *b)
{
    return ((const request *)a)->turn - ((const request *)b)->turn;
}

static int by_label_then_index(const void *a, const void *b, void *labels)
{
    int32_t i = *(const int32_t *)a, j = *(const int32_t *)b;
    int difference = ((const int32_t *)labels)[i] - ((const int32_t *)labels)[j];
    return difference ? difference : i - j;
}

/* The examples take the seats in turn, class by class, so that a task's classes fill them evenly. */
static int32_t *rank_examples(clr_context *context, const clr_dataset *data)
{
    int32_t *ranks = CLR_NEW(context, int32_t, data->count), *order = CLR_NEW(context, int32_t, data->count);
    for (int i = 0; i < data->count; i++)
        order[i] = i;
    qsort_r(order, (size_t)data->count, sizeof *order, by_label_then_index, data->labels);
    for (int i = 0; i < data->count; i++)
        ranks[order[i]] = i;
    clr_free(order);
    return ranks;
}

static void give_seats(filling *f)
{
    clr_feature_cache *cache = f->store->cache;
    if (!cache->ranks)
        cache->ranks = rank_examples(cache->context, f->stream->data);
    int *turns = clr_host_scratch(f->weights, (size_t)f->store->group * sizeof *turns);
    for (request *r = f->requests; r < f->requests + f->count; r++) {
        r->seat = cache->ranks[r->example.index] % f->store->group;
        r->turn = turns[r->seat]++;
    }
    qsort(f->requests, (size_t)f->count, sizeof *f->requests, by_turn);
}

static void fill(filling *f)
{
    const clr_learner *learner = f->store->cache->learner;
    int rows = f->has_seats ? CLR_MIN(ROWS_OF_A_ROUND, clr_rows_on_host(f->store)) : 0;
    f->most_groups = CLR_MAX(1, rows / f->store->group);
    f->round = CLR_HOST_SCRATCH(learner->engine, request *, f->most_groups * f->store->group);
    f->spare = CLR_HOST_SCRATCH(learner->engine, float, f->store->width);
    f->timed_at = f->served_at = clr_seconds();
    report(f, true);
    if (f->has_seats) {
        add_neighbours(f);
        give_seats(f);
    }
    while (f->count > 0) {
        int before = f->count;
        serve_requests(f);
        if (f->count < before) {
            f->served_at = clr_seconds();
            continue;
        }
        nanosleep(&(struct timespec){.tv_nsec = 5000000}, NULL);
        report(f, true);
        clr_pause(learner);
    }
}

const float *clr_fetch_rows(clr_feature_store *store, clr_tensor *weights, const clr_batch *batch)
{
    const clr_learner *learner = store->cache->learner;
    clr_engine *engine = learner->engine;
    float *values = CLR_HOST_SCRATCH(engine, float, (size_t)batch->rows *(size_t)store->width);
    filling f = {store, weights, learner->feed->stream, engine->device->remote,
                 .requests = CLR_HOST_SCRATCH(engine, request, batch->rows)};
    for (ptrdiff_t i = 0; i < batch->rows; i++) {
        f.requests[f.count] = (request){.example = batch->examples[i], .values = values + i * store->width};
        f.count += !read_request(&f, &f.requests[f.count]);
    }
    if (f.count > 0)
        fill(&f);
    return values;
}
