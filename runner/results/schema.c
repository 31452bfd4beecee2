/* The tables and views, as one step for each format. A new database takes every step, and an older one those
 * that it lacks. A released step never changes, and a later one adds columns only at a table's end.
 * docs/database.md describes each column. */
#include "results/schema.h"

#define RUN_ID "run_id INTEGER NOT NULL REFERENCES runs ON DELETE CASCADE,\n"
#define MEASURES "  score REAL, accuracy REAL, macro_f1 REAL, auc REAL, rmse REAL, r2 REAL,\n"

static const char *const format_1[] = {
    "CREATE TABLE runs (\n"
    "  id INTEGER PRIMARY KEY AUTOINCREMENT, key TEXT NOT NULL UNIQUE,\n"
    "  experiment TEXT NOT NULL, method TEXT NOT NULL, variant TEXT NOT NULL DEFAULT '',\n"
    "  role TEXT NOT NULL DEFAULT 'final', seed INTEGER NOT NULL, status TEXT NOT NULL,\n"
    "  dataset TEXT NOT NULL, device TEXT NOT NULL, config TEXT NOT NULL, weights_hash TEXT, error TEXT,\n"
    "  started_at TEXT NOT NULL, ended_at TEXT, task_count INTEGER NOT NULL, data_checksum TEXT NOT NULL,\n"
    "  build TEXT NOT NULL, hardware TEXT NOT NULL, kernels TEXT NOT NULL, threads INTEGER NOT NULL,\n"
    "  tuned TEXT NOT NULL, recipe TEXT NOT NULL, peak_bytes INTEGER)",

    "CREATE INDEX runs_by_recipe ON runs (recipe, seed)",
    "CREATE INDEX runs_by_experiment ON runs (experiment)",

    "CREATE TABLE plans (\n"
    "  experiment TEXT NOT NULL, method TEXT NOT NULL, variant TEXT NOT NULL, seed INTEGER NOT NULL,\n"
    "  method_position INTEGER NOT NULL, variant_position INTEGER NOT NULL,\n"
    "  PRIMARY KEY (experiment, method, variant, seed)) WITHOUT ROWID",

    "CREATE TABLE accuracy (\n  " RUN_ID "  after_task INTEGER NOT NULL, task INTEGER NOT NULL,\n"
    "  correct INTEGER NOT NULL, total INTEGER NOT NULL, accuracy REAL NOT NULL, balanced_accuracy REAL NOT "
    "NULL,\n"
    "  PRIMARY KEY (run_id, after_task, task)) WITHOUT ROWID",

    "CREATE TABLE class_accuracy (\n  " RUN_ID
    "  after_task INTEGER NOT NULL, task INTEGER NOT NULL, label TEXT NOT NULL,\n"
    "  correct INTEGER NOT NULL, total INTEGER NOT NULL,\n"
    "  PRIMARY KEY (run_id, after_task, task, label)) WITHOUT ROWID",

    "CREATE TABLE confusion (\n  " RUN_ID
    "  task INTEGER NOT NULL, output INTEGER NOT NULL, predicted_output INTEGER NOT NULL,\n"
    "  label TEXT NOT NULL, predicted TEXT, count INTEGER NOT NULL,\n"
    "  PRIMARY KEY (run_id, task, output, predicted_output)) WITHOUT ROWID",

    "CREATE TABLE anytime (\n  " RUN_ID
    "  during_task INTEGER NOT NULL, step INTEGER NOT NULL, task INTEGER NOT NULL,\n"
    "  correct INTEGER NOT NULL, total INTEGER NOT NULL, accuracy REAL NOT NULL,\n"
    "  PRIMARY KEY (run_id, during_task, step, task)) WITHOUT ROWID",

    "CREATE TABLE tasks (\n  " RUN_ID
    "  task INTEGER NOT NULL, steps INTEGER NOT NULL, examples INTEGER NOT NULL, replayed INTEGER NOT NULL,\n"
    "  train_seconds REAL NOT NULL, update_seconds REAL NOT NULL, eval_seconds REAL NOT NULL,\n"
    "  buffer_bytes INTEGER NOT NULL, name TEXT,\n"
    "  PRIMARY KEY (run_id, task)) WITHOUT ROWID",

    "CREATE TABLE classes (\n  " RUN_ID
    "  task INTEGER NOT NULL, output INTEGER NOT NULL, label TEXT NOT NULL,\n"
    "  PRIMARY KEY (run_id, task, output)) WITHOUT ROWID",

    "CREATE TABLE metrics (\n  " RUN_ID
    "  task INTEGER NOT NULL, step INTEGER NOT NULL, name TEXT NOT NULL, value REAL)",
    "CREATE INDEX metrics_by_run ON metrics (run_id, name, step, value)",

    "CREATE TABLE scores (\n  " RUN_ID
    "  accuracy REAL, incremental_accuracy REAL, forgetting REAL, backward_transfer REAL,\n"
    "  forward_transfer REAL, anytime_accuracy REAL, worst_case_accuracy REAL, stability_gap REAL,\n"
    "  balanced_accuracy REAL, PRIMARY KEY (run_id))",

    "CREATE TABLE weights (\n  " RUN_ID
    "  part INTEGER NOT NULL, bytes BLOB NOT NULL, PRIMARY KEY (run_id, part))",

    /* A group has a row only for the tasks that resized it, so a long stream stores no more than its changes.
     * The view buffer_groups gives every group after every task. */
    "CREATE TABLE buffer_updates (\n  " RUN_ID
    "  buffer TEXT NOT NULL, task INTEGER NOT NULL, updates INTEGER NOT NULL,\n"
    "  PRIMARY KEY (run_id, buffer, task)) WITHOUT ROWID",

    "CREATE TABLE buffer_changes (\n  " RUN_ID
    "  buffer TEXT NOT NULL, position INTEGER NOT NULL, task INTEGER NOT NULL,\n"
    "  label TEXT NOT NULL, size INTEGER NOT NULL, resizes INTEGER NOT NULL,\n"
    "  PRIMARY KEY (run_id, buffer, position, task)) WITHOUT ROWID",

    NULL,
};

