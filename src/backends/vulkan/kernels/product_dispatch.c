// A product and its tile as the specialization and push constants of shaders/product_constants.glsl.
#include "backends/vulkan/kernels/product.h"

#include "base/arithmetic.h"
#include "base/error.h"

// Workgroups along the second axis before the third takes over: what every device allows.
enum { GRID_ROWS = 65535 };
enum { ID_FRAGMENT_PIXELS = 2, ID_TILE = 16 };

// How far the last tile may read along the axis, from its corner, and stay within the input.
static int64_t safe_reach(const Product *product, int axis, int tile_size) {
    const Window *window = &product->step.parameters.window;
    int64_t corner = (round_up(product->grid[axis], tile_size) - tile_size) * window->stride[axis] - window->pad[axis];
    int64_t reach = (tile_size - 1) * (int64_t)window->stride[axis] +
                    (window->size[axis] - 1) * (int64_t)window->dilation[axis] + 1;
    return smaller(product->step.inputs[0].shape.dims[2 + axis] - corner, reach);
}

// Whether multiplying by reciprocals that are rounded up gives the true quotients.
static bool divides_exactly(const Tiling *tiling) {
    return tiling->band_width > 1 && (tiling->bands > 1 || tiling->positions == tiling->band_width) &&
           tiling->positions <= UINT32_MAX / larger(tiling->band_width, tiling->bands);
}

// Appends to the specialization constants. The functions below follow the order of shaders/product_constants.glsl.
#define ADD_CONSTANTS(next, ...) add_constants(next, (int64_t[]){__VA_ARGS__}, COUNT_OF(((int64_t[]){__VA_ARGS__})))

static void add_constants(uint32_t **next, const int64_t *values, size_t count) {
    for (size_t i = 0; i < count; i++) *(*next)++ = (uint32_t)values[i];
}

static uint32_t find_shortcuts(const Product *product, const Tile *tile, const Tiling *tiling) {
    int64_t round = (int64_t)tile->stages * tile->split;
    const bool holds[] = {
        tiling->steps <= round && !tiling->is_general,
        tiling->steps % round == 0,
        product->grid[0] % tile->rows == 0,
        tiling->fills_fragments,
        tiling->positions == tiling->band_width,
        product->step.output.shape.dims[0] == 1,
        tiling->pixel_groups <= GRID_ROWS,
        divides_exactly(tiling),
        tiling->is_aligned,
        tiling->is_aligned && tiling->band_width == product->grid[1],
    };
    uint32_t shortcuts = 0;
    for (size_t i = 0; i < COUNT_OF(holds); i++) shortcuts |= (uint32_t)holds[i] << i;
    return shortcuts;
}

static void describe_tile(uint32_t **next, const Setting *setting, const Tile *tile, const Tiling *tiling) {
    const Lanes *lanes = &setting->lanes;
    int weight_words = lanes->weight_count / (arithmetic_is_half(setting->product->arithmetic) ? 2 : 1);
    ADD_CONSTANTS(next, tiling->size, lanes->team, lanes->pixels, lanes->depth, lanes->outputs, lanes->slots,
                  lanes->depth_run, lanes->output_run, lanes->pixel_step, lanes->run_step, lanes->input_slot_step,
                  lanes->sum_slot_step, lanes->input_first, lanes->relayed, lanes->weight_lanes, weight_words);
    ADD_CONSTANTS(next, tile->rows, tile->columns, tile->outputs, tile->pixel_teams, tile->output_teams, tile->split,
                  tile->stages, tile->pacing == PACING_TOGETHER, tile->pacing == PACING_APART, tiling->tap_rows,
                  tiling->tap_rows + setting->reduction.winograd, tiling->shared_pieces,
                  find_shortcuts(setting->product, tile, tiling));
}

