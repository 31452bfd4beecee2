/* Series as lines, dots or bars, together or each in its own panel. What belongs to one series is in groups
 * with its number as `data-series`, by which a page can single it out. */
#include "report/figures/frame.h"
#include "report/figures/lettering.h"

#include <math.h>

enum {
    LEFT = 20, /* of the ticks' labels */
    RIGHT = CLR_PLOT_WIDTH - 8,
    AXES_HEIGHT = 240,
    PANEL_HEIGHT = 88,
    PANEL_GAP = 14,
    KEY_WIDTH = 34,
    LEGEND_GAP = 4,
    MOST_MARKERS = 12
};

typedef struct {
    const char *colour, *dashes;
} pen;

/* Okabe and Ito's colours, then Tol's. Those that look most alike with colour blindness, or in grey, differ
 * in their dashes. A colour that comes round again has other dashes. */
static pen pen_of(int style)
{
    static const char *const dashes[] = {NULL, "7 3", "2 2", "8 2 2 2"};
    static const struct {
        const char *colour;
        int dashes;
    } first[CLR_COLOURS] = {{"#0072b2", 0}, {"#d55e00", 0}, {"#009e73", 1}, {"#cc79a7", 0},
                            {"#e69f00", 1}, {"#56b4e9", 1}, {"#000000", 0}, {"#882255", 1},
                            {"#999933", 2}, {"#332288", 2}, {"#888888", 2}, {"#44aa99", 3}};
    int index = style % CLR_COLOURS;
    return (pen){first[index].colour,
                 dashes[(first[index].dashes + style / CLR_COLOURS) % CLR_COUNT(dashes)]};
}

void clr_add_point(clr_context *context, clr_series *series, clr_point point)
{
    CLR_RESERVE(context, series->points, series->capacity, series->count + 1);
    series->points[series->count++] = point;
}

/* A dashed line's marker is hollow. */
static void write_marker(FILE *out, int style, double x, double y)
{
    static const char *const shapes[] = {"m-2.8,0a2.8,2.8 0 1 0 5.6,0a2.8,2.8 0 1 0-5.6,0",
                                         "m-2.5,-2.5h5v5h-5z",
                                         "m0,-3.4l3.2,5.8h-6.4z",
                                         "m0,-3.5l3.5,3.5-3.5,3.5-3.5,-3.5z",
                                         "m0,3.4l3.2,-5.8h-6.4z",
                                         "m-3,-3l6,6m0,-6l-6,6",
                                         "m3.4,0l-5.8,3.2v-6.4z"};
    pen p = pen_of(style);
    fprintf(out, "<path d=\"M%.1f,%.1f%s\" fill=\"%s\" stroke=\"%s\" stroke-width=\"1.3\"/>", x, y,
            shapes[style % CLR_COUNT(shapes)], p.dashes ? "#fff" : p.colour, p.colour);
}

/* Ends a path's data, and the element. */
static void stroke(FILE *out, pen p, double width)
{
    fprintf(out, "\" fill=\"none\" stroke=\"%s\" stroke-width=\"%.1f\" stroke-linejoin=\"round\"", p.colour,
            width);
    if (p.dashes)
        fprintf(out, " stroke-dasharray=\"%s\"", p.dashes);
    fputs("/>", out);
}

static bool is_joined(const clr_frame *f, const clr_series *s)
{
    return s->is_level || (f->plot->kind != CLR_DOTS && s->count > 1);
}

/* Only where lines must be told apart. */
static bool is_dashed(const clr_frame *f)
{
    return f->plot->count > 1 && !f->plot->in_panels && f->plot->kind != CLR_STACKED_BARS;
}

/* A level has a point at either end. */
static int corners_of(const clr_series *s)
{
    return s->is_level ? 2 : s->count;
}

/* In the picture, so many spreads above the line. Dots at one mark stand side by side. */
static clr_point corner(const clr_frame *f, const clr_series *s, int index, int spreads)
{
    const clr_plot *plot = f->plot;
    clr_point p = s->points[s->is_level ? 0 : index];
    if (plot->kind == CLR_DOTS && plot->marks)
        p.x += ((double)(s - plot->series) - (plot->count - 1) / 2.0) * fmin(0.1, 0.7 / plot->count);
    return (clr_point){.x = !s->is_level ? clr_place(&f->x, p.x)
                            : index      ? f->x.to
                                         : f->x.from,
                       .y = clr_place(&f->y, p.y + spreads * fmax(p.spread, 0))};
}

static bool has_band(const clr_frame *f, const clr_series *s)
{
    bool has_spread = false;
    for (int i = 0; i < s->count; i++)
        has_spread |= s->points[i].spread >= 0;
    return has_spread && is_joined(f, s) && f->plot->kind != CLR_TRACES;
}

