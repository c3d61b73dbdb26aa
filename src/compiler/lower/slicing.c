// Operators that cut tensors apart, join them and pad them.
#include "compiler/lower/arrange.h"

void lower_concat(const Call *call) {
    require_all_inputs(call);
    if (call->node->opset >= 4) require_attribute(call, "axis");
    int axis = attribute_axis(call, "axis", 1, call->inputs[0]->shape.rank);
    call->outputs[0] = emit_concatenate(call->compiler, call->inputs, call->node->input_count, axis);
}

void lower_split(const Call *call) {
    Compiler *compiler = call->compiler;
    const Tensor *x = call->inputs[0];
    int axis = attribute_axis(call, "axis", 0, x->shape.rank), count = call->node->output_count;
    Integers sizes = input_or_attribute_integers(call, 1, "split");
    int64_t size = x->shape.dims[axis], start = 0;
    require_count(compiler, "outputs", count,
                  sizes.count > 0 ? sizes.count : attribute_size(call, "num_outputs", count));
    for (int i = 0; i < count; i++) {
        int64_t length = sizes.count > 0 ? sizes.items[i] : smaller(divide_up(size, count), size - start);
        checked_range(compiler, "a part's size", length, 0, size - start);
        call->outputs[i] = emit_slice(compiler, x, axis, length > 0 ? start : 0, length, 1);
        start += length;
    }
    require_count(compiler, "elements in the parts", start, size);
}

// As a Python slice: the ends count from the back if negative, and are then clamped.
static const Tensor *slice_between(Compiler *compiler, const Tensor *x, int axis, int64_t start, int64_t end,
                                   int64_t step) {
    if (step == 0) reject(compiler, "a step is 0");
    int64_t size = x->shape.dims[axis], last = step > 0 ? size : size - 1;
    int64_t stride = step > 0 ? smaller(step, ELEMENT_LIMIT) : -larger(step, -ELEMENT_LIMIT);
    start = smaller(larger(start < 0 ? start + size : start, 0), last);
    end = smaller(larger(end < 0 ? end + size : end, step > 0 ? 0 : -1), last);
    int64_t count = divide_up(step > 0 ? end - start : start - end, stride);
    return count > 0 ? emit_slice(compiler, x, axis, start, count, step) : emit_slice(compiler, x, axis, 0, 0, 1);
}

void lower_slice(const Call *call) {
    Compiler *compiler = call->compiler;
    const Tensor *x = call->inputs[0];
    if (!optional_input(call, 1)) require_attribute(call, "starts");
    Integers starts = input_or_attribute_integers(call, 1, "starts");
    Integers ends = input_or_attribute_integers(call, 2, "ends");
    Integers listed = input_or_attribute_integers(call, 3, "axes"), steps = input_integers(call, 4);
    Axes axes = checked_axes_or_all(compiler, listed, x->shape.rank);
    checked_range(compiler, "the number of starts", starts.count, listed.count, axes.count);
    require_count(compiler, "ends", ends.count, starts.count);
    if (steps.count > 0) require_count(compiler, "steps", steps.count, starts.count);
    for (int i = 0; i < starts.count; i++)
        x = slice_between(compiler, x, axes.items[i], starts.items[i], ends.items[i],
                          steps.count > 0 ? steps.items[i] : 1);
    call->outputs[0] = x;
}

typedef enum PadMode { PAD_CONSTANT, PAD_REFLECT, PAD_EDGE, PAD_WRAP } PadMode;

// Evenly spaced elements of the source.
typedef struct Run {
    int64_t first, count, step;
} Run;

static int64_t floored_remainder(int64_t value, int64_t divisor) {
    return (value % divisor + divisor) % divisor;
}

// What lies from `position` on, on an axis whose own elements are at [0, size).
static Run run_at(PadMode mode, int64_t position, int64_t size) {
    if (position == 0) return (Run){0, size, 1};
    if (mode == PAD_EDGE || size == 1) return position < 0 ? (Run){0, -position, 0} : (Run){size - 1, ELEMENT_LIMIT, 0};
    int64_t period = mode == PAD_WRAP ? size : 2 * size - 2, phase = floored_remainder(position, period);
    if (mode == PAD_WRAP || phase < size - 1) return (Run){phase, size - phase, 1};
    return (Run){period - phase, period - phase, -1};
}

