// Choosing a tile from a memory budget and the network's reach, and stitching the results.
#include "vision/tiler.h"

#include "base/error.h"
#include "base/shape.h"

#include <inttypes.h>
#include <math.h>
#include <string.h>

// The probe's sides have many factors, and are unlike each other and the usual numbers of channels.
enum { PROBE_WIDTH = 384, PROBE_HEIGHT = 768, SCALE_LIMIT = 64, SIDE_LIMIT = 1 << 20, BICUBIC_REACH = 2 };
enum { BAND_ROWS = 32, COPYING_THREADS = 8 };
#define DEFAULT_BUDGET_LIMIT ((uint64_t)2 << 30)

static anl_status measure_network(Tiler *tiler) {
    const PictureNetwork *network = &tiler->network;
    int width = network->width == ANL_UNKNOWN ? PROBE_WIDTH : network->width;
    int height = network->height == ANL_UNKNOWN ? PROBE_HEIGHT : network->height;
    anl_shape shape;
    uint64_t working_bytes;
    TRY(picture_network_probe(network, width, height, NULL, 1, &shape, &working_bytes));
    tiler->bytes_per_pixel = fmax((double)working_bytes / width / height, 1);

    bool last = tiler->output_channels_last = shape.dims[3] < shape.dims[1];
    int64_t channels = shape.dims[last ? 3 : 1], scale = shape.dims[last ? 2 : 3] / width;
    anl_shape expected =
        last ? SHAPE(1, scale * height, scale * width, channels) : SHAPE(1, channels, scale * height, scale * width);
    if (!shape_equal(&shape, &expected) || scale < 1 || scale > SCALE_LIMIT || (channels != 1 && channels != 3))
        return FAIL(ANL_ERROR_UNSUPPORTED,
                    "for %d by %d pixels the model gives %s, which is not that picture or a multiple of it", width,
                    height, shape_text(&shape).text);
    tiler->scale = (int)scale;
    tiler->output_channels = (int)channels;
    return reach_measure(network, width, height, &tiler->reach);
}

anl_status tiler_initialize(Tiler *tiler, anl_context *context, const anl_graph *graph, anl_precision precision,
                            const anl_tiling *tiling) {
    if (smaller(tiling->tile, tiling->overlap) < 0 || larger(tiling->tile, tiling->overlap) > SIDE_LIMIT)
        return FAIL(ANL_ERROR_ARGUMENT, "a tile and its overlap must be from 0 to %d pixels", SIDE_LIMIT);
    tiler->precision = precision;
    tiler->tiling = *tiling;
    TRY(picture_network_inspect(graph, &tiler->network));

    bool on_cpu = anl_context_device(context)->kind == ANL_DEVICE_CPU; // whose cores the context's own threads hold
    TRY(thread_pool_create(on_cpu ? 1 : (int)smaller(usable_core_count(), COPYING_THREADS), &tiler->threads));

    // Each new size builds a graph around the network, so keep a copy; and a model, since that keeps the context.
    TRY(anl_graph_create(&tiler->graph));
    TRY(anl_graph_join(tiler->graph, graph, NULL, 0));
    TRY(anl_graph_cut(tiler->graph, NULL, 0, &anl_graph_output(graph, 0)->name, 1));
    tiler->network.graph = tiler->graph;
    TRY(anl_model_create(context, tiler->graph, &(anl_model_options){.precision = precision}, &tiler->stage.model));
    return measure_network(tiler);
}

static void release_tile_inputs(Tiler *tiler) {
    for (size_t index = 0; index < TILER_INPUT_LIMIT; index++) anl_tensor_destroy(tiler->tile_inputs[index]);
    memset((void *)tiler->tile_inputs, 0, sizeof tiler->tile_inputs);
}

void tiler_destroy(Tiler *tiler) {
    release_tile_inputs(tiler);
    stage_destroy(&tiler->stage);
    anl_graph_destroy(tiler->graph);
    thread_pool_destroy(tiler->threads);
}

Value build_tiled_network(Builder *builder, const Tiler *tiler, Value planes) {
    Value output;
    build_network(builder, &tiler->network, planes, &output, 1);
    return tiler->output_channels_last ? build_channels_first(builder, output) : output;
}

// How one side of the picture is cut.
typedef struct Cut {
    int length; // of the picture
    int padded; // to the alignment, and to a tile at least
    int tile, overlap, alignment;
} Cut;

static Cut cut_whole(const Tiler *tiler, const TiledWork *work, int length, int fixed) {
    int alignment = tiler->reach.alignment;
    for (size_t index = 0; index < work->input_count; index++)
        if (work->inputs[index].format == ANL_PIXELS_NV12 && alignment % 2) alignment *= 2;
    int overlap = tiler->tiling.overlap ? tiler->tiling.overlap : (int)larger(tiler->reach.overlap, BICUBIC_REACH);
    int padded = (int)larger(round_up(length, alignment), fixed);
    return (Cut){length, padded, fixed == ANL_UNKNOWN ? padded : fixed, (int)round_up(overlap, alignment), alignment};
}

