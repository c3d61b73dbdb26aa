// Shapes: counting, comparing and printing them.
#pragma once

#include <anylane/types.h>

// One tensor holds at most this many elements, so byte counts and products of strides cannot overflow.
#define ELEMENT_LIMIT ((int64_t)1 << 40)

// SHAPE(n, c, h, w) is an anl_shape of rank 4.
#define SHAPE(...) ((anl_shape){(int)(sizeof((int64_t[]){__VA_ARGS__}) / sizeof(int64_t)), {__VA_ARGS__}})

// The rank is in range, no dimension is negative, and those that are not zero multiply to ELEMENT_LIMIT at most.
bool shape_is_valid(const anl_shape *shape);
// For valid shapes only.
int64_t shape_count(const anl_shape *shape);
bool shape_equal(const anl_shape *a, const anl_shape *b);

// Such as "[1, 3, ?, ?]". `shape_text(shape).text` may be passed straight to a printf-like function.
typedef struct ShapeText {
    char text[ANL_MAX_RANK * 22 + 2];
} ShapeText;
ShapeText shape_text(const anl_shape *shape);
