// Translates TensorFlow's operations that choose elements: slices, gathers, sorting and suppression.
#include "base/shape.h"
#include "formats/tensorflow/operation.h"

// A size of -1 runs to the end.
static Name translate_slice(Emitter *emitter, Operation *operation) {
    Name starts = as_vector(emitter, operation->inputs[1]), sizes = as_vector(emitter, operation->inputs[2]);
    Name ends = NODE("Where", NODE("Less", sizes, INTEGER(0)), INTEGER(INT64_MAX), NODE("Add", starts, sizes));
    return NODE("Slice", operation->inputs[0], starts, ends);
}

// ---- StridedSlice: Python's x[a:b:c, d, None, ...], with one entry for each part and masks that tell their kinds ----

enum { ENTRY_LIMIT = 32 };

typedef struct List {
    int64_t values[ENTRY_LIMIT];
    size_t count;
} List;

static void list_add(List *list, int64_t value) {
    list->values[list->count++] = value;
}

static Name list_constant(Emitter *emitter, const List *list) {
    return emitter_integers(emitter, list->values, list->count);
}

static int entry_count(Operation *operation) {
    for (int input = 1; input < operation->input_count; input++) {
        const Declaration *constant = operation_constant(operation, input);
        const Operation *from = operation->edges[input].from;
        if (!constant && !(from && operation_is(from, "Pack"))) continue;
        int64_t count = constant ? shape_count(&constant->info.shape) : from->input_count;
        if (count > ENTRY_LIMIT) DAMAGED(operation->reader, "it has more than %d entries", ENTRY_LIMIT);
        return (int)count;
    }
    operation_refuse(operation, "with a computed number of entries");
}

// Takes `chosen` for the entries whose bit is set.
static Name where_masked(Emitter *emitter, const List *entries, int64_t mask, Name chosen, Name otherwise) {
    bool flags[ENTRY_LIMIT], any = false;
    for (size_t i = 0; i < entries->count; i++) any |= flags[i] = mask >> entries->values[i] & 1;
    if (!any) return otherwise;
    return NODE("Where", emitter_constant(emitter, ANL_BOOL, SHAPE((int64_t)entries->count), flags), chosen, otherwise);
}

static Name slice_entries(Emitter *emitter, Operation *operation, Name x, const List *entries, const List *axes,
                          int64_t single_mask) {
    Name bounds[3], chosen = list_constant(emitter, entries);
    for (int i = 0; i < 3; i++) bounds[i] = NODE("Gather", CAST(operation->inputs[1 + i], ANL_INT64), chosen);
    Name forwards = NODE("Greater", bounds[2], INTEGER(0)), front = INTEGER(INT64_MIN), back = INTEGER(INT64_MAX);
    Name starts = where_masked(emitter, entries, operation_integer(operation, "begin_mask", 0) & ~single_mask,
                               NODE("Where", forwards, front, back), bounds[0]);
    Name ends = where_masked(emitter, entries, operation_integer(operation, "end_mask", 0),
                             NODE("Where", forwards, back, front), bounds[1]);
    Name after_start = NODE("Where", NODE("Equal", bounds[0], INTEGER(-1)), back, NODE("Add", bounds[0], INTEGER(1)));
    // A walk backwards from before the front is empty, where ONNX would start it at the first element.
    Name listed_axes = list_constant(emitter, axes), sizes = NODE("Gather", NODE("Shape", x), listed_axes);
    ends = NODE("Where", NODE("Or", forwards, NODE("GreaterOrEqual", starts, NODE("Neg", sizes))), ends, back);
    return NODE("Slice", x, starts, where_masked(emitter, entries, single_mask, after_start, ends), listed_axes,
                where_masked(emitter, entries, single_mask, INTEGER(1), bounds[2]));
}

