// Asks each physical device what it offers, and creates a logical device with the part that is used.
#include "backends/vulkan/adapter.h"

#include "base/arithmetic.h"
#include "base/error.h"
#include "base/memory.h"

#include <stdio.h>
#include <string.h>

static const char *const extension_names[EXTENSION_COUNT] = {
    [EXTENSION_PORTABILITY] = "VK_KHR_portability_subset",
    [EXTENSION_SUBGROUP_SIZE] = VK_EXT_SUBGROUP_SIZE_CONTROL_EXTENSION_NAME,
    [EXTENSION_MATRIX] = VK_KHR_COOPERATIVE_MATRIX_EXTENSION_NAME,
    [EXTENSION_BFLOAT16] = VK_KHR_SHADER_BFLOAT16_EXTENSION_NAME,
    [EXTENSION_NVIDIA_CORES] = VK_NV_SHADER_SM_BUILTINS_EXTENSION_NAME,
    [EXTENSION_AMD_CORES] = VK_AMD_SHADER_CORE_PROPERTIES_EXTENSION_NAME,
    [EXTENSION_DOT_PRODUCT] = VK_KHR_SHADER_INTEGER_DOT_PRODUCT_EXTENSION_NAME,
};

typedef struct Features {
    VkPhysicalDeviceFeatures2 core;
    VkPhysicalDeviceVulkan11Features core11;
    VkPhysicalDeviceVulkan12Features core12;
    VkPhysicalDeviceSubgroupSizeControlFeatures subgroup_size;
    VkPhysicalDeviceCooperativeMatrixFeaturesKHR matrix;
    VkPhysicalDeviceShaderBfloat16FeaturesKHR bfloat16;
} Features;

static void chain(void *head, void *link, VkStructureType type, bool is_wanted) {
    if (!is_wanted) return;
    VkBaseOutStructure *first = head, header = {type, first->pNext};
    memcpy(link, &header, sizeof header);
    first->pNext = link;
}

static void chain_features(Features *features, const bool *extensions) {
    VkBaseOutStructure head = {0};
    chain(&head, &features->core11, VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_VULKAN_1_1_FEATURES, true);
    chain(&head, &features->core12, VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_VULKAN_1_2_FEATURES, true);
    chain(&head, &features->subgroup_size, VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_SUBGROUP_SIZE_CONTROL_FEATURES,
          extensions[EXTENSION_SUBGROUP_SIZE]);
    chain(&head, &features->matrix, VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_COOPERATIVE_MATRIX_FEATURES_KHR,
          extensions[EXTENSION_MATRIX]);
    chain(&head, &features->bfloat16, VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_SHADER_BFLOAT16_FEATURES_KHR,
          extensions[EXTENSION_BFLOAT16]);
    features->core.sType = VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_FEATURES_2;
    features->core.pNext = head.pNext;
}

static anl_status query_extensions(Adapter *adapter) {
    uint32_t count = 0;
    PFN_vkEnumerateDeviceExtensionProperties enumerate = adapter->instance->EnumerateDeviceExtensionProperties;
    TRY(vulkan_check(enumerate(adapter->handle, NULL, &count, NULL), "list extensions"));
    VkExtensionProperties *found = ALLOCATE(VkExtensionProperties, count);
    if (!found) return FAIL_OUT_OF_MEMORY();
    VkResult result = enumerate(adapter->handle, NULL, &count, found);
    for (uint32_t i = 0; i < count; i++)
        for (int known = 0; known < EXTENSION_COUNT; known++)
            adapter->extensions[known] |= strcmp(found[i].extensionName, extension_names[known]) == 0;
    memory_free(found);
    return vulkan_check(result, "list extensions");
}

