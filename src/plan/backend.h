// The function table that a backend fills in. Arguments are validated above it.
#pragma once

#include "plan/plan.h"
#include "plan/weight_store.h"

// What the compiler may ask of a device.
typedef struct Abilities {
    bool half;            // it gains from FLOAT16 storage and half arithmetic
    bool fp64;            // without it, no buffer is FLOAT64
    bool attend;          // it has PRIMITIVE_ATTEND
    bool shuffled_store;  // it has the shuffled form of convolve
    bool parallel_steps;  // independent steps overlap, so fewer stages beat a smaller arena
    int64_t buffer_limit; // in bytes, for one buffer or arena
} Abilities;

typedef struct Backend Backend;

// A backend embeds each of these three at the start of its own record.
typedef struct Device {
    const Backend *backend;
    anl_device_info info;
    Abilities abilities;
    int64_t memory_budget; // in bytes; 0 for none
    _Atomic int64_t memory_bytes, peak_memory_bytes;
} Device;

// A backend charges what it allocates for tensors, weights and work. That fails where it would pass the budget.
anl_status device_charge(Device *device, int64_t bytes);
void device_refund(Device *device, int64_t bytes);
// The same two for the host's memory, which comes as from memory_allocate_aligned. NULL, with a message, on failure.
void *device_allocate(Device *device, int64_t bytes);
void device_free(void *memory);

typedef struct Memory {
    Device *device;
    int64_t bytes;    // in use: the runtime may lower this, and raise it again up to what was created
    uint64_t address; // on a device whose memories can overlap; otherwise 0
} Memory;

typedef struct Executable {
    Device *device;
} Executable;

typedef struct DeviceOptions {
    size_t index; // in the backend's own list
    int threads;
    const char *cache_directory;              // NULL for none
    const struct anl_vulkan_device *borrowed; // the application's own device, in place of the index
} DeviceOptions;

// A bound buffer is in the device's memory or, where that is NULL, on the host, aligned only to its elements.
// No byte past its end is touched, and host outputs are complete when `wait` returns.
typedef struct Binding {
    Memory *memory;
    void *host;
} Binding;

enum { KERNEL_NAME_CAPACITY = 64, KERNEL_CANDIDATE_CAPACITY = 64 };

typedef struct KernelName {
    char text[KERNEL_NAME_CAPACITY];
} KernelName;

typedef struct StepTiming {
    KernelName kernel;
    double start_ms, duration_ms;
} StepTiming;

// Any thread may use a device. A memory or an executable serves one thread at a time.
struct Backend {
    // Finding no device is not a failure: it gives 0, and an error message that says why.
    size_t (*list_devices)(anl_device_info *devices, size_t capacity);
    anl_status (*open)(const DeviceOptions *options, Device **device);
    void (*close)(Device *device);

    anl_status (*memory_create)(Device *device, int64_t bytes, Memory **memory);
    void (*memory_destroy)(Memory *memory);
    anl_status (*memory_map)(Memory *memory, anl_access access, void **data);
    anl_status (*memory_unmap)(Memory *memory, anl_access access);

    // Every kernel that can run the step on this device, the default first. Tests and tuning go through them all.
    int (*list_kernels)(Device *device, const Plan *plan, const Step *step,
                        KernelName names[KERNEL_CANDIDATE_CAPACITY]);

    // Offers from the compiler, which a backend declines by leaving the function NULL. The plan has only its buffers.
    // How many of the steps, from the first, it will run as one kernel. Each one's output is the next one's first
    // input and nothing else's. The last step of a chain chooses the kernel, so `list_kernels` gives 1 for the others.
    int (*chain_length)(Device *device, const Plan *plan, const Step *steps, int count);
    // Whether it will run this upsampled convolve, of which only the parameters and shapes are settled.
    bool (*takes_upsampled)(Device *device, const Step *step);

    // The plan and the store outlive the executable, but the data of the plan's constants does not.
    anl_status (*prepare)(Device *device, const Plan *plan, WeightStore *store, Executable **executable);
    void (*release)(Executable *executable);

    // One binding for each of the plan's. They may differ from run to run, and a repeat is the fast case.
    anl_status (*submit)(Executable *executable, const Binding *bindings);
    // Follows every submit that succeeded. Gives the run's Fault bits.
    anl_status (*wait)(Executable *executable, unsigned *faults);
    // A whole run that also fills in one timing for each step.
    anl_status (*profile)(Executable *executable, const Binding *bindings, StepTiming *timings);
};

extern const Backend cpu_backend, vulkan_backend;

static inline anl_status executable_run(Executable *executable, const Binding *bindings, unsigned *faults) {
    const Backend *backend = executable->device->backend;
    anl_status status = backend->submit(executable, bindings);
    return status == ANL_OK ? backend->wait(executable, faults) : status;
}

// Whether $ANYLANE_DISABLE, a list with commas, names the feature. Backends then act as if the device lacked it.
bool feature_is_disabled(const char *feature);
