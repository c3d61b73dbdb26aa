// Resizing, padding and cropping. The result is rounded to 8 bits, as it was when the networks were trained.
#include "vision/canvas.h"

#include "base/error.h"
#include "base/shape.h"

Value build_canvas_input(Builder *builder) {
    Value canvas = build_input(builder, ANL_UINT8, SHAPE(1, 3, ANL_UNKNOWN, ANL_UNKNOWN));
    return build_linear(builder, build_cast(builder, canvas, ANL_FLOAT32), 1.0f / 255, 0);
}

static Value build_painting(Builder *builder, const Canvas *canvas, const anl_image *image, const Placement *place) {
    const Rectangle *picture = &place->picture;
    Value rgb = build_planes(builder, image).rgb;
    if (picture->width != image->width || picture->height != image->height)
        rgb = build_resize(builder, rgb, canvas->filter, SHAPE(1, 3, picture->height, picture->width));
    Value margins = INTEGERS(0, 0, picture->top, picture->left, 0, 0, place->height - picture->top - picture->height,
                             place->width - picture->left - picture->width);
    return NODE("Pad", build_samples(builder, rgb, image_white(image), ANL_UINT8), margins,
                build_constant(builder, ANL_UINT8, (anl_shape){0}, &canvas->background));
}

static anl_status canvas_prepare(Canvas *canvas, const anl_image *image, const Placement *placement, Stage *network) {
    anl_context *context = anl_model_context(network->model);
    anl_shape shape = SHAPE(1, 3, placement->height, placement->width);
    canvas->painted = (anl_image){0};
    if (!canvas->tensor || !shape_equal(anl_tensor_shape(canvas->tensor), &shape)) {
        anl_tensor_destroy(canvas->tensor);
        canvas->tensor = NULL;
        TRY(anl_tensor_create(context, ANL_UINT8, &shape, &canvas->tensor));
    }
    Builder builder = builder_create();
    Value painting = build_painting(&builder, canvas, image, placement);
    TRY(stage_build(&canvas->painter, context, ANL_PRECISION_FP32, &builder, &painting, 1));
    TRY(anl_session_bind_output(canvas->painter.session, 0, canvas->tensor));
    TRY(anl_session_bind_input(network->session, 0, canvas->tensor));
    canvas->painted = *image;
    return ANL_OK;
}

static anl_status canvas_paint(Canvas *canvas, const anl_image *image) {
    anl_shape shape = image_shape(image);
    void *packed = NULL;
    if (image->stride != (size_t)image->width * image_pixel_bytes(image)) {
        packed = memory_allocate_aligned((size_t)shape_count(&shape) * anl_dtype_size(image->dtype));
        if (!packed) return FAIL_OUT_OF_MEMORY();
        image_copy_part(image, (Rectangle){0, 0, image->width, image->height}, packed);
    }
    anl_status status = stage_bind_memory(&canvas->painter, 0, image->dtype, shape, packed ? packed : image->pixels);
    if (status == ANL_OK) status = anl_session_run(canvas->painter.session);
    memory_free_aligned(packed);
    return status;
}

anl_status canvas_run(Canvas *canvas, const anl_image *image, const Placement *placement, Stage *network) {
    if (!image_matches(&canvas->painted, image)) TRY(canvas_prepare(canvas, image, placement, network));
    TRY(canvas_paint(canvas, image));
    return stage_run_to_host(network);
}

void canvas_destroy(Canvas *canvas) {
    stage_destroy(&canvas->painter);
    anl_tensor_destroy(canvas->tensor);
}
