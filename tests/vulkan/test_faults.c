// Each call to the driver in turn runs out of memory or loses the device. The end is an error or a right result.
// The validation layers see to the rest: they name any object that is leaked, or destroyed while work still uses it.
#include "base/error.h"
#include "vulkan/application.h"
#include "vulkan/interception.h"

#include <stdlib.h>
#include <string.h>

static atomic_int calls, open_devices;
static int failing_call;
static VkResult failure;

// A call that fails may leave anything in its result.
static bool fails(bool can_lose, void *result) {
    if ((failure == VK_ERROR_DEVICE_LOST && !can_lose) || ++calls != failing_call) return false;
    if (result) memset(result, 0x5a, sizeof(uint64_t));
    return true;
}

// Name, whether it may lose the device, its result, its arguments, and their types.
// clang-format off
#define CREATION(DO, Name) \
    DO(Create##Name, false, d, (a, b, c, d), VkDevice a, const Vk##Name##CreateInfo *b, const VkAllocationCallbacks *c, Vk##Name *d)
#define EACH_FALLIBLE_FUNCTION(DO)                                                                                     \
    CREATION(DO, Buffer) CREATION(DO, CommandPool) CREATION(DO, Fence) CREATION(DO, PipelineCache)                     \
    CREATION(DO, PipelineLayout) CREATION(DO, QueryPool) CREATION(DO, Semaphore) CREATION(DO, ShaderModule)            \
    DO(AllocateCommandBuffers, false, NULL, (a, b, c), VkDevice a, const VkCommandBufferAllocateInfo *b,               \
       VkCommandBuffer *c)                                                                                             \
    DO(AllocateMemory, false, d, (a, b, c, d), VkDevice a, const VkMemoryAllocateInfo *b,                              \
       const VkAllocationCallbacks *c, VkDeviceMemory *d)                                                              \
    DO(BeginCommandBuffer, false, NULL, (a, b), VkCommandBuffer a, const VkCommandBufferBeginInfo *b)                  \
    DO(BindBufferMemory, false, NULL, (a, b, c, d), VkDevice a, VkBuffer b, VkDeviceMemory c, VkDeviceSize d)          \
    DO(CreateComputePipelines, false, f, (a, b, c, d, e, f), VkDevice a, VkPipelineCache b, uint32_t c,                \
       const VkComputePipelineCreateInfo *d, const VkAllocationCallbacks *e, VkPipeline *f)                            \
    DO(EndCommandBuffer, false, NULL, (a), VkCommandBuffer a)                                                          \
    DO(FlushMappedMemoryRanges, false, NULL, (a, b, c), VkDevice a, uint32_t b, const VkMappedMemoryRange *c)          \
    DO(GetFenceStatus, true, NULL, (a, b), VkDevice a, VkFence b)                                                      \
    DO(GetPipelineCacheData, false, NULL, (a, b, c, d), VkDevice a, VkPipelineCache b, size_t *c, void *d)             \
    DO(GetQueryPoolResults, true, NULL, (a, b, c, d, e, f, g, h), VkDevice a, VkQueryPool b, uint32_t c, uint32_t d,   \
       size_t e, void *f, VkDeviceSize g, VkQueryResultFlags h)                                                        \
    DO(InvalidateMappedMemoryRanges, false, NULL, (a, b, c), VkDevice a, uint32_t b, const VkMappedMemoryRange *c)     \
    DO(MapMemory, false, f, (a, b, c, d, e, f), VkDevice a, VkDeviceMemory b, VkDeviceSize c, VkDeviceSize d,          \
       VkMemoryMapFlags e, void **f)                                                                                   \
    DO(QueueSubmit, true, NULL, (a, b, c, d), VkQueue a, uint32_t b, const VkSubmitInfo *c, VkFence d)                 \
    DO(ResetCommandPool, false, NULL, (a, b, c), VkDevice a, VkCommandPool b, VkCommandPoolResetFlags c)               \
    DO(ResetFences, false, NULL, (a, b, c), VkDevice a, uint32_t b, const VkFence *c)                                  \
    DO(WaitForFences, true, NULL, (a, b, c, d, e), VkDevice a, uint32_t b, const VkFence *c, VkBool32 d, uint64_t e)
// clang-format on

#define DEFINE_FALLIBLE(Name, can_lose, result, arguments, ...)                     \
    static VkResult fallible_##Name(__VA_ARGS__) {                                  \
        return fails(can_lose, (void *)(result)) ? failure : driver.Name arguments; \
    }
