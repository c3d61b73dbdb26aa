// The CPU backend's function table, its one device, and its memory.
#include "backends/cpu/executable.h"
#include "backends/cpu/job.h"

static size_t cpu_list_devices(anl_device_info *devices, size_t capacity) {
    Processor processor;
    processor_describe(&processor);
    if (capacity > 0) devices[0] = processor.device.info;
    return 1;
}

static anl_status cpu_open(const DeviceOptions *options, Device **device) {
    Processor *processor = ALLOCATE(Processor, 1);
    if (!processor) return FAIL_OUT_OF_MEMORY();
    processor_describe(processor);
    processor->device.backend = &cpu_backend;
    anl_status status = thread_pool_create(options->threads, &processor->pool);
    if (status != ANL_OK) {
        memory_free(processor);
        return status;
    }
    processor->threads = thread_pool_size(processor->pool);
    *device = &processor->device;
    return ANL_OK;
}

static void cpu_close(Device *device) {
    if (device) thread_pool_destroy(((Processor *)device)->pool);
    memory_free(device);
}

static anl_status cpu_memory_create(Device *device, int64_t bytes, Memory **memory) {
    HostMemory *host = ALLOCATE(HostMemory, 1);
    if (!host) return FAIL_OUT_OF_MEMORY();
    *host = (HostMemory){{device, bytes}, device_allocate(device, bytes)};
    if (!host->data) {
        memory_free(host);
        return ANL_ERROR_OUT_OF_MEMORY;
    }
    *memory = &host->memory;
    return ANL_OK;
}

static void cpu_memory_destroy(Memory *memory) {
    if (memory) device_free(((HostMemory *)memory)->data);
    memory_free(memory);
}

static anl_status cpu_memory_map(Memory *memory, anl_access access, void **data) {
    (void)access;
    *data = ((HostMemory *)memory)->data;
    return ANL_OK;
}

static anl_status cpu_memory_unmap(Memory *memory, anl_access access) {
    (void)memory, (void)access;
    return ANL_OK;
}

static bool cpu_takes_upsampled(Device *device, const Step *step) {
    (void)device;
    const Window *window = &step->parameters.window;
    return step_is_pointwise(step) || (step_suits_winograd(step) && window->pad[0] == 1 && window->pad[1] == 1);
}

const Backend cpu_backend = {
    .list_devices = cpu_list_devices,
    .open = cpu_open,
    .close = cpu_close,
    .memory_create = cpu_memory_create,
    .memory_destroy = cpu_memory_destroy,
    .memory_map = cpu_memory_map,
    .memory_unmap = cpu_memory_unmap,
    .list_kernels = cpu_list_kernels,
    .chain_length = cpu_chain_length,
    .takes_upsampled = cpu_takes_upsampled,
    .prepare = cpu_prepare,
    .release = cpu_release,
    .submit = cpu_submit,
    .wait = cpu_wait,
    .profile = cpu_profile,
};
