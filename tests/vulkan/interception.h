// Stands between the backend and the driver, to count calls and to make the driver misbehave.
#pragma once

#include "backends/vulkan/gpu.h"

// The driver's own functions, for the device that was opened last.
extern DeviceFunctions driver;

// Devices opened from now on use each function that is not NULL here in place of the driver's.
// It returns false where there is no Vulkan.
bool intercept(DeviceFunctions replacements);
