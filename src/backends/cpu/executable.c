// Chooses a kernel for each step, gives the jobs their memory, and runs them one after another.
#include "backends/cpu/executable.h"

#include "backends/cpu/job.h"
#include "base/interrupt.h"

#include <stdio.h>
#include <string.h>

typedef struct CpuExecutable {
    Executable executable;
    const Plan *plan;
    Workspace workspace;
    Job *jobs;
    char **arenas;
} CpuExecutable;

static int rank_kernels(Job job, const Kernel *ranked[KERNEL_CANDIDATE_CAPACITY]) {
    const Kernel *const *tables[] = {job.processor->vector_kernels, scalar_kernels};
    double costs[KERNEL_CANDIDATE_CAPACITY];
    int count = 0;
    for (size_t table = 0; table < COUNT_OF(tables); table++) {
        for (const Kernel *const *entry = tables[table]; (job.kernel = *entry); entry++) {
            double cost = job.kernel->primitive == job.step->primitive ? job.kernel->cost(&job) : CANNOT_RUN;
            if (cost < 0) continue;
            int place = count++;
            for (; place > 0 && costs[place - 1] > cost; place--) {
                costs[place] = costs[place - 1];
                ranked[place] = ranked[place - 1];
            }
            costs[place] = cost;
            ranked[place] = job.kernel;
        }
    }
    return count;
}

// The end of a chain is named for all of it.
static KernelName name_kernel(Job job, const Kernel *kernel) {
    KernelName name;
    const Kernel *ranked[KERNEL_CANDIDATE_CAPACITY];

    bool fed = job_is_fed(&job);
    if (fed) job.step--;
    if (fed && rank_kernels(job, ranked) > 0)
        snprintf(name.text, sizeof name.text, "%s + %s", ranked[0]->name, kernel->name);
    else
        snprintf(name.text, sizeof name.text, "%s", kernel->name);
    return name;
}

int cpu_list_kernels(Device *device, const Plan *plan, const Step *step, KernelName names[KERNEL_CANDIDATE_CAPACITY]) {
    Job job = {.processor = (Processor *)device, .plan = plan, .step = step};
    const Kernel *ranked[KERNEL_CANDIDATE_CAPACITY];
    int count = (int)smaller(rank_kernels(job, ranked), step->chained ? 1 : KERNEL_CANDIDATE_CAPACITY);
    for (int i = 0; i < count; i++) names[i] = name_kernel(job, ranked[i]);
    return count;
}

int cpu_chain_length(Device *device, const Plan *plan, const Step *steps, int count) {
    Job first = {.processor = (Processor *)device, .plan = plan, .step = &steps[0]}, second = first;
    const Kernel *ranked[KERNEL_CANDIDATE_CAPACITY];
    second.step = &steps[1];
    if (count < 2 || !job_is_float32(&first) || rank_kernels(second, ranked) == 0) return 1;
    return ranked[0]->wants_chain && ranked[0]->wants_chain(&second) ? 2 : 1;
}

static int64_t element_bytes(const Job *job, const View *view) {
    return (int64_t)anl_dtype_size(job_type(job, view));
}

// Constants that the kernel did not pack are kept as they are.
static anl_status keep_constant(Job *job, int read) {
    const View *view = step_read(job->step, read);
    Span span = view_span(view);
    int64_t size = element_bytes(job, view), lead = (view->offset - span.begin) * size;
    const char *source = (const char *)job->reads[read] - lead;
    int64_t bytes = (span.end - span.begin) * size;
    void *fresh;
    TRY(job_claim_weights(job, read, "copy", sizeof "copy", bytes, &fresh));
    for (int64_t done = 0; fresh && done < bytes; done += RESIDENT_ORIGINAL_BYTES) {
        int64_t part = smaller(RESIDENT_ORIGINAL_BYTES, bytes - done);
        memcpy((char *)fresh + done, source + done, (size_t)part);
        weight_store_note_read(job->workspace->store, part);
    }
    job->reads[read] = (const char *)job->reads[read] + lead;
    return ANL_OK;
}

static anl_status prepare_job(Job *job) {
    const Step *step = job->step;
    const Kernel *ranked[KERNEL_CANDIDATE_CAPACITY];
    int choice = step->kernel > 0 ? step->kernel - 1 : 0;
    if (choice >= rank_kernels(*job, ranked))
        return FAIL(ANL_ERROR_UNSUPPORTED, "the CPU has no kernel for %s %s", primitive_name(step->primitive),
                    step_text(step).text);
    job->kernel = ranked[choice];
    job->moved_bytes = (int64_t)step_bytes(job->plan, step);
    job->state = region_allocate(&job->workspace->region, 1, job->kernel->state_bytes);
    if (!job->state) return FAIL_OUT_OF_MEMORY();

    for (int i = 0; i < step_read_count(step); i++) {
        const View *view = step_read(step, i);
        if (job_reads_constant(job, i))
            job->reads[i] = (const char *)plan_buffer(job->plan, view)->data + view->offset * element_bytes(job, view);
    }
    if (job->kernel->prepare) TRY(job->kernel->prepare(job));
    for (int i = 0; i < step_read_count(step); i++)
        if (job_reads_constant(job, i) && !job->weights[i]) TRY(keep_constant(job, i));
    return job_reserve_scratch(job);
}

