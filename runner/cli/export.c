/* `clrun export`. */
#include "base/files.h"
#include "cli/working.h"
#include "config/yaml_reader.h"
#include "host/environment.h"
#include "learners/format.h"
#include "learners/storage.h"
#include "models/checkpoints/location.h"
#include "models/checkpoints/writing.h"
#include "models/hub_cache.h"
#include "models/loaded_heads.h"
#include "stack.h"

#include <stdlib.h>
#include <string.h>

/* What the run kept in that table, in parts. `size` stays 0 if it kept nothing. */
static char *stored_bytes(clr_context *context, const clr_statement *run, const char *table, size_t *size)
{
    clr_statement *part = clr_prepare(
        run->database, clr_format(context, "SELECT bytes FROM %s WHERE run_id = ? ORDER BY part", table),
        CLR_VALUES(CLR_STRING(clr_text_at(run, CLR_RUN_ID))));
    char *bytes = NULL;
    while (clr_next_row(part)) {
        const void *blob = sqlite3_column_blob(part->handle, 0);
        size_t more = (size_t)sqlite3_column_bytes(part->handle, 0);
        bytes = clr_resize(context, bytes, *size + more, 1);
        memcpy(bytes + *size, blob ? blob : "", more);
        *size += more;
    }
    return bytes;
}

static void export_learner(clr_session *session, const clr_command_line *line, const clr_statement *run)
{
    clr_context *context = session->context;
    clr_archive file = {0};
    file.bytes = stored_bytes(context, run, "learners", &file.at);
    if (file.at > 0) {
        clr_require_sound_learner(context,
                                  clr_format(context, "%s: the learner of run %s", session->database_path,
                                             clr_text_at(run, CLR_RUN_ID)),
                                  file.bytes, file.at);
    } else {
        clr_retrained_run again = clr_retrain(session, line, run);
        file = clr_learner_of_run(context, session, &again.run, again.driver);
    }
    clr_write_whole(context, line->flags[CLR_FLAG_OUTPUT], file.bytes, file.at);
    printf("Wrote %s\n", line->flags[CLR_FLAG_OUTPUT]);
}

static const char *text_in(const clr_value *map, const char *key)
{
    const clr_value *value = clr_value_get(map, key);
    return value ? value->text : "";
}

static clr_output_labels stored_labels(clr_context *context, const clr_statement *run, bool has_own_heads)
{
    clr_statement *row =
        clr_prepare(run->database,
                    "SELECT task, output, label, name FROM classes LEFT JOIN tasks USING (run_id, task) "
                    "WHERE run_id = ? AND task > 0 AND output >= 0",
                    CLR_VALUES(CLR_STRING(clr_text_at(run, CLR_RUN_ID))));
    clr_output_labels labels = {0};
    while (clr_next_row(row))
        clr_add_output_label(
            context, &labels,
            (clr_output_label){has_own_heads ? sqlite3_column_int(row->handle, 0) - 1 : 0,
                               sqlite3_column_int(row->handle, 1),
                               clr_format(context, "%s", clr_text_at(row, 2)),
                               *clr_text_at(row, 3) ? clr_format(context, "%s", clr_text_at(row, 3)) : NULL});
    clr_sort_output_labels(&labels);
    return labels;
}

/* Whether one of the modules is a source that names the strategy, and neither mentions the hook nor includes
 * a header of its own that could. It is only read: a database must not be able to make clrun run code. */
static bool plainly_lacks_predict(clr_context *context, const clr_value *modules, const char *strategy)
{
    bool is_found = false;
    for (int i = 0; modules && i < modules->count; i++) {
        const char *path = modules->entries[i].value->text;
        char *source = NULL;
        size_t size = 0;
        if (!clr_ends_with(path, ".c") || clr_read_file(context, path, &source, &size) != 0)
            return false;
        if (!strstr(source, strategy))
            continue;
        if (strstr(source, "predict") || strstr(source, "include \""))
            return false;
        is_found = true;
    }
    return is_found;
}

