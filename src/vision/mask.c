// Masks as ultralytics makes them at full resolution, but only inside the boxes, which are covered with square patches.
// A patch depends on a small window of the prototypes' cells, and is enlarged from it by two matrix products:
//
//     pixels [PATCH, PATCH] = row weights [PATCH, window] * sums [window, window] * column weights [window, PATCH] > 0
#include "vision/mask.h"

#include "base/error.h"
#include "base/shape.h"

#include <math.h>
#include <string.h>

// A run takes up to so many objects and patches. Sizes go in steps, so that few shapes are ever compiled.
enum { PATCH = 64, RUN_OBJECTS = 16, FEWEST_PATCHES = 32, RUN_PATCHES = 512, WINDOW_STEP = 8 };
enum { PROTOTYPES, COEFFICIENTS, CELLS, ROW_WEIGHTS, COLUMN_WEIGHTS, INPUT_COUNT };

// A pixel along one axis, as a sum of neighbouring cells.
enum { TAP_CELLS = 3 };
typedef struct Tap {
    int first;
    float weights[TAP_CELLS];
} Tap;

typedef struct Axis {
    Tap *taps; // for each of the picture's pixels
    int pixel_count, cell_count, window;
} Axis;

struct Masker {
    Stage stage;
    // These last while the pictures keep their size.
    Region region;
    anl_shape prototypes;
    Axis down, across;
    void *tables[INPUT_COUNT];
    int64_t table_patches; // what they have room for
};

anl_status masker_create(anl_context *context, Masker **masker) {
    if (!(*masker = ALLOCATE(Masker, 1))) return FAIL_OUT_OF_MEMORY();
    Builder own = builder_create(), *builder = &own;
    const int64_t any = ANL_UNKNOWN;
    Value prototypes = build_input(builder, ANL_FLOAT32, SHAPE(1, any, any, any));
    Value coefficients = build_input(builder, ANL_FLOAT32, SHAPE(RUN_OBJECTS, any));
    Value cells = build_input(builder, ANL_INT64, SHAPE(any, any, any));
    Value row_weights = build_input(builder, ANL_FLOAT32, SHAPE(any, PATCH, any));
    Value column_weights = build_input(builder, ANL_FLOAT32, SHAPE(any, any, PATCH));
    Value sums = NODE("MatMul", coefficients, NODE_WITH("Flatten", ATTRIBUTES(INTEGER("axis", 2)), prototypes));
    Value windows = NODE("Gather", NODE("Reshape", sums, INTEGERS(-1)), cells);
    Value pixels = NODE("Greater", NODE("MatMul", row_weights, NODE("MatMul", windows, column_weights)), SCALAR(0));
    return stage_build(&(*masker)->stage, context, ANL_PRECISION_FP32, builder, &pixels, 1);
}

void masker_destroy(Masker *masker) {
    if (!masker) return;
    stage_destroy(&masker->stage);
    region_free(&masker->region);
    memory_free(masker);
}

// Where sample `index` of `count` falls, when they span as much as `span` others do.
static double bilinear_position(int index, int count, int span) {
    return fmin(fmax((index + 0.5) * span / count - 0.5, 0), span - 1);
}

// The cells are enlarged `fineness` times, the picture's part is cut out of that, and it is resized again.
static Tap tap_at(const Axis *axis, int pixel, int fineness, int start, int length) {
    double fine = start + bilinear_position(pixel, axis->pixel_count, length);
    Tap tap = {0};
    for (int side = 0; side < 2; side++) {
        double share = 1 - fabs(floor(fine) + side - fine);
        double cell = bilinear_position((int)fine + side, axis->cell_count * fineness, axis->cell_count);
        if (side == 0) tap.first = (int)cell;
        for (int index = 0; index < TAP_CELLS; index++)
            tap.weights[index] += (float)(share * fmax(1 - fabs(tap.first + index - cell), 0));
    }
    return tap;
}

// The least enlargement of the cells that puts the picture's edges between them.
static int choose_fineness(const Placement *letterbox, const anl_shape *prototypes) {
    const Rectangle *picture = &letterbox->picture;
    int edges = picture->left | picture->top | picture->width | picture->height, fineness = 1;
    for (int64_t cell = letterbox->width / prototypes->dims[3]; cell > 1 && edges & (cell - 1); cell /= 2)
        fineness *= 2;
    return fineness;
}

