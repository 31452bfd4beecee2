#include "report/figures/grids.h"

#include "report/figures/grid_axis.h"
#include "report/figures/labels.h"
#include "report/figures/styles.h"
#include "report/figures/traces.h"
#include "report/statistics/variants.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

enum { MOST_FACETS = 12, MOST_SERIES = 24, MOST_NAMED_VALUES = 8 };

/* A sample, as seen along one setting. */
typedef struct {
    const clr_sample *sample;
    const char *value; /* of that setting, or NULL if it has none */
    clr_names others;  /* its other settings, as NAME=VALUE */
} cell;

typedef struct {
    clr_context *context;
    const clr_summary *summary;
    const char *setting;
    const int *styles; /* [rows] */
    cell *cells;       /* of one experiment, with a result under one measure */
    int count;
    clr_grid_axis axis;
    clr_names facets[MOST_FACETS]; /* the combinations of the other settings */
    int facet_count;
    clr_grid_plots *made;
} sweep;

static clr_names parts_of(clr_context *context, const char *variant)
{
    clr_names parts = {0};
    for (const char *at = variant; *at; at = clr_next_grid_value(at))
        clr_names_add(context, &parts, clr_format(context, "%.*s", (int)clr_grid_value_length(at), at));
    return parts;
}

static bool is_within(clr_names some, clr_names all)
{
    for (int i = 0; i < some.count; i++)
        if (!clr_names_have_exact(all, some.items[i]))
            return false;
    return true;
}

static cell cell_of(const sweep *s, const clr_sample *sample)
{
    cell c = {.sample = sample};
    clr_names parts = parts_of(s->context, sample->variant);
    size_t length = strlen(s->setting);
    for (int i = 0; i < parts.count; i++) {
        if (strncmp(parts.items[i], s->setting, length) == 0 && parts.items[i][length] == '=')
            c.value = parts.items[i] + length + 1;
        else
            clr_names_add(s->context, &c.others, parts.items[i]);
    }
    return c;
}

static bool is_in_a_facet(const cell *c, const clr_names *facets, int count)
{
    for (int i = 0; i < count; i++)
        if (is_within(c->others, facets[i]))
            return true;
    return false;
}

/* The longest come first, as a method with fewer settings belongs to each facet that has them. */
static void find_facets(sweep *s)
{
    int most = 0;
    for (const cell *c = s->cells; c < s->cells + s->count; c++)
        most = CLR_MAX(most, c->others.count);
    for (int length = most; length >= 0; length--) {
        for (const cell *c = s->cells; c < s->cells + s->count; c++) {
            if (!c->value || c->others.count != length || is_in_a_facet(c, s->facets, s->facet_count))
                continue;
            if (s->facet_count == MOST_FACETS)
                s->made->is_partial = true;
            else
                s->facets[s->facet_count++] = c->others;
        }
    }
}

/* NULL if the plot is full. */
static clr_series *series_for(const sweep *s, clr_plot *plot, const cell *c, bool names_others)
{
    const char *label = s->summary->rows[c->sample->row];
    if (names_others && c->others.count)
        label = clr_format(s->context, "%s, %s", label, clr_names_join(s->context, c->others, ", "));
    for (int i = 0; i < plot->count; i++)
        if (strcmp(plot->series[i].label, label) == 0 && plot->series[i].is_level == !c->value)
            return &plot->series[i];
    if (plot->count == MOST_SERIES)
        return NULL;
    plot->series[plot->count] =
        (clr_series){label, names_others ? plot->count : s->styles[c->sample->row], .is_level = !c->value};
    return &plot->series[plot->count++];
}

static int by_x(const void *a, const void *b)
{
    const clr_point *p = a, *q = b;
    return (p->x > q->x) - (p->x < q->x);
}

static const char *title_for(const sweep *s, const clr_names *facets, int count)
{
    const clr_summary *summary = s->summary;
    const clr_sample *sample = s->cells->sample;
    const char *title =
        clr_plot_title(s->context, &sample->measure, clr_format(s->context, "over %s", s->setting));
    if (count == 1 && facets->count)
        title = clr_format(s->context, "%s, with %s", title, clr_names_join(s->context, *facets, ", "));
    return summary->samples->experiment == summary->samples[summary->sample_count - 1].experiment
               ? title
               : clr_format(s->context, "%s: %s", sample->experiment, title);
}

