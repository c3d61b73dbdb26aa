// How long a tile takes: the larger of the time that a compute unit's pipes are busy, and the time that one workgroup
// after another spends waiting. A warp is 32 lanes here, whatever the subgroup, and a unit runs four side by side.
#include "backends/vulkan/kernels/product.h"

#include "base/arithmetic.h"

#include <math.h>

enum { WARP = 32, UNIT_QUARTERS = 4, UNIT_REGISTERS = 65536, UNIT_LANES = 2048, UNIT_GROUPS = 32 };
enum { FIRST_CACHE_WORDS = 32 << 10 };

// All figures were fitted, on an H100, to the times of thousands of tiles on layers of common networks. They rank tiles
// and are no measurements of the hardware.
typedef struct Rates {
    double product, input, weight;      // instructions for each product or load
    double multiplier;                  // further cycles for a product
    double input_cycles, weight_cycles; // of the first cache, for each word of a lane
    double kept;                        // share of the registers that loads hold, that drivers keep
} Rates;

static const Rates arithmetic_rates[ARITHMETIC_COUNT] = {
    [ARITHMETIC_MATRIX] = {1.3, 6, 8.1, 4.2, 1.4, 1.3, 1.2},
    [ARITHMETIC_TRIPLE] = {7.5, 27, 58, 79, 4.2, 2.2, 1.4},
    [ARITHMETIC_PACKED] = {23, 6.5, 7.8, 3.6, 0.19, 0.44, 0.4},
    [ARITHMETIC_FLOAT] = {7.9, 1.3, 6.9, 15, 0.36, 0.48, 0.61},
    [ARITHMETIC_INTEGER] = {7.9, 1.3, 6.9, 15, 0.36, 0.48, 0.61},
    [ARITHMETIC_DEPTHWISE] = {3.6, 3.4, 1.1, 0.96, 0.44, 0.29, 0.85},
};

static const struct {
    double guard, known_guard, gather, known_gather, round, tap, start, corner, piece, operation, residual, sum, item;
    double issue, dependence, code;
    double stride, store, input_miss, weight_miss, reuse, crowding, memory;
    double group, launch, latency, streaming, free_waits, apart_waits, late, barrier, pass, base_registers, ragged;
} costs = {
    // Instructions.
    .guard = 2.8,        // for a load that may fall outside
    .known_guard = 3.2,  // likewise where the compiler knows its tap
    .gather = 6.4,       // for each element of a gathered load
    .known_gather = 2.3, // likewise
    .round = 41,         // for a round
    .tap = 1.8,          // for a step whose tap varies
    .start = 7.2,        // for a lane
    .corner = 26,        // for each of its pixels
    .piece = 29,         // for each piece that it stores
    .operation = 3.9,    // more for each instruction of the program
    .residual = 9.9,     // more for each large operand
    .sum = 2.1,          // for a partial sum
    .item = 4.6,         // for a tap of a filter
    // Cycles, and shares of them.
    .issue = 1.2,         // cycles of a quarter for an instruction
    .dependence = 2.8,    // cycles of a warp
    .code = 3,            // cycles to fetch it
    .stride = 0.36,       // share more of the first cache for each step of stride
    .store = 7.5,         // its cycles for a piece
    .input_miss = 0.077,  // cycles of the last cache for a word
    .weight_miss = 0.046, // likewise
    .reuse = 0.28,        // share of the words that a workgroup loads again which miss again
    .crowding = 0.052,    // share more where shared memory takes from the first cache
    .memory = 0.23,       // cycles of a unit for a word that is streamed
    .group = 160,         // cycles of a unit for a workgroup
    .launch = 570,        // cycles before its first load
    .latency = 280,       // of a load
    .streaming = 190,     // more from memory
    .free_waits = 0.28,   // share of a wait for each further step of a turn
    .apart_waits = 1.8,   // likewise where steps are apart
    .late = 98,           // of operands loaded after the sum
    .barrier = 24,        // for each warp at it
    .pass = 320,          // for each further pass of a split sum
    .base_registers = 17,
    .ragged = 0.38, // how far a last wave that is part empty takes as long as a full one
};