static const char *const format_2[] = {
    "ALTER TABLE runs ADD COLUMN setting TEXT",
    "ALTER TABLE runs ADD COLUMN has_baseline INTEGER NOT NULL DEFAULT 1",
    "ALTER TABLE scores ADD COLUMN mean_task_accuracy REAL",
    "ALTER TABLE tasks ADD COLUMN state_bytes INTEGER",
    "ALTER TABLE tasks ADD COLUMN online_accuracy REAL",
    "ALTER TABLE tasks ADD COLUMN online_examples INTEGER",
    "ALTER TABLE scores ADD COLUMN online_accuracy REAL",
    "ALTER TABLE scores ADD COLUMN learning_accuracy REAL",
    "ALTER TABLE runs ADD COLUMN one_test_set INTEGER NOT NULL DEFAULT 0",
    "ALTER TABLE runs ADD COLUMN objective TEXT NOT NULL DEFAULT 'class'",
    "ALTER TABLE tasks ADD COLUMN online_mse REAL",
    "ALTER TABLE tasks ADD COLUMN flops REAL",
    "ALTER TABLE scores ADD COLUMN score REAL",
    "ALTER TABLE scores ADD COLUMN incremental_score REAL",
    "ALTER TABLE scores ADD COLUMN learning_score REAL",
    "ALTER TABLE scores ADD COLUMN macro_f1 REAL",
    "ALTER TABLE scores ADD COLUMN auc REAL",
    "ALTER TABLE scores ADD COLUMN rmse REAL",
    "ALTER TABLE scores ADD COLUMN r2 REAL",
    "ALTER TABLE scores ADD COLUMN online_mse REAL",
    "CREATE TABLE measures (\n  " RUN_ID
    "  after_task INTEGER NOT NULL, task INTEGER NOT NULL, total INTEGER NOT NULL,\n" MEASURES
    "  PRIMARY KEY (run_id, after_task, task)) WITHOUT ROWID",
    "CREATE TABLE target_measures (\n  " RUN_ID "  task INTEGER NOT NULL, target TEXT NOT NULL,\n" MEASURES
    "  PRIMARY KEY (run_id, task, target)) WITHOUT ROWID",
    "CREATE TABLE learners (\n  " RUN_ID
    "  part INTEGER NOT NULL, bytes BLOB NOT NULL, PRIMARY KEY (run_id, part))",
    "CREATE TABLE requests (recipe TEXT PRIMARY KEY, asked_at REAL NOT NULL) WITHOUT ROWID",
    "CREATE TABLE deletions (key TEXT PRIMARY KEY) WITHOUT ROWID",

    "INSERT INTO requests SELECT recipe, coalesce(max(strftime('%s', started_at)), 0) FROM runs"
    " WHERE role = 'final' GROUP BY recipe",

    "UPDATE runs SET setting = json_extract(config, '$.scenario.setting') WHERE json_valid(config)",

    "UPDATE runs SET one_test_set = 1 WHERE EXISTS (SELECT 1 FROM accuracy WHERE run_id = id AND after_task "
    "> 1)"
    " AND NOT EXISTS (SELECT 1 FROM accuracy WHERE run_id = id AND task <> after_task)",

    /* A network that could name no class had scores that were not numbers. A `predict` hook may rule all out.
     */
    "UPDATE runs SET status = 'diverged', error = 'a score is not a finite number' WHERE status = 'finished'"
    " AND id IN (SELECT run_id FROM confusion WHERE predicted_output < 0)"
    " AND instr(config, '\"modules\": ') = 0 AND instr(config, '\"name\": \"icarl\"') = 0",
    "DELETE FROM scores WHERE run_id IN (SELECT id FROM runs WHERE status = 'diverged')",

    /* In format 1 the untrained model chose among the tested task's outputs alone. That is the right choice
     * only if every task has all the outputs that were seen before it, or under `blur` by its end. */
    "WITH seen AS (SELECT run_id, task, max(max(output)) OVER (PARTITION BY run_id ORDER BY task) AS last"
    "   FROM classes GROUP BY run_id, task),"
    " masked AS (SELECT id, coalesce(json_extract(config, '$.scenario.blur'), 0) = 0 AS back FROM runs"
    "   WHERE CASE WHEN setting <> 'task' THEN json_extract(config, '$.scenario.outputs') = 'seen' END) "
    "UPDATE runs SET has_baseline = 0 WHERE id IN (SELECT id FROM seen JOIN masked ON id = run_id"
    " WHERE task + back BETWEEN 2 AND (SELECT max(task) FROM classes WHERE run_id = id) AND last >="
    "  (SELECT count(*) FROM classes c WHERE run_id = id AND c.task = seen.task + back AND output <= last))",

    /* These four cannot predict a class before its task, and the untrained model could. */
    "UPDATE runs SET has_baseline = 0 WHERE CASE WHEN setting <> 'task' THEN"
    " (SELECT max(output) > max(output) FILTER (WHERE task = 1) FROM classes WHERE run_id = runs.id) AND "
    "EXISTS"
    " (SELECT 1 FROM json_tree(config, '$.strategy') WHERE key = 'name' AND value IN ('ncm', 'slda', "
    "'ranpac', 'icarl')) END",

    NULL,
};