static void add_plot(const sweep *s, const clr_names *facets, int count)
{
    clr_grid_plots *made = s->made;
    if (made->count == CLR_MOST_GRID_PLOTS) {
        made->is_partial = true;
        return;
    }
    made->settings[made->count] = s->setting;
    clr_plot *plot = &made->plots[made->count++];
    *plot = (clr_plot){.title = title_for(s, facets, count),
                       .x_label =
                           s->axis.is_log ? clr_format(s->context, "%s (log scale)", s->setting) : s->setting,
                       .y_label = clr_axis_label(s->context, &s->cells->sample->measure),
                       .kind = s->axis.is_numeric ? CLR_LINES : CLR_DOTS,
                       .series = CLR_NEW(s->context, clr_series, MOST_SERIES),
                       .marks = s->axis.marks,
                       .mark_count = s->axis.count,
                       .also_shown = {INFINITY, -INFINITY}};
    for (const cell *c = s->cells; c < s->cells + s->count; c++) {
        const clr_sample *sample = c->sample;
        if (!is_in_a_facet(c, s->facets, s->facet_count))
            continue;
        clr_point point = {c->value ? clr_place_on_grid(&s->axis, c->value) : 0,
                           sample->measure.scale * sample->tally.mean,
                           sample->measure.scale * clr_deviation(sample->tally)};
        plot->also_shown[0] = fmin(plot->also_shown[0], point.y - fmax(point.spread, 0));
        plot->also_shown[1] = fmax(plot->also_shown[1], point.y + fmax(point.spread, 0));
        if (!is_in_a_facet(c, facets, count))
            continue;
        clr_series *series = isnan(point.x) ? NULL : series_for(s, plot, c, count > 1);
        made->is_partial |= !series;
        if (series)
            clr_add_point(s->context, series, point);
    }
    for (clr_series *series = plot->series; series < plot->series + plot->count; series++)
        qsort(series->points, (size_t)series->count, sizeof *series->points, by_x);
}

/* Whether the combinations of the other settings can be the curves of one plot. */
static bool fit_in_one_plot(const sweep *s)
{
    int row = -1, levels = 0;
    for (const cell *c = s->cells; c < s->cells + s->count; c++) {
        if (c->value && row >= 0 && row != c->sample->row)
            return false;
        row = c->value ? c->sample->row : row;
        levels += !c->value;
    }
    return s->facet_count <= 2 * CLR_FEW_SERIES && s->facet_count + levels <= CLR_COLOURS;
}

/* The axis also has the values that have no result. */
static void plot_setting(sweep *s, const clr_sample *samples, int count)
{
    clr_names values = {0};
    s->cells = CLR_NEW(s->context, cell, count);
    for (const clr_sample *sample = samples; sample < samples + count; sample++) {
        cell c = cell_of(s, sample);
        if (c.value && values.count < CLR_MOST_POINTS && !clr_names_have_exact(values, c.value))
            clr_names_add(s->context, &values, c.value);
        if (!sample->tally.count)
            continue;
        if (s->count > 0 && strcmp(sample->measure.title, s->cells->sample->measure.title) != 0)
            s->made->is_partial = true;
        else
            s->cells[s->count++] = c;
    }
    if (values.count < 2)
        return;
    s->axis = clr_grid_axis_of(s->context, values);
    s->axis.count = s->axis.is_numeric ? s->axis.count : CLR_MIN(s->axis.count, MOST_NAMED_VALUES);
    find_facets(s);
    int together = fit_in_one_plot(s) ? s->facet_count : 1;
    for (int facet = 0; facet < s->facet_count; facet += together)
        add_plot(s, s->facets + facet, together);
}

static clr_names varied_settings(clr_context *context, const clr_sample *samples, int count)
{
    clr_names settings = {0};
    for (int i = 0; i < count; i++) {
        clr_names parts = parts_of(context, samples[i].variant);
        for (int part = 0; part < parts.count; part++) {
            const char *name =
                clr_format(context, "%.*s", (int)strcspn(parts.items[part], "="), parts.items[part]);
            if (!clr_names_have_exact(settings, name))
                clr_names_add(context, &settings, name);
        }
    }
    return settings;
}

static void plot_measure(clr_context *context, const clr_summary *summary, clr_grid_plots *made)
{
    const clr_sample *end = summary->samples + summary->sample_count;
    for (const clr_sample *first = summary->samples, *next = first; first < end; first = next) {
        while (next < end && next->experiment == first->experiment)
            next++;
        int count = (int)(next - first);
        clr_names settings = varied_settings(context, first, count);
        const int *styles = clr_styles_of_rows(context, summary, first->experiment);
        for (int i = 0; i < settings.count; i++)
            plot_setting(&(sweep){context, summary, settings.items[i], styles, .made = made}, first, count);
    }
}

clr_grid_plots *clr_plot_grids(clr_context *context, const clr_summary *summary)
{
    clr_grid_plots *made = CLR_NEW(context, clr_grid_plots, 1);
    for (; summary; summary = summary->next)
        plot_measure(context, summary, made);
    return made;
}
