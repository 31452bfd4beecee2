/* `clrun submit`. */
#include "base/files.h"
#include "base/places.h"
#include "cli/command_line.h"
#include "host/environment.h"
#include "host/processes.h"
#include "host/slurm.h"
#include "results/shards.h"
#include "run/plan.h"

#include <errno.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

typedef struct {
    clr_context *context;
    const char *clrun, *database, *folder; /* quoted for the shell, except the last */
    const char *run;                       /* the command for one shard */
    int shards, largest_array;
    clr_sbatch_options options;
    clr_names merge_options; /* the user's, for merges alone */
    clr_names jobs;          /* so far */
    bool dry;
} submission;

typedef struct {
    const char *name, *commands;
    int tasks;       /* 0 unless it is an array */
    clr_names after; /* jobs that must have ended, however: what a shard finished is worth merging */
} job;

static const char *replaced(clr_context *context, const char *text, char old, const char *new)
{
    const char *found = strchr(text, old);
    return found ? clr_format(context, "%.*s%s%s", (int)(found - text), text, new,
                              replaced(context, found + 1, old, new))
                 : text;
}

static const char *quoted(clr_context *context, const char *text)
{
    return clr_format(context, "'%s'", replaced(context, text, '\'', "'\\''"));
}

/* With quotes only around the words that need them. */
static const char *as_typed(clr_context *context, clr_names words)
{
    clr_names typed = {0};
    for (int i = 0; i < words.count; i++) {
        const char *word = words.items[i];
        bool is_plain = *word && !strpbrk(word, " \t\n'\"\\`$&|;<>(){}[]*?!#~");
        clr_names_add(context, &typed, is_plain ? word : quoted(context, word));
    }
    return clr_names_join(context, typed, " ");
}

/* Slurm reads the whole path as a pattern, the current folder included. After a backslash it replaces
 * nothing, so the jobs share one log. */
static void name_log(const submission *s, clr_names *words, const char *here, const char *name, bool is_array)
{
    clr_context *context = s->context;
    const char *path = *s->folder == '/' ? clr_format(context, "%s/%s", s->folder, name)
                                         : clr_format(context, "%s/%s/%s", here, s->folder, name);
    bool is_plain = strchr(path, '\\');
    path = is_plain
               ? replaced(context, path, '\\', "\\\\")
               : clr_format(context, "%s-%s", replaced(context, path, '%', "%%"), is_array ? "%A-%a" : "%j");
    clr_names_add(context, words, clr_format(context, "--output=%s.log", path));
    if (is_plain)
        clr_names_add(context, words, "--open-mode=append");
}

static void add_all(clr_context *context, clr_names *words, clr_names more)
{
    for (int i = 0; i < more.count; i++)
        clr_names_add(context, words, more.items[i]);
}

/* All but the script's path. */
static clr_names sbatch_words(const submission *s, const job *j, const char *here)
{
    clr_context *context = s->context;
    const clr_sbatch_options *options = &s->options;
    const char *start = clr_format(context, "sbatch --parsable --job-name=clrun-%s", j->name);
    if (!j->tasks && options->unset_for_merges.count > 0)
        start = clr_format(context, "env -u %s %s",
                           clr_names_join(context, options->unset_for_merges, " -u "), start);
    clr_names words = clr_names_split(context, start, " ");
    name_log(s, &words, here, j->name, j->tasks > 0);
    add_all(context, &words, j->tasks ? options->for_shards : options->for_merges);
    if (j->tasks)
        clr_names_add(context, &words,
                      clr_format(context, "--array=0-%d%s%s", j->tasks - 1, options->throttle ? "%" : "",
                                 options->throttle ? options->throttle : ""));
    else
        add_all(context, &words, s->merge_options);
    if (j->after.count > 0)
        clr_names_add(
            context, &words,
            clr_format(context, "--dependency=afterany:%s", clr_names_join(context, j->after, ":")));
    else if (options->dependency)
        clr_names_add(context, &words, clr_format(context, "--dependency=%s", options->dependency));
    return words;
}

