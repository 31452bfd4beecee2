/* How a convolution's kernels cut up the channels that they compute. A panel is a few vectors of one group's
 * channels. Its last vector ends where the panel does, overlapping the one before, so that no lane is masked;
 * only a group of less than a vector is padded. Winograd's kernels, which pack both factors, pad instead. */
#ifndef CLR_CPU_VECTOR_PANELS_H
#define CLR_CPU_VECTOR_PANELS_H

#include "devices/cpu/regions.h"
#include "devices/cpu/vector/vector.h"

/* TILE(vectors, rows): the most rows whose sums stay in registers. */
#if REGISTERS == 32
#define TILES(TILE) TILE(1, 10) TILE(2, 10) TILE(3, 8) TILE(4, 6) TILE(5, 5)
enum { MOST_VECTORS = 5, MOST_ROWS = 10 };
#else
#define TILES(TILE) TILE(1, 8) TILE(2, 6) TILE(3, 4)
enum { MOST_VECTORS = 3, MOST_ROWS = 8 };
#endif

#define EACH(i, count) \
    UNROLLED           \
    for (ptrdiff_t i = 0; i < (count); i++)

CLR_BODY void vec_put_some(float *to, vec v, ptrdiff_t count, bool accumulate)
{
    vec_store_some(to, accumulate ? v + vec_load_some(to, count) : v, count);
}

typedef struct {
    /* Each channel is a group of its own, so lanes read their own sources, and all count as one group. */
    bool lanewise;
    int groups, width;   /* the second is a group's channels */
    int vectors, panels; /* of a group */
} panel_layout;

typedef struct {
    int group, vectors;
    int first_vector;  /* counted through all groups */
    int column, width; /* among all channels */
    int last;          /* where the last vector starts, from `column` */
} panel_place;

static inline panel_layout lay_out_panels(const clr_window *w, int channels)
{
    bool lanewise = w->groups == w->channels && w->groups == w->filters && w->groups >= LANES;
    int groups = lanewise ? 1 : w->groups, vectors = CLR_CEIL_DIV(channels / groups, LANES);
    return (panel_layout){lanewise, groups, channels / groups, vectors,
                          CLR_CEIL_DIV(vectors, lanewise ? 2 : MOST_VECTORS)};
}

/* Of several panels, the last has at least two vectors, so an overlap stays within it. */
static inline panel_place panel_at(panel_layout layout, int index)
{
    int group = index / layout.panels;
    int64_t panel = index % layout.panels;
    int first = (int)(panel * layout.vectors / layout.panels),
        end = (int)((panel + 1) * layout.vectors / layout.panels);
    int width = CLR_MIN(end * LANES, layout.width) - first * LANES;
    return (panel_place){group,
                         end - first,
                         group * layout.vectors + first,
                         group * layout.width + first * LANES,
                         width,
                         CLR_MAX(width - LANES, 0)};
}

/* Copies `depth` rows of a panel, which `from` starts at, to [depth, vectors]. */
static inline void pack_panel(vec *to, const panel_place *panel, clr_strided from, int depth)
{
    const int vectors = panel->vectors, last = panel->last;
    if (from.col_step == 1 && panel->width >= LANES) {
        for (int i = 0; i < depth; i++)
            for (int v = 0; v < vectors; v++)
                *to++ = vec_load(from.data + i * from.row_step + column_of(v, vectors, last));
        return;
    }
    if (panel->width < LANES)
        memset(to, 0, (size_t)depth * sizeof *to);
    for (int v = 0; v < vectors; v++)
        copy_block((float *)(to + v), vectors * LANES,
                   (clr_strided){from.data + column_of(v, vectors, last) * from.col_step, from.row_step,
                                 from.col_step},
                   depth, CLR_MIN(panel->width, LANES));
}

#endif
