// JPEG files, through libjpeg-turbo.
#include "picture/codecs.h"
#include "report.h"

#include <string.h>
#include <turbojpeg.h>

enum { MARKER_END = 0xd9, MARKER_EXIF = 0xe1 };

// Cameras write oddities that cost no pixels. They are told by their messages, since after one of them the library
// calls every failure a warning.
static bool jpeg_check(const char *path, tjhandle codec, int result) {
    static const char *const harmless[] = {"extraneous bytes",         "bad ICC marker",
                                           "Inconsistent progression", "Invalid SOS parameters",
                                           "unknown JFIF revision",    "Unknown Adobe color"};
    if (result == 0) return true;
    const char *message = tj3GetErrorStr(codec);
    for (size_t index = 0; index < COUNT_OF(harmless); index++)
        if (strstr(message, harmless[index])) return true;
    return FAIL("%s: %s", path, message);
}

// Finds the EXIF segment, and whether the picture's end is there: the library tells only its first warning.
static bool walk_segments(Bytes file, Bytes *exif) {
    const uint8_t *end = file.data + file.size;
    for (uint8_t *next = file.data; next < end && (next = memchr(next, 0xff, (size_t)(end - next)));) {
        int marker = *++next;
        if (marker == MARKER_END) return true;
        bool has_length = marker >= 0xc0 && marker != 0xff && (marker < 0xd0 || marker > MARKER_END);
        if (!has_length) continue;
        size_t length = end - next > 2 ? (size_t)next[1] << 8 | next[2] : SIZE_MAX; // which counts its own two bytes
        if (length >= (size_t)(end - next)) return false;
        if (marker == MARKER_EXIF && !exif->size && length > 8 && memcmp(next + 3, "Exif\0", 6) == 0)
            *exif = (Bytes){next + 3, length - 2};
        next += 1 + length;
    }
    return false;
}

// Inks are stored inverted, following Adobe.
static void convert_inks(Picture *picture) {
    uint8_t *samples = picture->image.pixels;
    for (size_t pixel = 0; pixel < (size_t)picture->image.width * (size_t)picture->image.height; pixel++) {
        int key = samples[4 * pixel + 3];
        for (size_t colour = 0; colour < 3; colour++)
            samples[3 * pixel + colour] = (uint8_t)((samples[4 * pixel + colour] * key + 127) / 255);
    }
    picture->image.format = ANL_PIXELS_RGB;
    picture->image.stride = (size_t)picture->image.width * 3;
}

static void take_profile(tjhandle codec, Picture *picture) {
    Bytes profile = {0};
    tj3GetICCProfile(codec, &profile.data, &profile.size);
    picture_set_profile(picture, profile.data, profile.size);
    tj3Free(profile.data);
}

static bool decompress(const char *path, tjhandle codec, Bytes file, Picture *picture) {
    enum { SCAN_LIMIT = 500 }; // of a progressive file, each of which costs a pass over the picture
    tj3Set(codec, TJPARAM_SCANLIMIT, SCAN_LIMIT);
    if (!jpeg_check(path, codec, tj3DecompressHeader(codec, file.data, file.size))) return false;

    int space = tj3Get(codec, TJPARAM_COLORSPACE);
    bool grey = space == TJCS_GRAY, inks = space == TJCS_CMYK || space == TJCS_YCCK;
    anl_pixel_format format = grey ? ANL_PIXELS_GREY : inks ? ANL_PIXELS_RGBA : ANL_PIXELS_RGB;
    if (!picture_allocate(path, tj3Get(codec, TJPARAM_JPEGWIDTH), tj3Get(codec, TJPARAM_JPEGHEIGHT), format, ANL_UINT8,
                          picture))
        return false;
    if (!inks) take_profile(codec, picture);
    int layout = grey ? TJPF_GRAY : inks ? TJPF_CMYK : TJPF_RGB;
    if (!jpeg_check(path, codec, tj3Decompress8(codec, file.data, file.size, picture->image.pixels, 0, layout)))
        return false;
    if (inks) convert_inks(picture);
    return true;
}

bool jpeg_decode(const char *path, Bytes file, Picture *picture) {
    Bytes exif = {0};
    if (!walk_segments(file, &exif)) return FAIL("%s: the file is cut short", path);
    tjhandle codec = tj3Init(TJINIT_DECOMPRESS);
    if (!codec) return FAIL("%s: out of memory", path);
    bool decoded = decompress(path, codec, file, picture);
    tj3Destroy(codec);
    return decoded && (!exif.size || picture_apply_exif(path, picture, exif));
}

bool jpeg_encode(const Picture *picture, const Output *output) {
    enum { QUALITY = 95 };
    tjhandle codec = tj3Init(TJINIT_COMPRESS);
    if (!codec) return FAIL("%s: out of memory", output->path);
    const anl_image *image = &picture->image;
    bool grey = image->format == ANL_PIXELS_GREY;
    tj3Set(codec, TJPARAM_QUALITY, QUALITY);
    tj3Set(codec, TJPARAM_SUBSAMP, grey ? TJSAMP_GRAY : TJSAMP_444);
    tj3SetICCProfile(codec, picture->profile.data, picture->profile.size);
    Bytes file = {0};
    bool encoded = jpeg_check(output->path, codec,
                              tj3Compress8(codec, image->pixels, image->width, 0, image->height,
                                           grey ? TJPF_GRAY : TJPF_RGB, &file.data, &file.size));
    if (encoded) fwrite(file.data, 1, file.size, output->stream);
    tj3Free(file.data);
    tj3Destroy(codec);
    return encoded;
}
