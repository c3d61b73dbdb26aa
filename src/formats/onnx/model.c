// Reads an ONNX model into a graph, inlining its functions.
#include "formats/onnx/scan.h"
#include "formats/onnx/tensor.h"
#include "formats/protobuf.h"

#include <inttypes.h>
#include <string.h>

typedef struct OnnxReader {
    Reader *reader;
    const Onnx__Model *model;
    NameTable functions;
    NameTable packed_types; // of the constants that were widened to a byte
} OnnxReader;

// Where nodes are being read: in the model's graph, or in one call of a function.
typedef struct Frame {
    int opset; // 0 if none is imported
    const struct Frame *caller;
    const Onnx__Function *function;
    const Onnx__Node *call;
    const char *prefix; // keeps this call's tensors apart from all others
    NameTable parameters;
    const char **arguments;
} Frame;

static void read_graph(OnnxReader *onnx, const Frame *frame, const Onnx__Graph *source, anl_graph *graph);
static void read_node(OnnxReader *onnx, const Frame *frame, const Onnx__Node *source, anl_graph *graph);

static bool is_standard(const char *domain) {
    return !*domain || strcmp(domain, "ai.onnx") == 0;
}

static int standard_opset(Reader *reader, Onnx__Opset *const *imports, size_t count, int fallback) {
    reader_charge(reader, count);
    for (size_t i = 0; i < count; i++) {
        int64_t version = imports[i]->version;
        if (!is_standard(imports[i]->domain)) continue;
        if (version < 1) DAMAGED(reader, "%" PRId64 " is not an opset", version);
        if (version > OPSET_NEWEST)
            reader_fail(reader, ANL_ERROR_UNSUPPORTED,
                        "opset %" PRId64 " is newer than %d, the last that Anylane knows", version, OPSET_NEWEST);
        return (int)version;
    }
    return fallback;
}

static const char *tensor_name(OnnxReader *onnx, const Frame *frame, const char *name) {
    if (!frame->function || !*name) return name;
    int parameter = names_find(&frame->parameters, name);
    if (parameter == NOT_FOUND) return reader_format(onnx->reader, "%s%s", frame->prefix, name);
    reader_charge(onnx->reader, strlen(name) + strlen(frame->arguments[parameter]));
    return frame->arguments[parameter];
}

static const char **tensor_names(OnnxReader *onnx, const Frame *frame, char *const *names, size_t count) {
    const char **result = (const char **)reader_allocate(onnx->reader, count, sizeof(char *));
    for (size_t i = 0; i < count; i++) result[i] = tensor_name(onnx, frame, names[i]);
    return result;
}

// ---- Attributes ----

static const Onnx__Attribute *find_attribute(Reader *reader, Onnx__Attribute *const *attributes, size_t count,
                                             const char *name) {
    reader_charge(reader, count * (strlen(name) + 1));
    for (size_t i = 0; i < count; i++)
        if (strcmp(attributes[i]->name, name) == 0) return attributes[i];
    return NULL;
}

// Follows references out through the calls, and leaves `frame` where the value was written. NULL if none was given.
static const Onnx__Attribute *resolve_attribute(Reader *reader, const Frame **frame, const Onnx__Attribute *attribute) {
    const char *name = attribute->ref_attr_name;
    if (!*name) return attribute;
    const Frame *here = *frame, *outer = here->caller;
    if (!here->function)
        DAMAGED(reader, "attribute \"%s\" refers to a function's, outside any function", attribute->name);
    const Onnx__Attribute *given = find_attribute(reader, here->call->attribute, here->call->n_attribute, name);
    if (given && (given = resolve_attribute(reader, &outer, given))) {
        *frame = outer;
        return given;
    }
    return find_attribute(reader, here->function->attribute_proto, here->function->n_attribute_proto, name);
}

// The oldest files leave the type out.
static Onnx__Attribute__Kind attribute_kind(const Onnx__Attribute *attribute) {
    if (attribute->type != ONNX__ATTRIBUTE__KIND__UNDEFINED) return attribute->type;
    if (attribute->has_f) return ONNX__ATTRIBUTE__KIND__FLOAT;
    if (attribute->has_i) return ONNX__ATTRIBUTE__KIND__INT;
    if (attribute->s) return ONNX__ATTRIBUTE__KIND__STRING;
    if (attribute->t) return ONNX__ATTRIBUTE__KIND__TENSOR;
    if (attribute->g) return ONNX__ATTRIBUTE__KIND__GRAPH;
    if (attribute->n_floats) return ONNX__ATTRIBUTE__KIND__FLOATS;
    return attribute->n_strings ? ONNX__ATTRIBUTE__KIND__STRINGS : ONNX__ATTRIBUTE__KIND__INTS;
}