static _Noreturn void give_up(const submission *s, const job *j, int error)
{
    clr_context *context = s->context;
    clr_fail(
        context, CLR_BAD_INPUT, "submit: %s%s%s%s",
        error > 0 ? clr_format(context, "cannot run sbatch: %s", strerror(error)) : "sbatch refused the job",
        s->jobs.count ? "; these are queued: " : "", clr_names_join(context, s->jobs, " "),
        j->tasks ? ""
                 : "\n  That job is a merge, which asks for no GPU and no kind of node. If the cluster needs "
                   "more, cancel those jobs and add an option such as --merge-options='--partition=cpu'.");
}

/* Adds the job's id to those so far. */
static void submit(submission *s, job j)
{
    clr_context *context = s->context;
    char here[PATH_MAX];
    if (!getcwd(here, sizeof here))
        clr_fail(context, CLR_BAD_INPUT, "submit: the current folder: %s", strerror(errno));
    const char *script =
        clr_format(context, "#!/bin/sh\ncd %s || exit\n%s\n", quoted(context, here), j.commands);
    const char *path = clr_format(context, "%s/%s.sh", s->folder, j.name);
    clr_names words = sbatch_words(s, &j, here);
    clr_names_add(context, &words, path);
    if (s->dry) {
        printf("# %s\n%s\n", as_typed(context, words), script);
        clr_names_add(context, &s->jobs, j.name);
        return;
    }
    clr_write_output(context, path, script, strlen(script));
    char answer[64] = "";
    int error = clr_run_program(context, words, answer, sizeof answer);
    int digits = (int)strspn(answer, "0123456789");
    if (error || digits == 0)
        give_up(s, &j, error);
    clr_names_add(context, &s->jobs, clr_format(context, "%.*s", digits, answer));
    printf("%-12s job %s\n", j.name, s->jobs.items[s->jobs.count - 1]);
}

static clr_names jobs_from(const submission *s, int first)
{
    clr_names jobs = {0};
    for (int i = first; i < s->jobs.count; i++)
        clr_names_add(s->context, &jobs, s->jobs.items[i]);
    return jobs;
}

/* As many arrays as the shards need, and their merge. A throttle is for one array, so with one they take
 * turns. */
static void submit_stage(submission *s, const char *name, const char *extra)
{
    clr_context *context = s->context;
    const char *folder = quoted(context, s->folder);
    int earlier = s->jobs.count;
    clr_names last_merge = jobs_from(s, CLR_MAX(earlier - 1, 0));
    for (int first = 0; first < s->shards; first += s->largest_array) {
        const char *shard =
            first ? clr_format(context, "$((SLURM_ARRAY_TASK_ID + %d))", first) : "$SLURM_ARRAY_TASK_ID";
        submit(s,
               (job){first ? clr_format(context, "%s-from-%d", name, first) : name,
                     clr_format(context, "exec %s %s --shard \"%s/%d\" --known %s --db %s/\"shard-%s.db\"%s",
                                s->clrun, s->run, shard, s->shards, s->database, folder, shard, extra),
                     CLR_MIN(s->largest_array, s->shards - first),
                     first && s->options.throttle ? jobs_from(s, earlier) : last_merge});
    }
    submit(s, (job){clr_format(context, "merge-%s", name),
                    clr_format(context, "exec %s merge %s %s/shard-*.db", s->clrun, s->database, folder), 0,
                    jobs_from(s, earlier)});
}

static const char *words_for_shards(clr_context *context, const clr_command_line *line, clr_names words)
{
    static const clr_flag passed_on[] = {CLR_FLAG_DEVICE, CLR_FLAG_THREADS, CLR_FLAG_JOBS, CLR_FLAG_ONLY};
    clr_names all = {0};
    for (int i = 0; i < words.count; i++)
        clr_names_add(context, &all,
                      quoted(context, i == 0 && *words.items[0] != '/'
                                          ? clr_format(context, "./%s", words.items[0])
                                          : words.items[i]));
    for (int i = 0; i < line->values[CLR_FLAG_MODULE].count; i++)
        clr_names_add(
            context, &all,
            clr_format(context, "--module %s", quoted(context, line->values[CLR_FLAG_MODULE].items[i])));
    for (int i = 0; i < CLR_COUNT(passed_on); i++)
        if (line->flags[passed_on[i]])
            clr_names_add(context, &all,
                          clr_format(context, "%s %s", clr_flag_name(context, passed_on[i]),
                                     quoted(context, line->flags[passed_on[i]])));
    return clr_names_join(context, all, " ");
}

