// Recognising a YOLO head from ultralytics' metadata, whose values are Python literals, or else from shapes.
#include "vision/yolo_head.h"

#include "base/error.h"
#include "base/shape.h"

#include <string.h>

enum { DEFAULT_SIZE = 640, DEFAULT_STRIDE = 32, FIELD_LIMIT = 1 << 20 };

static bool metadata_holds(const anl_graph *graph, const char *key, const char *text) {
    const char *value = anl_graph_metadata(graph, key);
    return value && strstr(value, text);
}

static anl_status choose_canvas(const PictureNetwork *network, const anl_graph *source, int size, YoloHead *head) {
    if (size < 0 || size > CANVAS_SIDE_LIMIT)
        return FAIL(ANL_ERROR_ARGUMENT, "the size must be from 1 to %d", CANVAS_SIDE_LIMIT);
    int sides[2] = {size ? size : DEFAULT_SIZE, size ? size : DEFAULT_SIZE}, stride = DEFAULT_STRIDE;
    if (!size) metadata_numbers(source, "imgsz", sides, 2);
    metadata_numbers(source, "stride", &stride, 1);
    head->height = network->height == ANL_UNKNOWN ? (int)round_up(sides[0], stride) : network->height;
    head->width = network->width == ANL_UNKNOWN ? (int)round_up(sides[1], stride) : network->width;
    head->stride = network->width == ANL_UNKNOWN && network->height == ANL_UNKNOWN ? stride : 0;
    if (size && !head->stride && size != larger(head->width, head->height))
        return FAIL(ANL_ERROR_ARGUMENT, "the model's size is fixed at %d by %d", head->width, head->height);
    return ANL_OK;
}

// Of the detections, and of the mask prototypes if there is a second output.
static anl_status find_shapes(const PictureNetwork *network, const YoloHead *head, anl_shape shapes[2]) {
    size_t count = (size_t)smaller((int64_t)anl_graph_output_count(network->graph), 2);
    bool declared = true;
    for (size_t index = 0; index < count; index++) {
        shapes[index] = anl_graph_output(network->graph, index)->shape;
        declared &= shapes[index].rank > 2 && shapes[index].dims[1] > 0 && shapes[index].dims[2] > 0;
    }
    if (!declared) TRY(picture_network_probe(network, head->width, head->height, NULL, count, shapes, NULL));
    if (shapes[0].rank == 3 && larger(shapes[0].dims[1], shapes[0].dims[2]) <= INT32_MAX) return ANL_OK;
    return FAIL(ANL_ERROR_UNSUPPORTED, "an output of shape %s is not that of a YOLO detector", shape_text(shapes).text);
}

// Whether `count` is `per_cell` for each cell of some run of grids, each half as fine as the one before.
static bool is_anchor_count(const YoloHead *head, int64_t count, int per_cell) {
    for (int finest = 4; finest <= 16; finest *= 2) {
        int64_t cells = 0;
        for (int stride = finest; stride <= 64; stride *= 2) {
            cells += divide_up(head->width, stride) * divide_up(head->height, stride);
            if (stride >= 32 && cells * per_cell == count) return true;
        }
    }
    return false;
}

static anl_detect_head guess_layout(const anl_graph *graph, const YoloHead *head, const anl_shape *shape) {
    enum { END_TO_END_ROW_LIMIT = 1000 };
    if (metadata_holds(graph, "end2end", "True") || metadata_holds(graph, "args", "'nms': True"))
        return ANL_HEAD_END_TO_END;
    if (is_anchor_count(head, shape->dims[2], 1)) return ANL_HEAD_V8;
    if (is_anchor_count(head, shape->dims[1], 3)) return ANL_HEAD_V5;
    if (shape->dims[2] == FIELD_EXTRA + head->extra_count) return ANL_HEAD_END_TO_END;
    if (shape->dims[1] < shape->dims[2]) return ANL_HEAD_V8;
    return shape->dims[1] <= END_TO_END_ROW_LIMIT ? ANL_HEAD_END_TO_END : ANL_HEAD_V5;
}

static anl_detect_task guess_task(const anl_graph *graph) {
    if (metadata_holds(graph, "task", "pose")) return ANL_TASK_KEYPOINTS;
    return metadata_holds(graph, "task", "obb") ? ANL_TASK_ORIENTED : ANL_TASK_BOXES;
}

// The model's own task sets the number of extra fields, even where the caller wants only the boxes.
static anl_status choose_task(const anl_graph *graph, anl_detect_task wanted, const anl_shape *prototypes,
                              YoloHead *head) {
    bool has_prototypes = prototypes->rank == 4 && prototypes->dims[1] <= FIELD_LIMIT;
    if (wanted == ANL_TASK_MASKS && !has_prototypes)
        return FAIL(ANL_ERROR_ARGUMENT, "masks need a model whose second output holds their prototypes");
    anl_detect_task task = wanted > ANL_TASK_BOXES ? wanted : has_prototypes ? ANL_TASK_MASKS : guess_task(graph);

    int keypoint_shape[2] = {17, 3};
    metadata_numbers(graph, "kpt_shape", keypoint_shape, 2);
    head->keypoint_fields = keypoint_shape[1] == 2 ? 2 : 3;
    head->extra_count = task == ANL_TASK_MASKS       ? (int)prototypes->dims[1]
                        : task == ANL_TASK_KEYPOINTS ? keypoint_shape[0] * head->keypoint_fields
                                                     : task == ANL_TASK_ORIENTED;
    head->task = wanted == ANL_TASK_BOXES && task != ANL_TASK_ORIENTED ? wanted : task;
    return ANL_OK;
}

anl_status yolo_head_recognise(const PictureNetwork *network, const anl_graph *source,
                               const anl_detector_options *options, YoloHead *head) {
    if ((unsigned)options->task > ANL_TASK_ORIENTED || (unsigned)options->head > ANL_HEAD_END_TO_END)
        return FAIL(ANL_ERROR_ARGUMENT, "there is no such task or head");
    anl_shape shapes[2] = {0};
    TRY(choose_canvas(network, source, options->size, head));
    TRY(find_shapes(network, head, shapes));
    TRY(choose_task(source, options->task, &shapes[1], head));
    head->layout = options->head ? options->head : guess_layout(source, head, shapes);

    int fields = (int)shapes[0].dims[yolo_field_axis(head)] - head->extra_count;
    head->class_count = head->layout == ANL_HEAD_END_TO_END ? 0 : fields - yolo_first_class_field(head);
    if (head->layout == ANL_HEAD_END_TO_END ? fields == FIELD_EXTRA : head->class_count > 0) return ANL_OK;
    return FAIL(ANL_ERROR_UNSUPPORTED, "cannot tell what the output of shape %s holds; name its task and its head",
                shape_text(shapes).text);
}
