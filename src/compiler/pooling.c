// A maximum of maxima is one maximum over a wider window. Where steps run side by side, the small pools of a pyramid
// then all read the same tensor, and wait at one barrier instead of one each.
#include "compiler/compiler.h"

// Comparisons that take about as long as the barrier that they save.
enum { WIDENED_OPERATION_LIMIT = 1 << 25 };

// With these, every output sees its own position, so the edges come out the same.
static bool is_centred_maximum(const Step *step) {
    const Window *window = &step->parameters.window;
    if (step->primitive != PRIMITIVE_POOL || step->parameters.combine != COMBINE_MAX) return false;
    for (int axis = 0; axis < 2; axis++)
        if (window->stride[axis] != 1 || window->dilation[axis] != 1 || window->size[axis] != 2 * window->pad[axis] + 1)
            return false;
    return shape_equal(&step->inputs[0].shape, &step->output.shape) && step_operations(step) <= WIDENED_OPERATION_LIMIT;
}

static void widen_pool(Compiler *compiler, Operation *second) {
    if (!is_centred_maximum(&second->step)) return;
    const Operation *first = storage_only_writer(storage_of(compiler, &second->step.inputs[0]));
    if (!first || !is_centred_maximum(&first->step) || !view_equal(&first->step.output, &second->step.inputs[0]))
        return;
    Step wide = second->step;
    wide.inputs[0] = first->step.inputs[0];
    for (int axis = 0; axis < 2; axis++) {
        wide.parameters.window.pad[axis] += first->step.parameters.window.pad[axis];
        wide.parameters.window.size[axis] += first->step.parameters.window.size[axis] - 1;
    }
    if (!is_centred_maximum(&wide)) return;
    second->removed = true;
    operation_add(compiler, &wide);
}

void pass_widen_pools(Compiler *compiler) {
    if (compiler->target->device->abilities.parallel_steps) operations_rewrite(compiler, widen_pool);
}
