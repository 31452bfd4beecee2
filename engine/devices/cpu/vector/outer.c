/* A sum of a few outer products, x^T y, as a dense layer's gradient is after a small batch; and the
 * optimizers' updates by such a sum, which is then never written out. A row of it adds the rows of y for
 * which x is not its background c, to c (the sum of y's rows). Plain SGD does not touch a row of weights that
 * has none. */
#include "devices/cpu/vector/outer.h"
#include "devices/cpu/vector/halves.h"

enum {
    PIECE_VALUES = 1024, /* of a gradient, which stay in the first-level cache until an update reads them */
    PIECE_STEP = 12,     /* rows: whole blocks, and often whole cache lines */
    CACHED_VALUES = 1 << 18,
    BLOCK_TURN = 4 * PIECE_STEP,
    LISTED_ROWS = 16 * BLOCK_TURN, /* at a time */
};

typedef struct {
    outer_sum sum;
    outer_kernel *kernel;
    float *out; /* NULL if the sum goes to an update in pieces */
    bool skips; /* a row with no term */
    int turn;   /* rows that are taken in each strip before the next */
    clr_op op;
    const void *update;               /* the arguments of `op` */
    float (*totals)[CLR_MOST_TOTALS]; /* of each half of the new weights' rows; or NULL */
    char *pieces;                     /* one for each thread */
    size_t piece_bytes;
} job;

static void pack_strips(const outer_sum *sum, ptrdiff_t y_step, int most)
{
    const outer_sum a = *sum;
    for (int number = 0; number < count_strips(a.grid.cols, most); number++) {
        strip s = strip_of(a.grid.cols, most, number);
        for (int v = 0, vectors = CLR_CEIL_DIV(s.width, LANES); v < vectors; v++) {
            vec total = {0}, *packed = a.packed + (ptrdiff_t)number * (a.grid.depth + 1) * most + v;
            for (ptrdiff_t i = 0; i < a.grid.depth; i++, packed += most)
                total += *packed = load_in_strip(a.y + i * y_step + s.left, v, vectors, s.width);
            *packed = a.background == 0 ? vec_splat(0) : total * a.background;
        }
    }
}

/* Also lists the rows, and counts them. */
static int mark_rows(const job *work, int first, int last, uint32_t *marks, int32_t *list)
{
    typedef uint32_t vec_bits __attribute__((vector_size(sizeof(vec))));
    const outer_sum a = work->sum;
    int32_t *end = list;
    for (int row = first; row < last; row += LANES) {
        const int count = CLR_MIN(LANES, last - row);
        const uint32_t wanted = (1U << count) - 1;
        vec_bits bits = {0};
        for (ptrdiff_t i = a.grid.depth - 1; i >= 0; i--) {
            const float *x = a.x + i * a.x_step + row;
            bits += bits - (vec_bits)(vec_load_some(x, count) != a.background);
        }
        memcpy(marks + (row - first), &bits, sizeof bits);
        vec any = __builtin_convertvector((vec_mask)bits, vec);
        end = append_places(end, work->skips ? wanted & vec_differences(any, vec_splat(0)) : wanted, row);
    }
    return end_list(list, end, first);
}

/* The weights from `at` on, by a piece of their gradient. */
static void update_piece(const job *work, ptrdiff_t at, const float *piece, int count)
{
    if (work->op == CLR_OP_momentum) {
        clr_momentum_args a = *(const clr_momentum_args *)work->update;
        a.gradient.values = piece;
        a.weights += at;
        a.velocity += at;
        FOR_ISA(clr_momentum_values)(&a, 0, count, 0);
    } else {
        clr_adam_args a = *(const clr_adam_args *)work->update;
        a.gradient.values = piece;
        a.weights += at;
        a.mean += at;
        a.square += at;
        FOR_ISA(clr_adam_values)(&a, 0, count, 0);
    }
}

