#include "report/statistics/summary.h"

#include "options/names.h"
#include "report/statistics/logged.h"
#include "report/statistics/variants.h"

#include <limits.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

enum { MOST_CELLS = 2000000 };

static const char *find_name(clr_context *context, clr_names names, const char *name, const char *option)
{
    int found = clr_names_prefer_exact(names, name);
    if (found < 0 || names.count == 0)
        clr_fail(context, CLR_BAD_INPUT, "%s: there is no '%s'; %s", option, name,
                 clr_names_advice(context, names, name));
    return names.items[found];
}

/* In the order of their first runs, or as the user lists them. */
static clr_names choose_experiments(clr_database *database, clr_names wanted)
{
    clr_context *context = database->context;
    clr_names all = {0}, chosen = {0};
    clr_statement *row =
        clr_prepare(database,
                    "SELECT experiment FROM (SELECT experiment, id FROM runs UNION ALL"
                    " SELECT DISTINCT experiment, 1 << 62 FROM plans) GROUP BY 1 ORDER BY min(id), 1",
                    NULL);
    while (clr_next_row(row))
        clr_names_add(context, &all, clr_copy_text_at(row, 0));
    clr_free(row);
    if (all.count == 0)
        clr_fail(context, CLR_BAD_INPUT, "%s: has no runs", database->path);
    if (wanted.count == 0)
        return all;
    clr_names parts = clr_names_listed(context, wanted, all);
    for (int i = 0; i < parts.count; i++) {
        const char *name = find_name(context, all, parts.items[i], "--experiment");
        if (!clr_names_have_exact(chosen, name))
            clr_names_add(context, &chosen, name);
    }
    return chosen;
}

static bool same_cell(const clr_sample *a, const clr_sample *b)
{
    return strcmp(a->method, b->method) == 0 && strcmp(a->variant, b->variant) == 0;
}

static void add_run(clr_context *context, clr_sample *sample, const clr_statement *row)
{
    enum { ID = 3, SEED, STATUS, VALUE };
    const char *status = clr_text_at(row, STATUS);
    int64_t id = sqlite3_column_int64(row->handle, ID);
    sample->first_id = CLR_MIN(sample->first_id, id);
    sample->last_id = CLR_MAX(sample->last_id, id);
    sample->diverged += strcmp(status, "diverged") == 0;
    sample->failed += strcmp(status, "failed") == 0;
    sample->unfinished += strcmp(status, "running") == 0 || strcmp(status, "interrupted") == 0;
    if (strcmp(status, "finished") != 0)
        return;
    double value = sqlite3_column_type(row->handle, VALUE) == SQLITE_NULL
                       ? NAN
                       : sqlite3_column_double(row->handle, VALUE);
    CLR_RESERVE(context, sample->finished, sample->finished_capacity, sample->finished_count + 1);
    sample->finished[sample->finished_count++] =
        (clr_outcome){id, sqlite3_column_int(row->handle, SEED), value};
    if (!isnan(value))
        clr_tally_add(&sample->tally, value);
}

/* A planned cell with no run at all is one row with the id 0. */
static void load_samples(clr_summary *s, const char *experiment, const clr_measure *measure)
{
    clr_context *context = s->database->context;
    clr_statement *row = clr_prepare(
        s->database,
        clr_format(context,
                   "SELECT method, variant, recipe, run_id, seed, status, %s, objective FROM summary WHERE "
                   "experiment = "
                   "?1 UNION ALL"
                   " SELECT method, variant, '', 0, 0, '', NULL, '' FROM (SELECT method, variant FROM plans "
                   "WHERE experiment = ?1"
                   " EXCEPT SELECT method, variant FROM summary WHERE experiment = ?1) ORDER BY 1, 2, 3, 5",
                   measure->is_only_by_task ? "NULL"
                   : measure->logged        ? measure->logged
                                            : measure->column),
        CLR_VALUES(CLR_STRING(experiment)));
    for (clr_sample *sample = NULL; clr_next_row(row); add_run(context, sample, row)) {
        clr_sample next = {experiment, clr_text_at(row, 0), clr_text_at(row, 1), clr_text_at(row, 2),
                           .version = ""};
        if (sample && same_cell(sample, &next) && strcmp(sample->recipe, next.recipe) == 0)
            continue;
        CLR_RESERVE(context, s->samples, s->sample_capacity, s->sample_count + 1);
        sample = &s->samples[s->sample_count++];
        *sample =
            (clr_sample){experiment,
                         clr_copy_text_at(row, 0),
                         clr_copy_text_at(row, 1),
                         clr_copy_text_at(row, 2),
                         .version = "",
                         .first_id = INT64_MAX,
                         .measure = *measure,
                         .objective = *clr_text_at(row, 7) ? clr_objective_named(clr_text_at(row, 7)) : NULL};
    }
    clr_free(row);
}

