/* The inputs that a stream gives: scaled by its first task, whatever the later ones hold. */
#include "config/sections.h"
#include "support/support.h"

#include <sys/mman.h>
#include <unistd.h>

enum { ROWS = 96, WIDTH = 3, CLASSES = 6 };

/* Every fourth example is a test example. NaN is a gap. */
static clr_dataset *table_of(clr_context *context, const float *values, bool standardized)
{
    int classes[ROWS];
    for (int i = 0; i < ROWS; i++)
        classes[i] = i * CLASSES / ROWS;
    clr_dataset *data = tiny_table(context, ROWS, WIDTH, classes, values);
    data->train = (clr_indices){CLR_NEW(context, int32_t, ROWS), 0};
    data->test = (clr_indices){CLR_NEW(context, int32_t, ROWS), 0};
    for (int i = 0; i < ROWS; i++) {
        clr_indices *part = i % 4 ? &data->train : &data->test;
        part->items[part->count++] = i;
    }
    data->standardized = standardized;
    clr_dataset_fill_gaps(context, data);
    clr_dataset_measure(context, data);
    return data;
}

static clr_feed *feed_of(clr_context *context, const clr_dataset *data, const char *scenario, int task)
{
    const clr_value *settings =
        clr_settings_of(context, &clr_built_ins, clr_format(context, "scenario: {%s}", scenario));
    clr_feed *feed = clr_feed_new(new_engine(context, 0),
                                  clr_stream_new(context, clr_value_get(settings, "scenario"), data, 3));
    feed->task = task;
    return feed;
}

static const float *inputs_of(clr_feed *feed, clr_indices examples)
{
    return values_of(clr_inputs(clr_batch_of(feed, 0, examples)));
}

static void no_other_example_changes_the_inputs_of_the_first_task(clr_context *context)
{
    static const char *const scenarios[] = {"tasks: 3",
                                            "tasks: 3, order: shuffled",
                                            "tasks: 3, blur: 1",
                                            "tasks: 3, imbalance: 4",
                                            "tasks: 3, recur: 0.5",
                                            "name: instances, tasks: 3",
                                            "name: permuted, examples: 20"};
    float values[ROWS * WIDTH], changed[ROWS * WIDTH];
    for (int i = 0; i < ROWS * WIDTH; i++)
        values[i] = i % 7 == 0 ? NAN : i % WIDTH == 2 ? 5 : (float)(i * i % 23);
    for (int i = 0; i < 2 * CLR_COUNT(scenarios); i++) {
        clr_feed *feed = feed_of(context, table_of(context, values, i % 2), scenarios[i / 2], 0);
        clr_indices first = feed->stream->tasks[0].own;
        for (int v = 0; v < ROWS * WIDTH; v++)
            changed[v] = 1000.0F * (float)v;
        for (const int32_t *e = first.items; e < first.items + first.count; e++)
            memcpy(changed + (ptrdiff_t)*e * WIDTH, values + (ptrdiff_t)*e * WIDTH, WIDTH * sizeof(float));
        clr_feed *other = feed_of(context, table_of(context, changed, i % 2), scenarios[i / 2], 0);
        assert_memory_equal(inputs_of(feed, first), inputs_of(other, first),
                            (size_t)first.count * WIDTH * sizeof(float));
    }
}

/* In the first task the columns are constant, empty and nearly constant. The second gives each -1 or 1 unit
 * more. */
static void a_column_that_only_later_tasks_vary_is_tame_in_any_units(clr_context *context)
{
    static const float units[] = {1e-12F, 1, 1e12F};
    for (int u = 0; u < CLR_COUNT(units); u++) {
        float values[ROWS][WIDTH];
        for (int i = 0; i < ROWS; i++) {
            float step = i % 4 == 1 ? -units[u] : i % 4 == 3 ? units[u] : 0;
            bool is_first = i < ROWS / 3;
            values[i][0] = 8 * units[u] + (is_first ? 0 : step);
            values[i][1] = is_first ? NAN : 8 * units[u] + step;
            values[i][2] = step * (is_first ? 1e-6F : 1);
        }
        const clr_dataset *data = table_of(context, *values, true);
        clr_indices later = {(int32_t[]){ROWS - 3, ROWS - 1}, 2};
        const float *before = inputs_of(feed_of(context, data, "tasks: 3", 0), later);
        const float *x = inputs_of(feed_of(context, data, "tasks: 3", 1), later);
        for (int f = 0; f < 2; f++) {
            assert_near(before[f], 0, 0);
            assert_near(x[f], -sqrt(1.5), 1e-4);
            assert_near(x[WIDTH + f], sqrt(1.5), 1e-4);
        }
        assert_near(x[2], -5 - log(1e6 * sqrt(1.5) - 4), 1e-3);
        assert_near(x[WIDTH + 2], -x[2], 1e-4);
    }
}

typedef struct {
    clr_context *context;
    const clr_dataset *data;
} loaded;

static void start_run(void *argument)
{
    const loaded *l = argument;
    feed_of(l->context, l->data, "tasks: 2", 0);
}

static void lost_digits_are_not_taken_from_a_file_that_has_changed(clr_context *context)
{
    const char text[] = "t,label\n1700000001,a\n1700000004,a\n1700000050,b\n1700000055,b\n";
    int file = memfd_create("table", 0);
    assert_int_equal(write(file, text, strlen(text)), strlen(text));
    const char *yaml = clr_format(context, "dataset: {name: csv, path: /proc/self/fd/%d}", file);
    loaded l = {context, dataset_of(context, clr_settings_of(context, &clr_built_ins, yaml))};
    start_run(&l);
    assert_int_equal(pwrite(file, "2", 1, strstr(text, "1,a") - text), 1);
    assert_fails_with(context, start_run, &l, "has changed since");
    close(file);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(no_other_example_changes_the_inputs_of_the_first_task),
        TEST(a_column_that_only_later_tasks_vary_is_tame_in_any_units),
        TEST(lost_digits_are_not_taken_from_a_file_that_has_changed),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
