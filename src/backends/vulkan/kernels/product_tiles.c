// The tiles that can run a product, and a model of how long each takes.
#include "backends/vulkan/kernels/product.h"

#include "base/arithmetic.h"

#include <math.h>
#include <string.h>

#ifndef TILES_LISTED
#define TILES_LISTED 12
#define TILES_ALIKE 1
#endif

enum { ASSUMED_UNITS = 32, REGISTER_LIMIT = 232, UNIT_REGISTERS = 65536, UNIT_LANES = 2048 };

typedef struct Search {
    const GpuTraits *traits;
    const Product *product;
    Lanes lanes;
    Reduction reduction;
    Tile *tiles;
    double costs[KERNEL_CANDIDATE_CAPACITY];
    int count;
} Search;

// What one team does in one step.
typedef struct Work {
    int64_t steps; // of this team
    int input_fragments, weight_fragments, products;
    int pieces, registers; // of a lane
} Work;

static Work work_of(const Search *search, const Tile *tile) {
    const Lanes *lanes = &search->lanes;
    const Window *window = &search->product->step.parameters.window;
    int taps = tile_tap_rows(tile, search->product, &search->reduction), sums = tile->rows * tile->columns * tile->outputs;
    int64_t lines = (int64_t)(tile->rows - 1) * window->stride[0] + (int64_t)(taps - 1) * window->dilation[0] + 1;
    Work work = {
        .steps = divide_up(search->reduction.steps / taps, (int64_t)tile->split * tile->stages) * tile->stages,
        .input_fragments = tile->columns * (int)smaller(lines, (int64_t)tile->rows * taps),
        .weight_fragments = taps * tile->outputs,
        .products = taps * sums,
        .pieces = sums * lanes->slots * lanes->output_run / QUAD,
    };
    int held = work.input_fragments * lanes->slots * lanes->depth_run + work.weight_fragments * lanes->weight_count;
    work.registers = 20 + 3 * tile->columns * lanes->slots + work.pieces * QUAD +
                     tile->stages * (1 + tile->looks_ahead) * held / (arithmetic_is_half(search->product->arithmetic) ? 2 : 1);
    return work;
}

// In cycles.
static double tile_cost(const Search *search, const Tile *tile, const Work *work) {
    const Lanes *lanes = &search->lanes;
    bool matrix = arithmetic_uses_matrices(search->product->arithmetic);
    double units = search->traits->compute_units ? search->traits->compute_units : ASSUMED_UNITS;
    Line line = tile_line(tile, search->product, lanes);
    double groups = (double)divide_up(line.positions, (int64_t)lanes->pixels * tile->columns * tile->pixel_teams) *
                    (double)divide_up(search->reduction.fragments, (int64_t)tile->outputs * tile->output_teams);
    double size = lanes->team * tile->pixel_teams * tile->output_teams * tile->split, warps = ceil(size / 32);
    double resident = fmax(1, floor(fmin(UNIT_REGISTERS / work->registers, UNIT_LANES) / size));
    double queued = ceil(groups / units), steps = (double)work->steps;

    double half = arithmetic_is_half(search->product->arithmetic) ? 2 : 1;
    double input_cycles = lanes->slots * lanes->depth_run / half * (search->reduction.gathered ? 6 : 1.25);
    double loading = work->input_fragments * input_cycles + work->weight_fragments * lanes->weight_count / half;
    double multiplying = work->products * (matrix ? (half == 2 ? 3.4 : 10.2) : lanes->weight_count / half / 4);
    double cached = (work->input_fragments * input_cycles / tile->output_teams / search->product->step.parameters.window.size[1] +
                     (double)work->weight_fragments * lanes->weight_count / half * lanes->weight_lanes / lanes->team / tile->pixel_teams) * 3;
    double finishing = 30 + work->pieces * (tile->split > 1 ? 8 + 12.0 / tile->split : 12);
    double busy = queued * warps * (steps * (fmax(fmax(loading, multiplying), cached) + 0.2 * (loading + multiplying) + 4) + finishing);
    double waiting = ceil(queued / resident) * (900 + 12 * finishing / 4 + ceil(steps / tile->stages) * 500 + steps * multiplying * 4);
    return pow(pow(busy, 2) + pow(waiting, 2), 0.5);
}

static bool tiles_alike(const Tile *a, const Tile *b) {
    return a->rows == b->rows && a->columns == b->columns && a->outputs == b->outputs && a->pixel_lanes == b->pixel_lanes;
}

// Keeps the cheapest in order, and few of any one shape, so that tuning has a real choice.
static void keep(Search *search, const Tile *tile, double cost) {
    int alike = 0, dropped = (int)smaller(search->count, TILES_LISTED - 1);
    for (int i = 0; i < search->count; i++)
        if (tiles_alike(&search->tiles[i], tile) && ++alike == TILES_ALIKE) dropped = i;
    if (dropped == search->count)
        search->count++;
    else if (search->costs[dropped] <= cost)
        return;
    for (; dropped > 0 && search->costs[dropped - 1] > cost; dropped--) {
        search->tiles[dropped] = search->tiles[dropped - 1];
        search->costs[dropped] = search->costs[dropped - 1];
    }
    search->tiles[dropped] = *tile;
    search->costs[dropped] = cost;
}

