// The Vulkan backend's host side: recordings, memory, the disk cache, and drivers that fail.
#include "api/fixture.h"
#include "backends/vulkan/disk_cache.h"
#include "backends/vulkan/executable.h"
#include "base/arithmetic.h"
#include "base/file.h"
#include "vulkan/interception.h"

#include <cmocka.h>
#include <ftw.h>
#include <glob.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static const Backend *const backend = &vulkan_backend;

// What the backend asked of the driver, and how the driver is to answer.
static struct {
    atomic_int recordings, submissions, barriers, dispatches, allocations, pipelines, warm_caches;
    int dispatches_dropped;
    VkResult wait_result;
    char folder[32];
} rig;

static VkResult begin_commands(VkCommandBuffer commands, const VkCommandBufferBeginInfo *info) {
    rig.recordings++;
    return driver.BeginCommandBuffer(commands, info);
}

static VkResult submit(VkQueue queue, uint32_t count, const VkSubmitInfo *info, VkFence fence) {
    rig.submissions++;
    return driver.QueueSubmit(queue, count, info, fence);
}

static void barrier(VkCommandBuffer commands, VkPipelineStageFlags before, VkPipelineStageFlags after,
                    VkDependencyFlags flags, uint32_t count, const VkMemoryBarrier *barriers, uint32_t buffer_count,
                    const VkBufferMemoryBarrier *buffers, uint32_t image_count, const VkImageMemoryBarrier *images) {
    rig.barriers += before == VK_PIPELINE_STAGE_COMPUTE_SHADER_BIT && after == before;
    driver.CmdPipelineBarrier(commands, before, after, flags, count, barriers, buffer_count, buffers, image_count,
                              images);
}

static void dispatch(VkCommandBuffer commands, uint32_t x, uint32_t y, uint32_t z, uint32_t width, uint32_t height,
                     uint32_t depth) {
    if (rig.dispatches++ >= rig.dispatches_dropped) driver.CmdDispatchBase(commands, x, y, z, width, height, depth);
}

static VkResult allocate(VkDevice device, const VkMemoryAllocateInfo *info, const VkAllocationCallbacks *allocator,
                         VkDeviceMemory *memory) {
    rig.allocations++;
    return driver.AllocateMemory(device, info, allocator, memory);
}

static VkResult create_pipelines(VkDevice device, VkPipelineCache cache, uint32_t count,
                                 const VkComputePipelineCreateInfo *info, const VkAllocationCallbacks *allocator,
                                 VkPipeline *pipelines) {
    rig.pipelines++;
    return driver.CreateComputePipelines(device, cache, count, info, allocator, pipelines);
}

static VkResult create_cache(VkDevice device, const VkPipelineCacheCreateInfo *info,
                             const VkAllocationCallbacks *allocator, VkPipelineCache *cache) {
    rig.warm_caches += info->initialDataSize > 0;
    return driver.CreatePipelineCache(device, info, allocator, cache);
}

static VkResult wait(VkDevice device, uint32_t count, const VkFence *fences, VkBool32 all, uint64_t timeout) {
    VkResult result = driver.WaitForFences(device, count, fences, all, timeout);
    return rig.wait_result == VK_SUCCESS ? result : rig.wait_result;
}

static int set_up(void **state) {
    (void)state;
    memset(&rig, 0, sizeof rig);
    strcpy(rig.folder, "/tmp/anylane-XXXXXX"); // NOLINT(clang-analyzer-security.insecureAPI.strcpy)
    setenv("ANYLANE_DISABLE", "cooperative-matrix,self-test,unified-memory,coherent-memory", true);
    return !mkdtemp(rig.folder) || !intercept((DeviceFunctions){.BeginCommandBuffer = begin_commands,
                                                                .QueueSubmit = submit,
                                                                .CmdPipelineBarrier = barrier,
                                                                .CmdDispatchBase = dispatch,
                                                                .AllocateMemory = allocate,
                                                                .CreateComputePipelines = create_pipelines,
                                                                .CreatePipelineCache = create_cache,
                                                                .WaitForFences = wait});
}

