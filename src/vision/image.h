// Images: checking and copying them on the host, and turning their pixels into planes of floats in a graph.
#pragma once

#include "vision/builder.h"

#include <anylane/vision.h>

// Checks a caller's image, and copies it with the defaults filled in. Everything below takes only such copies.
anl_status image_accept(const anl_image *given, anl_image *image);

size_t image_pixel_bytes(const anl_image *image);
// The value of a sample in a white pixel.
float image_white(const anl_image *image);
// The sizes, format and type agree.
bool image_matches(const anl_image *a, const anl_image *b);
// There are no gaps between the rows.
bool image_is_dense(const anl_image *image);
// Of the pixels as a dense tensor: [rows, width, channels].
anl_shape image_shape(const anl_image *image);
size_t image_bytes(const anl_image *image);
anl_image image_resized(anl_image image, int width, int height);

typedef struct Rectangle {
    int left, top, width, height;
} Rectangle;

// Copies one row of a part into `target`, a dense tensor of the whole part. Past the right and bottom edges, the last
// column and row repeat.
void image_copy_row(const anl_image *image, Rectangle part, int row, void *target);

// Each is [1, channels, height, width], in the units of the image's samples.
typedef struct Planes {
    Value rgb;
    Value alpha; // NULL if there is none
} Planes;

// Some rows or columns, in any order.
typedef struct Positions {
    int64_t *items;
    int count;
} Positions;
#define ALL_POSITIONS ((Positions){0})

// Adds a graph input for pixels like these.
Value build_pixel_input(Builder *builder, const anl_image *image);
// Only the pixels at the positions are converted.
Planes build_planes(Builder *builder, const anl_image *image, Value pixels, Positions rows, Positions columns);
// The other way, from planes in 0 to 1. Missing alpha is opaque.
Value build_pixels(Builder *builder, Planes planes, const anl_image *image);
// Adds the input, and divides all of it by the image's white.
Planes build_unit_planes(Builder *builder, const anl_image *image);
// Of shape [1, 1, height, width].
Value build_grey(Builder *builder, Value rgb, const float weights[3]);
Value build_luma(Builder *builder, Value rgb);
