// Memory and semaphores shared by handle, between contexts and between processes, and runs enqueued among them.
// Each type of handle that the device has is tried, and named.
#include "base/error.h"
#include "vulkan/application.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#ifndef _WIN32
#include <fcntl.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>
#endif

static const char *const type_names[] = {
    [ANL_HANDLE_FD] = "opaque fd", [ANL_HANDLE_DMA_BUF] = "dma-buf",         [ANL_HANDLE_SYNC_FD] = "sync file",
    [ANL_HANDLE_WIN32] = "Win32",  [ANL_HANDLE_D3D12_FENCE] = "D3D12 fence",
};

static bool shares(anl_handle_type type, unsigned uses) {
    return (anl_context_sharing(context, type) & uses) == uses;
}

static anl_context *open_by_uuid(void) {
    uint8_t uuid[VK_UUID_SIZE];
    const char *text = anl_context_device(context)->uuid;
    for (size_t i = 0; i < sizeof uuid; i++, text += 2) {
        text += *text == '-';
        uuid[i] = (uint8_t)strtol((char[]){text[0], text[1], 0}, NULL, 16);
    }
    anl_context *other;
    OK(anl_context_create(&(anl_context_options){"cpu", .uuid = uuid}, &other));
    assert_string_equal(anl_context_device(other)->id, anl_context_device(context)->id);
    return other;
}

// "y" is "x" doubled. It asserts nothing, so that a child process can use it.
static anl_status open_doubler(anl_context *owner, anl_tensor *input, anl_tensor *output, anl_session **session) {
    anl_graph *graph;
    anl_model *model;
    TRY(anl_graph_create(&graph));
    TRY(anl_graph_add_input(graph, &(anl_tensor_info){"x", ANL_FLOAT32, SHAPE(3)}));
    TRY(try_add_node(graph, "Add", "x x", "y", NULL));
    TRY(anl_graph_add_output(graph, "y"));
    TRY(anl_model_create(owner, graph, NULL, &model));
    TRY(anl_session_create(model, session));
    anl_graph_destroy(graph);
    anl_model_destroy(model);
    TRY(anl_session_bind_input(*session, 0, input));
    return anl_session_bind_output(*session, 0, output);
}

// Either side of the order may have no semaphore.
static anl_status enqueue_doubling(anl_context *owner, anl_tensor *input, anl_tensor *output, anl_semaphore_value wait,
                                   anl_semaphore_value signal, anl_run **run) {
    anl_session *session;
    TRY(open_doubler(owner, input, output, &session));
    anl_status status = anl_session_enqueue(
        session, &(anl_run_order){&wait, wait.semaphore != NULL, &signal, signal.semaphore != NULL}, run);
    anl_session_destroy(session);
    return status;
}

static const anl_semaphore_value NONE;

static void finish(anl_run *run) {
    OK(anl_run_check(run, NULL));
    anl_run_destroy(run);
}

static anl_tensor *tensor_holding(anl_context *owner, const float *values) {
    anl_tensor *tensor;
    OK(anl_tensor_create(owner, ANL_FLOAT32, &SHAPE(3), &tensor));
    write_tensor(tensor, values);
    return tensor;
}

static void share_memory(anl_context *other, anl_handle_type type) {
    anl_shared_memory memory;
    anl_tensor *whole, *input, *output;
    anl_run *run = NULL;
    OK(anl_tensor_create_shared(context, ANL_FLOAT32, &SHAPE(8), type, &memory, &whole));
    write_tensor(whole, FLOATS(1, 2, 3, 4, 5, 6, 7, 8));
    OK(anl_tensor_import(other, ANL_FLOAT32, &SHAPE(3), &memory, &input));
    memory.offset = 4 * sizeof(float);
    OK(anl_tensor_import(other, ANL_FLOAT32, &SHAPE(3), &memory, &output));
    OK(enqueue_doubling(other, input, output, NONE, NONE, &run));
    anl_tensor_destroy(input), anl_tensor_destroy(output);
    finish(run);
    assert_floats(whole, SHAPE(8), FLOATS(1, 2, 3, 4, 2, 4, 6, 8), 0);

    memory.offset = memory.size;
    REFUSED(anl_tensor_import(other, ANL_FLOAT32, &SHAPE(3), &memory, &input), ANL_ERROR_ARGUMENT, "only 0 are there");
    anl_handle_close(&memory.handle);
    anl_tensor_destroy(whole);
}

static void contexts_share_memory_by_each_type(void **state) {
    (void)state;
    anl_context *other = open_by_uuid();
    int count = 0;
    for (anl_handle_type type = ANL_HANDLE_FD; type <= ANL_HANDLE_D3D12_FENCE; type++) {
        if (!shares(type, ANL_IMPORTS_MEMORY | ANL_EXPORTS_MEMORY)) continue;
        print_message("             %s\n", type_names[type]);
        share_memory(other, type);
        count++;
    }
    anl_context_destroy(other);
    if (count == 0) skip();
}

