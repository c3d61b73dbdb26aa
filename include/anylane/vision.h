/* Whole jobs: pixels in, results out, with the work before and after the network done on the device too.
 * A job is made from a context and a graph (see anl_graph_read_file), both of which may be destroyed afterwards.
 * It serves one thread at a time, and owns its results until its next call. Only denoising takes floats to be linear;
 * the other jobs apply no transfer curve. */
#ifndef ANYLANE_VISION_H
#define ANYLANE_VISION_H

#include <anylane/anylane.h>

#ifdef __cplusplus
extern "C" {
#endif

/* ---- Images ---- */

typedef enum anl_pixel_format {
    ANL_PIXELS_RGB = 0,
    ANL_PIXELS_BGR,
    ANL_PIXELS_RGBA, /* alpha is not premultiplied */
    ANL_PIXELS_BGRA,
    ANL_PIXELS_GREY,
    ANL_PIXELS_GREY_ALPHA,
    ANL_PIXELS_NV12, /* 8-bit limited-range BT.601, even sizes: the luma rows, then half as many of U and V in turn */
} anl_pixel_format;

typedef struct anl_image {
    void *pixels; /* the top row first */
    int width, height;
    size_t stride; /* bytes from one row to the next; 0 if there is no gap */
    anl_pixel_format format;
    anl_dtype dtype; /* ANL_UINT8 (the default), ANL_UINT16, or ANL_FLOAT32 with white at 1 */
    /* In place of `pixels`: a tensor of [rows, width, channels] from the job's context, which an application maps and
     * fills for each frame, or renders into. That spares a copy. */
    anl_tensor *tensor;
} anl_image;

/* Samples a pixel: 1 for NV12, and 0 for a value that is not a format. */
ANL_API int anl_pixel_channels(anl_pixel_format format);

/* ---- Classifying ---- */

typedef enum anl_classify_preset {
    ANL_PRESET_AUTO = 0, /* UNIT for ultralytics, bytes or one channel; SIGNED for channels last; else IMAGENET */
    ANL_PRESET_IMAGENET, /* ImageNet's mean and deviation; the central 87.5% */
    ANL_PRESET_UNIT,     /* 0 to 1; the central square */
    ANL_PRESET_SIGNED,   /* -1 to 1; the central 87.5% */
} anl_classify_preset;

typedef struct anl_classifier_options {
    anl_precision precision;
    const char *const *labels; /* by default, those in the model's "names" metadata */
    size_t label_count;
    size_t top; /* how many classes to give; 5 by default */
    anl_classify_preset preset;
    float mean[3], deviation[3]; /* of RGB in 0 to 1; both replace the preset's if a deviation is set */
    float crop;                  /* the share of the shorter side that is kept, 0.1 to 1; replaces the preset's */
} anl_classifier_options;

typedef struct anl_class {
    int index;
    const char *name; /* NULL without labels */
    float score;      /* a probability */
} anl_class;

typedef struct anl_classifier anl_classifier;

ANL_API anl_status anl_classifier_create(anl_context *context, const anl_graph *graph,
                                         const anl_classifier_options *options, anl_classifier **classifier);
ANL_API void anl_classifier_destroy(anl_classifier *classifier);
/* Resizes with antialiasing and crops the centre, as torchvision does. The likeliest class comes first. */
ANL_API anl_status anl_classify(anl_classifier *classifier, const anl_image *image, const anl_class **classes,
                                size_t *count);

/* ---- Detecting, with the YOLO families ---- */

typedef enum anl_detect_task {
    ANL_TASK_AUTO = 0, /* from the metadata, else MASKS if there are mask prototypes, else BOXES */
    ANL_TASK_BOXES,
    ANL_TASK_MASKS,
    ANL_TASK_KEYPOINTS,
    ANL_TASK_ORIENTED,
} anl_detect_task;

/* The layout of the first output, for A anchors and C classes. Masks, keypoints or an angle follow the fields shown. */
typedef enum anl_detect_head {
    ANL_HEAD_AUTO = 0,   /* from the metadata, else from the shape */
    ANL_HEAD_V5,         /* [1, A, 5 + C]: centre and size, objectness, scores */
    ANL_HEAD_V8,         /* [1, 4 + C, A]: centre and size, scores; also v5u, v9 and 11 */
    ANL_HEAD_END_TO_END, /* [1, N, 6]: corners, score, class; v10, 26, and exports with NMS inside */
} anl_detect_head;

typedef struct anl_detector_options {
    anl_precision precision;
    const char *const *labels; /* by default, those in the model's "names" metadata */
    size_t label_count;
    float score;  /* detections must score above this; 0.25 by default */
    float iou;    /* of two in a class that overlap by more than this, the weaker is dropped; 0.7 by default */
    size_t limit; /* detections a picture; 300 by default */
    int size;     /* for a model that takes any size: by default the metadata's, else 640 */
    anl_detect_task task;
    anl_detect_head head;
} anl_detector_options;

typedef struct anl_keypoint {
    float x, y, score;
} anl_keypoint;

/* A part of the picture, with a byte for each of its pixels: 1 on the object and 0 off it. */
typedef struct anl_mask {
    int left, top, width, height;
    const uint8_t *pixels;
} anl_mask;

/* Coordinates are in the picture's pixels. */
typedef struct anl_detection {
    anl_class label;
    float box[4];        /* left, top, right, bottom */
    float corners[4][2]; /* of an oriented box, which `box` then surrounds */
    bool oriented;
    const anl_keypoint *keypoints;
    size_t keypoint_count;
    anl_mask mask; /* its pixels are NULL unless the task is MASKS */
} anl_detection;

typedef struct anl_detector anl_detector;

ANL_API anl_status anl_detector_create(anl_context *context, const anl_graph *graph,
                                       const anl_detector_options *options, anl_detector **detector);
ANL_API void anl_detector_destroy(anl_detector *detector);
/* 0 for an end-to-end head without labels, which does not tell. */
ANL_API size_t anl_detector_class_count(const anl_detector *detector);
/* NULL for a class without one. */
ANL_API const char *anl_detector_label(const anl_detector *detector, int index);
/* Letterboxes as ultralytics does. The best score comes first. */
ANL_API anl_status anl_detect(anl_detector *detector, const anl_image *image, const anl_detection **detections,
                              size_t *count);

/* ---- Upscaling and denoising ----
 * These write into an image that the caller provides, in any format but NV12, which must not overlap an input.
 * A picture that would take too much memory is done in tiles, with the same result as if it were done whole.
 * Tiles are cut on the host, so a tensor stays on the device only if its picture is done whole. */

typedef struct anl_tiling {
    uint64_t memory_bytes; /* for activations; by default a quarter of the device's, up to 2 GiB (discrete GPUs: 8) */
    int tile;              /* the side of a tile in input pixels, without its overlap; replaces the budget */
    /* Pixels of context around a tile; by default, as far as the graph can see. A graph that sees the whole picture is
     * tiled only when this is set, and may then show seams. */
    int overlap;
} anl_tiling;

typedef struct anl_upscaler_options {
    anl_precision precision;
    anl_tiling tiling;
} anl_upscaler_options;

typedef struct anl_upscaler anl_upscaler;

/* The network takes RGB or luma in 0 to 1, channels first or last. */
ANL_API anl_status anl_upscaler_create(anl_context *context, const anl_graph *graph,
                                       const anl_upscaler_options *options, anl_upscaler **upscaler);
ANL_API void anl_upscaler_destroy(anl_upscaler *upscaler);
ANL_API int anl_upscaler_scale(const anl_upscaler *upscaler);
/* `output` is as many times the size of `input` as the scale says. What the network does not see is resized
 * bicubically: alpha, and the colour of a luma network. */
ANL_API anl_status anl_upscale(anl_upscaler *upscaler, const anl_image *input, const anl_image *output);

typedef struct anl_denoiser_options {
    anl_precision precision;
    anl_tiling tiling;
    /* Float colour is linear. By default it has any brightness and the weights are for HDR; with this set it is within
     * 0 to 1 and the weights are for LDR. Integer colour is sRGB, and always for LDR weights. */
    bool low_range;
} anl_denoiser_options;

typedef struct anl_denoiser anl_denoiser;

/* The network follows Open Image Denoise: 3 channels of colour, then perhaps 3 of albedo, then perhaps 3 of normals. */
ANL_API anl_status anl_denoiser_create(anl_context *context, const anl_graph *graph,
                                       const anl_denoiser_options *options, anl_denoiser **denoiser);
ANL_API void anl_denoiser_destroy(anl_denoiser *denoiser);
/* `albedo` and `normal` are NULL where the network does not take them. Float normals are in -1 to 1, and integer ones
 * span the same. NaN and infinity count as 0. The output is linear or sRGB as the colour is, and keeps its alpha. */
ANL_API anl_status anl_denoise(anl_denoiser *denoiser, const anl_image *colour, const anl_image *albedo,
                               const anl_image *normal, const anl_image *output);

#ifdef __cplusplus
}
#endif
#endif
