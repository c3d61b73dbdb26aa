// The end of product.comp: sums are added up across teams, go through the program and are stored.

// A piece is a quad of outputs at one stored pixel. Teams that split the reduction share out the pieces.
const int QUADS = OUTPUT_RUN / 4, PIECES = COLUMNS * (ROWS / POOL) * SLOTS * OUTPUTS * QUADS;
const int OWN_PIECES = (PIECES + SPLIT - 1) / SPLIT;
// Pieces whose operands are loaded together. With a residual, more would take the registers of another workgroup.
const int LARGEST_BATCH = OPERAND_COUNT > 1 ? 8 : 16, BATCH = OWN_PIECES < LARGEST_BATCH ? OWN_PIECES : LARGEST_BATCH;
const bool LOADS_EARLY = OWN_PIECES <= 4;

shared Quad partial_sums[SPLIT > 1 ? PIXEL_TEAMS * OUTPUT_TEAMS * SPLIT * SHARED_PIECES * POOL * TEAM : 1];

struct Piece {
    int quad, slot, fragment, row, column;
};

Piece piece_of(uint index) {
    Piece piece;
    piece.quad = take_digit(index, QUADS);
    piece.slot = take_digit(index, SLOTS);
    piece.fragment = take_digit(index, OUTPUTS);
    piece.row = take_digit(index, ROWS / POOL) * POOL;
    piece.column = int(index);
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
    at.zw = clamp(wanted, ivec2(0), size - 1);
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

// A piece that lies outside is given a place inside, so that nothing but its store needs a condition.
bool place_piece(int index, out Place place) {
    Piece piece = piece_of(index);
    Pixel pixel = pixel_of(piece.column, piece.slot);
    int fragment = first_fragment + piece.fragment, y = pixel.y + piece.row;
    int channel = min(fragment, fragment_count() - 1) * FRAGMENT_OUTPUTS + channel_in_fragment(piece);
    ivec4 at = ivec4(pixel.image, channel, ROWS > 1 ? min(y, push.output_height - 1) : y, pixel.x);
    bool is_inside = place_quad(at, place) && pixel.is_inside && fragment < fragment_count() &&
                     (ROWS == 1 || y < push.output_height);
    if (PHASE_OUTPUTS > 0) return shuffle_place(place.at) && is_inside;
    if (POOL > 1) place.at.zw >>= 1;
    return is_inside && (pixel.x & POOL - 1) == 0;
}

Place places[BATCH];
bool is_wanted[BATCH];
Operands operands[BATCH];

void load_operands(int first) {
    EACH(i, BATCH) {
        int index = (first + i) * SPLIT + share;
        is_wanted[i] = place_piece(min(index, PIECES - 1), places[i]) && index < PIECES;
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
        if (uint(index) >= uint(count)) continue;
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

void deliver(int index, int i, vec4 value) {
#ifdef FILTERED
    Piece piece = piece_of(index);
    int channel = piece.fragment * FRAGMENT_OUTPUTS + channel_in_fragment(piece);
    int at = position_of(piece.column, piece.slot) * BLOCK_QUADS + (channel >> 2);
    if (index < PIECES) region[at] = is_wanted[i] ? value : vec4(0);
#else
    epilogue_store_if(is_wanted[i], places[i], pool_columns(value));
#endif
}

void finish() {
    EACH(row, POOL) EACH(index, PIECES) {
        Piece piece = piece_of(index);
        sums_held[index][row] = sums_quad(piece.column, piece.row + row, piece.fragment, piece.slot, piece.quad);
    }
    if (SPLIT > 1) add_up_shares();
    if (SPLIT > PIECES && share >= PIECES) return;
    // Finite if and only if all sums are: those of halves are too small for their products to overflow.
    float witness = 0;
    EACH(batch, (OWN_PIECES + BATCH - 1) / BATCH) {
        if (!LOADS_EARLY) load_operands(batch * BATCH);
        EACH(i, BATCH) {
            int number = min(batch * BATCH + i, OWN_PIECES - 1);
            vec4 result;
            EACH(row, POOL) {
                vec4 sums = as_floats(SPLIT > 1 ? totals[number][row] : sums_held[number][row]);
                witness = fma(sums.x, sums.y, fma(sums.z, sums.w, witness));
                vec4 value = program_run_slots(0, PROGRAM_END, sums, operands[i]);
                result = row == 0 ? value : max(result, value);
            }
            deliver((batch * BATCH + i) * SPLIT + share, i, result);
        }
    }
    if (CHECKS_SUMS) overflow_check_sums(vec4(witness));
}
