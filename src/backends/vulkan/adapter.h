// What a physical device offers, and what of that is used.
#pragma once

#include "backends/vulkan/features.h"
#include "backends/vulkan/launch.h"

enum { QUEUE_FAMILY_CAPACITY = 32 };

typedef struct Adapter {
    const Instance *instance;
    VkPhysicalDevice handle;
    anl_device_info info;
    GpuTraits traits;

    FeatureSet usable; // what is offered; on the application's device, what that enables
    VkPhysicalDeviceProperties properties;
    VkPhysicalDeviceVulkan11Properties properties11;
    VkPhysicalDeviceVulkan12Properties properties12;
    VkPhysicalDeviceShaderIntegerDotProductProperties dot_product;
    VkPhysicalDeviceExternalMemoryHostPropertiesEXT host_import;
    VkPhysicalDeviceMemoryProperties memory;
    uint32_t queue_family, timestamp_bits;
    int64_t allocation_limit; // in bytes
} Adapter;

// Those that have what Anylane needs, in the loader's order. Finding none is a failure that says why.
// The caller frees the array.
anl_status adapters_find(Adapter **adapters, size_t *count);

// Fills in an adapter of which only the instance and handle are set. `created` is NULL, or what the application made
// its device with.
anl_status adapter_survey(Adapter *adapter, const VkDeviceCreateInfo *created);
// Takes the best of the families whose bits are set, if any of them computes.
bool adapter_choose_family(Adapter *adapter, uint32_t families);

// Adds the features that the traits promise, and a queue of the adapter's family. New parts lie in the region.
anl_status adapter_request(const Adapter *adapter, VkDeviceCreateInfo *info, Region *region);

// Whether to leave a feature alone, by $ANYLANE_DISABLE or for a quirk of the driver.
bool adapter_avoids(const Adapter *adapter, const char *feature);
// Brings the description into line with the traits.
void adapter_name_arithmetic(Adapter *adapter);
