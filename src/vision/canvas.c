// Resizing, padding and cropping. The result is rounded to 8 bits, as it was when the networks were trained.
#include "vision/canvas.h"

#include "base/error.h"
#include "base/shape.h"

#include <math.h>

// What a bilinear resize reads along one axis: for each of the result's positions the one before it, and then for each
// the one after it. The weights are in the same order, and are whole numbers of steps as OpenCV has them.
enum { WEIGHT_STEPS = 2048 };
typedef struct Taps {
    Positions positions;
    float *weights;
} Taps;

static Taps taps_compute(Builder *builder, int from, int to) {
    Taps taps = {{builder_allocate(builder, 2 * (size_t)to, sizeof(int64_t)), 2 * to},
                 builder_allocate(builder, 2 * (size_t)to, sizeof(float))};
    for (int index = 0; builder->status == ANL_OK && index < 2 * to; index++) {
        bool is_after = index >= to;
        float position = (float)((index % to + 0.5) * from / to - 0.5), share = position - floorf(position);
        taps.positions.items[index] = smaller(larger((int64_t)floorf(position) + is_after, 0), from - 1);
        taps.weights[index] = rintf((is_after ? share : 1 - share) * WEIGHT_STEPS);
    }
    return taps;
}

// Lists the positions that have any weight, in order, and makes the taps refer to that list.
static Positions taps_condense(Builder *builder, Taps *taps) {
    int half = taps->positions.count / 2;
    Positions used = {builder_allocate(builder, 2 * (size_t)half, sizeof(int64_t))};
    for (int step = 0; builder->status == ANL_OK && step < 2 * half; step++) {
        int index = step / 2 + step % 2 * half, place = used.count;
        int64_t *position = &taps->positions.items[index];
        while (place > 0 && used.items[place - 1] >= *position) place--;
        if (place == used.count && taps->weights[index] != 0) used.items[used.count++] = *position;
        *position = larger(smaller(place, used.count - 1), 0);
    }
    return used;
}

static Value build_levels(Builder *builder, const anl_image *image, Value pixels, Positions rows, Positions columns) {
    return build_linear(builder, build_planes(builder, image, pixels, rows, columns).rgb, 255 / image_white(image), 0);
}

static Value build_rounded(Builder *builder, Value levels) {
    return NODE("Floor", build_linear(builder, levels, 1, 0.5f));
}

// OpenCV's 8-bit bilinear resize, which detectors are scored with, in its own arithmetic. Its first pass keeps 128
// steps a level, and its second cuts each row's term to a quarter of a level. Rounding only once would move some boxes
// by several pixels.
static Value build_opencv_resize(Builder *builder, const anl_image *image, int width, int height) {
    Taps across = taps_compute(builder, image->width, width), down = taps_compute(builder, image->height, height);
    Positions rows = taps_condense(builder, &down);
    if (builder->status != ANL_OK) return "";
    Value pixels = build_pixel_input(builder, image), terms[2];
    for (int side = 0; side < 2; side++) {
        Value levels =
            build_levels(builder, image, pixels, rows, (Positions){across.positions.items + side * width, width});
        terms[side] =
            NODE("Mul", levels, build_constant(builder, ANL_FLOAT32, SHAPE(width), across.weights + side * width));
    }
    Value steps = NODE("Floor", build_linear(builder, NODE("Add", terms[0], terms[1]), 128.0f / WEIGHT_STEPS, 0));
    for (int side = 0; side < 2; side++) {
        Value row = build_gather(builder, steps, 2,
                                 build_integers(builder, down.positions.items + side * height, (size_t)height));
        Value weights = build_constant(builder, ANL_FLOAT32, SHAPE(height, 1), down.weights + side * height);
        terms[side] = NODE("Floor", NODE("Mul", row, build_linear(builder, weights, 4.0f / 128 / WEIGHT_STEPS, 0)));
    }
    return build_linear(builder, NODE("Add", terms[0], terms[1]), 0.25f, 0);
}