/* The first strategy that has a `predict` hook, or may have one and so is not `known`. */
static const char *predictor_in(const clr_session *session, const clr_value *config, bool *is_known)
{
    const clr_value *stack = clr_value_get(config, "strategy");
    for (int i = 0; stack && i < clr_stack_size(stack); i++) {
        const char *name = text_in(clr_stack_member(stack, i), "name");
        *is_known = clr_family_find(clr_registry_family(session->registry, "strategy"), name);
        if (*is_known ? clr_strategy_of(session->registry, clr_stack_member(stack, i))->predict != NULL
                      : !plainly_lacks_predict(session->context, clr_value_get(config, "modules"), name))
            return name;
    }
    return NULL;
}

/* Weights that release 1.0.0 stored have no metadata, but the run's rows tell most of it. */
static clr_weights_metadata recovered_metadata(const clr_session *session, const clr_statement *run,
                                               bool *knows_predictor)
{
    clr_context *context = session->context;
    const clr_value *config =
        clr_yaml_read_text(context, clr_text_at(run, CLR_RUN_CONFIG), session->database_path);
    const clr_value *model = clr_value_get(config, "model"), *size = clr_value_get(model, "resize");
    clr_weights_metadata metadata = {
        .standardized = strcmp(text_in(clr_value_get(config, "dataset"), "standardize"), "false") != 0,
        .labels = stored_labels(context, run,
                                strcmp(text_in(clr_value_get(config, "scenario"), "setting"), "task") == 0),
        .predictor = predictor_in(session, config, knows_predictor)};
    if (strcmp(text_in(model, "normalize"), "imagenet") == 0)
        clr_set_imagenet_colours(&metadata.preparation);
    if (size && size->count > 0) {
        metadata.preparation.resize[0] = (int)strtol(size->entries[0].value->text, NULL, 10);
        metadata.preparation.resize[1] = (int)strtol(size->entries[size->count - 1].value->text, NULL, 10);
    }
    return metadata;
}

static _Noreturn void refuse(const clr_session *session, const char *id, const char *predictor, bool is_known)
{
    clr_fail(session->context, CLR_BAD_INPUT,
             is_known ? "%s: run %s predicts by what %s keeps beside the network, so the network alone would "
                        "not predict what was tested.\n  %s"
                      : "%s: run %s does not record whether the module's strategy %s predicts by the network "
                        "alone. To let clrun look, give its file with --module.\n  %s",
             session->database_path, id, predictor,
             clr_format(session->context,
                        "A learner does: clrun export %s -o FILE.learner\n  For the bare network, to use as "
                        "a backbone, add "
                        "--network-only.",
                        id));
}

static clr_safetensors weights_of(clr_session *session, const clr_command_line *line,
                                  const clr_statement *run)
{
    clr_context *context = session->context;
    const char *id = clr_text_at(run, CLR_RUN_ID);
    clr_safetensors file = {.path =
                                clr_format(context, "%s: the weights of run %s", session->database_path, id)};
    file.bytes = stored_bytes(context, run, "weights", &file.size);
    if (file.size == 0) {
        bool is_known = true;
        const char *predictor = predictor_in(session, clr_repeating_config(session, run, NULL), &is_known);
        if (predictor && is_known && !line->flags[CLR_FLAG_NETWORK_ONLY]) /* before the time is spent */
            refuse(session, id, predictor, true);
        clr_safetensors made = clr_driver_weights_file(context, clr_retrain(session, line, run).driver);
        file.bytes = made.bytes;
        file.size = made.size;
    }
    clr_safetensors_parse(context, &file);
    return file;
}

static void write_file(clr_context *context, const char *folder, const char *name, const void *bytes,
                       size_t size)
{
    const char *path = clr_format(context, "%s%s%s", folder, clr_ends_with(folder, "/") ? "" : "/", name);
    clr_make_parent_folders(context, path);
    clr_write_output(context, path, bytes, size);
}

