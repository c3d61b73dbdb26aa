// Floating-point behaviour that Vulkan leaves open unless a shader asks, and that a shader may ask only of some
// devices.
#pragma once

#include "backends/vulkan/adapter.h"

// A copy of the module that keeps infinities and NaNs and rounds halves to nearest, as far as the device can promise.
// The caller frees its words, which are NULL when memory has run out.
Spirv spirv_with_float_modes(const Adapter *adapter, Spirv module);
