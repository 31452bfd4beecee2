#include "cli/commands.h"

#include <limits.h>
#include <string.h>

#define DB_HELP "the results database (default results.db)"
#define DEVICE_HELP "cpu (default), cuda, a list of GPUs such as cuda:0,1, or auto"
#define JOBS_HELP "how many runs train at a time (default: share out the cores)"
#define THREADS_HELP "threads for each run (default: share out the cores)"
#define LONE_THREADS_HELP "how many threads compute (default: by the number of cores)"
#define MODULE_HELP "load your own strategy, selector or model from a .c or .so file"
#define LEARNER_MODULE_HELP "the .c or .so file of a strategy or model of your own that it uses"
#define ONLY_HELP "only these methods of the file's `compare`"
#define FORMAT_HELP "text (default), markdown, csv or latex"
#define LABELS_HELP "the labels, where DATA is a .npy or IDX file"
#define BREAK_HELP "start the first run under gdb, and stop at a module's FUNCTION or FILE:LINE"
#define EXPERIMENT_HELP "show only these experiments"
#define SHOWN_HELP "show only these methods, in this order"
#define LATEST_HELP "show only the newest version of each method whose settings or code have changed"
#define METRIC_HELP "show these measures or logged metrics side by side (default: the runs' main measure)"
#define BASELINE_HELP \
    "add the differences, paired by seed, from this method, or from a grid's value such as alpha=0"

const clr_command_entry clr_running = {
    "run",
    .about = "Trains every method of an experiment file with every seed, stores the results and prints their "
             "table. Finished runs are skipped, and stopped ones go on from their checkpoints. Each "
             "KEY=VALUE overrides a setting of the file, and VALUE is YAML. `clrun describe` gives the "
             "settings.",
    .forms = "FILE.yaml [KEY=VALUE ...] [options]",
    .examples = "split_mnist.yaml strategy=replay strategy.buffer.size=500 seeds=3",
    .flags = {{CLR_FLAG_DB, DB_HELP},
              {CLR_FLAG_DEVICE, DEVICE_HELP},
              {CLR_FLAG_JOBS, JOBS_HELP},
              {CLR_FLAG_THREADS, THREADS_HELP},
              {CLR_FLAG_MODULE, MODULE_HELP},
              {CLR_FLAG_ONLY, "run " ONLY_HELP},
              {CLR_FLAG_DRY_RUN, "check the settings and the data, and list the runs and the layers. With "
                                 "=settings, read no data. With =sites, list the points of the network that "
                                 "a strategy can read or change."},
              {CLR_FLAG_FORCE, "start runs again instead of skipping or resuming them"},
              {CLR_FLAG_MATRICES, "also print the accuracy on each task after each task"},
              {CLR_FLAG_OUTPUT, "also write a report to this .html or .svg file"},
              {CLR_FLAG_SHARD, "do the I-th of N shares of the runs, counted from 0"},
              {CLR_FLAG_TRIALS_ONLY, "stop after the trials of `tune`"},
              {CLR_FLAG_KNOWN, "also skip the runs that are finished in this database"},
              {CLR_FLAG_COPY, "read the experiment file's text from this copy of it"},
              {CLR_FLAG_BREAK, BREAK_HELP}}};