// Across and then down, with the roundings of OpenCV for a plain filter and of Pillow for an antialiased one.
static Value build_resized(Builder *builder, Filter filter, const anl_image *image, int width, int height) {
    bool is_unchanged = width == image->width && height == image->height;
    if (filter == FILTER_BILINEAR && !is_unchanged) return build_opencv_resize(builder, image, width, height);
    Value levels = build_levels(builder, image, build_pixel_input(builder, image), ALL_POSITIONS, ALL_POSITIONS);
    if (is_unchanged) return levels;
    // Kernels work on several channels at once, and there are only three, so the rows stand in for them.
    Value rows = NODE("Reshape", levels, INTEGERS(3, image->height, 1, image->width));
    rows = build_rounded(builder, build_resize(builder, rows, filter, SHAPE(3, image->height, 1, width)));
    return build_resize(builder, NODE("Reshape", rows, INTEGERS(1, 3, image->height, width)), filter,
                        SHAPE(1, 3, height, width));
}

static Value build_painting(Builder *builder, const Canvas *canvas, const Placement *place) {
    const Rectangle *picture = &place->picture;
    Value rgb =
        build_rounded(builder, build_resized(builder, canvas->filter, place->image, picture->width, picture->height));
    rgb = build_linear(builder, build_clip(builder, rgb, 0, 255), 1.0f / 255, 0);
    Value margins = INTEGERS(0, 0, picture->top, picture->left, 0, 0, place->height - picture->top - picture->height,
                             place->width - picture->left - picture->width);
    return NODE("Pad", rgb, margins, SCALAR(canvas->background / 255.0f));
}

// Without a placement, the graph takes the canvas as its input.
static anl_status build_network_stage(Canvas *canvas, anl_context *context, const Placement *placement) {
    Builder builder = builder_create();
    Value outputs[STAGE_OUTPUT_LIMIT];
    Value rgb = placement ? build_painting(&builder, canvas, placement)
                          : build_input(&builder, ANL_FLOAT32, SHAPE(1, 3, ANL_UNKNOWN, ANL_UNKNOWN));
    size_t count = canvas->build(&builder, canvas->job, rgb, outputs);
    return stage_build(&canvas->network, context, canvas->precision, &builder, outputs, count);
}

anl_status canvas_initialize(Canvas *canvas, anl_context *context) {
    canvas->painted = (anl_image){0};
    canvas->is_split |= anl_context_device(context)->kind == ANL_DEVICE_CPU;
    return build_network_stage(canvas, context, NULL);
}

anl_status canvas_rebuild(Canvas *canvas) {
    return canvas_initialize(canvas, anl_model_context(canvas->network.model));
}

void canvas_destroy(Canvas *canvas) {
    stage_destroy(&canvas->network);
    stage_destroy(&canvas->painter);
    anl_tensor_destroy(canvas->tensor);
}

static anl_status prepare_painter(Canvas *canvas, const Placement *placement) {
    anl_context *context = anl_model_context(canvas->network.model);
    anl_shape shape = SHAPE(1, 3, placement->height, placement->width);
    if (!canvas->tensor || !shape_equal(anl_tensor_shape(canvas->tensor), &shape)) {
        anl_tensor_destroy(canvas->tensor);
        canvas->tensor = NULL;
        TRY(anl_tensor_create(context, ANL_FLOAT32, &shape, &canvas->tensor));
    }
    Builder builder = builder_create();
    Value painting = build_painting(&builder, canvas, placement);
    TRY(stage_build(&canvas->painter, context, ANL_PRECISION_FP32, &builder, &painting, 1));
    TRY(anl_session_bind_output(canvas->painter.session, 0, canvas->tensor));
    return anl_session_bind_input(canvas->network.session, 0, canvas->tensor);
}

static anl_status canvas_prepare(Canvas *canvas, const Placement *placement) {
    if (canvas->painted.width && !canvas->is_split) {
        TRY(canvas_rebuild(canvas));
        canvas->is_split = true;
    }
    canvas->painted = (anl_image){0};
    TRY(canvas->is_split ? prepare_painter(canvas, placement)
                         : build_network_stage(canvas, anl_model_context(canvas->network.model), placement));
    canvas->painted = *placement->image;
    return ANL_OK;
}

anl_status canvas_run(Canvas *canvas, const Placement *placement, size_t output_count) {
    if (!image_matches(&canvas->painted, placement->image)) TRY(canvas_prepare(canvas, placement));
    TRY(stage_bind_image(canvas->is_split ? &canvas->painter : &canvas->network, 0, placement->image));
    if (canvas->is_split) TRY(anl_session_run(canvas->painter.session));
    return stage_run_to_host(&canvas->network, output_count);
}
