// A tensor that the caller holds.
#include "runtime/tensor.h"

#include "base/error.h"
#include "base/memory.h"
#include "runtime/context.h"
#include "runtime/opencl.h"

#include <string.h>

anl_status tensor_describe(anl_context *context, anl_dtype dtype, const anl_shape *shape, anl_tensor **tensor) {
    REQUIRE_ARGUMENTS(shape && tensor);
    *tensor = NULL;
    if (!anl_dtype_size(dtype)) return FAIL(ANL_ERROR_ARGUMENT, "%d is not an element type", (int)dtype);
    if (!shape_is_valid(shape))
        return FAIL(ANL_ERROR_ARGUMENT, "a tensor cannot have the shape %s", shape_text(shape).text);
    *tensor = ALLOCATE(anl_tensor, 1);
    if (!*tensor) return FAIL_OUT_OF_MEMORY();
    (*tensor)->context = context ? context_retain(context) : NULL;
    (*tensor)->dtype = dtype;
    (*tensor)->shape = *shape;
    return ANL_OK;
}

anl_status tensor_complete(anl_tensor **tensor, anl_status status) {
    if (status == ANL_OK) return ANL_OK;
    error_prefix("a tensor of shape %s", shape_text(&(*tensor)->shape).text);
    anl_tensor_destroy(*tensor);
    *tensor = NULL;
    return status;
}

anl_status anl_tensor_create(anl_context *context, anl_dtype dtype, const anl_shape *shape, anl_tensor **tensor) {
    REQUIRE_ARGUMENTS(context);
    TRY(tensor_describe(context, dtype, shape, tensor));
    int64_t bytes = (int64_t)anl_tensor_bytes(*tensor);
    if (bytes == 0) return ANL_OK;
    Memory *memory;
    TRY(tensor_complete(tensor, context->device->backend->memory_create(context->device, bytes, &memory)));
    (*tensor)->binding.memory = memory;
    return ANL_OK;
}

anl_status anl_tensor_wrap(anl_dtype dtype, const anl_shape *shape, void *data, anl_tensor **tensor) {
    TRY(tensor_describe(NULL, dtype, shape, tensor));
    if (anl_tensor_bytes(*tensor) == 0) return ANL_OK;
    if (!data || (uintptr_t)data % anl_dtype_size(dtype) != 0)
        return tensor_complete(
            tensor, FAIL(ANL_ERROR_ARGUMENT, "the memory is NULL, or not aligned for %s", anl_dtype_name(dtype)));
    (*tensor)->binding.host = data;
    return ANL_OK;
}

anl_tensor *tensor_retain(anl_tensor *tensor) {
    if (tensor) references_add(&tensor->references);
    return tensor;
}

void anl_tensor_destroy(anl_tensor *tensor) {
    if (!tensor || !references_drop(&tensor->references)) return;
    opencl_buffer_destroy(tensor);
    Memory *memory = tensor->binding.memory;
    if (memory) memory->device->backend->memory_destroy(memory);
    anl_context_destroy(tensor->context);
    memory_free(tensor);
}

anl_dtype anl_tensor_dtype(const anl_tensor *tensor) {
    return tensor ? tensor->dtype : ANL_DTYPE_NONE;
}

const anl_shape *anl_tensor_shape(const anl_tensor *tensor) {
    return tensor ? &tensor->shape : NULL;
}

size_t anl_tensor_bytes(const anl_tensor *tensor) {
    return tensor ? (size_t)shape_count(&tensor->shape) * anl_dtype_size(tensor->dtype) : 0;
}

anl_status anl_tensor_map(anl_tensor *tensor, anl_access access, void **data) {
    REQUIRE_ARGUMENTS(tensor && data);
    if (access < ANL_READ || access > ANL_READ_WRITE)
        return FAIL(ANL_ERROR_ARGUMENT, "%d is not a kind of access", (int)access);
    if (tensor->mapped) return FAIL(ANL_ERROR_ARGUMENT, "the tensor is already mapped");
    TRY(opencl_borrow(tensor, access));
    Memory *memory = tensor->binding.memory;
    // An empty tensor gives some pointer too, since memcpy takes no NULL even for 0 bytes.
    *data = tensor->binding.host ? tensor->binding.host : tensor;
    anl_status status = memory ? memory->device->backend->memory_map(memory, access, data) : ANL_OK;
    if (status != ANL_OK) return opencl_give_back(tensor, status);
    tensor->mapped = access;
    return ANL_OK;
}

anl_status anl_tensor_unmap(anl_tensor *tensor) {
    REQUIRE_ARGUMENTS(tensor);
    anl_access access = tensor->mapped;
    if (!access) return FAIL(ANL_ERROR_ARGUMENT, "the tensor is not mapped");
    tensor->mapped = 0;
    Memory *memory = tensor->binding.memory;
    return opencl_give_back(tensor, memory ? memory->device->backend->memory_unmap(memory, access) : ANL_OK);
}

anl_status tensor_clear(anl_tensor *tensor) {
    void *data;
    TRY(anl_tensor_map(tensor, ANL_WRITE, &data));
    memset(data, 0, anl_tensor_bytes(tensor));
    return anl_tensor_unmap(tensor);
}
