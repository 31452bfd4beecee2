#include "report/terminal/comparison.h"

#include "options/names.h"
#include "report/statistics/tally.h"
#include "report/tables/table.h"

#include <math.h>
#include <string.h>

static bool is_incremental(const clr_value *published)
{
    const clr_value *flag = clr_value_get(published, "incremental");
    return flag && flag->number != 0;
}

/* The published figure, and whether ours reproduces it. */
static void print_published(clr_context *context, clr_printer *printer, const clr_method_runs *method,
                            clr_tally ours)
{
    const clr_value *published = method->published;
    const clr_value *accuracy = clr_value_get(published, "accuracy"),
                    *deviation = clr_value_get(published, "deviation");
    const char *text = accuracy ? clr_format(context, "%.2f", accuracy->number) : "-";
    if (accuracy && deviation)
        text = clr_format(context, "%s ± %.2f", text, deviation->number);
    clr_print_figure(
        printer, accuracy && is_incremental(published) ? clr_format(context, "%s incremental", text) : text);
    double tolerance = fmax(1.5, deviation ? 2 * deviation->number : 0);
    clr_print_text(printer, !accuracy || ours.count == 0 || method->departure ? "-"
                            : fabs(ours.mean - accuracy->number) <= tolerance ? "yes"
                                                                              : "no");
}

static void explain_verdicts(clr_context *context, const clr_method_runs *methods, int count, FILE *out)
{
    bool has_verdict = false;
    clr_names reasons = {0};
    for (const clr_method_runs *method = methods; method < methods + count; method++) {
        if (!clr_value_get(method->published, "accuracy"))
            continue;
        has_verdict |= !method->departure;
        if (method->departure && !clr_names_have_exact(reasons, method->departure))
            clr_names_add(context, &reasons, method->departure);
    }
    if (has_verdict)
        fputs("Reproduced: within 1.5 points, or two published deviations if that is more.\n", out);
    for (int i = 0; i < reasons.count; i++)
        fprintf(out, "No verdict is given%s %s.\n", has_verdict ? " where" : ", as", reasons.items[i]);
}

static void print_sources(clr_context *context, const clr_method_runs *methods, int count, FILE *out)
{
    clr_names sources = {0};
    for (int i = 0; i < count; i++) {
        const clr_value *source = clr_value_get(methods[i].published, "source");
        if (!source || clr_names_find(sources, source->text) >= 0)
            continue;
        clr_names_add(context, &sources, source->text);
        fputs("Source: ", out);
        clr_write_plain(out, source->text);
        fputc('\n', out);
    }
}

clr_measure_census clr_census_of(clr_database *database, const clr_method_runs *methods, int count)
{
    clr_measure_census census = {0};
    for (const clr_method_runs *method = methods; method < methods + count; method++)
        for (int i = 0; i < method->count; i++)
            clr_count_measures(database, "run_id", (clr_sql_value)CLR_INTEGER(method->run_ids[i]), &census);
    return census;
}

enum { MOST_COLUMNS = 5 };

/* The main measure comes first, and the seconds last. Returns how many there are. */
static int choose_columns(clr_database *database, const clr_method_runs *methods, int count,
                          clr_measure *columns)
{
    clr_measure_census census = clr_census_of(database, methods, count);
    int first = clr_main_measure(&census), chosen = 0;
    bool shows_online = false, is_final = first == CLR_FINAL_SCORE;
    for (int i = 0; i < count; i++)
        shows_online |= methods[i].shows_online;
    const char *const names[] = {
        clr_main_column(first),
        is_final ? "incremental_score" : NULL,
        is_final ? "forgetting" : NULL,
        shows_online && first != CLR_ONLINE_SCORE ? "online_score" : NULL,
        first == CLR_ONLINE_SCORE && census.runs[CLR_LEARNING_SCORE] ? "learning_score" : NULL,
        "seconds"};
    for (int i = 0; i < CLR_COUNT(names); i++)
        if (names[i])
            columns[chosen++] = clr_census_measure(database->context, &census, names[i]);
    return chosen;
}

