// Filling in a Dispatch: push constants and workgroup counts.
#include "backends/vulkan/kernels/encode.h"

#include "base/arithmetic.h"
#include "base/error.h"

#include <stdio.h>
#include <string.h>

bool view_has_vectors(const View *view, int axis, int width) {
    if (view->blocked_axis != NOT_BLOCKED) return view->blocked_axis == axis;
    if (view->strides[axis] != 1 || view->shape.dims[axis] % width != 0 || view->offset % width != 0) return false;
    for (int other = 0; other < view->shape.rank; other++)
        if (other != axis && view->shape.dims[other] > 1 && view->strides[other] % width != 0) return false;
    return true;
}

uint32_t view_format(const Launch *launch, const View *view, int axis) {
    uint32_t format =
        (view_is_half(launch, view) ? FORMAT_HALF : 0) | (view->blocked_axis != NOT_BLOCKED ? FORMAT_BLOCKED : 0);
    if (view_has_vectors(view, axis, 4)) return format | FORMAT_VECTOR;
    return format | (view->strides[axis] == 0 ? FORMAT_UNIFORM : 0);
}

void dispatch_allow_strides(Dispatch *dispatch, const View *view) {
    if (view_span(view).begin < view->offset) dispatch->constants[ID_WALKS_BACKWARDS] = true;
}

anl_status dispatch_add_view(Dispatch *dispatch, Launch *launch, const View *view) {
    dispatch_allow_strides(dispatch, view);
    return launch_locate(launch, view, &dispatch->locations[dispatch->location_count++]);
}

anl_status dispatch_add_target(Dispatch *dispatch, Launch *launch, const View *view) {
    TRY(dispatch_add_view(dispatch, launch, view));
    dispatch_add_location(dispatch, (Location){LOCATION_FAULTS});
    return ANL_OK;
}

anl_status dispatch_add_table(Dispatch *dispatch, Launch *launch, const void *data, size_t bytes) {
    Location *location = &dispatch->locations[dispatch->location_count++];
    return launch_pack(launch, digest_extend(digest_of(data, bytes), "table", 5), (int64_t)bytes, NULL, data, bytes,
                       location);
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

int list_only_kernel(const Launch *launch, KernelName names[KERNEL_CANDIDATE_CAPACITY]) {
    (void)snprintf(names[0].text, sizeof names[0].text, "%s", primitive_name(launch->step->primitive));
    return 1;
}
