// Generates convolutions, matrix products, attention, pooling and resampling.
#include "kernels/generate.h"

#include <stdlib.h>
#include <string.h>

// For one trial, before scaling.
enum { MULTIPLY_LIMIT = 12000000, ELEMENT_BUDGET = 80000 };

typedef struct Range {
    int64_t low, high;
} Range;

static int64_t random_in(Trial *trial, Range range) {
    return random_size(&trial->random, range.low, range.high);
}

static Storage choose_arithmetic(Trial *trial, Primitive primitive, int integer_percent) {
    Storage storage = random_storage(trial, integer_percent);
    int percent = storage == STORE_HALF ? 90 : storage == STORE_MIXED ? 70 : storage == STORE_SINGLE ? 10 : 0;
    trial->step.primitive = primitive;
    trial->step.half_arithmetic = trial->options.abilities.half && random_chance(&trial->random, percent);
    return storage;
}

// The scale keeps a sum of `depth` products near 1, where activations bend.
static void fill_factor(Trial *trial, Tensor *tensor, int64_t depth) {
    double reach = 1.7 / sqrt((double)depth);
    if (dtype_is_float(tensor->dtype))
        fill_uniform(trial, tensor, -reach, reach);
    else
        fill_whole(trial, tensor, -255, 255);
}

static Placement image_placement(Trial *trial, Storage storage, anl_shape shape, bool blocked) {
    return (Placement){storage_dtype(trial, storage, ANL_INT32), shape,
                       trial->exact_fit && blocked ? RESIDE_WORKING : RESIDE_ANYWHERE, .blocked = blocked,
                       .blocked_axis = 1};
}

// Weights are mostly constant, and then mostly FLOAT32 whatever the activations are.
static Placement weight_placement(Trial *trial, Storage storage, anl_shape shape, bool constant) {
    if (constant && storage == STORE_HALF && random_chance(&trial->random, 75)) storage = STORE_SINGLE;
    return (Placement){storage_dtype(trial, storage, ANL_INT32), shape, constant ? RESIDE_CONSTANT : RESIDE_WORKING};
}

static Window square_window(int64_t size, int64_t stride, int64_t pad) {
    return (Window){
        {(int32_t)size, (int32_t)size}, {(int32_t)stride, (int32_t)stride}, {1, 1}, {(int32_t)pad, (int32_t)pad}};
}

static Window random_window(Trial *trial) {
    Window window;
    for (int axis = 0; axis < 2; axis++) {
        window.size[axis] = (int32_t)random_size(&trial->random, 1, 7);
        window.stride[axis] = (int32_t)random_size(&trial->random, 1, 4);
        window.dilation[axis] = (int32_t)random_size(&trial->random, 1, 3);
        window.pad[axis] = (int32_t)random_between(&trial->random, -1, window.size[axis]);
    }
    return window;
}

// Chooses the output's batch, height and width, for about `pixel_limit` at most, and the input's to match.
static void choose_extents(Trial *trial, int64_t pixel_limit, anl_shape *input, anl_shape *output) {
    Random *random = &trial->random;
    const Window *window = &trial->step.parameters.window;
    input->dims[0] = output->dims[0] = random_chance(random, 70) ? 1 : random_between(random, 2, 3);
    int64_t pixels = larger(pixel_limit / output->dims[0], 1), side = (int64_t)sqrt((double)pixels);
    if (random_chance(random, 25)) pixels = random_size(random, 1, pixels);
    output->dims[3] = smaller(random_size(random, side / 3 + 1, side * 3), pixels);
    output->dims[2] = random_between(random, pixels / output->dims[3] / 2 + 1, larger(pixels / output->dims[3], 1));
    bool symmetric = random_chance(random, 75);
    for (int axis = 0; axis < 2; axis++) {
        int64_t reach =
            (output->dims[2 + axis] - 1) * window->stride[axis] + (window->size[axis] - 1) * window->dilation[axis] + 1;
        int64_t end_pad = symmetric ? window->pad[axis] : random_between(random, 0, window->size[axis] - 1);
        input->dims[2 + axis] =
            larger(reach - window->pad[axis] - end_pad + random_between(random, 0, window->stride[axis] - 1), 1);
    }
}

