// PNG files, through libpng, which reports a failure by jumping back to the function that called setjmp.
#include "picture/codecs.h"
#include "report.h"

#include <png.h>
#include <stdlib.h>
#include <string.h>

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
    memcpy(exif.data, prefix, sizeof prefix);
    memcpy(exif.data + sizeof prefix, tags, size);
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
                          format_with_channels(png_get_channels(png, info)),
                          png_get_bit_depth(png, info) == 16 ? ANL_UINT16 : ANL_UINT8, picture))
        return false;
    for (int pass = 0; pass < passes; pass++)
        for (int y = 0; y < picture->image.height; y++) png_read_row(png, picture_row(picture, y), NULL);
    png_read_end(png, info); // EXIF may follow the pixels.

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

static bool write_picture(png_structp png, png_infop info, const Picture *picture) {
    enum { QUICK_COMPRESSION = 2 }; // at the default level, writing takes longer than the network
    static const int colour_types[] = {PNG_COLOR_TYPE_GRAY, PNG_COLOR_TYPE_GA, PNG_COLOR_TYPE_RGB, PNG_COLOR_TYPE_RGBA};
    if (setjmp(png_jmpbuf(png))) return false;
    const anl_image *image = &picture->image;
    png_set_benign_errors(png, true); // such as a profile that does not suit the pixels
    png_set_IHDR(png, info, (png_uint_32)image->width, (png_uint_32)image->height,
                 8 * (int)anl_dtype_size(image->dtype), colour_types[picture_channels(picture) - 1], PNG_INTERLACE_NONE,
                 PNG_COMPRESSION_TYPE_DEFAULT, PNG_FILTER_TYPE_DEFAULT);
    if (picture->profile.size)
        png_set_iCCP(png, info, "ICC", PNG_COMPRESSION_TYPE_BASE, picture->profile.data,
                     (png_uint_32)picture->profile.size);
    png_set_compression_level(png, QUICK_COMPRESSION);
    png_write_info(png, info);
    png_set_swap(png);
    for (int y = 0; y < image->height; y++) png_write_row(png, picture_row(picture, y));
    png_write_end(png, NULL);
    return true;
}

bool png_encode(const Picture *picture, const Output *output) {
    png_structp png = png_create_write_struct(PNG_LIBPNG_VER_STRING, (void *)output->path, on_error, ignore_warning);
    png_infop info = png_create_info_struct(png);
    png_init_io(png, output->stream);
    bool encoded = info ? write_picture(png, info, picture) : FAIL("%s: out of memory", output->path);
    png_destroy_write_struct(&png, &info);
    return encoded;
}
