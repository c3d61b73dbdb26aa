// The tiles that can run a product on a device, in order of their estimated time.
#include "backends/vulkan/kernels/product.h"

#include "base/arithmetic.h"

#include <math.h>

enum { SMALLEST_GROUP = 64, LARGEST_GROUP = 512, LARGEST_STEPS_EACH = 8, LONGEST_TURN = 12, MOST_ALIKE = 3 };

typedef struct Search {
    Setting setting;
    Tiles found;
} Search;

void setting_initialize(Setting *setting, const GpuTraits *traits, const Product *product, int pixel_lanes) {
    setting->traits = traits;
    setting->product = product;
    lanes_for(traits, product->arithmetic, pixel_lanes, &setting->lanes);
    setting->reduction = product_reduction(product, &setting->lanes);
}

// Shared memory comes out of the cache that the main loop lives on, so a split sum takes little even where more fits.
static int count_shared_pieces(const Setting *setting, const Tile *tile, const Tiling *tiling) {
    enum { UNUSED_ARRAY_BYTES = 64, MOST_QUADS = 4, MOST_PASSES = 4 };
    const Product *product = setting->product;
    const Lanes *lanes = &setting->lanes;
    const int32_t *filter = product->filter.window.size;
    int64_t floats = 0;
    if (lanes->relayed) floats += (int64_t)tiling->size * lanes->weight_count * 3 / 2;
    if (product_is_filtered(product))
        floats += ((int64_t)tile->pixel_teams * tile->columns * lanes->pixels + (int64_t)filter[0] * filter[1]) *
                  CHANNEL_BLOCK;
    int64_t room = (setting->traits->shared_bytes_limit - UNUSED_ARRAY_BYTES) / (int64_t)sizeof(float) - floats;
    if (room < 0 || tile->split == 1) return room >= 0;
    int64_t count = smaller(smaller(room / QUAD / tiling->size, MOST_QUADS) / product->pool, tiling->pieces);
    return count * MOST_PASSES >= tiling->pieces ? (int)count : 0;
}

Tiling tiling_of(const Setting *setting, const Tile *tile) {
    const Product *product = setting->product;
    const Lanes *lanes = &setting->lanes;
    const Window *window = &product->step.parameters.window;
    const int64_t *output = product->step.output.shape.dims;
    bool by_taps = !setting->reduction.gathered || product->arithmetic == ARITHMETIC_DEPTHWISE;
    bool has_sets = product->image_sets * product->row_sets > 1;
    int team_pixels = tile->columns * lanes->pixels;
    // A software driver's tiles are there to use every part of the shader, whatever the sizes.
    bool is_software = setting->traits->is_software,
         is_general = product->is_short && !(is_software && tile->split > 1);
    // A team has one set of weights. Without sets, a few idle lanes are a fair price for simpler addresses.
    int64_t padded_width = round_up(product->grid[1], team_pixels);
    bool gains =
        is_software ? tile->stages > 1 : !is_general && padded_width - product->grid[1] <= product->grid[1] / 32;
    bool is_aligned = has_sets || (gains && !tile->patch[0]);
    Tiling tiling = {
        .size = lanes->team * tile->pixel_teams * tile->output_teams * tile->split,
        .tap_rows = tile->columns == 1 && by_taps && window_shares_rows(window) ? window->size[0] : 1,
        .pieces = tile->rows / product->pool * tile->columns * tile->outputs * lanes->slots * lanes->output_run / QUAD,
        .band_width = is_aligned ? padded_width : product->grid[1],
        .is_general = is_general,
        .is_aligned = is_aligned,
        .bands = divide_up(product->grid[0], tile->rows),
        .output_groups = divide_up(setting->reduction.fragments, (int64_t)tile->outputs * tile->output_teams),
    };
    tiling.fills_fragments = tiling.output_groups * tile->outputs * tile->output_teams == setting->reduction.fragments;
    tiling.steps = setting->reduction.steps / (tiling.tap_rows + setting->reduction.winograd);
    tiling.shared_pieces = count_shared_pieces(setting, tile, &tiling);
    if (tile->patch[0]) {
        tiling.positions = output[0] * divide_up(output[2], tile->patch[0]) * divide_up(output[3], tile->patch[1]);
        tiling.pixel_groups = tiling.positions;
    } else {
        tiling.positions = output[0] * tiling.bands * tiling.band_width;
        tiling.pixel_groups = divide_up(tiling.positions, (int64_t)team_pixels * tile->pixel_teams);
    }
    return tiling;
}

static bool tiles_alike(const Tile *a, const Tile *b) {
    return a->rows == b->rows && a->columns == b->columns && a->outputs == b->outputs &&
           a->pixel_lanes == b->pixel_lanes && a->patch[0] == b->patch[0] && a->patch[1] == b->patch[1];
}

