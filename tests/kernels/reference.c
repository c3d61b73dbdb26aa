// The reference for every primitive: the loops that plan.h describes, over row-major copies of the inputs.
#include "kernels/reference.h"

typedef struct Reference {
    Trial *trial;
    const Step *step;
    const Parameters *parameters;
    const Tensor *inputs[STEP_INPUT_CAPACITY];
    const double *reals[STEP_INPUT_CAPACITY];
    const int64_t *dims[STEP_INPUT_CAPACITY], *output_dims;
    bool integral;
    double epsilon;
    Looseness looseness;
    double largest_error; // of the plain sums so far

    int64_t rows, length; // the first input as [rows, length]
    int64_t output_count;
    Value *output;
    unsigned faults;
} Reference;

typedef struct Sum {
    double total, magnitude;
    double inherited; // the sum of the squares of the terms' own errors
    int64_t count;
} Sum;

static void sum_add(Sum *sum, double term) {
    sum->total += term;
    sum->magnitude += fabs(term);
    sum->count++;
}

// The worst case, count * epsilon * magnitude, would hide a wrong term of a long sum. Roundings add like a random walk
// instead: in any order, this is some ten deviations both for terms that cancel and for terms of one sign.
static Value sum_value(Reference *reference, Sum sum) {
    if (reference->integral) return (Value){.integer = (int32_t)(int64_t)sum.total};
    if (!isfinite(sum.total)) return (Value){.real = sum.total};
    double error = reference->epsilon * (4 * sum.magnitude + 2 * sqrt((double)sum.count) * fabs(sum.total));
    reference->largest_error = fmax(reference->largest_error, error);
    error += reference->looseness.term * sum.magnitude * fmin(1, 10 / sqrt((double)sum.count));
    return (Value){.real = sum.total, .error = error + fmin(4, sqrt((double)sum.count)) * sqrt(sum.inherited)};
}

static Value input_value(const Reference *reference, int input, int64_t index) {
    const Tensor *tensor = reference->inputs[input];
    if (tensor->values) return tensor->values[index];
    return (Value){.real = reference->reals[input][index], .integer = tensor_integer(tensor, index)};
}

static bool value_less(const Reference *reference, Value a, Value b) {
    return reference->integral ? a.integer < b.integer : a.real < b.real || (!isnan(a.real) && isnan(b.real));
}

// Values combined one after another.
typedef struct Fold {
    Value value;
    Sum sum;
    int64_t position;
} Fold;

static Value fold_next(Reference *reference, Fold *fold, Value next) {
    Combine combine = reference->parameters->combine;
    Value *value = &fold->value;
    bool least = combine == COMBINE_MIN || combine == COMBINE_MIN_POSITION;
    int64_t position = fold->sum.count;
    sum_add(&fold->sum, next.real);
    fold->sum.inherited += next.error * next.error;
    double worst_error = fmax(value->error, next.error);
    if (position == 0 || combine == COMBINE_REPLACE) {
        *value = next;
    } else if (combine == COMBINE_SUM) {
        if (reference->integral)
            value->integer = (int64_t)((uint64_t)value->integer + (uint64_t)next.integer);
        else
            *value = sum_value(reference, fold->sum);
    } else if (combine == COMBINE_PRODUCT) {
        value->integer = (int64_t)((uint64_t)value->integer * (uint64_t)next.integer);
        value->real *= next.real;
        if (!reference->integral) value->error = reference->epsilon * 3 * sqrt((double)position) * fabs(value->real);
    } else if (least ? value_less(reference, next, *value) : value_less(reference, *value, next)) {
        *value = next;
        fold->position = position;
    }
    if (combine == COMBINE_MAX) value->error = worst_error;
    return combine == COMBINE_MIN_POSITION || combine == COMBINE_MAX_POSITION ? (Value){.integer = fold->position}
                                                                              : *value;
}

