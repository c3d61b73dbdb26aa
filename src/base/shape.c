// Shapes: counting, comparing and printing them.
#include "base/shape.h"

#include "base/arithmetic.h"

#include <inttypes.h>
#include <stdio.h>

bool shape_is_valid(const anl_shape *shape) {
    if (shape->rank < 0 || shape->rank > ANL_MAX_RANK) return false;
    int64_t count = 1;
    for (int axis = 0; axis < shape->rank; axis++)
        if (shape->dims[axis] < 0 || !checked_multiply(count, larger(shape->dims[axis], 1), &count)) return false;
    return count <= ELEMENT_LIMIT;
}

int64_t shape_count(const anl_shape *shape) {
    int64_t count = 1;
    for (int axis = 0; axis < shape->rank; axis++) count *= shape->dims[axis];
    return count;
}

bool shape_equal(const anl_shape *a, const anl_shape *b) {
    if (a->rank != b->rank) return false;
    for (int axis = 0; axis < a->rank; axis++)
        if (a->dims[axis] != b->dims[axis]) return false;
    return true;
}

ShapeText shape_text(const anl_shape *shape) {
    if (shape->rank < 0 || shape->rank > ANL_MAX_RANK) return (ShapeText){"[...]"};
    ShapeText result = {"["};
    size_t length = 1;
    for (int axis = 0; axis < shape->rank; axis++) {
        char dimension[21] = "?";
        if (shape->dims[axis] != ANL_UNKNOWN)
            (void)snprintf(dimension, sizeof dimension, "%" PRId64, shape->dims[axis]);
        length +=
            (size_t)snprintf(result.text + length, sizeof result.text - length, "%s%s", axis ? ", " : "", dimension);
    }
    result.text[length] = ']';
    return result;
}
