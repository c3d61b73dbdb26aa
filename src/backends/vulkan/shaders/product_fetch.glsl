// How a lane of product.comp loads its share of a step's fragments.

layout(buffer_reference, std430, buffer_reference_align = 8) restrict readonly buffer ReadWord2s { uvec2 at[]; };
layout(buffer_reference, std430, buffer_reference_align = 16) restrict readonly buffer ReadWord4s { uvec4 at[]; };

int channel_offset(int channel) {
    return INPUT_IS_BLOCKED ? (channel >> 4) * push.block_stride + (channel & CHANNEL_BLOCK - 1) : channel * push.block_stride;
}

// Offsets count whole loads: single elements where the input is gathered, and else as many as fit in 16 bytes.
const int LOAD_SHIFT = IS_GATHERED ? 0 : INPUT_IS_HALF && DEPTH_RUN >= 8 ? 3 : 2;

struct Corner {
    int offset, y, x;
};
Corner corners[COLUMNS][SLOTS]; // of each pixel's window
int weight_offsets[OUTPUTS];    // in vectors
int first_channel;

const int VECTOR_WORDS = WEIGHT_WORDS < 4 ? 2 : 4, TAP_VECTORS = WEIGHT_WORDS / VECTOR_WORDS * WEIGHT_LANES;

void aim() {
    int set = 0;
    EACH(column, COLUMNS) EACH(slot, SLOTS) {
        Pixel pixel = pixel_of(column, slot);
        int y = pixel.y * STRIDE_Y - PAD_Y, x = pixel.x * STRIDE_X - PAD_X;
        int offset = pixel.image * (push.image_stride >> LOAD_SHIFT) + y * (push.row_stride >> LOAD_SHIFT) + x * (COLUMN_STRIDE >> LOAD_SHIFT);
        corners[column][slot] = Corner(offset, y, x);
        set = pixel.image * IMAGE_SETS + pixel.y * ROW_SETS;
    }
    int weight_lane = WEIGHT_LANES == TEAM ? lane : run_of(WEIGHT_LANES);
    EACH(fragment, OUTPUTS) {
        int number = set * fragment_count() + min(first_fragment + fragment, fragment_count() - 1);
        weight_offsets[fragment] = number * step_count() * (TAP_ROWS * TAP_VECTORS) + weight_lane;
    }
    int first_output = min(first_fragment, fragment_count() - 1) * FRAGMENT_OUTPUTS;
#ifdef DEPTHWISE
    first_channel = first_output + run_of(FRAGMENT_OUTPUTS / 4) * 4;
    if (!INPUT_IS_BLOCKED && !IS_GATHERED) first_channel = min(first_channel, push.outputs - 4);
#else
    first_channel = 0;
    if (BUNDLE_OUTPUTS > 0) {
        int group = first_output / BUNDLE_OUTPUTS * BUNDLE_OUTPUTS / GROUP_OUTPUTS;
        first_channel = min(group * GROUP_CHANNELS & -FRAGMENT_DEPTH, LAST_FIRST_CHANNEL);
    }
#endif
}

// One place in the reduction: a channel, and a tap of the window in pixels of input.
struct Tap {
    int channel, y, x;
};

Tap tap_of(uint number, int rows) {
    int y = take_digit(number, WINDOW_HEIGHT / rows), x = take_digit(number, WINDOW_WIDTH);
    return Tap(int(number), y * DILATION_Y, x * DILATION_X);
}

bool is_within(Corner corner, Tap tap, int line) {
    return (!LEAVES_ROWS || uint(corner.y + line + tap.y) < uint(push.height)) &&
           (!LEAVES_COLUMNS || uint(corner.x + tap.x) < uint(push.width));
}

int offset_of(Corner corner, Tap tap, int line) {
    return corner.offset + (channel_offset(tap.channel) >> LOAD_SHIFT) + tap.x * (COLUMN_STRIDE >> LOAD_SHIFT) +
           (tap.y + line) * (push.row_stride >> LOAD_SHIFT);
}

// Floats travel as their bits, as integers do.
uint values[DEPTH_RUN];

#define HELD(i) inputs[stage][column][line][slot][i]