typedef struct ConvolutionKind {
    Range inputs, outputs, groups; // channels are per group
    Range size, stride;            // no size means any window at all
    int blocked_input_percent;
} ConvolutionKind;

static const ConvolutionKind CONVOLUTION_KINDS[] = {
    {{12, 100}, {12, 150}, {1, 1}, {3, 3}, {1, 1}, 95},
    {{8, 300}, {8, 300}, {1, 1}, {1, 1}, {1, 1}, 90},
    {{1, 1}, {1, 1}, {3, 150}, {3, 3}, {1, 2}, 95}, // depthwise
    {{8, 80}, {8, 150}, {1, 1}, {3, 3}, {2, 2}, 95},
    {{1, 9}, {8, 70}, {1, 1}, {3, 7}, {1, 2}, 15}, // a network's first layer
    {{1, 40}, {1, 40}, {1, 1}, {0, 0}, {0, 0}, 60},
    {{200, 600}, {16, 100}, {1, 1}, {3, 3}, {1, 1}, 95}, // deep enough to split the sum
    {{2, 34}, {1, 34}, {2, 8}, {1, 3}, {1, 2}, 85},
    {{16, 64}, {16, 64}, {1, 1}, {3, 3}, {1, 1}, 100},
    {{500, 2100}, {16, 200}, {1, 1}, {1, 1}, {1, 2}, 90},
    {{1, 1}, {1, 1}, {3, 70}, {4, 7}, {1, 2}, 90},
    {{8, 70}, {1, 6}, {1, 1}, {1, 5}, {1, 1}, 95}, // a network's last layer
    {{1, 1}, {1, 2}, {2, 40}, {0, 0}, {0, 0}, 70},
};

static void add_convolution(Trial *trial, Storage storage, Placement input, Placement output, bool constant) {
    const Parameters *parameters = &trial->step.parameters;
    anl_shape shape = SHAPE(output.shape.dims[1], input.shape.dims[1] / parameters->groups, parameters->window.size[0],
                            parameters->window.size[1]);
    fill_factor(trial, trial_add_input(trial, input), 1);
    fill_factor(trial, trial_add_input(trial, weight_placement(trial, storage, shape, constant)),
                shape_count(&shape) / shape.dims[0]);
    trial_add_output(trial, output);
}

// Sets the parameters, and places the input and the output.
static void choose_convolution(Trial *trial, Storage storage, Placement *from, Placement *to) {
    Random *random = &trial->random;
    const ConvolutionKind *kind = &CONVOLUTION_KINDS[trial->seed % COUNT_OF(CONVOLUTION_KINDS)];
    Parameters *parameters = &trial->step.parameters;
    Window *window = &parameters->window;
    *window = random_window(trial);
    if (kind->size.low) {
        int64_t size = random_between(random, kind->size.low, kind->size.high), stride = random_in(trial, kind->stride);
        *window = square_window(size, stride, random_chance(random, 85) ? size / 2 : 0);
    }
    int64_t groups = parameters->groups = (int32_t)random_in(trial, kind->groups);
    int64_t inputs = random_in(trial, kind->inputs), outputs = random_in(trial, kind->outputs);
    if (inputs > 9 && random_chance(random, 40)) inputs = round_up(inputs, CHANNEL_BLOCK);
    if (outputs > 9 && random_chance(random, 40)) outputs = round_up(outputs, CHANNEL_BLOCK);
    anl_shape input = SHAPE(0, groups * inputs, 0, 0), output = SHAPE(0, groups * outputs, 0, 0);
    int64_t pixel_limit = smaller(MULTIPLY_LIMIT / (output.dims[1] * inputs * window->size[0] * window->size[1]),
                                  ELEMENT_BUDGET / (16 + larger(input.dims[1] * window->stride[0], output.dims[1])));
    choose_extents(trial, pixel_limit * trial->options.scale, &input, &output);

    *from = image_placement(trial, storage, input, random_chance(random, kind->blocked_input_percent));
    *to = image_placement(trial, storage, output, random_chance(random, outputs * groups < 7 ? 50 : 85));
}

