// Choosing a tile from a memory budget and the network's reach, and building the graph for it.
#include "vision/tiler.h"

#include "base/error.h"
#include "base/shape.h"

#include <inttypes.h>
#include <math.h>
#include <string.h>

// The probe's sides have many factors, and are unlike each other and the usual numbers of channels.
enum { PROBE_WIDTH = 384, PROBE_HEIGHT = 768, SCALE_LIMIT = 64, SIDE_LIMIT = 1 << 20, BICUBIC_REACH = 2 };
enum { COPYING_THREADS = 8 };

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
    TRY(picture_network_initialize(&tiler->network, graph, 1));

    bool on_cpu = anl_context_device(context)->kind == ANL_DEVICE_CPU; // whose cores the context's own threads hold
    TRY(thread_pool_create(on_cpu ? 1 : (int)smaller(usable_core_count(), COPYING_THREADS), &tiler->threads));

    // Until there is a picture, this model checks the graph and keeps the context.
    TRY(anl_model_create(context, tiler->network.graph, &(anl_model_options){.precision = precision},
                         &tiler->stage.model));
    return measure_network(tiler);
}

static void release_tiles(Tiler *tiler) {
    for (size_t index = 0; index < TILER_INPUT_LIMIT; index++) anl_tensor_destroy(tiler->tile_inputs[index]);
    memset((void *)tiler->tile_inputs, 0, sizeof tiler->tile_inputs);
    for (size_t index = 0; index < COUNT_OF(tiler->surveys); index++) stage_destroy(&tiler->surveys[index]);
}

void tiler_destroy(Tiler *tiler) {
    release_tiles(tiler);
    stage_destroy(&tiler->stage);
    picture_network_destroy(&tiler->network);
    thread_pool_destroy(tiler->threads);
}

Value build_tiled_network(Builder *builder, const Tiler *tiler, Value planes) {
    int width = cut_piece(&tiler->across), height = cut_piece(&tiler->down);
    Value output = NODE_WITH("Pad", ATTRIBUTES({"mode", ANL_ATTRIBUTE_STRING, .string = "edge"}), planes,
                             INTEGERS(0, 0, 0, 0, 0, 0, tiler->down.tile - height, tiler->across.tile - width));
    build_network(builder, &tiler->network, output, &output, 1);
    if (tiler->output_channels_last) output = build_channels_first(builder, output);
    output = build_slice(builder, output, 2, 0, (int64_t)height * tiler->scale);
    return build_slice(builder, output, 3, 0, (int64_t)width * tiler->scale);
}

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
    const anl_device_info *device = anl_context_device(anl_model_context(tiler->stage.model));
    uint64_t quarter = device->memory_bytes / 4, limit = (uint64_t)(device->kind == ANL_DEVICE_DISCRETE_GPU ? 8 : 2)
                                                         << 30;
    return quarter && quarter < limit ? quarter : limit;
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

static Value build_tile(Builder *builder, const Tiler *tiler, const TiledWork *tile, bool whole) {
    Planes inputs[TILER_INPUT_LIMIT] = {0};
    for (size_t index = 0; index < tile->input_count; index++)
        inputs[index] = build_unit_planes(builder, &tile->inputs[index]);
    Value survey = !tile->build_survey ? NULL
                   : whole             ? tile->build_survey(builder, &tile->inputs[0], inputs[0].rgb)
                                       : build_input(builder, ANL_FLOAT32, SHAPE(SURVEY_SUMS));
    return build_pixels(builder, tile->build(builder, tiler, tile, inputs, survey), &tile->output);
}

static anl_status build_stage(Tiler *tiler, const TiledWork *work, uint64_t *bytes) {
    release_tiles(tiler);
    int width = cut_piece(&tiler->across), height = cut_piece(&tiler->down);
    TiledWork tile = *work;
    tile.output = image_resized(work->output, width * tiler->scale, height * tiler->scale);
    *bytes = image_bytes(&tile.output);
    for (size_t index = 0; index < work->input_count; index++) {
        tile.inputs[index] = image_resized(work->inputs[index], width, height);
        *bytes += image_bytes(&tile.inputs[index]);
    }
    Builder builder = builder_create();
    Value pixels = build_tile(&builder, tiler, &tile, tiler_is_whole(tiler));
    TRY(stage_build(&tiler->stage, anl_model_context(tiler->stage.model), tiler->precision, &builder, &pixels, 1));

    anl_tensor_info output;
    anl_session_info info;
    anl_shape expected = image_shape(&tile.output);
    TRY(anl_session_output_info(tiler->stage.session, 0, &output));
    if (!shape_equal(&output.shape, &expected))
        return FAIL(ANL_ERROR_UNSUPPORTED, "the model's output does not grow in step with its input");
    TRY(anl_session_describe(tiler->stage.session, &info));
    *bytes += info.working_bytes;
    return ANL_OK;
}

// The memory that a pixel takes is at first a guess from the CPU, and is corrected until the tile fits.
static anl_status prepare_stage(Tiler *tiler, const TiledWork *work) {
    tiler->built = (TiledWork){0};
    for (double last_pixels = INFINITY;;) {
        uint64_t bytes;
        TRY(choose_cuts(tiler, work, &tiler->across, &tiler->down));
        double pixels = (double)tiler->across.tile * tiler->down.tile;
        if (pixels >= last_pixels)
            return FAIL(ANL_ERROR_OUT_OF_MEMORY,
                        "even the smallest tile takes about %.0f MB, over the budget of %" PRIu64 " MB",
                        pixels * tiler->bytes_per_pixel / 1e6, memory_budget(tiler) / 1000000);
        TRY(build_stage(tiler, work, &bytes));
        if (!budget_applies(tiler) || bytes <= memory_budget(tiler)) break;
        tiler->bytes_per_pixel = 1.05 * (double)bytes / pixels;
        last_pixels = pixels;
    }
    tiler->built = *work;
    return ANL_OK;
}

static anl_status check_images(const Tiler *tiler, const TiledWork *work) {
    const anl_image *first = &work->inputs[0], *output = &work->output;
    for (const anl_image *input = first; input < first + work->input_count; input++) {
        if (input->pixels == output->pixels && input->tensor == output->tensor)
            return FAIL(ANL_ERROR_ARGUMENT, "the output cannot be one of the inputs");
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
    TRY(check_images(tiler, work));
    if (!is_built_for(tiler, work)) TRY(prepare_stage(tiler, work));
    return tiler_stitch(tiler, work);
}
