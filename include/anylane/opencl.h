/* Anylane beside the application's OpenCL: tensors that are cl_mem buffers, used in order with its command queue.
 *
 * The network itself runs on Vulkan or the CPU. anl_session_run, anl_session_submit and anl_tensor_map first wait for
 * what is already in the queue, and whatever is enqueued after the run (or its wait, or the unmap) sees the results.
 * That holds for an out-of-order queue too. anl_session_enqueue does not take these tensors.
 *
 * The OpenCL loader is opened at run time, and this header needs none of OpenCL's. */
#ifndef ANYLANE_OPENCL_H
#define ANYLANE_OPENCL_H

#include <anylane/anylane.h>

#ifdef __cplusplus
extern "C" {
#endif

/* NOLINTBEGIN(bugprone-reserved-identifier): cl_command_queue and cl_mem point to these. */
struct _cl_command_queue;
struct _cl_mem;
/* NOLINTEND(bugprone-reserved-identifier) */

/* Retains the queue. Unless the options name a device, it is the queue's own GPU where Vulkan has one of that UUID,
 * the CPU for a queue on the CPU, and otherwise "auto". */
ANL_API anl_status anl_opencl_context_create(struct _cl_command_queue *queue, const anl_context_options *options,
                                             anl_context **context);

/* A tensor over the start of the application's buffer, which it retains. With a NULL `buffer` it makes its own, and
 * only that can be shared with no copy at all, because OpenCL imports memory but exports none. */
ANL_API anl_status anl_opencl_tensor_create(anl_context *context, anl_dtype dtype, const anl_shape *shape,
                                            struct _cl_mem *buffer, anl_tensor **tensor);

/* The tensor's buffer, not retained for the caller. NULL for a tensor that the call above did not make. */
ANL_API struct _cl_mem *anl_opencl_tensor_buffer(const anl_tensor *tensor);

/* How a tensor's elements get from OpenCL to the network and back. The first two need cl_khr_external_memory, and a
 * context on the queue's own GPU. */
typedef enum anl_opencl_route {
    ANL_OPENCL_NONE = 0,    /* it is no OpenCL tensor */
    ANL_OPENCL_SHARED,      /* both use the same memory */
    ANL_OPENCL_DEVICE_COPY, /* the GPU copies between the application's buffer and shared memory */
    ANL_OPENCL_HOST_COPY,   /* the buffer is mapped to the host for each run */
} anl_opencl_route;

ANL_API anl_opencl_route anl_opencl_tensor_route(const anl_tensor *tensor);

#ifdef __cplusplus
}
#endif
#endif
