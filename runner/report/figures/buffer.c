#include "report/figures/buffer.h"

#include "report/figures/traces.h"
#include "report/spacing.h"
#include "report/statistics/spans.h"

#include <math.h>

#define FIRST_BUFFER                                                                                     \
    " FROM buffer_changes WHERE run_id = ?1 AND buffer = (SELECT min(buffer) FROM buffer_changes WHERE " \
    "run_id = ?1)"

enum { MOST_BARS = 20 };

typedef struct {
    int groups, moments;
    int tasks[MOST_BARS];       /* after which the moments are */
    const char **labels;        /* [groups], in order of arrival */
    double (*sizes)[MOST_BARS]; /* [groups, moments] */
} history;

static void load_sizes(clr_context *context, clr_database *database, int64_t run_id, history *h)
{
    h->labels = CLR_NEW(context, const char *, h->groups);
    h->sizes = clr_alloc(context, (size_t)h->groups, sizeof *h->sizes);
    clr_statement *row = clr_prepare(
        database,
        "SELECT dense_rank() OVER (ORDER BY position) - 1, task, size, label" FIRST_BUFFER " ORDER BY 1, 2",
        CLR_VALUES(CLR_INTEGER(run_id)));
    while (clr_next_row(row)) {
        int group = CLR_MIN(sqlite3_column_int(row->handle, 0), h->groups - 1);
        if (!h->labels[group])
            h->labels[group] = clr_format(context, "%s", clr_text_at(row, 3));
        for (int moment = 0; moment < h->moments; moment++)
            if (h->tasks[moment] >= sqlite3_column_int(row->handle, 1))
                h->sizes[group][moment] = clr_real_at(row, 2);
    }
    clr_free(row);
}

static clr_plot stacked_bars(clr_context *context, const history *h)
{
    clr_plot plot = {.x_label = "after task",
                     .y_label = "examples stored",
                     .kind = CLR_STACKED_BARS,
                     .series = CLR_NEW(context, clr_series, h->groups),
                     .count = h->groups};
    for (int group = 0; group < h->groups; group++) {
        plot.series[group] = (clr_series){h->labels[group] ? h->labels[group] : "", .style = group};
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
    clr_plot plot = {
        .x_label = spans.width > 1
                       ? clr_format(context, "class or task, in order of arrival (means of %d)", spans.width)
                       : "class or task, in order of arrival",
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

clr_plot clr_load_buffer_plot(clr_context *context, clr_database *database, int64_t run_id)
{
    history h = {.groups = (int)clr_execute(database, "SELECT count(DISTINCT position)" FIRST_BUFFER,
                                            CLR_VALUES(CLR_INTEGER(run_id)))};
    if (h.groups == 0)
        return (clr_plot){0};
    bool are_few = h.groups <= CLR_COLOURS;
    int tasks = clr_tasks_of_run(database, run_id);
    h.moments = CLR_MIN(tasks, are_few ? MOST_BARS : CLR_FEW_SERIES);
    for (int moment = 0; moment < h.moments; moment++)
        h.tasks[moment] = are_few ? clr_spaced_task(moment, h.moments, tasks)
                                  : CLR_CEIL_DIV((moment + 1) * tasks, h.moments);
    load_sizes(context, database, run_id, &h);
    return (are_few ? stacked_bars : profiles)(context, &h);
}
