// Anylane's own JSON, COCO's results and YOLO's label files.
#include "detection_formats.h"
#include "outline.h"
#include "report.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

static json_t *json_floats(const float *values, size_t count) {
    json_t *list = json_array();
    for (size_t index = 0; index < count; index++) json_array_append_new(list, json_float(values[index]));
    return list;
}

static json_t *json_keypoint(const anl_keypoint *point) {
    return json_floats((float[]){point->x, point->y, point->score}, 3);
}

// COCO's run lengths: down each column of the whole picture in turn, starting with a run of pixels off the object.
static json_t *json_mask(const anl_mask *mask, const anl_image *image) {
    json_t *counts = json_array();
    json_int_t run_start = 0;
    bool is_on = false;
    // The row below the mask ends a run, unless that row is really the top of the next column.
    for (int x = 0; x <= mask->width; x++)
        for (int y = 0; y < mask->height + (mask->height < image->height); y++) {
            json_int_t place = (json_int_t)(mask->left + x) * image->height + mask->top + y;
            bool value = x < mask->width && y < mask->height && mask->pixels[(size_t)y * mask->width + x];
            if (value == is_on) continue;
            json_array_append_new(counts, json_integer(place - run_start));
            run_start = place;
            is_on = value;
        }
    json_array_append_new(counts, json_integer((json_int_t)image->width * image->height - run_start));
    return json_pack("{s:[i, i], s:o}", "size", image->height, image->width, "counts", counts);
}

json_t *json_detections(const Item *item, const anl_detection *detections, size_t count) {
    json_t *list = json_array();
    for (const anl_detection *detection = detections; detection < detections + count; detection++) {
        json_t *entry = json_class(&detection->label), *corners = json_array(), *keypoints = json_array();
        for (int corner = 0; corner < 4; corner++)
            json_array_append_new(corners, json_floats(detection->corners[corner], 2));
        for (size_t index = 0; index < detection->keypoint_count; index++)
            json_array_append_new(keypoints, json_keypoint(&detection->keypoints[index]));

        json_object_set_new(entry, "box", json_floats(detection->box, 4));
        if (detection->oriented) json_object_set(entry, "corners", corners);
        if (detection->keypoint_count) json_object_set(entry, "keypoints", keypoints);
        if (detection->mask.pixels)
            json_object_set_new(entry, "mask", json_mask(&detection->mask, &item->picture.image));
        json_array_append_new(list, entry);
        json_decref(corners);
        json_decref(keypoints);
    }
    return list;
}

// The file's name without its extension, and for a video with the frame's number.
static char *item_stem(const Item *item) {
    const char *name = path_name(item->path);
    int length = (int)(strlen(name) - strlen(path_extension(name)));
    return item->frame < 0 ? format_text("%.*s", length, name)
                           : format_text("%.*s_%" PRId64, length, name, item->frame);
}

// COCO's own pictures are named by their numbers.
static json_t *coco_image_id(const Item *item) {
    char *stem = item_stem(item);
    size_t digits = strspn(stem, "0123456789");
    json_t *id = digits && digits < 19 && !stem[digits] ? json_integer(strtoll(stem, NULL, 10)) : json_text(stem);
    free(stem);
    return id;
}

// By their names, or without names by their number.
static bool detector_has_coco_classes(const anl_detector *detector) {
    enum { COCO_CLASSES = 80 };
    const char *first = anl_detector_label(detector, 0), *last = anl_detector_label(detector, COCO_CLASSES - 1);
    return anl_detector_class_count(detector) == COCO_CLASSES &&
           (!first || (strcmp(first, "person") == 0 && strcmp(last, "toothbrush") == 0));
}

// Categories count from 1, and COCO's own skip those that were never labelled.
static int coco_category_id(int class, bool has_coco_classes) {
    static const int unused[] = {12, 26, 29, 30, 45, 66, 68, 69, 71, 83};
    int id = class + 1;
    for (size_t index = 0; has_coco_classes && index < COUNT_OF(unused); index++) id += id >= unused[index];
    return id;
}

