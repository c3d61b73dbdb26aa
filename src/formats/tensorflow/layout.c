// Translates TensorFlow's operations that ask for shapes, make tensors, and move elements without choosing them.
#include "formats/tensorflow/operation.h"

static Name translate_identities(Emitter *emitter, Operation *operation) {
    (void)emitter;
    operation->outputs = operation->inputs;
    operation->output_count = operation->input_count;
    return operation->inputs[0];
}

// Shape, Size and their forms for several tensors.
static Name translate_measure(Emitter *emitter, Operation *operation) {
    anl_dtype dtype = operation_dtype(operation, "out_type", ANL_INT32);
    Name *outputs = operation_outputs(operation, operation->input_count);
    for (int i = 0; i < operation->input_count; i++)
        outputs[i] = CAST(NODE(operation->translation->counterpart, operation->inputs[i]), dtype);
    return outputs[0];
}

static Name translate_rank(Emitter *emitter, Operation *operation) {
    return CAST(rank_of(emitter, operation->inputs[0]), ANL_INT32);
}

static Name translate_range(Emitter *emitter, Operation *operation) {
    return *emitter_node(emitter, "Range", 1, WITH(AN_INTEGER("tensorflow_rounding", 1)), operation->inputs, 3);
}

static Name translate_fill(Emitter *emitter, Operation *operation) {
    return NODE("Expand", operation->inputs[1], as_vector(emitter, operation->inputs[0]));
}

static Name translate_fill_like(Emitter *emitter, Operation *operation) {
    Name x = operation->inputs[0];
    return NODE("Expand", LIKE(x, operation_is(operation, "OnesLike")), NODE("Shape", x));
}

// ONNX takes the second input as a vector of int64.
static Name translate_with_vector(Emitter *emitter, Operation *operation) {
    return NODE(operation->translation->counterpart, operation->inputs[0], as_vector(emitter, operation->inputs[1]));
}

static Name translate_reshape(Emitter *emitter, Operation *operation) {
    return NODE_WITH("Reshape", WITH(AN_INTEGER("allowzero", 1)), operation->inputs[0],
                     as_vector(emitter, operation->inputs[1]));
}

static Name translate_squeeze(Emitter *emitter, Operation *operation) {
    Integers axes = operation_list(operation, "squeeze_dims");
    return NODE("Squeeze", operation->inputs[0], axes.count ? emitter_integers(emitter, axes.values, axes.count) : "");
}

// The axis is Concat's first input and ConcatV2's last.
static Name translate_concatenate(Emitter *emitter, Operation *operation) {
    bool axis_first = operation_is(operation, "Concat");
    int count = operation->input_count - 1;
    int64_t axis = operation_fixed_integer(operation, axis_first ? 0 : count, "axis");
    return *emitter_node(emitter, "Concat", 1, WITH(AN_INTEGER("axis", axis)), operation->inputs + axis_first,
                         (size_t)count);
}

static Name translate_pack(Emitter *emitter, Operation *operation) {
    int64_t axis = operation_integer(operation, "axis", 0);
    size_t count = (size_t)operation->input_count;
    Name *parts = (Name *)reader_allocate(emitter->reader, count, sizeof(Name)), axes = INTEGERS(axis);
    for (size_t i = 0; i < count; i++) parts[i] = NODE("Unsqueeze", operation->inputs[i], axes);
    return *emitter_node(emitter, "Concat", 1, WITH(AN_INTEGER("axis", axis)), parts, count);
}

// `count_key` is the attribute with the number of parts. With no `sizes` the parts are equal.
static Name *split(Emitter *emitter, Operation *operation, Name x, int64_t axis, const char *count_key, Name sizes) {
    int64_t count = operation_integer(operation, count_key, 0);
    Name *outputs = operation_outputs(operation, count);
    if (!sizes)
        sizes = NODE("Expand", NODE("Div", NODE("Gather", NODE("Shape", x), INTEGER(axis)), INTEGER(count)),
                     INTEGERS(count));
    const Name *parts =
        emitter_node(emitter, "Split", (size_t)count, WITH(AN_INTEGER("axis", axis)), LIST_OF(Name, x, sizes));
    return (Name *)memcpy((void *)outputs, (const void *)parts, (size_t)count * sizeof(Name));
}

static Name translate_split(Emitter *emitter, Operation *operation) {
    return *split(emitter, operation, operation->inputs[1], operation_fixed_integer(operation, 0, "axis"), "num_split",
                  NULL);
}

