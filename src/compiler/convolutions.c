// Cheaper ways to feed a convolution: zero padding and 2x nearest upsampling go into it, and an average pool after it.
#include "compiler/compiler.h"

// The type that makes emit.h give new steps this one's arithmetic.
static const Tensor *tensor_for(Compiler *compiler, const Step *convolve, const View *view) {
    return tensor_from_view(compiler, convolve->half_arithmetic ? ANL_FLOAT16 : ANL_FLOAT32, view);
}

static bool has_unit_steps(const Step *step) {
    const Window *window = &step->parameters.window;
    return window->stride[0] == 1 && window->stride[1] == 1 && window->dilation[0] == 1 && window->dilation[1] == 1;
}

// ---- Padding ----

static bool fills_with_zeros(const Step *step) {
    const Instruction *only = &step->program.instructions[0];
    return step->primitive == PRIMITIVE_MAP && step->program.count == 1 && only->opcode == OP_CONSTANT &&
           only->integer == 0;
}

// The one writer that does not fill with zeros, where others do.
static const Step *find_interior(Storage *storage) {
    OperationList writers = storage_writers(storage);
    const Step *interior = NULL;
    for (int i = 0; i < writers.count; i++) {
        if (fills_with_zeros(&writers.items[i]->step)) continue;
        if (interior) return NULL;
        interior = &writers.items[i]->step;
    }
    return writers.count > 1 ? interior : NULL;
}

static bool absorb_padding(Compiler *compiler, Operation *convolve) {
    Step step = convolve->step;
    Storage *storage = storage_of(compiler, &step.inputs[0]);
    const Step *interior = find_interior(storage);
    Placement seen, filled;
    if (!interior || !view_place(&step.inputs[0], &storage->shape, &seen) ||
        !view_place(&interior->output, &storage->shape, &filled))
        return false;
    View inside = step.inputs[0];
    for (int side = 0; side < 2; side++) {
        int moved_axes = 0;
        for (int axis = 0; axis < storage->shape.rank; axis++) moved_axes += seen.moves[2 + side][axis] != 0;
        for (int axis = 0; moved_axes == 1 && axis < storage->shape.rank; axis++) {
            if (seen.moves[2 + side][axis] != 1) continue;
            if (seen.high[axis] - seen.low[axis] >= inside.shape.dims[2 + side])
                return false; // another axis moves here too
            int64_t first = larger(filled.low[axis] - seen.start[axis], 0);
            int64_t end = smaller(filled.high[axis] - seen.start[axis] + 1, inside.shape.dims[2 + side]);
            if (end <= first || first > INT16_MAX) return false;
            inside = view_sliced(&inside, 2 + side, first, end - first);
            step.parameters.window.pad[side] += (int32_t)first;
        }
    }
    if (!view_before_copy(compiler, &inside, &step.inputs[0])) return false;
    convolve->removed = true;
    operation_add(compiler, &step);
    return true;
}

// ---- Upsampling ----

// A convolution's input, as channels that were upsampled and others before or after them.
typedef struct Sources {
    View coarse, fine;
    int64_t coarse_start, fine_start, fine_count;
} Sources;

static bool find_coarse(const Compiler *compiler, const View *view, View *coarse) {
    const int64_t *dims = view->shape.dims, *strides = view->strides;
    if (dims[2] % 2 || dims[3] % 2) return false;
    View quads = *view, earlier;
    quads.shape = SHAPE(dims[0], dims[1], dims[2] / 2, dims[3] / 2, 2, 2);
    for (int axis = 2; axis < 4; axis++) {
        quads.strides[axis] = 2 * strides[axis];
        quads.strides[axis + 2] = strides[axis];
    }
    while ((quads.strides[4] || quads.strides[5]) && view_before_copy(compiler, &quads, &earlier)) quads = earlier;
    *coarse = quads;
    coarse->shape.rank = 4;
    return quads.strides[4] == 0 && quads.strides[5] == 0;
}

