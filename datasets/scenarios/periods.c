/* Each task is a stretch of time, or of rows. */
#include "scenarios/stream.h"
#include "table_form.h"

#include <time.h>

#define FIELDS(OPTION, STATE)                                                                           \
    OPTION(text, every, month,                                                                          \
           "the length of a task: a day, week, month, quarter or year of dataset.time, or a number of " \
           "rows")                                                                                      \
    CLR_SETTING_OPTION(OPTION, domain)
CLR_STRUCT(periods, FIELDS);
static CLR_TABLE(periods_options, periods, FIELDS);

enum { DAY, WEEK, MONTH, QUARTER, YEAR, ROWS };
enum { FEWEST_ROWS = 2, MOST_PERIODS = 1000000 };

typedef struct {
    clr_context *context;
    const clr_value *every;
    const clr_dataset *data;
    int unit, rows_each;  /* the second is 0 unless the unit is ROWS */
    const char *spelling; /* of times that are numbers */
    int32_t *periods;     /* [examples]: a number that rises with time; only the training rows' for ROWS */
    clr_indices rows;     /* the training part, before any is held out, by period and in order */
    clr_indices *lists;   /* each task's stretch of those */
    int count, capacity, joined;
} cutting;

static void read_every(cutting *c)
{
    static const char *units[] = {"day", "week", "month", "quarter", "year"};
    clr_names names = {.items = units, .count = CLR_COUNT(units)};
    char *end = NULL;
    double rows = strtod(c->every->text, &end);
    c->unit = clr_names_find(names, c->every->text);
    if (c->unit >= 0)
        return;
    if (*end || !(rows >= FEWEST_ROWS && rows <= CLR_MOST_EXAMPLES) || rows != floor(rows))
        CLR_REJECT(
            c->context, c->every,
            "must be day, week, month, quarter, year, or a whole number of rows from %d to %d, and is '%s'",
            FEWEST_ROWS, CLR_MOST_EXAMPLES, c->every->text);
    c->unit = ROWS;
    c->rows_each = (int)rows;
}

static void settle(clr_context *context, clr_value *options)
{
    read_every(&(cutting){.context = context, .every = clr_value_get(options, "every")});
}

static _Noreturn void ask_for_time(const cutting *c)
{
    const char *column = c->data->likely_time;
    CLR_REJECT(c->context, c->every,
               "periods of a %s need to know when each row is from; %s, or give a "
               "number of rows, as in every: 1000",
               c->every->text,
               column           ? clr_format(c->context, "add time: %s to the dataset's options", column)
               : c->data->table ? "name the column of dates with the dataset's option `time`"
                                : "use a csv with the option `time`");
}

static int32_t day_of(cutting *c, int example)
{
    clr_time moment = c->data->times[example];
    if (moment.day != CLR_NO_DAY)
        return moment.day;
    const char *spelling = NULL;
    int32_t day = clr_day_of_number(moment.instant, &spelling);
    if (day == CLR_NO_DAY || (c->spelling && c->spelling != spelling))
        CLR_REJECT(
            c->context, c->every,
            "periods of a %s need dates, and the dataset's `time` has the number %.15g; write dates such as "
            "2024-01-31 or Unix times there, or give a number of rows, as in every: 1000",
            c->every->text, moment.instant);
    c->spelling = spelling;
    return day;
}

static struct tm fields_of(int32_t day)
{
    struct tm fields;
    gmtime_r(&(time_t){(time_t)day * CLR_DAY_SECONDS}, &fields);
    return fields;
}

static int32_t period_of(int unit, int32_t day)
{
    if (unit <= WEEK)
        return day - (unit == WEEK ? clr_weekday_of(day) : 0);
    struct tm fields = fields_of(day);
    return 12 * fields.tm_year + (unit == MONTH ? fields.tm_mon : unit == QUARTER ? fields.tm_mon / 3 : 0);
}

/* After its middle row, as it may have taken in a lone row of another period. */
static const char *name_of(cutting *c, clr_indices list)
{
    static const char *const formats[] = {"%Y-%m-%d", "%G-W%V", "%Y-%m", "%Y-Q", "%Y"};
    int first = (int)(list.items - c->rows.items);
    if (c->unit == ROWS)
        return clr_format(c->context, "rows %d-%d", first + 1, first + list.count);
    struct tm fields = fields_of(day_of(c, list.items[list.count / 2]));
    char name[32];
#pragma GCC diagnostic push
#pragma GCC diagnostic ignored "-Wformat-nonliteral"
    strftime(name, sizeof name, formats[c->unit], &fields);
#pragma GCC diagnostic pop
    return c->unit == QUARTER ? clr_format(c->context, "%s%d", name, fields.tm_mon / 3 + 1)
                              : clr_format(c->context, "%s", name);
}

static int by_period(const void *a, const void *b, void *argument)
{
    const cutting *c = argument;
    int32_t x = *(const int32_t *)a, y = *(const int32_t *)b;
    return c->periods[x] != c->periods[y] ? c->periods[x] - c->periods[y]
                                          : clr_compare_times(a, b, c->data->times);
}

static void find_periods(cutting *c)
{
    const clr_dataset *data = c->data;
    c->rows = clr_rows_in_order(c->context, data);
    c->periods = CLR_NEW(c->context, int32_t, data->count);
    for (int i = 0; c->rows_each > 0 && i < c->rows.count; i++)
        c->periods[c->rows.items[i]] = i / c->rows_each;
    if (c->unit == ROWS)
        return;
    if (!data->times)
        ask_for_time(c);
    for (int i = 0; i < data->count; i++)
        c->periods[i] = period_of(c->unit, day_of(c, i));
    bool are_sorted = true; /* unless they come from several time zones */
    for (int i = 1; i < c->rows.count; i++)
        are_sorted &= c->periods[c->rows.items[i - 1]] <= c->periods[c->rows.items[i]];
    if (!are_sorted)
        qsort_r(c->rows.items, (size_t)c->rows.count, sizeof *c->rows.items, by_period, c);
}

