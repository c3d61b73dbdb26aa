// Which lane holds what of a fragment: our own choice for plain arithmetic, and the driver's for matrices.
#include "backends/vulkan/kernels/product.h"

#include "base/arithmetic.h"

#include <string.h>

enum { USE_LEFT, USE_RIGHT, USE_SUM, SIDE_CAPACITY = 16, UNNAMED = -1 };

// Rows and columns of a product may be numbered in any order, provided that the matrices which share them agree.
// These give our number for each of the driver's.
typedef struct Names {
    int pixel[SIDE_CAPACITY], depth[SIDE_CAPACITY], output[SIDE_CAPACITY];
} Names;

typedef struct Place {
    int across, along; // the pixel, or else the output; the other index
} Place;

static Place place_of(const GpuTraits *traits, int use, bool across_rows, int lane, int element) {
    int place = traits->matrix_layout[use][lane][element], side = (int)traits->matrix_m;
    return across_rows ? (Place){place / side, place % side} : (Place){place % side, place / side};
}

static int element_count(const GpuTraits *traits, int use) {
    int count = 0;
    while (count < SIDE_CAPACITY && traits->matrix_layout[use][0][count] >= 0) count++;
    return count;
}

static bool name_agrees(int *name, int ours) {
    if (*name == UNNAMED) *name = ours;
    return *name == ours;
}

// Names a matrix that has pixels on one side, if its elements are where `lanes` says.
static bool name_matrix(const GpuTraits *traits, const Lanes *lanes, int use, int slot_step, Names *names) {
    int run = use == USE_SUM ? lanes->output_run : lanes->depth_run, pixel_lanes = lanes->pixels / lanes->slots;
    int *others = use == USE_SUM ? names->output : names->depth;
    for (int lane = 0; lane < lanes->team; lane++) {
        for (int element = 0; element < run * lanes->slots; element++) {
            Place place = place_of(traits, use, lanes->input_first, lane, element);
            int pixel = lane / lanes->pixel_step % pixel_lanes + element / slot_step % lanes->slots * pixel_lanes;
            int within = element / (slot_step * lanes->slots) * slot_step + element % slot_step;
            int other = lane / lanes->run_step % (lanes->depth / run) * run + within;
            if (!name_agrees(&names->pixel[place.across], pixel) || !name_agrees(&others[place.along], other))
                return false;
        }
    }
    return true;
}

static bool find_slot_step(const GpuTraits *traits, const Lanes *lanes, int use, int *slot_step, Names *names) {
    for (*slot_step = 1; *slot_step <= QUAD; *slot_step *= 2) {
        Names tried = *names;
        if (!name_matrix(traits, lanes, use, *slot_step, &tried)) continue;
        *names = tried;
        return true;
    }
    return false;
}

static bool try_arrangement(const GpuTraits *traits, bool input_first, int slots, bool pixels_first, Lanes *lanes) {
    int side = (int)traits->matrix_m, team = (int)traits->subgroup_size, pixel_lanes = side / slots;
    int input_use = input_first ? USE_LEFT : USE_RIGHT, weight_use = input_first ? USE_RIGHT : USE_LEFT;
    *lanes = (Lanes){
        .team = team,
        .pixels = side,
        .depth = side,
        .outputs = side,
        .slots = slots,
        .depth_run = element_count(traits, input_use) / slots,
        .output_run = element_count(traits, USE_SUM) / slots,
        .pixel_step = pixels_first ? 1 : team / pixel_lanes,
        .run_step = pixels_first ? pixel_lanes : 1,
        .input_first = input_first,
        .weight_lanes = team,
        .weight_count = element_count(traits, weight_use),
    };
    // Every sum is held once, and the input at least once.
    if (lanes->output_run * slots * team != side * side || lanes->depth_run < lanes->output_run) return false;
    if (lanes->output_run % QUAD || lanes->depth_run % QUAD || side % lanes->depth_run || lanes->weight_count % QUAD)
        return false;
    Names names;
    memset(&names, UNNAMED, sizeof names);
    if (!find_slot_step(traits, lanes, input_use, &lanes->input_slot_step, &names) ||
        !find_slot_step(traits, lanes, USE_SUM, &lanes->sum_slot_step, &names))
        return false;
    for (int i = 0; i < team * lanes->weight_count; i++) {
        Place place = place_of(traits, weight_use, !input_first, i / lanes->weight_count, i % lanes->weight_count);
        lanes->weight_output[i] = (uint8_t)names.output[place.across];
        lanes->weight_depth[i] = (uint8_t)names.depth[place.along];
    }
    return true;
}

// A lane holds quads of every matrix, and outputs take the place of pixels in the weights.
static bool relay_lanes(int side, int team, Lanes *lanes) {
    int runs = side / QUAD, pixel_lanes = team / runs, slots = side / pixel_lanes;
    *lanes = (Lanes){
        .team = team,
        .pixels = side,
        .depth = side,
        .outputs = side,
        .slots = slots,
        .depth_run = QUAD,
        .output_run = QUAD,
        .pixel_step = runs,
        .run_step = 1,
        .input_slot_step = 1,
        .sum_slot_step = 1,
        .input_first = true,
        .relayed = true,
        .weight_lanes = team,
        .weight_count = slots * QUAD,
    };
    for (int i = 0; i < team * lanes->weight_count; i++) {
        int lane = i / lanes->weight_count, slot = i % lanes->weight_count / QUAD;
        lanes->weight_output[i] = (uint8_t)(slot * pixel_lanes + lane / runs);
        lanes->weight_depth[i] = (uint8_t)(lane % runs * QUAD + i % QUAD);
    }
    return slots > 0;
}

bool lanes_for_matrices(const GpuTraits *traits, Lanes *lanes) {
    uint32_t side = traits->matrix_m;
    if ((side != 8 && side != SIDE_CAPACITY) || traits->matrix_n != side || traits->matrix_k != side) return false;
    if (!traits->subgroup_shuffle || traits->subgroup_size < side ||
        traits->subgroup_size > COUNT_OF(traits->matrix_layout[0]))
        return false;
    for (int choice = 0; choice < 8; choice++)
        if (try_arrangement(traits, choice & 1, choice & 2 ? 2 : 1, choice & 4, lanes)) return true;
    return relay_lanes((int)side, (int)traits->subgroup_size, lanes);
}

void lanes_for(const GpuTraits *traits, Arithmetic arithmetic, int pixel_lanes, Lanes *lanes) {
    if (arithmetic_uses_matrices(arithmetic) && lanes_for_matrices(traits, lanes)) return;
    // A lane has one pixel and a quad of outputs, and loads 16 bytes of input at a time.
    int quads = CHANNEL_BLOCK / QUAD;
    int depth = arithmetic == ARITHMETIC_DEPTHWISE ? 1 : arithmetic == ARITHMETIC_PACKED ? 2 * QUAD : QUAD;
    *lanes = (Lanes){
        .team = pixel_lanes * quads,
        .pixels = pixel_lanes,
        .depth = depth,
        .outputs = CHANNEL_BLOCK,
        .slots = 1,
        .depth_run = (int)larger(depth, QUAD),
        .output_run = QUAD,
        .pixel_step = quads,
        .run_step = 1,
        .input_slot_step = 1,
        .sum_slot_step = 1,
        .weight_lanes = quads,
        .weight_count = depth * QUAD,
    };
    for (int i = 0; i < quads * lanes->weight_count; i++) {
        lanes->weight_output[i] = (uint8_t)(i / lanes->weight_count * QUAD + i % QUAD);
        lanes->weight_depth[i] = (uint8_t)(i % lanes->weight_count / QUAD);
    }
}