static bool find_sources(const Compiler *compiler, const View *input, Sources *sources) {
    *sources = (Sources){0};
    if (find_coarse(compiler, input, &sources->coarse)) return true;
    OperationList parts = storage_writers(storage_of(compiler, input));
    int64_t channels = input->shape.dims[1], pixels = shape_count(&input->shape) / channels;
    for (int i = 0; parts.count == 2 && i < 4; i++) {
        int64_t count = shape_count(&parts.items[i / 2]->step.output.shape) / pixels;
        if (count == 0 || count >= channels) continue;
        bool comes_first = i % 2 == 0;
        *sources = (Sources){.coarse_start = comes_first ? 0 : channels - count,
                             .fine_start = comes_first ? count : 0,
                             .fine_count = channels - count};
        View coarse = view_sliced(input, 1, sources->coarse_start, count);
        View fine = view_sliced(input, 1, sources->fine_start, sources->fine_count);
        if (find_coarse(compiler, &coarse, &sources->coarse) && view_before_copy(compiler, &fine, &sources->fine))
            return true;
    }
    return false;
}

static bool read_coarse_directly(Compiler *compiler, Operation *convolve, const Sources *sources,
                                 const Tensor *const *weights) {
    Device *device = compiler->target->device;
    Step step = convolve->step;
    step.parameters.upsampled = true;
    step.inputs[0] = sources->coarse;
    if (sources->fine_count) step.inputs[step.input_count++] = sources->fine;
    if (sources->fine_count && sources->coarse.shape.dims[1] % CHANNEL_BLOCK) return false;
    if (!device->backend->takes_upsampled || !device->backend->takes_upsampled(device, &step)) return false;
    if (sources->coarse_start) step.inputs[1] = tensor_view(emit_concatenate(compiler, weights, 2, 1));
    convolve->removed = true;
    operation_add(compiler, &step);
    return true;
}

// Along one axis, sums the taps that fall on the same coarse pixel for outputs of this parity.
static const Tensor *merge_taps(Compiler *compiler, const Tensor *weights, int axis, int32_t pad, int parity,
                                int32_t *coarse_pad) {
    int64_t size = weights->shape.dims[axis], lead = (parity - pad) & 1;
    *coarse_pad = (int32_t)((pad - parity + lead) / 2);
    const Tensor **merged = SCRATCH(compiler, const Tensor *, size);
    for (int64_t tap = 0; tap < size; tap++) {
        const Tensor *slice = emit_slice(compiler, weights, axis, tap, 1, 1), **sum = &merged[(tap + lead) / 2];
        *sum = *sum ? emit_binary(compiler, OP_ADD, *sum, slice) : slice;
    }
    return emit_concatenate(compiler, merged, (int)((size + lead + 1) / 2), axis);
}

// A 3x3 window then has 4 taps instead of 9.
static void fold_upsampling(Compiler *compiler, Operation *convolve, const Sources *sources,
                            const Tensor *const *weights) {
    const Step *step = &convolve->step;
    const int32_t *pad = step->parameters.window.pad;
    const int64_t *output = step->output.shape.dims;
    PhaseFilter phases[4];
    for (int i = 0; i < 4; i++) {
        const Tensor *rows = merge_taps(compiler, weights[0], 2, pad[0], i / 2, &phases[i].pad[0]);
        phases[i].weights = merge_taps(compiler, rows, 3, pad[1], i % 2, &phases[i].pad[1]);
    }
    const Tensor *fine = NULL;
    if (sources->fine_count)
        fine = emit_convolve(compiler, tensor_for(compiler, step, &sources->fine), weights[1], step->parameters.window,
                             1, output[2], output[3]);
    const Tensor *result = emit_phased_convolve(compiler, tensor_for(compiler, step, &sources->coarse),
                                                &(PhasedWindow){phases, {2, 2}, {1, 1}}, 1, output[2], output[3]);
    operation_replace(compiler, convolve, fine ? emit_binary(compiler, OP_ADD, result, fine) : result);
}

