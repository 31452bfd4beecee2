#include "cli/command_line.h"

#include "options/scalar.h"

#include <getopt.h>
#include <string.h>

static const char usage[] =
    "clrun runs continual-learning experiments and stores their results in SQLite.\n"
    "\n"
    "Usage:\n"
    "  clrun FILE.yaml [KEY=VALUE ...] [options]   run an experiment; VALUE is YAML\n"
    "  clrun list [FAMILY]                         list strategies, datasets, scenarios, ...\n"
    "  clrun describe [NAME]                       the options of a component or a section, or all\n"
    "  clrun table [--metric M,...] [--format F]   means and deviations; text, markdown, csv or latex\n"
    "  clrun report -o FILE.html                   tables and plots in one page\n"
    "  clrun report -o FILE.svg                    the curves over tasks in one picture\n"
    "  clrun query SQL [--format F]                read-only SQL\n"
    "  clrun show RUN_ID|FILE.learner              print a run's settings, or what a learner holds\n"
    "  clrun export RUN_ID -o FILE.learner         save a run's learner; FILE.safetensors saves weights\n"
    "  clrun export [RUN_ID] --tensorboard FOLDER  the curves and settings of all runs, or one, for "
    "TensorBoard\n"
    "  clrun predict FILE.learner DATA [-o FILE]   predictions as CSV, for a table, an array or images\n"
    "  clrun learn FILE.learner DATA [-o NEW]      teach a learner one more task\n"
    "  clrun delete RUN_ID ...                     remove runs, after saying which; or by --method\n"
    "  clrun cache [clean [NAME ...]]              show the caches, or empty them\n"
    "  clrun merge OUT.db IN.db ...                combine databases\n"
    "  clrun submit FILE.yaml --shards N [-- ...]  run on Slurm; after -- come sbatch's options\n"
    "  clrun data fetch NAME                       download a dataset ahead of time\n"
    "  clrun data inspect FILE.yaml [-o FILE.png]  show the shapes, classes and tasks\n"
    "  clrun new NAME [--model]                    write NAME.c, a working strategy or model to edit\n"
    "  clrun check FILE.c|NAME [KEY=VALUE ...]     test a strategy or a model in tiny runs\n"
    "  clrun selftest [--device D]                 test this build on this hardware\n"
    "\n";

static const char reference[] =
    "Options:\n"
    "  --db PATH              results database (default results.db)\n"
    "  --device D             cpu (default), cuda, cuda:0,1 or auto\n"
    "  --jobs N, --threads N  runs at a time, and threads for each (default: share out the cores)\n"
    "  --module FILE          load a strategy, a selector or a model from a .c or .so file\n"
    "  --only LABEL,...       run only these methods of `compare`; table and report: show only these\n"
    "  --dry-run[=settings]   check settings and data, or settings alone, and list the runs and layers\n"
    "  --dry-run=sites        list the sites at which strategies can reach into the network\n"
    "  --matrices             after a run, also the accuracy on each task after each task\n"
    "  --force                start runs again instead of skipping or resuming them\n"
    "  --shard I/N            do the I-th of N shares of the runs, counted from 0\n"
    "  --trials-only          stop after the trials of `tune`\n"
    "  --known DB             also skip the runs that are finished in that database\n"
    "  --copy FILE            read the experiment file's text from this copy of it\n"
    "  --merge-options TEXT   submit: more of sbatch's options, for the merges alone\n"
    "  --experiment NAME,...  table, report and delete: only these\n"
    "  --metric M,...         table and report: these measures or logged metrics, side by side\n"
    "  --latest               table and report: only the newest version of each method\n"
    "  --baseline NAME        table and report: paired differences from a method or a grid's value\n"
    "  --by class             table: the final score on each class or target\n"
    "  --by task              table: a measure over the tasks\n"
    "  --method LABEL,...     delete: these methods' runs\n"
    "  --outdated             delete: the runs that a newer version of their method has replaced\n"
    "  --yes                  delete: do not ask at a terminal; --dry-run only lists the runs\n"
    "  --output FILE, -o      the file that a command writes; for a run, its report\n"
    "  --plots FOLDER         report: also each plot as an SVG file\n"
    "  --network-only         export: the bare network of a strategy that predicts in its own way\n"
    "  --task N               predict: the examples' task, where each has its own head or inputs\n"
    "  --features FILE.npy    predict: also the network's features\n"
    "  --labels FILE          predict and learn: the labels of a .npy or IDX file\n"
    "  --break PLACE          a run or check: stop in gdb at a module's FUNCTION or FILE:LINE\n"
    "  --quiet                no progress and no notes; a run prints its table alone\n"
    "  --help, --version\n"
    "\n"
    "Environment:\n"
    "  CLRUN_DATA             data folder (default $XDG_CACHE_HOME/clrun)\n"
    "  CLRUN_OFFLINE=1        never download\n"
    "  CLRUN_MIRROR           download datasets only from $CLRUN_MIRROR/DATASET/FILE\n"
    "  CLRUN_TIMEOUT          seconds before a silent server is given up (default 20)\n"
    "  CLRUN_RETRIES          most retries in a row of a download that gains nothing (default 5)\n"
    "  HF_HOME, HF_TOKEN      the Hugging Face cache and token, for model.weights=hf:OWNER/NAME\n"
    "  CLRUN_DEBUG=1          compile modules without optimisation, for a debugger\n"
    "  CC                     the compiler for modules (default cc)\n"
    "\n"
    "Exit status: 0 all runs finished; 1 a run failed or diverged; 2 bad usage, settings or data.\n"
    "\n"
    "Example:\n"
    "  clrun experiments/split_mnist.yaml strategy=replay strategy.buffer.size=500\n";

