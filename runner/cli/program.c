/* From the command line to a command, and from its outcome to the exit status. */
#include <clr/embed.h>

#include "cli/command_line.h"
#include "host/build.h"
#include "host/signals.h"
#include "selftest/selftest.h"

#include <errno.h>
#include <limits.h>
#include <locale.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { EXIT_RUN_FAILED = 1, EXIT_BAD_INPUT = 2 };

#define RUN_FLAGS \
    (FLAG(DB) | FLAG(DEVICE) | FLAG(THREADS) | FLAG(JOBS) | FLAG(MODULE) | FLAG(ONLY) | FLAG(DRY_RUN))
#define LEARNER_FLAGS (FLAG(OUTPUT) | FLAG(MODULE) | FLAG(DEVICE) | FLAG(THREADS))
#define TABLE_FLAGS (FLAG(DB) | FLAG(EXPERIMENT) | FLAG(ONLY) | FLAG(LATEST) | FLAG(METRIC) | FLAG(BASELINE))

typedef struct {
    int argc;
    char **argv;
    clr_session session;
} program;

static void selftest_command(clr_session *session, const clr_command_line *line, clr_names words)
{
    (void)words;
    clr_choose_device(session, line);
    for (int i = 0; i < (session->device.plugin ? session->gpus.count : 1); i++) {
        clr_device_choice device = session->device;
        device.cpu.threads = session->threads ? session->threads : clr_default_threads(clr_cpu_cores());
        device.cuda.index = device.plugin ? session->gpus.items[i] : 0;
        session->any_failed |= !clr_selftest(session->context, device, stdout);
    }
}

static const struct {
    const char *name, *usage;
    int fewest_words, most_words;
    clr_flag_set flags;
    clr_command *run;
} commands[] = {
    {"list", "list [FAMILY]", 0, 1, FLAG(MODULE), clr_list_command},
    {"describe", "describe [NAME] [--format text|markdown]", 0, 1, FLAG(MODULE) | FLAG(FORMAT),
     clr_describe_command},
    {"query", "query \"SQL\" [--db PATH] [--format F]", 1, 1, FLAG(DB) | FLAG(FORMAT), clr_query_command},
    {"table",
     "table [--experiment NAME,...] [--only LABEL,...] [--latest] [--metric M,...] [--baseline NAME] "
     "[--format F]",
     0, 0, TABLE_FLAGS | FLAG(FORMAT) | FLAG(BY), clr_table_command},
    {"report", "report -o FILE.html|FILE.svg [--plots FOLDER]", 0, 0,
     TABLE_FLAGS | FLAG(OUTPUT) | FLAG(PLOTS), clr_report_command},
    {"delete", CLR_DELETE_USAGE, 0, INT_MAX,
     FLAG(DB) | FLAG(EXPERIMENT) | FLAG(METHOD) | FLAG(OUTDATED) | FLAG(YES) | FLAG(DRY_RUN),
     clr_delete_command},
    {"cache", CLR_CACHE_USAGE, 0, INT_MAX, 0, clr_cache_command},
    {"merge", "merge OUT.db IN.db ...", 2, INT_MAX, 0, clr_merge_command},
    {"submit", "submit FILE.yaml --shards N [-- SBATCH_OPTIONS]", 1, INT_MAX,
     RUN_FLAGS | FLAG(SHARDS) | FLAG(MERGE_OPTIONS), clr_submit_command},
    {"show", "show RUN_ID|FILE.learner [--db PATH]", 1, 1, FLAG(DB) | FLAG(MODULE), clr_show_command},
    {"export", CLR_EXPORT_USAGE, 0, 1, LEARNER_FLAGS | FLAG(DB) | FLAG(NETWORK_ONLY) | FLAG(TENSORBOARD),
     clr_export_command},
    {"predict", "predict FILE.learner DATA [-o OUT.csv] [--task N] [--features OUT.npy]", 2, 2,
     LEARNER_FLAGS | FLAG(LABELS) | FLAG(TASK) | FLAG(FEATURES), clr_predict_command},
    {"learn", "learn FILE.learner DATA [-o NEW.learner]", 2, 2, LEARNER_FLAGS | FLAG(LABELS),
     clr_learn_command},
    {"data", CLR_DATA_USAGE, 2, INT_MAX, FLAG(MODULE) | FLAG(ONLY) | FLAG(OUTPUT), clr_data_command},
    {"check", "check FILE.c|NAME [KEY=VALUE ...]", 1, INT_MAX, FLAG(MODULE) | FLAG(BREAK), clr_check_command},
    {"new", "new NAME [--model]", 1, 1, FLAG(MODEL), clr_new_command},
    {"selftest", "selftest [--device D] [--threads N]", 0, 0, FLAG(DEVICE) | FLAG(THREADS), selftest_command},
};

