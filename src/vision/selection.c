// The graph that brings every family's output to rows of chosen detections, and the reading of those.
#include "vision/selection.h"

#include "base/error.h"

#include <math.h>
#include <stdlib.h>

enum { CANDIDATE_LIMIT = 30000 };

// Of [rows, 4], from centres and sizes. Each class is moved to its own cell of a grid, so that boxes suppress only
// those of their class. A grid keeps the coordinates smaller than a row would, and so more exact.
static Value build_separated_corners(Builder *builder, const YoloHead *head, Value boxes, Value classes) {
    float columns = ceilf(sqrtf((float)head->class_count)), cell = 4 * (float)larger(head->width, head->height);
    Value row = NODE("Floor", build_linear(builder, classes, 1 / columns, 0.5f / columns));
    Value column = NODE("Sub", classes, build_linear(builder, row, columns, 0));
    Value corners[4];
    for (int corner = 0; corner < 4; corner++) {
        int axis = corner % 2;
        Value half =
            build_linear(builder, build_slice(builder, boxes, 1, axis + 2, axis + 3), corner < 2 ? -0.5f : 0.5f, 0);
        corners[corner] = NODE("Sum", build_slice(builder, boxes, 1, axis, axis + 1), half,
                               build_linear(builder, axis ? row : column, cell, 0));
    }
    return CONCAT(1, corners[0], corners[1], corners[2], corners[3]);
}

// Gives the scores, with 0 for what is suppressed.
static Value build_suppression(Builder *builder, const YoloHead *head, const anl_detector_options *options, Value boxes,
                               Value classes, Value scores) {
    Value sums = NODE_WITH("ReduceSum", ATTRIBUTES(INTEGER("keepdims", 0)), boxes, INTEGERS(1));
    Value candidates =
        NODE("And", NODE("Greater", scores, SCALAR(0)), NODE("Less", NODE("Abs", sums), SCALAR(INFINITY)));
    int64_t limit = options->limit < CANDIDATE_LIMIT ? (int64_t)options->limit : CANDIDATE_LIMIT;
    Value kept = NODE_WITH("anylane.Suppress", ATTRIBUTES(REAL("iou_threshold", options->iou), INTEGER("limit", limit)),
                           build_separated_corners(builder, head, boxes, classes), candidates);
    return NODE("Where", kept, scores, SCALAR(0));
}

// The anchors that pass are few, so they are picked out first, and only they are sorted and given a class.
Value build_selection(Builder *builder, const YoloHead *head, const anl_detector_options *options, int64_t capacity,
                      Value output, Value *passing) {
    *passing = NODE("Identity", SCALAR(0));
    if (head->layout == ANL_HEAD_END_TO_END) return output;
    Value anchors = NODE("Squeeze", output, INTEGERS(0));
    if (yolo_field_axis(head) == 1) anchors = NODE("Transpose", anchors);
    int first = yolo_first_class_field(head), end = first + head->class_count;
    Value scores = NODE("ReduceMax", build_slice(builder, anchors, 1, first, end), INTEGERS(1));
    if (head->layout == ANL_HEAD_V5) scores = NODE("Mul", scores, build_slice(builder, anchors, 1, 4, 5));
    scores = NODE("Reshape", scores, INTEGERS(-1));
    Value passes = NODE("Greater", scores, SCALAR(options->score));
    Value picked = NODE_WITH("anylane.Compact", ATTRIBUTES(INTEGER("capacity", capacity)), passes);
    *passing = NODE("ReduceSum", build_cast(builder, passes, ANL_FLOAT32));

    // The unused places hold -1, which finds a score of 0 put at the end.
    scores = NODE("Gather", NODE("Pad", scores, INTEGERS(0, 1)), picked);
    Value order = build_second_output(builder, "TopK",
                                      LIST_OF(Value, scores, INTEGERS(smaller(capacity, CANDIDATE_LIMIT))), &scores);
    Value rows = NODE("Gather", NODE("Gather", anchors, picked), order), boxes = build_slice(builder, rows, 1, 0, 4);
    Value classes = NODE_WITH("ArgMax", ATTRIBUTES(INTEGER("axis", 1)), build_slice(builder, rows, 1, first, end));
    classes = build_cast(builder, classes, ANL_FLOAT32);
    if (head->task != ANL_TASK_ORIENTED) scores = build_suppression(builder, head, options, boxes, classes, scores);
    Value extras = build_slice(builder, rows, 1, end, end + head->extra_count);
    return NODE("Unsqueeze", CONCAT(1, boxes, NODE("Unsqueeze", scores, INTEGERS(1)), classes, extras), INTEGERS(0));
}

