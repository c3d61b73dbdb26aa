// Walks a network's nodes through their lowerings, and connects the segment to what lies before and after it.
#include "base/interrupt.h"
#include "compiler/compiler.h"
#include "compiler/lower/lower.h"

static Lowering *const lowerings[OPERATOR_COUNT] = {
#define OPERATOR(name, fewest_inputs, most_inputs, most_outputs, lowering) lower_##lowering,
#include "graph/operators.def"
#undef OPERATOR
};

static Port *add_port(Compiler *compiler, PortKind kind, int index, anl_dtype dtype, const anl_shape *shape) {
    Segment *segment = compiler->segment;
    segment->ports =
        allocated(compiler, region_grow(&segment->region, segment->ports, (size_t)segment->port_count, sizeof(Port)));
    Port *port = &segment->ports[segment->port_count++];
    *port = (Port){.kind = kind, .index = index, .fact = {.dtype = dtype, .shape = *shape}, .binding = NO_BINDING};
    return port;
}

static View bind_port(Compiler *compiler, Port *port) {
    int index = storage_add(compiler, BUFFER_BOUND, port->fact.dtype, &port->fact.shape);
    Buffer *buffer = &compiler->storages[index]->buffer;
    buffer->binding = port->binding = compiler->segment->plan.binding_count++;
    buffer->is_output = port->kind != PORT_ENTRY;
    return view_dense(index, &port->fact.shape);
}

static const Tensor *enter_constant(Compiler *compiler, const Fact *fact) {
    budget_grant_constant(&compiler->budget, fact_bytes(fact));
    const Tensor *constant = emit_constant(compiler, fact->dtype, fact->shape, fact->data);
    Storage *storage = compiler->storages[constant->buffer];
    storage->buffer.identity = fact->identity;
    storage->has_identity = true;
    return constant;
}

static const Tensor *enter_value(Compiler *compiler, int value) {
    const Fact *fact = &compiler->request->facts[value];
    if (shape_count(&fact->shape) == 0) return emit_empty(compiler, fact->dtype, fact->shape);
    if (fact->data) return enter_constant(compiler, fact);
    View view = bind_port(compiler, add_port(compiler, PORT_ENTRY, value, fact->dtype, &fact->shape));
    const Tensor *entry = tensor_from_view(compiler, fact->dtype, &view);
    return fact->dtype == working_dtype(fact->dtype) ? entry : emit_copy(compiler, entry, fact->shape);
}

// Tensors are kept in pages, since a segment may touch only a few of a large network's values.
enum { PAGE_LENGTH = 256 };

// The network being lowered, or a branch that is being lowered in place of its If.
typedef struct Scope {
    const Network *network;
    const Tensor ***pages;
} Scope;

static Scope *scope_create(Compiler *compiler, const Network *network) {
    Scope *scope = SCRATCH(compiler, Scope, 1);
    *scope = (Scope){network, SCRATCH(compiler, const Tensor **, network->value_count / PAGE_LENGTH + 1)};
    return scope;
}

// It holds NULL until the value has been used or made.
static const Tensor **scope_slot(Compiler *compiler, const Scope *scope, int index) {
    const Tensor ***page = &scope->pages[index / PAGE_LENGTH];
    if (!*page) *page = SCRATCH(compiler, const Tensor *, smaller(PAGE_LENGTH, scope->network->value_count));
    return &(*page)[index % PAGE_LENGTH];
}

static const Tensor *scope_tensor(Compiler *compiler, const Scope *scope, int index) {
    if (index == NO_VALUE) return NULL;
    const Value *value = &scope->network->values[index];
    const Tensor **slot = scope_slot(compiler, scope, index);
    if (*slot) return *slot;
    if (!value->data) return *slot = enter_value(compiler, index);
    Fact fact = constant_fact(value);
    return *slot = enter_constant(compiler, &fact);
}

// A node's captures follow its inputs.
static void lower_node(Compiler *compiler, const Scope *scope, const Node *node) {
    compiler->node = node;
    compiler->origin = node->name;
    if (interrupt_poll() != ANL_OK) abandon(compiler, ANL_ERROR_INTERRUPTED);
    budget_grant_node(&compiler->budget, node);
    const Tensor **inputs = SCRATCH(compiler, const Tensor *, node->input_count + node->capture_count);
    const Tensor **outputs = SCRATCH(compiler, const Tensor *, node->output_count);
    for (int i = 0; i < node->input_count; i++) inputs[i] = scope_tensor(compiler, scope, node->inputs[i]);
    for (int i = 0; i < node->capture_count; i++)
        inputs[node->input_count + i] = scope_tensor(compiler, scope, node->captures[i]);
    lowerings[node->operator->id](&(Call){compiler, node, inputs, outputs});
    for (int i = 0; i < node->output_count; i++) {
        if (node->outputs[i] == NO_VALUE) continue;
        if (!outputs[i]) refuse(compiler, "its output %d is not supported", i);
        *scope_slot(compiler, scope, node->outputs[i]) = outputs[i];
    }
}

