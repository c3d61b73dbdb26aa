// Classifying: resize, crop, normalise, run, and rank the classes.
#include "base/error.h"
#include "base/shape.h"
#include "vision/canvas.h"
#include "vision/labels.h"
#include "vision/picture_network.h"

#include <math.h>
#include <string.h>

enum { DEFAULT_SIDE = 224, DEFAULT_TOP = 5, ASPECT_LIMIT = 256 };

typedef struct Preset {
    float mean[3], deviation[3], crop;
} Preset;

static const Preset presets[] = {
    [ANL_PRESET_IMAGENET] = {{0.485f, 0.456f, 0.406f}, {0.229f, 0.224f, 0.225f}, 0.875f},
    [ANL_PRESET_UNIT] = {{0, 0, 0}, {1, 1, 1}, 1},
    [ANL_PRESET_SIGNED] = {{0.5f, 0.5f, 0.5f}, {0.5f, 0.5f, 0.5f}, 0.875f},
};

struct anl_classifier {
    PictureNetwork network;
    Canvas canvas;
    Labels labels;
    int width, height;
    Preset preset;
    size_t top;
    anl_class *ranking;
};

static anl_status choose_preset(const PictureNetwork *network, const anl_graph *source,
                                const anl_classifier_options *options, Preset *preset) {
    if ((size_t)options->preset >= COUNT_OF(presets))
        return FAIL(ANL_ERROR_ARGUMENT, "there is no preset %d", (int)options->preset);
    bool takes_unit = anl_graph_metadata(source, "task") || network->dtype == ANL_UINT8 || network->channels == 1;
    anl_classify_preset usual = takes_unit               ? ANL_PRESET_UNIT
                                : network->channels_last ? ANL_PRESET_SIGNED
                                                         : ANL_PRESET_IMAGENET;
    *preset = presets[options->preset ? options->preset : usual];

    bool is_set = false, is_valid = true;
    for (int colour = 0; colour < 3; colour++) {
        is_set |= options->mean[colour] != 0 || options->deviation[colour] != 0;
        is_valid &= options->deviation[colour] > 0;
    }
    if (is_set && !is_valid) return FAIL(ANL_ERROR_ARGUMENT, "a mean needs three standard deviations above 0 with it");
    if (is_set) {
        memcpy(preset->mean, options->mean, sizeof preset->mean);
        memcpy(preset->deviation, options->deviation, sizeof preset->deviation);
    }
    if (options->crop != 0) preset->crop = options->crop;
    if (!(preset->crop >= 0.1f && preset->crop <= 1)) return FAIL(ANL_ERROR_ARGUMENT, "crop must be from 0.1 to 1");
    return ANL_OK;
}

static size_t build_scores(Builder *builder, const void *job, Value rgb, Value outputs[STAGE_OUTPUT_LIMIT]) {
    const anl_classifier *classifier = job;
    Value centred = NODE("Sub", rgb, build_colour(builder, classifier->preset.mean));
    Value scaled = NODE("Div", centred, build_colour(builder, classifier->preset.deviation));
    build_network_on_rgb(builder, &classifier->network, scaled, outputs, 1);
    return 1;
}

static anl_status classifier_initialize(anl_classifier *classifier, anl_context *context, const anl_graph *graph,
                                        const anl_classifier_options *options) {
    const PictureNetwork *network = &classifier->network;
    TRY(picture_network_initialize(&classifier->network, graph, 1));
    TRY(choose_preset(network, graph, options, &classifier->preset));
    TRY(labels_load(&classifier->labels, options->labels, options->label_count, graph));
    int sides[2] = {DEFAULT_SIDE, DEFAULT_SIDE};
    metadata_numbers(graph, "imgsz", sides, 2);
    classifier->width = network->width == ANL_UNKNOWN ? sides[1] : network->width;
    classifier->height = network->height == ANL_UNKNOWN ? sides[0] : network->height;
    classifier->top = options->top ? options->top : DEFAULT_TOP;
    classifier->canvas = (Canvas){FILTER_ANTIALIASED, 0, options->precision, build_scores, classifier};
    return canvas_initialize(&classifier->canvas, context);
}

anl_status anl_classifier_create(anl_context *context, const anl_graph *graph, const anl_classifier_options *options,
                                 anl_classifier **classifier) {
    REQUIRE_ARGUMENTS(context && graph && classifier);
    anl_classifier *created = ALLOCATE(anl_classifier, 1);
    if (!created) return FAIL_OUT_OF_MEMORY();
    anl_status status =
        classifier_initialize(created, context, graph, options ? options : &(anl_classifier_options){0});
    return FINISH_CREATING(classifier, created, status, classifier);
}

