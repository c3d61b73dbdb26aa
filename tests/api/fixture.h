// What the tests of the public API share: devices, short ways to build graphs, and a small network.
#pragma once

#include "base/arithmetic.h"
#include "base/shape.h"

#include <anylane/anylane.h>
#include <cmocka.h>

#define OK(call) assert_status(call, ANL_OK, "", __FILE__, __LINE__)
// The call fails with this status, and a message that has these words.
#define REFUSED(call, status, words) assert_status(call, status, words, __FILE__, __LINE__)
void assert_status(anl_status actual, anl_status expected, const char *words, const char *file, int line);

// Runs the tests on the CPU and on a Vulkan device: lavapipe, or those that the program's arguments select.
#define RUN_ON_DEVICES(tests, argc, argv) run_on_devices(tests, COUNT_OF(tests), argc, argv)
int run_on_devices(const struct CMUnitTest *tests, size_t count, int argc, char **argv);
extern const char *device_selector;
extern anl_context *context;

// Names are separated by spaces, and "_" skips an optional input. Attributes end with one that has no name.
anl_status try_add_node(anl_graph *graph, const char *operator_name, const char *inputs, const char *outputs,
                        const anl_attribute *attributes);
void add_node(anl_graph *graph, const char *operator_name, const char *inputs, const char *outputs,
              const anl_attribute *attributes);
#define ATTRIBUTES(...) ((const anl_attribute[]){__VA_ARGS__, {NULL, ANL_ATTRIBUTE_INT}})
anl_graph *graph_with_input(const char *name, anl_dtype dtype, anl_shape shape);
void add_input(anl_graph *graph, const char *name, anl_dtype dtype, anl_shape shape);
void add_floats(anl_graph *graph, const char *name, anl_shape shape, const float *values);
void add_outputs(anl_graph *graph, const char *names);
#define SCALAR ((anl_shape){0})

// Destroys the graph, and leaves the session as its model's only owner.
anl_session *session_from(anl_graph *graph, anl_precision precision);
anl_session_info describe(anl_session *session);

// Binds a copy of the elements, in the device's memory.
void feed(anl_session *session, size_t index, anl_dtype dtype, anl_shape shape, const void *elements);
void write_tensor(anl_tensor *tensor, const void *elements);
void assert_floats(anl_tensor *tensor, anl_shape shape, const float *expected, float tolerance);
#define FLOATS(...) ((const float[]){__VA_ARGS__})

// The sample network is "y" = Relu(Conv3x3("x") + bias), from [1, 8, ?, ?] to [1, 24, ?, ?]. Its numbers are small and
// whole, so that results are all but exact in any order of summing.
enum { SAMPLE_INPUTS = 8, SAMPLE_OUTPUTS = 24, SAMPLE_PIXEL_CAPACITY = 320 };
anl_status try_sample_graph(anl_graph **graph);
anl_model *sample_model(anl_context *owner, anl_precision precision);

anl_session *sample_session(anl_precision precision);

typedef struct Frame {
    anl_shape input_shape, output_shape;
    float input[SAMPLE_INPUTS * SAMPLE_PIXEL_CAPACITY], expected[SAMPLE_OUTPUTS * SAMPLE_PIXEL_CAPACITY];
} Frame;

void frame_make(Frame *frame, int height, int width, int number);
// Asserts nothing, so any thread may call it.
bool frame_matches(const Frame *frame, const float *output);
void assert_frame(const Frame *frame, anl_tensor *output);
// Binds, runs and compares.
void run_frame(anl_session *session, int height, int width, int number);

// An ONNX file: "y" = Relu("x"), for three floats.
extern const char RELU_ONNX[];
extern const size_t RELU_ONNX_SIZE;
