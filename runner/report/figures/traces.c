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

/* Of bins that are whole tasks or equal parts of one, so that the rhythm of the tasks makes no false pattern.
 */
static double bins_for_each_task(int tasks, int64_t points)
{
    if (tasks > CLR_MOST_POINTS)
        return 1.0 / clr_spans_of(tasks, CLR_MOST_POINTS).width;
    int64_t bins = CLR_MIN(CLR_MOST_POINTS, points) / tasks;
    return (double)CLR_MAX(bins, 1);
}

clr_series clr_load_trace(clr_context *context, clr_database *database, const clr_sample *sample,
                          const char *name, double scale)
{
    clr_series series = {0};
    clr_tally xs[CLR_MOST_POINTS + 1] = {{0}}, ys[CLR_MOST_POINTS + 1] = {{0}}; /* the first is the start */
    int tasks = clr_tasks_of_run(database, sample->finished[0].id);
    double density = 0;
    for (int i = 0; i < CLR_MIN(MOST_SEEDS, sample->finished_count); i++) {
        int64_t id = sample->finished[i].id;
        clr_statement *row = clr_prepare(database, name ? logged : anytime,
                                         CLR_VALUES(CLR_INTEGER(id), {name ? SQLITE_TEXT : 0, .text = name}));
        int points = 0;
        while (density == 0 && points < CLR_MOST_POINTS && clr_next_row(row))
            points++;
        density = points ? bins_for_each_task(tasks, points) : density;
        clr_timeline timeline = density > 0 ? clr_load_timeline(context, database, id) : (clr_timeline){0};
        for (clr_rebind(row, NULL); density > 0 && clr_next_row(row);) {
            double x =
                clr_moment_of_step(&timeline, clr_real_at(row, 0), sqlite3_column_int(row->handle, 1)).tasks;
            int bin = (int)fmax(0, fmin(ceil(x * density - 1e-9), CLR_MOST_POINTS));
            clr_tally_add(&xs[bin], x);
            clr_tally_add(&ys[bin], scale * clr_real_at(row, 2));
        }
        clr_free(timeline.ends);
        clr_free(row);
    }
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
