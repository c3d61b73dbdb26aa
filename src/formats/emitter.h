// Shorthand for readers that write nodes of their own, so that a graph reads as a formula.
#pragma once

#include "base/arithmetic.h"
#include "formats/reader.h"

enum { EMITTED_OPSET = 21 };

typedef const char *Name; // of a tensor

typedef struct Emitter {
    Reader *reader;
    const char *subject; // names the nodes, and with a number their tensors
    int tensor_count;
} Emitter;

Name emitter_fresh_name(Emitter *emitter);
Name emitter_constant(Emitter *emitter, anl_dtype dtype, anl_shape shape, const void *data);
Name emitter_integers(Emitter *emitter, const int64_t *values, size_t count);
// Returns `output_count` new tensors.
const Name *emitter_node(Emitter *emitter, const char *operator_name, size_t output_count,
                         const anl_attribute *attributes, size_t attribute_count, const Name *inputs,
                         size_t input_count);
// Gives a tensor the name that users know it by. Its old name is not to be used again.
void emitter_publish(Emitter *emitter, Name tensor, Name name);

// An array and its length, as two arguments.
#define LIST_OF(Type, ...) (const Type[]){__VA_ARGS__}, COUNT_OF(((const Type[]){__VA_ARGS__}))

#define WITH(...) LIST_OF(anl_attribute, __VA_ARGS__)
#define AN_INTEGER(key, value) ((anl_attribute){key, ANL_ATTRIBUTE_INT, .integer = (value)})
#define A_REAL(key, value) ((anl_attribute){key, ANL_ATTRIBUTE_FLOAT, .real = (value)})
#define A_STRING(key, value) ((anl_attribute){key, ANL_ATTRIBUTE_STRING, .string = (value)})
#define A_LIST(key, ...) list_attribute(key, LIST_OF(int64_t, __VA_ARGS__))

static inline anl_attribute list_attribute(const char *key, const int64_t *values, size_t count) {
    return (anl_attribute){key, ANL_ATTRIBUTE_INTS, .count = count, .integers = values};
}

// These use the variable `emitter`.
#define NODE(operator_name, ...) (*emitter_node(emitter, operator_name, 1, NULL, 0, LIST_OF(Name, __VA_ARGS__)))
#define NODE_WITH(operator_name, attributes, ...) \
    (*emitter_node(emitter, operator_name, 1, attributes, LIST_OF(Name, __VA_ARGS__)))
#define CAST(tensor, dtype) NODE_WITH("Cast", WITH(AN_INTEGER("to", dtype)), tensor)
#define CONCAT(axis, ...) NODE_WITH("Concat", WITH(AN_INTEGER("axis", axis)), __VA_ARGS__)
// A vector, and a scalar, of int64.
#define INTEGERS(...) emitter_integers(emitter, LIST_OF(int64_t, __VA_ARGS__))
#define INTEGER(value) emitter_constant(emitter, ANL_INT64, (anl_shape){0}, &(int64_t){value})
// A scalar of float32, and one of a tensor's type.
#define REAL(value) emitter_constant(emitter, ANL_FLOAT32, (anl_shape){0}, &(float){value})
#define LIKE(tensor, value) NODE("CastLike", REAL(value), tensor)