// Once the new axes are in, each entry is one axis: counted from the front before the ellipsis, and from the back
// after.
static Name translate_strided_slice(Emitter *emitter, Operation *operation) {
    int count = entry_count(operation);
    int64_t ellipsis_mask = operation_integer(operation, "ellipsis_mask", 0);
    int64_t new_mask = operation_integer(operation, "new_axis_mask", 0);
    int64_t single_mask = operation_integer(operation, "shrink_axis_mask", 0);
    List entries = {0}, sliced_axes = {0}, new_axes = {0}, dropped_axes = {0};
    for (int entry = 0, origin = 0; entry < count; entry++) {
        if (ellipsis_mask >> entry & 1) {
            origin = count;
        } else if (new_mask >> entry & 1) {
            list_add(&new_axes, entry - origin);
        } else {
            list_add(&entries, entry);
            list_add(&sliced_axes, entry - origin);
            if (single_mask >> entry & 1) list_add(&dropped_axes, entry - origin);
        }
    }
    Name x = operation->inputs[0];
    if (new_axes.count) x = NODE("Unsqueeze", x, list_constant(emitter, &new_axes));
    if (entries.count) x = slice_entries(emitter, operation, x, &entries, &sliced_axes, single_mask);
    return dropped_axes.count ? NODE("Squeeze", x, list_constant(emitter, &dropped_axes)) : x;
}

// ---- By indices ----

static Name translate_gather(Emitter *emitter, Operation *operation) {
    if (operation_integer(operation, "batch_dims", 0)) operation_refuse(operation, "with batch_dims");
    int64_t axis = operation->input_count == 3 ? operation_fixed_integer(operation, 2, "axis") : 0;
    return NODE_WITH("Gather", WITH(AN_INTEGER("axis", axis)), operation->inputs[0], operation->inputs[1]);
}

static Name translate_gather_coordinates(Emitter *emitter, Operation *operation) {
    return NODE("GatherND", operation->inputs[0], CAST(operation->inputs[1], ANL_INT64));
}

// A negative index chooses nothing, where ONNX's would count from the end.
static Name translate_one_hot(Emitter *emitter, Operation *operation) {
    Name indices = CAST(operation->inputs[0], ANL_INT64), depth = CAST(operation->inputs[1], ANL_INT64),
         front = INTEGERS(0);
    Name values =
        CONCAT(0, NODE("Unsqueeze", operation->inputs[3], front), NODE("Unsqueeze", operation->inputs[2], front));
    return NODE_WITH("OneHot", WITH(AN_INTEGER("axis", operation_integer(operation, "axis", -1))),
                     NODE("Where", NODE("Less", indices, INTEGER(0)), depth, indices), depth, values);
}

static Name translate_where(Emitter *emitter, Operation *operation) {
    return TRANSPOSE(NODE("NonZero", operation->inputs[0]), 1, 0);
}

static Name translate_top(Emitter *emitter, Operation *operation) {
    const Name *top = emitter_node(emitter, "TopK", 2, NULL, 0,
                                   LIST_OF(Name, operation->inputs[0], as_vector(emitter, operation->inputs[1])));
    Name *outputs = operation_outputs(operation, 2);
    outputs[1] = CAST(top[1], operation_dtype(operation, "index_type", ANL_INT32));
    return outputs[0] = top[0];
}

// ONNX's takes a batch and classes, and gives rows of (batch, class, box).
static Name translate_suppression(Emitter *emitter, Operation *operation) {
    const Name *inputs = operation->inputs;
    Name rows = NODE("NonMaxSuppression", NODE("Unsqueeze", inputs[0], INTEGERS(0)),
                     NODE("Unsqueeze", inputs[1], INTEGERS(0, 1)), as_vector(emitter, inputs[2]), inputs[3],
                     operation->input_count == 5 ? inputs[4] : "");
    return CAST(NODE_WITH("Gather", WITH(AN_INTEGER("axis", 1)), rows, INTEGER(2)), ANL_INT32);
}

const Translation indexing_translations[] = {
    {"Slice", 3, translate_slice},
    {"StridedSlice", 4, translate_strided_slice},
    {"Gather", 2, translate_gather},
    {"GatherV2", 3, translate_gather},
    {"GatherNd", 2, translate_gather_coordinates},
    {"OneHot", 4, translate_one_hot},
    {"Where", 1, translate_where},
    {"TopKV2", 2, translate_top},
    {"NonMaxSuppressionV2", 4, translate_suppression},
    {"NonMaxSuppressionV3", 5, translate_suppression},
    {0},
};
