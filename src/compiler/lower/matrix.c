// Matrix products and determinants.
#include "compiler/lower/arrange.h"

#include <math.h>

void lower_matmul(const Call *call) {
    call->outputs[0] = matrix_product(call->compiler, call->inputs[0], call->inputs[1]);
}

static const Tensor *scaled_by_attribute(const Call *call, const Tensor *x, const char *name) {
    double factor = attribute_real(call, name, 1);
    if (!dtype_is_float(x->dtype) && factor != floor(factor))
        refuse(call->compiler, "with integers, %s must be a whole number", name);
    return scale_by(call->compiler, x, factor);
}

static const Tensor *scaled_product(const Call *call, const Tensor *a, const Tensor *b) {
    Compiler *compiler = call->compiler;
    if (attribute_flag(call, "transA", false) && a->shape.rank > 1) a = transpose_matrices(compiler, a);
    if (attribute_flag(call, "transB", false) && b->shape.rank > 1) b = transpose_matrices(compiler, b);
    return scaled_by_attribute(call, matrix_product(compiler, a, b), "alpha");
}

void lower_gemm(const Call *call) {
    const Tensor *product = scaled_product(call, input_of_rank(call, 0, 2, 2), input_of_rank(call, 1, 2, 2));
    const Tensor *addend = optional_input(call, 2);
    if (addend && attribute_real(call, "beta", 1) != 0) {
        addend = emit_broadcast(call->compiler, scaled_by_attribute(call, addend, "beta"), product->shape);
        product = add(call->compiler, product, addend);
    }
    call->outputs[0] = product;
}

void lower_fused_matmul(const Call *call) {
    const Tensor *a = call->inputs[0], *b = call->inputs[1];
    if (attribute_flag(call, "transBatchA", false)) a = emit_move_axis(call->compiler, a, 0, -2);
    if (attribute_flag(call, "transBatchB", false)) b = emit_move_axis(call->compiler, b, 0, -2);
    call->outputs[0] = scaled_product(call, a, b);
}

// One round of Gaussian elimination with partial pivoting on [B, n, n]: gives [B, n - 1, n - 1] and the signed pivot.
static const Tensor *eliminate(Compiler *compiler, const Tensor *matrices, const Tensor **factor) {
    int64_t rest = last_size(matrices) - 1;
    const Tensor *sizes = emit_unary(compiler, OP_ABS, emit_slice(compiler, matrices, 2, 0, 1, 1));
    const Tensor *best = reduce_over(compiler, COMBINE_MAX_POSITION, sizes, 1u << 1);
    const Tensor *pivot_row = gather_elements(compiler, matrices, best, 1);
    const Tensor *pivot = emit_slice(compiler, pivot_row, 2, 0, 1, 1);
    *factor =
        emit_select(compiler, with_number(compiler, OP_EQUAL, best, 0), pivot, emit_unary(compiler, OP_NEGATE, pivot));
    if (rest == 0) return NULL;

    // The first row takes the place of the pivot's.
    const Tensor *swapped = equal(compiler, plus(compiler, coordinates(compiler, rest, 1, 3), 1), best);
    const Tensor *others = emit_select(compiler, swapped, emit_slice(compiler, matrices, 1, 0, 1, 1),
                                       emit_slice(compiler, matrices, 1, 1, rest, 1));
    const Tensor *ratios = divide(compiler, emit_slice(compiler, others, 2, 0, 1, 1), pivot);
    ratios = emit_select(compiler, with_number(compiler, OP_EQUAL, pivot, 0), pivot, ratios);
    return emit_slice(compiler, subtract(compiler, others, multiply(compiler, ratios, pivot_row)), 2, 1, rest, 1);
}

void lower_det(const Call *call) {
    Compiler *compiler = call->compiler;
    const Tensor *x = input_of_rank(call, 0, 2, ANL_MAX_RANK);
    require_float(compiler, x);
    int leading = x->shape.rank - 2, size = checked_rounds(compiler, "rows", x->shape.dims[leading]);
    require_count(compiler, "columns", last_size(x), size);
    const Tensor *matrices = merge_axes(compiler, x, 0, leading);
    const Tensor *product = filled(compiler, matrices->dtype, SHAPE(matrices->shape.dims[0], 1, 1), 1);
    for (int round = 0; round < size && matrices; round++) {
        const Tensor *factor;
        matrices = eliminate(compiler, matrices, &factor);
        product = multiply(compiler, product, factor);
    }
    call->outputs[0] = emit_reshape(compiler, product, dims_between(&x->shape, 0, leading));
}
