// Resize and Upsample: each axis becomes a table of taps, or a view where that will do.
#include "compiler/lower/arrange.h"

#include <math.h>

// In the order of the attributes' choices.
typedef enum Filter { FILTER_NEAREST, FILTER_LINEAR, FILTER_CUBIC, FILTER_BILINEAR } Filter;
typedef enum Mapping {
    HALF_PIXEL,
    HALF_PIXEL_SYMMETRIC,
    PYTORCH_HALF_PIXEL,
    ALIGN_CORNERS,
    ASYMMETRIC,
    TF_HALF_PIXEL,
    TF_CROP
} Mapping;
typedef enum Rounding { PREFER_FLOOR, PREFER_CEIL, ROUND_FLOOR, ROUND_CEIL, ROUND_BY_SCALE } Rounding;
typedef enum AspectPolicy { ASPECT_STRETCH, ASPECT_NOT_LARGER, ASPECT_NOT_SMALLER } AspectPolicy;

typedef struct Method {
    Filter filter;
    Mapping mapping;
    Rounding rounding;
    double cubic_slope;
    bool antialias, exclude_outside, tensorflow_rounding;
} Method;

typedef struct ResizeAxis {
    int64_t input, output;
    double scale, length; // the length is the output's size before it is rounded
    double from, to;      // the region to crop, in 0 to 1
} ResizeAxis;

static Method method_of(const Call *call) {
    Filter filter = attribute_choice(call, "mode", "nearest|linear|cubic|bilinear");
    Method method = {filter == FILTER_BILINEAR ? FILTER_LINEAR : filter, ASYMMETRIC, ROUND_BY_SCALE};
    if (operator_of(call) == OPERATOR_Upsample || call->node->opset < 11) return method;
    method.mapping = attribute_choice(call, "coordinate_transformation_mode",
                                      "half_pixel|half_pixel_symmetric|pytorch_half_pixel|align_corners|asymmetric|"
                                      "tf_half_pixel_for_nn|tf_crop_and_resize");
    method.rounding = attribute_choice(call, "nearest_mode", "round_prefer_floor|round_prefer_ceil|floor|ceil");
    method.cubic_slope = attribute_real(call, "cubic_coeff_a", -0.75);
    method.antialias = attribute_flag(call, "antialias", false);
    method.exclude_outside = attribute_flag(call, "exclude_outside", false);
    method.tensorflow_rounding = attribute_flag(call, "tensorflow_rounding", false);
    return method;
}

static void set_scale(Compiler *compiler, ResizeAxis *axis, double scale, double rounding) {
    axis->scale = scale;
    axis->length = scale * (double)axis->input;
    if (!(scale > 0 && axis->length <= INT32_MAX)) reject(compiler, "a scale of %g is not possible", scale);
    // In FLOAT32, as exporters reckon: 0.7 of 10 is 7, though the float nearest 0.7 is a little less.
    if (scale != 1) axis->output = (int64_t)((float)axis->length + rounding);
}

static void set_sizes(const Call *call, ResizeAxis *axes, Axes listed, Integers sizes) {
    Compiler *compiler = call->compiler;
    require_count(compiler, "sizes", sizes.count, listed.count);
    AspectPolicy policy = attribute_choice(call, "keep_aspect_ratio_policy", "stretch|not_larger|not_smaller");
    double common = policy == ASPECT_NOT_LARGER ? INFINITY : 0;
    for (int i = 0; i < listed.count; i++) {
        ResizeAxis *axis = &axes[listed.items[i]];
        axis->output = checked_range(compiler, "a size", sizes.items[i], 0, axis->input > 0 ? INT32_MAX : 0);
        axis->length = (double)axis->output;
        axis->scale = axis->input > 0 ? axis->length / (double)axis->input : 1;
        common = policy == ASPECT_NOT_LARGER ? fmin(common, axis->scale) : fmax(common, axis->scale);
    }
    for (int i = 0; i < listed.count && policy != ASPECT_STRETCH; i++) {
        ResizeAxis *axis = &axes[listed.items[i]];
        axis->output = axis->input;
        set_scale(compiler, axis, common, 0.5);
    }
}

