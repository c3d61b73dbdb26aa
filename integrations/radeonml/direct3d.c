// Contexts and tensors beside Direct3D 12. Vulkan imports the resources, and the host keeps the two queues in order.
#ifdef _WIN32
#include "objects.h"

#include <anylane/sharing.h>
#include <rml/RadeonML_d3d12.h>

#define COBJMACROS
#define WIDL_C_INLINE_WRAPPERS // for the methods that return a struct
#include <initguid.h>
// This comes second, so that it defines its identifiers.
#include <d3d12.h>

static rml_status check(HRESULT result, const char *action) {
    if (SUCCEEDED(result)) return RML_OK;
    rml_status status = result == E_OUTOFMEMORY  ? RML_ERROR_OUT_OF_MEMORY
                        : result == E_INVALIDARG ? RML_ERROR_BAD_PARAMETER
                                                 : RML_ERROR_INTERNAL;
    return FAIL(status, "Direct3D 12 could not %s (0x%08lX)", action, (unsigned long)result);
}

static void release(void *object) {
    IUnknown_Release((IUnknown *)object);
}

// The queue keeps its device alive, so the caller has nothing to release.
static rml_status device_of(ID3D12CommandQueue *queue, ID3D12Device **device) {
    TRY(check(ID3D12CommandQueue_GetDevice(queue, &IID_ID3D12Device, (void **)device), "name the queue's device"));
    release(*device);
    return RML_OK;
}

// With a fence of its own for each wait, threads need no lock.
static rml_status wait_for_queue(rml_context context) {
    ID3D12CommandQueue *queue = context->queue;
    ID3D12Device *device;
    ID3D12Fence *fence;
    TRY(device_of(queue, &device));
    TRY(check(ID3D12Device_CreateFence(device, 0, D3D12_FENCE_FLAG_NONE, &IID_ID3D12Fence, (void **)&fence),
              "make a fence"));
    HRESULT result = ID3D12CommandQueue_Signal(queue, fence, 1);
    if (SUCCEEDED(result)) result = ID3D12Fence_SetEventOnCompletion(fence, 1, NULL); // with no event, it blocks
    release(fence);
    return check(result, "wait for the queue");
}

static rml_status create_buffer(ID3D12Device *device, const anl_tensor_info *info, void **buffer) {
    D3D12_HEAP_PROPERTIES heap = {.Type = D3D12_HEAP_TYPE_DEFAULT};
    D3D12_RESOURCE_DESC description = {
        .Dimension = D3D12_RESOURCE_DIMENSION_BUFFER,
        .Width = anl_dtype_size(info->dtype),
        .Height = 1,
        .DepthOrArraySize = 1,
        .MipLevels = 1,
        .SampleDesc.Count = 1,
        .Layout = D3D12_TEXTURE_LAYOUT_ROW_MAJOR,
        .Flags = D3D12_RESOURCE_FLAG_ALLOW_UNORDERED_ACCESS,
    };
    for (int axis = 0; axis < info->shape.rank; axis++)
        if (__builtin_mul_overflow(description.Width, info->shape.dims[axis], &description.Width))
            return FAIL_OUT_OF_MEMORY();
    return check(ID3D12Device_CreateCommittedResource(device, &heap, D3D12_HEAP_FLAG_SHARED, &description,
                                                      D3D12_RESOURCE_STATE_COMMON, NULL, &IID_ID3D12Resource, buffer),
                 "make a buffer");
}

static rml_status create_tensor(rml_context context, const anl_tensor_info *info, void *buffer, rml_tensor tensor) {
    ID3D12Device *device;
    TRY(device_of(context->queue, &device));
    if (buffer)
        IUnknown_AddRef((IUnknown *)buffer);
    else
        TRY(create_buffer(device, info, &buffer));
    tensor->buffer = buffer;

    D3D12_RESOURCE_DESC description = ID3D12Resource_GetDesc(buffer);
    if (description.Dimension != D3D12_RESOURCE_DIMENSION_BUFFER)
        return FAIL(RML_ERROR_BAD_PARAMETER, "the resource is not a buffer");
    anl_shared_memory memory = {
        .handle.type = ANL_HANDLE_D3D12_RESOURCE,
        .size = ID3D12Device_GetResourceAllocationInfo(device, 0, 1, &description).SizeInBytes,
    };
    TRY(check(ID3D12Device_CreateSharedHandle(device, buffer, NULL, GENERIC_ALL, NULL, &memory.handle.pointer),
              "share the resource, which must be committed with D3D12_HEAP_FLAG_SHARED"));
    rml_status status =
        status_from(anl_tensor_import(context->context, info->dtype, &info->shape, &memory, &tensor->tensor));
    anl_handle_close(&memory.handle);
    if (status == RML_OK && anl_tensor_bytes(tensor->tensor) > description.Width)
        return FAIL(RML_ERROR_BAD_PARAMETER, "the resource is smaller than the tensor");
    return status;
}

static const Neighbour direct3d = {create_tensor, wait_for_queue, release};

rml_status rmlCreateContextFromD3DQueue(void *command_queue, rml_context *context) {
    REQUIRE_ARGUMENTS(command_queue && context);
    ID3D12Device *device;
    anl_context *opened;
    *context = NULL;
    TRY(device_of(command_queue, &device));
    LUID adapter = ID3D12Device_GetAdapterLuid(device);
    TRY_ANYLANE(anl_context_create(&(anl_context_options){.luid = &adapter}, &opened));
    TRY(context_create(opened, &direct3d, context));
    IUnknown_AddRef((IUnknown *)command_queue);
    (*context)->queue = command_queue;
    return RML_OK;
}

rml_status rmlCreateTensorFromD3DResource(rml_context context, void *resource, const rml_tensor_info *info,
                                          rml_tensor *tensor) {
    REQUIRE_ARGUMENTS(context && resource && info && tensor);
    if (context->neighbour != &direct3d) return FAIL(RML_ERROR_BAD_PARAMETER, "the context has no Direct3D 12 queue");
    return tensor_create(context, resource, info, RML_ACCESS_MODE_READ_WRITE, tensor);
}

rml_status rmlGetD3DResourceFromTensor(rml_tensor tensor, void **resource) {
    REQUIRE_ARGUMENTS(tensor && resource);
    *resource = tensor->buffer;
    return *resource ? RML_OK : FAIL(RML_ERROR_BAD_PARAMETER, "the tensor's context has no Direct3D 12 queue");
}

rml_status rmlSetD3DCommandList(rml_context context, void *command_list, void *command_allocator) {
    (void)command_allocator;
    REQUIRE_ARGUMENTS(context);
    if (!command_list) return RML_OK;
    return FAIL(RML_ERROR_NOT_IMPLEMENTED, "Vulkan cannot record into a Direct3D 12 list; execute it before rmlInfer");
}

rml_status rmlSetNumD3DCommandLists(rml_context context, unsigned int num_command_lists) {
    REQUIRE_ARGUMENTS(context);
    return num_command_lists ? RML_OK : FAIL(RML_ERROR_BAD_PARAMETER, "the number of command lists is 0");
}
#endif
