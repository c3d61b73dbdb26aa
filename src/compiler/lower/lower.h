// Lowerings: each turns the nodes of an operator, or of a family, into primitives.
#pragma once

#include "compiler/emit.h"
#include "graph/network.h"

// One node being lowered. The counts are the node's, and within the operator's row.
typedef struct Call {
    Compiler *compiler;
    const Node *node;
    const Tensor *const *inputs; // NULL where skipped, which the first `fewest_inputs` never are
    const Tensor **outputs;      // to fill in; one that the node has as NO_VALUE may stay NULL
} Call;

typedef void Lowering(const Call *call);

// NOLINTBEGIN(readability-redundant-declaration): the operators of a family share one lowering
#define OPERATOR(name, fewest_inputs, most_inputs, most_outputs, lowering) Lowering lower_##lowering;
#include "graph/operators.def"
#undef OPERATOR
// NOLINTEND(readability-redundant-declaration)
