// The table of operators.
#pragma once

#include <anylane/types.h>

enum { OPSET_NEWEST = 27, MANY = 1 << 20 };

typedef enum OperatorId {
#define OPERATOR(name, ...) OPERATOR_##name,
#include "graph/operators.def"
#undef OPERATOR
    OPERATOR_COUNT,
} OperatorId;

typedef struct Operator {
    OperatorId id;
    const char *name;
    int fewest_inputs, most_inputs, most_outputs; // over all its versions
} Operator;

// NULL for a name that is not in the table.
const Operator *operator_find(const char *name);
