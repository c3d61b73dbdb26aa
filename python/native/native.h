// anylane._native: the public C API as plain functions over capsules. The classes that users see are in Python.
// Every call that may take long runs without the GIL, so Python must see that one thread at a time uses a session.
#pragma once

#define PY_SSIZE_T_CLEAN
#include <Python.h>

#include <anylane/anylane.h>
#include <string.h>

extern PyMethodDef model_functions[], session_functions[], vision_functions[];

extern PyObject *error_type; // anylane.Error

// Raises it for a failure.
bool check(anl_status status);

// Evaluates `call` with other Python threads running, then checks it.
#define CHECK_UNLOCKED(call)                            \
    ({                                                  \
        PyThreadState *suspended = PyEval_SaveThread(); \
        anl_status outcome = (call);                    \
        PyEval_RestoreThread(suspended);                \
        check(outcome);                                 \
    })

// Defines KIND_to_python, which takes ownership, and KIND_from_python, a converter for "O&".
#define DEFINE_HANDLE(kind)                                                             \
    static inline void kind##_release(PyObject *capsule) {                              \
        anl_##kind##_destroy(PyCapsule_GetPointer(capsule, #kind));                     \
    }                                                                                   \
    static inline PyObject *kind##_to_python(anl_##kind *handle) {                      \
        PyObject *capsule = PyCapsule_New(handle, #kind, kind##_release);               \
        if (!capsule) anl_##kind##_destroy(handle);                                     \
        return capsule;                                                                 \
    }                                                                                   \
    static inline int kind##_from_python(PyObject *capsule, void *handle) {             \
        return (*(anl_##kind **)handle = PyCapsule_GetPointer(capsule, #kind)) != NULL; \
    }

DEFINE_HANDLE(context)
DEFINE_HANDLE(graph)
DEFINE_HANDLE(model)
DEFINE_HANDLE(session)

// Starts a function of the module, whose arguments are in the tuple `arguments`.
#define FUNCTION(name) static PyObject *name(PyObject *Py_UNUSED(module), PyObject *arguments)
#define ENTRY(name) {#name, name, METH_VARARGS, NULL}

// Bytes that are not UTF-8 become surrogates, as in file names. NULL becomes None.
PyObject *text_to_python(const char *text);
// Unknown dimensions are None, and so is a shape of unknown rank.
PyObject *shape_to_python(const anl_shape *shape);

// Makes a list from a C array.
typedef PyObject *ItemConverter(const void *items, size_t index);
PyObject *list_from(const void *items, size_t count, ItemConverter *convert);

// A tuple of bytes objects as C strings, which borrow from the tuple. Free the result with PyMem_Free.
const char **strings_from_python(PyObject *tuple, size_t *count);
