// Filling in a Dispatch: push constants and workgroup counts.
#include "backends/vulkan/kernels/encode.h"

#include "base/arithmetic.h"

#include <string.h>

bool view_has_vectors(const View *view, int axis, int width) {
    if (view->blocked_axis != NOT_BLOCKED) return view->blocked_axis == axis;
    if (view->strides[axis] != 1 || view->shape.dims[axis] % width != 0 || view->offset % width != 0) return false;
    for (int other = 0; other < view->shape.rank; other++)
        if (other != axis && view->shape.dims[other] > 1 && view->strides[other] % width != 0) return false;
    return true;
}

anl_status dispatch_add_view(Dispatch *dispatch, Launch *launch, const View *view) {
    return launch_locate(launch, view, &dispatch->locations[dispatch->location_count++]);
}

void dispatch_add_location(Dispatch *dispatch, Location location) {
    dispatch->locations[dispatch->location_count++] = location;
}

void dispatch_add_word(Dispatch *dispatch, int64_t value) {
    dispatch->words[dispatch->word_count++] = (uint32_t)value;
}

void dispatch_add_words(Dispatch *dispatch, const int64_t *values, int count) {
    for (int i = 0; i < count; i++) dispatch_add_word(dispatch, values[i]);
}

void dispatch_add_float(Dispatch *dispatch, float value) {
    memcpy(&dispatch->words[dispatch->word_count++], &value, sizeof value);
}

void dispatch_set_groups(Dispatch *dispatch, const Launch *launch, int64_t count) {
    int64_t rows = divide_up(count, launch->traits->group_count_limit[0]);
    dispatch->group_count[0] = (uint32_t)divide_up(count, rows);
    dispatch->group_count[1] = (uint32_t)rows;
    dispatch->group_count[2] = 1;
}
