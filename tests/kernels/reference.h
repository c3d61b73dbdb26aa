// What a step should give, computed plainly in double precision, with a bound on what rounding may change.
#pragma once

#include "kernels/trial.h"

#include <float.h>

#define ANY_VALUE ((Value){.error = INFINITY})

// The distance from 1 to the next number in the arithmetic that a type gets.
static inline double arithmetic_epsilon(anl_dtype dtype) {
    return dtype == ANL_FLOAT64 ? DBL_EPSILON : FLT_EPSILON;
}

double round_to_storage(double value, anl_dtype dtype);

// What a kernel's convolutions and matrix products may lose beyond the roundings of a plain sum.
typedef struct Looseness {
    double term;   // of each term's size
    double shared; // times the largest plain bound in the output
} Looseness;

// The primitive's own result for each output element, before the program. Of a very big convolution or matrix product,
// only a sample is computed.
Value *reference_results(Trial *trial, Looseness looseness, unsigned *faults);

// The step's program at one output element.
Value reference_program(const Trial *trial, const Step *step, int64_t index, Value result);
