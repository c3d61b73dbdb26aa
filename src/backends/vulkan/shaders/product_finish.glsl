// The end of product.comp: sums are added up across teams, go through the program and are stored.

// A piece is a quad of outputs at one stored pixel. Teams that split the reduction share out the pieces.
const int QUADS = OUTPUT_RUN / 4, SLOT_PIECES = ROWS / POOL * OUTPUTS * QUADS, PIECES = COLUMNS * SLOTS * SLOT_PIECES;
const int OWN_PIECES = (PIECES + SPLIT - 1) / SPLIT;
// Pieces whose operands are loaded together. With two residuals, more would take the registers of another workgroup.
const int LARGEST_BATCH = OPERAND_COUNT > 2 ? 8 : 16, BATCH = OWN_PIECES < LARGEST_BATCH ? OWN_PIECES : LARGEST_BATCH;
const bool LOADS_EARLY = OWN_PIECES <= 4;
// Pieces of one slot, which are stored under one condition.
const int STREAK = SPLIT > 1 ? 1 : BATCH % SLOT_PIECES == 0 ? SLOT_PIECES : SLOT_PIECES % BATCH == 0 ? BATCH : 1;

shared Quad partial_sums[SPLIT > 1 ? PIXEL_TEAMS * OUTPUT_TEAMS * SPLIT * SHARED_PIECES * POOL * TEAM : 1];

struct Piece {
    int quad, fragment, row, slot, column;
};

// The highest digit that a tile has is what is left.
Piece piece_of(uint index) {
    Piece piece;
    piece.quad = take_digit(index, QUADS);
    piece.fragment = take_digit(index, OUTPUTS);
    piece.row = take_digit(index, ROWS / POOL) * POOL;
    piece.slot = COLUMNS > 1 ? take_digit(index, SLOTS) : SLOTS > 1 ? int(index) : 0;
    piece.column = COLUMNS > 1 ? int(index) : 0;
    return piece;
}

// Moves a place from the grid of the convolution to where its phase lies in the target, if it lies in it.
bool shuffle_place(inout ivec4 at) {
    const ivec2 SHUFFLE = ivec2(SHUFFLE_Y, SHUFFLE_X), CROP = ivec2(CROP_Y, CROP_X);
    uint rest = at.y;
    at.y = take_digit(rest, PHASE_OUTPUTS);
    int x = take_digit(rest, SHUFFLE_X);
    ivec2 wanted = at.zw * SHUFFLE + ivec2(rest, x) - CROP;
    ivec2 size = ivec2(push.output_height, push.output_width) * SHUFFLE - CROP - ivec2(SPARE_Y, SPARE_X);
    bool is_cropped = CROP_Y + CROP_X + SPARE_Y + SPARE_X > 0;
    at.zw = is_cropped ? clamp(wanted, ivec2(0), size - 1) : wanted;
    return at.zw == wanted;
}

int channel_in_fragment(Piece piece) {
    return run_of(FRAGMENT_OUTPUTS / OUTPUT_RUN) * OUTPUT_RUN + piece.quad * 4;
}

// The channel is within the last block. Where that has no padding to stand on, a quad before it stands in.
bool place_quad(ivec4 at, out Place place) {
    bool is_inside = !IS_RAGGED || TARGET_IS_BLOCKED || at.y < push.outputs;
    if (!is_inside) at.y = push.outputs - 1 & ~3;
    place = Place(at, push.target_strides, IS_RAGGED ? push.outputs - at.y : 4);
    return is_inside;
}

Place places[BATCH];
bool has_pixel[BATCH], is_wanted[BATCH]; // a piece is stored if both hold
Operands operands[BATCH];

// A piece that lies outside is given a place inside, so that nothing but its store needs a condition.
void place_piece(int i, int index) {
    bool exists = PIECES % SPLIT == 0 && OWN_PIECES % BATCH == 0 || index < PIECES;
    Piece piece = piece_of(exists ? index : PIECES - 1);
    Pixel pixel = pixel_of(piece.column, piece.slot);
    int fragment = first_fragment + piece.fragment, y = pixel.y + piece.row;
    int channel = fragment_or_last(fragment) * FRAGMENT_OUTPUTS + channel_in_fragment(piece);
    ivec4 at = ivec4(pixel.image, channel, FILLS_BANDS ? y : min(y, push.output_height - 1), column_to_store(pixel));
    has_pixel[i] = pixel.is_inside && (pixel.x & POOL - 1) == 0;
    is_wanted[i] = all(bvec4(place_quad(at, places[i]), exists, fragment_exists(fragment), at.z == y));
    if (PHASE_OUTPUTS > 0) is_wanted[i] = shuffle_place(places[i].at) && is_wanted[i];
    if (POOL > 1) places[i].at.zw >>= 1;
}

