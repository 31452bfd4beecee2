#include "report/statistics/logged.h"

#include <string.h>

enum { LAST, MEAN, LOWEST, HIGHEST, HIGHER_IS_BETTER, LOWER_IS_BETTER };
static const char *suffixes[] = {"last", "mean", "min", "max", "higher", "lower"};

static clr_names logged_names(clr_database *database)
{
    clr_names names = {0};
    clr_statement *row = clr_prepare(database, "SELECT DISTINCT name FROM metrics ORDER BY 1", NULL);
    while (clr_next_row(row))
        clr_names_add(database->context, &names, clr_copy_text_at(row, 0));
    clr_free(row);
    return names;
}

static const char *sql_literal(clr_database *database, const char *text)
{
    clr_statement *row = clr_prepare(database, "SELECT quote(?)", CLR_VALUES(CLR_STRING(text)));
    clr_next_row(row);
    const char *literal = clr_copy_text_at(row, 0);
    clr_free(row);
    return literal;
}

/* A test logs one value for each task at the same step, so the last value is the mean of the last step's. */
static clr_measure value_of_series(clr_database *database, const char *name, int which)
{
    static const char *const functions[] = {
        [LAST] = "avg", [MEAN] = "avg", [LOWEST] = "min", [HIGHEST] = "max"};
    clr_context *context = database->context;
    const clr_measure *own = clr_find_measure(name);
    clr_measure m =
        own ? *own : (clr_measure){.title = name, .scale = 1, .decimals = -1, .lower_is_better = true};
    m.is_unranked = own ? own->is_only_by_task : strcmp(name, "loss") != 0;
    m.is_only_by_task = false;
    m.column = clr_format(context, "%s:%s", name, suffixes[which]);
    m.title = clr_format(context, "%s %s", suffixes[which], m.title);
    const char *rows =
        clr_format(context, "FROM metrics WHERE name = %s AND run_id", sql_literal(database, name));
    m.logged = clr_format(
        context, "(SELECT %s(value) %s = summary.run_id%s)", functions[which], rows,
        which == LAST ? clr_format(context, " AND step = (SELECT max(step) %s = summary.run_id)", rows) : "");
    m.by_task = clr_format(context,
                           "SELECT task, %s(value) FROM (SELECT *, max(step) OVER (PARTITION BY task) AS "
                           "last_step %s = ?1) %s GROUP BY task",
                           functions[which], rows, which == LAST ? "WHERE step = last_step" : "");
    return m;
}

static _Noreturn void refuse_unknown(clr_context *context, clr_names logged, const char *name)
{
    clr_names known = clr_measure_columns(context);
    for (int i = 0; i < logged.count; i++)
        if (clr_names_find(known, logged.items[i]) < 0)
            clr_names_add(context, &known, logged.items[i]);
    clr_fail(context, CLR_BAD_INPUT, "--metric: there is no '%s'; %s", name,
             clr_names_advice(context, known, name));
}

static clr_measure logged_measure(clr_database *database, clr_names logged, const char *text)
{
    clr_context *context = database->context;
    const clr_names valid = {.items = suffixes, .count = CLR_COUNT(suffixes)};
    char *name = clr_format(context, "%s", text);
    int which = -1, direction = -1;
    for (char *colon; clr_names_find(logged, name) < 0 && (colon = strrchr(name, ':')); *colon = '\0') {
        int suffix = clr_names_find(valid, colon + 1),
            *kind = suffix < HIGHER_IS_BETTER ? &which : &direction;
        if (suffix < 0)
            clr_fail(context, CLR_BAD_INPUT, "--metric %s: unknown ending '%s'; %s", text, colon + 1,
                     clr_names_advice(context, valid, colon + 1));
        if (*kind >= 0)
            clr_fail(context, CLR_BAD_INPUT, "--metric %s: give either :%s or :%s", text, suffixes[suffix],
                     suffixes[*kind]);
        *kind = suffix;
    }
    int found = clr_names_prefer_exact(logged, name);
    if (found < 0 && clr_find_measure(name))
        clr_fail(context, CLR_BAD_INPUT,
                 "--metric %s: no run has logged a series of %s, so it takes no ending", text, name);
    if (found < 0 || logged.count == 0)
        refuse_unknown(context, logged, name);
    clr_measure m = value_of_series(database, logged.items[found], CLR_MAX(which, LAST));
    if (direction >= 0) {
        m.is_unranked = false;
        m.lower_is_better = direction == LOWER_IS_BETTER;
    }
    return m;
}

clr_chosen_measures clr_choose_measures(clr_database *database, clr_names lists, bool for_whole_runs)
{
    clr_context *context = database->context;
    clr_names names = clr_names_listed(context, lists, (clr_names){0}), logged = {0};
    bool all_own = true, all_by_task = !for_whole_runs;
    for (int i = 0; i < names.count; i++) {
        const clr_measure *own = clr_find_measure(names.items[i]);
        all_own &= own != NULL;
        all_by_task &= own && own->is_only_by_task;
    }
    if (!all_own) { /* finding their names reads the whole table */
        logged = logged_names(database);
        names = clr_names_listed(context, lists, logged);
    }
    clr_chosen_measures chosen = {CLR_NEW(context, clr_measure, names.count), names.count};
    for (int i = 0; i < names.count; i++) {
        const clr_measure *own = clr_find_measure(names.items[i]);
        chosen.items[i] = !own ? logged_measure(database, logged, names.items[i])
                          : own->is_only_by_task && !all_by_task
                              ? value_of_series(database, own->column, LAST)
                              : *own;
    }
    return chosen;
}
