// The table of operators, made from operators.def.
#include "graph/operator.h"

#include <string.h>

static const Operator operators[OPERATOR_COUNT] = {
#define OPERATOR(name, fewest_inputs, most_inputs, most_outputs, lowering) \
    {OPERATOR_##name, #name, fewest_inputs, most_inputs, most_outputs},
#define MICROSOFT_OPERATOR(name, fewest_inputs, most_inputs, most_outputs, lowering) \
    {OPERATOR_Microsoft##name, "com.microsoft." #name, fewest_inputs, most_inputs, most_outputs},
#define ANYLANE_OPERATOR(name, fewest_inputs, most_inputs, most_outputs, lowering) \
    {OPERATOR_Anylane##name, "anylane." #name, fewest_inputs, most_inputs, most_outputs},
#include "graph/operators.def"
#undef OPERATOR
};

const Operator *operator_find(const char *name) {
    for (size_t i = 0; i < OPERATOR_COUNT; i++)
        if (operators[i].name[0] == name[0] && strcmp(operators[i].name, name) == 0) return &operators[i];
    return NULL;
}
