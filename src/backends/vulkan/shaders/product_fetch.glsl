// How a lane of product.comp loads its share of a step's fragments.

// A load is at a cursor, which moves, plus a constant that drivers can put in the instruction. Both count whole loads.
const int ELEMENT_BYTES = INPUT_IS_HALF ? 2 : 4;

#ifdef USES_MATRICES

#define Cursor uint64_t

Cursor cursor_at(Address base, int count, int bytes) {
    return packUint2x32(base) + int64_t(count) * bytes;
}

// The address to load from, at what is then left of `offset`.
Address cursor_address(Cursor cursor, inout int offset, int bytes) {
    cursor += int64_t(offset) * bytes;
    offset = 0;
    return unpackUint2x32(cursor);
}

#else

#define Cursor Address

Cursor cursor_at(Address base, int count, int bytes) {
    return address_add(base, count * bytes);
}

Address cursor_address(Cursor cursor, inout int offset, int bytes) {
    absorb_index(cursor, offset, bytes);
    return cursor;
}

#endif

uvec4 read_vector(Cursor cursor, int offset, int words) {
    Address address = cursor_address(cursor, offset, 4 * words);
    if (words == 4) return Word4s(address).at[offset];
    uvec2 pair = Word2s(address).at[offset]; // swizzled in place, it would be loaded word by word
    return uvec4(pair, 0, 0);
}

uint read_element(Cursor cursor, int offset) {
    Address address = cursor_address(cursor, offset, ELEMENT_BYTES);
    return floatBitsToUint(load1(address, INPUT_IS_HALF, offset));
}

int block_stride() {
    return BLOCK_STRIDE != 0 ? BLOCK_STRIDE : push.block_stride;
}

int row_stride() {
    return ROW_STRIDE != 0 ? ROW_STRIDE : push.row_stride;
}

int step_count() {
    return STEPS != 0 ? STEPS : push.steps;
}

int channel_offset(int channel) {
    if (!INPUT_IS_BLOCKED) return channel * block_stride();
    return (channel >> 4) * block_stride() + (channel & CHANNEL_BLOCK - 1);
}

// Offsets count whole loads: single elements where the input is gathered, and else as many as fit in 16 bytes.
const int LOAD_SHIFT = IS_GATHERED ? 0 : INPUT_IS_HALF && DEPTH_RUN >= 8 ? 3 : 2;

const int DEPTH_RUNS = FRAGMENT_DEPTH < DEPTH_RUN ? 1 : FRAGMENT_DEPTH / DEPTH_RUN;

struct Corner {
    int offset, y, x;
};
Corner corners[COLUMNS][SLOTS]; // of each pixel's window; those of an aligned team are all reached from the first
int weight_offsets[OUTPUTS];    // in vectors
int first_channel;

const int VECTOR_WORDS = WEIGHT_WORDS < 4 ? 2 : 4, TAP_VECTORS = WEIGHT_WORDS / VECTOR_WORDS * WEIGHT_LANES;
const int STEP_VECTORS = WEIGHT_ROWS * TAP_VECTORS;

int weight_lane() {
    return WEIGHT_LANES == TEAM ? lane : run_of(WEIGHT_LANES);
}

// Gives the offset of the lane's first run of channels.
int aim_at_channels() {
    int first_output = fragment_or_last(first_fragment) * FRAGMENT_OUTPUTS;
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
    int run_channel = run_of(DEPTH_RUNS) * DEPTH_RUN;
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
        int number = set * fragment_count() + fragment_or_last(first_fragment + fragment);
        weight_offsets[fragment] = number * step_count() * STEP_VECTORS + weight_lane();
    }
}

// One place in the reduction: a channel, and a tap of the window in pixels of input.
struct Tap {
    int channel, y, x;
};

// In each round, every team that shares the sum takes a turn of STAGES steps.
int step_of(int stage, int round) {
    return (round * SPLIT + share) * STAGES + stage;
}

bool step_exists(int stage, int round) {
    return FILLS_ROUNDS || step_of(stage, round) < step_count();
}