// What a tile asks of one warp, and of its compute unit.
typedef struct Demand {
    int arithmetic;
    Pacing pacing;
    bool is_guarded, is_known, has_varying_taps, is_streamed;
    double size, queued; // lanes of a workgroup, and workgroups for each unit
    double rounds, stages, split, passes;
    double input_loads, input_words, weight_loads, products; // in a step
    double gathered, stride, window_steps, weight_share;
    double group_inputs, group_weights, unit_weights, unit_words; // distinct words
    double corners, pieces, finished, shared_quads, items, item_taps;
    double operations, residuals; // instructions of the program; operands as large as the output
} Demand;

static int64_t reach_of(const Window *window, int axis, int64_t pixels, int64_t taps) {
    return smaller((pixels - 1) * window->stride[axis] + (taps - 1) * window->dilation[axis] + 1, pixels * taps);
}

static void count_step(const Setting *setting, const Tile *tile, const Tiling *tiling, Demand *demand) {
    const Lanes *lanes = &setting->lanes;
    const Window *window = &setting->product->step.parameters.window;
    int packing = arithmetic_is_half(setting->product->arithmetic) ? 2 : 1, taps = tiling->tap_rows;
    int64_t window_steps = steps_for_window(setting->product, tiling), round = (int64_t)tile->stages * tile->split;
    bool gathered = setting->reduction.gathered, fills_rounds = tiling->steps % round == 0;
    demand->input_loads = (double)(reach_of(window, 0, tile->rows, taps) * tile->columns * lanes->slots);
    demand->input_words = (double)lanes->depth_run / packing;
    demand->weight_loads =
        (double)(taps + setting->reduction.winograd) * tile->outputs * lanes->weight_count / packing / QUAD;
    demand->products = (setting->reduction.winograd ? 2.4 : taps) * tile->rows * tile->columns * tile->outputs;
    demand->gathered = gathered ? lanes->depth_run : 0;
    demand->is_guarded = !gathered && (window->pad[0] > 0 || window->pad[1] > 0 || !fills_rounds);
    demand->is_known = gathered ? tile->stages == tiling->steps : fills_rounds && tile->stages % window_steps == 0;
    demand->has_varying_taps = !gathered && round % window_steps != 0;
    demand->stride = (double)smaller(window->stride[1], QUAD);
    demand->window_steps = (double)window_steps;
    demand->weight_share = (double)lanes->weight_lanes / lanes->team;
}

// What must come from beyond the first cache, at the least.
static void count_words(const Setting *setting, const Tile *tile, const Tiling *tiling, Demand *demand) {
    const Product *product = setting->product;
    const Window *window = &product->step.parameters.window;
    const int64_t *input = product->step.inputs[0].shape.dims;
    double packing = product->input_is_half ? 2 : 1, groups = (double)(tiling->pixel_groups * tiling->output_groups);
    int64_t pixels = (int64_t)tile->pixel_teams * tile->columns * setting->lanes.pixels;
    int64_t outputs = (int64_t)tile->output_teams * tile->outputs * setting->lanes.outputs;
    int64_t channels = product->arithmetic == ARITHMETIC_DEPTHWISE ? outputs : setting->reduction.channels;
    demand->group_inputs = (double)(reach_of(window, 0, tile->rows, window->size[0]) *
                                    reach_of(window, 1, pixels, window->size[1]) * channels) /
                           packing;
    demand->group_weights =
        demand->weight_loads * QUAD * setting->lanes.weight_lanes * (double)tiling->steps * tile->output_teams;
    // Where all the weights stay in the first cache, later workgroups find them there.
    double all_weights = demand->group_weights * (double)tiling->output_groups;
    demand->unit_weights = demand->queued * demand->group_weights;
    if (all_weights <= FIRST_CACHE_WORDS) demand->unit_weights = fmin(demand->unit_weights, all_weights);
    double words = (double)(input[0] * input[1] * input[2] * input[3]) +
                   (double)shape_count(&product->step.output.shape) * (1 + demand->residuals);
    demand->unit_words = product->is_streamed ? words / packing * demand->queued / groups : 0;
}

