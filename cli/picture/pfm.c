// PFM files: "PF" (or "Pf" for grey), width, height, a scale that is negative for little-endian, then rows bottom-up.
#include "picture/codecs.h"
#include "report.h"

#include <stdlib.h>
#include <string.h>

bool pfm_decode(const char *path, Bytes file, Picture *picture) {
    char *start = (char *)file.data, *next;
    long width = strtol(start + 2, &next, 10), height = strtol(next, &next, 10);
    double scale = strtod(next, &next);
    if (scale == 0 || !*next) return FAIL("%s: the PFM header is damaged", path);
    next += next[0] == '\r' && next[1] == '\n' ? 2 : 1;
    double bytes = (double)width * (double)height * (start[1] == 'F' ? 3 : 1) * sizeof(float);
    if (bytes > (double)(file.size - (size_t)(next - start))) return FAIL("%s: the file is cut short", path);
    if (!picture_allocate(path, width, height, start[1] == 'F' ? ANL_PIXELS_RGB : ANL_PIXELS_GREY, ANL_FLOAT32,
                          picture))
        return false;

    size_t stride = picture->image.stride;
    for (int y = (int)height - 1; y >= 0; y--, next += stride) {
        uint32_t *row = memcpy(picture_row(picture, y), next, stride);
        for (size_t index = 0; scale > 0 && index < stride / sizeof *row; index++)
            row[index] = __builtin_bswap32(row[index]);
    }
    return true;
}

bool pfm_encode(const Picture *picture, const Output *output) {
    const anl_image *image = &picture->image;
    fprintf(output->stream, "P%c\n%d %d\n-1.0\n", image->format == ANL_PIXELS_RGB ? 'F' : 'f', image->width,
            image->height);
    for (int y = image->height - 1; y >= 0; y--) fwrite(picture_row(picture, y), 1, image->stride, output->stream);
    return true;
}