bool coco_open(Coco *coco, const char *path, const anl_detector *detector) {
    if (!output_open(&coco->output, path)) return false;
    coco->results = json_array();
    coco->image_ids = json_object();
    coco->has_coco_classes = detector_has_coco_classes(detector);
    return true;
}

bool coco_close(Coco *coco) {
    bool written = json_object_size(coco->image_ids) ? output_close_with_json(&coco->output, coco->results)
                                                     : output_close(&coco->output, false);
    json_decref(coco->results);
    json_decref(coco->image_ids);
    return written;
}

static bool coco_claim_id(Coco *coco, const Item *item) {
    json_t *id = coco_image_id(item);
    char *key = json_dumps(id, JSON_ENCODE_ANY);
    bool is_free = !json_object_get(coco->image_ids, key) ||
                   FAIL("%s: left out of %s, where another picture has the id %s", item->path, coco->output.path, key);
    json_object_set_new(coco->image_ids, key, id);
    free(key);
    return is_free;
}

bool coco_append(Coco *coco, const Item *item, const anl_detection *detections, size_t count) {
    if (!coco_claim_id(coco, item)) return false;
    for (const anl_detection *detection = detections; detection < detections + count; detection++) {
        const float *box = detection->box;
        json_t *entry = json_pack("{s:o, s:i, s:o, s:f}", "image_id", coco_image_id(item), "category_id",
                                  coco_category_id(detection->label.index, coco->has_coco_classes), "bbox",
                                  json_floats((float[]){box[0], box[1], box[2] - box[0], box[3] - box[1]}, 4), "score",
                                  detection->label.score);
        if (detection->mask.pixels)
            json_object_set_new(entry, "segmentation", json_mask(&detection->mask, &item->picture.image));
        if (detection->keypoint_count) json_object_set_new(entry, "keypoints", json_array());
        for (size_t index = 0; index < detection->keypoint_count; index++) {
            json_t *point = json_keypoint(&detection->keypoints[index]);
            json_array_extend(json_object_get(entry, "keypoints"), point);
            json_decref(point);
        }
        json_array_append_new(coco->results, entry);
    }
    return true;
}

static void write_yolo_line(FILE *stream, const anl_image *image, const anl_detection *detection) {
    double width = image->width, height = image->height;
    const float *box = detection->box;
    fprintf(stream, "%d", detection->label.index);
    if (detection->oriented) {
        for (int corner = 0; corner < 4; corner++)
            fprintf(stream, " %g %g", detection->corners[corner][0] / width, detection->corners[corner][1] / height);
    } else if (detection->mask.pixels) {
        size_t count;
        Point *outline = outline_trace(&detection->mask, &count);
        for (size_t index = 0; index < count; index++)
            fprintf(stream, " %g %g", outline[index].x / width, outline[index].y / height);
        free(outline);
    } else {
        fprintf(stream, " %g %g %g %g", (box[0] + box[2]) / 2 / width, (box[1] + box[3]) / 2 / height,
                (box[2] - box[0]) / width, (box[3] - box[1]) / height);
    }
    for (size_t index = 0; index < detection->keypoint_count; index++) {
        const anl_keypoint *point = &detection->keypoints[index];
        fprintf(stream, " %g %g %g", point->x / width, point->y / height, point->score);
    }
    fputc('\n', stream);
}

bool yolo_write(const char *folder, const Item *item, const anl_detection *detections, size_t count) {
    char *stem = item_stem(item), *path = format_text("%s/%s.txt", folder, stem);
    Output output;
    bool written = output_open(&output, path);
    for (size_t index = 0; written && index < count; index++)
        write_yolo_line(output.stream, &item->picture.image, &detections[index]);
    written = written && output_close(&output, true);
    free(path);
    free(stem);
    return written;
}
