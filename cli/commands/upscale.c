// anylane upscale: each picture or frame, enlarged by a network.
#include "batch.h"
#include "job.h"
#include "report.h"

static anl_status upscale_image(void *upscaler, const anl_image *input, const anl_image *output) {
    return anl_upscale(upscaler, input, output);
}

static bool upscale_item(const Options *options, void *upscaler, Item *item) {
    return item_transform(options, item, anl_upscaler_scale(upscaler), upscale_image, upscaler);
}

static bool upscale_sources(const Options *options, const JobParts *parts) {
    anl_upscaler_options settings = {(anl_precision)options->precision, tiling_of(options)};
    anl_upscaler *upscaler = NULL;
    bool succeeded =
        check_for(options->model, anl_upscaler_create(parts->context, parts->graph, &settings, &upscaler)) &&
        batch_run(options, options->output, &(Work){upscale_item, {upscaler}, 1});
    anl_upscaler_destroy(upscaler);
    return succeeded;
}

const Command upscale_command = {
    .name = "upscale",
    .summary = "Enlarge pictures or video",
    .operands = OPERANDS_MODEL_AND_SOURCES,
    .options = "memory tile overlap",
    .output = "the result: a file for one source, else a folder",
    .needs_output = true,
    .run_job = upscale_sources,
};
