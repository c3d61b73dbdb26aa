// Adds execution modes to a SPIR-V module, which spares building every shader for every set of them.
#include "backends/vulkan/float_modes.h"

#include "base/memory.h"

#include <string.h>

// From the SPIR-V specification. An instruction's first word has its length above its opcode.
enum {
    HEADER_WORDS = 5,
    OPCODE_ENTRY_POINT = 15,
    OPCODE_EXECUTION_MODE = 16,
    OPCODE_CAPABILITY = 17,
    MODE_KEEP_SPECIAL_VALUES = 4461,
    MODE_ROUND_TO_EVEN = 4462,
    CAPABILITY_KEEP_SPECIAL_VALUES = 4466,
    CAPABILITY_ROUND_TO_EVEN = 4467,
};

enum { MOST_ADDED_WORDS = 2 * 2 + 4 * 4 };

// The widths, ORed together, that must round to even for halves to: some devices have one mode for several.
static uint32_t rounded_widths(const Adapter *adapter) {
    const VkPhysicalDeviceVulkan12Properties *offers = &adapter->properties12;
    uint32_t offered = (offers->shaderRoundingModeRTEFloat16 ? 16 : 0) |
                       (offers->shaderRoundingModeRTEFloat32 ? 32 : 0) |
                       (offers->shaderRoundingModeRTEFloat64 ? 64 : 0);
    uint32_t needed = offers->roundingModeIndependence == VK_SHADER_FLOAT_CONTROLS_INDEPENDENCE_ALL ? 16
                      : offers->roundingModeIndependence == VK_SHADER_FLOAT_CONTROLS_INDEPENDENCE_32_BIT_ONLY
                          ? 16 | 64
                          : 16 | 32 | 64;
    return adapter->traits.half_storage && offered & 16 ? needed & offered : 0;
}

static uint32_t *append(uint32_t *end, const uint32_t *words, size_t count) {
    memcpy(end, words, count * sizeof *words);
    return end + count;
}

static uint32_t *append_capability(uint32_t *end, uint32_t capability) {
    return append(end, (uint32_t[]){2 << 16 | OPCODE_CAPABILITY, capability}, 2);
}

static uint32_t *append_mode(uint32_t *end, uint32_t function, uint32_t mode, uint32_t width) {
    return append(end, (uint32_t[]){4 << 16 | OPCODE_EXECUTION_MODE, function, mode, width}, 4);
}

Spirv spirv_with_float_modes(const Adapter *adapter, Spirv module) {
    const uint32_t *first = module.words + HEADER_WORDS, *last = module.words + module.bytes / sizeof(uint32_t);
    uint32_t *words = ALLOCATE(uint32_t, last - module.words + MOST_ADDED_WORDS);
    if (!words) return (Spirv){0};
    const uint32_t *entry_point = first;
    while ((*entry_point & 0xffff) != OPCODE_ENTRY_POINT) entry_point += *entry_point >> 16;
    const uint32_t *modes = entry_point + (*entry_point >> 16), function = entry_point[2];
    bool keeps_special_values = adapter->properties12.shaderSignedZeroInfNanPreserveFloat32;
    uint32_t widths = rounded_widths(adapter);

    uint32_t *end = append(words, module.words, HEADER_WORDS);
    if (keeps_special_values) end = append_capability(end, CAPABILITY_KEEP_SPECIAL_VALUES);
    if (widths) end = append_capability(end, CAPABILITY_ROUND_TO_EVEN);
    end = append(end, first, modes - first);
    if (keeps_special_values) end = append_mode(end, function, MODE_KEEP_SPECIAL_VALUES, 32);
    for (uint32_t width = 16; width <= 64; width *= 2)
        if (widths & width) end = append_mode(end, function, MODE_ROUND_TO_EVEN, width);
    end = append(end, modes, last - modes);
    return (Spirv){words, (end - words) * sizeof(uint32_t)};
}