static clr_sample *newest_of(clr_database *database, clr_sample *samples, int count)
{
    clr_sample *newest = samples;
    int64_t latest = 0;
    for (clr_sample *sample = samples; count > 1 && sample < samples + count; sample++) {
        int64_t asked = clr_execute(database, "SELECT round(asked_at * 1000) FROM requests WHERE recipe = ?",
                                    CLR_VALUES(CLR_STRING(sample->recipe)));
        if (asked > latest || (asked == latest && sample->last_id > newest->last_id)) {
            newest = sample;
            latest = asked;
        }
    }
    return newest;
}

/* The plan is that of the latest command, so only the newest version can miss any of its seeds. */
static void apply_plan(clr_database *database, clr_sample *samples, int count)
{
    clr_sample *newest = newest_of(database, samples, count);
    clr_statement *plan = clr_prepare(
        database,
        "SELECT coalesce(min(method_position), ?5), coalesce(min(variant_position), ?5), count(*) FILTER "
        "(WHERE seed NOT IN"
        " (SELECT seed FROM runs WHERE recipe = ?4)) FROM plans WHERE experiment = ?1 AND method = ?2 AND "
        "variant = ?3",
        CLR_VALUES(CLR_STRING(newest->experiment), CLR_STRING(newest->method), CLR_STRING(newest->variant),
                   CLR_STRING(newest->recipe), CLR_INTEGER(INT_MAX)));
    clr_next_row(plan);
    for (clr_sample *sample = samples; sample < samples + count; sample++) {
        sample->method_position = sqlite3_column_int(plan->handle, 0);
        sample->variant_position = sqlite3_column_int(plan->handle, 1);
    }
    newest->is_newest = true;
    newest->missing = sqlite3_column_int(plan->handle, 2);
    clr_free(plan);
}

/* A cell that the latest command left out follows its method's planned cells that are older than it. So
 * repeating a part of a grid moves no column. The samples are one method's. */
static void place_unplanned(clr_sample *samples, int count)
{
    int method_position = INT_MAX;
    for (int i = 0; i < count; i++)
        method_position = CLR_MIN(method_position, samples[i].method_position);
    for (clr_sample *left = samples; method_position < INT_MAX && left < samples + count; left++) {
        if (left->method_position < INT_MAX)
            continue;
        left->variant_position = -1;
        for (const clr_sample *other = samples; other < samples + count; other++)
            if (other->method_position < INT_MAX && other->first_id > 0 && other->first_id < left->first_id)
                left->variant_position = CLR_MAX(left->variant_position, other->variant_position);
    }
    for (int i = 0; i < count; i++)
        samples[i].method_position = method_position;
}

static int in_order_of_the_file(const void *a, const void *b)
{
    const clr_sample *x = a, *y = b;
    if (x->method_position != y->method_position)
        return x->method_position < y->method_position ? -1 : 1;
    if (x->variant_position != y->variant_position)
        return x->variant_position < y->variant_position ? -1 : 1;
    return (x->first_id > y->first_id) - (x->first_id < y->first_id);
}

static void drop_older_versions(clr_summary *s, int start)
{
    int kept = start;
    for (const clr_sample *sample = s->samples + start; sample < s->samples + s->sample_count; sample++) {
        if (!sample->is_newest)
            continue;
        s->samples[kept] = *sample;
        s->samples[kept].hidden_version = *sample->version ? sample->version : NULL;
        s->samples[kept++].version = "";
    }
    s->sample_count = kept;
}

static const clr_measure *main_measure(clr_database *database, const char *experiment)
{
    clr_measure_census census = {0};
    clr_count_measures(database, "experiment", (clr_sql_value)CLR_STRING(experiment), &census);
    return clr_measure_named(database->context, clr_main_column(clr_main_measure(&census)));
}

static void add_experiment(clr_summary *s, const char *experiment, bool only_newest)
{
    int start = s->sample_count;
    load_samples(s, experiment, s->measure ? s->measure : main_measure(s->database, experiment));
    for (int first = start, last = start; first < s->sample_count; first = last) {
        while (last < s->sample_count && same_cell(&s->samples[first], &s->samples[last]))
            last++;
        apply_plan(s->database, s->samples + first, last - first);
        if (last - first > 1)
            clr_name_versions(s->database, s->samples + first, last - first);
    }
    for (int first = start, last = start; first < s->sample_count; first = last) {
        while (last < s->sample_count && strcmp(s->samples[first].method, s->samples[last].method) == 0)
            last++;
        place_unplanned(s->samples + first, last - first);
    }
    if (only_newest)
        drop_older_versions(s, start);
    if (s->sample_count > start)
        qsort(s->samples + start, (size_t)(s->sample_count - start), sizeof *s->samples,
              in_order_of_the_file);
}

