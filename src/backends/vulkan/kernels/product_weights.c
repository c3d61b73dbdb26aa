// Packs a product's weights as [set][fragment of outputs][step][vector][lane], so that a team's loads are contiguous.
// Three small tables say where each weight comes from, to the host and to shaders/product_pack.comp alike.
#include "backends/vulkan/kernels/encode.h"
#include "backends/vulkan/kernels/product.h"
#include "base/arithmetic.h"
#include "base/dtype.h"
#include "base/error.h"
#include "shaders.h"

#include <string.h>

enum { VECTOR_BYTES = 16, PACK_GROUP_SIZE = 128, NO_CHANNEL = 1 << 29 };

typedef struct Packing {
    Product product;
    Lanes lanes;
    Reduction reduction;
} Packing;

typedef struct Element {
    int32_t output, depth;
} Element;

// A place in the sum, or an output: its channel (the first, for an output) within the bundle, and its part of the
// offset.
typedef struct Source {
    int32_t channel, offset;
} Source;

static int packed_size(const Packing *packing) {
    return arithmetic_is_half(packing->product.arithmetic) ? 2 : 4;
}

static int element_count(const Packing *packing) {
    return packing->lanes.weight_lanes * packing->lanes.weight_count;
}

static int64_t packed_bytes(const Packing *packing) {
    const Product *product = &packing->product;
    return product->image_sets * product->row_sets * packing->reduction.fragments * packing->reduction.steps *
           element_count(packing) * packed_size(packing);
}

static Element element_at(const Packing *packing, int index) {
    const Lanes *lanes = &packing->lanes;
    int width = (int)smaller(VECTOR_BYTES / packed_size(packing), lanes->weight_count);
    int lane = index / width % lanes->weight_lanes, vector = index / width / lanes->weight_lanes;
    int held = lane * lanes->weight_count + vector * width + index % width;
    return (Element){lanes->weight_output[held], lanes->weight_depth[held]};
}

// The order is that of gather_run and load_run in shaders/product_fetch.glsl.
static Source tap_source(const Packing *packing, int64_t step, int depth) {
    const Lanes *lanes = &packing->lanes;
    const View *weights = &packing->product.step.inputs[1];
    int64_t height = weights->shape.dims[2] + packing->reduction.winograd, width = weights->shape.dims[3];
    int64_t y = step % height, x = step / height % width, channel = step / (height * width) * lanes->depth + depth;
    if (packing->reduction.gathered && packing->product.arithmetic != ARITHMETIC_DEPTHWISE) {
        int runs = lanes->depth / lanes->depth_run;
        int64_t number = step * lanes->depth + depth % lanes->depth_run * runs + depth / lanes->depth_run;
        int64_t padded_width = round_up(width, packing->reduction.gathered_columns);
        x = number % padded_width;
        y = number / padded_width % height;
        channel = x < width ? number / (height * padded_width) : -NO_CHANNEL;
    }
    return (Source){(int32_t)channel,
                    (int32_t)((packing->reduction.winograd ? 0 : y) * weights->strides[2] + x * weights->strides[3])};
}

static Source output_source(const Packing *packing, int64_t output) {
    const Product *product = &packing->product;
    const View *weights = &product->step.inputs[1];
    if (output >= weights->shape.dims[0]) return (Source){NO_CHANNEL, 0};
    int64_t channel = 0;
    if (packing->reduction.bundle_outputs)
        channel = output / (weights->shape.dims[0] / product->step.parameters.groups) * weights->shape.dims[1] -
                  bundle_first_channel(product, &packing->lanes, &packing->reduction, output);
    return (Source){(int32_t)channel, (int32_t)(output * weights->strides[0])};
}