static void reduce_row(Reference *reference, int64_t row, Value *output) {
    bool scan = reference->step->primitive == PRIMITIVE_SCAN;
    Fold fold = {0};
    for (int64_t i = 0; i < reference->length; i++)
        output[scan ? i : 0] = fold_next(reference, &fold, input_value(reference, 0, row * reference->length + i));
}

// Turns scores, with their errors, into probabilities or their logarithms.
static void softmax(const Reference *reference, Value *scores, int64_t count, bool logarithm) {
    double peak = -INFINITY, total = 0, spread = 0, epsilon = reference->epsilon;
    for (int64_t i = 0; i < count; i++) peak = fmax(peak, scores[i].real);
    for (int64_t i = 0; i < count; i++) {
        if (scores[i].real == -INFINITY) continue;
        // The subtraction rounds, as does the scaling to another base, which a kernel may do first.
        scores[i].error += epsilon * (8 + 2 * (fabs(scores[i].real) + fabs(peak)));
        total += exp(scores[i].real - peak);
        spread += exp(scores[i].real - peak) * scores[i].error;
    }
    double shared_error = spread / total + epsilon * (8 + 2 * sqrt((double)count));
    for (int64_t i = 0; i < count; i++) {
        double real = scores[i].real - peak - log(total), error = scores[i].error + shared_error;
        if (!isfinite(peak))
            scores[i] = ANY_VALUE;
        else if (logarithm)
            scores[i] = (Value){.real = real, .error = isfinite(real) ? error : 0};
        else
            scores[i] = (Value){.real = exp(real), .error = exp(real) * error + 4 * FLT_MIN};
    }
}

static void normalize_row(Reference *reference, int64_t row, Value *output) {
    Normalization normalization = reference->parameters->normalization;
    const double *input = reference->reals[0] + row * reference->length;
    double count = (double)reference->length;
    if (normalization == NORMALIZE_SOFTMAX || normalization == NORMALIZE_LOG_SOFTMAX) {
        for (int64_t i = 0; i < reference->length; i++) output[i].real = input[i];
        softmax(reference, output, reference->length, normalization == NORMALIZE_LOG_SOFTMAX);
        return;
    }
    Sum sum = {0}, squares = {0};
    for (int64_t i = 0; i < reference->length && normalization == NORMALIZE_STANDARD; i++)
        sum_add(&sum, input[i] / count);
    Value mean = sum_value(reference, sum);
    for (int64_t i = 0; i < reference->length; i++) sum_add(&squares, pow(input[i] - mean.real, 2) / count);
    Value variance = sum_value(reference, squares);
    double denominator = variance.real + reference->parameters->epsilon;
    double relative = (variance.error + mean.error * mean.error) / denominator + 6 * reference->epsilon;
    for (int64_t i = 0; i < reference->length; i++) {
        output[i].real = (input[i] - mean.real) / sqrt(denominator);
        output[i].error = mean.error / sqrt(denominator) + fabs(output[i].real) * relative;
    }
}

// The input position that a tap reads, or -1 outside.
static int64_t window_source(const Reference *reference, int axis, int64_t position, int64_t tap) {
    const Window *window = &reference->parameters->window;
    int64_t source = position * window->stride[axis] + tap * window->dilation[axis] - window->pad[axis];
    return source >= 0 && source < reference->dims[0][2 + axis] << reference->parameters->upsampled ? source : -1;
}

// Adds `count` channels of one pixel, times weights that lie `taps` apart.
static void add_pixel(const Reference *reference, Sum *sum, int input, const int64_t *at, int64_t count,
                      const double *weights, int64_t taps) {
    const int64_t *dims = reference->dims[input];
    const Value *values = reference->inputs[input]->values;
    int64_t first = ((at[0] * dims[1] + at[1]) * dims[2] + at[2]) * dims[3] + at[3], plane = dims[2] * dims[3];
    for (int64_t i = 0; i < count; i++) sum_add(sum, reference->reals[input][first + i * plane] * weights[i * taps]);
    for (int64_t i = 0; values && i < count; i++)
        sum->inherited += pow(values[first + i * plane].error * weights[i * taps], 2);
}

