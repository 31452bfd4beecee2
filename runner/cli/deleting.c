/* `clrun delete`. Names and ids must be exact, and one that is wrong stops the whole command. */
#include "base/files.h"
#include "cli/command_line.h"
#include "config/lookup.h"
#include "report/statistics/summary.h"
#include "results/deletion.h"
#include "results/locks.h"
#include "results/shards.h"
#include "run/checkpoint.h"

#include <stdlib.h>
#include <string.h>
#include <strings.h>
#include <unistd.h>

/* Runs that differ in their seed alone. */
typedef struct {
    const char *experiment, *method, *variant, *recipe;
    bool is_trial;
    const clr_sample *sample; /* NULL for trials */
} version;

typedef struct {
    clr_session *session;
    clr_context *context;
    clr_database *database;
    clr_lookup ids;                 /* that the user gave */
    clr_names experiments, methods; /* the same */
    bool only_outdated;
    clr_summary summary;
    version *versions;
    int version_count, version_capacity;
    clr_deletion deletion;
    clr_names affected; /* the experiments that it touches */
} choice;

static void read_ids(choice *c, clr_names words)
{
    for (int i = 0; i < words.count; i++) {
        const char *id = words.items[i];
        if (id[strspn(id, "0123456789")] || *id < '1')
            clr_fail(c->context, CLR_BAD_INPUT,
                     "delete: '%s' is not a run's id; give numbers with spaces between them, or use --method",
                     id);
        if (!clr_execute(c->database, "SELECT 1 FROM runs WHERE id = ?", CLR_VALUES(CLR_STRING(id))))
            clr_fail(c->context, CLR_BAD_INPUT,
                     "%s: has no run '%s', so nothing was deleted; for the ids: clrun query \"SELECT id, "
                     "method, seed FROM runs\"",
                     c->database->path, id);
        *clr_number_for(&c->ids, id) = 1;
    }
}

/* A planned cell with no run counts too, as it has a row in tables. */
static void read_versions(choice *c)
{
    if (clr_execute(c->database, "SELECT EXISTS (SELECT 1 FROM runs) OR EXISTS (SELECT 1 FROM plans)", NULL))
        c->summary = clr_all_samples(c->database);
    for (const clr_sample *s = c->summary.samples; s < c->summary.samples + c->summary.sample_count; s++) {
        CLR_RESERVE(c->context, c->versions, c->version_capacity, c->version_count + 1);
        c->versions[c->version_count++] =
            (version){s->experiment, s->method, s->variant, s->recipe, .sample = s};
    }
    clr_statement *row = clr_prepare(c->database,
                                     "SELECT experiment, method, variant, recipe FROM runs WHERE role = "
                                     "'trial' GROUP BY recipe ORDER BY min(id)",
                                     NULL);
    while (clr_next_row(row)) {
        CLR_RESERVE(c->context, c->versions, c->version_capacity, c->version_count + 1);
        c->versions[c->version_count++] =
            (version){clr_copy_text_at(row, 0), clr_copy_text_at(row, 1), clr_copy_text_at(row, 2),
                      clr_copy_text_at(row, 3), .is_trial = true};
    }
    clr_free(row);
}

static void add_once(clr_context *context, clr_names *names, const char *name)
{
    if (!clr_names_have_exact(*names, name))
        clr_names_add(context, names, name);
}

static clr_names exact_names(const choice *c, clr_names lists, clr_names known, const char *option)
{
    clr_names names = clr_names_listed(c->context, lists, known);
    for (int i = 0; i < names.count; i++)
        if (!clr_names_have_exact(known, names.items[i]))
            clr_fail(c->context, CLR_BAD_INPUT, "%s: there is no '%s', so nothing was deleted; %s", option,
                     names.items[i], clr_names_advice(c->context, known, names.items[i]));
    return names;
}

static bool is_in_experiments(const choice *c, const version *v)
{
    return c->experiments.count == 0 || clr_names_have_exact(c->experiments, v->experiment);
}

/* That of its row in a table. */
static const char *label_of(const choice *c, const version *v)
{
    return v->sample ? clr_sample_label(c->context, v->sample) : v->method;
}

