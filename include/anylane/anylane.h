/* Anylane runs neural networks on any GPU through Vulkan, and on the CPU.
 *
 *   context   one device                                      any number of threads
 *   model     a graph and one copy of its weights, immutable  any number of threads
 *   session   shapes, working memory, bindings and commands   one thread at a time
 *   tensor    an input or output, reused run after run        one thread at a time
 *
 * Each object keeps alive what it was made from or has bound, so they may be destroyed in any order, and every destroy
 * call accepts NULL. In an option struct zero means the default, and a NULL struct means all defaults.
 * After a failure, anl_error_message() names the file, node and cause.
 *
 * sharing.h, vulkan.h and opencl.h are for programs whose data is already on the GPU. */
#ifndef ANYLANE_ANYLANE_H
#define ANYLANE_ANYLANE_H

#include <anylane/graph.h>
#include <anylane/types.h>

#ifdef __cplusplus
extern "C" {
#endif

#define ANL_VERSION "0.1.0"

typedef struct anl_context anl_context;
typedef struct anl_model anl_model;
typedef struct anl_session anl_session;
typedef struct anl_tensor anl_tensor;

/* The version of the library that is running; ANL_VERSION is that of the header. */
ANL_API const char *anl_version(void);

/* ---- Devices and contexts ---- */

#define ANL_MAX_DEVICES 32

/* Lists the Vulkan devices, then the CPU. A machine without Vulkan lists the CPU alone. */
ANL_API anl_status anl_list_devices(anl_device_info devices[ANL_MAX_DEVICES], size_t *count);

typedef struct anl_context_options {
    /* "auto" (the default: the best GPU, else the CPU), "gpu", "cpu", "high-performance", "low-power", "vulkan:N", part
     * of a name, or a UUID. A software Vulkan driver is used only when asked for by index, name or UUID. */
    const char *device;
    int threads;                 /* for the CPU; by default, the cores that this process may use */
    const char *cache_directory; /* by default $ANYLANE_CACHE, else the user's cache folder; "" keeps no cache */
    /* In bytes, for tensors, weights and working memory. What would pass it fails with ANL_ERROR_OUT_OF_MEMORY, once
     * the session has dropped the shapes that it remembers. By default there is no limit but the device's. */
    uint64_t memory_budget;
    /* In place of `device`, the GPU that another API names so: Vulkan, CUDA and OpenCL by 16 bytes, Direct3D by 8. */
    const void *uuid, *luid;
} anl_context_options;

ANL_API anl_status anl_context_create(const anl_context_options *options, anl_context **context);
ANL_API void anl_context_destroy(anl_context *context);
ANL_API const anl_device_info *anl_context_device(const anl_context *context);
/* Why this device was chosen, as a phrase such as "no Vulkan GPU was found". */
ANL_API const char *anl_context_reason(const anl_context *context);
/* How many times FP16 has overflowed in a session or job on this context, which then redid its work in FP32. */
ANL_API size_t anl_context_overflowed(const anl_context *context);

/* What `memory_budget` counts. On a GPU it is all that Anylane has allocated from the driver, staging included. */
typedef struct anl_memory_usage {
    uint64_t bytes, peak_bytes;
} anl_memory_usage;

ANL_API anl_memory_usage anl_context_memory(const anl_context *context);

/* ---- Models ---- */

typedef enum anl_precision {
    ANL_PRECISION_DECLARED = 0, /* what the file declares */
    ANL_PRECISION_FP16,         /* store and multiply in half, with running sums in FP32, where that gains */
    ANL_PRECISION_FP32,         /* compute in FP32 even where the file declares half */
} anl_precision;

typedef struct anl_model_options {
    anl_precision precision;
    const char *const *outputs; /* tensors to return instead of the declared outputs */
    size_t output_count;
    bool cpu_for_fp64; /* move to the CPU as on an "auto" context; see anl_model_context */
} anl_model_options;

ANL_API anl_status anl_model_load(anl_context *context, const char *path, const anl_model_options *options,
                                  anl_model **model);
/* The buffer may be freed on return. */
ANL_API anl_status anl_model_load_buffer(anl_context *context, const void *data, size_t size,
                                         const anl_model_options *options, anl_model **model);
ANL_API anl_status anl_model_create(anl_context *context, const anl_graph *graph, const anl_model_options *options,
                                    anl_model **model);
ANL_API void anl_model_destroy(anl_model *model);

/* Where the model runs, and so where its tensors are created. This is the context that it was given, except that on an
 * "auto" context a model with FP64 tensors moves to the CPU. The model owns the result. */
ANL_API anl_context *anl_model_context(const anl_model *model);

/* As declared: dimensions may be ANL_UNKNOWN, and an output's type ANL_DTYPE_NONE. NULL past the end. */
ANL_API size_t anl_model_input_count(const anl_model *model);
ANL_API size_t anl_model_output_count(const anl_model *model);
ANL_API const anl_tensor_info *anl_model_input(const anl_model *model, size_t index);
ANL_API const anl_tensor_info *anl_model_output(const anl_model *model, size_t index);
/* A NULL name means the only one. */
ANL_API anl_status anl_model_find_input(const anl_model *model, const char *name, size_t *index);
ANL_API anl_status anl_model_find_output(const anl_model *model, const char *name, size_t *index);
/* NULL if the file has no such key. */
ANL_API const char *anl_model_metadata(const anl_model *model, const char *key);

/* ---- Tensors ---- */

/* A tensor in the device's memory, with undefined contents. */
ANL_API anl_status anl_tensor_create(anl_context *context, anl_dtype dtype, const anl_shape *shape,
                                     anl_tensor **tensor);
/* A tensor over the caller's memory, which must be aligned to its elements and outlive every run that uses it.
 * The CPU works on it in place; a GPU copies it as part of each run. */
ANL_API anl_status anl_tensor_wrap(anl_dtype dtype, const anl_shape *shape, void *data, anl_tensor **tensor);
ANL_API void anl_tensor_destroy(anl_tensor *tensor);

ANL_API anl_dtype anl_tensor_dtype(const anl_tensor *tensor);
ANL_API const anl_shape *anl_tensor_shape(const anl_tensor *tensor);
ANL_API size_t anl_tensor_bytes(const anl_tensor *tensor);

/* Gives the host the elements until anl_tensor_unmap. Not between a submit that uses the tensor and its wait.
 * Unless the tensor is OpenCL's, the pointer stays readable until the tensor is destroyed. */
ANL_API anl_status anl_tensor_map(anl_tensor *tensor, anl_access access, void **data);
ANL_API anl_status anl_tensor_unmap(anl_tensor *tensor);

/* ---- Sessions ---- */

ANL_API anl_status anl_session_create(anl_model *model, anl_session **session);
/* Waits for submitted work first. */
ANL_API void anl_session_destroy(anl_session *session);

/* A binding lasts until it is replaced; NULL removes it. An input's tensor sets that input's shape.
 * An output needs no binding: the session then keeps a tensor of its own for it. */
ANL_API anl_status anl_session_bind_input(anl_session *session, size_t index, anl_tensor *tensor);
ANL_API anl_status anl_session_bind_output(anl_session *session, size_t index, anl_tensor *tensor);
/* Sets an input's shape before there is a tensor for it. Shapes that the model fixes need no call. */
ANL_API anl_status anl_session_set_shape(anl_session *session, size_t index, const anl_shape *shape);

/* Compiles for the current shapes, which a run does by itself when needed. Recent shapes are remembered. */
ANL_API anl_status anl_session_prepare(anl_session *session);
/* Prepares, and describes an output. The rank is ANL_UNKNOWN where only a run can tell. */
ANL_API anl_status anl_session_output_info(anl_session *session, size_t index, anl_tensor_info *info);

/* Submit and wait in one. */
ANL_API anl_status anl_session_run(anl_session *session);
/* Starts a run. Its tensors and the session are not to be touched until anl_session_wait, which reports its failures.
 */
ANL_API anl_status anl_session_submit(anl_session *session);
ANL_API anl_status anl_session_wait(anl_session *session);

/* The tensor with an output of the last run: the bound one, or else the session's own, which lasts until the next run.
 * NULL before a run. Do not destroy it. */
ANL_API anl_tensor *anl_session_output(const anl_session *session, size_t index);

/* Sets carried state back to zeros. Not while one of its anl_run objects (sharing.h) is executing. */
ANL_API anl_status anl_session_reset(anl_session *session);

/* Figures for the current shapes. */
typedef struct anl_session_info {
    uint64_t weight_bytes;  /* shared by all sessions of the model */
    uint64_t working_bytes; /* this session's activations */
    uint64_t operations;    /* a multiply-add counts as two */
    size_t step_count;      /* what is left to run after folding and fusion */
    bool half_precision;    /* some steps use FP16 */
    bool overflowed;        /* FP16 overflowed once, so that run was redone in FP32, as later ones are done */
} anl_session_info;

ANL_API anl_status anl_session_describe(anl_session *session, anl_session_info *info);

typedef struct anl_step_profile {
    const char *nodes;     /* the source nodes' names, separated by ", " */
    const char *primitive; /* "convolve", "map" and so on */
    const char *shape;     /* a short description of its sizes */
    const char *kernel;
    size_t stage; /* steps of one stage run side by side */
    double start_ms, duration_ms;
    uint64_t operations, bytes;
} anl_step_profile;

/* Runs, timing each step. The session owns the result until its next call. */
ANL_API anl_status anl_session_profile(anl_session *session, const anl_step_profile **steps, size_t *count);

/* Times the candidate kernels of every step at the current shapes, and keeps the winners in the cache on disk, where
 * later sessions on this device find them. `improved` may be NULL; it gets the number of steps that changed. */
ANL_API anl_status anl_session_tune(anl_session *session, size_t *improved);

#ifdef __cplusplus
}
#endif
#endif
