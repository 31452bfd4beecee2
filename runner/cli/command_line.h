/* The parsed command line, and the commands. */
#ifndef CLR_CLI_COMMAND_LINE_H
#define CLR_CLI_COMMAND_LINE_H

#include "report/tables/table.h"
#include "run/session.h"

typedef enum {
    CLR_FLAG_DB,
    CLR_FLAG_DEVICE,
    CLR_FLAG_THREADS,
    CLR_FLAG_MODULE,
    CLR_FLAG_ONLY,
    CLR_FLAG_DRY_RUN,
    CLR_FLAG_FORCE,
    CLR_FLAG_QUIET,
    CLR_FLAG_MATRICES,
    CLR_FLAG_FORMAT,
    CLR_FLAG_JOBS,
    CLR_FLAG_SHARD,
    CLR_FLAG_SHARDS,
    CLR_FLAG_MERGE_OPTIONS,
    CLR_FLAG_COPY,
    CLR_FLAG_KNOWN,
    CLR_FLAG_TRIALS_ONLY,
    CLR_FLAG_EXPERIMENT,
    CLR_FLAG_METRIC,
    CLR_FLAG_BASELINE,
    CLR_FLAG_BY,
    CLR_FLAG_LATEST,
    CLR_FLAG_METHOD,
    CLR_FLAG_OUTDATED,
    CLR_FLAG_YES,
    CLR_FLAG_OUTPUT,
    CLR_FLAG_PLOTS,
    CLR_FLAG_NETWORK_ONLY,
    CLR_FLAG_TENSORBOARD,
    CLR_FLAG_TASK,
    CLR_FLAG_FEATURES,
    CLR_FLAG_LABELS,
    CLR_FLAG_BREAK,
    CLR_FLAG_MODEL,
    CLR_FLAG_HELP,
    CLR_FLAG_VERSION,
    CLR_FLAG_COUNT,
} clr_flag;

typedef uint64_t clr_flag_set;
#define FLAG(name) ((clr_flag_set)1 << CLR_FLAG_##name)

typedef struct {
    clr_names words;                   /* all that is not an option */
    clr_names passed_on;               /* the last of those, which came after -- */
    clr_names values[CLR_FLAG_COUNT];  /* of the options that may be repeated, whose `flags` join them */
    const char *flags[CLR_FLAG_COUNT]; /* each one's value, "" if it has none, or NULL if it is not given */
} clr_command_line;

clr_command_line clr_parse_command_line(clr_context *context, int argc, char **argv);
/* Refuses the options that are not in `allowed`. */
void clr_allow_flags(clr_context *context, const clr_command_line *line, clr_flag_set allowed,
                     const char *command);
/* An option's number, or the index of its choice, checked as `field` says, which gives the default too. */
int clr_flag_value(clr_context *context, const clr_command_line *line, clr_flag flag, clr_field field);

/* The same for a part of its value. */
int clr_flag_part(clr_context *context, clr_flag flag, const char *text, clr_field field);
clr_table_format clr_chosen_format(clr_context *context, const clr_command_line *line);
const char *clr_flag_name(clr_context *context, clr_flag flag);
/* As the help shows it: "--db PATH". */
const char *clr_flag_form(clr_context *context, clr_flag flag);
/* Fails with the forms of the command that the line names. */
_Noreturn void clr_refuse_usage(clr_context *context, const clr_command_line *line);

/* Checks --device, --threads and --jobs without looking for a GPU. Returns 0 for the CPU. */
int clr_read_device_flags(clr_session *session, const clr_command_line *line);
/* Sets the session's device. A GPU that is asked for by name must open. */
void clr_choose_device(clr_session *session, const clr_command_line *line);

/* Becomes gdb, which runs the same command up to the place that --break names. `argv` ends with NULL. */
_Noreturn void clr_start_debugger(clr_context *context, const clr_command_line *line, bool stores_results,
                                  char **argv);

/* The row of a stored run, which must exist, with these columns. */
enum { CLR_RUN_CONFIG, CLR_RUN_METHOD, CLR_RUN_ROLE, CLR_RUN_STATUS, CLR_RUN_ID };
clr_statement *clr_find_run(const clr_session *session, const char *id);
/* The settings that repeat it. `is_from_first_release` may be NULL. */
const clr_value *clr_repeating_config(const clr_session *session, const clr_statement *run,
                                      bool *is_from_first_release);

/* `run_id` is NULL for all runs but tuning trials. */
void clr_export_events(const clr_session *session, const char *folder, const char *run_id);

void clr_require_learner_name(clr_context *context, const char *path);
void clr_show_learner(clr_session *session, const char *path);

/* `words` are those after the command's name. */
typedef void clr_command(clr_session *session, const clr_command_line *line, clr_names words);
clr_command clr_list_command, clr_describe_command, clr_query_command, clr_show_command, clr_new_command,
    clr_check_command, clr_merge_command, clr_submit_command, clr_table_command, clr_report_command,
    clr_data_command, clr_export_command, clr_predict_command, clr_learn_command, clr_delete_command,
    clr_cache_command, clr_selftest_command, clr_help_command;
/* Writes one experiment's report, as `clrun report` does by default. */
void clr_report_experiment(clr_session *session, const char *experiment, const char *path);
/* Refuses a name that is neither a page's nor a picture's. */
void clr_check_report_name(clr_context *context, const char *path);

#endif
