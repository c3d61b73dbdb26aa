// Asks each physical device what it offers, and settles the part that is used.
#include "backends/vulkan/adapter.h"

#include "base/arithmetic.h"
#include "base/error.h"
#include "base/memory.h"

#include <stdio.h>
#include <string.h>

static void chain(void *head, void *link, VkStructureType type, bool is_wanted) {
    if (!is_wanted) return;
    VkBaseOutStructure *first = head, header = {type, first->pNext};
    memcpy(link, &header, sizeof header);
    first->pNext = link;
}

static void query_properties(Adapter *adapter, const bool *has) {
    VkPhysicalDeviceSubgroupSizeControlProperties sizes = {0};
    VkPhysicalDeviceShaderSMBuiltinsPropertiesNV nvidia = {0};
    VkPhysicalDeviceShaderCorePropertiesAMD amd = {0};
    VkPhysicalDeviceMaintenance4Properties buffers = {.maxBufferSize = UINT64_MAX};
    VkBaseOutStructure head = {0};
    chain(&head, &adapter->properties11, VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_VULKAN_1_1_PROPERTIES, true);
    chain(&head, &adapter->properties12, VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_VULKAN_1_2_PROPERTIES, true);
    chain(&head, &adapter->dot_product, VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_SHADER_INTEGER_DOT_PRODUCT_PROPERTIES,
          has[EXTENSION_DOT_PRODUCT]);
    chain(&head, &sizes, VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_SUBGROUP_SIZE_CONTROL_PROPERTIES,
          has[EXTENSION_SUBGROUP_SIZE]);
    chain(&head, &nvidia, VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_SHADER_SM_BUILTINS_PROPERTIES_NV,
          has[EXTENSION_NVIDIA_CORES]);
    chain(&head, &amd, VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_SHADER_CORE_PROPERTIES_AMD, has[EXTENSION_AMD_CORES]);
    chain(&head, &adapter->host_import, VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_EXTERNAL_MEMORY_HOST_PROPERTIES_EXT,
          has[EXTENSION_MEMORY_HOST]);
    chain(&head, &buffers, VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_MAINTENANCE_4_PROPERTIES, has[EXTENSION_MAINTENANCE_4]);
    VkPhysicalDeviceProperties2 all = {VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_PROPERTIES_2, head.pNext};
    adapter->instance->GetPhysicalDeviceProperties2(adapter->handle, &all);
    adapter->instance->GetPhysicalDeviceMemoryProperties(adapter->handle, &adapter->memory);
    // Each buffer fills one allocation.
    VkDeviceSize *largest = &adapter->properties11.maxMemoryAllocationSize;
    if (buffers.maxBufferSize < *largest) *largest = buffers.maxBufferSize;

    GpuTraits *traits = &adapter->traits;
    traits->compute_units =
        nvidia.shaderSMCount + amd.shaderEngineCount * amd.shaderArraysPerEngineCount * amd.computeUnitsPerShaderArray;
    traits->subgroup_size = adapter->properties11.subgroupSize;
    traits->smallest_subgroup = sizes.minSubgroupSize ? sizes.minSubgroupSize : traits->subgroup_size;
    traits->largest_subgroup = sizes.maxSubgroupSize ? sizes.maxSubgroupSize : traits->subgroup_size;
    traits->subgroup_size_control = sizes.requiredSubgroupSizeStages & VK_SHADER_STAGE_COMPUTE_BIT;
    traits->full_subgroups_limit =
        smaller((int64_t)sizes.maxComputeWorkgroupSubgroups * traits->subgroup_size, INT32_MAX);
}

// One that only computes leaves the desktop responsive, and on an H100 a run comes back 4 microseconds sooner.
bool adapter_choose_family(Adapter *adapter, uint32_t allowed) {
    VkQueueFamilyProperties families[QUEUE_FAMILY_CAPACITY];
    uint32_t count = COUNT_OF(families), chosen = UINT32_MAX;
    adapter->instance->GetPhysicalDeviceQueueFamilyProperties(adapter->handle, &count, families);
    VkQueueFlags unwanted = adapter_avoids(adapter, "compute-queue") ? 0 : VK_QUEUE_GRAPHICS_BIT;
    for (uint32_t i = 0; i < count; i++) {
        if (!(allowed >> i & 1) || !(families[i].queueFlags & VK_QUEUE_COMPUTE_BIT)) continue;
        if (chosen == UINT32_MAX || (families[chosen].queueFlags & unwanted && !(families[i].queueFlags & unwanted)))
            chosen = i;
    }
    if (chosen == UINT32_MAX) return false;
    adapter->queue_family = chosen;
    adapter->timestamp_bits = families[chosen].timestampValidBits;
    return true;
}