static int remove_entry(const char *path, const struct stat *facts, int kind, struct FTW *position) {
    (void)facts, (void)kind, (void)position;
    return remove(path);
}

static int tear_down(void **state) {
    (void)state;
    return nftw(rig.folder, remove_entry, 4, FTW_DEPTH | FTW_PHYS);
}

static Device *open_device(const char *cache_directory) {
    Device *device = NULL;
    OK(backend->open(&(DeviceOptions){.cache_directory = cache_directory}, &device));
    return device;
}

// output = (input * 0.3 + constant) * 0.7, as two halves side by side, then the sum, then the product.
typedef struct Job {
    Buffer buffers[5];
    Step steps[4];
    int64_t count, arena_bytes;
    float *input, *output, constant;
    Plan plan;
    WeightStore store;
    Executable *executable;
} Job;

static Step scaling(int from, int to, int64_t offset, int64_t count, float factor, int stage) {
    Step step = {PRIMITIVE_MAP,
                 .output = view_dense(to, &SHAPE(count)),
                 .operand_count = 1,
                 .stage = stage,
                 .operands = {view_dense(from, &SHAPE(count))},
                 .program = {3,
                             {{OP_OPERAND, ANL_FLOAT32},
                              {OP_CONSTANT, ANL_FLOAT32, .real = factor},
                              {OP_MULTIPLY, ANL_FLOAT32, {0, 1}}}}};
    step.output.offset = step.operands[0].offset = offset;
    return step;
}

static Job *job_create(int64_t count) {
    enum { INPUT, OUTPUT, SCALED, SUM, CONSTANT };
    Job *job = calloc(1, sizeof(Job) + 2 * count * sizeof(float));
    assert_non_null(job);
    int64_t bytes = round_up(4 * count, ARENA_ALIGNMENT);
    *job = (Job){
        {{BUFFER_BOUND, ANL_FLOAT32, count},
         {BUFFER_BOUND, ANL_FLOAT32, count, .binding = 1, .is_output = true},
         {BUFFER_WORKING, ANL_FLOAT32, count},
         {BUFFER_WORKING, ANL_FLOAT32, count, .arena_offset = bytes},
         {BUFFER_CONSTANT, ANL_FLOAT32, 1, .data = &job->constant}},
        {scaling(INPUT, SCALED, 0, count / 2, 0.3f, 0), scaling(INPUT, SCALED, count / 2, count / 2, 0.3f, 0),
         scaling(SCALED, SUM, 0, count, 0, 1), scaling(SUM, OUTPUT, 0, count, 0.7f, 2)},
        count,
        2 * bytes,
        (float *)(job + 1),
        (float *)(job + 1) + count,
        5,
        {job->buffers, 5, job->steps, 4, &job->arena_bytes, 1, 2},
    };
    Step *sum = &job->steps[2];
    sum->operands[sum->operand_count++] = (View){CONSTANT, NOT_BLOCKED, .shape = SHAPE(count)};
    sum->program.instructions[1] = (Instruction){OP_OPERAND, ANL_FLOAT32, .integer = 1};
    sum->program.instructions[2].opcode = OP_ADD;
    return job;
}

static Job *job_prepare(Device *device, int64_t count) {
    Job *job = job_create(count);
    OK(backend->prepare(device, &job->plan, &job->store, &job->executable));
    return job;
}

static void job_destroy(Job *job) {
    backend->release(job->executable);
    assert_int_equal(job->store.bytes, 0);
    free(job);
}

static void fill_input(float *input, int64_t count, int seed) {
    for (int64_t i = 0; i < count; i++) input[i] = (float)(i % 1009 + seed);
}

static bool output_is_right(const Job *job, int seed) {
    for (int64_t i = 0; i < job->count; i++) {
        volatile float scaled = (float)(i % 1009 + seed) * 0.3f; // not fused with the sum
        if (job->output[i] != (scaled + job->constant) * 0.7f) return false;
    }
    return true;
}

static anl_status job_run(Job *job, Memory *input) {
    unsigned faults;
    return executable_run(job->executable, (Binding[]){{input, job->input}, {.host = job->output}}, &faults);
}