/* A lone row cannot be both learnt and tested, so it joins the next period or, at the end, the one before. */
static cutting cut(clr_context *context, const clr_value *settings, const clr_dataset *data)
{
    cutting c = {context, clr_value_get(settings, "every"), .data = data};
    read_every(&c);
    find_periods(&c);
    int fewest = data->test_share > 0 ? FEWEST_ROWS : 1;
    int32_t *first = c.rows.items, *end = first + c.rows.count;
    for (int32_t *next = first + 1; next <= end; next++) {
        if (next < end && c.periods[*next] == c.periods[next[-1]])
            continue;
        bool is_lone = next - first < fewest;
        c.joined += is_lone;
        if (is_lone && next == end && c.count > 0)
            c.lists[c.count - 1].count++;
        if (is_lone && (next < end || c.count > 0))
            continue;
        if (c.count == MOST_PERIODS)
            CLR_REJECT(context, c.every, "makes more than %d tasks, the limit; choose longer periods",
                       MOST_PERIODS);
        CLR_RESERVE(context, c.lists, c.capacity, c.count + 1);
        c.lists[c.count++] = (clr_indices){first, (int)(next - first)};
        first = next;
    }
    return c;
}

/* A trial needs two rows besides the test rows. */
static void drop_short_periods(cutting *c)
{
    int kept = 0;
    for (int t = 0; t < c->count; t++)
        if (clr_rows_before_last(c->lists[t].count, c->data->test_share) >= FEWEST_ROWS)
            c->lists[kept++] = c->lists[t];
    if (kept == 0)
        CLR_REJECT(c->context, c->every, "leaves no period with enough rows to tune on; choose longer ones");
    c->count = kept;
}

static int by_first_period(const void *key, const void *item)
{
    return *(const int32_t *)key - *(const int32_t *)item;
}

/* Gives the examples of a part that the data brought to the tasks of their periods. Says whether each task
 * has one. */
static bool share_out(const cutting *c, clr_indices part, int32_t *task_of)
{
    int32_t *periods = CLR_NEW(c->context, int32_t, c->count);
    bool *has_one = CLR_NEW(c->context, bool, c->count);
    int served = 0;
    for (int t = 0; t < c->count; t++)
        periods[t] = c->periods[c->lists[t].items[c->lists[t].count / 2]];
    for (int i = 0; c->unit != ROWS && i < part.count; i++) {
        const int32_t *found =
            bsearch(&c->periods[part.items[i]], periods, (size_t)c->count, sizeof *periods, by_first_period);
        if (!found)
            return false;
        task_of[part.items[i]] = (int32_t)(found - periods);
        served += !has_one[found - periods];
        has_one[found - periods] = true;
    }
    return served == c->count;
}

static void build(clr_context *context, const clr_value *settings, clr_stream *stream)
{
    cutting c = cut(context, settings, stream->data);
    if (c.data->validation_share > 0)
        drop_short_periods(&c);
    clr_stream_add_tasks(context, stream, c.count);
    int32_t *task_of = CLR_NEW(context, int32_t, c.data->count);
    for (int t = 0; t < c.count; t++) {
        stream->tasks[t].name = name_of(&c, c.lists[t]);
        for (int i = 0; i < c.lists[t].count; i++)
            task_of[c.lists[t].items[i]] = t;
    }
    clr_stream_test_on_last(context, stream, c.lists);
    const clr_dataset *data = stream->data;
    stream->one_test_set =
        !data->is_untested && !clr_holds_out_tests(data) && !share_out(&c, data->test, task_of);
    if (stream->one_test_set && stream->setting == CLR_TASK_SETTING)
        CLR_REJECT(
            context, settings,
            "the task setting needs test examples in each period and no others, and the data's own test "
            "part is not so");
    clr_stream_fill_tasks(context, settings, stream, NULL, task_of);
}

const char *clr_note_on_periods(clr_context *context, const clr_value *settings, const clr_dataset *data)
{
    cutting c = cut(context, settings, data);
    // NOLINTNEXTLINE(clang-analyzer-core.NullDereference): a dataset has a training row, and so a period
    const char *first = name_of(&c, c.lists[0]), *last = name_of(&c, c.lists[c.count - 1]);
    const char *note =
        clr_format(context, "%d period%s, from %s to %s", c.count, c.count == 1 ? "" : "s", first, last);
    if (data->test_share > 0)
        note =
            clr_format(context, "%s, each tested on the last %g%% of its rows", note, 100 * data->test_share);
    else if (!data->is_untested && !share_out(&c, data->test, CLR_NEW(context, int32_t, data->count)))
        note = clr_format(context, "%s, all tested on the whole test part", note);
    if (c.spelling)
        note = clr_format(context, "%s; the times are read as %s", note, c.spelling);
    if (c.joined)
        note = clr_format(context, "%s; periods of a single row, which join their neighbours: %d", note,
                          c.joined);
    return note;
}

const clr_scenario clr_scenario_periods = {
    {.family = "scenario",
     .name = "periods",
     .summary =
         "Each task is a day, week, month, quarter or year, or so many rows, and is tested on its last rows",
     .table = periods_options,
     .settle = settle},
    build,
};
