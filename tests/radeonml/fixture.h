// What the tests of the RadeonML interface share: devices, and short ways to build a graph, run it and compare.
#pragma once

#include <rml/RadeonML_graph.h>
#include <stdbool.h>

#include <cmocka.h>

#define COUNT_OF(array) (sizeof(array) / sizeof((array)[0]))

#define OK(call) expect_status(call, RML_OK, "", __LINE__)
// The call fails with this status, and a message that has these words.
#define REFUSED(call, status, words) expect_status(call, status, words, __LINE__)
void expect_status(rml_status actual, rml_status expected, const char *words, int line);

// Runs the tests once for each selector, which is a device's id or part of its name.
int run_on(const struct CMUnitTest *tests, size_t count, const char *const *selectors, size_t selector_count);
extern rml_context_params device;
extern bool device_has_fp16;
extern rml_context context;

#define FLOATS(...) ((const float[]){__VA_ARGS__})
#define INFO(layout, ...) ((rml_tensor_info){RML_DTYPE_FLOAT32, RML_LAYOUT_##layout, {__VA_ARGS__}})
#define TYPED(dtype, layout, ...) ((rml_tensor_info){RML_DTYPE_##dtype, RML_LAYOUT_##layout, {__VA_ARGS__}})
size_t element_count(rml_tensor_info info);

enum { CAPACITY = 1024 };
extern float counting[CAPACITY]; // 0, 1, 2 and so on
extern float noise[CAPACITY];    // within -1 to 1

rml_tensor tensor_with(rml_tensor_info info, const void *elements);
// Runs with a new tensor for the output, and compares its description and its elements, whatever their type.
void expect_output(rml_model model, const char *name, rml_tensor_info info, const float *expected, int line);

// These add to `graph`, which the first of them creates.
extern rml_graph graph;
rml_op add(const rml_op_desc *description);
#define OP(type, ...) add(&(rml_op_desc){RML_OP_##type, __VA_ARGS__})
rml_op input(rml_tensor_info info, const float *elements);
rml_op constant(rml_tensor_info info, const void *elements);
#define INTEGERS(...) constant(TYPED(INT32, C, COUNT_OF(((int32_t[]){__VA_ARGS__}))), (int32_t[]){__VA_ARGS__})
bool was_added(rml_op_type type);

// Gives `graph` up, for the caller to release.
rml_graph take_graph(void);
// Runs `graph`, whose only output must be the operation that was added last, and releases it.
#define EXPECT(operation, info, expected) ((void)(operation), expect_result(info, expected, __LINE__))
void expect_result(rml_tensor_info info, const float *expected, int line);
