// A node's attributes and inputs, read with their types and ranges checked.
#include "compiler/lower/arguments.h"

#include <inttypes.h>
#include <string.h>

enum { LIST_LIMIT = 1 << 24, TABLE_LIMIT = 1 << 26, ROUND_LIMIT = 4096 };

const anl_attribute *attribute_of_type(const Call *call, const char *name, anl_attribute_type type) {
    static const char *const type_names[] = {
        [ANL_ATTRIBUTE_INT] = "an integer",          [ANL_ATTRIBUTE_FLOAT] = "a float",
        [ANL_ATTRIBUTE_STRING] = "a string",         [ANL_ATTRIBUTE_INTS] = "a list of integers",
        [ANL_ATTRIBUTE_FLOATS] = "a list of floats", [ANL_ATTRIBUTE_STRINGS] = "a list of strings",
        [ANL_ATTRIBUTE_TENSOR] = "a tensor",         [ANL_ATTRIBUTE_GRAPH] = "a graph",
    };
    const anl_attribute *attribute = node_attribute(call->node, name);
    if (attribute && attribute->type != type)
        reject(call->compiler, "attribute \"%s\" must be %s", name, type_names[type]);
    return attribute;
}

void require_attribute(const Call *call, const char *name) {
    if (!has_attribute(call, name)) reject(call->compiler, "attribute \"%s\" is missing", name);
}

int64_t attribute_integer(const Call *call, const char *name, int64_t fallback) {
    const anl_attribute *attribute = attribute_of_type(call, name, ANL_ATTRIBUTE_INT);
    return attribute ? attribute->integer : fallback;
}

int64_t attribute_size(const Call *call, const char *name, int64_t fallback) {
    if (fallback == 0) require_attribute(call, name);
    return checked_range(call->compiler, name, attribute_integer(call, name, fallback), 1, INT32_MAX);
}

bool attribute_flag(const Call *call, const char *name, bool fallback) {
    return attribute_integer(call, name, fallback) != 0;
}

int attribute_axis(const Call *call, const char *name, int64_t fallback, int rank) {
    return checked_axis(call->compiler, attribute_integer(call, name, fallback), rank);
}

double attribute_real(const Call *call, const char *name, double fallback) {
    const anl_attribute *attribute = attribute_of_type(call, name, ANL_ATTRIBUTE_FLOAT);
    return attribute ? attribute->real : fallback;
}

anl_dtype attribute_dtype(const Call *call, const char *name, anl_dtype fallback) {
    static const char *const unsupported[] = {
        [8] = "string",          [14] = "complex64",  [15] = "complex128",     [17] = "float8e4m3fn",
        [18] = "float8e4m3fnuz", [19] = "float8e5m2", [20] = "float8e5m2fnuz", [21] = "uint4",
        [22] = "int4",           [23] = "float4e2m1", [24] = "float8e8m0",     [25] = "uint2",
        [26] = "int2",
    };
    int64_t number = attribute_integer(call, name, 0);
    if (number == 0 && fallback != ANL_DTYPE_NONE) return fallback;
    require_attribute(call, name);
    checked_range(call->compiler, name, number, 1, COUNT_OF(unsupported) - 1);
    if (unsupported[number]) refuse(call->compiler, "element type %s is not supported", unsupported[number]);
    return (anl_dtype)number;
}

static int list_length(Compiler *compiler, uint64_t count) {
    if (count > LIST_LIMIT) refuse(compiler, "a list of %" PRIu64 " numbers is too long", count);
    return (int)count;
}

Integers attribute_integers(const Call *call, const char *name) {
    const anl_attribute *attribute = attribute_of_type(call, name, ANL_ATTRIBUTE_INTS);
    if (!attribute) return (Integers){0};
    return (Integers){list_length(call->compiler, attribute->count), attribute->integers};
}

Reals attribute_reals(const Call *call, const char *name) {
    const anl_attribute *attribute = attribute_of_type(call, name, ANL_ATTRIBUTE_FLOATS);
    if (!attribute) return (Reals){0};
    int count = list_length(call->compiler, attribute->count);
    double *items = scratch(call->compiler, count, sizeof *items);
    for (int i = 0; i < count; i++) items[i] = attribute->reals[i];
    return (Reals){count, items};
}

int attribute_choice(const Call *call, const char *name, const char *choices) {
    const anl_attribute *attribute = attribute_of_type(call, name, ANL_ATTRIBUTE_STRING);
    if (!attribute) return 0;
    const char *choice = choices;
    for (int position = 0; *choice; position++) {
        size_t length = strcspn(choice, "|");
        if (strlen(attribute->string) == length && memcmp(attribute->string, choice, length) == 0) return position;
        choice += length + (choice[length] == '|');
    }
    reject(call->compiler, "attribute \"%s\" is \"%s\" and must be one of %s", name, attribute->string, choices);
}

const Tensor *required_input(const Call *call, int index) {
    const Tensor *input = optional_input(call, index);
    if (!input) reject(call->compiler, "input %d is missing", index);
    return input;
}

const Tensor *input_of_rank(const Call *call, int index, int lowest, int highest) {
    const Tensor *input = required_input(call, index);
    int rank = input->shape.rank;
    if (rank >= lowest && rank <= highest) return input;
    const char *bound = lowest == highest ? "" : rank < lowest ? " or more" : " or less";
    reject(call->compiler, "input %d has shape %s and must have rank %d%s", index, shape_text(&input->shape).text,
           rank < lowest ? lowest : highest, bound);
}

