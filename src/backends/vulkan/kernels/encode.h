// Filling in a Dispatch: what all kernels share.
#pragma once

#include "backends/vulkan/launch.h"

// Specialization constants below this id are a kernel's own.
enum { FIRST_PROGRAM_CONSTANT = 64 };

static inline bool view_is_half(const Launch *launch, const View *view) {
    return plan_buffer(launch->plan, view)->dtype == ANL_FLOAT16;
}

// Whether each group of `width` elements along the axis, padding included, is adjacent, aligned and whole.
bool view_has_vectors(const View *view, int axis, int width);

// These append to the push constants. Values are cut to 32 bits, which holds any index into a buffer.
anl_status dispatch_add_view(Dispatch *dispatch, Launch *launch, const View *view);
void dispatch_add_location(Dispatch *dispatch, Location location);
void dispatch_add_word(Dispatch *dispatch, int64_t value);
void dispatch_add_words(Dispatch *dispatch, const int64_t *values, int count);
void dispatch_add_float(Dispatch *dispatch, float value);

// At least `count` workgroups, for shaders/grid.glsl.
void dispatch_set_groups(Dispatch *dispatch, const Launch *launch, int64_t count);

// The step's float program, for shaders/program.glsl. It adds PROGRAM_FIELDS, so it comes before other locations.
anl_status dispatch_set_program(Dispatch *dispatch, Launch *launch);

// The same, and the step's output and operands for shaders/epilogue.glsl. `step` is the launch's, or a copy of it whose
// views have been reshaped: they have four axes, and only axis 1 is ever blocked.
anl_status dispatch_set_epilogue(Dispatch *dispatch, Launch *launch, const Step *step, int vector_axis);
