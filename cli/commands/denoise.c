// anylane denoise: each rendered picture, with its noise removed.
#include "batch.h"
#include "job.h"
#include "report.h"

typedef struct DenoiseJob {
    anl_denoiser *denoiser;
    Picture albedo, normal;
} DenoiseJob;

static anl_status denoise_image(void *argument, const anl_image *colour, const anl_image *output) {
    const DenoiseJob *job = argument;
    const anl_image *albedo = &job->albedo.image, *normal = &job->normal.image;
    return anl_denoise(job->denoiser, colour, albedo->pixels ? albedo : NULL, normal->pixels ? normal : NULL, output);
}

static bool denoise_item(const Options *options, void *job, Item *item) {
    return item_transform(options, item, 1, denoise_image, job);
}

static bool denoise_sources(const Options *options, const JobParts *parts) {
    anl_denoiser_options settings = {(anl_precision)options->precision, tiling_of(options), options->low_range};
    DenoiseJob job = {0};
    bool succeeded =
        (!options->albedo || picture_read(options->albedo, &job.albedo)) &&
        (!options->normal || picture_read(options->normal, &job.normal)) &&
        check_for(options->model, anl_denoiser_create(parts->context, parts->graph, &settings, &job.denoiser)) &&
        batch_run(options, options->output, &(Work){denoise_item, {&job}, 1});
    anl_denoiser_destroy(job.denoiser);
    picture_free(&job.albedo);
    picture_free(&job.normal);
    return succeeded;
}

const Command denoise_command = {
    .name = "denoise",
    .summary = "Remove the noise from rendered pictures",
    .operands = OPERANDS_MODEL_AND_SOURCES,
    .options = "albedo normal ldr memory tile overlap",
    .output = "the result: a file for one source, else a folder",
    .needs_output = true,
    .run_job = denoise_sources,
};
