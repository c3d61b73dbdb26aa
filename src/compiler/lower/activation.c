// Activations.
#include "compiler/lower/arrange.h"

#include <math.h>

static const Tensor *leak(Compiler *compiler, const Tensor *x, const Tensor *slope) {
    return emit_select(compiler, is_negative(compiler, x), multiply(compiler, x, slope), x);
}

static const Tensor *exponential_linear(Compiler *compiler, const Tensor *x, double alpha, double rate) {
    const Tensor *curve = scale_by(compiler, emit_unary(compiler, OP_EXPM1, scale_by(compiler, x, rate)), alpha);
    return emit_select(compiler, is_negative(compiler, x), curve, x);
}

// max(x, 0) + log(1 + exp(-|x|)) cannot overflow.
static const Tensor *softplus(Compiler *compiler, const Tensor *x) {
    const Tensor *decay =
        emit_unary(compiler, OP_EXP, emit_unary(compiler, OP_NEGATE, emit_unary(compiler, OP_ABS, x)));
    return add(compiler, with_number(compiler, OP_MAX, x, 0), emit_unary(compiler, OP_LOG1P, decay));
}

static const Tensor *hard_sigmoid(Compiler *compiler, const Tensor *x, double alpha, double beta) {
    return clamp(compiler, plus(compiler, scale_by(compiler, x, alpha), beta), 0, 1);
}

static const Tensor *gelu(Compiler *compiler, const Tensor *x) {
    const Tensor *error = emit_unary(compiler, OP_ERF, scale_by(compiler, x, M_SQRT1_2));
    return multiply(compiler, x, plus(compiler, scale_by(compiler, error, 0.5), 0.5));
}

// The approximation by tanh, written with (1 + tanh(u)) / 2 = sigmoid(2u).
static const Tensor *fast_gelu(Compiler *compiler, const Tensor *x) {
    const double slope = 2 * sqrt(2 / M_PI);
    const Tensor *factor = plus(compiler, scale_by(compiler, square(compiler, x), 0.044715 * slope), slope);
    return multiply(compiler, x, emit_unary(compiler, OP_SIGMOID, multiply(compiler, x, factor)));
}

const Tensor *activate(Compiler *compiler, OperatorId activation, const Tensor *x, double alpha, double beta) {
    if (activation != OPERATOR_Relu) require_float(compiler, x);
    switch (activation) {
    case OPERATOR_Relu: return with_number(compiler, OP_MAX, x, 0);
    case OPERATOR_Sigmoid: return emit_unary(compiler, OP_SIGMOID, x);
    case OPERATOR_Tanh: return emit_unary(compiler, OP_TANH, x);
    case OPERATOR_LeakyRelu:
        if (alpha > 0 && alpha <= 1) return maximum(compiler, x, scale_by(compiler, x, alpha));
        return leak(compiler, x, number_like(compiler, x, alpha));
    case OPERATOR_ThresholdedRelu: return keep_where(compiler, number_with(compiler, OP_LESS, alpha, x), x, 0);
    case OPERATOR_Elu: return exponential_linear(compiler, x, alpha, 1);
    case OPERATOR_Celu: return exponential_linear(compiler, x, alpha, 1 / alpha);
    case OPERATOR_Selu: return scale_by(compiler, exponential_linear(compiler, x, alpha, 1), beta);
    case OPERATOR_HardSigmoid: return hard_sigmoid(compiler, x, alpha, beta);
    case OPERATOR_HardSwish: return multiply(compiler, x, hard_sigmoid(compiler, x, 1.0 / 6, 0.5));
    case OPERATOR_Softplus: return softplus(compiler, x);
    case OPERATOR_Softsign: return divide(compiler, x, plus(compiler, emit_unary(compiler, OP_ABS, x), 1));
    case OPERATOR_Mish: return multiply(compiler, x, emit_unary(compiler, OP_TANH, softplus(compiler, x)));
    case OPERATOR_Swish:
    case OPERATOR_MicrosoftQuickGelu:
        return multiply(compiler, x, emit_unary(compiler, OP_SIGMOID, scale_by(compiler, x, alpha)));
    case OPERATOR_Affine: return plus(compiler, scale_by(compiler, x, alpha), beta);
    case OPERATOR_ScaledTanh:
        return scale_by(compiler, emit_unary(compiler, OP_TANH, scale_by(compiler, x, beta)), alpha);
    default: refuse(compiler, "this activation is not supported here");
    }
}

