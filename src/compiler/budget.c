// What one compilation may spend. A few bytes of a file can ask for any amount of memory or work, so each allowance is
// a fixed start, and a share for every node and constant that the model really holds.
#include "compiler/compiler.h"

#define MEBIBYTE ((int64_t)1 << 20)
// Many seconds on the fastest GPU.
#define RUN_WORK_LIMIT 1e16

enum { BYTES_FOR_EDGE = 4096, FOLDED_COPIES = 8, FOLDING_WORK_FOR_BYTE = 32 };

Budget budget_start(void) {
    return (Budget){
        .bytes = 384 * MEBIBYTE, .folded_bytes = 128 * MEBIBYTE, .folding_work = 1 << 25, .run_work = RUN_WORK_LIMIT};
}

void budget_grant_node(Budget *budget, const Node *node) {
    budget->bytes += (int64_t)BYTES_FOR_EDGE * (node->input_count + node->output_count);
}

void budget_grant_constant(Budget *budget, int64_t bytes) {
    budget->bytes += bytes * 2 * FOLDED_COPIES;
    budget->folded_bytes += bytes * FOLDED_COPIES;
    budget->folding_work += (double)bytes * FOLDING_WORK_FOR_BYTE;
}

void budget_spend_memory(Compiler *compiler, int64_t count, size_t size) {
    int64_t bytes;
    if (!checked_multiply(count, (int64_t)size, &bytes) || bytes > compiler->budget.bytes)
        refuse(compiler, "compiling it would take far more memory than a model of this size needs");
    compiler->budget.bytes -= bytes;
}

static double element_count(const View *view) {
    double count = 1;
    for (int axis = 0; axis < view->shape.rank; axis++) count *= (double)view->shape.dims[axis];
    return count;
}

static double last_size(const View *view) {
    return (double)view->shape.dims[view->shape.rank - 1];
}

double step_work(const Step *step) {
    const View *inputs = step->inputs;
    const int32_t *window = step->parameters.window.size;
    double outputs = element_count(&step->output);
    switch (step->primitive) {
    case PRIMITIVE_MAP:
    case PRIMITIVE_GATHER: return outputs;
    case PRIMITIVE_CONVOLVE: return outputs * element_count(&inputs[1]) / (double)inputs[1].shape.dims[0];
    case PRIMITIVE_CORRELATE: return outputs * element_count(&inputs[1]) / (double)inputs[1].shape.dims[1];
    case PRIMITIVE_MATMUL: return outputs * last_size(&inputs[0]);
    case PRIMITIVE_ATTEND: return (double)inputs[1].shape.dims[2] * (outputs + element_count(&inputs[0]));
    case PRIMITIVE_POOL: return outputs * window[0] * window[1];
    case PRIMITIVE_RESAMPLE: return outputs * last_size(&inputs[1]) * last_size(&inputs[3]);
    case PRIMITIVE_SCATTER: return outputs + element_count(&inputs[2]);
    case PRIMITIVE_SORT: return 16 * element_count(&inputs[0]);
    case PRIMITIVE_SUPPRESS: return outputs * (double)smaller(step->parameters.limit, (int64_t)last_size(&inputs[1]));
    default: return outputs + element_count(&inputs[0]);
    }
}

bool budget_spend_on_folding(Budget *budget, int64_t bytes, const Step *steps, int count) {
    double work = 0;
    for (int i = 0; i < count; i++) work += step_work(&steps[i]);
    // Arithmetic on shapes is always folded, or each use of it would cost a segment.
    if (work <= ANL_MAX_RANK * ANL_MAX_RANK) return true;
    if (bytes > budget->folded_bytes || work > budget->folding_work) return false;
    budget->folded_bytes -= bytes;
    budget->folding_work -= work;
    return true;
}

void budget_spend_on_running(Compiler *compiler, const Step *step) {
    if ((compiler->budget.run_work -= step_work(step)) < 0)
        refuse(compiler, "a run would take over %g operations", RUN_WORK_LIMIT);
}
