// Runs one network, segment by segment.
//
// A segment's key in the plan cache sums up all that led to it: the precision, the inputs' shapes, the replies to
// earlier segments' questions, and the shapes that control nodes made. So the cache holds a tree of segments, and a run
// takes one path.
#include "runtime/runner.h"

#include "base/error.h"
#include "base/interrupt.h"
#include "runtime/profile.h"

anl_status runner_create(Engine *engine, const Network *network, Runner **runner) {
    Runner *created = *runner = ALLOCATE(Runner, 1);
    if (!created) return FAIL_OUT_OF_MEMORY();
    created->network = network;
    created->cache.engine = engine;
    created->facts = ALLOCATE(Fact, (size_t)network->value_count);
    created->places = ALLOCATE(Binding, (size_t)network->value_count);
    created->bodies = ALLOCATE(Runner *, (size_t)network->node_count);
    if (!created->facts || !created->places || !created->bodies) {
        runner_destroy(created);
        *runner = NULL;
        return FAIL_OUT_OF_MEMORY();
    }
    for (int i = 0; i < network->value_count; i++)
        if (network->values[i].data) created->facts[i] = constant_fact(&network->values[i]);
    return ANL_OK;
}

void runner_forget(Runner *runner) {
    for (int i = 0; runner->bodies && i < runner->network->node_count; i++) {
        runner_destroy(runner->bodies[i]);
        runner->bodies[i] = NULL;
    }
    plan_cache_clear(&runner->cache);
}

void runner_destroy(Runner *runner) {
    if (!runner) return;
    runner_destroy(runner->sibling);
    runner_forget(runner);
    region_free(&runner->results);
    memory_free(runner->facts);
    memory_free(runner->places);
    memory_free((void *)runner->bodies);
    memory_free(runner);
}

static Digest key_with_fact(Digest key, const Fact *fact) {
    int64_t words[4 + ANL_MAX_RANK] = {fact->dtype, fact->shape.rank, (int64_t)fact->identity.low,
                                       (int64_t)fact->identity.high};
    for (int axis = 0; axis < fact->shape.rank; axis++) words[4 + axis] = fact->shape.dims[axis];
    return digest_extend(key, words, sizeof words);
}

static Digest take_inputs(Runner *runner, const Argument *inputs) {
    Digest key = {runner->cache.engine->target.half_policy};
    for (int i = 0; i < runner->network->input_count; i++) {
        runner->facts[runner->network->inputs[i]] = inputs[i].fact;
        runner->places[runner->network->inputs[i]] = inputs[i].binding;
        key = key_with_fact(key, &inputs[i].fact);
    }
    return key;
}

anl_status runner_prepare(Runner *runner, const Argument *inputs, Prepared **first) {
    Digest key = take_inputs(runner, inputs);
    *first = runner->cache.used;
    if (*first && digest_equal((*first)->key, key)) return ANL_OK;
    plan_cache_begin_run(&runner->cache);
    return plan_cache_get(&runner->cache, key, &(SegmentRequest){.network = runner->network, .facts = runner->facts},
                          first);
}

static anl_status connect_ports(Runner *runner, Prepared *prepared, OutputPlacer *place, void *context) {
    const Segment *segment = &prepared->segment;
    for (const Port *port = segment->ports; port < segment->ports + segment->port_count; port++) {
        Binding unused = {0}, *binding = port->binding == NO_BINDING ? &unused : &prepared->bindings[port->binding];
        if (port->kind == PORT_ENTRY) *binding = runner->places[port->index];
        if (port->kind == PORT_OUTPUT) TRY(place(context, port->index, &port->fact, binding));
        if (port->kind == PORT_EXIT) {
            runner->facts[port->index] = port->fact;
            runner->places[port->index] = *binding;
        }
    }
    return ANL_OK;
}

