// A context beside an OpenCL queue, and the three routes by which a buffer's elements reach the network.
#include "runtime/opencl.h"

#include "base/error.h"
#include "base/memory.h"
#include "runtime/opencl_loader.h"
#include "runtime/sharing.h"
#include "runtime/tensor.h"

#include <string.h>

// OpenCL takes a descriptor over when it imports one, and leaves Windows' handles to the caller.
#ifdef _WIN32
static const anl_handle_type SHARED_AS = ANL_HANDLE_WIN32;
static const char SHARING_EXTENSION[] = "cl_khr_external_memory_win32";
#else
static const anl_handle_type SHARED_AS = ANL_HANDLE_FD;
static const char SHARING_EXTENSION[] = "cl_khr_external_memory_opaque_fd";
#endif

struct OpenclQueue {
    const Opencl *cl;
    ClQueue handle;
    ClContext context;
    ClDevice device;
    ClHandOver *acquire, *release; // NULL unless memory can be shared
};

struct OpenclBuffer {
    ClBuffer handle;   // what the application uses
    ClBuffer imported; // the tensor's Vulkan memory: `handle` again, another buffer, or NULL
    int borrowers;
    bool is_written; // by the first of them
};

// ---- The queue ----

static bool query_device(const OpenclQueue *queue, uint32_t name, void *value, size_t size) {
    return queue->cl->GetDeviceInfo(queue->device, name, size, value, NULL) == 0;
}

static anl_status has_extension(const OpenclQueue *queue, const char *name, bool *has) {
    size_t size = 0;
    TRY(opencl_check(queue->cl->GetDeviceInfo(queue->device, OPENCL_DEVICE_EXTENSIONS, 0, NULL, &size),
                     "list extensions"));
    char *names = ALLOCATE(char, size + 1);
    if (!names) return FAIL_OUT_OF_MEMORY();
    *has = query_device(queue, OPENCL_DEVICE_EXTENSIONS, names, size) && strstr(names, name);
    memory_free(names);
    return ANL_OK;
}

// `uuid` is NULL where the device does not tell it.
static anl_status enable_sharing(OpenclQueue *queue, const anl_context *context, const uint8_t *uuid) {
    bool imports;
    ClPlatform platform;
    TRY(has_extension(queue, SHARING_EXTENSION, &imports));
    if (!imports || !uuid || !queue->cl->CreateBufferWithProperties || feature_is_disabled("opencl-sharing") ||
        !(anl_context_sharing(context, SHARED_AS) & ANL_EXPORTS_MEMORY) || !gpu_has_uuid(context->device, uuid) ||
        !query_device(queue, OPENCL_DEVICE_PLATFORM, (void *)&platform, sizeof(ClPlatform)))
        return ANL_OK;
    void *(*find)(ClPlatform, const char *) = queue->cl->GetExtensionFunctionAddressForPlatform;
    queue->acquire = (ClHandOver *)find(platform, "clEnqueueAcquireExternalMemObjectsKHR");
    if (queue->acquire) queue->release = (ClHandOver *)find(platform, "clEnqueueReleaseExternalMemObjectsKHR");
    return ANL_OK;
}

static anl_status choose_device(const OpenclQueue *queue, const uint8_t *uuid, anl_context_options *options) {
    if ((options->device && *options->device) || options->uuid || options->luid) return ANL_OK;
    uint64_t type = 0;
    size_t index;
    if (query_device(queue, OPENCL_DEVICE_TYPE, &type, sizeof type) && type & OPENCL_DEVICE_TYPE_CPU) {
        options->device = "cpu";
        return ANL_OK;
    }
    anl_status status = uuid ? gpu_find(uuid, NULL, &index) : ANL_ERROR_NO_DEVICE;
    if (status == ANL_OK) options->uuid = uuid;
    return status == ANL_ERROR_OUT_OF_MEMORY ? status : ANL_OK;
}

static anl_status open_beside(OpenclQueue *queue, anl_context_options options, anl_context **context) {
    const Opencl *cl = queue->cl;
    TRY(opencl_check(
        cl->GetCommandQueueInfo(queue->handle, OPENCL_QUEUE_CONTEXT, sizeof(ClContext), (void *)&queue->context, NULL),
        "examine the queue"));
    TRY(opencl_check(
        cl->GetCommandQueueInfo(queue->handle, OPENCL_QUEUE_DEVICE, sizeof(ClDevice), (void *)&queue->device, NULL),
        "examine the queue"));
    uint8_t bytes[OPENCL_UUID_SIZE_KHR];
    const uint8_t *uuid = query_device(queue, OPENCL_DEVICE_UUID_KHR, bytes, sizeof bytes) ? bytes : NULL;
    TRY(choose_device(queue, uuid, &options));
    TRY(anl_context_create(&options, context));
    (*context)->automatic = false; // a model that moved to the CPU could not reach the tensors
    TRY(enable_sharing(queue, *context, uuid));
    return opencl_check(cl->RetainCommandQueue(queue->handle), "retain the queue");
}