void anl_classifier_destroy(anl_classifier *classifier) {
    if (!classifier) return;
    canvas_destroy(&classifier->canvas);
    picture_network_destroy(&classifier->network);
    labels_destroy(&classifier->labels);
    memory_free(classifier->ranking);
    memory_free(classifier);
}

// The picture is scaled to just cover the canvas enlarged by 1 / crop. The roundings are torchvision's.
static anl_status place_centre(const anl_classifier *classifier, const anl_image *image, Placement *placement) {
    if (larger(image->width, image->height) / smaller(image->width, image->height) > ASPECT_LIMIT)
        return FAIL(ANL_ERROR_UNSUPPORTED, "a picture of %d by %d is too thin to classify", image->width,
                    image->height);
    int64_t width = (int64_t)((float)classifier->width / classifier->preset.crop);
    int64_t height = (int64_t)((float)classifier->height / classifier->preset.crop);
    if (width * image->height > height * image->width)
        height = width * image->height / image->width;
    else
        width = height * image->width / image->height;
    int left = (int)lrint((double)(classifier->width - width) / 2);
    int top = (int)lrint((double)(classifier->height - height) / 2);
    *placement = (Placement){image, classifier->width, classifier->height, {left, top, (int)width, (int)height}};
    return ANL_OK;
}

// Some models end in a softmax and some do not.
static void make_probabilities(float *scores, int64_t count) {
    float lowest = INFINITY, highest = -INFINITY, sum = 0;
    for (int64_t index = 0; index < count; index++) {
        lowest = fminf(lowest, scores[index]);
        highest = fmaxf(highest, scores[index]);
        sum += scores[index];
    }
    if (lowest >= 0 && fabsf(sum - 1) < 1e-2f) return;
    sum = 0;
    for (int64_t index = 0; index < count; index++) sum += scores[index] = expf(scores[index] - highest);
    for (int64_t index = 0; index < count; index++) scores[index] /= sum;
}

// TensorFlow's ImageNet models put a background class before the thousand.
static int unlabelled_classes(const Labels *labels, int64_t class_count) {
    return class_count == 1001 && labels->count == 1000;
}

static void rank_classes(const Labels *labels, const float *scores, int count, anl_class *ranking, int top) {
    int unlabelled = unlabelled_classes(labels, count);
    for (int index = 0; index < count; index++) {
        int place = (int)smaller(index, top);
        for (; place > 0 && ranking[place - 1].score < scores[index]; place--)
            if (place < top) ranking[place] = ranking[place - 1];
        if (place < top) ranking[place] = (anl_class){index, labels_name(labels, index - unlabelled), scores[index]};
    }
}

anl_status anl_classify(anl_classifier *classifier, const anl_image *image, const anl_class **classes, size_t *count) {
    REQUIRE_ARGUMENTS(classifier && classes && count);
    anl_image accepted;
    Placement placement;
    TRY(image_accept(image, &accepted));
    TRY(place_centre(classifier, &accepted, &placement));
    TRY(canvas_run(&classifier->canvas, &placement, 1));

    const HostOutput *scores = &classifier->canvas.network.outputs[0];
    int64_t class_count = shape_count(&scores->shape);
    int long_axes = 0;
    for (int axis = 0; axis < scores->shape.rank; axis++) long_axes += scores->shape.dims[axis] != 1;
    if (long_axes != 1 || class_count < 2 || class_count > INT32_MAX)
        return FAIL(ANL_ERROR_UNSUPPORTED, "the model's output of shape %s is not a score for each of several classes",
                    shape_text(&scores->shape).text);
    TRY(labels_check_count(&classifier->labels, class_count - unlabelled_classes(&classifier->labels, class_count)));

    *count = classifier->top < (size_t)class_count ? classifier->top : (size_t)class_count;
    if (!classifier->ranking) classifier->ranking = ALLOCATE(anl_class, *count);
    if (!classifier->ranking) return FAIL_OUT_OF_MEMORY();
    make_probabilities(scores->data, class_count);
    rank_classes(&classifier->labels, scores->data, (int)class_count, classifier->ranking, (int)*count);
    *classes = classifier->ranking;
    return ANL_OK;
}
