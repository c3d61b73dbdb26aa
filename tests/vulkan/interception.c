// Replaces entry points by taking over the lookup that the backend loads them with.
#include "vulkan/interception.h"

#include <string.h>

DeviceFunctions driver;
static DeviceFunctions replaced;
static PFN_vkGetDeviceProcAddr driver_lookup;

static PFN_vkVoidFunction lookup(VkDevice device, const char *wanted) {
    PFN_vkVoidFunction found = driver_lookup(device, wanted), replacement = NULL;
#define MATCH(name)                      \
    if (strcmp(wanted, "vk" #name) == 0) \
        driver.name = (PFN_vk##name)found, replacement = (PFN_vkVoidFunction)replaced.name;
    EACH_DEVICE_FUNCTION(MATCH)
    return replacement ? replacement : found;
}

bool intercept(DeviceFunctions replacements) {
    const Instance *instance;
    if (instance_get(&instance) != ANL_OK) return false;
    if (!driver_lookup) driver_lookup = instance->GetDeviceProcAddr;
    ((Instance *)instance)->GetDeviceProcAddr = lookup;
    replaced = replacements;
    return true;
}
