#include "run/files.h"

#include "config/writer.h"
#include "run/plan.h"
#include "weights_files.h"

#include <string.h>

static void announce(clr_context *scope, clr_session *session, const clr_network *network,
                     const clr_dataset *data)
{
    const char *text =
        clr_format(scope, "%s: %s", network->weights_file, clr_weights_file_use(scope, network, data));
    if ((*clr_number_for(&session->weights_notes, text))++ == 0)
        (network->file->basis == CLR_HEADS_BY_LABEL ? clr_progress_note
                                                    : clr_progress_warn)(&session->progress, text);
}

/* The file is read once for each model, scenario and dataset. */
void clr_plan_weights(clr_context *scope, clr_session *session, clr_run *run)
{
    const clr_value *model = clr_value_get(run->settings, "model");
    if (!clr_value_get(model, "weights"))
        return;
    clr_hash use = clr_hash_text(clr_hash_text(run->data->checksum, clr_to_json(scope, model, true)),
                                 clr_to_json(scope, clr_value_get(run->settings, "scenario"), true));
    int number = *clr_number_for(&session->weights_numbers, use.hex);
    if (!number) {
        const clr_network *network =
            clr_network_for(scope, session->registry, run->settings, clr_run_stream(scope, run));
        const clr_weights_source *file = network->file;
        clr_load_weights(scope, network, CLR_NEW(scope, float, network->all.size));
        announce(scope, session, network, run->data);
        CLR_RESERVE(session->context, session->weights, session->weights_capacity,
                    session->weights_count + 1);
        session->weights[session->weights_count] =
            (clr_planned_weights){file->hash, file->metadata != NULL, file->basis == CLR_HEADS_UNKNOWN};
        number = *clr_number_for(&session->weights_numbers, use.hex) = ++session->weights_count;
    }
    run->weights = session->weights[number - 1];
}

static clr_hash hash_of_file(clr_context *context, const char *path)
{
    clr_context *scope = clr_context_child(context);
    const void *bytes = NULL;
    size_t size = 0;
    clr_hash hash = {""};
    if (clr_map_file(scope, path, &bytes, &size) == 0)
        hash = clr_hash_bytes(hash, bytes, size);
    clr_context_free(scope);
    return hash;
}

void clr_require_planned_weights(clr_context *context, const clr_run *run, const clr_hash *found)
{
    const clr_value *path = clr_value_get(clr_value_get(run->settings, "model"), "weights");
    if (path && strcmp((found ? *found : hash_of_file(context, path->text)).hex, run->weights.hash.hex) != 0)
        clr_fail_as_changed(context, path->text);
}
