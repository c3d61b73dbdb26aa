// The kernels of convolve and matmul: a tile of shaders/product.comp, turned into a dispatch.
#include "backends/vulkan/kernels/product.h"

#include "backends/vulkan/kernels/encode.h"
#include "base/arithmetic.h"
#include "base/error.h"
#include "shaders.h"

#include <math.h>
#include <stdio.h>

// Workgroups along the second axis before the third takes over: what every device allows.
enum { GRID_ROWS = 65535 };

static const struct {
    const Shader *shader, *filtered;
} arithmetics[ARITHMETIC_COUNT] = {
    [ARITHMETIC_MATRIX] = {&shader_product_matrix, &shader_product_matrix_filtered},
    [ARITHMETIC_TRIPLE] = {&shader_product_triple, &shader_product_triple_filtered},
    [ARITHMETIC_PACKED] = {&shader_product_packed, &shader_product_packed_filtered},
    [ARITHMETIC_FLOAT] = {&shader_product_float, &shader_product_float_filtered},
    [ARITHMETIC_INTEGER] = {&shader_product_integer},
    [ARITHMETIC_DEPTHWISE] = {&shader_product_depthwise},
};

static Product launched_product(const Launch *launch) {
    return product_of(launch, chain_head(launch->plan, launch->step), launch->step);
}

static int list_tiles(const Launch *launch, KernelName names[KERNEL_CANDIDATE_CAPACITY]) {
    Product product = launched_product(launch);
    Tiles found = product_tiles(launch->traits, &product);
    for (int i = 0; i < found.count; i++) {
        const Tile *tile = &found.tiles[i];
        char patch[32] = "";
        if (tile->patch[0]) (void)snprintf(patch, sizeof patch, " patch %dx%d", tile->patch[0], tile->patch[1]);
        (void)snprintf(names[i].text, sizeof names[i].text, "%s %dx%dx%dx%d teams %dx%dx%d stages %d%s%.16s",
                       arithmetic_name(product.arithmetic), tile->pixel_lanes, tile->rows, tile->columns, tile->outputs,
                       tile->pixel_teams, tile->output_teams, tile->split, tile->stages, tile->fenced ? "+" : "",
                       patch);
    }
    return found.count;
}