const int TAP_GROUPS = WINDOW_HEIGHT / TAP_ROWS, BLOCK_STEPS = TAP_GROUPS * WINDOW_WIDTH;
const bool TAPS_ARE_FIXED = STAGES % BLOCK_STEPS == 0;      // a stage has the same tap in every turn
const bool TAPS_REPEAT = STAGES * SPLIT % BLOCK_STEPS == 0; // or at least in each of one team's

// The channel counts fragments.
Tap tap_of(int stage, int round) {
    uint number = TAPS_ARE_FIXED ? stage : step_of(stage, TAPS_REPEAT ? 0 : round);
    int y = take_digit(number, TAP_GROUPS), x = take_digit(number, WINDOW_WIDTH);
    int passed = (TAPS_ARE_FIXED ? share * (STAGES / BLOCK_STEPS) : 0) +
                 (TAPS_REPEAT ? round * (STAGES * SPLIT / BLOCK_STEPS) : 0);
    return Tap(int(number) + passed, y * DILATION_Y, x * DILATION_X);
}

// Where a lane starts from to reach one of its pixels: a corner, and so many rows and columns of input from it.
struct Origin {
    Corner corner;
    int y, x;
};

Origin origin_of(int column, int line, int slot) {
    if (!IS_ALIGNED) return Origin(corners[column][slot], line, 0);
    return Origin(corners[0][0], line, (column * FRAGMENT_PIXELS + slot * PIXEL_LANES) * STRIDE_X);
}

// The taps from `first` to `last` stand for this one where the compiler cannot know it, so that most tests fold away.
bool is_within(Origin origin, Tap tap, Tap first, Tap last) {
    const int SPREAD = IS_ALIGNED ? (PIXEL_LANES - 1) * STRIDE_X : 0;
    bool is_row_safe = origin.y + first.y >= PAD_Y && origin.y + last.y < SAFE_ROWS;
    bool is_column_safe = origin.x + first.x >= PAD_X && origin.x + last.x + SPREAD < SAFE_COLUMNS;
    return all(bvec2(is_row_safe || uint(origin.corner.y + origin.y + tap.y) < uint(push.height),
                     is_column_safe || uint(origin.corner.x + origin.x + tap.x) < uint(push.width)));
}

const Tap FIRST_TAP = Tap(0, 0, 0);
#define LAST_TAP Tap(0, (TAP_GROUPS - 1) * DILATION_Y, (WINDOW_WIDTH - 1) * DILATION_X)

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

// Where lanes differ only in their column, a sum of one turn has every other part of each tap known.
const bool RUNS_TAKE_COLUMNS = GATHERED_COLUMNS > 1;

#ifdef DEPTHWISE

bool gather_tap(int stage, int round, int i, Origin origin, out Tap tap) {
    tap = tap_of(stage, round);
    tap.channel = first_channel + i;
    return tap.channel < push.outputs && step_exists(stage, round) && is_within(origin, tap, FIRST_TAP, LAST_TAP);
}

#else

const int COLUMN_GROUPS = (WINDOW_WIDTH + GATHERED_COLUMNS - 1) / GATHERED_COLUMNS;

// Columns come first here, and neighbouring lanes take neighbouring ones. False where the input there is zero.
bool gather_tap(int stage, int round, int i, Origin origin, out Tap tap) {
    uint number = step_of(stage, round) * DEPTH_RUN + i;
    if (!RUNS_TAKE_COLUMNS) number = number * DEPTH_RUNS + run_of(DEPTH_RUNS);
    int x = take_digit(number, COLUMN_GROUPS) * GATHERED_COLUMNS, y = take_digit(number, WINDOW_HEIGHT);
    int own_x = x + (RUNS_TAKE_COLUMNS ? run_of(DEPTH_RUNS) : 0);
    tap = Tap(first_channel + int(number), y * DILATION_Y, own_x * DILATION_X);
    bool is_known = GATHERED_COLUMNS == DEPTH_RUNS && IS_ONE_ROUND && SPLIT == 1;
    Tap first = is_known ? Tap(0, tap.y, x * DILATION_X) : FIRST_TAP;
    Tap last = is_known ? Tap(0, tap.y, min(x + DEPTH_RUNS - 1, WINDOW_WIDTH - 1) * DILATION_X) : LAST_TAP;
    return all(bvec3(number < GATHERED_CHANNELS, own_x < WINDOW_WIDTH, is_within(origin, tap, first, last)));
}

#endif

