// Operators that read images between their pixels, at places that only a run can tell.
#include "compiler/lower/sliding.h"

typedef enum Interpolation { INTERPOLATE_LINEAR, INTERPOLATE_NEAREST, INTERPOLATE_CUBIC } Interpolation;
// What lies outside. A mirror is at the outer pixels' edges, or through their centres.
typedef enum Border { BORDER_ZEROS, BORDER_CLAMP, BORDER_MIRROR_EDGES, BORDER_MIRROR_CENTERS } Border;

// Each [batch, taps, points].
typedef struct Stencil {
    const Tensor *places, *weights;
} Stencil;

// Keys' kernel with a slope of -0.75, for distances up to 2.
static const Tensor *cubic_weight(Compiler *compiler, const Tensor *distance) {
    const Tensor *near = plus(compiler, scale_by(compiler, distance, 1.25), -2.25);
    near = plus(compiler, multiply(compiler, near, square(compiler, distance)), 1);
    const Tensor *far = scale_by(compiler, plus(compiler, distance, -1), -0.75);
    far = multiply(compiler, far, square(compiler, plus(compiler, distance, -2)));
    return emit_select(compiler, with_number(compiler, OP_LESS_EQUAL, distance, 1), near, far);
}

static const Tensor *mirrored(Compiler *compiler, const Tensor *place, double low, double high) {
    double period = 2 * (high - low);
    const Tensor *phase =
        with_number(compiler, OP_REMAINDER, emit_unary(compiler, OP_ABS, plus(compiler, place, -low)), period);
    return plus(compiler, minimum(compiler, phase, number_with(compiler, OP_SUBTRACT, period, phase)), low);
}

// For coordinates [batch, points], in pixels along an axis of this size.
static Stencil axis_stencil(Compiler *compiler, const Tensor *coordinate, int64_t size, Interpolation interpolation,
                            Border border) {
    double last = (double)size - 1;
    // Far from the image a float cannot tell a pixel from the next, and both would get the whole weight.
    if (border == BORDER_CLAMP) coordinate = clamp(compiler, coordinate, -2, last + 2);
    coordinate = insert_axis(compiler, coordinate, 1);
    const Tensor *place = emit_unary(compiler, OP_ROUND, coordinate);
    const Tensor *weight = filled(compiler, place->dtype, place->shape, 1);
    if (interpolation != INTERPOLATE_NEAREST) {
        bool cubic = interpolation == INTERPOLATE_CUBIC;
        const Tensor *offsets = plus(compiler, coordinates(compiler, cubic ? 4 : 2, 1, 3), cubic ? -1 : 0);
        place =
            add(compiler, emit_unary(compiler, OP_FLOOR, coordinate), emit_convert(compiler, offsets, place->dtype));
        const Tensor *distance = emit_unary(compiler, OP_ABS, subtract(compiler, coordinate, place));
        weight = cubic ? cubic_weight(compiler, distance) : number_with(compiler, OP_SUBTRACT, 1, distance);
    }
    if (border == BORDER_ZEROS) weight = keep_where(compiler, is_within(compiler, place, 0, last), weight, 0);
    if (border == BORDER_MIRROR_EDGES) place = mirrored(compiler, place, -0.5, last + 0.5);
    if (border == BORDER_MIRROR_CENTERS) place = mirrored(compiler, place, 0, last);
    return (Stencil){clamp(compiler, emit_convert(compiler, place, ANL_INT64), 0, last), weight};
}

// Every tap of the outer axes with every tap of the next, which has this size.
static Stencil cross_stencils(Compiler *compiler, Stencil outer, Stencil inner, int64_t size) {
    const Tensor *rows = insert_axis(compiler, scale_by(compiler, outer.places, (double)size), 2);
    const Tensor *places = add(compiler, rows, insert_axis(compiler, inner.places, 1));
    const Tensor *weights =
        multiply(compiler, insert_axis(compiler, outer.weights, 2), insert_axis(compiler, inner.weights, 1));
    return (Stencil){merge_axes(compiler, places, 1, 3), merge_axes(compiler, weights, 1, 3)};
}

// For points [batch, axes, points] in an image of this shape.
static Stencil stencil_at(Compiler *compiler, const Tensor *points, anl_shape image, Interpolation interpolation,
                          Border border) {
    Stencil stencil = axis_stencil(compiler, take(compiler, points, 1, 0), image.dims[0], interpolation, border);
    for (int axis = 1; axis < image.rank; axis++) {
        Stencil next = axis_stencil(compiler, take(compiler, points, 1, axis), image.dims[axis], interpolation, border);
        stencil = cross_stencils(compiler, stencil, next, image.dims[axis]);
    }
    return stencil;
}

