// One node of a TensorFlow graph, and the means to write it as ONNX operators.
//
// Ranks and shapes are not known here. What depends on them is written as more nodes, which the compiler folds.
#pragma once

#include "formats/emitter.h"
#include "formats/tensorflow/tensor.h"

#include <string.h>

typedef struct Operation Operation;

// Returns the first output. One with more outputs sets `outputs` too.
typedef Name Translator(Emitter *emitter, Operation *operation);

enum { ANY_INPUTS = -1 };

typedef struct Translation {
    const char *name;
    int input_count; // ANY_INPUTS is one or more
    Translator *translate;
    const char *counterpart; // the ONNX operator, or a variant, for a translator that serves several
} Translation;

// An input or a control dependency.
typedef struct Edge {
    Operation *from; // NULL if nothing has that name
    Operation *to;
    int output;
    bool is_control;
    struct Edge *next_use; // of the same `from`
} Edge;

struct Operation {
    const Tensorflow__Node *node;
    const Translation *translation; // NULL if there is none
    Name *inputs;
    Edge *edges; // the inputs first
    int input_count, edge_count;
    Edge *uses;
    const Declaration *constant; // its value, where the file fixes it
    Name *outputs;
    int output_count;
    bool is_dead;    // it is on the branch that a constant Switch does not take
    int live_output; // of a Switch, or NOT_FOUND if only a run could tell
    int waiting;     // edges that the walk has yet to reach it by
    Reader *reader;
    jmp_buf *refusal;
    const char *reason; // why it was refused
};

// Tables that end in a row of zeros.
extern const Translation arithmetic_translations[], layout_translations[], indexing_translations[],
    spatial_translations[];

static inline bool operation_is(const Operation *operation, const char *name) {
    return strcmp(operation->node->op, name) == 0;
}

// Gives up on a variant, with a phrase such as "with a computed axis". This fails only outputs that need the node.
_Noreturn void operation_refuse(Operation *operation, const char *format, ...) PRINTF_LIKE(2);

// NULL if it is missing. The others give the fallback then, and fail if the attribute is of another type.
const Tensorflow__Attribute *operation_attribute(const Operation *operation, const char *key);
int64_t operation_integer(const Operation *operation, const char *key, int64_t fallback);
float operation_real(const Operation *operation, const char *key, float fallback);
bool operation_flag(const Operation *operation, const char *key, bool fallback);
const char *operation_string(const Operation *operation, const char *key, const char *fallback);
// Refuses a type that Anylane lacks.
anl_dtype operation_dtype(Operation *operation, const char *key, anl_dtype fallback);

typedef struct Integers {
    const int64_t *values;
    size_t count;
} Integers;

// Empty if it is missing.
Integers operation_list(const Operation *operation, const char *key);

// NULL if the input is computed.
const Declaration *operation_constant(const Operation *operation, int input);
// These refuse an input that is computed. `what` names it in the message.
Integers operation_fixed_integers(Operation *operation, int input, const char *what);
int64_t operation_fixed_integer(Operation *operation, int input, const char *what);

// Makes room for several outputs, to be filled in.
Name *operation_outputs(Operation *operation, int64_t count);

// The translator of an operation that is its counterpart, input for input.
Translator translate_directly;
// For a BatchToSpaceND that only undoes a SpaceToBatchND around a convolution. NULL for any other.
Translator translate_dilated_convolution;

// Any tensor of integers as a vector of int64.
Name as_vector(Emitter *emitter, Name integers);
Name transposed(Emitter *emitter, Name x, const int64_t *order, size_t rank);
#define TRANSPOSE(x, ...) transposed(emitter, x, LIST_OF(int64_t, __VA_ARGS__))
// Sizes from `start` up to `end`, which may count from the back.
Name sizes_of(Emitter *emitter, Name x, int64_t start, int64_t end);
// A scalar.
Name rank_of(Emitter *emitter, Name x);
// Appends axes of size 1 to a tensor, so that its first axis lines up with an axis of `other`.
Name aligned_with(Emitter *emitter, Name x, Name other, int64_t axis);
// From TensorFlow's rows of (before, after) to ONNX's order.
Name as_pads(Emitter *emitter, Name paddings);
