// Contexts, tensors and semaphores that are shared with the application, another API or another process.
#include "runtime/sharing.h"

#include "base/error.h"
#include "base/memory.h"
#include "runtime/tensor.h"

anl_status context_require_gpu(const anl_context *context) {
    if (context->device->backend == &vulkan_backend) return ANL_OK;
    return FAIL(ANL_ERROR_UNSUPPORTED, "the context is on the CPU, and only a GPU shares memory and semaphores");
}

anl_status context_require_borrowed(const anl_context *context) {
    if (context && context->device->backend == &vulkan_backend && gpu_is_applications(context->device)) return ANL_OK;
    return FAIL(ANL_ERROR_ARGUMENT, "this takes a context that anl_vulkan_context_create made");
}

anl_status anl_vulkan_context_create(const anl_vulkan_device *device, const anl_context_options *options,
                                     anl_context **context) {
    REQUIRE_ARGUMENTS(device && context);
    return context_create(options, device, context);
}

unsigned anl_context_sharing(const anl_context *context, anl_handle_type type) {
    return context && context->device->backend == &vulkan_backend ? gpu_sharing(context->device, type) : 0;
}

static anl_status describe_shared(anl_context *context, anl_dtype dtype, const anl_shape *shape, anl_tensor **tensor,
                                  int64_t *bytes) {
    TRY(tensor_describe(context, dtype, shape, tensor));
    TRY(tensor_complete(tensor, context_require_gpu(context)));
    *bytes = (int64_t)anl_tensor_bytes(*tensor);
    return *bytes ? ANL_OK : tensor_complete(tensor, FAIL(ANL_ERROR_ARGUMENT, "it has no elements to share"));
}

anl_status anl_tensor_import(anl_context *context, anl_dtype dtype, const anl_shape *shape,
                             const anl_shared_memory *memory, anl_tensor **tensor) {
    REQUIRE_ARGUMENTS(context && memory);
    int64_t bytes;
    TRY(describe_shared(context, dtype, shape, tensor, &bytes));
    return tensor_complete(tensor, gpu_memory_import(context->device, bytes, memory, &(*tensor)->binding.memory));
}

anl_status anl_tensor_create_shared(anl_context *context, anl_dtype dtype, const anl_shape *shape, anl_handle_type type,
                                    anl_shared_memory *memory, anl_tensor **tensor) {
    REQUIRE_ARGUMENTS(context && memory);
    *memory = (anl_shared_memory){0};
    int64_t bytes;
    TRY(describe_shared(context, dtype, shape, tensor, &bytes));
    return tensor_complete(tensor, gpu_memory_export(context->device, bytes, type, memory, &(*tensor)->binding.memory));
}

anl_status anl_vulkan_wrap_buffer(anl_context *context, anl_dtype dtype, const anl_shape *shape,
                                  const VkDescriptorBufferInfo *range, anl_tensor **tensor) {
    REQUIRE_ARGUMENTS(context && range && range->buffer);
    int64_t bytes;
    TRY(describe_shared(context, dtype, shape, tensor, &bytes));
    TRY(tensor_complete(tensor, context_require_borrowed(context)));
    return tensor_complete(tensor, gpu_memory_wrap(context->device, bytes, range, &(*tensor)->binding.memory));
}

anl_status anl_vulkan_tensor_buffer(const anl_tensor *tensor, VkDescriptorBufferInfo *range) {
    REQUIRE_ARGUMENTS(tensor && range);
    if (!tensor->binding.memory) return FAIL(ANL_ERROR_ARGUMENT, "the tensor is empty, or in the host's memory");
    TRY(context_require_borrowed(tensor->context));
    *range = gpu_memory_range(tensor->binding.memory);
    return ANL_OK;
}

// A borrowed one comes with its handle. Any other is created, and then given what is imported, if anything.
static anl_status semaphore_make(anl_context *context, Semaphore native, const anl_handle *imported,
                                 anl_semaphore **semaphore) {
    *semaphore = NULL;
    TRY(native.is_borrowed ? context_require_borrowed(context) : context_require_gpu(context));
    if (native.kind != ANL_SEMAPHORE_BINARY && native.kind != ANL_SEMAPHORE_TIMELINE)
        return FAIL(ANL_ERROR_ARGUMENT, "%d is not a kind of semaphore", (int)native.kind);
    anl_semaphore *made = ALLOCATE(anl_semaphore, 1);
    if (!made) return FAIL_OUT_OF_MEMORY();
    made->context = context_retain(context);
    made->native = native;
    made->native.device = context->device;
    anl_status status = native.is_borrowed ? ANL_OK : gpu_semaphore_create(&made->native, imported);
    if (status == ANL_OK)
        *semaphore = made;
    else
        anl_semaphore_destroy(made);
    return status;
}

anl_status anl_semaphore_create(anl_context *context, anl_semaphore_kind kind, anl_handle_type type,
                                anl_semaphore **semaphore) {
    REQUIRE_ARGUMENTS(context && semaphore);
    return semaphore_make(context, (Semaphore){.kind = kind, .exported_as = type}, NULL, semaphore);
}

anl_status anl_semaphore_import(anl_context *context, anl_semaphore_kind kind, const anl_handle *handle,
                                anl_semaphore **semaphore) {
    REQUIRE_ARGUMENTS(context && handle && semaphore);
    return semaphore_make(context, (Semaphore){.kind = kind}, handle, semaphore);
}

anl_status anl_vulkan_wrap_semaphore(anl_context *context, anl_semaphore_kind kind, VkSemaphore handle,
                                     anl_semaphore **semaphore) {
    REQUIRE_ARGUMENTS(context && handle && semaphore);
    return semaphore_make(context, (Semaphore){.kind = kind, .handle = handle, .is_borrowed = true}, NULL, semaphore);
}

anl_status anl_semaphore_export(anl_semaphore *semaphore, anl_handle *handle) {
    REQUIRE_ARGUMENTS(semaphore && handle);
    *handle = (anl_handle){0};
    return gpu_semaphore_export(&semaphore->native, handle);
}

void anl_semaphore_destroy(anl_semaphore *semaphore) {
    if (!semaphore || !references_drop(&semaphore->references)) return;
    gpu_semaphore_destroy(&semaphore->native);
    anl_context_destroy(semaphore->context);
    memory_free(semaphore);
}
