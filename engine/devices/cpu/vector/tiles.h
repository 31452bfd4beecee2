/* What dense products and attention are made of: a tile of x's rows times a panel of y, with the sums in
 * registers. Each output is one chain of multiply-adds in the order of the depth, so its bits depend neither
 * on the other rows nor on how the work is tiled or shared. */
#ifndef CLR_CPU_VECTOR_TILES_H
#define CLR_CPU_VECTOR_TILES_H

#include "devices/cpu/vector/vector.h"

/* Of the shapes that fit the registers, these load the least for each multiply-add. */
enum {
    TILE_ROWS = 6,
    PANEL_VECTORS = REGISTERS == 32 ? 4 : 2,
    PANEL_WIDTH = PANEL_VECTORS * LANES,
    LINE_VALUES = CACHE_LINE / sizeof(float)
};

typedef vec panel_row[PANEL_VECTORS];

/* A few columns of y, for a part of the depth. */
typedef struct {
    panel_row *y;      /* [depth] */
    const float *bias; /* [width] or NULL */
    int depth, width;
    bool reads_out, relu;
} panel;

/* Copies a panel from `y`, which starts at its corner, to `room`. Its last vector is padded with zeros. */
panel FOR_ISA(clr_pack_panel)(panel_row *room, clr_strided y, int depth, int width);

/* The first cache lines of TILE_ROWS rows, which a later tile will need. */
typedef struct {
    const float *corner;
    ptrdiff_t step;
    int lines;
} upcoming;

/* For at most TILE_ROWS rows. `next` is NULL, or two blocks. They are fetched bit by bit, as all at once
 * would stall the tile. */
void FOR_ISA(clr_multiply_tile)(int rows, const clr_strided *x, const panel *p, float *out,
                                ptrdiff_t out_step, const upcoming *next);

/* Two middling tiles hide latency better than a full one and a sliver. */
CLR_BODY int next_tile_rows(int remaining)
{
    return remaining <= TILE_ROWS ? remaining : CLR_MIN(TILE_ROWS, (remaining + 1) / 2);
}

CLR_BODY clr_strided from_corner(clr_strided x, int row, int col)
{
    x.data += row * x.row_step + col * x.col_step;
    return x;
}

#endif