static void load_modules(clr_session *session, const clr_command_line *line)
{
    for (int i = 0; i < line->values[CLR_FLAG_MODULE].count; i++)
        clr_load_module(&session->modules,
                        clr_value_text(session->context, line->values[CLR_FLAG_MODULE].items[i],
                                       (clr_origin){"--module", 0}));
}

static void read_shard(clr_session *session, const char *text)
{
    clr_context *context = session->context;
    clr_names parts = clr_names_split(context, text, "/");
    if (parts.count != 2)
        clr_fail(context, CLR_BAD_INPUT, "--shard: expected I/N, as in 0/4, not '%s'", text);
    session->shards = clr_flag_part(context, CLR_FLAG_SHARD, parts.items[1],
                                    (clr_field){.kind = CLR_FIELD_INTEGER, .range = "[1, inf)"});
    session->shard = clr_flag_part(context, CLR_FLAG_SHARD, parts.items[0],
                                   (clr_field){.kind = CLR_FIELD_INTEGER, .range = "[0, inf)"});
    if (session->shard >= session->shards)
        clr_fail(context, CLR_BAD_INPUT, "--shard %s: shards count from 0 to %d", text, session->shards - 1);
}

static void run_file(clr_session *session, const clr_command_line *line, const char *path,
                     clr_names overrides)
{
    clr_context *context = session->context;
    clr_allow_flags(context, line,
                    RUN_FLAGS | FLAG(FORCE) | FLAG(QUIET) | FLAG(SHARD) | FLAG(KNOWN) | FLAG(COPY) |
                        FLAG(TRIALS_ONLY) | FLAG(OUTPUT) | FLAG(MATRICES),
                    "running an experiment");
    if (line->flags[CLR_FLAG_OUTPUT]) {
        clr_allow_flags(context, line, ~(FLAG(SHARD) | FLAG(KNOWN) | FLAG(TRIALS_ONLY)),
                        "a run with a report");
        clr_check_report_name(context, line->flags[CLR_FLAG_OUTPUT]);
    }
    if (line->flags[CLR_FLAG_MATRICES])
        clr_allow_flags(context, line, ~(FLAG(SHARD) | FLAG(KNOWN) | FLAG(TRIALS_ONLY)),
                        "a run with --matrices");
    load_modules(session, line);
    clr_choose_device(session, line);
    session->force = line->flags[CLR_FLAG_FORCE];
    session->shows_matrices = line->flags[CLR_FLAG_MATRICES];
    session->trials_only = line->flags[CLR_FLAG_TRIALS_ONLY];
    session->known_path = line->flags[CLR_FLAG_KNOWN];
    if (line->flags[CLR_FLAG_SHARD])
        read_shard(session, line->flags[CLR_FLAG_SHARD]);
    if (line->flags[CLR_FLAG_DRY_RUN]) {
        enum { ALL, SETTINGS, SITES };
        int shown = clr_flag_value(
            context, line, CLR_FLAG_DRY_RUN,
            (clr_field){.kind = CLR_FIELD_CHOICE, .default_text = "all", .choices = "all|settings|sites"});
        session->mode = shown == SETTINGS ? CLR_CHECK_SETTINGS : CLR_CHECK_ALL;
        session->lists_sites = shown == SITES;
    }
    const char *copy = line->flags[CLR_FLAG_COPY];
    clr_experiment experiment = clr_experiment_load_copy(
        context, &session->modules, copy ? copy : path, path, overrides, line->flags[CLR_FLAG_ONLY],
        session->mode == CLR_CHECK_SETTINGS ? NULL : clr_session_access(session));
    clr_catch_signals(true);
    clr_run_experiment(session, &experiment);
    if (line->flags[CLR_FLAG_OUTPUT] && session->mode == CLR_TRAIN && !clr_stop_signal())
        clr_report_experiment(session, experiment.name, line->flags[CLR_FLAG_OUTPUT]);
}