const char *clr_sample_label(clr_context *context, const clr_sample *sample)
{
    return *sample->version ? clr_format(context, "%s (%s)", sample->method, sample->version)
                            : sample->method;
}

/* Keeps the samples whose methods or rows are named, in the order of the names. */
static void choose_methods(clr_summary *s, clr_names wanted)
{
    clr_context *context = s->database->context;
    const char **labels = CLR_NEW(context, const char *, s->sample_count);
    clr_names known = {0};
    for (int i = 0; i < s->sample_count; i++) {
        const char *const names[] = {s->samples[i].method,
                                     labels[i] = clr_sample_label(context, &s->samples[i])};
        for (int k = 0; k < CLR_COUNT(names); k++)
            if (!clr_names_have_exact(known, names[k]))
                clr_names_add(context, &known, names[k]);
    }
    clr_names parts = clr_names_listed(context, wanted, known);
    clr_sample *kept = CLR_NEW(context, clr_sample, s->sample_count);
    int count = 0;
    for (int p = 0; p < parts.count; p++) {
        const char *name = find_name(context, known, parts.items[p], "--only");
        for (int i = 0; i < s->sample_count; i++) {
            if (labels[i] && (strcmp(labels[i], name) == 0 || strcmp(s->samples[i].method, name) == 0)) {
                kept[count++] = s->samples[i];
                labels[i] = NULL;
            }
        }
    }
    s->samples = kept;
    s->sample_count = s->sample_capacity = count;
}

static void assign_rows(clr_summary *s)
{
    clr_context *context = s->database->context;
    s->rows = CLR_NEW(context, const char *, s->sample_count);
    for (clr_sample *sample = s->samples; sample < s->samples + s->sample_count; sample++) {
        const char *label = clr_sample_label(context, sample);
        while (sample->row < s->row_count && strcmp(s->rows[sample->row], label) != 0)
            sample->row++;
        s->rows[sample->row] = label;
        s->row_count += sample->row == s->row_count;
    }
}

/* The order within each experiment stays. */
static void group_by_experiment(clr_summary *s, clr_names experiments)
{
    clr_sample *grouped = CLR_NEW(s->database->context, clr_sample, s->sample_count), *next = grouped;
    for (int e = 0; e < experiments.count; e++)
        for (int i = 0; i < s->sample_count; i++)
            if (s->samples[i].experiment == experiments.items[e])
                *next++ = s->samples[i];
    s->samples = grouped;
}

/* Whether others of its experiment have its values and more. If its own row has several grids, two samples
 * could claim one cell, so each keeps its own column. */
static bool spans(const clr_summary *s, const clr_sample *sample)
{
    bool others_vary_more = false;
    for (const clr_sample *other = s->samples; other < s->samples + s->sample_count; other++) {
        if (other->experiment != sample->experiment)
            continue;
        if (other->row == sample->row && !clr_vary_same_settings(sample->variant, other->variant))
            return false;
        others_vary_more = others_vary_more || (strlen(other->variant) > strlen(sample->variant) &&
                                                clr_are_among(sample->variant, other->variant, ""));
    }
    return others_vary_more;
}

/* Of the experiment whose samples begin at `first`. */
static int most_grid_values(const clr_summary *s, const clr_sample *first)
{
    int most = 0;
    for (const clr_sample *at = first;
         at < s->samples + s->sample_count && at->experiment == first->experiment; at++)
        most = CLR_MAX(most, clr_count_grid_values(at->variant));
    return most;
}

