/* Anylane inside another program: memory and semaphores shared with other APIs and processes, and runs that take their
 * place in the GPU's order with no wait on the host. vulkan.h and opencl.h go further for those two.
 *
 * Both sides must be on one GPU, so make the context with the other side's `uuid` or `luid` (anl_context_options).
 * Sharing memory orders nothing: order the work with semaphores, or wait on the host before handing a tensor over. */
#ifndef ANYLANE_SHARING_H
#define ANYLANE_SHARING_H

#include <anylane/anylane.h>

#ifdef __cplusplus
extern "C" {
#endif

typedef struct anl_semaphore anl_semaphore;
typedef struct anl_run anl_run;

/* ---- Handles ---- */

typedef enum anl_handle_type {
    ANL_HANDLE_NONE = 0,
    ANL_HANDLE_FD,             /* memory or a semaphore: the opaque fd of Vulkan, CUDA, HIP, OpenCL and OpenGL */
    ANL_HANDLE_DMA_BUF,        /* memory: Linux's, as video decoders and cameras give it */
    ANL_HANDLE_SYNC_FD,        /* a binary semaphore: Linux's sync file, which stands for one signal */
    ANL_HANDLE_HOST_POINTER,   /* memory, to import: whole pages of the caller's, which the GPU then uses in place */
    ANL_HANDLE_WIN32,          /* memory or a semaphore: the opaque NT handle that is Windows' ANL_HANDLE_FD */
    ANL_HANDLE_D3D12_RESOURCE, /* memory, to import: a committed buffer, from ID3D12Device::CreateSharedHandle */
    ANL_HANDLE_D3D12_FENCE,    /* a timeline semaphore, from the same call */
} anl_handle_type;

/* A handle always belongs to the caller: importing leaves it open, and an exported one is the caller's to close. */
typedef struct anl_handle {
    anl_handle_type type;
    int fd;        /* for the types that are descriptors */
    void *pointer; /* for the others: a HANDLE, or the host's memory */
} anl_handle;

/* Closes a descriptor or a HANDLE, and zeroes the struct. A zeroed one is left alone. */
ANL_API void anl_handle_close(anl_handle *handle);

typedef enum anl_sharing {
    ANL_IMPORTS_MEMORY = 1,
    ANL_EXPORTS_MEMORY = 2,
    ANL_IMPORTS_SEMAPHORES = 4,
    ANL_EXPORTS_SEMAPHORES = 8,
} anl_sharing;

/* What this device does with handles of a type, as anl_sharing bits. The CPU does nothing with any. */
ANL_API unsigned anl_context_sharing(const anl_context *context, anl_handle_type type);

/* ---- Tensors ---- */

/* One allocation, described as its importer must repeat it. */
typedef struct anl_shared_memory {
    anl_handle handle;
    uint64_t size;         /* of the whole allocation, in bytes */
    uint64_t offset;       /* of the tensor within it, a multiple of 16 */
    bool dedicated;        /* Vulkan allocated it for one buffer alone; always so for Direct3D 12, set or not */
    uint32_t memory_types; /* 1 << the memoryTypeIndex that Vulkan allocated it from; by default the GPU's own memory */
} anl_shared_memory;

/* A tensor over memory that another API or process made. A host pointer must outlive it. */
ANL_API anl_status anl_tensor_import(anl_context *context, anl_dtype dtype, const anl_shape *shape,
                                     const anl_shared_memory *memory, anl_tensor **tensor);
/* A new tensor with undefined contents, and the description that another API or process imports it by. */
ANL_API anl_status anl_tensor_create_shared(anl_context *context, anl_dtype dtype, const anl_shape *shape,
                                            anl_handle_type type, anl_shared_memory *memory, anl_tensor **tensor);

/* ---- Semaphores ---- */

typedef enum anl_semaphore_kind {
    ANL_SEMAPHORE_BINARY,   /* signalled and waited for in turn; the signal must be submitted before the wait */
    ANL_SEMAPHORE_TIMELINE, /* a number that starts at 0 and only grows */
} anl_semaphore_kind;

/* `type` is what it will be exported as, or ANL_HANDLE_NONE for one that only orders the context's own runs. */
ANL_API anl_status anl_semaphore_create(anl_context *context, anl_semaphore_kind kind, anl_handle_type type,
                                        anl_semaphore **semaphore);
/* A sync file is exported after the run that signals it has been enqueued, and that counts as the wait. */
ANL_API anl_status anl_semaphore_export(anl_semaphore *semaphore, anl_handle *handle);
ANL_API anl_status anl_semaphore_import(anl_context *context, anl_semaphore_kind kind, const anl_handle *handle,
                                        anl_semaphore **semaphore);
ANL_API void anl_semaphore_destroy(anl_semaphore *semaphore);

/* ---- Runs in the GPU's order ----
 *
 * An anl_run is one run of a session that the host does not attend. It is made by anl_session_enqueue, or by
 * anl_vulkan_record. The session may then be bound to other tensors or shapes and make more runs at once, for as many
 * frames as are in flight. They share its working memory and carried state, so they must execute one after another,
 * as they do on one queue. Each run that succeeds carries the state forward on the GPU, when it executes.
 *
 *  - Every tensor must be in the GPU's memory: created, imported, or a Vulkan buffer.
 *  - A model that needs the host midway (If, Loop, or a shape that depends on data) is refused.
 *  - While it has runs, a session refuses anl_session_run, submit, profile and tune.
 *  - A call on a run counts as a call on its session: one thread at a time. */

typedef struct anl_semaphore_value {
    anl_semaphore *semaphore;
    uint64_t value; /* for a timeline */
} anl_semaphore_value;

#define ANL_MAX_SEMAPHORES 8 /* to wait for, and as many to signal */

typedef struct anl_run_order {
    const anl_semaphore_value *waits; /* before any input is read */
    size_t wait_count;
    const anl_semaphore_value *signals; /* once every output is written */
    size_t signal_count;
} anl_run_order;

/* Submits a run to the context's queue, and returns without waiting. `order` may be NULL.
 * A run that waits holds up the whole context, so see that someone else will signal its semaphores, and soon:
 * waiting 30 seconds for it counts as a hung GPU. */
ANL_API anl_status anl_session_enqueue(anl_session *session, const anl_run_order *order, anl_run **run);

/* Says how a run went. It waits for an enqueued one; for a recorded one, wait for the command buffer first.
 *
 * FP16 that overflows cannot be redone here, since the outputs are already handed on. They are then wrong, the state is
 * as it was, and the session makes its later runs in FP32. That sets `*overflowed`, or is a failure if it is NULL. */
ANL_API anl_status anl_run_check(anl_run *run, bool *overflowed);

/* Until this call the run keeps alive all that it uses: session, compiled commands, tensors and semaphores.
 * It waits for an enqueued run. The command buffer of a recorded one must not be pending, nor be submitted again. */
ANL_API void anl_run_destroy(anl_run *run);

#ifdef __cplusplus
}
#endif
#endif