// One size may be -1, for what the others leave.
static Name translate_split_by_sizes(Emitter *emitter, Operation *operation) {
    int64_t axis = operation_fixed_integer(operation, 2, "axis");
    Name x = operation->inputs[0], sizes = as_vector(emitter, operation->inputs[1]), zero = INTEGER(0);
    Name rest =
        NODE("Sub", NODE("Gather", NODE("Shape", x), INTEGER(axis)), NODE("ReduceSum", NODE("Max", sizes, zero)));
    return *split(emitter, operation, x, axis, "num_split", NODE("Where", NODE("Less", sizes, zero), rest, sizes));
}

static Name translate_unpack(Emitter *emitter, Operation *operation) {
    int64_t axis = operation_integer(operation, "axis", 0);
    Name *outputs = split(emitter, operation, operation->inputs[0], axis, "num", NULL), axes = INTEGERS(axis);
    for (int i = 0; i < operation->output_count; i++) outputs[i] = NODE("Squeeze", outputs[i], axes);
    return outputs[0];
}

static Name translate_reverse(Emitter *emitter, Operation *operation) {
    Name axes = as_vector(emitter, operation->inputs[1]), count = NODE("Shape", axes);
    Name backwards = NODE("Expand", INTEGER(-1), count);
    return NODE("Slice", operation->inputs[0], backwards, NODE("Expand", INTEGER(INT64_MIN), count), axes, backwards);
}

static Name translate_pad(Emitter *emitter, Operation *operation) {
    Name value = operation->input_count == 3 ? operation->inputs[2] : "";
    return NODE("Pad", operation->inputs[0], as_pads(emitter, operation->inputs[1]), value);
}

// ONNX has no mirror that repeats the edge, so that one is made of reversed slices.
static Name translate_mirror_pad(Emitter *emitter, Operation *operation) {
    Name x = operation->inputs[0];
    if (strcmp(operation_string(operation, "mode", ""), "REFLECT") == 0)
        return NODE_WITH("Pad", WITH(A_STRING("mode", "reflect")), x, as_pads(emitter, operation->inputs[1]));
    Integers paddings = operation_fixed_integers(operation, 1, "paddings");
    if (paddings.count > 2 * ANL_MAX_RANK) DAMAGED(emitter->reader, "it has more paddings than a tensor has axes");
    for (int64_t axis = 0; axis < (int64_t)paddings.count / 2; axis++) {
        int64_t before = paddings.values[2 * axis], after = paddings.values[2 * axis + 1];
        if (before < 0 || after < 0) DAMAGED(emitter->reader, "a padding is negative");
        if (!before && !after) continue;
        Name axes = INTEGERS(axis), backwards = INTEGERS(-1);
        Name tail = NODE("Slice", x, backwards, INTEGERS(-1 - after), axes, backwards);
        x = before ? CONCAT(axis, NODE("Slice", x, INTEGERS(before - 1), INTEGERS(INT64_MIN), axes, backwards), x, tail)
                   : CONCAT(axis, x, tail);
    }
    return x;
}

// ---- Blocks of space moved into the batch and back, as older graphs write a dilated convolution ----

enum { BLOCK_RANK_LIMIT = (ANL_MAX_RANK - 2) / 2 };

typedef struct Blocks {
    int rank;
    Name sizes, axes;
    // The order that takes [batch, tiles, size, tiles, size, rest] to [size, size, batch, tiles, tiles, rest], and
    // back.
    int64_t gathering[ANL_MAX_RANK], interleaving[ANL_MAX_RANK];
} Blocks;

static Blocks read_blocks(Emitter *emitter, Operation *operation) {
    Integers sizes = operation_fixed_integers(operation, 1, "block shape");
    if (sizes.count < 1 || sizes.count > BLOCK_RANK_LIMIT) operation_refuse(operation, "over %zu axes", sizes.count);
    int rank = (int)sizes.count;
    Blocks blocks = {rank, emitter_integers(emitter, sizes.values, sizes.count),
                     emitter_integers(emitter, (int64_t[]){1, 2, 3}, sizes.count)};
    for (int i = 0; i < rank; i++) {
        if (sizes.values[i] < 1) DAMAGED(emitter->reader, "a block size is not positive");
        blocks.gathering[i] = 2 + 2 * i;
        blocks.gathering[rank + 1 + i] = 1 + 2 * i;
    }
    blocks.gathering[2 * rank + 1] = 2 * rank + 1;
    for (int axis = 0; axis < 2 * rank + 2; axis++) blocks.interleaving[blocks.gathering[axis]] = axis;
    return blocks;
}

