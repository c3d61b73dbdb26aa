// What each file format provides, and what they share. A decoder that fails may leave the picture allocated.
#pragma once

#include "picture/picture.h"

bool jpeg_decode(const char *path, Bytes file, Picture *picture);
bool png_decode(const char *path, Bytes file, Picture *picture);
bool exr_decode(const char *path, Bytes file, Picture *picture);
bool pfm_decode(const char *path, Bytes file, Picture *picture);

// Errors of the stream are left for whoever closes it.
bool jpeg_encode(const Picture *picture, const Output *output);
bool png_encode(const Picture *picture, const Output *output);
bool exr_encode(const Picture *picture, const Output *output);
bool pfm_encode(const Picture *picture, const Output *output);

// Grey or RGB, with alpha if the number is even.
anl_pixel_format format_with_channels(int channels);

void picture_set_profile(Picture *picture, const void *profile, size_t size);
// Turns the picture upright. `exif` is "Exif\0\0" and the tags.
bool picture_apply_exif(const char *path, Picture *picture, Bytes exif);
