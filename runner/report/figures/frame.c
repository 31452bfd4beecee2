#include "report/figures/frame.h"

#include "report/figures/lettering.h"
#include "report/text.h"

#include <math.h>

enum { TITLE_BASELINE = 18, MOST_TICKS = 32, TICK_DIGITS = 7, FEW_NAMES = 4 };

int clr_below_title(const char *title)
{
    return TITLE_BASELINE - 4 + clr_write_title(NULL, 0, 0, title, CLR_PLOT_WIDTH);
}

void clr_begin_picture(FILE *out, int height, const char *title)
{
    fprintf(out,
            "<svg xmlns=\"http://www.w3.org/2000/svg\" width=\"%d\" height=\"%d\" viewBox=\"0 0 %d %d\""
            " role=\"img\" font-family=\"Helvetica, Arial, sans-serif\" font-size=\"%d\"><title>",
            CLR_PLOT_WIDTH, height, CLR_PLOT_WIDTH, height, CLR_FONT_SIZE);
    clr_write_markup(out, title);
    fputs("</title><rect width=\"100%\" height=\"100%\" fill=\"#fff\"/>", out);
    clr_write_title(out, CLR_PLOT_WIDTH / 2.0, TITLE_BASELINE, title, CLR_PLOT_WIDTH);
}

void clr_write_axis_labels(FILE *out, const char *x_label, const char *y_label, double middle_x,
                           double middle_y, double baseline)
{
    clr_write_lines(out, middle_x, baseline, CLR_CENTRED, x_label, INFINITY);
    clr_write_lines(out, -middle_y, CLR_FONT_SIZE, CLR_CENTRED " transform=\"rotate(-90)\"", y_label,
                    INFINITY);
}

typedef struct {
    double least, least_positive, greatest;
} range;

static void include(range *r, double value)
{
    if (isfinite(value))
        *r = (range){fmin(r->least, value), value > 0 ? fmin(r->least_positive, value) : r->least_positive,
                     fmax(r->greatest, value)};
}

/* A logarithmic axis shows 0 at its lower end. */
static clr_axis_scale scale_for(range r, bool log, int most_ticks)
{
    if (log && r.least >= 0 && r.greatest > 4 * r.least_positive) /* or it might have but one tick */
        return (clr_axis_scale){log10(r.least_positive), log10(r.greatest), .log = true,
                                .most_ticks = most_ticks};
    bool is_empty = r.least > r.greatest;
    return (clr_axis_scale){is_empty ? 0 : r.least, is_empty ? 0 : r.greatest, .most_ticks = most_ticks};
}

static void choose_step(clr_axis_scale *a, bool whole, double least_margin)
{
    double span = a->high - a->low, size = fmax(fabs(a->low), fabs(a->high));
    double margin = span > 1e-5 * size ? 0.03 * span : whole || size == 0 ? 0.5 : 0.05 * size;
    margin = fmax(margin, least_margin);
    double rough = fmax(span + 2 * margin, 1e-300) / a->most_ticks, power = pow(10, floor(log10(rough)));
    a->step = power * (rough <= power ? 1 : rough <= 2 * power ? 2 : rough <= 5 * power ? 5 : 10);
    a->step = whole || a->log ? fmax(a->step, 1) : a->step;
    a->low -= margin;
    a->high += margin;
}

static void include_series(const clr_plot *plot, const clr_series *s, range *x, range *y)
{
    for (int i = 0; i < s->count; i++) {
        clr_point p = s->points[i];
        for (const clr_series *below = plot->series; plot->kind == CLR_STACKED_BARS && below < s; below++)
            p.y += below->points[i].y;
        double spread = plot->kind == CLR_TRACES ? 0 : fmax(p.spread, 0);
        include(x, s->is_level ? NAN : p.x);
        include(y, p.y + spread);
        include(y, plot->log_y && p.y <= spread ? p.y : p.y - spread);
    }
}

clr_frame clr_frame_of(const clr_plot *plot)
{
    range x = {INFINITY, INFINITY, -INFINITY}, y = x;
    for (int s = 0; s < plot->count; s++)
        include_series(plot, &plot->series[s], &x, &y);
    for (int i = 0; i < plot->mark_count; i++)
        include(&x, plot->marks[i].at);
    for (int i = 0; i < 2 && plot->also_shown[0] != plot->also_shown[1]; i++)
        include(&y, plot->also_shown[i]);
    bool stacked = plot->kind == CLR_STACKED_BARS, dots = plot->kind == CLR_DOTS;
    include(&y, stacked ? 0 : NAN);
    include(&x, plot->kind == CLR_TRACES || plot->log_x ? 0 : NAN); /* if x stays linear */
    int ticks = plot->in_panels ? 6 : 8;
    clr_frame f = {plot, scale_for(x, plot->log_x, ticks), scale_for(y, plot->log_y, ticks)};
    double span = f.x.high - f.x.low;
    choose_step(&f.x, !dots && !plot->marks,
                stacked               ? 0.6 * fmax(1, span / CLR_MAX(plot->series[0].count - 1, 1))
                : dots && plot->marks ? 0.5
                                      : (dots || plot->marks) * 0.07 * span);
    choose_step(&f.y, stacked, 0);
    f.y.low = stacked ? 0 : f.y.low;
    return f;
}

double clr_place(const clr_axis_scale *axis, double value)
{
    value = fmax(axis->low, fmin(axis->high, axis->log ? log10(fmax(value, 1e-300)) : value));
    return axis->from + (axis->to - axis->from) * (value - axis->low) / (axis->high - axis->low);
}

/* Fills `values`, [MOST_TICKS], and returns how many there are. A logarithmic axis of few decades has ticks
 * at 2 and 5 times their ends too. */
