// Anylane on the application's device: its features, queue, buffers, command buffers and semaphores.
#include "vulkan/application.h"

#include <string.h>

// Where things lie in the application's buffer. The second is no better aligned than it must be.
enum { SOURCE = 0, INPUT = (128 << 10) + 16, RESULT = 256 << 10, FAULTS = 512 << 10 };

static Application application;
static anl_context *fixture_context;
static int locks, unlocks;

static void lock_queue(void *user, VkQueue queue) {
    assert_true(user == &locks && queue && locks == unlocks);
    locks++;
}

static void unlock_queue(void *user, VkQueue queue) {
    assert_true(user == &locks && queue && locks == unlocks + 1);
    unlocks++;
}

// The fixture's helpers then work on the application's device.
static void enter_application(void) {
    application_start(&application);
    application.vulkan.lock_queue = lock_queue;
    application.vulkan.unlock_queue = unlock_queue;
    application.vulkan.user = &locks;
    fixture_context = context;
    OK(anl_vulkan_context_create(&application.vulkan, NULL, &context));
}

static int set_up(void **state) {
    (void)state;
    application_describe(&application);
    OK(anl_vulkan_enable_features(&application.vulkan, &application.create_info, &application.storage));
    enter_application();
    return 0;
}

static int tear_down(void **state) {
    (void)state;
    anl_context_destroy(context);
    context = fixture_context;
    application_stop(&application);
    return 0;
}

static anl_status try_wrap(VkDeviceSize offset, VkDeviceSize range, anl_shape shape, anl_tensor **tensor) {
    return anl_vulkan_wrap_buffer(context, ANL_FLOAT32, &shape,
                                  &(VkDescriptorBufferInfo){application.buffer, offset, range}, tensor);
}

static void bind_range(anl_status bind(anl_session *, size_t, anl_tensor *), anl_session *session, VkDeviceSize offset,
                       anl_shape shape) {
    anl_tensor *tensor;
    OK(try_wrap(offset, VK_WHOLE_SIZE, shape, &tensor));
    OK(bind(session, 0, tensor));
    anl_tensor_destroy(tensor);
}

static float *floats_at(int offset) {
    return (float *)(application.bytes + offset);
}

static void copy_out(VkCommandBuffer commands, VkDescriptorBufferInfo from, VkDeviceSize to) {
    application.vk.CmdCopyBuffer(commands, from.buffer, application.buffer, 1,
                                 &(VkBufferCopy){from.offset, to, from.range});
}

// With no barrier of the application's: its copy makes the input, and another reads the session's own output.
static VkCommandBuffer record_between_copies(anl_session *session, anl_shape shape, anl_run **run) {
    VkCommandBuffer commands = application_begin(&application);
    VkDescriptorBufferInfo output;
    copy_out(commands, (VkDescriptorBufferInfo){application.buffer, SOURCE, shape_count(&shape) * sizeof(float)},
             INPUT);
    bind_range(anl_session_bind_input, session, INPUT, shape);
    OK(anl_vulkan_record(session, commands, run));
    OK(anl_vulkan_tensor_buffer(anl_session_output(session, 0), &output));
    copy_out(commands, output, RESULT);
    copy_out(commands, anl_vulkan_run_faults(*run), FAULTS);
    application_end(&application, commands);
    return commands;
}

static void execute_frame(VkCommandBuffer commands, int height, int width, int number) {
    Frame frame;
    frame_make(&frame, height, width, number);
    memcpy(floats_at(SOURCE), frame.input, sizeof frame.input);
    application_execute(&application, commands);
    assert_true(frame_matches(&frame, floats_at(RESULT)));
}

static void recorded_commands_outlive_their_session_and_other_shapes(void **state) {
    (void)state;
    assert_string_equal(anl_context_device(context)->arithmetic, anl_context_device(fixture_context)->arithmetic);
    anl_session *session = sample_session(ANL_PRECISION_FP16);
    anl_run *runs[2];
    VkCommandBuffer first = record_between_copies(session, SHAPE(1, SAMPLE_INPUTS, 9, 13), &runs[0]);
    VkCommandBuffer second = record_between_copies(session, SHAPE(1, SAMPLE_INPUTS, 5, 7), &runs[1]);
    for (int height = 1; height <= 20; height++) { // more than the plan cache holds
        OK(anl_session_set_shape(session, 0, &SHAPE(1, SAMPLE_INPUTS, 40 + height, 13)));
        OK(anl_session_prepare(session));
    }
    REFUSED(anl_session_run(session), ANL_ERROR_ARGUMENT, "destroy them first");
    anl_session_destroy(session);
    for (int number = 0; number < 2; number++) {
        execute_frame(first, 9, 13, number);
        execute_frame(second, 5, 7, number);
    }
    for (int i = 0; i < 2; i++) {
        OK(anl_run_check(runs[i], NULL));
        anl_run_destroy(runs[i]);
    }
}

