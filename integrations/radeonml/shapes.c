// Operations along axes, whose letters go wherever the axes go.
#include "translation.h"

typedef struct AxisList {
    int64_t items[RML_TENSOR_MAX_RANK];
    size_t count;
} AxisList;

static AxisList read_axes(Translation *translation, const int32_t *axes, size_t count) {
    AxisList list = {0};
    if (count > RML_TENSOR_MAX_RANK)
        refuse(translation, "it lists %zu axes", count);
    else
        for (; list.count < count; list.count++) list.items[list.count] = axes[list.count];
    return list;
}

static bool lists_axis(Translation *translation, const AxisList *list, int axis, int rank) {
    for (size_t i = 0; i < list->count; i++)
        if (checked_axis(translation, (int)list->items[i], rank) == axis) return true;
    return false;
}

static void drop_axes(Translation *translation, rml_op input, const AxisList *list) {
    Axes before = axes_of(input), after = {0};
    for (int axis = 0, kept = 0; axis < input->rank; axis++)
        if (!lists_axis(translation, list, axis, input->rank)) after.letters[kept++] = before.letters[axis];
    if (input->rank != ANL_UNKNOWN) set_axes(translation, after.letters);
}

// A new first axis is the batch.
static void insert_axes(Translation *translation, rml_op input, const AxisList *list) {
    if (input->rank == ANL_UNKNOWN) return;
    Axes before = axes_of(input), after = {0};
    int rank = input->rank + (int)list->count;
    for (int axis = 0, old = 0; axis < rank; axis++) {
        bool is_new = lists_axis(translation, list, axis, rank) || old == input->rank;
        after.letters[axis] = !is_new ? before.letters[old++] : axis == 0 ? 'N' : '?';
    }
    set_axes(translation, after.letters);
}

// ONNX's indices are vectors of int64.
static Value take_indices(Translation *translation, rml_op indices) {
    return NODE("Reshape", emit_cast(translation, take(translation, indices)->name, ANL_INT64), INTEGERS(-1));
}

// ---- Other shapes for the same elements ----

Value translate_shape(Translation *translation) {
    rml_op input = take(translation, translation->source->shape.input);
    set_rank(translation, 1);
    translation->result.length = input->rank == ANL_UNKNOWN ? 0 : input->rank;
    return emit_cast(translation, NODE("Shape", input->name), ANL_INT32);
}

Value translate_reshape(Translation *translation) {
    const rml_op_reshape_params *given = &translation->source->reshape;
    int64_t rank = take(translation, given->shape)->length;
    if (rank > (int64_t)RML_TENSOR_MAX_RANK) return refuse(translation, "its shape has too many axes");
    if (follow(translation, given->input)->rank != rank || !rank) set_rank(translation, rank ? (int)rank : ANL_UNKNOWN);
    return NODE("Reshape", take(translation, given->input)->name, take_indices(translation, given->shape));
}

Value translate_flatten(Translation *translation) {
    set_axes(translation, "NC");
    return NODE("Flatten", take(translation, translation->source->flatten.input)->name);
}

Value translate_squeeze(Translation *translation) {
    const rml_op_squeeze_params *given = &translation->source->squeeze;
    rml_op input = take(translation, given->input);
    AxisList axes = read_axes(translation, given->axes, given->num_axes);
    if (axes.count == 0) return NODE("Squeeze", input->name);
    drop_axes(translation, input, &axes);
    return NODE("Squeeze", input->name, emit_integers(translation, axes.items, axes.count));
}

Value translate_unsqueeze(Translation *translation) {
    const rml_op_unsqueeze_params *given = &translation->source->unsqueeze;
    rml_op input = take(translation, given->input);
    AxisList axes = read_axes(translation, given->axes, given->num_axes);
    insert_axes(translation, input, &axes);
    return NODE("Unsqueeze", input->name, emit_integers(translation, axes.items, axes.count));
}

Value translate_transpose(Translation *translation) {
    const rml_op_transpose_params *given = &translation->source->transpose;
    rml_op input = take(translation, given->input);
    AxisList order = read_axes(translation, given->axes, given->num_axes);
    int rank = order.count ? (int)order.count : input->rank;
    if (input->rank != ANL_UNKNOWN && rank != input->rank) return refuse(translation, "it must list every axis");
    Axes before = axes_of(input), after = {0};
    for (int axis = 0; axis < rank; axis++) {
        order.items[axis] = order.count ? checked_axis(translation, (int)order.items[axis], rank) : rank - 1 - axis;
        after.letters[axis] = input->rank == ANL_UNKNOWN ? '?' : before.letters[order.items[axis]];
    }
    if (rank != ANL_UNKNOWN) set_axes(translation, after.letters);
    if (order.count == 0) return NODE("Transpose", input->name);
    return NODE_WITH("Transpose", WITH(list_attribute("perm", order.items, order.count)), input->name);
}