static Reals scales_of(const Call *call) {
    if (has_attribute(call, "scales")) return attribute_reals(call, "scales");
    if (!has_attribute(call, "height_scale"))
        return input_reals(call, operator_of(call) == OPERATOR_Upsample || call->node->opset < 11 ? 1 : 2);
    double *scales = scratch(call->compiler, 4, sizeof *scales);
    scales[0] = scales[1] = 1;
    scales[2] = attribute_real(call, "height_scale", 1);
    scales[3] = attribute_real(call, "width_scale", 1);
    return (Reals){4, scales};
}

static void read_axes(const Call *call, Mapping mapping, ResizeAxis *axes) {
    Compiler *compiler = call->compiler;
    const anl_shape *shape = &call->inputs[0]->shape;
    for (int i = 0; i < shape->rank; i++) {
        int64_t size = checked_range(compiler, "a dimension", shape->dims[i], 0, INT32_MAX);
        axes[i] = (ResizeAxis){.input = size, .output = size, .scale = 1, .length = (double)size, .to = 1};
    }
    Axes listed = checked_axes_or_all(compiler, attribute_integers(call, "axes"), shape->rank);
    Reals region = mapping == TF_CROP ? input_reals(call, 1) : (Reals){0};
    if (region.count > 0) require_count(compiler, "entries of roi", region.count, 2 * listed.count);
    for (int i = 0; i < region.count / 2; i++) {
        axes[listed.items[i]].from = region.items[i];
        axes[listed.items[i]].to = region.items[listed.count + i];
    }
    Integers sizes = input_integers(call, 3);
    if (sizes.count > 0) {
        set_sizes(call, axes, listed, sizes);
        return;
    }
    Reals scales = scales_of(call);
    require_count(compiler, "scales", scales.count, listed.count);
    for (int i = 0; i < scales.count; i++) set_scale(compiler, &axes[listed.items[i]], scales.items[i], 0);
}

// Where in the input an output lies.
static double source_of(Mapping mapping, const ResizeAxis *axis, int64_t index) {
    double at = (double)index, input = (double)axis->input, last = input - 1;
    // Divisions are in FLOAT32, so that the ties of nearest fall as they do in ONNX Runtime.
    float scale = (float)axis->scale;
    double centered = (float)(at + 0.5) / scale - 0.5;
    switch (mapping) {
    case HALF_PIXEL: return centered;
    case HALF_PIXEL_SYMMETRIC: return centered + input / 2 * (1 - (double)axis->output / axis->length);
    case PYTORCH_HALF_PIXEL: return axis->output > 1 ? centered : 0;
    case ALIGN_CORNERS: return axis->output > 1 ? at * last / (axis->length - 1) : 0;
    case ASYMMETRIC: return (float)at / scale;
    case TF_HALF_PIXEL: return centered + 0.5;
    default:
        if (axis->output == 1) return (axis->from + axis->to) / 2 * last;
        return axis->from * last + at * (axis->to - axis->from) * last / (axis->length - 1);
    }
}

// TensorFlow reckons positions in FLOAT32, and takes the cubic's weights from a table of 1,024 steps.
static double tensorflow_source_of(const Method *method, const ResizeAxis *axis, int64_t index) {
    int64_t ends = method->mapping == ALIGN_CORNERS && axis->output > 1;
    float step = (float)(axis->input - ends) / (float)(axis->output - ends);
    float shift = method->mapping == HALF_PIXEL ? 0.5f : 0;
    double source = (double)(((float)index + shift) * step) - shift;
    return method->filter == FILTER_CUBIC ? rint(source * 1024) / 1024 : source;
}

static double nearest_to(Rounding rounding, double source, double scale) {
    switch (rounding) {
    case PREFER_FLOOR: return ceil(source - 0.5);
    case PREFER_CEIL: return floor(source + 0.5);
    case ROUND_FLOOR: return floor(source);
    case ROUND_CEIL: return ceil(source);
    default: return scale < 1 ? ceil(source) : floor(source);
    }
}

