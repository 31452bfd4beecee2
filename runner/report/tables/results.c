#include "report/tables/results.h"

#include "options/names.h"

#include <math.h>

/* Over the seeds that both have. */
static clr_tally paired_difference(const clr_sample *sample, const clr_sample *baseline)
{
    clr_tally differences = {0};
    for (int i = 0, j = 0;
         sample && baseline && i < sample->finished_count && j < baseline->finished_count;) {
        clr_outcome ours = sample->finished[i], theirs = baseline->finished[j];
        if (ours.seed == theirs.seed && !isnan(ours.value - theirs.value))
            clr_tally_add(&differences, ours.value - theirs.value);
        i += ours.seed <= theirs.seed;
        j += theirs.seed <= ours.seed;
    }
    return differences;
}

/* NaN if there is nothing to compare. */
static double best_mean(const clr_summary *s, int column)
{
    double best = NAN;
    int rivals = 0;
    for (int r = 0; r < s->row_count; r++) {
        const clr_sample *sample = clr_cell_at(s, r, column);
        if (sample && sample->tally.count && !sample->measure.is_unranked &&
            (rivals++ == 0 || (sample->tally.mean < best) == sample->measure.lower_is_better))
            best = sample->tally.mean;
    }
    return rivals > 1 ? best : NAN;
}

static bool is_best(const clr_sample *sample, double best)
{
    return sample && sample->tally.count && fabs(sample->tally.mean - best) <= 1e-12 * fabs(best);
}

/* One measure in one of the summary's columns. */
typedef struct {
    const clr_summary *summary;
    int column;
    double best;
} result_column;

typedef struct {
    const clr_summary *first;
    result_column *columns; /* [the summary's columns, measures] */
    int count, measures;
    int shared_count; /* above 0 if the header states it */
} results;

static results lay_out(const clr_summary *first, clr_table_format format)
{
    clr_context *context = first->database->context;
    int columns = first->column_count;
    results t = {.first = first, .shared_count = format == CLR_AS_LATEX ? 0 : -1};
    for (const clr_summary *s = first; s; s = s->next) {
        t.measures++;
        for (int i = 0; i < s->sample_count; i++)
            t.shared_count = clr_shared_count(t.shared_count, s->samples[i].tally);
    }
    t.columns = CLR_NEW(context, result_column, columns * t.measures);
    for (int c = 0; c < columns; c++)
        for (const clr_summary *s = first; s; s = s->next)
            t.columns[t.count++] = (result_column){s, c, best_mean(s, c)};
    return t;
}

static const char *result_text(const results *t, const clr_sample *sample)
{
    clr_context *context = t->first->database->context;
    const clr_measure *m = &sample->measure;
    /* That a method lacks a measure needs no words where it has others, or is not one that logs it. */
    bool lacks_it = sample->tally.count == 0 && (t->measures > 1 || m->logged || t->shared_count > 0);
    const int absent[] = {sample->diverged, sample->failed, sample->unfinished, sample->missing,
                          sample->finished_count - sample->tally.count};
    const char *const causes[] = {"diverged", "failed", "unfinished", "missing", "not defined"};
    const char *reasons = "";
    int all = sample->tally.count;
    for (int i = 0; i < CLR_COUNT(absent); i++) {
        all += absent[i];
        reasons = absent[i] ? clr_format(context, "%s; %d %s", reasons, absent[i], causes[i]) : reasons;
    }
    if (lacks_it && all == sample->finished_count)
        return "-";
    const char *text =
        clr_tally_text(context, sample->tally, m->scale, clr_decimals_for(*m, sample->tally.mean),
                       !*reasons && t->shared_count <= 0);
    return *reasons ? clr_format(context, "%s (%d of %d%s)", text, sample->tally.count, all, reasons) : text;
}

/* It names the pairs where a seed of either is left out, as it is then not the difference of the two means.
 */
static const char *difference_text(clr_context *context, const clr_sample *sample, const clr_sample *baseline)
{
    if (!sample || !baseline || sample->tally.count == 0 || baseline->tally.count == 0)
        return "-";
    clr_tally d = paired_difference(sample, baseline);
    if (d.count == 0)
        return "- (no seed in common)";
    const clr_measure *m = &sample->measure;
    int decimals = clr_decimals_for(*m, sample->tally.mean);
    double mean = m->scale * d.mean, margin = m->scale * clr_margin(d);
    const char *text = clr_format(context, "%+.*f", decimals, mean);
    if (d.count > 1)
        text =
            clr_format(context, "%s [%+.*f, %+.*f]", text, decimals, mean - margin, decimals, mean + margin);
    return d.count < CLR_MAX(sample->tally.count, baseline->tally.count)
               ? clr_format(context, "%s (%d pair%s)", text, d.count, d.count == 1 ? "" : "s")
               : text;
}

static const char *baseline_of(const result_column *c)
{
    return c->summary->columns[c->column].baseline;
}

static const char *measure_of(const result_column *c)
{
    int row = 0;
    while (!clr_cell_at(c->summary, row, c->column))
        row++;
    return clr_cell_at(c->summary, row, c->column)->measure.title;
}

