#include "report/figures/figures.h"

#include "report/figures/traces.h"
#include "report/spacing.h"
#include "report/statistics/spans.h"

#include <math.h>

typedef struct {
    clr_context *context;
    clr_database *database;
    const clr_sample *sample;
    int tasks;
    clr_spans spans;
    clr_measure score;
} source;

/* [tasks + 1]: each task's place among those shown, or -1. */
static int *places_of(const source *s, int shown)
{
    int *places = CLR_NEW(s->context, int, s->tasks + 1);
    for (int task = 0; task <= s->tasks; task++)
        places[task] = -1;
    for (int place = 0; place < shown; place++)
        places[clr_spaced_task(place, shown, s->tasks)] = place;
    return places;
}

/* `tallies` is [spans], over the seeds. */
static void add_span_points(const source *s, const clr_tally *tallies, double scale, clr_series *series)
{
    for (int span = 0; span < s->spans.count; span++)
        if (tallies[span].count)
            clr_add_point(
                s->context, series,
                (clr_point){(clr_first_in_span(s->spans, span) + clr_last_in_span(s->spans, span)) / 2.0,
                            scale * tallies[span].mean, scale * clr_deviation(tallies[span])});
}

typedef struct {
    double best, final; /* before the end, and at the end; NaN for none. Errors are negative. */
} task_record;

static void read_scores(const source *s, clr_statement *row, task_record *run, const int *places,
                        clr_tally *cells)
{
    for (int task = 1; task <= s->tasks; task++)
        run[task] = (task_record){NAN, NAN};
    while (clr_next_row(row)) {
        int after = sqlite3_column_int(row->handle, 0), task = sqlite3_column_int(row->handle, 1);
        double score = s->score.scale * clr_real_at(row, 2),
               merit = s->score.lower_is_better ? -score : score;
        if (after > s->tasks || task < 1 || task > s->tasks)
            continue;
        if (places[after] >= 0 && places[task] >= 0)
            clr_tally_add(&cells[places[after] * CLR_MOST_GRID_SIDE + places[task]], score);
        if (after == s->tasks)
            run[task].final = merit;
        else if (task <= after)
            run[task].best = fmax(run[task].best, merit);
    }
}

static void tally_forgetting(const source *s, const task_record *run, clr_tally *tallies)
{
    for (int span = 0; span < s->spans.count; span++) {
        clr_tally own = {0};
        for (int task = clr_first_in_span(s->spans, span); task <= clr_last_in_span(s->spans, span); task++)
            if (!isnan(run[task].best - run[task].final))
                clr_tally_add(&own, run[task].best - run[task].final);
        if (own.count)
            clr_tally_add(&tallies[span], own.mean);
    }
}

static void load_matrix(const source *s, clr_figures *figures)
{
    clr_heat_map *map = &figures->matrix;
    map->side = CLR_MIN(s->tasks, CLR_MOST_GRID_SIDE);
    const int *places = places_of(s, map->side);
    clr_tally forgotten[CLR_MOST_POINTS] = {{0}};
    clr_tally cells[CLR_MOST_GRID_SIDE * CLR_MOST_GRID_SIDE] = {{0}};
    task_record *run = CLR_NEW(s->context, task_record, s->tasks + 1);
    clr_statement *row = clr_prepare(s->database,
                                     "SELECT after_task, task, score FROM task_scores WHERE run_id = ?1 AND "
                                     "after_task > 0 AND score NOT NULL",
                                     NULL);
    for (int i = 0; i < s->sample->finished_count; i++) {
        clr_rebind(row, CLR_VALUES(CLR_INTEGER(s->sample->finished[i].id)));
        read_scores(s, row, run, places, cells);
        tally_forgetting(s, run, forgotten);
    }
    clr_free(row);
    add_span_points(s, forgotten, 1, &figures->curves[CLR_FORGETTING_CURVE]);
    for (int i = 0; i < map->side * map->side; i++) {
        clr_tally cell = cells[i / map->side * CLR_MOST_GRID_SIDE + i % map->side];
        map->cells[i / map->side][i % map->side] = cell.count ? cell.mean : NAN;
        map->greatest_error = s->score.lower_is_better ? fmax(map->greatest_error, cell.mean) : 0;
        map->tasks[i % map->side] = clr_spaced_task(i % map->side, map->side, s->tasks);
    }
}

