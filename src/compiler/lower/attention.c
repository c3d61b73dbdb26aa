// Attention, and the other blocks of sequence models.
#include "compiler/lower/sliding.h"

#include <math.h>

// From [batch, length, heads * size] to [batch, heads, length, size], and back.
static const Tensor *split_heads(Compiler *compiler, const Tensor *x, int64_t heads) {
    return emit_move_axis(compiler, split_axis(compiler, x, 2, heads), 2, 1);
}

static const Tensor *merge_heads(Compiler *compiler, const Tensor *x) {
    return merge_axes(compiler, emit_move_axis(compiler, x, 1, 2), 2, 4);
}

static const Tensor *heads_of(const Call *call, int index, const char *head_count) {
    const Tensor *x = input_of_rank(call, index, 3, 4);
    return x->shape.rank == 4 ? x : split_heads(call->compiler, x, attribute_size(call, head_count, 0));
}

static double scale_or_default(const Call *call, const Tensor *keys) {
    double scale = attribute_real(call, "scale", 0);
    return scale != 0 ? scale : 1 / sqrt((double)last_size(keys));
}

// ---- Attention ----

typedef enum ScoreStage { SCORES_PLAIN, SCORES_CAPPED, SCORES_MASKED, SCORES_NORMALIZED, SCORE_STAGE_COUNT } ScoreStage;

// The keys or values of input `index` after those of the past, and with a head for each of the queries'.
static const Tensor *extend_cache(const Call *call, int index, int64_t query_heads) {
    Compiler *compiler = call->compiler;
    const Tensor *x = heads_of(call, index, "kv_num_heads"), *past = optional_input(call, index + 3);
    if (past) x = concatenate_pair(compiler, past, x, 2);
    set_optional_output(call, index, x);
    int64_t heads = x->shape.dims[1];
    if (heads == 0 || query_heads % heads != 0)
        reject(compiler, "the heads of the keys must divide those of the queries");
    return repeat(compiler, x, (int64_t[]){1, query_heads / heads, 1, 1}, REPEAT_EACH);
}

static const Tensor *bias_allowing(Compiler *compiler, const Tensor *allowed, const Tensor *scores) {
    return keep_where(compiler, allowed, number_like(compiler, scores, 0), -INFINITY);
}

// For each sample, whether a key is within its length.
static const Tensor *keys_before(Compiler *compiler, const Tensor *lengths, const Tensor *scores) {
    lengths = align_to_axis(compiler, emit_convert(compiler, lengths, ANL_INT64), 0, 4);
    return less(compiler, emit_iota(compiler, last_size(scores)), lengths);
}

// Each query sees the keys of the past, and the others up to its own.
static const Tensor *causal_bias(Compiler *compiler, const Tensor *scores, int64_t past) {
    const Tensor *queries = plus(compiler, coordinates(compiler, scores->shape.dims[2], 0, 2), (double)past);
    return bias_allowing(compiler, less_equal(compiler, emit_iota(compiler, last_size(scores)), queries), scores);
}

static const Tensor *scaled_scores(const Call *call, const Tensor *queries, const Tensor *keys) {
    const Tensor *products = emit_matmul(call->compiler, queries, transpose_matrices(call->compiler, keys));
    return scale_by(call->compiler, products, scale_or_default(call, keys));
}

// All the masks as one addend, or NULL.
static const Tensor *attention_bias(const Call *call, const Tensor *scores) {
    Compiler *compiler = call->compiler;
    const Tensor *bias = optional_input(call, 3), *past = optional_input(call, 4);
    if (bias) {
        bias = bias->dtype == ANL_BOOL ? bias_allowing(compiler, bias, scores)
                                       : emit_convert(compiler, bias, scores->dtype);
        // Opset 24 pads a short mask, where opset 23 broadcast it.
        if (bias->shape.rank > 0 && (call->node->opset >= 24 || last_size(bias) != 1))
            bias = pad_axis(compiler, bias, -1, 0, larger(last_size(scores) - last_size(bias), 0), -INFINITY);
    }
    if (attribute_flag(call, "is_causal", false))
        bias = add_optional(compiler, causal_bias(compiler, scores, past ? past->shape.dims[2] : 0), bias);
    const Tensor *lengths = optional_input_of_shape(call, 6, SHAPE(scores->shape.dims[0]));
    if (lengths)
        bias = add_optional(compiler, bias_allowing(compiler, keys_before(compiler, lengths, scores), scores), bias);
    return bias ? emit_broadcast(compiler, bias, scores->shape) : NULL;
}

