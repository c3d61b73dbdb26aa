// Operators whose outputs have sizes that depend on the data, and two of our own that select into a fixed size.
#include "compiler/lower/arrange.h"

// The positions of the true elements of the flattened mask. Their number ends the segment.
static const Tensor *true_positions(Compiler *compiler, const Tensor *mask) {
    mask = flatten(compiler, emit_convert(compiler, mask, ANL_BOOL));
    const Tensor *count = emit_reduce(compiler, COMBINE_SUM, emit_convert(compiler, mask, ANL_INT64));
    return emit_compact(compiler, mask, known_integers(compiler, count)[0]);
}

void lower_non_zero(const Call *call) {
    Compiler *compiler = call->compiler;
    const Tensor *x = call->inputs[0], *positions = true_positions(compiler, x), *indices[ANL_MAX_RANK];
    for (int axis = 0; axis < x->shape.rank; axis++) indices[axis] = index_along(compiler, positions, &x->shape, axis);
    call->outputs[0] = x->shape.rank > 0 ? stack(compiler, indices, x->shape.rank, 0)
                                         : filled(compiler, ANL_INT64, SHAPE(0, last_size(positions)), 0);
}

// Input 0 with the attribute `axis`, or flattened where there is none.
static const Tensor *input_with_axis(const Call *call, int *axis) {
    const Tensor *x = has_attribute(call, "axis") ? call->inputs[0] : flatten(call->compiler, call->inputs[0]);
    *axis = attribute_axis(call, "axis", 0, x->shape.rank);
    return x;
}

void lower_compress(const Call *call) {
    Compiler *compiler = call->compiler;
    int axis;
    const Tensor *x = input_with_axis(call, &axis), *condition = input_of_rank(call, 1, 1, 1);
    condition = emit_slice(compiler, condition, 0, 0, smaller(last_size(condition), x->shape.dims[axis]), 1);
    call->outputs[0] = gather_slices(compiler, x, true_positions(compiler, condition), axis);
}

// Stable sorts from the last column to the first put the rows in dictionary order.
static const Tensor *dictionary_order(Compiler *compiler, const Tensor *rows) {
    int64_t count = rows->shape.dims[0];
    const Tensor *order = emit_iota(compiler, count);
    for (int column = checked_rounds(compiler, "elements in a slice", last_size(rows)) - 1; column >= 0; column--) {
        const Tensor *keys = emit_gather(compiler, take(compiler, rows, 1, column), order);
        order = emit_gather(compiler, order, emit_sort(compiler, keys, count, false));
    }
    return order;
}

static const Tensor *differs_from_previous(Compiler *compiler, const Tensor *rows) {
    int64_t count = rows->shape.dims[0], rest = larger(count - 1, 0);
    const Tensor *same =
        equal(compiler, emit_slice(compiler, rows, 0, 0, rest, 1), emit_slice(compiler, rows, 0, 1, rest, 1));
    return pad_axis(compiler, logical_not(compiler, emit_reduce(compiler, COMBINE_MIN, same)), 0, count - rest, 0, 1);
}

// The values, each moved to its place in a permutation.
static const Tensor *placed_at(Compiler *compiler, const Tensor *places, const Tensor *values) {
    return emit_scatter(compiler, COMBINE_REPLACE, filled(compiler, values->dtype, values->shape, 0), places, values);
}