const double *activation_defaults(OperatorId activation) {
    static const double defaults[OPERATOR_COUNT][2] = {
        [OPERATOR_LeakyRelu] = {0.01f},
        [OPERATOR_ThresholdedRelu] = {1},
        [OPERATOR_Elu] = {1},
        [OPERATOR_Celu] = {1},
        [OPERATOR_Selu] = {1.67326319217681884765625, 1.05070102214813232421875},
        [OPERATOR_HardSigmoid] = {0.2f, 0.5},
        [OPERATOR_Swish] = {1},
        [OPERATOR_MicrosoftQuickGelu] = {1.702f},
        [OPERATOR_Affine] = {1, 0},
        [OPERATOR_ScaledTanh] = {1, 1},
    };
    return defaults[activation];
}

void lower_activation(const Call *call) {
    OperatorId id = operator_of(call);
    double alpha = attribute_real(call, "alpha", activation_defaults(id)[0]);
    double beta = attribute_real(call, id == OPERATOR_Selu ? "gamma" : "beta", activation_defaults(id)[1]);
    call->outputs[0] = activate(call->compiler, id, call->inputs[0], alpha, beta);
}

// A convolution, perhaps with a residual, or a Gemm, and then the activation that an attribute names.
void lower_activated_product(const Call *call) {
    Compiler *compiler = call->compiler;
    Lowering *lower_product = operator_of(call) == OPERATOR_MicrosoftFusedConv ? lower_conv : lower_gemm;
    lower_product(call);
    const Tensor *x = call->outputs[0] = add_optional(compiler, call->outputs[0], optional_input(call, 3));
    const anl_attribute *name = attribute_of_type(call, "activation", ANL_ATTRIBUTE_STRING);
    if (!name) return;
    const Operator *activation = operator_find(name->string);
    if (!activation) reject(compiler, "\"%s\" is not an activation", name->string);
    Reals listed = attribute_reals(call, "activation_params");
    const double *defaults = activation_defaults(activation->id);
    double alpha = listed.count > 0 ? listed.items[0] : attribute_real(call, "activation_alpha", defaults[0]);
    const char *second = activation->id == OPERATOR_Selu ? "activation_gamma" : "activation_beta";
    double beta = listed.count > 1 ? listed.items[1] : attribute_real(call, second, defaults[1]);
    call->outputs[0] = activation->id == OPERATOR_Clip ? clamp(compiler, x, alpha, beta)
                                                       : activate(compiler, activation->id, x, alpha, beta);
}

void lower_gelu(const Call *call) {
    const Tensor *x = add_optional(call->compiler, call->inputs[0], optional_input(call, 1));
    bool fast =
        operator_of(call) == OPERATOR_MicrosoftFastGelu || attribute_choice(call, "approximate", "none|tanh") == 1;
    call->outputs[0] = fast ? fast_gelu(call->compiler, x) : gelu(call->compiler, x);
}

void lower_prelu(const Call *call) {
    const Tensor *x = call->inputs[0], *slope = call->inputs[1];
    // Before opset 7 a list of slopes was one for each channel.
    if (call->node->opset < 7 && slope->shape.rank == 1) slope = align_to_axis(call->compiler, slope, 1, x->shape.rank);
    call->outputs[0] = leak(call->compiler, x, slope);
}

void lower_shrink(const Call *call) {
    Compiler *compiler = call->compiler;
    double bias = attribute_real(call, "bias", 0), limit = attribute_real(call, "lambd", 0.5);
    const Tensor *x = as_float(compiler, call->inputs[0]);
    const Tensor *upper = keep_where(compiler, number_with(compiler, OP_LESS, limit, x), plus(compiler, x, -bias), 0);
    const Tensor *result =
        emit_select(compiler, with_number(compiler, OP_LESS, x, -limit), plus(compiler, x, bias), upper);
    call->outputs[0] = emit_convert(compiler, result, call->inputs[0]->dtype);
}

void lower_dropout(const Call *call) {
    const Tensor *x = call->inputs[0];
    if (input_integer(call, 2, 0) != 0 && input_real(call, 1, 0.5) != 0)
        refuse(call->compiler, "training mode needs random numbers, which are not supported");
    call->outputs[0] = x;
    set_optional_output(call, 1, filled(call->compiler, call->node->opset < 10 ? x->dtype : ANL_BOOL, x->shape, 1));
}
