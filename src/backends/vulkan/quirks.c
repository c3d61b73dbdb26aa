// Features that some drivers offer but are better without. No other file asks who made a device.
#include "backends/vulkan/adapter.h"

#include "base/arithmetic.h"

#include <string.h>

// Mixed-sign dot products came with RDNA 3, as matrix instructions did.
static bool is_before_rdna3(const Adapter *adapter) {
    return !adapter->dot_product.integerDotProduct4x8BitPackedMixedSignednessAccelerated;
}

// Xe2 dropped subgroups of 8.
static bool is_before_xe2(const Adapter *adapter) {
    return adapter->traits.smallest_subgroup < 16;
}

static const struct {
    VkDriverId driver;
    bool (*applies)(const Adapter *adapter);
    const char *feature;
} quirks[] = {
    // These drivers emulate cooperative matrices, or run them more slowly than plain arithmetic.
    {VK_DRIVER_ID_AMD_PROPRIETARY, is_before_rdna3, "cooperative-matrix"},
    {VK_DRIVER_ID_AMD_OPEN_SOURCE, is_before_rdna3, "cooperative-matrix"},
    {VK_DRIVER_ID_MESA_RADV, is_before_rdna3, "cooperative-matrix"},
    {VK_DRIVER_ID_INTEL_PROPRIETARY_WINDOWS, is_before_xe2, "cooperative-matrix"},
    {VK_DRIVER_ID_INTEL_OPEN_SOURCE_MESA, is_before_xe2, "cooperative-matrix"},
};

bool adapter_avoids(const Adapter *adapter, const char *feature) {
    for (size_t i = 0; i < COUNT_OF(quirks); i++)
        if (quirks[i].driver == adapter->properties12.driverID && strcmp(quirks[i].feature, feature) == 0 &&
            quirks[i].applies(adapter))
            return true;
    return feature_is_disabled(feature);
}
