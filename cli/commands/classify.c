// anylane classify: the likeliest classes of each picture.
#include "batch.h"
#include "job.h"
#include "report.h"

#include <stdlib.h>
#include <string.h>

static json_t *json_classes(const anl_class *classes, size_t count) {
    json_t *list = json_array();
    for (const anl_class *class = classes; class < classes + count; class++)
        json_array_append_new(list, json_class(class));
    return list;
}

static bool classify_item(const Options *options, void *classifier, Item *item) {
    const anl_class *classes;
    size_t count;
    picture_make_srgb(&item->picture);
    double start = clock_milliseconds();
    if (!check_for(item->path, anl_classify(classifier, &item->picture.image, &classes, &count))) return false;
    double elapsed = clock_milliseconds() - start;

    if (options->json) {
        print_item_json(item, json_pack("{s:o, s:f}", "classes", json_classes(classes, count), "ms", elapsed));
        return true;
    }
    char *label = item_label(item);
    print_line("%s (%.1f ms)", label, elapsed);
    free(label);
    for (const anl_class *class = classes; class < classes + count; class++)
        print_line("%7.1f%% %5d  %s", 100 * class->score, class->index, class->name ? class->name : "");
    return true;
}

static bool classify_sources(const Options *options, const JobParts *parts) {
    anl_classifier_options settings = {
        .precision = (anl_precision)options->precision,
        .labels = parts->labels.items,
        .label_count = parts->labels.count,
        .top = (size_t)options->top,
        .preset = (anl_classify_preset)options->preset,
        .crop = options->crop,
    };
    memcpy(settings.mean, options->mean, sizeof settings.mean);
    memcpy(settings.deviation, options->deviation, sizeof settings.deviation);

    anl_classifier *classifier;
    if (!check_for(options->model, anl_classifier_create(parts->context, parts->graph, &settings, &classifier)))
        return false;
    bool succeeded = batch_run(options, NULL, &(Work){classify_item, {classifier}, 1});
    anl_classifier_destroy(classifier);
    return succeeded;
}

const Command classify_command = {
    .name = "classify",
    .summary = "Name what pictures show",
    .operands = OPERANDS_MODEL_AND_SOURCES,
    .options = "labels top preset mean std crop",
    .run_job = classify_sources,
};
