// If, Loop and Scan. The host steers, each body runs on the device, and what a body returns comes to host memory.
#include "base/dtype.h"
#include "base/error.h"
#include "runtime/runner.h"

#include <inttypes.h>
#include <string.h>

// For all the loops of one run together, so that no model runs for ever.
enum { ITERATION_LIMIT = 1 << 20 };

// The calls of one body.
typedef struct Calls {
    Runner *runner, *body;
    Region *region; // the runner's, which lasts for its run
    Argument *inputs, *outputs;
    Region generations[2]; // the outputs of the last two calls: one's are the next one's inputs
    int64_t count;
} Calls;

// What a body returned for one output, call after call.
typedef struct Stack {
    Fact element;
    char *bytes;
} Stack;

static Argument value_of(const Runner *runner, int value) {
    return (Argument){runner->facts[value], runner->places[value]};
}

static void set_output(Runner *runner, const Node *node, int index, const Argument *result) {
    if (index >= node->output_count || node->outputs[index] == NO_VALUE) return;
    runner->facts[node->outputs[index]] = result->fact;
    runner->places[node->outputs[index]] = result->binding;
}

static anl_status allocate_on_host(Region *region, anl_dtype dtype, const anl_shape *shape, Argument *result) {
    if (!shape_is_valid(shape))
        return FAIL(ANL_ERROR_UNSUPPORTED, "an output would have the shape %s", shape_text(shape).text);
    *result = (Argument){.fact = {.dtype = dtype, .shape = *shape}};
    result->binding.host = region_allocate(region, (size_t)fact_bytes(&result->fact), 1);
    return result->binding.host ? ANL_OK : FAIL_OUT_OF_MEMORY();
}

static anl_status copy_to_host(Region *region, Argument source, Argument *copy) {
    TRY(allocate_on_host(region, source.fact.dtype, &source.fact.shape, copy));
    size_t bytes = (size_t)fact_bytes(&source.fact);
    if (bytes == 0) return ANL_OK;
    Memory *memory = source.fact.data ? NULL : source.binding.memory;
    void *elements = source.fact.data ? (void *)source.fact.data : source.binding.host;
    if (memory) TRY(memory->device->backend->memory_map(memory, ANL_READ, &elements));
    memcpy(copy->binding.host, elements, bytes);
    return memory ? memory->device->backend->memory_unmap(memory, ANL_READ) : ANL_OK;
}

static anl_status read_scalar(Region *region, Argument argument, int64_t *value) {
    if (shape_count(&argument.fact.shape) != 1)
        return FAIL(ANL_ERROR_MODEL, "a condition or count has the shape %s", shape_text(&argument.fact.shape).text);
    TRY(copy_to_host(region, argument, &argument));
    *value = element_get_integer(argument.binding.host, argument.fact.dtype, 0);
    return ANL_OK;
}

static anl_status find_body(Runner *runner, const Node *node, const Network *network, Runner **body) {
    Runner **link = &runner->bodies[node - runner->network->nodes];
    while (*link && (*link)->network != network) link = &(*link)->sibling;
    if (!*link) TRY(runner_create(runner->cache.engine, network, link));
    *body = *link;
    return ANL_OK;
}

static anl_status calls_begin(Calls *calls, const Node *node, const char *name, int input_count, int fewest_outputs) {
    const Network *body = node_body(node, name);
    if (!body || body->input_count != input_count + node->capture_count || body->output_count < fewest_outputs)
        return FAIL(ANL_ERROR_MODEL, "its %s is missing, or has the wrong number of inputs or outputs", name);
    TRY(find_body(calls->runner, node, body, &calls->body));
    calls->inputs = region_allocate(calls->region, (size_t)body->input_count, sizeof(Argument));
    calls->outputs = region_allocate(calls->region, (size_t)body->output_count, sizeof(Argument));
    if (!calls->inputs || !calls->outputs) return FAIL_OUT_OF_MEMORY();
    for (int i = 0; i < node->capture_count; i++)
        calls->inputs[input_count + i] = value_of(calls->runner, node->captures[i]);
    return ANL_OK;
}

static Region *current_generation(Calls *calls) {
    return &calls->generations[calls->count % 2];
}

static anl_status place_on_host(void *context, int index, const Fact *fact, Binding *binding) {
    Calls *calls = context;
    TRY(allocate_on_host(current_generation(calls), fact->dtype, &fact->shape, &calls->outputs[index]));
    *binding = calls->outputs[index].binding;
    return ANL_OK;
}

static anl_status call_body(Calls *calls) {
    if (++calls->runner->cache.engine->iterations > ITERATION_LIMIT)
        return FAIL(ANL_ERROR_UNSUPPORTED, "the model's loops take over %d iterations", ITERATION_LIMIT);
    calls->count++;
    region_free(current_generation(calls));
    TRY(runner_submit(calls->body, calls->inputs, place_on_host, calls));
    return runner_wait(calls->body);
}

static anl_status keep_outputs(Calls *calls, const Node *node, const Argument *results, int count) {
    for (int i = 0; i < count; i++) {
        Argument kept;
        TRY(copy_to_host(calls->region, results[i], &kept));
        set_output(calls->runner, node, i, &kept);
    }
    return ANL_OK;
}

