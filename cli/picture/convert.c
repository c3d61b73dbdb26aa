// Changing a picture's channels and depth on the host, for a file format or for drawing.
#include "picture/picture.h"
#include "report.h"

#include <math.h>
#include <stdlib.h>

static float load_sample(const uint8_t *row, anl_dtype dtype, size_t index) {
    if (dtype == ANL_FLOAT32) return ((const float *)row)[index];
    return dtype == ANL_UINT16 ? ((const uint16_t *)row)[index] / 65535.0f : row[index] / 255.0f;
}

static void store_sample(uint8_t *row, anl_dtype dtype, size_t index, float value) {
    float unit = fminf(fmaxf(value, 0), 1);
    if (dtype == ANL_FLOAT32)
        ((float *)row)[index] = value;
    else if (dtype == ANL_UINT16)
        ((uint16_t *)row)[index] = (uint16_t)lrintf(unit * 65535);
    else
        row[index] = (uint8_t)lrintf(unit * 255);
}

static float transfer(float value, float alpha, anl_dtype from, anl_dtype to) {
    if ((from == ANL_FLOAT32) == (to == ANL_FLOAT32)) return value;
    if (to == ANL_FLOAT32) return alpha * (value <= 0.04045f ? value / 12.92f : powf((value + 0.055f) / 1.055f, 2.4f));
    if (alpha > 0) value /= alpha;
    return value <= 0.0031308f ? value * 12.92f : 1.055f * powf(value, 1 / 2.4f) - 0.055f;
}

void picture_convert(Picture *picture, anl_pixel_format format, anl_dtype dtype) {
    const anl_image *image = &picture->image;
    Picture converted = {.profile = picture->profile};
    if ((image->format == format && image->dtype == dtype) ||
        !picture_allocate("", image->width, image->height, format, dtype, &converted))
        return;

    size_t from = (size_t)picture_channels(picture), to = (size_t)picture_channels(&converted);
    for (int y = 0; y < image->height; y++) {
        uint8_t *source = picture_row(picture, y), *target = picture_row(&converted, y);
        for (size_t x = 0; x < (size_t)image->width; x++) {
            float alpha = from % 2 || to % 2 ? 1 : load_sample(source, image->dtype, (x + 1) * from - 1);
            for (size_t colour = 0; colour < (to < 3 ? 1 : 3); colour++) {
                float value = load_sample(source, image->dtype, x * from + (from < 3 ? 0 : colour));
                store_sample(target, dtype, x * to + colour, transfer(value, alpha, image->dtype, dtype));
            }
            if (to % 2 == 0) store_sample(target, dtype, (x + 1) * to - 1, alpha);
        }
    }
    if (from < 3 && to >= 3) converted.profile.size = 0; // It was for grey.
    free(image->pixels);
    *picture = converted;
}

void picture_make_srgb(Picture *picture) {
    if (picture->image.dtype == ANL_FLOAT32) picture_convert(picture, ANL_PIXELS_RGB, ANL_UINT8);
}