typedef struct PartList {
    Part *items;
    int count;
} PartList;

// Replaces each part by its runs along the axis.
static PartList extend_parts(Compiler *compiler, PartList parts, PadMode mode, int axis, int64_t before,
                             int64_t total) {
    int64_t size = parts.items[0].tensor->shape.dims[axis];
    if (size == 0) reject(compiler, "an empty axis has nothing to pad with");
    int64_t most_runs = mode == PAD_EDGE || size == 1 ? 3 : total / (size - 1) + 2;
    PartList extended = {
        scratch(compiler, checked_rounds(compiler, "pieces of padding", parts.count * most_runs), sizeof(Part))};
    for (int64_t start = 0; start < total;) {
        Run run = run_at(mode, start - before, size);
        run.count = smaller(run.count, total - start);
        for (int i = 0; i < parts.count; i++) {
            Part part = parts.items[i];
            anl_shape shape = part.tensor->shape;
            shape.dims[axis] = run.count;
            part.tensor =
                emit_slice(compiler, part.tensor, axis, run.first, run.step ? run.count : 1, run.step ? run.step : 1);
            part.tensor = emit_broadcast(compiler, part.tensor, shape);
            part.start[axis] = start;
            extended.items[extended.count++] = part;
        }
        start += run.count;
    }
    return extended;
}

static const Tensor *pad_with_itself(Compiler *compiler, const Tensor *x, Margins margins, PadMode mode) {
    x = crop(compiler, x, &margins);
    anl_shape shape = x->shape;
    PartList parts = {&(Part){x}, 1};
    for (int axis = 0; axis < shape.rank; axis++) {
        shape.dims[axis] += margins.before[axis] + margins.after[axis];
        if (shape.dims[axis] > x->shape.dims[axis])
            parts = extend_parts(compiler, parts, mode, axis, margins.before[axis], shape.dims[axis]);
    }
    return parts.count == 1 ? x : emit_assemble(compiler, x->dtype, shape, parts.items, parts.count);
}

void lower_pad(const Call *call) {
    Compiler *compiler = call->compiler;
    const Tensor *x = call->inputs[0], *value = optional_input(call, 2);
    Integers pads = input_or_attribute_integers(call, 1, "pads");
    Axes axes = checked_axes_or_all(compiler, input_integers(call, 3), x->shape.rank);
    require_count(compiler, "pads", pads.count, 2 * axes.count);
    Margins margins = {0};
    for (int i = 0; i < axes.count; i++) {
        margins.before[axes.items[i]] = pads.items[i];
        margins.after[axes.items[i]] = pads.items[axes.count + i];
    }
    PadMode mode = attribute_choice(call, "mode", "constant|reflect|edge|wrap");
    value = value && shape_count(&value->shape) > 0 ? as_scalar(compiler, value)
                                                    : number_like(compiler, x, attribute_real(call, "value", 0));
    call->outputs[0] =
        mode == PAD_CONSTANT ? pad(compiler, x, margins, value) : pad_with_itself(compiler, x, margins, mode);
}

void lower_center_crop_pad(const Call *call) {
    Compiler *compiler = call->compiler;
    const Tensor *x = call->inputs[0];
    anl_shape sizes = checked_shape(compiler, input_integers(call, 1));
    Axes axes = checked_axes_or_all(compiler, attribute_integers(call, "axes"), x->shape.rank);
    require_count(compiler, "sizes", sizes.rank, axes.count);
    Margins margins = {0};
    for (int i = 0; i < axes.count; i++) {
        int64_t growth = sizes.dims[i] - x->shape.dims[axes.items[i]];
        margins.before[axes.items[i]] = growth / 2;
        margins.after[axes.items[i]] = growth - growth / 2;
    }
    call->outputs[0] = pad(compiler, x, margins, number_like(compiler, x, 0));
}
