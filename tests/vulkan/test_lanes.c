// The lane layouts that real GPUs give their cooperative matrices, none of which a software driver can show.
#include "backends/vulkan/kernels/product.h"

#include <cmocka.h>
#include <string.h>

enum { SIDE = 16, LEFT = 0, RIGHT = 1, SUM = 2 };

// Each gives row * SIDE + column, or -1 past a lane's last element.
typedef int Layout(int use, int lane, int element, int team);

static int across_and_along(bool across_rows, int across, int along) {
    return across_rows ? across * SIDE + along : along * SIDE + across;
}

static int nvidia(int use, int lane, int element, int team) {
    (void)team;
    if (element >= 8) return -1;
    int second = element / 2 % 2 * 8, third = element / 4 * 8, along = lane % 4 * 2 + element % 2;
    if (use == RIGHT) return across_and_along(false, lane / 4 + third, along + second);
    return across_and_along(true, lane / 4 + second, along + third);
}

static int rdna3(int use, int lane, int element, int team) {
    if (use != SUM) return across_and_along(use == LEFT, lane % SIDE, element);
    int row = element * (team / SIDE) + lane / SIDE;
    return row < SIDE ? across_and_along(false, lane % SIDE, row) : -1;
}

static int rdna4(int use, int lane, int element, int team) {
    int count = SIDE * SIDE / team;
    return element < count ? across_and_along(use == LEFT, lane % SIDE, lane / SIDE * count + element) : -1;
}

static int diagonal(int use, int lane, int element, int team) {
    int place = rdna4(use, lane, element, team);
    return place < 0 ? place : (place + element * (SIDE + 3)) % (SIDE * SIDE);
}

static bool describe(Layout *layout, int team, Lanes *lanes) {
    static GpuTraits traits;
    traits = (GpuTraits){.subgroup_size = team, .subgroup_shuffle = true, .matrix_m = SIDE, .matrix_n = SIDE, .matrix_k = SIDE};
    for (int use = 0; use < 3; use++)
        for (int lane = 0; lane < team; lane++)
            for (int element = 0; element < SIDE; element++)
                traits.matrix_layout[use][lane][element] = layout(use, lane, element, team);
    return lanes_for_matrices(&traits, lanes);
}

static void known_layouts_are_described(void **state) {
    (void)state;
    static const struct {
        Layout *layout;
        int team, slots, depth_run, output_run;
    } cases[] = {
        {nvidia, 32, 2, 4, 4}, {rdna3, 32, 1, 16, 8}, {rdna3, 64, 1, 16, 4}, {rdna4, 32, 1, 8, 8}, {rdna4, 64, 1, 4, 4},
    };
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++) {
        Lanes lanes;
        assert_true(describe(cases[i].layout, cases[i].team, &lanes));
        assert_false(lanes.relayed);
        assert_int_equal(lanes.slots, cases[i].slots);
        assert_int_equal(lanes.depth_run, cases[i].depth_run);
        assert_int_equal(lanes.output_run, cases[i].output_run);
        bool held[SIDE][SIDE] = {0};
        for (int j = 0; j < lanes.team * lanes.weight_count; j++) held[lanes.weight_output[j]][lanes.weight_depth[j]] = true;
        assert_null(memchr(held, false, sizeof held));
    }
}

static void other_layouts_are_relayed(void **state) {
    (void)state;
    Lanes lanes;
    assert_true(describe(diagonal, 32, &lanes));
    assert_true(lanes.relayed);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(known_layouts_are_described),
        cmocka_unit_test(other_layouts_are_relayed),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
