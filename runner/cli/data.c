/* `clrun data fetch` and `clrun data inspect`. */
#include "cli/command_line.h"
#include "config/sections.h"
#include "config/writer.h"
#include "host/signals.h"
#include "report/figures/contact_sheet.h"
#include "scenarios/stream.h"

#include <string.h>
#include <strings.h>

enum { MOST_ROWS = 200, MOST_NAMES = 12 };

static void fetch(clr_session *session, const char *name)
{
    clr_context *context = session->context;
    clr_origin origin = {"data fetch", 0};
    clr_value *layer = clr_value_new(context, CLR_MAP, origin),
              *layers = clr_value_new(context, CLR_LIST, origin);
    clr_value_add(context, layer, "dataset", clr_value_text(context, name, origin));
    clr_value_add(context, layers, NULL, layer);
    const clr_value *settings =
        clr_value_get(clr_resolve(context, session->registry, clr_run_options, layers, ""), "dataset");
    const clr_dataset *data = clr_session_dataset(session, &settings, NULL, 0);
    printf("%s is ready: %d training and %d test examples, %d %s\n", data->name, data->train.count,
           data->test.count, data->classes,
           !data->targets       ? "classes"
           : data->classes == 1 ? "target"
                                : "targets");
}

static void print_values(const clr_dataset *data)
{
    double low = INFINITY, high = -INFINITY;
    for (int i = 0; i < data->train.count; i++) {
        const void *example = clr_example_at(data, data->train.items[i]);
        for (int f = 0; f < data->features; f++) {
            double value = clr_value_in(data, example, f);
            low = CLR_MIN(low, value);
            high = CLR_MAX(high, value);
        }
    }
    printf("values:   %s from %g to %g, %s%s\n", data->bytes ? "8-bit pixels" : "32-bit floats", low, high,
           data->measures_all   ? "standardised over all tasks"
           : data->standardized ? "standardised by the first task"
           : data->bytes        ? "scaled to [0, 1]"
                                : "used as they are",
           data->is_mapped ? "; mapped from disk" : "");
}

static void print_dataset(const clr_dataset *data)
{
    printf("dataset:  %s\n", data->name);
    if (data->depth)
        printf("shape:    volumes of %d x %d x %d x %d (depth, height, width, channels)\n", data->depth,
               data->height, data->width, data->channels);
    else if (data->channels)
        printf("shape:    images of %d x %d x %d (height, width, channels)\n", data->height, data->width,
               data->channels);
    else
        printf("shape:    vectors of %d\n", data->features);
    print_values(data);
    printf("examples: %d training, %d validation, %d test%s\n", data->train.count, data->validation.count,
           data->test.count,
           data->test.count && data->test.items[0] < data->count - data->test_count - data->validation_count
               ? " (held out)"
               : "");
    printf("%s:  %d\n\n", data->targets ? "targets" : "classes", data->classes);
}

static clr_printer *new_table(clr_context *context, const char *header)
{
    clr_names titles = clr_names_split(context, header, "|");
    clr_printer *printer = clr_printer_new(context, stdout, CLR_AS_TEXT, titles.count);
    for (int i = 0; i < titles.count; i++)
        clr_print_text(printer, titles.items[i]);
    return printer;
}

static void end_table(clr_printer *printer, int rows)
{
    clr_printer_end(printer);
    if (rows > MOST_ROWS)
        printf("... and %d more\n", rows - MOST_ROWS);
    putchar('\n');
}

static void print_classes(clr_context *context, const clr_stream *stream, const clr_dataset *data)
{
    const clr_indices parts[] = {stream->data->train, data->validation, stream->data->test, stream->pool};
    int shown = CLR_COUNT(parts) - (stream->pool.items == parts[0].items);
    int(*counts)[CLR_COUNT(parts)] = clr_alloc(context, (size_t)data->classes, sizeof *counts);
    for (int p = 0; p < shown; p++)
        for (int i = 0; i < parts[p].count; i++)
            counts[data->labels[parts[p].items[i]]][p]++;
    clr_printer *printer =
        new_table(context, shown < CLR_COUNT(parts) ? "class|train|validation|test"
                                                    : "class|train|validation|test|train, after imbalance");
    for (int c = 0; c < CLR_MIN(data->classes, MOST_ROWS); c++) {
        clr_print_text(printer, data->class_names[c]);
        for (int p = 0; p < shown; p++)
            clr_print_number(printer, counts[c][p]);
    }
    end_table(printer, data->classes);
}

/* In the training part. */
static void print_targets(clr_context *context, const clr_dataset *data)
{
    clr_printer *printer = new_table(context, "target|known|missing|least|mean|most");
    for (int k = 0; k < CLR_MIN(data->target_count, MOST_ROWS); k++) {
        double known = 0, sum = 0, least = NAN, most = NAN;
        for (int i = 0; i < data->train.count; i++) {
            double value = clr_targets_at(data, data->train.items[i])[k];
            known += !isnan(value);
            sum += isnan(value) ? 0 : value;
            least = fmin(least, value);
            most = fmax(most, value);
        }
        clr_print_text(printer, data->class_names[k]);
        clr_print_number(printer, known);
        clr_print_number(printer, data->train.count - known);
        const double figures[] = {least, sum / fmax(known, 1), most};
        for (int i = 0; i < CLR_COUNT(figures); i++)
            clr_print_figure(printer, known > 0 ? clr_format(context, "%.7g", figures[i]) : "-");
    }
    end_table(printer, data->target_count);
}

