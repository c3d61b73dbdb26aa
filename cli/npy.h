// NumPy's .npy format.
#pragma once

#include "array.h"
#include "files.h"

// Takes either byte order and either axis order. `path` is for messages.
bool npy_decode(const char *path, Bytes file, Array *array);
// NumPy has no bfloat16, so that is written as pairs of bytes, as ml_dtypes does.
void npy_write(const Array *array, FILE *stream);