static Value convolve_at(Reference *reference, const int64_t *at) {
    const Parameters *parameters = reference->parameters;
    const int64_t *dims = reference->dims[1];
    int64_t set = 0, position[2], taps = dims[2] * dims[3], own = smaller(dims[1], reference->dims[0][1]);
    for (int axis = 0; axis < 2; axis++) {
        int64_t shuffle = larger(parameters->shuffle[axis], 1), uncropped = at[2 + axis] + parameters->crop[axis];
        position[axis] = uncropped / shuffle;
        set = set * shuffle + uncropped % shuffle;
    }
    int64_t first_channel = at[1] / (dims[0] / parameters->groups) * dims[1];
    const double *filter = reference->reals[1] + (set * reference->output_dims[1] + at[1]) * dims[1] * taps;
    Sum sum = {0};
    for (int64_t tap = 0; tap < taps; tap++) {
        int64_t y = window_source(reference, 0, position[0], tap / dims[3]);
        int64_t x = window_source(reference, 1, position[1], tap % dims[3]);
        if (y < 0 || x < 0) continue;
        add_pixel(reference, &sum, 0,
                  (int64_t[]){at[0], first_channel, y >> parameters->upsampled, x >> parameters->upsampled}, own,
                  filter + tap, taps);
        if (own < dims[1])
            add_pixel(reference, &sum, 2, (int64_t[]){at[0], 0, y, x}, dims[1] - own, filter + own * taps + tap, taps);
    }
    return sum_value(reference, sum);
}

static Value correlate_at(Reference *reference, const int64_t *at) {
    const int64_t *image = reference->dims[0], *gradient = reference->dims[1], *weights = reference->output_dims;
    int64_t channel = at[0] / (weights[0] / reference->parameters->groups) * weights[1] + at[1];
    int64_t pixels = gradient[2] * gradient[3];
    Sum sum = {0};
    for (int64_t i = 0; i < gradient[0] * pixels; i++) {
        int64_t y = window_source(reference, 0, i % pixels / gradient[3], at[2]), n = i / pixels;
        int64_t x = window_source(reference, 1, i % gradient[3], at[3]);
        if (y < 0 || x < 0) continue;
        sum_add(&sum, reference->reals[0][((n * image[1] + channel) * image[2] + y) * image[3] + x] *
                          reference->reals[1][(n * gradient[1] + at[0]) * pixels + i % pixels]);
    }
    return sum_value(reference, sum);
}

// Deviations may be taken from a rounded mean.
static void covary_all(Reference *reference) {
    const int64_t *dims = reference->dims[0], pixels = dims[2] * dims[3];
    double count = (double)(dims[0] * pixels);
    for (int64_t channel = 0; channel < dims[1]; channel++) {
        Sum sums[2] = {0}, products = {0};
        for (int64_t i = 0; i < dims[0] * pixels; i++) {
            int64_t index = (i / pixels * dims[1] + channel) * pixels + i % pixels;
            for (int input = 0; input < 2; input++) sum_add(&sums[input], reference->reals[input][index] / count);
            sum_add(&products, reference->reals[0][index] * reference->reals[1][index] / count);
        }
        reference->output[channel] = sum_value(reference, sums[0]);
        reference->output[dims[1] + channel] =
            (Value){.real = products.total - sums[0].total * sums[1].total,
                    .error = 4 * reference->epsilon * (sums[0].magnitude + sums[1].magnitude)};
    }
}

static Value matmul_at(Reference *reference, const int64_t *at) {
    const int64_t *dims = reference->output_dims;
    int64_t batch = at[0] * dims[1] + at[1], depth = reference->length;
    const double *left = reference->reals[0] + (batch * dims[2] + at[2]) * depth;
    const double *right = reference->reals[1] + batch * depth * dims[3] + at[3];
    Sum sum = {0};
    for (int64_t k = 0; k < depth; k++) sum_add(&sum, left[k] * right[k * dims[3]]);
    return sum_value(reference, sum);
}