anl_status anl_opencl_context_create(ClQueue queue, const anl_context_options *options, anl_context **context) {
    REQUIRE_ARGUMENTS(queue && context);
    *context = NULL;
    const Opencl *cl;
    TRY(opencl_load(&cl));
    OpenclQueue *beside = ALLOCATE(OpenclQueue, 1);
    if (!beside) return FAIL_OUT_OF_MEMORY();
    *beside = (OpenclQueue){cl, queue};
    anl_status status = open_beside(beside, options ? *options : (anl_context_options){0}, context);
    if (status == ANL_OK) {
        (*context)->opencl = beside;
        return ANL_OK;
    }
    memory_free(beside);
    anl_context_destroy(*context);
    *context = NULL;
    return status;
}

void opencl_queue_destroy(OpenclQueue *queue) {
    if (queue) queue->cl->ReleaseCommandQueue(queue->handle);
    memory_free(queue);
}

// A barrier follows each command, and comes before the first, so that even an out-of-order queue keeps their order.
static anl_status then(const OpenclQueue *queue, int32_t result, const char *action) {
    TRY(opencl_check(result, action));
    return opencl_check(queue->cl->EnqueueBarrierWithWaitList(queue->handle, NO_EVENTS), "use the queue");
}

static anl_status keep_order(const OpenclQueue *queue) {
    return then(queue, 0, "");
}

// ---- Buffers ----

static anl_status take_buffer(const OpenclQueue *queue, ClBuffer given, size_t bytes, OpenclBuffer *buffer) {
    size_t size;
    ClContext owner;
    TRY(opencl_check(queue->cl->GetMemObjectInfo(given, OPENCL_MEM_SIZE, sizeof size, &size, NULL), "examine it"));
    TRY(opencl_check(queue->cl->GetMemObjectInfo(given, OPENCL_MEM_CONTEXT, sizeof(ClContext), (void *)&owner, NULL),
                     "examine it"));
    if (owner != queue->context) return FAIL(ANL_ERROR_ARGUMENT, "its buffer is of another OpenCL context");
    if (size < bytes) return FAIL(ANL_ERROR_ARGUMENT, "it needs %zu bytes, and its buffer has %zu", bytes, size);
    TRY(opencl_check(queue->cl->RetainMemObject(given), "retain its buffer"));
    buffer->handle = given;
    return ANL_OK;
}

// A driver that refuses the import leaves the tensor to be copied through the host.
static anl_status share(const OpenclQueue *queue, anl_tensor *tensor) {
    anl_shared_memory shared;
    Memory *memory;
    TRY(gpu_memory_export(tensor->context->device, (int64_t)anl_tensor_bytes(tensor), SHARED_AS, &shared, &memory));
    bool is_descriptor = shared.handle.type == ANL_HANDLE_FD;
    uint64_t properties[] = {
        is_descriptor ? OPENCL_EXTERNAL_MEMORY_HANDLE_OPAQUE_FD_KHR : OPENCL_EXTERNAL_MEMORY_HANDLE_OPAQUE_WIN32_KHR,
        is_descriptor ? (uint64_t)shared.handle.fd : (uintptr_t)shared.handle.pointer,
        OPENCL_MEM_DEVICE_HANDLE_LIST_KHR,
        (uintptr_t)queue->device,
        0, // ends the devices
        0,
    };
    int32_t result;
    ClBuffer imported = queue->cl->CreateBufferWithProperties(queue->context, properties, OPENCL_MEM_READ_WRITE,
                                                              (size_t)shared.size, NULL, &result);
    if (!imported || !is_descriptor) anl_handle_close(&shared.handle);
    if (!imported) {
        memory->device->backend->memory_destroy(memory);
        return ANL_OK;
    }
    tensor->binding.memory = memory;
    tensor->opencl->imported = imported;
    return then(queue, queue->acquire(queue->handle, 1, &imported, NO_EVENTS), "acquire its memory");
}

static anl_status attach_buffer(const OpenclQueue *queue, anl_tensor *tensor, ClBuffer given) {
    size_t bytes = anl_tensor_bytes(tensor);
    if (bytes == 0) return FAIL(ANL_ERROR_ARGUMENT, "it has no elements to share");
    OpenclBuffer *buffer = tensor->opencl = ALLOCATE(OpenclBuffer, 1);
    if (!buffer) return FAIL_OUT_OF_MEMORY();
    if (given) TRY(take_buffer(queue, given, bytes, buffer));
    if (queue->release) TRY(share(queue, tensor));
    int32_t result = 0;
    if (!given)
        buffer->handle = buffer->imported
                             ? buffer->imported
                             : queue->cl->CreateBuffer(queue->context, OPENCL_MEM_READ_WRITE, bytes, NULL, &result);
    return opencl_check(result, "create its buffer");
}

