// Picture files.
#pragma once

#include "files.h"

#include <anylane/vision.h>

#define PICTURE_EXTENSIONS ".jpg .jpeg .png"

// Upright and dense: RGB or grey, with or without alpha. A zeroed Picture is an empty one.
typedef struct Picture {
    anl_image image;
    Bytes profile; // ICC
} Picture;

// The format is told from the content.
bool picture_read(const char *path, Picture *picture);
// `name` is for the message about an absurd size.
bool picture_allocate(const char *name, int64_t width, int64_t height, anl_pixel_format format, anl_dtype dtype,
                      Picture *picture);
void picture_free(Picture *picture);

static inline size_t picture_pixel_bytes(const Picture *picture) {
    return (size_t)anl_pixel_channels(picture->image.format) * anl_dtype_size(picture->image.dtype);
}

static inline uint8_t *picture_row(const Picture *picture, int y) {
    return (uint8_t *)picture->image.pixels + (size_t)y * picture->image.stride;
}
