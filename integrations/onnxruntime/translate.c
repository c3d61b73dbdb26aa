// Reads ONNX Runtime's nodes and values into Anylane's terms. Both have ONNX's operators and number types as it does.
#include "provider.h"

#include <string.h>

OrtStatus *graph_nodes(Scratch *scratch, const OrtGraph *graph, Nodes *nodes) {
    TRY(ort->Graph_GetNumNodes(graph, &nodes->count));
    ALLOCATE(scratch, nodes->items, nodes->count);
    return ort->Graph_GetNodes(graph, nodes->items, nodes->count);
}

OrtStatus *node_values(Scratch *scratch, const OrtNode *node, Side side, Values *values) {
    const struct {
        OrtStatus *(*count)(const OrtNode *, size_t *);
        OrtStatus *(*list)(const OrtNode *, const OrtValueInfo **, size_t);
    } calls[] = {
        [SIDE_INPUTS] = {ort->Node_GetNumInputs, ort->Node_GetInputs},
        [SIDE_OUTPUTS] = {ort->Node_GetNumOutputs, ort->Node_GetOutputs},
        [SIDE_CAPTURES] = {ort->Node_GetNumImplicitInputs, ort->Node_GetImplicitInputs},
    };
    TRY(calls[side].count(node, &values->count));
    ALLOCATE(scratch, values->items, values->count);
    return calls[side].list(node, values->items, values->count);
}

// ---- Values ----

bool shape_is_fixed(const anl_shape *shape) {
    for (int axis = 0; axis < shape->rank; axis++)
        if (shape->dims[axis] == ANL_UNKNOWN) return false;
    return shape->rank != ANL_UNKNOWN;
}

static OrtStatus *set_type(anl_tensor_info *info, ONNXTensorElementDataType type, size_t rank) {
    if (!anl_dtype_size((anl_dtype)type))
        return fail(ORT_NOT_IMPLEMENTED, "\"%s\" has ONNX's element type %d", info->name, (int)type);
    if (rank > ANL_MAX_RANK) return fail(ORT_NOT_IMPLEMENTED, "\"%s\" has over %d axes", info->name, ANL_MAX_RANK);
    info->dtype = (anl_dtype)type;
    info->shape = (anl_shape){(int)rank};
    return NULL;
}

OrtStatus *describe_value(const OrtValueInfo *value, anl_tensor_info *info) {
    const OrtTypeInfo *type;
    const OrtTensorTypeAndShapeInfo *tensor = NULL;
    TRY(ort->GetValueInfoName(value, &info->name));
    TRY(ort->GetValueInfoTypeInfo(value, &type));
    ONNXType kind = ONNX_TYPE_UNKNOWN;
    if (type) TRY(ort->GetOnnxTypeFromTypeInfo(type, &kind));
    if (kind != ONNX_TYPE_TENSOR) return fail(ORT_NOT_IMPLEMENTED, "\"%s\" is not a dense tensor", info->name);

    ONNXTensorElementDataType element_type;
    size_t rank;
    TRY(ort->CastTypeInfoToTensorInfo(type, &tensor));
    TRY(ort->GetTensorElementType(tensor, &element_type));
    TRY(ort->GetDimensionsCount(tensor, &rank));
    TRY(set_type(info, element_type, rank));
    if (!ort->TensorTypeAndShape_HasShape(tensor)) info->shape.rank = ANL_UNKNOWN;
    return ort->GetDimensions(tensor, info->shape.dims, rank);
}

OrtStatus *describe_tensor(const OrtValue *tensor, anl_tensor_info *info, const void **data) {
    ONNXTensorElementDataType type;
    const int64_t *dims;
    size_t rank;
    TRY(ort->GetTensorElementTypeAndShapeDataReference(tensor, &type, &dims, &rank));
    TRY(set_type(info, type, rank));
    for (size_t axis = 0; axis < rank; axis++) info->shape.dims[axis] = dims[axis];
    TRY(ort->GetTensorData(tensor, data));
    if (!*data) *data = ""; // it has no elements
    return NULL;
}

OrtStatus *describe_constant(const OrtValueInfo *value, anl_tensor_info *info, const void **data) {
    bool is_constant;
    const OrtValue *tensor = NULL;
    *data = NULL;
    TRY(ort->GetValueInfoName(value, &info->name));
    TRY(ort->ValueInfo_IsConstantInitializer(value, &is_constant));
    if (is_constant) TRY(ort->ValueInfo_GetInitializerValue(value, &tensor));
    return tensor ? describe_tensor(tensor, info, data) : NULL;
}

// ---- Attributes ----

// The bytes are followed by a zero.
static OrtStatus *read_bytes(Scratch *scratch, const OrtOpAttr *source, OrtOpAttrType type, char **bytes,
                             size_t *size) {
    *size = 0;
    ort->ReleaseStatus(ort->ReadOpAttr(source, type, NULL, 0, size)); // a failure, which tells the size
    ALLOCATE(scratch, *bytes, *size + 1);
    return *size ? ort->ReadOpAttr(source, type, *bytes, *size, size) : NULL;
}

static OrtStatus *split_strings(Scratch *scratch, const char *bytes, size_t size, anl_attribute *attribute) {
    const char **strings;
    ALLOCATE(scratch, strings, size);
    for (const char *next = bytes; next < bytes + size; next += strlen(next) + 1) strings[attribute->count++] = next;
    attribute->strings = strings;
    return NULL;
}

