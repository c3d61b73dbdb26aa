// The means of translating an operation: its inputs, its layout, and nodes with made-up names.
#include "translation.h"

#include <string.h>

enum { OPSET = 19 };

typedef struct Use {
    rml_op input;
    struct Use *next;
} Use;

Value refuse(Translation *translation, const char *format, ...) {
    char cause[256];
    va_list arguments;
    va_start(arguments, format);
    (void)vsnprintf(cause, sizeof cause, format, arguments);
    va_end(arguments);
    if (translation->status == RML_OK)
        translation->status = FAIL(RML_ERROR_BAD_PARAMETER, "operation \"%s\": %s", translation->result.name, cause);
    return "";
}

void *allocate(Translation *translation, size_t count, size_t size) {
    void *memory = scratch_allocate(&translation->graph->memory, count, size);
    if (!memory) translation->status = FAIL_OUT_OF_MEMORY();
    return memory;
}

rml_op take(Translation *translation, rml_op input) {
    static struct RmlOperation absent = {.name = "", .rank = ANL_UNKNOWN};
    if (!input || input->graph != translation->graph) {
        refuse(translation, input ? "an input is of another graph" : "an input is NULL");
        return &absent;
    }
    Use *use = allocate(translation, 1, sizeof *use);
    if (!use) return &absent;
    *use = (Use){input, translation->uses};
    translation->uses = use;
    return input;
}

rml_op follow(Translation *translation, rml_op input) {
    input = take(translation, input);
    translation->result.rank = input->rank;
    translation->result.layout = input->layout;
    return input;
}

// The operation's own name is given last, so after a failure nothing leads to the nodes that were added.
rml_status translate(rml_graph graph, const rml_op_desc *source, Translator *translator, const char *operator_name,
                     rml_op *operation) {
    Translation translation = {graph, source, operator_name, {.rank = ANL_UNKNOWN, .is_an_output = true}};
    Value name = translation.result.name =
        source->op_name && *source->op_name ? source->op_name : new_name(&translation);
    if (graph_find(graph, name)) refuse(&translation, "another has this name");
    Value value = translation.status == RML_OK ? translator(&translation) : name;
    if (value != name) emit(&translation, (anl_node){"Identity", NULL, 0, &value, 1, &name, 1});
    TRY(translation.status);
    if (!(*operation = graph_remember(graph, &translation.result))) return FAIL_OUT_OF_MEMORY();
    for (const Use *use = translation.uses; use; use = use->next) use->input->is_an_output = false;
    return RML_OK;
}

// ---- Layouts ----

Axes axes_of(rml_op operation) {
    Axes axes = {0};
    const char *named = layout_axes(operation->layout);
    for (int axis = 0; axis < operation->rank; axis++) axes.letters[axis] = named ? named[axis] : '?';
    return axes;
}

void set_rank(Translation *translation, int rank) {
    if (rank > (int)RML_TENSOR_MAX_RANK) {
        refuse(translation, "it would have %d axes", rank);
        rank = ANL_UNKNOWN;
    }
    translation->result.rank = rank;
    translation->result.layout = layout_for_rank(rank, translation->graph->channels_last);
}

void set_axes(Translation *translation, const char *letters) {
    set_rank(translation, (int)strlen(letters));
    if (layout_with_axes(letters)) translation->result.layout = layout_with_axes(letters);
}

int checked_axis(Translation *translation, int axis, int rank) {
    if (axis >= -rank && axis < rank) return axis < 0 ? axis + rank : axis;
    refuse(translation, "there is no axis %d among %d", axis, rank);
    return 0;
}

// The letters, and then those of `more` that are not among them, whose places it gives.
static size_t extend_axes(Axes *axes, const char *letters, const char *more, int64_t places[RML_TENSOR_MAX_RANK]) {
    size_t count = 0, rank = (size_t)snprintf(axes->letters, sizeof axes->letters, "%s", letters);
    for (; *more; more++) {
        if (strchr(letters, *more)) continue;
        axes->letters[rank] = *more;
        places[count++] = (int64_t)rank++;
    }
    return count;
}

Value rearrange(Translation *translation, Value x, const char *from, const char *to) {
    if (strcmp(from, to) == 0) return x;
    Axes before = {0}, after = {0};
    int64_t added[RML_TENSOR_MAX_RANK], dropped[RML_TENSOR_MAX_RANK], order[sizeof after.letters];
    size_t added_count = extend_axes(&before, from, to, added), dropped_count = extend_axes(&after, to, from, dropped);
    size_t rank = strlen(after.letters);
    for (size_t axis = 0; axis < rank; axis++)
        order[axis] = strchr(before.letters, after.letters[axis]) - before.letters;
    if (added_count) x = NODE("Unsqueeze", x, emit_integers(translation, added, added_count));
    x = NODE_WITH("Transpose", WITH(list_attribute("perm", order, rank)), x);
    return dropped_count ? NODE("Squeeze", x, emit_integers(translation, dropped, dropped_count)) : x;
}

Value aligned(Translation *translation, rml_op operand) {
    const char *from = layout_axes(operand->layout), *to = layout_axes(translation->result.layout);
    bool fits = from && to && *from && strspn(from, to) == strlen(from);
    return fits ? rearrange(translation, operand->name, from, to) : operand->name;
}

// ---- Nodes ----

Value new_name(Translation *translation) {
    Value name = scratch_format(&translation->graph->memory, "radeonml:%zu", translation->graph->name_count++);
    if (!name) translation->status = FAIL_OUT_OF_MEMORY();
    return name ? name : "";
}

void emit(Translation *translation, anl_node node) {
    node.name = translation->result.name;
    node.opset = OPSET;
    if (translation->status == RML_OK)
        translation->status = status_from(anl_graph_add_node(translation->graph->graph, &node));
}

Value emit_node(Translation *translation, const char *operator_name, const anl_attribute *attributes,
                size_t attribute_count, const Value *inputs, size_t input_count) {
    Value output = new_name(translation);
    emit(translation, (anl_node){operator_name, NULL, 0, inputs, input_count, &output, 1, attributes, attribute_count});
    return output;
}

Value emit_integers(Translation *translation, const int64_t *values, size_t count) {
    return emit_node(translation, "Constant", WITH(list_attribute("value_ints", values, count)), NULL, 0);
}

Value emit_number(Translation *translation, float value, Value like) {
    return NODE("CastLike", emit_node(translation, "Constant", WITH(A_REAL("value_float", value)), NULL, 0), like);
}

Value emit_cast(Translation *translation, Value x, anl_dtype dtype) {
    return NODE_WITH("Cast", WITH(AN_INTEGER("to", dtype)), x);
}
