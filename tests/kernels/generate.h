// Generators of trials.
#pragma once

#include "kernels/trial.h"

typedef void Generator(Trial *trial);

// generate_programs.c
Generator generate_float_opcode, generate_typed_opcode, generate_conversion, generate_copy, generate_map;
const char *opcode_name(Opcode opcode);
// Any type that the device stores.
anl_dtype random_dtype(Trial *trial);
// Adds a program in postfix words: opcode names, numbers, "result", the operands "channel" (one value along
// `channel_axis`), "tensor" and "broadcast", and "@N" for the value of instruction N.
void add_program(Trial *trial, const char *words, int channel_axis);
// None, one that networks have, or a random one. Only FLOAT32 and FLOAT16 outputs get any.
void add_epilogue(Trial *trial, int channel_axis);

// The types of one step's float views.
typedef enum Storage { STORE_SINGLE, STORE_HALF, STORE_MIXED, STORE_DOUBLE, STORE_INTEGER } Storage;
// `integer_percent` is the chance of STORE_INTEGER.
Storage random_storage(Trial *trial, int integer_percent);
anl_dtype storage_dtype(Trial *trial, Storage storage, anl_dtype integer);

// generate_products.c
Generator generate_convolve, generate_upsampled, generate_shuffled, generate_chain, generate_matmul, generate_attend,
    generate_overflow, generate_pool, generate_resample, generate_correlate, generate_covary;
// The step that a text such as "convolve:1,64,56,56,64,3,1,1" describes, laid out as in a network. False for a bad
// text.
bool generate_described(Trial *trial, const char *description, bool half);
extern const char DESCRIPTION_HELP[];

// generate_rows.c
Generator generate_reduce, generate_scan, generate_normalize, generate_gather, generate_scatter, generate_sort,
    generate_suppress, generate_compact;
// Up to `rank_limit` axes with about `count_limit` elements at most.
anl_shape random_shape(Trial *trial, int rank_limit, int64_t count_limit);
// A random set of axes, as a Placement's `broadcast` or `outer`.
unsigned random_axes(Trial *trial, int rank);
