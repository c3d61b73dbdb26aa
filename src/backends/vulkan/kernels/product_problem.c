// Describes a convolve or matmul step as a Product, and cuts its sum into steps.
#include "backends/vulkan/kernels/encode.h"
#include "backends/vulkan/kernels/product.h"
#include "base/arithmetic.h"

#include <string.h>

enum { STREAMED_BYTES = 20 << 20 };

// The input, the output and the operands: the views that have pixels.
static int picture_count(const Step *step) {
    return 2 + step->operand_count;
}

static View *picture(Step *step, int index) {
    return index == 0 ? &step->inputs[0] : index == 1 ? &step->output : &step->operands[index - 2];
}

static void permute(View *view, const int order[4]) {
    View old = *view;
    for (int axis = 0; axis < 4; axis++) {
        view->shape.dims[axis] = old.shape.dims[order[axis]];
        view->strides[axis] = old.strides[order[axis]];
    }
}

static void matmul_as_convolution(Product *product) {
    Step *step = &product->step;
    View *weights = &step->inputs[1];
    product->image_set_stride = weights->strides[0];
    product->row_set_stride = weights->strides[1];
    if (weights->strides[0]) product->image_sets = weights->shape.dims[0];
    if (weights->strides[1]) product->row_sets = weights->shape.dims[1];
    permute(weights, (int[]){3, 2, 0, 1});
    weights->shape.dims[2] = weights->shape.dims[3] = 1;
    for (int i = 0; i < picture_count(step); i++) permute(picture(step, i), (int[]){0, 3, 1, 2});
    step->parameters.groups = 1;
    step->parameters.window = (Window){.size = {1, 1}, .stride = {1, 1}, .dilation = {1, 1}};
}

// An axis of one element has no stride to speak of, and zero lets more steps share a pipeline.
static void clear_unit_strides(View *view) {
    for (int axis = 0; axis < 4; axis++)
        if (view->shape.dims[axis] == 1 && axis != 1) view->strides[axis] = 0;
}

// A picture whose pixels are taken one by one, in rows that follow each other, is a single row.
static void join_rows(Step *step) {
    const Window *window = &step->parameters.window;
    const int64_t *size = &step->output.shape.dims[2];
    for (int axis = 0; axis < 2; axis++)
        if (window->size[axis] != 1 || window->stride[axis] != 1 || window->pad[axis] != 0 ||
            step->inputs[0].shape.dims[2 + axis] != size[axis])
            return;
    for (int i = 0; i < picture_count(step); i++)
        if (picture(step, i)->strides[2] != picture(step, i)->strides[3] * size[1]) return;
    for (int i = 0; i < picture_count(step); i++) {
        View *view = picture(step, i);
        view->shape.dims[3] *= view->shape.dims[2];
        view->shape.dims[2] = 1;
        view->strides[2] = 0;
    }
}

static Arithmetic choose_arithmetic(const Launch *launch, const Step *step) {
    const int64_t *weights = step->inputs[1].shape.dims;
    if (plan_buffer(launch->plan, &step->output)->dtype == ANL_INT32) return ARITHMETIC_INTEGER;
    if (step->parameters.groups > 1 && weights[0] == step->parameters.groups && weights[1] == 1)
        return ARITHMETIC_DEPTHWISE;
    const GpuTraits *traits = launch->traits;
    if (!traits->half_arithmetic || !traits->half_storage) return ARITHMETIC_FLOAT;
    Lanes lanes;
    bool has_matrices = lanes_for_matrices(traits, &lanes);
    if (step->half_arithmetic) return has_matrices ? ARITHMETIC_MATRIX : ARITHMETIC_PACKED;
    return has_matrices && !lanes.relayed && traits->matrix_bfloat16 ? ARITHMETIC_TRIPLE : ARITHMETIC_FLOAT;
}

static bool takes_max_pool(const Launch *launch, const Step *step, const Step *pool) {
    static const Window halving = {.size = {2, 2}, .stride = {2, 2}, .dilation = {1, 1}};
    if (pool->program.count > 0 || memcmp(&pool->parameters.window, &halving, sizeof halving) != 0) return false;
    for (int axis = 2; axis < 4; axis++)
        if (2 * pool->output.shape.dims[axis] > step->output.shape.dims[axis]) return false;
    for (int i = 0; i < step->operand_count; i++)
        if (step->operands[i].strides[2] || step->operands[i].strides[3]) return false;
    return arithmetic_uses_matrices(choose_arithmetic(launch, step)) && window_shares_rows(&step->parameters.window);
}