static Value pool_at(Reference *reference, const int64_t *at) {
    const int64_t *input = reference->dims[0];
    const int32_t *size = reference->parameters->window.size;
    Value value = reference->parameters->combine == COMBINE_SUM ? (Value){0} : ANY_VALUE;
    Fold fold = {0};
    for (int tap = 0; tap < size[0] * size[1]; tap++) {
        int64_t y = window_source(reference, 0, at[2], tap / size[1]),
                x = window_source(reference, 1, at[3], tap % size[1]);
        int64_t source = ((at[0] * input[1] + at[1]) * input[2] + y) * input[3] + x;
        if (y >= 0 && x >= 0) value = fold_next(reference, &fold, input_value(reference, 0, source));
    }
    return value;
}

static Value resample_at(Reference *reference, const int64_t *at) {
    const int64_t *input = reference->dims[0];
    const double *const *reals = reference->reals, *plane = reals[0] + (at[0] * input[1] + at[1]) * input[2] * input[3];
    int64_t row_taps = reference->dims[1][1], column_taps = reference->dims[3][1];
    Sum sum = {0};
    for (int64_t y = at[2] * row_taps; y < (at[2] + 1) * row_taps; y++)
        for (int64_t x = at[3] * column_taps; x < (at[3] + 1) * column_taps; x++)
            sum_add(&sum, plane[(int64_t)reals[1][y] * input[3] + (int64_t)reals[3][x]] * reals[2][y] * reals[4][x]);
    return sum_value(reference, sum);
}

static void attend_row(Reference *reference, int64_t row, Value *output) {
    const Step *step = reference->step;
    int64_t keys = reference->dims[1][2], depth = reference->length, width = reference->output_dims[3];
    int64_t first_key = row / reference->output_dims[2] * keys;
    // The scaled queries and the probabilities are inputs of products too, so they may be rounded to half.
    double rounding = step->half_arithmetic ? 0x1p-11 : 0;
    Value *scores = trial_allocate(reference->trial, keys, sizeof(Value));
    for (int64_t key = 0; key < keys; key++) {
        Sum sum = {0};
        for (int64_t i = 0; i < depth; i++)
            sum_add(&sum, step->parameters.scale * reference->reals[0][row * depth + i] *
                              reference->reals[1][(first_key + key) * depth + i]);
        scores[key] = sum_value(reference, sum);
        scores[key].error += rounding * sum.magnitude * fmin(1, 3 / sqrt((double)depth));
        if (step->input_count > 3) scores[key].real += reference->reals[3][row * keys + key];
    }
    softmax(reference, scores, keys, false);
    for (int64_t column = 0; column < width; column++) {
        Sum sum = {0};
        double error = 0;
        for (int64_t key = 0; key < keys; key++) {
            double value = reference->reals[2][(first_key + key) * width + column];
            sum_add(&sum, scores[key].real * value);
            error += scores[key].error * fabs(value);
        }
        output[column] = sum_value(reference, sum);
        output[column].error += error + 2 * rounding * sum.magnitude;
        if (isnan(output[column].error)) output[column] = ANY_VALUE;
    }
}

// The position that an index stands for, or -1 and a fault.
static int64_t resolve_index(Reference *reference, int64_t element) {
    int64_t index = tensor_integer(reference->inputs[1], element);
    if (index >= -reference->length && index < reference->length) return index < 0 ? index + reference->length : index;
    reference->faults |= FAULT_INDEX;
    return -1;
}

static void gather_row(Reference *reference, int64_t row, Value *output) {
    int64_t position = resolve_index(reference, row);
    if (position >= 0) *output = input_value(reference, 0, row * reference->length + position);
}