void lower_attention(const Call *call) {
    Compiler *compiler = call->compiler;
    const Tensor *queries = heads_of(call, 0, "q_num_heads");
    require_float(compiler, queries);
    const Tensor *keys = extend_cache(call, 1, queries->shape.dims[1]);
    const Tensor *values = extend_cache(call, 2, queries->shape.dims[1]);
    double cap = attribute_real(call, "softcap", 0);

    const Tensor *stages[SCORE_STAGE_COUNT];
    const Tensor *scores = stages[SCORES_PLAIN] = scaled_scores(call, queries, keys);
    stages[SCORES_CAPPED] =
        cap > 0 ? scale_by(compiler, emit_unary(compiler, OP_TANH, over(compiler, scores, cap)), cap) : scores;
    stages[SCORES_MASKED] = add_optional(compiler, stages[SCORES_CAPPED], attention_bias(call, scores));
    stages[SCORES_NORMALIZED] = emit_normalize(compiler, NORMALIZE_SOFTMAX, 0, stages[SCORES_MASKED]);
    const Tensor *result =
        emit_matmul(compiler, stages[SCORES_NORMALIZED], emit_convert(compiler, values, queries->dtype));
    call->outputs[0] = call->inputs[0]->shape.rank == 3 ? merge_heads(compiler, result) : result;
    int64_t shown = checked_range(compiler, "qk_matmul_output_mode",
                                  attribute_integer(call, "qk_matmul_output_mode", 0), 0, SCORES_NORMALIZED);
    set_optional_output(call, 3, stages[shown]);
}

// ---- ONNX Runtime's Attention and MultiHeadAttention, without a past ----

// A length for each sample, or a flag for each key, or one for each query and key. The result has rank 4.
static const Tensor *unmasked_keys(const Call *call, int index, const Tensor *scores) {
    Compiler *compiler = call->compiler;
    const Tensor *mask = input_of_rank(call, index, 1, 3);
    require_integer(compiler, mask);
    if (mask->shape.rank > 1)
        return replace_axes(compiler, number_with(compiler, OP_LESS, 0, mask), 1, 1,
                            mask->shape.rank == 2 ? SHAPE(1, 1) : SHAPE(1));
    if (last_size(mask) != scores->shape.dims[0]) refuse(compiler, "a mask with start positions is not supported");
    return keys_before(compiler, mask, scores);
}

// Queries, keys and values are [batch, length, heads * size]. Input 5 is a bias for the scores.
static const Tensor *attend_with_heads(const Call *call, const Tensor *parts[3], int mask_index) {
    Compiler *compiler = call->compiler;
    for (int i = 0; i < 3; i++) parts[i] = split_heads(compiler, parts[i], attribute_size(call, "num_heads", 0));
    const Tensor *scores = scaled_scores(call, parts[0], parts[1]);
    const Tensor *bias = optional_input(call, 5);
    if (optional_input(call, mask_index)) {
        const Tensor *unmasked = unmasked_keys(call, mask_index, scores);
        double penalty = attribute_real(call, "mask_filter_value", -10000);
        bias = add_optional(compiler, keep_where(compiler, unmasked, number_like(compiler, scores, 0), penalty), bias);
    }
    if (attribute_flag(call, "unidirectional", false))
        bias = add_optional(compiler, causal_bias(compiler, scores, 0), bias);
    if (bias) scores = add(compiler, scores, emit_broadcast(compiler, bias, scores->shape));
    return merge_heads(compiler,
                       emit_matmul(compiler, emit_normalize(compiler, NORMALIZE_SOFTMAX, 0, scores), parts[2]));
}

