// anylane detect: the objects in each picture or frame.
#include "annotate.h"
#include "detection_formats.h"
#include "job.h"
#include "report.h"

#include <stdlib.h>

typedef struct DetectJob {
    anl_detector *detector;
    json_t *coco;
} DetectJob;

static void print_detections(const Item *item, const anl_detection *detections, size_t count, double elapsed) {
    char *label = item_label(item);
    print_line("%s: %zu found (%.1f ms)", label, count, elapsed);
    free(label);
    for (const anl_detection *found = detections; found < detections + count; found++)
        print_line("%7.1f%% %5d  %-20s %7.1f %7.1f %7.1f %7.1f", 100 * found->label.score, found->label.index,
                   found->label.name ? found->label.name : "", found->box[0], found->box[1], found->box[2],
                   found->box[3]);
}

static bool detect_item(const Options *options, void *argument, Item *item) {
    DetectJob *job = argument;
    const anl_detection *detections;
    size_t count;
    double start = now_ms();
    if (!check_for(item->path, anl_detect(job->detector, &item->picture.image, &detections, &count))) return false;
    double elapsed = now_ms() - start;

    if (options->json)
        print_item_json(item,
                        json_pack("{s:o, s:f}", "detections", json_detections(item, detections, count), "ms", elapsed));
    else
        print_detections(item, detections, count, elapsed);
    if (options->coco) coco_append(job->coco, detector_has_coco_classes(job->detector), item, detections, count);
    return (!options->yolo || yolo_write(options->yolo, item, detections, count)) &&
           (!options->output || annotate_picture(&item->picture, detections, count));
}

static bool detect_sources(const Options *options, const JobParts *parts) {
    anl_detector_options settings = {
        .precision = (anl_precision)options->precision,
        .labels = parts->labels.items,
        .label_count = parts->labels.count,
        .score = options->score,
        .iou = options->iou,
        .limit = (size_t)options->limit,
        .size = options->size,
        .task = (anl_detect_task)options->task,
        .head = (anl_detect_head)options->head,
    };
    DetectJob job = {0};
    if (!check_for(options->model, anl_detector_create(parts->context, parts->graph, &settings, &job.detector)))
        return false;
    job.coco = json_array();
    bool succeeded = batch_run(options, options->output, detect_item, &job);
    if (options->coco) succeeded &= file_write_json(options->coco, job.coco);
    json_decref(job.coco);
    anl_detector_destroy(job.detector);
    return succeeded;
}

const Command detect_command = {
    .name = "detect",
    .summary = "Find objects in pictures or video with a YOLO model",
    .operands = OPERANDS_MODEL_AND_SOURCES,
    .options = "labels score iou limit size task head yolo coco",
    .output = "also draw the results: into this file for one source, else into this folder",
    .run_job = detect_sources,
};
