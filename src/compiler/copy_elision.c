// Copy elision: a buffer that is only a piece of another is moved into it, and the copies between them go.
//
// Mostly the guest is a source of a concatenation, which is then computed in place. It may also be a concatenation
// whose parts already lie side by side in a larger one, as in a dense block.
#include "compiler/compiler.h"

// A buffer with more users than this is left where it is, which keeps the pass linear.
enum { USER_LIMIT = 2048 };

// One buffer inside another.
typedef struct Embedding {
    int guest;
    View place; // lists the guest's elements in order
} Embedding;

static bool step_copies_between(const Compiler *compiler, const Step *step, int guest, int host, View *inner,
                                View *outer) {
    if (!step_is_copy(compiler, step)) return false;
    bool guest_is_read = step->operands[0].buffer == guest;
    *inner = guest_is_read ? step->operands[0] : step->output;
    *outer = guest_is_read ? step->output : step->operands[0];
    return inner->buffer == guest && outer->buffer == host;
}

static bool is_made_idle(const Compiler *compiler, const Step *step, const Embedding *embedding) {
    View inner, outer;
    return step_copies_between(compiler, step, embedding->guest, embedding->place.buffer, &inner, &outer) &&
           view_compose(&inner, &embedding->place, &inner) && view_equal(&inner, &outer);
}

static bool move_views(Step *step, const Embedding *embedding) {
    View *views[STEP_VIEW_CAPACITY];
    int count = step_views(step, views);
    for (int i = 0; i < count; i++)
        if (views[i]->buffer == embedding->guest && !view_compose(views[i], &embedding->place, views[i])) return false;
    return true;
}

// A step that could have a blocked view must not lose it for the sake of a copy.
static bool keeps_blocked_layout(const Compiler *compiler, const Step *moved, int host) {
    const View *view = moved->output.buffer == host ? &moved->output : &moved->inputs[0];
    View layout;
    return !step_is_spatial(moved) || view->buffer != host ||
           find_blocked_layout(compiler->storages[host], view, &layout);
}

// The copies that become idle, all on one side of the guest, must cover it, and every other user must be able to
// follow.
static bool can_embed(const Compiler *compiler, const Embedding *embedding, OperationList copying,
                      OperationList others) {
    int64_t covered = 0;
    for (int i = 0; i < copying.count + others.count; i++) {
        Step step = (i < copying.count ? copying.items[i] : others.items[i - copying.count])->step;
        if (i < copying.count && is_made_idle(compiler, &step, embedding))
            covered += shape_count(&step.output.shape);
        else if (!move_views(&step, embedding) || !keeps_blocked_layout(compiler, &step, embedding->place.buffer))
            return false;
    }
    return covered == compiler->storages[embedding->guest]->buffer.count;
}

static void move_users(Compiler *compiler, const Embedding *embedding, OperationList *from, OperationList *to) {
    for (int i = 0; i < from->count; i++) {
        Operation *operation = from->items[i];
        operation->removed |= is_made_idle(compiler, &operation->step, embedding);
        if (operation->removed) continue;
        move_views(&operation->step, embedding);
        bool listed = false;
        for (int j = 0; j < to->count && !listed; j++) listed = to->items[j] == operation;
        if (!listed) list_append(compiler, to, operation);
    }
    from->count = 0;
}

static bool try_embed(Compiler *compiler, const View *inner, const View *outer, bool guest_is_read) {
    Storage *guest = storage_of(compiler, inner), *host = storage_of(compiler, outer);
    if (guest == host || guest->buffer.kind != BUFFER_WORKING || host->buffer.kind != BUFFER_WORKING) return false;
    if (guest->readers.count + guest->writers.count > USER_LIMIT ||
        host->readers.count + host->writers.count > USER_LIMIT)
        return false;
    Embedding embedding = {.guest = inner->buffer};
    if (!view_extend_copy(&guest->shape, inner, outer, &embedding.place) || view_broadcasts(&embedding.place))
        return false;
    OperationList readers = storage_readers(guest), writers = storage_writers(guest);
    if (!can_embed(compiler, &embedding, guest_is_read ? readers : writers, guest_is_read ? writers : readers))
        return false;
    move_users(compiler, &embedding, &guest->readers, &host->readers);
    move_users(compiler, &embedding, &guest->writers, &host->writers);
    return true;
}

// Backwards, so that in a dense block the last and largest concatenation gets the parts.
void pass_elide_copies(Compiler *compiler) {
    for (int i = compiler->operations.count - 1; i >= 0; i--) {
        Operation *operation = compiler->operations.items[i];
        if (operation->removed || !step_is_copy(compiler, &operation->step)) continue;
        View source = operation->step.operands[0], destination = operation->step.output;
        if (!try_embed(compiler, &source, &destination, true)) try_embed(compiler, &destination, &source, false);
    }
    list_drop_removed(&compiler->operations);
}
