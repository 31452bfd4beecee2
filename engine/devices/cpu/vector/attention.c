/* Attention as products of tiles. A few queries at a time meet all of their head's keys. Their scores are a
 * panel with a lane for each query, so that a softmax needs no sum across lanes, and a thread's memory is
 * linear in the keys. */
#include "devices/cpu/vector/tiles.h"

/* In the backward pass, so many queries add to the gradients of the keys and values at once. */
enum { BLOCK_PANELS = CLR_CEIL_DIV(112, PANEL_WIDTH), BLOCK_QUERIES = BLOCK_PANELS * PANEL_WIDTH };

/* Some tokens of one head, as [tokens, width]. */
static clr_strided head_of(const float *x, clr_attention_shape s, int row, int tokens, int first)
{
    return (clr_strided){x + clr_head_vector(s, row, tokens, first) * s.width, (ptrdiff_t)s.heads * s.width,
                         1};
}

static clr_strided transposed(clr_strided x)
{
    return (clr_strided){x.data, x.col_step, x.row_step};
}

/* A matrix as a row of panels. */
typedef struct {
    panel_row *values;
    int depth, cols;
} packed;

static size_t packed_rows(int depth, int cols)
{
    return (size_t)depth * (size_t)CLR_CEIL_DIV(cols, PANEL_WIDTH);
}

static panel panel_of(packed y, int left)
{
    return (panel){.y = y.values + packed_rows(y.depth, left),
                   .depth = y.depth,
                   .width = CLR_MIN(PANEL_WIDTH, y.cols - left)};
}

static packed pack(panel_row *room, clr_strided y, int depth, int cols)
{
    for (int left = 0; left < cols; left += PANEL_WIDTH) {
        const int width = CLR_MIN(PANEL_WIDTH, cols - left);
        FOR_ISA(clr_pack_panel)(room + packed_rows(depth, left), from_corner(y, 0, left), depth, width);
    }
    return (packed){room, depth, cols};
}

/* The same with a column for each token, and zeros up to a whole number of vectors. */
static packed pack_lanes(panel_row *room, clr_strided tokens, int count, int width)
{
    pack(room, transposed(tokens), width, count);
    return (packed){room, width, CLR_CEIL_DIV(count, LANES) * LANES};
}

/* A head's rows lie far apart, and so would crowd into a few of a cache's sets. */
static clr_strided gather(panel_row *room, clr_strided x, int tokens, int width)
{
    float *values = (float *)room;
    for (ptrdiff_t i = 0; i < tokens; i++)
        memcpy(values + i * width, x.data + i * x.row_step, (size_t)width * sizeof(float));
    return (clr_strided){values, width, 1};
}

static void multiply(clr_strided x, int rows, packed y, bool accumulate, float *out, ptrdiff_t out_step)
{
    for (int left = 0; left < y.cols; left += PANEL_WIDTH) {
        panel p = panel_of(y, left);
        p.reads_out = accumulate;
        for (int row = 0, count; row < rows; row += count) {
            clr_strided tile = from_corner(x, row, 0);
            count = next_tile_rows(rows - row);
            FOR_ISA(clr_multiply_tile)(count, &tile, &p, out + row * out_step + left, out_step, NULL);
        }
    }
}

/* e^(x / log2(e)). Below 2^-60 it is zero: such shares change no sum, and would lead to slow subnormals. */
CLR_BODY vec share_of(vec x)
{
    return (vec)((vec_mask)vec_exp2(x) & ~(x < -60));
}

/* Turns one vector of each row of scores into shares, but does not divide by their
 * total. */
static vec take_softmax(panel_row *scores, int v, ptrdiff_t keys, float scale, vec *largest)
{
    enum { CHAINS = 4 };
    vec tops[CHAINS], total = {0};
    for (int c = 0; c < CHAINS; c++)
        tops[c] = scores[0][v];
    for (ptrdiff_t key = 0; key < keys; key += CHAINS) {
        UNROLLED
        for (int c = 0; c < CHAINS; c++)
            tops[c] = vec_max(scores[CLR_MIN(key + c, keys - 1)][v], tops[c]);
    }
    const vec top = *largest = vec_max(vec_max(tops[0], tops[1]), vec_max(tops[2], tops[3]));
    const float factor = scale * (float)M_LOG2E;
    ptrdiff_t key = 0;
    for (; key + CHAINS <= keys; key += CHAINS) {
        vec shares[CHAINS];
        UNROLLED
        for (int c = 0; c < CHAINS; c++)
            shares[c] = share_of((scores[key + c][v] - top) * factor);
        UNROLLED
        for (int c = 0; c < CHAINS; c++)
            scores[key + c][v] = shares[c];
        total += (shares[0] + shares[1]) + (shares[2] + shares[3]);
    }
    for (; key < keys; key++)
        total += scores[key][v] = share_of((scores[key][v] - top) * factor);
    return total;
}

