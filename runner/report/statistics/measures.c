#include "report/statistics/measures.h"

#include <math.h>
#include <string.h>
#include <strings.h>

#define SO_FAR(name) "SELECT after_task, " name " FROM measures_so_far WHERE run_id = ?1"
#define OF_NETWORK(name, title, scale, decimals)                                                 \
    {                                                                                            \
        name, title, scale, decimals,                                                            \
            .is_only_by_task = true,                                                             \
            .by_task = "SELECT task, value FROM metrics WHERE run_id = ?1 AND name = '" name "'" \
    }

static const clr_measure measures[] = {
    {"accuracy", "accuracy %", 100, 2,
     .by_task = "SELECT after_task, accuracy FROM accuracy_so_far WHERE run_id = ?1 UNION ALL " SO_FAR(
         "accuracy") " AND (SELECT objective FROM runs WHERE id = ?1) <> 'class'"},
    {"mean_task_accuracy", "mean task accuracy %", 100, 2, .lower_is_better = false},
    {"balanced_accuracy", "balanced accuracy %", 100, 2, .lower_is_better = false},
    {"incremental_accuracy", "incremental accuracy %", 100, 2, .lower_is_better = false},
    {"learning_accuracy", "learning accuracy %", 100, 2,
     .by_task = "SELECT task, accuracy FROM accuracy WHERE run_id = ?1 AND after_task = task"},
    {"online_accuracy", "online accuracy %", 100, 2,
     .by_task = "SELECT task, online_accuracy FROM tasks WHERE run_id = ?1"},
    {"macro_f1", "macro F1 %", 100, 2, .by_task = SO_FAR("macro_f1")},
    {"auc", "AUC %", 100, 2, .by_task = SO_FAR("auc")},
    {"rmse", "RMSE", 1, -1, true, .by_task = SO_FAR("rmse")},
    {"r2", "R2", 1, 4, .by_task = SO_FAR("r2")},
    {"online_mse", "online squared error", 1, -1, true,
     .by_task = "SELECT task, online_mse FROM tasks WHERE run_id = ?1"},
    {"score", "score", 1, -1, .lower_is_better = false},
    {"incremental_score", "incremental score", 1, -1, .lower_is_better = false},
    {"learning_score", "learning score", 1, -1,
     .by_task = "SELECT task, score FROM task_scores WHERE run_id = ?1 AND after_task = task"},
    {"online_score", "online score", 1, -1, .lower_is_better = false},
    {"forgetting", "forgetting %", 100, 2, .lower_is_better = true},
    {"backward_transfer", "backward transfer %", 100, 2, .lower_is_better = false},
    {"forward_transfer", "forward transfer %", 100, 2, .lower_is_better = false},
    {"anytime_accuracy", "anytime accuracy %", 100, 2, .lower_is_better = false},
    {"worst_case_accuracy", "worst-case accuracy %", 100, 2, .lower_is_better = false},
    {"stability_gap", "stability gap %", 100, 2, .lower_is_better = true},
    {"steps", "steps", 1, 0, .lower_is_better = true},
    {"replayed", "examples replayed", 1, 0, .lower_is_better = true},
    {"flops", "training GFLOPs", 1e-9, 2, .lower_is_better = true},
    {"buffer_bytes", "buffer MB", 1e-6, 2, .lower_is_better = true},
    {"state_bytes", "state MB", 1e-6, 2, .lower_is_better = true},
    {"kept_bytes", "buffer and state MB", 1e-6, 2, .lower_is_better = true},
    {"seconds", "seconds", 1, 2, .lower_is_better = true},
    {"train_seconds", "training seconds", 1, 2, .lower_is_better = true},
    {"eval_seconds", "evaluation seconds", 1, 2, .lower_is_better = true},
    {"peak_bytes", "peak memory MB", 1e-6, 1, .lower_is_better = true},
    OF_NETWORK("dead_units", "dead units %", 100, 1),
    OF_NETWORK("weight_magnitude", "weight magnitude", 1, 4),
    OF_NETWORK("effective_rank", "effective rank", 1, 1),
};

const clr_measure *clr_find_measure(const char *name)
{
    for (int i = 0; i < CLR_COUNT(measures); i++)
        if (strcasecmp(measures[i].column, name) == 0)
            return &measures[i];
    return NULL;
}

clr_names clr_measure_columns(clr_context *context)
{
    clr_names names = {0};
    for (int i = 0; i < CLR_COUNT(measures); i++)
        clr_names_add(context, &names, measures[i].column);
    return names;
}