static void make_convolution(Trial *trial, Storage storage) {
    Placement from, to;
    choose_convolution(trial, storage, &from, &to);
    add_convolution(trial, storage, from, to, random_chance(&trial->random, 85));
}

void generate_convolve(Trial *trial) {
    make_convolution(trial, choose_arithmetic(trial, PRIMITIVE_CONVOLVE, 4));
    add_epilogue(trial, 1);
}

static int64_t random_channels(Trial *trial, int aligned_percent) {
    int64_t channels = random_size(&trial->random, 5, 100);
    return random_chance(&trial->random, aligned_percent) ? round_up(channels, CHANNEL_BLOCK) : channels;
}

static anl_shape random_image(Trial *trial, int64_t channels, int64_t side) {
    side *= (int64_t)sqrt((double)trial->options.scale);
    int64_t batch = random_chance(&trial->random, 75) ? 1 : 2, height = random_between(&trial->random, 2, side);
    return SHAPE(batch, channels, height, random_between(&trial->random, 2, 2 * side) / batch + 1);
}

static void add_weights(Trial *trial, Storage storage, int64_t outputs, int64_t inputs, bool constant) {
    const int32_t *size = trial->step.parameters.window.size;
    Placement placement = weight_placement(trial, storage, SHAPE(outputs, inputs, size[0], size[1]), constant);
    fill_factor(trial, trial_add_input(trial, placement), inputs * size[0] * size[1]);
}

static Storage choose_float_arithmetic(Trial *trial, Primitive primitive) {
    Storage storage;
    do storage = choose_arithmetic(trial, primitive, 0);
    while (storage == STORE_DOUBLE);
    return storage;
}

void generate_correlate(Trial *trial) {
    Placement image, gradient;
    choose_convolution(trial, choose_float_arithmetic(trial, PRIMITIVE_CORRELATE), &image, &gradient);
    fill_factor(trial, trial_add_input(trial, image), 1);
    fill_factor(trial, trial_add_input(trial, gradient), 1);
    const Parameters *parameters = &trial->step.parameters;
    anl_shape shape = SHAPE(gradient.shape.dims[1], image.shape.dims[1] / parameters->groups,
                            parameters->window.size[0], parameters->window.size[1]);
    trial_add_output(trial, (Placement){ANL_FLOAT32, shape});
}

// Means that dwarf the deviations show a kernel that subtracts two large sums.
void generate_covary(Trial *trial) {
    Storage storage = choose_float_arithmetic(trial, PRIMITIVE_COVARY);
    trial->step.half_arithmetic = false;
    anl_shape shape = random_image(trial, random_size(&trial->random, 1, 40), trial->seed % 3 ? 12 : 70);
    double mean = trial->seed % 2 ? 300 : 0;
    for (int i = 0; i < 2; i++) {
        Placement placement = image_placement(trial, storage, shape, random_chance(&trial->random, 70));
        fill_uniform(trial, trial_add_input(trial, placement), mean - 1, mean + 1);
    }
    trial_add_output(trial, (Placement){ANL_FLOAT32, SHAPE(2, shape.dims[1])});
}

static Storage choose_float_convolution(Trial *trial, int64_t size, int64_t pad) {
    Storage storage = choose_float_arithmetic(trial, PRIMITIVE_CONVOLVE);
    trial->step.parameters = (Parameters){square_window(size, 1, pad), .groups = 1};
    return storage;
}

