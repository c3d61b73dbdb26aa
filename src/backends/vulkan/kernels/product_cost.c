// How long a tile takes: the larger of the time that a compute unit's pipes are busy, and the time that one workgroup
// after another spends waiting. A warp is 32 lanes here, whatever the subgroup.
#include "backends/vulkan/kernels/product.h"

#include "base/arithmetic.h"

#include <math.h>

enum { WARP = 32, UNIT_REGISTERS = 65536, UNIT_LANES = 2048, UNIT_GROUPS = 32 };

// All figures were fitted, on an H100, to the times of thousands of tiles on layers of common networks. They rank tiles
// and are no measurements of the hardware. The row for triples is scaled from that of a kernel with three products.
typedef struct Rates {
    double product_instructions, input_instructions, weight_instructions; // for each product or load
    double product_cycles, input_cycles, weight_cycles;                   // of the multipliers, and of the first cache
    double register_share;                                                // of those that loads hold, that drivers keep
} Rates;

static const Rates arithmetic_rates[ARITHMETIC_COUNT] = {
    [ARITHMETIC_MATRIX] = {2, 10, 4.4, 0.43, 0.57, 2, 1},
    [ARITHMETIC_TRIPLE] = {22, 36, 32, 20, 2.3, 5.1, 1.3},
    [ARITHMETIC_PACKED] = {15, 4.9, 4.4, 8.8, 0.18, 2.6, 0.5},
    [ARITHMETIC_FLOAT] = {10, 7.2, 9.6, 2.3, 0.95, 1.2, 0.5},
    [ARITHMETIC_INTEGER] = {10, 7.2, 9.6, 2.3, 0.95, 1.2, 0.5},
    [ARITHMETIC_DEPTHWISE] = {8, 0.66, 0.41, 1.2, 0.35, 1.3, 1},
};

static const struct {
    double guard, gather, step, tap, start, corner, piece, residual, sum, item;
    double issue, dependence, code;
    double stride, store, input_miss, weight_miss, crowding;
    double group, launch, latency, memory, late, barrier, pass;
} costs = {
    // Instructions.
    .guard = 7.7,   // for a load that may fall outside
    .gather = 24,   // for each element of a gathered load
    .step = 2.8,    // for a step
    .tap = 4.9,     // more where its tap varies
    .start = 6.3,   // for a lane
    .corner = 7.6,  // for each of its pixels
    .piece = 31,    // for each piece that it stores
    .residual = 72, // more for each large operand
    .sum = 2.8,     // for a partial sum
    .item = 3,      // for a tap of a filter
    // Cycles, and shares of them.
    .issue = 0.32,      // cycles of a unit for an instruction
    .dependence = 1.4,  // cycles of a warp
    .code = 6.7,        // cycles to fetch it
    .stride = 0.19,     // share more for each step of stride
    .store = 26,        // cycles for a piece
    .input_miss = 2.2,  // cycles of the last cache for a word
    .weight_miss = 3.4, // likewise
    .crowding = 0.22,   // share more where shared memory takes from the first cache
    .group = 94,        // cycles of a unit for a workgroup
    .launch = 560,      // cycles before its first load
    .latency = 580,     // of a load
    .memory = 100,      // more from memory
    .late = 190,        // of operands loaded after the sum
    .barrier = 2.1,     // for each warp at it
    .pass = 700,        // for each further pass of a split sum
};

// What a tile asks of one warp, and of its compute unit.
typedef struct Demand {
    double arithmetic, size, queued; // the last is workgroups for each unit
    double rounds, stages, fenced, split, passes, pixel_teams, output_teams;
    double input_loads, input_words, weight_loads, products; // in a step
    double gathered, guarded, varying_taps, stride, input_reuse, weight_share;
    double corners, pieces, finished, shared_quads, items, item_taps;
    double residuals, streamed; // operands as large as the output; whether the tensors outgrow the last cache
} Demand;

