// Turns a trial into a plan and runs it. Working buffers are reached through two more steps, which copy the whole
// arena in and out as plain words.
#include "kernels/execute.h"

#include "base/error.h"

#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

enum { BUFFER_CAPACITY = TENSOR_CAPACITY + 3, GUARD_BYTES = 256, GUARD = 0xff, MOST_REPEATS = 16 };

// Host memory that ends, or else starts, at a page which cannot be touched.
typedef struct Fenced {
    uint8_t *mapping, *bytes;
    size_t mapped;
} Fenced;

static Fenced fenced_create(size_t size, bool at_end) {
    size_t page = (size_t)sysconf(_SC_PAGESIZE), inner = (size_t)round_up((int64_t)size, (int64_t)page);
    Fenced fenced = {.mapped = inner + 2 * page};
    fenced.mapping = mmap(NULL, fenced.mapped, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (fenced.mapping == MAP_FAILED || mprotect(fenced.mapping + page, inner, PROT_READ | PROT_WRITE) != 0) abort();
    memset(fenced.mapping + page, GUARD, inner);
    fenced.bytes = fenced.mapping + page + (at_end ? inner - size : 0);
    return fenced;
}

static void fenced_destroy(Fenced *fenced) {
    if (fenced->mapping) munmap(fenced->mapping, fenced->mapped);
    *fenced = (Fenced){0};
}

// What stands behind one binding.
typedef struct Port {
    size_t size;
    const void *before;
    uint8_t *after; // read back, with the guard that follows a device's memory
    Fenced host;
    Memory *memory;
} Port;

typedef struct Rig {
    Device *device;
    const Trial *trial;
    Plan plan;
    Buffer buffers[BUFFER_CAPACITY];
    Step steps[MOST_REPEATS * (1 + LINK_CAPACITY) + 2];
    int64_t arena_bytes;
    uint8_t *arena_image;
    Port ports[BUFFER_CAPACITY], *output_port;
    Binding bindings[BUFFER_CAPACITY];
    WeightStore store;
    Executable *executable;
} Rig;

static void *allocate(size_t size) {
    void *memory = calloc(1, size);
    if (!memory) abort();
    return memory;
}

static int add_buffer(Rig *rig, Buffer buffer, const void *before) {
    if (buffer.kind == BUFFER_BOUND) {
        buffer.binding = rig->plan.binding_count++;
        rig->ports[buffer.binding] = (Port){.size = (size_t)buffer_bytes(&buffer), .before = before};
        // A bound output comes before the arena's copy, and is preferred.
        if (buffer.is_output && !rig->output_port) rig->output_port = &rig->ports[buffer.binding];
    }
    rig->buffers[rig->plan.buffer_count] = buffer;
    return rig->plan.buffer_count++;
}

static void add_step(Rig *rig, Step step) {
    const Step *last = rig->plan.step_count ? &rig->steps[rig->plan.step_count - 1] : NULL;
    step.stage = last ? last->stage + !last->chained : 0;
    rig->steps[rig->plan.step_count++] = step;
}

static void add_copy(Rig *rig, int from, int to) {
    anl_shape shape = SHAPE(rig->buffers[from].count);
    add_step(rig, (Step){.output = view_dense(to, &shape),
                         .program = {1, {{OP_OPERAND, ANL_UINT32}}},
                         .operand_count = 1,
                         .operands = {view_dense(from, &shape)},
                         .nodes = "arena"});
}

// The step runs `repeats` times.
static Rig *rig_create(Device *device, const Trial *trial, int kernel, int repeats) {
    Rig *rig = allocate(sizeof(Rig));
    rig->device = device;
    rig->trial = trial;
    rig->plan = (Plan){.buffers = rig->buffers, .steps = rig->steps, .arena_bytes = &rig->arena_bytes};
    lock_initialize(&rig->store.lock);
    for (int i = 0; i < trial->tensor_count; i++) {
        const Tensor *tensor = &trial->tensors[i];
        Buffer buffer = {.kind = tensor->kind, .dtype = tensor->dtype, .count = tensor->buffer_count};
        if (tensor->kind == BUFFER_CONSTANT) {
            buffer.data = tensor->data;
            buffer.identity =
                digest_extend(digest_of(tensor->data, tensor_bytes(tensor)), &tensor->dtype, sizeof tensor->dtype);
        } else if (tensor->kind == BUFFER_WORKING) {
            buffer.arena_offset = rig->arena_bytes + ARENA_ALIGNMENT;
            rig->arena_bytes = buffer.arena_offset + round_up(buffer_bytes(&buffer), ARENA_ALIGNMENT) + ARENA_ALIGNMENT;
        } else {
            buffer.is_output = i == trial->step.output.buffer;
        }
        add_buffer(rig, buffer, tensor->data);
    }
    Buffer words = {.kind = BUFFER_WORKING, .dtype = ANL_UINT32, .count = rig->arena_bytes / 4};
    int arena = -1;
    if (rig->arena_bytes) {
        rig->plan.arena_count = 1;
        rig->arena_image = memset(allocate((size_t)rig->arena_bytes), GUARD, (size_t)rig->arena_bytes);
        for (int i = 0; i < trial->tensor_count; i++)
            if (trial->tensors[i].kind == BUFFER_WORKING)
                memcpy(rig->arena_image + rig->buffers[i].arena_offset, trial->tensors[i].data,
                       tensor_bytes(&trial->tensors[i]));
        arena = add_buffer(rig, words, NULL);
        words.kind = BUFFER_BOUND;
        add_copy(rig, add_buffer(rig, words, rig->arena_image), arena);
    }
    Step step = trial->step;
    step.kernel = kernel + 1;
    for (int i = 0; i < repeats; i++) {
        for (int link = 0; link < trial->link_count; link++) add_step(rig, trial->links[link]);
        add_step(rig, step);
    }
    words.is_output = true;
    if (arena >= 0) add_copy(rig, arena, add_buffer(rig, words, rig->arena_image));
    return rig;
}

// Constants are fenced too, and are gone once the plan is prepared.
static anl_status rig_prepare(Rig *rig) {
    Fenced constants[TENSOR_CAPACITY] = {0};
    for (int i = 0; i < rig->trial->tensor_count; i++) {
        const Tensor *tensor = &rig->trial->tensors[i];
        if (tensor->kind != BUFFER_CONSTANT) continue;
        constants[i] = fenced_create(tensor_bytes(tensor), true);
        rig->buffers[i].data = memcpy(constants[i].bytes, tensor->data, tensor_bytes(tensor));
    }
    lock_acquire(&rig->store.lock);
    anl_status status = rig->device->backend->prepare(rig->device, &rig->plan, &rig->store, &rig->executable);
    lock_release(&rig->store.lock);
    for (int i = 0; i < TENSOR_CAPACITY; i++) fenced_destroy(&constants[i]);
    if (status != ANL_OK) rig->executable = NULL;
    return status;
}

// False if weights were left behind.
static bool rig_destroy(Rig *rig) {
    const Backend *backend = rig->device->backend;
    lock_acquire(&rig->store.lock);
    if (rig->executable) backend->release(rig->executable);
    lock_release(&rig->store.lock);
    for (int i = 0; i < rig->plan.binding_count; i++) {
        if (rig->ports[i].memory) backend->memory_destroy(rig->ports[i].memory);
        fenced_destroy(&rig->ports[i].host);
        free(rig->ports[i].after);
    }
    bool clean = rig->store.bytes == 0;
    free(rig->arena_image);
    free(rig);
    return clean;
}

// `on_device` has a bit for each binding.
static anl_status rig_load(Rig *rig, unsigned on_device) {
    const Backend *backend = rig->device->backend;
    for (int i = 0; i < rig->plan.binding_count; i++) {
        Port *port = &rig->ports[i];
        if (!(on_device >> i & 1)) {
            if (!port->host.bytes) port->host = fenced_create(port->size, rig->trial->seed % 4 != 3);
            rig->bindings[i] = (Binding){.host = memcpy(port->host.bytes, port->before, port->size)};
            continue;
        }
        if (!port->memory) TRY(backend->memory_create(rig->device, (int64_t)port->size + GUARD_BYTES, &port->memory));
        void *data;
        TRY(backend->memory_map(port->memory, ANL_WRITE, &data));
        memset((uint8_t *)memcpy(data, port->before, port->size) + port->size, GUARD, GUARD_BYTES);
        TRY(backend->memory_unmap(port->memory, ANL_WRITE));
        rig->bindings[i] = (Binding){.memory = port->memory};
    }
    return ANL_OK;
}

static anl_status rig_read_back(Rig *rig) {
    const Backend *backend = rig->device->backend;
    for (int i = 0; i < rig->plan.binding_count; i++) {
        Port *port = &rig->ports[i];
        if (!port->after) port->after = allocate(port->size + GUARD_BYTES);
        if (!rig->bindings[i].memory) {
            memset((uint8_t *)memcpy(port->after, port->host.bytes, port->size) + port->size, GUARD, GUARD_BYTES);
            continue;
        }
        void *data;
        TRY(backend->memory_map(port->memory, ANL_READ, &data));
        memcpy(port->after, data, port->size + GUARD_BYTES);
        TRY(backend->memory_unmap(port->memory, ANL_READ));
    }
    return ANL_OK;
}

static anl_status rig_run(Rig *rig, unsigned *faults) {
    TRY(rig->device->backend->submit(rig->executable, rig->bindings));
    return rig->device->backend->wait(rig->executable, faults);
}

// Moves the output's buffer out of what was read back, which should then be as it was before the run.
static bool take_output(Rig *rig, Judge *judge, uint8_t *output) {
    const Tensor *tensor = trial_tensor(rig->trial, &rig->trial->step.output);
    const Buffer *buffer = plan_buffer(&rig->plan, &tensor->view);
    uint8_t *written = rig->output_port->after + buffer->arena_offset;
    memcpy(output, written, tensor_bytes(tensor));
    memcpy(written, tensor->data, tensor_bytes(tensor));
    for (int i = 0; i < rig->plan.binding_count; i++) {
        const Port *port = &rig->ports[i];
        if (memcmp(port->after, port->before, port->size) != 0)
            return judge_reject(judge, "%s changed outside the output's buffer",
                                port->before == rig->arena_image ? "the arena" : "a bound input");
        for (size_t byte = 0; byte < GUARD_BYTES; byte++)
            if (port->after[port->size + byte] != GUARD)
                return judge_reject(judge, "byte %zu past the end of binding %d was written", byte, i);
    }
    return true;
}

static bool same_elements(const Tensor *tensor, const uint8_t *a, const uint8_t *b) {
    size_t size = anl_dtype_size(tensor->dtype);
    for (int64_t i = 0; i < tensor->count; i++)
        if (memcmp(a + (size_t)tensor->offsets[i] * size, b + (size_t)tensor->offsets[i] * size, size) != 0)
            return false;
    return true;
}

// The first run is judged. The second replays it, and the third moves every binding to the other side.
static bool check_runs(Rig *rig, Judge *judge, const char *name, uint8_t *first, uint8_t *later) {
    const Tensor *output = trial_tensor(rig->trial, &rig->trial->step.output);
    const Buffer *buffer = plan_buffer(&rig->plan, &output->view);
    unsigned on_device = (unsigned)random_bits(&(Random){rig->trial->seed}), first_faults = 0;
    if (rig_prepare(rig) != ANL_OK) return judge_reject(judge, "prepare failed: %s", anl_error_message());
    for (int run = 0; run < 3; run++) {
        unsigned faults = ~0U;
        if (rig_load(rig, run == 2 ? ~on_device : on_device) != ANL_OK || rig_run(rig, &faults) != ANL_OK ||
            rig_read_back(rig) != ANL_OK)
            return judge_reject(judge, "run %d failed: %s", run + 1, anl_error_message());
        if (!take_output(rig, judge, run ? later : first)) return false;
        // A GPU may copy a host output back whole, since a real plan writes all of it.
        bool whole = buffer->kind != BUFFER_BOUND || rig->bindings[buffer->binding].memory ||
                     rig->device->info.kind == ANL_DEVICE_CPU;
        if (run == 0 && !judge_output(judge, name, first, whole, first_faults = faults)) return false;
        if (run > 0 && (faults != first_faults || !same_elements(output, first, later)))
            return judge_reject(judge, "run %d, with %s bindings, differs from the first", run + 1,
                                run == 1 ? "the same" : "other");
    }
    return true;
}

bool check_kernel(Device *device, Judge *judge, int kernel, const char *name) {
    size_t size = tensor_bytes(trial_tensor(judge->trial, &judge->trial->step.output));
    uint8_t *first = allocate(size), *later = allocate(size);
    Rig *rig = rig_create(device, judge->trial, kernel, 1);
    bool passed = check_runs(rig, judge, name, first, later), clean = rig_destroy(rig);
    free(first);
    free(later);
    return passed && (clean || judge_reject(judge, "weights were left in the store"));
}

static bool takes_steps(Device *device, const Plan *plan, Step *steps, int count) {
    const Backend *backend = device->backend;
    const Step *last = &steps[count - 1];
    if (last->parameters.upsampled) return backend->takes_upsampled && backend->takes_upsampled(device, last);
    if (count == 1) return true;
    // An offer comes before anything is chained.
    Step offered[1 + LINK_CAPACITY];
    for (int i = 0; i < count; i++) {
        offered[i] = steps[i];
        offered[i].chained = false;
    }
    return backend->chain_length && backend->chain_length(device, plan, offered, count) == count;
}

int list_trial_kernels(Device *device, const Trial *trial, KernelName names[KERNEL_CANDIDATE_CAPACITY]) {
    Rig *rig = rig_create(device, trial, -1, 1);
    Step *first = &rig->steps[rig->plan.arena_count];
    bool taken = takes_steps(device, &rig->plan, first, 1 + trial->link_count);
    int count = taken ? device->backend->list_kernels(device, &rig->plan, first + trial->link_count, names) : DECLINED;
    rig_destroy(rig);
    return count;
}

// The fastest of some runs.
static double time_repeats(Device *device, const Trial *trial, int kernel, int repeats) {
    Rig *rig = rig_create(device, trial, kernel, repeats);
    double best = rig_prepare(rig) == ANL_OK && rig_load(rig, ~0U) == ANL_OK ? INFINITY : NAN;
    double deadline = clock_milliseconds() + 60;
    for (int run = 0; !isnan(best) && (run < 3 || clock_milliseconds() < deadline); run++) {
        unsigned faults;
        double start = clock_milliseconds();
        best = rig_run(rig, &faults) == ANL_OK ? fmin(best, clock_milliseconds() - start) : NAN;
    }
    rig_destroy(rig);
    return best;
}

// The difference between two counts of repeats leaves out the copies and the submission.
double time_kernel(Device *device, Trial *trial, int kernel) {
    return (time_repeats(device, trial, kernel, MOST_REPEATS) - time_repeats(device, trial, kernel, 1)) /
           (MOST_REPEATS - 1);
}
