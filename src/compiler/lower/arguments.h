// A node's attributes and inputs, read with their types and ranges checked.
#pragma once

#include "base/arithmetic.h"
#include "base/dtype.h"
#include "compiler/lower/lower.h"

typedef struct Integers {
    int count;
    const int64_t *items;
} Integers;

typedef struct Reals {
    int count;
    const double *items;
} Reals;

// Distinct, each in [0, rank), in the order given.
typedef struct Axes {
    int count;
    int items[ANL_MAX_RANK];
    unsigned mask;
} Axes;

static inline OperatorId operator_of(const Call *call) {
    return call->node->operator->id;
}

static inline bool has_attribute(const Call *call, const char *name) {
    return node_attribute(call->node, name) != NULL;
}

static inline bool wants_output(const Call *call, int index) {
    return index < call->node->output_count && call->node->outputs[index] != NO_VALUE;
}

static inline const Tensor *optional_input(const Call *call, int index) {
    return index < call->node->input_count ? call->inputs[index] : NULL;
}

// ---- Attributes. An absent one gives the fallback, an empty list or NULL. ----

const anl_attribute *attribute_of_type(const Call *call, const char *name, anl_attribute_type type);
void require_attribute(const Call *call, const char *name);
int64_t attribute_integer(const Call *call, const char *name, int64_t fallback);
// From 1 to INT32_MAX. With a fallback of 0 the attribute is required.
int64_t attribute_size(const Call *call, const char *name, int64_t fallback);
bool attribute_flag(const Call *call, const char *name, bool fallback);
int attribute_axis(const Call *call, const char *name, int64_t fallback, int rank);
double attribute_real(const Call *call, const char *name, double fallback);
anl_dtype attribute_dtype(const Call *call, const char *name, anl_dtype fallback);
Integers attribute_integers(const Call *call, const char *name);
Reals attribute_reals(const Call *call, const char *name);
// The position of a string among `choices`, such as "none|add|mul". The first is the default.
int attribute_choice(const Call *call, const char *name, const char *choices);

// ---- Inputs ----

const Tensor *required_input(const Call *call, int index);
const Tensor *input_of_rank(const Call *call, int index, int lowest, int highest);
// Rejects any other shape. NULL if the input is absent.
const Tensor *optional_input_of_shape(const Call *call, int index, anl_shape shape);
// Every input, none of which may be skipped.
void require_all_inputs(const Call *call);
void require_float(Compiler *compiler, const Tensor *tensor);
void require_integer(Compiler *compiler, const Tensor *tensor);
void set_optional_output(const Call *call, int index, const Tensor *tensor);

// These need the input's values, as known_integers does. An absent one gives the fallback or an empty list.
int64_t input_integer(const Call *call, int index, int64_t fallback);
double input_real(const Call *call, int index, double fallback);
Integers input_integers(const Call *call, int index);
Reals input_reals(const Call *call, int index);
// For a list that was an attribute in early opsets and became an input.
Integers input_or_attribute_integers(const Call *call, int index, const char *name);

// ---- Checks on what was read ----

Axes checked_axes(Compiler *compiler, Integers axes, int rank);
// An empty list stands for 0, 1, ... rank - 1.
Axes checked_axes_or_all(Compiler *compiler, Integers axes, int rank);
anl_shape checked_shape(Compiler *compiler, Integers dims);
int64_t checked_range(Compiler *compiler, const char *what, int64_t value, int64_t lowest, int64_t highest);
// Of two sizes; it is no more than a tensor may hold.
int64_t checked_product(Compiler *compiler, int64_t a, int64_t b);
void require_count(Compiler *compiler, const char *what, int64_t count, int64_t expected);
// Bounds a loop that emits steps in each round.
int checked_rounds(Compiler *compiler, const char *what, int64_t rounds);
// Zeroed memory for a table that is filled in on the host, of a size that is quick to fill.
void *host_table(Compiler *compiler, int64_t count, size_t size);
