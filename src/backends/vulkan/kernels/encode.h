// Filling in a Dispatch: what all kernels share.
#pragma once

#include "backends/vulkan/launch.h"

// Specialization constants below this id are a kernel's own.
enum { FIRST_PROGRAM_CONSTANT = 64 };

enum {
    ID_PROGRAM_LENGTH = FIRST_PROGRAM_CONSTANT,
    ID_OPERAND_COUNT,
    ID_TARGET_IS_CHECKED,
    ID_VECTOR_AXIS,
    ID_OPCODES_USED,
    ID_WALKS_BACKWARDS,
    ID_HAS_LONG_FUNCTIONS,
    ID_CODES = 72,
    ID_LITERALS = 96,
};

static inline bool view_is_half(const Launch *launch, const View *view) {
    return plan_buffer(launch->plan, view)->dtype == ANL_FLOAT16;
}

// Whether each group of `width` elements along the axis, padding included, is adjacent, aligned and whole.
bool view_has_vectors(const View *view, int axis, int width);

// How a shader reaches the elements along one axis of a view. shaders/lanes.glsl repeats these.
enum {
    FORMAT_HALF = 1,
    FORMAT_BLOCKED = 2,
    FORMAT_VECTOR = 4,   // four at a time
    FORMAT_UNIFORM = 8,  // they are all one element
    FORMAT_WIDE = 16,    // eight at a time
    FORMAT_CHECKED = 32, // storing an infinity or NaN raises FAULT_OVERFLOW
};

// FORMAT_BLOCKED stands for whichever axis is blocked.
uint32_t view_format(const Launch *launch, const View *view, int axis);

static inline bool view_is_checked(const Launch *launch, const View *view) {
    return view_is_half(launch, view) && plan_buffer(launch->plan, view)->kind == BUFFER_WORKING;
}

// Lets the loads and stores of shaders/access.glsl follow the view's strides, should any be negative.
void dispatch_allow_strides(Dispatch *dispatch, const View *view);

// These append to the push constants. Values are cut to 32 bits, which holds any index into a buffer.
anl_status dispatch_add_view(Dispatch *dispatch, Launch *launch, const View *view);
// The view's address, and then that of the faults.
anl_status dispatch_add_target(Dispatch *dispatch, Launch *launch, const View *view);
// The address of a copy of the data on the device.
anl_status dispatch_add_table(Dispatch *dispatch, Launch *launch, const void *data, size_t bytes);
void dispatch_add_location(Dispatch *dispatch, Location location);
void dispatch_add_word(Dispatch *dispatch, int64_t value);
void dispatch_add_words(Dispatch *dispatch, const int64_t *values, int count);
void dispatch_add_float(Dispatch *dispatch, float value);

// At least `count` workgroups, for shaders/grid.glsl.
void dispatch_set_groups(Dispatch *dispatch, const Launch *launch, int64_t count);

// A step's float program, for shaders/program.glsl. It adds PROGRAM_FIELDS, so it comes before other locations.
anl_status dispatch_set_program(Dispatch *dispatch, Launch *launch, const Step *step);
// Only PROGRAM_FIELDS.
anl_status dispatch_add_program_fields(Dispatch *dispatch, Launch *launch, const Step *step);
// An operand's place among them.
static inline Location *dispatch_operand(Dispatch *dispatch, int number) {
    return &dispatch->locations[PROGRAM_OPERAND_CAPACITY - number];
}
// Tells shaders/opcodes.glsl which opcodes the program has. Without a program, any may come.
void dispatch_set_opcodes(Dispatch *dispatch, const Program *program);
// An instruction's opcode and arguments, a byte each. The argument of OP_OPERAND is the operand's number.
uint32_t instruction_code(const Instruction *instruction);

// The same, and the step's output and operands for shaders/epilogue.glsl. `step` is the launch's, or a copy of it whose
// views have been reshaped: they have four axes, and only axis 1 is ever blocked.
anl_status dispatch_set_epilogue(Dispatch *dispatch, Launch *launch, const Step *step, int vector_axis);

// KernelFamily.list for a primitive that has one kernel, which takes the primitive's name.
int list_only_kernel(const Launch *launch, KernelName names[KERNEL_CANDIDATE_CAPACITY]);
