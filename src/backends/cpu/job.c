// What kernels ask of the backend: threads, and memory for their weights.
#include "backends/cpu/job.h"

enum {
    PARALLEL_CYCLES = 12000, // less work is done sooner than shared
    BATCH_CYCLES = 3000,
    BYTES_PER_CYCLE = 8, // from another core's cache
    BATCHES_PER_THREAD = 64,
};

bool job_is_float32(const Job *job) {
    for (int i = 0; i < step_read_count(job->step); i++)
        if (job_type(job, step_read(job->step, i)) != ANL_FLOAT32) return false;
    return job_type(job, &job->step->output) == ANL_FLOAT32;
}

bool step_is_pointwise(const Step *step) {
    const Window *window = &step->parameters.window;
    for (int axis = 0; axis < 2; axis++) {
        int64_t length = step->inputs[0].shape.dims[2 + axis] << step->parameters.upsampled;
        if (window->size[axis] != 1 || window->stride[axis] != 1 || window->pad[axis] != 0 ||
            length != step->output.shape.dims[2 + axis])
            return false;
    }
    return step->primitive == PRIMITIVE_CONVOLVE;
}

bool step_is_unstrided(const Step *step) {
    const Window *window = &step->parameters.window;
    return window->stride[0] == 1 && window->stride[1] == 1 && window->dilation[0] == 1 && window->dilation[1] == 1;
}

bool step_suits_winograd(const Step *step) {
    const Window *window = &step->parameters.window;
    return step->primitive == PRIMITIVE_CONVOLVE && step->parameters.groups == 1 && step_is_unstrided(step) &&
           window->size[0] == 3 && window->size[1] == 3 && !step->parameters.exact;
}

typedef struct Launch {
    const Job *job;
    JobTask *task;
    int64_t count, batch;
    uint64_t number;
} Launch;

static void run_batch(void *argument, size_t batch, int worker_number) {
    const Launch *launch = argument;
    const Job *job = launch->job;
    Worker *worker = &job->workspace->workers[worker_number];
    if (worker->launch != launch->number) worker->holds = -1;
    worker->launch = launch->number;

    bool flush = job->kernel->flush_denormals;
    uint64_t mode = flush ? denormals_flush() : 0;
    int64_t begin = (int64_t)batch * launch->batch, end = smaller(begin + launch->batch, launch->count);
    for (int64_t index = begin; index < end; index++) launch->task(job, index, worker);
    if (flush) denormals_restore(mode);
}

void job_run(const Job *job, int64_t count, int64_t cycles, JobTask *task) {
    Launch launch = {job, task, count, count, ++job->workspace->launches};
    int64_t threads = job->processor->threads;
    cycles = larger(cycles, job->moved_bytes / BYTES_PER_CYCLE / count);
    if (threads == 1 || (double)count * (double)cycles < PARALLEL_CYCLES) {
        run_batch(&launch, 0, 0);
        return;
    }
    launch.batch = larger(divide_up(BATCH_CYCLES, cycles), count / (threads * BATCHES_PER_THREAD));
    thread_pool_run(job->processor->pool, (size_t)divide_up(count, launch.batch), run_batch, &launch);
}

// The pool gives N tasks only to its first N workers.
anl_status job_reserve_scratch(const Job *job) {
    Workspace *workspace = job->workspace;
    Worker *workers = workspace->workers;
    int64_t threads = job->processor->threads, users = job->most_tasks ? smaller(job->most_tasks, threads) : threads;
    int64_t bytes = round_up(job->scratch_bytes, MEMORY_ALIGNMENT), total = 0;
    if (workspace->scratch && bytes <= workers[users - 1].scratch_bytes) return ANL_OK;
    for (int64_t i = 0; i < users; i++) workers[i].scratch_bytes = larger(workers[i].scratch_bytes, bytes);
    for (int64_t i = 0; i < threads; i++) total += workers[i].scratch_bytes;
    device_free(workspace->scratch);
    workspace->scratch = device_allocate(&job->processor->device, total);
    if (!workspace->scratch) return ANL_ERROR_OUT_OF_MEMORY;
    for (int64_t i = 0, at = 0; i < threads; at += workers[i++].scratch_bytes)
        workers[i].scratch = workspace->scratch + at;
    return ANL_OK;
}

typedef struct HostWeights {
    Weights weights;
    alignas(MEMORY_ALIGNMENT) char data[];
} HostWeights;

static void destroy_weights(Weights *weights) {
    device_free(weights);
}

anl_status job_claim_weights(Job *job, int read, const void *form, size_t form_size, int64_t bytes, void **fresh) {
    Digest key = weight_key(job->plan, step_read(job->step, read), form, form_size);
    HostWeights *host = (HostWeights *)weight_store_find(job->workspace->store, key);
    *fresh = NULL;
    if (!host) {
        host = device_allocate(&job->processor->device, (int64_t)sizeof *host + bytes);
        if (!host) return ANL_ERROR_OUT_OF_MEMORY;
        host->weights = (Weights){.bytes = bytes, .destroy = destroy_weights};
        weight_store_add(job->workspace->store, key, &host->weights);
        *fresh = host->data;
    }
    job->weights[read] = &host->weights;
    job->reads[read] = host->data;
    return ANL_OK;
}