// `start` and `length` place the picture on the canvas.
static anl_status axis_prepare(Axis *axis, int fineness, int canvas, int start, int length, Region *region) {
    double scale = (double)axis->cell_count * fineness / canvas;
    int first = (int)lrint(start * scale), span = (int)larger(lrint((start + length) * scale) - first, 1);
    if (!(axis->taps = region_allocate(region, (size_t)axis->pixel_count, sizeof(Tap)))) return FAIL_OUT_OF_MEMORY();
    for (int pixel = 0; pixel < axis->pixel_count; pixel++) {
        axis->taps[pixel] = tap_at(axis, pixel, fineness, first, span);
        int reach = axis->taps[pixel].first + TAP_CELLS - axis->taps[larger(pixel - PATCH + 1, 0)].first;
        axis->window = (int)round_up(larger(axis->window, reach), WINDOW_STEP);
    }
    return ANL_OK;
}

// For a patch that starts at `pixel`: [PATCH][window] for rows, and [window][PATCH] for columns.
static void axis_fill_weights(const Axis *axis, int pixel, bool is_rows, float *weights) {
    memset(weights, 0, PATCH * (size_t)axis->window * sizeof *weights);
    for (int offset = 0; offset < smaller(PATCH, axis->pixel_count - pixel); offset++) {
        const Tap *tap = &axis->taps[pixel + offset];
        for (int index = 0, cell = tap->first - axis->taps[pixel].first; index < TAP_CELLS; index++, cell++)
            weights[is_rows ? offset * axis->window + cell : cell * PATCH + offset] = tap->weights[index];
    }
}

static int64_t axis_cell(const Axis *axis, int pixel, int offset) {
    return smaller(axis->taps[pixel].first + offset, axis->cell_count - 1);
}

typedef struct Patch {
    const Choice *choice;
    const anl_mask *mask;
    int x, y; // within the mask
} Patch;

static anl_status masker_prepare(Masker *masker, const anl_shape *prototypes, const Placement *letterbox) {
    const anl_image *image = letterbox->image;
    if (shape_equal(&masker->prototypes, prototypes) && masker->down.pixel_count == image->height &&
        masker->across.pixel_count == image->width)
        return ANL_OK;
    region_free(&masker->region);
    *masker = (Masker){masker->stage, .down = {NULL, image->height, (int)prototypes->dims[2]},
                       .across = {NULL, image->width, (int)prototypes->dims[3]}};
    const Rectangle *picture = &letterbox->picture;
    int fineness = choose_fineness(letterbox, prototypes);
    TRY(axis_prepare(&masker->down, fineness, letterbox->height, picture->top, picture->height, &masker->region));
    TRY(axis_prepare(&masker->across, fineness, letterbox->width, picture->left, picture->width, &masker->region));
    masker->prototypes = *prototypes;
    return ANL_OK;
}

// What an earlier run left in the places that this one does not fill is harmless.
static anl_status bind_tables(Masker *masker, size_t patch_count) {
    int64_t patches = FEWEST_PATCHES, rows = masker->down.window, columns = masker->across.window;
    while (patches < (int64_t)patch_count) patches *= 2;
    const anl_shape shapes[INPUT_COUNT] = {[COEFFICIENTS] = SHAPE(RUN_OBJECTS, masker->prototypes.dims[1]),
                                           [CELLS] = SHAPE(patches, rows, columns),
                                           [ROW_WEIGHTS] = SHAPE(patches, PATCH, rows),
                                           [COLUMN_WEIGHTS] = SHAPE(patches, columns, PATCH)};
    for (size_t input = COEFFICIENTS; input < INPUT_COUNT; input++) {
        anl_dtype dtype = input == CELLS ? ANL_INT64 : ANL_FLOAT32;
        if (patches > masker->table_patches) {
            void *table = region_allocate(&masker->region, (size_t)shape_count(&shapes[input]), anl_dtype_size(dtype));
            if (!table) return FAIL_OUT_OF_MEMORY();
            masker->tables[input] = table;
        }
        TRY(stage_bind_memory(&masker->stage, input, dtype, shapes[input], masker->tables[input]));
    }
    masker->table_patches = larger(masker->table_patches, patches);
    return ANL_OK;
}

