// Choosing a codec, and the memory of pictures.
#include "picture/codecs.h"
#include "report.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

// A few bytes of a file can claim any size.
#define PIXEL_LIMIT ((int64_t)1 << 29)

typedef struct Codec {
    const char *signature, *extensions;
    bool (*decode)(const char *path, Bytes file, Picture *picture);
    bool (*encode)(const Picture *picture, const Output *output);
    anl_dtype deepest;
    bool holds_alpha;
} Codec;

static const Codec codecs[] = {
    {"\xff\xd8\xff", ".jpg .jpeg", jpeg_decode, jpeg_encode, ANL_UINT8},
    {"\x89PNG", ".png", png_decode, png_encode, ANL_UINT16, true},
    {"v/1\x01", ".exr", exr_decode, exr_encode, ANL_FLOAT32, true},
    {"PF", ".pfm", pfm_decode, pfm_encode, ANL_FLOAT32},
    {"Pf", ".pfm", pfm_decode, pfm_encode, ANL_FLOAT32},
};

bool picture_read(const char *path, Picture *picture) {
    *picture = (Picture){0};
    Bytes file;
    if (!file_read(path, &file)) return false;
    const Codec *codec = NULL;
    for (size_t index = 0; index < COUNT_OF(codecs); index++)
        if (strncmp((char *)file.data, codecs[index].signature, strlen(codecs[index].signature)) == 0)
            codec = &codecs[index];
    bool read = codec ? codec->decode(path, file, picture) : FAIL("%s: not a JPEG, PNG, EXR or PFM picture", path);
    free(file.data);
    if (!read) picture_free(picture);
    return read;
}

bool picture_check_output(const char *path) {
    if (path_has_extension(path, PICTURE_EXTENSIONS)) return output_check(path);
    return FAIL("%s: a picture's name must end in one of " PICTURE_EXTENSIONS, path);
}

bool picture_write(const char *path, Picture *picture) {
    if (!picture_check_output(path)) return false;
    const Codec *codec = codecs;
    while (!path_has_extension(path, codec->extensions)) codec++;

    int channels = picture_channels(picture);
    if (channels % 2 == 0 && !codec->holds_alpha) channels--;
    bool keeps_bytes = picture->image.dtype == ANL_UINT8 && codec->deepest == ANL_UINT16;
    picture_convert(picture, format_with_channels(channels), keeps_bytes ? ANL_UINT8 : codec->deepest);
    Output output;
    return output_open(&output, path) && output_close(&output, codec->encode(picture, &output));
}

anl_pixel_format format_with_channels(int channels) {
    return (anl_pixel_format[]){ANL_PIXELS_GREY, ANL_PIXELS_GREY_ALPHA, ANL_PIXELS_RGB, ANL_PIXELS_RGBA}[channels - 1];
}

bool picture_allocate(const char *name, int64_t width, int64_t height, anl_pixel_format format, anl_dtype dtype,
                      Picture *picture) {
    if (width < 1 || height < 1 || width > PIXEL_LIMIT / height)
        return FAIL("%s: cannot hold a picture of %" PRId64 " by %" PRId64 " pixels", name, width, height);
    picture->image = (anl_image){.width = (int)width, .height = (int)height, .format = format, .dtype = dtype};
    picture->image.stride = (size_t)width * picture_pixel_bytes(picture);
    picture->image.pixels = allocate((size_t)height, picture->image.stride);
    return true;
}

void picture_set_profile(Picture *picture, const void *profile, size_t size) {
    if (size) picture->profile = (Bytes){memcpy(allocate(size, 1), profile, size), size};
}

void picture_free(Picture *picture) {
    free(picture->image.pixels);
    free(picture->profile.data);
    *picture = (Picture){0};
}
