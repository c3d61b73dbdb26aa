// The picture jobs. An image comes as (array or Tensor of [rows, width, channels], pixel format, dtype number).
#include "native.h"

#include <anylane/vision.h>

DEFINE_HANDLE(classifier)
DEFINE_HANDLE(detector)
DEFINE_HANDLE(upscaler)
DEFINE_HANDLE(denoiser)

// A converter for "O&", for which None leaves the image as it is. The pixels or the tensor are borrowed from the
// arguments.
static int image_from_python(PyObject *tuple, void *result) {
    anl_image *image = result;
    PyObject *array;
    if (tuple == Py_None) return true;
    if (!PyArg_ParseTuple(tuple, "Oii", &array, &image->format, &image->dtype)) return false;
    anl_shape shape;
    if (PyObject_CheckBuffer(array)) {
        if (!array_locate(array, &shape, &image->pixels)) return false;
    } else {
        Operand operand;
        if (!operand_open(array, image->dtype, &operand)) return false;
        shape = *anl_tensor_shape(image->tensor = operand.tensor);
    }
    image->width = (int)shape.dims[1];
    image->height = (int)(image->format == ANL_PIXELS_NV12 ? shape.dims[0] / 3 * 2 : shape.dims[0]);
    return true;
}

FUNCTION(classifier_create) {
    anl_context *context;
    anl_graph *graph;
    PyObject *names;
    anl_classifier_options options = {0};
    float *mean = options.mean, *deviation = options.deviation;
    if (!PyArg_ParseTuple(arguments, "O&O&iOni(fff)(fff)f", context_from_python, &context, graph_from_python, &graph,
                          &options.precision, &names, &options.top, &options.preset, &mean[0], &mean[1], &mean[2],
                          &deviation[0], &deviation[1], &deviation[2], &options.crop))
        return NULL;
    const char **labels = strings_from_python(names, &options.label_count);
    options.labels = labels;
    anl_classifier *classifier;
    bool created = labels && CHECK_UNLOCKED(anl_classifier_create(context, graph, &options, &classifier));
    PyMem_Free(labels);
    return created ? classifier_to_python(classifier) : NULL;
}

static PyObject *class_to_python(const void *classes, size_t index) {
    const anl_class *class = (const anl_class *)classes + index;
    return Py_BuildValue("iNf", class->index, text_to_python(class->name), class->score);
}

FUNCTION(classify) {
    anl_classifier *classifier;
    anl_image image = {0};
    const anl_class *classes;
    size_t count;
    if (!PyArg_ParseTuple(arguments, "O&O&", classifier_from_python, &classifier, image_from_python, &image) ||
        !CHECK_UNLOCKED(anl_classify(classifier, &image, &classes, &count)))
        return NULL;
    return list_from(classes, count, class_to_python);
}

FUNCTION(detector_create) {
    anl_context *context;
    anl_graph *graph;
    PyObject *names;
    anl_detector_options options = {0};
    if (!PyArg_ParseTuple(arguments, "O&O&iOffniii", context_from_python, &context, graph_from_python, &graph,
                          &options.precision, &names, &options.score, &options.iou, &options.limit, &options.size,
                          &options.task, &options.head))
        return NULL;
    const char **labels = strings_from_python(names, &options.label_count);
    options.labels = labels;
    anl_detector *detector;
    bool created = labels && CHECK_UNLOCKED(anl_detector_create(context, graph, &options, &detector));
    PyMem_Free(labels);
    return created ? detector_to_python(detector) : NULL;
}

// Corners, keypoints and mask pixels go as bytes, or as None where there are none.
static PyObject *detection_to_python(const void *detections, size_t index) {
    const anl_detection *found = (const anl_detection *)detections + index;
    const anl_mask *mask = &found->mask;
    return Py_BuildValue("N(ffff)y#y#(y#iii)", class_to_python(&found->label, 0), found->box[0], found->box[1],
                         found->box[2], found->box[3], found->oriented ? found->corners : NULL,
                         (Py_ssize_t)sizeof found->corners, found->keypoints,
                         (Py_ssize_t)(found->keypoint_count * sizeof(anl_keypoint)), mask->pixels,
                         (Py_ssize_t)mask->width * mask->height, mask->left, mask->top, mask->width);
}

FUNCTION(detect) {
    anl_detector *detector;
    anl_image image = {0};
    const anl_detection *detections;
    size_t count;
    if (!PyArg_ParseTuple(arguments, "O&O&", detector_from_python, &detector, image_from_python, &image) ||
        !CHECK_UNLOCKED(anl_detect(detector, &image, &detections, &count)))
        return NULL;
    return list_from(detections, count, detection_to_python);
}

FUNCTION(upscaler_create) {
    anl_context *context;
    anl_graph *graph;
    anl_upscaler_options options = {0};
    anl_upscaler *upscaler;
    if (!PyArg_ParseTuple(arguments, "O&O&iKii", context_from_python, &context, graph_from_python, &graph,
                          &options.precision, &options.tiling.memory_bytes, &options.tiling.tile,
                          &options.tiling.overlap) ||
        !CHECK_UNLOCKED(anl_upscaler_create(context, graph, &options, &upscaler)))
        return NULL;
    return upscaler_to_python(upscaler);
}

FUNCTION(upscaler_scale) {
    anl_upscaler *upscaler;
    return PyArg_ParseTuple(arguments, "O&", upscaler_from_python, &upscaler)
               ? PyLong_FromLong(anl_upscaler_scale(upscaler))
               : NULL;
}

FUNCTION(upscale) {
    anl_upscaler *upscaler;
    anl_image input = {0}, output = {0};
    if (!PyArg_ParseTuple(arguments, "O&O&O&", upscaler_from_python, &upscaler, image_from_python, &input,
                          image_from_python, &output) ||
        !CHECK_UNLOCKED(anl_upscale(upscaler, &input, &output)))
        return NULL;
    return Py_NewRef(Py_None);
}

FUNCTION(denoiser_create) {
    anl_context *context;
    anl_graph *graph;
    anl_denoiser_options options = {0};
    int low_range;
    if (!PyArg_ParseTuple(arguments, "O&O&iKiip", context_from_python, &context, graph_from_python, &graph,
                          &options.precision, &options.tiling.memory_bytes, &options.tiling.tile,
                          &options.tiling.overlap, &low_range))
        return NULL;
    options.low_range = low_range;
    anl_denoiser *denoiser;
    return CHECK_UNLOCKED(anl_denoiser_create(context, graph, &options, &denoiser)) ? denoiser_to_python(denoiser)
                                                                                    : NULL;
}

FUNCTION(denoise) {
    anl_denoiser *denoiser;
    anl_image colour = {0}, albedo = {0}, normal = {0}, output = {0};
    if (!PyArg_ParseTuple(arguments, "O&O&O&O&O&", denoiser_from_python, &denoiser, image_from_python, &colour,
                          image_from_python, &albedo, image_from_python, &normal, image_from_python, &output) ||
        !CHECK_UNLOCKED(
            anl_denoise(denoiser, &colour, albedo.dtype ? &albedo : NULL, normal.dtype ? &normal : NULL, &output)))
        return NULL;
    return Py_NewRef(Py_None);
}

PyMethodDef vision_functions[] = {
    ENTRY(classifier_create), ENTRY(classify), ENTRY(detector_create), ENTRY(detect),  ENTRY(upscaler_create),
    ENTRY(upscaler_scale),    ENTRY(upscale),  ENTRY(denoiser_create), ENTRY(denoise), {0},
};