/* The shards read a copy, so that the file can be edited while they wait. Returns its path. */
static const char *copy_experiment(const submission *s, const char *path)
{
    char *text = NULL;
    size_t size = 0;
    int error = clr_read_file(s->context, path, &text, &size);
    if (error)
        clr_fail(s->context, CLR_BAD_INPUT, "%s: cannot be read: %s", path, strerror(error));
    const char *copy = clr_format(s->context, "%s/experiment-%.8s.yaml", s->folder,
                                  clr_hash_bytes((clr_hash){""}, text, size).hex);
    if (!s->dry)
        clr_write_output(s->context, copy, text, size);
    return copy;
}

/* A disk that is local here may be remote to the nodes. With the shards' folder there, the log stays off. */
static void drop_log(const clr_session *session)
{
    clr_context *scope = clr_context_child(session->context);
    clr_drop_log(clr_database_reopen(scope, session->database));
    clr_context_free(scope);
}

static void fit_arrays(clr_session *session, submission *s)
{
    s->largest_array = clr_largest_array(s->context, &s->options);
    if (s->largest_array < 1)
        clr_fail(s->context, CLR_BAD_INPUT,
                 "submit: this cluster allows no job arrays; submit jobs of your own that use --shard I/N");
    const char *all = clr_format(s->context, "0-%d", s->shards - 1);
    if (s->options.indices && strcmp(s->options.indices, all) != 0)
        clr_progress_warn(&session->progress,
                          clr_format(s->context, "--shards %d makes the shards %s, and not the %s of --array",
                                     s->shards, all, s->options.indices));
}

void clr_submit_command(clr_session *session, const clr_command_line *line, clr_names words)
{
    clr_context *context = session->context;
    words.count -= line->passed_on.count;
    if (!line->flags[CLR_FLAG_SHARDS] || words.count < 1)
        clr_refuse_usage(context, line);
    int shards = clr_flag_value(context, line, CLR_FLAG_SHARDS,
                                (clr_field){.kind = CLR_FIELD_INTEGER, .range = "[1, 100000]"});
    clr_sbatch_options options = clr_read_sbatch_options(context, line->passed_on);
    const char *merge_options = line->flags[CLR_FLAG_MERGE_OPTIONS];
    clr_read_device_flags(session, line); /* the GPUs are on other machines */
    clr_experiment experiment =
        clr_experiment_load(context, &session->modules, words.items[0],
                            (clr_names){.items = words.items + 1, .count = words.count - 1},
                            line->flags[CLR_FLAG_ONLY], clr_session_access(session));
    /* This also downloads the data, which a compute node may be unable to. */
    const clr_cell *cells = clr_plan_cells(session, &experiment);
    bool tuned = false;
    for (int m = 0; m < experiment.method_count; m++)
        tuned |= experiment.methods[m].trial_seeds > 0;
    const char *database =
        clr_format(context, "%s%s", *session->database_path == '/' ? "" : "./", session->database_path);
    submission s = {.context = context,
                    .clrun = quoted(context, clr_program_path(context)),
                    .database = quoted(context, database),
                    .folder = clr_shards_folder(context, database, experiment.name),
                    .shards = shards,
                    .options = options,
                    .merge_options = clr_names_split(context, merge_options ? merge_options : "", " "),
                    .dry = line->flags[CLR_FLAG_DRY_RUN]};
    fit_arrays(session, &s);
    if (!s.dry)
        clr_record_experiment(session, &experiment, cells); /* a database that cannot be used shows now */
    s.run = clr_format(context, "%s --copy %s", words_for_shards(context, line, words),
                       quoted(context, copy_experiment(&s, words.items[0])));
    if (!s.dry)
        drop_log(session);
    if (tuned)
        submit_stage(&s, "trials", " --trials-only");
    submit_stage(&s, "runs", "");
    if (!s.dry)
        printf("Logs are in %s, and the results will be in %s. To cancel: scancel %s\n", s.folder,
               session->database_path, clr_names_join(context, s.jobs, " "));
}
