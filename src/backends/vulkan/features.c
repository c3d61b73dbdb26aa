// Reads and writes chains of feature structs, by a table of where each feature lies.
#include "backends/vulkan/features.h"

#include "base/error.h"

#include <string.h>

static const char *const extension_names[EXTENSION_COUNT] = {
    [EXTENSION_PORTABILITY] = "VK_KHR_portability_subset",
    [EXTENSION_SUBGROUP_SIZE] = "VK_EXT_subgroup_size_control",
    [EXTENSION_MATRIX] = "VK_KHR_cooperative_matrix",
    [EXTENSION_BFLOAT16] = "VK_KHR_shader_bfloat16",
    [EXTENSION_NVIDIA_CORES] = "VK_NV_shader_sm_builtins",
    [EXTENSION_AMD_CORES] = "VK_AMD_shader_core_properties",
    [EXTENSION_DOT_PRODUCT] = "VK_KHR_shader_integer_dot_product",
    [EXTENSION_MAINTENANCE_4] = "VK_KHR_maintenance4",
    [EXTENSION_MEMORY_FD] = "VK_KHR_external_memory_fd",
    [EXTENSION_MEMORY_DMA_BUF] = "VK_EXT_external_memory_dma_buf",
    [EXTENSION_MEMORY_HOST] = "VK_EXT_external_memory_host",
    [EXTENSION_MEMORY_WIN32] = "VK_KHR_external_memory_win32",
    [EXTENSION_SEMAPHORE_FD] = "VK_KHR_external_semaphore_fd",
    [EXTENSION_SEMAPHORE_WIN32] = "VK_KHR_external_semaphore_win32",
    [EXTENSION_FOREIGN_QUEUE] = "VK_EXT_queue_family_foreign",
};

// A VkBool32 within one type of struct.
typedef struct Field {
    VkStructureType type;
    size_t struct_size, offset;
} Field;