static double filter_weight(const Method *method, double distance) {
    double slope = method->cubic_slope;
    if (method->filter == FILTER_LINEAR) return fmax(1 - distance, 0);
    if (distance <= 1) return ((slope + 2) * distance - (slope + 3)) * distance * distance + 1;
    return distance < 2 ? ((distance - 5) * distance + 8) * distance * slope - 4 * slope : 0;
}

// A NaN, which a hostile region can cause, gives 0.
static int32_t clamped_index(const ResizeAxis *axis, double index) {
    return (int32_t)fmin(fmax(index, 0), (double)axis->input - 1);
}

static ResampleAxis make_table(Compiler *compiler, const Method *method, const ResizeAxis *axis) {
    // To antialias, the filter is stretched over as many inputs as one output stands for.
    double squeeze = method->antialias ? fmin(axis->scale, 1) : 1;
    double reach = ceil((method->filter == FILTER_CUBIC ? 2 : 1) / squeeze);
    int64_t taps = method->filter == FILTER_NEAREST ? 1 : 2 * (int64_t)reach;
    int64_t count = checked_product(compiler, axis->output, taps);
    int32_t *indices = host_table(compiler, count, sizeof *indices);
    double *weights = host_table(compiler, count, sizeof *weights);
    for (int64_t i = 0; i < axis->output; i++) {
        double total = 0;
        double source =
            method->tensorflow_rounding ? tensorflow_source_of(method, axis, i) : source_of(method->mapping, axis, i);
        double first = taps == 1 ? nearest_to(method->rounding, source, axis->scale) : floor(source) - reach + 1;
        for (int64_t tap = 0; tap < taps; tap++) {
            double index = first + (double)tap;
            double weight = taps == 1 ? 1 : filter_weight(method, fabs(index - source) * squeeze);
            indices[i * taps + tap] = clamped_index(axis, index);
            if (taps > 1 && method->exclude_outside && indices[i * taps + tap] != index) weight = 0;
            total += weights[i * taps + tap] = weight;
        }
        for (int64_t tap = 0; tap < taps && total != 0; tap++) weights[i * taps + tap] /= total;
    }
    return (ResampleAxis){axis->output, taps, indices, weights};
}

static ResampleAxis identity_table(Compiler *compiler, int64_t size) {
    ResizeAxis axis = {.input = size, .output = size, .scale = 1, .length = (double)size};
    return make_table(compiler, &(Method){FILTER_NEAREST, ASYMMETRIC, PREFER_FLOOR}, &axis);
}

// How many times the table repeats each input, or 0 if it does anything else.
static int64_t repetition_of(const ResampleAxis *table, int64_t input) {
    if (table->taps != 1 || table->size % input != 0) return 0;
    int64_t factor = table->size / input;
    for (int64_t i = 0; i < table->size; i++)
        if (table->indices[i] != i / factor) return 0;
    return factor;
}

// Resamples the axis and the one after it.
static const Tensor *resample_pair(Compiler *compiler, const Tensor *x, int axis, const ResampleAxis *rows,
                                   const ResampleAxis *columns) {
    int rank = x->shape.rank;
    const Tensor *planes = emit_move_axis(compiler, emit_move_axis(compiler, x, axis + 1, -1), axis, -2);
    anl_shape leading = dims_between(&planes->shape, 0, rank - 2);
    if (rank != 4) planes = replace_axes(compiler, planes, 0, rank - 2, SHAPE(1, shape_count(&leading)));
    planes = replace_axes(compiler, emit_resample(compiler, planes, rows, columns), 0, 2, leading);
    return emit_move_axis(compiler, emit_move_axis(compiler, planes, -2, axis), -1, axis + 1);
}