static bool holds_tensor(const Onnx__Attribute *attribute) {
    Onnx__Attribute__Kind kind = attribute_kind(attribute);
    return (kind == ONNX__ATTRIBUTE__KIND__TENSOR && attribute->t) ||
           (kind == ONNX__ATTRIBUTE__KIND__SPARSE_TENSOR && attribute->sparse_tensor);
}

static const Onnx__Tensor *dense_tensor(const Onnx__Attribute *attribute) {
    return attribute_kind(attribute) == ONNX__ATTRIBUTE__KIND__TENSOR ? attribute->t : NULL;
}

static anl_attribute read_attribute(OnnxReader *onnx, const Frame *frame, const char *name,
                                    const Onnx__Attribute *source, anl_graph *graph) {
    switch (attribute_kind(source)) {
    case ONNX__ATTRIBUTE__KIND__INT: return (anl_attribute){name, ANL_ATTRIBUTE_INT, .integer = source->i};
    case ONNX__ATTRIBUTE__KIND__FLOAT: return (anl_attribute){name, ANL_ATTRIBUTE_FLOAT, .real = source->f};
    case ONNX__ATTRIBUTE__KIND__STRING:
        return (anl_attribute){name, ANL_ATTRIBUTE_STRING, .string = source->s ? source->s : ""};
    case ONNX__ATTRIBUTE__KIND__INTS:
        return (anl_attribute){name, ANL_ATTRIBUTE_INTS, .count = source->n_ints, .integers = source->ints};
    case ONNX__ATTRIBUTE__KIND__FLOATS:
        return (anl_attribute){name, ANL_ATTRIBUTE_FLOATS, .count = source->n_floats, .reals = source->floats};
    case ONNX__ATTRIBUTE__KIND__STRINGS:
        return (anl_attribute){name, ANL_ATTRIBUTE_STRINGS, .count = source->n_strings,
                               .strings = (const char *const *)source->strings};
    case ONNX__ATTRIBUTE__KIND__GRAPH: {
        if (!source->g) DAMAGED(onnx->reader, "attribute \"%s\" has no graph", name);
        anl_graph *body;
        reader_check(onnx->reader, graph_create_body(graph, &body));
        read_graph(onnx, frame, source->g, body);
        return (anl_attribute){name, ANL_ATTRIBUTE_GRAPH, .graph = body};
    }
    default: DAMAGED(onnx->reader, "attribute \"%s\" has no value of a type that this operator takes", name);
    }
}

// ---- Nodes ----

static void declare_constant(OnnxReader *onnx, anl_graph *graph, const char *name, const Onnx__Tensor *dense,
                             const Onnx__SparseTensor *sparse) {
    Reader *reader = onnx->reader;
    reader_enter(reader, "tensor", name);
    Declaration constant = dense ? onnx_read_tensor(reader, dense) : onnx_read_sparse_tensor(reader, sparse);
    constant.info.name = name;
    reader_declare(reader, graph, ROLE_CONSTANT, &constant);
    if (dense && onnx_type_is_packed(dense->data_type))
        reader_set_name(reader, &onnx->packed_types, name, dense->data_type);
}

// Returns the name of the tensor's type if it is not supported.
static const char *read_tensor_attribute(Reader *reader, const Onnx__Attribute *source, anl_attribute *attribute) {
    const Onnx__Tensor *dense = dense_tensor(source);
    if (dense && onnx_type_is_packed(dense->data_type)) return onnx_type_name(reader, dense->data_type);
    Declaration tensor =
        dense ? onnx_read_tensor(reader, dense) : onnx_read_sparse_tensor(reader, source->sparse_tensor);
    attribute->type = ANL_ATTRIBUTE_TENSOR;
    attribute->tensor = tensor.info;
    attribute->tensor_data = tensor.data;
    return tensor.foreign_type;
}

// Widening keeps a constant's values but not its type, so only operators that ask nothing of the type may take one.
// QuantizeLinear saturates to its zero point's type, and is told it by the attribute that ONNX has for that.
// Returns the name of the type if the node cannot take it.
static const char *admit_packed_inputs(OnnxReader *onnx, const char *operator_name, anl_node *node,
                                       anl_attribute *attributes) {
    if (strcmp(operator_name, "DequantizeLinear") == 0 || strcmp(operator_name, "Cast") == 0) return NULL;
    for (size_t i = 0; i < node->input_count; i++) {
        int type = names_find(&onnx->packed_types, node->inputs[i]);
        if (type == NOT_FOUND) continue;
        if (i != 2 || strcmp(operator_name, "QuantizeLinear") != 0) return onnx_type_name(onnx->reader, type);
        size_t slot = 0;
        while (slot < node->attribute_count && strcmp(attributes[slot].name, "output_dtype") != 0) slot++;
        attributes[slot] = (anl_attribute){"output_dtype", ANL_ATTRIBUTE_INT, .integer = type};
        node->attribute_count += slot == node->attribute_count;
    }
    return NULL;
}