#define FIELD(TYPE, Struct, member)                                              \
    {VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_##TYPE, sizeof(VkPhysicalDevice##Struct), \
     offsetof(VkPhysicalDevice##Struct, member)}
#define PROMOTED(minor, TYPE, Struct, member) \
    FIELD(TYPE, Struct, member), FIELD(VULKAN_1_##minor##_FEATURES, Vulkan1##minor##Features, member)

// A feature that joined the core lies in two structs, and a chain may hold only one of them.
static const struct {
    Field own, core;
    Extension extension;
} places[FEATURE_COUNT] = {
    [FEATURE_ADDRESSES] = {PROMOTED(2, BUFFER_DEVICE_ADDRESS_FEATURES, BufferDeviceAddressFeatures,
                                    bufferDeviceAddress)},
    [FEATURE_TIMELINES] = {PROMOTED(2, TIMELINE_SEMAPHORE_FEATURES, TimelineSemaphoreFeatures, timelineSemaphore)},
    [FEATURE_INT64] = {FIELD(FEATURES_2, Features2, features.shaderInt64)},
    [FEATURE_STORAGE_8] = {PROMOTED(2, 8BIT_STORAGE_FEATURES, 8BitStorageFeatures, storageBuffer8BitAccess)},
    [FEATURE_STORAGE_16] = {PROMOTED(1, 16BIT_STORAGE_FEATURES, 16BitStorageFeatures, storageBuffer16BitAccess)},
    [FEATURE_FLOAT16] = {PROMOTED(2, SHADER_FLOAT16_INT8_FEATURES, ShaderFloat16Int8Features, shaderFloat16)},
    [FEATURE_NARROW_SUBGROUP_TYPES] = {PROMOTED(2, SHADER_SUBGROUP_EXTENDED_TYPES_FEATURES,
                                                ShaderSubgroupExtendedTypesFeatures, shaderSubgroupExtendedTypes)},
    [FEATURE_MEMORY_MODEL] = {PROMOTED(2, VULKAN_MEMORY_MODEL_FEATURES, VulkanMemoryModelFeatures, vulkanMemoryModel)},
    [FEATURE_DEVICE_SCOPE] = {PROMOTED(2, VULKAN_MEMORY_MODEL_FEATURES, VulkanMemoryModelFeatures,
                                       vulkanMemoryModelDeviceScope)},
    [FEATURE_SUBGROUP_SIZE] = {PROMOTED(3, SUBGROUP_SIZE_CONTROL_FEATURES, SubgroupSizeControlFeatures,
                                        subgroupSizeControl),
                               EXTENSION_SUBGROUP_SIZE},
    [FEATURE_FULL_SUBGROUPS] = {PROMOTED(3, SUBGROUP_SIZE_CONTROL_FEATURES, SubgroupSizeControlFeatures,
                                         computeFullSubgroups),
                                EXTENSION_SUBGROUP_SIZE},
    [FEATURE_MATRIX] = {FIELD(COOPERATIVE_MATRIX_FEATURES_KHR, CooperativeMatrixFeaturesKHR, cooperativeMatrix),
                        .extension = EXTENSION_MATRIX},
    [FEATURE_BFLOAT16] = {FIELD(SHADER_BFLOAT16_FEATURES_KHR, ShaderBfloat16FeaturesKHR, shaderBFloat16Type),
                          .extension = EXTENSION_BFLOAT16},
    [FEATURE_BFLOAT16_MATRIX] = {FIELD(SHADER_BFLOAT16_FEATURES_KHR, ShaderBfloat16FeaturesKHR,
                                       shaderBFloat16CooperativeMatrix),
                                 .extension = EXTENSION_BFLOAT16},
};

// Links are read as bytes, since each is of another type than VkBaseInStructure.
static VkBool32 *find_feature(const void *chain, Feature feature) {
    const Field *own = &places[feature].own, *core = &places[feature].core;
    for (VkBaseInStructure link; chain; chain = link.pNext) {
        memcpy(&link, chain, sizeof link);
        if (link.sType == own->type) return (VkBool32 *)((char *)chain + own->offset);
        if (link.sType == core->type && core->offset) return (VkBool32 *)((char *)chain + core->offset);
    }
    return NULL;
}

// Puts the feature's own struct at the head of the chain, unless the chain already has a place for it.
static anl_status make_place(const void **chain, Feature feature, Region *region) {
    if (find_feature(*chain, feature)) return ANL_OK;
    void *link = region_allocate(region, 1, places[feature].own.struct_size);
    if (!link) return FAIL_OUT_OF_MEMORY();
    memcpy(link, &(VkBaseInStructure){places[feature].own.type, *chain}, sizeof(VkBaseInStructure));
    *chain = link;
    return ANL_OK;
}

static void note_features(const void *chain, FeatureSet *set) {
    for (Feature feature = 0; feature < FEATURE_COUNT; feature++) {
        const VkBool32 *found = find_feature(chain, feature);
        set->features[feature] = found && *found;
    }
}

static void note_extension(const char *name, FeatureSet *set) {
    for (Extension known = EXTENSION_NONE + 1; known < EXTENSION_COUNT; known++)
        set->extensions[known] |= strcmp(name, extension_names[known]) == 0;
}

static anl_status query(const Instance *instance, VkPhysicalDevice handle, FeatureSet *offered, Region *region) {
    uint32_t count = 0;
    TRY(vulkan_check(instance->EnumerateDeviceExtensionProperties(handle, NULL, &count, NULL), "list extensions"));
    VkExtensionProperties *found = region_allocate(region, count, sizeof *found);
    if (!found) return FAIL_OUT_OF_MEMORY();
    VkResult result = instance->EnumerateDeviceExtensionProperties(handle, NULL, &count, found);
    if (result != VK_INCOMPLETE) TRY(vulkan_check(result, "list extensions"));
    for (uint32_t i = 0; i < count; i++) note_extension(found[i].extensionName, offered);

    const void *chain = NULL;
    for (Feature feature = 0; feature < FEATURE_COUNT; feature++)
        if (feature != FEATURE_INT64 && offered->extensions[places[feature].extension])
            TRY(make_place(&chain, feature, region));
    VkPhysicalDeviceFeatures2 head = {VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_FEATURES_2, (void *)chain};
    instance->GetPhysicalDeviceFeatures2(handle, &head);
    note_features(&head, offered);
    return ANL_OK;
}

anl_status features_offered(const Instance *instance, VkPhysicalDevice handle, FeatureSet *offered) {
    *offered = (FeatureSet){.extensions[EXTENSION_NONE] = true};
    Region region = {0};
    anl_status status = query(instance, handle, offered, &region);
    region_free(&region);
    return status;
}

FeatureSet features_enabled(const VkDeviceCreateInfo *info) {
    FeatureSet enabled = {.extensions[EXTENSION_NONE] = true};
    for (uint32_t i = 0; i < info->enabledExtensionCount; i++)
        note_extension(info->ppEnabledExtensionNames[i], &enabled);
    note_features(info->pNext, &enabled);
    if (info->pEnabledFeatures) enabled.features[FEATURE_INT64] = info->pEnabledFeatures->shaderInt64;
    return enabled;
}

static anl_status request_extensions(FeatureSet wanted, VkDeviceCreateInfo *info, Region *region) {
    for (Feature feature = 0; feature < FEATURE_COUNT; feature++)
        wanted.extensions[places[feature].extension] |= wanted.features[feature];
    FeatureSet enabled = features_enabled(info);
    const char **names =
        (const char **)region_allocate(region, info->enabledExtensionCount + EXTENSION_COUNT, sizeof *names);
    if (!names) return FAIL_OUT_OF_MEMORY();
    for (uint32_t i = 0; i < info->enabledExtensionCount; i++) names[i] = info->ppEnabledExtensionNames[i];
    for (Extension extension = 0; extension < EXTENSION_COUNT; extension++)
        if (wanted.extensions[extension] && !enabled.extensions[extension])
            names[info->enabledExtensionCount++] = extension_names[extension];
    info->ppEnabledExtensionNames = names;
    return ANL_OK;
}

anl_status features_request(const FeatureSet *wanted, VkDeviceCreateInfo *info, Region *region) {
    // The first version's features may not be given both beside the chain and in it.
    if (info->pEnabledFeatures) {
        VkPhysicalDeviceFeatures2 link = {VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_FEATURES_2, (void *)info->pNext,
                                          *info->pEnabledFeatures};
        if (!(info->pNext = region_copy(region, &link, 1, sizeof link))) return FAIL_OUT_OF_MEMORY();
        info->pEnabledFeatures = NULL;
    }
    TRY(request_extensions(*wanted, info, region));
    for (Feature feature = 0; feature < FEATURE_COUNT; feature++)
        if (wanted->features[feature]) TRY(make_place(&info->pNext, feature, region));
    for (Feature feature = 0; feature < FEATURE_COUNT; feature++)
        if (wanted->features[feature]) *find_feature(info->pNext, feature) = VK_TRUE;
    return ANL_OK;
}
