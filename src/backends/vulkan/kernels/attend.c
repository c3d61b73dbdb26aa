// The kernels of attend: keys and values are packed as the weights of two matmuls, and shaders/attend.comp runs both.
#include "backends/vulkan/kernels/encode.h"
#include "backends/vulkan/kernels/product.h"
#include "base/arithmetic.h"
#include "base/error.h"
#include "shaders.h"

#include <stdio.h>
#include <string.h>

enum { MOST_TEAMS = 8, TEAMS_FOR_A_UNIT = 12 };

static const Shader *const shaders[ARITHMETIC_COUNT] = {
    [ARITHMETIC_MATRIX] = &shader_attend_matrix,
    [ARITHMETIC_TRIPLE] = &shader_attend_triple,
    [ARITHMETIC_FLOAT] = &shader_attend_float,
};

typedef struct Attention {
    Product scoring, mixing;
    Setting setting; // of the scoring
} Attention;

static void attention_initialize(Attention *attention, const Launch *launch) {
    const Step *step = launch->step;
    Step scoring = {PRIMITIVE_MATMUL, .output = step->output, .input_count = 2,
                    .inputs = {step->inputs[0], step->inputs[1]}, .half_arithmetic = step->half_arithmetic};
    Step mixing = scoring;
    for (int axis = 2; axis < 4; axis++) {
        scoring.inputs[1].shape.dims[axis] = step->inputs[1].shape.dims[5 - axis];
        scoring.inputs[1].strides[axis] = step->inputs[1].strides[5 - axis];
    }
    scoring.output.shape.dims[3] = step->inputs[1].shape.dims[2];
    attention->scoring = product_of_matmul(launch, &scoring);
    setting_initialize(&attention->setting, launch->traits, &attention->scoring, PLAIN_PIXEL_LANES);

    mixing.inputs[0] = scoring.output;
    mixing.inputs[1] = step->inputs[2];
    if (step->input_count > 3) mixing.operands[mixing.operand_count++] = step->inputs[3];
    mixing.operands[mixing.operand_count++] = step->output; // see last_operand
    attention->mixing = product_of_matmul(launch, &mixing);
    // Its input never leaves shared memory, where it lies in whole runs.
    attention->mixing.step.inputs[0].blocked_axis = 1;
}

static int64_t shared_bytes(const Lanes *lanes, const Tile *tile) {
    int64_t row = (int64_t)tile->outputs * lanes->outputs + QUAD + 2 * (int64_t)(lanes->outputs / lanes->output_run);
    int64_t relayed = lanes->relayed ? lanes->pixels * lanes->outputs * 3 / 2 : 0;
    return (tile->pixel_teams * (row * tile->columns * lanes->pixels + relayed) + CHANNEL_BLOCK) *
           (int64_t)sizeof(float);
}

// As many teams as keep the device busy, and then fewer for tuning to try.
static int list_attention_tiles(const Setting *setting, Tile tiles[MOST_TEAMS]) {
    const GpuTraits *traits = setting->traits;
    const Lanes *lanes = &setting->lanes;
    const int64_t *scores = setting->product->step.output.shape.dims;
    bool is_quick =
        setting->product->arithmetic == ARITHMETIC_MATRIX && !traits->is_software && lanes->depth_run <= 2 * QUAD;
    Tile tile = {.rows = 1,
                 .columns = lanes->slots == 1 && lanes->pixels < CHANNEL_BLOCK ? 2 : 1,
                 .outputs = traits->is_software ? 2 : 4,
                 .output_teams = 1,
                 .split = 1,
                 .stages = is_quick ? 2 : 1,
                 .pacing = is_quick ? PACING_TOGETHER : PACING_FREE};
    int64_t chunks = divide_up(scores[1], (int64_t)tile.outputs * lanes->outputs);
    int64_t groups = scores[0] * scores[2] * divide_up(scores[3], (int64_t)tile.columns * lanes->pixels);
    int64_t teams =
        smaller(larger(unit_count(traits) * TEAMS_FOR_A_UNIT / groups, 2), traits->is_software ? 2 : MOST_TEAMS);
    int count = 0;
    for (teams = divide_up(chunks, divide_up(chunks, teams)); teams > 0; teams /= 2) {
        tile.pixel_teams = (int)teams;
        if (teams * lanes->team <= group_size_limit(setting) &&
            shared_bytes(lanes, &tile) <= traits->shared_bytes_limit)
            tiles[count++] = tile;
    }
    return count;
}

static int list_attention(const Launch *launch, KernelName names[KERNEL_CANDIDATE_CAPACITY]) {
    Attention attention;
    attention_initialize(&attention, launch);
    Tile tiles[MOST_TEAMS];
    int count = list_attention_tiles(&attention.setting, tiles);
    for (int i = 0; i < count; i++)
        (void)snprintf(names[i].text, sizeof names[i].text, "%s attention teams %d",
                       arithmetic_name(attention.scoring.arithmetic), tiles[i].pixel_teams);
    return count;
}

static anl_status launch_attention(Launch *launch, int kernel) {
    Attention attention;
    attention_initialize(&attention, launch);
    const Setting *setting = &attention.setting;
    const Product *mixing = &attention.mixing;
    const int64_t *output = mixing->step.output.shape.dims;
    Tile tiles[MOST_TEAMS];
    list_attention_tiles(setting, tiles);
    const Tile *tile = &tiles[kernel];

    // A workgroup's teams share their queries, which lie within one row.
    Tiling tiling = tiling_of(setting, tile);
    int64_t queries = (int64_t)tile->columns * setting->lanes.pixels;
    tiling.is_aligned = true;
    tiling.band_width = round_up(output[3], queries);
    tiling.positions = output[0] * output[2] * tiling.band_width;
    tiling.pixel_groups = tiling.positions / queries;
    tiling.output_groups = divide_up(output[1], (int64_t)tile->outputs * setting->lanes.outputs);

    Dispatch dispatch = {.shader = shaders[mixing->arithmetic]};
    TRY(dispatch_set_epilogue(&dispatch, launch, &mixing->step, 1));
    int values_phase;
    TRY(product_pack(launch, mixing, &setting->lanes, last_operand(&dispatch, &mixing->step), &values_phase));
    tiling.fills_fragments = false; // a workgroup goes through all the keys
    TRY(dispatch_set_product(&dispatch, launch, setting, tile, &tiling));
    dispatch.phase |= values_phase;
    uint32_t *extra = &dispatch.constants[FIRST_EXTRA_CONSTANT];
    extra[0] = (uint32_t)output[1];
    extra[1] = mixing->image_sets > 1 ? (uint32_t)mixing->row_sets : 0;
    extra[2] = mixing->row_sets > 1;
    memcpy(&extra[3], &launch->step->parameters.scale, sizeof(float));
    return launch_dispatch(launch, &dispatch);
}

// Without matrices, two matmuls with larger tiles are the faster way.
bool gpu_can_attend(const GpuTraits *traits) {
    Lanes lanes;
    return lanes_for_matrices(traits, &lanes);
}

const KernelFamily attend_family = {list_attention, launch_attention};
