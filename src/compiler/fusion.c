// Fusion: a map whose operand has no other reader joins the steps that make that operand.
//
// Pushing runs the map at the end of each writer, over the writer's shape; that makes epilogues, and lets a step write
// straight into a concatenation. Pulling computes a map where its value is read, which also works through slices.
#include "compiler/expression.h"

// Pushing repeats the program for each writer.
enum { PUSHED_WRITER_LIMIT = 16 };
enum { REPEATED_ELEMENT_LIMIT = 1 << 19, REPEATED_READER_LIMIT = 4 };

static bool suits_primitives(const Compiler *compiler, const View *view) {
    anl_dtype dtype = storage_of(compiler, view)->buffer.dtype;
    return dtype == ANL_FLOAT32 || (dtype == ANL_FLOAT16 && compiler->target->device->abilities.half);
}

static bool takes_epilogue(const Compiler *compiler, const Step *step) {
    bool has_epilogue = step_is_spatial(step) || step->primitive == PRIMITIVE_MATMUL ||
                        step->primitive == PRIMITIVE_NORMALIZE || step->primitive == PRIMITIVE_REDUCE;
    return has_epilogue && suits_primitives(compiler, &step->inputs[0]) && !step_may_end_attention(compiler, step);
}

// Whether `fused`, which is `original` with another program and output, is something that a backend runs.
static bool is_runnable(const Compiler *compiler, const Step *original, const Step *fused) {
    if (fused->primitive == PRIMITIVE_MAP) return true;
    anl_dtype old_type = storage_of(compiler, &original->output)->buffer.dtype;
    if (fused->program.count == 0 && storage_of(compiler, &fused->output)->buffer.dtype == old_type) return true;
    if (!takes_epilogue(compiler, fused) || !program_is_float(&fused->program)) return false;
    for (int i = 0; i < fused->operand_count; i++)
        if (!suits_primitives(compiler, &fused->operands[i])) return false;
    return suits_primitives(compiler, &original->output) && suits_primitives(compiler, &fused->output);
}

// Rewrites a map's views over the elements that `view` has of the buffer to which the map was aligned.
static bool compose_map(const Step *aligned, const View *view, Step *composed) {
    *composed = *aligned;
    View *views[STEP_VIEW_CAPACITY];
    int count = step_views(composed, views);
    for (int i = 0; i < count; i++)
        if (!view_compose(view, views[i], views[i])) return false;
    return true;
}

static bool align_map(const Compiler *compiler, Step *map, const View *pivot) {
    View *views[STEP_VIEW_CAPACITY];
    int count = step_views(map, views);
    return views_align(views, count, pivot, storage_of(compiler, pivot)->buffer.count);
}

static bool push_map(Compiler *compiler, Operation *map, int operand) {
    OperationList writers = storage_writers(storage_of(compiler, &map->step.operands[operand]));
    Step aligned = map->step, fused[PUSHED_WRITER_LIMIT];
    if (writers.count > PUSHED_WRITER_LIMIT || !align_map(compiler, &aligned, &aligned.operands[operand])) return false;
    for (int i = 0; i < writers.count; i++) {
        const Step *writer = &writers.items[i]->step;
        Step tail;
        if (!compose_map(&aligned, &writer->output, &tail)) return false;
        fused[i] = *writer;
        fused[i].output = tail.output;
        if (!step_substitute(compiler, &tail, operand, writer, &fused[i]) || !is_runnable(compiler, writer, &fused[i]))
            return false;
    }
    map->removed = true;
    for (int i = 0; i < writers.count; i++) {
        writers.items[i]->removed = true;
        fused[i].nodes = origins_joined(compiler, fused[i].nodes, map->step.nodes);
        operation_add(compiler, &fused[i]);
    }
    return true;
}