// Takes the fewest tiles no longer than `limit`, and makes them as short as that number allows.
static void cut_within(Cut *cut, double limit) {
    if (limit >= cut->padded) return;
    int64_t core = larger(((int64_t)limit - 2 * cut->overlap) / cut->alignment, 1) * cut->alignment;
    int64_t inner = cut->padded - 2 * cut->overlap;
    if (inner > core)
        cut->tile = (int)round_up(divide_up(inner, divide_up(inner, core)), cut->alignment) + 2 * cut->overlap;
}

static uint64_t memory_budget(const Tiler *tiler) {
    if (tiler->tiling.memory_bytes) return tiler->tiling.memory_bytes;
    uint64_t quarter = anl_context_device(anl_model_context(tiler->stage.model))->memory_bytes / 4;
    return quarter && quarter < DEFAULT_BUDGET_LIMIT ? quarter : DEFAULT_BUDGET_LIMIT;
}

// Without a setting that asks for tiles, a network that sees the whole picture gets all of it, whatever that takes.
static bool budget_applies(const Tiler *tiler) {
    bool is_fixed = tiler->network.width != ANL_UNKNOWN || tiler->network.height != ANL_UNKNOWN;
    bool may_tile = !tiler->reach.global || tiler->tiling.overlap || tiler->tiling.memory_bytes;
    return !is_fixed && !tiler->tiling.tile && may_tile;
}

static anl_status choose_cuts(const Tiler *tiler, const TiledWork *work, Cut *across, Cut *down) {
    *across = cut_whole(tiler, work, work->inputs[0].width, tiler->network.width);
    *down = cut_whole(tiler, work, work->inputs[0].height, tiler->network.height);
    if (budget_applies(tiler)) {
        double pixels = (double)memory_budget(tiler) / tiler->bytes_per_pixel;
        cut_within(across, fmax(sqrt(pixels), pixels / down->padded));
        cut_within(down, pixels / across->tile);
    } else if (tiler->tiling.tile) {
        if (tiler->network.width == ANL_UNKNOWN) cut_within(across, tiler->tiling.tile + 2 * across->overlap);
        if (tiler->network.height == ANL_UNKNOWN) cut_within(down, tiler->tiling.tile + 2 * down->overlap);
    }

    const anl_node *global = tiler->reach.global;
    for (const Cut *cut = across; cut; cut = cut == across ? down : NULL) {
        if (cut->tile == cut->padded) continue;
        if (global && !tiler->tiling.overlap)
            return FAIL(ANL_ERROR_UNSUPPORTED,
                        "the picture needs tiles, but a %s node (\"%s\") may see all of it, so they could show seams; "
                        "set an overlap to tile it anyway",
                        global->operator_name, global->name ? global->name : global->outputs[0]);
        if (cut->tile <= 2 * cut->overlap)
            return FAIL(ANL_ERROR_UNSUPPORTED,
                        "the model's fixed size of %d leaves no room for an overlap of %d; set a smaller one",
                        cut->tile, cut->overlap);
    }
    return ANL_OK;
}

static anl_status build_stage(Tiler *tiler, const TiledWork *work, int width, int height, uint64_t *bytes) {
    TiledWork tile = *work;
    for (size_t index = 0; index < work->input_count; index++) {
        tile.inputs[index].width = width;
        tile.inputs[index].height = height;
    }
    tile.output.width = width * tiler->scale;
    tile.output.height = height * tiler->scale;
    Builder builder = builder_create();
    Value pixels = build_pixels(&builder, work->build(&builder, tiler, &tile), &tile.output);
    release_tile_inputs(tiler);
    TRY(stage_build(&tiler->stage, anl_model_context(tiler->stage.model), tiler->precision, &builder, &pixels, 1));

    *bytes = (uint64_t)tile.output.width * (uint64_t)tile.output.height * image_pixel_bytes(&tile.output);
    for (size_t index = 0; index < work->input_count; index++) {
        anl_shape shape = image_shape(&tile.inputs[index]);
        anl_tensor **tensor = &tiler->tile_inputs[index];
        TRY(anl_tensor_create(anl_model_context(tiler->stage.model), tile.inputs[index].dtype, &shape, tensor));
        TRY(anl_session_bind_input(tiler->stage.session, index, *tensor));
        *bytes += anl_tensor_bytes(*tensor);
    }
    anl_session_info info;
    TRY(anl_session_describe(tiler->stage.session, &info));
    *bytes += info.working_bytes;
    tiler->tile_width = width;
    tiler->tile_height = height;
    return ANL_OK;
}

