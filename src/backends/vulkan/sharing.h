// What the Vulkan backend does beyond the function table, for anylane/sharing.h and anylane/vulkan.h.
// Every Device, Memory and Executable here is the Vulkan backend's.
#pragma once

#include "backends/vulkan/loader.h"
#include "plan/backend.h"

#include <anylane/vulkan.h>

// The index of the device with these names, either of which may be NULL.
anl_status gpu_find(const void *uuid, const void *luid, size_t *index);
bool gpu_has_uuid(const Device *device, const void *uuid);
bool gpu_is_applications(const Device *device);
// anl_sharing bits.
unsigned gpu_sharing(Device *device, anl_handle_type type);

anl_status gpu_memory_import(Device *device, int64_t bytes, const anl_shared_memory *shared, Memory **memory);
anl_status gpu_memory_export(Device *device, int64_t bytes, anl_handle_type type, anl_shared_memory *shared,
                             Memory **memory);
anl_status gpu_memory_wrap(Device *device, int64_t bytes, const VkDescriptorBufferInfo *range, Memory **wrapped);
VkDescriptorBufferInfo gpu_memory_range(const Memory *memory);

typedef struct Semaphore {
    Device *device;
    anl_semaphore_kind kind;
    anl_handle_type exported_as; // or 0
    VkSemaphore handle;
    bool is_borrowed;
} Semaphore;

// The first three fields are set. `imported` may be NULL. The caller destroys it even after a failure.
anl_status gpu_semaphore_create(Semaphore *semaphore, const anl_handle *imported);
anl_status gpu_semaphore_export(const Semaphore *semaphore, anl_handle *handle);
void gpu_semaphore_destroy(Semaphore *semaphore);

typedef struct SemaphoreList {
    uint32_t count;
    VkSemaphore handles[ANL_MAX_SEMAPHORES];
    uint64_t values[ANL_MAX_SEMAPHORES];
} SemaphoreList;

typedef struct Order {
    SemaphoreList waits, signals;
} Order;

// Memory that gpu_memory_create made, copied once a run has raised no fault.
typedef struct Carry {
    const Memory *from, *to;
} Carry;

// A run that the host does not attend: every binding is a Memory.
typedef struct UnattendedRun {
    const Binding *bindings;
    const Carry *carries;
    int carry_count;
    VkCommandBuffer commands; // the application's; with none, the run is submitted in this order
    Order order;
} UnattendedRun;

typedef struct Recording Recording;

// The executable and all memory outlive the result.
anl_status gpu_unattended_start(Executable *base, const UnattendedRun *run, Recording **started);
// Waits if it was submitted. Gives Fault bits.
anl_status gpu_unattended_check(Recording *recording, unsigned *faults);
VkDescriptorBufferInfo gpu_unattended_faults(const Recording *recording);
void gpu_unattended_release(Recording *recording);
