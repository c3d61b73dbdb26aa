// A job is a step with the kernel chosen for it. This is all that kernels know of the rest of the backend.
#pragma once

#include "backends/cpu/processor.h"
#include "base/arithmetic.h"
#include "base/error.h"
#include "base/memory.h"

#include <stdalign.h>

enum { READ_CAPACITY = STEP_INPUT_CAPACITY + PROGRAM_OPERAND_CAPACITY };

typedef struct Worker {
    alignas(MEMORY_ALIGNMENT) void *scratch;
    int64_t scratch_bytes; // never more than an earlier worker's
    // A task may note here what it left in the scratch, for the next task of the same job_run. It starts as -1.
    int64_t holds;
    uint64_t launch;
} Worker;

// What the jobs of one executable share.
typedef struct Workspace {
    Region region;
    WeightStore *store;
    Worker *workers;
    char *scratch; // of all the workers
    void *shared;  // scratch that lasts for a whole job
    uint64_t launches;
    atomic_uint faults;
} Workspace;

typedef struct Job {
    const Kernel *kernel;
    Processor *processor;
    const Plan *plan;
    const Step *step;
    Workspace *workspace;
    int64_t moved_bytes; // the step's, at the least

    // Where element 0 of each view lies, in step_read's order. While preparing, only those of constants are set.
    const void *reads[READ_CAPACITY];
    void *output;
    Weights *weights[READ_CAPACITY];

    // Set by the kernel's prepare.
    void *state;
    int64_t scratch_bytes, shared_bytes;
    // The most tasks in any of its runs, or 0. Only so many workers get its scratch, which may be as large as a tensor.
    int64_t most_tasks;
} Job;

struct Kernel {
    const char *name;
    Primitive primitive;
    int variant;          // tells apart kernels that share their functions
    bool flush_denormals; // for arithmetic that they would slow a hundredfold
    size_t state_bytes;   // zeroed before prepare
    // Ranks the kernels of a step, the lowest first; CANNOT_RUN leaves this one out.
    double (*cost)(const Job *job);
    anl_status (*prepare)(Job *job); // may be NULL
    void (*run)(const Job *job);
    // Whether the step before the job's should be chained to it. May be NULL.
    bool (*wants_chain)(const Job *job);
};

#define CANNOT_RUN (-1.0)
#define LAST_RESORT 1e30

// The kernels for every type, which ends in NULL.
extern const Kernel *const scalar_kernels[];

static inline anl_dtype job_type(const Job *job, const View *view) {
    return plan_buffer(job->plan, view)->dtype;
}

static inline bool job_reads_constant(const Job *job, int read) {
    return plan_buffer(job->plan, step_read(job->step, read))->kind == BUFFER_CONSTANT;
}

// The job before this one is chained to it.
static inline bool job_is_fed(const Job *job) {
    return job->step->input_count > 0 && plan_buffer(job->plan, &job->step->inputs[0])->kind == BUFFER_CHAINED;
}

// A convolve in which each output pixel reads just the input pixel at its own place.
bool step_is_pointwise(const Step *step);
// Its window has neither stride nor dilation.
bool step_is_unstrided(const Step *step);
// A convolve of one group with a 3x3 window, no stride and no dilation, that need not be exact.
bool step_suits_winograd(const Step *step);

// The output and everything read are FLOAT32.
bool job_is_float32(const Job *job);

typedef void JobTask(const Job *job, int64_t index, Worker *worker);

// Runs tasks that each take roughly `cycles`, on as many threads as they are worth.
void job_run(const Job *job, int64_t count, int64_t cycles, JobTask *task);

// Makes the workers' scratch as large as the job asks. Only a kernel that runs tasks while preparing need call it.
anl_status job_reserve_scratch(const Job *job);

// Points reads[read] at the constant as `form` arranges it. If no plan has done so before, *fresh is the memory that
// the caller must fill in, and otherwise NULL.
anl_status job_claim_weights(Job *job, int read, const void *form, size_t form_size, int64_t bytes, void **fresh);