static anl_status build(CpuExecutable *self, Processor *processor) {
    const Plan *plan = self->plan;
    Workspace *workspace = &self->workspace;
    self->jobs = ALLOCATE(Job, (size_t)plan->step_count);
    self->arenas = ALLOCATE(char *, (size_t)plan->arena_count);
    workspace->workers = memory_allocate_aligned((size_t)processor->threads * sizeof(Worker));
    if (!self->jobs || !self->arenas || !workspace->workers) return FAIL_OUT_OF_MEMORY();
    memset(workspace->workers, 0, (size_t)processor->threads * sizeof(Worker));

    for (int i = 0; i < plan->arena_count; i++)
        if (!(self->arenas[i] = device_allocate(&processor->device, plan->arena_bytes[i])))
            return ANL_ERROR_OUT_OF_MEMORY;
    int64_t shared_bytes = 0;
    for (int i = 0; i < plan->step_count; i++) {
        self->jobs[i] = (Job){.processor = processor, .plan = plan, .step = &plan->steps[i], .workspace = workspace};
        TRY(interrupt_poll());
        TRY(prepare_job(&self->jobs[i]));
        shared_bytes = larger(shared_bytes, self->jobs[i].shared_bytes);
    }
    workspace->shared = device_allocate(&processor->device, shared_bytes);
    return workspace->shared ? ANL_OK : ANL_ERROR_OUT_OF_MEMORY;
}

anl_status cpu_prepare(Device *device, const Plan *plan, WeightStore *store, Executable **executable) {
    CpuExecutable *self = ALLOCATE(CpuExecutable, 1);
    if (!self) return FAIL_OUT_OF_MEMORY();
    self->executable.device = device;
    self->plan = plan;
    self->workspace.store = store;
    anl_status status = build(self, (Processor *)device);
    if (status == ANL_OK)
        *executable = &self->executable;
    else
        cpu_release(&self->executable);
    return status;
}

void cpu_release(Executable *executable) {
    CpuExecutable *self = (CpuExecutable *)executable;
    if (!self) return;
    for (int i = 0; self->jobs && i < self->plan->step_count; i++)
        for (int read = 0; read < READ_CAPACITY; read++)
            if (self->jobs[i].weights[read]) weight_store_release(self->workspace.store, self->jobs[i].weights[read]);
    for (int i = 0; self->arenas && i < self->plan->arena_count; i++) device_free(self->arenas[i]);
    device_free(self->workspace.scratch);
    device_free(self->workspace.shared);
    memory_free_aligned(self->workspace.workers);
    region_free(&self->workspace.region);
    memory_free(self->arenas);
    memory_free(self->jobs);
    memory_free(self);
}

static void *locate(const CpuExecutable *self, const Job *job, const View *view, const Binding *bindings) {
    const Buffer *buffer = plan_buffer(self->plan, view);
    int64_t offset = view->offset * element_bytes(job, view);
    if (buffer->kind == BUFFER_CHAINED) return NULL;
    if (buffer->kind == BUFFER_WORKING) return self->arenas[buffer->arena] + buffer->arena_offset + offset;
    const Binding *binding = &bindings[buffer->binding];
    return (char *)(binding->memory ? ((HostMemory *)binding->memory)->data : binding->host) + offset;
}

static void bind(CpuExecutable *self, const Binding *bindings) {
    self->workspace.faults = 0;
    for (Job *job = self->jobs; job < self->jobs + self->plan->step_count; job++) {
        job->output = locate(self, job, &job->step->output, bindings);
        for (int i = 0; i < step_read_count(job->step); i++)
            if (!job->weights[i]) job->reads[i] = locate(self, job, step_read(job->step, i), bindings);
    }
}

anl_status cpu_submit(Executable *executable, const Binding *bindings) {
    CpuExecutable *self = (CpuExecutable *)executable;
    bind(self, bindings);
    for (const Job *job = self->jobs; job < self->jobs + self->plan->step_count; job++) {
        TRY(interrupt_poll());
        job->kernel->run(job);
    }
    return ANL_OK;
}

anl_status cpu_wait(Executable *executable, unsigned *faults) {
    *faults = ((CpuExecutable *)executable)->workspace.faults;
    return ANL_OK;
}

anl_status cpu_profile(Executable *executable, const Binding *bindings, StepTiming *timings) {
    CpuExecutable *self = (CpuExecutable *)executable;
    bind(self, bindings);
    double origin = clock_milliseconds();
    for (int i = 0; i < self->plan->step_count; i++) {
        const Job *job = &self->jobs[i];
        TRY(interrupt_poll());
        timings[i].kernel = name_kernel(*job, job->kernel);
        timings[i].start_ms = clock_milliseconds() - origin;
        job->kernel->run(job);
        timings[i].duration_ms = clock_milliseconds() - origin - timings[i].start_ms;
    }
    return ANL_OK;
}