// Before opset 14, listing the statistics as outputs meant training. Unused outputs are lost in linking, so it is said
// here.
static bool is_training_normalization(const Onnx__Node *source, const anl_node *node) {
    return node->opset < 14 && node->output_count > 1 && *source->output[1] &&
           strcmp(source->op_type, "BatchNormalization") == 0;
}

static void add_standard_node(OnnxReader *onnx, const Frame *frame, const Onnx__Node *source, anl_node node,
                              anl_graph *graph) {
    Reader *reader = onnx->reader;
    if (!node.opset) DAMAGED(reader, "the model imports no opset");
    bool is_constant = strcmp(source->op_type, "Constant") == 0 && source->n_output == 1 && source->n_attribute == 1;
    anl_attribute *attributes = reader_allocate(reader, source->n_attribute + 2, sizeof *attributes);
    const char *foreign_type = NULL;
    for (size_t i = 0; i < source->n_attribute && !foreign_type; i++) {
        const Frame *origin = frame;
        const Onnx__Attribute *value = resolve_attribute(reader, &origin, source->attribute[i]);
        if (!value) continue;
        if (is_constant && holds_tensor(value)) {
            declare_constant(onnx, graph, node.outputs[0], dense_tensor(value), value->sparse_tensor);
            return;
        }
        anl_attribute *attribute = &attributes[node.attribute_count++];
        attribute->name = source->attribute[i]->name;
        if (holds_tensor(value))
            foreign_type = read_tensor_attribute(reader, value, attribute);
        else
            *attribute = read_attribute(onnx, origin, attribute->name, value, graph);
        reader_enter(reader, "node", node.name);
    }
    if (is_training_normalization(source, &node))
        attributes[node.attribute_count++] = (anl_attribute){"training_mode", ANL_ATTRIBUTE_INT, .integer = 1};
    node.attributes = attributes;
    if (!foreign_type) foreign_type = admit_packed_inputs(onnx, source->op_type, &node, attributes);
    if (foreign_type) {
        node.operator_name = reader_format(reader, "%s on type %s", node.operator_name, foreign_type);
        node.attribute_count = 0;
    }
    if (node.opset == 8 && strcmp(node.operator_name, "Scan") == 0)
        onnx_add_batched_scan(reader, graph, node, attributes);
    else
        reader_add_node(reader, graph, &node);
}

static void inline_call(OnnxReader *onnx, const Frame *caller, const Onnx__Node *call, const anl_node *node,
                        const Onnx__Function *function, anl_graph *graph) {
    Reader *reader = onnx->reader;
    for (const Frame *outer = caller; outer->function; outer = outer->caller)
        if (outer->function == function) DAMAGED(reader, "function \"%s\" calls itself", function->name);
    if (node->input_count > function->n_input || node->output_count > function->n_output)
        DAMAGED(reader, "it has more inputs or outputs than function \"%s\"", function->name);
    reader_begin_call(reader);
    Frame frame = {
        .opset = standard_opset(reader, function->opset_import, function->n_opset_import, caller->opset),
        .caller = caller,
        .function = function,
        .call = call,
        .prefix = reader_format(reader, "%s#%d/", function->name, reader->call_count),
        .arguments = (const char **)reader_allocate(reader, function->n_input, sizeof(char *)),
    };
    for (size_t i = 0; i < function->n_input; i++) {
        reader_set_name(reader, &frame.parameters, function->input[i], (int)i);
        frame.arguments[i] = i < node->input_count ? node->inputs[i] : "";
    }
    for (size_t i = 0; i < function->n_node; i++) read_node(onnx, &frame, function->node[i], graph);
    reader->nesting--;
    for (size_t i = 0; i < node->output_count; i++) {
        const char *result = tensor_name(onnx, &frame, function->output[i]);
        reader_add_node(reader, graph, &(anl_node){"Identity", node->name, 0, &result, 1, &node->outputs[i], 1});
    }
}

static const char *function_key(Reader *reader, const char *domain, const char *name, const char *overload) {
    return reader_format(reader, "%s\n%s\n%s", is_standard(domain) ? "" : domain, name, overload);
}

