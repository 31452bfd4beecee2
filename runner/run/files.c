#include "run/files.h"

#include "config/implied.h"
#include "config/writer.h"
#include "models/checkpoints/location.h"
#include "run/plan.h"
#include "stack.h"
#include "weights_files.h"

#include <fcntl.h>
#include <string.h>
#include <unistd.h>

static void announce(clr_context *scope, clr_session *session, const clr_network *network,
                     const clr_dataset *data)
{
    const char *text =
        clr_format(scope, "%s: %s", network->weights_file, clr_weights_file_use(scope, network, data));
    if ((*clr_number_for(&session->weights_notes, text))++ == 0)
        (network->file->basis == CLR_HEADS_BY_LABEL ? clr_progress_note
                                                    : clr_progress_warn)(&session->progress, text);
}

static void announce_defaults(clr_context *scope, clr_session *session, const clr_value *settings)
{
    const clr_value *stack = clr_value_get(settings, "strategy");
    for (int i = 0; i < clr_stack_size(stack); i++) {
        const clr_strategy *strategy = clr_strategy_of(session->registry, clr_stack_member(stack, i));
        const clr_value *taken = clr_defaults_taken(scope, strategy, clr_stack_member(stack, i), settings);
        if (!taken)
            continue;
        const char *text = clr_format(scope, "%s takes its own defaults for a pre-trained network: %s",
                                      strategy->component.name, clr_to_label(scope, taken));
        if ((*clr_number_for(&session->weights_notes, text))++ == 0)
            clr_progress_note(&session->progress, text);
    }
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
    announce_defaults(scope, session, run->settings);
    if (!number) {
        clr_fetch_weights(scope, clr_value_get(model, "weights"), clr_session_access(session));
        const clr_network *network =
            clr_network_for(scope, session->registry, run->settings, clr_run_stream(scope, run));
        const clr_weights_source *file = network->file;
        clr_load_weights(scope, network, NULL);
        announce(scope, session, network, run->data);
        CLR_RESERVE(session->context, session->weights, session->weights_capacity,
                    session->weights_count + 1);
        session->weights[session->weights_count] =
            (clr_planned_weights){file->hash, file->metadata != NULL, file->basis == CLR_HEADS_UNKNOWN};
        number = *clr_number_for(&session->weights_numbers, use.hex) = ++session->weights_count;
    }
    run->weights = session->weights[number - 1];
}

static clr_hash hash_of_file(clr_context *context, const char *weights)
{
    const char *path =
        clr_is_checkpoint(weights) ? clr_checkpoint_file(context, weights, CLR_WEIGHTS_FILE) : weights;
    int file = path ? open(path, O_RDONLY | O_CLOEXEC) : -1;
    if (file < 0)
        return (clr_hash){""};
    clr_hash hash = clr_hash_file(file);
    close(file);
    return hash;
}

void clr_require_planned_weights(clr_context *context, const clr_run *run, const clr_hash *found)
{
    const clr_value *path = clr_value_get(clr_value_get(run->settings, "model"), "weights");
    if (path && strcmp((found ? *found : hash_of_file(context, path->text)).hex, run->weights.hash.hex) != 0)
        clr_fail_as_changed(context, path->text);
}
