// Detecting: letterbox, run, choose among the candidates, and take them back to the picture's pixels.
#include "base/error.h"
#include "vision/canvas.h"
#include "vision/labels.h"
#include "vision/mask.h"
#include "vision/selection.h"

#include <math.h>

enum { LETTERBOX_GREY = 114, FIRST_CAPACITY = 512 };
enum { OUTPUT_ROWS, OUTPUT_PASSING, OUTPUT_PROTOTYPES };

struct anl_detector {
    PictureNetwork network;
    Canvas canvas;
    Masker *masker;
    Labels labels;
    YoloHead head;
    anl_detector_options options;
    int64_t capacity; // for anchors over the threshold, which grows when a picture needs more
    Region results;
};

static anl_status accept_options(const anl_detector_options *given, anl_detector_options *options) {
    if (given) *options = *given;
    if (options->score == 0) options->score = 0.25f;
    if (options->iou == 0) options->iou = 0.7f;
    if (options->limit == 0) options->limit = 300;
    if (options->score > 0 && options->score <= 1 && options->iou > 0 && options->iou <= 1) return ANL_OK;
    return FAIL(ANL_ERROR_ARGUMENT, "the score and the IoU must be from 0 to 1");
}

static size_t build_detection(Builder *builder, const void *job, Value rgb, Value outputs[STAGE_OUTPUT_LIMIT]) {
    const anl_detector *detector = job;
    bool has_masks = detector->head.task == ANL_TASK_MASKS;
    Value raw[2] = {0};
    build_network_on_rgb(builder, &detector->network, rgb, raw, 1 + has_masks);
    outputs[OUTPUT_ROWS] = build_selection(builder, &detector->head, &detector->options, detector->capacity, raw[0],
                                           &outputs[OUTPUT_PASSING]);
    outputs[OUTPUT_PROTOTYPES] = raw[1];
    return OUTPUT_PROTOTYPES + has_masks;
}

static anl_status detector_initialize(anl_detector *detector, anl_context *context, const anl_graph *graph,
                                      const anl_detector_options *given) {
    const anl_detector_options *options = &detector->options;
    const YoloHead *head = &detector->head;
    TRY(accept_options(given, &detector->options));
    TRY(picture_network_initialize(&detector->network, graph, 2));
    TRY(yolo_head_recognise(&detector->network, graph, options, &detector->head));
    TRY(labels_load(&detector->labels, options->labels, options->label_count, graph));
    if (head->class_count) TRY(labels_check_count(&detector->labels, head->class_count));
    detector->capacity = FIRST_CAPACITY;
    detector->canvas = (Canvas){FILTER_BILINEAR, LETTERBOX_GREY, options->precision, build_detection, detector};
    TRY(canvas_initialize(&detector->canvas, context));
    if (head->task != ANL_TASK_MASKS) return ANL_OK;
    return masker_create(anl_model_context(detector->canvas.network.model), &detector->masker);
}

anl_status anl_detector_create(anl_context *context, const anl_graph *graph, const anl_detector_options *options,
                               anl_detector **detector) {
    REQUIRE_ARGUMENTS(context && graph && detector);
    anl_detector *created = ALLOCATE(anl_detector, 1);
    if (!created) return FAIL_OUT_OF_MEMORY();
    anl_status status = detector_initialize(created, context, graph, options);
    return FINISH_CREATING(detector, created, status, detector);
}

void anl_detector_destroy(anl_detector *detector) {
    if (!detector) return;
    canvas_destroy(&detector->canvas);
    masker_destroy(detector->masker);
    picture_network_destroy(&detector->network);
    labels_destroy(&detector->labels);
    region_free(&detector->results);
    memory_free(detector);
}

size_t anl_detector_class_count(const anl_detector *detector) {
    return detector ? (size_t)larger(detector->head.class_count, (int64_t)detector->labels.count) : 0;
}

const char *anl_detector_label(const anl_detector *detector, int index) {
    return detector ? labels_name(&detector->labels, index) : NULL;
}

static Placement place_letterbox(const YoloHead *head, const anl_image *image) {
    double gain = fmin((double)head->width / image->width, (double)head->height / image->height);
    int width = (int)larger(lrint(image->width * gain), 1), height = (int)larger(lrint(image->height * gain), 1);
    Placement placement = {image, head->width, head->height};
    if (head->stride)
        placement = (Placement){image, (int)round_up(width, head->stride), (int)round_up(height, head->stride)};
    placement.picture = (Rectangle){(placement.width - width) / 2, (placement.height - height) / 2, width, height};
    return placement;
}

static float picture_x(const Placement *letterbox, float x) {
    return (x - (float)letterbox->picture.left) * (float)letterbox->image->width / (float)letterbox->picture.width;
}

static float picture_y(const Placement *letterbox, float y) {
    return (y - (float)letterbox->picture.top) * (float)letterbox->image->height / (float)letterbox->picture.height;
}

static float clamp(float coordinate, int size) {
    return fminf(fmaxf(coordinate, 0), (float)size);
}

