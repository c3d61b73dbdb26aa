// JPEG files, through libjpeg-turbo.
#include "picture/codecs.h"
#include "report.h"

#include <string.h>
#include <turbojpeg.h>

// Cameras write many harmless oddities, which the library calls warnings. Missing pixels are not among them;
// the library reports those as a "Premature end" or a "premature end".
static bool jpeg_check(const char *path, tjhandle codec, int result) {
    if (result == 0) return true;
    bool is_fatal = tj3GetErrorCode(codec) == TJERR_FATAL;
    const char *message = tj3GetErrorStr(codec);
    return !(is_fatal || strstr(message, "remature end")) || FAIL("%s: %s", path, message);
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
    tjhandle codec = tj3Init(TJINIT_DECOMPRESS);
    if (!codec) return FAIL("%s: out of memory", path);
    bool decoded = decompress(path, codec, file, picture);
    tj3Destroy(codec);
    return decoded && picture_apply_exif(path, picture, file);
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