static void scatter_row(Reference *reference, int64_t row, Value *output) {
    int64_t updates = reference->inputs[1]->count / reference->rows;
    anl_dtype storage = trial_tensor(reference->trial, &reference->step->output)->dtype;
    Combine combine = reference->parameters->combine;
    // Between updates, an element may rest in the output's own type.
    double rounding = storage == ANL_FLOAT16 && combine <= COMBINE_PRODUCT ? 0x1p-11 : 0;
    Fold *folds = trial_allocate(reference->trial, reference->length, sizeof(Fold));
    for (int64_t i = 0; i < reference->length; i++)
        output[i] = fold_next(reference, &folds[i], input_value(reference, 0, row * reference->length + i));
    for (int64_t update = row * updates; update < (row + 1) * updates; update++) {
        int64_t i = resolve_index(reference, update);
        if (i < 0) continue;
        output[i] = fold_next(reference, &folds[i], input_value(reference, 2, update));
        double size = combine == COMBINE_SUM ? folds[i].sum.magnitude : fabs(output[i].real);
        if (rounding > 0) output[i].error += rounding * (double)folds[i].sum.count * size;
    }
}

static void sort_row(Reference *reference, int64_t row, Value *output) {
    int64_t kept = reference->output_count / reference->rows, length = reference->length;
    Value *keys = trial_allocate(reference->trial, length, sizeof(Value));
    for (int64_t i = 0; i < length; i++) keys[i] = input_value(reference, 0, row * length + i);
    bool descending = reference->parameters->descending;
    for (int64_t i = 0; i < length; i++) {
        int64_t rank = 0;
        for (int64_t other = 0; other < length && rank < kept; other++) {
            Value a = keys[descending ? i : other], b = keys[descending ? other : i];
            rank += other < i ? !value_less(reference, b, a) : value_less(reference, a, b);
        }
        if (rank < kept) output[rank].integer = i;
    }
}

static double box_overlap(const double *a, const double *b) {
    double shared = fmax(fmin(a[2], b[2]) - fmax(a[0], b[0]), 0) * fmax(fmin(a[3], b[3]) - fmax(a[1], b[1]), 0);
    return shared == 0 ? 0 : shared / ((a[2] - a[0]) * (a[3] - a[1]) + (b[2] - b[0]) * (b[3] - b[1]) - shared);
}

static void suppress_row(Reference *reference, int64_t row, Value *output) {
    const double *boxes = reference->reals[0] + row * reference->length;
    for (int64_t i = 0, count = reference->length / 4, kept = 0; i < count && kept < reference->parameters->limit;
         i++) {
        bool keep = reference->reals[1][row * count + i] != 0;
        for (int64_t earlier = 0; keep && earlier < i; earlier++)
            keep = !output[earlier].integer ||
                   box_overlap(boxes + 4 * i, boxes + 4 * earlier) <= reference->parameters->threshold;
        kept += output[i].integer = keep;
    }
}

static void compact_row(Reference *reference, int64_t row, Value *output) {
    int64_t capacity = reference->output_count / reference->rows, count = 0;
    for (int64_t i = 0; i < reference->length && count < capacity; i++)
        if (reference->reals[0][row * reference->length + i] != 0) output[count++].integer = i;
    while (count < capacity) output[count++].integer = -1;
}

static const struct {
    void (*row)(Reference *reference, int64_t row, Value *output);
    Value (*at)(Reference *reference, const int64_t *at);
    void (*all)(Reference *reference);
} METHODS[PRIMITIVE_COUNT] = {
    [PRIMITIVE_REDUCE] = {reduce_row},
    [PRIMITIVE_SCAN] = {reduce_row},
    [PRIMITIVE_NORMALIZE] = {normalize_row},
    [PRIMITIVE_ATTEND] = {attend_row},
    [PRIMITIVE_GATHER] = {gather_row},
    [PRIMITIVE_SCATTER] = {scatter_row},
    [PRIMITIVE_SORT] = {sort_row},
    [PRIMITIVE_SUPPRESS] = {suppress_row},
    [PRIMITIVE_COMPACT] = {compact_row},
    [PRIMITIVE_CONVOLVE] = {.at = convolve_at},
    [PRIMITIVE_MATMUL] = {.at = matmul_at},
    [PRIMITIVE_POOL] = {.at = pool_at},
    [PRIMITIVE_RESAMPLE] = {.at = resample_at},
    [PRIMITIVE_CORRELATE] = {.at = correlate_at},
    [PRIMITIVE_COVARY] = {.all = covary_all},
};

