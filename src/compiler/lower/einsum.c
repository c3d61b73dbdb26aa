// Einsum: the operands are contracted from left to right, each pair by one matrix product.
#include "compiler/lower/arrange.h"

#include <string.h>

// A label is a letter's place in LETTERS, or one of the axes that an ellipsis stands for, which come first and end
// at ANL_MAX_RANK. So ascending labels are the order of an implicit output.
static const char LETTERS[] = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz";
enum { LABEL_COUNT = ANL_MAX_RANK + sizeof LETTERS - 1 };

typedef uint64_t LabelSet;

typedef struct Labels {
    int count;
    int items[ANL_MAX_RANK];
} Labels;

typedef struct Term {
    const Tensor *tensor;
    Labels labels;
} Term;

static LabelSet label_bit(int label) {
    return (LabelSet)1 << label;
}

static LabelSet label_set(const Labels *labels) {
    LabelSet set = 0;
    for (int i = 0; i < labels->count; i++) set |= label_bit(labels->items[i]);
    return set;
}

// -1 if it is not there.
static int find_label(const Labels *labels, int label) {
    for (int i = 0; i < labels->count; i++)
        if (labels->items[i] == label) return i;
    return -1;
}

static void append_label(Compiler *compiler, Labels *labels, int label) {
    if (labels->count == ANL_MAX_RANK) refuse(compiler, "a term has over %d axes", ANL_MAX_RANK);
    labels->items[labels->count++] = label;
}

// Appends those of `source` that are in the set.
static void append_labels(Compiler *compiler, Labels *labels, const Labels *source, LabelSet set) {
    for (int i = 0; i < source->count; i++)
        if (set & label_bit(source->items[i])) append_label(compiler, labels, source->items[i]);
}

static int count_letters(const char *text, size_t length) {
    int count = 0;
    for (size_t i = 0; i < length && count <= ANL_MAX_RANK; i++) count += strchr(LETTERS, text[i]) != NULL;
    return count;
}

static Labels parse_term(Compiler *compiler, const char *text, size_t length, int ellipsis_rank) {
    Labels labels = {0};
    for (size_t i = 0; i < length; i++) {
        const char *letter = strchr(LETTERS, text[i]);
        if (letter) {
            append_label(compiler, &labels, ANL_MAX_RANK + (int)(letter - LETTERS));
        } else if (strncmp(text + i, "...", 3) == 0) {
            for (int left = ellipsis_rank; left > 0; left--) append_label(compiler, &labels, ANL_MAX_RANK - left);
            i += 2;
        } else if (text[i] != ' ') {
            reject(compiler, "the equation has a stray '%c'", text[i]);
        }
    }
    return labels;
}

// `text` is what follows the last input's term.
static Labels parse_output(Compiler *compiler, const char *text, const int *uses) {
    Labels labels = {0};
    for (int label = 0; label < ANL_MAX_RANK; label++)
        if (uses[label] > 0) append_label(compiler, &labels, label);
    if (*text == '\0') {
        for (int label = ANL_MAX_RANK; label < LABEL_COUNT; label++)
            if (uses[label] == 1) append_label(compiler, &labels, label);
        return labels;
    }
    if (strncmp(text, "->", 2) != 0) reject(compiler, "the equation must have one term for each input, then '->'");
    labels = parse_term(compiler, text + 2, strlen(text + 2), labels.count);
    for (int i = 0; i < labels.count; i++)
        if (uses[labels.items[i]] == 0 || find_label(&labels, labels.items[i]) != i)
            reject(compiler, "the output has a label twice, or one that no input has");
    return labels;
}

// Records the sizes, takes diagonals, and drops the axes of size 1, which is how they broadcast.
static Term simplify_term(Compiler *compiler, const Tensor *x, const Labels *labels, int64_t *sizes) {
    require_count(compiler, "labels of an input", labels->count, x->shape.rank);
    Labels kept = {0};
    for (int i = 0; i < labels->count; i++) {
        int label = labels->items[i], axis = kept.count, twin = find_label(&kept, label);
        int64_t size = x->shape.dims[axis];
        if (size == 1) {
            x = take(compiler, x, axis, 0);
            continue;
        }
        if (sizes[label] != 1) require_count(compiler, "elements along a label", size, sizes[label]);
        sizes[label] = size;
        if (twin < 0) {
            kept.items[kept.count++] = label;
            continue;
        }
        x = merge_axes(compiler, emit_move_axis(compiler, x, axis, twin + 1), twin, twin + 2);
        x = emit_slice(compiler, x, twin, 0, size, size + 1);
    }
    return (Term){x, kept};
}