typedef struct {
    const void *args;
    size_t thread_rows;
    panel_row *workspace;
} job;

/* The queries from `first` on, as many as fit a panel. `room` has a row for each key and each column. */
static void attend_panel(const clr_attend_args *a, int row, int first, clr_strided keys, packed values,
                         panel_row *room)
{
    const clr_attention_shape s = a->shape;
    int count = CLR_MIN(PANEL_WIDTH, s.queries - first);
    panel_row *scores = room + s.width;
    packed queries = pack_lanes(room, head_of(a->queries, s, row, s.queries, first), count, s.width);
    multiply(keys, s.keys, queries, false, (float *)scores, PANEL_WIDTH);
    vec largest[PANEL_VECTORS], totals[PANEL_VECTORS];
    for (int v = 0; v * LANES < count; v++)
        totals[v] = take_softmax(scores, v, s.keys, s.scale, &largest[v]);
    ptrdiff_t own = clr_head_vector(s, row, s.queries, first);
    multiply((clr_strided){(const float *)scores, 1, PANEL_WIDTH}, count, values, false,
             a->out + own * s.width, (ptrdiff_t)s.heads * s.width);
    for (int i = 0; i < count; i++, own += s.heads) {
        float total = totals[i / LANES][i % LANES], inverse = 1 / total, *out = a->out + own * s.width;
        for (int d = 0; d < s.width; d++)
            out[d] *= inverse;
        a->log_sums[own] = largest[i / LANES][i % LANES] * s.scale + logf(total);
    }
}

/* A unit is a panel of one head's queries. */
static void attend_units(const void *opaque, int first, int last, int thread)
{
    const job *work = opaque;
    const clr_attend_args *a = work->args;
    const clr_attention_shape s = a->shape;
    panel_row *room = work->workspace + (size_t)thread * work->thread_rows;
    size_t size = packed_rows(s.keys, s.width);
    int panels = CLR_CEIL_DIV(s.queries, PANEL_WIDTH);
    for (int unit = first, row = first / panels; unit < last; row++) {
        clr_strided keys = gather(room, head_of(a->keys, s, row, s.keys, 0), s.keys, s.width);
        packed values = pack(room + size, head_of(a->values, s, row, s.keys, 0), s.keys, s.width);
        for (; unit < last && unit / panels == row; unit++)
            attend_panel(a, row, unit % panels * PANEL_WIDTH, keys, values, room + 2 * size);
    }
}

static void attend_heads(const void *opaque, int first, int last, int thread)
{
    const clr_attend_args *a = ((const job *)opaque)->args;
    int panels = CLR_CEIL_DIV(a->shape.queries, PANEL_WIDTH);
    attend_units(opaque, first * panels, last * panels, thread);
}

static void share_heads(clr_cpu *cpu, clr_cpu_worker *worker, job work, int units, double cycles)
{
    size_t team = (size_t)CLR_MIN(clr_cpu_team(cpu, cycles), units);
    work.workspace = clr_arena_take(&cpu->workspace, team * work.thread_rows * sizeof(panel_row));
    clr_cpu_deal(cpu, worker, &work, units, cycles);
}

static double cycles_of(clr_attention_shape s, int rows)
{
    return (double)rows * CLR_MAX(s.queries, LANES) * s.keys * (s.width + 10) / LANES;
}

void FOR_ISA(clr_attend)(clr_cpu *cpu, const clr_attend_args *args)
{
    const clr_attention_shape s = args->shape;
    job work = {args, 2 * packed_rows(s.keys, s.width) + (size_t)s.width + (size_t)s.keys, NULL};
    /* Each unit packs its head's keys, so heads stay whole where they are plenty. */
    bool by_heads = args->grid.rows >= 4 * cpu->threads;
    share_heads(cpu, by_heads ? attend_heads : attend_units, work,
                args->grid.rows * (by_heads ? 1 : CLR_CEIL_DIV(s.queries, PANEL_WIDTH)),
                cycles_of(s, args->grid.rows));
}

/* One head in the backward pass. */
typedef struct {
    int row;
    clr_strided keys, values;
    packed packed_keys;
    float *to_keys, *to_values; /* [keys, width] */
    float *shares, *slopes;     /* [keys, BLOCK_QUERIES] */
    panel_row *room;            /* for a block's queries or their outputs' gradients */
} head;