/* "online accuracy %" is cut to "online %". */
static const char *header_of(clr_context *context, clr_measure measure)
{
    return clr_ends_with(measure.title, " accuracy %")
               ? clr_format(context, "%.*s %%", (int)strcspn(measure.title, " "), measure.title)
               : measure.title;
}

static clr_tally tally_of(clr_database *database, const clr_method_runs *method, const clr_measure *measure)
{
    clr_tally tally = {0};
    for (int i = 0; i < method->count; i++) {
        double value = clr_measure_of_run(database, measure, method->run_ids[i]);
        if (!isnan(value))
            clr_tally_add(&tally, measure->scale * value);
    }
    return tally;
}

static void note_missing_online(clr_database *database, const clr_method_runs *methods, int count, FILE *out)
{
    clr_context *context = database->context;
    const clr_measure *online = clr_measure_named(context, "online_accuracy");
    clr_names lacking = {0};
    for (const clr_method_runs *method = methods; method < methods + count; method++)
        if (method->may_lack_online && method->run_ids[0] && tally_of(database, method, online).count == 0)
            clr_names_add(context, &lacking, method->label);
    if (lacking.count == 0)
        return;
    clr_write_plain(out, lacking.items[0]);
    if (lacking.count > 1)
        fprintf(out, " and %d more", lacking.count - 1);
    fprintf(out,
            " %s no online accuracy, as that takes a further pass here; evaluate.online=true makes it.\n",
            lacking.count > 1 ? "have" : "has");
}

void clr_print_comparison(clr_database *database, const clr_method_runs *methods, int count, bool with_notes,
                          FILE *out)
{
    clr_context *context = database->context;
    bool any_published = false, any_deviation = false, any_tuned = false;
    for (int i = 0; i < count; i++) {
        any_published |= clr_value_get(methods[i].published, "accuracy") != NULL;
        any_tuned |= methods[i].tuned != NULL;
    }
    clr_measure columns[MOST_COLUMNS] = {{0}};
    int measures = choose_columns(database, methods, count, columns);
    clr_printer *printer =
        clr_printer_new(context, out, CLR_AS_TEXT, measures + any_tuned + (any_published ? 4 : 2));
    clr_print_text(printer, "method");
    for (int m = 0; m < measures; m++)
        clr_print_text(printer, header_of(context, columns[m]));
    if (any_tuned)
        clr_print_text(printer, "tuned");
    static const char *const last_headers[] = {"n", "published", "reproduced"};
    for (int i = 0; i < (any_published ? 3 : 1); i++)
        clr_print_text(printer, last_headers[i]);
    for (const clr_method_runs *method = methods; method < methods + count; method++) {
        clr_tally tallies[MOST_COLUMNS] = {{0}};
        clr_print_text(printer, method->label);
        for (int m = 0; m < measures; m++) {
            tallies[m] = tally_of(database, method, &columns[m]);
            int decimals = clr_decimals_for(columns[m], tallies[m].mean);
            clr_print_figure(printer, m + 1 < measures
                                          ? clr_tally_text(context, tallies[m], 1, decimals, false)
                                          : clr_mean_text(context, tallies[m], 1, decimals));
        }
        if (any_tuned)
            clr_print_text(printer, method->tuned ? method->tuned : "-");
        int finished = 0;
        for (int m = 0; m < measures; m++)
            finished = CLR_MAX(finished, tallies[m].count);
        clr_print_figure(printer, finished == method->count
                                      ? clr_format(context, "%d", finished)
                                      : clr_format(context, "%d of %d", finished, method->count));
        if (any_published)
            print_published(
                context, printer, method,
                is_incremental(method->published)
                    ? tally_of(database, method, clr_measure_named(context, "incremental_accuracy"))
                    : tallies[0]);
        any_deviation |= finished > 1;
    }
    clr_printer_end(printer);
    if (!with_notes)
        return;
    if (any_deviation)
        fputs("Mean ± sample standard deviation over the n seeds that finished.\n", out);
    note_missing_online(database, methods, count, out);
    explain_verdicts(context, methods, count, out);
    if (any_published)
        print_sources(context, methods, count, out);
}
