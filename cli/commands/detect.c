// anylane detect: the objects in each picture or frame.
#include "annotate.h"
#include "base/system.h"
#include "detection_formats.h"
#include "engine.h"
#include "job.h"
#include "report.h"

#include <stdlib.h>

typedef struct DetectJob {
    anl_detector *detector;
    Coco *coco; // shared by all
    const anl_detection *detections;
    size_t count;
    double elapsed_ms;
} DetectJob;

static void print_detections(const DetectJob *job, const Item *item) {
    char *label = item_label(item);
    print_line("%s: %zu found (%.1f ms)", label, job->count, job->elapsed_ms);
    free(label);
    for (const anl_detection *found = job->detections; found < job->detections + job->count; found++)
        print_line("%7.1f%% %5d  %-20s %7.1f %7.1f %7.1f %7.1f", 100 * found->label.score, found->label.index,
                   found->label.name ? found->label.name : "", found->box[0], found->box[1], found->box[2],
                   found->box[3]);
}

static bool detect_item(const Options *options, void *argument, Item *item) {
    DetectJob *job = argument;
    picture_make_srgb(&item->picture);
    double start = clock_milliseconds();
    if (!check_for(item->path, anl_detect(job->detector, &item->picture.image, &job->detections, &job->count)))
        return false;
    job->elapsed_ms = clock_milliseconds() - start;
    return !options->output || annotate_picture(&item->picture, job->detections, job->count);
}

static bool report_item(const Options *options, void *argument, Item *item) {
    const DetectJob *job = argument;
    if (options->json)
        print_item_json(item, json_pack("{s:o, s:f}", "detections", json_detections(item, job->detections, job->count),
                                        "ms", job->elapsed_ms));
    else
        print_detections(job, item);
    if (options->coco && !coco_append(job->coco, item, job->detections, job->count)) return false;
    return !options->yolo || yolo_write(options->yolo, item, job->detections, job->count);
}

// `threads` is 0 for the parts' own context.
static bool detector_open(const Options *options, const JobParts *parts, int threads, anl_detector **detector) {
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
    anl_context *own = NULL;
    bool opened =
        (!threads || context_open(&(Options){.device = "cpu", .threads = threads}, &own)) &&
        check_for(options->model, anl_detector_create(own ? own : parts->context, parts->graph, &settings, detector));
    anl_context_destroy(own);
    return opened;
}

// A detector's layers are small, so a CPU gets through more pictures when its cores are divided among several.
static int count_jobs(const Options *options, const JobParts *parts, int threads) {
    if (anl_context_device(parts->context)->kind != ANL_DEVICE_CPU || !batch_is_bulk(options)) return 1;
    int count = JOB_LIMIT;
    while (threads % count) count--;
    return count;
}

static bool detect_sources(const Options *options, const JobParts *parts) {
    int threads = options->threads ? options->threads : usable_core_count(),
        count = count_jobs(options, parts, threads);
    DetectJob jobs[JOB_LIMIT] = {0};
    Work work = {report_item, .job_count = (size_t)count, .run = detect_item};
    Coco coco;
    bool opened = true;
    for (int index = 0; index < count && opened; index++) {
        jobs[index].coco = &coco;
        work.jobs[index] = &jobs[index];
        opened = detector_open(options, parts, count > 1 ? threads / count : 0, &jobs[index].detector);
    }
    opened = opened && (!options->coco || coco_open(&coco, options->coco, jobs[0].detector));
    bool succeeded = opened && batch_run(options, options->output, &work);
    if (opened && options->coco) succeeded &= coco_close(&coco);
    for (int index = 0; index < count; index++) anl_detector_destroy(jobs[index].detector);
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