static void write_tables(const Launch *launch, const void *argument, void *packed) {
    (void)launch;
    const Packing *packing = argument;
    Element *elements = packed;
    for (int i = 0; i < element_count(packing); i++) elements[i] = element_at(packing, i);
    Source *sources = (Source *)(elements + element_count(packing));
    for (int64_t step = 0; step < packing->reduction.steps; step++)
        for (int depth = 0; depth < packing->lanes.depth; depth++) *sources++ = tap_source(packing, step, depth);
    for (int64_t output = 0; output < packing->reduction.fragments * packing->lanes.outputs; output++)
        *sources++ = output_source(packing, output);
}

// As the packed type's bits.
static uint32_t weight_bits(const Buffer *buffer, int64_t index, bool as_half) {
    if (buffer->dtype == ANL_FLOAT16 && as_half) return ((const uint16_t *)buffer->data)[index];
    float value;
    if (buffer->dtype == ANL_FLOAT16)
        value = half_to_float(((const uint16_t *)buffer->data)[index]);
    else
        memcpy(&value, (const uint32_t *)buffer->data + index, sizeof value);
    if (as_half) return half_from_float(value);
    uint32_t bits;
    memcpy(&bits, &value, sizeof bits);
    return bits;
}

// One of the four rows that stand for the three from `index` on.
static uint16_t winograd_bits(const Buffer *buffer, int64_t index, int64_t row_stride, int64_t row) {
    static const float shares[4][3] = {{1, 0, 0}, {0.5f, 0.5f, 0.5f}, {0.5f, -0.5f, 0.5f}, {0, 0, 1}};
    float sum = 0;
    for (int i = 0; i < 3; i++) {
        uint32_t bits = weight_bits(buffer, index + i * row_stride, false);
        float weight;
        memcpy(&weight, &bits, sizeof weight);
        sum += shares[row][i] * weight;
    }
    return half_from_float(sum);
}

// Every step of one fragment of outputs.
static void pack_fragment(const Packing *packing, const Buffer *buffer, int64_t start, int64_t fragment,
                          const Element *elements, void *packed) {
    const View *weights = &packing->product.step.inputs[1];
    Source outputs[CHANNEL_BLOCK], taps[CHANNEL_BLOCK];
    bool as_half = packed_size(packing) == 2;
    for (int i = 0; i < packing->lanes.outputs; i++)
        outputs[i] = output_source(packing, fragment * packing->lanes.outputs + i);
    for (int64_t step = 0, at = 0; step < packing->reduction.steps; step++) {
        for (int depth = 0; depth < packing->lanes.depth; depth++) taps[depth] = tap_source(packing, step, depth);
        for (int i = 0; i < element_count(packing); i++, at++) {
            Source output = outputs[elements[i].output], tap = taps[elements[i].depth];
            int64_t channel = (int64_t)tap.channel - output.channel;
            int64_t index = start + output.offset + channel * weights->strides[1] + tap.offset;
            uint32_t bits = 0;
            if (channel >= 0 && channel < weights->shape.dims[1])
                bits = packing->reduction.winograd ? winograd_bits(buffer, index, weights->strides[2], step % 4)
                                                   : weight_bits(buffer, index, as_half);
            if (as_half)
                ((uint16_t *)packed)[at] = (uint16_t)bits;
            else
                ((uint32_t *)packed)[at] = bits;
        }
    }
}

static void pack_constant(const Launch *launch, const void *argument, void *packed) {
    const Packing *packing = argument;
    const Product *product = &packing->product;
    const View *weights = &product->step.inputs[1];
    Element elements[FRAGMENT_CAPACITY] = {0};
    for (int i = 0; i < element_count(packing); i++) elements[i] = element_at(packing, i);
    int64_t fragments = packing->reduction.fragments, count = product->image_sets * product->row_sets * fragments;
    int64_t fragment_bytes = packed_bytes(packing) / count;
    for (int64_t i = launch->part; i < count; i += launch->part_count) {
        int64_t set = i / fragments;
        int64_t start = weights->offset + set / product->row_sets * product->image_set_stride +
                        set % product->row_sets * product->row_set_stride;
        pack_fragment(packing, plan_buffer(launch->plan, weights), start, i % fragments, elements,
                      (char *)packed + i * fragment_bytes);
    }
}

