// Reads a TensorFlow node's attributes and constant inputs, and holds the formulas that several translators share.
#include "formats/tensorflow/operation.h"

#include "base/dtype.h"
#include "base/shape.h"

#include <inttypes.h>

void operation_refuse(Operation *operation, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    operation->reason = storage_format_list(operation->reader->scratch, format, arguments);
    va_end(arguments);
    if (!operation->reason) reader_check(operation->reader, storage_failure(operation->reader->scratch));
    longjmp(*operation->refusal, 1);
}

// Of entries with one key, the last counts.
const Tensorflow__Attribute *operation_attribute(const Operation *operation, const char *key) {
    reader_charge(operation->reader, operation->node->n_attr);
    for (size_t i = operation->node->n_attr; i--;)
        if (strcmp(operation->node->attr[i]->key, key) == 0) return operation->node->attr[i]->value;
    return NULL;
}

static void require_type(const Operation *operation, const char *key, bool has_it, const char *type) {
    if (!has_it) DAMAGED(operation->reader, "attribute \"%s\" is not %s", key, type);
}

int64_t operation_integer(const Operation *operation, const char *key, int64_t fallback) {
    const Tensorflow__Attribute *attribute = operation_attribute(operation, key);
    if (!attribute) return fallback;
    require_type(operation, key, attribute->has_i, "an integer");
    return attribute->i;
}

float operation_real(const Operation *operation, const char *key, float fallback) {
    const Tensorflow__Attribute *attribute = operation_attribute(operation, key);
    if (!attribute) return fallback;
    require_type(operation, key, attribute->has_f, "a float");
    return attribute->f;
}

bool operation_flag(const Operation *operation, const char *key, bool fallback) {
    const Tensorflow__Attribute *attribute = operation_attribute(operation, key);
    if (!attribute) return fallback;
    require_type(operation, key, attribute->has_b, "a boolean");
    return attribute->b;
}

const char *operation_string(const Operation *operation, const char *key, const char *fallback) {
    const Tensorflow__Attribute *attribute = operation_attribute(operation, key);
    if (!attribute) return fallback;
    require_type(operation, key, attribute->s != NULL, "a string");
    return attribute->s;
}

anl_dtype operation_dtype(Operation *operation, const char *key, anl_dtype fallback) {
    const Tensorflow__Attribute *attribute = operation_attribute(operation, key);
    if (!attribute && fallback) return fallback;
    if (!attribute || !attribute->has_type) DAMAGED(operation->reader, "attribute \"%s\" is not a type", key);
    anl_dtype dtype = tensorflow_dtype(attribute->type);
    if (!dtype) operation_refuse(operation, "on type %s", tensorflow_type_name(operation->reader, attribute->type));
    return dtype;
}

Integers operation_list(const Operation *operation, const char *key) {
    const Tensorflow__Attribute *attribute = operation_attribute(operation, key);
    if (!attribute) return (Integers){0};
    if (!attribute->list) DAMAGED(operation->reader, "attribute \"%s\" is not a list", key);
    return (Integers){attribute->list->i, attribute->list->n_i};
}

const Declaration *operation_constant(const Operation *operation, int input) {
    const Operation *from = operation->edges[input].from;
    return from && from->constant && !from->constant->foreign_type ? from->constant : NULL;
}

Integers operation_fixed_integers(Operation *operation, int input, const char *what) {
    const Declaration *constant = operation_constant(operation, input);
    if (!constant) operation_refuse(operation, "with computed %s", what);
    int64_t count = shape_count(&constant->info.shape);
    int64_t *values = reader_allocate(operation->reader, (size_t)count, sizeof *values);
    for (int64_t i = 0; i < count; i++) values[i] = element_get_integer(constant->data, constant->info.dtype, i);
    return (Integers){values, (size_t)count};
}

int64_t operation_fixed_integer(Operation *operation, int input, const char *what) {
    Integers integers = operation_fixed_integers(operation, input, what);
    if (integers.count != 1) DAMAGED(operation->reader, "its %s is not one number", what);
    return integers.values[0];
}

Name *operation_outputs(Operation *operation, int64_t count) {
    if (count < 1 || count > MANY) DAMAGED(operation->reader, "it cannot have %" PRId64 " outputs", count);
    Name *outputs = (Name *)reader_allocate(operation->reader, (size_t)count, sizeof(Name));
    operation->outputs = outputs;
    operation->output_count = (int)count;
    return outputs;
}

Name translate_directly(Emitter *emitter, Operation *operation) {
    const char *name = operation->translation->counterpart ? operation->translation->counterpart : operation->node->op;
    return *emitter_node(emitter, name, 1, NULL, 0, operation->inputs, (size_t)operation->input_count);
}

Name as_vector(Emitter *emitter, Name integers) {
    return NODE("Reshape", CAST(integers, ANL_INT64), INTEGERS(-1));
}

Name transposed(Emitter *emitter, Name x, const int64_t *order, size_t rank) {
    return NODE_WITH("Transpose", WITH(list_attribute("perm", order, rank)), x);
}

Name sizes_of(Emitter *emitter, Name x, int64_t start, int64_t end) {
    return NODE_WITH("Shape", WITH(AN_INTEGER("start", start), AN_INTEGER("end", end)), x);
}

Name rank_of(Emitter *emitter, Name x) {
    return NODE("Size", NODE("Shape", x));
}

Name aligned_with(Emitter *emitter, Name x, Name other, int64_t axis) {
    Name missing = NODE("Sub", NODE("Sub", rank_of(emitter, other), rank_of(emitter, x)), INTEGERS(axis));
    return NODE_WITH("Reshape", WITH(AN_INTEGER("allowzero", 1)), x,
                     CONCAT(0, NODE("Shape", x), NODE("Expand", INTEGERS(1), missing)));
}

Name as_pads(Emitter *emitter, Name paddings) {
    return as_vector(emitter, TRANSPOSE(paddings, 1, 0));
}
