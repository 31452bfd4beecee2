#include "report/page/section.h"

#include "report/figures/labels.h"
#include "report/figures/styles.h"
#include "report/figures/traces.h"

#include <math.h>
#include <string.h>

#define STREAM "tasks learnt"

static const clr_curve_plot curves[CLR_CURVES] = {
    [CLR_ACCURACY_CURVE] = {"accuracy",
                            "On the tasks so far. Bands are one standard deviation over seeds.",
                            {.title = "Accuracy over tasks",
                             .x_label = "after task",
                             .y_label = "accuracy (%)"}},
    [CLR_ONLINE_CURVE] = {"online",
                          "On each task's examples, just before each is first learnt from.",
                          {.title = "Online accuracy", .x_label = "task", .y_label = "online accuracy (%)"}},
    [CLR_LEARNING_CURVE] = {"learning",
                            "On each task's test set, right after the task is learnt.",
                            {.title = "Accuracy on the task just learnt",
                             .x_label = "task",
                             .y_label = "accuracy (%)"}},
    [CLR_DEAD_UNITS_CURVE] = {"dead_units",
                              "Hidden units that are 0 on all of a sample of the coming task.",
                              {.title = "Dead units", .x_label = "before task", .y_label = "dead units (%)"}},
    [CLR_MAGNITUDE_CURVE] = {"weight_magnitude",
                             "The mean absolute weight, without the biases.",
                             {.title = "Weight magnitude",
                              .x_label = "before task",
                              .y_label = "mean absolute weight"}},
    [CLR_RANK_CURVE] = {"effective_rank",
                        "Of a hidden layer's activations, as a mean over the layers.",
                        {.title = "Effective rank", .x_label = "before task", .y_label = "effective rank"}},
    [CLR_ANYTIME_CURVE] = {"anytime",
                           "On the tasks so far, as a mean over seeds.",
                           {.title = "Accuracy during training",
                            .x_label = STREAM,
                            .y_label = "accuracy (%)",
                            .kind = CLR_TRACES}},
    [CLR_FORGETTING_CURVE] =
        {"forgetting",
         "How much worse a task is at the end than at its best. Bands are one standard deviation.",
         {.title = "Forgetting of each task", .x_label = "task", .y_label = "forgetting (points)"}},
    [CLR_LOSS_CURVE] =
        {"loss",
         "Each method's own loss, as a mean over seeds.",
         {.title = "Training loss", .x_label = STREAM, .y_label = "loss", .kind = CLR_TRACES, .log_y = true}},
    [CLR_COST_POINT] = {"time",
                        "Bars are one standard deviation. Runs that shared the cores took longer.",
                        {.title = "Accuracy against time",
                         .x_label = "training seconds",
                         .y_label = "final accuracy (%)",
                         .kind = CLR_DOTS,
                         .log_x = true}},
};

/* So that a shade means the same in every method's matrix. */
static void share_scale_of_errors(const clr_section *section)
{
    double greatest = 0;
    for (int i = 0; i < section->count; i++)
        greatest = fmax(greatest, section->figures[i]->matrix.greatest_error);
    for (int i = 0; i < section->count; i++)
        if (section->figures[i]->matrix.greatest_error > 0)
            section->figures[i]->matrix.greatest_error = greatest;
}

/* Methods with different objectives have different units. The newest versions decide which is plotted. */
static const clr_objective *plotted_objective(const clr_summary *summary, int column)
{
    const clr_sample *chosen = NULL;
    for (int row = 0; row < summary->row_count; row++) {
        const clr_sample *sample = clr_cell_at(summary, row, column);
        if (sample && sample->finished_count && (!chosen || sample->is_newest > chosen->is_newest))
            chosen = sample;
    }
    return chosen ? chosen->objective : NULL;
}