static void require_one_experiment(const choice *c, const char *method)
{
    clr_names homes = {0};
    for (const version *v = c->versions; v < c->versions + c->version_count; v++)
        if (strcmp(v->method, method) == 0 || strcmp(label_of(c, v), method) == 0)
            add_once(c->context, &homes, v->experiment);
    if (homes.count > 1)
        clr_fail(
            c->context, CLR_BAD_INPUT,
            "--method: several experiments have '%s', so nothing was deleted; choose with --experiment %s",
            method, clr_names_join(c->context, homes, ","));
}

static void read_names(choice *c, const clr_command_line *line)
{
    clr_names experiments = {0}, methods = {0};
    for (int i = 0; i < c->version_count; i++)
        add_once(c->context, &experiments, c->versions[i].experiment);
    c->experiments = exact_names(c, line->values[CLR_FLAG_EXPERIMENT], experiments, "--experiment");
    for (const version *v = c->versions; v < c->versions + c->version_count; v++) {
        if (is_in_experiments(c, v)) {
            add_once(c->context, &methods, v->method);
            add_once(c->context, &methods, label_of(c, v));
        }
    }
    c->methods = exact_names(c, line->values[CLR_FLAG_METHOD], methods, "--method");
    for (int i = 0; c->experiments.count == 0 && i < c->methods.count; i++)
        require_one_experiment(c, c->methods.items[i]);
}

/* A quick try, or a version that diverges, does not replace a finished study. */
static bool is_outdated(const choice *c, const clr_sample *old)
{
    if (!old || old->is_newest)
        return false;
    const clr_sample *newest = c->summary.samples;
    while (!newest->is_newest || newest->experiment != old->experiment ||
           strcmp(newest->method, old->method) != 0 || strcmp(newest->variant, old->variant) != 0)
        newest++;
    if (newest->finished_count < old->finished_count)
        clr_progress_warn(&c->session->progress,
                          clr_format(c->context,
                                     "%s stays: it has %d finished run%s, and its newest version %d",
                                     clr_sample_title(c->context, old, true), old->finished_count,
                                     old->finished_count == 1 ? "" : "s", newest->finished_count));
    return newest->finished_count >= old->finished_count;
}

static bool is_chosen(const choice *c, const version *v)
{
    return is_in_experiments(c, v) &&
           (c->methods.count == 0 || clr_names_have_exact(c->methods, v->method) ||
            clr_names_have_exact(c->methods, label_of(c, v))) &&
           (!c->only_outdated || is_outdated(c, v->sample));
}

/* "1-3, 7" */
static const char *as_ranges(clr_context *context, const clr_doomed_run *runs, int count)
{
    clr_names ranges = {0};
    for (int first = 0, last = 0; first < count; first = ++last) {
        while (last + 1 < count && runs[last + 1].id == runs[last].id + 1)
            last++;
        long long from = runs[first].id, to = runs[last].id;
        clr_names_add(context, &ranges,
                      from == to ? clr_format(context, "%lld", from)
                                 : clr_format(context, "%lld-%lld", from, to));
    }
    return clr_names_join(context, ranges, ", ");
}

