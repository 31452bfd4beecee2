#include "report/figures/traces.h"

#include "report/statistics/spans.h"
#include "report/statistics/timeline.h"

#include <math.h>
#include <string.h>

enum { MOST_SEEDS = 3 };

/* These give (step, task, value). What is logged in tests has a row for each tested task. */
static const char logged[] = "SELECT step, max(task), avg(value) FROM metrics"
                             " WHERE run_id = ?1 AND name = ?2 AND abs(value) < 1e300 GROUP BY step";
static const char anytime[] = "SELECT step, during_task, accuracy FROM anytime_so_far WHERE run_id = ?1";

/* For the sample's `seed`-th finished run. */
static clr_statement *rows_of(clr_database *database, const clr_sample *sample, int seed, const char *name)
{
    clr_sql_value run = CLR_INTEGER(sample->finished[seed].id);
    return name ? clr_prepare(database, logged, CLR_VALUES(run, CLR_STRING(name)))
                : clr_prepare(database, anytime, CLR_VALUES(run));
}

static bool steps_differ(clr_database *database, const clr_sample *sample, int seeds)
{
    const clr_outcome *runs = sample->finished;
    return clr_execute(
        database,
        "SELECT 1 FROM tasks WHERE run_id IN (?, ?, ?) GROUP BY task HAVING min(steps) < max(steps)",
        CLR_VALUES(CLR_INTEGER(runs[0].id), CLR_INTEGER(runs[seeds / 2].id),
                   CLR_INTEGER(runs[seeds - 1].id)));
}

/* Bins are whole tasks or equal parts of one, so that the rhythm of the tasks makes no false pattern. If the
 * seeds' points lie at different places, a bin is wide enough to have one of each. */
static double bins_for_each_task(clr_database *database, const clr_sample *sample, int seeds,
                                 const char *name)
{
    int tasks = clr_tasks_of_run(database, sample->finished[0].id), points = CLR_MOST_POINTS;
    if (tasks > CLR_MOST_POINTS)
        return 1.0 / clr_spans_of(tasks, CLR_MOST_POINTS).width;
    if (steps_differ(database, sample, seeds)) {
        clr_statement *row = rows_of(database, sample, 0, name);
        for (points = 0; points < CLR_MOST_POINTS && clr_next_row(row);)
            points++;
        clr_free(row);
    }
    int bins = CLR_MAX(points / tasks, 1);
    return bins;
}

clr_series clr_load_trace(clr_context *context, clr_database *database, const clr_sample *sample,
                          const char *name, double scale)
{
    clr_tally xs[CLR_MOST_POINTS + 1] = {{0}}, ys[CLR_MOST_POINTS + 1] = {{0}}; /* the first is the start */
    int seeds = CLR_MIN(MOST_SEEDS, sample->finished_count);
    double density = bins_for_each_task(database, sample, seeds, name);
    for (int seed = 0; seed < seeds; seed++) {
        clr_timeline timeline = {0};
        clr_statement *row = rows_of(database, sample, seed, name);
        while (clr_next_row(row)) {
            if (!timeline.ends)
                timeline = clr_load_timeline(context, database, sample->finished[seed].id);
            double x =
                clr_moment_of_step(&timeline, clr_real_at(row, 0), sqlite3_column_int(row->handle, 1)).tasks;
            int bin = (int)fmax(0, fmin(ceil(x * density - 1e-9), CLR_MOST_POINTS));
            clr_tally_add(&xs[bin], x);
            clr_tally_add(&ys[bin], scale * clr_real_at(row, 2));
        }
        clr_free(timeline.ends);
        clr_free(row);
    }
    clr_series series = {0};
    for (int bin = 0; bin <= CLR_MOST_POINTS; bin++)
        if (xs[bin].count)
            clr_add_point(context, &series, (clr_point){xs[bin].mean, ys[bin].mean, NAN});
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
    clr_statement *row =
        clr_prepare(database, "SELECT DISTINCT name FROM metrics WHERE run_id = ? ORDER BY 1",
                    CLR_VALUES(CLR_INTEGER(sample->finished[0].id)));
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