static void choose_limits(Adapter *adapter) {
    static const VkPhysicalDeviceLimits least = {.maxComputeSharedMemorySize = 16384,
                                                 .maxComputeWorkGroupCount = {65535, 65535, 65535},
                                                 .maxComputeWorkGroupInvocations = 128,
                                                 .maxComputeWorkGroupSize = {128}};
    bool is_least = adapter_avoids(adapter, "large-limits");
    const VkPhysicalDeviceLimits *limits = is_least ? &least : &adapter->properties.limits;
    GpuTraits *traits = &adapter->traits;
    traits->invocation_limit = smaller(limits->maxComputeWorkGroupInvocations, limits->maxComputeWorkGroupSize[0]);
    traits->full_subgroups_limit = smaller(traits->full_subgroups_limit, traits->invocation_limit);
    traits->is_software = adapter->properties.deviceType == VK_PHYSICAL_DEVICE_TYPE_CPU;
    traits->shared_bytes_limit = limits->maxComputeSharedMemorySize;
    memcpy(traits->group_count_limit, limits->maxComputeWorkGroupCount, sizeof traits->group_count_limit);

    // Kernels count bytes in 31 bits.
    uint64_t ceiling = is_least ? 1u << 30 : (1u << 31) - ARENA_ALIGNMENT,
             offered = adapter->properties11.maxMemoryAllocationSize;
    adapter->allocation_limit = (int64_t)(offered < ceiling ? offered : ceiling) / ARENA_ALIGNMENT * ARENA_ALIGNMENT;
}

static bool has_matrix(const VkCooperativeMatrixPropertiesKHR *shapes, uint32_t count, uint32_t side,
                       VkComponentTypeKHR type) {
    for (const VkCooperativeMatrixPropertiesKHR *shape = shapes; shape < shapes + count; shape++)
        if (shape->MSize == side && shape->NSize == side && shape->KSize == side && shape->AType == type &&
            shape->BType == type && shape->CType == VK_COMPONENT_TYPE_FLOAT32_KHR &&
            shape->ResultType == shape->CType && shape->scope == VK_SCOPE_SUBGROUP_KHR &&
            !shape->saturatingAccumulation)
            return true;
    return false;
}

// The kernels take square matrices.
static void choose_matrices(Adapter *adapter) {
    GpuTraits *traits = &adapter->traits;
    const bool *has = adapter->usable.features;
    // A loader that is older than the extension may not know its function.
    if (!has[FEATURE_MATRIX] || !adapter->instance->GetPhysicalDeviceCooperativeMatrixPropertiesKHR ||
        !has[FEATURE_MEMORY_MODEL] || !has[FEATURE_DEVICE_SCOPE] || !has[FEATURE_INT64] || !traits->half_arithmetic ||
        !traits->subgroup_size_control || !traits->subgroup_shuffle ||
        traits->subgroup_size > COUNT_OF(traits->matrix_layout[0]) || adapter_avoids(adapter, "cooperative-matrix"))
        return;
    VkCooperativeMatrixPropertiesKHR shapes[128];
    uint32_t count = COUNT_OF(shapes);
    for (uint32_t i = 0; i < count; i++)
        shapes[i] = (VkCooperativeMatrixPropertiesKHR){VK_STRUCTURE_TYPE_COOPERATIVE_MATRIX_PROPERTIES_KHR,
                                                       .scope = VK_SCOPE_DEVICE_KHR};
    if (adapter->instance->GetPhysicalDeviceCooperativeMatrixPropertiesKHR(adapter->handle, &count, shapes) < 0) return;
    for (uint32_t side = 8; side <= 16; side *= 2) {
        if (!has_matrix(shapes, count, side, VK_COMPONENT_TYPE_FLOAT16_KHR)) continue;
        traits->matrix_m = traits->matrix_n = traits->matrix_k = side;
        traits->matrix_bfloat16 = has[FEATURE_BFLOAT16] && has[FEATURE_BFLOAT16_MATRIX] &&
                                  !adapter_avoids(adapter, "bfloat16") &&
                                  has_matrix(shapes, count, side, VK_COMPONENT_TYPE_BFLOAT16_KHR);
    }
}