// Regions overlap, so only a product as cheap as a 1x1 one is worth repeating there.
static bool takes_filter(const Launch *launch, const Step *step, const Step *filter) {
    enum { LARGEST_FILTER = 16 };
    const Window *own = &step->parameters.window, *window = &filter->parameters.window;
    bool has_weights = filter->primitive == PRIMITIVE_CONVOLVE;
    if (has_weights && (choose_arithmetic(launch, filter) != ARITHMETIC_DEPTHWISE ||
                        plan_buffer(launch->plan, &filter->inputs[1])->kind != BUFFER_CONSTANT))
        return false;
    for (int axis = 0; axis < 2; axis++)
        if (own->size[axis] > 1 || window->dilation[axis] > 1 || window->size[axis] > LARGEST_FILTER) return false;
    return step->parameters.groups == 1 && step->program.count + filter->program.count <= PROGRAM_CAPACITY &&
           step->operand_count + filter->operand_count + has_weights <= PROGRAM_OPERAND_CAPACITY;
}

static bool is_max_pool(const Step *step) {
    return step->primitive == PRIMITIVE_POOL && step->parameters.combine == COMBINE_MAX;
}

bool product_can_chain(const Launch *launch) {
    const Step *step = launch->step, *next = step + 1;
    if (step->parameters.shuffle[0] || choose_arithmetic(launch, step) == ARITHMETIC_INTEGER) return false;
    if (is_max_pool(next)) return takes_max_pool(launch, step, next);
    return (next->primitive == PRIMITIVE_POOL || next->primitive == PRIMITIVE_CONVOLVE) &&
           takes_filter(launch, step, next);
}

static void append_filter(Product *product, const Step *filter) {
    Step *step = &product->step;
    product->filter = (Filter){filter->parameters.window, step->program.count, filter->primitive == PRIMITIVE_CONVOLVE,
                               filter->inputs[1]};
    for (int i = 0; i < filter->program.count; i++) {
        Instruction instruction = filter->program.instructions[i];
        for (int j = 0; j < opcode_argument_count(instruction.opcode); j++)
            instruction.arguments[j] += product->filter.first_slot;
        if (instruction.opcode == OP_OPERAND) instruction.integer += step->operand_count;
        step->program.instructions[step->program.count++] = instruction;
    }
    for (int i = 0; i < filter->operand_count; i++) step->operands[step->operand_count++] = filter->operands[i];
    // See last_operand.
    if (product->filter.has_weights) step->operands[step->operand_count++] = filter->output;
}

static int64_t grid_size(const Product *product, const Step *head, int axis) {
    const Parameters *parameters = &product->step.parameters;
    int64_t stored = product->step.output.shape.dims[2 + axis];
    if (product_is_filtered(product)) return head->output.shape.dims[2 + axis];
    return parameters->shuffle[0] ? divide_up(stored + parameters->crop[axis], parameters->shuffle[axis])
                                  : stored * product->pool;
}

// A stem is never short, since its gathered loads need constant sizes.
static bool is_short(const Launch *launch, const Step *head, const Product *product) {
    enum { MATRIX_OPERATIONS = 8 << 20, OTHER_OPERATIONS = 1 << 20 }; // for each compute unit
    int64_t limit = product->arithmetic == ARITHMETIC_MATRIX ? MATRIX_OPERATIONS : OTHER_OPERATIONS;
    if (!view_has_vectors(&product->step.inputs[0], 1, QUAD)) return false;
    return step_operations(head) < (uint64_t)(limit * unit_count(launch->traits));
}

static Product describe(const Launch *launch, const Step *head, const Step *last, bool may_join) {
    Product product = {.step = *head, .pool = is_max_pool(last) ? 2 : 1, .image_sets = 1, .row_sets = 1};
    Step *step = &product.step;
    step->output = last->output;
    if (head != last && !is_max_pool(last)) append_filter(&product, last);
    if (step->primitive == PRIMITIVE_MATMUL) matmul_as_convolution(&product);
    for (int i = 0; i < picture_count(step); i++) clear_unit_strides(picture(step, i));
    if (may_join && product.row_sets == 1 && !step->parameters.shuffle[0]) join_rows(step);
    for (int axis = 0; axis < 2; axis++) product.grid[axis] = grid_size(&product, head, axis);
    int64_t bytes = 0;
    for (int i = 0; i < 2; i++)
        bytes += shape_count(&picture(step, i)->shape) * (view_is_half(launch, picture(step, i)) ? 2 : 4);
    product.is_streamed = bytes > STREAMED_BYTES;
    product.input_is_half = view_is_half(launch, &step->inputs[0]);
    product.weights_are_constant = plan_buffer(launch->plan, &step->inputs[1])->kind == BUFFER_CONSTANT;
    product.arithmetic = choose_arithmetic(launch, step);
    product.is_short = is_short(launch, head, &product);
    return product;
}