/* Adds its chosen runs to the deletion, and a row to the list. */
static void take_version(choice *c, const version *v, clr_printer *list)
{
    enum { ID, KEY, SEED, IS_FINISHED, STARTED, TUNED };
    clr_deletion *d = &c->deletion;
    clr_statement *row =
        clr_prepare(c->database,
                    "SELECT id, key, seed, status = 'finished', started_at, tuned FROM runs WHERE recipe = ? "
                    "AND +experiment = ? AND method = ?" /* the + keeps to the index by recipe */
                    " AND variant = ? AND (role = 'trial') = ? ORDER BY id",
                    CLR_VALUES(CLR_STRING(v->recipe), CLR_STRING(v->experiment), CLR_STRING(v->method),
                               CLR_STRING(v->variant), CLR_INTEGER(v->is_trial)));
    int first = d->run_count, finished = 0;
    clr_names seeds = {0};
    const char *started = "-", *title = v->sample ? clr_sample_title(c->context, v->sample, false) : NULL;
    while (clr_next_row(row)) {
        if (c->ids.count > 0 && !*clr_number_for(&c->ids, clr_text_at(row, ID)))
            continue;
        clr_doomed_run run = {sqlite3_column_int64(row->handle, ID), clr_copy_text_at(row, KEY)};
        if (clr_is_run_claimed(c->database, run.key))
            clr_refuse_busy_run(c->database, run.id);
        CLR_RESERVE(c->context, d->runs, d->run_capacity, d->run_count + 1);
        d->runs[d->run_count++] = run;
        clr_names_add(c->context, &seeds, clr_copy_text_at(row, SEED));
        finished += sqlite3_column_int(row->handle, IS_FINISHED);
        started = clr_copy_text_at(row, STARTED);
        title = title ? title
                      : clr_format(c->context, "%s%s%s, trial of %s", v->method, *v->variant ? ", " : "",
                                   v->variant, clr_text_at(row, TUNED));
    }
    clr_free(row);
    if (seeds.count == 0 && c->ids.count > 0)
        return;
    add_once(c->context, &c->affected, v->experiment);
    if (!v->is_trial) {
        CLR_RESERVE(c->context, d->plans, d->plan_capacity, d->plan_count + 1);
        d->plans[d->plan_count++] = (clr_dropped_plan){v->experiment, v->method, v->variant};
    }
    const char *const cells[] = {v->experiment,
                                 title,
                                 seeds.count ? as_ranges(c->context, d->runs + first, seeds.count)
                                             : "only planned",
                                 seeds.count ? clr_names_join(c->context, seeds, ", ") : "-",
                                 clr_format(c->context, "%d of %d", finished, seeds.count),
                                 started};
    for (int i = 0; i < CLR_COUNT(cells); i++)
        clr_print_text(list, cells[i]);
}

/* Prints what it returns. Its reading of the database has ended by then. */
static choice choose(clr_session *session, const clr_command_line *line, clr_names words)
{
    static const char *const header[] = {"experiment", "method",   "run ids",
                                         "seeds",      "finished", "last started"};
    clr_context *context = session->context;
    choice c = {session, context, clr_database_open(context, session->database_path, false),
                .ids.context = context, .only_outdated = line->flags[CLR_FLAG_OUTDATED]};
    read_versions(&c);
    read_ids(&c, words);
    read_names(&c, line);
    clr_printer *list = clr_printer_new(context, stdout, CLR_AS_TEXT, CLR_COUNT(header));
    for (int i = 0; i < CLR_COUNT(header); i++)
        clr_print_text(list, header[i]);
    for (int i = 0; i < c.version_count; i++)
        if (is_chosen(&c, &c.versions[i]))
            take_version(&c, &c.versions[i], list);
    if (c.deletion.run_count + c.deletion.plan_count > 0)
        clr_printer_end(list);
    clr_free(c.database);
    return c;
}

static bool is_confirmed(const char *runs, const char *path)
{
    fprintf(stderr, "Delete %s from %s for good? [y/N] ", runs, path);
    fflush(stderr);
    char answer[16] = "";
    return fgets(answer, sizeof answer, stdin) &&
           (strcasecmp(answer, "y\n") == 0 || strcasecmp(answer, "yes\n") == 0);
}

static void compact(void *database)
{
    clr_compact_database(database);
}

/* Says whether no other run is being trained. */
static bool delete_with_checkpoints(clr_database *database, const clr_deletion *deletion)
{
    clr_context *context = database->context;
    bool is_alone = clr_delete_runs(database, deletion);
    for (int i = 0; i < 2 * deletion->run_count; i++)
        clr_checkpoint_remove(context,
                              clr_checkpoint_path(context, database, deletion->runs[i / 2].key, i % 2));
    return is_alone;
}

typedef struct {
    clr_context *scope;
    const char *path;
    const clr_deletion *deletion; /* with the ids of the main database */
    clr_lookup *keys;             /* of its runs */
} shard;

