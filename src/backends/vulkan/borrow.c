// The application's own device: what to create it with, and taking it on.
#include "backends/vulkan/gpu.h"

#include "base/error.h"

struct anl_vulkan_storage {
    Region region;
};

static anl_status survey(const anl_vulkan_device *application, const VkDeviceCreateInfo *created, Instance *instance,
                         Adapter *adapter) {
    instance_load(instance, application->instance, application->get_instance_proc_addr);
    if (!instance->GetPhysicalDeviceFeatures2)
        return FAIL(ANL_ERROR_ARGUMENT, "the instance was not created for Vulkan 1.2 or later");
    *adapter = (Adapter){instance, application->physical_device};
    return adapter_survey(adapter, created);
}

static bool names_a_gpu(const anl_vulkan_device *application) {
    return application && application->get_instance_proc_addr && application->instance && application->physical_device;
}

// Protected queues are reached by another call, and run only protected work.
static uint32_t plain_families(const VkDeviceCreateInfo *info) {
    uint32_t families = 0;
    for (uint32_t i = 0; i < info->queueCreateInfoCount; i++) {
        const VkDeviceQueueCreateInfo *queues = &info->pQueueCreateInfos[i];
        if (!queues->flags && queues->queueFamilyIndex < QUEUE_FAMILY_CAPACITY)
            families |= 1u << queues->queueFamilyIndex;
    }
    return families;
}

anl_status anl_vulkan_enable_features(const anl_vulkan_device *device, VkDeviceCreateInfo *create_info,
                                      anl_vulkan_storage **storage) {
    REQUIRE_ARGUMENTS(names_a_gpu(device) && create_info && storage);
    *storage = NULL;
    Instance instance;
    Adapter adapter;
    TRY(survey(device, NULL, &instance, &adapter));
    anl_vulkan_storage *created = ALLOCATE(anl_vulkan_storage, 1);
    if (!created) return FAIL_OUT_OF_MEMORY();
    VkDeviceCreateInfo extended = *create_info;
    anl_status status = adapter_request(&adapter, &extended, &created->region);
    if (status != ANL_OK) {
        anl_vulkan_storage_destroy(created);
        return status;
    }
    *create_info = extended;
    *storage = created;
    return ANL_OK;
}

void anl_vulkan_storage_destroy(anl_vulkan_storage *storage) {
    if (storage) region_free(&storage->region);
    memory_free(storage);
}

static anl_status require_features(const Adapter *adapter) {
    const bool *has = adapter->usable.features;
    const char *missing = !has[FEATURE_ADDRESSES]                                   ? "bufferDeviceAddress"
                          : has[FEATURE_MEMORY_MODEL] && !has[FEATURE_DEVICE_SCOPE] ? "vulkanMemoryModelDeviceScope"
                                                                                    : NULL;
    if (!missing) return ANL_OK;
    return FAIL(ANL_ERROR_ARGUMENT, "the device was created without %s; see anl_vulkan_enable_features", missing);
}

static anl_status choose_family(Gpu *gpu, const anl_vulkan_device *application) {
    uint32_t families = plain_families(application->create_info);
    for (uint32_t family = 0; family < QUEUE_FAMILY_CAPACITY; family++)
        if (families >> family & 1) gpu->families[gpu->family_count++] = family;
    if (!application->queue)
        return adapter_choose_family(&gpu->adapter, families)
                   ? ANL_OK
                   : FAIL(ANL_ERROR_ARGUMENT, "the device was created with no queue that computes");
    uint32_t given = application->queue_family;
    return given < QUEUE_FAMILY_CAPACITY && adapter_choose_family(&gpu->adapter, families & 1u << given)
               ? ANL_OK
               : FAIL(ANL_ERROR_ARGUMENT, "the device has no queue of family %u, or it does not compute", given);
}

anl_status gpu_borrow(Gpu *gpu, const anl_vulkan_device *application) {
    const VkDeviceCreateInfo *info = application->create_info;
    if (!names_a_gpu(application) || !application->device || !info)
        return FAIL(ANL_ERROR_ARGUMENT, "the Vulkan device lacks a handle, get_instance_proc_addr or create_info");
    if (!application->lock_queue != !application->unlock_queue)
        return FAIL(ANL_ERROR_ARGUMENT, "give both of lock_queue and unlock_queue, or neither");
    TRY(survey(application, info, &gpu->application_instance, &gpu->adapter));
    TRY(require_features(&gpu->adapter));
    TRY(choose_family(gpu, application));
    device_functions_load(gpu->adapter.instance, application->device, &gpu->vk);
    if (!gpu->vk.GetBufferDeviceAddress)
        return FAIL(ANL_ERROR_ARGUMENT, "the instance was not created for Vulkan 1.2 or later");

    gpu->application = *application;
    gpu->application.create_info = NULL;
    gpu->device = application->device;
    gpu->queue = application->queue;
    for (uint32_t i = 0; !gpu->queue && i < info->queueCreateInfoCount; i++) {
        const VkDeviceQueueCreateInfo *queues = &info->pQueueCreateInfos[i];
        if (queues->queueFamilyIndex == gpu->adapter.queue_family && !queues->flags)
            gpu->vk.GetDeviceQueue(gpu->device, queues->queueFamilyIndex, queues->queueCount - 1, &gpu->queue);
    }
    return ANL_OK;
}

bool gpu_is_applications(const Device *device) {
    return gpu_is_borrowed((const Gpu *)device);
}