EACH_FALLIBLE_FUNCTION(DEFINE_FALLIBLE)

static PFN_vkCreateDevice driver_create_device;

static VkResult create_device(VkPhysicalDevice physical, const VkDeviceCreateInfo *info,
                              const VkAllocationCallbacks *allocator, VkDevice *device) {
    if (fails(true, (void *)device)) return failure;
    open_devices++;
    return driver_create_device(physical, info, allocator, device);
}

static void destroy_device(VkDevice device, const VkAllocationCallbacks *allocator) {
    open_devices--;
    driver.DestroyDevice(device, allocator);
}

// What one attempt has made so far.
typedef struct Attempt {
    anl_graph *graph;
    anl_context *context;
    anl_model *model;
    anl_session *session;
    anl_tensor *input;
    anl_semaphore *semaphore;
    anl_run *run;
} Attempt;

typedef anl_status Scenario(Attempt *attempt);

// A call that ran out of memory works once there is some again, and has left nothing half done.
static bool is_retried(anl_status status) {
    if (status == ANL_ERROR_OUT_OF_MEMORY) REFUSED(status, status, "out of memory");
    return status == ANL_ERROR_OUT_OF_MEMORY;
}

#define PERSIST(call)              \
    do {                           \
        anl_status first = (call); \
        if (is_retried(first))     \
            OK(call);              \
        else                       \
            TRY(first);            \
    } while (0)

static anl_status open_context(Attempt *attempt) {
    PERSIST(anl_context_create(&(anl_context_options){device_selector}, &attempt->context));
    return ANL_OK;
}

static anl_status expect(anl_tensor *tensor, int64_t index, float expected) {
    const float *elements;
    PERSIST(anl_tensor_map(tensor, ANL_READ, (void **)&elements));
    assert_true(elements[index] == expected);
    return anl_tensor_unmap(tensor);
}

static anl_status fill_with_one(anl_tensor *tensor) {
    float *elements;
    TRY(anl_tensor_map(tensor, ANL_WRITE, (void **)&elements));
    *elements = 1;
    return anl_tensor_unmap(tensor);
}

static anl_status open_session(Attempt *attempt) {
    TRY(open_context(attempt));
    OK(anl_model_create(attempt->context, attempt->graph, NULL, &attempt->model));
    PERSIST(anl_session_create(attempt->model, &attempt->session));
    return ANL_OK;
}

// Weights, carried state, staged tensors, a profile and a semaphore.
static anl_status run_in_every_way(Attempt *attempt) {
    anl_graph *graph = attempt->graph = graph_with_input("x", ANL_FLOAT32, SHAPE(1));
    add_input(graph, "total", ANL_FLOAT32, SHAPE(2));
    add_floats(graph, "weights", SHAPE(2), FLOATS(3, 5));
    add_node(graph, "Mul", "x weights", "y", NULL);
    add_node(graph, "Add", "total y", "next", NULL);
    add_node(graph, "Identity", "total", "before", NULL);
    add_outputs(graph, "before next");
    OK(anl_graph_carry_state(graph, &(anl_connection){"next", "total"}));
    TRY(open_session(attempt));
    anl_session *session = attempt->session;
    PERSIST(anl_tensor_create(attempt->context, ANL_FLOAT32, &SHAPE(1), &attempt->input));
    PERSIST(fill_with_one(attempt->input));
    OK(anl_session_bind_input(session, 0, attempt->input));
    PERSIST(anl_session_run(session));
    const anl_step_profile *steps;
    PERSIST(anl_session_profile(session, &steps, &(size_t){0}));
    TRY(expect(anl_session_output(session, 0), 1, 5));
    PERSIST(anl_semaphore_create(attempt->context, ANL_SEMAPHORE_BINARY, ANL_HANDLE_NONE, &attempt->semaphore));
    anl_run_order order = {.signals = &(anl_semaphore_value){attempt->semaphore}, .signal_count = 1};
    PERSIST(anl_session_enqueue(session, &order, &attempt->run));
    PERSIST(anl_run_check(attempt->run, NULL));
    return expect(anl_session_output(session, 0), 1, 10);
}

