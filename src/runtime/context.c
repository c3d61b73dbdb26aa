// A context: one open device, and what has been learned about it.
#include "runtime/context.h"

#include "base/error.h"
#include "base/memory.h"
#include "base/system.h"
#include "runtime/opencl.h"

enum { THREAD_LIMIT = 1024 };

const char *anl_version(void) {
    return ANL_VERSION;
}

static anl_status choose_cache_directory(anl_context *context, const char *requested) {
    if (!requested) return system_cache_folder(&context->cache_directory);
    if (!*requested) return ANL_OK;
    context->cache_directory = memory_format("%s", requested);
    return context->cache_directory ? ANL_OK : FAIL_OUT_OF_MEMORY();
}

static anl_status context_initialize(anl_context *context, const anl_context_options *options,
                                     const struct anl_vulkan_device *borrowed) {
    lock_initialize(&context->tuning.lock);
    if (options->threads < 0 || options->threads > THREAD_LIMIT)
        return FAIL(ANL_ERROR_ARGUMENT, "%d threads is not between 1 and %d", options->threads, THREAD_LIMIT);
    context->threads = options->threads;
    TRY(choose_cache_directory(context, options->cache_directory));
    TRY(context_open_device(context, options, borrowed));
    context->device->memory_budget = options->memory_budget < INT64_MAX ? (int64_t)options->memory_budget : 0;
    if (context->device->backend == &cpu_backend)
        context->evaluator = context->device;
    else
        TRY(cpu_backend.open(&(DeviceOptions){.threads = 1}, &context->evaluator));
    return tuning_table_load(&context->tuning, context->cache_directory, &context->device->info);
}

anl_status context_create(const anl_context_options *options, const struct anl_vulkan_device *borrowed,
                          anl_context **context) {
    *context = ALLOCATE(anl_context, 1);
    if (!*context) return FAIL_OUT_OF_MEMORY();
    anl_status status = context_initialize(*context, options ? options : &(anl_context_options){0}, borrowed);
    if (status != ANL_OK) {
        anl_context_destroy(*context);
        *context = NULL;
    }
    return status;
}

anl_status anl_context_create(const anl_context_options *options, anl_context **context) {
    REQUIRE_ARGUMENTS(context);
    return context_create(options, NULL, context);
}

anl_context *context_retain(anl_context *context) {
    references_add(&context->references);
    return context;
}

void anl_context_destroy(anl_context *context) {
    if (!context || !references_drop(&context->references)) return;
    if (context->evaluator && context->evaluator != context->device) cpu_backend.close(context->evaluator);
    if (context->device) context->device->backend->close(context->device);
    opencl_queue_destroy(context->opencl);
    tuning_table_free(&context->tuning);
    lock_destroy(&context->tuning.lock);
    memory_free(context->cache_directory);
    memory_free(context);
}

const anl_device_info *anl_context_device(const anl_context *context) {
    return context ? &context->device->info : NULL;
}

const char *anl_context_reason(const anl_context *context) {
    return context ? context->reason : NULL;
}

size_t anl_context_overflowed(const anl_context *context) {
    return context ? context->overflow_count : 0;
}

anl_memory_usage anl_context_memory(const anl_context *context) {
    if (!context) return (anl_memory_usage){0};
    return (anl_memory_usage){(uint64_t)context->device->memory_bytes, (uint64_t)context->device->peak_memory_bytes};
}
