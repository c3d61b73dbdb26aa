// Tensors, and arrays as tensors.
#include "native.h"

// NumPy keeps an array's memory in place while the array lives, so the view need not be held.
bool array_locate(PyObject *array, anl_shape *shape, void **data) {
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

static bool array_wrap(PyObject *array, anl_dtype dtype, anl_tensor **tensor) {
    anl_shape shape;
    void *data;
    return array_locate(array, &shape, &data) && check(anl_tensor_wrap(dtype, &shape, data, tensor));
}

bool operand_open(PyObject *value, anl_dtype dtype, Operand *operand) {
    *operand = (Operand){.is_owned = PyObject_CheckBuffer(value)};
    return operand->is_owned ? array_wrap(value, dtype, &operand->tensor)
                             : handle_of(value, tensor_from_python, (void *)&operand->tensor);
}

void operand_close(Operand *operand) {
    if (operand->is_owned) anl_tensor_destroy(operand->tensor);
}

anl_status tensor_transfer(anl_tensor *from, anl_tensor *to) {
    void *source, *target;
    anl_status status = anl_tensor_map(from, ANL_READ, &source);
    if (status != ANL_OK) return status;
    status = anl_tensor_map(to, ANL_WRITE, &target);
    if (status == ANL_OK) {
        memmove(target, source, anl_tensor_bytes(to));
        status = anl_tensor_unmap(to);
    }
    anl_status unmapped = anl_tensor_unmap(from);
    return status == ANL_OK ? unmapped : status;
}

FUNCTION(tensor_create) {
    anl_context *context;
    anl_shape shape;
    int dtype;
    anl_tensor *tensor;
    if (!PyArg_ParseTuple(arguments, "O&O&i", context_from_python, &context, shape_from_python, &shape, &dtype) ||
        !check(anl_tensor_create(context, (anl_dtype)dtype, &shape, &tensor)))
        return NULL;
    return tensor_to_python(tensor);
}

// The caller keeps the array alive.
FUNCTION(tensor_wrap) {
    PyObject *array;
    int dtype;
    anl_tensor *tensor;
    if (!PyArg_ParseTuple(arguments, "Oi", &array, &dtype) || !array_wrap(array, (anl_dtype)dtype, &tensor))
        return NULL;
    return tensor_to_python(tensor);
}

// The caller has checked that the two have one shape and type.
FUNCTION(tensor_copy) {
    PyObject *source, *target;
    int dtype;
    Operand from = {0}, to = {0};
    bool copied = PyArg_ParseTuple(arguments, "OOi", &source, &target, &dtype) &&
                  operand_open(source, (anl_dtype)dtype, &from) && operand_open(target, (anl_dtype)dtype, &to) &&
                  CHECK_UNLOCKED(tensor_transfer(from.tensor, to.tensor));
    operand_close(&from);
    operand_close(&to);
    return copied ? Py_NewRef(Py_None) : NULL;
}

PyMethodDef tensor_functions[] = {ENTRY(tensor_create), ENTRY(tensor_wrap), ENTRY(tensor_copy), {0}};
