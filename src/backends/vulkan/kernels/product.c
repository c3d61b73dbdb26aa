// The kernels of convolve and matmul: a tile of shaders/product.comp, turned into a dispatch.
#include "backends/vulkan/kernels/product.h"

#include "backends/vulkan/kernels/encode.h"
#include "base/arithmetic.h"
#include "base/error.h"
#include "shaders.h"

#include <stdio.h>
#include <string.h>

// Workgroups along the second axis before the third takes over: what every device allows.
enum { GRID_ROWS = 65535 };

static const struct {
    const char *name;
    const Shader *shader;
} arithmetics[ARITHMETIC_COUNT] = {
    [ARITHMETIC_MATRIX] = {"matrix", &shader_product_matrix},
    [ARITHMETIC_PAIRED] = {"paired", &shader_product_paired},
    [ARITHMETIC_PACKED] = {"packed", &shader_product_packed},
    [ARITHMETIC_FLOAT] = {"float", &shader_product_float},
    [ARITHMETIC_INTEGER] = {"integer", &shader_product_integer},
    [ARITHMETIC_DEPTHWISE] = {"depthwise", &shader_product_depthwise},
};

static int list_tiles(const Launch *launch, KernelName names[KERNEL_CANDIDATE_CAPACITY]) {
    Product product = product_of(launch);
    Tile tiles[KERNEL_CANDIDATE_CAPACITY];
    int count = product_tiles(launch->traits, &product, tiles);
    for (int i = 0; i < count; i++) {
        const Tile *tile = &tiles[i];
        (void)snprintf(names[i].text, sizeof names[i].text, "%s %dx%dx%dx%d teams %dx%dx%d stages %d%s",
                       arithmetics[product.arithmetic].name, tile->pixel_lanes, tile->rows, tile->columns, tile->outputs,
                       tile->pixel_teams, tile->output_teams, tile->split, tile->stages, tile->looks_ahead ? "+" : "");
    }
    return count;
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
static bool divides_exactly(const Line *line) {
    return line->band_width > 1 && (line->bands > 1 || line->positions == line->band_width) &&
           line->positions <= UINT32_MAX / larger(line->band_width, line->bands);
}

// In the order of shaders/product_constants.glsl.
static void set_constants(Dispatch *dispatch, const Launch *launch, const Product *product, const Lanes *lanes,
                          const Tile *tile) {
    const Step *step = &product->step;
    const Window *window = &step->parameters.window;
    const View *input = &step->inputs[0];
    const int64_t *weights = step->inputs[1].shape.dims, *output = step->output.shape.dims;
    const int32_t *shuffle = step->parameters.shuffle, *crop = step->parameters.crop;
    Reduction reduction = product_reduction(product, lanes);
    Line line = tile_line(tile, product, lanes);
    bool grouped = reduction.bundle_outputs != 0;
    int64_t steps = tile_steps(tile, product, &reduction), round_steps = (int64_t)tile->stages * tile->split;
    // clang-format off
    int64_t values[] = {
        (int64_t)lanes->team * tile->pixel_teams * tile->output_teams * tile->split,
        lanes->team, lanes->pixels, lanes->depth, lanes->outputs, lanes->slots, lanes->depth_run, lanes->output_run,
        lanes->pixel_step, lanes->run_step, lanes->input_slot_step, lanes->sum_slot_step, lanes->input_first,
        lanes->weight_lanes, lanes->weight_count / (arithmetic_is_half(product->arithmetic) ? 2 : 1),

        tile->rows, tile->columns, tile->outputs, tile->pixel_teams, tile->output_teams, tile->split, tile->stages,
        tile_tap_rows(tile, product, &reduction),

        window->size[0], window->size[1], window->stride[0], window->stride[1], window->dilation[0], window->dilation[1],
        window->pad[0], window->pad[1], leaves_input(product, 0, tile->rows), leaves_input(product, 1, 1),

        view_is_half(launch, input), input->blocked_axis != NOT_BLOCKED, input->strides[3],
        reduction.gathered ? reduction.channels : 0,

        reduction.bundle_outputs, grouped ? weights[0] / step->parameters.groups : 0, grouped ? weights[1] : 0,
        reduction.last_first_channel,

        product->image_sets > 1 ? product->row_sets : 0, product->row_sets > 1,

        line.positions == product->grid[1], weights[0] % CHANNEL_BLOCK != 0, step->half_arithmetic,
        lanes->relayed, input->shape.dims[0] == 1, divides_exactly(&line), steps <= round_steps, steps % round_steps == 0,
        input->offset - view_span(input).begin, tile->looks_ahead,

        product->pool, shuffle[0] ? output[1] : 0, shuffle[0], shuffle[1], crop[0], crop[1],
        shuffle[0] ? product->grid[0] * shuffle[0] - crop[0] - output[2] : 0,
        shuffle[0] ? product->grid[1] * shuffle[1] - crop[1] - output[3] : 0, tile_batch(tile, product, lanes, launch->traits),
    };
    // clang-format on
    for (size_t i = 0; i < COUNT_OF(values); i++) dispatch->constants[i] = (uint32_t)values[i];
}

static void add_sizes(Dispatch *dispatch, const Product *product, const Lanes *lanes, const Tile *tile) {
    const View *input = &product->step.inputs[0], *output = &product->step.output;
    Reduction reduction = product_reduction(product, lanes);
    Line line = tile_line(tile, product, lanes);
    dispatch_add_words(dispatch, output->strides, 4);
    dispatch_add_words(dispatch, input->strides, 3);
    dispatch_add_words(dispatch, &input->shape.dims[2], 2);
    dispatch_add_words(dispatch, product->grid, 2);
    dispatch_add_word(dispatch, UINT32_MAX / line.bands + divides_exactly(&line));
    dispatch_add_word(dispatch, UINT32_MAX / line.band_width + divides_exactly(&line));
    dispatch_add_word(dispatch, line.positions);
    dispatch_add_word(dispatch, tile_steps(tile, product, &reduction));
    dispatch_add_word(dispatch, product->step.inputs[1].shape.dims[0]);

    int64_t pixel_groups = divide_up(line.positions, (int64_t)lanes->pixels * tile->columns * tile->pixel_teams);
    dispatch->group_count[0] = (uint32_t)divide_up(reduction.fragments, (int64_t)tile->outputs * tile->output_teams);
    dispatch->group_count[1] = (uint32_t)smaller(pixel_groups, GRID_ROWS);
    dispatch->group_count[2] = (uint32_t)divide_up(pixel_groups, GRID_ROWS);
}

static anl_status launch_tile(Launch *launch, int kernel) {
    Product product = product_of(launch);
    Tile tiles[KERNEL_CANDIDATE_CAPACITY];
    if (kernel >= product_tiles(launch->traits, &product, tiles))
        return FAIL(ANL_ERROR_UNSUPPORTED, "the product has too many outputs for this device");
    const Tile *tile = &tiles[kernel];
    Lanes lanes;
    lanes_for(launch->traits, product.arithmetic, tile->pixel_lanes, &lanes);
    Dispatch dispatch = {.shader = arithmetics[product.arithmetic].shader,
                         .subgroup_size = arithmetic_uses_matrices(product.arithmetic) ? lanes.team : 0};
    Location weights;
    TRY(product_pack(launch, &product, &lanes, &weights, &dispatch.phase));
    TRY(dispatch_set_epilogue(&dispatch, launch, &product.step, 1));
    View lowest = product.step.inputs[0];
    lowest.offset = view_span(&lowest).begin;
    TRY(dispatch_add_view(&dispatch, launch, &lowest));
    dispatch_add_location(&dispatch, weights);
    set_constants(&dispatch, launch, &product, &lanes, tile);
    add_sizes(&dispatch, &product, &lanes, tile);
    return launch_dispatch(launch, &dispatch);
}

static int chain_length(const Launch *launch, int count) {
    return count > 1 && product_takes_pool(launch, launch->step + 1) ? 2 : 1;
}

const KernelFamily convolve_family = {list_tiles, launch_tile, chain_length}, matmul_family = {list_tiles, launch_tile};