const char *clr_help(clr_context *context)
{
    return clr_format(context, "%s%s", usage, reference);
}

enum { FIRST_CODE = 256 };

static const struct option options[] = {
    {"db", required_argument, NULL, FIRST_CODE + CLR_FLAG_DB},
    {"device", required_argument, NULL, FIRST_CODE + CLR_FLAG_DEVICE},
    {"threads", required_argument, NULL, FIRST_CODE + CLR_FLAG_THREADS},
    {"module", required_argument, NULL, FIRST_CODE + CLR_FLAG_MODULE},
    {"only", required_argument, NULL, FIRST_CODE + CLR_FLAG_ONLY},
    {"dry-run", optional_argument, NULL, FIRST_CODE + CLR_FLAG_DRY_RUN},
    {"force", no_argument, NULL, FIRST_CODE + CLR_FLAG_FORCE},
    {"quiet", no_argument, NULL, FIRST_CODE + CLR_FLAG_QUIET},
    {"matrices", no_argument, NULL, FIRST_CODE + CLR_FLAG_MATRICES},
    {"format", required_argument, NULL, FIRST_CODE + CLR_FLAG_FORMAT},
    {"jobs", required_argument, NULL, FIRST_CODE + CLR_FLAG_JOBS},
    {"shard", required_argument, NULL, FIRST_CODE + CLR_FLAG_SHARD},
    {"shards", required_argument, NULL, FIRST_CODE + CLR_FLAG_SHARDS},
    {"merge-options", required_argument, NULL, FIRST_CODE + CLR_FLAG_MERGE_OPTIONS},
    {"copy", required_argument, NULL, FIRST_CODE + CLR_FLAG_COPY},
    {"known", required_argument, NULL, FIRST_CODE + CLR_FLAG_KNOWN},
    {"trials-only", no_argument, NULL, FIRST_CODE + CLR_FLAG_TRIALS_ONLY},
    {"experiment", required_argument, NULL, FIRST_CODE + CLR_FLAG_EXPERIMENT},
    {"metric", required_argument, NULL, FIRST_CODE + CLR_FLAG_METRIC},
    {"baseline", required_argument, NULL, FIRST_CODE + CLR_FLAG_BASELINE},
    {"by", required_argument, NULL, FIRST_CODE + CLR_FLAG_BY},
    {"latest", no_argument, NULL, FIRST_CODE + CLR_FLAG_LATEST},
    {"method", required_argument, NULL, FIRST_CODE + CLR_FLAG_METHOD},
    {"outdated", no_argument, NULL, FIRST_CODE + CLR_FLAG_OUTDATED},
    {"yes", no_argument, NULL, FIRST_CODE + CLR_FLAG_YES},
    {"output", required_argument, NULL, FIRST_CODE + CLR_FLAG_OUTPUT},
    {"plots", required_argument, NULL, FIRST_CODE + CLR_FLAG_PLOTS},
    {"network-only", no_argument, NULL, FIRST_CODE + CLR_FLAG_NETWORK_ONLY},
    {"tensorboard", required_argument, NULL, FIRST_CODE + CLR_FLAG_TENSORBOARD},
    {"task", required_argument, NULL, FIRST_CODE + CLR_FLAG_TASK},
    {"features", required_argument, NULL, FIRST_CODE + CLR_FLAG_FEATURES},
    {"labels", required_argument, NULL, FIRST_CODE + CLR_FLAG_LABELS},
    {"break", required_argument, NULL, FIRST_CODE + CLR_FLAG_BREAK},
    {"model", no_argument, NULL, FIRST_CODE + CLR_FLAG_MODEL},
    {"help", no_argument, NULL, FIRST_CODE + CLR_FLAG_HELP},
    {"version", no_argument, NULL, FIRST_CODE + CLR_FLAG_VERSION},
    {0},
};

const char *clr_flag_name(clr_context *context, clr_flag flag)
{
    return clr_format(context, "--%s", options[flag].name);
}

static _Noreturn void reject_option(clr_context *context, const char *word)
{
    clr_names names = {0};
    for (int flag = 0; flag < CLR_FLAG_COUNT; flag++)
        clr_names_add(context, &names, clr_flag_name(context, (clr_flag)flag));
    clr_fail(context, CLR_BAD_INPUT, "unknown option '%s'; %s", word, clr_names_advice(context, names, word));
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
