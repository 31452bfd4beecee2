/* What an experiment is meant to have, so that a table can show what is missing, and which version is the
 * newest. */
#include "results/recorder.h"

typedef struct {
    clr_database *database;
    clr_plan plan;
} planning;

/* A request comes after all that are known, even if the clock has been put back. */
static void add_requests(clr_database *database, clr_names recipes)
{
    int64_t now = clr_execute(database,
                              "SELECT max((julianday('now') - julianday('1970-01-01')) * 86400000,"
                              " coalesce(round(max(asked_at) * 1000) + 1, 0)) FROM requests",
                              NULL);
    clr_statement *insert = clr_prepare(database, "REPLACE INTO requests VALUES (?, ? / 1000.0)", NULL);
    for (int i = 0; i < recipes.count; i++) {
        clr_rebind(insert, CLR_VALUES(CLR_STRING(recipes.items[i]), CLR_INTEGER(now)));
        clr_next_row(insert);
    }
    clr_free(insert);
}

static void replace_plan(void *argument)
{
    clr_database *database = ((planning *)argument)->database;
    clr_plan plan = ((planning *)argument)->plan;
    for (int i = 0; i < plan.cell_count; i++)
        if (i == 0 || (!plan.is_whole && plan.cells[i].method != plan.cells[i - 1].method))
            clr_execute(database, "DELETE FROM plans WHERE experiment = ? AND (method = ? OR ?)",
                        CLR_VALUES(CLR_STRING(plan.experiment), CLR_STRING(plan.cells[i].method),
                                   CLR_INTEGER(plan.is_whole)));
    clr_statement *insert =
        clr_prepare(database, "INSERT OR IGNORE INTO plans VALUES (?, ?, ?, ?, ?, ?)", NULL);
    for (int i = 0; i < plan.cell_count * plan.seed_count; i++) {
        const clr_planned_cell *cell = &plan.cells[i / plan.seed_count];
        clr_rebind(insert, CLR_VALUES(CLR_STRING(plan.experiment), CLR_STRING(cell->method),
                                      CLR_STRING(cell->variant), CLR_INTEGER(plan.seeds[i % plan.seed_count]),
                                      CLR_INTEGER(cell->position), CLR_INTEGER(cell - plan.cells)));
        clr_next_row(insert);
    }
    clr_free(insert);
    add_requests(database, plan.recipes);
}

void clr_record_plan(clr_database *database, clr_plan plan)
{
    if (plan.cell_count > 0 || plan.recipes.count > 0)
        clr_transact(database, replace_plan, &(planning){database, plan});
}

void clr_rename_variant(clr_database *database, const char *recipe, const char *variant)
{
    clr_execute(database, "UPDATE runs SET variant = ?2 WHERE recipe = ?1 AND variant <> ?2",
                CLR_VALUES(CLR_STRING(recipe), CLR_STRING(variant)));
}
