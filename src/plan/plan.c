// What a step costs, and how it is described.
#include "plan/plan.h"

#include "base/arithmetic.h"

#include <inttypes.h>
#include <stdio.h>

const char *primitive_name(Primitive primitive) {
    static const char *const names[PRIMITIVE_COUNT] = {
        "map",      "reduce", "scan",    "normalize", "convolve", "matmul",  "attend",    "pool",
        "resample", "gather", "scatter", "sort",      "suppress", "compact", "correlate", "covary",
    };
    return names[primitive];
}

uint64_t step_operations(const Step *step) {
    const int64_t *first = step->inputs[0].shape.dims, *second = step->inputs[1].shape.dims;
    const int32_t *window = step->parameters.window.size;
    uint64_t outputs = (uint64_t)shape_count(&step->output.shape);
    switch (step->primitive) {
    case PRIMITIVE_CONVOLVE: return 2 * outputs * (uint64_t)(second[1] * second[2] * second[3]);
    case PRIMITIVE_MATMUL: return 2 * outputs * (uint64_t)first[3];
    case PRIMITIVE_ATTEND: return 2 * (uint64_t)second[2] * (outputs + (uint64_t)shape_count(&step->inputs[0].shape));
    case PRIMITIVE_POOL: return outputs * (uint64_t)window[0] * (uint64_t)window[1];
    case PRIMITIVE_CORRELATE: return 2 * outputs * (uint64_t)(second[0] * second[2] * second[3]);
    case PRIMITIVE_COVARY:
    case PRIMITIVE_REDUCE: return (uint64_t)shape_count(&step->inputs[0].shape);
    default: return outputs;
    }
}

static uint64_t distinct_bytes(const Plan *plan, const View *view) {
    uint64_t bytes = anl_dtype_size(plan_buffer(plan, view)->dtype);
    for (int axis = 0; axis < view->shape.rank; axis++)
        if (view->strides[axis]) bytes *= (uint64_t)view->shape.dims[axis];
    return bytes;
}

uint64_t step_bytes(const Plan *plan, const Step *step) {
    uint64_t bytes = distinct_bytes(plan, &step->output);
    for (int i = 0; i < step_read_count(step); i++) {
        const View *view = step_read(step, i);
        // Half arithmetic keeps its weights in half.
        bool halved = step->half_arithmetic && i == 1 && plan_buffer(plan, view)->kind == BUFFER_CONSTANT &&
                      plan_buffer(plan, view)->dtype == ANL_FLOAT32;
        bytes += distinct_bytes(plan, view) / (halved ? 2 : 1);
    }
    return bytes;
}

Digest digest_extend_arrangement(Digest digest, const View *view) {
    digest = digest_extend(digest, &view->blocked_axis, sizeof view->blocked_axis);
    digest = digest_extend(digest, view->shape.dims, (size_t)view->shape.rank * sizeof(int64_t));
    return digest_extend(digest, view->strides, (size_t)view->shape.rank * sizeof(int64_t));
}

Digest step_signature(const Plan *plan, const Step *step) {
    int kind[] = {step->primitive, step->half_arithmetic, step->input_count};
    Digest digest = digest_extend(digest_of(kind, sizeof kind), &step->parameters, sizeof step->parameters);
    for (int i = -1; i < step_read_count(step); i++) {
        const View *view = i < 0 ? &step->output : step_read(step, i);
        // The offset's low bits decide whether vector accesses are aligned.
        int64_t storage[] = {plan_buffer(plan, view)->dtype, plan_buffer(plan, view)->kind,
                             view->offset % CHANNEL_BLOCK};
        digest = digest_extend_arrangement(digest_extend(digest, storage, sizeof storage), view);
    }
    for (int i = 0; i < step->program.count; i++) {
        const Instruction *instruction = &step->program.instructions[i];
        const uint8_t *arguments = instruction->arguments;
        uint8_t fields[] = {instruction->opcode, instruction->type, arguments[0], arguments[1], arguments[2]};
        digest = digest_extend(digest, fields, sizeof fields);
    }
    return digest;
}

static ShapeText dimensions_text(const anl_shape *shape) {
    ShapeText result = {"1"};
    size_t length = 0;
    for (int axis = 0; axis < shape->rank; axis++) {
        if (length == 0 && shape->dims[axis] == 1) continue;
        length += (size_t)snprintf(result.text + length, sizeof result.text - length, "%s%" PRId64, length ? "x" : "",
                                   shape->dims[axis]);
    }
    return result;
}

StepText step_text(const Step *step) {
    const Window *window = &step->parameters.window;
    char detail[64] = "";
    int length = 0;
    if (window->size[0])
        length = snprintf(detail, sizeof detail, " %dx%d/%d", window->size[0], window->size[1], window->stride[0]);
    if (step->parameters.groups > 1)
        (void)snprintf(detail + length, sizeof detail - (size_t)length, " g%d", step->parameters.groups);
    StepText result;
    (void)snprintf(result.text, sizeof result.text, "%.44s%s%.44s%s",
                   step->input_count ? dimensions_text(&step->inputs[0].shape).text : "",
                   step->input_count ? " -> " : "", dimensions_text(&step->output.shape).text, detail);
    return result;
}
