// Attention in one pass, on the fragments of product.comp: see kernels/attend.c. One Arithmetic is defined.
//
// A workgroup takes a few queries and one chunk of the values' columns. Its teams take chunks of keys in turn, each
// keeping a running peak, total and weighted sum for every query, and at the end these are merged.
#version 460
#extension GL_GOOGLE_include_directive : require
#include "access.glsl"
#include "product_constants.glsl"
#include "epilogue.glsl"
#include "product_tile.glsl"
#include "product_arithmetic.glsl"
#include "product_fetch.glsl"

// The operands are perhaps a bias, and then the packed values.
layout(constant_id = 145) const int VALUE_COLUMNS = 1;
layout(constant_id = 146) const int VALUE_IMAGE_SETS = 0;
layout(constant_id = 147) const int VALUE_ROW_SETS = 0;
layout(constant_id = 148) const float SCALE = 1;

const int TEAMS = PIXEL_TEAMS, RUNS = FRAGMENT_OUTPUTS / OUTPUT_RUN, QUADS = OUTPUT_RUN / 4;
const int CHUNK = OUTPUTS * FRAGMENT_OUTPUTS, CHUNK_QUADS = CHUNK / 4, OWN_QUADS = OUTPUTS * QUADS;
const int QUERIES = COLUMNS * SLOTS; // of a lane
// Finite, so that a chunk in which every key is masked weighs nothing, and gives no NaN.
const float LOWEST = -3.40282347e38;

// For each team and query: a chunk of weights, and at the end of weighted sums. The spare quad spreads the banks.
shared vec4 chunks[TEAMS * TEAM_PIXELS][CHUNK_QUADS + 1];
shared float peaks[TEAMS * TEAM_PIXELS][RUNS], totals[TEAMS * TEAM_PIXELS][RUNS];

float peak[QUERIES], total[QUERIES], shrink[QUERIES];
vec4 mixed[QUERIES][OWN_QUADS];

// A fragment's slots are evenly spaced, so a lane's queries are too.
int row_of(int query) {
    return team * TEAM_PIXELS + pixel_in_fragment(query);
}

int quad_in_chunk(uint own) {
    int quad = take_digit(own, QUADS);
    return (int(own) * RUNS + run_of(RUNS)) * QUADS + quad;
}

vec4 own_sums(uint query, uint own) {
    int slot = take_digit(query, SLOTS), quad = take_digit(own, QUADS);
    return sums_quad(int(query), 0, int(own), slot, quad);
}

// The first of four elements along an axis of `size`, or of the last four where it lies past them.
Place place_at(Pixel pixel, int first, int size) {
    first = min(first, size - 1 & ~3);
    return Place(ivec4(pixel.image, first, pixel.y, column_to_store(pixel)), push.target_strides, size - first);
}

// Turns the sums, which are scores, into weights in shared memory.
void weigh(int first_key) {
    vec4 scores[QUERIES][OWN_QUADS];
    EACH(own, OWN_QUADS) EACH(query, QUERIES) scores[query][own] = own_sums(query, own);
    EACH(query, QUERIES) {
        float highest = peak[query];
        EACH(own, OWN_QUADS) {
            int key = first_key + quad_in_chunk(own) * 4;
            vec4 score = scores[query][own] * SCALE;
            if (CHECKS_SUMS) overflow_check_sums(score);
            if (OPERAND_COUNT > 1) score += epilogue_load(place_at(pixel_of(0, query), key, push.outputs))[0];
            scores[query][own] = score = lanes_keep(score, push.outputs - key, -INFINITY);
            highest = max(max(highest, max(score.x, score.y)), max(score.z, score.w));
        }
        peaks[row_of(query)][run_of(RUNS)] = highest;
    }
    barrier();
    EACH(query, QUERIES) {
        float highest = LOWEST;
        EACH(run, RUNS) highest = max(highest, peaks[row_of(query)][run]);
        shrink[query] = exp(peak[query] - highest);
        peak[query] = highest;
        total[query] *= shrink[query];
        EACH(own, OWN_QUADS) {
            vec4 weight = exp(scores[query][own] - highest);
            total[query] += weight.x + weight.y + weight.z + weight.w;
            chunks[row_of(query)][quad_in_chunk(own)] = weight;
        }
    }
    barrier();
}