static void describe_input(uint32_t **next, const Setting *setting, const Tile *tile, const Tiling *tiling) {
    const Product *product = setting->product;
    const Reduction *reduction = &setting->reduction;
    const Window *window = &product->step.parameters.window;
    const View *input = &product->step.inputs[0];
    const int64_t *weights = product->step.inputs[1].shape.dims;
    bool grouped = reduction->bundle_outputs != 0;
    ADD_CONSTANTS(next, window->size[0], window->size[1], window->stride[0], window->stride[1], window->dilation[0],
                  window->dilation[1], window->pad[0], window->pad[1], safe_reach(product, 0, tile->rows),
                  safe_reach(product, 1, tiling->is_aligned ? tile->columns * setting->lanes.pixels : 1));
    ADD_CONSTANTS(next, product->input_is_half, input->blocked_axis != NOT_BLOCKED, input->strides[3],
                  reduction->gathered ? reduction->channels : 0, reduction->gathered_columns);
    ADD_CONSTANTS(next, reduction->bundle_outputs, grouped ? weights[0] / product->step.parameters.groups : 0,
                  grouped ? weights[1] : 0, reduction->last_first_channel);
    ADD_CONSTANTS(next, product->image_sets > 1 ? product->row_sets : 0, product->row_sets > 1);
}

static void describe_store(uint32_t **next, const Product *product) {
    const Step *step = &product->step;
    const int64_t *output = step->output.shape.dims;
    const int32_t *shuffle = step->parameters.shuffle, *crop = step->parameters.crop;
    ADD_CONSTANTS(next, output[1] % CHANNEL_BLOCK != 0, step->half_arithmetic, product->pool);
    ADD_CONSTANTS(next, shuffle[0] ? output[1] : 0, shuffle[0], shuffle[1], crop[0], crop[1]);
    for (int axis = 0; axis < 2; axis++)
        ADD_CONSTANTS(next, shuffle[0] ? product->grid[axis] * shuffle[axis] - crop[axis] - output[2 + axis] : 0);
}

static void add_sizes(Dispatch *dispatch, const Product *product, const Tiling *tiling) {
    const View *input = &product->step.inputs[0];
    dispatch_add_words(dispatch, product->step.output.strides, 4);
    dispatch_add_words(dispatch, input->strides, 3);
    dispatch_add_words(dispatch, &input->shape.dims[2], 2);
    dispatch_add_words(dispatch, product->grid, 2);
    dispatch_add_word(dispatch, UINT32_MAX / tiling->bands + divides_exactly(tiling));
    dispatch_add_word(dispatch, UINT32_MAX / tiling->band_width + divides_exactly(tiling));
    dispatch_add_word(dispatch, tiling->positions);
    dispatch_add_word(dispatch, tiling->steps);
    dispatch_add_word(dispatch, product->step.inputs[1].shape.dims[0]);
    dispatch->group_count[0] = (uint32_t)tiling->output_groups;
    dispatch->group_count[1] = (uint32_t)smaller(tiling->pixel_groups, GRID_ROWS);
    dispatch->group_count[2] = (uint32_t)divide_up(tiling->pixel_groups, GRID_ROWS);
}

void describe_product(Dispatch *dispatch, const Setting *setting, const Tile *tile, const Tiling *tiling) {
    const Product *product = setting->product;
    const View *input = &product->step.inputs[0];
    uint32_t *next = dispatch->constants;
    describe_tile(&next, setting, tile, tiling);
    describe_input(&next, setting, tile, tiling);
    describe_store(&next, product);
    // Constant sizes save a few instructions a load, but a short kernel gains more from sharing its pipeline.
    if (!tiling->is_general) ADD_CONSTANTS(&next, input->strides[1], input->strides[2], tiling->steps);
    dispatch_allow_strides(dispatch, input);
}

Tile tile_from_constants(const uint32_t *constants) {
    const int32_t *tile = (const int32_t *)&constants[ID_TILE];
    Pacing pacing = tile[7] ? PACING_TOGETHER : tile[8] ? PACING_APART : PACING_FREE;
    return (Tile){
        tile[0], tile[1], tile[2], tile[3], tile[4], tile[5], tile[6], pacing, (int)constants[ID_FRAGMENT_PIXELS]};
}

anl_status dispatch_set_product(Dispatch *dispatch, Launch *launch, const Setting *setting, const Tile *tile,
                                const Tiling *tiling) {
    const Product *product = setting->product;
    dispatch->subgroup_size = arithmetic_uses_matrices(product->arithmetic) ? setting->lanes.team : 0;
    describe_product(dispatch, setting, tile, tiling);
    TRY(dispatch_add_view(dispatch, launch, &product->step.inputs[0]));
    TRY(product_pack(launch, product, &setting->lanes, &dispatch->locations[dispatch->location_count++],
                     &dispatch->phase));
    add_sizes(dispatch, product, tiling);
    return ANL_OK;
}