static void dispatch(program *p, const clr_command_line *line)
{
    clr_session *session = &p->session;
    clr_context *context = session->context;
    const char *first = line->words.items[0];
    clr_names rest = {.items = line->words.items + 1, .count = line->words.count - 1}, names = {0};
    for (int i = 0; i < CLR_COUNT(commands); i++) {
        if (strcmp(first, commands[i].name) == 0) {
            clr_allow_flags(context, line, commands[i].flags | FLAG(QUIET), first);
            if (rest.count < commands[i].fewest_words || rest.count > commands[i].most_words)
                clr_fail(context, CLR_BAD_INPUT, "usage: clrun %s", commands[i].usage);
            if (line->flags[CLR_FLAG_BREAK])
                clr_start_debugger(context, line, false, p->argv);
            load_modules(session, line);
            commands[i].run(session, line, rest);
            return;
        }
        clr_names_add(context, &names, commands[i].name);
    }
    if (!strpbrk(first, "./") && access(first, F_OK) != 0)
        clr_fail(context, CLR_BAD_INPUT, "'%s' is neither a file nor a command; %s", first,
                 clr_names_advice(context, names, first));
    if (line->flags[CLR_FLAG_BREAK])
        clr_start_debugger(context, line, true, p->argv);
    run_file(session, line, first, rest);
}

static void run_program(void *argument)
{
    program *p = argument;
    clr_session *session = &p->session;
    clr_command_line line = clr_parse_command_line(session->context, p->argc, p->argv);
    session->progress = clr_progress_new(line.flags[CLR_FLAG_QUIET]);
    session->database_path = line.flags[CLR_FLAG_DB] ? line.flags[CLR_FLAG_DB] : "results.db";
    if (line.flags[CLR_FLAG_HELP])
        fputs(clr_help(session->context), stdout);
    else if (line.flags[CLR_FLAG_VERSION])
        printf("%s\nCPU kernels: %s\n", clr_build_description(),
               clr_cpu_device(session->context, session->device.cpu)->kernels);
    else if (line.words.count == 0)
        clr_fail(session->context, CLR_BAD_INPUT, "name an experiment file or a command\n\n%s",
                 clr_help(session->context));
    else
        dispatch(p, &line);
    if ((fflush(stdout) != 0 || ferror(stdout)) &&
        errno != EPIPE) /* a reader such as `head` has had enough */
        clr_fail(session->context, CLR_FAILED, "cannot write the output: %s", strerror(errno));
}

int clr_main(int argc, char **argv)
{
    setlocale(LC_CTYPE, "C.UTF-8"); /* for the names that libarchive reads */
    setvbuf(stderr, NULL, _IOLBF, BUFSIZ);
    signal(SIGCHLD, SIG_DFL); /* if it came ignored, no child could be waited for */
    signal(SIGXFSZ, SIG_IGN); /* past `ulimit -f`, a write then fails as on a full disk */
    clr_cpu_prepare();
    program p = {.argc = argc, .argv = argv};
    if (!clr_session_begin(&p.session)) {
        fputs("clrun: out of memory\n", stderr);
        return EXIT_BAD_INPUT;
    }
    int exit_status = EXIT_SUCCESS;
    if (clr_try(p.session.context, run_program, &p) != CLR_OK) {
        clr_progress_error(&p.session.progress, clr_error(p.session.context));
        exit_status = p.session.runs_done || p.session.any_failed ? EXIT_RUN_FAILED : EXIT_BAD_INPUT;
    } else if (p.session.any_failed) {
        exit_status = EXIT_RUN_FAILED;
    }
    clr_context_free(p.session.context);
    if (clr_stop_signal() &&
        signal(clr_stop_signal(), SIG_DFL) != SIG_ERR) /* so that a shell or a scheduler sees why */
        raise(clr_stop_signal());
    return exit_status;
}
