// OpenCL buffers as tensors, in order with the queue, by each route. The first platform is used: PoCL, in the tests.
//
// PoCL imports no memory. So that the routes which do are run too, a stand-in for its import maps the Vulkan memory and
// hands PoCL the pointer, which works because lavapipe's memory is the host's.

#include "runtime/context.h"
#include "runtime/opencl_loader.h"
#include "vulkan/application.h"

#define CL_TARGET_OPENCL_VERSION 300
#include <CL/cl.h>
#include <CL/cl_ext.h>
#include <string.h>
#include <unistd.h>

#define CHECK_CONSTANT(name, value) _Static_assert(CL_##name == (value), #name);
EACH_OPENCL_CONSTANT(CHECK_CONSTANT)
#define CHECK_FUNCTION(Result, name, ...) \
    _Static_assert(_Generic(cl##name, Result (*)(__VA_ARGS__): true, default: false), #name);
EACH_OPENCL_FUNCTION(CHECK_FUNCTION)

#define SUCCEEDS(call) assert_int_equal(call, CL_SUCCESS)

static cl_device_id device;
static cl_context owner;
static cl_command_queue queue;

static struct {
    Opencl *functions, real;
    VkDeviceMemory memories[8];
    int count, acquired, mappings;
} stand_in;

static const Gpu *fixture_gpu(void) {
    return (Gpu *)context->device;
}

static int32_t describe_as_the_gpu(ClDevice asked, uint32_t name, size_t size, void *value, size_t *needed) {
    static const char extension[] = "cl_khr_external_memory_opaque_fd";
    if (name != CL_DEVICE_UUID_KHR && name != CL_DEVICE_EXTENSIONS)
        return clGetDeviceInfo(asked, name, size, value, needed);
    const void *answer = fixture_gpu()->adapter.properties11.deviceUUID;
    if (needed) *needed = sizeof extension;
    if (value) memcpy(value, name == CL_DEVICE_UUID_KHR ? answer : extension, size);
    return CL_SUCCESS;
}

static ClBuffer import(ClContext into, const uint64_t *properties, uint64_t flags, size_t size, void *host,
                       int32_t *result) {
    const Gpu *gpu = fixture_gpu();
    assert_int_equal(properties[0], CL_EXTERNAL_MEMORY_HANDLE_OPAQUE_FD_KHR);
    VkImportMemoryFdInfoKHR descriptor = {VK_STRUCTURE_TYPE_IMPORT_MEMORY_FD_INFO_KHR, NULL,
                                          VK_EXTERNAL_MEMORY_HANDLE_TYPE_OPAQUE_FD_BIT, (int)properties[1]};
    VkMemoryAllocateInfo info = {VK_STRUCTURE_TYPE_MEMORY_ALLOCATE_INFO, &descriptor, size};
    VkDeviceMemory *memory = &stand_in.memories[stand_in.count++];
    SUCCEEDS(gpu->vk.AllocateMemory(gpu->device, &info, NULL, memory));
    SUCCEEDS(gpu->vk.MapMemory(gpu->device, *memory, 0, VK_WHOLE_SIZE, 0, &host));
    return clCreateBuffer(into, flags | CL_MEM_USE_HOST_PTR, size, host, result);
}

static int32_t acquire(ClQueue on, uint32_t count, const ClBuffer *buffers, uint32_t wait_count, const ClEvent *waits,
                       ClEvent *event) {
    stand_in.acquired += (int)count;
    return buffers ? clEnqueueMarkerWithWaitList(on, wait_count, waits, event) : CL_INVALID_VALUE;
}

static int32_t release(ClQueue on, uint32_t count, const ClBuffer *buffers, uint32_t wait_count, const ClEvent *waits,
                       ClEvent *event) {
    stand_in.acquired -= 2 * (int)count;
    return acquire(on, count, buffers, wait_count, waits, event);
}

static void *find_extension(ClPlatform platform, const char *name) {
    (void)platform;
    return (void *)(strstr(name, "Acquire") ? acquire : release);
}

static void *count_mapping(ClQueue on, ClBuffer buffer, uint32_t blocks, uint64_t flags, size_t offset, size_t size,
                           uint32_t wait_count, const ClEvent *waits, ClEvent *event, int32_t *result) {
    stand_in.mappings++;
    return clEnqueueMapBuffer(on, buffer, blocks, flags, offset, size, wait_count, waits, event, result);
}

static int set_up(void **state) {
    (void)state;
    cl_platform_id platform;
    SUCCEEDS(clGetPlatformIDs(1, &platform, NULL));
    SUCCEEDS(clGetDeviceIDs(platform, CL_DEVICE_TYPE_ALL, 1, &device, NULL));
    owner = clCreateContext(NULL, 1, &device, NULL, NULL, NULL);
    cl_queue_properties any_order[] = {CL_QUEUE_PROPERTIES, CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE, 0};
    queue = clCreateCommandQueueWithProperties(owner, device, any_order, NULL);
    memset(&stand_in, 0, sizeof stand_in);
    OK(opencl_load((const Opencl **)&stand_in.functions));
    stand_in.real = *stand_in.functions;
    stand_in.functions->EnqueueMapBuffer = count_mapping;
    return !queue;
}

static int tear_down(void **state) {
    (void)state;
    SUCCEEDS(clFinish(queue));
    SUCCEEDS(clReleaseCommandQueue(queue));
    SUCCEEDS(clReleaseContext(owner));
    for (int i = 0; i < stand_in.count; i++)
        fixture_gpu()->vk.FreeMemory(fixture_gpu()->device, stand_in.memories[i], NULL);
    *stand_in.functions = stand_in.real;
    return 0;
}

static cl_mem create_buffer(size_t bytes) {
    cl_mem buffer = clCreateBuffer(owner, CL_MEM_READ_WRITE, bytes, NULL, NULL);
    assert_non_null(buffer);
    return buffer;
}

// The application drops its own reference at once.
static anl_tensor *create_tensor(anl_context *beside, anl_shape shape, bool is_over_a_buffer) {
    cl_mem buffer = is_over_a_buffer ? create_buffer(shape_count(&shape) * sizeof(float)) : NULL;
    anl_tensor *tensor;
    OK(anl_opencl_tensor_create(beside, ANL_FLOAT32, &shape, buffer, &tensor));
    if (buffer) assert_ptr_equal(anl_opencl_tensor_buffer(tensor), buffer);
    if (buffer) SUCCEEDS(clReleaseMemObject(buffer));
    return tensor;
}

static void *open_gate_later(void *gate) {
    usleep(20000);
    clSetUserEventStatus(gate, CL_COMPLETE);
    return NULL;
}

// The write of the input is still held up in the queue when the run starts, and nothing waits before the read.
static void run_behind_a_gate(anl_session *session, anl_tensor *input, anl_tensor *output, const Frame *frame) {
    static float result[COUNT_OF(frame->expected)];
    cl_event gate = clCreateUserEvent(owner, NULL);
    pthread_t opener;
    assert_true(thread_start(&opener, open_gate_later, gate)); // first, since a driver may block in the write
    SUCCEEDS(clEnqueueWriteBuffer(queue, anl_opencl_tensor_buffer(input), false, 0, anl_tensor_bytes(input),
                                  frame->input, 1, &gate, NULL));
    OK(anl_session_run(session));
    SUCCEEDS(clEnqueueReadBuffer(queue, anl_opencl_tensor_buffer(output), true, 0, anl_tensor_bytes(output), result,
                                 NO_EVENTS));
    pthread_join(opener, NULL);
    SUCCEEDS(clReleaseEvent(gate));
    assert_true(frame_matches(frame, result));
}

static void run_by_route(const char *selector, bool is_over_buffers, anl_opencl_route route) {
    static Frame frame;
    anl_context *beside;
    anl_session *session;
    OK(anl_opencl_context_create(queue, &(anl_context_options){selector}, &beside));
    anl_model *model = sample_model(beside, ANL_PRECISION_DECLARED);
    OK(anl_session_create(model, &session));
    frame_make(&frame, 9, 13, 0);
    anl_tensor *input = create_tensor(beside, frame.input_shape, is_over_buffers);
    anl_tensor *output = create_tensor(beside, frame.output_shape, is_over_buffers);
    anl_model_destroy(model);
    anl_context_destroy(beside);
    assert_int_equal(anl_opencl_tensor_route(input), route);
    OK(anl_session_bind_input(session, 0, input));
    OK(anl_session_bind_output(session, 0, output));
    stand_in.mappings = 0;
    for (int number = 1; number <= 2; number++) {
        frame_make(&frame, 9, 13, number);
        run_behind_a_gate(session, input, output, &frame);
    }
    assert_int_equal(stand_in.mappings, route == ANL_OPENCL_HOST_COPY ? 4 : 0);

    frame_make(&frame, 9, 13, 3);
    write_tensor(input, frame.input);
    OK(anl_session_run(session));
    assert_frame(&frame, output);
    if (stand_in.count) assert_int_equal(stand_in.acquired, 2);
    anl_session_destroy(session);
    anl_tensor_destroy(input), anl_tensor_destroy(output);
    assert_int_equal(stand_in.acquired, 0);
}

static bool is_on_the_cpu(void) {
    cl_device_type type;
    SUCCEEDS(clGetDeviceInfo(device, CL_DEVICE_TYPE, sizeof type, &type, NULL));
    return type & CL_DEVICE_TYPE_CPU;
}

static void another_device_copies_through_the_host(void **state) {
    (void)state;
    run_by_route("cpu", true, ANL_OPENCL_HOST_COPY);
    run_by_route(is_on_the_cpu() ? device_selector : "cpu", false, ANL_OPENCL_HOST_COPY);
}

static void the_same_gpu_shares_memory(void **state) {
    (void)state;
    if (is_on_the_cpu()) {
        stand_in.functions->GetDeviceInfo = describe_as_the_gpu;
        stand_in.functions->CreateBufferWithProperties = import;
        stand_in.functions->GetExtensionFunctionAddressForPlatform = find_extension;
    }
    run_by_route(device_selector, false, ANL_OPENCL_SHARED);
    run_by_route(device_selector, true, ANL_OPENCL_DEVICE_COPY);
}

static void the_queue_chooses_the_device(void **state) {
    (void)state;
    anl_context *beside;
    OK(anl_opencl_context_create(queue, NULL, &beside));
    assert_string_equal(anl_context_device(beside)->id, is_on_the_cpu() ? "cpu" : anl_context_device(context)->id);
    anl_context_destroy(beside);
}

static void wrong_buffers_are_refused(void **state) {
    (void)state;
    anl_context *beside;
    anl_tensor *tensor;
    OK(anl_opencl_context_create(queue, NULL, &beside));
    cl_mem buffer = create_buffer(8);
    REFUSED(anl_opencl_tensor_create(beside, ANL_FLOAT32, &SHAPE(3), buffer, &tensor), ANL_ERROR_ARGUMENT,
            "needs 12 bytes, and its buffer has 8");
    REFUSED(anl_opencl_tensor_create(context, ANL_FLOAT32, &SHAPE(2), buffer, &tensor), ANL_ERROR_ARGUMENT,
            "anl_opencl_context_create");
    SUCCEEDS(clReleaseMemObject(buffer));
    cl_context stranger = clCreateContext(NULL, 1, &device, NULL, NULL, NULL);
    buffer = clCreateBuffer(stranger, CL_MEM_READ_WRITE, 8, NULL, NULL);
    REFUSED(anl_opencl_tensor_create(beside, ANL_FLOAT32, &SHAPE(2), buffer, &tensor), ANL_ERROR_ARGUMENT,
            "another OpenCL context");
    SUCCEEDS(clReleaseMemObject(buffer));
    SUCCEEDS(clReleaseContext(stranger));
    anl_context_destroy(beside);
}

int main(int argc, char **argv) {
#define TEST(name) cmocka_unit_test_setup_teardown(name, set_up, tear_down)
    const struct CMUnitTest tests[] = {
        TEST(another_device_copies_through_the_host),
        TEST(the_same_gpu_shares_memory),
        TEST(the_queue_chooses_the_device),
        TEST(wrong_buffers_are_refused),
    };
    return RUN_ON_GPUS(tests, argc, argv);
}
