// A plan made ready for one device: its dispatches in order, their memory, and recordings of them.
#pragma once

#include "backends/vulkan/sharing.h"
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
    KernelName name; // or empty
    double cost;     // as a share of what one submission may hold
} Command;

// One of the plan's bindings.
typedef struct Port {
    int64_t bytes, written_count;
    bool is_uploaded, is_downloaded; // when it is on the host
    GpuMemory *stand_in;             // for host memory, made when first needed
    const Allocation *window;        // onto the stand-in
    void *host;                      // in the current run, or NULL
    const GpuMemory *memory;         // in the current run: the bound one or the stand-in; NULL if no step uses it
} Port;

// The device fetches one piece of a large upload while the host copies the next. Each but a port's last is a
// submission of its own.
enum { UPLOAD_PIECE_BYTES = 8 << 20 };

static inline bool port_is_staged(const Port *port) {
    return port->host && port->window == &port->stand_in->staging;
}

// The commands of one run, for one set of bindings.
struct Recording {
    struct GpuExecutable *executable;
    Batch batch;        // empty where the commands went to the application
    Allocation faults;  // FAULT_WORD_COUNT words
    uint64_t last_run;  // 0 unless the batch can be replayed
    bool is_unattended; // the commands themselves clear the faults and carry the state
    bool is_held;       // by an unattended run
    Recording *next;
    uint64_t identities[]; // of the ports; the commands depend on nothing else
};

// So many recordings that nobody holds are kept for replaying.
enum { RECORDING_CAPACITY = 4 };
enum { FAULT_WORD_COUNT = 2, CARRY_GROUP_SIZE = 128 };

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
    Allocation *arenas, scratch;
    Pipeline *carry_pipeline; // once an unattended run has needed it

    Recording *recordings, *running;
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

anl_status executable_bind(GpuExecutable *executable, const Binding *bindings);

// What a run needs recorded beyond the executable's own commands.
typedef struct Extras {
    VkQueryPool timestamps;          // stamped before the first command and at steps' ends
    const UnattendedRun *unattended; // or NULL
} Extras;

// A recording for the ports as they are bound: an earlier one where that will do.
anl_status recording_obtain(GpuExecutable *executable, const Extras *extras, Recording **obtained);
// Into its batch, or into the application's command buffer.
anl_status recording_write(Recording *recording, const Extras *extras);
// The Fault bits of its last run, which has finished.
anl_status recording_faults(Recording *recording, unsigned *faults);
void recordings_destroy(GpuExecutable *executable);