// False for a row that holds NaN or infinity, or a class that cannot be one.
static bool read_choice(const YoloHead *head, const float *fields, Choice *choice) {
    bool oriented = head->task == ANL_TASK_ORIENTED;
    for (int field = 0; field < FIELD_EXTRA + oriented; field++)
        if (!isfinite(fields[field])) return false;
    if (fields[FIELD_CLASS] < 0 || fields[FIELD_CLASS] >= 0x1p30f) return false;

    const float *box = fields + FIELD_BOX, *extras = fields + FIELD_EXTRA;
    *choice = (Choice){fields[FIELD_SCORE],
                       (int)fields[FIELD_CLASS],
                       box[0],
                       box[1],
                       box[2],
                       box[3],
                       oriented ? extras[0] : 0,
                       extras};
    if (head->layout != ANL_HEAD_END_TO_END || oriented) return true;
    choice->x += (choice->width -= box[0]) / 2;
    choice->y += (choice->height -= box[1]) / 2;
    return true;
}

static int compare_choices(const void *first, const void *second) {
    const Choice *a = first, *b = second;
    if (a->score != b->score) return a->score < b->score ? 1 : -1;
    return (a->extras > b->extras) - (a->extras < b->extras);
}

typedef struct Covariance {
    float xx, yy, xy;
} Covariance;

// Of points spread evenly over the box.
static Covariance covariance_of(const Choice *box) {
    float along = box->width * box->width / 12, across = box->height * box->height / 12;
    float c = cosf(box->angle), s = sinf(box->angle);
    return (Covariance){along * c * c + across * s * s, along * s * s + across * c * c, (along - across) * c * s};
}

static float determinant(Covariance matrix) {
    return fmaxf(0, matrix.xx * matrix.yy - matrix.xy * matrix.xy);
}

// ProbIoU: one minus the Hellinger distance between the boxes, taken as Gaussians.
static float oriented_overlap(const Choice *a, const Choice *b) {
    const float tiny = 1e-7f;
    Covariance first = covariance_of(a), second = covariance_of(b);
    Covariance sum = {first.xx + second.xx, first.yy + second.yy, first.xy + second.xy};
    float dx = a->x - b->x, dy = a->y - b->y;
    float apart = (sum.yy * dx * dx + sum.xx * dy * dy - 2 * sum.xy * dx * dy) / (4 * (determinant(sum) + tiny));
    float unlike = logf(determinant(sum) / (4 * sqrtf(determinant(first) * determinant(second)) + tiny) + tiny) / 2;
    return 1 - sqrtf(1 - expf(-fmaxf(apart + unlike, 0)));
}

// Oriented boxes are suppressed here, since the devices' kernels know only upright ones. As in ultralytics, one yields
// to any better one, and not only to one that was kept.
static size_t drop_oriented_duplicates(Choice *ranked, size_t count, float iou) {
    for (size_t index = count; index-- > 0;)
        for (size_t rival = 0; rival < index && ranked[index].score != 0; rival++)
            if (ranked[rival].class == ranked[index].class && oriented_overlap(&ranked[rival], &ranked[index]) > iou)
                ranked[index].score = 0;
    size_t kept = 0;
    for (size_t index = 0; index < count; index++)
        if (ranked[index].score != 0) ranked[kept++] = ranked[index];
    return kept;
}

anl_status selection_read(const YoloHead *head, const anl_detector_options *options, const HostOutput *rows,
                          Region *region, Choice **choices, size_t *count) {
    const int64_t *dims = rows->shape.dims;
    if (rows->shape.rank != 3 || dims[0] != 1 || dims[2] != FIELD_EXTRA + head->extra_count)
        return FAIL(ANL_ERROR_MODEL, "the model's output does not have the shape that it declares");
    bool oriented = head->task == ANL_TASK_ORIENTED;
    *choices = NULL;
    *count = 0;
    for (int64_t row = 0; row < dims[1]; row++) {
        const float *fields = (const float *)rows->data + row * dims[2];
        Choice choice;
        if (!(fields[FIELD_SCORE] > options->score) || !read_choice(head, fields, &choice)) continue;
        if (!(*choices = region_grow(region, *choices, *count, sizeof choice))) return FAIL_OUT_OF_MEMORY();
        (*choices)[(*count)++] = choice;
    }
    if (head->layout == ANL_HEAD_END_TO_END && *count) qsort(*choices, *count, sizeof **choices, compare_choices);
    if (head->layout != ANL_HEAD_END_TO_END && oriented)
        *count = drop_oriented_duplicates(*choices, *count, options->iou);
    if (*count > options->limit) *count = options->limit;
    return ANL_OK;
}