void generate_upsampled(Trial *trial) {
    Random *random = &trial->random;
    int64_t size = trial->seed % 4 == 3 ? 1 : 3;
    Storage storage = choose_float_convolution(trial, size, size / 2);
    trial->step.parameters.upsampled = 1;
    if (random_chance(random, 20)) trial->step.parameters.window = random_window(trial);
    int64_t skipped = trial->seed % 2 ? random_size(random, 1, 70) : 0;
    anl_shape coarse = random_image(trial, random_channels(trial, skipped ? 100 : 50), 11);
    anl_shape fine = SHAPE(coarse.dims[0], skipped, 2 * coarse.dims[2], 2 * coarse.dims[3]), output = fine;
    const Window *window = &trial->step.parameters.window;
    output.dims[1] = random_channels(trial, 50);
    for (int axis = 0; axis < 2; axis++) {
        int64_t span = fine.dims[2 + axis] + 2 * window->pad[axis] - (window->size[axis] - 1) * window->dilation[axis];
        output.dims[2 + axis] = larger(divide_up(span, window->stride[axis]), 1);
    }
    fill_factor(trial, trial_add_input(trial, image_placement(trial, storage, coarse, random_chance(random, 90))), 1);
    add_weights(trial, storage, output.dims[1], coarse.dims[1] + skipped, true);
    if (skipped)
        fill_factor(
            trial,
            trial_add_input(trial, image_placement(trial, storage, fine, random_chance(random, skipped > 9 ? 90 : 40))),
            1);
    trial_add_output(trial, image_placement(trial, storage, output, random_chance(random, 85)));
    add_epilogue(trial, 1);
}

void generate_shuffled(Trial *trial) {
    // Window, pad, shuffle, crop: folded upsampling, then transposed convolutions and pixel shuffles.
    static const int32_t forms[][4] = {{2, 1, 2, 1}, {1, 0, 2, 0}, {3, 1, 2, 0}, {2, 1, 3, 2}, {3, 1, 4, 0}};
    Random *random = &trial->random;
    const int32_t *form = forms[trial->seed % COUNT_OF(forms)];
    Storage storage = choose_float_convolution(trial, form[0], form[1]);
    Parameters *parameters = &trial->step.parameters;
    anl_shape input = random_image(trial, random_channels(trial, 50), 10), output = input;
    output.dims[1] = CHANNEL_BLOCK * random_size(random, 1, 4);
    for (int axis = 0; axis < 2; axis++) {
        bool usual = random_chance(random, 80);
        parameters->shuffle[axis] = usual ? form[2] : (int32_t)random_between(random, 1, 3);
        parameters->crop[axis] = usual ? form[3] : (int32_t)random_between(random, 0, parameters->shuffle[axis] - 1);
        output.dims[2 + axis] =
            input.dims[2 + axis] * parameters->shuffle[axis] + (usual ? 0 : random_between(random, -1, 1));
    }
    fill_factor(trial, trial_add_input(trial, image_placement(trial, storage, input, random_chance(random, 90))), 1);
    add_weights(trial, storage, output.dims[1] * parameters->shuffle[0] * parameters->shuffle[1], input.dims[1],
                random_chance(random, 90));
    trial_add_output(trial, image_placement(trial, storage, output, random_chance(random, 85)));
    add_epilogue(trial, 1);
}