static int list_ticks(const clr_axis_scale *a, double *values)
{
    static const int times[] = {1, 2, 5};
    int each = a->log && 3 * (a->high - a->low) <= a->most_ticks + 1 ? CLR_COUNT(times) : 1, count = 0;
    for (int i = 0; i < MOST_TICKS; i++) {
        int steps = i / each;
        double level = (floor(a->low / a->step) + steps) * a->step + log10(times[i % each]);
        if (level >= a->low && level <= a->high)
            values[count++] = a->log ? pow(10, level) : level;
    }
    return count;
}

/* A linear axis has one unit. */
static clr_numeral tick_label(const clr_axis_scale *a, double value)
{
    return clr_number_like(value, a->log ? value : fmax(fabs(a->low), fabs(a->high)), TICK_DIGITS);
}

double clr_room_beside(const clr_frame *frame)
{
    double values[MOST_TICKS], widest = 0;
    for (int i = 0, count = list_ticks(&frame->y, values); i < count; i++)
        widest = fmax(widest, clr_text_width(tick_label(&frame->y, values[i]).text));
    return widest + 6;
}

/* Marks that are names share the axis equally, and may wrap. Many long ones take turns on two levels. */
typedef struct {
    double width;
    int levels, height; /* of one level */
} name_layout;

static bool has_names(const clr_plot *plot)
{
    return plot->marks && plot->kind == CLR_DOTS;
}

static name_layout lay_out_names(const clr_frame *frame)
{
    const clr_plot *plot = frame->plot;
    double share = (frame->x.to - frame->x.from) / plot->mark_count;
    name_layout names = {share - 4, .levels = 1};
    for (int i = 0; i < plot->mark_count; i++)
        if (plot->mark_count > FEW_NAMES && clr_text_width(plot->marks[i].label) > share - 4)
            names = (name_layout){1.5 * share, .levels = 2};
    for (int i = 0; i < plot->mark_count; i++)
        names.height =
            CLR_MAX(names.height, clr_write_lines(NULL, 0, 0, "", plot->marks[i].label, names.width));
    return names;
}

int clr_room_below(const clr_frame *frame)
{
    if (!has_names(frame->plot))
        return CLR_LINE_HEIGHT;
    name_layout names = lay_out_names(frame);
    return names.levels * names.height;
}

/* With its label, if it has one, so far below the usual place. */
static void write_tick_of_x(FILE *out, const clr_frame *frame, clr_mark mark, double room, int drop)
{
    double at = clr_place(&frame->x, mark.at);
    fprintf(out, "<path d=\"M%.1f,%.1fV%.1f\" stroke=\"#e8e8e8\"/>", at, frame->y.to, frame->y.from + drop);
    if (mark.label)
        clr_write_lines(out, fmin(at, CLR_PLOT_WIDTH - fmin(clr_text_width(mark.label), room) / 2),
                        frame->y.from + CLR_LINE_HEIGHT + drop, CLR_CENTRED, mark.label, room);
}

static void write_names(FILE *out, const clr_frame *frame)
{
    name_layout names = lay_out_names(frame);
    for (int i = 0; i < frame->plot->mark_count; i++)
        write_tick_of_x(out, frame, frame->plot->marks[i], names.width, i % names.levels * names.height);
}

/* A tick whose label would touch the one before is left out. */
static void write_numbers_of_x(FILE *out, const clr_frame *frame, bool are_labelled)
{
    const clr_mark *marks = frame->plot->marks;
    double values[MOST_TICKS], taken = -INFINITY;
    for (int i = 0, count = marks ? frame->plot->mark_count : list_ticks(&frame->x, values); i < count; i++) {
        clr_numeral numeral = marks ? (clr_numeral){""} : tick_label(&frame->x, values[i]);
        clr_mark mark = marks ? marks[i] : (clr_mark){values[i], numeral.text};
        double at = clr_place(&frame->x, mark.at), half = clr_text_width(mark.label) / 2;
        if (at - half < taken + 3)
            continue;
        taken = at + half;
        write_tick_of_x(out, frame, (clr_mark){mark.at, are_labelled ? mark.label : NULL}, INFINITY, 0);
    }
}

void clr_write_frame(FILE *out, const clr_frame *frame, bool labels_x, bool labels_y)
{
    if (has_names(frame->plot))
        write_names(out, frame);
    else
        write_numbers_of_x(out, frame, labels_x);
    double values[MOST_TICKS];
    for (int i = 0, count = list_ticks(&frame->y, values); i < count; i++) {
        double at = clr_place(&frame->y, values[i]);
        fprintf(out, "<path d=\"M%.1f,%.1fH%.1f\" stroke=\"#e8e8e8\"/>", frame->x.from, at, frame->x.to);
        if (labels_y)
            clr_write_lines(out, frame->x.from - 5, at + 4, CLR_FLUSH_RIGHT,
                            tick_label(&frame->y, values[i]).text, INFINITY);
    }
    fprintf(out, "<path d=\"M%.1f,%.1fV%.1fH%.1f\" fill=\"none\" stroke=\"#000\"/>", frame->x.from,
            frame->y.to, frame->y.from, frame->x.to);
}

void clr_label_frame(FILE *out, const clr_frame *frame, double middle_x, double middle_y, double baseline)
{
    char x[64], y[64]; /* the plots that may be logarithmic have short labels of clrun's own */
    snprintf(x, sizeof x, "%s (log scale)", frame->plot->x_label);
    snprintf(y, sizeof y, "%s (log scale)", frame->plot->y_label);
    clr_write_axis_labels(out, frame->x.log ? x : frame->plot->x_label,
                          frame->y.log ? y : frame->plot->y_label, middle_x, middle_y, baseline);
}
