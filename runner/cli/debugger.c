/* --break: the same command again, under gdb. */
#include "base/files.h"
#include "cli/command_line.h"
#include "host/caches.h"

#include <errno.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* The compiler is spawned and not forked, so the first fork is the first run, and by then the modules are
 * loaded. The parent stays stopped, and so starts no other run. */
static void add_gdb_commands(clr_context *context, clr_names *words, const char *place)
{
    const char *const commands[] = {"set print thread-events off",
                                    "set print inferior-events off",
                                    "tcatch fork",
                                    "run",
                                    "set detach-on-fork off",
                                    "set follow-fork-mode child",
                                    clr_format(context, "break %s", place),
                                    "continue"};
    for (int i = 0; i < CLR_COUNT(commands); i++) {
        clr_names_add(context, words, "-ex");
        clr_names_add(context, words, commands[i]);
    }
}

/* A run that was tampered with must not pass for a result, and one that is finished must not be skipped. */
static void add_spare_database(clr_context *context, clr_names *words)
{
    const char *path = clr_format(context, "%s/results.db", clr_cache_place(context, CLR_DEBUGGING_CACHE));
    int error = clr_make_parent_folders(context, path);
    if (error)
        clr_fail(context, CLR_BAD_INPUT, "--break: cannot make %s: %s; name a database with --db", path,
                 strerror(error));
    clr_names_add(context, words, "--force");
    clr_names_add(context, words, clr_format(context, "--db=%s", path));
}

void clr_start_debugger(clr_context *context, const clr_command_line *line, bool stores_results, char **argv)
{
    if (line->flags[CLR_FLAG_DEVICE] && strcmp(line->flags[CLR_FLAG_DEVICE], "cpu") != 0)
        clr_fail(context, CLR_BAD_INPUT, "--break works on the CPU only; leave out --device");
    char program[PATH_MAX];
    if (!realpath("/proc/self/exe", program) || setenv("CLRUN_DEBUG", "1", 1) != 0)
        clr_fail(context, CLR_FAILED, "--break: cannot start this program again: %s", strerror(errno));
    clr_names words = clr_names_split(context, "gdb --quiet", " ");
    add_gdb_commands(context, &words, line->flags[CLR_FLAG_BREAK]);
    clr_names_add(context, &words, "--args");
    clr_names_add(context, &words, program);
    clr_names_add(context, &words, "--quiet");
    if (stores_results && !line->flags[CLR_FLAG_DB])
        add_spare_database(context, &words);
    for (char **word = argv + 1; *word; word++) {
        if (strcmp(*word, "--break") == 0 && word[1])
            word++;
        else if (strstr(*word, "--break=") != *word)
            clr_names_add(context, &words, *word);
    }
    char **arguments =
        memcpy(CLR_NEW(context, char *, words.count + 1), words.items, (size_t)words.count * sizeof(char *));
    execvp(arguments[0], arguments);
    clr_fail(context, CLR_BAD_INPUT, "--break: cannot run gdb: %s; install it", strerror(errno));
}
