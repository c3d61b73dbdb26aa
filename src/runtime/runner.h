// Runs one network, segment by segment.
#pragma once

#include "runtime/plan_cache.h"

// A value at run time: what is known of it, and where its elements are if that does not include them.
typedef struct Argument {
    Fact fact;
    Binding binding;
} Argument;

// Gives the place for an output, once its type and shape are known.
typedef anl_status OutputPlacer(void *context, int index, const Fact *fact, Binding *binding);

typedef struct Runner {
    const Network *network;
    PlanCache cache;
    Fact *facts; // for each value
    Binding *places;
    Region results;         // what the host made during this run
    Prepared *in_flight;    // the last segment, between submit and wait
    struct Runner **bodies; // for each If, Loop or Scan node, once it has run
    struct Runner *sibling; // the other branch of the same If
} Runner;

anl_status runner_create(Engine *engine, const Network *network, Runner **runner);
void runner_destroy(Runner *runner);

// Drops every compiled segment that no unattended run holds.
void runner_forget(Runner *runner);

// The first segment for inputs of these types and shapes; their bindings may be missing.
anl_status runner_prepare(Runner *runner, const Argument *inputs, Prepared **first);

// Runs all but the last segment, and starts that one.
anl_status runner_submit(Runner *runner, const Argument *inputs, OutputPlacer *place, void *context);
anl_status runner_wait(Runner *runner);

// Binds the network's only segment, and leaves running it to the caller. Fails, saying why, if there are several.
anl_status runner_connect(Runner *runner, const Argument *inputs, OutputPlacer *place, void *context, Prepared **only);
// The failure that a run's Fault bits stand for, if any.
anl_status faults_explain(unsigned faults);

// Runs an If, Loop or Scan node, and sets the values that it makes.
anl_status runner_run_control(Runner *runner, const Node *node);
