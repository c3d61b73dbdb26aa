// Constants: making them, reading them, and folding the steps that use nothing else.
#include "compiler/compiler.h"

#include <inttypes.h>

// Elements that a lowering may ask to know.
enum { KNOWN_LIMIT = 1 << 24 };

Fact constant_fact(const Value *value) {
    // A network's constants never move, so the address stands for the content and saves hashing it.
    int64_t place[] = {(int64_t)(intptr_t)value->data, value->info.dtype, shape_count(&value->info.shape)};
    return (Fact){value->info.dtype, value->info.shape, value->data, digest_of(place, sizeof place)};
}

Digest content_identity(anl_dtype dtype, const void *data, int64_t count) {
    return digest_extend(digest_of(&dtype, sizeof dtype), data, (size_t)count * anl_dtype_size(dtype));
}

const Tensor *emit_raw_constant(Compiler *compiler, anl_dtype dtype, anl_shape shape, const void *data) {
    if (!anl_dtype_size(dtype)) refuse(compiler, "element type %d is not supported", (int)dtype);
    int index = storage_add(compiler, BUFFER_CONSTANT, dtype, &shape);
    compiler->storages[index]->buffer.data = data;
    View view = view_dense(index, &shape);
    return tensor_from_view(compiler, dtype, &view);
}

const Tensor *emit_constant(Compiler *compiler, anl_dtype dtype, anl_shape shape, const void *data) {
    const Tensor *constant = emit_raw_constant(compiler, dtype, shape, data);
    return dtype == working_dtype(dtype) ? constant : emit_copy(compiler, constant, shape);
}

const Tensor *emit_empty(Compiler *compiler, anl_dtype dtype, anl_shape shape) {
    return emit_raw_constant(compiler, dtype, shape, "");
}

const Tensor *emit_real(Compiler *compiler, anl_dtype dtype, double value) {
    int64_t *element = SCRATCH(compiler, int64_t, 1);
    element_set_real(element, dtype, 0, value);
    return emit_constant(compiler, dtype, (anl_shape){0}, element);
}

const Tensor *emit_integer(Compiler *compiler, anl_dtype dtype, int64_t value) {
    int64_t *element = SCRATCH(compiler, int64_t, 1);
    element_set_integer(element, dtype, 0, value);
    return emit_constant(compiler, dtype, (anl_shape){0}, element);
}

const Tensor *emit_iota(Compiler *compiler, int64_t count) {
    if (count < 0) reject(compiler, "a range would have %" PRId64 " elements", count);
    if (count > FOLDED_GROWTH)
        return emit_binary(compiler, OP_SUBTRACT,
                           emit_scan(compiler, COMBINE_SUM,
                                     emit_broadcast(compiler, emit_integer(compiler, ANL_INT64, 1), SHAPE(count))),
                           emit_integer(compiler, ANL_INT64, 1));
    int64_t *elements = SCRATCH(compiler, int64_t, count);
    for (int64_t i = 0; i < count; i++) elements[i] = i;
    return emit_raw_constant(compiler, ANL_INT64, SHAPE(count), elements);
}

bool tensor_is_constant(const Compiler *compiler, const Tensor *tensor) {
    return compiler->storages[tensor->buffer]->buffer.kind == BUFFER_CONSTANT || shape_count(&tensor->shape) == 0;
}

bool view_is_scalar_constant(const Compiler *compiler, const View *view, Instruction *constant) {
    const Buffer *buffer = &storage_of(compiler, view)->buffer;
    Span span = view_span(view);
    if (buffer->kind != BUFFER_CONSTANT || span.end - span.begin != 1) return false;
    *constant = (Instruction){.opcode = OP_CONSTANT, .type = (uint8_t)working_dtype(buffer->dtype)};
    if (dtype_is_float(buffer->dtype))
        constant->real = element_get_real(buffer->data, buffer->dtype, view->offset);
    else
        constant->integer = element_get_integer(buffer->data, buffer->dtype, view->offset);
    return true;
}

static anl_status run_once(Device *device, const Plan *plan, const Binding *bindings, unsigned *faults) {
    WeightStore weights = {0};
    Executable *executable;
    TRY(device->backend->prepare(device, plan, &weights, &executable));
    anl_status status = executable_run(executable, bindings, faults);
    device->backend->release(executable);
    return status;
}

