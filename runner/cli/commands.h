/* The commands. One table says what each accepts, and both the parser and the help read it. */
#ifndef CLR_CLI_COMMANDS_H
#define CLR_CLI_COMMANDS_H

#include "cli/command_line.h"

enum { CLR_MOST_COMMAND_FLAGS = 20 };

typedef struct {
    clr_flag flag;
    const char *help; /* NULL ends a list */
} clr_command_flag;

typedef struct {
    const char *name;    /* NULL ends the table */
    const char *summary; /* its line in `clrun --help` */
    const char *about;
    const char *forms, *examples; /* one in each line, without the program's name */
    int fewest_words, most_words; /* after its name */
    clr_command_flag flags[CLR_MOST_COMMAND_FLAGS];
    clr_command *run;
} clr_command_entry;

extern const clr_command_entry clr_commands[];
/* Running an experiment file, which is asked for by no command's name. */
extern const clr_command_entry clr_running;

/* NULL if there is none. */
const clr_command_entry *clr_find_command(const char *name);
clr_names clr_command_names(clr_context *context);
/* With --quiet, which all accept. */
clr_flag_set clr_accepted_flags(const clr_command_entry *command);

/* What `clrun --help` prints. */
const char *clr_overview(clr_context *context);

#endif