static Term sum_unless(Compiler *compiler, Term term, LabelSet needed) {
    unsigned mask = 0;
    for (int i = 0; i < term.labels.count; i++)
        if (!(needed & label_bit(term.labels.items[i]))) mask |= 1u << i;
    Term sum = {drop_axes(compiler, reduce_over(compiler, COMBINE_SUM, term.tensor, mask), mask)};
    append_labels(compiler, &sum.labels, &term.labels, needed);
    return sum;
}

static const Tensor *in_order(Compiler *compiler, const Term *term, const Labels *order) {
    int axes[ANL_MAX_RANK], count = 0;
    for (int i = 0; i < order->count; i++) {
        int axis = find_label(&term->labels, order->items[i]);
        if (axis >= 0) axes[count++] = axis;
    }
    return emit_transpose(compiler, term->tensor, axes);
}

// As [batch..., rows, columns]. Labels that the model has too are in its order.
static const Tensor *as_matrices(Compiler *compiler, const Term *term, const Labels *model, LabelSet batch,
                                 LabelSet rows, LabelSet columns) {
    Labels order = {0};
    const LabelSet groups[] = {batch, rows, columns};
    int ends[3];
    for (int i = 0; i < 3; i++) {
        append_labels(compiler, &order, groups[i] & label_set(model) ? model : &term->labels, groups[i]);
        ends[i] = order.count;
    }
    const Tensor *x = merge_axes(compiler, in_order(compiler, term, &order), ends[1], ends[2]);
    return merge_axes(compiler, x, ends[0], ends[1]);
}

static anl_shape shape_of(const Labels *labels, const int64_t *sizes) {
    anl_shape shape = {labels->count};
    for (int i = 0; i < labels->count; i++) shape.dims[i] = sizes[labels->items[i]];
    return shape;
}

static Term contract(Compiler *compiler, Term a, Term b, LabelSet needed, const int64_t *sizes) {
    a = sum_unless(compiler, a, needed | label_set(&b.labels));
    b = sum_unless(compiler, b, needed | label_set(&a.labels));
    LabelSet shared = label_set(&a.labels) & label_set(&b.labels), batch = shared & needed, summed = shared & ~needed;
    LabelSet rows = label_set(&a.labels) & ~shared, columns = label_set(&b.labels) & ~shared;
    const Tensor *left = as_matrices(compiler, &a, &a.labels, batch, rows, summed);
    const Tensor *right = as_matrices(compiler, &b, &a.labels, batch, summed, columns);
    Term product = {summed ? emit_matmul(compiler, left, right) : multiply(compiler, left, right)};
    append_labels(compiler, &product.labels, &a.labels, batch);
    append_labels(compiler, &product.labels, &a.labels, rows);
    append_labels(compiler, &product.labels, &b.labels, columns);
    product.tensor = emit_reshape(compiler, product.tensor, shape_of(&product.labels, sizes));
    return product;
}

void lower_einsum(const Call *call) {
    Compiler *compiler = call->compiler;
    require_all_inputs(call);
    require_attribute(call, "equation");
    const char *text = attribute_of_type(call, "equation", ANL_ATTRIBUTE_STRING)->string;
    int count = checked_rounds(compiler, "inputs", call->node->input_count), uses[LABEL_COUNT] = {0};
    int64_t sizes[LABEL_COUNT];
    for (int label = 0; label < LABEL_COUNT; label++) sizes[label] = 1;
    Term *terms = scratch(compiler, count, sizeof *terms);
    for (int i = 0; i < count; i++) {
        if (i > 0 && *text++ != ',') reject(compiler, "the equation has fewer terms than there are inputs");
        size_t length = strcspn(text, ",-");
        Labels labels = parse_term(compiler, text, length, call->inputs[i]->shape.rank - count_letters(text, length));
        for (int axis = 0; axis < labels.count; axis++) uses[labels.items[axis]]++;
        terms[i] = simplify_term(compiler, call->inputs[i], &labels, sizes);
        text += length;
    }
    Labels output = parse_output(compiler, text, uses);

    Term result = terms[0];
    for (int i = 1; i < count; i++) {
        LabelSet needed = label_set(&output);
        for (int later = i + 1; later < count; later++) needed |= label_set(&terms[later].labels);
        result = contract(compiler, result, terms[i], needed, sizes);
    }
    result = sum_unless(compiler, result, label_set(&output));
    call->outputs[0] = emit_reshape(compiler, in_order(compiler, &result, &output), shape_of(&output, sizes));
}
