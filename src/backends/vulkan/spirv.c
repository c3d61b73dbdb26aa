// Edits SPIR-V as glslang writes it: adds execution modes, and drops calls that cannot happen.
#include "backends/vulkan/spirv.h"

#include "base/memory.h"

#include <string.h>

// From the SPIR-V specification. An instruction's first word has its length above its opcode.
enum {
    HEADER_WORDS = 5,
    OPCODE_UNDEFINED = 1,
    OPCODE_ENTRY_POINT = 15,
    OPCODE_EXECUTION_MODE = 16,
    OPCODE_CAPABILITY = 17,
    OPCODE_VOID_TYPE = 19,
    OPCODE_CALL = 57,
    OPCODE_DECORATE = 71,
    OPCODE_LABEL = 248,
    OPCODE_BRANCH_IF = 250,
    DECORATION_CONSTANT_ID = 1,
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

static bool contains(const uint32_t *ids, int count, uint32_t id) {
    while (count > 0 && ids[count - 1] != id) count--;
    return count > 0;
}

// The blocks of an `if` lie together, right before the label that a false condition jumps to.
static uint32_t *append_live_code(uint32_t *end, const uint32_t *first, const uint32_t *last,
                                  const uint32_t *constants) {
    uint32_t zeros[DISPATCH_CONSTANT_CAPACITY], void_type = 0, dead_until = 0;
    int zero_count = 0;
    for (const uint32_t *at = first; at < last; at += *at >> 16) {
        uint32_t opcode = *at & 0xffff;
        if (opcode == OPCODE_DECORATE && at[2] == DECORATION_CONSTANT_ID && constants[at[3]] == 0)
            zeros[zero_count++] = at[1];
        if (opcode == OPCODE_VOID_TYPE) void_type = at[1];
        if (opcode == OPCODE_BRANCH_IF && !dead_until && contains(zeros, zero_count, at[1])) dead_until = at[3];
        if (opcode == OPCODE_LABEL && at[1] == dead_until) dead_until = 0;
        if (opcode != OPCODE_CALL || !dead_until)
            end = append(end, at, *at >> 16);
        else if (at[1] != void_type)
            end = append(end, (uint32_t[]){3 << 16 | OPCODE_UNDEFINED, at[1], at[2]}, 3);
    }
    return end;
}

Spirv spirv_adapt(const Adapter *adapter, Spirv module, const uint32_t constants[DISPATCH_CONSTANT_CAPACITY]) {
    size_t count = module.bytes / sizeof(uint32_t);
    const uint32_t *first = module.words + HEADER_WORDS, *last = module.words + count;
    uint32_t *words = ALLOCATE(uint32_t, count + MOST_ADDED_WORDS);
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
    end = append_live_code(end, modes, last, constants);
    return (Spirv){words, (end - words) * sizeof(uint32_t)};
}
