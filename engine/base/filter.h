/* The weights with which Pillow resizes along one axis. The filter is a triangle, which is widened when
 * shrinking so that every pixel counts. */
#ifndef CLR_BASE_FILTER_H
#define CLR_BASE_FILTER_H

/* `source` pixels are scaled to `scaled`, of which the middle `kept` are wanted. */
typedef struct {
    int source, kept;
    double scaled;
} clr_scaled_axis;

/* The source pixels behind one result. */
typedef struct {
    int first, count;
} clr_filter_span;

/* No result has more. */
int clr_most_filter_taps(clr_scaled_axis axis);
/* Writes a weight for each pixel of the span. They add up to one. */
clr_filter_span clr_filter_weights(clr_scaled_axis axis, int result, double *weights);

#endif
