#include "run/session.h"

#include "config/sections.h"

bool clr_session_begin(clr_session *session)
{
    *session = (clr_session){.context = clr_context_new(), .registry = &session->modules.registry};
    session->modules = (clr_modules){.context = session->context, .registry = clr_built_ins};
    session->data = (clr_held_data){.context = session->context, .numbers = {session->context}};
    session->weights_numbers = session->weights_notes = (clr_lookup){.context = session->context};
    return session->context;
}

/* An op of a typical network is too short to share among more. */
int clr_default_threads(int cores)
{
    return CLR_MAX(1, CLR_MIN(cores, 8));
}
