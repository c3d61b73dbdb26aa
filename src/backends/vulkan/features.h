// The optional parts of Vulkan that Anylane knows: what a GPU offers, what a device enables, and asking for more.
#pragma once

#include "backends/vulkan/loader.h"
#include "base/memory.h"

typedef enum Extension {
    EXTENSION_NONE, // stands for Vulkan 1.2 itself
    EXTENSION_PORTABILITY,
    EXTENSION_SUBGROUP_SIZE,
    EXTENSION_MATRIX,
    EXTENSION_BFLOAT16,
    EXTENSION_NVIDIA_CORES,
    EXTENSION_AMD_CORES,
    EXTENSION_DOT_PRODUCT,
    EXTENSION_MAINTENANCE_4,
    // Those from here on serve sharing.
    EXTENSION_MEMORY_FD,
    EXTENSION_MEMORY_DMA_BUF,
    EXTENSION_MEMORY_HOST,
    EXTENSION_MEMORY_WIN32,
    EXTENSION_SEMAPHORE_FD,
    EXTENSION_SEMAPHORE_WIN32,
    EXTENSION_FOREIGN_QUEUE,
    EXTENSION_COUNT,
} Extension;

typedef enum Feature {
    FEATURE_ADDRESSES,
    FEATURE_TIMELINES,
    FEATURE_INT64,
    FEATURE_STORAGE_8,
    FEATURE_STORAGE_16,
    FEATURE_FLOAT16,
    FEATURE_NARROW_SUBGROUP_TYPES,
    FEATURE_MEMORY_MODEL,
    FEATURE_DEVICE_SCOPE,
    FEATURE_SUBGROUP_SIZE,
    FEATURE_FULL_SUBGROUPS,
    FEATURE_MATRIX,
    FEATURE_BFLOAT16,
    FEATURE_BFLOAT16_MATRIX,
    FEATURE_COUNT,
} Feature;

typedef struct FeatureSet {
    bool extensions[EXTENSION_COUNT], features[FEATURE_COUNT];
} FeatureSet;

anl_status features_offered(const Instance *instance, VkPhysicalDevice handle, FeatureSet *offered);
FeatureSet features_enabled(const VkDeviceCreateInfo *info);

// Adds the set, and the extensions that its features come from, to what `info` asks for. New parts lie in the region.
anl_status features_request(const FeatureSet *wanted, VkDeviceCreateInfo *info, Region *region);
