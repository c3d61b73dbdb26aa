// Windows, Fourier transforms and the mel filter bank. A transform is a product with a constant matrix.
#include "compiler/lower/arrange.h"

#include <math.h>

void lower_window(const Call *call) {
    // a - b cos(t) + c cos(2t)
    static const double terms[OPERATOR_COUNT][3] = {
        [OPERATOR_HannWindow] = {0.5, 0.5},
        [OPERATOR_HammingWindow] = {25.0 / 46, 21.0 / 46},
        [OPERATOR_BlackmanWindow] = {0.42, 0.5, 0.08},
    };
    Compiler *compiler = call->compiler;
    const double *term = terms[operator_of(call)];
    int64_t size = checked_range(compiler, "the size", input_integer(call, 0, 0), 0, INT32_MAX);
    double period = (double)(attribute_flag(call, "periodic", true) ? size : size - 1);
    double *values = host_table(compiler, size, sizeof *values);
    for (int64_t i = 0; i < size; i++) {
        double angle = 2 * M_PI * (double)i / period;
        values[i] = term[0] - term[1] * cos(angle) + term[2] * cos(2 * angle);
    }
    call->outputs[0] = real_table(compiler, attribute_dtype(call, "output_datatype", ANL_FLOAT32), SHAPE(size), values);
}

static double mel_of(double hertz) {
    return 2595 * log10(1 + hertz / 700);
}

static double hertz_of(double mel) {
    return 700 * (pow(10, mel / 2595) - 1);
}

// A triangle for each band, whose corners are spaced evenly in mels and then rounded down to bins.
void lower_mel_weight_matrix(const Call *call) {
    Compiler *compiler = call->compiler;
    int64_t bands = checked_range(compiler, "num_mel_bins", input_integer(call, 0, 0), 0, INT32_MAX);
    int64_t length = checked_range(compiler, "dft_length", input_integer(call, 1, 0), 0, INT32_MAX);
    int64_t bins = length / 2 + 1;
    double rate = input_real(call, 2, 0), low = mel_of(input_real(call, 3, 0)), high = mel_of(input_real(call, 4, 0));
    double *weights = host_table(compiler, bins * bands, sizeof *weights);
    for (int64_t band = 0; band < bands; band++) {
        double corners[3];
        for (int i = 0; i < 3; i++)
            corners[i] = floor((double)(length + 1) *
                               hertz_of(low + (high - low) * (double)(band + i) / (double)(bands + 2)) / rate);
        if (!(corners[0] >= 0 && corners[0] <= corners[2] && corners[2] <= (double)bins))
            reject(compiler, "the band edges must rise from 0 to at most half the sample rate");
        for (int64_t bin = 0; bin < bins; bin++) {
            double offset = (double)bin - corners[1], width = corners[offset < 0 ? 0 : 2] - corners[1];
            weights[bin * bands + band] = offset == 0 ? 1 : width == 0 ? 0 : fmax(1 - offset / width, 0);
        }
    }
    call->outputs[0] =
        real_table(compiler, attribute_dtype(call, "output_datatype", ANL_FLOAT32), SHAPE(bins, bands), weights);
}

typedef struct Transform {
    int64_t length;
    bool inverse, one_sided;
} Transform;

// The cosine of `quarters / length` right angles, with exact zeros and symmetries.
static double exact_cosine(int64_t quarters, int64_t length) {
    quarters = smaller(quarters % (4 * length), 4 * length - quarters % (4 * length));
    return sin(M_PI_2 * (double)(length - quarters) / (double)length);
}

// [inputs, their parts, outputs, their parts]
static const Tensor *transform_matrix(Compiler *compiler, Transform transform, anl_dtype dtype, anl_shape shape) {
    int64_t length = transform.length;
    int64_t rows = shape.dims[0] * shape.dims[1], columns = shape.dims[2] * shape.dims[3];
    void *matrix = host_table(compiler, checked_product(compiler, rows, columns), anl_dtype_size(dtype));
    double *cosines = host_table(compiler, 4 * length, sizeof *cosines);
    for (int64_t i = 0; i < 4 * length; i++) cosines[i] = exact_cosine(i, length);
    for (int64_t row = 0; row < rows; row++) {
        int64_t input = row / shape.dims[1];
        // Each frequency of a one-sided spectrum stands for its mirror image too.
        bool doubled = transform.inverse && transform.one_sided && input > 0 && 2 * input != length;
        double gain = transform.inverse ? (doubled ? 2.0 : 1.0) / (double)length : 1;
        for (int64_t column = 0; column < columns; column++) {
            int64_t turn = 4 * (input * (column / shape.dims[3]) % length);
            // An imaginary input is a right angle ahead, and an imaginary output is read a right angle back.
            int64_t parts = row % shape.dims[1] - column % shape.dims[3];
            double cosine = cosines[(8 * length + (transform.inverse ? turn : -turn) + parts * length) % (4 * length)];
            element_set_real(matrix, dtype, row * columns + column, gain * cosine);
        }
    }
    return emit_constant(compiler, dtype, shape, matrix);
}

