// The steps that only training needs, and their checks.
#include "compiler/emit_training.h"

#include "compiler/compiler.h"

#include <inttypes.h>

// Kernels number the pixels of all the images in 32 bits.
enum { PIXEL_LIMIT = 1 << 30 };

static void require_images(Compiler *compiler, const Tensor *a, const Tensor *b) {
    require_same_type(compiler, a, b);
    if (working_dtype(a->dtype) != ANL_FLOAT32)
        refuse(compiler, "it is not supported for %s", anl_dtype_name(a->dtype));
    if (shape_count(&a->shape) == 0 || shape_count(&b->shape) == 0) reject(compiler, "its tensors are empty");
    if (shape_count(&b->shape) / b->shape.dims[1] > PIXEL_LIMIT)
        refuse(compiler, "it sums over more than %d pixels", PIXEL_LIMIT);
}

static const Tensor *emit_alone(Compiler *compiler, Step step, anl_dtype dtype, anl_shape shape) {
    step.output = view_dense(0, &shape);
    emit_steps(compiler, dtype, &shape, &step, 1);
    return tensor_from_view(compiler, dtype, &step.output);
}

const Tensor *emit_correlate(Compiler *compiler, const Tensor *x, const Tensor *gradient, Window window,
                             int64_t groups) {
    require_images(compiler, x, gradient);
    require_window(compiler, &window, &gradient->shape);
    int64_t channels = x->shape.dims[1], outputs = gradient->shape.dims[1];
    if (channels % groups || outputs % groups)
        reject(compiler, "%" PRId64 " channels and %" PRId64 " outputs do not make %" PRId64 " groups", channels,
               outputs, groups);
    return emit_product(compiler, PRIMITIVE_CORRELATE, &(Parameters){.window = window, .groups = (int32_t)groups}, x,
                        gradient, SHAPE(outputs, channels / groups, window.size[0], window.size[1]));
}

const Tensor *emit_covary(Compiler *compiler, const Tensor *a, const Tensor *b) {
    require_images(compiler, a, b);
    Step step = {PRIMITIVE_COVARY, .input_count = 2, .inputs = {tensor_view(a), tensor_view(b)}};
    return emit_alone(compiler, step, ANL_FLOAT32, SHAPE(2, a->shape.dims[1]));
}

const Tensor *emit_carrier(Compiler *compiler, const Tensor *x) {
    Parameters parameters = {.window = {{1, 1}, {1, 1}, {1, 1}}, .combine = COMBINE_SUM};
    Step step = {PRIMITIVE_POOL, parameters, .input_count = 1, .inputs = {tensor_view(x)}};
    return emit_alone(compiler, step, x->dtype, x->shape);
}