static void delete_from_shard(void *argument)
{
    const shard *s = argument;
    clr_database *database = clr_database_open(s->scope, s->path, true);
    clr_deletion own = {.plans = s->deletion->plans, .plan_count = s->deletion->plan_count};
    clr_statement *row = clr_prepare(database, "SELECT id, key FROM runs", NULL);
    while (clr_next_row(row)) {
        if (!*clr_number_for(s->keys, clr_text_at(row, 1)))
            continue;
        CLR_RESERVE(s->scope, own.runs, own.run_capacity, own.run_count + 1);
        own.runs[own.run_count++] =
            (clr_doomed_run){sqlite3_column_int64(row->handle, 0), clr_copy_text_at(row, 1)};
    }
    clr_free(row);
    if (delete_with_checkpoints(database, &own) && own.run_count > 0)
        clr_compact_database(database);
}

/* Or the next `submit` would take the runs for finished, and merge them back. */
static void delete_from_shards(clr_session *session, const clr_deletion *deletion, clr_names experiments)
{
    clr_context *context = session->context;
    clr_lookup keys = {.context = context};
    for (int i = 0; i < deletion->run_count; i++)
        *clr_number_for(&keys, deletion->runs[i].key) = 1;
    for (int e = 0; e < experiments.count; e++) {
        clr_names paths = clr_shard_databases(context, session->database_path, experiments.items[e]);
        for (int i = 0; i < paths.count; i++) {
            shard s = {clr_context_child(context), paths.items[i], deletion, &keys};
            if (clr_try(context, delete_from_shard, &s) != CLR_OK) {
                clr_progress_warn(
                    &session->progress,
                    clr_format(context, "a shard may still have copies, which a merge would bring back: %s",
                               clr_error(context)));
                session->any_failed = true;
            }
            clr_context_free(s.scope);
        }
    }
}

static void carry_out(clr_session *session, const clr_deletion *deletion)
{
    clr_context *context = session->context;
    clr_database *database = clr_database_open(context, session->database_path, true);
    if (!delete_with_checkpoints(database, deletion))
        clr_progress_note(
            &session->progress,
            "Other runs are being trained, so the file keeps its size. New runs will use the space.");
    else if (clr_try(context, compact, database) != CLR_OK)
        clr_progress_warn(
            &session->progress,
            clr_format(context, "the runs are deleted, but the file keeps its size: %s", clr_error(context)));
    clr_free(database);
}

void clr_delete_command(clr_session *session, const clr_command_line *line, clr_names words)
{
    clr_context *context = session->context;
    const char *path = session->database_path, *dry_run = line->flags[CLR_FLAG_DRY_RUN];
    if (words.count > 0)
        clr_allow_flags(context, line, ~(FLAG(METHOD) | FLAG(OUTDATED) | FLAG(EXPERIMENT)),
                        "deleting runs by their ids");
    else if (!line->flags[CLR_FLAG_METHOD] && !line->flags[CLR_FLAG_OUTDATED] &&
             !line->flags[CLR_FLAG_EXPERIMENT])
        clr_refuse_usage(context, line);
    if (dry_run && *dry_run)
        clr_fail(context, CLR_BAD_INPUT, "delete: --dry-run takes no value here");
    choice chosen = choose(session, line, words);
    clr_deletion deletion = chosen.deletion;
    if (deletion.run_count + deletion.plan_count == 0) {
        puts("There is nothing to delete.");
        return;
    }
    const char *runs =
        clr_format(context, "%d run%s", deletion.run_count, deletion.run_count == 1 ? "" : "s");
    if (dry_run) {
        printf("Without --dry-run, this deletes %s from %s.\n", runs, path);
        return;
    }
    if (fflush(stdout) != 0)
        clr_fail(context, CLR_FAILED, "cannot write the list of runs, so nothing was deleted");
    if (isatty(STDIN_FILENO) && !line->flags[CLR_FLAG_YES] && !is_confirmed(runs, path))
        clr_fail(context, CLR_BAD_INPUT, "nothing was deleted");
    double before = (double)clr_stamp_file(path).size;
    carry_out(session, &deletion);
    delete_from_shards(session, &deletion, chosen.affected);
    double after = (double)clr_stamp_file(path).size;
    printf("Deleted %s. %s has %s%s.\n", runs, path, clr_size_text(context, after),
           after < before ? clr_format(context, ", down from %s", clr_size_text(context, before)) : "");
}
