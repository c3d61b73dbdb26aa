// How a lane of product.comp loads its share of a step's fragments.

// A load is at a cursor, which moves, plus a constant that drivers can put in the instruction. Both count vectors.
#ifdef USES_MATRICES

#define Cursor uint64_t

Cursor cursor_at(Address base, int vectors, int words) {
    return packUint2x32(base) + int64_t(vectors) * (4 * words);
}

uvec4 read_vector(Cursor cursor, int offset, int words) {
    cursor += offset * (4 * words);
    if (words == 4) return Word4s(cursor).at[0];
    uvec2 pair = Word2s(cursor).at[0]; // swizzled in place, it would be loaded word by word
    return uvec4(pair, 0, 0);
}

#else

#define Cursor Address

Cursor cursor_at(Address base, int vectors, int words) {
    return address_add(base, vectors * (4 * words));
}

uvec4 read_vector(Cursor cursor, int offset, int words) {
    absorb_index(cursor, offset, 4 * words);
    if (words == 4) return Word4s(cursor).at[offset];
    uvec2 pair = Word2s(cursor).at[offset];
    return uvec4(pair, 0, 0);
}

#endif

int block_stride() {
    return BLOCK_STRIDE != 0 ? BLOCK_STRIDE : push.block_stride;
}

int row_stride() {
    return ROW_STRIDE != 0 ? ROW_STRIDE : push.row_stride;
}

