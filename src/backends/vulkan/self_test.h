// A small convolution whose exact result is known, for finding out whether a driver gets an arithmetic right.
#pragma once

#include "backends/vulkan/gpu.h"

// Runs the default kernel for the device's present traits. Wrong numbers are ANL_ERROR_DEVICE.
anl_status self_test_run(Gpu *gpu, bool half_arithmetic);