// Keeps the cheapest in order, and few of any one shape, so that tuning has a real choice.
static void keep(Tiles *found, const Tile *tile, double cycles) {
    int alike = 0, dropped = (int)smaller(found->count, TILE_CAPACITY - 1);
    if (dropped < found->count && found->cycles[dropped] <= cycles) return;
    for (int i = 0; i < found->count; i++)
        if (tiles_alike(&found->tiles[i], tile) && ++alike == MOST_ALIKE) dropped = i;
    if (dropped == found->count)
        found->count++;
    else if (found->cycles[dropped] <= cycles)
        return;
    for (; dropped > 0 && found->cycles[dropped - 1] > cycles; dropped--) {
        found->tiles[dropped] = found->tiles[dropped - 1];
        found->cycles[dropped] = found->cycles[dropped - 1];
    }
    found->tiles[dropped] = *tile;
    found->cycles[dropped] = cycles;
}

static bool tiling_fits(const Setting *setting, const Tile *tile, const Tiling *tiling) {
    return tiling->size <= smaller(group_size_limit(setting), LARGEST_GROUP) && tiling->shared_pieces > 0 &&
           tiling->output_groups <= setting->traits->group_count_limit[0] && tile->split <= tiling->steps;
}

static bool try_turn(Search *search, Tile tile, const Tiling *tiling, int64_t stages, Pacing pacing) {
    tile.stages = (int)stages;
    tile.pacing = pacing;
    if (stages > tiling->steps || (tile.split - 1) * stages >= tiling->steps) return false;
    double cycles = tile_cycles(&search->setting, &tile, tiling);
    if (isfinite(cycles)) keep(&search->found, &tile, cycles);
    return isfinite(cycles);
}

static void try_stages(Search *search, Tile tile, const Tiling *tiling) {
    const Reduction *reduction = &search->setting.reduction;
    const Product *product = search->setting.product;
    // In a turn that covers the whole window, or the whole sum where that is gathered, each load's tap is known.
    int64_t window_steps = steps_for_window(product, tiling);
    if (product->arithmetic == ARITHMETIC_MATRIX && !reduction->gathered && window_steps > 1 && window_steps <= 3)
        try_turn(search, tile, tiling, window_steps, PACING_APART);
    if (reduction->gathered && tiling->steps > 2 && tiling->steps <= LONGEST_TURN)
        try_turn(search, tile, tiling, tiling->steps, PACING_FREE);
    if (!reduction->gathered && (window_steps == 5 || window_steps == 7))
        try_turn(search, tile, tiling, window_steps, PACING_FREE);
    try_turn(search, tile, tiling, 1, PACING_FREE);
    for (int stages = 2; stages <= (reduction->gathered ? 2 : LARGEST_STEPS_EACH); stages += stages < 4 ? 1 : 2) {
        if (!try_turn(search, tile, tiling, stages, PACING_FREE)) return;
        try_turn(search, tile, tiling, stages, PACING_TOGETHER);
    }
}

static void try_splits(Search *search, Tile tile) {
    static const int splits[] = {1, 2, 3, 4, 6, 8, 12, 16, 32, 64};
    for (size_t i = 0; i < COUNT_OF(splits); i++) {
        tile.split = splits[i];
        Tiling tiling = tiling_of(&search->setting, &tile);
        if (!tiling_fits(&search->setting, &tile, &tiling)) return;
        if (tiling.size >= SMALLEST_GROUP || tile.patch[0]) try_stages(search, tile, &tiling);
    }
}

static bool shape_suits(const Setting *setting, const Tile *tile) {
    const Product *product = setting->product;
    int64_t pixels = product->step.output.shape.dims[0] * product->grid[0] * product->grid[1];
    if (tile->rows > 1 && (!window_shares_rows(&product->step.parameters.window) || tile->rows > product->grid[0]))
        return false;
    if (setting->reduction.winograd && tile->columns > 1) return false;
    if (tile->rows % (setting->reduction.winograd ? 2 : product->pool) ||
        (tile->columns - 1) * (int64_t)setting->lanes.pixels >= pixels)
        return false;
    // Tiles of one column share rows among taps, which matrices cannot do without.
    if (tile->columns > 1 && arithmetic_uses_matrices(product->arithmetic) && !setting->reduction.gathered &&
        window_shares_rows(&product->step.parameters.window) && !setting->traits->is_software)
        return false;
    if (product->arithmetic == ARITHMETIC_DEPTHWISE) return tile->outputs == 1;
    return tile->outputs <= setting->reduction.fragments &&
           setting->reduction.bundle_outputs % ((int64_t)tile->outputs * setting->lanes.outputs) == 0;
}

double tile_cycles_if_valid(const Setting *setting, const Tile *tile) {
    if (!shape_suits(setting, tile)) return INFINITY;
    Tiling tiling = tiling_of(setting, tile);
    return tiling_fits(setting, tile, &tiling) ? tile_cycles(setting, tile, &tiling) : INFINITY;
}

