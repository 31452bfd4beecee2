#include "host/slurm.h"

#include "host/environment.h"
#include "host/processes.h"

#include <limits.h>
#include <stdlib.h>
#include <string.h>

enum { USUAL_LARGEST_ARRAY = 1001, CONFIGURATION_BYTES = 1 << 18 };

/* What a shard may need and a merge does not: GPUs, cores, memory, licences, and nodes of a certain number or
 * kind. A merge would wait for them, or be refused. */
static const char *const resource_letters = "BcCFGLmnNOSw";
static const char *const resources =
    "batch bb bbf constraint contiguous core-spec cores-per-socket cpu-freq cpus-per-gpu cpus-per-task "
    "distribution exclusive extra-node-info gpu-bind gpu-freq gpus gpus-per-node gpus-per-socket "
    "gpus-per-task "
    "gres gres-flags hint licenses mem mem-bind mem-per-cpu mem-per-gpu mincpus network nodefile nodelist "
    "nodes "
    "ntasks ntasks-per-core ntasks-per-gpu ntasks-per-node ntasks-per-socket ntasks-per-tres overcommit "
    "prefer "
    "reboot resv-ports segment sockets-per-node spread-job switches tasks-per-node thread-spec "
    "threads-per-core "
    "tmp tres-bind tres-per-task use-min-nodes";
static const char *const resource_variables =
    "SBATCH_BATCH SBATCH_BURST_BUFFER SBATCH_CONSTRAINT SBATCH_CORE_SPEC SBATCH_CPU_FREQ_REQ "
    "SBATCH_CPUS_PER_GPU "
    "SBATCH_DISTRIBUTION SBATCH_EXCLUSIVE SBATCH_GPU_BIND SBATCH_GPU_FREQ SBATCH_GPUS SBATCH_GPUS_PER_NODE "
    "SBATCH_GPUS_PER_SOCKET SBATCH_GPUS_PER_TASK SBATCH_GRES SBATCH_GRES_FLAGS SBATCH_HINT SLURM_HINT "
    "SBATCH_MEM_BIND SBATCH_MEM_PER_CPU SBATCH_MEM_PER_GPU SBATCH_MEM_PER_NODE SBATCH_NETWORK "
    "SBATCH_OVERCOMMIT "
    "SBATCH_REQ_SWITCH SBATCH_SEGMENT_SIZE SBATCH_SPREAD_JOB SBATCH_THREAD_SPEC SBATCH_THREADS_PER_CORE "
    "SBATCH_TRES_BIND SBATCH_TRES_PER_TASK SBATCH_USE_MIN_NODES SBATCH_WAIT4SWITCH SBATCH_ARRAY_INX";
static const char *const letters_without_value = "hHOQsvVW";

typedef struct {
    char letter;       /* 0 if it is long */
    const char *name;  /* if it is long; perhaps cut short */
    const char *value; /* or NULL */
    const char *words[2];
} option;

/* sbatch takes any beginning of a name that no other shares, and itself refuses the rest. */
static bool begins(const option *o, const char *name)
{
    return !o->letter && strncmp(name, o->name, strlen(o->name)) == 0;
}

static bool is(const option *o, char letter, const char *name)
{
    return o->letter == letter || begins(o, name);
}

static bool is_resource(clr_context *context, const option *o)
{
    clr_names names = clr_names_split(context, resources, " ");
    for (int i = 0; i < names.count; i++)
        if (begins(o, names.items[i]))
            return true;
    return o->letter && strchr(resource_letters, o->letter);
}

static void read_array(clr_context *context, clr_sbatch_options *options, const char *value)
{
    const char *sign = strchr(value, '%');
    int length = (int)strcspn(value, "%");
    options->indices = length ? clr_format(context, "%.*s", length, value) : NULL;
    options->throttle = sign ? sign + 1 : NULL;
    if (sign && (!sign[1] || sign[1 + strspn(sign + 1, "0123456789")]))
        clr_fail(context, CLR_BAD_INPUT, "submit: --array=%s: after %% comes the number of shards at a time",
                 value);
}

