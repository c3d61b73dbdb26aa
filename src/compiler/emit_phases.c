// Convolutions whose weights depend on the output's position: one shuffled step where the device has that form, and
// otherwise one step a phase, each writing its own residue of rows and columns.
#include "compiler/compiler.h"

// The window that holds every phase's taps along one axis, when the first `crop` phases belong to the position before.
typedef struct Union {
    int32_t crop, pad, size;
} Union;

static const PhaseFilter *phase_at(const PhasedWindow *window, int index, const Union unions[2], int32_t pad[2]) {
    int32_t position[] = {index / window->count[1], index % window->count[1]}, residue[2];
    for (int axis = 0; axis < 2; axis++)
        residue[axis] = (position[axis] + window->count[axis] - unions[axis].crop) % window->count[axis];
    const PhaseFilter *phase = &window->phases[residue[0] * window->count[1] + residue[1]];
    for (int axis = 0; axis < 2; axis++) pad[axis] = phase->pad[axis] + (position[axis] < unions[axis].crop);
    return phase;
}

static Union narrowest_union(const PhasedWindow *window, int axis) {
    Union best = {0}, trial[2] = {0};
    for (; trial[axis].crop < window->count[axis]; trial[axis].crop++) {
        int64_t first = INT32_MAX, end = INT32_MIN;
        for (int i = 0; i < window->count[0] * window->count[1]; i++) {
            int32_t pad[2];
            const PhaseFilter *phase = phase_at(window, i, trial, pad);
            if (!phase->weights) continue;
            first = smaller(first, -pad[axis]);
            end = larger(end, phase->weights->shape.dims[2 + axis] - pad[axis]);
        }
        if (!best.size || end - first < best.size)
            best = (Union){trial[axis].crop, (int32_t)-first, (int32_t)(end - first)};
    }
    return best;
}

static const Tensor *emit_zeros(Compiler *compiler, anl_dtype dtype, anl_shape shape) {
    return emit_broadcast(compiler, emit_integer(compiler, dtype, 0), shape);
}

static const Tensor *with_zero_taps(Compiler *compiler, const Tensor *weights, int axis, int64_t before, int64_t size) {
    anl_shape first = weights->shape, last = weights->shape;
    first.dims[axis] = before;
    last.dims[axis] = size - before - weights->shape.dims[axis];
    const Tensor *parts[] = {emit_zeros(compiler, weights->dtype, first), weights,
                             emit_zeros(compiler, weights->dtype, last)};
    return emit_concatenate(compiler, parts, 3, axis);
}

static const Tensor *emit_shuffled(Compiler *compiler, const Tensor *x, const PhasedWindow *window, anl_shape shape) {
    Union unions[] = {narrowest_union(window, 0), narrowest_union(window, 1)};
    int count = window->count[0] * window->count[1];
    const Tensor **filters = SCRATCH(compiler, const Tensor *, count);
    for (int i = 0; i < count; i++) {
        int32_t pad[2];
        filters[i] = phase_at(window, i, unions, pad)->weights;
        for (int axis = 0; filters[i] && axis < 2; axis++)
            filters[i] =
                with_zero_taps(compiler, filters[i], 2 + axis, unions[axis].pad - pad[axis], unions[axis].size);
        if (!filters[i])
            filters[i] =
                emit_zeros(compiler, x->dtype, SHAPE(shape.dims[1], x->shape.dims[1], unions[0].size, unions[1].size));
    }
    Parameters parameters = {
        .window = {{unions[0].size, unions[1].size}, {1, 1}, {1, 1}, {unions[0].pad, unions[1].pad}},
        .groups = 1,
        .shuffle = {window->count[0], window->count[1]},
        .crop = {unions[0].crop, unions[1].crop},
    };
    require_window(compiler, &parameters.window, &shape);
    return emit_product(compiler, PRIMITIVE_CONVOLVE, &parameters, x, emit_concatenate(compiler, filters, count, 0),
                        shape);
}

static const Tensor *emit_interleaved(Compiler *compiler, const Tensor *x, const PhasedWindow *window, int64_t groups,
                                      anl_shape shape) {
    int count = window->count[0] * window->count[1];
    Part *parts = SCRATCH(compiler, Part, count);
    for (int i = 0; i < count; i++) {
        const PhaseFilter *phase = &window->phases[i];
        parts[i] = (Part){.start = {0, 0, i / window->count[1], i % window->count[1]},
                          .step = {1, 1, window->count[0], window->count[1]}};
        anl_shape part = shape;
        for (int axis = 2; axis < 4; axis++)
            part.dims[axis] = divide_up(shape.dims[axis] - parts[i].start[axis], parts[i].step[axis]);
        Window taps = {.stride = {1, 1},
                       .dilation = {window->dilation[0], window->dilation[1]},
                       .pad = {phase->pad[0], phase->pad[1]}};
        parts[i].tensor = phase->weights
                              ? emit_convolve(compiler, x, phase->weights, taps, groups, part.dims[2], part.dims[3])
                              : emit_zeros(compiler, x->dtype, part);
    }
    return emit_assemble(compiler, x->dtype, shape, parts, count);
}

static bool suits_shuffled_store(const Compiler *compiler, const Tensor *x, const PhasedWindow *window,
                                 const Tensor *weights) {
    enum { PHASE_LIMIT = 64 };
    int count = window->count[0] * window->count[1];
    return compiler->target->device->abilities.shuffled_store && count > 1 && count <= PHASE_LIMIT &&
           window->dilation[0] == 1 && window->dilation[1] == 1 && working_dtype(x->dtype) == ANL_FLOAT32 &&
           weights->dtype == x->dtype && weights->shape.dims[0] % CHANNEL_BLOCK == 0 &&
           weights->shape.dims[1] == x->shape.dims[1];
}

const Tensor *emit_phased_convolve(Compiler *compiler, const Tensor *x, const PhasedWindow *window, int64_t groups,
                                   int64_t height, int64_t width) {
    const PhaseFilter *sample = window->phases;
    while (!sample->weights) sample++;
    anl_shape shape = SHAPE(x->shape.dims[0], sample->weights->shape.dims[0], height, width);
    require_shape(compiler, &shape);
    // What is folded runs on the CPU, whatever the device.
    if (groups == 1 && !tensor_is_constant(compiler, x) && suits_shuffled_store(compiler, x, window, sample->weights))
        return emit_shuffled(compiler, x, window, shape);
    return emit_interleaved(compiler, x, window, groups, shape);
}