static void count_step(const Setting *setting, const Tile *tile, const Tiling *tiling, Demand *demand) {
    const Lanes *lanes = &setting->lanes;
    const Window *window = &setting->product->step.parameters.window;
    int packing = arithmetic_is_half(setting->product->arithmetic) ? 2 : 1, taps = tiling->tap_rows;
    int64_t lines = (tile->rows - 1) * (int64_t)window->stride[0] + (taps - 1) * (int64_t)window->dilation[0] + 1;
    int64_t block_steps = (int64_t)window->size[0] / taps * window->size[1];
    demand->input_loads = (double)(smaller(lines, (int64_t)tile->rows * taps) * tile->columns * lanes->slots);
    demand->input_words = (double)lanes->depth_run / packing;
    demand->weight_loads = (double)taps * tile->outputs * lanes->weight_count / packing / QUAD;
    demand->products = taps * tile->rows * tile->columns * tile->outputs;
    demand->gathered = setting->reduction.gathered ? lanes->depth_run : 0;
    demand->guarded = window->pad[0] > 0 || window->pad[1] > 0 || tiling->steps % ((int64_t)tile->stages * tile->split);
    demand->varying_taps = tile->stages % block_steps != 0;
    demand->stride = (double)smaller(window->stride[1], QUAD);
    demand->input_reuse = fmax(1, (double)block_steps / window->stride[1] / (taps > 1 ? 1 : window->stride[0]));
    demand->weight_share = (double)lanes->weight_lanes / lanes->team;
}

static Demand demand_of(const Setting *setting, const Tile *tile, const Tiling *tiling) {
    const Product *product = setting->product;
    int64_t units = setting->traits->compute_units ? setting->traits->compute_units : ASSUMED_UNITS;
    bool is_split = tile->split > 1, is_one_line = tiling->positions == product->grid[1];
    Demand demand = {
        .arithmetic = product->arithmetic,
        .size = (double)round_up(tiling->size, WARP),
        .queued = (double)divide_up(tiling->pixel_groups * tiling->output_groups, units),
        .rounds = (double)divide_up(tiling->steps, (int64_t)tile->stages * tile->split),
        .stages = tile->stages,
        .fenced = tile->fenced,
        .split = tile->split,
        .passes = is_split ? (double)divide_up(tiling->pieces, tiling->shared_pieces) : 0,
        .pixel_teams = tile->pixel_teams,
        .output_teams = tile->output_teams,
        .corners = tile->columns * setting->lanes.slots * (is_one_line ? 0.4 : 1),
        .pieces = tiling->pieces * product->pool,
        .finished = (double)(divide_up(tiling->pieces, tile->split) * product->pool),
        .shared_quads = is_split ? tiling->shared_pieces * product->pool : 0,
        .items = (double)divide_up((int64_t)tile->patch[0] * tile->patch[1] * QUAD, tiling->size),
        .streamed = product->is_streamed,
        .item_taps = product->filter.window.size[0] * product->filter.window.size[1],
    };
    for (int i = 0; i < product->step.operand_count - product->filter.has_weights; i++)
        demand.residuals += product->step.operands[i].strides[3] != 0;
    count_step(setting, tile, tiling, &demand);
    return demand;
}

// A little over the larger, since two limits never overlap perfectly.
static double overlap(double a, double b) {
    return sqrt(sqrt(a * a * a * a + b * b * b * b));
}

static double held_registers(const Demand *demand) {
    return demand->input_loads * demand->input_words + demand->weight_loads * QUAD;
}

static double fixed_registers(const Demand *demand) {
    return 24 + 3 * demand->corners + QUAD * (demand->pieces + 3 * demand->items);
}

// Workgroups that share a unit at one time.
static double count_resident(const Demand *demand, const Rates *rates) {
    double stages = demand->fenced ? demand->stages : sqrt(demand->stages);
    double registers = fixed_registers(demand) + stages * held_registers(demand) * rates->register_share;
    double fitting = fmax(1, fmin(fmin(UNIT_REGISTERS / registers, UNIT_LANES) / demand->size, UNIT_GROUPS));
    // The count of registers is a guess, so the steps are softened.
    return fmin(demand->queued, 0.7 * floor(fitting) + 0.3 * fitting);
}

typedef struct Instructions {
    double step, rest;
} Instructions;