const Tensor *optional_input_of_shape(const Call *call, int index, anl_shape shape) {
    const Tensor *input = optional_input(call, index);
    if (input && !shape_equal(&input->shape, &shape))
        reject(call->compiler, "input %d has shape %s and must have shape %s", index, shape_text(&input->shape).text,
               shape_text(&shape).text);
    return input;
}

void require_all_inputs(const Call *call) {
    for (int i = 0; i < call->node->input_count; i++) required_input(call, i);
}

void require_float(Compiler *compiler, const Tensor *tensor) {
    if (!dtype_is_float(tensor->dtype)) reject(compiler, "needs floats, not %s", anl_dtype_name(tensor->dtype));
}

void require_integer(Compiler *compiler, const Tensor *tensor) {
    if (dtype_is_float(tensor->dtype)) reject(compiler, "needs integers, not %s", anl_dtype_name(tensor->dtype));
}

void set_optional_output(const Call *call, int index, const Tensor *tensor) {
    if (wants_output(call, index)) call->outputs[index] = tensor;
}

static const Tensor *single_input(const Call *call, int index) {
    const Tensor *input = optional_input(call, index);
    if (input && shape_count(&input->shape) != 1)
        reject(call->compiler, "input %d has shape %s and must be one number", index, shape_text(&input->shape).text);
    return input;
}

int64_t input_integer(const Call *call, int index, int64_t fallback) {
    const Tensor *input = single_input(call, index);
    return input ? known_integers(call->compiler, input)[0] : fallback;
}

double input_real(const Call *call, int index, double fallback) {
    const Tensor *input = single_input(call, index);
    return input ? known_reals(call->compiler, input)[0] : fallback;
}

static int input_length(const Call *call, int index) {
    if (!optional_input(call, index)) return 0;
    return list_length(call->compiler, shape_count(&input_of_rank(call, index, 0, 1)->shape));
}

Integers input_integers(const Call *call, int index) {
    int count = input_length(call, index);
    if (count == 0) return (Integers){0};
    require_integer(call->compiler, call->inputs[index]);
    return (Integers){count, known_integers(call->compiler, call->inputs[index])};
}

Reals input_reals(const Call *call, int index) {
    int count = input_length(call, index);
    return (Reals){count, count > 0 ? known_reals(call->compiler, call->inputs[index]) : NULL};
}

Integers input_or_attribute_integers(const Call *call, int index, const char *name) {
    return optional_input(call, index) ? input_integers(call, index) : attribute_integers(call, name);
}

Axes checked_axes(Compiler *compiler, Integers axes, int rank) {
    Axes checked = {0};
    for (int i = 0; i < axes.count; i++) {
        int axis = checked_axis(compiler, axes.items[i], rank);
        if (checked.mask >> axis & 1) reject(compiler, "axis %d is listed twice", axis);
        checked.mask |= 1u << axis;
        checked.items[checked.count++] = axis;
    }
    return checked;
}

Axes checked_axes_or_all(Compiler *compiler, Integers axes, int rank) {
    static const int64_t all[ANL_MAX_RANK] = {0, 1, 2, 3, 4, 5, 6, 7};
    return checked_axes(compiler, axes.count > 0 ? axes : (Integers){rank, all}, rank);
}

anl_shape checked_shape(Compiler *compiler, Integers dims) {
    if (dims.count > ANL_MAX_RANK) refuse(compiler, "rank %d is over the limit of %d", dims.count, ANL_MAX_RANK);
    anl_shape shape = {dims.count};
    for (int axis = 0; axis < dims.count; axis++)
        shape.dims[axis] = checked_range(compiler, "a dimension", dims.items[axis], 0, ELEMENT_LIMIT);
    if (!shape_is_valid(&shape)) reject(compiler, "shape %s is too large", shape_text(&shape).text);
    return shape;
}

int64_t checked_range(Compiler *compiler, const char *what, int64_t value, int64_t lowest, int64_t highest) {
    if (value < lowest || value > highest)
        reject(compiler, "%s is %" PRId64 " and must be from %" PRId64 " to %" PRId64, what, value, lowest, highest);
    return value;
}

int64_t checked_product(Compiler *compiler, int64_t a, int64_t b) {
    int64_t product;
    if (a < 0 || b < 0 || !checked_multiply(a, b, &product) || product > ELEMENT_LIMIT)
        reject(compiler, "%" PRId64 " by %" PRId64 " is not a possible size", a, b);
    return product;
}

void require_count(Compiler *compiler, const char *what, int64_t count, int64_t expected) {
    if (count != expected) reject(compiler, "%s: %" PRId64 " given, %" PRId64 " needed", what, count, expected);
}

int checked_rounds(Compiler *compiler, const char *what, int64_t rounds) {
    if (rounds > ROUND_LIMIT) refuse(compiler, "%" PRId64 " %s are over the limit of %d", rounds, what, ROUND_LIMIT);
    return (int)rounds;
}

void *host_table(Compiler *compiler, int64_t count, size_t size) {
    if (count > TABLE_LIMIT)
        refuse(compiler, "a table of %" PRId64 " entries is over the limit of %d", count, TABLE_LIMIT);
    return scratch(compiler, count, size);
}
