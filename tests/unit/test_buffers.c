#include "base/random.h"
#include "config/sections.h"
#include "support/support.h"

/* A buffer over 8,000 examples of 20 classes: example i has the class i / 400 and the feature i. */
enum { CLASSES = 20, CLASS_SIZE = 400, EXAMPLES = CLASSES * CLASS_SIZE };

static clr_tensor *inputs_as_features(void *owner, const clr_batch *batch)
{
    (void)owner;
    return clr_inputs(batch);
}

static clr_feed *new_feed(clr_context *context, int tasks)
{
    int classes[EXAMPLES];
    for (int i = 0; i < EXAMPLES; i++)
        classes[i] = i / CLASS_SIZE;
    const clr_value *settings = clr_settings_of(
        context, &clr_built_ins, clr_format(context, "scenario: {name: permuted, tasks: %d}", tasks));
    return clr_feed_new(new_engine(context, 0),
                        clr_stream_new(context, clr_value_get(settings, "scenario"),
                                       tiny_dataset(context, EXAMPLES, classes, NULL), 0));
}

static clr_buffer *buffer_on(clr_feed *feed, const char *options, const clr_selector *selector)
{
    clr_context *context = feed->engine->context;
    const clr_registry *registry = registry_with(context, selector ? &selector->component : NULL);
    const clr_value *settings = clr_settings_of(
        context, registry, clr_format(context, "strategy: {name: replay, buffer: {%s}}", options));
    feed->task = -1;
    return clr_buffer_new(feed, "test", clr_value_get(clr_value_get(settings, "strategy"), "buffer"),
                          clr_registry_family(registry, "selector"),
                          (clr_feature_source){inputs_as_features, NULL});
}

static clr_buffer *new_buffer(clr_context *context, const char *options)
{
    return buffer_on(new_feed(context, 4), options, NULL);
}

/* The next task brings counts[c] examples of each class c. */
#define OFFER(buffer, ...) offer(buffer, (const int[CLASSES]){__VA_ARGS__})
static void offer(clr_buffer *buffer, const int *counts)
{
    clr_mark mark = clr_mark_scratch(buffer->feed->engine);
    int task = ++buffer->feed->task;
    clr_batch *batch = clr_batch_new(buffer->feed, EXAMPLES);
    batch->rows = 0;
    for (int c = 0; c < CLASSES; c++)
        for (int i = 0; i < counts[c]; i++)
            batch->examples[batch->rows++] = (clr_example){c * CLASS_SIZE + i, task};
    clr_buffer_begin_task(buffer);
    clr_buffer_update(buffer, batch);
    clr_rewind(buffer->feed->engine, mark);
}

static const char *sizes_of(clr_buffer *buffer)
{
    const char *text = "";
    for (int g = 0; g < buffer->group_count; g++)
        text = clr_format(buffer->context, "%s%s%s:%d", text, g ? " " : "", buffer->groups[g].label,
                          buffer->groups[g].count);
    return text;
}

static const char *members_of(clr_buffer *buffer, int group)
{
    const clr_batch *batch = clr_buffer_group(buffer, group);
    const char *text = "";
    for (int i = 0; i < batch->rows; i++)
        text = clr_format(buffer->context, "%s%s%d", text, i ? " " : "", batch->examples[i].index);
    return text;
}