// Finishes a step that has its first input: 'c' is a 3x3 convolution, '1' a 1x1, 'd' a depthwise one, 'p' a pool.
static void finish_link(Trial *trial, Storage storage, char kind, bool last) {
    static const char *const activations[] = {"result channel +", "result channel + 0 max",
                                              "result channel + 0 max 6 min", "result channel + @2 sigmoid *"};
    Random *random = &trial->random;
    Parameters *parameters = &trial->step.parameters;
    anl_shape shape = trial->step.inputs[0].shape;
    int64_t inputs = shape.dims[1], size = kind == '1' ? 1 : kind == 'd' && random_chance(random, 25) ? 5 : 3;
    int64_t stride = kind == 'p' || (kind != '1' && random_chance(random, kind == 'd' ? 35 : 15)) ? 2 : 1;
    if (kind == 'p' && random_chance(random, 75)) size = 2;
    *parameters = (Parameters){square_window(size, stride, (size - 1) / 2)};
    for (int axis = 2; axis < 4; axis++) shape.dims[axis] = larger((shape.dims[axis] + size % 2 - 2) / stride + 1, 1);
    if (kind == 'p') {
        parameters->combine = random_chance(random, 85) ? COMBINE_MAX : COMBINE_SUM;
    } else {
        parameters->groups = kind == 'd' ? (int32_t)inputs : 1;
        shape.dims[1] = kind == 'd' ? inputs : random_channels(trial, 50);
        add_weights(trial, storage, shape.dims[1], inputs / parameters->groups, true);
    }
    Placement output = image_placement(trial, storage, shape, !last || random_chance(random, 90));
    output.dense = !last;
    trial_add_output(trial, output);
    if (last && (kind != 'p' || random_chance(random, 20)))
        add_epilogue(trial, 1);
    else if (kind != 'p')
        add_program(trial, RANDOM_ITEM(random, activations), 1);
}

void generate_chain(Trial *trial) {
    static const char *const chains[] = {"cp", "1d", "d1", "1d1", "c1", "cc", "1c", "1p", "11", "1c1", "cd1"};
    const char *kinds = chains[trial->seed % COUNT_OF(chains)];
    Storage storage = choose_float_convolution(trial, 1, 0);
    bool stem = kinds[0] == 'c' && random_chance(&trial->random, 20);
    anl_shape input = random_image(trial, stem ? 3 : random_channels(trial, 50), 22);
    fill_factor(trial, trial_add_input(trial, image_placement(trial, storage, input, !stem)), 1);
    for (; kinds[1]; kinds++) {
        finish_link(trial, storage, kinds[0], false);
        trial_chain(trial, kinds[1] == 'p' ? PRIMITIVE_POOL : PRIMITIVE_CONVOLVE);
    }
    finish_link(trial, storage, kinds[0], true);
}

static anl_shape random_batch(Trial *trial) {
    int64_t outer = random_chance(&trial->random, 75) ? 1 : 2;
    return SHAPE(outer, random_chance(&trial->random, 50) ? 1 : random_between(&trial->random, 2, 4));
}

// `transposed_percent` is the chance that the columns lie along memory.
static Placement matrix_placement(Trial *trial, Storage storage, anl_shape batch, int64_t rows, int64_t columns,
                                  int transposed_percent) {
    Placement placement = {storage_dtype(trial, storage, ANL_INT32),
                           SHAPE(batch.dims[0], batch.dims[1], rows, columns)};
    // Attention keeps its heads inside its rows.
    if (random_chance(&trial->random, 20)) placement.outer = 0x5;
    if (random_chance(&trial->random, transposed_percent)) placement.outer = 0xb;
    return placement;
}

