#include "report/figures/buffer.h"

#include "report/figures/traces.h"
#include "report/spacing.h"
#include "report/statistics/spans.h"

#include <math.h>
#include <string.h>

enum { MOST_BARS = 20 };

typedef struct {
    const char *name;
    int groups, moments;
    bool are_tasks;             /* each group has the number of the task in which it came */
    int tasks[MOST_BARS];       /* after which the moments are */
    const char **labels;        /* [groups], in order of arrival */
    double (*sizes)[MOST_BARS]; /* [groups, moments] */
} history;

static void load_sizes(clr_context *context, clr_database *database, int64_t run_id, history *h)
{
    h->labels = CLR_NEW(context, const char *, h->groups);
    h->sizes = clr_alloc(context, (size_t)h->groups, sizeof *h->sizes);
    clr_statement *row =
        clr_prepare(database,
                    "SELECT dense_rank() OVER (ORDER BY position) - 1, task, size, label FROM buffer_changes"
                    " WHERE run_id = ? AND buffer = ? ORDER BY 1, 2",
                    CLR_VALUES(CLR_INTEGER(run_id), CLR_STRING(h->name)));
    h->are_tasks = true;
    while (clr_next_row(row)) {
        int group = CLR_MIN(sqlite3_column_int(row->handle, 0), h->groups - 1);
        if (!h->labels[group]) {
            h->labels[group] = clr_format(context, "%s", clr_text_at(row, 3));
            h->are_tasks &= strcmp(h->labels[group], clr_text_at(row, 1)) == 0;
        }
        for (int moment = 0; moment < h->moments; moment++)
            if (h->tasks[moment] >= sqlite3_column_int(row->handle, 1))
                h->sizes[group][moment] = clr_real_at(row, 2);
    }
    clr_free(row);
}

static clr_plot stacked_bars(clr_context *context, const history *h)
{
    clr_plot plot = {.title = h->name,
                     .x_label = "after task",
                     .y_label = "examples stored",
                     .kind = CLR_STACKED_BARS,
                     .series = CLR_NEW(context, clr_series, h->groups),
                     .count = h->groups};
    for (int group = 0; group < h->groups; group++) {
        const char *label = h->labels[group] ? h->labels[group] : "";
        plot.series[group] =
            (clr_series){h->are_tasks ? clr_format(context, "task %s", label) : label, .style = group};
        for (int moment = 0; moment < h->moments; moment++)
            clr_add_point(context, &plot.series[group],
                          (clr_point){h->tasks[moment], h->sizes[group][moment], NAN});
    }
    return plot;
}

/* A staircase that rises from 0 before the first group, and returns there after the last that has examples.
 */
static void add_profile(clr_context *context, const history *h, int moment, clr_spans spans,
                        clr_series *series)
{
    int filled = h->groups;
    while (filled > 1 && h->sizes[filled - 1][moment] == 0)
        filled--;
    clr_add_point(context, series, (clr_point){0.5, 0, NAN});
    for (int first = 0; first < filled; first += spans.width) {
        int end = CLR_MIN(first + spans.width, filled);
        clr_tally size = {0};
        for (int group = first; group < end; group++)
            clr_tally_add(&size, h->sizes[group][moment]);
        clr_add_point(context, series, (clr_point){first + 0.5, size.mean, NAN});
        clr_add_point(context, series, (clr_point){end + 0.5, size.mean, NAN});
    }
    clr_add_point(context, series, (clr_point){filled + 0.5, 0, NAN});
}

static clr_plot profiles(clr_context *context, const history *h)
{
    clr_spans spans = clr_spans_of(h->groups, CLR_MOST_POINTS);
    const char *groups = h->are_tasks ? "task" : "class or group, in order of arrival";
    clr_plot plot = {.title = h->name,
                     .x_label = spans.width > 1 ? clr_format(context, "%s (means of %d)", groups, spans.width)
                                                : groups,
                     .y_label = "examples stored of each",
                     .kind = CLR_TRACES,
                     .series = CLR_NEW(context, clr_series, h->moments),
                     .count = h->moments};
    for (int moment = 0; moment < h->moments; moment++) {
        plot.series[moment] = (clr_series){clr_format(context, "after task %d", h->tasks[moment]),
                                           .style = h->moments - 1 - moment};
        add_profile(context, h, moment, spans, &plot.series[moment]);
    }
    return plot;
}

static clr_plot plot_of(clr_context *context, clr_database *database, int64_t run_id, history h)
{
    bool are_few = h.groups <= CLR_COLOURS;
    int tasks = clr_tasks_of_run(database, run_id);
    h.moments = CLR_MIN(tasks, are_few ? MOST_BARS : CLR_FEW_SERIES);
    for (int moment = 0; moment < h.moments; moment++)
        h.tasks[moment] = are_few ? clr_spaced_task(moment, h.moments, tasks)
                                  : CLR_CEIL_DIV((moment + 1) * tasks, h.moments);
    load_sizes(context, database, run_id, &h);
    return (are_few ? stacked_bars : profiles)(context, &h);
}

clr_buffer_plots clr_load_buffer_plots(clr_context *context, clr_database *database, int64_t run_id)
{
    clr_buffer_plots made = {0};
    clr_statement *row = clr_prepare(
        database,
        "SELECT buffer, count(DISTINCT position) FROM buffer_changes WHERE run_id = ? GROUP BY 1 ORDER BY 1",
        CLR_VALUES(CLR_INTEGER(run_id)));
    while (clr_next_row(row)) {
        history h = {clr_format(context, "%s", clr_text_at(row, 0)),
                     .groups = sqlite3_column_int(row->handle, 1)};
        CLR_RESERVE(context, made.plots, made.capacity, made.count + 1);
        made.plots[made.count++] = plot_of(context, database, run_id, h);
    }
    clr_free(row);
    return made;
}