static anl_status pack_on_device(Launch *launch, const Packing *packing, Digest form, Location *location) {
    const Product *product = &packing->product;
    const Reduction *reduction = &packing->reduction;
    const View *weights = &product->step.inputs[1];
    int64_t count = packed_bytes(packing) / packed_size(packing);
    int64_t entries = element_count(packing) + reduction->steps * packing->lanes.depth +
                      reduction->fragments * packing->lanes.outputs;
    Location tables;
    TRY(launch_pack(launch, digest_extend_arrangement(form, weights), entries * (int64_t)sizeof(Source), write_tables,
                    packing, sizeof *packing, &tables));
    TRY(launch_scratch(launch, packed_bytes(packing), location));
    Dispatch dispatch = {
        .shader = &shader_product_pack,
        .constants = {view_is_half(launch, weights), packed_size(packing) == 2, packing->lanes.depth,
                      packing->lanes.outputs, element_count(packing)},
    };
    TRY(dispatch_add_view(&dispatch, launch, weights));
    dispatch_add_location(&dispatch, *location);
    dispatch_add_location(&dispatch, tables);
    int64_t values[] = {count,
                        reduction->steps,
                        reduction->fragments,
                        product->row_sets,
                        product->image_set_stride,
                        product->row_set_stride,
                        weights->strides[1],
                        weights->shape.dims[1]};
    dispatch_add_words(&dispatch, values, COUNT_OF(values));
    dispatch_set_groups(&dispatch, launch, divide_up(count, PACK_GROUP_SIZE));
    return launch_dispatch(launch, &dispatch);
}

anl_status product_pack(Launch *launch, const Product *product, const Lanes *lanes, Location *location, int *phase) {
    Packing packing = {*product, *lanes, product_reduction(product, lanes)};
    if (packed_bytes(&packing) > INT32_MAX)
        return FAIL(ANL_ERROR_UNSUPPORTED, "the packed weights would take over 2 GiB");
    int64_t traits[] = {product->arithmetic,        product->step.parameters.groups,
                        packing.reduction.gathered, packing.reduction.winograd,
                        packing.reduction.channels, lanes->depth,
                        product->image_sets,        product->row_sets,
                        product->image_set_stride,  product->row_set_stride};
    Digest form = digest_extend(digest_of("product", sizeof "product"), traits, sizeof traits);
    const View *weights = &product->step.inputs[1];
    *phase = !product->weights_are_constant;
    if (*phase) return pack_on_device(launch, &packing, form, location);
    return launch_pack_in_parts(launch, weight_key(launch->plan, weights, &form, sizeof form), packed_bytes(&packing),
                                pack_constant, &packing, sizeof packing, location);
}

// As [block of channels][tap][channel].
static void pack_filter(const Launch *launch, const void *argument, void *packed) {
    const View *weights = argument;
    const Buffer *buffer = plan_buffer(launch->plan, weights);
    const int64_t *size = weights->shape.dims, taps = size[2] * size[3];
    for (int64_t i = 0; i < round_up(size[0], CHANNEL_BLOCK) * taps; i++) {
        int64_t tap = i / CHANNEL_BLOCK % taps, channel = i / CHANNEL_BLOCK / taps * CHANNEL_BLOCK + i % CHANNEL_BLOCK;
        int64_t index = view_element_offset(weights, (int64_t[]){channel, 0, tap / size[3], tap % size[3]});
        ((uint32_t *)packed)[i] = channel < size[0] ? weight_bits(buffer, index, false) : 0;
    }
}

anl_status product_pack_filter(Launch *launch, const Product *product, Location *location) {
    const View *weights = &product->filter.weights;
    const int64_t *size = weights->shape.dims;
    int64_t bytes = round_up(size[0], CHANNEL_BLOCK) * size[2] * size[3] * (int64_t)sizeof(float);
    return launch_pack(launch, weight_key(launch->plan, weights, "filter", sizeof "filter"), bytes, pack_filter,
                       weights, sizeof *weights, location);
}
