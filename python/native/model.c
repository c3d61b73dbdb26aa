// Devices, contexts and models.
#include "native.h"

static PyObject *dtype_name_to_python(const void *Py_UNUSED(items), size_t number) {
    return text_to_python(anl_dtype_name((anl_dtype)number));
}

// Indexed by the types' numbers.
FUNCTION(dtype_names) {
    return PyArg_ParseTuple(arguments, "") ? list_from(NULL, ANL_BFLOAT16 + 1, dtype_name_to_python) : NULL;
}

static PyObject *device_to_python(const void *devices, size_t index) {
    const anl_device_info *device = (const anl_device_info *)devices + index;
    return Py_BuildValue("sNisKNs", device->id, text_to_python(device->name), (int)device->kind, device->arithmetic,
                         (unsigned long long)device->memory_bytes, text_to_python(device->driver), device->uuid);
}

FUNCTION(devices) {
    anl_device_info found[ANL_MAX_DEVICES];
    size_t count;
    if (!PyArg_ParseTuple(arguments, "") || !CHECK_UNLOCKED(anl_list_devices(found, &count))) return NULL;
    return list_from(found, count, device_to_python);
}

FUNCTION(context_create) {
    anl_context_options options = {0};
    anl_context *context;
    if (!PyArg_ParseTuple(arguments, "zi", &options.device, &options.threads) ||
        !CHECK_UNLOCKED(anl_context_create(&options, &context)))
        return NULL;
    return context_to_python(context);
}

static PyObject *choice_to_python(const anl_context *context) {
    return Py_BuildValue("NN", device_to_python(anl_context_device(context), 0),
                         text_to_python(anl_context_reason(context)));
}

FUNCTION(context_device) {
    anl_context *context;
    return PyArg_ParseTuple(arguments, "O&", context_from_python, &context) ? choice_to_python(context) : NULL;
}

FUNCTION(context_overflowed) {
    anl_context *context;
    if (!PyArg_ParseTuple(arguments, "O&", context_from_python, &context)) return NULL;
    return PyLong_FromSize_t(anl_context_overflowed(context));
}

FUNCTION(model_create) {
    anl_context *context;
    anl_graph *graph;
    int precision, cpu_for_fp64;
    PyObject *names;
    if (!PyArg_ParseTuple(arguments, "O&O&iOp", context_from_python, &context, graph_from_python, &graph, &precision,
                          &names, &cpu_for_fp64))
        return NULL;
    anl_model_options options = {.precision = (anl_precision)precision, .cpu_for_fp64 = cpu_for_fp64};
    const char **outputs = strings_from_python(names, &options.output_count);
    options.outputs = outputs;
    anl_model *model;
    bool created = outputs && CHECK_UNLOCKED(anl_model_create(context, graph, &options, &model));
    PyMem_Free(outputs);
    return created ? model_to_python(model) : NULL;
}

static PyObject *info_to_python(const anl_tensor_info *tensor) {
    return Py_BuildValue("NNi", text_to_python(tensor->name), shape_to_python(&tensor->shape), (int)tensor->dtype);
}

static PyObject *input_to_python(const void *model, size_t index) {
    return info_to_python(anl_model_input(model, index));
}

static PyObject *output_to_python(const void *model, size_t index) {
    return info_to_python(anl_model_output(model, index));
}

FUNCTION(model_describe) {
    anl_model *model;
    if (!PyArg_ParseTuple(arguments, "O&", model_from_python, &model)) return NULL;
    return Py_BuildValue("NNN", choice_to_python(anl_model_context(model)),
                         list_from(model, anl_model_input_count(model), input_to_python),
                         list_from(model, anl_model_output_count(model), output_to_python));
}

FUNCTION(model_metadata) {
    anl_model *model;
    const char *key;
    if (!PyArg_ParseTuple(arguments, "O&s", model_from_python, &model, &key)) return NULL;
    return text_to_python(anl_model_metadata(model, key));
}

PyMethodDef model_functions[] = {
    ENTRY(dtype_names),
    ENTRY(devices),
    ENTRY(context_create),
    ENTRY(context_device),
    ENTRY(context_overflowed),
    ENTRY(model_create),
    ENTRY(model_describe),
    ENTRY(model_metadata),
    {0},
};
