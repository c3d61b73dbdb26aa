// Denoising with Open Image Denoise's conventions: the network sees colour in 0 to 1, through a transfer curve.
#include "base/error.h"
#include "vision/tiler.h"

#include <float.h>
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

static Planes build_finite_planes(Builder *builder, const anl_image *image) {
    Planes planes = build_unit_planes(builder, image);
    if (image->dtype != ANL_FLOAT32) return planes;
    planes.rgb = NODE("Where", NODE("Or", NODE("IsNaN", planes.rgb), NODE("IsInf", planes.rgb)), SCALAR(0), planes.rgb);
    return planes;
}

static Value build_guide(Builder *builder, const anl_image *image, bool is_normal) {
    Value guide = build_finite_planes(builder, image).rgb;
    if (is_normal && image->dtype == ANL_FLOAT32) guide = build_linear(builder, guide, 0.5f, 0.5f);
    return build_clip(builder, guide, 0, 1);
}

// The work's parameter is the exposure, which only HDR has.
static Planes build_denoising(Builder *builder, const Tiler *tiler, const TiledWork *tile) {
    Planes colour = build_finite_planes(builder, &tile->inputs[0]);
    Value features[TILER_INPUT_LIMIT];
    for (size_t index = 1; index < tile->input_count; index++)
        features[index] = build_guide(builder, &tile->inputs[index], index == 2);

    Value exposure = tile->parameter ? build_input(builder, ANL_FLOAT32, (anl_shape){0}) : NULL;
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

static float mean_luminance(const anl_image *image, Rectangle block) {
    static const float weights[3] = {0.212671f, 0.71516f, 0.072169f};
    const int *channels = image_colour_channels(image), step = anl_pixel_channels(image->format);
    double sum = 0;
    for (int y = block.top; y < block.top + block.height; y++) {
        const float *row = (const float *)((const uint8_t *)image->pixels + (size_t)y * image->stride);
        for (int x = block.left; x < block.left + block.width; x++) {
            float luminance = 0;
            for (int colour = 0; colour < 3; colour++) {
                float sample = row[x * step + channels[colour]];
                luminance += sample > 0 && sample <= FLT_MAX ? weights[colour] * sample : 0;
            }
            sum += luminance;
        }
    }
    return (float)(sum / block.width / block.height);
}

enum { BLOCK = 16 };

// For one row of blocks.
typedef struct Brightness {
    const anl_image *image;
    double log_sum;
    int count;
} Brightness;

static void measure_blocks(void *rows, size_t index, int worker) {
    (void)worker;
    Brightness *row = (Brightness *)rows + index;
    const anl_image *image = row->image;
    int top = (int)index * BLOCK, height = (int)smaller(BLOCK, image->height - top);
    for (int left = 0; left < image->width; left += BLOCK) {
        float luminance =
            mean_luminance(image, (Rectangle){left, top, (int)smaller(BLOCK, image->width - left), height});
        if (luminance <= 1e-8f) continue;
        row->log_sum += logf(luminance);
        row->count++;
    }
}

// Brings the geometric mean of the blocks' luminances to middle grey. It needs the whole picture, so it comes before
// the tiles, and on the host, where reading the picture costs no more than sending it.
static anl_status measure_exposure(ThreadPool *threads, const anl_image *image, float *exposure) {
    size_t row_count = (size_t)divide_up(image->height, BLOCK);
    Brightness *rows = ALLOCATE(Brightness, row_count);
    if (!rows) return FAIL_OUT_OF_MEMORY();
    for (size_t index = 0; index < row_count; index++) rows[index].image = image;
    thread_pool_run(threads, row_count, measure_blocks, rows);
    double log_sum = 0, count = 0;
    for (size_t index = 0; index < row_count; index++) {
        log_sum += rows[index].log_sum;
        count += rows[index].count;
    }
    memory_free(rows);
    *exposure = count > 0 ? (float)(0.18 / exp(log_sum / count)) : 1;
    return ANL_OK;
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

    float exposure;
    if (work.inputs[0].dtype == ANL_FLOAT32 && !denoiser->low_range) {
        TRY(measure_exposure(denoiser->tiler.threads, &work.inputs[0], &exposure));
        work.parameter = &exposure;
    }
    return tiler_run(&denoiser->tiler, &work);
}