void hold_values(int stage, int column, int line, int slot) {
#if defined(HALF_ARITHMETIC) || defined(DEPTHWISE)
    if (INPUT_WORDS < DEPTH_RUN || INPUT_IS_HALF) {
        EACH(i, DEPTH_RUN / 2) HELD(i) = packHalf2x16(uintBitsToFloat(uvec2(values[2 * i], values[2 * i + 1])));
        return;
    }
#endif
    EACH(i, INPUT_WORDS) HELD(i) = values[i];
}

void gather_run(int stage, int column, int line, int slot, int step) {
    Corner corner = corners[column][slot];
    EACH(i, DEPTH_RUN) {
#ifdef DEPTHWISE
        Tap tap = tap_of(step, TAP_ROWS);
        tap.channel = first_channel + i;
        bool exists = tap.channel < push.outputs;
#else
        // Columns come first here, and neighbouring lanes take neighbouring ones.
        const int RUNS = FRAGMENT_DEPTH / DEPTH_RUN;
        uint number = step * FRAGMENT_DEPTH + i * RUNS + run_of(RUNS);
        int x = take_digit(number, WINDOW_WIDTH), y = take_digit(number, WINDOW_HEIGHT);
        Tap tap = Tap(first_channel + int(number), y * DILATION_Y, x * DILATION_X);
        bool exists = number < GATHERED_CHANNELS;
#endif
        values[i] = 0;
        if (exists && is_within(corner, tap, line)) {
            int offset = offset_of(corner, tap, line);
            values[i] = INPUT_IS_HALF ? floatBitsToUint(load1(push.source, true, offset)) : Words(push.source).at[offset];
        }
    }
    hold_values(stage, column, line, slot);
}

void load_run(int stage, int column, int line, int slot, int step) {
    Corner corner = corners[column][slot];
    Tap tap = tap_of(step, TAP_ROWS);
#ifdef DEPTHWISE
    tap.channel = first_channel;
#else
    tap.channel = first_channel + tap.channel * FRAGMENT_DEPTH + run_of(FRAGMENT_DEPTH / DEPTH_RUN) * DEPTH_RUN;
#endif
    const int WORDS = INPUT_IS_HALF ? DEPTH_RUN / 2 : DEPTH_RUN;
    int offset = offset_of(corner, tap, line);
    EACH(i, DEPTH_RUN) values[i] = 0;
    if (is_within(corner, tap, line)) {
        if (WORDS == 2) {
            uvec2 words = ReadWord2s(push.source).at[offset];
            values[0] = words.x, values[1] = words.y;
        }
        EACH(vector, WORDS / 4) {
            uvec4 words = ReadWord4s(push.source).at[offset + vector];
            EACH(i, 4) values[4 * vector + i] = words[i];
        }
    }
#if defined(HALF_ARITHMETIC) || defined(DEPTHWISE)
    if (INPUT_IS_HALF) {
        EACH(i, DEPTH_RUN / 2) HELD(i) = values[i];
        return;
    }
#else
    if (INPUT_IS_HALF) {
        EACH(i, DEPTH_RUN) HELD(i) = floatBitsToUint(unpackHalf2x16(values[i / 2])[i % 2]);
        return;
    }
#endif
    hold_values(stage, column, line, slot);
}

void fetch(int stage, int step) {
    EACH(tap, TAP_ROWS) EACH(fragment, OUTPUTS) EACH(vector, WEIGHT_WORDS / VECTOR_WORDS) {
        int first = weight_offsets[fragment] + step * (TAP_ROWS * TAP_VECTORS), within = tap * TAP_VECTORS + vector * WEIGHT_LANES;
        Address address = address_add(push.weights, first * (4 * VECTOR_WORDS));
        uvec4 words = VECTOR_WORDS == 2 ? ReadWord2s(address).at[within].xyxy : ReadWord4s(address).at[within];
        EACH(i, VECTOR_WORDS) weights[stage][tap][fragment][vector * VECTOR_WORDS + i] = words[i];
    }
    EACH(column, COLUMNS) EACH(line, INPUT_ROWS) EACH(slot, SLOTS) {
        if (!is_line_used(line)) continue;
        if (IS_GATHERED) gather_run(stage, column, line, slot, step);
        else load_run(stage, column, line, slot, step);
    }
}