static OrtStatus *copy_tensor(Scratch *scratch, const OrtValue *tensor, anl_attribute *attribute) {
    const void *data;
    size_t size;
    char *copy;
    attribute->tensor.name = attribute->name;
    TRY(describe_tensor(tensor, &attribute->tensor, &data));
    TRY(ort->GetTensorSizeInBytes(tensor, &size));
    ALLOCATE(scratch, copy, size);
    attribute->tensor_data = memcpy(copy, data, size);
    return NULL;
}

static OrtStatus *read_tensor(Scratch *scratch, const OrtOpAttr *source, anl_attribute *attribute) {
    OrtValue *tensor;
    TRY(ort->OpAttr_GetTensorAttributeAsOrtValue(source, &tensor));
    OrtStatus *status = copy_tensor(scratch, tensor, attribute);
    ort->ReleaseValue(tensor);
    return status;
}

static OrtStatus *read_attribute(Scratch *scratch, const OrtOpAttr *source, anl_attribute *attribute) {
    static const int types[] = {
        [ORT_OP_ATTR_INT] = ANL_ATTRIBUTE_INT,       [ORT_OP_ATTR_INTS] = ANL_ATTRIBUTE_INTS,
        [ORT_OP_ATTR_FLOAT] = ANL_ATTRIBUTE_FLOAT,   [ORT_OP_ATTR_FLOATS] = ANL_ATTRIBUTE_FLOATS,
        [ORT_OP_ATTR_STRING] = ANL_ATTRIBUTE_STRING, [ORT_OP_ATTR_STRINGS] = ANL_ATTRIBUTE_STRINGS,
        [ORT_OP_ATTR_TENSOR] = ANL_ATTRIBUTE_TENSOR,
    };
    OrtOpAttrType type;
    TRY(ort->OpAttr_GetName(source, &attribute->name));
    TRY(ort->OpAttr_GetType(source, &type));
    // ONNX Runtime offers the nodes of a body by themselves, before it offers the node that holds them.
    if (type > ORT_OP_ATTR_TENSOR || !types[type])
        return fail(ORT_NOT_IMPLEMENTED, "ONNX Runtime steers the body \"%s\"", attribute->name);
    attribute->type = (anl_attribute_type)types[type];

    size_t size;
    if (type == ORT_OP_ATTR_TENSOR) return read_tensor(scratch, source, attribute);
    if (type == ORT_OP_ATTR_INT) return ort->ReadOpAttr(source, type, &attribute->integer, sizeof(int64_t), &size);
    if (type == ORT_OP_ATTR_FLOAT) return ort->ReadOpAttr(source, type, &attribute->real, sizeof(float), &size);
    char *bytes;
    TRY(read_bytes(scratch, source, type, &bytes, &size));
    if (type == ORT_OP_ATTR_STRINGS) return split_strings(scratch, bytes, size, attribute);
    attribute->string = bytes;
    attribute->integers = (const void *)bytes;
    attribute->reals = (const void *)bytes;
    attribute->count = size / (type == ORT_OP_ATTR_INTS ? sizeof(int64_t) : sizeof(float));
    return NULL;
}

static OrtStatus *read_attributes(Scratch *scratch, const OrtNode *source, anl_node *node) {
    const OrtOpAttr **sources;
    anl_attribute *attributes;
    TRY(ort->Node_GetNumAttributes(source, &node->attribute_count));
    ALLOCATE(scratch, sources, node->attribute_count);
    ALLOCATE(scratch, attributes, node->attribute_count);
    TRY(ort->Node_GetAttributes(source, sources, node->attribute_count));
    for (size_t i = 0; i < node->attribute_count; i++) TRY(read_attribute(scratch, sources[i], &attributes[i]));
    node->attributes = attributes;
    return NULL;
}

// ---- Nodes ----

static OrtStatus *read_names(Scratch *scratch, const OrtNode *source, Side side, const char *const **list,
                             size_t *count) {
    Values values;
    const char **names;
    TRY(node_values(scratch, source, side, &values));
    ALLOCATE(scratch, names, values.count);
    for (size_t i = 0; i < values.count; i++) {
        names[i] = "";
        if (values.items[i]) TRY(ort->GetValueInfoName(values.items[i], &names[i]));
    }
    *list = names;
    *count = values.count;
    return NULL;
}

OrtStatus *translate_node(Scratch *scratch, const OrtNode *node, anl_graph *graph) {
    anl_node result = {0};
    const char *domain;
    TRY(ort->Node_GetName(node, &result.name));
    TRY(ort->Node_GetOperatorType(node, &result.operator_name));
    TRY(ort->Node_GetDomain(node, &domain));
    if (!*domain || strcmp(domain, "ai.onnx") == 0)
        TRY(ort->Node_GetSinceVersion(node, &result.opset));
    else if (!(result.operator_name = scratch_format(scratch, "%s.%s", domain, result.operator_name)))
        return out_of_memory();
    TRY(read_names(scratch, node, SIDE_INPUTS, &result.inputs, &result.input_count));
    TRY(read_names(scratch, node, SIDE_OUTPUTS, &result.outputs, &result.output_count));
    TRY(read_attributes(scratch, node, &result));
    return status_from(anl_graph_add_node(graph, &result));
}