// The memory that a pixel takes is at first a guess from the CPU, and is corrected until the tile fits.
static anl_status prepare_stage(Tiler *tiler, const TiledWork *work) {
    tiler->built = (TiledWork){0};
    for (double last_pixels = INFINITY;;) {
        Cut across, down;
        uint64_t bytes;
        TRY(choose_cuts(tiler, work, &across, &down));
        double pixels = (double)across.tile * down.tile;
        if (pixels >= last_pixels)
            return FAIL(ANL_ERROR_OUT_OF_MEMORY,
                        "even the smallest tile takes about %.0f MB, over the budget of %" PRIu64 " MB",
                        pixels * tiler->bytes_per_pixel / 1e6, memory_budget(tiler) / 1000000);
        TRY(build_stage(tiler, work, across.tile, down.tile, &bytes));
        if (!budget_applies(tiler) || bytes <= memory_budget(tiler)) break;
        tiler->bytes_per_pixel = 1.05 * (double)bytes / pixels;
        last_pixels = pixels;
    }
    tiler->built = *work;
    return ANL_OK;
}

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
    Rectangle part = {transfer->x.origin, transfer->y.origin, transfer->tiler->tile_width,
                      transfer->tiler->tile_height};
    image_copy_row(transfer->image, part, (int)row, transfer->tile);
}

static void store_row(const Transfer *transfer, size_t row) {
    Span x = transfer->x, y = transfer->y;
    size_t scale = (size_t)transfer->tiler->scale, pixel = image_pixel_bytes(transfer->image) * scale;
    size_t from = ((y.start - y.origin) * scale + row) * transfer->tiler->tile_width + (x.start - x.origin);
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

static anl_status run_tile(Tiler *tiler, const TiledWork *work, Span x, Span y) {
    for (size_t index = 0; index < work->input_count; index++) {
        anl_tensor *input = tiler->tile_inputs[index];
        size_t rows = (size_t)anl_tensor_shape(input)->dims[0];
        TRY(transfer_run((Transfer){tiler, &work->inputs[index], x, y, NULL, rows, load_row}, input, ANL_WRITE));
    }
    TRY(anl_session_run(tiler->stage.session));

    anl_tensor *output = anl_session_output(tiler->stage.session, 0);
    int64_t scale = tiler->scale;
    anl_shape expected =
        SHAPE(1, scale * tiler->tile_height, scale * tiler->tile_width, anl_pixel_channels(work->output.format));
    if (!shape_equal(anl_tensor_shape(output), &expected))
        return FAIL(ANL_ERROR_UNSUPPORTED, "the model's output does not grow in step with its input");
    size_t rows = (size_t)((y.end - y.start) * scale);
    return transfer_run((Transfer){tiler, &work->output, x, y, NULL, rows, store_row}, output, ANL_READ);
}

static anl_status check_images(const Tiler *tiler, const TiledWork *work) {
    const anl_image *first = &work->inputs[0], *output = &work->output;
    for (const anl_image *input = first; input < first + work->input_count; input++) {
        if (input->tensor || output->tensor) return FAIL(ANL_ERROR_UNSUPPORTED, "this job takes pixels, not tensors");
        if (input->width != first->width || input->height != first->height)
            return FAIL(ANL_ERROR_ARGUMENT, "the pictures differ in size: %d by %d, and %d by %d", first->width,
                        first->height, input->width, input->height);
    }
    if (output->width != first->width * tiler->scale || output->height != first->height * tiler->scale)
        return FAIL(ANL_ERROR_ARGUMENT, "the output must be %d by %d pixels", first->width * tiler->scale,
                    first->height * tiler->scale);
    return output->format != ANL_PIXELS_NV12 ? ANL_OK : FAIL(ANL_ERROR_UNSUPPORTED, "the output cannot be NV12");
}

static bool is_built_for(const Tiler *tiler, const TiledWork *work) {
    bool matches = image_matches(&tiler->built.output, &work->output);
    for (size_t index = 0; index < work->input_count; index++)
        matches &= image_matches(&tiler->built.inputs[index], &work->inputs[index]);
    return matches;
}

anl_status tiler_run(Tiler *tiler, const TiledWork *work) {
    Cut across, down;
    TRY(check_images(tiler, work));
    if (!is_built_for(tiler, work)) TRY(prepare_stage(tiler, work));
    TRY(choose_cuts(tiler, work, &across, &down));
    if (work->parameter)
        TRY(stage_bind_memory(&tiler->stage, work->input_count, ANL_FLOAT32, (anl_shape){0}, work->parameter));
    for (Span y = span_from(&down, 0); y.start < down.length; y = span_from(&down, y.end))
        for (Span x = span_from(&across, 0); x.start < across.length; x = span_from(&across, x.end))
            TRY(run_tile(tiler, work, x, y));
    return ANL_OK;
}
