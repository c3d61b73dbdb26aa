// Pixel formats.
#include "vision/image.h"

#include "base/error.h"
#include "base/shape.h"

#include <string.h>

enum { SIDE_LIMIT = 1 << 20 };

typedef struct Format {
    int channels;
    int rgb[3]; // the channel that holds each colour
    bool alpha; // in the last channel
} Format;

static const Format formats[] = {
    [ANL_PIXELS_RGB] = {3, {0, 1, 2}},
    [ANL_PIXELS_BGR] = {3, {2, 1, 0}},
    [ANL_PIXELS_RGBA] = {4, {0, 1, 2}, true},
    [ANL_PIXELS_BGRA] = {4, {2, 1, 0}, true},
    [ANL_PIXELS_GREY] = {1},
    [ANL_PIXELS_GREY_ALPHA] = {2, .alpha = true},
    [ANL_PIXELS_NV12] = {1},
};

int anl_pixel_channels(anl_pixel_format format) {
    return (size_t)format < COUNT_OF(formats) ? formats[format].channels : 0;
}

size_t image_pixel_bytes(const anl_image *image) {
    return (size_t)formats[image->format].channels * anl_dtype_size(image->dtype);
}

float image_white(const anl_image *image) {
    return image->dtype == ANL_UINT8 ? UINT8_MAX : image->dtype == ANL_UINT16 ? UINT16_MAX : 1;
}

bool image_matches(const anl_image *a, const anl_image *b) {
    return a->width == b->width && a->height == b->height && a->format == b->format && a->dtype == b->dtype;
}

bool image_is_dense(const anl_image *image) {
    return image->stride == (size_t)image->width * image_pixel_bytes(image);
}

anl_shape image_shape(const anl_image *image) {
    int rows = image->format == ANL_PIXELS_NV12 ? image->height / 2 * 3 : image->height;
    return SHAPE(rows, image->width, formats[image->format].channels);
}

size_t image_bytes(const anl_image *image) {
    anl_shape shape = image_shape(image);
    return (size_t)shape_count(&shape) * anl_dtype_size(image->dtype);
}

anl_image image_resized(anl_image image, int width, int height) {
    image.width = width;
    image.height = height;
    return image;
}

anl_status image_accept(const anl_image *given, anl_image *image) {
    if (!given || !given->pixels == !given->tensor)
        return FAIL(ANL_ERROR_ARGUMENT, "an image needs pixels or a tensor");
    *image = *given;
    if (!image->dtype) image->dtype = ANL_UINT8;
    if (smaller(image->width, image->height) < 1 || larger(image->width, image->height) > SIDE_LIMIT)
        return FAIL(ANL_ERROR_ARGUMENT, "an image cannot be %d by %d pixels", image->width, image->height);
    if (!anl_pixel_channels(image->format))
        return FAIL(ANL_ERROR_ARGUMENT, "there is no pixel format %d", (int)image->format);
    if (image->dtype != ANL_UINT8 && image->dtype != ANL_UINT16 && image->dtype != ANL_FLOAT32)
        return FAIL(ANL_ERROR_ARGUMENT, "an image's samples must be uint8, uint16 or float32");
    if (image->format == ANL_PIXELS_NV12 && (image->dtype != ANL_UINT8 || image->width % 2 || image->height % 2))
        return FAIL(ANL_ERROR_ARGUMENT, "an NV12 image must have 8-bit samples and an even width and height");

    anl_shape shape = image_shape(image);
    if (image->tensor &&
        (anl_tensor_dtype(image->tensor) != image->dtype || !shape_equal(anl_tensor_shape(image->tensor), &shape)))
        return FAIL(ANL_ERROR_ARGUMENT, "the image's tensor must be %s %s", anl_dtype_name(image->dtype),
                    shape_text(&shape).text);
    size_t row_bytes = (size_t)image->width * image_pixel_bytes(image);
    if (!image->stride || image->tensor) image->stride = row_bytes;
    if (image->stride < row_bytes)
        return FAIL(ANL_ERROR_ARGUMENT, "a stride of %zu bytes is less than a row of %zu", image->stride, row_bytes);
    if (((uintptr_t)image->pixels | image->stride) % anl_dtype_size(image->dtype))
        return FAIL(ANL_ERROR_ARGUMENT, "an image's rows must be aligned to its samples");
    return ANL_OK;
}

void image_copy_row(const anl_image *image, Rectangle part, int row, void *target) {
    size_t pixel = image_pixel_bytes(image), edge = pixel;
    int64_t y = smaller(part.top + row, image->height - 1);
    if (row >= part.height) { // NV12's chroma, in which two samples stand for two pixels
        y = image->height + smaller(part.top / 2 + row - part.height, image->height / 2 - 1);
        edge = 2;
    }
    size_t length = (size_t)part.width * pixel, inside = (size_t)smaller(part.width, image->width - part.left) * pixel;
    uint8_t *to = (uint8_t *)target + (size_t)row * length;
    const uint8_t *from = (const uint8_t *)image->pixels + (size_t)y * image->stride + (size_t)part.left * pixel;
    memcpy(to, from, inside);
    for (size_t offset = inside; offset < length; offset += edge) memcpy(to + offset, from + inside - edge, edge);
}