static bool pull_map(Compiler *compiler, Operation *reader, int operand) {
    const View *view = &reader->step.operands[operand];
    Operation *map = storage_only_writer(storage_of(compiler, view));
    if (!map || map->step.primitive != PRIMITIVE_MAP) return false;
    // Through a broadcast the map would be computed many times over.
    if (view_broadcasts(view) && !program_is_copy(&map->step.program)) return false;
    Step aligned = map->step, head, fused = reader->step;
    if (!align_map(compiler, &aligned, &aligned.output) || !compose_map(&aligned, view, &head)) return false;
    if (!step_substitute(compiler, &reader->step, operand, &head, &fused) ||
        !is_runnable(compiler, &reader->step, &fused))
        return false;
    map->removed = view_is_private(compiler, reader, view);
    reader->removed = true;
    fused.nodes = origins_joined(compiler, map->step.nodes, fused.nodes);
    operation_add(compiler, &fused);
    return true;
}

// The operand that is ready last goes first: joining an earlier one would make its step wait.
static void fuse_operation(Compiler *compiler, Operation *operation) {
    const Step *step = &operation->step;
    bool tried[PROGRAM_OPERAND_CAPACITY] = {0};
    for (int round = 0; round < step->operand_count; round++) {
        int deepest = -1;
        for (int i = 0; i < step->operand_count; i++) {
            if (tried[i]) continue;
            if (deepest < 0 ||
                storage_of(compiler, &step->operands[i])->depth > storage_of(compiler, &step->operands[deepest])->depth)
                deepest = i;
        }
        tried[deepest] = true;
        if (!view_is_private(compiler, operation, &step->operands[deepest])) continue;
        if (step->primitive == PRIMITIVE_MAP && push_map(compiler, operation, deepest)) return;
        if (pull_map(compiler, operation, deepest)) return;
    }
}

// Listing a buffer's readers for each of them would be quadratic.
static bool has_crowd_of_readers(const Storage *storage) {
    enum { CROWD_SIZE = 256 };
    return storage->readers.count > CROWD_SIZE;
}

static bool is_worth_repeating(Storage *storage) {
    if (has_crowd_of_readers(storage)) return false;
    OperationList readers = storage_readers(storage);
    if (storage->buffer.count > REPEATED_ELEMENT_LIMIT || readers.count > REPEATED_READER_LIMIT) return false;
    for (int i = 0; i < readers.count; i++)
        if (readers.items[i]->step.primitive != PRIMITIVE_MAP) return false;
    return storage->buffer.kind == BUFFER_WORKING;
}

// A small map is cheaper computed by each of its readers than waited for at a barrier.
static void repeat_small_maps(Compiler *compiler, Operation *operation) {
    for (int i = 0; i < operation->step.operand_count; i++)
        if (is_worth_repeating(storage_of(compiler, &operation->step.operands[i])) && pull_map(compiler, operation, i))
            return;
}

// Each element is read once, as when the phases of a convolution or the parts of a concatenation each take theirs.
static bool is_shared_out(Storage *storage, int buffer) {
    if (has_crowd_of_readers(storage)) return false;
    OperationList readers = storage_readers(storage);
    int64_t count = 0;
    for (int i = 0; i < readers.count && i < PUSHED_WRITER_LIMIT; i++) {
        const Step *step = &readers.items[i]->step;
        for (int j = 0; j < step_read_count(step); j++) {
            if (step_read(step, j)->buffer != buffer) continue;
            if (j < step->input_count) return false;
            count += shape_count(&step_read(step, j)->shape);
        }
    }
    return storage->buffer.kind == BUFFER_WORKING && readers.count <= PUSHED_WRITER_LIMIT &&
           count <= storage->buffer.count;
}

static void share_out_maps(Compiler *compiler, Operation *operation) {
    for (int i = 0; i < operation->step.operand_count; i++) {
        const View *operand = &operation->step.operands[i];
        if (is_shared_out(storage_of(compiler, operand), operand->buffer) && pull_map(compiler, operation, i)) return;
    }
}

void pass_fuse(Compiler *compiler) {
    operations_rewrite(compiler, fuse_operation);
    operations_rewrite(compiler, share_out_maps);
    if (compiler->target->device->abilities.parallel_steps) operations_rewrite(compiler, repeat_small_maps);
    pass_prune(compiler);
}
