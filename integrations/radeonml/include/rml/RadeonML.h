/* The main interface of RadeonML 0.9.10, as Anylane provides it. Names, values and layouts are those of AMD's library,
 * so programs built for that one need no change.
 *
 * Handles may be released in any order, and releasing NULL does nothing. A graph, model or tensor serves one thread at
 * a time. Where a call takes the name of an input or output, NULL means the only one. */
#ifndef ANYLANE_RML_RADEONML_H
#define ANYLANE_RML_RADEONML_H

#include <stddef.h>
#include <stdint.h>

#if !defined(_WIN32)
#define RML_API_ENTRY __attribute__((visibility("default")))
#elif defined(RML_BUILD)
#define RML_API_ENTRY __declspec(dllexport)
#else
#define RML_API_ENTRY __declspec(dllimport)
#endif

#ifdef __cplusplus
extern "C" {
#endif

typedef struct RmlContext *rml_context;
typedef struct RmlGraph *rml_graph;
typedef struct RmlModel *rml_model;
typedef struct RmlTensor *rml_tensor;

/* Of a path. */
#ifdef _WIN32
typedef wchar_t rml_char;
#else
typedef char rml_char;
#endif

typedef enum rml_bool { RML_FALSE, RML_TRUE } rml_bool;

typedef struct rml_strings {
    size_t num_items;
    const char *const *items;
} rml_strings;

/* ---- Failures ---- */

typedef enum rml_status {
    RML_OK = 0,
    RML_ERROR_BAD_MODEL = -100,
    RML_ERROR_BAD_PARAMETER = -110,
    RML_ERROR_DEVICE_NOT_FOUND = -120,
    RML_ERROR_FILE_NOT_FOUND = -130,
    RML_ERROR_INTERNAL = -140,
    RML_ERROR_MODEL_NOT_READY = -150, /* a shape or a tensor is still to be set */
    RML_ERROR_NOT_IMPLEMENTED = -160,
    RML_ERROR_OUT_OF_MEMORY = -170,
    RML_ERROR_UNSUPPORTED_DATA = -180,
} rml_status;

/* The message of the calling thread's last failure. */
RML_API_ENTRY const char *rmlGetLastError(void);
/* The log is on standard error, and on at first. It names each context's device, and tells of an FP16 overflow. */
RML_API_ENTRY void rmlSetLoggingEnabled(rml_bool enabled);

/* ---- Contexts ---- */

#define RML_DEVICE_IDX_UNSPECIFIED 0u /* the best GPU, else the CPU */

typedef struct rml_context_params {
    uint32_t device_idx; /* a row of `anylane devices`, counted from 1 */
} rml_context_params;

/* `params` may be NULL. */
RML_API_ENTRY rml_status rmlCreateDefaultContext(const rml_context_params *params, rml_context *context);
RML_API_ENTRY void rmlReleaseContext(rml_context context);

/* ---- Tensors ---- */

typedef enum rml_dtype {
    RML_DTYPE_UNSPECIFIED = 0,
    RML_DTYPE_FLOAT32 = 100,
    RML_DTYPE_FLOAT16 = 101,
    RML_DTYPE_UINT8 = 110,
    RML_DTYPE_INT32 = 120,
} rml_dtype;

/* The axes, outermost first: batch, channels, height and width, and a filter's output and input channels.
 * Without a layout, a shape ends at its first 0. */
typedef enum rml_layout {
    RML_LAYOUT_UNSPECIFIED = 0,
    RML_LAYOUT_SCALAR = 200,
    RML_LAYOUT_C = 210,
    RML_LAYOUT_HW = 220,
    RML_LAYOUT_NC = 221,
    RML_LAYOUT_CHW = 230,
    RML_LAYOUT_HWC = 231,
    RML_LAYOUT_NCHW = 240,
    RML_LAYOUT_NHWC = 241,
    RML_LAYOUT_OIHW = 242,
    RML_LAYOUT_HWIO = 243,
} rml_layout;

#define RML_TENSOR_MAX_RANK ((size_t)5)
#define RML_DIM_UNSPECIFIED 0u

typedef struct rml_tensor_info {
    rml_dtype dtype;
    rml_layout layout;
    uint32_t shape[RML_TENSOR_MAX_RANK];
} rml_tensor_info;

/* What the host does with a mapped tensor. */
typedef enum rml_access_mode {
    RML_ACCESS_MODE_UNSPECIFIED = 0,
    RML_ACCESS_MODE_READ_ONLY = 300,
    RML_ACCESS_MODE_READ_WRITE = 310,
    RML_ACCESS_MODE_WRITE_ONLY = 320,
    RML_ACCESS_MODE_DEVICE_ONLY = 330, /* it is never mapped */
} rml_access_mode;

RML_API_ENTRY rml_status rmlCreateTensor(rml_context context, const rml_tensor_info *info, rml_access_mode mode,
                                         rml_tensor *tensor);
RML_API_ENTRY rml_status rmlGetTensorInfo(rml_tensor tensor, rml_tensor_info *info);
/* `size` is in bytes, and may be NULL. */
RML_API_ENTRY rml_status rmlMapTensor(rml_tensor tensor, void **data, size_t *size);
/* `data` is ignored. */
RML_API_ENTRY rml_status rmlUnmapTensor(rml_tensor tensor, void *data);
RML_API_ENTRY void rmlReleaseTensor(rml_tensor tensor);

/* ---- Graphs from files. RadeonML_graph.h has the rest, rmlReleaseGraph included. ---- */

typedef enum rml_graph_format {
    RML_GRAPH_FORMAT_UNSPECIFIED = 0,
    RML_GRAPH_FORMAT_TF = 400,
    RML_GRAPH_FORMAT_TF_TXT = 410,
    RML_GRAPH_FORMAT_ONNX = 420,
    RML_GRAPH_FORMAT_ONNX_TXT = 430,
} rml_graph_format;

RML_API_ENTRY rml_status rmlLoadGraphFromFile(const rml_char *path, rml_graph *graph);
/* `format` is ignored, since the content tells it. */
RML_API_ENTRY rml_status rmlLoadGraphFromBuffer(size_t size, const void *buffer, rml_graph_format format,
                                                rml_graph *graph);

/* ---- Models ---- */

typedef struct rml_memory_info {
    size_t gpu_total; /* bytes of weights and working memory */
} rml_memory_info;

RML_API_ENTRY rml_status rmlCreateModelFromGraph(rml_context context, rml_graph graph, rml_model *model);
/* Any tensors of the graph, in place of its outputs. The outputs' tensors are then to be set again. */
RML_API_ENTRY rml_status rmlSetModelOutputNames(rml_model model, const rml_strings *names);

RML_API_ENTRY rml_status rmlGetModelInputInfo(rml_model model, const char *name, rml_tensor_info *info);
RML_API_ENTRY rml_status rmlSetModelInputInfo(rml_model model, const char *name, const rml_tensor_info *info);

/* These three compile the model, so they need the shape of every input. */
RML_API_ENTRY rml_status rmlGetModelOutputInfo(rml_model model, const char *name, rml_tensor_info *info);
RML_API_ENTRY rml_status rmlGetModelMemoryInfo(rml_model model, rml_memory_info *info);
RML_API_ENTRY rml_status rmlPrepareModel(rml_model model);

/* An input's tensor also sets its shape. */
RML_API_ENTRY rml_status rmlSetModelInput(rml_model model, const char *name, rml_tensor input);
RML_API_ENTRY rml_status rmlSetModelOutput(rml_model model, const char *name, rml_tensor output);
/* Needs a tensor for every input and output, and returns once the outputs are written. */
RML_API_ENTRY rml_status rmlInfer(rml_model model);
RML_API_ENTRY rml_status rmlResetModelStates(rml_model model);
RML_API_ENTRY void rmlReleaseModel(rml_model model);

#ifdef __cplusplus
}
#endif
#endif
