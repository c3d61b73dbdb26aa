// Reductions, running sums and the positions of extremes.
#include "compiler/lower/arrange.h"

#include <math.h>

// The largest element is taken out first, so that no exponential overflows.
static const Tensor *log_sum_exp(Compiler *compiler, const Tensor *x, unsigned mask) {
    const Tensor *shift = reduce_over(compiler, COMBINE_MAX, x, mask);
    shift =
        keep_where(compiler, with_number(compiler, OP_LESS, emit_unary(compiler, OP_ABS, shift), INFINITY), shift, 0);
    const Tensor *terms = emit_unary(compiler, OP_EXP, subtract(compiler, x, shift));
    return add(compiler, emit_unary(compiler, OP_LOG, reduce_over(compiler, COMBINE_SUM, terms, mask)), shift);
}

static const Tensor *reduce_by_operator(Compiler *compiler, OperatorId id, const Tensor *x, unsigned mask) {
    switch (id) {
    case OPERATOR_ReduceMax: return reduce_over(compiler, COMBINE_MAX, x, mask);
    case OPERATOR_ReduceMin: return reduce_over(compiler, COMBINE_MIN, x, mask);
    case OPERATOR_ReduceProd: return reduce_over(compiler, COMBINE_PRODUCT, x, mask);
    case OPERATOR_ReduceMean: return mean_over(compiler, x, mask);
    case OPERATOR_ReduceL1: return reduce_over(compiler, COMBINE_SUM, emit_unary(compiler, OP_ABS, x), mask);
    case OPERATOR_ReduceL2: return norm_over(compiler, x, mask, 2);
    case OPERATOR_ReduceSumSquare: return reduce_over(compiler, COMBINE_SUM, square(compiler, x), mask);
    case OPERATOR_ReduceLogSum:
        return emit_unary(compiler, OP_LOG, reduce_over(compiler, COMBINE_SUM, as_float(compiler, x), mask));
    case OPERATOR_ReduceLogSumExp: return log_sum_exp(compiler, as_float(compiler, x), mask);
    default: return reduce_over(compiler, COMBINE_SUM, x, mask);
    }
}

static const Tensor *apply_keepdims(const Call *call, const Tensor *reduced, unsigned mask) {
    return attribute_flag(call, "keepdims", true) ? reduced : drop_axes(call->compiler, reduced, mask);
}

void lower_reduce(const Call *call) {
    Compiler *compiler = call->compiler;
    const Tensor *x = call->inputs[0];
    Integers axes = input_or_attribute_integers(call, 1, "axes");
    bool none = axes.count == 0 && attribute_flag(call, "noop_with_empty_axes", false);
    unsigned mask = none ? 0 : checked_axes_or_all(compiler, axes, x->shape.rank).mask;
    const Tensor *reduced = emit_convert(compiler, reduce_by_operator(compiler, operator_of(call), x, mask), x->dtype);
    call->outputs[0] = apply_keepdims(call, reduced, mask);
}

void lower_arg_extreme(const Call *call) {
    Compiler *compiler = call->compiler;
    const Tensor *x = call->inputs[0];
    int axis = attribute_axis(call, "axis", 0, x->shape.rank);
    if (x->shape.dims[axis] == 0) reject(compiler, "an empty axis has no extreme");
    Combine combine = operator_of(call) == OPERATOR_ArgMax ? COMBINE_MAX_POSITION : COMBINE_MIN_POSITION;
    bool last = attribute_flag(call, "select_last_index", false);
    const Tensor *position = reduce_over(compiler, combine, last ? reverse(compiler, x, axis) : x, 1u << axis);
    if (last) position = number_with(compiler, OP_SUBTRACT, (double)(x->shape.dims[axis] - 1), position);
    call->outputs[0] = apply_keepdims(call, position, 1u << axis);
}

void lower_cumulative(const Call *call) {
    Compiler *compiler = call->compiler;
    int axis = checked_axis(compiler, input_integer(call, 1, 0), call->inputs[0]->shape.rank);
    bool product = operator_of(call) == OPERATOR_CumProd, backwards = attribute_flag(call, "reverse", false);
    const Tensor *rows = emit_move_axis(compiler, call->inputs[0], axis, -1);
    if (backwards) rows = reverse(compiler, rows, -1);
    if (attribute_flag(call, "exclusive", false)) rows = pad_axis(compiler, rows, -1, 1, -1, product ? 1 : 0);
    rows = emit_scan(compiler, product ? COMBINE_PRODUCT : COMBINE_SUM, rows);
    call->outputs[0] = emit_move_axis(compiler, backwards ? reverse(compiler, rows, -1) : rows, -1, axis);
}

void lower_top_k(const Call *call) {
    Compiler *compiler = call->compiler;
    const Tensor *x = call->inputs[0];
    int axis = attribute_axis(call, "axis", -1, x->shape.rank);
    if (!optional_input(call, 1)) require_attribute(call, "k");
    int64_t count =
        checked_range(compiler, "k", input_integer(call, 1, attribute_integer(call, "k", 0)), 0, x->shape.dims[axis]);
    const Tensor *order =
        emit_sort(compiler, emit_move_axis(compiler, x, axis, -1), count, attribute_flag(call, "largest", true));
    order = emit_move_axis(compiler, order, -1, axis);
    call->outputs[0] = gather_elements(compiler, x, order, axis);
    set_optional_output(call, 1, order);
}
