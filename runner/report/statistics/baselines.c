/* Which sample each cell of a summary is compared with. A variant is values such as "batch=16, size=200". */
#include "report/statistics/summary.h"

#include "report/statistics/variants.h"

#include <string.h>
#include <strings.h>

typedef struct {
    clr_summary *summary;
    int row;           /* of the baseline; -1 if each row has its own */
    const char *fixed; /* the values that the baseline has, whatever its cell's are */
    bool *has_fixed;   /* [samples] */
} comparison;

static _Noreturn void refuse(const clr_summary *s, const char *name)
{
    enum { MOST_VARIANTS = 200 };
    clr_context *context = s->database->context;
    for (int i = 0; i < s->sample_count; i++)
        if (strcasecmp(s->samples[i].method, name) == 0)
            clr_fail(context, CLR_BAD_INPUT,
                     "--baseline: '%s' has more than one version; add --latest, or name one as its row does, "
                     "such as '%s'",
                     name, s->rows[s->samples[i].row]);
    clr_names known = {0};
    for (int r = 0; r < s->row_count; r++)
        clr_names_add(context, &known, s->rows[r]);
    for (int c = 0; c < CLR_MIN(s->column_count, MOST_VARIANTS); c++)
        for (const char *at = s->columns[c].variant; *at; at = clr_next_grid_value(at)) {
            const char *value = clr_format(context, "%.*s", (int)clr_grid_value_length(at), at);
            if (!clr_names_have_exact(known, value))
                clr_names_add(context, &known, value);
        }
    clr_fail(context, CLR_BAD_INPUT, "--baseline: there is no '%s' in the table; %s", name,
             clr_names_advice(context, known, name));
}

/* Values that only one row has name that row too. */
static comparison read_baseline(clr_summary *s, const char *name)
{
    clr_context *context = s->database->context;
    clr_names rows = {.items = s->rows, .count = s->row_count};
    const char *first = clr_names_listed(context, (clr_names){.items = &name, .count = 1}, rows).items[0];
    comparison c = {s, clr_names_prefer_exact(rows, first), name, CLR_NEW(context, bool, s->sample_count)};
    if (c.row >= 0)
        c.fixed = strstr(name, first) + strlen(first);
    c.fixed += strspn(c.fixed, ", ");
    int owner = -1;
    bool has_one_owner = true;
    for (int i = 0; i < s->sample_count; i++) {
        const clr_sample *sample = &s->samples[i];
        c.has_fixed[i] =
            (c.row < 0 ? *c.fixed : sample->row == c.row) && clr_are_among(c.fixed, sample->variant, "");
        if (c.has_fixed[i]) {
            has_one_owner &= owner < 0 || owner == sample->row;
            owner = sample->row;
        }
    }
    if (owner < 0)
        refuse(s, name);
    c.row = has_one_owner ? owner : -1;
    return c;
}

static bool is_alone_in_column(const clr_summary *s, int row, int column)
{
    for (int r = 0; r < s->row_count; r++)
        if (r != row && clr_cell_at(s, r, column))
            return false;
    return true;
}

/* The row's sample that has the fixed values, and otherwise the column's. Failing that, *is_exact is false
 * and it is the first that has the fixed values, as where a method alone in its columns is compared with
 * itself. */
static const clr_sample *counterpart(const comparison *c, int row, int column, bool *is_exact)
{
    const clr_summary *s = c->summary;
    const clr_summary_column *place = &s->columns[column];
    bool wants_first = !*c->fixed && is_alone_in_column(s, row, column);
    const clr_sample *first = NULL;
    *is_exact = true;
    if (!*c->fixed && !wants_first && clr_cell_at(s, row, column))
        return clr_cell_at(s, row, column);
    for (int i = 0; i < s->sample_count && !(first && wants_first); i++) {
        const clr_sample *sample = &s->samples[i];
        if (!c->has_fixed[i] || sample->row != row || sample->experiment != place->experiment)
            continue;
        if (!wants_first && clr_are_among(sample->variant, c->fixed, place->variant))
            return sample;
        first = first ? first : sample;
    }
    *is_exact = false;
    return first;
}

static const char *with_values(clr_context *context, const char *label, const char *values)
{
    return *values ? clr_format(context, "%s, %s", label, values) : label;
}

static void assign_column(const comparison *c, int column)
{
    clr_summary *s = c->summary;
    clr_context *context = s->database->context;
    bool is_exact = false;
    const clr_sample *shared = c->row >= 0 ? counterpart(c, c->row, column, &is_exact) : NULL;
    const char *title =
        shared ? with_values(context, s->rows[c->row], is_exact ? c->fixed : shared->variant) : c->fixed;
    for (int r = 0; r < s->row_count; r++) {
        const clr_sample *cell = clr_cell_at(s, r, column), *baseline = shared;
        if (cell && c->row < 0) {
            baseline = counterpart(c, r, column, &is_exact);
            baseline = is_exact ? baseline : NULL;
        }
        if (cell && baseline && cell != baseline) {
            s->baselines[(ptrdiff_t)r * s->column_count + column] = baseline;
            s->columns[column].baseline = title;
        }
    }
}

void clr_assign_baselines(clr_summary *summary, const char *name)
{
    comparison c = read_baseline(summary, name);
    summary->baselines =
        CLR_NEW(summary->database->context, const clr_sample *, summary->row_count * summary->column_count);
    for (int column = 0; column < summary->column_count; column++)
        assign_column(&c, column);
}