static bool runs_right(Job *job, int seed) {
    fill_input(job->input, job->count, seed);
    return job_run(job, NULL) == ANL_OK && output_is_right(job, seed);
}

static void open_run_and_close(const char *cache_directory) {
    Device *device = open_device(cache_directory);
    Job *job = job_prepare(device, 1000);
    assert_true(runs_right(job, 1));
    job_destroy(job);
    backend->close(device);
}

static void stages_have_one_barrier_and_steps_share_pipelines(void **state) {
    (void)state;
    open_run_and_close(NULL);
    assert_int_equal(rig.dispatches, 4);
    assert_int_equal(rig.barriers, 2);
    assert_int_equal(rig.pipelines, 2);
}

static void alternating_bindings_are_recorded_once(void **state) {
    (void)state;
    enum { COUNT = 1000, TENSORS = RECORDING_CAPACITY + 1 };
    Device *device = open_device(NULL);
    Job *job = job_prepare(device, COUNT);
    Memory *inputs[TENSORS];
    for (int i = 0; i < TENSORS; i++) {
        void *data;
        OK(backend->memory_create(device, COUNT * sizeof(float), &inputs[i]));
        OK(backend->memory_map(inputs[i], ANL_WRITE, &data));
        fill_input(data, COUNT, i);
        OK(backend->memory_unmap(inputs[i], ANL_WRITE));
    }
    rig.recordings = 0;
    for (int run = 0; run < 5 * RECORDING_CAPACITY; run++) {
        OK(job_run(job, inputs[run % RECORDING_CAPACITY]));
        assert_true(output_is_right(job, run % RECORDING_CAPACITY));
    }
    assert_int_equal(rig.recordings, RECORDING_CAPACITY);
    for (int run = 0; run < 2 * TENSORS; run++) {
        OK(job_run(job, inputs[run % TENSORS]));
        assert_true(output_is_right(job, run % TENSORS));
    }
    for (int i = 0; i < TENSORS; i++) backend->memory_destroy(inputs[i]);
    assert_true(runs_right(job, 9));
    job_destroy(job);
    backend->close(device);
}

static void alternating_shapes_neither_record_nor_allocate_again(void **state) {
    (void)state;
    anl_tensor *inputs[2];
    OK(anl_context_create(&(anl_context_options){"llvmpipe", .cache_directory = ""}, &context));
    anl_graph *graph = graph_with_input("x", ANL_FLOAT32, SHAPE(ANL_UNKNOWN));
    add_node(graph, "Neg", "x", "y", NULL);
    add_outputs(graph, "y");
    anl_session *session = session_from(graph, ANL_PRECISION_DECLARED);
    for (int i = 0; i < 2; i++) OK(anl_tensor_create(context, ANL_FLOAT32, &SHAPE((i + 1) << 20), &inputs[i]));
    for (int run = 0; run < 8; run++) {
        if (run == 4) rig.recordings = rig.allocations = 0;
        OK(anl_session_bind_input(session, 0, inputs[run % 2]));
        OK(anl_session_run(session));
        assert_int_equal(anl_tensor_bytes(anl_session_output(session, 0)), anl_tensor_bytes(inputs[run % 2]));
    }
    assert_int_equal(rig.recordings + rig.allocations, 0);
    for (int i = 0; i < 2; i++) anl_tensor_destroy(inputs[i]);
    anl_session_destroy(session);
    anl_context_destroy(context);
}

static void long_work_is_cut_into_submissions(void **state) {
    (void)state;
    Device *device = open_device(NULL);
    Job *job = job_prepare(device, 13000000);
    rig.submissions = 0;
    assert_true(runs_right(job, 1));
    assert_true(rig.dispatches > job->plan.step_count);
    assert_true(rig.submissions >= 3);
    job_destroy(job);
    backend->close(device);
}