static void host_pages_are_used_in_place(void **state) {
    (void)state;
    enum { PAGE = 64 << 10 };
    if (!shares(ANL_HANDLE_HOST_POINTER, ANL_IMPORTS_MEMORY)) skip();
    uint8_t *bytes = calloc(2, PAGE);
    assert_non_null(bytes);
    float *page = (float *)(bytes + -(uintptr_t)bytes % PAGE);
    anl_shared_memory memory = {{ANL_HANDLE_HOST_POINTER, .pointer = page}, PAGE};
    anl_tensor *input = tensor_holding(context, FLOATS(1, 2, 3)), *output;
    anl_run *run = NULL;
    memory.offset = 4 * sizeof(float);
    OK(anl_tensor_import(context, ANL_FLOAT32, &SHAPE(3), &memory, &output));
    OK(enqueue_doubling(context, input, output, NONE, NONE, &run));
    finish(run);
    assert_memory_equal(page + 3, FLOATS(0, 2, 4, 6, 0), 5 * sizeof(float));
    assert_floats(output, SHAPE(3), FLOATS(2, 4, 6), 0);
    anl_tensor_destroy(input), anl_tensor_destroy(output);

    memory.handle.pointer = page + 4;
    REFUSED(anl_tensor_import(context, ANL_FLOAT32, &SHAPE(3), &memory, &output), ANL_ERROR_ARGUMENT, "multiples of");
    free(bytes);
}

// One context doubles into shared memory, and the other doubles that, with no wait on the host between them.
static bool share_semaphore(anl_context *other, anl_handle_type memory_type, anl_handle_type type,
                            anl_semaphore_kind kind) {
    anl_semaphore *ours, *theirs;
    if (anl_semaphore_create(context, kind, type, &ours) == ANL_ERROR_UNSUPPORTED) return false;
    anl_tensor *first = tensor_holding(context, FLOATS(1, 2, 3)), *last = tensor_holding(other, FLOATS(0, 0, 0));
    anl_tensor *middle, *imported;
    anl_shared_memory memory;
    anl_handle handle;
    anl_run *runs[2] = {NULL};
    OK(anl_tensor_create_shared(context, ANL_FLOAT32, &SHAPE(3), memory_type, &memory, &middle));
    OK(anl_tensor_import(other, ANL_FLOAT32, &SHAPE(3), &memory, &imported));
    OK(enqueue_doubling(context, first, middle, NONE, (anl_semaphore_value){ours, 1}, &runs[0]));
    OK(anl_semaphore_export(ours, &handle));
    OK(anl_semaphore_import(other, kind, &handle, &theirs));
    OK(enqueue_doubling(other, imported, last, (anl_semaphore_value){theirs, 1}, NONE, &runs[1]));
    finish(runs[1]);
    assert_floats(last, SHAPE(3), FLOATS(4, 8, 12), 0);
    finish(runs[0]);
    anl_handle_close(&handle), anl_handle_close(&memory.handle);
    anl_semaphore_destroy(ours), anl_semaphore_destroy(theirs);
    anl_tensor_destroy(first), anl_tensor_destroy(middle), anl_tensor_destroy(imported), anl_tensor_destroy(last);
    return true;
}

static void contexts_share_semaphores_by_each_type(void **state) {
    (void)state;
    anl_handle_type memory_type = shares(ANL_HANDLE_FD, ANL_EXPORTS_MEMORY) ? ANL_HANDLE_FD : ANL_HANDLE_WIN32;
    anl_context *other = open_by_uuid();
    int count = 0;
    for (anl_handle_type type = ANL_HANDLE_FD; type <= ANL_HANDLE_D3D12_FENCE; type++)
        for (anl_semaphore_kind kind = ANL_SEMAPHORE_BINARY; kind <= ANL_SEMAPHORE_TIMELINE; kind++)
            if (shares(type, ANL_IMPORTS_SEMAPHORES) && share_semaphore(other, memory_type, type, kind)) {
                print_message("             %s, %s\n", type_names[type], kind ? "timeline" : "binary");
                count++;
            }
    anl_context_destroy(other);
    if (count == 0) skip();
}

