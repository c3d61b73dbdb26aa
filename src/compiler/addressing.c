// Addressing: views move from each buffer's dense shape to its real layout, and take the form that backends like.
#include "compiler/compiler.h"

// An axis of size 1 may have any stride. It gets the one that lets a backend recognise the view: none in a broadcast,
// and otherwise what a packed tensor would have.
static void settle_unit_strides(View *view) {
    bool broadcasts = view_broadcasts(view);
    int64_t packed = view->blocked_axis == NOT_BLOCKED ? 1 : CHANNEL_BLOCK;
    for (int axis = view->shape.rank - 1; axis >= 0; axis--) {
        int64_t size = view->shape.dims[axis];
        if (axis == view->blocked_axis)
            size = divide_up(size, CHANNEL_BLOCK);
        else if (size == 1)
            view->strides[axis] = broadcasts ? 0 : packed;
        packed = view->strides[axis] * size;
    }
}

// How many axes all of the step's views share, to be walked in any order.
static int leading_rank(const Step *step) {
    switch (step->primitive) {
    case PRIMITIVE_MAP:
    case PRIMITIVE_REDUCE:
    case PRIMITIVE_GATHER: return step->output.shape.rank;
    default: return step->output.shape.rank - 1;
    }
}

static void coalesce_leading_axes(View *const *views, int count, int leading) {
    View originals[STEP_VIEW_CAPACITY];
    for (int i = 0; i < count; i++) {
        originals[i] = *views[i];
        views[i]->shape.rank = leading;
    }
    int order[ANL_MAX_RANK];
    view_memory_order(views[0], order);
    for (int i = 0; i < count; i++) *views[i] = view_transposed(views[i], order);
    views_coalesce(views, count);
    for (int i = 0; i < count; i++) {
        for (int axis = leading; axis < originals[i].shape.rank; axis++) {
            views[i]->strides[views[i]->shape.rank] = originals[i].strides[axis];
            views[i]->shape.dims[views[i]->shape.rank++] = originals[i].shape.dims[axis];
        }
    }
}

void step_tidy_axes(Step *step) {
    View *views[STEP_VIEW_CAPACITY];
    int count = step_views(step, views);
    bool has_fixed_axes = step_is_spatial(step) || step_sums_images(step) || step->primitive == PRIMITIVE_MATMUL ||
                          step->primitive == PRIMITIVE_ATTEND;
    if (!has_fixed_axes) coalesce_leading_axes(views, count, leading_rank(step));
    for (int i = 0; i < count; i++) settle_unit_strides(views[i]);
}

void step_address(const Compiler *compiler, Step *step) {
    View *views[STEP_VIEW_CAPACITY];
    int count = step_views(step, views);
    for (int i = 0; i < count; i++) {
        const Storage *storage = storage_of(compiler, views[i]);
        view_compose(views[i], &storage->layout, views[i]); // checked when the layout was chosen
        bool is_input = i >= 1 && i <= step->input_count;
        bool is_image =
            is_input ? step_input_is_image(step, i - 1) : step_is_spatial(step) && !view_broadcasts(views[i]);
        if (is_image && storage->buffer.kind == BUFFER_WORKING && working_dtype(storage->buffer.dtype) == ANL_FLOAT32)
            view_show_blocks(views[i]);
    }
    step_tidy_axes(step);
}

void pass_address(Compiler *compiler) {
    for (int i = 0; i < compiler->storage_count; i++) {
        Storage *storage = compiler->storages[i];
        if (storage->layout.blocked_axis != NOT_BLOCKED) storage->buffer.count = view_span(&storage->layout).end;
    }
    for (int i = 0; i < compiler->operations.count; i++) step_address(compiler, &compiler->operations.items[i]->step);
}
