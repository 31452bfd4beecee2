/* `clrun submit`. */
#include "base/places.h"
#include "cli/command_line.h"
#include "host/environment.h"
#include "host/processes.h"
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
    int shards;
    clr_names options; /* the user's, for sbatch */
    clr_names jobs;    /* so far */
    bool dry;
} submission;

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

/* Each job waits for the one before, however that ends: what a shard finished is worth merging. */
static void submit(submission *s, const char *name, bool is_array, const char *commands)
{
    clr_context *context = s->context;
    char here[PATH_MAX];
    if (!getcwd(here, sizeof here))
        clr_fail(context, CLR_BAD_INPUT, "submit: the current folder: %s", strerror(errno));
    const char *script =
        clr_format(context, "#!/bin/sh\ncd %s || exit\n%s\n", quoted(context, here), commands);
    const char *path = clr_format(context, "%s/%s.sh", s->folder, name);
    clr_names words =
        clr_names_split(context, clr_format(context, "sbatch --parsable --job-name=clrun-%s", name), " ");
    name_log(s, &words, here, name, is_array);
    for (int i = 0; i < s->options.count; i++)
        clr_names_add(context, &words, s->options.items[i]);
    if (is_array)
        clr_names_add(context, &words, clr_format(context, "--array=0-%d", s->shards - 1));
    if (s->jobs.count > 0)
        clr_names_add(context, &words,
                      clr_format(context, "--dependency=afterany:%s", s->jobs.items[s->jobs.count - 1]));
    clr_names_add(context, &words, path);
    if (s->dry) {
        printf("# %s\n%s\n", clr_names_join(context, words, " "), script);
        clr_names_add(context, &s->jobs, name);
        return;
    }
    clr_write_output(context, path, script, strlen(script));
    char answer[64] = "";
    int error = clr_run_program(context, words, answer, sizeof answer);
    int digits = (int)strspn(answer, "0123456789");
    if (error || digits == 0)
        clr_fail(context, CLR_BAD_INPUT, "submit: %s%s%s",
                 error > 0 ? clr_format(context, "cannot run sbatch: %s", strerror(error))
                           : "sbatch refused the job",
                 s->jobs.count ? "; these are queued: " : "", clr_names_join(context, s->jobs, " "));
    clr_names_add(context, &s->jobs, clr_format(context, "%.*s", digits, answer));
    printf("%-12s job %s\n", name, s->jobs.items[s->jobs.count - 1]);
}

static void submit_stage(submission *s, const char *name, const char *extra)
{
    clr_context *context = s->context;
    const char *folder = quoted(context, s->folder);
    submit(s, name, true,
           clr_format(context,
                      "exec %s %s --shard \"$SLURM_ARRAY_TASK_ID/%d\" --known %s --db "
                      "%s/\"shard-$SLURM_ARRAY_TASK_ID.db\"%s",
                      s->clrun, s->run, s->shards, s->database, folder, extra));
    submit(s, clr_format(context, "merge-%s", name), false,
           clr_format(context, "exec %s merge %s %s/shard-*.db", s->clrun, s->database, folder));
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
    for (int i = 0; i < line->modules.count; i++)
        clr_names_add(context, &all,
                      clr_format(context, "--module %s", quoted(context, line->modules.items[i])));
    for (int i = 0; i < CLR_COUNT(passed_on); i++)
        if (line->flags[passed_on[i]])
            clr_names_add(context, &all,
                          clr_format(context, "%s %s", clr_flag_name(context, passed_on[i]),
                                     quoted(context, line->flags[passed_on[i]])));
    return clr_names_join(context, all, " ");
}

void clr_submit_command(clr_session *session, const clr_command_line *line, clr_names words)
{
    clr_context *context = session->context;
    words.count -= line->passed_on.count;
    if (!line->flags[CLR_FLAG_SHARDS] || words.count < 1)
        clr_fail(context, CLR_BAD_INPUT, "usage: clrun submit FILE.yaml --shards N [-- SBATCH_OPTIONS]");
    int shards = clr_flag_value(context, line, CLR_FLAG_SHARDS,
                                (clr_field){.kind = CLR_FIELD_INTEGER, .range = "[1, 100000]"});
    clr_read_device_flags(session, line); /* the GPUs are on other machines */
    clr_experiment experiment = clr_experiment_load(
        context, &session->modules, words.items[0],
        (clr_names){.items = words.items + 1, .count = words.count - 1}, line->flags[CLR_FLAG_ONLY]);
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
                    .folder = clr_format(context, "%s-shards/%.8s", database,
                                         clr_hash_text((clr_hash){""}, experiment.name).hex),
                    .run = words_for_shards(context, line, words),
                    .shards = shards,
                    .options = line->passed_on,
                    .dry = line->flags[CLR_FLAG_DRY_RUN]};
    if (!s.dry) /* a database that cannot be used shows now */
        clr_record_experiment(session, &experiment, cells);
    if (tuned)
        submit_stage(&s, "trials", " --trials-only");
    submit_stage(&s, "runs", "");
    if (!s.dry)
        printf("Logs are in %s, and the results will be in %s. To cancel: scancel %s\n", s.folder,
               session->database_path, clr_names_join(context, s.jobs, " "));
}