static void many_runs_are_in_flight_on_one_session(void **state) {
    (void)state;
    enum { COUNT = 9 };
    anl_tensor *tensors[COUNT + 1];
    anl_run *runs[COUNT];
    anl_session *session;
    for (int i = 0; i <= COUNT; i++) tensors[i] = tensor_holding(context, FLOATS(1, 2, 3));
    OK(open_doubler(context, NULL, NULL, &session));
    for (int round = 1; round <= 2; round++) {
        write_tensor(tensors[0], FLOATS(0, 1, (float)round));
        for (int i = 0; i < COUNT; i++) {
            OK(anl_session_bind_input(session, 0, tensors[i]));
            OK(anl_session_bind_output(session, 0, tensors[i + 1]));
            OK(anl_session_enqueue(session, NULL, &runs[i]));
        }
        for (int i = 0; i < COUNT; i++) finish(runs[i]);
        assert_floats(tensors[COUNT], SHAPE(3), FLOATS(0, 1 << COUNT, (float)(round << COUNT)), 0);
    }
    anl_session_destroy(session);
    for (int i = 0; i <= COUNT; i++) anl_tensor_destroy(tensors[i]);
}

static void what_needs_the_host_cannot_be_enqueued(void **state) {
    (void)state;
    anl_tensor *wrapped;
    anl_run *run = NULL;
    OK(anl_tensor_wrap(ANL_FLOAT32, &SHAPE(3), (float[3]){0}, &wrapped));
    REFUSED(enqueue_doubling(context, wrapped, NULL, NONE, NONE, &run), ANL_ERROR_ARGUMENT, "\"x\" is the host's");
    anl_tensor_destroy(wrapped);

    anl_graph *graph = graph_with_input("x", ANL_FLOAT32, SHAPE(3));
    add_node(graph, "NonZero", "x", "places", NULL);
    add_outputs(graph, "places");
    anl_session *session = session_from(graph, ANL_PRECISION_DECLARED);
    feed(session, 0, ANL_FLOAT32, SHAPE(3), FLOATS(1, 0, 1));
    REFUSED(anl_session_enqueue(session, NULL, &run), ANL_ERROR_UNSUPPORTED, "\"places\" (NonZero) needs the host");
    OK(anl_session_run(session));
    anl_session_destroy(session);
}

static void wrong_handles_and_devices_are_refused(void **state) {
    (void)state;
    anl_context *other;
    anl_tensor *tensor;
    anl_shared_memory memory = {{ANL_HANDLE_SYNC_FD}, 4096};
    REFUSED(anl_tensor_import(context, ANL_FLOAT32, &SHAPE(3), &memory, &tensor), ANL_ERROR_UNSUPPORTED,
            "cannot import memory as a sync file");
    memory.handle.type = ANL_HANDLE_D3D12_FENCE + 1;
    REFUSED(anl_tensor_import(context, ANL_FLOAT32, &SHAPE(3), &memory, &tensor), ANL_ERROR_ARGUMENT, "not a type");
    memory.handle = (anl_handle){ANL_HANDLE_FD, -1};
    if (shares(ANL_HANDLE_FD, ANL_IMPORTS_MEMORY))
        REFUSED(anl_tensor_import(context, ANL_FLOAT32, &SHAPE(3), &memory, &tensor), ANL_ERROR_ARGUMENT, "not open");
    REFUSED(anl_context_create(&(anl_context_options){.uuid = "no such device.."}, &other), ANL_ERROR_NO_DEVICE,
            "UUID");
    REFUSED(anl_context_create(&(anl_context_options){.luid = "no such."}, &other), ANL_ERROR_NO_DEVICE, "LUID");
    OK(anl_context_create(&(anl_context_options){"cpu"}, &other));
    assert_int_equal(anl_context_sharing(other, ANL_HANDLE_FD), 0);
    REFUSED(anl_tensor_import(other, ANL_FLOAT32, &SHAPE(3), &memory, &tensor), ANL_ERROR_UNSUPPORTED, "on the CPU");
    anl_context_destroy(other);
}

#ifndef _WIN32

// What the child reads from its standard input. It inherits the descriptors.
typedef struct Parcel {
    char uuid[sizeof(anl_device_info){0}.uuid];
    anl_shared_memory input, output;
    anl_handle timeline; // zeroed if the device shares none
} Parcel;

static anl_status double_in_child(void) {
    Parcel parcel;
    anl_tensor *input, *output;
    anl_semaphore *timeline = NULL;
    anl_run *run = NULL;
    if (fread(&parcel, sizeof parcel, 1, stdin) != 1) return ANL_ERROR_FILE;
    TRY(anl_context_create(&(anl_context_options){parcel.uuid}, &context));
    TRY(anl_tensor_import(context, ANL_FLOAT32, &SHAPE(3), &parcel.input, &input));
    TRY(anl_tensor_import(context, ANL_FLOAT32, &SHAPE(3), &parcel.output, &output));
    if (parcel.timeline.type) TRY(anl_semaphore_import(context, ANL_SEMAPHORE_TIMELINE, &parcel.timeline, &timeline));
    TRY(enqueue_doubling(context, input, output, NONE, (anl_semaphore_value){timeline, 1}, &run));
    TRY(anl_run_check(run, NULL));
    anl_run_destroy(run);
    anl_semaphore_destroy(timeline);
    anl_tensor_destroy(input), anl_tensor_destroy(output);
    anl_context_destroy(context);
    return ANL_OK;
}