void gather_run(int stage, int column, int line, int slot, int round) {
    Origin origin = origin_of(column, line, slot);
    // What the lane adds to a tap is kept apart from what may be a constant.
    int own_x = RUNS_TAKE_COLUMNS ? run_of(DEPTH_RUNS) * DILATION_X : 0;
    Cursor cursor = cursor_at(push.source, origin.corner.offset + own_x * COLUMN_STRIDE, ELEMENT_BYTES);
    EACH(i, DEPTH_RUN) {
        Tap tap;
        values[i] = 0;
        if (gather_tap(stage, round, i, origin, tap))
            values[i] = read_element(cursor, channel_offset(tap.channel) + (origin.y + tap.y) * row_stride() +
                                                 (origin.x + tap.x - own_x) * COLUMN_STRIDE);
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

void load_run(int stage, int column, int line, int slot, int round) {
    const int WORDS = INPUT_IS_HALF ? DEPTH_RUN / 2 : DEPTH_RUN, WIDTH = WORDS < 4 ? 2 : 4;
    Origin origin = origin_of(column, line, slot);
    Tap tap = tap_of(stage, round), leader = STAGES_ARE_EVEN ? tap_of(0, round) : tap;
    Cursor cursor = cursor_at(push.source, origin.corner.offset + tap_offset(leader), 4 * WIDTH);
    int offset = tap_offset(Tap(0, origin.y, origin.x)) +
                 (STAGES_ARE_EVEN ? tap_offset(Tap(stage / BLOCK_STEPS, tap.y, tap.x)) : 0);
    EACH(i, DEPTH_RUN) values[i] = 0;
    if (step_exists(stage, round) &&
        is_within(origin, tap, TAPS_ARE_FIXED ? tap : FIRST_TAP, TAPS_ARE_FIXED ? tap : LAST_TAP)) {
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
    Cursor cursor = cursor_at(base, moving, 4 * VECTOR_WORDS);
    EACH(tap, WEIGHT_ROWS) EACH(vector, WEIGHT_WORDS / VECTOR_WORDS) {
        uvec4 words = read_vector(cursor, offset + tap * TAP_VECTORS + vector * WEIGHT_LANES, VECTOR_WORDS);
        EACH(i, VECTOR_WORDS) weights[stage][tap][fragment][vector * VECTOR_WORDS + i] = words[i];
    }
}

// Past the last step the input is zero, and the last weights stand in.
void fetch(int stage, int round) {
    int step = FILLS_ROUNDS ? step_of(0, round) : min(step_of(stage, round), step_count() - 1);
    int offset = FILLS_ROUNDS ? stage * STEP_VECTORS : 0;
    const bool IS_EVEN = FILLS_FRAGMENTS && STEPS != 0;
    EACH(fragment, OUTPUTS)
        load_weights(stage, fragment, push.weights, weight_offsets[IS_EVEN ? 0 : fragment] + step * STEP_VECTORS,
                     offset + (IS_EVEN ? fragment * STEPS * STEP_VECTORS : 0));
    EACH(column, COLUMNS) EACH(line, INPUT_ROWS) EACH(slot, SLOTS) {
        if (IS_GATHERED) gather_run(stage, column, line, slot, round);
        else load_run(stage, column, line, slot, round);
    }
}

// Drivers move no load across a subgroup barrier. Left free, they put loads off to save registers, or hoist them until
// there are none left. Nothing here is conditional, or they would keep the stages in memory.
void take_turn(int round) {
    EACH(stage, STAGES) fetch(stage, round);
    if (LOADS_TOGETHER) subgroupBarrier();
    EACH(stage, STAGES) multiply(stage);
}

void take_step_apart(int stage, int round) {
    fetch(stage, round);
    multiply(stage);
    subgroupBarrier();
}

void reduce() {
    int round = 0;
    [[dont_unroll]] do {
        // Spelled out, because drivers do not unroll a loop of barriers.
        if (LOADS_APART) {
            take_step_apart(0, round);
            if (STAGES > 2) take_step_apart(STAGES / 2, round);
            take_step_apart(STAGES - 1, round);
        } else {
            take_turn(round);
        }
        round++;
    } while (!IS_ONE_ROUND && round * (STAGES * SPLIT) < step_count());
}
