// PNG files, through libpng, which reports a failure by jumping back to the function that called setjmp.
#include "picture/codecs.h"
#include "report.h"

#include <png.h>
#include <stdlib.h>
#include <string.h>

static const anl_pixel_format formats_by_channels[] = {
    [1] = ANL_PIXELS_GREY, [2] = ANL_PIXELS_GREY_ALPHA, [3] = ANL_PIXELS_RGB, [4] = ANL_PIXELS_RGBA};

static void on_error(png_structp png, png_const_charp message) {
    note("anylane: %s: %s", (const char *)png_get_error_ptr(png), message);
    png_longjmp(png, 1);
}

static void ignore_warning(png_structp png, png_const_charp message) {
    (void)png, (void)message;
}

static void read_bytes(png_structp png, png_bytep target, size_t size) {
    Bytes *rest = png_get_io_ptr(png);
    if (size > rest->size) png_error(png, "the file is cut short");
    memcpy(target, rest->data, size);
    *rest = (Bytes){rest->data + size, rest->size - size};
}

static bool apply_exif_chunk(const char *path, png_structp png, png_infop info, Picture *picture) {
    static const char prefix[] = "Exif\0";
    png_uint_32 size;
    png_bytep tags;
    if (!png_get_eXIf_1(png, info, &size, &tags)) return true;
    Bytes exif = {allocate(sizeof prefix + size, 1), sizeof prefix + size};
    memcpy(mempcpy(exif.data, prefix, sizeof prefix), tags, size);
    bool applied = picture_apply_exif(path, picture, exif);
    free(exif.data);
    return applied;
}

static bool read_picture(const char *path, png_structp png, png_infop info, Picture *picture) {
    if (setjmp(png_jmpbuf(png))) return false;
    png_read_info(png, info);
    png_set_expand(png);
    png_set_swap(png);
    int passes = png_set_interlace_handling(png);
    png_read_update_info(png, info);
    if (!picture_allocate(path, png_get_image_width(png, info), png_get_image_height(png, info),
                          formats_by_channels[png_get_channels(png, info)],
                          png_get_bit_depth(png, info) == 16 ? ANL_UINT16 : ANL_UINT8, picture))
        return false;
    for (int pass = 0; pass < passes; pass++)
        for (int y = 0; y < picture->image.height; y++) png_read_row(png, picture_row(picture, y), NULL);

    png_charp name;
    png_bytep profile;
    png_uint_32 size;
    if (png_get_iCCP(png, info, &name, NULL, &profile, &size)) picture_set_profile(picture, profile, size);
    return apply_exif_chunk(path, png, info, picture);
}

bool png_decode(const char *path, Bytes file, Picture *picture) {
    png_structp png = png_create_read_struct(PNG_LIBPNG_VER_STRING, (void *)path, on_error, ignore_warning);
    png_infop info = png_create_info_struct(png);
    png_set_read_fn(png, &file, read_bytes);
    bool decoded = info ? read_picture(path, png, info, picture) : FAIL("%s: out of memory", path);
    png_destroy_read_struct(&png, &info, NULL);
    return decoded;
}
