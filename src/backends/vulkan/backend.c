// The Vulkan backend's function table, and a device's life from opening to closing.
#include "backends/vulkan/executable.h"

#include "base/error.h"

#include <string.h>

static size_t list_devices(anl_device_info *devices, size_t capacity) {
    Adapter *adapters;
    size_t count;
    if (adapters_find(&adapters, &count) != ANL_OK) return 0;
    for (size_t i = 0; i < count && i < capacity; i++) devices[i] = adapters[i].info;
    memory_free(adapters);
    return count;
}

static anl_status find_adapter(size_t index, Adapter *adapter) {
    Adapter *adapters;
    size_t count;
    TRY(adapters_find(&adapters, &count));
    if (index < count) *adapter = adapters[index];
    memory_free(adapters);
    return index < count ? ANL_OK : FAIL(ANL_ERROR_NO_DEVICE, "there is no device vulkan:%zu", index);
}

static bool is_named(const VkPhysicalDeviceVulkan11Properties *names, const void *uuid, const void *luid) {
    return (!uuid || memcmp(uuid, names->deviceUUID, VK_UUID_SIZE) == 0) &&
           (!luid || (names->deviceLUIDValid && memcmp(luid, names->deviceLUID, VK_LUID_SIZE) == 0));
}

bool gpu_has_uuid(const Device *device, const void *uuid) {
    return is_named(&((const Gpu *)device)->adapter.properties11, uuid, NULL);
}

anl_status gpu_find(const void *uuid, const void *luid, size_t *index) {
    Adapter *adapters;
    size_t count;
    TRY(adapters_find(&adapters, &count));
    for (*index = 0; *index < count && !is_named(&adapters[*index].properties11, uuid, luid);) ++*index;
    memory_free(adapters);
    return *index < count ? ANL_OK : FAIL(ANL_ERROR_NO_DEVICE, "no Vulkan device has that %s", uuid ? "UUID" : "LUID");
}

static anl_status create_device(Gpu *gpu, size_t index) {
    Adapter *adapter = &gpu->adapter;
    TRY(find_adapter(index, adapter));
    VkDeviceCreateInfo info = {VK_STRUCTURE_TYPE_DEVICE_CREATE_INFO};
    Region region = {0};
    VkDevice device = VK_NULL_HANDLE;
    anl_status status = adapter_request(adapter, &info, &region);
    if (status == ANL_OK)
        status = vulkan_check(adapter->instance->CreateDevice(adapter->handle, &info, NULL, &device), "open the GPU");
    region_free(&region);
    TRY(status);
    gpu->device = device;
    device_functions_load(adapter->instance, device, &gpu->vk);
    gpu->vk.GetDeviceQueue(device, adapter->queue_family, 0, &gpu->queue);
    return ANL_OK;
}

static Digest identify_driver(const Adapter *adapter) {
    const VkPhysicalDeviceProperties *properties = &adapter->properties;
    uint32_t numbers[] = {properties->vendorID,           properties->deviceID,          properties->driverVersion,
                          adapter->properties12.driverID, adapter->traits.subgroup_size, sizeof(void *)};
    return digest_extend(digest_of(numbers, sizeof numbers), properties->pipelineCacheUUID, VK_UUID_SIZE);
}

static anl_status initialize(Gpu *gpu, const DeviceOptions *options) {
    Adapter *adapter = &gpu->adapter;
    TRY(options->borrowed ? gpu_borrow(gpu, options->borrowed) : create_device(gpu, options->index));
    gpu->driver_identity = identify_driver(adapter);
    gpu->avoids_unified_memory = adapter_avoids(adapter, "unified-memory");
    gpu->avoids_coherence = adapter_avoids(adapter, "coherent-memory");
    if (options->cache_directory && !(gpu->cache_directory = memory_format("%s", options->cache_directory)))
        return FAIL_OUT_OF_MEMORY();
    TRY(thread_pool_create(options->threads, &gpu->threads));
    TRY(pipelines_create(gpu));
    TRY(gpu_examine(gpu));

    gpu->base.info = adapter->info;
    gpu->base.abilities = (Abilities){.half = adapter->traits.half_storage,
                                      .attend = gpu_can_attend(&adapter->traits),
                                      .parallel_steps = true,
                                      .shuffled_store = true,
                                      .buffer_limit = adapter->allocation_limit};
    return ANL_OK;
}

static void close_device(Device *device) {
    if (!device) return;
    Gpu *gpu = (Gpu *)device;
    if (gpu->device) {
        batch_destroy(gpu, &gpu->errand);
        pipelines_destroy(gpu);
        heap_destroy(gpu);
        if (!gpu_is_hung(gpu) && !gpu_is_borrowed(gpu)) gpu->vk.DestroyDevice(gpu->device, NULL);
    }
    if (gpu->threads) thread_pool_destroy(gpu->threads);
    lock_destroy(&gpu->queue_lock);
    lock_destroy(&gpu->errand_lock);
    lock_destroy(&gpu->heap.lock);
    lock_destroy(&gpu->pipelines.lock);
    memory_free(gpu->cache_directory);
    memory_free(gpu);
}

static anl_status open_device(const DeviceOptions *options, Device **device) {
    Gpu *gpu = ALLOCATE(Gpu, 1);
    if (!gpu) return FAIL_OUT_OF_MEMORY();
    gpu->base.backend = &vulkan_backend;
    lock_initialize(&gpu->queue_lock);
    lock_initialize(&gpu->errand_lock);
    lock_initialize(&gpu->heap.lock);
    lock_initialize(&gpu->pipelines.lock);
    anl_status status = initialize(gpu, options);
    if (status == ANL_OK)
        *device = &gpu->base;
    else
        close_device(&gpu->base);
    return status;
}

const Backend vulkan_backend = {
    .list_devices = list_devices,
    .open = open_device,
    .close = close_device,
    .memory_create = gpu_memory_create,
    .memory_destroy = gpu_memory_destroy,
    .memory_map = gpu_memory_map,
    .memory_unmap = gpu_memory_unmap,
    .list_kernels = gpu_list_kernels,
    .chain_length = gpu_chain_length,
    .prepare = gpu_prepare,
    .release = gpu_release,
    .submit = gpu_submit,
    .wait = gpu_wait,
    .profile = gpu_profile,
};
