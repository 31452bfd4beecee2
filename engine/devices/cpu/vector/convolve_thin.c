/* Convolutions with too few channels to fill a vector with their results. Their vectors lie along the sources
 * where those are deep, and along the lines of a single plane. */
#include "devices/cpu/regions.h"
#include "devices/cpu/vector/vector.h"

enum { DOT_ROWS = 4, DOT_BLOCK = 128, MOST_PLANE_PARTS = 64 };

typedef struct {
    const clr_convolve_args *args;
    clr_regions regions;
    int taps, depth, width; /* the last two are a group's source channels and results */
    float *weights;         /* [results, taps, depth] */
} dot_job;

/* Every result of up to DOT_ROWS pixels, which reads their sources in order. Runs are whole vectors long. */
static void dot_pixels(const dot_job *work, const clr_tap_run *runs, int run_count,
                       const clr_pixel_pair *pixels, int count)
{
    const clr_convolve_args a = *work->args;
    const float least = a.relu ? 0 : -INFINITY, *weights = work->weights, *x[DOT_ROWS];
    for (int r = 0; r < DOT_ROWS; r++)
        x[r] = a.x + pixels[CLR_MIN(r, count - 1)].source;
    for (ptrdiff_t col = 0, group = 0, within = 0; col < a.grid.cols;
         col++, weights += (ptrdiff_t)work->taps * work->depth) {
        vec sums[DOT_ROWS] = {{0}};
        for (const clr_tap_run *run = runs; run < runs + run_count; run++) {
            for (ptrdiff_t i = 0; i < run->length; i += LANES) {
                vec factors = vec_load(weights + run->weight + i);
                UNROLLED
                for (int r = 0; r < DOT_ROWS; r++)
                    sums[r] =
                        vec_fma(vec_load(x[r] + group * work->depth + run->source + i), factors, sums[r]);
            }
        }
        quad totals = quad_totals(sums) + (a.bias ? a.bias[col] : 0);
        for (int r = 0; r < count; r++)
            clr_put(&a.out[pixels[r].target + col], totals[r] < least ? least : totals[r], a.accumulate);
        within = within + 1 < work->width ? within + 1 : 0;
        group += within == 0;
    }
}

static void dot_range(const void *opaque, int first, int last, int thread)
{
    const dot_job *work = opaque;
    clr_region_lists lists = clr_lists_of(&work->regions, thread);
    clr_pixel_pair pixels[DOT_BLOCK];
    for (int top = first; top < last; top += DOT_BLOCK) {
        clr_sort_pixels(&work->regions, top, CLR_MIN(DOT_BLOCK, last - top), pixels, lists.ends);
        for (int region = 0, start = 0; region < work->regions.count; start = lists.ends[region++]) {
            int end = lists.ends[region],
                runs = end > start
                           ? clr_list_runs(&work->regions, region, work->depth, 0, work->depth, lists.runs)
                           : 0;
            for (int i = start; i < end; i += DOT_ROWS)
                dot_pixels(work, lists.runs, runs, pixels + i, CLR_MIN(DOT_ROWS, end - i));
        }
    }
}

static bool convolve_by_dots(clr_cpu *cpu, const clr_convolve_args *args, bool backward)
{
    const clr_window *w = &args->window;
    const int taps = clr_taps(w), depth = args->grid.depth / taps, width = args->grid.cols / w->groups;
    if (width > LANES / 4 || depth % LANES != 0)
        return false;
    float *next =
        clr_arena_take(&cpu->workspace, (size_t)args->grid.cols * (size_t)args->grid.depth * sizeof(float));
    dot_job work = {args, clr_find_regions(cpu, w, backward), taps, depth, width, next};
    for (ptrdiff_t col = 0; col < args->grid.cols; col++)
        for (ptrdiff_t tap = 0; tap < taps; tap++)
            for (ptrdiff_t i = 0; i < depth; i++)
                *next++ = args->weight[backward ? ((taps - 1 - tap) * width + col % width) * w->filters +
                                                      col / width * depth + i
                                                : (tap * depth + i) * w->filters + col];
    clr_cpu_share(cpu, dot_range, &work, args->grid.rows,
                  (double)args->grid.rows * args->grid.cols * (4.0 + (double)args->grid.depth / LANES));
    return true;
}

static bool is_single_plane(const clr_window *w)
{
    return w->channels == 1 && w->filters == 1 && w->axes[2].stride == 1 && w->axes[2].out >= 16;
}

/* Where a tap joins a line of outputs to a line of inputs. */
typedef struct {
    ptrdiff_t input, output; /* the first pixels */
    int count;               /* 0 if it does not */
} overlap;