static char *program;

static pid_t spawn_child(const Parcel *parcel) {
    int ends[2];
    pid_t child;
    posix_spawn_file_actions_t actions;
    assert_int_equal(pipe(ends), 0);
    assert_int_equal(write(ends[1], parcel, sizeof *parcel), sizeof *parcel);
    fcntl(parcel->input.handle.fd, F_SETFD, 0), fcntl(parcel->output.handle.fd, F_SETFD, 0);
    if (parcel->timeline.type) fcntl(parcel->timeline.fd, F_SETFD, 0);
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_adddup2(&actions, ends[0], STDIN_FILENO);
    assert_int_equal(posix_spawnp(&child, program, &actions, NULL, (char *[]){program, "--child", NULL}, environ), 0);
    posix_spawn_file_actions_destroy(&actions);
    close(ends[0]), close(ends[1]);
    return child;
}

static void await_child(pid_t child) {
    int status;
    assert_int_equal(waitpid(child, &status, 0), child);
    assert_int_equal(status, 0);
}

// With a shared timeline, our run is in the queue long before the child has started.
static void two_processes_share_tensors(void **state) {
    (void)state;
    if (!shares(ANL_HANDLE_FD, ANL_IMPORTS_MEMORY | ANL_EXPORTS_MEMORY)) skip();
    Parcel parcel = {0};
    anl_tensor *input, *output;
    anl_semaphore *timeline;
    anl_run *run = NULL;
    memcpy(parcel.uuid, anl_context_device(context)->uuid, sizeof parcel.uuid);
    OK(anl_tensor_create_shared(context, ANL_FLOAT32, &SHAPE(3), ANL_HANDLE_FD, &parcel.input, &input));
    OK(anl_tensor_create_shared(context, ANL_FLOAT32, &SHAPE(3), ANL_HANDLE_FD, &parcel.output, &output));
    if (anl_semaphore_create(context, ANL_SEMAPHORE_TIMELINE, ANL_HANDLE_FD, &timeline) == ANL_OK)
        OK(anl_semaphore_export(timeline, &parcel.timeline));
    print_message("             ordered by %s\n", timeline ? "a timeline" : "the host");
    write_tensor(input, FLOATS(1, 2, 3));
    pid_t child = spawn_child(&parcel);
    if (!timeline) await_child(child);
    OK(enqueue_doubling(context, output, input, (anl_semaphore_value){timeline, 1}, NONE, &run));
    finish(run);
    assert_floats(input, SHAPE(3), FLOATS(4, 8, 12), 0);
    if (timeline) await_child(child);
    anl_handle_close(&parcel.input.handle), anl_handle_close(&parcel.output.handle), anl_handle_close(&parcel.timeline);
    anl_semaphore_destroy(timeline);
    anl_tensor_destroy(input), anl_tensor_destroy(output);
}

static void no_descriptor_is_leaked(void **state) {
    (void)state;
    if (!shares(ANL_HANDLE_FD, ANL_IMPORTS_MEMORY | ANL_EXPORTS_MEMORY)) skip();
    int counts[2] = {0};
    for (int round = 0; round < 2; round++) {
        share_memory(context, ANL_HANDLE_FD);
        for (int descriptor = 0; descriptor < 256; descriptor++) counts[round] += fcntl(descriptor, F_GETFD) >= 0;
    }
    assert_int_equal(counts[0], counts[1]);
}

#endif

int main(int argc, char **argv) {
#ifndef _WIN32
    program = argv[0];
    if (argc == 2 && strcmp(argv[1], "--child") == 0) return double_in_child() != ANL_OK && puts(anl_error_message());
#endif
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(contexts_share_memory_by_each_type),
        cmocka_unit_test(host_pages_are_used_in_place),
        cmocka_unit_test(contexts_share_semaphores_by_each_type),
        cmocka_unit_test(many_runs_are_in_flight_on_one_session),
        cmocka_unit_test(what_needs_the_host_cannot_be_enqueued),
        cmocka_unit_test(wrong_handles_and_devices_are_refused),
#ifndef _WIN32
        cmocka_unit_test(two_processes_share_tensors),
        cmocka_unit_test(no_descriptor_is_leaked),
#endif
    };
    return RUN_ON_GPUS(tests, argc, argv);
}