void fetch_mix(int stage, int step, int first_key) {
    const int FRAGMENTS = (VALUE_COLUMNS + CHANNEL_BLOCK - 1) / CHANNEL_BLOCK * (CHANNEL_BLOCK / FRAGMENT_OUTPUTS);
    Pixel pixel = pixel_of(0, 0);
    int set = pixel.image * VALUE_IMAGE_SETS + pixel.y * VALUE_ROW_SETS;
    int steps = int(uint(push.outputs + FRAGMENT_DEPTH - 1) / FRAGMENT_DEPTH);
    EACH(fragment, OUTPUTS) {
        int number = set * FRAGMENTS + min(int(gl_WorkGroupID.x) * OUTPUTS + fragment, FRAGMENTS - 1);
        int at = number * steps + min(int(uint(first_key) / FRAGMENT_DEPTH) + step, steps - 1);
        load_weights(stage, fragment, LAST_OPERAND, at * STEP_VECTORS + weight_lane(), 0);
    }
    EACH(column, COLUMNS) EACH(slot, SLOTS) {
        int first = step * FRAGMENT_DEPTH + run_of(DEPTH_RUNS) * DEPTH_RUN >> 2;
        EACH(i, DEPTH_RUN) values[i] = floatBitsToUint(chunks[row_of(column * SLOTS + slot)][first + (i >> 2)][i & 3]);
        hold_values(stage, column, 0, slot);
    }
}

void mix_values(int first_key) {
    sums_clear();
    [[dont_unroll]] for (int first = 0; first < CHUNK / FRAGMENT_DEPTH; first += STAGES) {
        EACH(stage, STAGES) fetch_mix(stage, first + stage, first_key);
        if (LOADS_TOGETHER) subgroupBarrier();
        EACH(stage, STAGES) multiply(stage);
    }
    EACH(own, OWN_QUADS) EACH(query, QUERIES)
        mixed[query][own] = mixed[query][own] * shrink[query] + own_sums(query, own);
}

void merge(int query, int quad) {
    float highest = LOWEST, all = 0;
    EACH(from, TEAMS) highest = max(highest, peaks[from * TEAM_PIXELS + query][0]);
    vec4 result = vec4(0);
    EACH(from, TEAMS) {
        int row = from * TEAM_PIXELS + query;
        float weight = exp(peaks[row][0] - highest);
        result += chunks[row][quad] * weight;
        EACH(run, RUNS) all += totals[row][run] * weight;
    }
    Pixel pixel = pixel_in_team(query);
    int column = int(gl_WorkGroupID.x) * CHUNK + quad * 4;
    if (CHECKS_SUMS) overflow_check_sums(result);
    if (pixel.is_inside && column < VALUE_COLUMNS) epilogue_store(place_at(pixel, column, VALUE_COLUMNS), result / all);
}

void main() {
    take_lane();
    share = 0;
    first_position = pixel_group() * TEAM_PIXELS;
    if (first_position >= push.positions) return;
    EACH(query, QUERIES) {
        peak[query] = LOWEST, total[query] = 0;
        EACH(own, OWN_QUADS) mixed[query][own] = vec4(0);
    }
    [[dont_unroll]] for (int round = 0; round < push.outputs; round += TEAMS * CHUNK) {
        int first_key = round + team * CHUNK;
        first_fragment = int(uint(first_key) / FRAGMENT_OUTPUTS);
        aim();
        sums_clear();
        reduce();
        weigh(first_key);
        mix_values(first_key);
    }
    barrier();
    EACH(query, QUERIES) {
        peaks[row_of(query)][run_of(RUNS)] = peak[query];
        totals[row_of(query)][run_of(RUNS)] = total[query];
        EACH(own, OWN_QUADS) chunks[row_of(query)][quad_in_chunk(own)] = mixed[query][own];
    }
    barrier();
    for (uint item = gl_LocalInvocationID.x; item < TEAM_PIXELS * CHUNK_QUADS; item += gl_WorkGroupSize.x)
        merge(int(item / CHUNK_QUADS), int(item % CHUNK_QUADS));
    overflow_report();
}
