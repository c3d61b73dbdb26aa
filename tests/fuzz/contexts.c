// Contexts whose backend is the CPU's with a function or two replaced.
#include "compiler/compiler.h"
#include "fuzz/targets.h"
#include "runtime/context.h"

#include <stdlib.h>

enum { WORK_LIMIT = 1 << 19, RUN_LIMIT = 300 };

static int runs_left;

static anl_status prepare_if_small(Device *device, const Plan *plan, WeightStore *store, Executable **executable) {
    double work = 0;
    for (int i = 0; i < plan->step_count; i++) work += step_work(&plan->steps[i]);
    if (work > WORK_LIMIT) return FAIL(ANL_ERROR_UNSUPPORTED, "too much work");
    return cpu_backend.prepare(device, plan, store, executable);
}

static anl_status submit_if_few(Executable *executable, const Binding *bindings) {
    return --runs_left < 0 ? FAIL(ANL_ERROR_UNSUPPORTED, "too many runs") : cpu_backend.submit(executable, bindings);
}

static anl_status never_prepare(Device *device, const Plan *plan, WeightStore *store, Executable **executable) {
    (void)device, (void)plan, (void)store, (void)executable;
    return FAIL(ANL_ERROR_UNSUPPORTED, "there is no such GPU");
}

static anl_context *open_context(Backend *backend) {
    anl_context *context;
    if (anl_context_create(&(anl_context_options){"cpu", 1, ""}, &context) != ANL_OK) abort();
    *backend = cpu_backend;
    context->device->backend = backend;
    return context;
}

anl_context *frugal_context(void) {
    static anl_context *context;
    static Backend backend;
    if (!context) context = open_context(&backend);
    backend.prepare = prepare_if_small;
    backend.submit = submit_if_few;
    runs_left = RUN_LIMIT;
    return context;
}

anl_context *pretended_gpu_context(void) {
    static anl_context *context;
    static Backend backend;
    if (!context) context = open_context(&backend);
    backend.prepare = never_prepare;
    backend.chain_length = NULL;
    context->evaluator = frugal_context()->device;
    context->device->abilities = (Abilities){
        .half = true, .attend = true, .shuffled_store = true, .parallel_steps = true, .buffer_limit = 1 << 30};
    return context;
}