static void quotas_share_the_size(clr_context *context)
{
    clr_buffer *buffer = new_buffer(context, "size: 5, group_by: class");
    OFFER(buffer, 9, 9, 9, 9, 9, 9, 9, 9, 9, 9);
    assert_string_equal(sizes_of(buffer), "0:1 1:1 2:1 3:1 4:1");

    buffer = new_buffer(context, "size: 100, group_by: task");
    OFFER(buffer, 60);
    assert_string_equal(sizes_of(buffer), "1:60");
    OFFER(buffer, 60);
    assert_string_equal(sizes_of(buffer), "1:50 2:50");
    OFFER(buffer, 60);
    assert_string_equal(sizes_of(buffer), "1:34 2:33 3:33");

    buffer = new_buffer(context, "size: 20, group_by: class");
    OFFER(buffer, 3);
    OFFER(buffer, 0, 100);
    assert_string_equal(sizes_of(buffer), "0:3 1:17");

    buffer = new_buffer(context, "size: 10, group_by: task, quota: fixed");
    for (int task = 0; task < 3; task++)
        OFFER(buffer, 60);
    assert_string_equal(sizes_of(buffer), "1:3 2:3 3:2");

    buffer = new_buffer(context, "size: 9, group_by: task_class");
    OFFER(buffer, 5, 5);
    OFFER(buffer, 0, 5);
    assert_string_equal(sizes_of(buffer), "1/0:3 1/1:3 2/1:3");

    buffer = new_buffer(context, "size: 7, group_by: none");
    OFFER(buffer, 5, 5);
    assert_string_equal(sizes_of(buffer), "all:7");
    assert_int_equal(clr_buffer_bytes(buffer), 7 * (4 + 4));

    buffer = new_buffer(context, "size: 0");
    OFFER(buffer, 5);
    assert_int_equal(clr_buffer_sample(buffer, 3)->rows + clr_buffer_groups(buffer), 0);
}

/* The plain rule: deal the places one at a time, in the groups' order, to those that can use one. */
static void deal_places(int size, const int *available, int groups, int *quotas)
{
    memset(quotas, 0, (size_t)groups * sizeof *quotas);
    for (int round = 0, left = size; round < size; round++) {
        for (int g = 0; g < groups && left > 0; g++) {
            left -= quotas[g] < available[g];
            quotas[g] += quotas[g] < available[g];
        }
    }
}

static void check_cells(clr_buffer *buffer)
{
    bool used[64] = {false};
    int total = 0;
    for (int g = 0; g < buffer->group_count; g++) {
        for (int i = 0; i < buffer->groups[g].count; i++, total++) {
            int cell = buffer->groups[g].members[i];
            assert_in_range(cell, 0, buffer->count - 1);
            assert_false(used[cell]);
            used[cell] = true;
            assert_int_equal(buffer->cells[cell].index / CLASS_SIZE, buffer->groups[g].key);
        }
    }
    assert_int_equal(total, buffer->count);
}

static void random_streams_agree_with_the_plain_rule(clr_context *context)
{
    static const char *const selectors[] = {"reservoir", "random", "fifo", "herding", "closest"};
    clr_random random = clr_random_stream(0, "streams", 0);
    clr_feed *feed = new_feed(context, 12);
    for (int trial = 0; trial < 100; trial++) {
        int size = 1 + (int)clr_random_below(&random, 60);
        clr_buffer *buffer = buffer_on(
            feed, clr_format(context, "size: %d, group_by: class, select: %s", size, selectors[trial % 5]),
            NULL);
        int position_of[CLASSES] = {0}, history[CLASSES] = {0}, quotas[CLASSES], groups = 0;
        for (int task = 0; task < 12; task++) {
            int counts[CLASSES] = {0};
            for (int c = 0; c < CLASSES; c++) {
                if (clr_random_below(&random, 8))
                    continue;
                counts[c] = 1 + (int)clr_random_below(&random, 12);
                position_of[c] = position_of[c] ? position_of[c] : ++groups;
                history[position_of[c] - 1] += counts[c];
            }
            offer(buffer, counts);
            deal_places(size, history, groups, quotas);
            assert_int_equal(buffer->group_count, CLR_MIN(groups, size));
            for (int g = 0; g < buffer->group_count; g++)
                assert_int_equal(buffer->groups[g].count, quotas[g]);
            check_cells(buffer);
        }
    }
}

static double mean_kept_from_first_task(clr_context *context, const char *options, bool then_cut)
{
    clr_feed *feed = new_feed(context, 4);
    double mean = 0;
    for (feed->engine->seed = 0; feed->engine->seed < 1000; feed->engine->seed++) {
        clr_buffer *buffer = buffer_on(feed, options, NULL);
        OFFER(buffer, 100);
        OFFER(buffer, 100);
        if (then_cut)
            OFFER(buffer, 0, 100);
        for (int i = 0; i < buffer->groups[0].count; i++)
            mean += (buffer->cells[buffer->groups[0].members[i]].task == 0) / 1000.0;
    }
    return mean;
}