const char *const *const clr_format_steps[CLR_FORMAT_VERSION] = {format_1, format_2};

/* Over one test set or several. In the class setting every example weighs the same, and otherwise every task.
 * For test sets of one size the two differ by rounding alone, so the mean serves for both. */
#define ACCURACY_SO_FAR                                                                              \
    "CASE WHEN setting = 'class' AND min(total) < max(total) THEN 1.0 * sum(correct) / sum(total)\n" \
    "    ELSE avg(accuracy) END AS accuracy"

#define BY_OBJECTIVE(kind) \
    "  CASE objective WHEN 'class' THEN " kind "accuracy ELSE " kind "score END AS " kind "score,\n"

const clr_view clr_views[] = {
    {"summary",
     "SELECT id AS run_id, experiment, method, variant, seed, status,\n"
     "  accuracy, incremental_accuracy, forgetting, backward_transfer, forward_transfer,\n"
     "  (SELECT sum(train_seconds + update_seconds) FROM tasks WHERE run_id = id) AS train_seconds,\n"
     "  (SELECT sum(eval_seconds) FROM tasks WHERE run_id = id) AS eval_seconds,\n"
     "  anytime_accuracy, worst_case_accuracy, stability_gap,\n"
     "  (SELECT sum(steps) FROM tasks WHERE run_id = id) AS steps,\n"
     "  (SELECT sum(replayed) FROM tasks WHERE run_id = id) AS replayed,\n"
     "  (SELECT max(buffer_bytes) FROM tasks WHERE run_id = id) AS buffer_bytes,\n"
     "  (SELECT sum(train_seconds + update_seconds + eval_seconds) FROM tasks WHERE run_id = id) AS "
     "seconds,\n"
     "  peak_bytes, tuned, recipe, balanced_accuracy, mean_task_accuracy,\n"
     "  (SELECT CASE count(state_bytes) WHEN count(*) THEN max(state_bytes) END\n"
     "   FROM tasks WHERE run_id = id) AS state_bytes,\n"
     "  (SELECT CASE count(state_bytes) WHEN count(*) THEN max(buffer_bytes + state_bytes) END\n"
     "   FROM tasks WHERE run_id = id) AS kept_bytes,\n"
     "  online_accuracy, learning_accuracy,\n"
     "  objective,\n" BY_OBJECTIVE("") BY_OBJECTIVE("incremental_")
         BY_OBJECTIVE("learning_") "  macro_f1, auc, rmse, r2, online_mse,\n"
                                   "  coalesce(online_accuracy, online_mse) AS online_score,\n"
                                   "  (SELECT CASE count(flops) WHEN count(*) THEN sum(flops) END FROM tasks "
                                   "WHERE run_id = id) AS flops\n"
                                   "FROM runs LEFT JOIN scores ON run_id = id WHERE role = 'final'"},

    {"buffer_groups",
     "SELECT u.run_id, u.task AS after_task, c.label, c.size, u.updates,\n"
     "  CASE WHEN c.task = u.task THEN c.resizes ELSE 0 END AS resizes, u.buffer\n"
     "FROM (SELECT *, lead(task) OVER (PARTITION BY run_id, buffer, position ORDER BY task) AS next_task\n"
     "      FROM buffer_changes) c\n"
     "JOIN buffer_updates u ON u.run_id = c.run_id AND u.buffer = c.buffer\n"
     "  AND u.task >= c.task AND u.task < coalesce(c.next_task, 1 << 62)"},

    {"accuracy_so_far",
     "SELECT run_id, after_task,\n  " ACCURACY_SO_FAR ",\n  avg(accuracy) AS mean_task_accuracy\n"
     "FROM runs JOIN accuracy ON run_id = id WHERE task <= after_task GROUP BY run_id, after_task\n"
     "HAVING one_test_set OR count(*) = after_task"},

    {"task_scores", "SELECT run_id, after_task, task, accuracy AS score FROM accuracy UNION ALL\n"
                    "SELECT run_id, after_task, task, score FROM runs JOIN measures ON run_id = id WHERE "
                    "objective <> 'class'"},

    {"measures_so_far",
     "SELECT run_id, after_task, avg(score) AS score, avg(accuracy) AS accuracy, avg(macro_f1) AS macro_f1,\n"
     "  avg(auc) AS auc, avg(rmse) AS rmse, avg(r2) AS r2\n"
     "FROM runs JOIN measures ON run_id = id WHERE task <= after_task GROUP BY run_id, after_task\n"
     "HAVING one_test_set OR count(*) = after_task"},

    {"anytime_so_far", "SELECT run_id, during_task, step,\n  " ACCURACY_SO_FAR "\n"
                       "FROM runs JOIN anytime ON run_id = id GROUP BY run_id, during_task, step\n"
                       "HAVING one_test_set OR count(*) = during_task"},

    {0},
};