static void load_over_tasks(const source *s, clr_measure measure, clr_series *series)
{
    clr_tally tallies[CLR_MOST_POINTS] = {{0}};
    for (int i = 0; i < s->sample->finished_count; i++)
        clr_tally_spans(s->database, &measure, s->sample->finished[i].id, s->spans, tallies);
    add_span_points(s, tallies, measure.scale, series);
}

static void load_cost(const source *s, const clr_measure *outcome, clr_series *series)
{
    const clr_measure *time = clr_measure_named(s->context, "train_seconds");
    clr_tally seconds = {0}, values = {0};
    for (int i = 0; i < s->sample->finished_count; i++) {
        double value = clr_measure_of_run(s->database, outcome, s->sample->finished[i].id);
        if (isnan(value))
            continue;
        clr_tally_add(&seconds, clr_measure_of_run(s->database, time, s->sample->finished[i].id));
        clr_tally_add(&values, outcome->scale * value);
    }
    if (values.count)
        clr_add_point(s->context, series, (clr_point){seconds.mean, values.mean, clr_deviation(values)});
}

static clr_measure measure_of_curve(clr_context *context, int curve, const clr_objective *objective)
{
    static const char *const measures[CLR_CURVES_OVER_TASKS] = {[CLR_ACCURACY_CURVE] = "score",
                                                                [CLR_ONLINE_CURVE] = "online_score",
                                                                [CLR_LEARNING_CURVE] = "learning_score",
                                                                [CLR_DEAD_UNITS_CURVE] = "dead_units",
                                                                [CLR_MAGNITUDE_CURVE] = "weight_magnitude",
                                                                [CLR_RANK_CURVE] = "effective_rank"};
    return clr_measure_for(context, measures[curve], objective);
}

clr_figures *clr_load_figures(clr_context *context, clr_database *database, const clr_sample *sample,
                              const clr_measure *outcome)
{
    int tasks = clr_tasks_of_run(database, sample->finished[0].id);
    source s = {context,
                database,
                sample,
                tasks,
                clr_spans_of(tasks, CLR_MOST_POINTS),
                clr_measure_for(context, "score", sample->objective)};
    clr_figures *figures = CLR_NEW(context, clr_figures, 1);
    bool has_matrix = clr_execute(
        database, "SELECT 1 FROM task_scores WHERE run_id = ?1 AND (task <> after_task OR ?2 = 1)",
        CLR_VALUES(CLR_INTEGER(sample->finished[0].id), CLR_INTEGER(s.tasks)));
    figures->span = s.spans.width;
    if (has_matrix)
        load_matrix(&s, figures);
    for (int curve = 0; curve < CLR_CURVES_OVER_TASKS; curve++)
        load_over_tasks(&s, measure_of_curve(context, curve, sample->objective), &figures->curves[curve]);
    /* A small matrix shows it, and with one test set it is the accuracy. */
    if (has_matrix ? s.tasks <= CLR_MOST_GRID_SIDE : figures->curves[CLR_ACCURACY_CURVE].count > 1)
        figures->curves[CLR_LEARNING_CURVE].count = 0;
    else if (!has_matrix) /* the tasks so far were tested after the first alone */
        figures->curves[CLR_ACCURACY_CURVE].count = 0;
    figures->curves[CLR_ANYTIME_CURVE] = clr_load_trace(
        context, database, sample, sample->objective->has_targets ? s.score.column : NULL, s.score.scale);
    figures->curves[CLR_LOSS_CURVE] = clr_load_trace(context, database, sample, "loss", 1);
    load_cost(&s, outcome, &figures->curves[CLR_COST_POINT]);
    figures->buffers = clr_load_buffer_plots(context, database, sample->finished[0].id);
    return figures;
}