static void make_matmul(Trial *trial, Storage storage) {
    static const Range kinds[][3] = {
        {{16, 300}, {16, 300}, {16, 300}}, {{1, 1}, {30, 2100}, {10, 1100}}, {{1, 40}, {1, 40}, {1, 40}},
        {{60, 200}, {60, 130}, {60, 200}}, {{2, 40}, {500, 5000}, {4, 70}},  {{30, 900}, {2, 300}, {1, 4}},
        {{2, 8}, {30, 600}, {30, 600}},
    };
    Random *random = &trial->random;
    const Range *kind = kinds[trial->seed % COUNT_OF(kinds)];
    int64_t sizes[3], alignment = random_chance(random, 40) ? 8 : 1;
    for (int i = 0; i < 3; i++) {
        sizes[i] = random_in(trial, kind[i]);
        if (sizes[i] > 8) sizes[i] = round_up(sizes[i] * (int64_t)cbrt((double)trial->options.scale), alignment);
    }
    anl_shape batch = sizes[0] * sizes[1] * sizes[2] > MULTIPLY_LIMIT / 8 || sizes[1] * sizes[2] > ELEMENT_BUDGET
                          ? SHAPE(1, 1)
                          : random_batch(trial);
    Placement left = matrix_placement(trial, storage, batch, sizes[0], sizes[1], 20);
    Placement right = matrix_placement(trial, storage, batch, sizes[1], sizes[2], 45);
    Placement *weights = random_chance(random, 85) ? &right : &left;
    if (random_chance(random, 55)) {
        weights->dtype = weight_placement(trial, storage, weights->shape, true).dtype;
        weights->residence = RESIDE_CONSTANT;
        weights->broadcast = random_chance(random, 80) ? 3 : 0;
    } else if (random_chance(random, 30)) {
        weights->broadcast = random_axes(trial, 2);
    }
    fill_factor(trial, trial_add_input(trial, left), 1);
    fill_factor(trial, trial_add_input(trial, right), sizes[1]);
    trial_add_output(trial, matrix_placement(trial, storage, batch, sizes[0], sizes[2], 15));
}

void generate_matmul(Trial *trial) {
    make_matmul(trial, choose_arithmetic(trial, PRIMITIVE_MATMUL, 5));
    add_epilogue(trial, random_chance(&trial->random, 85) ? 3 : 2);
}

static void add_attention(Trial *trial, Storage storage, anl_shape batch, const int64_t sizes[4],
                          int transposed_percent) {
    int64_t queries = sizes[0], keys = sizes[1], depth = sizes[2], width = sizes[3];
    trial->step.parameters.scale = 2 / sqrtf((float)depth);
    fill_factor(trial,
                trial_add_input(trial, matrix_placement(trial, storage, batch, queries, depth, transposed_percent)), 1);
    fill_factor(trial, trial_add_input(trial, matrix_placement(trial, storage, batch, keys, depth, transposed_percent)),
                1);
    fill_factor(trial, trial_add_input(trial, matrix_placement(trial, storage, batch, keys, width, transposed_percent)),
                1);
    trial_add_output(trial, matrix_placement(trial, storage, batch, queries, width, transposed_percent));
}

void generate_attend(Trial *trial) {
    Random *random = &trial->random;
    Storage storage = choose_arithmetic(trial, PRIMITIVE_ATTEND, 0);
    anl_shape batch = random_batch(trial);
    int64_t sizes[4];
    for (int i = 0; i < 4; i++)
        sizes[i] = i < 2 ? random_size(random, 1 + i, 150 * (int64_t)sqrt((double)trial->options.scale))
                         : random_size(random, 4, 130);
    if (random_chance(random, 60)) sizes[2] = sizes[3] = round_up(sizes[2], 16);
    add_attention(trial, storage, batch, sizes, 25);
    if (trial->seed % 2 == 0) return;

    Placement placement =
        matrix_placement(trial, storage == STORE_HALF ? STORE_MIXED : storage, batch, sizes[0], sizes[1], 0);
    placement.broadcast = random_axes(trial, 3);
    Tensor *bias = trial_add_input(trial, placement);
    fill_uniform(trial, bias, -2, 2);
    // Padding may come first, so that whole tiles of keys are masked before any counts.
    double mask = random_chance(random, 50) ? -INFINITY : bias->dtype == ANL_FLOAT16 ? -HALF_MAX : -3e38;
    int64_t masked = random_between(random, 0, sizes[1] - 1), first = random_chance(random, 50) ? 0 : sizes[1] - masked;
    for (int64_t i = 0; i < bias->count; i++)
        if (i % sizes[1] >= first && i % sizes[1] < first + masked) tensor_set_real(bias, i, mask);
}