static void place_box(const Placement *letterbox, const Choice *choice, anl_detection *detection) {
    static const float corner_signs[4][2] = {{1, 1}, {1, -1}, {-1, -1}, {-1, 1}};
    float *box = detection->box, c = cosf(choice->angle), s = sinf(choice->angle);
    int sizes[2] = {letterbox->image->width, letterbox->image->height};
    for (int corner = 0; corner < 4; corner++) {
        float along = corner_signs[corner][0] * choice->width / 2,
              across = corner_signs[corner][1] * choice->height / 2;
        float *point = detection->corners[corner];
        point[0] = picture_x(letterbox, choice->x + along * c - across * s);
        point[1] = picture_y(letterbox, choice->y + along * s + across * c);
        for (int axis = 0; axis < 2; axis++) {
            float inside = clamp(point[axis], sizes[axis]);
            box[axis] = corner ? fminf(box[axis], inside) : inside;
            box[axis + 2] = corner ? fmaxf(box[axis + 2], inside) : inside;
        }
    }
}

static anl_status place_keypoints(anl_detector *detector, const Placement *letterbox, const float *fields,
                                  anl_detection *detection) {
    int step = detector->head.keypoint_fields, count = detector->head.extra_count / step;
    anl_keypoint *keypoints = region_allocate(&detector->results, (size_t)count, sizeof *keypoints);
    if (!keypoints) return FAIL_OUT_OF_MEMORY();
    for (int index = 0; index < count; index++, fields += step)
        keypoints[index] =
            (anl_keypoint){clamp(picture_x(letterbox, fields[0]), letterbox->image->width),
                           clamp(picture_y(letterbox, fields[1]), letterbox->image->height), step == 3 ? fields[2] : 1};
    detection->keypoints = keypoints;
    detection->keypoint_count = (size_t)count;
    return ANL_OK;
}

// As in ultralytics, a detection whose mask is empty is dropped.
static anl_status add_masks(anl_detector *detector, const Placement *letterbox, const Choice *choices,
                            anl_detection *detections, size_t *count) {
    anl_tensor *prototypes = anl_session_output(detector->canvas.network.session, OUTPUT_PROTOTYPES);
    const anl_shape *shape = anl_tensor_shape(prototypes);
    if (shape->rank != 4 || shape->dims[0] != 1 || shape->dims[1] != detector->head.extra_count ||
        !anl_tensor_bytes(prototypes) || shape->dims[2] > letterbox->height || shape->dims[3] > letterbox->width)
        return FAIL(ANL_ERROR_MODEL, "the mask prototypes do not have the shape that the model declares");
    TRY(masker_run(detector->masker, prototypes, letterbox, choices, detections, *count, &detector->results));
    size_t kept = 0;
    for (size_t index = 0; index < *count; index++)
        if (detections[index].mask.pixels) detections[kept++] = detections[index];
    *count = kept;
    return ANL_OK;
}

static anl_status run_with_room(anl_detector *detector, const Placement *letterbox) {
    for (;;) {
        TRY(canvas_run(&detector->canvas, letterbox, OUTPUT_PROTOTYPES));
        int64_t passing = (int64_t)*(const float *)detector->canvas.network.outputs[OUTPUT_PASSING].data;
        int64_t capacity = detector->capacity;
        if (passing <= capacity) return ANL_OK;
        while (detector->capacity < passing) detector->capacity *= 4;
        anl_status status = canvas_rebuild(&detector->canvas);
        if (status != ANL_OK) detector->capacity = capacity;
        TRY(status);
    }
}

anl_status anl_detect(anl_detector *detector, const anl_image *image, const anl_detection **detections, size_t *count) {
    REQUIRE_ARGUMENTS(detector && detections && count);
    anl_image accepted;
    TRY(image_accept(image, &accepted));
    Placement letterbox = place_letterbox(&detector->head, &accepted);
    TRY(run_with_room(detector, &letterbox));

    Choice *choices;
    region_free(&detector->results);
    TRY(selection_read(&detector->head, &detector->options, &detector->canvas.network.outputs[OUTPUT_ROWS],
                       &detector->results, &choices, count));
    anl_detection *found = region_allocate(&detector->results, *count, sizeof *found);
    if (!(*detections = found)) return FAIL_OUT_OF_MEMORY();
    anl_detect_task task = detector->head.task;
    for (size_t index = 0; index < *count; index++) {
        const Choice *choice = &choices[index];
        found[index].label = (anl_class){choice->class, labels_name(&detector->labels, choice->class), choice->score};
        found[index].oriented = task == ANL_TASK_ORIENTED;
        place_box(&letterbox, choice, &found[index]);
        if (task == ANL_TASK_KEYPOINTS) TRY(place_keypoints(detector, &letterbox, choice->extras, &found[index]));
    }
    return task == ANL_TASK_MASKS && *count ? add_masks(detector, &letterbox, choices, found, count) : ANL_OK;
}
