// The little of OpenCL that Anylane calls. Its loader is opened at run time, and building needs none of its headers.
#pragma once

#include <anylane/opencl.h>

// NOLINTBEGIN(bugprone-reserved-identifier)
typedef struct _cl_platform_id *ClPlatform;
typedef struct _cl_device_id *ClDevice;
typedef struct _cl_context *ClContext;
typedef struct _cl_command_queue *ClQueue;
typedef struct _cl_mem *ClBuffer;
typedef struct _cl_event *ClEvent;
// NOLINTEND(bugprone-reserved-identifier)

// OPENCL_X is the specification's CL_X, and a test holds them to that.
#define EACH_OPENCL_CONSTANT(DO)                        \
    DO(MEM_OBJECT_ALLOCATION_FAILURE, -4)               \
    DO(OUT_OF_RESOURCES, -5)                            \
    DO(OUT_OF_HOST_MEMORY, -6)                          \
    DO(INVALID_VALUE, -30)                              \
    DO(DEVICE_TYPE, 0x1000)                             \
    DO(DEVICE_TYPE_CPU, 2)                              \
    DO(DEVICE_EXTENSIONS, 0x1030)                       \
    DO(DEVICE_PLATFORM, 0x1031)                         \
    DO(DEVICE_UUID_KHR, 0x106A)                         \
    DO(UUID_SIZE_KHR, 16)                               \
    DO(QUEUE_CONTEXT, 0x1090)                           \
    DO(QUEUE_DEVICE, 0x1091)                            \
    DO(MEM_SIZE, 0x1102)                                \
    DO(MEM_CONTEXT, 0x1106)                             \
    DO(MEM_READ_WRITE, 1)                               \
    DO(MEM_DEVICE_HANDLE_LIST_KHR, 0x2051)              \
    DO(EXTERNAL_MEMORY_HANDLE_OPAQUE_FD_KHR, 0x2060)    \
    DO(EXTERNAL_MEMORY_HANDLE_OPAQUE_WIN32_KHR, 0x2061) \
    DO(MAP_READ, 1)                                     \
    DO(MAP_WRITE, 2)                                    \
    DO(MAP_WRITE_INVALIDATE_REGION, 4)

#define DECLARE_CONSTANT(name, value) OPENCL_##name = (value),
enum { EACH_OPENCL_CONSTANT(DECLARE_CONSTANT) };

// Every enqueuing call ends in these: the events to wait for, and the event to make.
#define EVENT_PARAMETERS uint32_t, const ClEvent *, ClEvent *
#define NO_EVENTS 0, NULL, NULL

#define EACH_OPENCL_FUNCTION(DO)                                                                                     \
    DO(int32_t, GetDeviceInfo, ClDevice, uint32_t, size_t, void *, size_t *)                                         \
    DO(int32_t, GetCommandQueueInfo, ClQueue, uint32_t, size_t, void *, size_t *)                                    \
    DO(int32_t, GetMemObjectInfo, ClBuffer, uint32_t, size_t, void *, size_t *)                                      \
    DO(void *, GetExtensionFunctionAddressForPlatform, ClPlatform, const char *)                                     \
    DO(int32_t, RetainCommandQueue, ClQueue)                                                                         \
    DO(int32_t, ReleaseCommandQueue, ClQueue)                                                                        \
    DO(int32_t, RetainMemObject, ClBuffer)                                                                           \
    DO(int32_t, ReleaseMemObject, ClBuffer)                                                                          \
    DO(ClBuffer, CreateBuffer, ClContext, uint64_t, size_t, void *, int32_t *)                                       \
    DO(ClBuffer, CreateBufferWithProperties, ClContext, const uint64_t *, uint64_t, size_t, void *, int32_t *)       \
    DO(int32_t, EnqueueBarrierWithWaitList, ClQueue, EVENT_PARAMETERS)                                               \
    DO(int32_t, EnqueueCopyBuffer, ClQueue, ClBuffer, ClBuffer, size_t, size_t, size_t, EVENT_PARAMETERS)            \
    DO(void *, EnqueueMapBuffer, ClQueue, ClBuffer, uint32_t, uint64_t, size_t, size_t, EVENT_PARAMETERS, int32_t *) \
    DO(int32_t, EnqueueUnmapMemObject, ClQueue, ClBuffer, void *, EVENT_PARAMETERS)                                  \
    DO(int32_t, Finish, ClQueue)

// clEnqueueAcquireExternalMemObjectsKHR, and the call that releases them.
typedef int32_t ClHandOver(ClQueue, uint32_t, const ClBuffer *, EVENT_PARAMETERS);

#define DECLARE_OPENCL_FUNCTION(Result, name, ...) Result (*name)(__VA_ARGS__);

// CreateBufferWithProperties is NULL before OpenCL 3.0.
typedef struct Opencl {
    EACH_OPENCL_FUNCTION(DECLARE_OPENCL_FUNCTION)
} Opencl;

anl_status opencl_load(const Opencl **functions);

// Turns a failure into a status, and a message that says what could not be done: "map a buffer".
anl_status opencl_check(int32_t result, const char *action);