static void choose_traits(Adapter *adapter) {
    GpuTraits *traits = &adapter->traits;
    const bool *has = adapter->usable.features;
    VkSubgroupFeatureFlags operations = adapter->properties11.subgroupSupportedOperations;
    if (adapter_avoids(adapter, "subgroup-operations")) operations = 0;
    traits->subgroup_arithmetic = operations & VK_SUBGROUP_FEATURE_ARITHMETIC_BIT;
    traits->subgroup_shuffle = operations & VK_SUBGROUP_FEATURE_SHUFFLE_BIT;
    traits->subgroup_size_control &=
        has[FEATURE_SUBGROUP_SIZE] && has[FEATURE_FULL_SUBGROUPS] && !adapter_avoids(adapter, "subgroup-size");
    traits->half_storage =
        has[FEATURE_STORAGE_8] && has[FEATURE_STORAGE_16] && !adapter_avoids(adapter, "narrow-storage");
    traits->half_arithmetic = traits->half_storage && has[FEATURE_FLOAT16] && has[FEATURE_NARROW_SUBGROUP_TYPES] &&
                              !adapter_avoids(adapter, "fp16");
    choose_limits(adapter);
    choose_matrices(adapter);
}

void adapter_name_arithmetic(Adapter *adapter) {
    const GpuTraits *traits = &adapter->traits;
    const char *name = traits->matrix_m ? "cooperative-matrix" : traits->half_arithmetic ? "fp16" : "fp32";
    (void)snprintf(adapter->info.arithmetic, sizeof adapter->info.arithmetic, "%s", name);
}

static void describe(Adapter *adapter) {
    anl_device_info *info = &adapter->info;
    (void)snprintf(info->id, sizeof info->id, "vulkan");
    (void)snprintf(info->name, sizeof info->name, "%s", adapter->properties.deviceName);
    (void)snprintf(info->driver, sizeof info->driver, "%.100s %.150s", adapter->properties12.driverName,
                   adapter->properties12.driverInfo);
    for (int i = 0, length = 0; i < (int)VK_UUID_SIZE; i++)
        length += snprintf(info->uuid + length, sizeof info->uuid - length, "%s%02x",
                           i >= 4 && i <= 10 && i % 2 == 0 ? "-" : "", adapter->properties11.deviceUUID[i]);
    adapter_name_arithmetic(adapter);

    VkPhysicalDeviceType type = adapter->properties.deviceType;
    info->kind = type == VK_PHYSICAL_DEVICE_TYPE_CPU            ? ANL_DEVICE_SOFTWARE_GPU
                 : type == VK_PHYSICAL_DEVICE_TYPE_DISCRETE_GPU ? ANL_DEVICE_DISCRETE_GPU
                                                                : ANL_DEVICE_INTEGRATED_GPU;
    for (uint32_t i = 0; i < adapter->memory.memoryHeapCount; i++) {
        const VkMemoryHeap *heap = &adapter->memory.memoryHeaps[i];
        if (heap->flags & VK_MEMORY_HEAP_DEVICE_LOCAL_BIT && heap->size > info->memory_bytes)
            info->memory_bytes = heap->size;
    }
}

anl_status adapter_survey(Adapter *adapter, const VkDeviceCreateInfo *created) {
    adapter->instance->GetPhysicalDeviceProperties(adapter->handle, &adapter->properties);
    const char *name = adapter->properties.deviceName;
    if (adapter->properties.apiVersion < VK_API_VERSION_1_2)
        return FAIL(ANL_ERROR_NO_DEVICE, "%s lacks Vulkan 1.2", name);
    FeatureSet offered;
    TRY(features_offered(adapter->instance, adapter->handle, &offered));
    if (!offered.features[FEATURE_ADDRESSES])
        return FAIL(ANL_ERROR_NO_DEVICE, "%s lacks buffer device addresses", name);
    adapter->usable = created ? features_enabled(created) : offered;
    query_properties(adapter, offered.extensions);
    if (!adapter_choose_family(adapter, UINT32_MAX)) return FAIL(ANL_ERROR_NO_DEVICE, "%s has no compute queue", name);
    choose_traits(adapter);
    describe(adapter);
    return ANL_OK;
}