// Exporters test shapes with If, so its condition is often constant, and the branch can simply stand in for it.
void lower_control(const Call *call) {
    Compiler *compiler = call->compiler;
    const Node *node = call->node;
    if (node->operator->id != OPERATOR_If || !tensor_is_constant(compiler, call->inputs[0]) ||
        shape_count(&call->inputs[0]->shape) != 1) {
        longjmp(compiler->escape, JUMP_PAUSED); // the runtime takes the outermost node
    }
    const Network *branch =
        node_body(node, known_reals(compiler, call->inputs[0])[0] != 0 ? "then_branch" : "else_branch");
    if (!branch || branch->input_count != node->capture_count || branch->output_count != node->output_count)
        reject(compiler, "its branches are missing, or have the wrong inputs or outputs");
    const Scope *scope = scope_create(compiler, branch);
    for (int i = 0; i < branch->input_count; i++)
        *scope_slot(compiler, scope, branch->inputs[i]) = call->inputs[node->input_count + i];
    for (int i = 0; i < branch->node_count; i++) lower_node(compiler, scope, &branch->nodes[i]);
    compiler->node = node;
    for (int i = 0; i < branch->output_count; i++) call->outputs[i] = scope_tensor(compiler, scope, branch->outputs[i]);
}

void pass_lower(Compiler *compiler) {
    const Network *network = compiler->request->network;
    compiler->scope = scope_create(compiler, network);
    int *next = &compiler->segment->next_node;
    for (*next = compiler->request->first_node; *next < network->node_count; ++*next)
        lower_node(compiler, compiler->scope, &network->nodes[*next]);
}

static void send_to_port(Compiler *compiler, PortKind kind, int index, const Tensor *tensor) {
    Port *port = add_port(compiler, kind, index, tensor->dtype, &tensor->shape);
    if (shape_count(&tensor->shape) == 0) return;
    View source = tensor_view(tensor), destination = bind_port(compiler, port);
    Step copy = step_copying(compiler, &source, &destination);
    emit_step(compiler, &copy);
}

// What was folded stays known, so that shapes worked out here need not be asked for again.
static void send_known(Compiler *compiler, int value, const Tensor *tensor) {
    Fact *fact = &add_port(compiler, PORT_EXIT, value, tensor->dtype, &tensor->shape)->fact;
    fact->data = constant_elements(compiler, tensor, &compiler->segment->region);
    fact->identity = content_identity(fact->dtype, fact->data, shape_count(&fact->shape));
}

static void connect_exit(Compiler *compiler, int value) {
    const Tensor *tensor = scope_tensor(compiler, compiler->scope, value);
    // A large broadcast, such as ConstantOfShape's, is cheaper to fill in on the device.
    bool stays_known = tensor_is_constant(compiler, tensor) &&
                       shape_count(&tensor->shape) <= compiler->storages[tensor->buffer]->buffer.count + FOLDED_GROWTH;
    if (stays_known)
        send_known(compiler, value, tensor);
    else
        send_to_port(compiler, PORT_EXIT, value, tensor);
}

static void connect_exits(Compiler *compiler) {
    const Network *network = compiler->request->network;
    int next = compiler->segment->next_node;
    for (const Node *node = network->nodes + compiler->request->first_node; node < network->nodes + next; node++)
        for (const int *value = node->outputs; value < node->outputs + node->output_count; value++)
            if (*value != NO_VALUE && network->values[*value].last_reader >= next) connect_exit(compiler, *value);
}

static void connect_outputs(Compiler *compiler) {
    const Network *network = compiler->request->network;
    // Entries first, so that the outputs are the last ports.
    for (int i = 0; i < network->output_count; i++) scope_tensor(compiler, compiler->scope, network->outputs[i]);
    for (int i = 0; i < network->output_count; i++)
        send_to_port(compiler, PORT_OUTPUT, i, scope_tensor(compiler, compiler->scope, network->outputs[i]));
}

void pass_connect_ports(Compiler *compiler) {
    compiler->origin = "";
    if (compiler->segment->next_node == compiler->request->network->node_count) {
        connect_outputs(compiler);
        return;
    }
    connect_exits(compiler);
    compiler->segment->next_waits = compiler->question != NULL;
    if (compiler->question) send_to_port(compiler, PORT_QUESTION, 0, compiler->question);
}
