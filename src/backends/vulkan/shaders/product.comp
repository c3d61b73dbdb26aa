// Convolve and matmul: see kernels/product.h. One Arithmetic is defined, as MATRIX or FLOAT.
//
// Pixels are numbered along a line that runs through images, bands of ROWS rows, and columns. A team takes COLUMNS
// fragments of that line, each ROWS deep, so that no picture's width leaves lanes idle.
#version 460
#extension GL_GOOGLE_include_directive : require
#include "access.glsl"
#include "product_constants.glsl"

layout(push_constant) uniform Push {
    PROGRAM_FIELDS, source, weights;
    ivec4 target_strides;
    int image_stride, block_stride, row_stride; // of the input
    int height, width, output_height, output_width;
    uint band_reciprocal, line_reciprocal;
    int positions, steps, outputs;
} push;

#include "epilogue.glsl"
#include "product_tile.glsl"
#include "product_arithmetic.glsl"
#include "product_fetch.glsl"

// A piece is a quad of outputs at one pixel: what the epilogue takes at a time. Teams that split the reduction share
// out the pieces.
const int QUADS = OUTPUT_RUN / 4, PIECES = COLUMNS * ROWS * SLOTS * OUTPUTS * QUADS;
const int OWN_PIECES = (PIECES + SPLIT - 1) / SPLIT, BATCH = OWN_PIECES < 16 ? OWN_PIECES : 16;
const bool LOADS_EARLY = OWN_PIECES <= 4;

shared Quad partial_sums[SPLIT > 1 ? PIXEL_TEAMS * OUTPUT_TEAMS * SPLIT * PIECES * TEAM : 1];

struct Piece {
    int quad, fragment, slot, row, column;
};

Piece piece_of(uint index) {
    Piece piece;
    piece.quad = take_digit(index, QUADS);
    piece.slot = take_digit(index, SLOTS);
    piece.fragment = take_digit(index, OUTPUTS);
    piece.row = take_digit(index, ROWS);
    piece.column = int(index);
    return piece;
}

Quad piece_sums(int index) {
    Piece piece = piece_of(index);
    return sums_quad(piece.column, piece.row, piece.fragment, piece.slot, piece.quad);
}

// A piece that lies outside is given a place inside, so that its operands load without a branch.
bool place_piece(int index, out Place place) {
    Piece piece = piece_of(index);
    Pixel pixel = pixel_of(piece.column, piece.slot);
    int channel = (first_fragment + piece.fragment) * FRAGMENT_OUTPUTS + run_of(FRAGMENT_OUTPUTS / OUTPUT_RUN) * OUTPUT_RUN + piece.quad * 4;
    int y = pixel.y + piece.row, last_quad = (SIZE(outputs) - 1 | (TARGET_IS_BLOCKED ? CHANNEL_BLOCK - 1 : 0)) & ~3;
    place.at = ivec4(pixel.image, min(channel, last_quad), ROWS > 1 ? min(y, SIZE(output_height) - 1) : y, pixel.x);
    place.strides = push.target_strides;
    place.count = IS_RAGGED ? SIZE(outputs) - place.at.y : 4;
    return pixel.is_inside && channel <= last_quad && (ROWS == 1 || y < SIZE(output_height));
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

// Each stage holds one step's fragments, and is refilled as soon as they have been multiplied. In each round a team
// takes a turn of STAGES steps. Nothing here is conditional, or drivers would keep the stages in memory.
void reduce() {
    EACH(stage, STAGES) fetch(stage, share);
    if (LOADS_EARLY) load_operands(0);
    sums_clear();
    if (!IS_ONE_ROUND) {
        int turn = share, last = (SIZE(steps) - 1) / (STAGES * SPLIT) * SPLIT + share;
        [[dont_unroll]] do {
            turn += SPLIT;
            EACH(stage, STAGES) {
                multiply(stage);
                fetch(stage, turn);
            }
        } while (turn < last);
    }
    EACH(stage, STAGES) multiply(stage);
}

int partial_index(int from, int index) {
    return ((team - share + from) * PIECES + index) * TEAM + lane;
}

// In a fixed order, so that repeats agree to the bit.
Quad gather_sums(int index) {
    Quad total = partial_sums[partial_index(0, index)];
    [[unroll]] for (int from = 1; from < SPLIT; from++) total += partial_sums[partial_index(from, index)];
    return total;
}

void finish() {
    Quad own[PIECES];
    EACH(index, PIECES) own[index] = piece_sums(index);
    if (SPLIT > 1) {
        EACH(index, PIECES) partial_sums[partial_index(share, index)] = own[index];
        barrier();
    }
    float magnitude = 0;
    EACH(batch, (OWN_PIECES + BATCH - 1) / BATCH) {
        if (!LOADS_EARLY) load_operands(batch * BATCH);
        EACH(i, BATCH) {
            int index = min((batch * BATCH + i) * SPLIT + share, PIECES - 1);
            vec4 value = as_floats(SPLIT > 1 ? gather_sums(index) : own[min(batch * BATCH + i, PIECES - 1)]);
            if (is_wanted[i]) {
                magnitude = magnitude + abs(value.x) + abs(value.y) + abs(value.z) + abs(value.w);
                epilogue_store(places[i], program_run(value, operands[i]));
            }
        }
    }
    if (CHECKS_SUMS) overflow_check_sums(vec4(magnitude));
    overflow_report();
}

void main() {
    take_tile();
    if (SPLIT == 1 && (first_position >= SIZE(positions) || first_fragment >= fragment_count())) return;
    aim();
    reduce();
    finish();
}