const clr_command_entry clr_commands[] = {
    {"list", "name the strategies, datasets, models and other components",
     "Names the components, with a line on each. FAMILY is one kind of them, such as strategies, datasets, "
     "scenarios, models or optimizers.",
     .forms = "list [FAMILY]", .examples = "list strategies", .most_words = 1,
     .flags = {{CLR_FLAG_MODULE, MODULE_HELP}}, .run = clr_list_command},
    {"describe", "give the options and defaults of a component or a section",
     "Gives options with their defaults and meanings. NAME is a component such as derpp, a family such as "
     "optimizer, a section such as train or buffer, or an option such as lr. Without it, all are described.",
     .forms = "describe [NAME]", .examples = "describe replay\ndescribe train.epochs", .most_words = 1,
     .flags = {{CLR_FLAG_FORMAT, "text (default) or markdown"}, {CLR_FLAG_MODULE, MODULE_HELP}},
     .run = clr_describe_command},
    {"data", "download a dataset, or show an experiment's classes and tasks",
     "`fetch` downloads a dataset ahead of time, and takes no options. `inspect` shows the shapes, classes "
     "and tasks that an experiment would train on.",
     .forms = "data fetch NAME\ndata inspect FILE.yaml [KEY=VALUE ...]",
     .examples = "data fetch cifar100\ndata inspect photos.yaml -o sheet.png", .fewest_words = 2,
     .most_words = INT_MAX,
     .flags = {{CLR_FLAG_OUTPUT, "also draw some of the images in this .png file"},
               {CLR_FLAG_ONLY, "inspect the data of " ONLY_HELP},
               {CLR_FLAG_MODULE, MODULE_HELP}},
     .run = clr_data_command},
    {"table", "print the results as text, Markdown, CSV or LaTeX",
     "Prints each method's mean and standard deviation over its seeds, from the stored runs.",
     .forms = "table [options]",
     .examples = "table --metric accuracy,forgetting --baseline replay --format latex",
     .flags = {{CLR_FLAG_DB, DB_HELP},
               {CLR_FLAG_EXPERIMENT, EXPERIMENT_HELP},
               {CLR_FLAG_ONLY, SHOWN_HELP},
               {CLR_FLAG_LATEST, LATEST_HELP},
               {CLR_FLAG_METRIC, METRIC_HELP},
               {CLR_FLAG_BASELINE, BASELINE_HELP},
               {CLR_FLAG_BY, "give a row to each class or target, or to each task, and not to each method"},
               {CLR_FLAG_FORMAT, FORMAT_HELP}},
     .run = clr_table_command},
    {"report", "write the tables and plots as one web page",
     "Writes the stored runs' tables and plots as one self-contained page, or their curves over the tasks "
     "as one picture. It can be made while a sweep is running.",
     .forms = "report -o FILE.html\nreport -o FILE.svg", .examples = "report -o report.html --plots figures",
     .flags = {{CLR_FLAG_OUTPUT, "the page or the picture to write"},
               {CLR_FLAG_PLOTS, "also write each plot of the page as an SVG file in this folder"},
               {CLR_FLAG_DB, DB_HELP},
               {CLR_FLAG_EXPERIMENT, EXPERIMENT_HELP},
               {CLR_FLAG_ONLY, SHOWN_HELP},
               {CLR_FLAG_LATEST, LATEST_HELP},
               {CLR_FLAG_METRIC, METRIC_HELP},
               {CLR_FLAG_BASELINE, BASELINE_HELP}},
     .run = clr_report_command},
    {"query", "run read-only SQL on the results",
     "Runs one read-only SQL statement on the results database. The view `summary` has a row for each "
     "run, with its id and its measures.",
     .forms = "query SQL", .examples = "query \"SELECT run_id, method, seed, accuracy FROM summary\"",
     .fewest_words = 1, .most_words = 1, .flags = {{CLR_FLAG_DB, DB_HELP}, {CLR_FLAG_FORMAT, FORMAT_HELP}},
     .run = clr_query_command},
    {"show", "print a run's settings, or what a learner holds",
     "Prints an experiment file that repeats a stored run, or says what a learner holds. For the runs' ids, "
     "see `clrun query --help`.",
     .forms = "show RUN_ID\nshow FILE.learner", .examples = "show 3", .fewest_words = 1, .most_words = 1,
     .flags = {{CLR_FLAG_DB, DB_HELP}, {CLR_FLAG_MODULE, LEARNER_MODULE_HELP}}, .run = clr_show_command},
    {"export", "save a run as a learner, as weights or for TensorBoard",
     "Saves what a run learnt. A learner is a file that can predict and learn further tasks. A .safetensors "
     "file has the weights alone, and a folder has them as a checkpoint for timm or transformers. Unless the "
     "run had train.keep_weights=true, it is trained again first.",
     .forms = "export RUN_ID -o FILE.learner|FILE.safetensors|FOLDER/\nexport [RUN_ID] --tensorboard FOLDER",
     .examples = "export 3 -o digits.learner", .most_words = 1,
     .flags = {{CLR_FLAG_OUTPUT, "the file or folder to write"},
               {CLR_FLAG_NETWORK_ONLY, "write the weights even if the strategy predicts in its own way"},
               {CLR_FLAG_TENSORBOARD, "write the curves and settings of one run, or of all, as event files"},
               {CLR_FLAG_DB, DB_HELP},
               {CLR_FLAG_MODULE, LEARNER_MODULE_HELP},
               {CLR_FLAG_DEVICE, DEVICE_HELP},
               {CLR_FLAG_THREADS, LONE_THREADS_HELP}},
     .run = clr_export_command},
    {"predict", "write a learner's predictions for new data",
     "Writes a learner's prediction for each example, as CSV. DATA is a table, an array or a folder of "
     "images. If it has labels, the predictions are scored too.",
     .forms = "predict FILE.learner DATA", .examples = "predict digits.learner new.csv -o answers.csv",
     .fewest_words = 2, .most_words = 2,
     .flags = {{CLR_FLAG_OUTPUT, "the CSV file to write (default: standard output)"},
               {CLR_FLAG_TASK, "the examples' task, from 1, where each task has its own head or permutation"},
               {CLR_FLAG_FEATURES, "also write the network's features of each example"},
               {CLR_FLAG_LABELS, LABELS_HELP},
               {CLR_FLAG_MODULE, LEARNER_MODULE_HELP},
               {CLR_FLAG_DEVICE, DEVICE_HELP},
               {CLR_FLAG_THREADS, LONE_THREADS_HELP}},
     .run = clr_predict_command},
    {"learn", "teach a learner one more task",
     "Teaches a learner one more task, which may bring new classes. DATA is a table, an array or a folder of "
     "images.",
     .forms = "learn FILE.learner DATA", .examples = "learn digits.learner more.csv -o newer.learner",
     .fewest_words = 2, .most_words = 2,
     .flags = {{CLR_FLAG_OUTPUT, "the new learner (default: replace FILE.learner)"},
               {CLR_FLAG_LABELS, LABELS_HELP},
               {CLR_FLAG_MODULE, LEARNER_MODULE_HELP},
               {CLR_FLAG_DEVICE, DEVICE_HELP},
               {CLR_FLAG_THREADS, LONE_THREADS_HELP}},
     .run = clr_learn_command},
    {"delete", "remove runs from the results",
     "Lists the chosen runs, and removes them with their checkpoints and kept weights. At a terminal it asks "
     "first.",
     .forms = "delete RUN_ID ...\ndelete [--experiment NAME,...] [--method LABEL,...] [--outdated]",
     .examples = "delete --outdated --dry-run", .most_words = INT_MAX,
     .flags = {{CLR_FLAG_EXPERIMENT, "choose the runs of these experiments"},
               {CLR_FLAG_METHOD, "choose the runs of these methods"},
               {CLR_FLAG_OUTDATED, "choose the runs that a newer version of their method has replaced"},
               {CLR_FLAG_DRY_RUN, "only list the runs"},
               {CLR_FLAG_YES, "do not ask"},
               {CLR_FLAG_DB, DB_HELP}},
     .run = clr_delete_command},
    {"cache", "show the caches, or empty them",
     "Shows each cache with its size and place. `clean` empties the named caches, or all that clrun can make "
     "again. Datasets and downloaded weights stay.",
     .forms = "cache [clean [NAME ...]]", .examples = "cache clean features", .most_words = INT_MAX,
     .run = clr_cache_command},
    {"merge", "combine results databases",
     "Copies the runs of each IN.db into OUT.db, which is made if it is missing. Repeating it changes "
     "nothing.",
     .forms = "merge OUT.db IN.db ...", .examples = "merge results.db laptop.db server.db", .fewest_words = 2,
     .most_words = INT_MAX, .run = clr_merge_command},
    {"submit", "run an experiment on a Slurm cluster",
     "Submits an experiment to Slurm as an array of jobs, and a further job that merges their results. The "
     "words after -- are passed to sbatch.",
     .forms = "submit FILE.yaml [KEY=VALUE ...] --shards N [-- SBATCH_OPTIONS]",
     .examples = "submit sweep.yaml --shards 8 -- --time=2:00:00", .fewest_words = 1, .most_words = INT_MAX,
     .flags = {{CLR_FLAG_SHARDS, "how many jobs share the runs"},
               {CLR_FLAG_MERGE_OPTIONS, "more of sbatch's options, for the merging jobs alone"},
               {CLR_FLAG_DRY_RUN, "print the jobs' scripts, and submit nothing"},
               {CLR_FLAG_DB, DB_HELP},
               {CLR_FLAG_DEVICE, DEVICE_HELP},
               {CLR_FLAG_JOBS, "how many runs each job trains at a time (default: share out its cores)"},
               {CLR_FLAG_THREADS, THREADS_HELP},
               {CLR_FLAG_MODULE, MODULE_HELP},
               {CLR_FLAG_ONLY, "run " ONLY_HELP}},
     .run = clr_submit_command},
    {"new", "write a working strategy or model to edit", "Writes NAME.c, a working strategy for you to edit.",
     .forms = "new NAME [--model]", .examples = "new mine", .fewest_words = 1, .most_words = 1,
     .flags = {{CLR_FLAG_MODEL, "write a model instead"}}, .run = clr_new_command},
    {"check", "test a strategy or a model in tiny runs",
     "Tests the strategy, selector or model in a file, or a built-in strategy or selector, in tiny runs. "
     "Each KEY=VALUE changes a setting of those runs.",
     .forms = "check FILE.c|NAME [KEY=VALUE ...]", .examples = "check mine.c", .fewest_words = 1,
     .most_words = INT_MAX, .flags = {{CLR_FLAG_MODULE, MODULE_HELP}, {CLR_FLAG_BREAK, BREAK_HELP}},
     .run = clr_check_command},
    {"selftest", "test this build on this hardware",
     "Checks that this build computes correctly on this machine's processor or GPUs.",
     .forms = "selftest [options]", .examples = "selftest --device cuda",
     .flags = {{CLR_FLAG_DEVICE, DEVICE_HELP}, {CLR_FLAG_THREADS, LONE_THREADS_HELP}},
     .run = clr_selftest_command},
    {"help", "give a command's options and an example",
     "Gives a command's options and an example, as `clrun COMMAND --help` does. `clrun help run` gives those "
     "for running an experiment file.",
     .forms = "help [COMMAND]", .examples = "help table", .most_words = INT_MAX, .run = clr_help_command},
    {0},
};

const clr_command_entry *clr_find_command(const char *name)
{
    for (const clr_command_entry *command = clr_commands; command->name; command++)
        if (strcmp(command->name, name) == 0)
            return command;
    return NULL;
}

clr_names clr_command_names(clr_context *context)
{
    clr_names names = {0};
    for (const clr_command_entry *command = clr_commands; command->name; command++)
        clr_names_add(context, &names, command->name);
    return names;
}

clr_flag_set clr_accepted_flags(const clr_command_entry *command)
{
    clr_flag_set accepted = FLAG(QUIET);
    for (const clr_command_flag *entry = command->flags; entry->help; entry++)
        accepted |= (clr_flag_set)1 << entry->flag;
    return accepted;
}
