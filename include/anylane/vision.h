/* Whole jobs: pixels in, results out, with the work around the network done on the device too.
 * A job is made from a context and a graph (see anl_graph_read_file), both of which may be destroyed afterwards.
 * It serves one thread at a time, and owns its results until its next call. */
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
} anl_image;

/* Samples a pixel: 1 for NV12, and 0 for a value that is not a format. */
ANL_API int anl_pixel_channels(anl_pixel_format format);

/* ---- Classifying ---- */

typedef enum anl_classify_preset {
    ANL_PRESET_AUTO = 0, /* UNIT for an ultralytics export, SIGNED for a channels-last model, else IMAGENET */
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

#ifdef __cplusplus
}
#endif
#endif
