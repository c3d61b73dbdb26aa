// The kernels of convolve and matmul: a tile of shaders/product.comp, turned into a dispatch.
#include "backends/vulkan/kernels/product.h"

#include "base/arithmetic.h"
#include "base/error.h"
#include "shaders.h"

#include <math.h>
#include <stdio.h>
#include <string.h>

// What it costs to fetch a short kernel's code, and how many dispatches back the cache may still hold one's.
enum { COLD_CODE_CYCLES = 1200, RECENT_DISPATCHES = 128 };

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

static KernelName name_tile(const Product *product, const Tile *tile) {
    static const char *const marks[] = {[PACING_FREE] = "", [PACING_TOGETHER] = "+", [PACING_APART] = "-"};
    char patch[32] = "";
    if (tile->patch[0]) (void)snprintf(patch, sizeof patch, " patch %dx%d", tile->patch[0], tile->patch[1]);
    KernelName name;
    (void)snprintf(name.text, sizeof name.text, "%s %dx%dx%dx%d teams %dx%dx%d stages %d%s%.16s",
                   arithmetic_name(product->arithmetic), tile->pixel_lanes, tile->rows, tile->columns, tile->outputs,
                   tile->pixel_teams, tile->output_teams, tile->split, tile->stages, marks[tile->pacing], patch);
    return name;
}

static int list_tiles(const Launch *launch, KernelName names[KERNEL_CANDIDATE_CAPACITY]) {
    Product product = launched_product(launch);
    Tiles found = product_tiles(launch->traits, &product);
    for (int i = 0; i < found.count; i++) names[i] = name_tile(&product, &found.tiles[i]);
    return found.count;
}

static anl_status add_filter(Dispatch *dispatch, Launch *launch, const Product *product, const Tile *tile) {
    const Filter *filter = &product->filter;
    const Window *window = &filter->window;
    const int64_t *output = product->step.output.shape.dims;
    const int64_t constants[] = {window->size[0], window->size[1], window->stride[0],  window->stride[1],
                                 window->pad[0],  window->pad[1],  output[2],          output[3],
                                 tile->patch[0],  tile->patch[1],  filter->first_slot, filter->has_weights};
    for (size_t i = 0; i < COUNT_OF(constants); i++)
        dispatch->constants[FIRST_EXTRA_CONSTANT + i] = (uint32_t)constants[i];
    dispatch->shader = arithmetics[product->arithmetic].filtered;
    if (!filter->has_weights) return ANL_OK;
    return product_pack_filter(launch, product, last_operand(dispatch, &product->step));
}

// The tile of an earlier dispatch whose pipeline can run this product too, if that is quicker than fetching the code of
// the best one. A network of short kernels is otherwise more code than a GPU's cache holds.
static Tile share_tile(const Launch *launch, const Product *product, const Dispatch *blank, const Tiles *found) {
    Tile best = found->tiles[0];
    double fewest = found->cycles[0] + COLD_CODE_CYCLES;
    Setting setting;
    setting_initialize(&setting, launch->traits, product, best.pixel_lanes);
    for (int age = 0; age < RECENT_DISPATCHES; age++) {
        const uint32_t *constants = launch_recent_constants(launch, blank->shader, age);
        if (!constants) continue;
        Tile tile = tile_from_constants(constants);
        double cycles = tile.pixel_lanes == setting.lanes.pixels ? tile_cycles_if_valid(&setting, &tile) : INFINITY;
        if (cycles >= fewest) continue;
        Dispatch tried = *blank;
        Tiling tiling = tiling_of(&setting, &tile);
        describe_product(&tried, &setting, &tile, &tiling);
        if (memcmp(tried.constants, constants, sizeof tried.constants) != 0) continue;
        best = tile;
        fewest = cycles;
    }
    return best;
}

static anl_status launch_tile(Launch *launch, int kernel) {
    Product product = launched_product(launch);
    Tiles found = product_tiles(launch->traits, &product);
    if (kernel >= found.count) return FAIL(ANL_ERROR_UNSUPPORTED, "too many outputs for this GPU");
    Tile tile = found.tiles[kernel];
    Dispatch dispatch = {.shader = arithmetics[product.arithmetic].shader};
    TRY(dispatch_set_epilogue(&dispatch, launch, &product.step, 1));
    if (product_is_filtered(&product))
        TRY(add_filter(&dispatch, launch, &product, &tile));
    else if (product.is_short && launch->step->kernel == 0)
        tile = share_tile(launch, &product, &dispatch, &found);
    dispatch.name = name_tile(&product, &tile);
    Setting setting;
    setting_initialize(&setting, launch->traits, &product, tile.pixel_lanes);
    Tiling tiling = tiling_of(&setting, &tile);
    TRY(dispatch_set_product(&dispatch, launch, &setting, &tile, &tiling));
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