static void write_band(FILE *out, const clr_frame *f, const clr_series *s, double opacity)
{
    if (!has_band(f, s))
        return;
    fprintf(out, "<polygon data-series=\"%d\" points=\"", (int)(s - f->plot->series));
    for (int i = 0, count = corners_of(s); i < 2 * count; i++) {
        clr_point p = i < count ? corner(f, s, i, 1) : corner(f, s, 2 * count - 1 - i, -1);
        fprintf(out, "%.1f,%.1f ", p.x, p.y);
    }
    fprintf(out, "\" fill=\"%s\" fill-opacity=\"%.2f\" pointer-events=\"none\"/>", pen_of(s->style).colour,
            opacity);
}

/* Of points that are not joined, their bars. */
static void write_line(FILE *out, const clr_frame *f, const clr_series *s, pen p)
{
    fputs("<path d=\"", out);
    for (int i = 0; i < corners_of(s); i++) {
        clr_point at = corner(f, s, i, 0);
        if (is_joined(f, s))
            fprintf(out, "%c%.1f,%.1f", i ? 'L' : 'M', at.x, at.y);
        else if (s->points[i].spread > 0)
            fprintf(out, "M%.1f,%.1fV%.1f", at.x, corner(f, s, i, -1).y, corner(f, s, i, 1).y);
    }
    p.dashes = is_joined(f, s) && is_dashed(f) ? p.dashes : NULL;
    stroke(out, p, s->count > 4 * MOST_MARKERS ? 1.2 : 1.6);
}

/* A line of many points has a few, and neighbours' markers take turns. */
static void write_markers(FILE *out, const clr_frame *f, const clr_series *s)
{
    const clr_plot *plot = f->plot;
    if (s->is_level || (is_joined(f, s) && (plot->kind == CLR_TRACES || plot->in_panels)))
        return;
    bool is_crowded =
        s->count > MOST_MARKERS || (!plot->marks && s->count > 7 && plot->count > CLR_FEW_SERIES);
    int every = is_joined(f, s) && is_crowded ? CLR_CEIL_DIV(s->count, 4) : 1,
        index = (int)(s - plot->series);
    for (int i = every > plot->count ? index * every / plot->count : index % every; i < s->count; i += every)
        write_marker(out, s->style, corner(f, s, i, 0).x, corner(f, s, i, 0).y);
}

/* Every band lies below every line, and many bands are fainter than few. */
static void write_series(FILE *out, const clr_frame *f)
{
    const clr_plot *plot = f->plot;
    int bands = 0;
    for (int s = 0; s < plot->count; s++)
        bands += has_band(f, &plot->series[s]);
    for (int s = 0; s < plot->count; s++)
        write_band(out, f, &plot->series[s], bands > CLR_FEW_SERIES ? 0.07 : 0.16);
    for (int s = 0; s < plot->count; s++) {
        fprintf(out, "<g data-series=\"%d\">", s);
        write_line(out, f, &plot->series[s], pen_of(plot->series[s].style));
        write_markers(out, f, &plot->series[s]);
        fputs("</g>", out);
    }
}

static void write_bars(FILE *out, const clr_frame *f)
{
    const clr_plot *plot = f->plot;
    int bars = plot->series[0].count;
    double width = 0.75 * (f->x.to - f->x.from) / CLR_MAX(bars, 3);
    for (int i = 0; i < bars; i++) {
        double base = 0;
        for (const clr_series *s = plot->series; s < plot->series + plot->count; base += s++->points[i].y)
            if (s->points[i].y > 0)
                fprintf(
                    out,
                    "<path data-series=\"%d\" d=\"M%.1f,%.1fh%.1fV%.1fh%.1fz\" fill=\"%s\" stroke=\"#fff\""
                    " stroke-width=\"0.6\"/>",
                    (int)(s - plot->series), clr_place(&f->x, s->points[i].x) - width / 2,
                    clr_place(&f->y, base), width, clr_place(&f->y, base + s->points[i].y), -width,
                    pen_of(s->style).colour);
    }
}

static void write_key(FILE *out, const clr_frame *f, const clr_series *s, double left, double middle)
{
    clr_plot_kind kind = f->plot->kind;
    if (is_joined(f, s) || kind == CLR_STACKED_BARS) {
        pen p = pen_of(s->style);
        p.dashes = is_dashed(f) ? p.dashes : NULL;
        fprintf(out, "<path d=\"M%.1f,%.1fh%d", left, middle, KEY_WIDTH - 7);
        stroke(out, p, kind == CLR_STACKED_BARS ? 10 : 1.6);
    }
    if (kind != CLR_STACKED_BARS && !s->is_level && (kind != CLR_TRACES || !is_joined(f, s)))
        write_marker(out, s->style, left + (KEY_WIDTH - 7) / 2.0, middle);
}

