// What RadeonML's handles point to, and what the files that make them share.
#pragma once

#include "common.h"

#include <anylane/anylane.h>
#include <rml/RadeonML_graph.h>
#include <stdatomic.h>

// ---- messages.c ----

__attribute__((format(printf, 1, 2))) void set_message(const char *format, ...);
__attribute__((format(printf, 1, 2))) void log_line(const char *format, ...);
// Takes over Anylane's message too.
rml_status status_from(anl_status status);

#define FAIL(status, ...) (set_message(__VA_ARGS__), (status))
#define FAIL_OUT_OF_MEMORY() FAIL(RML_ERROR_OUT_OF_MEMORY, "out of memory")
#define REQUIRE_ARGUMENTS(present)                                                                 \
    do {                                                                                           \
        if (!(present)) return FAIL(RML_ERROR_BAD_PARAMETER, "%s: an argument is NULL", __func__); \
    } while (0)
#define TRY(call)                          \
    do {                                   \
        rml_status tried = (call);         \
        if (tried != RML_OK) return tried; \
    } while (0)
#define TRY_ANYLANE(call) TRY(status_from(call))

// ---- layouts.c ----

// A letter for each axis, such as "NHWC". NULL for RML_LAYOUT_UNSPECIFIED.
const char *layout_axes(rml_layout layout);
// RML_LAYOUT_UNSPECIFIED if no layout has these axes.
rml_layout layout_with_axes(const char *axes);
rml_layout layout_for_rank(int rank, bool channels_last);
bool layout_is_channels_last(rml_layout layout);
// For a file's input, which has none.
rml_layout layout_guess(const anl_shape *shape);

rml_status dtype_to_anylane(rml_dtype dtype, anl_dtype *result);
rml_status info_to_anylane(const rml_tensor_info *info, anl_tensor_info *result);
// Refuses an unspecified dimension.
rml_status fixed_info_to_anylane(const rml_tensor_info *info, anl_tensor_info *result);
rml_status info_from_anylane(const anl_tensor_info *info, rml_layout layout, rml_tensor_info *result);

// ---- context.c ----

// The graphics or compute API that a context lives beside. Only `create_tensor` is required.
typedef struct Neighbour {
    // Over the application's buffer, or with NULL a new one.
    rml_status (*create_tensor)(rml_context context, const anl_tensor_info *info, void *buffer, rml_tensor tensor);
    rml_status (*wait_for_queue)(rml_context context);
    void (*release)(void *object); // a context's `queue`, or a tensor's `buffer`
} Neighbour;

struct RmlContext {
    atomic_int references;
    anl_context *context;
    const Neighbour *neighbour;
    void *queue;
    _Atomic anl_precision precision;
    atomic_bool tunes, overflow_logged;
};

struct RmlTensor {
    atomic_int references;
    rml_context context;
    anl_tensor *tensor;
    void *buffer;
    rml_tensor_info info;
    rml_access_mode mode;
};

// Takes over `opened`, even when it fails.
rml_status context_create(anl_context *opened, const Neighbour *neighbour, rml_context *context);
rml_status context_wait_for_queue(rml_context context);
rml_status tensor_create(rml_context context, void *buffer, const rml_tensor_info *info, rml_access_mode mode,
                         rml_tensor *tensor);

// ---- graph.c ----

struct RmlOperation {
    rml_graph graph;
    rml_op previous;
    const char *name;
    const char *second_output; // the name of port 1, or NULL
    rml_layout layout;
    int rank;          // or ANL_UNKNOWN
    int64_t length;    // of a vector that may give a shape, or 0 where that is not known
    bool is_integer;   // it is a constant with one RML_DTYPE_INT32,
    int32_t integer;   // which is this
    bool is_an_output; // so far
};

struct RmlGraph {
    anl_graph *graph; // its outputs are only those from files and connections
    rml_op latest;    // after a connection, these stand for the inputs and outputs that have a layout
    Scratch memory;
    size_t name_count;  // of those made up for tensors
    bool channels_last; // as its first picture is, for results whose layout nothing else decides
    bool has_picture;
};

rml_op graph_find(rml_graph graph, const char *name);
// Copies the operation's name too. NULL if memory runs out.
rml_op graph_remember(rml_graph graph, const struct RmlOperation *operation);
// A copy that shares the weights, with every output declared.
rml_status graph_freeze(rml_graph graph, rml_graph *frozen);