// [batch, channels, ...] -> [batch, channels, points]: the weighted taps, combined.
static const Tensor *apply_stencil(Compiler *compiler, Combine combine, const Tensor *x, Stencil stencil) {
    const Tensor *pixels =
        replace_axes(compiler, x, 2, x->shape.rank, SHAPE(1, 1, count_between(&x->shape, 2, x->shape.rank)));
    const Tensor *taps = emit_gather(compiler, pixels, insert_axis(compiler, stencil.places, 1));
    const Tensor *weights = insert_axis(compiler, stencil.weights, 1);
    taps = multiply(compiler, emit_convert(compiler, taps, weights->dtype), weights);
    return take(compiler, reduce_over(compiler, combine, transpose_matrices(compiler, taps), 1u << 3), 3, 0);
}

// ---- GridSample and AffineGrid: -1 and 1 are the image's ends, and a point's coordinates come last axis first ----

void lower_grid_sample(const Call *call) {
    Compiler *compiler = call->compiler;
    const Tensor *x = input_of_rank(call, 0, 3, ANL_MAX_RANK);
    const Tensor *grid = input_of_rank(call, 1, x->shape.rank, x->shape.rank);
    require_float(compiler, grid);
    anl_shape image = spatial_shape(x);
    require_count(compiler, "grids", grid->shape.dims[0], x->shape.dims[0]);
    require_count(compiler, "coordinates of a point", last_size(grid), image.rank);
    Interpolation interpolation = attribute_choice(call, "mode", "linear|nearest|cubic|bilinear|nearest|bicubic") % 3;
    bool corners = attribute_flag(call, "align_corners", false);
    Border border = attribute_choice(call, "padding_mode", "zeros|border|reflection");
    if (border == BORDER_MIRROR_EDGES && corners) border = BORDER_MIRROR_CENTERS;

    double *spans = scratch(compiler, image.rank, sizeof *spans);
    for (int axis = 0; axis < image.rank; axis++) spans[axis] = (double)(image.dims[axis] - corners) / 2;
    const Tensor *points =
        reverse(compiler, transpose_matrices(compiler, merge_axes(compiler, grid, 1, 1 + image.rank)), 1);
    points = emit_convert(compiler, points, wide_float_type(x));
    points =
        multiply(compiler, plus(compiler, points, 1), real_table(compiler, points->dtype, SHAPE(image.rank, 1), spans));
    Stencil stencil = stencil_at(compiler, plus(compiler, points, corners ? 0 : -0.5), image, interpolation, border);
    const Tensor *samples = emit_convert(compiler, apply_stencil(compiler, COMBINE_SUM, x, stencil), x->dtype);
    call->outputs[0] = replace_axes(compiler, samples, 2, 3, dims_between(&grid->shape, 1, 1 + image.rank));
}

void lower_affine_grid(const Call *call) {
    Compiler *compiler = call->compiler;
    anl_shape size = checked_shape(compiler, input_integers(call, 1));
    int rank = (int)checked_range(compiler, "the length of size", size.rank, 4, 5) - 2;
    const Tensor *theta = optional_input_of_shape(call, 0, SHAPE(size.dims[0], rank, rank + 1));
    require_float(compiler, theta);
    theta = replace_axes(compiler, theta, 1, 1, rank == 2 ? SHAPE(1, 1) : SHAPE(1, 1, 1));
    bool corners = attribute_flag(call, "align_corners", false);
    const Tensor *grid = take(compiler, theta, -1, rank);
    for (int axis = 0; axis < rank; axis++) {
        int64_t count = size.dims[2 + axis];
        double *line = host_table(compiler, count, sizeof *line);
        double span = (double)(corners ? larger(count - 1, 1) : count);
        for (int64_t i = 0; i < count; i++) line[i] = (double)(2 * i + !corners) / span - 1;
        const Tensor *along =
            align_to_axis(compiler, real_table(compiler, theta->dtype, SHAPE(count), line), 1 + axis, rank + 2);
        grid = add(compiler, grid, multiply(compiler, along, take(compiler, theta, -1, rank - 1 - axis)));
    }
    call->outputs[0] = grid;
}

// ---- DeformConv: the shifted taps are sampled into columns, which the weights multiply ----