static void compute_elements(Reference *reference) {
    const Step *step = reference->step;
    const int64_t *dims = reference->output_dims;
    const uint64_t affordable = 200000000;
    Random sampler = {0};

    for (int64_t i = 0; i < reference->output_count; i++) {
        int64_t at[] = {i / dims[3] / dims[2] / dims[1], i / dims[3] / dims[2] % dims[1], i / dims[3] % dims[2],
                        i % dims[3]};
        bool sampled = random_bits(&sampler) % step_operations(step) < affordable;
        reference->output[i] = sampled ? METHODS[step->primitive].at(reference, at) : ANY_VALUE;
    }
    for (int64_t i = 0; i < reference->output_count; i++)
        reference->output[i].error += reference->looseness.shared * reference->largest_error;
}

static Value *step_results(Trial *trial, const Step *step, Looseness looseness, unsigned *faults) {
    Reference reference = {
        .trial = trial, .step = step, .parameters = &step->parameters, .output_dims = step->output.shape.dims};
    reference.output_count = shape_count(&step->output.shape);
    reference.output = trial_allocate(trial, reference.output_count, sizeof(Value));
    *faults = 0;
    if (step->input_count < 1) return reference.output;
    for (int input = 0; input < step->input_count; input++) {
        const Tensor *tensor = reference.inputs[input] = trial_tensor(trial, &step->inputs[input]);
        double *reals = trial_allocate(trial, tensor->count, sizeof(double));
        for (int64_t i = 0; i < tensor->count; i++)
            reals[i] = tensor->values ? tensor->values[i].real : tensor_real(tensor, i);
        reference.reals[input] = reals;
        reference.dims[input] = tensor->view.shape.dims;
    }
    const Tensor *first = reference.inputs[0];
    const int64_t *last = &first->view.shape.dims[first->view.shape.rank - 1];
    if (step->primitive == PRIMITIVE_CONVOLVE || step->primitive == PRIMITIVE_MATMUL) reference.looseness = looseness;
    reference.integral = !dtype_is_float(first->dtype);
    reference.epsilon = arithmetic_epsilon(first->dtype);
    reference.length = step->primitive == PRIMITIVE_SUPPRESS ? last[-1] * last[0] : last[0];
    reference.rows = first->count / reference.length;

    if (METHODS[step->primitive].at) compute_elements(&reference);
    if (METHODS[step->primitive].all) METHODS[step->primitive].all(&reference);
    for (int64_t row = 0; METHODS[step->primitive].row && row < reference.rows; row++)
        METHODS[step->primitive].row(&reference, row,
                                     reference.output + row * (reference.output_count / reference.rows));
    *faults = reference.faults;
    return reference.output;
}

Value *reference_results(Trial *trial, Looseness looseness, unsigned *faults) {
    for (const Step *link = trial->links; link < trial->links + trial->link_count; link++) {
        Tensor *between = &trial->tensors[link->output.buffer];
        between->values = step_results(trial, link, looseness, faults);
        for (int64_t i = 0; i < between->count; i++) {
            Value *value = &between->values[i];
            *value = reference_program(trial, link, i, *value);
            if (link->half_arithmetic || between->dtype == ANL_FLOAT16) value->error += 0x1p-11 * fabs(value->real);
        }
    }
    return step_results(trial, &trial->step, looseness, faults);
}