static anl_status run_if(Calls *calls, const Node *node) {
    int64_t condition;
    TRY(read_scalar(calls->region, value_of(calls->runner, node->inputs[0]), &condition));
    TRY(calls_begin(calls, node, condition ? "then_branch" : "else_branch", 0, node->output_count));
    TRY(call_body(calls));
    return keep_outputs(calls, node, calls->outputs, node->output_count);
}

// One stack for each of the body's outputs from `first` on. With no call at all, the declared shape has to do.
static anl_status stacks_create(Calls *calls, int first, Stack **stacks) {
    const Network *body = calls->body->network;
    *stacks = region_allocate(calls->region, (size_t)body->output_count, sizeof(Stack));
    if (!*stacks) return FAIL_OUT_OF_MEMORY();
    for (int i = first; i < body->output_count; i++) {
        const anl_tensor_info *declared = &body->values[body->outputs[i]].info;
        Fact *element = &(*stacks)[i].element;
        element->dtype = declared->dtype ? declared->dtype : ANL_FLOAT32;
        if (shape_is_valid(&declared->shape)) element->shape = declared->shape;
    }
    return ANL_OK;
}

static anl_status stacks_push(Calls *calls, Stack *stacks, int first) {
    for (int i = first; i < calls->body->network->output_count; i++) {
        const Argument *output = &calls->outputs[i];
        Stack *stack = &stacks[i];
        if (calls->count == 1) stack->element = output->fact;
        if (stack->element.dtype != output->fact.dtype || !shape_equal(&stack->element.shape, &output->fact.shape))
            return FAIL(ANL_ERROR_MODEL, "a scanned output changes its shape or type between iterations");
        size_t bytes = (size_t)fact_bytes(&output->fact), stored = (size_t)calls->count - 1;
        stack->bytes = region_grow(calls->region, stack->bytes, stored, bytes);
        if (!stack->bytes) return FAIL_OUT_OF_MEMORY();
        memcpy(stack->bytes + stored * bytes, output->binding.host, bytes);
    }
    return ANL_OK;
}

// A tensor that is walked along one axis.
typedef struct Scanned {
    Argument whole;
    int axis;
    bool reversed;
} Scanned;

static void copy_slice(const Scanned *scanned, int64_t step, char *slice, bool into_whole) {
    const anl_shape *shape = &scanned->whole.fact.shape;
    if (shape_count(shape) == 0) return;
    int64_t length = shape->dims[scanned->axis], run = (int64_t)anl_dtype_size(scanned->whole.fact.dtype);
    for (int axis = scanned->axis + 1; axis < shape->rank; axis++) run *= shape->dims[axis];
    char *whole = (char *)scanned->whole.binding.host + (scanned->reversed ? length - 1 - step : step) * run;
    for (int64_t i = 0; i < fact_bytes(&scanned->whole.fact) / (length * run); i++) {
        char *inside = whole + i * length * run, *outside = slice + i * run;
        memcpy(into_whole ? inside : outside, into_whole ? outside : inside, (size_t)run);
    }
}

static int64_t listed_integer(const Node *node, const char *name, int index) {
    const anl_attribute *list = node_attribute(node, name);
    return list && list->type == ANL_ATTRIBUTE_INTS && (size_t)index < list->count ? list->integers[index] : 0;
}

static anl_status choose_walk(const Node *node, const char *axes, const char *directions, int index, int rank,
                              Scanned *scanned) {
    int64_t axis = listed_integer(node, axes, index);
    if (axis < -rank || axis >= rank)
        return FAIL(ANL_ERROR_MODEL, "axis %" PRId64 " is out of range for rank %d", axis, rank);
    scanned->axis = (int)(axis < 0 ? axis + rank : axis);
    scanned->reversed = listed_integer(node, directions, index) != 0;
    return ANL_OK;
}

// The stacks become the node's outputs after its `carried` ones.
static anl_status stacks_finish(Calls *calls, const Node *node, const Stack *stacks, int carried) {
    for (int i = 0; carried + i < node->output_count; i++) {
        anl_shape shape = stacks[i].element.shape;
        Scanned scanned;
        if (shape.rank == ANL_MAX_RANK)
            return FAIL(ANL_ERROR_UNSUPPORTED, "an output would have over %d dimensions", ANL_MAX_RANK);
        TRY(choose_walk(node, "scan_output_axes", "scan_output_directions", i, ++shape.rank, &scanned));
        for (int axis = shape.rank - 1; axis > scanned.axis; axis--) shape.dims[axis] = shape.dims[axis - 1];
        shape.dims[scanned.axis] = calls->count;
        TRY(allocate_on_host(calls->region, stacks[i].element.dtype, &shape, &scanned.whole));
        for (int64_t step = 0; step < calls->count; step++)
            copy_slice(&scanned, step, stacks[i].bytes + step * fact_bytes(&stacks[i].element), true);
        set_output(calls->runner, node, carried + i, &scanned.whole);
    }
    return ANL_OK;
}