// Where each tap of each output reads, [batch * groups, axes, taps * outputs].
static const Tensor *deformed_points(const Call *call, const Sliding *sliding, int64_t groups, int64_t taps) {
    Compiler *compiler = call->compiler;
    anl_shape output = sliding_output_shape(compiler, sliding), kernel = spatial_shape(call->inputs[1]);
    int64_t batch = call->inputs[0]->shape.dims[0], channels = checked_product(compiler, groups * sliding->rank, taps);
    const Tensor *offsets = optional_input_of_shape(call, 2, join_shapes(compiler, SHAPE(batch, channels), output));
    offsets = emit_reshape(compiler, offsets, SHAPE(batch * groups, taps, sliding->rank, shape_count(&output)));
    const Tensor *regular[SPATIAL_RANK_LIMIT];
    for (int axis = 0; axis < sliding->rank; axis++) {
        const Tensor *reads = sliding_reads(compiler, sliding, axis);
        regular[axis] = emit_reshape(compiler, emit_broadcast(compiler, reads, join_shapes(compiler, kernel, output)),
                                     SHAPE(taps, shape_count(&output)));
    }
    offsets = emit_convert(compiler, offsets, wide_float_type(offsets));
    const Tensor *grid = emit_convert(compiler, stack(compiler, regular, sliding->rank, 0), offsets->dtype);
    return merge_axes(compiler, add(compiler, emit_move_axis(compiler, offsets, 2, 1), grid), 2, 4);
}

void lower_deform_conv(const Call *call) {
    Compiler *compiler = call->compiler;
    const Tensor *x = input_of_rank(call, 0, 3, 5), *weights = input_of_rank(call, 1, x->shape.rank, x->shape.rank);
    Sliding sliding = sliding_over(call, spatial_shape(x), spatial_shape(weights));
    anl_shape output = sliding_output_shape(compiler, &sliding);
    int64_t batch = x->shape.dims[0], taps = count_between(&weights->shape, 2, weights->shape.rank);
    int64_t groups = attribute_size(call, "group", 1), offset_groups = attribute_size(call, "offset_group", 1);
    const Tensor *images = merge_axes(compiler, split_axis(compiler, x, 1, offset_groups), 0, 2);

    const Tensor *points = deformed_points(call, &sliding, offset_groups, taps);
    Stencil stencil = stencil_at(compiler, points, spatial_shape(x), INTERPOLATE_LINEAR, BORDER_ZEROS);
    const Tensor *columns = emit_convert(compiler, apply_stencil(compiler, COMBINE_SUM, images, stencil), x->dtype);
    const Tensor *mask =
        optional_input_of_shape(call, 4, join_shapes(compiler, SHAPE(batch, offset_groups * taps), output));
    if (mask) {
        mask = emit_reshape(compiler, mask, SHAPE(batch * offset_groups, 1, last_size(columns)));
        columns = multiply(compiler, columns, mask);
    }

    int64_t depth = checked_product(compiler, x->shape.dims[1], taps);
    columns = emit_reshape(compiler, columns, SHAPE(batch, depth, shape_count(&output)));
    const Tensor *rows = split_axis(compiler, merge_axes(compiler, weights, 1, weights->shape.rank), 0, groups);
    const Tensor *result =
        merge_axes(compiler, emit_matmul(compiler, rows, split_axis(compiler, columns, 1, groups)), 1, 3);
    call->outputs[0] = add_channel_bias(call, replace_axes(compiler, result, 2, 3, output), 3);
}

// ---- RoiAlign: each bin of each region is a grid of bilinear samples ----

static bool averages_bins(const Call *call) {
    return attribute_choice(call, "mode", "avg|max") == 0;
}

// Whether a pixel's centre is half a pixel in, which became the default in opset 16.
static bool centers_pixels(const Call *call) {
    if (!has_attribute(call, "coordinate_transformation_mode")) return call->node->opset >= 16;
    return attribute_choice(call, "coordinate_transformation_mode", "half_pixel|output_half_pixel") == 0;
}

// The samples of the bins along one axis.
typedef struct Samples {
    const Tensor *places; // [regions, samples, bins], in pixels
    const Tensor *count;  // [regions, 1, 1]: of a region's own samples, after which its last is repeated
    const Tensor *is_own; // [regions, samples, 1]
} Samples;

// `start` and `bin` are [regions, 1, 1]. Without a sampling ratio, a bin has a sample for each pixel.
static Samples place_samples(const Call *call, const Tensor *start, const Tensor *bin, int64_t bins) {
    Compiler *compiler = call->compiler;
    int64_t most = attribute_integer(call, "sampling_ratio", 0);
    const Tensor *count = most > 0 ? filled(compiler, bin->dtype, bin->shape, (double)most) : ceiling(compiler, bin);
    if (most <= 0) {
        const Tensor *largest = emit_reduce(compiler, COMBINE_MAX, flatten(compiler, count));
        most = larger(known_integers(compiler, emit_convert(compiler, largest, ANL_INT64))[0], 1);
    }
    const Tensor *sample = coordinates(compiler, checked_rounds(compiler, "samples in a bin", most), 1, 3);
    sample = emit_convert(compiler, sample, bin->dtype);
    Samples samples = {.count = with_number(compiler, OP_MAX, count, 1), .is_own = less(compiler, sample, count)};
    sample = minimum(compiler, sample, plus(compiler, samples.count, -1));
    const Tensor *within = divide(compiler, plus(compiler, sample, 0.5), samples.count);
    const Tensor *steps = add(compiler, emit_convert(compiler, emit_iota(compiler, bins), bin->dtype), within);
    samples.places = add(compiler, start, multiply(compiler, steps, bin));
    return samples;
}