static void reservoir_is_uniform_over_history_and_random_over_what_is_at_hand(clr_context *context)
{
    assert_near(mean_kept_from_first_task(context, "size: 10, group_by: class, select: reservoir", false), 5,
                0.2);
    assert_near(mean_kept_from_first_task(context, "size: 10, group_by: class, select: reservoir", true), 2.5,
                0.15);
    assert_near(mean_kept_from_first_task(context, "size: 10, group_by: class, select: random", false),
                10 * 10 / 110.0, 0.1);
    assert_near(mean_kept_from_first_task(context, "size: 200, group_by: class, select: random", true), 50,
                0.5);
}

static void offer_features(clr_buffer *buffer, int count, const int32_t *features)
{
    clr_buffer_update(
        buffer, clr_batch_of(buffer->feed, ++buffer->feed->task, (clr_indices){(int32_t *)features, count}));
}

static void selectors_rank_as_defined(clr_context *context)
{
    static const char *const cases[][2] = {
        {"select: herding, size: 20", "3 2 1 9 0"},
        {"select: herding, size: 2", "3 2"},
        {"select: closest, size: 4", "3 2 1 0"},
        {"select: fifo, size: 3", "9 3 2"},
        {"select: herding, size: 2, unit_features: true", "1 2"}, /* the features are 0, 1, 1, 1, 1 */
    };
    for (int i = 0; i < CLR_COUNT(cases); i++) {
        clr_buffer *buffer = new_buffer(context, cases[i][0]);
        offer_features(buffer, 5, (int32_t[]){0, 1, 2, 3, 9});
        assert_string_equal(members_of(buffer, 0), cases[i][1]);
    }
}

static void a_cut_keeps_a_prefix_and_fifo_keeps_the_newest(clr_context *context)
{
    clr_buffer *buffer = new_buffer(context, "select: fifo, size: 5, group_by: class");
    offer_features(buffer, 4, (int32_t[]){0, 1, 2, 3});
    offer_features(buffer, 2, (int32_t[]){7, 8});
    assert_string_equal(members_of(buffer, 0), "8 7 3 2 1");
    OFFER(buffer, 0, 9);
    assert_string_equal(members_of(buffer, 0), "8 7 3");
}

static int calls_for_class[CLASSES];

static void count_call(clr_selection *selection)
{
    calls_for_class[(int)values_of(clr_candidate_features(selection))[0] / CLASS_SIZE]++;
}

static void each_group_is_selected_at_most_once(clr_context *context)
{
    static const clr_selector counting = {{.family = "selector", .name = "counting"}, count_call};
    clr_buffer *buffer =
        buffer_on(new_feed(context, 4), "size: 30, group_by: class, select: counting", &counting);
    OFFER(buffer, 50, 50);
    memset(calls_for_class, 0, sizeof calls_for_class);
    OFFER(buffer, 0, 50, 50); /* untouched, recurring, new */
    assert_memory_equal(calls_for_class, ((int[]){0, 1, 1}), 3 * sizeof(int));
    assert_string_equal(sizes_of(buffer), "0:10 1:10 2:10");
    for (int g = 0; g < 3; g++)
        assert_int_equal(buffer->groups[g].resizes, 1);
    assert_int_equal(buffer->updates, 1);
    OFFER(buffer, 0, 0, 5);
    assert_int_equal(buffer->resized.count, 1);
}

static void choose_twice(clr_selection *selection)
{
    clr_rank_candidates(selection, (int[]){1, 1});
}

static void offer_five(void *buffer)
{
    OFFER(buffer, 5);
}

static void a_selector_cannot_keep_an_example_twice(clr_context *context)
{
    static const clr_selector faulty = {{.family = "selector", .name = "faulty"}, choose_twice};
    assert_fails_with(context, offer_five,
                      buffer_on(new_feed(context, 4), "size: 2, select: faulty", &faulty),
                      "the selector faulty chose candidate 1 twice");
}