void load_operands(int first) {
    EACH(i, BATCH) {
        place_piece(i, (first + i) * SPLIT + share);
        operands[i] = epilogue_load(places[i]);
    }
}

int partial_index(int from, int index, int row) {
    return (((team - share + from) * SHARED_PIECES + index) * POOL + row) * TEAM + lane;
}

Quad sums_held[PIECES][POOL], totals[OWN_PIECES][POOL];

void add_up_pass(int first) {
    int count = min(SHARED_PIECES, PIECES - first);
    EACH(index, SHARED_PIECES) EACH(row, POOL)
        if (index < count)
            partial_sums[partial_index(share, index, row)] = sums_held[min(first + index, PIECES - 1)][row];
    barrier();
    EACH(i, OWN_PIECES) EACH(row, POOL) {
        int index = i * SPLIT + share - first;
        if (i * SPLIT >= first + count || (i + 1) * SPLIT <= first) continue;
        if ((i * SPLIT < first || (i + 1) * SPLIT > first + count) && uint(index) >= uint(count)) continue;
        Quad total = partial_sums[partial_index(0, index, row)];
        EACH(from, SPLIT - 1) total += partial_sums[partial_index(from + 1, index, row)];
        totals[i][row] = total;
    }
}

// In a fixed order, so that repeats agree to the bit, and in passes, since shared memory comes out of the cache that
// the main loop lives on. They are spelled out because drivers do not unroll a loop of barriers.
void add_up_shares() {
    EACH(i, OWN_PIECES) EACH(row, POOL) totals[i][row] = Quad(0);
    add_up_pass(0);
    if (PIECES > SHARED_PIECES) barrier(), add_up_pass(SHARED_PIECES);
    if (PIECES > 2 * SHARED_PIECES) barrier(), add_up_pass(2 * SHARED_PIECES);
    if (PIECES > 3 * SHARED_PIECES) barrier(), add_up_pass(3 * SHARED_PIECES);
}

// A lane holds both rows of a pooled pixel, and its neighbour the other column.
vec4 pool_columns(vec4 value) {
#ifdef USES_MATRICES
    if (POOL > 1) return max(value, subgroupShuffleXor(value, PIXEL_STEP));
#endif
    return value;
}

#ifdef FILTERED
// The values of one block of channels, with zeros outside the picture.
const int BLOCK_QUADS = CHANNEL_BLOCK / 4;
shared vec4 region[PIXEL_TEAMS * TEAM_PIXELS * BLOCK_QUADS];
#define PROGRAM_END FILTER_FIRST_SLOT
#else
#define PROGRAM_END PROGRAM_LENGTH
#endif

vec4 results[BATCH];

void deliver(int first) {
#ifdef FILTERED
    EACH(i, BATCH) {
        int index = (first + i) * SPLIT + share;
        Piece piece = piece_of(index);
        int channel = piece.fragment * FRAGMENT_OUTPUTS + channel_in_fragment(piece);
        int at = position_of(piece.column, piece.slot) * BLOCK_QUADS + (channel >> 2);
        if (index < PIECES) region[at] = has_pixel[i] && is_wanted[i] ? results[i] : vec4(0);
    }
#else
    EACH(streak, BATCH / STREAK) if (has_pixel[streak * STREAK]) EACH(within, STREAK) {
        int i = streak * STREAK + within;
        epilogue_store_if(is_wanted[i], places[i], results[i]);
    }
#endif
}

void hold_sums() {
    EACH(column, COLUMNS) EACH(row, ROWS) EACH(fragment, OUTPUTS) EACH(slot, SLOTS) EACH(quad, QUADS) {
        int index = (column * SLOTS + slot) * SLOT_PIECES + (row / POOL * OUTPUTS + fragment) * QUADS + quad;
        sums_held[index][row % POOL] = sums_quad(column, row, fragment, slot, quad);
    }
}

void finish() {
    hold_sums();
    if (SPLIT > 1) add_up_shares();
    if (SPLIT > PIECES && share >= PIECES) return;
    // Finite if and only if all sums are: those of halves are too small for their products to overflow.
    float witness = 0;
    EACH(batch, (OWN_PIECES + BATCH - 1) / BATCH) {
        if (!LOADS_EARLY) load_operands(batch * BATCH);
        EACH(i, BATCH) {
            int number = min(batch * BATCH + i, OWN_PIECES - 1);
            EACH(row, POOL) {
                vec4 sums = as_floats(SPLIT > 1 ? totals[number][row] : sums_held[number][row]);
                witness = fma(sums.x, sums.y, fma(sums.z, sums.w, witness));
                vec4 value = program_run_slots(0, PROGRAM_END, sums, operands[i]);
                results[i] = row == 0 ? value : max(results[i], value);
            }
            results[i] = pool_columns(results[i]);
        }
        deliver(batch * BATCH);
    }
    if (CHECKS_SUMS) overflow_check_sums(vec4(witness));
}
