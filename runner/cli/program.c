/* From the command line to a command, and from its outcome to the exit status. */
#include <clr/embed.h>

#include "cli/commands.h"
#include "host/build.h"
#include "host/signals.h"

#include <errno.h>
#include <locale.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { EXIT_RUN_FAILED = 1, EXIT_BAD_INPUT = 2 };

typedef struct {
    int argc;
    char **argv;
    clr_session session;
} program;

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
    clr_names rest = {.items = line->words.items + 1, .count = line->words.count - 1};
    const clr_command_entry *command = clr_find_command(first);
    if (command) {
        clr_allow_flags(context, line, clr_accepted_flags(command), first);
        if (rest.count < command->fewest_words || rest.count > command->most_words)
            clr_refuse_usage(context, line);
        if (line->flags[CLR_FLAG_BREAK])
            clr_start_debugger(context, line, false, p->argv);
        load_modules(session, line);
        command->run(session, line, rest);
        return;
    }
    clr_names names = clr_command_names(context);

    if (!strpbrk(first, "./") && access(first, F_OK) != 0)
        clr_fail(context, CLR_BAD_INPUT,
                 "'%s' is neither a file nor a command; %s\n  To run an experiment, give its file alone, as "
                 "in `clrun mine.yaml`.",
                 first, clr_names_advice(context, names, first));
    clr_allow_flags(context, line, clr_accepted_flags(&clr_running), "running an experiment");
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
        clr_help_command(session, &line, line.words);
    else if (line.flags[CLR_FLAG_VERSION])
        printf("%s\nCPU kernels: %s\n", clr_build_description(),
               clr_cpu_device(session->context, session->device.cpu)->kernels);
    else if (line.words.count == 0)
        clr_fail(session->context, CLR_BAD_INPUT, "name an experiment file or a command\n\n%s",
                 clr_overview(session->context));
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
