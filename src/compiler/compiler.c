// A compilation's bookkeeping: failure, memory, buffers and the list of operations.
#include "compiler/compiler.h"

#include <stdio.h>
#include <string.h>

enum { OPERATION_LIMIT = 1 << 19, ORIGIN_LENGTH_LIMIT = 240 };

void abandon(Compiler *compiler, anl_status status) {
    if (compiler->node) error_prefix("node \"%s\" (%s)", compiler->node->name, compiler->node->operator->name);
    compiler->status = status;
    longjmp(compiler->escape, JUMP_FAILED);
}

void reject(Compiler *compiler, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    error_set_list(format, arguments);
    va_end(arguments);
    abandon(compiler, ANL_ERROR_MODEL);
}

void refuse(Compiler *compiler, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    error_set_list(format, arguments);
    va_end(arguments);
    abandon(compiler, ANL_ERROR_UNSUPPORTED);
}

void *allocated(Compiler *compiler, void *memory) {
    if (!memory) abandon(compiler, FAIL_OUT_OF_MEMORY());
    return memory;
}

void *scratch(Compiler *compiler, int64_t count, size_t size) {
    budget_spend_memory(compiler, count, size);
    return allocated(compiler, region_allocate(compiler->region, (size_t)count, size));
}

int storage_add(Compiler *compiler, BufferKind kind, anl_dtype dtype, const anl_shape *shape) {
    require_shape(compiler, shape);
    int index = compiler->storage_count;
    Storage *storage = SCRATCH(compiler, Storage, 1);
    storage->buffer = (Buffer){.kind = kind, .dtype = dtype, .count = shape_count(shape)};
    storage->shape = *shape;
    storage->layout = view_dense(index, shape);
    compiler->storages =
        allocated(compiler, region_grow(compiler->region, compiler->storages, (size_t)index, sizeof(Storage *)));
    compiler->storages[compiler->storage_count++] = storage;
    return index;
}

OperationList list_drop_removed(OperationList *list) {
    int kept = 0;
    for (int i = 0; i < list->count; i++)
        if (!list->items[i]->removed) list->items[kept++] = list->items[i];
    list->count = kept;
    return *list;
}

OperationList storage_writers(Storage *storage) {
    return list_drop_removed(&storage->writers);
}

OperationList storage_readers(Storage *storage) {
    return list_drop_removed(&storage->readers);
}

// Stops at the second, so that a buffer with very many users stays cheap to ask about.
static Operation *only_member(const OperationList *list) {
    Operation *found = NULL;
    for (int i = list->count - 1; i >= 0; i--) {
        if (list->items[i]->removed) continue;
        if (found) return NULL;
        found = list->items[i];
    }
    return found;
}

Operation *storage_only_writer(Storage *storage) {
    return only_member(&storage->writers);
}

Operation *storage_only_reader(Storage *storage) {
    return only_member(&storage->readers);
}

void list_append(Compiler *compiler, OperationList *list, Operation *operation) {
    if (list->count == list->capacity) {
        list->capacity = 2 * list->capacity + 2;
        Operation **items = SCRATCH(compiler, Operation *, list->capacity);
        for (int i = 0; i < list->count; i++) items[i] = list->items[i];
        list->items = items;
    }
    list->items[list->count++] = operation;
}

static void operation_register(Compiler *compiler, Operation *operation) {
    Storage *written = storage_of(compiler, &operation->step.output);
    for (int i = 0; i < step_read_count(&operation->step); i++) {
        Storage *read = storage_of(compiler, step_read(&operation->step, i));
        OperationList *readers = &read->readers;
        if (!readers->count || readers->items[readers->count - 1] != operation)
            list_append(compiler, readers, operation);
        written->depth = (int)larger(written->depth, read->depth + 1);
    }
    list_append(compiler, &written->writers, operation);
}

Operation *operation_add(Compiler *compiler, const Step *step) {
    if (compiler->operations.count == OPERATION_LIMIT)
        refuse(compiler, "the model takes over %d steps", OPERATION_LIMIT);
    Operation *operation = SCRATCH(compiler, Operation, 1);
    operation->step = *step;
    if (!step->nodes) operation->step.nodes = compiler->origin;
    list_append(compiler, &compiler->operations, operation);
    operation_register(compiler, operation);
    return operation;
}

void operation_replace(Compiler *compiler, Operation *operation, const Tensor *result) {
    View source = tensor_view(result);
    Step copy = step_copying(compiler, &source, &operation->step.output);
    operation->removed = true;
    operation_add(compiler, &copy);
}

bool view_is_private(const Compiler *compiler, const Operation *reader, const View *view) {
    Storage *storage = storage_of(compiler, view);
    int uses = 0;
    for (int i = 0; i < step_read_count(&reader->step); i++)
        uses += step_read(&reader->step, i)->buffer == view->buffer;
    return uses == 1 && storage->buffer.kind == BUFFER_WORKING && storage_only_reader(storage) == reader;
}

Operation *private_writer(const Compiler *compiler, const Operation *reader, const View *view) {
    return view_is_private(compiler, reader, view) ? storage_only_writer(storage_of(compiler, view)) : NULL;
}