/* Returns where it ends. */
static int write_legend(FILE *out, const clr_frame *f, int top)
{
    const clr_plot *plot = f->plot;
    double widest = 0;
    for (int s = 0; s < plot->count; s++)
        widest = fmax(widest, clr_text_width(plot->series[s].label));
    int columns = (int)fmax(1, fmin(5, (RIGHT - LEFT) / (widest + KEY_WIDTH + 10))), height = 0;
    double width = (double)(RIGHT - LEFT) / columns;
    for (int s = 0; s < plot->count; s++) {
        top += s % columns ? 0 : height;
        double left = LEFT + s % columns * width;
        const char *label = plot->series[s].label;
        height = LEGEND_GAP + clr_write_lines(NULL, 0, 0, "", label, width - KEY_WIDTH);
        if (!out)
            continue;
        fprintf(
            out,
            "<g data-series=\"%d\"><rect x=\"%.1f\" y=\"%d\" width=\"%.1f\" height=\"%d\" fill=\"#fff\"/>", s,
            left, top, width, height);
        write_key(out, f, &plot->series[s], left, top + 10);
        clr_write_lines(out, left + KEY_WIDTH, top + 14, "", label, width - KEY_WIDTH);
        fputs("</g>", out);
    }
    return top + height;
}

static int write_together(FILE *out, clr_frame f, int top)
{
    f.y.to = top;
    f.y.from = top + AXES_HEIGHT;
    int baseline = top + AXES_HEIGHT + clr_room_below(&f) + CLR_LINE_HEIGHT + 2;
    if (out) {
        clr_write_frame(out, &f, true, true);
        clr_label_frame(out, &f, (f.x.from + f.x.to) / 2, top + AXES_HEIGHT / 2.0, baseline);
        (f.plot->kind == CLR_STACKED_BARS ? write_bars : write_series)(out, &f);
    }
    return write_legend(out, &f, baseline + 8) + 2;
}

/* The other series are behind it in grey, unless they are traces, which would be a thicket. */
static void write_panel(FILE *out, const clr_frame *f, int index)
{
    const clr_plot *plot = f->plot;
    const clr_series *own = &plot->series[index];
    clr_write_frame(out, f, index >= plot->count - 2, index % 2 == 0);
    for (const clr_series *s = plot->series; plot->kind == CLR_LINES && s < plot->series + plot->count; s++)
        if (s != own && is_joined(f, s))
            write_line(out, f, s, (pen){.colour = "#dcdcdc"});
    write_band(out, f, own, 0.3);
    write_line(out, f, own, pen_of(own->style));
    write_markers(out, f, own);
}

/* Two across. */
static int write_panels(FILE *out, clr_frame f, int top)
{
    const clr_plot *plot = f.plot;
    double left = f.x.from, width = (RIGHT - left - PANEL_GAP) / 2;
    int bottom = top - CLR_LINE_HEIGHT / 2;
    for (int first = 0; first < plot->count; first += 2) {
        int last = CLR_MIN(first + 1, plot->count - 1), heading = 0;
        for (int s = first; s <= last; s++)
            heading = CLR_MAX(heading, clr_write_lines(NULL, 0, 0, "", plot->series[s].label, width));
        int baseline = bottom + CLR_LINE_HEIGHT + 7;
        f.y.to = baseline + heading - CLR_LINE_HEIGHT + 5;
        f.y.from = bottom = (int)f.y.to + PANEL_HEIGHT;
        for (int s = first; out && s <= last; s++) {
            f.x.from = left + (s - first) * (width + PANEL_GAP);
            f.x.to = f.x.from + width;
            clr_write_lines(out, f.x.from + width / 2, baseline, CLR_CENTRED, plot->series[s].label, width);
            write_panel(out, &f, s);
        }
    }
    int baseline = bottom + 2 * CLR_LINE_HEIGHT + 2;
    if (out)
        clr_label_frame(out, &f, (left + RIGHT) / 2, (top + bottom) / 2.0, baseline);
    return baseline + 8;
}

int clr_write_plot(const clr_plot *plot, FILE *out)
{
    clr_frame f = clr_frame_of(plot);
    f.x.from = LEFT + clr_room_beside(&f);
    f.x.to = RIGHT;
    int (*write_body)(FILE *, clr_frame, int) = plot->in_panels ? write_panels : write_together;
    int top = clr_below_title(plot->title), height = write_body(NULL, f, top);
    if (out) {
        clr_begin_picture(out, height, plot->title);
        write_body(out, f, top);
        fputs("</svg>\n", out);
    }
    return height;
}