static void print_spanning_titles(const results *t, clr_printer *printer)
{
    const clr_summary *s = t->first;
    const char **titles = CLR_NEW(s->database->context, const char *, s->column_count);
    int *widths = CLR_NEW(s->database->context, int, s->column_count);
    for (int c = 0; c < s->column_count; c++) {
        titles[c] = s->columns[c].name;
        widths[c] = t->measures * (s->columns[c].baseline ? 2 : 1);
    }
    clr_print_spanning_titles(printer, titles, widths, s->column_count);
}

static void print_header(const results *t, clr_table_format format, clr_printer *printer)
{
    const clr_summary *s = t->first;
    clr_context *context = s->database->context;
    bool has_groups = t->measures > 1 && s->column_count > 1;
    if (has_groups && format == CLR_AS_LATEX)
        print_spanning_titles(t, printer);
    const char *legend = clr_tally_legend(context, t->shared_count);
    clr_print_text(printer,
                   t->measures > 1 ? legend : clr_format(context, "%s, %s", s->measure->title, legend));
    for (const result_column *c = t->columns; c < t->columns + t->count; c++) {
        const clr_summary_column *own = &s->columns[c->column];
        clr_print_text(printer, t->measures == 1 ? own->title
                                : has_groups && format != CLR_AS_LATEX
                                    ? clr_format(context, "%s, %s", own->name, measure_of(c))
                                    : measure_of(c));
        if (baseline_of(c))
            clr_print_text(printer, clr_format(context, "minus %s [95%% CI]", baseline_of(c)));
    }
}

static void print_across(const results *t, clr_table_format format, FILE *out)
{
    const clr_summary *first = t->first;
    int differences = 0;
    bool any_ranked = false;
    for (const result_column *c = t->columns; c < t->columns + t->count; c++) {
        differences += baseline_of(c) != NULL;
        any_ranked |= !isnan(c->best);
    }
    clr_printer *printer = clr_printer_new(first->database->context, out, format, 1 + t->count + differences);
    print_header(t, format, printer);
    for (int r = 0; r < first->row_count; r++) {
        clr_print_text(printer, first->rows[r]);
        for (const result_column *c = t->columns; c < t->columns + t->count; c++) {
            const clr_sample *sample = clr_cell_at(c->summary, r, c->column);
            clr_print_ranked(printer, sample ? result_text(t, sample) : "-", is_best(sample, c->best));
            if (baseline_of(c))
                clr_print_figure(printer, difference_text(first->database->context, sample,
                                                          clr_baseline_at(c->summary, r, c->column)));
        }
    }
    clr_printer_end(printer);
    if (format == CLR_AS_TEXT)
        fprintf(out, "SD is the sample standard deviation over n seeds%s.%s\n",
                any_ranked ? ", and * the best of its column" : "",
                differences ? " Differences are paired by seed." : "");
}

enum { NUMBERS_OF_A_DIFFERENCE = 4 };

static void print_record(const result_column *c, int row, clr_printer *printer)
{
    const clr_summary *s = c->summary;
    const clr_sample *sample = clr_cell_at(s, row, c->column), *baseline = clr_baseline_at(s, row, c->column);
    const char *const texts[] = {sample->experiment, sample->method, s->columns[c->column].variant,
                                 sample->version, sample->measure.column};
    for (int i = 0; i < CLR_COUNT(texts); i++)
        clr_print_text(printer, texts[i]);
    clr_tally d = paired_difference(sample, baseline);
    const double numbers[] = {sample->tally.count ? sample->tally.mean : NAN,
                              clr_deviation(sample->tally),
                              sample->tally.count,
                              sample->diverged,
                              sample->failed,
                              sample->unfinished,
                              sample->missing,
                              is_best(sample, c->best),
                              d.count ? d.mean : NAN,
                              d.mean - clr_margin(d),
                              d.mean + clr_margin(d),
                              d.count};
    for (int i = 0; i < CLR_COUNT(numbers) - (s->baselines ? 0 : NUMBERS_OF_A_DIFFERENCE); i++)
        clr_print_number(printer, numbers[i]);
    if (s->baselines)
        clr_print_text(printer, baseline ? clr_sample_title(s->database->context, baseline, false) : "");
}

static void print_records(const results *t, FILE *out)
{
    clr_context *context = t->first->database->context;
    clr_names header = clr_names_split(context,
                                       "experiment method variant version metric mean std n diverged failed "
                                       "unfinished missing best difference ci_low ci_high pairs baseline",
                                       " ");
    header.count -= t->first->baselines ? 0 : NUMBERS_OF_A_DIFFERENCE + 1;
    clr_printer *printer = clr_printer_new(context, out, CLR_AS_CSV, header.count);
    for (int i = 0; i < header.count; i++)
        clr_print_text(printer, header.items[i]);
    for (int r = 0; r < t->first->row_count; r++)
        for (const result_column *c = t->columns; c < t->columns + t->count; c++)
            if (clr_cell_at(c->summary, r, c->column))
                print_record(c, r, printer);
    clr_printer_end(printer);
}

void clr_print_summary(const clr_summary *summary, clr_table_format format, FILE *out)
{
    results table = lay_out(summary, format);
    if (format == CLR_AS_CSV)
        print_records(&table, out);
    else
        print_across(&table, format, out);
}
