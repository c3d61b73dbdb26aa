// Where a lane of product.comp stands: its team, and the pixels and outputs that it works on.
#include "grid.glsl"

#define EACH(name, count) [[unroll]] for (int name = 0; name < (count); name++)
// As last_operand in kernels/product.h.
#define LAST_OPERAND OPERAND_ADDRESS(max(OPERAND_COUNT - 1, 0))

const int PIXEL_LANES = FRAGMENT_PIXELS / SLOTS, TEAM_PIXELS = COLUMNS * FRAGMENT_PIXELS;
const bool IS_GATHERED = GATHERED_CHANNELS > 0;

int lane, team, share; // the last is the team's number among those that split the reduction
int first_position, first_fragment;

int pixel_group() {
    return int(gl_WorkGroupID.y + (IS_ONE_SHEET ? 0 : gl_WorkGroupID.z * 65535));
}

void take_lane() {
#ifdef USES_MATRICES
    lane = int(gl_SubgroupInvocationID), team = int(gl_SubgroupID);
#else
    lane = int(gl_LocalInvocationID.x % TEAM), team = int(gl_LocalInvocationID.x / TEAM);
#endif
}

void take_tile() {
    take_lane();
    uint rest = team;
    // The highest digit is what is left: drivers cannot know how many teams there are.
    share = SPLIT == 1 ? 0 : OUTPUT_TEAMS * PIXEL_TEAMS == 1 ? team : take_digit(rest, SPLIT);
    int output_team = OUTPUT_TEAMS == 1 ? 0 : PIXEL_TEAMS == 1 ? int(rest) : take_digit(rest, OUTPUT_TEAMS);
    first_fragment = (int(gl_WorkGroupID.x) * OUTPUT_TEAMS + output_team) * OUTPUTS;
    first_position = PIXEL_TEAMS == 1 ? 0 : int(rest) * TEAM_PIXELS;
#ifndef FILTERED
    first_position += pixel_group() * (PIXEL_TEAMS * TEAM_PIXELS);
#endif
}

int fragment_count() {
    return int(uint(push.outputs + CHANNEL_BLOCK - 1) / CHANNEL_BLOCK) * (CHANNEL_BLOCK / FRAGMENT_OUTPUTS);
}

bool fragment_exists(int fragment) {
    return FILLS_FRAGMENTS || fragment < fragment_count();
}

// Past the end, the last one stands in.
int fragment_or_last(int fragment) {
    return FILLS_FRAGMENTS ? fragment : min(fragment, fragment_count() - 1);
}

// Which of `count` runs of depth or of outputs is this lane's.
int run_of(int count) {
    return int(uint(lane) / RUN_STEP % count);
}

int pixel_in_fragment(int slot) {
    uint place = uint(lane) / PIXEL_STEP;
    return slot * PIXEL_LANES + int(PIXEL_STEP * PIXEL_LANES == TEAM ? place : place % PIXEL_LANES);
}

// Leaves the remainder in `value`. A reciprocal that is rounded down gives a quotient at most one short.
int divide(inout int value, int divisor, uint reciprocal) {
    uint quotient, unused;
    umulExtended(uint(value), reciprocal, quotient, unused);
    value -= int(quotient) * divisor;
    if (DIVIDES_EXACTLY) return int(quotient);
    bool is_short = value >= divisor;
    value -= is_short ? divisor : 0;
    return int(quotient) + int(is_short);
}

// The top of a band of outputs. Past the end of the line, the last pixels stand in.
struct Pixel {
    int image, y, x;
    bool is_inside;
};

int position_of(int column, int slot) {
    return first_position + column * FRAGMENT_PIXELS + pixel_in_fragment(slot);
}

#ifdef FILTERED

// The line is now the rows of a region: what the filter reads for the workgroup's patch.
const int REGION_HEIGHT = (PATCH_HEIGHT - 1) * FILTER_STRIDE_Y + FILTER_HEIGHT;
const int REGION_WIDTH = (PATCH_WIDTH - 1) * FILTER_STRIDE_X + FILTER_WIDTH;

Pixel patch_corner() {
    uint rest = pixel_group();
    int x = take_digit(rest, (FILTERED_WIDTH + PATCH_WIDTH - 1) / PATCH_WIDTH) * PATCH_WIDTH;
    int y = take_digit(rest, (FILTERED_HEIGHT + PATCH_HEIGHT - 1) / PATCH_HEIGHT) * PATCH_HEIGHT;
    return Pixel(int(rest), y, x, pixel_group() < push.positions);
}

Pixel pixel_of(int column, int slot) {
    Pixel corner = patch_corner();
    uint rest = position_of(column, slot);
    int x = corner.x * FILTER_STRIDE_X - FILTER_PAD_X + take_digit(rest, REGION_WIDTH);
    ivec2 wanted = ivec2(corner.y * FILTER_STRIDE_Y - FILTER_PAD_Y + int(rest), x);
    ivec2 at = clamp(wanted, ivec2(0), ivec2(push.output_height, push.output_width) - 1);
    return Pixel(corner.image, at[0], at[1], at == wanted);
}

#else

Pixel pixel_at(int position) {
    int line = IS_ALIGNED && !FILLS_TEAMS ? (push.output_width + TEAM_PIXELS - 1) / TEAM_PIXELS * TEAM_PIXELS
                                          : push.output_width;
    int last = push.positions - (IS_ALIGNED ? TEAM_PIXELS : 1);
    Pixel pixel = Pixel(0, 0, min(position, last), position < push.positions);
    if (IS_ONE_LINE) return pixel;
    int band = divide(pixel.x, line, push.line_reciprocal);
    int bands = int(uint(push.output_height + ROWS - 1) / ROWS);
    if (!IS_ONE_IMAGE) pixel.image = divide(band, bands, push.band_reciprocal);
    pixel.y = band * ROWS;
    return pixel;
}

// One of the team's. Where teams are aligned it may lie past the end of its band.
Pixel pixel_in_team(int number) {
    if (!IS_ALIGNED) return pixel_at(first_position + number);
    Pixel pixel = pixel_at(first_position);
    pixel.x += number;
    pixel.is_inside = pixel.is_inside && (FILLS_TEAMS || pixel.x < push.output_width);
    return pixel;
}

Pixel pixel_of(int column, int slot) {
    return pixel_in_team(column * FRAGMENT_PIXELS + pixel_in_fragment(slot));
}

#endif

// Where the pixel's operands are loaded from, even if it lies outside.
int column_to_store(Pixel pixel) {
    return IS_ALIGNED && !FILLS_TEAMS ? min(pixel.x, push.output_width - 1) : pixel.x;
}

// The row of input under a tap. Strides and dilations may skip some, whose loads drivers then drop.
int line_of(int row, int tap) {
    return row * STRIDE_Y + tap * DILATION_Y;
}
