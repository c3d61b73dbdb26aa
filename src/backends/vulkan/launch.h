// Where kernels meet the rest of the Vulkan backend. A kernel turns a step into dispatches and makes no Vulkan call;
// the backend owns pipelines, memory, barriers and submission.
#pragma once

#include "plan/backend.h"

// What was queried of the device, less what $ANYLANE_DISABLE masks.
typedef struct GpuTraits {
    bool is_software;       // it runs on the CPU
    uint32_t compute_units; // 0 where the driver does not tell
    uint32_t subgroup_size, smallest_subgroup, largest_subgroup;
    bool subgroup_size_control; // a dispatch may ask for any size in that range, with full subgroups
    bool subgroup_arithmetic, subgroup_shuffle;
    uint32_t invocation_limit, shared_bytes_limit, group_count_limit[3];
    uint32_t full_subgroups_limit; // in invocations, for a dispatch that asks for `subgroup_size`
    bool half_storage;             // of 8- and 16-bit elements
    bool half_arithmetic;
    uint32_t matrix_m, matrix_n, matrix_k; // cooperative matrices of half with FP32 sums; 0 for none
    bool matrix_bfloat16;                  // the same shape also takes bfloat16
    // As shaders/matrix_layout.comp found it, for A, B and the sums: [lane][element] is row * side + column, or -1.
    int32_t matrix_layout[3][64][16];
} GpuTraits;

typedef struct Spirv {
    const uint32_t *words;
    size_t bytes;
} Spirv;

// Built from one line of shaders.cmake, which also gives the `shader_<name>` objects of shaders.h.
typedef struct Shader {
    const char *name;
    Spirv narrow, baseline; // for devices with and without half_storage
} Shader;

// A place on the device. Bound buffers move between runs, so addresses are resolved when commands are recorded.
typedef struct Location {
    enum { LOCATION_NONE, LOCATION_BUFFER, LOCATION_WEIGHTS, LOCATION_SCRATCH, LOCATION_FAULTS } kind;
    int index;
    int64_t offset; // in bytes; for LOCATION_NONE, the bits to push
} Location;

enum { DISPATCH_CONSTANT_CAPACITY = 160, DISPATCH_PUSH_WORDS = 32, DISPATCH_LOCATION_CAPACITY = 12 };

typedef struct Dispatch {
    const Shader *shader;
    uint32_t constants[DISPATCH_CONSTANT_CAPACITY]; // specialization constants, by id
    uint32_t subgroup_size;                         // 0 for any
    uint32_t group_count[3];
    // Push constants: an address of two words for each location, then the words. 128 bytes in all.
    Location locations[DISPATCH_LOCATION_CAPACITY];
    int location_count;
    uint32_t words[DISPATCH_PUSH_WORDS];
    int word_count;
    KernelName name; // for profiles, where it may not be the one that the family lists first
    int phase;       // within a stage, a barrier separates the phases of all its steps; most steps have only phase 0
} Dispatch;

// One step being turned into dispatches.
typedef struct Launch {
    const GpuTraits *traits;
    const Plan *plan;
    const Step *step;
    struct Preparation *preparation; // the backend's own
    int part, part_count;            // for the packers of launch_pack_in_parts
} Launch;

// The first step of the chain that ends in `step`: itself, where there is none.
static inline const Step *chain_head(const Plan *plan, const Step *step) {
    while (step->input_count > 0 && plan_buffer(plan, &step->inputs[0])->kind == BUFFER_CHAINED) step--;
    return step;
}

// The view's first element. A constant is uploaded as it is.
anl_status launch_locate(Launch *launch, const View *view, Location *location);

// Data that is made on the host and uploaded once for each key: packed weights, or a table of parameters.
// Packers run later and in parallel, each on a copy of its argument, and write every byte that a kernel will read.
// Without a packer, the argument itself is the data.
typedef void Packer(const Launch *launch, const void *argument, void *packed);
anl_status launch_pack(Launch *launch, Digest key, int64_t bytes, Packer *packer, const void *argument,
                       size_t argument_size, Location *location);

// The same for a packer that does only part `launch->part` of `launch->part_count`, so that threads share large data.
anl_status launch_pack_in_parts(Launch *launch, Digest key, int64_t bytes, Packer *packer, const void *argument,
                                size_t argument_size, Location *location);

// Memory of the step's own until the end of its stage, with undefined contents.
anl_status launch_scratch(Launch *launch, int64_t bytes, Location *location);

anl_status launch_dispatch(Launch *launch, const Dispatch *dispatch);

// The specialization constants of the dispatch that came `age` before the latest, or NULL unless it is the shader's.
const uint32_t *launch_recent_constants(const Launch *launch, const Shader *shader, int age);

// The kernels of one primitive.
typedef struct KernelFamily {
    // As Backend.list_kernels. Only `traits`, `plan` and `step` may be used.
    int (*list)(const Launch *launch, KernelName names[KERNEL_CANDIDATE_CAPACITY]);
    anl_status (*launch)(Launch *launch, int kernel);
    // As Backend.chain_length, from the launch's step on. NULL declines.
    int (*chain_length)(const Launch *launch, int count);
} KernelFamily;

extern const KernelFamily map_family, reduce_family, scan_family, normalize_family, convolve_family, matmul_family,
    attend_family, pool_family, resample_family, gather_family, scatter_family, sort_family, suppress_family,
    compact_family, correlate_family, covary_family;

// Whether attend_family runs on the device.
bool gpu_can_attend(const GpuTraits *traits);
