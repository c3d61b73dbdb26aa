// Semaphores that order runs with other queues, APIs and processes.
#include "backends/vulkan/handles.h"

#include "base/error.h"

anl_status gpu_semaphore_create(Semaphore *semaphore, const anl_handle *imported) {
    Gpu *gpu = (Gpu *)semaphore->device;
    bool is_timeline = semaphore->kind == ANL_SEMAPHORE_TIMELINE;
    if (is_timeline && !gpu->adapter.usable.features[FEATURE_TIMELINES])
        return FAIL(ANL_ERROR_UNSUPPORTED, "the device was created without timelineSemaphore");
    HandleSupport support = {0};
    if (imported) TRY(handle_require(gpu, imported->type, ANL_IMPORTS_SEMAPHORES, semaphore->kind, &support));
    if (semaphore->exported_as)
        TRY(handle_require(gpu, semaphore->exported_as, ANL_EXPORTS_SEMAPHORES, semaphore->kind, &support));

    VkExportSemaphoreCreateInfo exported = {VK_STRUCTURE_TYPE_EXPORT_SEMAPHORE_CREATE_INFO, NULL, support.vulkan_type};
    VkSemaphoreTypeCreateInfo kind = {VK_STRUCTURE_TYPE_SEMAPHORE_TYPE_CREATE_INFO,
                                      semaphore->exported_as ? &exported : NULL,
                                      is_timeline ? VK_SEMAPHORE_TYPE_TIMELINE : VK_SEMAPHORE_TYPE_BINARY};
    VkSemaphoreCreateInfo info = {VK_STRUCTURE_TYPE_SEMAPHORE_CREATE_INFO, &kind};
    VkSemaphore handle;
    TRY(vulkan_check(gpu->vk.CreateSemaphore(gpu->device, &info, NULL, &handle), "create a semaphore"));
    semaphore->handle = handle;
    return imported ? handle_import_semaphore(gpu, imported, handle) : ANL_OK;
}

anl_status gpu_semaphore_export(const Semaphore *semaphore, anl_handle *handle) {
    if (!semaphore->exported_as) return FAIL(ANL_ERROR_ARGUMENT, "the semaphore was not created to be exported");
    return handle_export_semaphore((Gpu *)semaphore->device, semaphore->handle, semaphore->exported_as, handle);
}

void gpu_semaphore_destroy(Semaphore *semaphore) {
    Gpu *gpu = (Gpu *)semaphore->device;
    if (!semaphore->is_borrowed && !gpu_is_hung(gpu)) gpu->vk.DestroySemaphore(gpu->device, semaphore->handle, NULL);
}
