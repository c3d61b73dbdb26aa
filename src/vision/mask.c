// Masks as ultralytics makes them at full resolution, but computed only inside the box.
#include "vision/mask.h"

#include "base/error.h"

#include <math.h>

// The two cells of the prototypes that a pixel lies between.
typedef struct Tap {
    int before, after;
    float share; // of `after`
} Tap;

// Where the picture lies on the prototypes along one axis, in cells.
typedef struct Axis {
    double start, end;
    int pixel_count;
} Axis;

static Axis axis_of(int64_t cells, int canvas, int start, int length, int pixel_count) {
    return (Axis){(double)(start * cells) / canvas, (double)((start + length) * cells) / canvas, pixel_count};
}

static Tap tap_at(const Axis *axis, int pixel) {
    double first = floor(axis->start), last = ceil(axis->end) - 1;
    double centre = axis->start + (pixel + 0.5) * (axis->end - axis->start) / axis->pixel_count;
    double position = fmin(fmax(centre - 0.5, first), last), before = floor(position);
    return (Tap){(int)before, (int)fmin(before + 1, last), (float)(position - before)};
}

static float blend(const float *cells, Tap tap) {
    return cells[tap.before] + (cells[tap.after] - cells[tap.before]) * tap.share;
}

// Sums the prototypes over rows `top` to `bottom` and columns `left` to `right`, into rows of their full width.
static void sum_prototypes(const HostOutput *prototypes, const Candidates *candidates, int64_t row, int left, int top,
                           int right, int bottom, float *restrict sums) {
    const int64_t *dims = prototypes->shape.dims;
    for (int channel = 0; channel < dims[1]; channel++) {
        float weight = candidate_field(candidates, row, FIELD_EXTRA + channel);
        for (int y = top; y <= bottom; y++) {
            const float *cells = prototypes->data + (channel * dims[2] + y) * dims[3];
            for (int x = left; x <= right; x++) sums[(y - top) * dims[3] + x] += weight * cells[x];
        }
    }
}

anl_status mask_compute(const HostOutput *prototypes, const Candidates *candidates, int64_t row,
                        const Placement *letterbox, Region *region, anl_detection *detection) {
    const float *box = detection->box;
    anl_mask mask = {(int)ceilf(box[0]), (int)ceilf(box[1])};
    mask.width = (int)ceilf(box[2]) - mask.left;
    mask.height = (int)ceilf(box[3]) - mask.top;
    if (mask.width < 1 || mask.height < 1) return ANL_OK;

    int64_t cell_rows = prototypes->shape.dims[2], cell_columns = prototypes->shape.dims[3];
    const Rectangle *picture = &letterbox->picture;
    Axis across = axis_of(cell_columns, letterbox->width, picture->left, picture->width, letterbox->image->width);
    Axis down = axis_of(cell_rows, letterbox->height, picture->top, picture->height, letterbox->image->height);
    int top = tap_at(&down, mask.top).before, bottom = tap_at(&down, mask.top + mask.height - 1).after;

    Tap *taps = region_allocate(region, (size_t)mask.width, sizeof *taps);
    float *sums = region_allocate(region, (size_t)((bottom - top + 1) * cell_columns), sizeof *sums);
    uint8_t *pixels = region_allocate(region, (size_t)mask.height, (size_t)mask.width), *next = pixels;
    if (!taps || !sums || !pixels) return FAIL_OUT_OF_MEMORY();
    for (int x = 0; x < mask.width; x++) taps[x] = tap_at(&across, mask.left + x);
    sum_prototypes(prototypes, candidates, row, taps[0].before, top, taps[mask.width - 1].after, bottom, sums);

    bool any = false;
    for (int y = 0; y < mask.height; y++) {
        Tap rows = tap_at(&down, mask.top + y);
        const float *above = sums + (rows.before - top) * cell_columns,
                    *below = sums + (rows.after - top) * cell_columns;
        for (int x = 0; x < mask.width; x++)
            any |= *next++ = blend(above, taps[x]) * (1 - rows.share) + blend(below, taps[x]) * rows.share > 0;
    }
    mask.pixels = pixels;
    if (any) detection->mask = mask;
    return ANL_OK;
}