anl_status anl_opencl_tensor_create(anl_context *context, anl_dtype dtype, const anl_shape *shape, ClBuffer buffer,
                                    anl_tensor **tensor) {
    REQUIRE_ARGUMENTS(context);
    TRY(tensor_describe(context, dtype, shape, tensor));
    return tensor_complete(
        tensor, context->opencl ? attach_buffer(context->opencl, *tensor, buffer)
                                : FAIL(ANL_ERROR_ARGUMENT, "this takes a context that anl_opencl_context_create made"));
}

ClBuffer anl_opencl_tensor_buffer(const anl_tensor *tensor) {
    return tensor && tensor->opencl ? tensor->opencl->handle : NULL;
}

anl_opencl_route anl_opencl_tensor_route(const anl_tensor *tensor) {
    if (!tensor || !tensor->opencl) return ANL_OPENCL_NONE;
    if (!tensor->opencl->imported) return ANL_OPENCL_HOST_COPY;
    return tensor->opencl->imported == tensor->opencl->handle ? ANL_OPENCL_SHARED : ANL_OPENCL_DEVICE_COPY;
}

static anl_status copy(const anl_tensor *tensor, ClBuffer from, ClBuffer to) {
    const OpenclQueue *queue = tensor->context->opencl;
    if (from == to) return ANL_OK;
    return then(queue, queue->cl->EnqueueCopyBuffer(queue->handle, from, to, 0, 0, anl_tensor_bytes(tensor), NO_EVENTS),
                "copy a buffer");
}

static anl_status borrow(const OpenclQueue *queue, anl_tensor *tensor, anl_access access) {
    static const uint64_t map_flags[] = {[ANL_READ] = OPENCL_MAP_READ,
                                         [ANL_WRITE] = OPENCL_MAP_WRITE_INVALIDATE_REGION,
                                         [ANL_READ_WRITE] = OPENCL_MAP_READ | OPENCL_MAP_WRITE};
    OpenclBuffer *buffer = tensor->opencl;
    TRY(keep_order(queue));
    if (!buffer->imported) {
        int32_t result;
        tensor->binding.host = queue->cl->EnqueueMapBuffer(queue->handle, buffer->handle, true, map_flags[access], 0,
                                                           anl_tensor_bytes(tensor), NO_EVENTS, &result);
        return opencl_check(result, "map a buffer");
    }
    if (access & ANL_READ) TRY(copy(tensor, buffer->handle, buffer->imported));
    TRY(opencl_check(queue->release(queue->handle, 1, &buffer->imported, NO_EVENTS), "release shared memory"));
    return opencl_check(queue->cl->Finish(queue->handle), "finish the queue");
}

anl_status opencl_borrow(anl_tensor *tensor, anl_access access) {
    OpenclBuffer *buffer = tensor ? tensor->opencl : NULL;
    if (!buffer) return ANL_OK;
    if (buffer->borrowers == 0) {
        TRY(borrow(tensor->context->opencl, tensor, access));
        buffer->is_written = access & ANL_WRITE;
    }
    buffer->borrowers++;
    return ANL_OK;
}

static anl_status give_back(const OpenclQueue *queue, anl_tensor *tensor) {
    OpenclBuffer *buffer = tensor->opencl;
    void *mapped = tensor->binding.host;
    tensor->binding.host = NULL;
    if (mapped)
        return then(queue, queue->cl->EnqueueUnmapMemObject(queue->handle, buffer->handle, mapped, NO_EVENTS),
                    "unmap a buffer");
    TRY(then(queue, queue->acquire(queue->handle, 1, &buffer->imported, NO_EVENTS), "acquire shared memory"));
    return buffer->is_written ? copy(tensor, buffer->imported, buffer->handle) : ANL_OK;
}

anl_status opencl_give_back(anl_tensor *tensor, anl_status status) {
    if (!tensor || !tensor->opencl || --tensor->opencl->borrowers > 0) return status;
    anl_status given = give_back(tensor->context->opencl, tensor);
    return given == ANL_OK ? status : given;
}

// The queue may still be using the Vulkan memory, which is freed next. If that is left acquired, NVIDIA's driver hangs
// when the application releases its OpenCL context.
void opencl_buffer_destroy(anl_tensor *tensor) {
    OpenclBuffer *buffer = tensor->opencl;
    if (!buffer) return;
    const OpenclQueue *queue = tensor->context->opencl;
    if (buffer->borrowers) (void)give_back(queue, tensor);
    if (buffer->imported) {
        (void)keep_order(queue);
        queue->release(queue->handle, 1, &buffer->imported, NO_EVENTS);
        queue->cl->Finish(queue->handle);
        queue->cl->ReleaseMemObject(buffer->imported);
    }
    if (buffer->handle && buffer->handle != buffer->imported) queue->cl->ReleaseMemObject(buffer->handle);
    memory_free(buffer);
}
