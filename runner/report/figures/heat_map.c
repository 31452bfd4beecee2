#include "report/figures/frame.h"
#include "report/figures/lettering.h"

#include <math.h>

enum { SIDE = 290, SCALE_STEPS = 10, SCALE_WIDTH = 10 };

/* From white to dark blue. */
static void write_shade(FILE *out, double x, double y, double width, double height, double share)
{
    share = fmin(fmax(share, 0), 1);
    fprintf(out, "<path d=\"M%.1f,%.1fh%.1fv%.1fh%.1fz\" fill=\"#%02x%02x%02x\"/>", x, y, width, height,
            -width, (int)(247 - 239 * share), (int)(251 - 170 * share), (int)(255 - 99 * share));
}

static clr_numeral numeral_of(const clr_heat_map *map, double value)
{
    return clr_short_number(map->greatest_error > 0 ? value : round(value), 3);
}

static bool numbers_fit(const clr_heat_map *map)
{
    double widest = clr_text_width("100");
    for (int row = 0; row < map->side; row++)
        for (int col = 0; col < map->side; col++)
            if (!isnan(map->cells[row][col]))
                widest = fmax(widest, clr_text_width(numeral_of(map, map->cells[row][col]).text));
    return widest + 1 < (double)SIDE / map->side;
}

static double top_of_scale(const clr_heat_map *map)
{
    return map->greatest_error > 0 ? map->greatest_error : 100;
}

static void write_cells(FILE *out, const clr_heat_map *map, double left, double top)
{
    double cell = (double)SIDE / map->side;
    bool has_numbers = numbers_fit(map);
    for (int row = 0; row < map->side; row++) {
        for (int col = 0; col < map->side; col++) {
            double value = map->cells[row][col], share = value / top_of_scale(map);
            double x = left + col * cell, y = top + row * cell;
            if (isnan(value))
                continue;
            write_shade(out, x, y, cell - 0.5, cell - 0.5, share);
            if (has_numbers)
                clr_write_lines(out, x + cell / 2, y + cell / 2 + 4,
                                share > 0.72 ? CLR_CENTRED " fill=\"#fff\"" : CLR_CENTRED,
                                numeral_of(map, value).text, INFINITY);
        }
    }
}

static void write_scale(FILE *out, const clr_heat_map *map, double left, double top)
{
    for (int i = 0; i < SCALE_STEPS; i++)
        write_shade(out, left, top + (double)SIDE * i / SCALE_STEPS, SCALE_WIDTH, (double)SIDE / SCALE_STEPS,
                    1 - (i + 0.5) / SCALE_STEPS);
    for (int halves = 0; halves <= 2; halves++)
        fprintf(out, "<text x=\"%.1f\" y=\"%.1f\">%s%s</text>", left + SCALE_WIDTH + 3,
                top + SIDE - (SIDE - 10) * halves / 2.0, numeral_of(map, top_of_scale(map) * halves / 2).text,
                map->greatest_error > 0 ? "" : "%");
}

void clr_write_heat_map(const clr_heat_map *map, FILE *out)
{
    double cell = (double)SIDE / map->side,
           widest = clr_text_width(clr_short_number(map->tasks[map->side - 1], 7).text);
    double left = 24 + widest, top = clr_below_title(map->title);
    clr_begin_picture(out, (int)top + SIDE + 42, map->title);
    write_cells(out, map, left, top);
    for (int i = map->side - 1; i >= 0; i -= (int)ceil((widest + 6) / cell)) {
        clr_numeral task = clr_short_number(map->tasks[i], 7);
        clr_write_lines(out, left - 5, top + (i + 0.5) * cell + 4, CLR_FLUSH_RIGHT, task.text, INFINITY);
        clr_write_lines(out, left + (i + 0.5) * cell, top + SIDE + CLR_LINE_HEIGHT, CLR_CENTRED, task.text,
                        INFINITY);
    }
    write_scale(out, map, left + SIDE + 7, top);
    clr_write_axis_labels(out, "tested on task", "after task", left + SIDE / 2.0, top + SIDE / 2.0,
                          top + SIDE + 34);
    fputs("</svg>\n", out);
}
