/* The words that every part of Anylane shares: statuses, element types, shapes and device descriptions. */
#ifndef ANYLANE_TYPES_H
#define ANYLANE_TYPES_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#if defined(__GNUC__)
#define ANL_API __attribute__((visibility("default")))
#else
#define ANL_API
#endif

#ifdef __cplusplus
extern "C" {
#endif

/* Every call that can fail returns one of these. The library never prints, aborts or exits. */
typedef enum anl_status {
    ANL_OK = 0,
    ANL_ERROR_ARGUMENT,      /* a wrong name, shape, type, index or option */
    ANL_ERROR_FILE,          /* a file could not be read or written */
    ANL_ERROR_MODEL,         /* the model is damaged, or is not a model */
    ANL_ERROR_UNSUPPORTED,   /* valid, but past what Anylane or this device does */
    ANL_ERROR_NO_DEVICE,     /* no device answers to that name */
    ANL_ERROR_OUT_OF_MEMORY, /* on the host or on the device */
    ANL_ERROR_DEVICE,        /* the driver failed or the device was lost; make a new context */
    ANL_ERROR_INTERRUPTED,   /* the thread's interrupt check asked to stop */
} anl_status;

/* The message of the calling thread's last failure: one line of UTF-8, valid until its next Anylane call. */
ANL_API const char *anl_error_message(void);

/* Lets this thread's later calls be stopped, as by Ctrl-C. They call `check` on this thread between steps of compiling
 * and running, so it must be quick, and it must not call Anylane. While it gives true they fail with
 * ANL_ERROR_INTERRUPTED, leaving outputs undefined and every object usable. NULL removes the check. */
typedef bool anl_interrupt_check(void *argument);
ANL_API void anl_set_interrupt_check(anl_interrupt_check *check, void *argument);

/* Numbered as in ONNX. A boolean takes one byte, 0 or 1. */
typedef enum anl_dtype {
    ANL_DTYPE_NONE = 0,
    ANL_FLOAT32 = 1,
    ANL_UINT8 = 2,
    ANL_INT8 = 3,
    ANL_UINT16 = 4,
    ANL_INT16 = 5,
    ANL_INT32 = 6,
    ANL_INT64 = 7,
    ANL_BOOL = 9,
    ANL_FLOAT16 = 10,
    ANL_FLOAT64 = 11,
    ANL_UINT32 = 12,
    ANL_UINT64 = 13,
    ANL_BFLOAT16 = 16,
} anl_dtype;

/* Bytes an element, or 0 for a value that is not in the list above. */
ANL_API size_t anl_dtype_size(anl_dtype dtype);
/* NumPy's name, such as "float32", or NULL for a value that is not in the list above. */
ANL_API const char *anl_dtype_name(anl_dtype dtype);

#define ANL_MAX_RANK 8
#define ANL_UNKNOWN (-1) /* as a dimension or a rank: decided at run time */

/* Tensors are dense and row-major. */
typedef struct anl_shape {
    int rank;
    int64_t dims[ANL_MAX_RANK];
} anl_shape;

typedef struct anl_tensor_info {
    const char *name;
    anl_dtype dtype;
    anl_shape shape;
} anl_tensor_info;

typedef enum anl_device_kind {
    ANL_DEVICE_CPU,
    ANL_DEVICE_DISCRETE_GPU,
    ANL_DEVICE_INTEGRATED_GPU,
    ANL_DEVICE_SOFTWARE_GPU, /* a Vulkan driver that runs on the CPU */
} anl_device_kind;

typedef struct anl_device_info {
    char id[16]; /* "cpu" or "vulkan:N" */
    char name[256];
    char driver[256];    /* its name and version; empty for the CPU */
    char uuid[37];       /* in the 8-4-4-4-12 form; empty for the CPU */
    char arithmetic[32]; /* the best it has: "cooperative-matrix", "fp16", "fp32"; "avx512", "avx2", "neon", "plain" */
    anl_device_kind kind;
    uint64_t memory_bytes;
} anl_device_info;

typedef enum anl_access {
    ANL_READ = 1,
    ANL_WRITE = 2, /* alone, it promises to write every element */
    ANL_READ_WRITE = 3,
} anl_access;

typedef enum anl_attribute_type {
    ANL_ATTRIBUTE_INT = 1,
    ANL_ATTRIBUTE_FLOAT,
    ANL_ATTRIBUTE_STRING,
    ANL_ATTRIBUTE_INTS,
    ANL_ATTRIBUTE_FLOATS,
    ANL_ATTRIBUTE_STRINGS,
    ANL_ATTRIBUTE_TENSOR,
    ANL_ATTRIBUTE_GRAPH,
} anl_attribute_type;

typedef struct anl_graph anl_graph;

/* An operator's attribute. Only the fields of its type are read. */
typedef struct anl_attribute {
    const char *name;
    anl_attribute_type type;
    int64_t integer;
    float real;
    const char *string;
    size_t count; /* of integers, reals or strings */
    const int64_t *integers;
    const float *reals;
    const char *const *strings;
    anl_tensor_info tensor;
    const void *tensor_data;
    const anl_graph *graph; /* may use the names of the graph around it */
} anl_attribute;

#ifdef __cplusplus
}
#endif
#endif