static anl_status take_node_inputs(const Calls *calls, const Node *node, int first) {
    for (int i = first; i < node->input_count; i++) {
        if (node->inputs[i] == NO_VALUE) return FAIL(ANL_ERROR_MODEL, "its input %d is missing", i);
        calls->inputs[i] = value_of(calls->runner, node->inputs[i]);
    }
    return ANL_OK;
}

// Inputs: count, condition, carried. The body takes iteration, condition, carried, and gives condition, carried,
// scanned.
static anl_status run_loop(Calls *calls, const Node *node) {
    int carried = node->input_count > 2 ? node->input_count - 2 : 0;
    bool counted = node->input_count > 0 && node->inputs[0] != NO_VALUE;
    bool conditional = node->input_count > 1 && node->inputs[1] != NO_VALUE;
    int64_t limit = INT64_MAX, iteration = 0, going = 1;
    if (counted) TRY(read_scalar(calls->region, value_of(calls->runner, node->inputs[0]), &limit));
    if (conditional) TRY(read_scalar(calls->region, value_of(calls->runner, node->inputs[1]), &going));
    TRY(calls_begin(calls, node, "body", 2 + carried,
                    1 + (node->output_count > carried ? node->output_count : carried)));
    TRY(take_node_inputs(calls, node, 2));
    bool condition = true;
    calls->inputs[0] = (Argument){{.dtype = ANL_INT64}, {.host = &iteration}};
    calls->inputs[1] = (Argument){{.dtype = ANL_BOOL}, {.host = &condition}};
    Stack *stacks;
    TRY(stacks_create(calls, 1 + carried, &stacks));
    for (; iteration < limit && going; iteration++) {
        TRY(call_body(calls));
        if (conditional) TRY(read_scalar(current_generation(calls), calls->outputs[0], &going));
        memcpy(calls->inputs + 2, calls->outputs + 1, (size_t)carried * sizeof(Argument));
        TRY(stacks_push(calls, stacks, 1 + carried));
    }
    TRY(keep_outputs(calls, node, calls->inputs + 2, carried));
    return stacks_finish(calls, node, stacks + 1 + carried, carried);
}

// Replaces the body's input by room for one slice of it.
static anl_status begin_walk(Calls *calls, const Node *node, int index, Argument *input, Scanned *scanned) {
    anl_shape shape = input->fact.shape;
    TRY(choose_walk(node, "scan_input_axes", "scan_input_directions", index, shape.rank--, scanned));
    TRY(copy_to_host(calls->region, *input, &scanned->whole));
    for (int axis = scanned->axis; axis < shape.rank; axis++) shape.dims[axis] = shape.dims[axis + 1];
    return allocate_on_host(calls->region, input->fact.dtype, &shape, input);
}

// The node and its body both take carried then scanned inputs, and give carried then scanned outputs.
static anl_status run_scan(Calls *calls, const Node *node) {
    if (node->opset < 9) return FAIL(ANL_ERROR_UNSUPPORTED, "Scan of opset 8, with its batch axis, is not supported");
    const anl_attribute *count = node_attribute(node, "num_scan_inputs");
    if (!count || count->type != ANL_ATTRIBUTE_INT || count->integer < 1 || count->integer > node->input_count)
        return FAIL(ANL_ERROR_MODEL, "num_scan_inputs is missing or out of range");
    int walked = (int)count->integer, carried = node->input_count - walked;
    TRY(calls_begin(calls, node, "body", node->input_count,
                    node->output_count > carried ? node->output_count : carried));
    TRY(take_node_inputs(calls, node, 0));
    Scanned *walks = region_allocate(calls->region, (size_t)walked, sizeof(Scanned));
    if (!walks) return FAIL_OUT_OF_MEMORY();
    int64_t length = 0;
    for (int i = 0; i < walked; i++) {
        TRY(begin_walk(calls, node, i, &calls->inputs[carried + i], &walks[i]));
        int64_t own_length = walks[i].whole.fact.shape.dims[walks[i].axis];
        if (i > 0 && own_length != length) return FAIL(ANL_ERROR_MODEL, "its scanned inputs differ in length");
        length = own_length;
    }
    Stack *stacks;
    TRY(stacks_create(calls, carried, &stacks));
    for (int64_t step = 0; step < length; step++) {
        for (int i = 0; i < walked; i++) copy_slice(&walks[i], step, calls->inputs[carried + i].binding.host, false);
        TRY(call_body(calls));
        memcpy(calls->inputs, calls->outputs, (size_t)carried * sizeof(Argument));
        TRY(stacks_push(calls, stacks, carried));
    }
    TRY(keep_outputs(calls, node, calls->inputs, carried));
    return stacks_finish(calls, node, stacks + carried, carried);
}

anl_status runner_run_control(Runner *runner, const Node *node) {
    Calls calls = {.runner = runner, .region = &runner->results};
    OperatorId id = node->operator->id;
    anl_status status = (id == OPERATOR_If ? run_if : id == OPERATOR_Loop ? run_loop : run_scan)(&calls, node);
    region_free(&calls.generations[0]);
    region_free(&calls.generations[1]);
    return status;
}
