// What a physical device offers, and what of that is used.
#pragma once

#include "backends/vulkan/launch.h"
#include "backends/vulkan/loader.h"

typedef enum Extension {
    EXTENSION_PORTABILITY,
    EXTENSION_SUBGROUP_SIZE,
    EXTENSION_MATRIX,
    EXTENSION_BFLOAT16,
    EXTENSION_NVIDIA_CORES,
    EXTENSION_AMD_CORES,
    EXTENSION_DOT_PRODUCT,
    EXTENSION_COUNT,
} Extension;

typedef struct Adapter {
    const Instance *instance;
    VkPhysicalDevice handle;
    anl_device_info info;
    GpuTraits traits;

    bool extensions[EXTENSION_COUNT];
    VkPhysicalDeviceProperties properties;
    VkPhysicalDeviceVulkan11Properties properties11;
    VkPhysicalDeviceVulkan12Properties properties12;
    VkPhysicalDeviceShaderIntegerDotProductProperties dot_product;
    VkPhysicalDeviceMemoryProperties memory;
    uint32_t queue_family, timestamp_bits;
    int64_t allocation_limit; // in bytes
} Adapter;

// Those that have what Anylane needs, in the loader's order. Finding none is a failure that says why.
// The caller frees the array.
anl_status adapters_find(Adapter **adapters, size_t *count);

// With one queue, and the features that the traits promise.
anl_status adapter_create_device(const Adapter *adapter, VkDevice *device);

// Whether to leave a feature alone, by $ANYLANE_DISABLE or for a quirk of the driver.
bool adapter_avoids(const Adapter *adapter, const char *feature);
// Brings the description into line with the traits.
void adapter_name_arithmetic(Adapter *adapter);
