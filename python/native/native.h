// anylane._native: the public C API as plain functions over capsules. The classes that users see are in Python.
// Every call that may take long runs without the GIL, so Python must see that one thread at a time uses a session.
#pragma once

#define PY_SSIZE_T_CLEAN
#include <Python.h>

#include <anylane/anylane.h>
#include <string.h>

extern PyMethodDef graph_functions[], model_functions[], process_functions[], session_functions[], tensor_functions[],
    vision_functions[];

extern PyObject *error_type; // anylane.Error

// Raises it for a failure.
bool check(anl_status status);

// The state of a call that runs without the GIL.
typedef struct Unlocked {
    PyThreadState *thread;
    double next_look; // for signals, in milliseconds; 0 until the first chance
    bool interrupted;
} Unlocked;

void unlocked_begin(Unlocked *unlocked);
bool unlocked_end(Unlocked *unlocked, anl_status status);

// Evaluates `call` with other Python threads running and Ctrl-C working, then checks it.
#define CHECK_UNLOCKED(call)             \
    ({                                   \
        Unlocked unlocked;               \
        unlocked_begin(&unlocked);       \
        unlocked_end(&unlocked, (call)); \
    })

// A capsule that owns the handle, or NULL. Its destructor must free the handle only if capsule_is_local.
PyObject *capsule_create(void *handle, const char *kind, PyCapsule_Destructor release);
// False in the child of a fork, where freeing could wait for threads and drivers that are gone.
bool capsule_is_local(PyObject *capsule);

// Defines KIND_to_python, which takes ownership, and KIND_from_python, a converter for "O&".
// Destroying may wait for a lock whose holder wants the GIL to look for signals, so it is done without the GIL.
#define DEFINE_HANDLE(kind)                                                             \
    static inline void kind##_release(PyObject *capsule) {                              \
        if (!capsule_is_local(capsule)) return;                                         \
        anl_##kind *handle = PyCapsule_GetPointer(capsule, #kind);                      \
        PyThreadState *thread = PyEval_SaveThread();                                    \
        anl_##kind##_destroy(handle);                                                   \
        PyEval_RestoreThread(thread);                                                   \
    }                                                                                   \
    static inline PyObject *kind##_to_python(anl_##kind *handle) {                      \
        PyObject *capsule = capsule_create(handle, #kind, kind##_release);              \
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
DEFINE_HANDLE(tensor)

// Borrows the handle that a Python object keeps as `_handle`.
bool handle_of(PyObject *owner, int (*from_python)(PyObject *, void *), void *handle);

// Starts a function of the module, whose arguments are in the tuple `arguments`.
#define FUNCTION(name) static PyObject *name(PyObject *Py_UNUSED(module), PyObject *arguments)
#define ENTRY(name) {#name, name, METH_VARARGS, NULL}

// Bytes that are not UTF-8 become surrogates, as in file names. NULL becomes None.
PyObject *text_to_python(const char *text);
// Unknown dimensions are None, and so is a shape of unknown rank.
PyObject *shape_to_python(const anl_shape *shape);
// The reverse, from a tuple, as a converter for "O&".
int shape_from_python(PyObject *tuple, void *result);

// Makes a list from a C array.
typedef PyObject *ItemConverter(const void *items, size_t index);
PyObject *list_from(const void *items, size_t count, ItemConverter *convert);

// A tuple of bytes objects as C strings, which borrow from the tuple. Free the result with PyMem_Free.
const char **strings_from_python(PyObject *tuple, size_t *count);

// The shape and the memory of a dense array.
bool array_locate(PyObject *array, anl_shape *shape, void **data);

// A tensor for the length of a call, from an anylane.Tensor or over a dense array's memory.
typedef struct Operand {
    anl_tensor *tensor;
    bool is_owned;
} Operand;

// `dtype` is the array's. An operand is to be closed even if this fails.
bool operand_open(PyObject *value, anl_dtype dtype, Operand *operand);
void operand_close(Operand *operand);
// Through the host, between tensors of one size.
anl_status tensor_transfer(anl_tensor *from, anl_tensor *to);
