/* What is around a plot's data: the picture, its title, and the axes with their ticks. */
#ifndef CLR_REPORT_FRAME_H
#define CLR_REPORT_FRAME_H

#include "report/figures/svg.h"

/* On a logarithmic axis `low` and `high` are logarithms. */
typedef struct {
    double low, high, step;
    double from, to; /* in the picture */
    bool log;
    int most_ticks;
} clr_axis_scale;

typedef struct {
    const clr_plot *plot;
    clr_axis_scale x, y;
} clr_frame;

/* Where the room below the title begins. */
int clr_below_title(const char *title);
void clr_begin_picture(FILE *out, int height, const char *title);
/* Centred on these places. The first is on that baseline, and the second at the picture's left edge. */
void clr_write_axis_labels(FILE *out, const char *x_label, const char *y_label, double middle_x,
                           double middle_y, double baseline);

/* Axes that hold all of the plot's data. The caller sets where they lie in the picture. */
clr_frame clr_frame_of(const clr_plot *plot);
double clr_place(const clr_axis_scale *axis, double value);
/* The room that the ticks' labels need beside and below the axes. The second depends on the width. */
double clr_room_beside(const clr_frame *frame);
int clr_room_below(const clr_frame *frame);
void clr_write_frame(FILE *out, const clr_frame *frame, bool labels_x, bool labels_y);
/* clr_write_axis_labels with the plot's labels, which then say if an axis is logarithmic. */
void clr_label_frame(FILE *out, const clr_frame *frame, double middle_x, double middle_y, double baseline);

#endif