anl_status adapters_find(Adapter **adapters, size_t *count) {
    *adapters = NULL;
    *count = 0;
    const Instance *instance;
    TRY(instance_get(&instance));
    VkPhysicalDevice handles[64];
    uint32_t handle_count = COUNT_OF(handles);
    VkResult result = instance->EnumeratePhysicalDevices(instance->handle, &handle_count, handles);
    if (result == VK_ERROR_OUT_OF_HOST_MEMORY) return FAIL_OUT_OF_MEMORY();
    if (result < 0 || handle_count == 0) return FAIL(ANL_ERROR_NO_DEVICE, "no Vulkan driver found a GPU");

    Adapter *found = ALLOCATE(Adapter, handle_count);
    if (!found) return FAIL_OUT_OF_MEMORY();
    anl_status status = ANL_OK;
    for (uint32_t i = 0; i < handle_count && status != ANL_ERROR_OUT_OF_MEMORY; i++) {
        Adapter *adapter = &found[*count];
        *adapter = (Adapter){instance, handles[i]};
        status = adapter_survey(adapter, NULL);
        (void)snprintf(adapter->info.id, sizeof adapter->info.id, "vulkan:%hu", (unsigned short)*count);
        *count += status == ANL_OK;
    }
    if (*count == 0 || status == ANL_ERROR_OUT_OF_MEMORY) {
        memory_free(found);
        *count = 0;
        return status;
    }
    *adapters = found;
    return ANL_OK;
}

static FeatureSet features_used(const Adapter *adapter) {
    const GpuTraits *traits = &adapter->traits;
    bool has_matrices = traits->matrix_m != 0;
    FeatureSet used = {.extensions[EXTENSION_PORTABILITY] = adapter->usable.extensions[EXTENSION_PORTABILITY],
                       .features = {
                           [FEATURE_ADDRESSES] = true,
                           [FEATURE_TIMELINES] = adapter->usable.features[FEATURE_TIMELINES],
                           [FEATURE_STORAGE_8] = traits->half_storage,
                           [FEATURE_STORAGE_16] = traits->half_storage,
                           [FEATURE_FLOAT16] = traits->half_arithmetic,
                           [FEATURE_NARROW_SUBGROUP_TYPES] = adapter->usable.features[FEATURE_NARROW_SUBGROUP_TYPES],
                           [FEATURE_SUBGROUP_SIZE] = traits->subgroup_size_control,
                           [FEATURE_FULL_SUBGROUPS] = traits->subgroup_size_control,
                           [FEATURE_MATRIX] = has_matrices,
                           [FEATURE_INT64] = has_matrices,
                           [FEATURE_MEMORY_MODEL] = has_matrices,
                           [FEATURE_DEVICE_SCOPE] = has_matrices, // with the memory model on, all atomics need it
                           [FEATURE_BFLOAT16] = traits->matrix_bfloat16,
                           [FEATURE_BFLOAT16_MATRIX] = traits->matrix_bfloat16,
                       }};
    for (Extension sharing = EXTENSION_MEMORY_FD; sharing < EXTENSION_COUNT; sharing++)
        used.extensions[sharing] = adapter->usable.extensions[sharing];
    return used;
}

static anl_status request_queue(uint32_t family, VkDeviceCreateInfo *info, Region *region) {
    static const float priority = 1;
    VkDeviceQueueCreateInfo *queues = region_allocate(region, info->queueCreateInfoCount + 1, sizeof *queues);
    if (!queues) return FAIL_OUT_OF_MEMORY();
    for (uint32_t i = 0; i < info->queueCreateInfoCount; i++) {
        queues[i] = info->pQueueCreateInfos[i];
        if (queues[i].queueFamilyIndex == family && !queues[i].flags) return ANL_OK;
    }
    queues[info->queueCreateInfoCount++] =
        (VkDeviceQueueCreateInfo){VK_STRUCTURE_TYPE_DEVICE_QUEUE_CREATE_INFO, .queueFamilyIndex = family,
                                  .queueCount = 1, .pQueuePriorities = &priority};
    info->pQueueCreateInfos = queues;
    return ANL_OK;
}

anl_status adapter_request(const Adapter *adapter, VkDeviceCreateInfo *info, Region *region) {
    FeatureSet used = features_used(adapter);
    TRY(request_queue(adapter->queue_family, info, region));
    return features_request(&used, info, region);
}
