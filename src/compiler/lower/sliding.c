// Windows that slide over any number of spatial axes: what convolutions and pools have in common.
#include "compiler/lower/sliding.h"

#include <inttypes.h>

AutoPad attribute_auto_pad(const Call *call) {
    const anl_attribute *attribute = attribute_of_type(call, "auto_pad", ANL_ATTRIBUTE_STRING);
    if (attribute && attribute->string[0] == '\0') return AUTO_PAD_NOT_SET; // as some exporters write it
    return attribute_choice(call, "auto_pad", "NOTSET|SAME_UPPER|SAME_LOWER|VALID");
}

anl_shape attribute_kernel(const Call *call) {
    require_attribute(call, "kernel_shape");
    return checked_shape(call->compiler, attribute_integers(call, "kernel_shape"));
}

// Entry `index` of a list of `count`, which when absent holds the lowest value throughout.
static int64_t list_entry(const Call *call, const char *name, int count, int index, int64_t lowest) {
    Integers list = attribute_integers(call, name);
    if (list.count == 0) return lowest;
    require_count(call->compiler, name, list.count, count);
    return checked_range(call->compiler, name, list.items[index], lowest, INT32_MAX);
}

Sliding sliding_attributes(const Call *call, anl_shape input, anl_shape kernel) {
    Compiler *compiler = call->compiler;
    int rank = (int)checked_range(compiler, "the number of spatial axes", input.rank, 1, SPATIAL_RANK_LIMIT);
    require_count(compiler, "axes of the kernel", kernel.rank, rank);
    bool padded = attribute_auto_pad(call) == AUTO_PAD_NOT_SET;
    Sliding sliding = {rank};
    for (int i = 0; i < rank; i++) {
        sliding.axes[i] = (SlidingAxis){
            .input = checked_range(compiler, "a spatial size", input.dims[i], 0, INT32_MAX),
            .size = checked_range(compiler, "the kernel's size", kernel.dims[i], 1, INT32_MAX),
            .stride = list_entry(call, "strides", rank, i, 1),
            .dilation = list_entry(call, "dilations", rank, i, 1),
            .before = padded ? list_entry(call, "pads", 2 * rank, i, 0) : 0,
            .after = padded ? list_entry(call, "pads", 2 * rank, rank + i, 0) : 0,
        };
        checked_range(compiler, "the dilated kernel's size", window_extent(&sliding.axes[i]), 1, INT32_MAX);
    }
    return sliding;
}

void sliding_share_padding(SlidingAxis *axis, int64_t total, AutoPad auto_pad) {
    axis->before = auto_pad == AUTO_PAD_SAME_UPPER ? total / 2 : total - total / 2;
    axis->after = total - axis->before;
}

Sliding sliding_over(const Call *call, anl_shape input, anl_shape kernel) {
    Sliding sliding = sliding_attributes(call, input, kernel);
    AutoPad auto_pad = attribute_auto_pad(call);
    bool round_up = attribute_flag(call, "ceil_mode", false);
    for (SlidingAxis *axis = sliding.axes; axis < sliding.axes + sliding.rank; axis++) {
        if (auto_pad == AUTO_PAD_SAME_UPPER || auto_pad == AUTO_PAD_SAME_LOWER) {
            axis->output = divide_up(axis->input, axis->stride);
            int64_t total = (axis->output - 1) * axis->stride + window_extent(axis) - axis->input;
            sliding_share_padding(axis, larger(total, 0), auto_pad);
            continue;
        }
        int64_t padded = axis->before + axis->input + axis->after;
        int64_t slack = padded - window_extent(axis) + (round_up ? axis->stride - 1 : 0);
        if (slack < 0)
            reject(call->compiler, "a window of %" PRId64 " does not fit in a size of %" PRId64, window_extent(axis),
                   padded);
        axis->output = slack / axis->stride + 1;
        // Rounding up never adds a window that starts past the input.
        if (round_up && (axis->output - 1) * axis->stride >= axis->before + axis->input) axis->output--;
    }
    return sliding;
}

anl_shape sliding_output_shape(Compiler *compiler, const Sliding *sliding) {
    int64_t dims[SPATIAL_RANK_LIMIT];
    for (int i = 0; i < sliding->rank; i++) dims[i] = sliding->axes[i].output;
    return checked_shape(compiler, (Integers){sliding->rank, dims});
}

Window sliding_window(Compiler *compiler, const SlidingAxis *rows, const SlidingAxis *columns) {
    Window window;
    for (int i = 0; i < 2; i++) {
        const SlidingAxis *axis = i == 0 ? rows : columns;
        window.size[i] = (int32_t)axis->size;
        window.stride[i] = (int32_t)axis->stride;
        window.dilation[i] = axis->size > 1 ? (int32_t)axis->dilation : 1;
        window.pad[i] = (int32_t)checked_range(compiler, "the padding", axis->before, -INT32_MAX, INT32_MAX);
    }
    return window;
}

SlidingAxis sliding_still_axis(int64_t size) {
    return (SlidingAxis){.input = size, .output = size, .size = 1, .stride = 1, .dilation = 1};
}

const Tensor *sliding_reads(Compiler *compiler, const Sliding *sliding, int index) {
    const SlidingAxis *axis = &sliding->axes[index];
    const Tensor *starts =
        scale_by(compiler, coordinates(compiler, axis->output, index, sliding->rank), (double)axis->stride);
    const Tensor *offsets =
        scale_by(compiler, coordinates(compiler, axis->size, index, 2 * sliding->rank), (double)axis->dilation);
    return add(compiler, plus(compiler, starts, (double)-axis->before), offsets);
}

Taps sliding_taps(Compiler *compiler, const Sliding *sliding) {
    const Tensor *places = emit_integer(compiler, ANL_INT64, 0), *inside = emit_integer(compiler, ANL_BOOL, 1);
    for (int i = 0; i < sliding->rank; i++) {
        double size = (double)sliding->axes[i].input;
        const Tensor *reads = sliding_reads(compiler, sliding, i);
        places = add(compiler, scale_by(compiler, places, size), reads);
        inside = both(compiler, inside, is_within(compiler, reads, 0, size - 1));
    }
    anl_shape shape = SHAPE(count_between(&places->shape, 0, sliding->rank),
                            count_between(&places->shape, sliding->rank, 2 * sliding->rank));
    return (Taps){emit_reshape(compiler, keep_where(compiler, inside, places, 0), shape),
                  emit_reshape(compiler, inside, shape)};
}
