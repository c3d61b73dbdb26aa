// Sessions. Arrays come as (array, dtype number) pairs, and are made by `allocate(shape, dtype number)`.
// The caller keeps them alive and unchanged for the length of a call, so their memory is used where it lies.
#include "native.h"

// NumPy keeps an array's memory in place while the array lives, so the view need not be held.
static bool array_locate(PyObject *array, anl_shape *shape, void **data) {
    Py_buffer view;
    if (PyObject_GetBuffer(array, &view, PyBUF_ND) != 0) return false;
    bool fits = view.ndim <= ANL_MAX_RANK;
    *shape = (anl_shape){fits ? view.ndim : 0};
    for (int axis = 0; axis < shape->rank; axis++) shape->dims[axis] = view.shape[axis];
    *data = view.buf;
    PyBuffer_Release(&view);
    if (!fits) PyErr_Format(error_type, "an array may have at most %d axes", ANL_MAX_RANK);
    return fits;
}

typedef anl_status Binder(anl_session *session, size_t index, anl_tensor *tensor);

static bool bind_array(anl_session *session, Binder *bind, size_t index, PyObject *array, anl_dtype dtype) {
    anl_shape shape;
    void *data;
    anl_tensor *tensor = NULL;
    bool bound = array_locate(array, &shape, &data) && check(anl_tensor_wrap(dtype, &shape, data, &tensor)) &&
                 check(bind(session, index, tensor));
    anl_tensor_destroy(tensor);
    return bound;
}

static anl_status tensor_copy(anl_tensor *tensor, anl_access access, void *host) {
    void *mapped;
    anl_status status = anl_tensor_map(tensor, access, &mapped);
    if (status != ANL_OK) return status;
    size_t bytes = anl_tensor_bytes(tensor);
    if (bytes) memcpy(access == ANL_READ ? host : mapped, access == ANL_READ ? mapped : host, bytes);
    return anl_tensor_unmap(tensor);
}

static PyObject *array_create(PyObject *allocate, const anl_shape *shape, anl_dtype dtype) {
    return PyObject_CallFunction(allocate, "Ni", shape_to_python(shape), (int)dtype);
}

static PyObject *download_output(anl_session *session, size_t index, PyObject *allocate) {
    anl_tensor *tensor = anl_session_output(session, index);
    if (!tensor) return PyErr_Format(error_type, "the session has not run");
    PyObject *array = array_create(allocate, anl_tensor_shape(tensor), anl_tensor_dtype(tensor));
    anl_shape shape;
    void *data;
    if (array && !(array_locate(array, &shape, &data) && CHECK_UNLOCKED(tensor_copy(tensor, ANL_READ, data))))
        Py_CLEAR(array);
    return array;
}

static bool bind_inputs(anl_session *session, PyObject *inputs) {
    for (Py_ssize_t index = 0; index < PyList_Size(inputs); index++) {
        PyObject *array;
        int dtype;
        if (!PyArg_ParseTuple(PyList_GetItem(inputs, index), "Oi", &array, &dtype) ||
            !bind_array(session, anl_session_bind_input, (size_t)index, array, (anl_dtype)dtype))
            return false;
    }
    return true;
}

// Gives each output whose shape is known a new array to be written into. The others' places stay empty.
static bool bind_outputs(anl_session *session, PyObject *outputs, PyObject *allocate) {
    for (Py_ssize_t index = 0; index < PyList_Size(outputs); index++) {
        anl_tensor_info info;
        if (!check(anl_session_output_info(session, (size_t)index, &info))) return false;
        if (info.shape.rank == ANL_UNKNOWN) continue;
        PyObject *array = array_create(allocate, &info.shape, info.dtype);
        if (!array || PyList_SetItem(outputs, index, array) != 0 ||
            !bind_array(session, anl_session_bind_output, (size_t)index, array, info.dtype))
            return false;
    }
    return true;
}

static bool download_unbound_outputs(anl_session *session, PyObject *outputs, PyObject *allocate) {
    for (Py_ssize_t index = 0; index < PyList_Size(outputs); index++) {
        if (PyList_GetItem(outputs, index)) continue;
        PyObject *array = download_output(session, (size_t)index, allocate);
        if (!array || PyList_SetItem(outputs, index, array) != 0) return false;
    }
    return true;
}

FUNCTION(session_create) {
    anl_model *model;
    anl_session *session;
    if (!PyArg_ParseTuple(arguments, "O&", model_from_python, &model) || !check(anl_session_create(model, &session)))
        return NULL;
    return session_to_python(session);
}

