// A plan made ready to run: the backend's functions of the same names.
#pragma once

#include "plan/backend.h"

typedef struct HostMemory {
    Memory memory;
    void *data;
} HostMemory;

int cpu_list_kernels(Device *device, const Plan *plan, const Step *step, KernelName names[KERNEL_CANDIDATE_CAPACITY]);
int cpu_chain_length(Device *device, const Plan *plan, const Step *steps, int count);
anl_status cpu_prepare(Device *device, const Plan *plan, WeightStore *store, Executable **executable);
void cpu_release(Executable *executable);
anl_status cpu_submit(Executable *executable, const Binding *bindings);
anl_status cpu_wait(Executable *executable, unsigned *faults);
anl_status cpu_profile(Executable *executable, const Binding *bindings, StepTiming *timings);