// A table with no taps leaves its axis alone.
static const Tensor *apply_tables(Compiler *compiler, const Tensor *x, const ResampleAxis *tables) {
    if (x->shape.rank == 1) {
        const Tensor *row = apply_tables(compiler, insert_axis(compiler, x, 0), (ResampleAxis[]){{0}, tables[0]});
        return flatten(compiler, row);
    }
    for (int last = x->shape.rank; last-- > 0;) {
        if (tables[last].taps == 0) continue;
        // An axis on its own goes with a neighbour that stays as it is, and never with the channels.
        bool as_rows = last == 0 || (last == x->shape.rank - 2 && tables[last - 1].taps == 0);
        int first = as_rows ? last : last - 1;
        ResampleAxis rows = tables[first].taps > 0 ? tables[first] : identity_table(compiler, x->shape.dims[first]);
        ResampleAxis columns = as_rows ? identity_table(compiler, x->shape.dims[last + 1]) : tables[last];
        x = resample_pair(compiler, x, first, &rows, &columns);
        last = first;
    }
    return x;
}

static const Tensor *pick_nearest(Compiler *compiler, const Tensor *x, const ResampleAxis *tables) {
    int64_t factors[ANL_MAX_RANK];
    bool repeats = true;
    for (int i = 0; i < x->shape.rank; i++) {
        factors[i] = tables[i].taps > 0 ? repetition_of(&tables[i], x->shape.dims[i]) : 1;
        repeats = repeats && factors[i] > 0;
    }
    if (repeats) return repeat(compiler, x, factors, REPEAT_EACH);
    if (dtype_is_float(x->dtype)) return apply_tables(compiler, x, tables);
    for (int i = 0; i < x->shape.rank; i++) {
        if (tables[i].taps == 0) continue;
        const Tensor *indices = emit_constant(compiler, ANL_INT32, SHAPE(tables[i].size), tables[i].indices);
        x = gather_slices(compiler, x, indices, i);
    }
    return x;
}

static const Tensor *interpolate(Compiler *compiler, const Tensor *x, const ResampleAxis *tables) {
    const Tensor *mixed = apply_tables(compiler, as_float(compiler, x), tables);
    return dtype_is_float(x->dtype) ? mixed : clamp_to_type(compiler, emit_unary(compiler, OP_ROUND, mixed), x->dtype);
}

// A crop may reach outside the input, where it gives the extrapolation value.
static const Tensor *extrapolate(const Call *call, const Tensor *resized, const ResizeAxis *axis, int index) {
    Compiler *compiler = call->compiler;
    bool *inside = host_table(compiler, axis->output, sizeof *inside), all_inside = true;
    for (int64_t i = 0; i < axis->output; i++) {
        double source = source_of(TF_CROP, axis, i);
        inside[i] = source >= 0 && source <= (double)axis->input - 1;
        all_inside = all_inside && inside[i];
    }
    if (all_inside) return resized;
    const Tensor *mask = emit_constant(compiler, ANL_BOOL, SHAPE(axis->output), inside);
    mask = align_to_axis(compiler, mask, index, resized->shape.rank);
    return keep_where(compiler, mask, resized, attribute_real(call, "extrapolation_value", 0));
}

void lower_resize(const Call *call) {
    Compiler *compiler = call->compiler;
    const Tensor *x = input_of_rank(call, 0, 1, ANL_MAX_RANK);
    Method method = method_of(call);
    ResizeAxis axes[ANL_MAX_RANK] = {0};
    read_axes(call, method.mapping, axes);
    anl_shape shape = x->shape;
    for (int i = 0; i < shape.rank; i++) shape.dims[i] = axes[i].output;
    shape = checked_shape(compiler, (Integers){shape.rank, shape.dims});
    if (shape_count(&shape) == 0) {
        call->outputs[0] = filled(compiler, x->dtype, shape, 0);
        return;
    }

    ResampleAxis tables[ANL_MAX_RANK] = {0};
    for (int i = 0; i < shape.rank; i++)
        if (axes[i].scale != 1 || axes[i].from != 0 || axes[i].to != 1)
            tables[i] = make_table(compiler, &method, &axes[i]);
    x = method.filter == FILTER_NEAREST ? pick_nearest(compiler, x, tables) : interpolate(compiler, x, tables);
    for (int i = 0; i < shape.rank && method.mapping == TF_CROP; i++) x = extrapolate(call, x, &axes[i], i);
    call->outputs[0] = x;
}