// From host arrays to new host arrays. Every call binds every input, so the pointers that it leaves are never used.
FUNCTION(session_call) {
    anl_session *session;
    PyObject *inputs, *allocate;
    Py_ssize_t output_count;
    if (!PyArg_ParseTuple(arguments, "O&O!nO", session_from_python, &session, &PyList_Type, &inputs, &output_count,
                          &allocate))
        return NULL;
    PyObject *outputs = PyList_New(output_count);
    bool succeeded = outputs && bind_inputs(session, inputs) && CHECK_UNLOCKED(anl_session_prepare(session)) &&
                     bind_outputs(session, outputs, allocate) && CHECK_UNLOCKED(anl_session_run(session)) &&
                     download_unbound_outputs(session, outputs, allocate);
    for (Py_ssize_t index = 0; index < output_count; index++) anl_session_bind_output(session, (size_t)index, NULL);
    if (!succeeded) Py_CLEAR(outputs);
    return outputs;
}

FUNCTION(session_upload) {
    anl_session *session;
    anl_model *model;
    Py_ssize_t index;
    PyObject *array;
    int dtype;
    anl_shape shape;
    void *data;
    anl_tensor *tensor = NULL;
    bool bound = PyArg_ParseTuple(arguments, "O&O&n(Oi)", session_from_python, &session, model_from_python, &model,
                                  &index, &array, &dtype) &&
                 array_locate(array, &shape, &data) &&
                 check(anl_tensor_create(anl_model_context(model), (anl_dtype)dtype, &shape, &tensor)) &&
                 CHECK_UNLOCKED(tensor_copy(tensor, ANL_WRITE, data)) &&
                 check(anl_session_bind_input(session, (size_t)index, tensor));
    anl_tensor_destroy(tensor);
    return bound ? Py_NewRef(Py_None) : NULL;
}

FUNCTION(session_run) {
    anl_session *session;
    if (!PyArg_ParseTuple(arguments, "O&", session_from_python, &session) || !CHECK_UNLOCKED(anl_session_run(session)))
        return NULL;
    return Py_NewRef(Py_None);
}

FUNCTION(session_download) {
    anl_session *session;
    Py_ssize_t index;
    PyObject *allocate;
    if (!PyArg_ParseTuple(arguments, "O&nO", session_from_python, &session, &index, &allocate)) return NULL;
    return download_output(session, (size_t)index, allocate);
}

FUNCTION(session_describe) {
    anl_session *session;
    anl_session_info info;
    if (!PyArg_ParseTuple(arguments, "O&", session_from_python, &session) ||
        !CHECK_UNLOCKED(anl_session_describe(session, &info)))
        return NULL;
    return Py_BuildValue("LLLnNN", (long long)info.weight_bytes, (long long)info.working_bytes,
                         (long long)info.operations, (Py_ssize_t)info.step_count, PyBool_FromLong(info.half_precision),
                         PyBool_FromLong(info.overflowed));
}

static PyObject *step_to_python(const void *steps, size_t index) {
    const anl_step_profile *step = (const anl_step_profile *)steps + index;
    return Py_BuildValue("NzzznddLL", text_to_python(step->nodes), step->primitive, step->shape, step->kernel,
                         (Py_ssize_t)step->stage, step->start_ms, step->duration_ms, (long long)step->operations,
                         (long long)step->bytes);
}

FUNCTION(session_profile) {
    anl_session *session;
    const anl_step_profile *steps;
    size_t count;
    if (!PyArg_ParseTuple(arguments, "O&", session_from_python, &session) ||
        !CHECK_UNLOCKED(anl_session_profile(session, &steps, &count)))
        return NULL;
    return list_from(steps, count, step_to_python);
}

FUNCTION(session_tune) {
    anl_session *session;
    size_t improved;
    if (!PyArg_ParseTuple(arguments, "O&", session_from_python, &session) ||
        !CHECK_UNLOCKED(anl_session_tune(session, &improved)))
        return NULL;
    return PyLong_FromSize_t(improved);
}

PyMethodDef session_functions[] = {
    ENTRY(session_create),  ENTRY(session_call),     ENTRY(session_upload),
    ENTRY(session_run),     ENTRY(session_download), ENTRY(session_describe),
    ENTRY(session_profile), ENTRY(session_tune),     {0},
};
