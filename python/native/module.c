// The module, its exception, and the conversions that its parts share.
#include "native.h"

PyObject *error_type;

bool handle_of(PyObject *owner, int (*from_python)(PyObject *, void *), void *handle) {
    PyObject *capsule = PyObject_GetAttrString(owner, "_handle");
    bool found = capsule && from_python(capsule, handle);
    Py_XDECREF(capsule);
    return found;
}

PyObject *text_to_python(const char *text) {
    return text ? PyUnicode_DecodeUTF8(text, (Py_ssize_t)strlen(text), "surrogateescape") : Py_NewRef(Py_None);
}

PyObject *list_from(const void *items, size_t count, ItemConverter *convert) {
    PyObject *list = PyList_New((Py_ssize_t)count);
    for (size_t index = 0; list && index < count; index++) {
        PyObject *item = convert(items, index);
        if (!item || PyList_SetItem(list, (Py_ssize_t)index, item) != 0) Py_CLEAR(list);
    }
    return list;
}

static PyObject *dimension_to_python(const void *dims, size_t axis) {
    int64_t size = ((const int64_t *)dims)[axis];
    return size < 0 ? Py_NewRef(Py_None) : PyLong_FromLongLong(size);
}

PyObject *shape_to_python(const anl_shape *shape) {
    return shape->rank < 0 ? Py_NewRef(Py_None) : list_from(shape->dims, (size_t)shape->rank, dimension_to_python);
}

int shape_from_python(PyObject *tuple, void *result) {
    anl_shape *shape = result;
    *shape = (anl_shape){ANL_UNKNOWN};
    if (tuple == Py_None) return true;
    Py_ssize_t rank = PyTuple_Size(tuple);
    if (rank > ANL_MAX_RANK) PyErr_Format(error_type, "a tensor may have at most %d axes", ANL_MAX_RANK);
    for (shape->rank = 0; !PyErr_Occurred() && shape->rank < rank; shape->rank++) {
        PyObject *size = PyTuple_GetItem(tuple, shape->rank);
        shape->dims[shape->rank] = size == Py_None ? ANL_UNKNOWN : PyLong_AsLongLong(size);
    }
    return !PyErr_Occurred();
}

const char **strings_from_python(PyObject *tuple, size_t *count) {
    if (PyTuple_Size(tuple) < 0) return NULL;
    *count = (size_t)PyTuple_Size(tuple);
    const char **strings = PyMem_Calloc(*count, sizeof *strings);
    if (!strings) return (const char **)PyErr_NoMemory();
    for (size_t index = 0; index < *count; index++) {
        if (PyArg_Parse(PyTuple_GetItem(tuple, (Py_ssize_t)index), "y", &strings[index])) continue;
        PyMem_Free(strings);
        return NULL;
    }
    return strings;
}

PyMODINIT_FUNC PyInit__native(void);
PyMODINIT_FUNC PyInit__native(void) {
    static PyModuleDef definition = {PyModuleDef_HEAD_INIT, .m_name = "anylane._native", .m_size = -1};
    PyObject *module = PyModule_Create(&definition);
    if (!module) return NULL;
    error_type = PyErr_NewExceptionWithDoc("anylane.Error", "A failure; the message names its cause.", NULL, NULL);
    bool failed = PyModule_AddObjectRef(module, "Error", error_type) ||
                  PyModule_AddStringConstant(module, "version", anl_version());
    PyMethodDef *parts[] = {graph_functions,   model_functions,  process_functions,
                            session_functions, tensor_functions, vision_functions};
    for (size_t i = 0; !failed && i < Py_ARRAY_LENGTH(parts); i++) failed = PyModule_AddFunctions(module, parts[i]);
    if (failed) Py_CLEAR(module);
    return module;
}
