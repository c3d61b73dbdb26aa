// Denoising with Open Image Denoise's conventions: the network sees colour in 0 to 1, through a transfer curve.
#include "base/error.h"
#include "base/shape.h"
#include "vision/tiler.h"

#include <math.h>

#define BRIGHTEST 65504.0f

struct anl_denoiser {
    Tiler tiler;
    bool low_range;
};

// slope * y up to `toe`; then gain * y ^ power + offset up to `shoulder`; then a * ln(y + b) + c.
typedef struct Curve {
    float slope, toe, gain, power, offset, shoulder, a, b, c;
} Curve;

static const Curve srgb_curve = {12.92f, 0.0031308f, 1.055f, 1 / 2.4f, -0.055f};
static const Curve perceptual_curve = {1412.83765f,   1.5794576e-6f, 1.64593172f,    0.431384981f, -0.00294139609f,
                                       0.0322087631f, 0.192653254f,  0.00626026094f, 0.998620152f};

static Value build_choice(Builder *builder, Value x, float boundary, Value below, Value above) {
    return NODE("Where", NODE("Greater", x, SCALAR(boundary)), above, below);
}

static Value build_curve(Builder *builder, const Curve *curve, Value y) {
    Value middle = build_linear(builder, NODE("Pow", y, SCALAR(curve->power)), curve->gain, curve->offset);
    Value lower = build_choice(builder, y, curve->toe, build_linear(builder, y, curve->slope, 0), middle);
    if (curve->shoulder == 0) return lower;
    Value upper = build_linear(builder, NODE("Log", build_linear(builder, y, 1, curve->b)), curve->a, curve->c);
    return build_choice(builder, y, curve->shoulder, lower, upper);
}

static Value build_inverse_curve(Builder *builder, const Curve *curve, Value x) {
    Value base = build_linear(builder, x, 1 / curve->gain, -curve->offset / curve->gain);
    Value lower = build_choice(builder, x, curve->slope * curve->toe, build_linear(builder, x, 1 / curve->slope, 0),
                               NODE("Pow", base, SCALAR(1 / curve->power)));
    if (curve->shoulder == 0) return lower;
    Value growth = NODE("Exp", build_linear(builder, x, 1 / curve->a, -curve->c / curve->a));
    return build_choice(builder, x, curve->a * logf(curve->shoulder + curve->b) + curve->c, lower,
                        build_linear(builder, growth, 1, -curve->b));
}

static Value build_finite(Builder *builder, const anl_image *image, Value rgb) {
    if (image->dtype != ANL_FLOAT32) return rgb;
    return NODE("Where", NODE("Less", NODE("Abs", rgb), SCALAR(INFINITY)), rgb, SCALAR(0));
}

static Value build_guide(Builder *builder, const anl_image *image, Value rgb, bool is_normal) {
    Value guide = build_finite(builder, image, rgb);
    if (is_normal && image->dtype == ANL_FLOAT32) guide = build_linear(builder, guide, 0.5f, 0.5f);
    return build_clip(builder, guide, 0, 1);
}

// The means of each SURVEY_BLOCK rows of [length, columns], the last of which may be fewer. The result is transposed.
static Value build_block_means(Builder *builder, Value x, int length) {
    int64_t blocks = divide_up(length, SURVEY_BLOCK);
    float *shares = builder_allocate(builder, (size_t)blocks, sizeof *shares);
    for (int64_t block = 0; shares && block < blocks; block++)
        shares[block] = 1 / (float)smaller(SURVEY_BLOCK, length - block * SURVEY_BLOCK);
    x = NODE("Pad", x, INTEGERS(0, 0, blocks * SURVEY_BLOCK - length, 0));
    x = NODE_WITH("ReduceSum", ATTRIBUTES(INTEGER("keepdims", 0)),
                  NODE("Reshape", x, INTEGERS(blocks, SURVEY_BLOCK, -1)), INTEGERS(1));
    return NODE("Transpose", NODE("Mul", x, build_constant(builder, ANL_FLOAT32, SHAPE(blocks, 1), shares)));
}

// Of the blocks that are not black: the sum of their luminances' logarithms, and their number.
static Value build_brightness(Builder *builder, const anl_image *image, Value rgb) {
    const float black = 1e-8f, summable = 1e36f;
    rgb = build_clip(builder, build_finite(builder, image, rgb), 0, summable);
    Value means = NODE("Squeeze", build_grey(builder, rgb, (float[]){0.212671f, 0.71516f, 0.072169f}), INTEGERS(0, 1));
    means = build_block_means(builder, build_block_means(builder, means, image->height), image->width);
    means = NODE("Reshape", means, INTEGERS(-1));
    return CONCAT(0, NODE("ReduceSum", build_choice(builder, means, black, SCALAR(0), NODE("Log", means))),
                  NODE("ReduceSum", build_choice(builder, means, black, SCALAR(0), SCALAR(1))));
}