static void query_properties(Adapter *adapter) {
    VkPhysicalDeviceSubgroupSizeControlProperties sizes = {0};
    VkPhysicalDeviceShaderSMBuiltinsPropertiesNV nvidia = {0};
    VkPhysicalDeviceShaderCorePropertiesAMD amd = {0};
    const bool *has = adapter->extensions;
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
    VkPhysicalDeviceProperties2 all = {VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_PROPERTIES_2, head.pNext};
    adapter->instance->GetPhysicalDeviceProperties2(adapter->handle, &all);
    adapter->instance->GetPhysicalDeviceMemoryProperties(adapter->handle, &adapter->memory);

    GpuTraits *traits = &adapter->traits;
    traits->compute_units =
        nvidia.shaderSMCount + amd.shaderEngineCount * amd.shaderArraysPerEngineCount * amd.computeUnitsPerShaderArray;
    traits->subgroup_size = adapter->properties11.subgroupSize;
    traits->smallest_subgroup = sizes.minSubgroupSize ? sizes.minSubgroupSize : traits->subgroup_size;
    traits->largest_subgroup = sizes.maxSubgroupSize ? sizes.maxSubgroupSize : traits->subgroup_size;
    traits->subgroup_size_control = sizes.requiredSubgroupSizeStages & VK_SHADER_STAGE_COMPUTE_BIT;
}