void lower_unique(const Call *call) {
    Compiler *compiler = call->compiler;
    int axis;
    const Tensor *x = input_with_axis(call, &axis);
    const Tensor *rows = merge_axes(compiler, emit_move_axis(compiler, x, axis, 0), 1, x->shape.rank);
    const Tensor *order = dictionary_order(compiler, rows);
    const Tensor *opens = differs_from_previous(compiler, gather_slices(compiler, rows, order, 0));
    const Tensor *starts = true_positions(compiler, opens), *firsts = emit_gather(compiler, order, starts);
    const Tensor *counts =
        subtract(compiler, pad_axis(compiler, starts, 0, -1, 1, (double)x->shape.dims[axis]), starts);
    const Tensor *groups =
        plus(compiler, emit_scan(compiler, COMBINE_SUM, emit_convert(compiler, opens, ANL_INT64)), -1);
    if (!attribute_flag(call, "sorted", true)) {
        const Tensor *by_appearance = emit_sort(compiler, firsts, last_size(firsts), false);
        groups =
            emit_gather(compiler, placed_at(compiler, by_appearance, emit_iota(compiler, last_size(firsts))), groups);
        firsts = emit_gather(compiler, firsts, by_appearance);
        counts = emit_gather(compiler, counts, by_appearance);
    }
    set_optional_output(call, 0, gather_slices(compiler, x, firsts, axis));
    set_optional_output(call, 1, firsts);
    set_optional_output(call, 2, placed_at(compiler, order, groups));
    set_optional_output(call, 3, counts);
}

// Low corner, then high. Overlaps are the same whichever of x and y comes first.
static const Tensor *box_corners(const Call *call, const Tensor *boxes) {
    Compiler *compiler = call->compiler;
    const Tensor *first = emit_slice(compiler, boxes, 2, 0, 2, 1), *second = emit_slice(compiler, boxes, 2, 2, 2, 1);
    if (!attribute_flag(call, "center_point_box", false))
        return concatenate_pair(compiler, minimum(compiler, first, second), maximum(compiler, first, second), 2);
    const Tensor *half = scale_by(compiler, second, 0.5);
    return concatenate_pair(compiler, subtract(compiler, first, half), add(compiler, first, half), 2);
}

static float checked_overlap(Compiler *compiler, double overlap) {
    if (!(overlap >= 0 && overlap <= 1)) reject(compiler, "iou_threshold is %g and must be from 0 to 1", overlap);
    return (float)overlap;
}

void lower_non_max_suppression(const Call *call) {
    Compiler *compiler = call->compiler;
    const Tensor *scores = input_of_rank(call, 1, 3, 3), *lowest = optional_input(call, 4);
    require_float(compiler, scores);
    const Tensor *boxes =
        box_corners(call, optional_input_of_shape(call, 0, SHAPE(scores->shape.dims[0], last_size(scores), 4)));
    int64_t limit = input_integer(call, 2, 0);
    float overlap = checked_overlap(compiler, input_real(call, 3, 0));

    const Tensor *order = emit_sort(compiler, scores, last_size(scores), true);
    const Tensor *candidates =
        lowest ? less(compiler, as_scalar(compiler, lowest), gather_elements(compiler, scores, order, 2))
               : filled(compiler, ANL_BOOL, scores->shape, 1);
    boxes = gather_elements(compiler, insert_axis(compiler, boxes, 1), insert_axis(compiler, order, 3), 2);
    const Tensor *kept = true_positions(compiler, emit_suppress(compiler, boxes, candidates, overlap, limit));
    const Tensor *columns[] = {index_along(compiler, kept, &scores->shape, 0),
                               index_along(compiler, kept, &scores->shape, 1),
                               emit_gather(compiler, flatten(compiler, order), kept)};
    call->outputs[0] = stack(compiler, columns, COUNT_OF(columns), 1);
}

void lower_compact(const Call *call) {
    call->outputs[0] = emit_compact(call->compiler, input_of_rank(call, 0, 1, 1), attribute_size(call, "capacity", 0));
}

void lower_suppress(const Call *call) {
    const Tensor *candidates = input_of_rank(call, 1, 1, 1);
    const Tensor *boxes = optional_input_of_shape(call, 0, SHAPE(last_size(candidates), 4));
    float overlap = checked_overlap(call->compiler, attribute_real(call, "iou_threshold", 0));
    call->outputs[0] = emit_suppress(call->compiler, boxes, candidates, overlap, attribute_size(call, "limit", 0));
}