clr_section clr_load_section(clr_context *context, const clr_summary *summary, int column)
{
    clr_section section = {context, summary, .column = column,
                           .styles =
                               clr_styles_of_rows(context, summary, summary->columns[column].experiment)};
    const clr_objective *objective = plotted_objective(summary, column);
    clr_measure_census census = {0};
    for (int row = 0; row < summary->row_count; row++) {
        const clr_sample *sample = clr_cell_at(summary, row, column);
        if (!sample || sample->finished_count == 0)
            continue;
        if (section.count == CLR_MOST_PLOTTED_METHODS || sample->objective != objective) {
            section.left_out++;
            continue;
        }
        section.samples[section.count++] = sample;
        clr_count_measures(summary->database, "run_id", (clr_sql_value)CLR_INTEGER(sample->finished[0].id),
                           &census);
    }
    section.outcome = clr_census_measure(context, &census, clr_main_column(clr_main_measure(&census)));
    for (int i = 0; i < section.count; i++)
        section.figures[i] =
            clr_load_figures(context, summary->database, section.samples[i], &section.outcome);
    share_scale_of_errors(&section);
    return section;
}

static void name_for_targets(const clr_section *section, int curve, clr_curve_plot *made)
{
    clr_plot *plot = &made->plot;
    static const struct {
        const char *column, *words;
    } names[CLR_CURVES] = {[CLR_ACCURACY_CURVE] = {"score", "over tasks"},
                           [CLR_ONLINE_CURVE] = {"online_score", "over tasks"},
                           [CLR_LEARNING_CURVE] = {"score", "on the task just learnt"},
                           [CLR_ANYTIME_CURVE] = {"score", "during training"},
                           [CLR_FORGETTING_CURVE] = {"forgetting", "of each task"},
                           [CLR_COST_POINT] = {"", "against time"}};
    if (!names[curve].column)
        return;
    const char *column = *names[curve].column ? names[curve].column : section->outcome.column;
    clr_measure measure = clr_measure_for(section->context, column, section->samples[0]->objective);
    plot->title = clr_plot_title(section->context, &measure, names[curve].words);
    plot->y_label = clr_axis_label(section->context, &measure);
    made->file = curve == CLR_ACCURACY_CURVE ? "score" : made->file;
}

/* Unless it is empty. */
static void add_series(const clr_section *section, int sample, clr_series series, clr_plot *plot)
{
    int row = section->samples[sample]->row;
    series.style = section->styles[row];
    series.label = section->summary->rows[row];
    if (series.count > 0)
        plot->series[plot->count++] = series;
    plot->in_panels = plot->kind == CLR_TRACES && plot->count > CLR_FEW_SERIES;
}

clr_curve_plot clr_plot_of(const clr_section *section, int curve)
{
    clr_curve_plot made = curves[curve];
    clr_plot *plot = &made.plot;
    if (curve == CLR_COST_POINT && strcmp(section->outcome.column, "accuracy") != 0)
        plot->y_label = clr_axis_label(section->context, &section->outcome);
    if (section->count > 0 && section->samples[0]->objective->has_targets)
        name_for_targets(section, curve, &made);
    plot->series = CLR_NEW(section->context, clr_series, section->count);
    int span = 0;
    bool spans_differ = false;
    for (int i = 0; i < section->count; i++) {
        clr_series series = section->figures[i]->curves[curve];
        add_series(section, i, series, plot);
        if (series.count == 0)
            continue;
        spans_differ |= span && span != section->figures[i]->span;
        span = CLR_MAX(span, section->figures[i]->span);
    }
    if ((curve < CLR_CURVES_OVER_TASKS || curve == CLR_FORGETTING_CURVE) && span > 1)
        plot->x_label = clr_format(section->context, "%s (means of %s%d)", plot->x_label,
                                   spans_differ ? "up to " : "", span);
    return made;
}

clr_plot clr_plot_of_logged(const clr_section *section, const char *name)
{
    enum { MOST_MARKED_POINTS = 25, WIDE_RANGE = 1000 };
    clr_plot plot = {name, STREAM, "value", CLR_TRACES,
                     .series = CLR_NEW(section->context, clr_series, section->count)};
    double least = INFINITY, greatest = -INFINITY;
    int most_points = 0;
    for (int i = 0; i < section->count; i++) {
        clr_series series =
            clr_load_trace(section->context, section->summary->database, section->samples[i], name, 1);
        add_series(section, i, series, &plot);
        most_points = CLR_MAX(most_points, series.count);
        for (const clr_point *p = series.points; series.count > 0 && p < series.points + series.count; p++) {
            least = fmin(least, p->y);
            greatest = fmax(greatest, p->y);
        }
    }
    plot.kind = most_points > MOST_MARKED_POINTS ? CLR_TRACES : CLR_LINES;
    plot.log_y = least > 0 && greatest > WIDE_RANGE * least;
    return plot;
}
