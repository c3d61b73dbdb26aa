// A trial: one step or chain, and the contents of every buffer before it runs.
#pragma once

#include "base/dtype.h"
#include "base/memory.h"
#include "kernels/random.h"
#include "plan/backend.h"

typedef struct Value {
    double real;
    int64_t integer;
    double error; // 0 where the value is exact, infinite where nothing is promised
} Value;

// One view with a buffer of its own. What the view does not cover holds poison.
typedef struct Tensor {
    View view;
    BufferKind kind;
    anl_dtype dtype;
    int64_t count;        // of the view's elements
    int64_t *offsets;     // of each of them in the buffer, in row-major order
    int64_t buffer_count; // of the buffer's elements
    void *data;
    Value *values; // instead, for a chained buffer once the reference has made it
} Tensor;

enum {
    LINK_CAPACITY = 2,
    TENSOR_CAPACITY = (1 + LINK_CAPACITY) * (1 + STEP_INPUT_CAPACITY + PROGRAM_OPERAND_CAPACITY)
};

typedef struct TrialOptions {
    Abilities abilities;
    int64_t scale;   // multiplies the limits on sizes
    bool bound_only; // no working buffers, which are filled and read back by map steps
} TrialOptions;

typedef struct Trial {
    TrialOptions options;
    uint64_t seed;
    Random random;
    Region region;
    bool tidy;      // views are dense or aligned slices, as most of a compiler's are
    bool exact_fit; // and are not even slices
    bool nan_poison;
    Step step;
    Step links[LINK_CAPACITY]; // the steps that are chained before it
    int link_count;
    Tensor tensors[TENSOR_CAPACITY]; // by buffer
    int tensor_count;
} Trial;

typedef enum Residence { RESIDE_ANYWHERE, RESIDE_CONSTANT, RESIDE_WORKING } Residence;

typedef struct Placement {
    anl_dtype dtype;
    anl_shape shape;
    Residence residence;
    bool blocked;
    int blocked_axis;   // if blocked
    unsigned broadcast; // a bit for each axis whose stride is zero
    unsigned outer;     // a bit for each axis that is stored outside all the others
    bool dense;
} Placement;

void trial_begin(Trial *trial, const TrialOptions *options, const char *family, uint64_t seed);
void trial_end(Trial *trial);
// Zeroed, and freed with the trial.
void *trial_allocate(Trial *trial, int64_t count, size_t size);

// These add a tensor to the step. What is read starts as poison, for the caller to fill.
Tensor *trial_add_input(Trial *trial, Placement placement);
Tensor *trial_add_operand(Trial *trial, Placement placement);
Tensor *trial_add_output(Trial *trial, Placement placement);

// Makes the step a link, and begins the next one with its output as the first input.
void trial_chain(Trial *trial, Primitive next);

static inline const Tensor *trial_tensor(const Trial *trial, const View *view) {
    return &trial->tensors[view->buffer];
}

static inline size_t tensor_bytes(const Tensor *tensor) {
    return (size_t)tensor->buffer_count * anl_dtype_size(tensor->dtype);
}

static inline double tensor_real(const Tensor *tensor, int64_t index) {
    return element_get_real(tensor->data, tensor->dtype, tensor->offsets[index]);
}

static inline int64_t tensor_integer(const Tensor *tensor, int64_t index) {
    return element_get_integer(tensor->data, tensor->dtype, tensor->offsets[index]);
}

static inline void tensor_set_real(Tensor *tensor, int64_t index, double value) {
    element_set_real(tensor->data, tensor->dtype, tensor->offsets[index], value);
}

static inline void tensor_set_integer(Tensor *tensor, int64_t index, int64_t value) {
    element_set_integer(tensor->data, tensor->dtype, tensor->offsets[index], value);
}

// The offsets of a blocked view's padding lanes.
int64_t *trial_padding_offsets(Trial *trial, const Tensor *tensor, int64_t *count);

// Uniform values. Under half arithmetic they are exact in half, so that rounding them excuses nothing.
void fill_uniform(Trial *trial, Tensor *tensor, double low, double high);
// Whole numbers, which also make ties.
void fill_whole(Trial *trial, Tensor *tensor, int64_t low, int64_t high);
// Every magnitude of the type, with its limits, infinities and NaN.
void fill_extreme(Trial *trial, Tensor *tensor);
