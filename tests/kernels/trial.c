// Lays a trial's tensors out in poisoned buffers, and fills them.
#include "kernels/trial.h"

#include <stdlib.h>
#include <string.h>

void trial_begin(Trial *trial, const TrialOptions *options, const char *family, uint64_t seed) {
    *trial = (Trial){.options = *options, .seed = seed, .step = {.nodes = family}};
    trial->random.state = digest_extend(digest_of(family, strlen(family)), &seed, sizeof seed).low;
    trial->tidy = random_chance(&trial->random, 65);
    trial->exact_fit = trial->tidy && random_chance(&trial->random, 50);
    // A maximum may swallow a NaN, so the other poison is a large number.
    trial->nan_poison = random_chance(&trial->random, 70);
}

void trial_end(Trial *trial) {
    region_free(&trial->region);
}

void *trial_allocate(Trial *trial, int64_t count, size_t size) {
    void *memory = region_allocate(&trial->region, (size_t)count, size);
    if (!memory) abort();
    return memory;
}

// Innermost first.
static void order_axes(Trial *trial, const Placement *placement, bool wild, int *order) {
    int rank = placement->shape.rank, count = 0;
    for (unsigned outer = 0; outer < 2; outer++)
        for (int axis = rank - 1; axis >= 0; axis--)
            if ((placement->outer >> axis & 1) == outer) order[count++] = axis;
    if (!wild || !random_chance(&trial->random, 40)) return;
    for (int i = count - 1; i > 0; i--) {
        int other = (int)random_between(&trial->random, 0, i), axis = order[i];
        order[i] = order[other];
        order[other] = axis;
    }
}

// Makes the view a slice of a bigger array, and gives that array's size.
static int64_t lay_out(Trial *trial, const Placement *placement, View *view) {
    Random *random = &trial->random;
    bool loose = !placement->dense && !trial->exact_fit;
    bool wild = loose && !trial->tidy && random_chance(random, 70);
    int order[ANL_MAX_RANK] = {0};
    order_axes(trial, placement, wild, order);
    int64_t unit = placement->blocked ? CHANNEL_BLOCK : 1, stride = unit;
    // Axes of size 1 may have been dropped from inside.
    if (wild && random_chance(random, view->shape.rank == 1 ? 70 : 10)) stride *= 3;
    for (int i = 0, gaps = 0; i < view->shape.rank; i++) {
        int axis = order[i];
        if (placement->broadcast >> axis & 1 && axis != view->blocked_axis) continue;
        int64_t size = divide_up(view->shape.dims[axis], axis == view->blocked_axis ? CHANNEL_BLOCK : 1);
        bool sliced = gaps < 2 && (wild ? random_chance(random, 35) : loose && axis == 1 && random_chance(random, 60));
        int64_t before = sliced ? random_between(random, 0, 2) : 0, after = sliced ? random_between(random, 0, 2) : 0;
        int64_t step = sliced && wild && random_chance(random, 40) ? 2 : 1;
        bool reversed = wild && random_chance(random, 15);
        gaps += sliced;
        view->strides[axis] = (reversed ? -step : step) * stride;
        view->offset += (before + (reversed ? (size - 1) * step : 0)) * stride;
        stride *= before + (size - 1) * step + 1 + after;
    }
    if (trial->exact_fit) return stride;
    int64_t margin = trial->tidy ? CHANNEL_BLOCK * random_between(random, 0, 4) : unit * random_between(random, 0, 9);
    view->offset += margin;
    return margin + stride + unit * random_between(random, 0, 9);
}

static int64_t *list_offsets(Trial *trial, const View *view) {
    int64_t *offsets = trial_allocate(trial, shape_count(&view->shape), sizeof(int64_t)), count = 1;
    offsets[0] = view->offset;
    for (int axis = view->shape.rank - 1; axis >= 0; axis--) {
        for (int64_t index = 1; index < view->shape.dims[axis]; index++)
            for (int64_t i = 0; i < count; i++)
                offsets[index * count + i] = offsets[i] + view_axis_offset(view, axis, index);
        count *= view->shape.dims[axis];
    }
    return offsets;
}

int64_t *trial_padding_offsets(Trial *trial, const Tensor *tensor, int64_t *count) {
    View lanes = tensor->view;
    int axis = lanes.blocked_axis;
    *count = 0;
    if (axis == NOT_BLOCKED || lanes.shape.dims[axis] % CHANNEL_BLOCK == 0) return NULL;
    lanes.offset += view_axis_offset(&lanes, axis, lanes.shape.dims[axis]);
    lanes.shape.dims[axis] = CHANNEL_BLOCK - lanes.shape.dims[axis] % CHANNEL_BLOCK;
    *count = shape_count(&lanes.shape);
    return list_offsets(trial, &lanes);
}

static BufferKind choose_kind(Trial *trial, Residence residence, bool written) {
    int64_t draw = random_between(&trial->random, written ? 1 : 0, 9);
    if (residence == RESIDE_CONSTANT || (residence == RESIDE_ANYWHERE && draw == 0)) return BUFFER_CONSTANT;
    return !trial->options.bound_only && (residence == RESIDE_WORKING || draw > 3) ? BUFFER_WORKING : BUFFER_BOUND;
}