static void profiles_time_every_step_in_order(void **state) {
    (void)state;
    Device *device = open_device(NULL);
    Job *job = job_prepare(device, 100000);
    StepTiming timings[4];
    fill_input(job->input, job->count, 3);
    OK(backend->profile(job->executable, (Binding[]){{.host = job->input}, {.host = job->output}}, timings));
    assert_true(output_is_right(job, 3));
    assert_string_equal(timings[3].kernel.text, "map x4");
    assert_true(timings[2].duration_ms > 0 && timings[3].start_ms > timings[2].start_ms);
    assert_true(runs_right(job, 4));
    job_destroy(job);
    backend->close(device);
}

static void many_tensors_take_few_allocations_and_give_them_back(void **state) {
    (void)state;
    static Memory *tensors[5000];
    Device *device = open_device(NULL);
    for (size_t i = 0; i < COUNT_OF(tensors); i++) OK(backend->memory_create(device, (int64_t)i, &tensors[i]));
    assert_int_in_range(rig.allocations, 1, 5);
    for (size_t i = 0; i < COUNT_OF(tensors); i++) backend->memory_destroy(tensors[i]);
    assert_int_equal(((Gpu *)device)->backing_count, 1);
    assert_int_equal(backend->memory_create(device, (int64_t)1 << 40, tensors), ANL_ERROR_OUT_OF_MEMORY);
    backend->close(device);
}

static void a_lost_device_is_an_error_and_a_new_one_works(void **state) {
    (void)state;
    Device *device = open_device(NULL);
    Job *job = job_prepare(device, 1000);
    rig.wait_result = VK_ERROR_DEVICE_LOST;
    assert_int_equal(job_run(job, NULL), ANL_ERROR_DEVICE);
    assert_non_null(strstr(anl_error_message(), "the GPU was lost"));
    rig.wait_result = VK_SUCCESS;
    assert_int_equal(job_run(job, NULL), ANL_ERROR_DEVICE);
    assert_true(job->output[0] == 0);
    job_destroy(job);
    backend->close(device);
    open_run_and_close(NULL);
}

static void *run_on_thread(void *device) {
    Job *job = job_create(4000);
    bool is_right = backend->prepare(device, &job->plan, &job->store, &job->executable) == ANL_OK;
    for (int run = 0; run < 20 && is_right; run++) is_right = runs_right(job, run);
    backend->release(job->executable);
    free(job);
    return is_right ? device : NULL;
}

static void threads_share_a_device(void **state) {
    (void)state;
    Device *device = open_device(rig.folder);
    pthread_t threads[8];
    void *results[8];
    for (int i = 0; i < 8; i++) assert_int_equal(pthread_create(&threads[i], NULL, run_on_thread, device), 0);
    for (int i = 0; i < 8; i++) pthread_join(threads[i], &results[i]);
    for (int i = 0; i < 8; i++) assert_non_null(results[i]);
    assert_int_equal(rig.pipelines, 2);
    backend->close(device);
}

static void assert_warm_pipelines(const char *folder, int expected) {
    rig.warm_caches = 0;
    open_run_and_close(folder);
    assert_int_equal(rig.warm_caches, expected);
}

typedef enum Damage { FLIP_A_BIT, CUT_SHORT, EMPTY, SWAP, DAMAGE_COUNT } Damage;

static void damage_cache(Damage damage) {
    char *pattern = memory_format("%s/vulkan/*", rig.folder);
    glob_t found;
    assert_int_equal(glob(pattern, 0, NULL, &found), 0);
    assert_int_equal(found.gl_pathc, 2);
    Region region = {0};
    uint8_t *copies[2];
    size_t sizes[2];
    for (int i = 0; i < 2; i++) { // Windows does not replace a file that is mapped.
        MappedFile file;
        OK(file_map(found.gl_pathv[i], &file));
        sizes[i] = file.size;
        copies[i] = region_copy(&region, file.bytes, file.size, 1);
        copies[i][file.size - 1] ^= damage == FLIP_A_BIT;
        file_unmap(&file);
    }
    for (int i = 0; i < 2; i++) {
        int source = damage == SWAP ? 1 - i : i;
        size_t size = damage == EMPTY ? 0 : sizes[source] - (damage == CUT_SHORT);
        OK(file_replace(found.gl_pathv[i], copies[source], size));
    }
    region_free(&region);
    globfree(&found);
    memory_free(pattern);
}