anl_status runner_connect(Runner *runner, const Argument *inputs, OutputPlacer *place, void *context, Prepared **only) {
    TRY(runner_prepare(runner, inputs, only));
    if ((*only)->segment.next_node == runner->network->node_count) return connect_ports(runner, *only, place, context);
    const Node *node = &runner->network->nodes[(*only)->segment.next_node];
    return FAIL(ANL_ERROR_UNSUPPORTED, "node \"%s\" (%s) needs the host midway, so only anl_session_run can run it",
                node->name, node->operator->name);
}

anl_status faults_explain(unsigned faults) {
    if (faults & FAULT_OVERFLOW) return FAIL(ANL_ERROR_UNSUPPORTED, "a value is too large for FP16");
    return faults & FAULT_INDEX ? FAIL(ANL_ERROR_ARGUMENT, "an index of a gather or scatter is out of range") : ANL_OK;
}

static anl_status start_segment(Runner *runner, Prepared *prepared) {
    Engine *engine = runner->cache.engine;
    if (prepared->segment.plan.step_count == 0) return ANL_OK;
    if (engine->profile) return profile_segment(engine->profile, prepared);
    TRY(engine->device->backend->submit(prepared->executable, prepared->bindings));
    runner->in_flight = prepared;
    return ANL_OK;
}

anl_status runner_wait(Runner *runner) {
    Engine *engine = runner->cache.engine;
    Prepared *prepared = runner->in_flight;
    if (!prepared) return ANL_OK;
    runner->in_flight = NULL;
    unsigned faults = 0;
    TRY(engine->device->backend->wait(prepared->executable, &faults));
    if (faults & FAULT_OVERFLOW) engine->overflowed = true;
    return faults_explain(faults);
}

// The question is the segment's last port.
static anl_status take_answer(Runner *runner, const Prepared *prepared, SegmentRequest *request, Digest *key) {
    const Port *question = &prepared->segment.ports[prepared->segment.port_count - 1];
    if (prepared->segment.next_node != request->first_node) request->answer_count = 0;
    Fact *answers =
        region_grow(&runner->results, (Fact *)request->answers, (size_t)request->answer_count, sizeof(Fact));
    if (!answers) return FAIL_OUT_OF_MEMORY();
    Fact *answer = &answers[request->answer_count++];
    *answer = question->fact;
    answer->data = prepared->bindings[question->binding].host;
    request->answers = answers;
    request->first_node = prepared->segment.next_node;
    *key = digest_extend(*key, answer->data, (size_t)fact_bytes(answer));
    return ANL_OK;
}

static anl_status take_control(Runner *runner, const Prepared *prepared, SegmentRequest *request, Digest *key) {
    const Node *node = &runner->network->nodes[prepared->segment.next_node];
    anl_status status = runner_run_control(runner, node);
    if (status != ANL_OK) return FAIL_WITHIN(status, "node \"%s\" (%s)", node->name, node->operator->name);
    request->first_node = prepared->segment.next_node + 1;
    request->answer_count = 0;
    *key = digest_extend(*key, &request->first_node, sizeof request->first_node);
    for (int i = 0; i < node->output_count; i++)
        if (node->outputs[i] != NO_VALUE) *key = key_with_fact(*key, &runner->facts[node->outputs[i]]);
    return ANL_OK;
}

anl_status runner_submit(Runner *runner, const Argument *inputs, OutputPlacer *place, void *context) {
    region_free(&runner->results);
    plan_cache_begin_run(&runner->cache);
    Digest key = take_inputs(runner, inputs);
    SegmentRequest request = {.network = runner->network, .facts = runner->facts};
    for (;;) {
        Prepared *prepared;
        TRY(interrupt_poll());
        TRY(plan_cache_get(&runner->cache, key, &request, &prepared));
        TRY(connect_ports(runner, prepared, place, context));
        TRY(start_segment(runner, prepared));
        if (prepared->segment.next_node == runner->network->node_count) return ANL_OK;
        TRY(runner_wait(runner));
        TRY((prepared->segment.next_waits ? take_answer : take_control)(runner, prepared, &request, &key));
    }
}
