// Resizing, padding and cropping. The result is rounded to 8 bits, as it was when the networks were trained.
#include "vision/canvas.h"

#include "base/error.h"
#include "base/shape.h"

#include <math.h>

Value build_canvas_input(Builder *builder) {
    return build_input(builder, ANL_FLOAT32, SHAPE(1, 3, ANL_UNKNOWN, ANL_UNKNOWN));
}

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
        Value term = NODE_WITH("Gather", ATTRIBUTES(INTEGER("axis", 2)), narrowed,
                               build_integers(builder, rows, (size_t)height));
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

static anl_status canvas_prepare(Canvas *canvas, const Placement *placement, Stage *network) {
    const anl_image *image = placement->image;
    anl_context *context = anl_model_context(network->model);
    anl_shape shape = SHAPE(1, 3, placement->height, placement->width);
    canvas->painted = (anl_image){0};
    if (!canvas->tensor || !shape_equal(anl_tensor_shape(canvas->tensor), &shape)) {
        anl_tensor_destroy(canvas->tensor);
        canvas->tensor = NULL;
        TRY(anl_tensor_create(context, ANL_FLOAT32, &shape, &canvas->tensor));
    }
    Builder builder = builder_create();
    Value painting = build_painting(&builder, canvas, placement);
    TRY(stage_build(&canvas->painter, context, ANL_PRECISION_FP32, &builder, &painting, 1));
    TRY(anl_session_bind_output(canvas->painter.session, 0, canvas->tensor));
    TRY(anl_session_bind_input(network->session, 0, canvas->tensor));
    canvas->painted = *image;
    return ANL_OK;
}

static anl_status canvas_paint(Canvas *canvas, const anl_image *image) {
    if (image->tensor) {
        TRY(anl_session_bind_input(canvas->painter.session, 0, image->tensor));
        return anl_session_run(canvas->painter.session);
    }
    anl_shape shape = image_shape(image);
    void *packed = NULL;
    if (image->stride != (size_t)image->width * image_pixel_bytes(image)) {
        packed = memory_allocate_aligned((size_t)shape_count(&shape) * anl_dtype_size(image->dtype));
        if (!packed) return FAIL_OUT_OF_MEMORY();
        for (int row = 0; row < shape.dims[0]; row++)
            image_copy_row(image, (Rectangle){0, 0, image->width, image->height}, row, packed);
    }
    anl_status status = stage_bind_memory(&canvas->painter, 0, image->dtype, shape, packed ? packed : image->pixels);
    if (status == ANL_OK) status = anl_session_run(canvas->painter.session);
    memory_free_aligned(packed);
    return status;
}

anl_status canvas_run(Canvas *canvas, const Placement *placement, Stage *network) {
    const anl_image *image = placement->image;
    if (!image_matches(&canvas->painted, image)) TRY(canvas_prepare(canvas, placement, network));
    TRY(canvas_paint(canvas, image));
    return stage_run_to_host(network);
}

void canvas_destroy(Canvas *canvas) {
    stage_destroy(&canvas->painter);
    anl_tensor_destroy(canvas->tensor);
}