// One input too big for half, or one result too big to store, in a step whose epilogue may hide it.
void generate_overflow(Trial *trial) {
    static const char *const epilogues[] = {"result 0 max 6 min", "result sigmoid", "result 40000 *",
                                            "result 0 max 1 min"};
    bool convolve = trial->seed % 3 != 2;
    trial->step.primitive = convolve ? PRIMITIVE_CONVOLVE : PRIMITIVE_MATMUL;
    trial->step.half_arithmetic = true;
    (convolve ? make_convolution : make_matmul)(trial, random_chance(&trial->random, 70) ? STORE_HALF : STORE_MIXED);
    add_program(trial, epilogues[trial->seed % COUNT_OF(epilogues)], 0);
    if (trial->seed % COUNT_OF(epilogues) == 2) return;
    Tensor *input = &trial->tensors[trial->step.inputs[0].buffer];
    tensor_set_real(input,
                    random_chance(&trial->random, 50) ? input->count - 1
                                                      : random_between(&trial->random, 0, input->count - 1),
                    -0x1p17);
}

void generate_pool(Trial *trial) {
    static const int usual[][3] = {{2, 2, 0}, {3, 2, 1}, {3, 1, 1}, {5, 1, 2}, {3, 2, 0}, {13, 1, 6}};
    Random *random = &trial->random;
    Parameters *parameters = &trial->step.parameters;
    trial->step.primitive = PRIMITIVE_POOL;
    parameters->combine = trial->seed % 2 ? COMBINE_SUM : COMBINE_MAX;
    const int *sizes = RANDOM_ITEM(random, usual);
    parameters->window = random_chance(random, 65) ? square_window(sizes[0], sizes[1], sizes[2]) : random_window(trial);
    anl_shape input = SHAPE(0, random_size(random, 2, 100), 0, 0), output = input;
    choose_extents(trial, ELEMENT_BUDGET / 4 * trial->options.scale / (16 + input.dims[1]), &input, &output);
    if (trial->seed % 5 == 4) {
        parameters->window = (Window){{(int32_t)input.dims[2], (int32_t)input.dims[3]}, {1, 1}, {1, 1}};
        output.dims[2] = output.dims[3] = 1;
    }
    Storage storage = random_storage(trial, 0);
    // Below zero, padding that is taken for zero wins a maximum.
    fill_uniform(trial, trial_add_input(trial, image_placement(trial, storage, input, random_chance(random, 75))), -2,
                 random_chance(random, 50) ? -0.1 : 2);
    trial_add_output(trial, image_placement(trial, storage, output, random_chance(random, 75)));
    add_epilogue(trial, 1);
}

static void add_resample_tables(Trial *trial, Storage storage, int64_t from, int64_t to, int64_t taps) {
    Placement placement = {ANL_INT32, SHAPE(to, taps),
                           random_chance(&trial->random, 85) ? RESIDE_CONSTANT : RESIDE_ANYWHERE, .dense = true};
    Tensor *positions = trial_add_input(trial, placement);
    placement.dtype = storage == STORE_DOUBLE ? ANL_FLOAT64 : ANL_FLOAT32;
    Tensor *weights = trial_add_input(trial, placement);
    if (taps == 1 && random_chance(&trial->random, 80))
        fill_whole(trial, weights, 1, 1);
    else
        fill_uniform(trial, weights, -0.3, 1);
    fill_whole(trial, positions, 0, from - 1);
    for (int64_t i = 0; trial->tidy && i < positions->count; i++)
        tensor_set_integer(positions, i, smaller(i / taps * from / to + i % taps, from - 1));
}

