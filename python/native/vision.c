// The picture jobs. An image comes as (array, pixel format, dtype number), the array being [rows, width, channels].
#include "native.h"

#include <anylane/vision.h>

DEFINE_HANDLE(classifier)

// A converter for "O&". The pixels are borrowed from the array, which the arguments keep alive.
static int image_from_python(PyObject *tuple, void *image) {
    PyObject *array;
    int format, dtype;
    Py_buffer view;
    if (!PyArg_ParseTuple(tuple, "Oii", &array, &format, &dtype) ||
        PyObject_GetBuffer(array, &view, PyBUF_STRIDES) != 0)
        return false;
    int rows = (int)view.shape[0];
    *(anl_image *)image = (anl_image){view.buf,
                                      (int)view.shape[1],
                                      format == ANL_PIXELS_NV12 ? rows / 3 * 2 : rows,
                                      (size_t)view.strides[0],
                                      (anl_pixel_format)format,
                                      (anl_dtype)dtype};
    PyBuffer_Release(&view);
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
    anl_image image;
    const anl_class *classes;
    size_t count;
    if (!PyArg_ParseTuple(arguments, "O&O&", classifier_from_python, &classifier, image_from_python, &image) ||
        !CHECK_UNLOCKED(anl_classify(classifier, &image, &classes, &count)))
        return NULL;
    return list_from(classes, count, class_to_python);
}

PyMethodDef vision_functions[] = {ENTRY(classifier_create), ENTRY(classify), {0}};