/* Adds each class's examples over 1,000 draws to `tally`. */
static void tally_draws(clr_buffer *buffer, int count, int *tally)
{
    for (int draw = 0; draw < 1000; draw++) {
        const clr_batch *batch = clr_buffer_sample(buffer, count);
        assert_int_equal(batch->rows, CLR_MIN(count, buffer->count));
        for (int i = 0; i < batch->rows; i++) {
            tally[batch->examples[i].index / CLASS_SIZE]++;
            for (int j = 0; j < i; j++)
                assert_int_not_equal(batch->examples[i].index, batch->examples[j].index);
        }
    }
}

static void balanced_draws_are_even_over_groups(clr_context *context)
{
    clr_buffer *buffer = new_buffer(context, "group_by: class, sample: balanced");
    OFFER(buffer, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 20, 30, 40, 50, 60, 70, 80, 90, 100, 200);
    int tally[CLASSES] = {0};
    tally_draws(buffer, 8, tally);
    for (int c = 0; c < CLASSES; c++)
        assert_near(tally[c], 400, 80);
    assert_int_equal(buffer->replayed, 8000);

    buffer = new_buffer(context, "group_by: class, sample: balanced");
    OFFER(buffer, 2, 30, 30);
    memset(tally, 0, sizeof tally);
    tally_draws(buffer, 20, tally);
    assert_memory_equal(tally, ((int[]){2000, 9000, 9000}), 3 * sizeof(int));
    tally_draws(buffer, 100, tally);
}

static void uniform_draws_are_even_over_examples(clr_context *context)
{
    clr_buffer *buffer = new_buffer(context, "group_by: class");
    OFFER(buffer, 1, 9, 30);
    int tally[CLASSES] = {0};
    tally_draws(buffer, 10, tally);
    assert_near(tally[0], 250, 50);
    assert_near(tally[1], 2250, 150);
    tally_draws(buffer, 100, tally);
}

static void columns_stay_with_their_examples(clr_context *context)
{
    clr_buffer *buffer = new_buffer(context, "size: 23, group_by: class, select: reservoir");
    clr_random random = clr_random_stream(0, "offers", 0);
    buffer->feed->task = 0;
    for (int step = 0; step < 200; step++) {
        clr_batch *batch = clr_batch_new(buffer->feed, 4);
        for (int i = 0; i < 4; i++)
            batch->examples[i] = (clr_example){(int32_t)clr_random_below(&random, 1 + 10 * step), 0};
        clr_batch_add_column(batch, "twice", clr_scale(clr_inputs(batch), 2));
        clr_buffer_update(buffer, batch);
        const clr_batch *drawn = clr_buffer_sample(buffer, 10);
        const float *column = values_of(clr_column(drawn, "twice"));
        for (int i = 0; i < drawn->rows; i++)
            assert_near(column[i], 2 * drawn->examples[i].index, 0);
    }
    assert_int_equal(clr_buffer_bytes(buffer), 23 * (4 + 4 + 4));
}

/* Each example's feature is its index, and its column `name` must be that times `factor`. */
static void assert_column(const clr_batch *batch, const char *name, double factor)
{
    assert_int_equal(clr_rows(clr_column(batch, name)), batch->rows);
    const float *column = values_of(clr_column(batch, name));
    for (int i = 0; i < batch->rows; i++)
        assert_near(column[i], factor * batch->examples[i].index, 0);
}

static void write_multiple(const clr_batch *batch, const char *name, double factor)
{
    clr_write_column(batch, name, clr_scale(clr_inputs(batch), factor));
}