// [regions, taps, bins], with the taps of all a bin's samples. `axis` is 0 for rows and 1 for columns.
static Stencil region_stencil(const Call *call, const Tensor *corners, int axis) {
    Compiler *compiler = call->compiler;
    int64_t size = call->inputs[0]->shape.dims[2 + axis];
    int64_t bins = attribute_size(call, axis == 0 ? "output_height" : "output_width", 1);
    const Tensor *start = take(compiler, corners, 3, 1 - axis);
    const Tensor *length = subtract(compiler, take(compiler, corners, 3, 3 - axis), start);
    if (centers_pixels(call))
        start = plus(compiler, start, -0.5);
    else
        length = with_number(compiler, OP_MAX, length, 1);
    Samples samples = place_samples(call, start, with_number(compiler, OP_DIVIDE, length, (double)bins), bins);

    // A sample more than a pixel outside counts as zero.
    const Tensor *shares = emit_convert(compiler, is_within(compiler, samples.places, -1, (double)size), start->dtype);
    if (averages_bins(call)) shares = keep_where(compiler, samples.is_own, divide(compiler, shares, samples.count), 0);
    const Tensor *points = merge_axes(compiler, clamp(compiler, samples.places, 0, (double)size - 1), 1, 3);
    Stencil stencil = axis_stencil(compiler, points, size, INTERPOLATE_LINEAR, BORDER_CLAMP);
    stencil.weights = multiply(compiler, stencil.weights, insert_axis(compiler, merge_axes(compiler, shares, 1, 3), 1));
    anl_shape shape = SHAPE(shares->shape.dims[0], 2 * shares->shape.dims[1], bins);
    return (Stencil){emit_reshape(compiler, stencil.places, shape), emit_reshape(compiler, stencil.weights, shape)};
}

// From [regions, taps, bins] to [1, taps, points], where the points are those of an output [regions, rows, columns].
static const Tensor *spread_bins(Compiler *compiler, const Tensor *x, int axis, anl_shape output) {
    x = insert_axis(compiler, emit_move_axis(compiler, x, 1, 0), 3 - axis);
    x = emit_broadcast(compiler, x, join_shapes(compiler, SHAPE(1, x->shape.dims[0]), output));
    return merge_axes(compiler, x, 2, 5);
}

void lower_roi_align(const Call *call) {
    Compiler *compiler = call->compiler;
    const Tensor *x = input_of_rank(call, 0, 4, 4), *images = input_of_rank(call, 2, 1, 1);
    require_float(compiler, x);
    int64_t regions = last_size(images);
    const Tensor *corners =
        replace_axes(compiler, optional_input_of_shape(call, 1, SHAPE(regions, 4)), 1, 1, SHAPE(1, 1));
    corners = emit_convert(compiler, corners, wide_float_type(x));
    corners = scale_by(compiler, corners, attribute_real(call, "spatial_scale", 1));
    Stencil axes[2] = {region_stencil(call, corners, 0), region_stencil(call, corners, 1)};

    // The images lie one above the other. A gather vouches for their indices.
    const Tensor *stacked = insert_axis(compiler, emit_move_axis(compiler, x, 0, 1), 0);
    const Tensor *tops = scale_by(compiler, emit_iota(compiler, x->shape.dims[0]), (double)x->shape.dims[2]);
    axes[0].places = add(compiler, axes[0].places, align_to_axis(compiler, emit_gather(compiler, tops, images), 0, 3));
    anl_shape output = SHAPE(regions, last_size(axes[0].places), last_size(axes[1].places));
    for (int axis = 0; axis < 2; axis++) {
        axes[axis].places = spread_bins(compiler, axes[axis].places, axis, output);
        axes[axis].weights = spread_bins(compiler, axes[axis].weights, axis, output);
    }
    Stencil stencil = cross_stencils(compiler, axes[0], axes[1], last_size(x));
    const Tensor *bins = apply_stencil(compiler, averages_bins(call) ? COMBINE_SUM : COMBINE_MAX, stacked, stencil);
    bins = replace_axes(compiler, take(compiler, bins, 0, 0), 1, 2, output);
    call->outputs[0] = emit_convert(compiler, emit_move_axis(compiler, bins, 0, 1), x->dtype);
}