static void read_node(OnnxReader *onnx, const Frame *frame, const Onnx__Node *source, anl_graph *graph) {
    Reader *reader = onnx->reader;
    const char *name = *source->name || !source->n_output ? source->name : source->output[0];
    bool standard = is_standard(source->domain);
    anl_node node = {
        .operator_name = standard ? source->op_type : reader_format(reader, "%s.%s", source->domain, source->op_type),
        .name = frame->function ? reader_format(reader, "%s%s", frame->prefix, name) : name,
        .opset = standard ? frame->opset : OPSET_NEWEST,
        .inputs = tensor_names(onnx, frame, source->input, source->n_input),
        .input_count = source->n_input,
        .outputs = tensor_names(onnx, frame, source->output, source->n_output),
        .output_count = source->n_output,
    };
    reader_enter(reader, "node", node.name);
    if (operator_find(node.operator_name) || strcmp(node.operator_name, "Constant") == 0) {
        add_standard_node(onnx, frame, source, node, graph);
        return;
    }
    int function =
        names_find(&onnx->functions, function_key(reader, source->domain, source->op_type, source->overload));
    if (function != NOT_FOUND) {
        inline_call(onnx, frame, source, &node, onnx->model->functions[function], graph);
        return;
    }
    reader_add_node(reader, graph, &node);
}

// ---- Graphs ----

static void declare_port(OnnxReader *onnx, const Frame *frame, const Onnx__ValueInfo *port, Role role,
                         anl_graph *graph) {
    Declaration declared = onnx_read_type(onnx->reader, port->type, role);
    // Between nodes a sequence travels as a tensor, so only the model's own ports cannot be one.
    if (graph != onnx->reader->graph && port->type && port->type->sequence_type) declared.foreign_type = NULL;
    declared.info.name = tensor_name(onnx, frame, port->name);
    int packed_type = names_find(&onnx->packed_types, declared.info.name);
    if (packed_type != NOT_FOUND) declared.foreign_type = onnx_type_name(onnx->reader, packed_type);
    reader_declare(onnx->reader, graph, role, &declared);
}

// An input that has an initializer is a constant.
static void read_graph(OnnxReader *onnx, const Frame *frame, const Onnx__Graph *source, anl_graph *graph) {
    Reader *reader = onnx->reader;
    reader_nest(reader);
    NameTable initialized = {0};
    for (size_t i = 0; i < source->n_initializer; i++) {
        const Onnx__Tensor *tensor = source->initializer[i];
        declare_constant(onnx, graph, tensor_name(onnx, frame, tensor->name), tensor, NULL);
        reader_set_name(reader, &initialized, tensor->name, 0);
    }
    for (size_t i = 0; i < source->n_sparse_initializer; i++) {
        const Onnx__SparseTensor *sparse = source->sparse_initializer[i];
        const char *name = sparse->values ? sparse->values->name : "";
        declare_constant(onnx, graph, tensor_name(onnx, frame, name), NULL, sparse);
        reader_set_name(reader, &initialized, name, 0);
    }
    for (size_t i = 0; i < source->n_input; i++) {
        reader_charge(reader, strlen(source->input[i]->name) + 1);
        if (!names_contain(&initialized, source->input[i]->name))
            declare_port(onnx, frame, source->input[i], ROLE_INPUT, graph);
    }
    for (size_t i = 0; i < source->n_node; i++) read_node(onnx, frame, source->node[i], graph);
    for (size_t i = 0; i < source->n_output; i++) declare_port(onnx, frame, source->output[i], ROLE_OUTPUT, graph);
    reader->nesting--;
}

void read_onnx(Reader *reader) {
    const Onnx__Model *model = protobuf_decode(reader, &onnx__model__descriptor);
    if (!model->graph) DAMAGED(reader, "it has no graph: the file is truncated, or is not an ONNX model");
    OnnxReader onnx = {.reader = reader, .model = model};
    for (size_t i = 0; i < model->n_functions; i++) {
        const Onnx__Function *function = model->functions[i];
        const char *key = function_key(reader, function->domain, function->name, function->overload);
        if (names_contain(&onnx.functions, key)) DAMAGED(reader, "function \"%s\" is defined twice", function->name);
        reader_set_name(reader, &onnx.functions, key, (int)i);
    }
    for (size_t i = 0; i < model->n_metadata_props; i++)
        reader_check(reader,
                     graph_add_metadata(reader->graph, model->metadata_props[i]->key, model->metadata_props[i]->value));
    int implied_opset = model->ir_version == 1 || model->ir_version == 2 ? 1 : 0;
    Frame frame = {.opset = standard_opset(reader, model->opset_import, model->n_opset_import, implied_opset)};
    if (!frame.opset && !model->n_opset_import)
        DAMAGED(reader, "it imports no opset: the file is truncated or damaged");
    read_graph(&onnx, &frame, model->graph, reader->graph);
}
