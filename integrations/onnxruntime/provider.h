// The ONNX Runtime plugin execution provider: what its files share.
//
// partition.c groups the nodes that Anylane can run, ONNX Runtime fuses each group into one node, and kernel.c runs
// that node as one model. Tensors cross in host memory.
#pragma once

#include "common.h"

#include <anylane/anylane.h>
#include <onnxruntime_c_api.h>

// Set when ONNX Runtime loads the library.
extern const OrtApi *ort;

// One for each of ONNX Runtime's sessions.
typedef struct Provider {
    OrtEp base;
    const OrtLogger *logger;
    anl_context *context;
    anl_precision precision;
} Provider;

#define TRY(call)                  \
    do {                           \
        OrtStatus *tried = (call); \
        if (tried) return tried;   \
    } while (0)

OrtStatus *status_from(anl_status status);
#define TRY_ANYLANE(call) TRY(status_from(call))

#define ALLOCATE(scratch, items, count)                                                              \
    do {                                                                                             \
        (items) = (__typeof__(items))scratch_allocate(scratch, count, sizeof(__typeof__(*(items)))); \
        if (!(items)) return out_of_memory();                                                        \
    } while (0)

__attribute__((format(printf, 2, 3), returns_nonnull)) OrtStatus *fail(OrtErrorCode code, const char *format, ...);
#define out_of_memory() fail(ORT_FAIL, "out of memory")
__attribute__((format(printf, 3, 4))) void provider_log(const Provider *provider, OrtLoggingLevel level,
                                                        const char *format, ...);

// ---- translate.c. What fails with ORT_NOT_IMPLEMENTED is valid, but past what Anylane does. ----

typedef struct Nodes {
    const OrtNode **items;
    size_t count;
} Nodes;

// An optional value that the node skips is NULL.
typedef struct Values {
    const OrtValueInfo **items;
    size_t count;
} Values;

typedef enum Side { SIDE_INPUTS, SIDE_OUTPUTS, SIDE_CAPTURES } Side;

// Each comes after the nodes that feed it.
OrtStatus *graph_nodes(Scratch *scratch, const OrtGraph *graph, Nodes *nodes);
OrtStatus *node_values(Scratch *scratch, const OrtNode *node, Side side, Values *values);
// As far as ONNX Runtime has inferred it.
OrtStatus *describe_value(const OrtValueInfo *value, anl_tensor_info *info);
OrtStatus *describe_tensor(const OrtValue *tensor, anl_tensor_info *info, const void **data);
// `data` is NULL for a value that a run provides, or may replace.
OrtStatus *describe_constant(const OrtValueInfo *value, anl_tensor_info *info, const void **data);
// Adds the node alone, without its constants.
OrtStatus *translate_node(Scratch *scratch, const OrtNode *node, anl_graph *graph);
bool shape_is_fixed(const anl_shape *shape);

// ---- partition.c ----

OrtStatus *partition(Scratch *scratch, const Provider *provider, const OrtGraph *graph, OrtEpGraphSupportInfo *support);

// ---- kernel.c ----

OrtStatus *kernel_create(const Provider *provider, const OrtGraph *group, const OrtNode *fused,
                         OrtNodeComputeInfo **result);
void kernel_destroy(OrtNodeComputeInfo *base);