static void columns_and_cells_follow_examples_into_other_batches(clr_context *context)
{
    clr_buffer *buffer = new_buffer(context, "size: 12, group_by: class");
    OFFER(buffer, 9, 9, 9);
    const clr_batch *bare = clr_buffer_examples(buffer);
    write_multiple(bare, "x", 3);
    const clr_batch *all = clr_buffer_examples(buffer), *some = clr_buffer_sample(buffer, 5);
    const clr_batch *none = clr_batch_slice(bare, 0, 0);
    const clr_batch *made[] = {clr_batch_slice(all, 3, 4),
                               clr_batch_take(all, (int[]){7, 0, 7}, 3),
                               clr_batch_sample(all, 5),
                               clr_batch_top(all, clr_inputs(all), 4),
                               clr_batch_leaders(all),
                               clr_batch_without(all, some),
                               clr_batch_concat(some, clr_batch_slice(all, 2, 3)),
                               clr_batch_concat(none, clr_batch_concat(some, none)),
                               clr_batch_weigh(some, 0.5, all, 0.5),
                               clr_batch_view(some, 1),
                               clr_batch_plain(some)};
    for (int i = 0; i < CLR_COUNT(made); i++) {
        assert_column(made[i], "x", 3);
        write_multiple(all, "y", 0);
        write_multiple(made[i], "y", 5);
        const clr_batch *now = clr_buffer_examples(buffer), *others = clr_batch_without(now, made[i]);
        assert_column(clr_batch_without(now, others), "y", 5);
        if (others->rows > 0)
            assert_column(others, "y", 0);
    }
    assert_false(clr_has_column(bare, "x"));
    assert_false(clr_has_column(clr_batch_concat(all, bare), "x"));
}

static void an_example_that_is_written_twice_gets_its_last_row(clr_context *context)
{
    clr_buffer *buffer = new_buffer(context, "size: 2");
    OFFER(buffer, 2);
    clr_write_column(clr_batch_take(clr_buffer_examples(buffer), (int[]){1, 0, 1}, 3), "x",
                     tensor_of(buffer->feed->engine, 3, 1, (float[]){4, 5, 6}));
    assert_all_near(values_of(clr_column(clr_buffer_examples(buffer), "x")), ((float[]){5, 6}), 2, 0);
}

static void newcomers_hold_zeros_and_a_stale_batch_passes_over_their_cells(clr_context *context)
{
    clr_buffer *buffer = new_buffer(context, "size: 4, group_by: none, select: fifo");
    offer_features(buffer, 4, (int32_t[]){1, 2, 3, 4});
    const clr_batch *stale = clr_buffer_group(buffer, 0);
    write_multiple(stale, "x", 1);
    offer_features(buffer, 2, (int32_t[]){5, 1});
    assert_string_equal(members_of(buffer, 0), "1 5 4 3");
    assert_all_near(values_of(clr_column(clr_buffer_group(buffer, 0), "x")), ((float[]){0, 0, 4, 3}), 4, 0);
    write_multiple(stale, "x", 2);
    assert_all_near(values_of(clr_column(clr_buffer_group(buffer, 0), "x")), ((float[]){0, 0, 8, 6}), 4, 0);
}

static void written_columns_are_saved_and_need_no_offer_after_loading(clr_context *context)
{
    clr_buffer *buffer = new_buffer(context, "size: 6"), *loaded = new_buffer(context, "size: 6");
    OFFER(buffer, 9);
    write_multiple(clr_buffer_examples(buffer), "x", 3);
    clr_archive saved = {.context = context};
    clr_buffer_archive(buffer, &saved);
    loaded->feed->task = 0;
    clr_buffer_archive(
        loaded, &(clr_archive){.context = context, .loading = true, .bytes = saved.bytes, .size = saved.at});
    OFFER(loaded, 0, 9);
    assert_column(clr_buffer_group(loaded, 0), "x", 3);
    assert_column(clr_buffer_group(loaded, 1), "x", 0);
}

#define SCORER_FIELDS(OPTION, STATE) OPTION(real, factor, 1, "")
CLR_DECLARE_SELECTOR(SCORER_FIELDS);

/* Scores the new candidates one at a time, doubles their offered column, and keeps the highest scores. */
static void score_newcomers(clr_selection *selection)
{
    const clr_batch *candidates = clr_candidates(selection);
    clr_swap_candidates(selection, 0, selection->count - 1);
    clr_scope *scope = clr_scope_begin(clr_column(candidates, "offered"));
    for (int i = selection->stored; i < selection->count; i++) {
        const clr_batch *one = clr_batch_slice(candidates, i, 1);
        write_multiple(one, "score", selection->options->factor);
        clr_write_column(one, "offered", clr_scale(clr_column(one, "offered"), 2));
        clr_scope_clear(scope);
    }
    clr_rank_candidates(selection, clr_descending_order(clr_column(clr_candidates(selection), "score")));
}

