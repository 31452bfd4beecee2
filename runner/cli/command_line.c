#include "cli/command_line.h"

#include "options/scalar.h"

#include <getopt.h>
#include <string.h>

enum { FIRST_CODE = 256 };

/* `value` is what the help calls it, or NULL if none is needed. */
static const struct {
    const char *name, *value;
} flags[CLR_FLAG_COUNT] = {
    [CLR_FLAG_DB] = {"db", "PATH"},
    [CLR_FLAG_DEVICE] = {"device", "D"},
    [CLR_FLAG_THREADS] = {"threads", "N"},
    [CLR_FLAG_MODULE] = {"module", "FILE"},
    [CLR_FLAG_ONLY] = {"only", "LABEL,..."},
    [CLR_FLAG_DRY_RUN] = {"dry-run", NULL},
    [CLR_FLAG_FORCE] = {"force", NULL},
    [CLR_FLAG_QUIET] = {"quiet", NULL},
    [CLR_FLAG_MATRICES] = {"matrices", NULL},
    [CLR_FLAG_FORMAT] = {"format", "F"},
    [CLR_FLAG_JOBS] = {"jobs", "N"},
    [CLR_FLAG_SHARD] = {"shard", "I/N"},
    [CLR_FLAG_SHARDS] = {"shards", "N"},
    [CLR_FLAG_MERGE_OPTIONS] = {"merge-options", "TEXT"},
    [CLR_FLAG_COPY] = {"copy", "FILE"},
    [CLR_FLAG_KNOWN] = {"known", "DB"},
    [CLR_FLAG_TRIALS_ONLY] = {"trials-only", NULL},
    [CLR_FLAG_EXPERIMENT] = {"experiment", "NAME,..."},
    [CLR_FLAG_METRIC] = {"metric", "M,..."},
    [CLR_FLAG_BASELINE] = {"baseline", "NAME"},
    [CLR_FLAG_BY] = {"by", "class|task"},
    [CLR_FLAG_LATEST] = {"latest", NULL},
    [CLR_FLAG_METHOD] = {"method", "LABEL,..."},
    [CLR_FLAG_OUTDATED] = {"outdated", NULL},
    [CLR_FLAG_YES] = {"yes", NULL},
    [CLR_FLAG_OUTPUT] = {"output", "FILE"},
    [CLR_FLAG_PLOTS] = {"plots", "FOLDER"},
    [CLR_FLAG_NETWORK_ONLY] = {"network-only", NULL},
    [CLR_FLAG_TENSORBOARD] = {"tensorboard", "FOLDER"},
    [CLR_FLAG_TASK] = {"task", "N"},
    [CLR_FLAG_FEATURES] = {"features", "FILE.npy"},
    [CLR_FLAG_LABELS] = {"labels", "FILE"},
    [CLR_FLAG_BREAK] = {"break", "PLACE"},
    [CLR_FLAG_MODEL] = {"model", NULL},
    [CLR_FLAG_HELP] = {"help", NULL},
    [CLR_FLAG_VERSION] = {"version", NULL},
};

static const struct option *getopt_options(clr_context *context)
{
    struct option *options = CLR_NEW(context, struct option, CLR_FLAG_COUNT + 1);
    for (int flag = 0; flag < CLR_FLAG_COUNT; flag++)
        options[flag] = (struct option){flags[flag].name, flags[flag].value ? required_argument : no_argument,
                                        .val = FIRST_CODE + flag};
    options[CLR_FLAG_DRY_RUN].has_arg = optional_argument;
    return options;
}

const char *clr_flag_form(clr_context *context, clr_flag flag)
{
    const char *value = flags[flag].value;
    return clr_format(context, "%s--%s%s%s", flag == CLR_FLAG_OUTPUT ? "-o, " : "", flags[flag].name,
                      value ? " " : "", value ? value : "");
}

const char *clr_flag_name(clr_context *context, clr_flag flag)
{
    return clr_format(context, "--%s", flags[flag].name);
}