static Instructions count_instructions(const Demand *demand, const Rates *rates) {
    double load =
        demand->gathered ? costs.gather * demand->gathered : rates->input_instructions + costs.guard * demand->guarded;
    Instructions count = {
        .step = demand->input_loads * load + demand->weight_loads * rates->weight_instructions +
                demand->products * rates->product_instructions + costs.step + costs.tap * demand->varying_taps,
        .rest = costs.start + demand->corners * costs.corner +
                demand->finished * (costs.piece + demand->residuals * costs.residual) +
                demand->items * (costs.corner + costs.piece + demand->item_taps * costs.item),
    };
    if (demand->split > 1)
        count.rest += (demand->pieces + (demand->finished + demand->passes - 1) * demand->split) * costs.sum +
                      demand->finished * costs.corner;
    return count;
}

// For one warp, in the two caches.
static double cache_cycles(const Demand *demand, const Rates *rates, double resident) {
    double steps = demand->rounds * demand->stages;
    double words = demand->input_loads * demand->input_words * fmax(1, demand->gathered / 2);
    double first =
        steps * (words * rates->input_cycles * (1 + costs.stride * (demand->stride - 1)) +
                 demand->weight_loads * rates->weight_cycles) +
        (demand->pieces + demand->items * demand->item_taps / QUAD) * costs.store * (demand->split > 1 ? 2 : 1);
    double reuse = demand->split > 1 ? sqrt(demand->input_reuse) : demand->input_reuse;
    double misses = words * costs.input_miss / reuse / demand->output_teams +
                    demand->weight_loads * QUAD * demand->weight_share * costs.weight_miss / demand->pixel_teams /
                        sqrt(sqrt(resident));
    return overlap(first, steps * misses * (1 + (resident > 1) * costs.crowding * demand->shared_quads / QUAD));
}

static double demand_cycles(const Demand *demand) {
    const Rates *rates = &arithmetic_rates[(int)demand->arithmetic];
    Instructions count = count_instructions(demand, rates);
    double steps = demand->rounds * demand->stages, warps = demand->size / WARP,
           resident = count_resident(demand, rates);
    double executed = count.rest + steps * count.step, multiplying = steps * demand->products * rates->product_cycles;
    double piped = overlap(overlap(multiplying, executed * costs.issue), cache_cycles(demand, rates, resident));
    double busy = demand->queued * (warps * piped + costs.group);

    double loads_waited = demand->rounds * (demand->fenced ? 1 : sqrt(sqrt(demand->stages)));
    double latency = costs.latency + demand->streamed * costs.memory / demand->input_reuse;
    double life = costs.launch + loads_waited * latency + executed * costs.dependence + 4 * multiplying;
    // A lane loads the operands of a few pieces ahead of the sum, and of more only after it.
    if (demand->finished > 4) life += costs.late + (demand->residuals > 0) * demand->streamed * 2 * costs.memory;
    if (demand->split > 1) life += warps * costs.barrier + (demand->passes - 1) * costs.pass;
    double waves = demand->queued / resident;
    // Each kernel's code is fetched afresh, and short ones feel it.
    return overlap(busy, sqrt(waves * ceil(waves)) * life) + (count.rest + demand->stages * count.step) * costs.code;
}

double tile_cycles(const Setting *setting, const Tile *tile, const Tiling *tiling) {
    enum { MOST_SUMS = 64, MOST_REGISTERS = 168, SPARE_REGISTERS = 16 };
    Demand demand = demand_of(setting, tile, tiling);
    double share = arithmetic_rates[setting->product->arithmetic].register_share;
    // Compilers for wide subgroups, which Radeons have, keep loads early even without a fence.
    if (tile->fenced || setting->traits->subgroup_size > WARP) share = fmax(share, 1);
    double registers = fixed_registers(&demand) + demand.stages * held_registers(&demand) * share;
    // Each quarter of a unit has registers of its own.
    double lanes = (double)round_up(tiling->size, 4 * (int64_t)setting->traits->subgroup_size);
    bool is_smallest =
        tile->rows / setting->product->pool * tile->columns * tile->outputs * tile->stages == 1 && !tile->patch[0];
    bool fits = demand.pieces * QUAD <= MOST_SUMS &&
                registers <= fmin(MOST_REGISTERS, UNIT_REGISTERS / lanes - SPARE_REGISTERS);
    return fits || (is_smallest && tiling->size <= 128) ? demand_cycles(&demand) : INFINITY;
}