const clr_measure *clr_measure_named(clr_context *context, const char *name)
{
    const clr_measure *measure = clr_find_measure(name);
    if (!measure)
        clr_fail(context, CLR_BAD_INPUT, "--metric: there is no '%s'; %s", name,
                 clr_names_advice(context, clr_measure_columns(context), name));
    return measure;
}

clr_measure clr_measure_for(clr_context *context, const char *column, const clr_objective *objective)
{
    clr_measure m = *clr_measure_named(context, column),
                own = *clr_measure_named(context, clr_measure_names[objective->main_measure]);
    if (strcmp(m.column, "score") == 0)
        return own;
    if (strcmp(m.column, "online_score") == 0)
        return *clr_measure_named(context, objective->online_measure);
    if (clr_ends_with(m.column, "_score"))
        return (clr_measure){m.column,
                             clr_format(context, "%.*s %s", (int)strcspn(m.title, " "), m.title, own.title),
                             own.scale,
                             own.decimals,
                             own.lower_is_better,
                             .by_task = m.by_task};
    if (objective->has_units && (strcmp(m.column, "forgetting") == 0 || clr_ends_with(m.column, "_transfer")))
        return (clr_measure){m.column,
                             clr_format(context, "%.*sin %s", (int)strcspn(m.title, "%"), m.title, own.title),
                             own.scale, own.decimals, .lower_is_better = m.lower_is_better};
    return m;
}

int clr_decimals_for(clr_measure measure, double value)
{
    enum { DIGITS = 4, MOST_DECIMALS = 15 };
    if (measure.decimals >= 0 || value == 0 || !isfinite(value))
        return CLR_MAX(measure.decimals, 0);
    return (int)fmin(fmax(DIGITS - 1 - floor(log10(fabs(value))), 0), MOST_DECIMALS);
}

const char *clr_measured_text(clr_context *context, clr_measure measure, double value)
{
    bool is_share = clr_ends_with(measure.title, " %");
    int decimals = clr_decimals_for(measure, value);
    return clr_format(context, "%.*s %.*f%s", (int)strlen(measure.title) - 2 * is_share, measure.title,
                      decimals, measure.scale * value, is_share ? "%" : "");
}

clr_names clr_measures_by_task(clr_context *context)
{
    clr_names names = {0};
    for (int i = 0; i < CLR_COUNT(measures); i++)
        if (measures[i].by_task)
            clr_names_add(context, &names, measures[i].column);
    return names;
}

void clr_count_measures(clr_database *database, const char *column, clr_sql_value value,
                        clr_measure_census *census)
{
    char *sql = clr_format(database->context,
                           "SELECT count(score), count(online_score), count(learning_score), max(objective) "
                           "FROM summary WHERE %s = ?",
                           column);
    clr_statement *row = clr_prepare(database, sql, CLR_VALUES(value));
    clr_next_row(row);
    for (int i = 0; i < CLR_MAIN_MEASURES; i++)
        census->runs[i] += sqlite3_column_int(row->handle, i);
    if (*clr_text_at(row, CLR_MAIN_MEASURES))
        census->objective = clr_objective_named(clr_text_at(row, CLR_MAIN_MEASURES));
    clr_free(row);
    clr_free(sql);
}

int clr_main_measure(const clr_measure_census *census)
{
    int best = CLR_FINAL_SCORE;
    for (int i = best + 1; census->runs[CLR_FINAL_SCORE] == 0 && i < CLR_MAIN_MEASURES; i++)
        best = census->runs[i] > census->runs[best] ? i : best;
    return best;
}

const char *clr_main_column(int main_measure)
{
    static const char *const columns[CLR_MAIN_MEASURES] = {"score", "online_score", "learning_score"};
    return columns[main_measure];
}

clr_measure clr_census_measure(clr_context *context, const clr_measure_census *census, const char *column)
{
    return clr_measure_for(context, column, census->objective ? census->objective : &clr_objective_class);
}

double clr_measure_of_run(clr_database *database, const clr_measure *measure, int64_t run_id)
{
    char *sql =
        clr_format(database->context, "SELECT %s FROM summary WHERE run_id = ? AND status = 'finished'",
                   measure->column);
    clr_statement *row = clr_prepare(database, sql, CLR_VALUES(CLR_INTEGER(run_id)));
    double value = clr_next_row(row) && sqlite3_column_type(row->handle, 0) != SQLITE_NULL
                       ? sqlite3_column_double(row->handle, 0)
                       : NAN;
    clr_free(row);
    clr_free(sql);
    return value;
}
