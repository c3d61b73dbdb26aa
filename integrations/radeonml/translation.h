// Spelling one RadeonML operation in ONNX's operators.
#pragma once

#include "objects.h"

// A tensor's name.
typedef const char *Value;

// The first failure stays in `status`, and later calls then give harmless values, so it is checked once, at the end.
typedef struct Translation {
    rml_graph graph;
    const rml_op_desc *source;
    const char *operator_name; // from the table of operations
    struct RmlOperation result;
    struct Use *uses;
    rml_status status;
} Translation;

// Gives the value of the operation, and sets the result's rank and layout.
typedef Value Translator(Translation *translation);
rml_status translate(rml_graph graph, const rml_op_desc *source, Translator *translator, const char *operator_name,
                     rml_op *operation);

// Gives "".
__attribute__((format(printf, 2, 3))) Value refuse(Translation *translation, const char *format, ...);
void *allocate(Translation *translation, size_t count, size_t size);
// Checks one of the operation's inputs. Never NULL.
rml_op take(Translation *translation, rml_op input);
// As `take`, and gives the result the input's rank and layout.
rml_op follow(Translation *translation, rml_op input);

// ---- Layouts ----

// A letter for each axis, '?' where it has no name. Empty if the rank is unknown.
typedef struct Axes {
    char letters[2 * RML_TENSOR_MAX_RANK + 1];
} Axes;

Axes axes_of(rml_op operation);
// Letters that make no layout give way to the usual ones for that rank.
void set_axes(Translation *translation, const char *letters);
void set_rank(Translation *translation, int rank);
// Counted from 0, or 0 with a failure.
int checked_axis(Translation *translation, int axis, int rank);
// Transposes by name. Axes that only one side has are of size 1.
Value rearrange(Translation *translation, Value x, const char *from, const char *to);
// Lines an operand up with the result's axes, if it has none that the result lacks.
Value aligned(Translation *translation, rml_op operand);

// ---- Nodes ----

Value new_name(Translation *translation);
void emit(Translation *translation, anl_node node);
Value emit_node(Translation *translation, const char *operator_name, const anl_attribute *attributes,
                size_t attribute_count, const Value *inputs, size_t input_count);
Value emit_integers(Translation *translation, const int64_t *values, size_t count);
// A scalar of the type of `like`.
Value emit_number(Translation *translation, float value, Value like);
Value emit_cast(Translation *translation, Value x, anl_dtype dtype);

// An array and its length, as two arguments.
#define ARRAY(Type, ...) (const Type[]){__VA_ARGS__}, COUNT_OF(((const Type[]){__VA_ARGS__}))
#define WITH(...) ARRAY(anl_attribute, __VA_ARGS__)
#define AN_INTEGER(key, value) ((anl_attribute){key, ANL_ATTRIBUTE_INT, .integer = (value)})
#define A_REAL(key, value) ((anl_attribute){key, ANL_ATTRIBUTE_FLOAT, .real = (value)})
#define A_STRING(key, value) ((anl_attribute){key, ANL_ATTRIBUTE_STRING, .string = (value)})
#define A_LIST(key, ...) list_attribute(key, ARRAY(int64_t, __VA_ARGS__))

static inline anl_attribute list_attribute(const char *name, const int64_t *values, size_t count) {
    return (anl_attribute){name, ANL_ATTRIBUTE_INTS, .count = count, .integers = values};
}

// These use the variable `translation`.
#define NODE(name, ...) emit_node(translation, name, NULL, 0, ARRAY(Value, __VA_ARGS__))
#define NODE_WITH(name, attributes, ...) emit_node(translation, name, attributes, ARRAY(Value, __VA_ARGS__))
#define INTEGERS(...) emit_integers(translation, ARRAY(int64_t, __VA_ARGS__))

// ---- pictures.c ----

Translator translate_convolution, translate_transposed_convolution, translate_pool, translate_global_pool,
    translate_local_response, translate_blocks, translate_resize;

// ---- shapes.c ----

Translator translate_shape, translate_reshape, translate_flatten, translate_squeeze, translate_unsqueeze,
    translate_transpose, translate_concat, translate_stack, translate_slice, translate_pad, translate_reduce,
    translate_index_reduce, translate_top_k;