static bool absorb_upsampling(Compiler *compiler, Operation *convolve) {
    enum { FOLDED_SIZE_LIMIT = 9 };
    const Step *step = &convolve->step;
    Sources sources;
    if (step->parameters.groups != 1 || !find_sources(compiler, &step->inputs[0], &sources)) return false;
    const Tensor *all = tensor_for(compiler, step, &step->inputs[1]);
    const Tensor *weights[] = {emit_slice(compiler, all, 1, sources.coarse_start, sources.coarse.shape.dims[1], 1),
                               emit_slice(compiler, all, 1, sources.fine_start, sources.fine_count, 1)};
    if (read_coarse_directly(compiler, convolve, &sources, weights)) return true;
    const int32_t *size = step->parameters.window.size;
    int64_t outputs = step->output.shape.dims[1];
    // A 1x1 window saves no taps, but the upsampled copy is gone, and what the other channels leave is no larger.
    bool gains = smaller(size[0], size[1]) >= 3 || (size[0] * size[1] == 1 && outputs <= sources.coarse.shape.dims[1]);
    if (!compiler->target->device->abilities.shuffled_store || !has_unit_steps(step) || !gains ||
        larger(size[0], size[1]) > FOLDED_SIZE_LIMIT || outputs % CHANNEL_BLOCK)
        return false;
    fold_upsampling(compiler, convolve, &sources, weights);
    return true;
}

// ---- Average pooling ----

// The private writer of exactly this view.
static const Operation *sole_source(const Compiler *compiler, const Operation *reader, const View *view) {
    const Operation *writer = private_writer(compiler, reader, view);
    return writer && view_equal(&writer->step.output, view) ? writer : NULL;
}

// By a constant, or by a count for each pixel.
static bool scales_channels_alike(const Step *map) {
    if (map->primitive != PRIMITIVE_MAP || map->program.count != 3) return false;
    const Instruction *last = &map->program.instructions[2];
    return (last->opcode == OP_MULTIPLY || last->opcode == OP_DIVIDE) && last->arguments[0] == 0 &&
           last->arguments[1] == 1 && map->program.instructions[0].opcode == OP_OPERAND &&
           (map->operand_count == 1 || map->operands[1].strides[1] == 0);
}

// Both are linear, so a 1x1 convolution that drops channels can go first and leave the pool less to do.
static bool precede_pool(Compiler *compiler, Operation *convolve) {
    const Step *step = &convolve->step;
    const Window *window = &step->parameters.window;
    const int64_t *input = step->inputs[0].shape.dims, *output = step->output.shape.dims;
    if (!has_unit_steps(step) || window->size[0] > 1 || window->size[1] > 1 || window->pad[0] || window->pad[1] ||
        output[1] >= input[1] || output[2] != input[2] || output[3] != input[3])
        return false;
    const Operation *scaling = sole_source(compiler, convolve, &step->inputs[0]);
    const Operation *pool = scaling && scales_channels_alike(&scaling->step)
                                ? sole_source(compiler, scaling, &scaling->step.operands[0])
                                : NULL;
    if (!pool || pool->step.primitive != PRIMITIVE_POOL || pool->step.parameters.combine != COMBINE_SUM ||
        !shape_equal(&pool->step.inputs[0].shape, &pool->step.output.shape))
        return false;
    const Tensor *narrow = emit_convolve(compiler, tensor_for(compiler, step, &pool->step.inputs[0]),
                                         tensor_for(compiler, step, &step->inputs[1]), *window, step->parameters.groups,
                                         output[2], output[3]);
    Step last = scaling->step;
    last.operands[0] =
        tensor_view(emit_pool(compiler, COMBINE_SUM, narrow, pool->step.parameters.window, output[2], output[3]));
    last.operands[1].shape = step->output.shape;
    last.output = step->output;
    convolve->removed = true;
    operation_add(compiler, &last);
    return true;
}

static void simplify_convolution(Compiler *compiler, Operation *operation) {
    const Step *step = &operation->step;
    if (step->primitive != PRIMITIVE_CONVOLVE || step->parameters.upsampled || step->parameters.shuffle[0]) return;
    if (absorb_padding(compiler, operation)) return;
    if (storage_of(compiler, &step->output)->buffer.dtype == ANL_FLOAT32 && !precede_pool(compiler, operation))
        absorb_upsampling(compiler, operation);
}

void pass_simplify_convolutions(Compiler *compiler) {
    operations_rewrite(compiler, simplify_convolution);
}
