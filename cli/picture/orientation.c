// EXIF orientation: cameras store pixels as the sensor saw them, with a note on how to turn them.
#include "picture/codecs.h"

#include <libexif/exif-data.h>
#include <stdlib.h>
#include <string.h>

// How an upright pixel finds its stored one: swap x and y, then mirror them.
typedef struct Orientation {
    bool swap, mirror_x, mirror_y;
} Orientation;

static const Orientation orientations[] = {
    [2] = {0, 1, 0}, [3] = {0, 1, 1}, [4] = {0, 0, 1}, [5] = {1, 0, 0},
    [6] = {1, 0, 1}, [7] = {1, 1, 1}, [8] = {1, 1, 0},
};

static int read_orientation(Bytes exif) {
    ExifData *tags = exif_data_new_from_data(exif.data, (unsigned)exif.size);
    if (!tags) return 0;
    const ExifEntry *entry = exif_content_get_entry(tags->ifd[EXIF_IFD_0], EXIF_TAG_ORIENTATION);
    int code = entry && entry->size >= 2 ? exif_get_short(entry->data, exif_data_get_byte_order(tags)) : 0;
    exif_data_unref(tags);
    return code;
}

bool picture_apply_exif(const char *path, Picture *picture, Bytes exif) {
    int code = read_orientation(exif);
    if (code < 2 || code > 8) return true;
    Orientation turn = orientations[code];
    const anl_image *stored = &picture->image;
    Picture upright = {.profile = picture->profile};
    if (!picture_allocate(path, turn.swap ? stored->height : stored->width, turn.swap ? stored->width : stored->height,
                          stored->format, stored->dtype, &upright))
        return false;

    size_t pixel = picture_pixel_bytes(picture);
    for (int y = 0; y < upright.image.height; y++)
        for (int x = 0; x < upright.image.width; x++) {
            int column = turn.swap ? y : x, row = turn.swap ? x : y;
            if (turn.mirror_x) column = stored->width - 1 - column;
            if (turn.mirror_y) row = stored->height - 1 - row;
            memcpy(picture_row(&upright, y) + x * pixel, picture_row(picture, row) + column * pixel, pixel);
        }
    free(stored->pixels);
    *picture = upright;
    return true;
}