Product product_of(const Launch *launch, const Step *head, const Step *last) {
    return describe(launch, head, last, head == last);
}

Product product_of_matmul(const Launch *launch, const Step *matmul) {
    return describe(launch, matmul, matmul, false);
}

int64_t bundle_first_channel(const Product *product, const Lanes *lanes, const Reduction *reduction, int64_t output) {
    if (!reduction->bundle_outputs) return 0;
    const int64_t *weights = product->step.inputs[1].shape.dims;
    int64_t group_outputs = weights[0] / product->step.parameters.groups;
    int64_t group = output / reduction->bundle_outputs * reduction->bundle_outputs / group_outputs;
    return smaller(group * weights[1] / lanes->depth * lanes->depth, reduction->last_first_channel);
}

// Sets the bundles, so that each lies within the first `readable` channels.
static void cut_bundles(const Product *product, const Lanes *lanes, int64_t readable, Reduction *reduction) {
    const int64_t *weights = product->step.inputs[1].shape.dims;
    int64_t groups = product->step.parameters.groups, group_outputs = weights[0] / groups;
    reduction->channels = readable;
    if (groups == 1) return;
    reduction->bundle_outputs = group_outputs % CHANNEL_BLOCK ? CHANNEL_BLOCK : group_outputs;
    reduction->last_first_channel = readable;
    int64_t widest = 0;
    for (int64_t first = 0; first < weights[0]; first += reduction->bundle_outputs) {
        int64_t end = divide_up(smaller(first + reduction->bundle_outputs, weights[0]), group_outputs) * weights[1];
        widest = larger(widest, end - bundle_first_channel(product, lanes, reduction, first));
    }
    reduction->channels = smaller(round_up(widest, lanes->depth), readable);
    reduction->last_first_channel = readable - reduction->channels;
}

// Half gains a fifth. FP32 would need twice the registers for its sums, and gains nothing.
static bool gains_from_winograd(const Product *product) {
    enum { FEWEST_ROWS = 8, FEWEST_CHANNELS = 16 };
    const Window *window = &product->step.parameters.window;
    return product->arithmetic == ARITHMETIC_PACKED && product->weights_are_constant && window->size[0] == 3 &&
           window->stride[0] == 1 && window->dilation[0] == 1 && product->grid[0] >= FEWEST_ROWS &&
           product->step.inputs[1].shape.dims[1] >= FEWEST_CHANNELS;
}

Reduction product_reduction(const Product *product, const Lanes *lanes) {
    const View *input = &product->step.inputs[0];
    const Window *window = &product->step.parameters.window;
    int64_t channels = input->shape.dims[1], taps = (int64_t)window->size[0] * window->size[1];
    Reduction reduction = {
        .gathered = !view_has_vectors(input, 1, (int)larger(lanes->depth, QUAD)),
        .gathered_columns = 1,
        .fragments = round_up(product->step.inputs[1].shape.dims[0], CHANNEL_BLOCK) / lanes->outputs,
    };
    if (product->arithmetic == ARITHMETIC_DEPTHWISE) {
        reduction.channels = 1;
        reduction.steps = taps;
        return reduction;
    }
    // Gathering costs several times as much a step, which pays only where a run of channels is mostly padding.
    if (divide_up(channels, lanes->depth) * taps > 4 * divide_up(channels * taps, lanes->depth))
        reduction.gathered = true;
    cut_bundles(product, lanes, reduction.gathered ? channels : round_up(channels, lanes->depth), &reduction);
    // Matrices are quick enough to spare some taps of padding for simpler addresses.
    int runs = lanes->depth / lanes->depth_run;
    if (reduction.gathered && 2 * round_up(window->size[1], runs) < 3 * (int64_t)window->size[1])
        reduction.gathered_columns = runs;
    reduction.winograd = !reduction.gathered && gains_from_winograd(product);
    taps = (window->size[0] + reduction.winograd) * round_up(window->size[1], reduction.gathered_columns);
    reduction.steps = divide_up(reduction.channels * taps, lanes->depth);
    return reduction;
}