// Brings the geometric mean of the blocks' luminances to middle grey.
static Value build_exposure(Builder *builder, Value brightness) {
    Value log_sum = build_slice(builder, brightness, 0, 0, 1), count = build_slice(builder, brightness, 0, 1, 2);
    return build_choice(builder, count, 0, SCALAR(1),
                        NODE("Div", SCALAR(0.18f), NODE("Exp", NODE("Div", log_sum, count))));
}

// Only HDR has a survey.
static Planes build_denoising(Builder *builder, const Tiler *tiler, const TiledWork *tile, const Planes *inputs,
                              Value survey) {
    Planes colour = {build_finite(builder, &tile->inputs[0], inputs[0].rgb), inputs[0].alpha};
    Value features[TILER_INPUT_LIMIT];
    for (size_t index = 1; index < tile->input_count; index++)
        features[index] = build_guide(builder, &tile->inputs[index], inputs[index].rgb, index == 2);

    Value exposure = survey ? build_exposure(builder, survey) : NULL;
    const Curve *curve = exposure ? &perceptual_curve : tile->inputs[0].dtype == ANL_FLOAT32 ? &srgb_curve : NULL;
    float peak = exposure ? curve->a * logf(BRIGHTEST + curve->b) + curve->c : 1;

    Value x =
        build_clip(builder, exposure ? NODE("Mul", colour.rgb, exposure) : colour.rgb, 0, exposure ? BRIGHTEST : 1);
    features[0] = curve ? build_linear(builder, build_curve(builder, curve, x), 1 / peak, 0) : x;
    x = build_node(builder, "Concat", ATTRIBUTES(INTEGER("axis", 1)), features, tile->input_count);
    x = build_clip(builder, build_tiled_network(builder, tiler, x), 0, 1);
    if (curve) x = build_inverse_curve(builder, curve, build_linear(builder, x, peak, 0));
    return (Planes){exposure ? NODE("Div", x, exposure) : x, colour.alpha};
}

static anl_status denoiser_initialize(anl_denoiser *denoiser, anl_context *context, const anl_graph *graph,
                                      const anl_denoiser_options *options) {
    Tiler *tiler = &denoiser->tiler;
    denoiser->low_range = options->low_range;
    TRY(tiler_initialize(tiler, context, graph, options->precision, &options->tiling));
    if (tiler->network.channels % 3 == 0 && tiler->output_channels == 3 && tiler->scale == 1) return ANL_OK;
    return FAIL(ANL_ERROR_UNSUPPORTED, "a denoiser takes 3, 6 or 9 channels and gives 3 of the same size");
}

anl_status anl_denoiser_create(anl_context *context, const anl_graph *graph, const anl_denoiser_options *options,
                               anl_denoiser **denoiser) {
    REQUIRE_ARGUMENTS(context && graph && denoiser);
    anl_denoiser *created = ALLOCATE(anl_denoiser, 1);
    if (!created) return FAIL_OUT_OF_MEMORY();
    anl_status status = denoiser_initialize(created, context, graph, options ? options : &(anl_denoiser_options){0});
    return FINISH_CREATING(denoiser, created, status, denoiser);
}

void anl_denoiser_destroy(anl_denoiser *denoiser) {
    if (denoiser) tiler_destroy(&denoiser->tiler);
    memory_free(denoiser);
}

anl_status anl_denoise(anl_denoiser *denoiser, const anl_image *colour, const anl_image *albedo,
                       const anl_image *normal, const anl_image *output) {
    REQUIRE_ARGUMENTS(denoiser);
    static const char *const needs[] = {"colour alone", "colour and albedo", "colour, albedo and normals"};
    TiledWork work = {build_denoising, .input_count = (size_t)denoiser->tiler.network.channels / 3};
    if ((albedo != NULL) != (work.input_count > 1) || (normal != NULL) != (work.input_count > 2))
        return FAIL(ANL_ERROR_ARGUMENT, "the model takes %s", needs[work.input_count - 1]);
    TRY(image_accept(colour, &work.inputs[0]));
    if (albedo) TRY(image_accept(albedo, &work.inputs[1]));
    if (normal) TRY(image_accept(normal, &work.inputs[2]));
    TRY(image_accept(output, &work.output));
    if (work.inputs[0].dtype == ANL_FLOAT32 && !denoiser->low_range) work.build_survey = build_brightness;
    return tiler_run(&denoiser->tiler, &work);
}
