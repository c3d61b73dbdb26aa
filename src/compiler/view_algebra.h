// Arithmetic on views. Reshaping, fusion, copy elision and layout are all the same question: what does this view of a
// dense buffer become when something else stands in for the buffer?
#pragma once

#include "plan/view.h"

// A view of a dense buffer, in terms of the axes of a shape with as many elements.
typedef struct Placement {
    int64_t start[ANL_MAX_RANK];                   // the view's first element
    int64_t moves[ANL_MAX_RANK][ANL_MAX_RANK];     // [view axis][shape axis]: what one step along the view adds
    int64_t low[ANL_MAX_RANK], high[ANL_MAX_RANK]; // the box around it, both ends included
} Placement;

// False if an axis of the view runs over the end of one of the shape's.
bool view_place(const View *view, const anl_shape *shape, Placement *placement);

// `stand_in` lists the elements of the view's buffer in order. Gives the view that reaches the same elements through
// it, or false if strides cannot express that.
bool view_compose(const View *view, const View *stand_in, View *composed);

// The axes from the outermost in memory to the innermost.
void view_memory_order(const View *view, int order[ANL_MAX_RANK]);
// Axis i of the result is axis order[i] of the view.
View view_transposed(const View *view, const int *order);

// Reorders and reverses the axes of views of one shape so that `pivot`, one of them, becomes dense.
// False unless it covers its buffer of `element_count` elements exactly once.
bool views_align(View *const *views, int count, const View *pivot, int64_t element_count);

// For a copy between `inner`, a part of a dense buffer of this shape, and `outer`: the stand-in for the whole buffer
// that would continue it. It is a guess outside that part, where it may even leave the outer buffer.
bool view_extend_copy(const anl_shape *shape, const View *inner, const View *outer, View *stand_in);

// `count` elements of one axis, from `start`.
View view_sliced(const View *view, int axis, int64_t start, int64_t count);

// Rewrites a plain view as blocked on axis 1, if its channels lie side by side in whole, aligned blocks.
bool view_show_blocks(View *view);

// Some element is seen more than once.
bool view_broadcasts(const View *view);
