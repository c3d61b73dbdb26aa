// Copies what is left of a compilation into the segment's plan, with only the buffers that it uses.
#include "compiler/compiler.h"

#include <inttypes.h>

static int export_buffer(Compiler *compiler, const Storage *storage) {
    Plan *plan = &compiler->segment->plan;
    Buffer buffer = storage->buffer;
    int64_t limit = compiler->target->device->abilities.buffer_limit;
    if (buffer_bytes(&buffer) > limit)
        refuse(compiler, "a tensor of shape %s takes %" PRId64 " bytes, and this device allows %" PRId64,
               shape_text(&storage->shape).text, buffer_bytes(&buffer), limit);
    if (buffer.kind == BUFFER_CONSTANT && !storage->has_identity)
        buffer.identity = content_identity(buffer.dtype, buffer.data, buffer.count);
    plan->buffers = allocated(
        compiler, region_grow(&compiler->segment->region, plan->buffers, (size_t)plan->buffer_count, sizeof buffer));
    plan->buffers[plan->buffer_count] = buffer;
    return plan->buffer_count++;
}

void pass_export(Compiler *compiler) {
    Region *region = &compiler->segment->region;
    Plan *plan = &compiler->segment->plan;
    int *numbers = SCRATCH(compiler, int, compiler->storage_count);
    for (int i = 0; i < compiler->storage_count; i++) {
        Storage *storage = compiler->storages[i];
        if (storage->buffer.kind == BUFFER_BOUND || storage->readers.count || storage->writers.count)
            numbers[i] = export_buffer(compiler, storage);
    }
    plan->step_count = compiler->operations.count;
    plan->steps = allocated(compiler, region_allocate(region, (size_t)plan->step_count, sizeof(Step)));
    for (int i = 0; i < plan->step_count; i++) {
        Step *step = &plan->steps[i];
        *step = compiler->operations.items[i]->step;
        step->nodes = allocated(compiler, region_copy_string(region, step->nodes));
        View *views[STEP_VIEW_CAPACITY];
        int count = step_views(step, views);
        for (int j = 0; j < count; j++) views[j]->buffer = numbers[views[j]->buffer];
    }
}