enum { SIDE = 16, AREA = SIDE * SIDE };

// "y" is the sum of every "x" so far, each of which is first scaled by 1024 and back.
static anl_session *summing_session(void) {
    anl_shape shape = SHAPE(SIDE, SIDE);
    anl_graph *graph = graph_with_input("x", ANL_FLOAT32, shape);
    float up[AREA], down[AREA];
    for (int i = 0; i < AREA; i++) up[i] = 1024.0F / SIDE, down[i] = 1.0F / 1024 / SIDE;
    add_input(graph, "total", ANL_FLOAT32, shape);
    add_floats(graph, "up", shape, up);
    add_floats(graph, "down", shape, down);
    add_node(graph, "MatMul", "x up", "big", NULL);
    add_node(graph, "MatMul", "big down", "back", NULL);
    add_node(graph, "Add", "total back", "y", NULL);
    add_node(graph, "Identity", "y", "next", NULL);
    add_outputs(graph, "y next");
    OK(anl_graph_carry_state(graph, &(anl_connection){"next", "total"}));
    return session_from(graph, ANL_PRECISION_FP16);
}

static float execute_sum(VkCommandBuffer commands, float term) {
    for (int i = 0; i < AREA; i++) floats_at(SOURCE)[i] = term;
    application_execute(&application, commands);
    return floats_at(RESULT)[AREA - 1];
}

static void state_moves_on_each_execution_that_does_not_overflow(void **state) {
    (void)state;
    anl_session *session = summing_session();
    anl_run *unused, *half, *full;
    bool overflowed;
    record_between_copies(session, SHAPE(SIDE, SIDE), &unused);
    VkCommandBuffer in_half = record_between_copies(session, SHAPE(SIDE, SIDE), &half);
    assert_true(execute_sum(in_half, 2) == 2 && execute_sum(in_half, 3) == 5);
    OK(anl_run_check(half, &overflowed));
    assert_false(overflowed);

    execute_sum(in_half, 128);
    assert_int_not_equal(*(uint32_t *)floats_at(FAULTS), 0);
    REFUSED(anl_run_check(half, NULL), ANL_ERROR_UNSUPPORTED, "too large for FP16");
    OK(anl_run_check(half, &overflowed));
    assert_true(overflowed && anl_context_overflowed(context));

    VkCommandBuffer in_full = record_between_copies(session, SHAPE(SIDE, SIDE), &full);
    assert_true(execute_sum(in_full, 128) == 133 && execute_sum(in_half, 1) == 134);
    assert_int_equal(*(uint32_t *)floats_at(FAULTS), 0);
    anl_run_destroy(unused), anl_run_destroy(half), anl_run_destroy(full);

    // A plain run goes on from there, on the input that the last commands left, and so do commands after it.
    bind_range(anl_session_bind_output, session, RESULT, SHAPE(SIDE, SIDE));
    OK(anl_session_run(session));
    assert_true(floats_at(RESULT)[0] == 135);
    OK(anl_session_bind_output(session, 0, NULL));
    in_full = record_between_copies(session, SHAPE(SIDE, SIDE), &full);
    assert_true(execute_sum(in_full, 5) == 140);
    OK(anl_session_reset(session));
    assert_true(execute_sum(in_full, 7) == 7);
    anl_run_destroy(full);
    anl_session_destroy(session);
}