// Along the second last axis. The last holds the real part, and perhaps the imaginary.
static const Tensor *fourier_transform(Compiler *compiler, const Tensor *x, Transform transform) {
    require_float(compiler, x);
    int axis = x->shape.rank - 2;
    int64_t parts = checked_range(compiler, "the size of the last axis", last_size(x), 1, 2);
    int64_t length = checked_range(compiler, "the transform's length", transform.length, 1, INT32_MAX);
    int64_t half = length / 2 + 1;
    bool to_real = transform.one_sided && transform.inverse, from_real = transform.one_sided && !transform.inverse;
    int64_t inputs = smaller(x->shape.dims[axis], to_real ? half : length);
    anl_shape outputs = SHAPE(from_real ? half : length, to_real ? 1 : 2);
    anl_dtype wide = wide_float_type(x);
    const Tensor *matrix =
        transform_matrix(compiler, transform, wide, join_shapes(compiler, SHAPE(inputs, parts), outputs));
    const Tensor *rows =
        merge_axes(compiler, emit_slice(compiler, emit_convert(compiler, x, wide), axis, 0, inputs, 1), axis, axis + 2);
    rows = matrix_product(compiler, rows, merge_axes(compiler, merge_axes(compiler, matrix, 2, 4), 0, 2));
    return emit_convert(compiler, replace_axes(compiler, rows, axis, axis + 1, outputs), x->dtype);
}

void lower_dft(const Call *call) {
    Compiler *compiler = call->compiler;
    const Tensor *x = input_of_rank(call, 0, 2, ANL_MAX_RANK);
    int64_t given = call->node->opset < 20 ? attribute_integer(call, "axis", 1) : input_integer(call, 2, -2);
    int axis = checked_axis(compiler, given, x->shape.rank);
    if (axis == x->shape.rank - 1) reject(compiler, "the last axis holds the real and imaginary parts");
    Transform transform = {.inverse = attribute_flag(call, "inverse", false),
                           .one_sided = attribute_flag(call, "onesided", false)};
    int64_t size = x->shape.dims[axis];
    transform.length = input_integer(call, 1, transform.inverse && transform.one_sided ? 2 * (size - 1) : size);
    x = fourier_transform(compiler, emit_move_axis(compiler, x, axis, -2), transform);
    call->outputs[0] = emit_move_axis(compiler, x, -2, axis);
}

void lower_stft(const Call *call) {
    Compiler *compiler = call->compiler;
    const Tensor *signal = input_of_rank(call, 0, 2, 3);
    const Tensor *window = optional_input(call, 2) ? input_of_rank(call, 2, 1, 1) : NULL;
    if (signal->shape.rank == 2) signal = insert_axis(compiler, signal, 2);
    int64_t samples = signal->shape.dims[1];
    int64_t step = checked_range(compiler, "frame_step", input_integer(call, 1, 0), 1, INT32_MAX);
    int64_t length = checked_range(compiler, "frame_length",
                                   input_integer(call, 3, window ? last_size(window) : samples), 1, samples);
    const Tensor *starts = scale_by(compiler, coordinates(compiler, (samples - length) / step + 1, 0, 2), (double)step);
    const Tensor *frames = gather_slices(compiler, signal, add(compiler, starts, emit_iota(compiler, length)), 1);
    if (window)
        frames = multiply(compiler, frames, insert_axis(compiler, optional_input_of_shape(call, 2, SHAPE(length)), 1));
    call->outputs[0] =
        fourier_transform(compiler, frames, (Transform){length, .one_sided = attribute_flag(call, "onesided", true)});
}
