// A plan made ready for one device: its dispatches in order, their memory, and recordings of them.
#pragma once

#include "backends/vulkan/tensor_memory.h"
#include "backends/vulkan/weights.h"
#include "base/memory.h"

// A dispatch, or one slice of a long one.
typedef struct Command {
    Pipeline *pipeline;
    uint32_t first_group[3], group_count[3];
    Location locations[DISPATCH_LOCATION_CAPACITY];
    int location_count;
    uint32_t push[DISPATCH_PUSH_WORDS]; // with the addresses left blank
    int stage, phase, step, sequence;
    double cost; // as a share of what one submission may hold
} Command;

// One of the plan's bindings.
typedef struct Port {
    int64_t bytes;
    bool is_uploaded, is_downloaded; // when it is on the host
    GpuMemory *stand_in;             // for host memory, made when first needed
    const Allocation *window;        // onto the stand-in
    void *host;                      // in the current run, or NULL
    VkDeviceAddress address;         // in the current run
} Port;

// The device fetches one piece of a large upload while the host copies the next. Each but a port's last is a
// submission of its own.
enum { UPLOAD_PIECE_BYTES = 8 << 20 };

static inline bool port_is_staged(const Port *port) {
    return port->host && port->window == &port->stand_in->staging;
}

typedef struct Recording {
    Batch batch;
    VkDeviceAddress *addresses; // of the ports; commands depend on nothing else
    uint64_t last_run;          // 0 if it holds nothing
} Recording;

enum { RECORDING_CAPACITY = 4, FAULT_WORD_COUNT = 2 };

typedef struct GpuExecutable {
    Executable base;
    Gpu *gpu;
    const Plan *plan;
    WeightStore *store;
    Region region; // holds the arrays below

    Command *commands; // by stage and then phase
    int command_count;
    GpuWeights **weights;
    int weights_count;
    Port *ports;
    Allocation *arenas, scratch, faults;

    Recording recordings[RECORDING_CAPACITY], *running;
    uint64_t run_count;
} GpuExecutable;

// What lasts only while an executable is being prepared.
typedef struct Preparation {
    GpuExecutable *executable;
    Region region;
    Packing *packings;
    size_t packing_count;
    int64_t scratch_used, scratch_bytes;
} Preparation;

// As launch_dispatch, for work too small to count against a submission.
anl_status launch_errand(Launch *launch, const Dispatch *dispatch);
// Comes after the steps' own commands, and before they are sorted.
anl_status add_prefetches(Preparation *preparation);

int gpu_chain_length(Device *device, const Plan *plan, const Step *steps, int count);
int gpu_list_kernels(Device *device, const Plan *plan, const Step *step, KernelName names[KERNEL_CANDIDATE_CAPACITY]);
anl_status gpu_prepare(Device *device, const Plan *plan, WeightStore *store, Executable **prepared);
void gpu_release(Executable *base);

anl_status gpu_submit(Executable *base, const Binding *bindings);
anl_status gpu_wait(Executable *base, unsigned *faults);
anl_status gpu_profile(Executable *base, const Binding *bindings, StepTiming *timings);

// A timestamp holds up what follows it, so none comes between two commands of one step.
static inline bool command_ends_step(const GpuExecutable *executable, int index) {
    return index + 1 == executable->command_count ||
           executable->commands[index + 1].step != executable->commands[index].step;
}

// For the ports' current addresses. With a query pool, time is stamped before the first command and at steps' ends.
anl_status executable_record(GpuExecutable *executable, Batch *batch, VkQueryPool timestamps);