static void assign_cells(clr_summary *s, bool several_experiments)
{
    clr_context *context = s->database->context;
    int *columns = CLR_NEW(context, int, s->sample_count); /* -1 for those that span */
    s->columns = CLR_NEW(context, clr_summary_column, s->sample_count);
    for (int i = 0, most_values = 0; i < s->sample_count; i++) {
        const clr_sample *sample = &s->samples[i];
        if (i == 0 || sample[-1].experiment != sample->experiment)
            most_values = most_grid_values(s, sample);
        int c = clr_count_grid_values(sample->variant) < most_values && spans(s, sample) ? -1 : 0;
        while (c >= 0 && c < s->column_count &&
               (s->columns[c].experiment != sample->experiment ||
                strcmp(s->columns[c].variant, sample->variant) != 0))
            c++;
        const char *title = !*sample->variant ? sample->experiment
                            : !several_experiments
                                ? sample->variant
                                : clr_format(context, "%s, %s", sample->experiment, sample->variant);
        if ((columns[i] = c) == s->column_count)
            s->columns[s->column_count++] =
                (clr_summary_column){sample->experiment, sample->variant, title, title, NULL};
    }
    if ((int64_t)s->row_count * s->column_count > MOST_CELLS)
        clr_fail(context, CLR_BAD_INPUT,
                 "a table of %d x %d is past the limit of %d cells; choose with --experiment", s->row_count,
                 s->column_count, MOST_CELLS);
    s->cells = CLR_NEW(context, const clr_sample *, s->row_count * s->column_count);
    for (int i = 0; i < s->sample_count; i++)
        for (int c = CLR_MAX(columns[i], 0); c < (columns[i] < 0 ? s->column_count : columns[i] + 1); c++)
            if (s->columns[c].experiment == s->samples[i].experiment &&
                clr_are_among(s->samples[i].variant, s->columns[c].variant, ""))
                s->cells[s->samples[i].row * s->column_count + c] = &s->samples[i];
}

/* A planned cell with no run goes by the others. Where measures differ, each column's title names its own. */
static void assign_measures(clr_summary *s)
{
    clr_context *context = s->database->context;
    const clr_objective *usual = &clr_objective_class;
    for (int i = 0; i < s->sample_count; i++)
        usual = s->samples[i].objective ? s->samples[i].objective : usual;
    bool differ = false;
    for (clr_sample *sample = s->samples; sample < s->samples + s->sample_count; sample++) {
        sample->objective = sample->objective ? sample->objective : usual;
        if (sample > s->samples && sample[-1].experiment == sample->experiment &&
            sample[-1].objective == sample->objective)
            sample->measure = sample[-1].measure;
        else if (!sample->measure.logged)
            sample->measure = clr_measure_for(context, sample->measure.column, sample->objective);
        differ |= strcmp(sample->measure.title, s->samples->measure.title) != 0;
    }
    s->measure = !differ      ? &s->samples->measure
                 : s->measure ? s->measure
                              : clr_measure_named(context, "score");
    for (int c = 0; differ && c < s->column_count; c++) {
        int row = 0;
        while (!clr_cell_at(s, row, c))
            row++;
        s->columns[c].title =
            clr_format(context, "%s (%s)", s->columns[c].title, clr_cell_at(s, row, c)->measure.title);
    }
}

/* With no measure, each experiment has its main one. */
static clr_summary summarise_measure(clr_database *database, clr_summary_request request,
                                     clr_names experiments, const clr_measure *measure)
{
    clr_summary s = {.database = database, .measure = measure};
    for (int i = 0; i < experiments.count; i++)
        add_experiment(&s, experiments.items[i], request.only_newest);
    if (s.sample_count == 0)
        clr_fail(database->context, CLR_BAD_INPUT, "%s: has only tuning trials", database->path);
    if (request.methods.count > 0)
        choose_methods(&s, request.methods);
    assign_rows(&s);
    if (request.methods.count > 0)
        group_by_experiment(&s, experiments);
    assign_cells(&s, experiments.count > 1);
    assign_measures(&s);
    if (request.baseline)
        clr_assign_baselines(&s, request.baseline);
    return s;
}

clr_summary clr_summarise(clr_database *database, clr_summary_request request)
{
    clr_execute(database, "BEGIN", NULL); /* one view of it, though runs may be writing */
    clr_names experiments = choose_experiments(database, request.experiments);
    clr_chosen_measures measures = clr_choose_measures(database, request.measures, request.baseline);
    if (measures.count == 0)
        return summarise_measure(database, request, experiments, NULL);
    clr_summary *each = CLR_NEW(database->context, clr_summary, measures.count);
    for (int m = 0; m < measures.count; m++) {
        each[m] = summarise_measure(database, request, experiments, &measures.items[m]);
        each[m].next = m + 1 < measures.count ? &each[m + 1] : NULL;
    }
    return each[0];
}

clr_summary clr_all_samples(clr_database *database)
{
    clr_execute(database, "BEGIN", NULL);
    clr_summary s = {.database = database};
    clr_names experiments = choose_experiments(database, (clr_names){0});
    for (int i = 0; i < experiments.count; i++)
        add_experiment(&s, experiments.items[i], false);
    return s;
}

const char *clr_sample_title(clr_context *context, const clr_sample *sample, bool with_experiment)
{
    clr_names parts = {0};
    const char *const all[] = {with_experiment ? sample->experiment : "", sample->method, sample->variant,
                               sample->version};
    for (int i = 0; i < CLR_COUNT(all); i++)
        if (*all[i])
            clr_names_add(context, &parts, all[i]);
    return clr_names_join(context, parts, ", ");
}
