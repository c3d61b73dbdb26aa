// Failures, signals and forks: what happens around a call, rather than in it.
#include "native.h"

#include <time.h>

// Looking for signals takes the GIL, for which a busy thread makes us wait about 5 ms.
static const double MILLISECONDS_BETWEEN_LOOKS = 100;

// The GIL guards these.
static unsigned long main_thread;
static unsigned long failed_devices;
static PyObject *process; // stands for this one, and is replaced in the child of a fork

bool check(anl_status status) {
    if (status == ANL_OK) return true;
    failed_devices += status == ANL_ERROR_DEVICE;
    PyObject *message = text_to_python(anl_error_message());
    if (message) PyErr_SetObject(error_type, message);
    Py_XDECREF(message);
    return false;
}

static double milliseconds_now(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return 1e3 * (double)now.tv_sec + 1e-6 * (double)now.tv_nsec;
}

// The collector, which Python runs along with the handlers, could free an object whose lock the call holds.
static bool signal_handler_raises(void) {
    int collects = PyGC_Disable();
    bool raised = PyErr_CheckSignals() != 0;
    if (collects) PyGC_Enable();
    return raised;
}

static bool is_interrupted(void *argument) {
    Unlocked *unlocked = argument;
    double now = milliseconds_now();
    if (unlocked->interrupted || now < unlocked->next_look) return unlocked->interrupted;
    if (unlocked->next_look != 0) {
        PyEval_RestoreThread(unlocked->thread);
        unlocked->interrupted = signal_handler_raises();
        unlocked->thread = PyEval_SaveThread();
        anl_set_interrupt_check(is_interrupted, unlocked); // in case a handler made a call of its own
    }
    unlocked->next_look = now + MILLISECONDS_BETWEEN_LOOKS;
    return unlocked->interrupted;
}

// Python handles signals on its main thread only.
void unlocked_begin(Unlocked *unlocked) {
    if (PyThread_get_thread_ident() == main_thread) anl_set_interrupt_check(is_interrupted, unlocked);
    *unlocked = (Unlocked){PyEval_SaveThread()};
}

bool unlocked_end(Unlocked *unlocked, anl_status status) {
    anl_set_interrupt_check(NULL, NULL);
    PyEval_RestoreThread(unlocked->thread);
    return !unlocked->interrupted && check(status);
}

PyObject *capsule_create(void *handle, const char *kind, PyCapsule_Destructor release) {
    PyObject *capsule = PyCapsule_New(handle, kind, release);
    if (capsule) PyCapsule_SetContext(capsule, process);
    return capsule;
}

bool capsule_is_local(PyObject *capsule) {
    return PyCapsule_GetContext(capsule) == process;
}

// For the import, and for the child of each fork. The old token is kept, so that no later one has its address.
FUNCTION(process_begin) {
    PyObject *token;
    if (!PyArg_ParseTuple(arguments, "kO", &main_thread, &token)) return NULL;
    process = Py_NewRef(token);
    return Py_NewRef(Py_None);
}

FUNCTION(device_failure_count) {
    return PyArg_ParseTuple(arguments, "") ? PyLong_FromUnsignedLong(failed_devices) : NULL;
}

PyMethodDef process_functions[] = {ENTRY(process_begin), ENTRY(device_failure_count), {0}};
