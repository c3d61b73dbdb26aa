// A depthwise convolution or a sum pool, run by product.comp on the region that it has just made.

// An item is a quad of channels at one pixel of the patch.
const int GROUP_SIZE = TEAM * PIXEL_TEAMS * SPLIT, ITEMS = PATCH_HEIGHT * PATCH_WIDTH * BLOCK_QUADS;
const int OWN_ITEMS = (ITEMS + GROUP_SIZE - 1) / GROUP_SIZE;
const int TAP_QUADS = FILTER_HAS_WEIGHTS ? FILTER_HEIGHT * FILTER_WIDTH * BLOCK_QUADS : 1;
const int OWN_TAP_QUADS = (TAP_QUADS + GROUP_SIZE - 1) / GROUP_SIZE;

shared vec4 filter_weights[TAP_QUADS];

vec4 own_weights[OWN_TAP_QUADS];
Place item_places[OWN_ITEMS];
Operands item_operands[OWN_ITEMS];
int item_starts[OWN_ITEMS]; // in the region, or -1 for an item that is not wanted

int own_number(int i, int count) {
    return min(i * GROUP_SIZE + int(gl_LocalInvocationID.x), count - 1);
}

// Before the product, so that these loads cost no wait of their own.
void filter_load() {
    int block = int(gl_WorkGroupID.x);
    if (FILTER_HAS_WEIGHTS) EACH(i, OWN_TAP_QUADS)
        own_weights[i] = Float4s(LAST_OPERAND).at[block * TAP_QUADS + own_number(i, TAP_QUADS)];
    Pixel corner = patch_corner();
    EACH(i, OWN_ITEMS) {
        uint rest = own_number(i, ITEMS);
        int quad = take_digit(rest, BLOCK_QUADS), x = take_digit(rest, PATCH_WIDTH), y = int(rest);
        ivec2 wanted = ivec2(corner.y + y, corner.x + x), at = min(wanted, ivec2(FILTERED_HEIGHT, FILTERED_WIDTH) - 1);
        bool is_wanted = place_quad(ivec4(corner.image, block * CHANNEL_BLOCK + quad * 4, at), item_places[i]) &&
                         at == wanted && i * GROUP_SIZE + gl_LocalInvocationID.x < ITEMS;
        int position = y * FILTER_STRIDE_Y * REGION_WIDTH + x * FILTER_STRIDE_X;
        item_starts[i] = is_wanted ? position * BLOCK_QUADS + quad : -1;
        item_operands[i] = epilogue_load(item_places[i]);
    }
}

vec4 filter_row(int start, int y) {
    vec4 sums = vec4(0);
    EACH(x, FILTER_WIDTH) {
        int quad = int(gl_LocalInvocationID.x % BLOCK_QUADS);
        vec4 weight = FILTER_HAS_WEIGHTS ? filter_weights[(y * FILTER_WIDTH + x) * BLOCK_QUADS + quad] : vec4(1);
        sums += region[start + (y * REGION_WIDTH + x) * BLOCK_QUADS] * weight;
    }
    return sums;
}

void filter_run() {
    if (FILTER_HAS_WEIGHTS) EACH(i, OWN_TAP_QUADS)
        if (i * GROUP_SIZE + gl_LocalInvocationID.x < TAP_QUADS)
            filter_weights[own_number(i, TAP_QUADS)] = own_weights[i];
    barrier();
    EACH(i, OWN_ITEMS) {
        if (item_starts[i] < 0) continue;
        vec4 sums = vec4(0);
        for (int y = 0; y < FILTER_HEIGHT; y++) sums += filter_row(item_starts[i], y);
        if (CHECKS_SUMS) overflow_check_sums(sums);
        epilogue_store(item_places[i], program_run_slots(FILTER_FIRST_SLOT, PROGRAM_LENGTH, sums, item_operands[i]));
    }
}
