// Two small edits to a SPIR-V module on its way to the driver. They spare building every shader many times over.
#pragma once

#include "backends/vulkan/adapter.h"

// A copy that keeps infinities and NaNs and rounds halves to nearest, as far as the device can promise; Vulkan leaves
// both open unless a shader asks. It also lacks the calls under each `if` whose condition is a false specialization
// constant, which drivers would inline first and only then throw away.
// The caller frees its words, which are NULL when memory has run out.
Spirv spirv_adapt(const Adapter *adapter, Spirv module, const uint32_t constants[DISPATCH_CONSTANT_CAPACITY]);