static void fill_tables(const Masker *masker, const Patch *patches, size_t count) {
    const Axis *down = &masker->down, *across = &masker->across;
    void *const *tables = masker->tables;
    int64_t channels = masker->prototypes.dims[1];
    int64_t *cell = tables[CELLS];
    for (size_t index = 0; index < count; index++) {
        const Patch *patch = &patches[index];
        int left = patch->mask->left + patch->x, top = patch->mask->top + patch->y;
        int64_t slot = patch->choice - patches->choice;
        memcpy((float *)tables[COEFFICIENTS] + slot * channels, patch->choice->extras, channels * sizeof(float));
        axis_fill_weights(down, top, true, (float *)tables[ROW_WEIGHTS] + index * PATCH * down->window);
        axis_fill_weights(across, left, false, (float *)tables[COLUMN_WEIGHTS] + index * PATCH * across->window);
        for (int y = 0; y < down->window; y++)
            for (int x = 0; x < across->window; x++)
                *cell++ = (slot * down->cell_count + axis_cell(down, top, y)) * across->cell_count +
                          axis_cell(across, left, x);
    }
}

static anl_status run_patches(Masker *masker, const Patch *patches, size_t count) {
    TRY(bind_tables(masker, count));
    fill_tables(masker, patches, count);
    TRY(stage_run_to_host(&masker->stage, 1));
    const uint8_t *pixels = masker->stage.outputs[0].data;
    for (const Patch *patch = patches; patch < patches + count; patch++, pixels += PATCH * PATCH) {
        const anl_mask *mask = patch->mask;
        for (int y = 0; y < smaller(PATCH, mask->height - patch->y); y++)
            memcpy((uint8_t *)mask->pixels + (size_t)(patch->y + y) * mask->width + patch->x, pixels + y * PATCH,
                   (size_t)smaller(PATCH, mask->width - patch->x));
    }
    return ANL_OK;
}

// Gives each mask its place and its memory.
static anl_status list_patches(const Choice *choices, anl_detection *detections, size_t count, Region *region,
                               Patch **patches, size_t *patch_count) {
    for (size_t object = 0; object < count; object++) {
        const float *box = detections[object].box;
        anl_mask *mask = &detections[object].mask;
        *mask = (anl_mask){(int)ceilf(box[0]), (int)ceilf(box[1])};
        mask->width = (int)ceilf(box[2]) - mask->left;
        mask->height = (int)ceilf(box[3]) - mask->top;
        mask->pixels = region_allocate(region, (size_t)mask->height, (size_t)mask->width);
        if (!mask->pixels) return FAIL_OUT_OF_MEMORY();
        for (int y = 0; y < mask->height; y += PATCH)
            for (int x = 0; x < mask->width; x += PATCH) {
                if (!(*patches = region_grow(region, *patches, *patch_count, sizeof(Patch))))
                    return FAIL_OUT_OF_MEMORY();
                (*patches)[(*patch_count)++] = (Patch){&choices[object], mask, x, y};
            }
    }
    return ANL_OK;
}

anl_status masker_run(Masker *masker, anl_tensor *prototypes, const Placement *letterbox, const Choice *choices,
                      anl_detection *detections, size_t count, Region *region) {
    TRY(masker_prepare(masker, anl_tensor_shape(prototypes), letterbox));
    TRY(anl_session_bind_input(masker->stage.session, PROTOTYPES, prototypes));
    Patch *patches = NULL;
    size_t patch_count = 0;
    TRY(list_patches(choices, detections, count, region, &patches, &patch_count));
    for (size_t first = 0, end = 0; first < patch_count; first = end) {
        while (end < patch_count && end - first < RUN_PATCHES &&
               patches[end].choice - patches[first].choice < RUN_OBJECTS)
            end++;
        TRY(run_patches(masker, patches + first, end - first));
    }
    for (size_t object = 0; object < count; object++) {
        anl_mask *mask = &detections[object].mask;
        if (!memchr(mask->pixels, 1, (size_t)mask->width * (size_t)mask->height)) *mask = (anl_mask){0};
    }
    return ANL_OK;
}
