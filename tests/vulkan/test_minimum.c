// Whole runs on a GPU with no more than Vulkan promises, and with memory that is truly not coherent: the host gets a
// copy, which only flushing and invalidating bring into line with the device's.
#include "vulkan/application.h"
#include "vulkan/interception.h"

#include <stdlib.h>
#include <string.h>

enum { LARGEST_ATOM = 256, MAPPING_CAPACITY = 16 };

typedef struct Mapping {
    VkDeviceMemory memory;
    VkDeviceSize size;
    uint8_t *device, *host;
} Mapping;

static Mapping mappings[MAPPING_CAPACITY];

static Mapping *mapping_of(VkDeviceMemory memory) {
    Mapping *mapping = mappings;
    while (mapping->memory != memory) assert_true(++mapping < mappings + MAPPING_CAPACITY);
    return mapping;
}

static VkResult allocate(VkDevice device, const VkMemoryAllocateInfo *info, const VkAllocationCallbacks *allocator,
                         VkDeviceMemory *memory) {
    assert_int_equal(driver.AllocateMemory(device, info, allocator, memory), VK_SUCCESS);
    *mapping_of(VK_NULL_HANDLE) = (Mapping){*memory, info->allocationSize};
    return VK_SUCCESS;
}

static VkResult map(VkDevice device, VkDeviceMemory memory, VkDeviceSize offset, VkDeviceSize size,
                    VkMemoryMapFlags flags, void **data) {
    Mapping *mapping = mapping_of(memory);
    assert_int_equal(driver.MapMemory(device, memory, offset, size, flags, (void **)&mapping->device), VK_SUCCESS);
    assert_non_null(*data = mapping->host = malloc(mapping->size));
    memset(mapping->device, 0x7f, mapping->size);
    memset(mapping->host, 0x7f, mapping->size);
    return VK_SUCCESS;
}

static void release(VkDevice device, VkDeviceMemory memory, const VkAllocationCallbacks *allocator) {
    Mapping *mapping = mapping_of(memory);
    free(mapping->host);
    *mapping = (Mapping){0};
    driver.FreeMemory(device, memory, allocator);
}

static VkResult synchronize(uint32_t count, const VkMappedMemoryRange *ranges, bool flushes) {
    for (const VkMappedMemoryRange *range = ranges; range < ranges + count; range++) {
        const Mapping *mapping = mapping_of(range->memory);
        assert_true(range->offset % LARGEST_ATOM == 0 && range->size % LARGEST_ATOM == 0);
        assert_true(range->offset + range->size <= mapping->size);
        uint8_t *host = mapping->host + range->offset, *device = mapping->device + range->offset;
        memcpy(flushes ? device : host, flushes ? host : device, range->size);
    }
    return VK_SUCCESS;
}

static VkResult flush(VkDevice device, uint32_t count, const VkMappedMemoryRange *ranges) {
    (void)device;
    return synchronize(count, ranges, true);
}

static VkResult invalidate(VkDevice device, uint32_t count, const VkMappedMemoryRange *ranges) {
    (void)device;
    return synchronize(count, ranges, false);
}

static void convolve_tensors_and_arrays(void) {
    static Frame frame;
    static float result[COUNT_OF(frame.expected)];
    anl_tensor *input, *output;
    anl_session *session = sample_session(ANL_PRECISION_FP16);
    run_frame(session, 9, 13, 0);
    run_frame(session, 9, 13, 1);
    assert_false(describe(session).half_precision);
    frame_make(&frame, 9, 13, 2);
    OK(anl_tensor_wrap(ANL_FLOAT32, &frame.input_shape, frame.input, &input));
    OK(anl_tensor_wrap(ANL_FLOAT32, &frame.output_shape, result, &output));
    OK(anl_session_bind_input(session, 0, input));
    OK(anl_session_bind_output(session, 0, output));
    OK(anl_session_run(session));
    assert_true(frame_matches(&frame, result));
    anl_tensor_destroy(input), anl_tensor_destroy(output);
    anl_session_destroy(session);
}

static anl_status enqueue_and_check(anl_session *session) {
    anl_run *run;
    OK(anl_session_enqueue(session, NULL, &run));
    anl_status status = anl_run_check(run, NULL);
    anl_run_destroy(run);
    return status;
}

static void raise_and_clear_a_fault(anl_status run(anl_session *)) {
    anl_graph *graph = graph_with_input("index", ANL_INT64, SHAPE(1));
    add_floats(graph, "table", SHAPE(3), FLOATS(5, 6, 7));
    add_node(graph, "Gather", "table index", "y", NULL);
    add_outputs(graph, "y");
    anl_session *session = session_from(graph, ANL_PRECISION_DECLARED);
    anl_tensor *index;
    OK(anl_tensor_create(context, ANL_INT64, &SHAPE(1), &index));
    OK(anl_session_bind_input(session, 0, index));
    write_tensor(index, &(int64_t){3});
    REFUSED(run(session), ANL_ERROR_ARGUMENT, "out of range");
    write_tensor(index, &(int64_t){2});
    OK(run(session));
    assert_floats(anl_session_output(session, 0), SHAPE(1), FLOATS(7), 0);
    anl_tensor_destroy(index);
    anl_session_destroy(session);
}

static void runs_are_right(void **state) {
    anl_context *fixture_context = context;
    assert_true(intercept((DeviceFunctions){.AllocateMemory = allocate,
                                            .MapMemory = map,
                                            .FreeMemory = release,
                                            .FlushMappedMemoryRanges = flush,
                                            .InvalidateMappedMemoryRanges = invalidate}));
    putenv(*state);
    OK(anl_context_create(&(anl_context_options){device_selector}, &context));
    convolve_tensors_and_arrays();
    raise_and_clear_a_fault(anl_session_run);
    raise_and_clear_a_fault(enqueue_and_check);
    anl_context_destroy(context);
    context = fixture_context;
}

#define MINIMUM "ANYLANE_DISABLE=narrow-storage,subgroup-size,subgroup-operations,large-limits,coherent-memory"

int main(int argc, char **argv) {
    const struct CMUnitTest tests[] = {
        {"unified memory", runs_are_right, .initial_state = MINIMUM},
        {"staged memory", runs_are_right, .initial_state = MINIMUM ",unified-memory"},
    };
    return RUN_ON_GPUS(tests, argc, argv);
}
