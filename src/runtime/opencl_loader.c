// OpenCL's entry points, and its results as statuses.
#include "runtime/opencl_loader.h"

#include "base/error.h"
#include "base/system.h"
#include "base/thread.h"

#if defined(_WIN32)
#define LOADER_NAME "OpenCL.dll"
#elif defined(__APPLE__)
#define LOADER_NAME "/System/Library/Frameworks/OpenCL.framework/OpenCL"
#else
#define LOADER_NAME "libOpenCL.so.1"
#endif

static Opencl loaded;

static void open_loader(void) {
    void *library = shared_library_open(LOADER_NAME);
#define LOAD_FUNCTION(Result, name, ...) \
    loaded.name = (Result (*)(__VA_ARGS__))shared_library_find(library, "cl" #name);
    EACH_OPENCL_FUNCTION(LOAD_FUNCTION)
#undef LOAD_FUNCTION
}

anl_status opencl_load(const Opencl **functions) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, open_loader);
    *functions = &loaded;
    if (loaded.EnqueueBarrierWithWaitList) return ANL_OK;
    return FAIL(ANL_ERROR_NO_DEVICE, "no loader of OpenCL 1.2 or later (" LOADER_NAME ") is installed");
}

anl_status opencl_check(int32_t result, const char *action) {
    if (result == 0) return ANL_OK;
    if (result <= OPENCL_MEM_OBJECT_ALLOCATION_FAILURE && result >= OPENCL_OUT_OF_HOST_MEMORY)
        return FAIL(ANL_ERROR_OUT_OF_MEMORY, "cannot %s: OpenCL is out of memory or resources", action);
    // Every code from CL_INVALID_VALUE down blames the caller.
    return FAIL(result <= OPENCL_INVALID_VALUE ? ANL_ERROR_ARGUMENT : ANL_ERROR_DEVICE, "cannot %s: OpenCL error %d",
                action, (int)result);
}
