// Tensors in the host's memory, and their files: NumPy's .npy, and raw elements.
#pragma once

#include <anylane/anylane.h>

typedef struct Array {
    anl_dtype dtype;
    anl_shape shape;
    void *data;
} Array;

// The number of elements, or -1 if the shape is not wholly known or is absurdly large.
int64_t element_count(const anl_shape *shape);
size_t array_bytes(const Array *array);
double array_element(const Array *array, int64_t index);

// Each of these allocates `data`, which the caller frees.
bool array_read(const char *path, Array *array); // a .bin file is taken to have the type and shape already in `array`
void array_fill_randomly(Array *array);          // the same every time, and small enough to serve as indices
bool array_download(anl_tensor *tensor, Array *array);

bool array_upload(const Array *array, anl_context *context, anl_tensor **tensor);
// Raw if the path ends in .bin.
bool array_write(const Array *array, const char *path);
// Prints at most `limit` elements, several to a line.
void array_print(const Array *array, int64_t limit);