/* Another's checkpoint may be the only copy, or what the run started from. */
static void write_folder(clr_context *context, const char *folder, clr_checkpoint_files files)
{
    const char *weights = clr_checkpoint_file(context, folder, CLR_WEIGHTS_FILE);
    if (weights ? !clr_exported_architecture(context, weights)
                : clr_checkpoint_file(context, folder, CLR_CONFIG_FILE) != NULL)
        clr_fail(context, CLR_BAD_INPUT,
                 "export: %s has files of those names that clrun did not write; give another folder", folder);
    write_file(context, folder, CLR_WEIGHTS_FILE, files.weights.bytes, files.weights.size);
    write_file(context, folder, CLR_CONFIG_FILE, files.config, strlen(files.config));
    if (files.processor)
        write_file(context, folder, CLR_PROCESSOR_FILE, files.processor, strlen(files.processor));
    printf("Wrote the folder %s. In Python, with that path as FOLDER: %s\n", folder, files.loading);
}

static void export_learning(clr_session *session, const clr_command_line *line, clr_names words)
{
    clr_context *context = session->context;
    const char *path = line->flags[CLR_FLAG_OUTPUT];
    bool is_folder = path && !clr_is_hub_name(path) && (clr_ends_with(path, "/") || clr_is_checkpoint(path));
    bool is_learner = !is_folder && clr_ends_with(path, ".learner");
    if (!is_folder && !is_learner && !clr_ends_with(path, ".safetensors"))
        clr_fail(context, CLR_BAD_INPUT,
                 "export: give a learner, as -o FILE.learner; or for the weights alone a file, as -o "
                 "FILE.safetensors, or a folder, "
                 "as -o FOLDER/");
    if (is_learner && line->flags[CLR_FLAG_NETWORK_ONLY])
        clr_fail(context, CLR_BAD_INPUT,
                 "export: --network-only is for weights, and a learner is always whole");
    const clr_statement *run = clr_find_run(session, words.items[0]);
    bool is_trial = strcmp(clr_text_at(run, CLR_RUN_ROLE), "trial") == 0;
    if (is_trial || strcmp(clr_text_at(run, CLR_RUN_STATUS), "finished") != 0)
        clr_fail(context, CLR_BAD_INPUT, "%s: run %s has no weights, as it %s", session->database_path,
                 clr_text_at(run, CLR_RUN_ID), is_trial ? "is a tuning trial" : "has not finished");
    if (is_learner) {
        export_learner(session, line, run);
        return;
    }
    clr_safetensors file = weights_of(session, line, run);
    bool knows_predictor = true;
    clr_weights_metadata metadata =
        file.metadata ? *clr_metadata_of(context, &file) : recovered_metadata(session, run, &knows_predictor);
    if (metadata.predictor && !line->flags[CLR_FLAG_NETWORK_ONLY])
        refuse(session, clr_text_at(run, CLR_RUN_ID), metadata.predictor, knows_predictor);
    if (!file.metadata) {
        file.metadata = clr_metadata_text(context, &metadata);
        clr_narrow_heads(context, &file, metadata.labels);
        file = clr_safetensors_repack(context, &file);
    }
    if (is_folder) {
        write_folder(context, path,
                     clr_as_checkpoint(context, file, &metadata, line->flags[CLR_FLAG_NETWORK_ONLY]));
        return;
    }
    clr_write_output(context, path, file.bytes, file.size);
    printf("Wrote %s\n", path);
}

void clr_export_command(clr_session *session, const clr_command_line *line, clr_names words)
{
    const char *folder = line->flags[CLR_FLAG_TENSORBOARD];
    if (folder) {
        clr_allow_flags(session->context, line, FLAG(TENSORBOARD) | FLAG(DB) | FLAG(QUIET),
                        "export --tensorboard");
        clr_export_events(session, folder, words.count ? words.items[0] : NULL);
    } else if (words.count) {
        export_learning(session, line, words);
    } else {
        clr_refuse_usage(session->context, line);
    }
}
