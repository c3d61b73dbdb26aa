// The lane layouts that real GPUs give their cooperative matrices.
#pragma once

#include "backends/vulkan/launch.h"

enum { LAYOUT_SIDE = 16 };

// Each gives row * LAYOUT_SIDE + column, or -1 past a lane's last element.
typedef int Layout(int use, int lane, int element, int team);
Layout layout_nvidia, layout_rdna3, layout_rdna4;

// Fills in the traits' matrix layout for their subgroup size.
void layout_apply(Layout *layout, GpuTraits *traits);
