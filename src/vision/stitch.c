// Taking a picture through a tiler's graph: as it is if it fits, and otherwise tile by tile.
#include "base/error.h"
#include "base/shape.h"
#include "vision/tiler.h"

#include <string.h>

enum { BAND_ROWS = 32 };

// A tile's place along one side: it starts at `origin`, and its results are kept from `start` to `end`.
typedef struct Span {
    int origin, start, end;
} Span;

static Span span_from(const Cut *cut, int start) {
    int origin = (int)smaller(larger(start - cut->overlap, 0), cut->padded - cut->tile);
    bool is_last = origin + cut->tile == cut->padded;
    return (Span){origin, start, (int)smaller(cut->length, origin + cut->tile - (is_last ? 0 : cut->overlap))};
}

// The rows that go between a picture and a mapped tile.
typedef struct Transfer {
    const Tiler *tiler;
    const anl_image *image;
    Span x, y;
    void *tile;
    size_t rows;
    void (*copy_row)(const struct Transfer *transfer, size_t row);
} Transfer;

static void load_row(const Transfer *transfer, size_t row) {
    Rectangle part = {transfer->x.origin, transfer->y.origin, cut_piece(&transfer->tiler->across),
                      cut_piece(&transfer->tiler->down)};
    image_copy_row(transfer->image, part, (int)row, transfer->tile);
}

static void store_row(const Transfer *transfer, size_t row) {
    Span x = transfer->x, y = transfer->y;
    size_t scale = (size_t)transfer->tiler->scale, pixel = image_pixel_bytes(transfer->image) * scale;
    size_t from = ((y.start - y.origin) * scale + row) * cut_piece(&transfer->tiler->across) + (x.start - x.origin);
    memcpy((uint8_t *)transfer->image->pixels + (y.start * scale + row) * transfer->image->stride + x.start * pixel,
           (uint8_t *)transfer->tile + from * pixel, (x.end - x.start) * pixel);
}

static void copy_band(void *argument, size_t band, int worker) {
    (void)worker;
    const Transfer *transfer = argument;
    for (size_t row = band * BAND_ROWS; row < (band + 1) * BAND_ROWS && row < transfer->rows; row++)
        transfer->copy_row(transfer, row);
}

static anl_status transfer_run(Transfer transfer, anl_tensor *tensor, anl_access access) {
    TRY(anl_tensor_map(tensor, access, &transfer.tile));
    thread_pool_run(transfer.tiler->threads, (size_t)divide_up((int64_t)transfer.rows, BAND_ROWS), copy_band,
                    &transfer);
    return anl_tensor_unmap(tensor);
}

static anl_status load_tile(Tiler *tiler, size_t input, const anl_image *image, Span x, Span y) {
    anl_image tile = image_resized(*image, cut_piece(&tiler->across), cut_piece(&tiler->down));
    anl_shape shape = image_shape(&tile);
    anl_tensor **tensor = &tiler->tile_inputs[input];
    if (!*tensor) TRY(anl_tensor_create(anl_model_context(tiler->stage.model), image->dtype, &shape, tensor));
    TRY(anl_session_bind_input(tiler->stage.session, input, *tensor));
    return transfer_run((Transfer){tiler, image, x, y, NULL, (size_t)shape.dims[0], load_row}, *tensor, ANL_WRITE);
}

// An image that is one dense tile is given to the device as it is.
static anl_status run_tile(Tiler *tiler, const TiledWork *work, Span x, Span y) {
    Stage *stage = &tiler->stage;
    for (size_t index = 0; index < work->input_count; index++) {
        const anl_image *input = &work->inputs[index];
        TRY(tiler_is_whole(tiler) && image_is_dense(input) ? stage_bind_image(stage, index, input)
                                                           : load_tile(tiler, index, input, x, y));
    }
    const anl_image *output = &work->output;
    bool is_direct = tiler_is_whole(tiler) && image_is_dense(output);
    TRY(is_direct && !output->tensor
            ? stage_bind_output_memory(stage, 0, output->dtype, image_shape(output), output->pixels)
            : anl_session_bind_output(stage->session, 0, output->tensor));
    TRY(anl_session_run(stage->session));
    if (is_direct) return ANL_OK;
    size_t rows = (size_t)(y.end - y.start) * (size_t)tiler->scale;
    return transfer_run((Transfer){tiler, output, x, y, NULL, rows, store_row}, anl_session_output(stage->session, 0),
                        ANL_READ);
}

// In strips of about a tile's area.
static anl_status run_survey(Tiler *tiler, const TiledWork *work, float sums[SURVEY_SUMS]) {
    const anl_image *image = &work->inputs[0];
    int rows = (int)round_up(divide_up((int64_t)tiler->across.tile * tiler->down.tile, image->width), SURVEY_BLOCK);
    for (int top = 0; top < image->height; top += rows) {
        anl_image strip = image_resized(*image, image->width, (int)smaller(rows, image->height - top));
        strip.pixels = (uint8_t *)image->pixels + (size_t)top * image->stride;
        Stage *stage = &tiler->surveys[strip.height < rows];
        if (!stage->model) {
            Builder builder = builder_create();
            Value result = work->build_survey(&builder, &strip, build_unit_planes(&builder, &strip).rgb);
            TRY(stage_build(stage, anl_model_context(tiler->stage.model), ANL_PRECISION_FP32, &builder, &result, 1));
        }
        TRY(stage_bind_image(stage, 0, &strip));
        TRY(stage_run_to_host(stage, 1));
        for (int index = 0; index < SURVEY_SUMS; index++) sums[index] += ((const float *)stage->outputs[0].data)[index];
    }
    return stage_bind_memory(&tiler->stage, work->input_count, ANL_FLOAT32, SHAPE(SURVEY_SUMS), sums);
}

static anl_status run_tiles(Tiler *tiler, const TiledWork *work) {
    const Cut *across = &tiler->across, *down = &tiler->down;
    float sums[SURVEY_SUMS] = {0};
    if (work->build_survey && !tiler_is_whole(tiler)) TRY(run_survey(tiler, work, sums));
    for (Span y = span_from(down, 0); y.start < down->length; y = span_from(down, y.end))
        for (Span x = span_from(across, 0); x.start < across->length; x = span_from(across, x.end))
            TRY(run_tile(tiler, work, x, y));
    return ANL_OK;
}

// Tiles are cut on the host, so tensors are mapped while that goes on.
anl_status tiler_stitch(Tiler *tiler, const TiledWork *work) {
    if (tiler_is_whole(tiler)) return run_tiles(tiler, work);
    TiledWork on_host = *work;
    anl_tensor *mapped[TILER_INPUT_LIMIT + 1];
    size_t mapped_count = 0;
    anl_status status = ANL_OK;
    for (size_t index = 0; index <= work->input_count && status == ANL_OK; index++) {
        anl_image *image = index < work->input_count ? &on_host.inputs[index] : &on_host.output;
        if (!image->tensor) continue;
        status = anl_tensor_map(image->tensor, index < work->input_count ? ANL_READ : ANL_WRITE, &image->pixels);
        if (status == ANL_OK) mapped[mapped_count++] = image->tensor;
        image->tensor = NULL;
    }
    if (status == ANL_OK) status = run_tiles(tiler, &on_host);
    while (mapped_count) {
        anl_status unmapped = anl_tensor_unmap(mapped[--mapped_count]);
        if (status == ANL_OK) status = unmapped;
    }
    return status;
}
