#include "run/session.h"

#include "config/sections.h"

bool clr_session_begin(clr_session *session)
{
    *session = (clr_session){.context = clr_context_new(), .registry = &session->modules.registry};
    session->modules =
        (clr_modules){.context = session->context, .registry = clr_built_ins, .progress = &session->progress};
    session->data = (clr_held_data){.context = session->context, .numbers.context = session->context};
    session->weights_numbers = session->weights_notes = (clr_lookup){.context = session->context};
    return session->context;
}

/* An op of a typical network is too short to share among more. */
int clr_default_threads(int cores)
{
    return CLR_MAX(1, CLR_MIN(cores, 8));
}

const clr_value *clr_standalone_settings(clr_context *context, const clr_run *run, const clr_value *settings)
{
    return run->modules->count > 0 ? settings : clr_without_marks(context, settings);
}
