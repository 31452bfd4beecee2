#include "report/figures/traces.h"

#include "report/statistics/spans.h"
#include "report/statistics/timeline.h"

#include <limits.h>
#include <math.h>
#include <string.h>

/* These give (step, task, value). What is logged in tests has a row for each tested task. */
static const char logged[] = "SELECT step, max(task), avg(value) FROM metrics"
                             " WHERE run_id = ?1 AND name = ?2 AND abs(value) < 1e300 GROUP BY step";
static const char anytime[] = "SELECT step, during_task, accuracy FROM anytime_so_far WHERE run_id = ?1";

/* The first bin is the stream's start. An empty bin's x is NaN. */
typedef struct {
    clr_point bins[CLR_MOST_POINTS + 1];
    double tasks_at_once; /* that one training covers */
} run_trace;

/* Bins are whole tasks or equal parts of one, so that the rhythm of the tasks makes no false pattern. */
static double bins_for_each_task(int tasks)
{
    int parts = CLR_MOST_POINTS / tasks;
    return parts > 0 ? parts : 1.0 / clr_spans_of(tasks, CLR_MOST_POINTS).width;
}

/* Of a place in the stream, counted from 1. A part includes its end. */
static int part_of(double x, double parts_for_each_task)
{
    return (int)fmax(0, fmin(ceil(x * parts_for_each_task - 1e-9), INT_MAX));
}

static void load_run(clr_context *context, clr_database *database, int64_t id, const char *name,
                     run_trace *trace)
{
    clr_tally xs[CLR_COUNT(trace->bins)] = {{0}}, ys[CLR_COUNT(trace->bins)] = {{0}};
    int tasks = clr_tasks_of_run(database, id);
    double density = bins_for_each_task(tasks);
    clr_timeline timeline = {0};
    clr_statement *row = name ? clr_prepare(database, logged, CLR_VALUES(CLR_INTEGER(id), CLR_STRING(name)))
                              : clr_prepare(database, anytime, CLR_VALUES(CLR_INTEGER(id)));
    while (clr_next_row(row)) {
        if (!timeline.ends)
            timeline = clr_load_timeline(context, database, id);
        double x =
            clr_moment_of_step(&timeline, clr_real_at(row, 0), sqlite3_column_int(row->handle, 1)).tasks;
        int bin = CLR_MIN(part_of(x, density), CLR_MOST_POINTS);
        clr_tally_add(&xs[bin], x);
        clr_tally_add(&ys[bin], clr_real_at(row, 2));
    }
    for (int bin = 0; bin <= CLR_MOST_POINTS; bin++)
        trace->bins[bin] = (clr_point){xs[bin].count ? xs[bin].mean : NAN, ys[bin].mean, NAN};
    trace->tasks_at_once = timeline.count == 2 ? tasks : 1;
    clr_free(timeline.ends);
    clr_free(row);
}

/* The nearest point from that bin on, in the `direction` 1 or -1. NULL unless it is of the same training as
 * x. */
static const clr_point *neighbour(const run_trace *trace, int bin, int direction, double x)
{
    double trainings = 1 / trace->tasks_at_once;
    for (; bin >= 0 && bin <= CLR_MOST_POINTS; bin += direction)
        if (!isnan(trace->bins[bin].x))
            return part_of(trace->bins[bin].x, trainings) == part_of(x, trainings) ? &trace->bins[bin] : NULL;
    return NULL;
}

/* Seeds that stop early have their points at different places. A mean of only those with a point at x would
 * jump between the seeds, so the others give the value of their own line there. NaN if there is none. */
static double value_at(const run_trace *trace, int bin, double x)
{
    const clr_point *before = neighbour(trace, bin, -1, x), *after = neighbour(trace, bin, 1, x);
    if (before && after)
        return before->y + (after->y - before->y) * (x - before->x) / (after->x - before->x);
    return before ? before->y : after ? after->y : NAN;
}

clr_series clr_load_trace(clr_context *context, clr_database *database, const clr_sample *sample,
                          const char *name, double scale)
{
    run_trace *runs = CLR_NEW(context, run_trace, sample->finished_count),
              *end = runs + sample->finished_count;
    for (int i = 0; i < sample->finished_count; i++)
        load_run(context, database, sample->finished[i].id, name, &runs[i]);
    clr_series series = {0};
    for (int bin = 0; bin <= CLR_MOST_POINTS; bin++) {
        clr_tally x = {0}, y = {0};
        for (const run_trace *run = runs; run < end; run++)
            if (!isnan(run->bins[bin].x))
                clr_tally_add(&x, run->bins[bin].x);
        for (const run_trace *run = runs; x.count && run < end; run++) {
            double value = isnan(run->bins[bin].x) ? value_at(run, bin, x.mean) : run->bins[bin].y;
            if (!isnan(value))
                clr_tally_add(&y, value);
        }
        if (y.count)
            clr_add_point(context, &series, (clr_point){x.mean, scale * y.mean, NAN});
    }
    clr_free(runs);
    return series;
}

/* The others have plots of their own, or describe the data. */
static bool is_a_strategys(const char *name, const clr_objective *objective)
{
    static const char *ours[] = {"loss", "angle", "dead_units", "weight_magnitude", "effective_rank"};
    return !clr_names_have_exact((clr_names){.items = ours, .count = CLR_COUNT(ours)}, name) &&
           !(objective->has_targets && strcmp(name, clr_measure_names[objective->main_measure]) == 0);
}

bool clr_add_logged_names(clr_context *context, clr_database *database, const clr_sample *sample,
                          clr_names *names, int most)
{
    clr_statement *row = clr_prepare(
        database,
        "SELECT DISTINCT name FROM metrics WHERE run_id IN"
        " (SELECT id FROM runs WHERE recipe = ? AND role = 'final' AND status = 'finished') ORDER BY 1",
        CLR_VALUES(CLR_STRING(sample->recipe)));
    bool all_fit = true;
    while (all_fit && clr_next_row(row)) {
        const char *name = clr_text_at(row, 0);
        if (!is_a_strategys(name, sample->objective) || clr_names_have_exact(*names, name))
            continue;
        all_fit = names->count < most;
        if (all_fit)
            clr_names_add(context, names, clr_format(context, "%s", name));
    }
    clr_free(row);
    return all_fit;
}