static _Noreturn void reject_option(clr_context *context, const char *word)
{
    clr_names names = {0};
    for (int flag = 0; flag < CLR_FLAG_COUNT; flag++)
        clr_names_add(context, &names, clr_flag_name(context, (clr_flag)flag));
    const char *name = clr_format(context, "%.*s", (int)strcspn(word, "="), word);
    clr_fail(context, CLR_BAD_INPUT, "unknown option '%s'; %s%s", word,
             clr_names_advice(context, names, name),
             clr_near_miss(names, name)
                 ? ""
                 : "\n  To change a setting of the file, write KEY=VALUE with no dashes, as in seeds=3.");
}

/* An option that takes a list may be repeated. Of any other, a second value would hide the first. */
static void add_value(clr_context *context, clr_command_line *line, clr_flag flag, const char *value)
{
    const clr_flag_set lists =
        FLAG(MODULE) | FLAG(ONLY) | FLAG(EXPERIMENT) | FLAG(METRIC) | FLAG(METHOD) | FLAG(MERGE_OPTIONS);
    if (lists >> flag & 1) {
        clr_names_add(context, &line->values[flag], value);
        value = clr_names_join(context, line->values[flag], flag == CLR_FLAG_MERGE_OPTIONS ? " " : ",");
    } else if (line->flags[flag] && strcmp(line->flags[flag], value) != 0) {
        clr_fail(context, CLR_BAD_INPUT, "%s is given twice, as '%s' and as '%s'; it takes one value",
                 clr_flag_name(context, flag), line->flags[flag], value);
    }
    line->flags[flag] = value;
}

clr_command_line clr_parse_command_line(clr_context *context, int argc, char **argv)
{
    clr_command_line line = {0};
    const struct option *options = getopt_options(context);
    /* "-" keeps the words in order, and ":" leaves the messages to us. */
    for (int code, at = optind; (code = getopt_long(argc, argv, "-:ho:", options, NULL)) != -1; at = optind) {
        const char *word = argv[at];
        int given = code == '?' || code == ':' ? optopt : code;
        int flag = given == 'h' ? CLR_FLAG_HELP : given == 'o' ? CLR_FLAG_OUTPUT : given - FIRST_CODE;
        if (code == 1) {
            clr_names_add(context, &line.words, word);
            continue;
        }
        /* An abbreviation would break as soon as another option shared it. */
        if (flag < 0 ||
            (given >= FIRST_CODE && strcspn(word, "=") != strlen(clr_flag_name(context, (clr_flag)flag))))
            reject_option(context, word);
        if (code == '?' || code == ':' || (optarg && !*optarg))
            clr_fail(context, CLR_BAD_INPUT, "%s %s", clr_flag_name(context, (clr_flag)flag),
                     code == '?' ? "takes no value" : "needs a value");
        add_value(context, &line, (clr_flag)flag, optarg ? optarg : "");
    }
    for (; optind < argc; optind++) {
        clr_names_add(context, &line.words, argv[optind]);
        clr_names_add(context, &line.passed_on, argv[optind]);
    }
    return line;
}

void clr_allow_flags(clr_context *context, const clr_command_line *line, clr_flag_set allowed,
                     const char *command)
{
    for (int flag = 0; flag < CLR_FLAG_COUNT; flag++)
        if (line->flags[flag] && !(allowed >> flag & 1))
            clr_fail(context, CLR_BAD_INPUT, "%s does not apply to %s",
                     clr_flag_name(context, (clr_flag)flag), command);
}

int clr_flag_part(clr_context *context, clr_flag flag, const char *text, clr_field field)
{
    const clr_value *given = clr_value_text(context, text, (clr_origin){"command line", 0});
    return (int)clr_resolve_scalar(context, &field, given, clr_flag_name(context, flag))->number;
}

int clr_flag_value(clr_context *context, const clr_command_line *line, clr_flag flag, clr_field field)
{
    return clr_flag_part(context, flag,
                         line->flags[flag] && *line->flags[flag] ? line->flags[flag] : field.default_text,
                         field);
}
