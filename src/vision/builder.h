// Shorthand over the public graph builder, so that a graph reads as a formula.
#pragma once

#include "base/arithmetic.h"
#include "base/memory.h"

#include <anylane/graph.h>

// A tensor's name.
typedef const char *Value;

// The first failure stays in `status` and makes later calls do nothing, so it is checked once, at the end.
typedef struct Builder {
    anl_graph *graph;
    anl_status status;
    Region memory;
    int value_count;
} Builder;

Builder builder_create(void);
void builder_destroy(Builder *builder);
// Memory that lasts as long as the builder. NULL is a failure like any other.
void *builder_allocate(Builder *builder, size_t count, size_t size);

Value build_input(Builder *builder, anl_dtype dtype, anl_shape shape);
Value build_constant(Builder *builder, anl_dtype dtype, anl_shape shape, const void *data);
Value build_node(Builder *builder, const char *operator_name, const anl_attribute *attributes, size_t attribute_count,
                 const Value *inputs, size_t input_count);
// For an operator of two outputs.
Value build_second_output(Builder *builder, const char *operator_name, const Value *inputs, size_t input_count,
                          Value *first);
// Appends a network of one input. `outputs` gets the first `count` of its outputs.
void build_join(Builder *builder, const anl_graph *network, Value input, Value *outputs, size_t count);

Value build_scalar(Builder *builder, float value);
// Of shape [1, 3, 1, 1].
Value build_colour(Builder *builder, const float colour[3]);
Value build_cast(Builder *builder, Value x, anl_dtype dtype);
Value build_clip(Builder *builder, Value x, float lowest, float highest);
Value build_slice(Builder *builder, Value x, int axis, int64_t start, int64_t end);
Value build_gather(Builder *builder, Value x, int axis, Value indices);
// x * factor + offset
Value build_linear(Builder *builder, Value x, float factor, float offset);
// Between NCHW and NHWC.
Value build_channels_first(Builder *builder, Value x);
Value build_channels_last(Builder *builder, Value x);

typedef enum Filter { FILTER_BILINEAR, FILTER_ANTIALIASED, FILTER_BICUBIC } Filter;
Value build_resize(Builder *builder, Value planes, Filter filter, anl_shape shape);

// An array and its length, as two arguments.
#define LIST_OF(Type, ...) (const Type[]){__VA_ARGS__}, COUNT_OF(((const Type[]){__VA_ARGS__}))
#define ATTRIBUTES(...) LIST_OF(anl_attribute, __VA_ARGS__)
#define INTEGER(key, value) {.name = (key), .type = ANL_ATTRIBUTE_INT, .integer = (value)}
#define REAL(key, value) {.name = (key), .type = ANL_ATTRIBUTE_FLOAT, .real = (value)}

// These use the variable `builder`. Integer constants are int64 vectors.
#define NODE(operator_name, ...) build_node(builder, operator_name, NULL, 0, LIST_OF(Value, __VA_ARGS__))
#define NODE_WITH(operator_name, attributes, ...) \
    build_node(builder, operator_name, attributes, LIST_OF(Value, __VA_ARGS__))
#define CONCAT(axis, ...) NODE_WITH("Concat", ATTRIBUTES(INTEGER("axis", axis)), __VA_ARGS__)
#define SCALAR(value) build_scalar(builder, value)
#define INTEGERS(...) build_integers(builder, LIST_OF(int64_t, __VA_ARGS__))
Value build_integers(Builder *builder, const int64_t *values, size_t count);