void lower_projected_attention(const Call *call) {
    Compiler *compiler = call->compiler;
    if (optional_input(call, 4) || attribute_flag(call, "do_rotary", false))
        refuse(compiler, "a past and do_rotary are not supported");
    const Tensor *weights = input_of_rank(call, 1, 2, 2), *parts[3];
    const Tensor *all = matrix_product(compiler, input_of_rank(call, 0, 3, 3), weights);
    all = add_optional(compiler, all, optional_input_of_shape(call, 2, SHAPE(last_size(weights))));
    Integers sizes = attribute_integers(call, "qkv_hidden_sizes");
    if (sizes.count > 0) require_count(compiler, "qkv_hidden_sizes", sizes.count, 3);
    int64_t start = 0;
    for (int i = 0; i < 3; i++) {
        parts[i] = emit_slice(compiler, all, 2, start, sizes.count > 0 ? sizes.items[i] : last_size(all) / 3, 1);
        start += last_size(parts[i]);
    }
    call->outputs[0] = attend_with_heads(call, parts, 3);
}

void lower_multi_head_attention(const Call *call) {
    Compiler *compiler = call->compiler;
    if (optional_input(call, 6)) refuse(compiler, "a past is not supported");
    const Tensor *biases = optional_input(call, 3) ? input_of_rank(call, 3, 1, 1) : NULL, *parts[3];
    int64_t start = 0;
    for (int i = 0; i < 3; i++) {
        parts[i] = input_of_rank(call, i, 3, 3);
        if (biases) parts[i] = add(compiler, parts[i], emit_slice(compiler, biases, 0, start, last_size(parts[i]), 1));
        start += last_size(parts[i]);
    }
    call->outputs[0] = attend_with_heads(call, parts, 4);
}

// ---- RotaryEmbedding ----

// The cosines or sines as [batch, 1, length, pairs].
static const Tensor *rotation_table(const Call *call, int index, int64_t pairs) {
    Compiler *compiler = call->compiler;
    const Tensor *table = optional_input(call, 3) ? gather_slices(compiler, input_of_rank(call, index, 2, 2),
                                                                  input_of_rank(call, 3, 2, 2), 0)
                                                  : input_of_rank(call, index, 3, 3);
    return insert_axis(compiler, emit_slice(compiler, table, 2, 0, pairs, 1), 1);
}

void lower_rotary_embedding(const Call *call) {
    Compiler *compiler = call->compiler;
    const Tensor *x = heads_of(call, 0, "num_heads");
    int64_t size = last_size(x), rotated = checked_range(compiler, "rotary_embedding_dim",
                                                         attribute_integer(call, "rotary_embedding_dim", 0), 0, size);
    int64_t pairs = (rotated > 0 ? rotated : size) / 2;
    // The two numbers of a pair are neighbours, or are in the two halves.
    bool interleaved = attribute_flag(call, "interleaved", false);
    int64_t step = interleaved ? 2 : 1, second = interleaved ? 1 : pairs;
    const Tensor *cosine = rotation_table(call, 1, pairs), *sine = rotation_table(call, 2, pairs);
    const Tensor *real = emit_slice(compiler, x, 3, 0, pairs, step);
    const Tensor *imaginary = emit_slice(compiler, x, 3, second, pairs, step);
    Part parts[] = {
        {subtract(compiler, multiply(compiler, real, cosine), multiply(compiler, imaginary, sine)), .step[3] = step},
        {add(compiler, multiply(compiler, real, sine), multiply(compiler, imaginary, cosine)), .start[3] = second,
         .step[3] = step},
        {emit_slice(compiler, x, 3, 2 * pairs, size - 2 * pairs, 1), .start[3] = 2 * pairs},
    };
    x = emit_assemble(compiler, x->dtype, x->shape, parts, COUNT_OF(parts));
    call->outputs[0] = call->inputs[0]->shape.rank == 3 ? merge_heads(compiler, x) : x;
}

// ---- LinearAttention ----

enum { RULE_GATED_DELTA, RULE_GATED, RULE_DELTA, RULE_LINEAR };