static void try_shapes(Search *search) {
    // Rows and columns, then teams for pixels and for outputs.
    static const int shapes[][2] = {{1, 1}, {1, 2}, {1, 4}, {1, 8}, {2, 1}, {3, 1}, {4, 1}, {7, 1}, {8, 1}};
    static const int teams[][2] = {{1, 1}, {2, 1}, {1, 2}, {4, 1}, {2, 2}, {1, 4}, {8, 1}, {4, 2}, {2, 4}, {1, 16}};
    for (size_t i = 0; i < COUNT_OF(shapes); i++) {
        for (int outputs = 1; outputs <= 4; outputs++) {
            Tile tile = {shapes[i][0], shapes[i][1], outputs, .pixel_lanes = search->setting.lanes.pixels};
            for (size_t j = 0; j < COUNT_OF(teams) && shape_suits(&search->setting, &tile); j++) {
                tile.pixel_teams = teams[j][0];
                tile.output_teams = teams[j][1];
                if (tile.output_teams <= 4 || tile.pixel_lanes == 1) try_splits(search, tile);
            }
        }
    }
}

// A workgroup takes one block of channels, and as many teams as its region needs.
static Tile patch_tile(const Setting *setting, int height, int width, int columns) {
    const Product *product = setting->product;
    Tile tile = {1, columns, CHANNEL_BLOCK / setting->lanes.outputs, 1, 1, 1, 1, .pixel_lanes = setting->lanes.pixels};
    int64_t region = 1;
    for (int axis = 0; axis < 2; axis++) {
        int64_t size = product->step.output.shape.dims[2 + axis];
        tile.patch[axis] = (int)divide_up(size, divide_up(size, axis ? width : height));
        region *= smaller(filter_reach(&product->filter, axis, tile.patch[axis]), INT32_MAX);
    }
    tile.pixel_teams = (int)smaller(divide_up(region, (int64_t)columns * tile.pixel_lanes), LARGEST_GROUP);
    return tile;
}

static void try_patches(Search *search) {
    static const int patches[][2] = {{2, 7}, {4, 4}, {4, 7}, {7, 7}, {4, 14}, {7, 14}, {10, 10}, {14, 14}};
    for (int columns = 1; columns <= 8; columns *= 2) {
        Tile tried[COUNT_OF(patches)];
        for (size_t i = 0; i < COUNT_OF(patches); i++) {
            tried[i] = patch_tile(&search->setting, patches[i][0], patches[i][1], columns);
            bool is_new = true;
            for (size_t j = 0; j < i; j++) is_new &= !tiles_alike(&tried[i], &tried[j]);
            if (is_new) try_splits(search, tried[i]);
        }
    }
}

static void offer(Search *search, Tile tile) {
    Tiling tiling = tiling_of(&search->setting, &tile);
    if (tiling_fits(&search->setting, &tile, &tiling)) search->found.tiles[search->found.count++] = tile;
}

// A software driver takes far longer to compile a large tile than to run any. These are small, and between them they
// use every part of the shader.
static void offer_small_tiles(Search *search) {
    static const Tile tiles[] = {
        {1, 1, 2, 2, 1, 1, 1, PACING_FREE, 8},     {1, 1, 1, 2, 1, 1, 1, PACING_FREE, 8},
        {2, 1, 1, 2, 1, 1, 1, PACING_FREE, 8},     {2, 1, 1, 1, 2, 3, 1, PACING_FREE, 8},
        {1, 2, 1, 1, 1, 4, 2, PACING_TOGETHER, 8}, {1, 1, 1, 2, 2, 2, 3, PACING_FREE, 1},
        {2, 1, 2, 2, 1, 1, 3, PACING_APART, 8},    {1, 1, 2, 1, 1, 2, 2, PACING_APART, 8},
    };
    Setting *setting = &search->setting;
    if (product_is_filtered(setting->product)) {
        Tile tile = patch_tile(setting, 4, 4, 1);
        for (tile.split = 1; tile.split <= 2; tile.split++) offer(search, tile);
        return;
    }
    for (size_t i = 0; i < COUNT_OF(tiles); i++) {
        Tile tile = tiles[i];
        setting_initialize(setting, setting->traits, setting->product, tile.pixel_lanes);
        tile.pixel_lanes = setting->lanes.pixels;
        if (setting->reduction.gathered && tile.pacing == PACING_TOGETHER) tile.stages = 1;
        if (shape_suits(setting, &tile)) offer(search, tile);
    }
}

Tiles product_tiles(const GpuTraits *traits, const Product *product) {
    Search search = {0};
    setting_initialize(&search.setting, traits, product, PLAIN_PIXEL_LANES);
    (traits->is_software ? offer_small_tiles : product_is_filtered(product) ? try_patches : try_shapes)(&search);
    // With so few pixels, plain lanes do better to split the sum than to repeat one.
    int64_t pixels = product->step.output.shape.dims[0] * product->grid[0] * product->grid[1];
    if (!traits->is_software && !product_is_filtered(product) && !arithmetic_uses_matrices(product->arithmetic) &&
        pixels < PLAIN_PIXEL_LANES) {
        setting_initialize(&search.setting, traits, product, 1);
        try_shapes(&search);
    }
    return search.found;
}
