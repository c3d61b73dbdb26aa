// A session: a model's shapes, bindings, carried state and prepared plans, for one thread at a time.
#pragma once

#include "runtime/model.h"
#include "runtime/profile.h"
#include "runtime/runner.h"

typedef struct SessionOutput {
    anl_tensor *bound, *own;
    anl_tensor *written; // one of the two, once a run has chosen
} SessionOutput;

// Inputs and outputs are numbered as the network's, so carried state comes last.
struct anl_session {
    anl_model *model;
    Engine engine;
    Runner *runner;
    Argument *arguments; // the shape's rank is ANL_UNKNOWN until it is set
    anl_tensor **inputs;
    SessionOutput *outputs;
    bool submitted, overflowed;
    Profile profile;
};

// Fails unless the session exists and has no run in flight.
anl_status session_require_idle(const anl_session *session);
anl_status session_prepare(anl_session *session, Prepared **first);
// A whole run that leaves the carried state as it was, until session_commit_state.
anl_status session_rehearse(anl_session *session);
void session_commit_state(anl_session *session);