static Name with_spatial_sizes(Emitter *emitter, Name x, Name sizes, Name original, int block_rank) {
    return NODE("Reshape", x,
                CONCAT(0, INTEGERS(-1), sizes, sizes_of(emitter, original, block_rank + 1, ANL_MAX_RANK)));
}

static Name translate_space_to_batch(Emitter *emitter, Operation *operation) {
    Blocks blocks = read_blocks(emitter, operation);
    Name x = NODE("Pad", operation->inputs[0], as_pads(emitter, operation->inputs[2]), "", blocks.axes);
    Name tiles = NODE("Div", sizes_of(emitter, x, 1, blocks.rank + 1), blocks.sizes), column = INTEGERS(1);
    Name pairs =
        as_vector(emitter, CONCAT(1, NODE("Unsqueeze", tiles, column), NODE("Unsqueeze", blocks.sizes, column)));
    Name divided = NODE("Reshape", x, CONCAT(0, INTEGERS(0), pairs, INTEGERS(-1)));
    Name gathered = transposed(emitter, divided, blocks.gathering, 2 * (size_t)blocks.rank + 2);
    return with_spatial_sizes(emitter, gathered, tiles, x, blocks.rank);
}

static Name translate_batch_to_space(Emitter *emitter, Operation *operation) {
    Name dilated = translate_dilated_convolution(emitter, operation);
    if (dilated) return dilated;
    Blocks blocks = read_blocks(emitter, operation);
    Name x = operation->inputs[0], tiles = sizes_of(emitter, x, 1, blocks.rank + 1);
    Name batch = NODE("Div", sizes_of(emitter, x, 0, 1), NODE("ReduceProd", blocks.sizes));
    Name divided = NODE("Reshape", x, CONCAT(0, blocks.sizes, batch, tiles, INTEGERS(-1)));
    Name interleaved = transposed(emitter, divided, blocks.interleaving, 2 * (size_t)blocks.rank + 2);
    Name whole = with_spatial_sizes(emitter, interleaved, NODE("Mul", tiles, blocks.sizes), x, blocks.rank);
    return NODE("Pad", whole, NODE("Neg", as_pads(emitter, operation->inputs[2])), "", blocks.axes);
}

const Translation layout_translations[] = {
    {"Identity", 1, translate_identities},
    {"IdentityN", ANY_INPUTS, translate_identities},
    {"CheckNumerics", 1, translate_identities},
    {"EnsureShape", 1, translate_identities},
    {"PlaceholderWithDefault", 1, translate_identities},
    {"PreventGradient", 1, translate_identities},
    {"Snapshot", 1, translate_identities},
    {"StopGradient", 1, translate_identities},
    {"Shape", 1, translate_measure, "Shape"},
    {"ShapeN", ANY_INPUTS, translate_measure, "Shape"},
    {"Size", 1, translate_measure, "Size"},
    {"Rank", 1, translate_rank},
    {"Range", 3, translate_range},
    {"Fill", 2, translate_fill},
    {"OnesLike", 1, translate_fill_like},
    {"ZerosLike", 1, translate_fill_like},
    {"BroadcastTo", 2, translate_with_vector, "Expand"},
    {"ExpandDims", 2, translate_with_vector, "Unsqueeze"},
    {"Tile", 2, translate_with_vector, "Tile"},
    {"Transpose", 2, translate_with_vector, "Transpose"},
    {"Reshape", 2, translate_reshape},
    {"Squeeze", 1, translate_squeeze},
    {"Concat", ANY_INPUTS, translate_concatenate},
    {"ConcatV2", ANY_INPUTS, translate_concatenate},
    {"Pack", ANY_INPUTS, translate_pack},
    {"Unpack", 1, translate_unpack},
    {"Split", 2, translate_split},
    {"SplitV", 3, translate_split_by_sizes},
    {"ReverseV2", 2, translate_reverse},
    {"Pad", 2, translate_pad},
    {"PadV2", 3, translate_pad},
    {"MirrorPad", 2, translate_mirror_pad},
    {"SpaceToBatchND", 3, translate_space_to_batch},
    {"BatchToSpaceND", 3, translate_batch_to_space},
    {0},
};