int channel_offset(int channel) {
    if (!INPUT_IS_BLOCKED) return channel * block_stride();
    return (channel >> 4) * block_stride() + (channel & CHANNEL_BLOCK - 1);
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
const int STEP_VECTORS = TAP_ROWS * TAP_VECTORS;

int weight_lane() {
    return WEIGHT_LANES == TEAM ? lane : run_of(WEIGHT_LANES);
}

// Gives the offset of the lane's first run of channels.
int aim_at_channels() {
    int first_output = min(first_fragment, fragment_count() - 1) * FRAGMENT_OUTPUTS;
#ifdef DEPTHWISE
    first_channel = first_output + run_of(FRAGMENT_OUTPUTS / 4) * 4;
    if (!INPUT_IS_BLOCKED && !IS_GATHERED) first_channel = min(first_channel, push.outputs - 4);
    int run_channel = 0;
#else
    first_channel = 0;
    if (BUNDLE_OUTPUTS > 0) {
        int group = first_output / BUNDLE_OUTPUTS * BUNDLE_OUTPUTS / GROUP_OUTPUTS;
        first_channel = min(group * GROUP_CHANNELS & -FRAGMENT_DEPTH, LAST_FIRST_CHANNEL);
    }
    int run_channel = run_of(FRAGMENT_DEPTH / DEPTH_RUN) * DEPTH_RUN;
#endif
    return IS_GATHERED ? 0 : channel_offset(first_channel) + run_channel >> LOAD_SHIFT;
}

void aim() {
    int start = aim_at_channels(), set = 0;
    EACH(column, COLUMNS) EACH(slot, SLOTS) {
        Pixel pixel = pixel_of(column, slot);
        int y = pixel.y * STRIDE_Y - PAD_Y, x = pixel.x * STRIDE_X - PAD_X;
        int offset = start + pixel.image * (push.image_stride >> LOAD_SHIFT) + y * (row_stride() >> LOAD_SHIFT) +
                     x * (COLUMN_STRIDE >> LOAD_SHIFT);
        corners[column][slot] = Corner(offset, y, x);
        set = pixel.image * IMAGE_SETS + pixel.y * ROW_SETS;
    }
    EACH(fragment, OUTPUTS) {
        int number = set * fragment_count() + min(first_fragment + fragment, fragment_count() - 1);
        weight_offsets[fragment] = number * push.steps * STEP_VECTORS + weight_lane();
    }
}

// One place in the reduction: a channel, and a tap of the window in pixels of input.
struct Tap {
    int channel, y, x;
};

const int TAP_GROUPS = WINDOW_HEIGHT / TAP_ROWS, BLOCK_STEPS = TAP_GROUPS * WINDOW_WIDTH;
const bool TAPS_ARE_FIXED = STAGES % BLOCK_STEPS == 0; // a stage has the same tap in every turn

// The channel counts fragments.
Tap tap_of(int stage, int turn) {
    uint number = TAPS_ARE_FIXED ? stage : turn * STAGES + stage;
    int y = take_digit(number, TAP_GROUPS), x = take_digit(number, WINDOW_WIDTH);
    return Tap(int(number) + (TAPS_ARE_FIXED ? turn * (STAGES / BLOCK_STEPS) : 0), y * DILATION_Y, x * DILATION_X);
}

bool step_exists(int stage, int turn) {
    return FILLS_ROUNDS || turn * STAGES + stage < push.steps;
}

bool is_within(Corner corner, Tap tap, int line) {
    return (!LEAVES_ROWS || uint(corner.y + line + tap.y) < uint(push.height)) &&
           (!LEAVES_COLUMNS || uint(corner.x + tap.x) < uint(push.width));
}

// Floats travel as their bits, as integers do.
uint values[DEPTH_RUN];

// packHalf2x16 may round toward zero, which harms only values that were not halves before.
#ifdef HALF_ARITHMETIC
#define PACK(pair) packFloat2x16(f16vec2(pair))
#else
#define PACK packHalf2x16
#endif

#define HELD(i) inputs[stage][column][line][slot][i]

void hold_values(int stage, int column, int line, int slot) {
#if defined(HALF_ARITHMETIC) || defined(DEPTHWISE)
    if (INPUT_WORDS < DEPTH_RUN || INPUT_IS_HALF) {
        EACH(i, DEPTH_RUN / 2) HELD(i) = PACK(uintBitsToFloat(uvec2(values[2 * i], values[2 * i + 1])));
        return;
    }
#endif
    EACH(i, INPUT_WORDS) HELD(i) = values[i];
}

void gather_run(int stage, int column, int line, int slot, int turn) {
    Corner corner = corners[column][slot];
    EACH(i, DEPTH_RUN) {
#ifdef DEPTHWISE
        Tap tap = tap_of(stage, turn);
        tap.channel = first_channel + i;
        bool exists = tap.channel < push.outputs && step_exists(stage, turn);
#else
        // Columns come first here, and neighbouring lanes take neighbouring ones.
        const int RUNS = FRAGMENT_DEPTH / DEPTH_RUN;
        uint number = (turn * STAGES + stage) * FRAGMENT_DEPTH + i * RUNS + run_of(RUNS);
        int x = take_digit(number, WINDOW_WIDTH), y = take_digit(number, WINDOW_HEIGHT);
        Tap tap = Tap(first_channel + int(number), y * DILATION_Y, x * DILATION_X);
        bool exists = number < GATHERED_CHANNELS;
#endif
        values[i] = 0;
        // One condition, where a chain of them would be kept apart.
        uvec2 at = uvec2(corner.y + line + (exists ? tap.y : push.height + abs(PAD_Y)), corner.x + tap.x);
        if (all(lessThan(at, uvec2(push.height, push.width)))) {
            int offset = corner.offset + (tap.y + line) * row_stride() + channel_offset(tap.channel) +
                         tap.x * COLUMN_STRIDE;
            values[i] = floatBitsToUint(load1(push.source, INPUT_IS_HALF, offset));
        }
    }
    hold_values(stage, column, line, slot);
}

// From the lane's first channel to the fragment of that number.
int fragment_offset(int number) {
#ifdef DEPTHWISE
    return 0;
#else
    if (!INPUT_IS_BLOCKED) return number * (FRAGMENT_DEPTH >> LOAD_SHIFT);
    if (FRAGMENT_DEPTH == CHANNEL_BLOCK) return number * (block_stride() >> LOAD_SHIFT);
    return channel_offset(first_channel + number * FRAGMENT_DEPTH) - channel_offset(first_channel) >> LOAD_SHIFT;
#endif
}

int tap_offset(Tap tap) {
    return fragment_offset(tap.channel) + tap.y * (row_stride() >> LOAD_SHIFT) + tap.x * (COLUMN_STRIDE >> LOAD_SHIFT);
}

// Whether a turn's stages lie the same distances from its first in every turn.
const int TURN_DEPTH = STAGES / BLOCK_STEPS * FRAGMENT_DEPTH;
// glslang makes invalid SPIR-V of a constant built on one that short-circuits, so each || has a named right side.
const bool TURN_IS_POWER_OF_TWO = (TURN_DEPTH & TURN_DEPTH - 1) == 0;
const bool TURNS_FIT_BLOCKS = TURN_DEPTH % CHANNEL_BLOCK == 0 || TURN_IS_POWER_OF_TWO;
const bool STEP_IS_BLOCK = FRAGMENT_DEPTH == CHANNEL_BLOCK;
const bool STAGES_ARE_EVEN = TAPS_ARE_FIXED && TURNS_FIT_BLOCKS && (BUNDLE_OUTPUTS == 0 || STEP_IS_BLOCK);

void load_run(int stage, int column, int line, int slot, int turn) {
    const int WORDS = INPUT_IS_HALF ? DEPTH_RUN / 2 : DEPTH_RUN, WIDTH = WORDS < 4 ? 2 : 4;
    Corner corner = corners[column][slot];
    Tap tap = tap_of(stage, turn);
    Cursor cursor = cursor_at(push.source, corner.offset + tap_offset(STAGES_ARE_EVEN ? tap_of(0, turn) : tap), WIDTH);
    int offset = line * (row_stride() >> LOAD_SHIFT) + (STAGES_ARE_EVEN ? tap_offset(tap_of(stage, 0)) : 0);
    EACH(i, DEPTH_RUN) values[i] = 0;
    if (step_exists(stage, turn) && is_within(corner, tap, line)) {
        EACH(vector, WORDS / WIDTH) {
            uvec4 words = read_vector(cursor, offset + vector, WIDTH);
            EACH(i, WIDTH) values[WIDTH * vector + i] = words[i];
        }
    }
#if defined(HALF_ARITHMETIC) || defined(DEPTHWISE)
    if (INPUT_IS_HALF) {
        EACH(i, DEPTH_RUN / 2) HELD(i) = values[i];
        return;
    }
#else
    if (INPUT_IS_HALF) {
        EACH(i, DEPTH_RUN) HELD(i) = floatBitsToUint(unpackHalf2x16(values[i >> 1])[i & 1]);
        return;
    }
#endif
    hold_values(stage, column, line, slot);
}

void load_weights(int stage, int fragment, Address base, int moving, int offset) {
    Cursor cursor = cursor_at(base, moving, VECTOR_WORDS);
    EACH(tap, TAP_ROWS) EACH(vector, WEIGHT_WORDS / VECTOR_WORDS) {
        uvec4 words = read_vector(cursor, offset + tap * TAP_VECTORS + vector * WEIGHT_LANES, VECTOR_WORDS);
        EACH(i, VECTOR_WORDS) weights[stage][tap][fragment][vector * VECTOR_WORDS + i] = words[i];
    }
}

// Past the last step the input is zero, and the last weights stand in.
void fetch(int stage, int turn) {
    int step = FILLS_ROUNDS ? turn * STAGES : min(turn * STAGES + stage, push.steps - 1);
    int offset = FILLS_ROUNDS ? stage * STEP_VECTORS : 0;
    EACH(fragment, OUTPUTS)
        load_weights(stage, fragment, push.weights, weight_offsets[fragment] + step * STEP_VECTORS, offset);
    EACH(column, COLUMNS) EACH(line, INPUT_ROWS) EACH(slot, SLOTS) {
        if (IS_GATHERED) gather_run(stage, column, line, slot, turn);
        else load_run(stage, column, line, slot, turn);
    }
}

// In each round a team takes a turn of STAGES steps, whose loads are all in flight together. Nothing here is
// conditional, or drivers would keep the stages in memory.
void reduce() {
    int turn = share;
    [[dont_unroll]] do {
        EACH(stage, STAGES) fetch(stage, turn);
        if (IS_FENCED) subgroupBarrier(); // or drivers put loads off, to save registers
        EACH(stage, STAGES) multiply(stage);
        turn += SPLIT;
    } while (!IS_ONE_ROUND && (turn - share) * STAGES < push.steps);
}