static bool view_lies_within(const View *view, const View *solid, const anl_shape *shape) {
    if (shape_count(&solid->shape) == shape_count(shape)) return true;
    Placement inside, around;
    if (!view_place(view, shape, &inside) || !view_place(solid, shape, &around)) return false;
    int64_t volume = 1;
    for (int axis = 0; axis < shape->rank; axis++) {
        if (inside.low[axis] < around.low[axis] || inside.high[axis] > around.high[axis]) return false;
        volume *= around.high[axis] - around.low[axis] + 1;
    }
    return volume == shape_count(&solid->shape);
}

bool view_through_step(const Compiler *compiler, const View *view, const Step *writer, const View *read, View *source) {
    View stand_in;
    return view_extend_copy(&storage_of(compiler, view)->shape, &writer->output, read, &stand_in) &&
           view_compose(view, &stand_in, source);
}

bool view_before_copy(const Compiler *compiler, const View *view, View *source) {
    Storage *storage = storage_of(compiler, view);
    OperationList writers = storage_writers(storage);
    for (int i = 0; i < writers.count; i++) {
        const Step *copy = &writers.items[i]->step;
        if (step_is_copy(compiler, copy) && view_lies_within(view, &copy->output, &storage->shape))
            return view_through_step(compiler, view, copy, &copy->operands[0], source);
    }
    return false;
}

void operations_reindex(Compiler *compiler) {
    for (int i = 0; i < compiler->storage_count; i++)
        compiler->storages[i]->readers = compiler->storages[i]->writers = (OperationList){0};
    for (int i = 0; i < compiler->operations.count; i++) operation_register(compiler, compiler->operations.items[i]);
}

// Moves the operations after the first `kept` onto a stack, from which they come off in order.
static void put_back(Compiler *compiler, OperationList *waiting, int kept) {
    OperationList *operations = &compiler->operations;
    while (operations->count > kept) list_append(compiler, waiting, operations->items[--operations->count]);
}

void operations_rewrite(Compiler *compiler, Visit *visit) {
    OperationList waiting = {0};
    put_back(compiler, &waiting, 0);
    while (waiting.count) {
        Operation *operation = waiting.items[--waiting.count];
        if (operation->removed) continue;
        list_append(compiler, &compiler->operations, operation);
        int kept = compiler->operations.count;
        compiler->origin = operation->step.nodes;
        visit(compiler, operation);
        put_back(compiler, &waiting, kept);
    }
    list_drop_removed(&compiler->operations);
}

void pass_prune(Compiler *compiler) {
    bool *needed = SCRATCH(compiler, bool, compiler->storage_count);
    for (int i = compiler->operations.count - 1; i >= 0; i--) {
        Operation *operation = compiler->operations.items[i];
        const View *output = &operation->step.output;
        operation->removed |= !needed[output->buffer] && storage_of(compiler, output)->buffer.kind != BUFFER_BOUND;
        for (int j = 0; !operation->removed && j < step_read_count(&operation->step); j++)
            needed[step_read(&operation->step, j)->buffer] = true;
    }
    list_drop_removed(&compiler->operations);
}

const char *origins_joined(Compiler *compiler, const char *first, const char *second) {
    size_t first_length = strlen(first), second_length = strlen(second);
    if (!first_length) return second;
    bool repeated = first_length >= second_length && strcmp(first + first_length - second_length, second) == 0;
    if (repeated || first_length > ORIGIN_LENGTH_LIMIT) return first;
    size_t capacity = first_length + second_length + sizeof ", ";
    char *joined = SCRATCH(compiler, char, (int64_t)capacity);
    (void)snprintf(joined, capacity, "%s, %s", first, second);
    return joined;
}

Step step_copying(const Compiler *compiler, const View *source, const View *destination) {
    anl_dtype dtype = working_dtype(storage_of(compiler, source)->buffer.dtype);
    return (Step){
        .primitive = PRIMITIVE_MAP,
        .output = *destination,
        .program = {1, {{.opcode = OP_OPERAND, .type = (uint8_t)dtype}}},
        .operand_count = 1,
        .operands = {*source},
    };
}

bool step_is_copy(const Compiler *compiler, const Step *step) {
    return step->primitive == PRIMITIVE_MAP && program_is_copy(&step->program) &&
           storage_of(compiler, &step->operands[0])->buffer.dtype == storage_of(compiler, &step->output)->buffer.dtype;
}

bool step_is_spatial(const Step *step) {
    return step->primitive == PRIMITIVE_CONVOLVE || step->primitive == PRIMITIVE_POOL ||
           step->primitive == PRIMITIVE_RESAMPLE;
}

bool step_sums_images(const Step *step) {
    return step->primitive == PRIMITIVE_CORRELATE || step->primitive == PRIMITIVE_COVARY;
}

bool step_input_is_image(const Step *step, int index) {
    if (step_sums_images(step)) return true;
    return step_is_spatial(step) && (index == 0 || (step->primitive == PRIMITIVE_CONVOLVE && index == 2));
}

int step_views(Step *step, View *views[STEP_VIEW_CAPACITY]) {
    views[0] = &step->output;
    for (int i = 0; i < step_read_count(step); i++) views[1 + i] = step_read(step, i);
    return 1 + step_read_count(step);
}
