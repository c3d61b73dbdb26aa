// A session: a model's shapes, bindings, carried state and prepared plans, for one thread at a time.
#pragma once

#include "runtime/claims.h"
#include "runtime/model.h"
#include "runtime/profile.h"
#include "runtime/runner.h"

typedef struct SessionOutput {
    anl_tensor *bound, *own;
    int64_t own_capacity; // in bytes: its memory serves smaller shapes too
    anl_tensor *written;  // one of the two, once a run has chosen
    bool is_overlapped;   // by an input or another bound output, as this run began
} SessionOutput;

// Inputs and outputs are numbered as the network's, so carried state comes last.
struct anl_session {
    References references;
    anl_model *model;
    Engine engine;
    Runner *runner;
    Argument *arguments; // the shape's rank is ANL_UNKNOWN until it is set
    anl_tensor **inputs;
    SessionOutput *outputs;
    Claim *claims; // room for all inputs and outputs
    bool shapes_are_prepared, submitted, overflowed;
    int unattended_count;  // of its anl_run objects
    size_t borrowed_count; // of the bound tensors, inputs first
    Profile profile;
};

// Fails unless the session exists and has no run in flight.
anl_status session_require_idle(const anl_session *session);
anl_status session_prepare(anl_session *session, Prepared **first);
// A whole run that leaves the carried state as it was, until session_commit_state.
anl_status session_rehearse(anl_session *session);
void session_commit_state(anl_session *session);

// The two halves of waiting for a submitted run. Between them its bindings still hold.
anl_status session_await(anl_session *session);
anl_status session_conclude(anl_session *session, anl_status status);

// Checks the bindings and places the outputs, for a run that the caller will start. See runner_connect.
anl_status session_connect(anl_session *session, Prepared **only);
// After an overflow the session leaves FP16 for good.
void session_leave_half(anl_session *session);