static void apply_listed(const job *work, outer_rows rows, int count)
{
    const int cols = work->sum.grid.cols;
    for (; count > 0; count -= rows.count, rows.list += rows.count) {
        rows.count = CLR_MIN(work->turn, count);
        rows.top = work->out ? 0 : *rows.list;
        work->kernel(&work->sum, &rows);
        if (!work->out)
            update_piece(work, (ptrdiff_t)rows.top * cols, rows.out, rows.count * cols);
    }
}

static void apply_rows(const job *work, int first, int last, int thread, float *totals)
{
    uint32_t marks[LISTED_ROWS];
    int32_t list[LISTED_ROWS + LIST_SLACK];
    outer_rows rows = {.list = list, .marks = marks, .fetches = work->out};
    rows.out = work->out ? work->out : (void *)(work->pieces + (size_t)thread * work->piece_bytes);
    rows.totals = totals ? memset(totals, 0, (size_t)work->sum.grid.cols * sizeof *totals) : NULL;
    for (int end; first < last; first = end) {
        end = CLR_MIN(first + LISTED_ROWS, last);
        rows.marked = first;
        apply_listed(work, rows,
                     work->kernel == FOR_ISA(clr_outer_by_marks)
                         ? mark_rows(work, first, end, marks, list)
                         : list_places(work->skips ? work->sum.x : NULL, 0, first, end, list));
    }
}

static void apply_range(const void *opaque, int first, int last, int thread)
{
    apply_rows(opaque, first, last, thread, NULL);
}

static void apply_halves(const void *opaque, int first, int last, int thread)
{
    const job *work = opaque;
    for (int half = first, rows = work->sum.grid.rows; half < last; half++)
        apply_rows(work, half_start(rows, half), half_start(rows, half + 1), thread,
                   work->totals ? work->totals[half] : NULL);
}

/* Whether skipping the zeros of x would cost more than it saves, to judge by its first and last terms. */
static bool suits_blocks(const outer_sum *sum)
{
    const clr_grid grid = sum->grid;
    if (grid.depth <= FEW_ROWS || grid.rows < BLOCK_ROWS || sum->background != 0)
        return false;
    const float *last = sum->x + (grid.depth - 1) * sum->x_step;
    int others = 0;
    for (int row = 0; row < grid.rows; row++)
        others += (sum->x[row] != 0) + (last[row] != 0);
    return grid.cols <= 2 * LANES || others > 0.3 * 2 * grid.rows;
}

static void prepare_kernel(clr_cpu *cpu, job *work, ptrdiff_t y_step)
{
    outer_sum *sum = &work->sum;
    const clr_grid grid = sum->grid;
    const bool in_blocks = suits_blocks(sum), has_one_term = grid.depth == 1 && sum->use != ADD;
    const int most = in_blocks      ? BLOCK_VECTORS
                     : has_one_term ? STRIP_VECTORS
                                    : MARKED_VECTORS,
              strips = count_strips(grid.cols, most);
    const int step = in_blocks ? PIECE_STEP : PIECE_STEP / 3;
    work->kernel = in_blocks      ? FOR_ISA(clr_outer_by_blocks)
                   : has_one_term ? FOR_ISA(clr_outer_of_one)
                                  : FOR_ISA(clr_outer_by_marks);
    work->skips &= !in_blocks;
    work->turn = !work->out    ? CLR_CEIL_DIV(PIECE_VALUES / step, grid.cols) * step
                 : strips == 1 ? grid.rows
                 : in_blocks   ? BLOCK_TURN
                               : ROWS_IN_TURN;
    if (has_one_term)
        return;
    sum->packed =
        clr_arena_take(&cpu->workspace, (size_t)strips * (size_t)((grid.depth + 1) * most) * sizeof(vec));
    pack_strips(sum, y_step, most);
}

/* Has the weights' next product find them just updated, and the totals if those are cheap. */
static void note_update(clr_cpu *cpu, job *work, const float *weights, bool leaves_totals)
{
    clr_updated_matrix *last = &cpu->updated;
    last->matrix = weights;
    last->rows = work->sum.grid.rows;
    last->cols = work->sum.grid.cols;
    last->has_sums = leaves_totals && last->cols <= CLR_MOST_TOTALS;
    work->totals = last->has_sums ? last->sums : NULL;
    cpu->halved_weights = NULL;
}