static bool tile_fits(const Search *search, const Tile *tile, const Work *work) {
    const GpuTraits *traits = search->traits;
    int size = search->lanes.team * tile->pixel_teams * tile->output_teams * tile->split;
    int64_t steps = tile_steps(tile, search->product, &search->reduction);
    bool is_plain = work->products == 1 && tile->stages == 1;
    return size <= (int)smaller(traits->invocation_limit, 512) &&
           (work->registers <= smaller(REGISTER_LIMIT, UNIT_REGISTERS / size - 16) || is_plain) &&
           tile_batch(tile, search->product, &search->lanes, traits) > 0 && (tile->stages == 1 || !search->reduction.gathered) &&
           (tile->split - 1) * tile->stages < steps && tile->stages <= steps &&
           divide_up(search->reduction.fragments, (int64_t)tile->outputs * tile->output_teams) <= traits->group_count_limit[0];
}

static void try_teams(Search *search, Tile tile) {
    static const int teams[][2] = {{1, 1}, {2, 1}, {1, 2}, {4, 1}, {2, 2}, {1, 4}, {8, 1}, {4, 2}, {2, 4}, {1, 16}};
    static const int stages[] = {1, 2, 3, 4, 5, 6, 7, 8}, splits[] = {1, 2, 3, 4, 5, 6, 8, 10, 12, 16, 32, 64};
    for (size_t i = 0; i < COUNT_OF(teams); i++) {
        tile.pixel_teams = teams[i][0];
        tile.output_teams = teams[i][1];
        for (size_t k = 0; k < COUNT_OF(splits); k++) {
            tile.split = splits[k];
            for (size_t j = 0; j < COUNT_OF(stages); j++) {
                tile.stages = stages[j];
                for (tile.looks_ahead = 0; tile.looks_ahead < 2; tile.looks_ahead++) {
                Work work = work_of(search, &tile);
                if (tile.looks_ahead && (work.steps < 3 * tile.stages || tile.stages > 2)) continue;
                if (search->lanes.team * tile.pixel_teams * tile.output_teams * tile.split >= 64 && tile_fits(search, &tile, &work)) keep(search, &tile, tile_cost(search, &tile, &work));
                }
            }
        }
    }
}

static bool shape_suits(const Search *search, const Tile *tile) {
    const Product *product = search->product;
    const Window *window = &product->step.parameters.window;
    if (tile->rows > 1 && (!window_shares_rows(window) || tile->rows > product->grid[0])) return false;
    if (tile->rows % product->pool) return false;
    if (tile->columns > 1 && (tile->columns - 1) * search->lanes.pixels >= product->step.output.shape.dims[0] * product->grid[0] * product->grid[1]) return false;
    if (product->arithmetic == ARITHMETIC_DEPTHWISE) return tile->outputs == 1;
    return tile->outputs <= search->reduction.fragments &&
           search->reduction.bundle_outputs % ((int64_t)tile->outputs * search->lanes.outputs) == 0;
}

static void take_lanes(Search *search, int pixel_lanes) {
    lanes_for(search->traits, search->product->arithmetic, pixel_lanes, &search->lanes);
    search->reduction = product_reduction(search->product, &search->lanes);
}

static void try_shapes(Search *search, int pixel_lanes) {
    static const int shapes[][2] = {{1, 1}, {1, 2}, {1, 4}, {1, 8}, {2, 1}, {4, 1}, {6, 1}, {7, 1}, {8, 1}}; // rows, columns
    take_lanes(search, pixel_lanes);
    for (size_t i = 0; i < COUNT_OF(shapes); i++) {
        for (int outputs = 1; outputs <= 4; outputs++) {
            Tile tile = {shapes[i][0], shapes[i][1], outputs, .pixel_lanes = search->lanes.pixels};
            if (shape_suits(search, &tile)) try_teams(search, tile);
        }
    }
}

// A software driver takes far longer to compile a large tile than to run any. These are small, and between them they
// use every part of the shader.
static void try_small_tiles(Search *search) {
    static const Tile tiles[] = {
        {1, 1, 2, 2, 1, 1, 1, 0, 8}, {1, 1, 1, 2, 1, 1, 1, 0, 8}, {2, 1, 1, 2, 1, 1, 1, 0, 8}, {2, 1, 1, 1, 2, 2, 1, 0, 8}, {1, 2, 1, 1, 1, 4, 2, 0, 8}, {1, 1, 1, 2, 2, 2, 3, 0, 1},
    };
    for (size_t i = 0; i < COUNT_OF(tiles); i++) {
        Tile tile = tiles[i];
        take_lanes(search, tile.pixel_lanes);
        tile.pixel_lanes = search->lanes.pixels;
        if (search->reduction.gathered) tile.stages = 1;
        Work work = work_of(search, &tile);
        if (shape_suits(search, &tile) && tile_fits(search, &tile, &work)) search->tiles[search->count++] = tile;
    }
}

int product_tiles(const GpuTraits *traits, const Product *product, Tile tiles[KERNEL_CANDIDATE_CAPACITY]) {
    Search search = {.traits = traits, .product = product, .tiles = tiles};
    if (traits->is_software) {
        try_small_tiles(&search);
        return search.count;
    }
    try_shapes(&search, 8);
    // With a single row to a matmul, lanes do better to split the sum than to repeat its one pixel.
    const anl_shape *output = &product->step.output.shape;
    if (!arithmetic_uses_matrices(product->arithmetic) && shape_count(output) / output->dims[1] <= 8) try_shapes(&search, 1);
    return search.count;
}
