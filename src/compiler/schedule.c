// Scheduling: steps are dealt into stages, so that a GPU needs a barrier only where one stage follows another.
#include "compiler/compiler.h"

#include <limits.h>
#include <stdlib.h>

// With more writers than this, a buffer's parts are no longer told apart.
enum { DISTINCT_WRITER_LIMIT = 64, UNSCHEDULED = -1 };

static bool may_overlap(const Storage *storage, const View *a, const View *b) {
    Placement first, second;
    if (!view_place(a, &storage->shape, &first) || !view_place(b, &storage->shape, &second)) return true;
    for (int axis = 0; axis < storage->shape.rank; axis++)
        if (first.high[axis] < second.low[axis] || second.high[axis] < first.low[axis]) return false;
    return true;
}

// The first stage in which all that the view shows has been written. Writers later in the list have no stage yet, and
// cannot have made any of it.
static int stage_when_ready(const Compiler *compiler, const View *view, const int *last_written) {
    const Storage *storage = storage_of(compiler, view);
    if (storage->buffer.kind == BUFFER_CHAINED) return 0;
    if (storage->writers.count == 1 || storage->writers.count > DISTINCT_WRITER_LIMIT)
        return last_written[view->buffer];
    int ready = 0;
    for (int i = 0; i < storage->writers.count; i++) {
        const Step *writer = &storage->writers.items[i]->step;
        if (writer->stage >= ready && may_overlap(storage, view, &writer->output)) ready = writer->stage + 1;
    }
    return ready;
}

static void schedule_early(Compiler *compiler) {
    OperationList operations = compiler->operations;
    int *last_written = SCRATCH(compiler, int, compiler->storage_count);
    for (int i = 0; i < operations.count; i++) operations.items[i]->step.stage = UNSCHEDULED;
    for (int i = 0; i < operations.count; i++) {
        Step *step = &operations.items[i]->step;
        int stage = 0;
        for (int j = 0; j < step_read_count(step); j++)
            stage = (int)larger(stage, stage_when_ready(compiler, step_read(step, j), last_written));
        if (i > 0 && operations.items[i - 1]->step.chained)
            stage = (int)larger(stage, operations.items[i - 1]->step.stage);
        step->stage = stage;
        for (int j = i - 1; j >= 0 && operations.items[j]->step.chained; j--) operations.items[j]->step.stage = stage;
        last_written[step->output.buffer] = (int)larger(last_written[step->output.buffer], stage + 1);
    }
}

// A step that waits for nothing, such as a fill, would otherwise keep its buffer alive from the very start.
static void delay_sources(Compiler *compiler) {
    int *first_read = SCRATCH(compiler, int, compiler->storage_count);
    for (int i = 0; i < compiler->storage_count; i++) {
        OperationList readers = compiler->storages[i]->readers;
        first_read[i] = readers.count ? INT_MAX : 0;
        for (int j = 0; j < readers.count; j++)
            first_read[i] = (int)smaller(first_read[i], readers.items[j]->step.stage);
    }
    for (int i = 0; i < compiler->operations.count; i++) {
        Step *step = &compiler->operations.items[i]->step;
        bool in_chain = step->chained || (i > 0 && compiler->operations.items[i - 1]->step.chained);
        if (step->stage == 0 && !in_chain) step->stage = (int)larger(0, first_read[step->output.buffer] - 1);
    }
}

typedef struct Ranked {
    Operation *operation;
    uint64_t work; // of its chain
    int position;
} Ranked;

static int by_stage_then_work(const void *a, const void *b) {
    const Ranked *first = a, *second = b;
    int stages = first->operation->step.stage - second->operation->step.stage;
    if (stages != 0) return stages;
    return first->work != second->work ? (first->work > second->work ? -1 : 1) : first->position - second->position;
}

// A stage's steps start one after another and it ends with the last to finish, so the longest go first.
static void sort_by_stage(Compiler *compiler) {
    OperationList *operations = &compiler->operations;
    Ranked *ranked = SCRATCH(compiler, Ranked, operations->count);
    for (int i = 0; i < operations->count; i++) {
        bool continues = i > 0 && operations->items[i - 1]->step.chained;
        uint64_t work = continues ? ranked[i - 1].work : step_operations(&operations->items[i]->step);
        ranked[i] = (Ranked){operations->items[i], work, i};
    }
    qsort(ranked, (size_t)operations->count, sizeof(Ranked), by_stage_then_work);
    for (int i = 0; i < operations->count; i++) operations->items[i] = ranked[i].operation;
}

void pass_schedule(Compiler *compiler) {
    if (!compiler->target->device->abilities.parallel_steps) {
        for (int i = 0, stage = 0; i < compiler->operations.count; i++) {
            compiler->operations.items[i]->step.stage = stage;
            stage += !compiler->operations.items[i]->step.chained;
        }
        return;
    }
    schedule_early(compiler);
    delay_sources(compiler);
    sort_by_stage(compiler);
}