// The first piece of the upload is already running when a later call fails.
static anl_status run_in_several_submissions(Attempt *attempt) {
    enum { COUNT = (2 << 20) + 4 };
    static float elements[COUNT] = {0};
    elements[COUNT - 1] = 7;
    anl_graph *graph = attempt->graph = graph_with_input("x", ANL_FLOAT32, SHAPE(COUNT));
    OK(anl_graph_add_constant(graph, &(anl_tensor_info){"last", ANL_INT64, SHAPE(1)}, &(int64_t){COUNT - 1}));
    add_node(graph, "Gather", "x last", "y", NULL);
    add_outputs(graph, "y");
    TRY(open_session(attempt));
    OK(anl_tensor_wrap(ANL_FLOAT32, &SHAPE(COUNT), elements, &attempt->input));
    OK(anl_session_bind_input(attempt->session, 0, attempt->input));
    PERSIST(anl_session_run(attempt->session));
    return expect(anl_session_output(attempt->session, 0), 0, 7);
}

// Running out of memory must not pass for faulty arithmetic.
static anl_status open_with_the_self_test(Attempt *attempt) {
    anl_context_options options = {device_selector, .cache_directory = ""};
    PERSIST(anl_context_create(&options, &attempt->context));
    assert_string_equal(anl_context_device(attempt->context)->arithmetic, anl_context_device(context)->arithmetic);
    return ANL_OK;
}

// The last attempt meets no failure, and so shows that a new context works.
static void fail_each_call(Scenario *scenario, VkResult result) {
    failure = result;
    failing_call = 0;
    do {
        Attempt attempt = {0};
        failing_call++;
        calls = 0;
        anl_status status = scenario(&attempt);
        if (result == VK_ERROR_DEVICE_LOST && calls >= failing_call)
            REFUSED(status, ANL_ERROR_DEVICE, "the GPU was lost");
        else
            OK(status);
        anl_run_destroy(attempt.run);
        anl_semaphore_destroy(attempt.semaphore);
        anl_tensor_destroy(attempt.input);
        anl_session_destroy(attempt.session);
        anl_model_destroy(attempt.model);
        anl_graph_destroy(attempt.graph);
        anl_context_destroy(attempt.context);
        assert_int_equal(open_devices, 0);
    } while (calls >= failing_call);
    print_message("             %d calls failed in turn\n", failing_call - 1);
    assert_true(failing_call > 3);
}

static void fail_in_each_way(Scenario *scenario, const char *disabled) {
    const Instance *instance;
    OK(instance_get(&instance));
    driver_create_device = instance->CreateDevice;
    ((Instance *)instance)->CreateDevice = create_device;
#define REPLACE(Name, ...) .Name = fallible_##Name,
    assert_true(intercept((DeviceFunctions){EACH_FALLIBLE_FUNCTION(REPLACE).DestroyDevice = destroy_device}));
    putenv((char *)disabled);
    fail_each_call(scenario, VK_ERROR_OUT_OF_DEVICE_MEMORY);
    fail_each_call(scenario, VK_ERROR_DEVICE_LOST);
    ((Instance *)instance)->CreateDevice = driver_create_device;
}

static const char STAGED[] = "ANYLANE_DISABLE=self-test,cooperative-matrix,unified-memory,coherent-memory";

static void runs_of_every_kind(void **state) {
    (void)state;
    fail_in_each_way(run_in_every_way, STAGED);
}

static void a_run_of_several_submissions(void **state) {
    (void)state;
    fail_in_each_way(run_in_several_submissions, STAGED);
}

static void the_self_test(void **state) {
    (void)state;
    fail_in_each_way(open_with_the_self_test, "ANYLANE_DISABLE=bfloat16");
}

int main(int argc, char **argv) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(runs_of_every_kind),
        cmocka_unit_test(a_run_of_several_submissions),
        cmocka_unit_test(the_self_test),
    };
    return RUN_ON_GPUS(tests, argc, argv);
}
