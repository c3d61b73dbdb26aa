// Resizing, padding and cropping. The result is rounded to 8 bits, as it was when the networks were trained.
#include "vision/canvas.h"

#include "base/error.h"
#include "base/shape.h"

#include <math.h>

// Between its two passes, OpenCV holds this many steps a level.
enum { OPENCV_STEPS = 128 };

// The second pass of OpenCV's 8-bit bilinear resize, which detectors are scored with. It has 11-bit weights, and cuts
// each of the two rows' terms to a quarter of a level; rounding only once would move some boxes by several pixels.
static Value build_opencv_rows(Builder *builder, Value narrowed, int from_height, int height) {
    enum { WEIGHT_STEPS = 2048 };
    Value quarters[2];
    int64_t *rows = builder_allocate(builder, (size_t)height, sizeof *rows);
    float *weights = builder_allocate(builder, (size_t)height, sizeof *weights);
    for (int below = 0; below < 2; below++) {
        for (int y = 0; rows && weights && y < height; y++) {
            float position = (float)((y + 0.5) * from_height / height - 0.5), share = position - floorf(position);
            rows[y] = smaller(larger((int64_t)floorf(position) + below, 0), from_height - 1);
            weights[y] = rintf((below ? share : 1 - share) * WEIGHT_STEPS) / WEIGHT_STEPS * 4 / OPENCV_STEPS;
        }
        Value term = build_gather(builder, narrowed, 2, build_integers(builder, rows, (size_t)height));
        quarters[below] =
            NODE("Floor", NODE("Mul", term, build_constant(builder, ANL_FLOAT32, SHAPE(height, 1), weights)));
    }
    return build_linear(builder, NODE("Add", quarters[0], quarters[1]), 0.25f, 0);
}

static Value build_rounded(Builder *builder, Value levels) {
    return NODE("Floor", build_linear(builder, levels, 1, 0.5f));
}

// Across and then down, with the roundings of OpenCV for a plain filter and of Pillow for an antialiased one.
static Value build_resized(Builder *builder, Value levels, Filter filter, const anl_image *image, const Rectangle *to) {
    if (to->width == image->width && to->height == image->height) return levels;
    // Kernels work on several channels at once, and there are only three, so the rows stand in for them.
    Value rows = NODE("Reshape", levels, INTEGERS(3, image->height, 1, image->width));
    rows = build_resize(builder, rows, filter, SHAPE(3, image->height, 1, to->width));
    // The small offset keeps a whole number of steps from falling to the one below.
    rows = filter == FILTER_BILINEAR ? NODE("Floor", build_linear(builder, rows, OPENCV_STEPS, 0.01f))
                                     : build_rounded(builder, rows);
    rows = NODE("Reshape", rows, INTEGERS(1, 3, image->height, to->width));
    if (filter == FILTER_BILINEAR) return build_opencv_rows(builder, rows, image->height, to->height);
    return build_resize(builder, rows, filter, SHAPE(1, 3, to->height, to->width));
}

static Value build_painting(Builder *builder, const Canvas *canvas, const Placement *place) {
    const anl_image *image = place->image;
    const Rectangle *picture = &place->picture;
    Value rgb = build_linear(builder, build_planes(builder, image).rgb, 255 / image_white(image), 0);
    rgb = build_rounded(builder, build_resized(builder, rgb, canvas->filter, image, picture));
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