// Whether a tap of some output, counted up to a whole tile, falls outside the input along the axis.
static bool leaves_input(const Product *product, int axis, int tile_size) {
    const Step *step = &product->step;
    const Window *window = &step->parameters.window;
    int64_t last = (round_up(product->grid[axis], tile_size) - 1) * window->stride[axis] +
                   (int64_t)(window->size[axis] - 1) * window->dilation[axis] - window->pad[axis];
    return window->pad[axis] > 0 || last >= step->inputs[0].shape.dims[2 + axis];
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

static void describe_tile(uint32_t **next, const Setting *setting, const Tile *tile, const Tiling *tiling) {
    const Lanes *lanes = &setting->lanes;
    int weight_words = lanes->weight_count / (arithmetic_is_half(setting->product->arithmetic) ? 2 : 1);
    int64_t round = (int64_t)tile->stages * tile->split;
    ADD_CONSTANTS(next, tiling->size, lanes->team, lanes->pixels, lanes->depth, lanes->outputs, lanes->slots,
                  lanes->depth_run, lanes->output_run, lanes->pixel_step, lanes->run_step, lanes->input_slot_step,
                  lanes->sum_slot_step, lanes->input_first, lanes->relayed, lanes->weight_lanes, weight_words);
    ADD_CONSTANTS(next, tile->rows, tile->columns, tile->outputs, tile->pixel_teams, tile->output_teams, tile->split,
                  tile->stages, tile->fenced, tiling->tap_rows, tiling->shared_pieces);
    ADD_CONSTANTS(next, tiling->steps <= round, tiling->steps % round == 0,
                  tiling->positions == setting->product->grid[1], setting->product->step.output.shape.dims[0] == 1,
                  divides_exactly(tiling));
}

static void describe_input(uint32_t **next, const Launch *launch, const Setting *setting, const Tile *tile) {
    const Product *product = setting->product;
    const Reduction *reduction = &setting->reduction;
    const Window *window = &product->step.parameters.window;
    const View *input = &product->step.inputs[0];
    const int64_t *weights = product->step.inputs[1].shape.dims;
    bool grouped = reduction->bundle_outputs != 0;
    ADD_CONSTANTS(next, window->size[0], window->size[1], window->stride[0], window->stride[1], window->dilation[0],
                  window->dilation[1], window->pad[0], window->pad[1], leaves_input(product, 0, tile->rows),
                  leaves_input(product, 1, 1));
    ADD_CONSTANTS(next, view_is_half(launch, input), input->blocked_axis != NOT_BLOCKED, input->strides[3],
                  reduction->gathered ? reduction->channels : 0);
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

anl_status dispatch_set_product(Dispatch *dispatch, Launch *launch, const Setting *setting, const Tile *tile,
                                const Tiling *tiling) {
    const Product *product = setting->product;
    dispatch->subgroup_size = arithmetic_uses_matrices(product->arithmetic) ? setting->lanes.team : 0;
    const View *input = &product->step.inputs[0];
    TRY(dispatch_add_view(dispatch, launch, input));
    TRY(product_pack(launch, product, &setting->lanes, &dispatch->locations[dispatch->location_count++],
                     &dispatch->phase));
    uint32_t *next = dispatch->constants;
    describe_tile(&next, setting, tile, tiling);
    describe_input(&next, launch, setting, tile);
    describe_store(&next, product);
    // Constant strides cut a third of a load's instructions. A software driver would rather share pipelines.
    if (!launch->traits->is_software || tile->split > 1) ADD_CONSTANTS(&next, input->strides[1], input->strides[2]);
    add_sizes(dispatch, product, tiling);
    return ANL_OK;
}

// Comes right after the epilogue.
static anl_status add_filter(Dispatch *dispatch, Launch *launch, const Product *product, const Tile *tile) {
    const Filter *filter = &product->filter;
    const Window *window = &filter->window;
    const int64_t *output = product->step.output.shape.dims;
    uint32_t *next = &dispatch->constants[FIRST_EXTRA_CONSTANT];
    ADD_CONSTANTS(&next, window->size[0], window->size[1], window->stride[0], window->stride[1], window->pad[0],
                  window->pad[1], output[2], output[3], tile->patch[0], tile->patch[1], filter->first_slot,
                  filter->has_weights);
    dispatch->shader = arithmetics[product->arithmetic].filtered;
    if (!filter->has_weights) return ANL_OK;
    return product_pack_filter(launch, product, last_operand(dispatch, &product->step));
}

static anl_status launch_tile(Launch *launch, int kernel) {
    Product product = launched_product(launch);
    Tiles found = product_tiles(launch->traits, &product);
    if (kernel >= found.count) return FAIL(ANL_ERROR_UNSUPPORTED, "too many outputs for this GPU");
    const Tile *tile = &found.tiles[kernel];
    Setting setting;
    setting_initialize(&setting, launch->traits, &product, tile->pixel_lanes);
    Tiling tiling = tiling_of(&setting, tile);
    Dispatch dispatch = {.shader = arithmetics[product.arithmetic].shader};
    TRY(dispatch_set_epilogue(&dispatch, launch, &product.step, 1));
    if (product_is_filtered(&product)) TRY(add_filter(&dispatch, launch, &product, tile));
    TRY(dispatch_set_product(&dispatch, launch, &setting, tile, &tiling));
    return launch_dispatch(launch, &dispatch);
}

static double fewest_cycles(const Launch *launch, const Step *head, const Step *last) {
    Product product = product_of(launch, head, last);
    Tiles found = product_tiles(launch->traits, &product);
    return found.count > 0 ? found.cycles[0] : INFINITY;
}

static int chain_length(const Launch *launch, int count) {
    if (count < 2 || !product_can_chain(launch)) return 1;
    const Step *first = launch->step, *second = first + 1;
    double apart = fewest_cycles(launch, first, first) + BARRIER_CYCLES;
    if (second->primitive == PRIMITIVE_CONVOLVE) apart += fewest_cycles(launch, second, second);
    return fewest_cycles(launch, first, second) < apart ? 2 : 1;
}

const KernelFamily convolve_family = {list_tiles, launch_tile, chain_length}, matmul_family = {list_tiles, launch_tile};