// One that only computes leaves the desktop responsive, and on an H100 a run comes back 4 microseconds sooner.
static bool find_queue_family(Adapter *adapter) {
    VkQueueFamilyProperties families[16];
    uint32_t count = COUNT_OF(families), chosen = UINT32_MAX;
    adapter->instance->GetPhysicalDeviceQueueFamilyProperties(adapter->handle, &count, families);
    VkQueueFlags unwanted = adapter_avoids(adapter, "compute-queue") ? 0 : VK_QUEUE_GRAPHICS_BIT;
    for (uint32_t i = 0; i < count; i++) {
        if (!(families[i].queueFlags & VK_QUEUE_COMPUTE_BIT)) continue;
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
static void choose_matrices(Adapter *adapter, const Features *features) {
    GpuTraits *traits = &adapter->traits;
    if (!features->matrix.cooperativeMatrix || !features->core12.vulkanMemoryModel ||
        !features->core.features.shaderInt64 || !traits->half_arithmetic || !traits->subgroup_size_control ||
        !traits->subgroup_shuffle || traits->subgroup_size > COUNT_OF(traits->matrix_layout[0]) ||
        adapter_avoids(adapter, "cooperative-matrix"))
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
        traits->matrix_bfloat16 = features->bfloat16.shaderBFloat16CooperativeMatrix &&
                                  !adapter_avoids(adapter, "bfloat16") &&
                                  has_matrix(shapes, count, side, VK_COMPONENT_TYPE_BFLOAT16_KHR);
    }
}

static void choose_traits(Adapter *adapter, const Features *features) {
    GpuTraits *traits = &adapter->traits;
    VkSubgroupFeatureFlags operations = adapter->properties11.subgroupSupportedOperations;
    if (adapter_avoids(adapter, "subgroup-operations")) operations = 0;
    traits->subgroup_arithmetic = operations & VK_SUBGROUP_FEATURE_ARITHMETIC_BIT;
    traits->subgroup_shuffle = operations & VK_SUBGROUP_FEATURE_SHUFFLE_BIT;
    traits->subgroup_size_control &= features->subgroup_size.subgroupSizeControl &&
                                     features->subgroup_size.computeFullSubgroups &&
                                     !adapter_avoids(adapter, "subgroup-size");
    traits->half_storage = features->core11.storageBuffer16BitAccess && features->core12.storageBuffer8BitAccess &&
                           !adapter_avoids(adapter, "narrow-storage");
    traits->half_arithmetic =
        traits->half_storage && features->core12.shaderFloat16 && !adapter_avoids(adapter, "fp16");
    choose_limits(adapter);
    choose_matrices(adapter, features);
}

void adapter_name_arithmetic(Adapter *adapter) {
    const GpuTraits *traits = &adapter->traits;
    const char *name = traits->matrix_m ? "cooperative-matrix" : traits->half_arithmetic ? "fp16" : "fp32";
    (void)snprintf(adapter->info.arithmetic, sizeof adapter->info.arithmetic, "%s", name);
}

static void describe(Adapter *adapter, unsigned index) {
    anl_device_info *info = &adapter->info;
    (void)snprintf(info->id, sizeof info->id, "vulkan:%hu", (unsigned short)index);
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

static anl_status survey(Adapter *adapter, unsigned index) {
    adapter->instance->GetPhysicalDeviceProperties(adapter->handle, &adapter->properties);
    const char *name = adapter->properties.deviceName;
    if (adapter->properties.apiVersion < VK_API_VERSION_1_2)
        return FAIL(ANL_ERROR_NO_DEVICE, "%s lacks Vulkan 1.2", name);
    TRY(query_extensions(adapter));
    Features features = {0};
    chain_features(&features, adapter->extensions);
    adapter->instance->GetPhysicalDeviceFeatures2(adapter->handle, &features.core);
    if (!features.core12.bufferDeviceAddress)
        return FAIL(ANL_ERROR_NO_DEVICE, "%s lacks buffer device addresses", name);
    if (!find_queue_family(adapter)) return FAIL(ANL_ERROR_NO_DEVICE, "%s has no compute queue", name);
    query_properties(adapter);
    choose_traits(adapter, &features);
    describe(adapter, index);
    return ANL_OK;
}

anl_status adapters_find(Adapter **adapters, size_t *count) {
    *adapters = NULL;
    *count = 0;
    const Instance *instance;
    TRY(instance_get(&instance));
    VkPhysicalDevice handles[64];
    uint32_t handle_count = COUNT_OF(handles);
    if (instance->EnumeratePhysicalDevices(instance->handle, &handle_count, handles) < 0 || handle_count == 0)
        return FAIL(ANL_ERROR_NO_DEVICE, "no Vulkan driver found a GPU");

    Adapter *found = ALLOCATE(Adapter, handle_count);
    if (!found) return FAIL_OUT_OF_MEMORY();
    anl_status status = ANL_OK;
    for (uint32_t i = 0; i < handle_count && status != ANL_ERROR_OUT_OF_MEMORY; i++) {
        found[*count] = (Adapter){instance, handles[i]};
        status = survey(&found[*count], (unsigned)*count);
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

anl_status adapter_create_device(const Adapter *adapter, VkDevice *device) {
    const GpuTraits *traits = &adapter->traits;
    bool has_matrices = traits->matrix_m != 0;
    const bool wanted[EXTENSION_COUNT] = {[EXTENSION_PORTABILITY] = adapter->extensions[EXTENSION_PORTABILITY],
                                          [EXTENSION_SUBGROUP_SIZE] = traits->subgroup_size_control,
                                          [EXTENSION_MATRIX] = has_matrices,
                                          [EXTENSION_BFLOAT16] = traits->matrix_bfloat16};
    const char *names[EXTENSION_COUNT];
    uint32_t name_count = 0;
    for (int i = 0; i < EXTENSION_COUNT; i++)
        if (wanted[i]) names[name_count++] = extension_names[i];

    Features features = {
        .core.features.shaderInt64 = has_matrices,
        .core11 = {.storageBuffer16BitAccess = traits->half_storage},
        .core12 = {.bufferDeviceAddress = true,
                   .storageBuffer8BitAccess = traits->half_storage,
                   .shaderFloat16 = traits->half_arithmetic,
                   .vulkanMemoryModel = has_matrices},
        .subgroup_size = {.subgroupSizeControl = true, .computeFullSubgroups = true},
        .matrix = {.cooperativeMatrix = true},
        .bfloat16 = {.shaderBFloat16Type = true, .shaderBFloat16CooperativeMatrix = true},
    };
    Features offered = {0};
    chain_features(&offered, wanted);
    adapter->instance->GetPhysicalDeviceFeatures2(adapter->handle, &offered.core);
    // With the memory model on, every shader's atomics need this.
    features.core12.vulkanMemoryModelDeviceScope = has_matrices && offered.core12.vulkanMemoryModelDeviceScope;
    features.core12.shaderSubgroupExtendedTypes = offered.core12.shaderSubgroupExtendedTypes;
    chain_features(&features, wanted);

    VkDeviceQueueCreateInfo queue = {VK_STRUCTURE_TYPE_DEVICE_QUEUE_CREATE_INFO,
                                     .queueFamilyIndex = adapter->queue_family, .queueCount = 1,
                                     .pQueuePriorities = &(float){1}};
    VkDeviceCreateInfo info = {VK_STRUCTURE_TYPE_DEVICE_CREATE_INFO,
                               &features.core,
                               .queueCreateInfoCount = 1,
                               .pQueueCreateInfos = &queue,
                               .enabledExtensionCount = name_count,
                               .ppEnabledExtensionNames = names};
    return vulkan_check(adapter->instance->CreateDevice(adapter->handle, &info, NULL, device), "open the GPU");
}
