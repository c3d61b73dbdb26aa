// Detecting: letterbox, run, choose among the candidates, and take them back to the picture's pixels.
#include "base/error.h"
#include "vision/canvas.h"
#include "vision/labels.h"
#include "vision/mask.h"
#include "vision/selection.h"

#include <math.h>

enum { LETTERBOX_GREY = 114 };

struct anl_detector {
    Canvas canvas;
    Stage network;
    Labels labels;
    YoloHead head;
    anl_detector_options options;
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

static anl_status detector_initialize(anl_detector *detector, anl_context *context, const anl_graph *graph,
                                      const anl_detector_options *given) {
    const anl_detector_options *options = &detector->options;
    const YoloHead *head = &detector->head;
    PictureNetwork network;
    TRY(accept_options(given, &detector->options));
    TRY(picture_network_inspect(graph, &network));
    TRY(yolo_head_recognise(&network, options, &detector->head));
    TRY(labels_load(&detector->labels, options->labels, options->label_count, graph));
    if (head->class_count) TRY(labels_check_count(&detector->labels, head->class_count));
    detector->canvas = (Canvas){FILTER_BILINEAR, LETTERBOX_GREY};

    Builder builder = builder_create();
    Value outputs[2];
    size_t count = head->task == ANL_TASK_MASKS ? 2 : 1;
    build_network_on_rgb(&builder, &network, build_canvas_input(&builder), outputs, count);
    outputs[0] = build_candidates(&builder, head, outputs[0]);
    return stage_build(&detector->network, context, options->precision, &builder, outputs, count);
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
    stage_destroy(&detector->network);
    labels_destroy(&detector->labels);
    region_free(&detector->results);
    memory_free(detector);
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

static anl_status place_keypoints(anl_detector *detector, const Placement *letterbox, const Candidates *candidates,
                                  int64_t row, anl_detection *detection) {
    int fields = detector->head.keypoint_fields, count = detector->head.extra_count / fields;
    anl_keypoint *keypoints = region_allocate(&detector->results, (size_t)count, sizeof *keypoints);
    if (!keypoints) return FAIL_OUT_OF_MEMORY();
    for (int index = 0, field = FIELD_EXTRA; index < count; index++, field += fields)
        keypoints[index] = (anl_keypoint){
            clamp(picture_x(letterbox, candidate_field(candidates, row, field)), letterbox->image->width),
            clamp(picture_y(letterbox, candidate_field(candidates, row, field + 1)), letterbox->image->height),
            fields == 3 ? candidate_field(candidates, row, field + 2) : 1,
        };
    detection->keypoints = keypoints;
    detection->keypoint_count = (size_t)count;
    return ANL_OK;
}

static anl_status describe_choice(anl_detector *detector, const Placement *letterbox, const Candidates *candidates,
                                  const Choice *choice, anl_detection *detection) {
    anl_detect_task task = detector->head.task;
    *detection = (anl_detection){.label = {choice->class, labels_name(&detector->labels, choice->class), choice->score},
                                 .oriented = task == ANL_TASK_ORIENTED};
    place_box(letterbox, choice, detection);
    if (task == ANL_TASK_KEYPOINTS) return place_keypoints(detector, letterbox, candidates, choice->row, detection);
    if (task != ANL_TASK_MASKS) return ANL_OK;

    const HostOutput *prototypes = &detector->network.outputs[1];
    const int64_t *dims = prototypes->shape.dims;
    if (prototypes->shape.rank != 4 || dims[0] != 1 || dims[1] != detector->head.extra_count || dims[2] * dims[3] == 0)
        return FAIL(ANL_ERROR_MODEL, "the mask prototypes do not have the shape that the model declares");
    return mask_compute(prototypes, candidates, choice->row, letterbox, &detector->results, detection);
}

anl_status anl_detect(anl_detector *detector, const anl_image *image, const anl_detection **detections, size_t *count) {
    REQUIRE_ARGUMENTS(detector && detections && count);
    anl_image accepted;
    TRY(image_accept(image, &accepted));
    Placement letterbox = place_letterbox(&detector->head, &accepted);
    TRY(canvas_run(&detector->canvas, &letterbox, &detector->network));

    Candidates candidates;
    Choice *choices;
    size_t choice_count;
    region_free(&detector->results);
    TRY(candidates_view(&detector->head, &detector->network.outputs[0], &candidates));
    TRY(select_candidates(&detector->head, &candidates, &detector->options, &detector->results, &choices,
                          &choice_count));
    anl_detection *found = region_allocate(&detector->results, choice_count, sizeof *found);
    if (!found) return FAIL_OUT_OF_MEMORY();
    *detections = found;
    *count = 0;
    for (size_t index = 0; index < choice_count; index++) {
        TRY(describe_choice(detector, &letterbox, &candidates, &choices[index], &found[*count]));
        *count += detector->head.task != ANL_TASK_MASKS || found[*count].mask.pixels;
    }
    return ANL_OK;
}