static float mean_gain(const clr_attend_backward_args *a, ptrdiff_t query)
{
    int width = a->shape.width;
    const float *out = a->out + query * width, *gradient = a->gradient + query * width;
    vec sums = {0};
    for (int i = 0; i < width; i += LANES)
        sums = vec_fma(vec_load_some(out + i, width - i), vec_load_some(gradient + i, width - i), sums);
    return vec_total(sums);
}

/* Turns the block's scores into shares, and the shares' gradients into the scores'. */
static void find_slopes(const clr_attend_backward_args *a, const head *h, int first, int count)
{
    const clr_attention_shape s = a->shape;
    float log_sums[BLOCK_QUERIES] = {0}, mean_gains[BLOCK_QUERIES] = {0}, *shares = h->shares,
          *slopes = h->slopes;
    ptrdiff_t own = clr_head_vector(s, h->row, s.queries, first);
    for (int i = 0; i < count; i++, own += s.heads) {
        log_sums[i] = a->log_sums[own];
        mean_gains[i] = mean_gain(a, own);
    }
    for (int key = 0; key < s.keys; key++, shares += BLOCK_QUERIES, slopes += BLOCK_QUERIES) {
        for (int i = 0; i < count; i += LANES) {
            vec share = share_of((vec_load(shares + i) * s.scale - vec_load(log_sums + i)) * (float)M_LOG2E);
            vec_store(shares + i, share);
            vec_store(slopes + i, share * ((vec_load(slopes + i) - vec_load(mean_gains + i)) * s.scale));
        }
    }
}

static void attend_block_backward(const clr_attend_backward_args *a, const head *h, int first, int count)
{
    const clr_attention_shape s = a->shape;
    clr_strided queries = head_of(a->queries, s, h->row, s.queries, first),
                gradient = head_of(a->gradient, s, h->row, s.queries, first),
                shares = {h->shares, BLOCK_QUERIES, 1}, slopes = {h->slopes, BLOCK_QUERIES, 1};
    multiply(h->keys, s.keys, pack_lanes(h->room, queries, count, s.width), false, h->shares, BLOCK_QUERIES);
    multiply(h->values, s.keys, pack_lanes(h->room, gradient, count, s.width), false, h->slopes,
             BLOCK_QUERIES);
    find_slopes(a, h, first, count);
    if (a->to_values)
        multiply(shares, s.keys, pack(h->room, gradient, count, s.width), first > 0, h->to_values,
                 queries.row_step);
    if (a->to_keys)
        multiply(slopes, s.keys, pack(h->room, queries, count, s.width), first > 0, h->to_keys,
                 queries.row_step);
    if (a->to_queries)
        multiply(transposed(slopes), count, h->packed_keys, false,
                 a->to_queries + (queries.data - a->queries), queries.row_step);
}

/* A unit is a head. */
static void attend_backward_units(const void *opaque, int first, int last, int thread)
{
    const job *work = opaque;
    const clr_attend_backward_args *a = work->args;
    const clr_attention_shape s = a->shape;
    panel_row *room = work->workspace + (size_t)thread * work->thread_rows;
    size_t size = packed_rows(s.keys, s.width), scores = packed_rows(s.keys, BLOCK_QUERIES);
    for (int row = first; row < last; row++) {
        clr_strided keys = head_of(a->keys, s, row, s.keys, 0);
        ptrdiff_t corner = keys.data - a->keys;
        keys = gather(room, keys, s.keys, s.width);
        head h = {row,
                  keys,
                  gather(room + size, head_of(a->values, s, row, s.keys, 0), s.keys, s.width),
                  pack(room + 2 * size, keys, s.keys, s.width),
                  a->to_keys ? a->to_keys + corner : NULL,
                  a->to_values ? a->to_values + corner : NULL,
                  (float *)(room + 3 * size),
                  (float *)(room + 3 * size + scores),
                  room + 3 * size + 2 * scores};
        for (int query = 0; query < s.queries; query += BLOCK_QUERIES)
            attend_block_backward(a, &h, query, CLR_MIN(BLOCK_QUERIES, s.queries - query));
    }
}

void FOR_ISA(clr_attend_backward)(clr_cpu *cpu, const clr_attend_backward_args *args)
{
    const clr_attention_shape s = args->shape;
    job work = {args,
                3 * packed_rows(s.keys, s.width) + 2 * packed_rows(s.keys, BLOCK_QUERIES) +
                    packed_rows(BLOCK_QUERIES, s.width),
                NULL};
    share_heads(cpu, attend_backward_units, work, args->grid.rows, 2.5 * cycles_of(s, args->grid.rows));
}
