/* `clrun --help`, each command's help, and the usage in errors. */
#include "cli/commands.h"

#include <string.h>
#include <unistd.h>

enum { LINE_WIDTH = 80, FLAG_WIDTH = 25 };

const char *clr_overview(clr_context *context)
{
    clr_names lines = {0};
    for (const clr_command_entry *command = clr_commands; command->name; command++)
        clr_names_add(context, &lines,
                      clr_format(context, "  clrun %-9s %s", command->name, command->summary));
    return clr_format(context,
                      "clrun runs continual-learning experiments and stores their results in SQLite.\n"
                      "\n"
                      "To run an experiment (`clrun help run` gives the options):\n"
                      "  clrun FILE.yaml [KEY=VALUE ...] [options]\n"
                      "  clrun experiments/split_mnist.yaml strategy=replay strategy.buffer.size=500\n"
                      "\n"
                      "Commands (`clrun COMMAND --help` gives each one's options):\n"
                      "%s\n"
                      "  clrun --version print the version\n"
                      "\n"
                      "Environment:\n"
                      "  CLRUN_DATA         the data folder (default $XDG_CACHE_HOME/clrun)\n"
                      "  CLRUN_OFFLINE=1    never download\n"
                      "  CLRUN_MIRROR       download datasets only from $CLRUN_MIRROR/DATASET/FILE\n"
                      "  CLRUN_TIMEOUT      seconds before a silent server is given up (default 20)\n"
                      "  CLRUN_RETRIES      retries in a row of a download that is stuck (default 5)\n"
                      "  HF_HOME, HF_TOKEN  the Hugging Face cache and token, for hf:OWNER/NAME\n"
                      "  CLRUN_DEBUG=1      compile modules without optimisation, for a debugger\n"
                      "  CC                 the compiler for modules (default cc)\n"
                      "\n"
                      "Exit status: 0 done; 1 a run failed or diverged; 2 bad usage, settings or data.",
                      clr_names_join(context, lines, "\n"));
}

/* The line has `margin` characters already, and further lines get as many spaces. */
static void print_wrapped(clr_context *context, const char *text, int margin)
{
    clr_names words = clr_names_split(context, text, " ");
    for (int i = 0, column = margin; i < words.count; i++) {
        if (i > 0 && column + 1 + (int)strlen(words.items[i]) > LINE_WIDTH)
            column = printf("\n%*s", margin, "") - 1;
        column += printf("%s%s", column > margin ? " " : "", words.items[i]);
    }
    putchar('\n');
}

static void print_flag(clr_context *context, clr_command_flag entry)
{
    print_wrapped(context, entry.help, printf("  %-*s", FLAG_WIDTH - 2, clr_flag_form(context, entry.flag)));
}

static const char *forms_of(clr_context *context, const clr_command_entry *command)
{
    clr_names forms = clr_names_split(context, command->forms, "\n");
    return clr_format(context, "usage: clrun %s", clr_names_join(context, forms, "\n   or: clrun "));
}

/* `topic` is a command, an experiment file or "run". */
static void print_help(clr_context *context, const char *topic)
{
    const clr_command_entry *command = clr_find_command(topic);
    if (!command && strcmp(topic, clr_running.name) != 0 && !strpbrk(topic, "./") &&
        access(topic, F_OK) != 0) {
        clr_names topics = clr_command_names(context);
        clr_names_add(context, &topics, clr_running.name);
        clr_fail(context, CLR_BAD_INPUT, "help: '%s' is not a command; %s", topic,
                 clr_names_advice(context, topics, topic));
    }
    command = command ? command : &clr_running;
    printf("%s\n\n", forms_of(context, command));
    print_wrapped(context, command->about, 0);
    puts("\nOptions:");
    for (const clr_command_flag *entry = command->flags; entry->help; entry++)
        print_flag(context, *entry);
    print_flag(context, (clr_command_flag){CLR_FLAG_QUIET, "show no progress and no notes"});
    clr_names examples = clr_names_split(context, command->examples, "\n");
    printf("\nExample%s:\n  clrun %s\n", examples.count > 1 ? "s" : "",
           clr_names_join(context, examples, "\n  clrun "));
}

void clr_help_command(clr_session *session, const clr_command_line *line, clr_names words)
{
    (void)line;
    if (words.count == 0)
        puts(clr_overview(session->context));
    else
        print_help(session->context, words.items[0]);
}

void clr_refuse_usage(clr_context *context, const clr_command_line *line)
{
    const clr_command_entry *command = clr_find_command(line->words.items[0]);
    clr_fail(context, CLR_BAD_INPUT, "%s\n`clrun %s --help` says more.", forms_of(context, command),
             command->name);
}
