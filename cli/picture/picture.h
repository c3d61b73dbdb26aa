// Picture files.
#pragma once

#include "files.h"

#include <anylane/vision.h>

#define PICTURE_EXTENSIONS ".jpg .jpeg .png .exr .pfm"

// Upright and dense: RGB or grey, with or without alpha. A zeroed Picture is an empty one.
typedef struct Picture {
    anl_image image;
    Bytes profile; // ICC
} Picture;

// The format is told from the content.
bool picture_read(const char *path, Picture *picture);
// Whether a picture may be written under that name.
bool picture_check_output(const char *path);
// The format is told from the extension. The picture is first converted to what that format can hold.
bool picture_write(const char *path, Picture *picture);
// Integer samples are taken to be sRGB and floats linear and multiplied by their alpha. Colour is never made grey.
void picture_convert(Picture *picture, anl_pixel_format format, anl_dtype dtype);
// For networks that were trained on photographs.
void picture_make_srgb(Picture *picture);
// `name` is for the message about an absurd size.
bool picture_allocate(const char *name, int64_t width, int64_t height, anl_pixel_format format, anl_dtype dtype,
                      Picture *picture);
void picture_free(Picture *picture);

static inline int picture_channels(const Picture *picture) {
    return anl_pixel_channels(picture->image.format);
}

static inline size_t picture_pixel_bytes(const Picture *picture) {
    return (size_t)picture_channels(picture) * anl_dtype_size(picture->image.dtype);
}

static inline uint8_t *picture_row(const Picture *picture, int y) {
    return (uint8_t *)picture->image.pixels + (size_t)y * picture->image.stride;
}
