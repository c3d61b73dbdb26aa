// Sessions. A value is an anylane.Tensor or a dense array, and comes paired with its type's number. New ones are made
// by `allocate(shape, number)`. The caller keeps them alive for the length of a call, so they are used where they lie.
#include "native.h"

typedef anl_status Binder(anl_session *session, size_t index, anl_tensor *tensor);

static bool bind_value(anl_session *session, Binder *bind, Py_ssize_t index, PyObject *value, anl_dtype dtype) {
    Operand operand;
    bool bound = operand_open(value, dtype, &operand) && check(bind(session, (size_t)index, operand.tensor));
    operand_close(&operand);
    return bound;
}

static bool bind_inputs(anl_session *session, PyObject *inputs) {
    for (Py_ssize_t index = 0; index < PyList_Size(inputs); index++) {
        PyObject *value;
        int dtype;
        if (!PyArg_ParseTuple(PyList_GetItem(inputs, index), "Oi", &value, &dtype) ||
            !bind_value(session, anl_session_bind_input, index, value, (anl_dtype)dtype))
            return false;
    }
    return true;
}

static PyObject *value_create(PyObject *allocate, const anl_shape *shape, anl_dtype dtype) {
    return PyObject_CallFunction(allocate, "Ni", shape_to_python(shape), (int)dtype);
}

// An output whose shape only the run can tell leaves its place in `outputs` empty.
static bool bind_output(anl_session *session, Py_ssize_t index, PyObject *target, PyObject *outputs) {
    PyObject *value;
    anl_tensor_info info;
    if (PyTuple_Check(target)) {
        if (!PyArg_ParseTuple(target, "Oi", &value, &info.dtype)) return false;
        Py_INCREF(value);
    } else {
        if (!check(anl_session_output_info(session, (size_t)index, &info))) return false;
        if (info.shape.rank == ANL_UNKNOWN) return true;
        value = value_create(target, &info.shape, info.dtype);
    }
    return value && PyList_SetItem(outputs, index, value) == 0 &&
           bind_value(session, anl_session_bind_output, index, value, info.dtype);
}

static PyObject *copy_output(anl_session *session, Py_ssize_t index, PyObject *allocate) {
    anl_tensor *tensor = anl_session_output(session, (size_t)index);
    if (!tensor) return PyErr_Format(error_type, "the session has not run");
    PyObject *value = value_create(allocate, anl_tensor_shape(tensor), anl_tensor_dtype(tensor));
    if (!value) return NULL;
    Operand copy;
    if (!operand_open(value, anl_tensor_dtype(tensor), &copy) || !CHECK_UNLOCKED(tensor_transfer(tensor, copy.tensor)))
        Py_CLEAR(value);
    operand_close(&copy);
    return value;
}

static bool call(anl_session *session, PyObject *inputs, PyObject *targets, PyObject *outputs) {
    if (!bind_inputs(session, inputs) || !CHECK_UNLOCKED(anl_session_prepare(session))) return false;
    for (Py_ssize_t index = 0; index < PyList_Size(targets); index++)
        if (!bind_output(session, index, PyList_GetItem(targets, index), outputs)) return false;
    if (!CHECK_UNLOCKED(anl_session_run(session))) return false;
    for (Py_ssize_t index = 0; index < PyList_Size(targets); index++) {
        if (PyList_GetItem(outputs, index)) continue;
        PyObject *value = copy_output(session, index, PyList_GetItem(targets, index));
        if (!value || PyList_SetItem(outputs, index, value) != 0) return false;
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

// Each output's target is a value to write into, or an `allocate`. Nothing stays bound.
FUNCTION(session_call) {
    anl_session *session;
    PyObject *inputs, *targets;
    if (!PyArg_ParseTuple(arguments, "O&O!O!", session_from_python, &session, &PyList_Type, &inputs, &PyList_Type,
                          &targets))
        return NULL;
    PyObject *outputs = PyList_New(PyList_Size(targets));
    bool succeeded = outputs && call(session, inputs, targets, outputs);
    for (Py_ssize_t i = 0; i < PyList_Size(inputs); i++) anl_session_bind_input(session, (size_t)i, NULL);
    for (Py_ssize_t i = 0; i < PyList_Size(targets); i++) anl_session_bind_output(session, (size_t)i, NULL);
    if (!succeeded) Py_CLEAR(outputs);
    return outputs;
}

// The caller keeps the inputs alive as long as the session.
FUNCTION(session_bind) {
    anl_session *session;
    PyObject *inputs;
    if (!PyArg_ParseTuple(arguments, "O&O!", session_from_python, &session, &PyList_Type, &inputs)) return NULL;
    return bind_inputs(session, inputs) ? Py_NewRef(Py_None) : NULL;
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
    return copy_output(session, index, allocate);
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
    ENTRY(session_create),  ENTRY(session_call),     ENTRY(session_bind),
    ENTRY(session_run),     ENTRY(session_download), ENTRY(session_describe),
    ENTRY(session_profile), ENTRY(session_tune),     {0},
};