static const char *classes_of(clr_context *context, const clr_stream *stream, const clr_stream_task *task)
{
    clr_names names = {0};
    for (int i = 0; i < CLR_MIN(task->classes.count, MOST_NAMES); i++)
        clr_names_add(context, &names, stream->data->class_names[task->classes.items[i]]);
    if (task->classes.count > MOST_NAMES)
        clr_names_add(context, &names, clr_format(context, "and %d more", task->classes.count - MOST_NAMES));
    return clr_names_join(context, names, ", ");
}

/* `data` has the right labels. */
static void print_tasks(clr_context *context, const clr_stream *stream, const clr_dataset *data)
{
    bool noisy = stream->data->labels != data->labels;
    clr_printer *printer = new_table(
        context, clr_format(context, "task|train|test%s%s%s|%s", noisy ? "|wrong labels" : "",
                            stream->blurred ? "|from neighbours" : "", stream->rotated ? "|angle" : "",
                            data->targets ? "targets" : "classes"));
    for (int t = 0; t < CLR_MIN(stream->task_count, MOST_ROWS); t++) {
        const clr_stream_task *task = &stream->tasks[t];
        int wrong = 0, foreign = 0;
        for (int i = 0; i < task->train.count; i++) {
            wrong += stream->data->labels[task->train.items[i]] != data->labels[task->train.items[i]];
            foreign += task->origins && task->origins[i] != t;
        }
        clr_print_text(printer, clr_format(context, "%d%s%s", t + 1, task->name ? ": " : "",
                                           task->name ? task->name : ""));
        clr_print_number(printer, task->train.count);
        clr_print_number(printer, task->test.count);
        if (noisy)
            clr_print_number(printer, wrong);
        if (stream->blurred)
            clr_print_number(printer, foreign);
        if (stream->rotated)
            clr_print_figure(printer, clr_format(context, "%.1f", task->angle));
        clr_print_text(printer, classes_of(context, stream, task));
    }
    end_table(printer, stream->task_count);
}

/* Later sheets are FILE-2.png and so on. */
static void inspect_stream(clr_session *session, const clr_value *settings, int seed, const char *sheet,
                           int number)
{
    const clr_value *dataset = clr_value_get(settings, "dataset");
    const clr_dataset *data = clr_session_dataset(session, &dataset, clr_value_get(settings, "model"), 0);
    clr_context *context = clr_context_child(session->context);
    const clr_value *scenario =
        clr_value_get(clr_settle_scenario(context, session, settings, data), "scenario");
    data = clr_data_as_tested(context, settings, clr_dataset_for_seed(context, data, (uint64_t)seed));
    const clr_stream *stream = clr_stream_new(context, scenario, data, (uint64_t)seed);
    print_dataset(stream->data);
    if (data->targets)
        print_targets(context, stream->data);
    else
        print_classes(context, stream, data);
    printf("scenario: %s, in the %s setting, with seed %d\n", clr_value_get(scenario, "name")->text,
           clr_value_get(scenario, "setting")->text, seed);
    print_tasks(context, stream, data);
    if (sheet) {
        sheet =
            number == 1 ? sheet : clr_format(context, "%.*s-%d.png", (int)strlen(sheet) - 4, sheet, number);
        printf("Wrote %s, with a row for each of tasks 1 to %d\n", sheet,
               clr_write_contact_sheet(context, stream, sheet));
    }
    clr_context_free(context);
}

/* Each different pair of a dataset and a scenario, once. */
static void inspect(clr_session *session, const clr_command_line *line, const char *path, clr_names overrides)
{
    clr_context *context = session->context;
    const char *sheet = line->flags[CLR_FLAG_OUTPUT];
    if (sheet && !clr_ends_with(sheet, ".png"))
        clr_fail(context, CLR_BAD_INPUT, "data inspect: name the contact sheet with -o FILE.png");
    clr_experiment experiment = clr_experiment_load(context, &session->modules, path, overrides,
                                                    line->flags[CLR_FLAG_ONLY], clr_session_access(session));
    clr_names shown = {0};
    for (const clr_method *method = experiment.methods; method < experiment.methods + experiment.method_count;
         method++) {
        const clr_value *settings = method->candidates[0].settings;
        const char *pair =
            clr_format(context, "%s %s", clr_to_json(context, clr_value_get(settings, "dataset"), true),
                       clr_to_json(context, clr_value_get(settings, "scenario"), true));
        if (clr_names_have_exact(shown, pair))
            continue;
        clr_names_add(context, &shown, pair);
        if (shown.count > 1) {
            fputs("\n== ", stdout);
            clr_write_plain(stdout, method->title);
            putchar('\n');
        }
        inspect_stream(session, settings, experiment.seeds[0], sheet, shown.count);
    }
}

void clr_data_command(clr_session *session, const clr_command_line *line, clr_names words)
{
    clr_catch_signals(true);
    if (strcmp(words.items[0], "inspect") == 0) {
        inspect(session, line, words.items[1],
                (clr_names){.items = words.items + 2, .count = words.count - 2});
    } else if (strcmp(words.items[0], "fetch") == 0 && words.count == 2) {
        clr_allow_flags(session->context, line, FLAG(QUIET), "data fetch");
        fetch(session, words.items[1]);
    } else {
        clr_refuse_usage(session->context, line);
    }
}
