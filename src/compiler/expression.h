// Algebra on a step's element-wise program together with its operands.
#pragma once

#include "compiler/compiler.h"

// Turns operands that are one constant into instructions, and drops repeated, idle and unused work.
void step_simplify(const Compiler *compiler, Step *step);

// Gives `result` the program of `outer` with that of `inner` in place of one operand, and the operands of both, which
// must be views over one shape. An empty program stands for the primitive's result. False if they do not fit in a step.
bool step_substitute(const Compiler *compiler, const Step *outer, int operand, const Step *inner, Step *result);