static Demand demand_of(const Setting *setting, const Tile *tile, const Tiling *tiling) {
    const Product *product = setting->product;
    bool is_split = tile->split > 1, is_one_line = tiling->positions == tiling->band_width;
    Demand demand = {
        .arithmetic = product->arithmetic,
        .pacing = tile->pacing,
        .is_streamed = product->is_streamed,
        .size = (double)round_up(tiling->size, WARP),
        .queued = (double)divide_up(tiling->pixel_groups * tiling->output_groups, unit_count(setting->traits)),
        .rounds = (double)divide_up(tiling->steps, (int64_t)tile->stages * tile->split),
        .stages = tile->stages,
        .split = tile->split,
        .passes = is_split ? (double)divide_up(tiling->pieces, tiling->shared_pieces) : 0,
        .corners = (tiling->is_aligned ? 1 : tile->columns * setting->lanes.slots) * (is_one_line ? 0.4 : 1),
        .pieces = tiling->pieces * product->pool,
        .finished = (double)(divide_up(tiling->pieces, tile->split) * product->pool),
        .shared_quads = is_split ? tiling->shared_pieces * product->pool : 0,
        .items = (double)divide_up((int64_t)tile->patch[0] * tile->patch[1] * QUAD, tiling->size),
        .item_taps = product->filter.window.size[0] * product->filter.window.size[1],
        .operations = product->step.program.count,
    };
    for (int i = 0; i < product->step.operand_count - product->filter.has_weights; i++)
        demand.residuals += product->step.operands[i].strides[3] != 0;
    count_step(setting, tile, tiling, &demand);
    count_words(setting, tile, tiling, &demand);
    return demand;
}

// A little over the larger, since two limits never overlap perfectly.
static double overlap(double a, double b) {
    return cbrt(a * a * a + b * b * b);
}

// Where drivers keep this share of what the loads of so many steps hold.
static double count_registers(const Demand *demand, double steps, double share) {
    double held = demand->input_loads * demand->input_words + demand->weight_loads * QUAD;
    return 3 * demand->corners + QUAD * (demand->pieces + 3 * demand->items) + steps * held * share;
}

// Workgroups that share a unit at one time.
static double count_resident(const Demand *demand, const Rates *rates) {
    double steps = demand->pacing == PACING_TOGETHER ? demand->stages
                   : demand->pacing == PACING_APART  ? 1
                                                     : sqrt(fmin(demand->stages, 4));
    double registers = costs.base_registers + count_registers(demand, steps, rates->kept);
    double fitting = fmax(1, fmin(fmin(UNIT_REGISTERS / registers, UNIT_LANES) / demand->size, UNIT_GROUPS));
    // The count of registers is a guess, so the steps are softened.
    return fmin(demand->queued, 0.7 * floor(fitting) + 0.3 * fitting);
}

typedef struct Instructions {
    double round, rest;
} Instructions;

static Instructions count_instructions(const Demand *demand, const Rates *rates) {
    double load = rates->input + demand->gathered * (demand->is_known ? costs.known_gather : costs.gather) +
                  demand->is_guarded * (demand->is_known ? costs.known_guard : costs.guard);
    double step = demand->input_loads * load + demand->weight_loads * rates->weight +
                  demand->products * rates->product + costs.tap * demand->has_varying_taps;
    double piece = costs.piece + demand->operations * costs.operation + demand->residuals * costs.residual;
    Instructions count = {
        .round = demand->stages * step + costs.round,
        .rest = costs.start + demand->corners * costs.corner + demand->finished * piece +
                demand->items * (costs.corner + costs.piece + demand->item_taps * costs.item),
    };
    if (demand->split > 1)
        count.rest += (demand->pieces + (demand->finished + demand->passes - 1) * demand->split) * costs.sum +
                      demand->finished * costs.corner;
    return count;
}