// ---- Joining, cutting and padding ----

// The parts take the first one's layout. To stack them, each gains an axis first.
static Value join_parts(Translation *translation, const rml_op *inputs, size_t count, int axis, bool stacks) {
    if (!inputs || count == 0) return refuse(translation, "it has no inputs");
    Value *parts = (Value *)allocate(translation, count, sizeof(Value));
    if (!parts) return "";
    rml_op first = follow(translation, inputs[0]);
    bool has_length = first->rank == (stacks ? 0 : 1);
    int64_t length = 0;
    for (size_t i = 0; i < count; i++) {
        rml_op input = take(translation, inputs[i]);
        parts[i] =
            stacks ? NODE("Unsqueeze", aligned(translation, input), INTEGERS(axis)) : aligned(translation, input);
        has_length &= stacks || input->length > 0;
        length += stacks ? 1 : input->length;
    }
    if (stacks) insert_axes(translation, first, &(AxisList){{axis}, 1});
    if (has_length) translation->result.length = length;
    return emit_node(translation, "Concat", WITH(AN_INTEGER("axis", axis)), parts, count);
}

Value translate_concat(Translation *translation) {
    const rml_op_concat_params *given = &translation->source->concat;
    rml_op axis = take(translation, given->axis);
    if (!axis->is_integer) return refuse(translation, "its axis must be one constant RML_DTYPE_INT32");
    return join_parts(translation, given->inputs, given->num_inputs, axis->integer, false);
}

Value translate_stack(Translation *translation) {
    const rml_op_stack_params *given = &translation->source->stack;
    return join_parts(translation, given->inputs, given->num_inputs, given->axis, true);
}

Value translate_slice(Translation *translation) {
    const rml_op_slice_params *given = &translation->source->slice;
    return NODE("Slice", follow(translation, given->input)->name, take_indices(translation, given->starts),
                take_indices(translation, given->ends), given->axes ? take_indices(translation, given->axes) : "",
                given->strides ? take_indices(translation, given->strides) : "");
}

Value translate_pad(Translation *translation) {
    static const char *const modes[] = {"constant", "constant", "edge", "reflect"};
    const rml_op_pad_params *given = &translation->source->pad;
    if ((unsigned)given->mode >= COUNT_OF(modes)) return refuse(translation, "%d is not a mode", (int)given->mode);
    if (given->num_dims > RML_TENSOR_MAX_RANK) return refuse(translation, "it lists %zu axes", given->num_dims);
    int64_t pads[2 * RML_TENSOR_MAX_RANK];
    for (size_t axis = 0; axis < given->num_dims; axis++) {
        pads[axis] = given->start_padding[axis];
        pads[given->num_dims + axis] = given->end_padding[axis];
    }
    Value x = follow(translation, given->input)->name;
    return NODE_WITH("Pad", WITH(A_STRING("mode", modes[given->mode])), x,
                     emit_integers(translation, pads, 2 * given->num_dims), emit_number(translation, given->value, x));
}

// ---- Reductions ----

static Value begin_reduction(Translation *translation, AxisList *axes, anl_attribute *keeps) {
    const rml_op_reduce_params *given = &translation->source->reduce;
    rml_op input = follow(translation, given->input);
    *axes = read_axes(translation, given->axes, given->num_axes);
    *keeps = AN_INTEGER("keepdims", given->keep_dims != RML_FALSE);
    if (!given->keep_dims && axes->count) drop_axes(translation, input, axes);
    if (!given->keep_dims && !axes->count) set_rank(translation, 0);
    return input->name;
}

Value translate_reduce(Translation *translation) {
    AxisList axes;
    anl_attribute keeps;
    Value x = begin_reduction(translation, &axes, &keeps);
    return NODE_WITH(translation->operator_name, WITH(keeps), x, emit_integers(translation, axes.items, axes.count));
}

Value translate_index_reduce(Translation *translation) {
    AxisList axes;
    anl_attribute keeps;
    Value x = begin_reduction(translation, &axes, &keeps);
    if (axes.count != 1) return refuse(translation, "it takes one axis");
    Value indices = NODE_WITH(translation->operator_name, WITH(keeps, AN_INTEGER("axis", axes.items[0])), x);
    return emit_cast(translation, indices, ANL_INT32);
}

Value translate_top_k(Translation *translation) {
    const rml_op_top_k_params *given = &translation->source->top_k;
    Value inputs[] = {follow(translation, given->input)->name, INTEGERS(given->k)};
    Value outputs[] = {new_name(translation), new_name(translation)};
    emit(translation, (anl_node){"TopK", NULL, 0, inputs, 2, outputs, 2, WITH(AN_INTEGER("axis", given->axis))});
    translation->result.second_output = emit_cast(translation, outputs[1], ANL_INT32);
    return outputs[0];
}
