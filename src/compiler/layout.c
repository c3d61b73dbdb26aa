// Layout: a buffer that convolve, pool or resample uses is blocked if all its users can follow. Failing that its
// channels go last, which is plain to a matmul and, in whole blocks, still looks blocked to a convolution. Failing that
// too, a convolution that reads it gets a blocked copy.
#include "compiler/compiler.h"

// With this few channels most of a block would be padding, and kernels read plain pixels instead.
enum { PLAIN_CHANNEL_LIMIT = 4 };

// The buffer's own axes may be in any order, as after TensorFlow's transposes: the view tells which is the channel.
static bool find_channel_axis(const Storage *storage, const View *view, int *channel) {
    Placement placement;
    View channels = {.offset = view->offset, .shape = SHAPE(view->shape.dims[1]), .strides = {view->strides[1]}};
    if (view->shape.dims[1] <= PLAIN_CHANNEL_LIMIT || !view_place(&channels, &storage->shape, &placement)) return false;
    for (*channel = 0; *channel < storage->shape.rank; ++*channel)
        if (placement.moves[0][*channel] == 1) return true;
    return false;
}

static bool find_channels_last_layout(const Storage *storage, const View *view, View *layout) {
    int channel;
    if (!find_channel_axis(storage, view, &channel)) return false;
    *layout = view_dense(view->buffer, &storage->shape);
    int64_t stride = storage->shape.dims[channel];
    for (int axis = storage->shape.rank - 1; axis >= 0; axis--) {
        layout->strides[axis] = axis == channel ? 1 : stride;
        if (axis != channel) stride *= storage->shape.dims[axis];
    }
    View composed;
    return view_compose(view, layout, &composed) && view_show_blocks(&composed);
}

bool find_blocked_layout(const Storage *storage, const View *view, View *layout) {
    int rank = storage->shape.rank, channel;
    if (!find_channel_axis(storage, view, &channel)) return false;

    // From the inside out: the lanes, the pixels, the blocks, the batch.
    int batch_rank = view->strides[1] == 1 && channel > 1 ? 1 : channel;
    *layout = (View){.buffer = view->buffer, .blocked_axis = channel, .shape = storage->shape};
    int64_t stride = CHANNEL_BLOCK;
    for (int axis = rank - 1; axis >= -1; axis--) {
        if (axis == batch_rank - 1) {
            layout->strides[channel] = stride;
            stride *= divide_up(storage->shape.dims[channel], CHANNEL_BLOCK);
        }
        if (axis == channel || axis < 0) continue;
        layout->strides[axis] = stride;
        stride *= storage->shape.dims[axis];
    }
    View composed;
    return view_compose(view, layout, &composed);
}

static bool can_follow(Step *step, const View *layout) {
    View *views[STEP_VIEW_CAPACITY], composed;
    int count = step_views(step, views);
    for (int i = 0; i < count; i++) {
        if (views[i]->buffer != layout->buffer) continue;
        if (!view_compose(views[i], layout, &composed)) return false;
        if (composed.blocked_axis == NOT_BLOCKED) continue;
        bool is_image = i >= 1 && i <= step->input_count ? step_input_is_image(step, i - 1) : step_is_spatial(step);
        if (step->primitive != PRIMITIVE_MAP && (!is_image || composed.blocked_axis != 1)) return false;
    }
    return true;
}

static bool all_can_follow(Storage *storage, const View *layout) {
    OperationList users[] = {storage_writers(storage), storage_readers(storage)};
    for (int side = 0; side < 2; side++)
        for (int i = 0; i < users[side].count; i++)
            if (!can_follow(&users[side].items[i]->step, layout)) return false;
    return true;
}

static void choose_layout(Compiler *compiler, const View *view, bool *chosen) {
    Storage *storage = storage_of(compiler, view);
    View layout;
    if (chosen[view->buffer] || storage->buffer.kind != BUFFER_WORKING || storage->buffer.dtype != ANL_FLOAT32) return;
    if (!find_blocked_layout(storage, view, &layout)) return;
    chosen[view->buffer] = true;
    if (all_can_follow(storage, &layout) ||
        (find_channels_last_layout(storage, view, &layout) && all_can_follow(storage, &layout)))
        storage->layout = layout;
}

// An earlier reader may have made one already.
static View blocked_copy_of(Compiler *compiler, const View *source) {
    OperationList readers = storage_of(compiler, source)->readers;
    for (int i = readers.count - 1; i >= 0 && readers.items[i]->converts_layout; i--)
        if (view_equal(&readers.items[i]->step.operands[0], source)) return readers.items[i]->step.output;
    View copy = view_dense(storage_add(compiler, BUFFER_WORKING, ANL_FLOAT32, &source->shape), &source->shape);
    storage_of(compiler, &copy)->layout = view_blocked(copy.buffer, &copy.shape);
    Step step = step_copying(compiler, source, &copy);
    operation_add(compiler, &step)->converts_layout = true;
    return copy;
}

// A copy pays only if each element is then used many times.
static bool wants_blocked_copy(const Compiler *compiler, const Step *step, int index) {
    if (step->primitive != PRIMITIVE_CONVOLVE || !step_input_is_image(step, index)) return false;
    const Storage *input = storage_of(compiler, &step->inputs[index]);
    Step addressed = *step;
    step_address(compiler, &addressed);
    const int64_t *weights = step->inputs[1].shape.dims;
    return input->buffer.dtype == ANL_FLOAT32 && addressed.inputs[index].blocked_axis == NOT_BLOCKED &&
           step->inputs[index].shape.dims[1] > PLAIN_CHANNEL_LIMIT &&
           weights[0] * weights[2] * weights[3] > PLAIN_CHANNEL_LIMIT;
}

void pass_choose_layouts(Compiler *compiler) {
    OperationList old = compiler->operations;
    bool *chosen = SCRATCH(compiler, bool, compiler->storage_count);
    for (int i = 0; i < old.count; i++) {
        const Step *step = &old.items[i]->step;
        for (int j = 0; j < step->input_count; j++)
            if (step_input_is_image(step, j)) choose_layout(compiler, &step->inputs[j], chosen);
        if (!step_is_spatial(step)) continue;
        choose_layout(compiler, &step->output, chosen);
        for (int j = 0; j < step->operand_count; j++)
            if (!view_broadcasts(&step->operands[j])) choose_layout(compiler, &step->operands[j], chosen);
    }
    compiler->operations = (OperationList){0};
    for (int i = 0; i < old.count; i++) {
        Step *step = &old.items[i]->step;
        compiler->origin = step->nodes;
        for (int j = 0; j < step->input_count; j++)
            if (wants_blocked_copy(compiler, step, j)) step->inputs[j] = blocked_copy_of(compiler, &step->inputs[j]);
        list_append(compiler, &compiler->operations, old.items[i]);
    }
    operations_reindex(compiler);
}
