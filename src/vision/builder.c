// Adding to a graph without naming tensors or checking each step.
#include "vision/builder.h"

#include "base/error.h"
#include "base/shape.h"

#include <stdio.h>
#include <string.h>

enum { OPSET = 19 };

Builder builder_create(void) {
    Builder builder = {0};
    builder.status = anl_graph_create(&builder.graph);
    return builder;
}

void builder_destroy(Builder *builder) {
    anl_graph_destroy(builder->graph);
    region_free(&builder->memory);
}

void *builder_allocate(Builder *builder, size_t count, size_t size) {
    void *memory = region_allocate(&builder->memory, count, size);
    if (!memory) builder->status = FAIL_OUT_OF_MEMORY();
    return memory;
}

static Value keep_name(Builder *builder, const char *name) {
    char *kept = builder_allocate(builder, strlen(name) + 1, 1);
    return kept ? memcpy(kept, name, strlen(name) + 1) : "";
}

static Value next_name(Builder *builder) {
    char name[32];
    snprintf(name, sizeof name, "anylane:vision:%d", builder->value_count++);
    return keep_name(builder, name);
}

Value build_input(Builder *builder, anl_dtype dtype, anl_shape shape) {
    anl_tensor_info input = {next_name(builder), dtype, shape};
    if (builder->status == ANL_OK) builder->status = anl_graph_add_input(builder->graph, &input);
    return input.name;
}

Value build_constant(Builder *builder, anl_dtype dtype, anl_shape shape, const void *data) {
    anl_tensor_info constant = {next_name(builder), dtype, shape};
    if (builder->status == ANL_OK) builder->status = anl_graph_add_constant(builder->graph, &constant, data);
    return constant.name;
}

Value build_node(Builder *builder, const char *operator_name, const anl_attribute *attributes, size_t attribute_count,
                 const Value *inputs, size_t input_count) {
    Value output = next_name(builder);
    anl_node node = {operator_name, output, OPSET, inputs, input_count, &output, 1, attributes, attribute_count};
    if (builder->status == ANL_OK) builder->status = anl_graph_add_node(builder->graph, &node);
    return output;
}

Value build_second_output(Builder *builder, const char *operator_name, const Value *inputs, size_t input_count,
                          Value *first) {
    Value outputs[] = { *first = next_name(builder), next_name(builder)};
    anl_node node = {operator_name, *first, OPSET, inputs, input_count, outputs, 2};
    if (builder->status == ANL_OK) builder->status = anl_graph_add_node(builder->graph, &node);
    return outputs[1];
}

void build_join(Builder *builder, const anl_graph *network, Value input, Value *outputs, size_t count) {
    anl_connection connection = {input, anl_graph_input(network, 0)->name};
    if (builder->status == ANL_OK) builder->status = anl_graph_add_output(builder->graph, input);
    if (builder->status == ANL_OK) builder->status = anl_graph_join(builder->graph, network, &connection, 1);
    for (size_t index = 0; index < count; index++)
        outputs[index] =
            builder->status == ANL_OK ? keep_name(builder, anl_graph_output(builder->graph, index)->name) : "";
}

Value build_scalar(Builder *builder, float value) {
    return build_constant(builder, ANL_FLOAT32, (anl_shape){0}, &value);
}

Value build_colour(Builder *builder, const float colour[3]) {
    return build_constant(builder, ANL_FLOAT32, SHAPE(1, 3, 1, 1), colour);
}

Value build_integers(Builder *builder, const int64_t *values, size_t count) {
    return build_constant(builder, ANL_INT64, SHAPE((int64_t)count), values);
}

Value build_cast(Builder *builder, Value x, anl_dtype dtype) {
    return NODE_WITH("Cast", ATTRIBUTES(INTEGER("to", dtype)), x);
}

Value build_clip(Builder *builder, Value x, float lowest, float highest) {
    return NODE("Clip", x, SCALAR(lowest), SCALAR(highest));
}

Value build_slice(Builder *builder, Value x, int axis, int64_t start, int64_t end) {
    return NODE("Slice", x, INTEGERS(start), INTEGERS(end), INTEGERS(axis));
}

Value build_gather(Builder *builder, Value x, int axis, Value indices) {
    return NODE_WITH("Gather", ATTRIBUTES(INTEGER("axis", axis)), x, indices);
}

Value build_linear(Builder *builder, Value x, float factor, float offset) {
    if (factor != 1) x = NODE("Mul", x, SCALAR(factor));
    return offset != 0 ? NODE("Add", x, SCALAR(offset)) : x;
}

static Value build_transpose(Builder *builder, Value x, const int64_t order[4]) {
    return NODE_WITH("Transpose", ATTRIBUTES({"perm", ANL_ATTRIBUTE_INTS, .count = 4, .integers = order}), x);
}

Value build_channels_first(Builder *builder, Value x) {
    return build_transpose(builder, x, (int64_t[]){0, 3, 1, 2});
}

Value build_channels_last(Builder *builder, Value x) {
    return build_transpose(builder, x, (int64_t[]){0, 2, 3, 1});
}

Value build_resize(Builder *builder, Value planes, Filter filter, anl_shape shape) {
    static const char *const modes[] = {"linear", "linear", "cubic"};
    bool antialiased = filter == FILTER_ANTIALIASED;
    return NODE_WITH("Resize",
                     ATTRIBUTES({"mode", ANL_ATTRIBUTE_STRING, .string = modes[filter]},
                                INTEGER("antialias", antialiased), INTEGER("exclude_outside", antialiased)),
                     planes, "", "", build_integers(builder, shape.dims, (size_t)shape.rank));
}
