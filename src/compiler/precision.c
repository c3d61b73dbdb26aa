// Precision: which working buffers are stored in half.
//
// Only those between steps with half arithmetic are, and copies made to feed one. So masks, which come from no such
// step, and box decoding, which leads to none, stay FP32. So does whatever is read by a step that is touchy about
// range.
#include "compiler/compiler.h"

static bool tolerates_half(const Step *step, bool reads) {
    switch (step->primitive) {
    case PRIMITIVE_CONVOLVE:
    case PRIMITIVE_MATMUL: return reads || step->half_arithmetic; // sums of 8-bit levels are large, and exact
    case PRIMITIVE_MAP:
    case PRIMITIVE_ATTEND:
    case PRIMITIVE_POOL:
    case PRIMITIVE_RESAMPLE: return true;
    case PRIMITIVE_CORRELATE:
    case PRIMITIVE_COVARY: return reads;
    case PRIMITIVE_REDUCE: return !reads; // often sums of squares
    case PRIMITIVE_NORMALIZE:             // softmax often reads scores with a padding mask added
        return !reads || step->parameters.normalization == NORMALIZE_STANDARD ||
               step->parameters.normalization == NORMALIZE_RMS;
    default: return false;
    }
}

static bool tolerates_half_operands(const Step *step) {
    // Rounding one side and not the other would change the answer.
    for (int i = 0; i < step->program.count; i++)
        if (step->program.instructions[i].opcode == OP_EQUAL) return false;
    // The scale of a quantised product's sums is as small as they are large.
    return (step->primitive != PRIMITIVE_CONVOLVE && step->primitive != PRIMITIVE_MATMUL) || step->half_arithmetic;
}

typedef struct Usage {
    bool after_half, before_half; // some path joins it to a step with half arithmetic
    bool read_in_full;            // some reader would not round it to half anyway
    bool is_statistic;            // a channel's mean or covariance, or a number made from one
    bool needs_full;
} Usage;

static void trace_usage(const Compiler *compiler, Usage *usages) {
    OperationList operations = compiler->operations;
    for (int i = 0; i < operations.count; i++) {
        const Step *step = &operations.items[i]->step;
        Usage *written = &usages[step->output.buffer];
        written->after_half |= step->half_arithmetic;
        written->is_statistic |= step->primitive == PRIMITIVE_COVARY;
        for (int j = 0; j < step_read_count(step); j++) {
            const View *view = step_read(step, j);
            written->after_half |=
                usages[view->buffer].after_half || storage_of(compiler, view)->buffer.dtype == ANL_FLOAT16;
            written->is_statistic |= usages[view->buffer].is_statistic && !view_broadcasts(view);
        }
        written->needs_full |= written->is_statistic || !tolerates_half(step, false);
    }
    for (int i = operations.count - 1; i >= 0; i--) {
        const Step *step = &operations.items[i]->step;
        for (int j = 0; j < step_read_count(step); j++) {
            Usage *read = &usages[step_read(step, j)->buffer];
            bool is_attention_bias = step->primitive == PRIMITIVE_ATTEND && j == 3;
            read->before_half |= step->half_arithmetic || usages[step->output.buffer].before_half;
            read->read_in_full |= !step->half_arithmetic || j >= step->input_count;
            read->needs_full |= is_attention_bias ||
                                !(j < step->input_count ? tolerates_half(step, true) : tolerates_half_operands(step));
        }
    }
}

void pass_choose_precision(Compiler *compiler) {
    Usage *usages = SCRATCH(compiler, Usage, compiler->storage_count);
    trace_usage(compiler, usages);
    for (int i = 0; i < compiler->storage_count; i++) {
        Buffer *buffer = &compiler->storages[i]->buffer;
        const Usage *usage = &usages[i];
        if (buffer->kind != BUFFER_WORKING || buffer->dtype != ANL_FLOAT32 || usage->needs_full) continue;
        if (buffer->count == 1) continue; // it would save nothing, and is often a tiny scale
        if (usage->before_half && (usage->after_half || !usage->read_in_full)) buffer->dtype = ANL_FLOAT16;
    }
}