static void a_damaged_cache_never_reaches_the_driver_and_heals(void **state) {
    (void)state;
    assert_warm_pipelines(rig.folder, 0);
    for (Damage damage = 0; damage < DAMAGE_COUNT; damage++) {
        assert_warm_pipelines(rig.folder, 2);
        damage_cache(damage);
        assert_warm_pipelines(rig.folder, 0);
    }
}

static void the_cache_is_bounded_and_keeps_the_newest(void **state) {
    (void)state;
    for (uint64_t i = 0; i < 3 * DISK_CACHE_WAYS; i++) {
        disk_cache_write(rig.folder, (Digest){i * DISK_CACHE_SETS}, &i, sizeof i); // all in one set
        int kept = 0;
        for (uint64_t earlier = 0; earlier <= i; earlier++) {
            CacheEntry entry = disk_cache_read(rig.folder, (Digest){earlier * DISK_CACHE_SETS});
            if (entry.size || earlier == i) assert_memory_equal(entry.bytes, &earlier, sizeof earlier);
            kept += entry.size > 0;
            disk_cache_close(&entry);
        }
        assert_int_equal(kept, smaller((int64_t)i + 1, DISK_CACHE_WAYS));
    }
}

// Permissions do not stop root, but a file in the folder's place stops everyone.
static void a_cache_that_cannot_be_written_is_harmless(void **state) {
    (void)state;
    char *path = memory_format("%s/vulkan", rig.folder);
    OK(file_replace(path, "", 0));
    memory_free(path);
    for (int start = 0; start < 2; start++) assert_warm_pipelines(rig.folder, 0);
}

static void devices_that_share_a_cache_keep_each_others_work(void **state) {
    (void)state;
    Device *devices[2] = {open_device(rig.folder), open_device(rig.folder)};
    Job *jobs[2] = {job_prepare(devices[0], 1000), job_prepare(devices[1], 1002)}; // with and without vector loads
    for (int i = 0; i < 2; i++) job_destroy(jobs[i]), backend->close(devices[i]);
    rig.pipelines = rig.warm_caches = 0;
    Device *device = open_device(rig.folder);
    job_destroy(job_prepare(device, 1000));
    job_destroy(job_prepare(device, 1002));
    assert_int_equal(rig.pipelines, 4);
    assert_int_equal(rig.warm_caches, 4);
    backend->close(device);
}

static void assert_arithmetic(const char *folder, int dispatches_dropped, const char *expected) {
    rig.dispatches = 0;
    rig.dispatches_dropped = dispatches_dropped;
    Device *device = open_device(folder);
    assert_string_equal(device->info.arithmetic, expected);
    backend->close(device);
}

static void the_self_test_drops_faulty_arithmetic_and_is_remembered(void **state) {
    (void)state;
    unsetenv("ANYLANE_DISABLE");
    assert_arithmetic(NULL, 0, "cooperative-matrix");
    assert_arithmetic(NULL, 3, "fp32");
    assert_arithmetic(rig.folder, 2, "fp16");
    assert_arithmetic(rig.folder, 0, "fp16");
    assert_int_equal(rig.dispatches, 0);
}

int main(void) {
#define TEST(name) cmocka_unit_test_setup_teardown(name, set_up, tear_down)
    const struct CMUnitTest tests[] = {
        TEST(stages_have_one_barrier_and_steps_share_pipelines),
        TEST(alternating_bindings_are_recorded_once),
        TEST(alternating_shapes_neither_record_nor_allocate_again),
        TEST(long_work_is_cut_into_submissions),
        TEST(profiles_time_every_step_in_order),
        TEST(many_tensors_take_few_allocations_and_give_them_back),
        TEST(a_lost_device_is_an_error_and_a_new_one_works),
        TEST(threads_share_a_device),
        TEST(a_damaged_cache_never_reaches_the_driver_and_heals),
        TEST(the_cache_is_bounded_and_keeps_the_newest),
        TEST(a_cache_that_cannot_be_written_is_harmless),
        TEST(devices_that_share_a_cache_keep_each_others_work),
        TEST(the_self_test_drops_faulty_arithmetic_and_is_remembered),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
