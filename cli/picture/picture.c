// Choosing a codec, and the memory of pictures.
#include "picture/codecs.h"
#include "report.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

// A few bytes of a file can claim any size.
#define PIXEL_LIMIT ((int64_t)1 << 29)

typedef struct Codec {
    const char *signature;
    bool (*decode)(const char *path, Bytes file, Picture *picture);
} Codec;

static const Codec codecs[] = {
    {"\xff\xd8\xff", jpeg_decode},
    {"\x89PNG", png_decode},
};

bool picture_read(const char *path, Picture *picture) {
    *picture = (Picture){0};
    Bytes file;
    if (!file_read(path, &file)) return false;
    const Codec *codec = NULL;
    for (size_t index = 0; index < COUNT_OF(codecs); index++)
        if (strncmp((char *)file.data, codecs[index].signature, strlen(codecs[index].signature)) == 0)
            codec = &codecs[index];
    bool read = codec ? codec->decode(path, file, picture) : FAIL("%s: not a JPEG or PNG picture", path);
    free(file.data);
    if (!read) picture_free(picture);
    return read;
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
