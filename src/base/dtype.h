// Element types: their classes, and single elements read and written on the host.
#pragma once

#include <anylane/types.h>

#define HALF_MAX 65504.0f

bool dtype_is_float(anl_dtype dtype);
bool dtype_is_signed(anl_dtype dtype); // floats too

// Both roundings are to nearest, ties to even.
float half_to_float(uint16_t half);
uint16_t half_from_float(float value);
float bfloat16_to_float(uint16_t bfloat16);
uint16_t bfloat16_from_float(float value);

// These convert as OP_CONVERT does (see plan/program.h). A uint64 travels in an int64 as its bits.
double element_get_real(const void *elements, anl_dtype dtype, int64_t index);
int64_t element_get_integer(const void *elements, anl_dtype dtype, int64_t index);
void element_set_real(void *elements, anl_dtype dtype, int64_t index, double value);
void element_set_integer(void *elements, anl_dtype dtype, int64_t index, int64_t value);