CLR_SELECTOR(scorer, .select = score_newcomers);

static void a_selector_keeps_a_score_with_each_example(clr_context *context)
{
    clr_buffer *buffer =
        buffer_on(new_feed(context, 4), "size: 4, group_by: class, select: {name: scorer, factor: -2}",
                  &clr_selector_scorer);
    buffer->feed->task = 0;
    int32_t offers[][4] = {{7, 409, 3, 402}, {405, 1, 9, 8}, {2, 403, 6, 401}};
    for (int i = 0; i < CLR_COUNT(offers); i++) {
        clr_batch *batch = clr_batch_of(buffer->feed, 0, (clr_indices){offers[i], 4});
        clr_batch_add_column(batch, "offered", clr_inputs(batch));
        clr_buffer_update(buffer, batch);
        assert_column(batch, "offered", 1);
        assert_column(clr_buffer_examples(buffer), "score", -2);
        assert_column(clr_buffer_examples(buffer), "offered", 2);
    }
    assert_string_equal(members_of(buffer, 0), "1 2");
    assert_string_equal(members_of(buffer, 1), "401 402");
}

static void a_full_buffer_stops_growing_however_long_the_stream(clr_context *context)
{
    clr_buffer *buffer = buffer_on(new_feed(context, 10000), "size: 50, group_by: task", NULL);
    int group_capacity = 0;
    for (int task = 0; task < 10000; task++) {
        OFFER(buffer, 1);
        assert_int_equal(buffer->changing.count, 1);
        group_capacity = task == 100 ? buffer->group_capacity : group_capacity;
    }
    assert_int_equal(buffer->group_count, 50);
    assert_int_equal(buffer->heap.count, 50);
    assert_int_equal(buffer->group_capacity, group_capacity);
}

static void fifo_in_steps_leaves_the_stored_members_where_they_are(clr_context *context)
{
    enum { SIZE = 500 };
    clr_buffer *buffer = new_buffer(context, "size: 500, select: fifo, group_by: none, update: step");
    clr_batch *batch = clr_batch_new(buffer->feed, 7);
    buffer->feed->task = 0;
    int moved = 0, offered = 0;
    for (int step = 0; step < 1000; step++) {
        batch->rows = 1 + step % 7;
        for (int i = 0; i < batch->rows; i++)
            batch->examples[i] = (clr_example){offered++, 0};
        uintptr_t before = step ? (uintptr_t)buffer->groups[0].members : 0;
        clr_buffer_update(buffer, batch);
        const clr_group *g = &buffer->groups[0];
        moved += step == 0 || (uintptr_t)(g->members + batch->rows) != before ? g->count : 0;
        assert_int_equal(g->count, CLR_MIN(offered, SIZE));
        for (int i = 0; i < g->count; i++)
            assert_int_equal(buffer->cells[g->members[i]].index, offered - 1 - i);
    }
    assert_in_range(moved, 1, 2 * offered);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(quotas_share_the_size),
        TEST(random_streams_agree_with_the_plain_rule),
        TEST(reservoir_is_uniform_over_history_and_random_over_what_is_at_hand),
        TEST(selectors_rank_as_defined),
        TEST(a_cut_keeps_a_prefix_and_fifo_keeps_the_newest),
        TEST(fifo_in_steps_leaves_the_stored_members_where_they_are),
        TEST(each_group_is_selected_at_most_once),
        TEST(a_selector_cannot_keep_an_example_twice),
        TEST(balanced_draws_are_even_over_groups),
        TEST(uniform_draws_are_even_over_examples),
        TEST(columns_stay_with_their_examples),
        TEST(columns_and_cells_follow_examples_into_other_batches),
        TEST(an_example_that_is_written_twice_gets_its_last_row),
        TEST(newcomers_hold_zeros_and_a_stale_batch_passes_over_their_cells),
        TEST(written_columns_are_saved_and_need_no_offer_after_loading),
        TEST(a_selector_keeps_a_score_with_each_example),
        TEST(a_full_buffer_stops_growing_however_long_the_stream),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