void generate_resample(Trial *trial) {
    static const int64_t taps[][2] = {{1, 1}, {2, 2}, {4, 4}, {1, 3}, {7, 2}};
    Random *random = &trial->random;
    trial->step.primitive = PRIMITIVE_RESAMPLE;
    anl_shape input = SHAPE(random_size(random, 1, 2), 0, 0, 0), output = input;
    input.dims[1] = output.dims[1] = random_size(random, 1, 50);
    bool doubled = random_chance(random, 40);
    for (int axis = 2; axis < 4; axis++) {
        input.dims[axis] = random_size(random, 2, 20 * (int64_t)sqrt((double)trial->options.scale));
        output.dims[axis] = doubled ? 2 * input.dims[axis] : random_size(random, 1, 3 * input.dims[axis]);
    }
    Storage storage = random_storage(trial, 0);
    fill_uniform(trial, trial_add_input(trial, image_placement(trial, storage, input, random_chance(random, 70))), -2,
                 2);
    for (int axis = 0; axis < 2; axis++)
        add_resample_tables(trial, storage, input.dims[2 + axis], output.dims[2 + axis],
                            taps[trial->seed % COUNT_OF(taps)][axis]);
    trial_add_output(trial, image_placement(trial, storage, output, random_chance(random, 70)));
    add_epilogue(trial, 1);
}

const char DESCRIPTION_HELP[] = "convolve:BATCH,CHANNELS,HEIGHT,WIDTH,OUTPUTS,WINDOW,STRIDE,GROUPS\n"
                                "matmul:BATCH,ROWS,DEPTH,COLUMNS (with constant weights for a batch of 1)\n"
                                "attend:HEADS,QUERIES,KEYS,DEPTH\n"
                                "Numbers left off the end are 1.";

bool generate_described(Trial *trial, const char *description, bool half) {
    enum { NUMBER_CAPACITY = 8 };
    int64_t n[NUMBER_CAPACITY] = {1, 1, 1, 1, 1, 1, 1, 1};
    char *cursor = strchr(description, ':');
    for (int i = 0; cursor && *cursor; i++)
        if (i == NUMBER_CAPACITY || (n[i] = strtol(cursor + 1, &cursor, 10)) < 1) return false;
    Storage storage = half ? STORE_HALF : STORE_SINGLE;
    Step *step = &trial->step;
    trial->tidy = trial->exact_fit = true;
    step->half_arithmetic = half;
    if (strncmp(description, "convolve:", 9) == 0 && n[1] % n[7] == 0 && n[4] % n[7] == 0) {
        step->primitive = PRIMITIVE_CONVOLVE;
        step->parameters = (Parameters){square_window(n[5], n[6], (n[5] - 1) / 2), .groups = (int32_t)n[7]};
        Placement input = image_placement(trial, storage, SHAPE(n[0], n[1], n[2], n[3]), n[1] > 4);
        anl_shape output = SHAPE(n[0], n[4], divide_up(n[2], n[6]), divide_up(n[3], n[6]));
        add_convolution(trial, storage, input, image_placement(trial, storage, output, true), true);
        add_program(trial, "result channel + 0 max", 1);
    } else if (strncmp(description, "matmul:", 7) == 0) {
        step->primitive = PRIMITIVE_MATMUL;
        anl_dtype dtype = half ? ANL_FLOAT16 : ANL_FLOAT32;
        fill_factor(trial, trial_add_input(trial, (Placement){dtype, SHAPE(1, n[0], n[1], n[2]), RESIDE_WORKING}), 1);
        fill_factor(trial,
                    trial_add_input(trial, weight_placement(trial, storage, SHAPE(1, n[0], n[2], n[3]), n[0] == 1)),
                    n[2]);
        trial_add_output(trial, (Placement){dtype, SHAPE(1, n[0], n[1], n[3]), RESIDE_WORKING});
        add_program(trial, "result channel +", 3);
    } else if (strncmp(description, "attend:", 7) == 0 && trial->options.abilities.attend) {
        step->primitive = PRIMITIVE_ATTEND;
        add_attention(trial, storage, SHAPE(1, n[0]), (int64_t[]){n[1], n[2], n[3], n[3]}, 0);
    }
    return step->input_count > 0;
}