/* `line` is one of the outputs' or, `backward`, of the inputs'. */
static overlap overlap_of(const clr_window *w, int line, int tap, bool backward)
{
    const clr_window_axis *z = w->axes, *y = z + 1, *x = z + 2;
    clr_place here = clr_place_in(line, backward ? z->in : z->out, backward ? y->in : y->out, 1),
              k = clr_tap_place(w, tap);
    int plane = (backward ? clr_output_along : clr_input_along)(z, here.at[0], k.at[0]);
    int row = (backward ? clr_output_along : clr_input_along)(y, here.at[1], k.at[1]);
    int shift = k.at[2] * x->dilation - x->padding, first = CLR_MAX(-shift, 0),
        end = CLR_MIN(x->out, x->in - shift);
    if (plane < 0 || row < 0 || end <= first)
        return (overlap){0};
    ptrdiff_t other =
        (here.example * (backward ? z->out : z->in) + plane) * (backward ? y->out : y->in) + row;
    return (overlap){(backward ? line : other) * x->in + first + shift,
                     (backward ? other : line) * x->out + first, end - first};
}

typedef struct {
    const clr_convolve_args *args;
    bool backward;
} plane_job;

static void filter_lines(const void *opaque, int first, int last, int thread)
{
    (void)thread;
    const plane_job *work = opaque;
    const clr_convolve_args *a = work->args;
    const int width = work->backward ? a->window.axes[2].in : a->window.axes[2].out;
    const float start = a->bias ? *a->bias : 0;
    for (int line = first; line < last; line++) {
        float *out = a->out + (ptrdiff_t)line * width;
        for (int i = 0, end = a->accumulate ? 0 : width; i < end; i++)
            out[i] = start;
        for (int tap = 0; tap < clr_taps(&a->window); tap++) {
            overlap o = overlap_of(&a->window, line, tap, work->backward);
            const float *restrict from = a->x + (work->backward ? o.output : o.input),
                                  weight = a->weight[tap];
            float *restrict to = a->out + (work->backward ? o.input : o.output);
            for (int i = 0; i < o.count; i++)
                to[i] += weight * from[i];
        }
        for (int i = 0, end = a->relu ? width : 0; i < end; i++)
            out[i] = clr_relu_of(out[i]);
    }
}

bool FOR_ISA(clr_convolve_thin)(clr_cpu *cpu, const clr_convolve_args *args, bool backward)
{
    if (!is_single_plane(&args->window))
        return convolve_by_dots(cpu, args, backward);
    int width = backward ? args->window.axes[2].in : args->window.axes[2].out;
    clr_cpu_share(cpu, filter_lines, &(plane_job){args, backward}, args->grid.rows / width,
                  0.3 * args->grid.rows * args->grid.depth);
    return true;
}

typedef struct {
    const clr_convolve_to_weights_args *args;
    int parts;
    float *sums; /* [parts, taps] */
} plane_sums;

static float dot_of(const float *x, const float *y, int count)
{
    vec even = {0}, odd = {0};
    int i = 0;
    for (; i + 2 * LANES <= count; i += 2 * LANES) {
        even = vec_fma(vec_load(x + i), vec_load(y + i), even);
        odd = vec_fma(vec_load(x + i + LANES), vec_load(y + i + LANES), odd);
    }
    float sum = vec_total(even + odd);
    for (; i < count; i++)
        sum += x[i] * y[i];
    return sum;
}

static void sum_parts(const void *opaque, int first, int last, int thread)
{
    (void)thread;
    const plane_sums *work = opaque;
    const clr_convolve_to_weights_args *a = work->args;
    int64_t lines = a->grid.depth / a->window.axes[2].out;
    for (int part = first; part < last; part++) {
        for (int tap = 0; tap < a->grid.rows; tap++) {
            float sum = 0;
            for (int64_t line = part * lines / work->parts; line < (part + 1) * lines / work->parts; line++) {
                overlap o = overlap_of(&a->window, (int)line, tap, false);
                sum += dot_of(a->x + o.input, a->gradient + o.output, o.count);
            }
            work->sums[(ptrdiff_t)part * a->grid.rows + tap] = sum;
        }
    }
}

bool FOR_ISA(clr_thin_to_weights)(clr_cpu *cpu, const clr_convolve_to_weights_args *args)
{
    if (!is_single_plane(&args->window))
        return false;
    int taps = args->grid.rows,
        parts = CLR_MIN(MOST_PLANE_PARTS, args->grid.depth / args->window.axes[2].out);
    plane_sums work = {args, parts,
                       clr_arena_take(&cpu->workspace, (size_t)parts * (size_t)taps * sizeof(float))};
    clr_cpu_share(cpu, sum_parts, &work, parts, 0.3 * taps * args->grid.depth);
    cpu->launch(cpu, CLR_OP_sum,
                &(clr_sum_args){{1, taps, parts}, {work.sums, taps, 1}, 1, args->accumulate, args->out});
    return true;
}