// From [batch, length, heads * size] to [length, batch, heads, 1, size]. Rounding to half would build up in the state.
static const Tensor *rows_by_time(const Call *call, int index, int64_t heads) {
    Compiler *compiler = call->compiler;
    const Tensor *x = split_axis(compiler, input_of_rank(call, index, 3, 3), 2, heads);
    for (int axis = 0; axis < 2; axis++)
        require_count(compiler, "tokens", x->shape.dims[axis], call->inputs[0]->shape.dims[axis]);
    return insert_axis(compiler, emit_move_axis(compiler, emit_convert(compiler, x, wide_float_type(x)), 1, 0), 3);
}

// The state is [batch, heads, key size, value size], and takes one token at a time.
void lower_linear_attention(const Call *call) {
    Compiler *compiler = call->compiler;
    int rule = attribute_choice(call, "update_rule", "gated_delta|gated|delta|linear");
    int64_t heads = attribute_size(call, "kv_num_heads", 0);
    const Tensor *queries = take(compiler, rows_by_time(call, 0, attribute_size(call, "q_num_heads", 0)), 3, 0);
    queries = split_axis(compiler, queries, 2, heads);
    const Tensor *keys = rows_by_time(call, 1, heads), *values = rows_by_time(call, 2, heads), *decays = NULL;
    const Tensor *rates = NULL;
    if (rule == RULE_GATED_DELTA || rule == RULE_GATED)
        decays = emit_unary(compiler, OP_EXP, transpose_matrices(compiler, rows_by_time(call, 4, heads)));
    if (rule == RULE_GATED_DELTA || rule == RULE_DELTA)
        rates = rows_by_time(call, 5, last_size(input_of_rank(call, 5, 3, 3)));

    anl_shape shape = SHAPE(keys->shape.dims[1], heads, last_size(keys), last_size(values));
    const Tensor *past = optional_input_of_shape(call, 3, shape);
    const Tensor *state = past ? emit_convert(compiler, past, keys->dtype) : filled(compiler, keys->dtype, shape, 0);
    int length = checked_rounds(compiler, "tokens", keys->shape.dims[0]);
    const Tensor **outputs = scratch(compiler, length, sizeof(const Tensor *));
    for (int time = 0; time < length; time++) {
        const Tensor *key = take(compiler, keys, 0, time), *value = take(compiler, values, 0, time);
        if (decays) state = multiply(compiler, state, take(compiler, decays, 0, time));
        if (rates)
            value = multiply(compiler, subtract(compiler, value, emit_matmul(compiler, key, state)),
                             take(compiler, rates, 0, time));
        state = add(compiler, state, multiply(compiler, transpose_matrices(compiler, key), value));
        outputs[time] = merge_axes(compiler, emit_matmul(compiler, take(compiler, queries, 0, time), state), 1, 4);
    }
    const Tensor *result = scale_by(compiler, stack(compiler, outputs, length, 1), scale_or_default(call, keys));
    call->outputs[0] = emit_convert(compiler, result, call->inputs[0]->dtype);
    set_optional_output(call, 1, emit_convert(compiler, state, (past ? past : call->inputs[0])->dtype));
}

void lower_causal_conv_with_state(const Call *call) {
    Compiler *compiler = call->compiler;
    const Tensor *x = input_of_rank(call, 0, 3, 3), *weights = input_of_rank(call, 1, 3, 3);
    int64_t channels = x->shape.dims[1], length = last_size(x);
    int64_t carried = checked_range(compiler, "the kernel's size", last_size(weights), 1, INT32_MAX) - 1;
    const Tensor *past = optional_input_of_shape(call, 3, SHAPE(x->shape.dims[0], channels, carried));
    x = past ? concatenate_pair(compiler, past, x, 2) : pad_axis(compiler, x, 2, carried, 0, 0);
    Sliding sliding = {
        1, {{.input = carried + length, .output = length, .size = carried + 1, .stride = 1, .dilation = 1}}};
    const Tensor *result = add_channel_bias(call, convolve_sliding(compiler, x, weights, sliding, channels), 2);
    bool activated = attribute_choice(call, "activation", "none|silu|swish") > 0;
    call->outputs[0] = activated ? activate(compiler, OPERATOR_Swish, result, 1, 0) : result;
    set_optional_output(call, 1, emit_slice(compiler, x, 2, length, carried, 1));
}