// Positions are halved for NV12's chroma.
static Value build_picked(Builder *builder, Value x, int axis, Positions positions, int divisor) {
    if (!positions.items && divisor == 1) return x;
    int64_t *items = builder_allocate(builder, (size_t)positions.count, sizeof *items);
    for (int index = 0; items && index < positions.count; index++)
        items[index] = (positions.items ? positions.items[index] : index) / divisor;
    return build_gather(builder, x, axis, build_integers(builder, items, (size_t)positions.count));
}

static Value build_floats(Builder *builder, Value pixels, Positions rows, Positions columns, int divisor) {
    Value batch = NODE("Unsqueeze", build_picked(builder, pixels, 0, rows, divisor), INTEGERS(0));
    return build_cast(builder, build_picked(builder, build_channels_first(builder, batch), 3, columns, divisor),
                      ANL_FLOAT32);
}

static Value build_channel(Builder *builder, Value planes, int channel) {
    return build_slice(builder, planes, 1, channel, channel + 1);
}

// Takes samples to RGB. Each order with three colours is its own inverse, so this also takes RGB to samples.
static Value build_reordered(Builder *builder, Value planes, const Format *format) {
    if (format->rgb[2] == 2) return build_slice(builder, planes, 1, 0, 3);
    return CONCAT(1, build_channel(builder, planes, format->rgb[0]), build_channel(builder, planes, format->rgb[1]),
                  build_channel(builder, planes, format->rgb[2]));
}

static Value build_rgb_from_nv12(Builder *builder, Value pixels, int height, Positions rows, Positions columns) {
    Value y = build_floats(builder, build_slice(builder, pixels, 0, 0, height), rows, columns, 1);
    Value pairs = NODE("Reshape", build_slice(builder, pixels, 0, height, INT32_MAX), INTEGERS(height / 2, -1, 2));
    Value uv = NODE("Sub", build_floats(builder, pairs, rows, columns, 2), SCALAR(128));
    Value blueness = NODE("Mul", build_channel(builder, uv, 0), build_colour(builder, (float[]){0, -0.392f, 2.017f}));
    Value redness = NODE("Mul", build_channel(builder, uv, 1), build_colour(builder, (float[]){1.596f, -0.813f, 0}));
    Value grey = build_linear(builder, y, 255.0f / 219, -16 * 255.0f / 219);
    return build_clip(builder, NODE("Sum", grey, blueness, redness), 0, 255);
}

Value build_pixel_input(Builder *builder, const anl_image *image) {
    return build_input(builder, image->dtype, image_shape(image));
}

Planes build_planes(Builder *builder, const anl_image *image, Value pixels, Positions rows, Positions columns) {
    if (!rows.items) rows.count = image->height;
    if (!columns.items) columns.count = image->width;
    if (image->format == ANL_PIXELS_NV12)
        return (Planes){build_rgb_from_nv12(builder, pixels, image->height, rows, columns)};

    const Format *format = &formats[image->format];
    Value samples = build_floats(builder, pixels, rows, columns, 1);
    return (Planes){build_reordered(builder, samples, format),
                    format->alpha ? build_channel(builder, samples, format->channels - 1) : NULL};
}

Planes build_unit_planes(Builder *builder, const anl_image *image) {
    Planes planes = build_planes(builder, image, build_pixel_input(builder, image), ALL_POSITIONS, ALL_POSITIONS);
    float factor = 1 / image_white(image);
    return (Planes){build_linear(builder, planes.rgb, factor, 0),
                    planes.alpha ? build_linear(builder, planes.alpha, factor, 0) : NULL};
}

Value build_pixels(Builder *builder, Planes planes, const anl_image *image) {
    const Format *format = &formats[image->format];
    Value samples =
        format->channels < 3 ? build_luma(builder, planes.rgb) : build_reordered(builder, planes.rgb, format);
    if (format->alpha && !planes.alpha)
        planes.alpha = NODE("Expand", SCALAR(1), INTEGERS(1, 1, image->height, image->width));
    if (format->alpha) samples = CONCAT(1, samples, planes.alpha);
    if (image->dtype != ANL_FLOAT32)
        samples = build_clip(builder, build_linear(builder, samples, image_white(image), 0.5f), 0, image_white(image));
    return NODE("Squeeze", build_channels_last(builder, build_cast(builder, samples, image->dtype)), INTEGERS(0));
}

Value build_grey(Builder *builder, Value rgb, const float weights[3]) {
    Value terms[3];
    for (int colour = 0; colour < 3; colour++)
        terms[colour] = build_linear(builder, build_channel(builder, rgb, colour), weights[colour], 0);
    return NODE("Sum", terms[0], terms[1], terms[2]);
}

Value build_luma(Builder *builder, Value rgb) {
    return build_grey(builder, rgb, (float[]){0.299f, 0.587f, 0.114f});
}