// Runs one step on the host, with its output in `output` rather than in its buffer.
static void evaluate(Compiler *compiler, Step step, const Buffer *output) {
    View *views[STEP_VIEW_CAPACITY];
    Buffer buffers[STEP_VIEW_CAPACITY];
    Binding bindings[STEP_VIEW_CAPACITY];
    int count = step_views(&step, views);
    for (int i = 0; i < count; i++) {
        const Buffer *source = i == 0 ? output : &storage_of(compiler, views[i])->buffer;
        buffers[i] = (Buffer){
            .kind = BUFFER_BOUND, .dtype = source->dtype, .count = source->count, .binding = i, .is_output = i == 0};
        bindings[i] = (Binding){.host = (void *)source->data};
        views[i]->buffer = i;
    }
    step.half_arithmetic = false;
    step.nodes = "";
    step_tidy_axes(&step);
    Plan plan = {.buffers = buffers, .buffer_count = count, .steps = &step, .step_count = 1, .binding_count = count};
    unsigned faults = 0;
    anl_status status = run_once(compiler->target->evaluator, &plan, bindings, &faults);
    if (status != ANL_OK) abandon(compiler, status);
    if (faults & FAULT_INDEX) reject(compiler, "an index is out of range");
}

static bool worth_folding(Compiler *compiler, const Buffer *output, const Step *steps, int count) {
    int64_t elements_read = 0;
    for (int i = 0; i < count; i++) {
        for (int j = 0; j < step_read_count(&steps[i]); j++) {
            const Buffer *read = &storage_of(compiler, step_read(&steps[i], j))->buffer;
            if (read->kind != BUFFER_CONSTANT) return false;
            elements_read += read->count;
        }
    }
    return output->count <= elements_read + FOLDED_GROWTH &&
           budget_spend_on_folding(&compiler->budget, buffer_bytes(output), steps, count);
}

static void require_device_types(Compiler *compiler, const Step *step) {
    bool fp64 = storage_of(compiler, &step->output)->buffer.dtype == ANL_FLOAT64;
    for (int i = 0; i < step_read_count(step); i++)
        fp64 |= storage_of(compiler, step_read(step, i))->buffer.dtype == ANL_FLOAT64;
    if (fp64 && !compiler->target->device->abilities.fp64)
        refuse(compiler, "float64 does not run on a GPU; use the CPU");
}

void emit_step(Compiler *compiler, const Step *step) {
    require_device_types(compiler, step);
    budget_spend_on_running(compiler, step);
    operation_add(compiler, step);
}

int emit_steps(Compiler *compiler, anl_dtype dtype, const anl_shape *shape, Step *steps, int count) {
    int index = storage_add(compiler, BUFFER_WORKING, working_dtype(dtype), shape);
    Buffer *buffer = &compiler->storages[index]->buffer;
    if (worth_folding(compiler, buffer, steps, count)) {
        buffer->kind = BUFFER_CONSTANT;
        buffer->data = scratch(compiler, buffer->count, anl_dtype_size(buffer->dtype));
    }
    for (int i = 0; i < count; i++) {
        steps[i].output.buffer = index;
        if (buffer->kind == BUFFER_CONSTANT)
            evaluate(compiler, steps[i], buffer);
        else
            emit_step(compiler, &steps[i]);
    }
    return index;
}

void *constant_elements(Compiler *compiler, const Tensor *tensor, Region *region) {
    Buffer dense = {.dtype = tensor->dtype, .count = shape_count(&tensor->shape)};
    budget_spend_memory(compiler, dense.count, anl_dtype_size(dense.dtype));
    void *elements = allocated(compiler, region_allocate(region, (size_t)dense.count, anl_dtype_size(dense.dtype)));
    dense.data = elements;
    View source = tensor_view(tensor), destination = view_dense(0, &tensor->shape);
    if (dense.count) evaluate(compiler, step_copying(compiler, &source, &destination), &dense);
    return elements;
}

// The elements in the tensor's own type: a constant's, or those that the host fetched when this node last asked.
static const void *known_elements(Compiler *compiler, const Tensor *tensor) {
    if (shape_count(&tensor->shape) > KNOWN_LIMIT)
        refuse(compiler, "a tensor that decides a shape has over %d elements", KNOWN_LIMIT);
    if (tensor_is_constant(compiler, tensor)) return constant_elements(compiler, tensor, compiler->region);
    const SegmentRequest *request = compiler->request;
    if (compiler->segment->next_node == request->first_node && compiler->answers_used < request->answer_count)
        return request->answers[compiler->answers_used++].data;
    compiler->question = tensor;
    longjmp(compiler->escape, JUMP_PAUSED);
}

const int64_t *known_integers(Compiler *compiler, const Tensor *tensor) {
    const void *elements = known_elements(compiler, tensor);
    int64_t count = shape_count(&tensor->shape), *integers = SCRATCH(compiler, int64_t, count);
    for (int64_t i = 0; i < count; i++) integers[i] = element_get_integer(elements, tensor->dtype, i);
    return integers;
}

const double *known_reals(Compiler *compiler, const Tensor *tensor) {
    const void *elements = known_elements(compiler, tensor);
    int64_t count = shape_count(&tensor->shape);
    double *reals = SCRATCH(compiler, double, count);
    for (int64_t i = 0; i < count; i++) reals[i] = element_get_real(elements, tensor->dtype, i);
    return reals;
}