static Tensor *add_tensor(Trial *trial, const Placement *placement, View *view, bool written) {
    *view = (View){.buffer = trial->tensor_count,
                   .blocked_axis = placement->blocked ? placement->blocked_axis : NOT_BLOCKED,
                   .shape = placement->shape};
    Tensor *tensor = &trial->tensors[trial->tensor_count++];
    tensor->buffer_count = lay_out(trial, placement, view);
    tensor->view = *view;
    tensor->kind = choose_kind(trial, placement->residence, written);
    tensor->dtype = placement->dtype;
    tensor->count = shape_count(&view->shape);
    tensor->offsets = list_offsets(trial, view);

    size_t size = anl_dtype_size(tensor->dtype);
    uint8_t *bytes = tensor->data = trial_allocate(trial, tensor->buffer_count, size);
    memset(bytes, trial->nan_poison ? 0xff : 0x7b, tensor_bytes(tensor));
    int64_t padding_count = 0;
    const int64_t *padding = written ? NULL : trial_padding_offsets(trial, tensor, &padding_count);
    for (int64_t i = 0; i < padding_count; i++) memset(bytes + (size_t)padding[i] * size, 0, size);
    return tensor;
}

Tensor *trial_add_input(Trial *trial, Placement placement) {
    return add_tensor(trial, &placement, &trial->step.inputs[trial->step.input_count++], false);
}

Tensor *trial_add_operand(Trial *trial, Placement placement) {
    return add_tensor(trial, &placement, &trial->step.operands[trial->step.operand_count++], false);
}

Tensor *trial_add_output(Trial *trial, Placement placement) {
    return add_tensor(trial, &placement, &trial->step.output, true);
}

void trial_chain(Trial *trial, Primitive next) {
    Step *link = &trial->links[trial->link_count++];
    *link = trial->step;
    link->chained = true;
    trial->tensors[link->output.buffer].kind = BUFFER_CHAINED;
    trial->step = (Step){next, .input_count = 1, .inputs = {link->output}, .nodes = link->nodes,
                         .half_arithmetic = link->half_arithmetic && next == PRIMITIVE_CONVOLVE};
}

void fill_uniform(Trial *trial, Tensor *tensor, double low, double high) {
    bool half = trial->step.half_arithmetic || tensor->dtype == ANL_FLOAT16;
    for (int64_t i = 0; i < tensor->count; i++) {
        double value = random_real(&trial->random, low, high);
        // A GPU may flush subnormal halves.
        if (half) value = fabs(value) < 0x1p-14 ? 0 : half_to_float(half_from_float((float)value));
        tensor_set_real(tensor, i, value);
    }
}

void fill_whole(Trial *trial, Tensor *tensor, int64_t low, int64_t high) {
    for (int64_t i = 0; i < tensor->count; i++)
        tensor_set_integer(tensor, i, random_between(&trial->random, low, high));
}

static double extreme_real(Random *random, anl_dtype dtype) {
    static const double landmarks[] = {0,     0,     1,      1,      0.5,    1.5,      2,   2.5, 3,
                                       6,     M_PI,  M_PI_2, 20,     87,     89,       255, 256, 1e4,
                                       65504, 65520, 0x1p23, 0x1p31, 0x1p63, INFINITY, NAN};
    double sign = random_chance(random, 50) ? 1 : -1, reach = dtype == ANL_FLOAT16 ? 13 : 66;
    switch (random_between(random, 0, 5)) {
    case 0: return sign * RANDOM_ITEM(random, landmarks);
    case 1: return sign * exp2(random_real(random, -fmin(reach, 40), reach));
    case 2: return sign * (double)random_between(random, 0, 40) / 2;
    case 3: return sign * (1 + random_real(random, -0.01, 0.01));
    case 4: return sign * random_real(random, 0.001, 100);
    default: return sign * random_real(random, 0.001, 5);
    }
}

static int64_t extreme_integer(Random *random, anl_dtype dtype) {
    int width = 8 * (int)anl_dtype_size(dtype);
    if (dtype == ANL_BOOL) return random_between(random, 0, 1);
    uint64_t bits = random_bits(random);
    switch (random_between(random, 0, 4)) {
    case 0: return random_between(random, -3, 6);
    case 1: return random_between(random, 0, width + 1);
    case 2: return (int64_t)(((uint64_t)1 << (width - 1)) - bits % 2);
    case 3: return (int64_t)bits >> random_between(random, 0, 63);
    default: return (int64_t)bits;
    }
}

void fill_extreme(Trial *trial, Tensor *tensor) {
    for (int64_t i = 0; i < tensor->count; i++) {
        if (dtype_is_float(tensor->dtype))
            tensor_set_real(tensor, i, extreme_real(&trial->random, tensor->dtype));
        else
            tensor_set_integer(tensor, i, extreme_integer(&trial->random, tensor->dtype));
    }
}
