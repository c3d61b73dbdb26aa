// The lane layouts that real GPUs give their cooperative matrices, none of which a software driver can show.
#include "backends/vulkan/kernels/product.h"
#include "vulkan/layouts.h"

#include <cmocka.h>
#include <string.h>

enum { SIDE = LAYOUT_SIDE };

static int diagonal(int use, int lane, int element, int team) {
    int place = layout_rdna4(use, lane, element, team);
    return place < 0 ? place : (place + element * (SIDE + 3)) % (SIDE * SIDE);
}

static bool describe(Layout *layout, int team, Lanes *lanes) {
    static GpuTraits traits;
    traits = (GpuTraits){
        .subgroup_size = team, .subgroup_shuffle = true, .matrix_m = SIDE, .matrix_n = SIDE, .matrix_k = SIDE};
    layout_apply(layout, &traits);
    return lanes_for_matrices(&traits, lanes);
}

static void known_layouts_are_described(void **state) {
    (void)state;
    static const struct {
        Layout *layout;
        int team, slots, depth_run, output_run;
    } cases[] = {
        {layout_nvidia, 32, 2, 4, 4}, {layout_rdna3, 32, 1, 16, 8}, {layout_rdna3, 64, 1, 16, 4},
        {layout_rdna4, 32, 1, 8, 8},  {layout_rdna4, 64, 1, 4, 4},
    };
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++) {
        Lanes lanes;
        assert_true(describe(cases[i].layout, cases[i].team, &lanes));
        assert_false(lanes.relayed);
        assert_int_equal(lanes.slots, cases[i].slots);
        assert_int_equal(lanes.depth_run, cases[i].depth_run);
        assert_int_equal(lanes.output_run, cases[i].output_run);
        bool held[SIDE][SIDE] = {0};
        for (int j = 0; j < lanes.team * lanes.weight_count; j++)
            held[lanes.weight_output[j]][lanes.weight_depth[j]] = true;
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