// For all of a unit's workgroups, in the caches and in memory.
static double transfer_cycles(const Demand *demand, const Rates *rates, double resident) {
    double steps = demand->rounds * demand->stages, warps = demand->size / WARP;
    double inputs = steps * demand->input_loads * fmax(demand->input_words, demand->gathered);
    double weights = steps * demand->weight_loads * QUAD;
    double stored = (demand->pieces + demand->items * demand->item_taps / QUAD) * (demand->split > 1 ? 2 : 1);
    double first = inputs * rates->input_cycles * (1 + costs.stride * (demand->stride - 1)) +
                   weights * rates->weight_cycles + stored * costs.store;
    // Teams that load the same words at the same moment may each miss.
    double input_loads = inputs * demand->size * demand->weight_share;
    double group_inputs = demand->group_inputs * pow(fmax(1, input_loads / demand->group_inputs), costs.reuse);
    double last = demand->queued * group_inputs * costs.input_miss + demand->unit_weights * costs.weight_miss;
    last *= 1 + (resident > 1) * costs.crowding * demand->shared_quads / QUAD;
    return overlap(overlap(demand->queued * warps * first, last), demand->unit_words * costs.memory);
}

// Of one workgroup that has its unit to itself.
static double waiting_cycles(const Demand *demand) {
    double further = demand->pacing == PACING_FREE    ? costs.free_waits
                     : demand->pacing == PACING_APART ? costs.apart_waits
                                                      : 0;
    double waits = demand->rounds * (1 + further * (demand->stages - 1));
    // Only a window's first step meets new input.
    double streams = demand->is_streamed * demand->rounds * fmin(1, demand->stages / demand->window_steps);
    double cycles = costs.launch + waits * costs.latency + streams * costs.streaming;
    // A lane loads the operands of a few pieces ahead of the sum, and of more only after it.
    if (demand->finished > 4) cycles += costs.late + (demand->residuals > 0) * demand->is_streamed * costs.streaming;
    if (demand->split > 1) cycles += demand->size / WARP * costs.barrier + (demand->passes - 1) * costs.pass;
    return cycles;
}

static double demand_cycles(const Demand *demand) {
    const Rates *rates = &arithmetic_rates[demand->arithmetic];
    Instructions count = count_instructions(demand, rates);
    double resident = count_resident(demand, rates), executed = count.rest + demand->rounds * count.round;
    double multiplying = demand->rounds * demand->stages * demand->products * rates->multiplier;
    double warps_each = ceil(demand->queued * demand->size / WARP / UNIT_QUARTERS);
    double busy =
        overlap(warps_each * (executed * costs.issue + multiplying), transfer_cycles(demand, rates, resident));
    double life = waiting_cycles(demand) + executed * costs.dependence + multiplying;
    double waves = demand->queued / resident;
    waves += costs.ragged * (ceil(waves) - waves);
    return overlap(overlap(busy, waves * life), demand->queued * costs.group) + (count.rest + count.round) * costs.code;
}

double tile_cycles(const Setting *setting, const Tile *tile, const Tiling *tiling) {
    enum { MOST_SUMS = 64, MOST_REGISTERS = 168, OTHER_REGISTERS = 24, SPARE_REGISTERS = 16 };
    Demand demand = demand_of(setting, tile, tiling);
    Arithmetic arithmetic = setting->product->arithmetic;
    // Compilers for wide subgroups, which Radeons have, keep loads early even without a fence.
    bool is_wide = setting->traits->subgroup_size > WARP, keeps_all = tile->pacing == PACING_TOGETHER || is_wide;
    double share = arithmetic == ARITHMETIC_TRIPLE ? 1.3 : keeps_all || arithmetic == ARITHMETIC_MATRIX ? 1 : 0.5;
    double steps = tile->pacing == PACING_APART  ? 1
                   : demand.gathered && !is_wide ? fmin(tile->stages, 2)
                                                 : tile->stages;
    double registers = OTHER_REGISTERS + count_registers(&demand, steps, share);
    // Each quarter of a unit has registers of its own.
    double lanes = (double)round_up(tiling->size, UNIT_QUARTERS * (int64_t)setting->traits->subgroup_size);
    bool is_smallest = tile->rows / (setting->reduction.winograd ? 2 : setting->product->pool) * tile->columns *
                               tile->outputs * tile->stages ==
                           1 &&
                       !tile->patch[0];
    bool fits = demand.pieces * QUAD <= MOST_SUMS &&
                registers <= fmin(MOST_REGISTERS, UNIT_REGISTERS / lanes - SPARE_REGISTERS);
    return fits || (is_smallest && tiling->size <= 128) ? demand_cycles(&demand) : INFINITY;
}
