// Non-maximum suppression. It is on the host because few candidates pass the threshold, each decision depends on the
// one before, and oriented boxes have no operator.
#include "vision/selection.h"

#include "base/error.h"

#include <math.h>
#include <stdlib.h>

enum { CANDIDATE_LIMIT = 30000 };

// False for a candidate that holds NaN or infinity, or a class that cannot be one.
static bool read_choice(const YoloHead *head, const Candidates *candidates, int64_t row, Choice *choice) {
    bool oriented = head->task == ANL_TASK_ORIENTED;
    float fields[FIELD_EXTRA + 1] = {0};
    for (int field = 0; field < FIELD_EXTRA + oriented; field++)
        if (!isfinite(fields[field] = candidate_field(candidates, row, field))) return false;
    if (fields[FIELD_CLASS] < 0 || fields[FIELD_CLASS] >= 0x1p31f) return false;

    float *box = fields + FIELD_BOX;
    if (head->layout == ANL_HEAD_END_TO_END && !oriented)
        for (int axis = 0; axis < 2; axis++) {
            box[axis + 2] -= box[axis];
            box[axis] += box[axis + 2] / 2;
        }
    *choice = (Choice){row,    fields[FIELD_SCORE], (int)fields[FIELD_CLASS], box[0], box[1], box[2],
                       box[3], fields[FIELD_EXTRA]};
    return true;
}

static int compare_choices(const void *first, const void *second) {
    const Choice *a = first, *b = second;
    return a->score != b->score ? (a->score < b->score) - (a->score > b->score) : (a->row > b->row) - (a->row < b->row);
}

static float shared_length(float centre_a, float length_a, float centre_b, float length_b) {
    return fmaxf(0, fminf((length_a + length_b) / 2 - fabsf(centre_a - centre_b), fminf(length_a, length_b)));
}

static float upright_overlap(const Choice *a, const Choice *b) {
    float shared = shared_length(a->x, a->width, b->x, b->width) * shared_length(a->y, a->height, b->y, b->height);
    return shared / (a->width * a->height + b->width * b->height - shared);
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

static bool is_duplicate(const Choice *choice, const Choice *rivals, size_t count, bool oriented, float iou) {
    for (const Choice *rival = rivals; rival < rivals + count; rival++)
        if (rival->class == choice->class && (oriented ? oriented_overlap : upright_overlap)(rival, choice) > iou)
            return true;
    return false;
}

anl_status select_candidates(const YoloHead *head, const Candidates *candidates, const anl_detector_options *options,
                             Region *region, Choice **choices, size_t *count) {
    Choice *ranked = NULL;
    size_t ranked_count = 0;
    for (int64_t row = 0; row < candidates->count; row++) {
        Choice choice;
        if (!(candidate_field(candidates, row, FIELD_SCORE) > options->score)) continue;
        if (!read_choice(head, candidates, row, &choice)) continue;
        if (!(ranked = region_grow(region, ranked, ranked_count, sizeof choice))) return FAIL_OUT_OF_MEMORY();
        ranked[ranked_count++] = choice;
    }
    if (ranked) qsort(ranked, ranked_count, sizeof *ranked, compare_choices);
    if (ranked_count > CANDIDATE_LIMIT) ranked_count = CANDIDATE_LIMIT;

    Choice *kept = *choices = region_allocate(region, ranked_count, sizeof *kept);
    if (!kept) return FAIL_OUT_OF_MEMORY();
    bool oriented = head->task == ANL_TASK_ORIENTED;
    *count = 0;
    // As in ultralytics, an oriented box yields to any better one, and an upright box only to one that was kept.
    for (size_t index = 0; index < ranked_count && *count < options->limit; index++)
        if (head->layout == ANL_HEAD_END_TO_END ||
            !is_duplicate(&ranked[index], oriented ? ranked : kept, oriented ? index : *count, oriented, options->iou))
            kept[(*count)++] = ranked[index];
    return ANL_OK;
}
