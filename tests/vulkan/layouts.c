// The lane layouts that real GPUs give their cooperative matrices.
#include "vulkan/layouts.h"

enum { SIDE = LAYOUT_SIDE, LEFT = 0, RIGHT = 1, SUM = 2 };

static int across_and_along(bool across_rows, int across, int along) {
    return across_rows ? across * SIDE + along : along * SIDE + across;
}

int layout_nvidia(int use, int lane, int element, int team) {
    (void)team;
    if (element >= 8) return -1;
    int second = element / 2 % 2 * 8, third = element / 4 * 8, along = lane % 4 * 2 + element % 2;
    if (use == RIGHT) return across_and_along(false, lane / 4 + third, along + second);
    return across_and_along(true, lane / 4 + second, along + third);
}

int layout_rdna3(int use, int lane, int element, int team) {
    if (use != SUM) return across_and_along(use == LEFT, lane % SIDE, element);
    int row = element * (team / SIDE) + lane / SIDE;
    return row < SIDE ? across_and_along(false, lane % SIDE, row) : -1;
}

int layout_rdna4(int use, int lane, int element, int team) {
    int count = SIDE * SIDE / team;
    return element < count ? across_and_along(use == LEFT, lane % SIDE, lane / SIDE * count + element) : -1;
}

void layout_apply(Layout *layout, GpuTraits *traits) {
    for (int use = 0; use < 3; use++)
        for (int lane = 0; lane < (int)traits->subgroup_size; lane++)
            for (int element = 0; element < SIDE; element++)
                traits->matrix_layout[use][lane][element] = layout(use, lane, element, (int)traits->subgroup_size);
}