/* `work` has its use, and `a` the factors. `weights` are those that it updates, or NULL. */
static void run(clr_cpu *cpu, job *work, const clr_product_args *a, const float *weights,
                double cycles_per_value)
{
    const clr_grid grid = a->grid;
    const bool splits = splits_background(a), in_halves = splits && weights && weights == cpu->halved_weights;
    const float background = splits ? a->x_sparsity.background : 0;
    outer_sum *sum = &work->sum;
    sum->grid = grid;
    sum->x = a->x.data;
    sum->x_step = a->x.col_step;
    sum->y = a->y.data;
    sum->background = grid.depth > 1 ? background : 0; /* one term is no dearer whole */
    work->skips = background == 0 && (sum->use == ADD || sum->use == DESCEND);
    prepare_kernel(cpu, work, a->y.row_step);

    double share = splits ? 1 - (double)a->x_sparsity.share : 1;
    double cycles =
        in_halves ? INFINITY
                  : (double)grid.rows * grid.cols * (cycles_per_value + 0.5 * share * grid.depth / LANES);
    int team = in_halves ? 2 : clr_cpu_team(cpu, cycles);
    if (!work->out) {
        work->piece_bytes =
            CLR_CEIL_DIV((size_t)work->turn * (size_t)grid.cols * sizeof(float), CACHE_LINE) * CACHE_LINE;
        work->pieces = clr_arena_take(&cpu->workspace, (size_t)team * work->piece_bytes);
    }
    if (splits && weights)
        note_update(cpu, work, weights,
                    work->op == CLR_OP_sgd && background != 0 && (in_halves || team == 1));
    if (in_halves || work->totals)
        clr_cpu_share(cpu, apply_halves, work, count_halves(grid.rows), cycles);
    else
        clr_cpu_share(cpu, apply_range, work, grid.rows, cycles);
}

bool FOR_ISA(clr_outer_product)(clr_cpu *cpu, const clr_product_args *args)
{
    if (args->x.row_step != 1 || args->y.col_step != 1 || args->grid.depth > CLR_MOST_FACTOR_ROWS ||
        args->bias || args->relu)
        return false;
    job work = {.sum.use = args->accumulate ? ADD : STORE, .out = args->out, .op = CLR_OP_product};
    run(cpu, &work, args, NULL, 0.2);
    return true;
}

void FOR_ISA(clr_update_from_factors)(clr_cpu *cpu, clr_op op, const void *args)
{
    const clr_sgd_args *sgd = args;
    const clr_momentum_args *momentum = args;
    const clr_adam_args *adam = args;
    const clr_grid grid = *(const clr_grid *)args;
    const clr_factors factors = op == CLR_OP_sgd        ? sgd->gradient.factors
                                : op == CLR_OP_momentum ? momentum->gradient.factors
                                                        : adam->gradient.factors;
    const clr_product_args product = {grid, .x = {factors.x, 1, grid.rows}, .y = {factors.y, grid.cols, 1},
                                      .x_sparsity = factors.x_sparsity};
    job work = {.sum.use = STORE, .op = op, .update = args};
    if (op == CLR_OP_adam) {
        run(cpu, &work, &product, adam->weights, 2);
    } else if (op == CLR_OP_momentum) {
        run(cpu, &work, &product, momentum->weights, 0.3);
    } else {
        work.out = sgd->weights;
        work.sum.use = sgd->weight_decay == 0 ? DESCEND : DESCEND_AND_DECAY;
        work.sum.rate = *sgd->rate;
        work.sum.decay = sgd->weight_decay;
        /* Weights that fit one core's cache are shared out only when their product is. */
        run(cpu, &work, &product, sgd->weights, (double)grid.rows * grid.cols > CACHED_VALUES ? 0.3 : 0);
    }
}
