// The classification losses.
#include "compiler/lower/arrange.h"

typedef enum LossReduction { LOSS_MEAN, LOSS_SUM, LOSS_NONE } LossReduction;

static const Tensor *total(Compiler *compiler, const Tensor *x) {
    return emit_reduce(compiler, COMBINE_SUM, flatten(compiler, x));
}

static const Tensor *negative_log_likelihood(const Call *call, const Tensor *logs) {
    Compiler *compiler = call->compiler;
    anl_shape samples =
        join_shapes(compiler, SHAPE(logs->shape.dims[0]), dims_between(&logs->shape, 2, logs->shape.rank));
    const Tensor *labels = optional_input_of_shape(call, 1, samples), *counted = filled(compiler, ANL_BOOL, samples, 1);
    require_integer(compiler, labels);
    if (has_attribute(call, "ignore_index")) {
        const Tensor *ignored = emit_integer(compiler, ANL_INT64, attribute_integer(call, "ignore_index", 0));
        counted = logical_not(compiler, equal(compiler, emit_convert(compiler, labels, ANL_INT64), ignored));
        labels = keep_where(compiler, counted, labels, 0);
    }
    const Tensor *by_class = optional_input_of_shape(call, 2, SHAPE(logs->shape.dims[1]));
    const Tensor *weights = by_class ? emit_gather(compiler, by_class, labels) : number_like(compiler, logs, 1);
    const Tensor *chosen = emit_gather(compiler, emit_move_axis(compiler, logs, 1, -1), labels);
    const Tensor *losses =
        keep_where(compiler, counted, emit_unary(compiler, OP_NEGATE, multiply(compiler, chosen, weights)), 0);
    switch ((LossReduction)attribute_choice(call, "reduction", "mean|sum|none")) {
    case LOSS_NONE: return losses;
    case LOSS_SUM: return total(compiler, losses);
    default:
        return divide(compiler, total(compiler, losses), total(compiler, keep_where(compiler, counted, weights, 0)));
    }
}

void lower_loss(const Call *call) {
    const Tensor *logs = input_of_rank(call, 0, 2, ANL_MAX_RANK);
    require_float(call->compiler, logs);
    if (operator_of(call) == OPERATOR_SoftmaxCrossEntropyLoss)
        logs = normalize_axis(call->compiler, NORMALIZE_LOG_SOFTMAX, 0, logs, 1);
    call->outputs[0] = negative_log_likelihood(call, logs);
    set_optional_output(call, 1, logs);
}