#define FUNCTION(name) \
    ((PFN_vk##name)application.vulkan.get_instance_proc_addr(application.vulkan.instance, "vk" #name))

static void an_enqueued_run_waits_for_the_applications_semaphore_and_signals_it(void **state) {
    (void)state;
    VkDevice device = application.vulkan.device;
    VkSemaphoreTypeCreateInfo kind = {VK_STRUCTURE_TYPE_SEMAPHORE_TYPE_CREATE_INFO, NULL, VK_SEMAPHORE_TYPE_TIMELINE};
    VkSemaphore handle;
    anl_semaphore *timeline;
    application.vk.CreateSemaphore(device, &(VkSemaphoreCreateInfo){VK_STRUCTURE_TYPE_SEMAPHORE_CREATE_INFO, &kind},
                                   NULL, &handle);
    OK(anl_vulkan_wrap_semaphore(context, ANL_SEMAPHORE_TIMELINE, handle, &timeline));
    Frame frame;
    frame_make(&frame, 9, 13, 1);
    anl_session *session = sample_session(ANL_PRECISION_DECLARED);
    bind_range(anl_session_bind_input, session, INPUT, frame.input_shape);
    bind_range(anl_session_bind_output, session, RESULT, frame.output_shape);
    OK(anl_session_prepare(session));
    anl_run *run;
    int locks_before = locks;
    OK(anl_session_enqueue(
        session, &(anl_run_order){&(anl_semaphore_value){timeline, 1}, 1, &(anl_semaphore_value){timeline, 2}, 1},
        &run));
    assert_true(locks == locks_before + 1 && unlocks == locks);
    anl_semaphore_destroy(timeline);

    VkSemaphoreWaitInfo done = {VK_STRUCTURE_TYPE_SEMAPHORE_WAIT_INFO, NULL, 0, 1, &handle, &(uint64_t){2}};
    assert_int_equal(FUNCTION(WaitSemaphores)(device, &done, 20000000), VK_TIMEOUT);
    memcpy(floats_at(INPUT), frame.input, sizeof frame.input);
    FUNCTION(SignalSemaphore)(device,
                              &(VkSemaphoreSignalInfo){VK_STRUCTURE_TYPE_SEMAPHORE_SIGNAL_INFO, NULL, handle, 1});
    assert_int_equal(FUNCTION(WaitSemaphores)(device, &done, UINT64_MAX), VK_SUCCESS);
    assert_true(frame_matches(&frame, floats_at(RESULT)));
    OK(anl_run_check(run, NULL));
    anl_run_destroy(run);
    anl_session_destroy(session);
    application.vk.DestroySemaphore(device, handle, NULL);
}

static void mapping_a_wrapped_buffer_touches_only_its_range(void **state) {
    (void)state;
    anl_tensor *tensor;
    floats_at(INPUT)[-1] = floats_at(INPUT)[3] = 9;
    OK(try_wrap(INPUT, 3 * sizeof(float), SHAPE(3), &tensor));
    write_tensor(tensor, FLOATS(1, 2, 3));
    assert_memory_equal(floats_at(INPUT) - 1, FLOATS(9, 1, 2, 3, 9), 5 * sizeof(float));
    floats_at(INPUT)[1] = 7;
    assert_floats(tensor, SHAPE(3), FLOATS(1, 7, 3), 0);
    anl_tensor_destroy(tensor);
}

static void wrong_ranges_and_devices_are_refused(void **state) {
    (void)state;
    anl_tensor *tensor;
    anl_context *other;
    anl_run *run;
    REFUSED(try_wrap(4, VK_WHOLE_SIZE, SHAPE(3), &tensor), ANL_ERROR_ARGUMENT, "multiple of 16");
    REFUSED(try_wrap(0, 8, SHAPE(3), &tensor), ANL_ERROR_ARGUMENT, "needs 12 bytes");
    REFUSED(try_wrap(APPLICATION_BYTES, VK_WHOLE_SIZE, SHAPE(3), &tensor), ANL_ERROR_ARGUMENT, "only 0 are there");
    REFUSED(anl_vulkan_wrap_buffer(fixture_context, ANL_FLOAT32, &SHAPE(3),
                                   &(VkDescriptorBufferInfo){application.buffer, 0, 12}, &tensor),
            ANL_ERROR_ARGUMENT, "anl_vulkan_context_create");
    anl_session *session = sample_session(ANL_PRECISION_DECLARED);
    bind_range(anl_session_bind_input, session, INPUT, SHAPE(1, SAMPLE_INPUTS, 2, 2));
    bind_range(anl_session_bind_output, session, INPUT + 16, SHAPE(1, SAMPLE_OUTPUTS, 2, 2));
    REFUSED(anl_session_enqueue(session, NULL, &run), ANL_ERROR_ARGUMENT, "bound twice");
    anl_session_destroy(session);

    anl_vulkan_device wrong = application.vulkan;
    wrong.queue = application.queue, wrong.queue_family = 31;
    REFUSED(anl_vulkan_context_create(&wrong, NULL, &other), ANL_ERROR_ARGUMENT, "no queue of family 31");
    wrong.create_info = &(VkDeviceCreateInfo){VK_STRUCTURE_TYPE_DEVICE_CREATE_INFO};
    REFUSED(anl_vulkan_context_create(&wrong, NULL, &other), ANL_ERROR_ARGUMENT, "without bufferDeviceAddress");
}

static void only_what_the_device_enables_is_used(void **state) {
    application_describe(&application);
    application.create_info.pNext = &(VkPhysicalDeviceVulkan12Features){
        VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_VULKAN_1_2_FEATURES, .bufferDeviceAddress = true};
    enter_application();
    assert_string_equal(anl_context_device(context)->arithmetic, "fp32");
    assert_int_equal(anl_context_sharing(context, ANL_HANDLE_FD), 0);
    anl_session *session = sample_session(ANL_PRECISION_FP16);
    run_frame(session, 9, 13, 0);
    anl_session_destroy(session);
    tear_down(state);
}

// The validation layers refuse a chain that holds a feature twice.
static void the_applications_own_features_are_kept(void **state) {
    VkPhysicalDeviceVulkan12Features own = {VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_VULKAN_1_2_FEATURES,
                                            .hostQueryReset = true};
    application_describe(&application);
    VkDeviceCreateInfo *info = &application.create_info;
    info->pNext = &own;
    info->pEnabledFeatures = &(VkPhysicalDeviceFeatures){.robustBufferAccess = true};
    info->enabledExtensionCount = 1;
    info->ppEnabledExtensionNames = (const char *[]){VK_EXT_SUBGROUP_SIZE_CONTROL_EXTENSION_NAME};
    OK(anl_vulkan_enable_features(&application.vulkan, info, &application.storage));
    assert_true(own.hostQueryReset && own.bufferDeviceAddress);
    const VkPhysicalDeviceFeatures2 *link = info->pNext;
    while (link->sType != VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_FEATURES_2) link = link->pNext;
    assert_true(link->features.robustBufferAccess);
    for (uint32_t i = 1; i < info->enabledExtensionCount; i++)
        assert_string_not_equal(info->ppEnabledExtensionNames[i], info->ppEnabledExtensionNames[0]);
    enter_application();
    assert_string_equal(anl_context_device(context)->arithmetic, anl_context_device(fixture_context)->arithmetic);
    tear_down(state);
}

static void list_three_families(VkPhysicalDevice device, uint32_t *count, VkQueueFamilyProperties *families) {
    (void)device;
    *count = 3;
    families[0] = (VkQueueFamilyProperties){VK_QUEUE_GRAPHICS_BIT | VK_QUEUE_COMPUTE_BIT, 1};
    families[1] = (VkQueueFamilyProperties){VK_QUEUE_TRANSFER_BIT, 1};
    families[2] = (VkQueueFamilyProperties){VK_QUEUE_COMPUTE_BIT, 1};
}

static PFN_vkVoidFunction find_with_three_families(VkInstance instance, const char *name) {
    if (strcmp(name, "vkGetPhysicalDeviceQueueFamilyProperties") == 0) return (PFN_vkVoidFunction)list_three_families;
    return application.vulkan.get_instance_proc_addr(instance, name);
}

static void a_queue_that_only_computes_is_asked_for(void **state) {
    (void)state;
    application_describe(&application);
    anl_vulkan_device vulkan = application.vulkan;
    vulkan.get_instance_proc_addr = find_with_three_families;
    OK(anl_vulkan_enable_features(&vulkan, &application.create_info, &application.storage));
    assert_int_equal(application.create_info.queueCreateInfoCount, 2);
    assert_int_equal(application.create_info.pQueueCreateInfos[0].queueFamilyIndex, 0);
    assert_int_equal(application.create_info.pQueueCreateInfos[1].queueFamilyIndex, 2);
    anl_vulkan_storage_destroy(application.storage);
}

int main(int argc, char **argv) {
#define TEST(name) cmocka_unit_test_setup_teardown(name, set_up, tear_down)
    const struct CMUnitTest tests[] = {
        TEST(recorded_commands_outlive_their_session_and_other_shapes),
        TEST(state_moves_on_each_execution_that_does_not_overflow),
        TEST(an_enqueued_run_waits_for_the_applications_semaphore_and_signals_it),
        TEST(mapping_a_wrapped_buffer_touches_only_its_range),
        TEST(wrong_ranges_and_devices_are_refused),
        cmocka_unit_test(only_what_the_device_enables_is_used),
        cmocka_unit_test(the_applications_own_features_are_kept),
        cmocka_unit_test(a_queue_that_only_computes_is_asked_for),
    };
    return RUN_ON_GPUS(tests, argc, argv);
}
