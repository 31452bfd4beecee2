#include "cli/command_line.h"
#include "selftest/selftest.h"

#include <errno.h>
#include <limits.h>
#include <locale.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>
#include <unistd.h>

enum { EXIT_RUN_FAILED = 1, EXIT_BAD_INPUT = 2 };

#define FLAG(name) (1U << CLR_FLAG_##name)

/* The program's one mutable global: a signal handler can reach nothing else. */
static volatile sig_atomic_t stop_signal;

typedef struct {
    int argc;
    char **argv;
    clr_session session;
} program;

static void note_signal(int number)
{
    stop_signal = number;
}

/* The first signal stops the work in good order; a second one kills. */
static void catch_signals(void)
{
    static const int numbers[] = {SIGINT, SIGTERM};
    struct sigaction action = {.sa_handler = note_signal, .sa_flags = (int)(SA_RESETHAND | SA_RESTART)};
    for (int i = 0; i < CLR_COUNT(numbers); i++)
        sigaction(numbers[i], &action, NULL);
}

static void fetch_command(clr_session *session, const clr_command_line *line, clr_names words)
{
    (void)line;
    clr_context *context = session->context;
    clr_origin origin = {"data fetch", 0};
    if (strcmp(words.items[0], "fetch") != 0)
        clr_fail(context, CLR_BAD_INPUT, "usage: clrun data fetch NAME");
    clr_value *layer = clr_value_new(context, CLR_MAP, origin),
              *layers = clr_value_new(context, CLR_LIST, origin);
    clr_value_add(context, layer, "dataset", clr_value_text(context, words.items[1], origin));
    clr_value_add(context, layers, NULL, layer);
    const clr_value *settings =
        clr_value_get(clr_resolve(context, session->registry, clr_run_options, layers, ""), "dataset");
    catch_signals();
    const clr_dataset *data = clr_session_dataset(session, &settings);
    printf("%s is ready: %d training and %d test examples, %d classes\n", data->name, data->train.count,
           data->test.count, data->classes);
}

static void selftest_command(clr_session *session, const clr_command_line *line, clr_names words)
{
    (void)words;
    clr_choose_device(session, line);
    for (int i = 0; i < (session->device.plugin ? session->gpus.count : 1); i++) {
        clr_device_choice device = session->device;
        device.cuda.index = device.plugin ? session->gpus.items[i] : 0;
        session->any_failed |= !clr_selftest(session->context, device, stdout);
    }
}

static const struct {
    const char *name, *usage;
    int fewest_words, most_words;
    unsigned flags;
    clr_command *run;
} commands[] = {
    {"list", "list [FAMILY]", 0, 1, FLAG(MODULE), clr_list_command},
    {"describe", "describe NAME", 1, 1, FLAG(MODULE), clr_describe_command},
    {"query", "query \"SQL\" [--db PATH] [--format F]", 1, 1, FLAG(DB) | FLAG(FORMAT), clr_query_command},
    {"show", "show RUN_ID [--db PATH]", 1, 1, FLAG(DB), clr_show_command},
    {"data", "data fetch NAME", 2, 2, 0, fetch_command},
    {"new", "new NAME", 1, 1, 0, clr_new_command},
    {"check", "check FILE.c|NAME [KEY=VALUE ...]", 1, INT_MAX, FLAG(MODULE), clr_check_command},
    {"selftest", "selftest [--device D] [--threads N]", 0, 0, FLAG(DEVICE) | FLAG(THREADS), selftest_command},
};

static void load_modules(clr_session *session, const clr_command_line *line)
{
    for (int i = 0; i < line->modules.count; i++)
        clr_load_module(&session->modules, clr_value_text(session->context, line->modules.items[i],
                                                          (clr_origin){"--module", 0}));
}

static bool run_file(clr_session *session, const clr_command_line *line, const char *path,
                     clr_names overrides)
{
    clr_context *context = session->context;
    clr_allow_flags(context, line, ~FLAG(FORMAT), "running an experiment");
    load_modules(session, line);
    clr_choose_device(session, line);
    session->force = line->flags[CLR_FLAG_FORCE];
    if (line->flags[CLR_FLAG_DRY_RUN])
        session->mode =
            clr_flag_value(
                context, line, CLR_FLAG_DRY_RUN,
                (clr_field){.kind = CLR_FIELD_CHOICE, .fallback = "all", .choices = "all|settings"})
                ? CLR_CHECK_SETTINGS
                : CLR_CHECK_ALL;
    clr_experiment experiment =
        clr_experiment_load(context, &session->modules, path, overrides, line->flags[CLR_FLAG_ONLY]);
    catch_signals();
    return clr_run_experiment(session, &experiment);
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
            load_modules(session, line);
            commands[i].run(session, line, rest);
            return;
        }
        clr_names_add(context, &names, commands[i].name);
    }
    if (!strpbrk(first, "./") && access(first, F_OK) != 0)
        clr_fail(context, CLR_BAD_INPUT, "'%s' is neither a file nor a command; %s", first,
                 clr_names_advice(context, names, first));
    session->any_failed = !run_file(session, line, first, rest);
}

static void run_program(void *argument)
{
    program *p = argument;
    clr_session *session = &p->session;
    session->modules = (clr_modules){.context = session->context, .registry = clr_built_ins};
    session->registry = &session->modules.registry;
    clr_command_line line = clr_parse_command_line(session->context, p->argc, p->argv);
    session->progress = clr_progress_new(line.flags[CLR_FLAG_QUIET]);
    session->database_path = line.flags[CLR_FLAG_DB] ? line.flags[CLR_FLAG_DB] : "results.db";
    if (line.flags[CLR_FLAG_HELP])
        fputs(clr_help, stdout);
    else if (line.flags[CLR_FLAG_VERSION])
        printf("%s\nCPU kernels: %s\n", clr_build_description(),
               clr_cpu_device(session->context, session->device.cpu)->kernels);
    else if (line.words.count == 0)
        clr_fail(session->context, CLR_BAD_INPUT, "name an experiment file or a command\n\n%s", clr_help);
    else
        dispatch(p, &line);
    if (fflush(stdout) != 0 || ferror(stdout))
        clr_fail(session->context, CLR_FAILED, "cannot write the output: %s", strerror(errno));
}

int main(int argc, char **argv)
{
    setlocale(LC_CTYPE, "C.UTF-8"); /* for the widths of table cells */
    setvbuf(stderr, NULL, _IOLBF, BUFSIZ);
    program p = {argc, argv, {.context = clr_context_new(), .stop = &stop_signal}};
    if (!p.session.context) {
        fputs("clrun: out of memory\n", stderr);
        return EXIT_BAD_INPUT;
    }
    int exit_status = EXIT_SUCCESS;
    if (clr_try(p.session.context, run_program, &p) != CLR_OK) {
        clr_progress_warn(&p.session.progress, clr_error(p.session.context));
        exit_status = p.session.runs_done ? EXIT_RUN_FAILED : EXIT_BAD_INPUT;
    } else if (p.session.any_failed) {
        exit_status = EXIT_RUN_FAILED;
    }
    clr_context_free(p.session.context);
    if (stop_signal) /* so that a shell or a scheduler sees why */
        raise(stop_signal);
    return exit_status;
}
