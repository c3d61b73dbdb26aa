// Upscaling: the network sees colour or luma, and the rest is resized around it.
#include "base/error.h"
#include "base/shape.h"
#include "vision/tiler.h"

struct anl_upscaler {
    Tiler tiler;
};

static anl_status upscaler_initialize(Tiler *tiler, anl_context *context, const anl_graph *graph,
                                      const anl_upscaler_options *options) {
    TRY(tiler_initialize(tiler, context, graph, options->precision, &options->tiling));
    if (tiler->network.channels == tiler->output_channels) return ANL_OK;
    return FAIL(ANL_ERROR_UNSUPPORTED, "an upscaler gives as many channels as it takes, not %d for %d",
                tiler->output_channels, tiler->network.channels);
}

anl_status anl_upscaler_create(anl_context *context, const anl_graph *graph, const anl_upscaler_options *options,
                               anl_upscaler **upscaler) {
    REQUIRE_ARGUMENTS(context && graph && upscaler);
    anl_upscaler *created = ALLOCATE(anl_upscaler, 1);
    if (!created) return FAIL_OUT_OF_MEMORY();
    anl_status status =
        upscaler_initialize(&created->tiler, context, graph, options ? options : &(anl_upscaler_options){0});
    return FINISH_CREATING(upscaler, created, status, upscaler);
}

void anl_upscaler_destroy(anl_upscaler *upscaler) {
    if (upscaler) tiler_destroy(&upscaler->tiler);
    memory_free(upscaler);
}

int anl_upscaler_scale(const anl_upscaler *upscaler) {
    return upscaler ? upscaler->tiler.scale : 0;
}

static Value build_enlarged(Builder *builder, Value planes, int channels, const anl_image *output) {
    return build_resize(builder, planes, FILTER_BICUBIC, SHAPE(1, channels, output->height, output->width));
}

static Planes build_upscaling(Builder *builder, const Tiler *tiler, const TiledWork *tile, const Planes *inputs,
                              Value survey) {
    (void)survey;
    Planes input = inputs[0];
    Value alpha = input.alpha ? build_enlarged(builder, input.alpha, 1, &tile->output) : NULL;
    if (tiler->network.channels == 3) return (Planes){build_tiled_network(builder, tiler, input.rgb), alpha};

    Value luma = build_luma(builder, input.rgb);
    Value chroma = build_enlarged(builder, NODE("Sub", input.rgb, luma), 3, &tile->output);
    return (Planes){NODE("Add", build_tiled_network(builder, tiler, luma), chroma), alpha};
}

anl_status anl_upscale(anl_upscaler *upscaler, const anl_image *input, const anl_image *output) {
    REQUIRE_ARGUMENTS(upscaler);
    TiledWork work = {build_upscaling, .input_count = 1};
    TRY(image_accept(input, &work.inputs[0]));
    TRY(image_accept(output, &work.output));
    return tiler_run(&upscaler->tiler, &work);
}
