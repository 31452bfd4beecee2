/* Large products through OpenBLAS, which runs single-threaded on tiles that depend on the shape alone. */
#include "devices/cpu/cpu.h"
#include "devices/cpu/openblas.h"
#include "options/names.h"

#include <string.h>

enum { TILE = 512 };

typedef struct {
    const clr_openblas *blas;
    const clr_product_args *args;
} product;

/* OpenBLAS takes a processor newer than itself for an old one, such as a Prescott, and then runs several
 * times slower than our kernels. */
bool clr_blas_keeps_up(const char *core, const char *kernels)
{
    enum { FIRST_WITH_AVX512 = 3 };
    static const char *with_avx2[] = {"Haswell",  "Excavator",  "Zen",
                                      "SkylakeX", "Cooperlake", "SapphireRapids"};
    int place = clr_names_find((clr_names){.items = with_avx2, .count = CLR_COUNT(with_avx2)}, core);
    return strncmp(kernels, "avx", 3) != 0 ||
           place >= (strcmp(kernels, "avx512") == 0 ? FIRST_WITH_AVX512 : 0);
}

static CBLAS_TRANSPOSE orientation(clr_strided x)
{
    return x.col_step == 1 ? CblasNoTrans : CblasTrans;
}

static blasint leading_dimension(clr_strided x)
{
    return (blasint)(x.col_step == 1 ? x.row_step : x.col_step);
}

static void multiply_tiles(const void *job, int first, int last, int thread)
{
    (void)thread;
    const product *p = job;
    const clr_product_args *a = p->args;
    int across = CLR_CEIL_DIV(a->grid.cols, TILE);
    for (int tile = first; tile < last; tile++) {
        int top = tile / across * TILE, left = tile % across * TILE;
        int rows = CLR_MIN(TILE, a->grid.rows - top), cols = CLR_MIN(TILE, a->grid.cols - left);
        float *corner = a->out + clr_item_index(a->grid, top, left);
        p->blas->sgemm(CblasRowMajor, orientation(a->x), orientation(a->y), rows, cols, a->grid.depth, 1,
                       a->x.data + top * a->x.row_step, leading_dimension(a->x),
                       a->y.data + left * a->y.col_step, leading_dimension(a->y), a->accumulate ? 1.0F : 0.0F,
                       corner, a->grid.cols);
        for (int row = 0; row < rows && (a->bias || a->relu); row++) {
            float *out = corner + clr_item_index(a->grid, row, 0);
            for (int col = 0; col < cols; col++) {
                float sum = out[col] + (a->bias ? a->bias[left + col] : 0);
                out[col] = a->relu ? clr_relu_of(sum) : sum;
            }
        }
    }
}

bool clr_blas_product(const clr_cpu *cpu, const clr_product_args *args)
{
    clr_grid grid = args->grid;
    /* OpenBLAS's bits depend on a row's place and on the number of rows, so it gets no rows of examples. */
    if (!cpu->use_blas || args->x.col_step == 1 || grid.rows < TILE || grid.cols < 2 * TILE ||
        grid.depth < TILE)
        return false;
    int tiles = CLR_CEIL_DIV(grid.rows, TILE) * CLR_CEIL_DIV(grid.cols, TILE);
    double cycles = (double)grid.rows * grid.cols * grid.depth / 16;
    int threads = CLR_MIN(clr_cpu_team(cpu, cycles), tiles);
    if (threads > 1) /* starts the team, which can fail, before OpenBLAS takes the room */
        clr_cpu_start_threads(cpu);
    clr_cpu_deal(cpu, multiply_tiles, &(product){clr_openblas_begin(cpu->context, threads), args}, tiles,
                 cycles);
    clr_openblas_end(threads);
    return true;
}