static void add_option(clr_context *context, clr_sbatch_options *options, option o)
{
    if (o.value && is(&o, 'a', "array")) {
        read_array(context, options, o.value);
        return;
    }
    if (o.value && is(&o, 'd', "dependency")) {
        options->dependency = o.value;
        return;
    }
    if (is(&o, 'M', "clusters"))
        options->clusters = o.value;
    for (int i = 0; i < CLR_COUNT(o.words) && o.words[i]; i++) {
        clr_names_add(context, &options->for_shards, o.words[i]);
        if (!is_resource(context, &o))
            clr_names_add(context, &options->for_merges, o.words[i]);
    }
}

/* These two say whether `next`, which may be NULL, was taken as the value. A cluster can add long options of
 * its own, so theirs is any word that is not an option itself. */
static bool add_long(clr_context *context, clr_sbatch_options *options, const char *word, const char *next)
{
    const char *sign = strchr(word, '=');
    option o = {.name = clr_format(context, "%.*s", (int)strcspn(word + 2, "="), word + 2),
                .value = sign ? sign + 1 : NULL,
                .words = {word}};
    if (!sign && next && (*next != '-' || begins(&o, "comment") || begins(&o, "job-name")))
        o.value = o.words[1] = next;
    add_option(context, options, o);
    return o.words[1];
}

/* One word can hold several, as in -Hc8. */
static bool add_short(clr_context *context, clr_sbatch_options *options, const char *word, const char *next)
{
    for (word++; *word && strchr(letters_without_value, *word); word++)
        add_option(context, options, (option){*word, .words = {clr_format(context, "-%c", *word)}});
    if (!*word)
        return false;
    option o = {*word, .value = word[1] ? word + 1 : NULL, .words = {clr_format(context, "-%s", word)}};
    if (!o.value && o.letter != 'k') /* whose value is optional */
        o.value = o.words[1] = next;
    add_option(context, options, o);
    return o.words[1];
}

clr_sbatch_options clr_read_sbatch_options(clr_context *context, clr_names words)
{
    clr_sbatch_options options = {.clusters = clr_variable("SBATCH_CLUSTERS", NULL)};
    read_array(context, &options, clr_variable("SBATCH_ARRAY_INX", ""));
    for (int i = 0; i < words.count; i++) {
        const char *word = words.items[i], *next = i + 1 < words.count ? words.items[i + 1] : NULL;
        if (*word != '-' || !word[strspn(word, "-")])
            clr_fail(context, CLR_BAD_INPUT,
                     "submit: '%s' is not an option of sbatch; the file and its overrides go before --",
                     word);
        i += (word[1] == '-' ? add_long : add_short)(context, &options, word, next);
    }
    clr_names variables = clr_names_split(context, resource_variables, " ");
    for (int i = 0; i < variables.count; i++)
        if (getenv(variables.items[i]))
            clr_names_add(context, &options.unset_for_merges, variables.items[i]);
    return options;
}

/* The number that follows `name` and an equals sign. */
static int setting_in(const char *configuration, const char *name, int otherwise)
{
    const char *found = strcasestr(configuration, name);
    if (!found)
        return otherwise;
    found += strlen(name) + strspn(found + strlen(name), " =");
    char *end = NULL;
    long number = strtol(found, &end, 10);
    return end == found || number < 0 || number > INT_MAX ? otherwise : (int)number;
}

int clr_largest_array(clr_context *context, const clr_sbatch_options *options)
{
    clr_names words = {0};
    clr_names_add(context, &words, "scontrol");
    if (options->clusters)
        clr_names_add(context, &words, clr_format(context, "--clusters=%s", options->clusters));
    clr_names_add(context, &words, "show");
    clr_names_add(context, &words, "config");
    char *configuration = CLR_NEW(context, char, CONFIGURATION_BYTES);
    if (clr_ask_program(context, words, configuration, CONFIGURATION_BYTES) != 0)
        return USUAL_LARGEST_ARRAY;
    int indices = setting_in(configuration, "MaxArraySize", USUAL_LARGEST_ARRAY);
    int tasks = setting_in(configuration, "max_array_tasks", indices);
    return CLR_MIN(indices, tasks);
}