const clr_run_table clr_run_tables[] = {
    [CLR_ROW_ACCURACY] = {"accuracy", "?1, ?2, ?3, ?4, ?5, 1.0 * ?4 / ?5, ?6", "after_task, task"},
    [CLR_ROW_TASK] = {"tasks", "?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?", "task"},
    [CLR_ROW_CLASS] = {"classes", "?, ?, ?, ?", "task, output"},
    [CLR_ROW_METRIC] = {"metrics", "?, ?, ?, ?, ?", "rowid"},
    [CLR_ROW_BUFFER_UPDATE] = {"buffer_updates", "?, ?, ?, ?", "task, buffer"},
    [CLR_ROW_BUFFER_CHANGE] = {"buffer_changes", "?, ?, ?, ?, ?, ?, ?", "task, buffer, position"},
    [CLR_ROW_CLASS_ACCURACY] = {"class_accuracy", "?, ?, ?, ?, ?, ?", "after_task, task, label"},
    [CLR_ROW_CONFUSION] = {"confusion", "?, ?, ?, ?, ?, ?, ?", "task, output, predicted_output"},
    [CLR_ROW_ANYTIME] = {"anytime", "?1, ?2, ?3, ?4, ?5, ?6, 1.0 * ?5 / ?6", "during_task, step, task"},
    [CLR_ROW_MEASURES] = {"measures", "?, ?, ?, ?, ?, ?, ?, ?, ?, ?", "after_task, task"},
    [CLR_ROW_TARGET_MEASURES] = {"target_measures", "?, ?, ?, ?, ?, ?, ?, ?, ?", "task, target"},
    [CLR_ROW_KINDS] = {"scores", NULL, "run_id"},
    {"weights", NULL, "part"},
    {"learners", NULL, "part"},
    {0},
};
