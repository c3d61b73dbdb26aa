// Eight threads on one model, on one context, and each on its own. Races show best in a build with SANITIZE=thread.
#include "api/fixture.h"

#include "base/error.h"

#include <pthread.h>
#include <stdio.h>
#include <string.h>

enum { THREAD_COUNT = 8, ROUNDS = 12 };

typedef struct Worker {
    int number;
    anl_context *context; // NULL for one of its own
    anl_model *model;     // likewise
    anl_graph *graph;
    pthread_t thread;
    char failure[256];
} Worker;

static anl_status run_round(anl_model *model, anl_session *session, int number) {
    Frame frame;
    frame_make(&frame, 9, 13 + number % 3, number);
    anl_tensor *input;
    void *data;
    TRY(anl_tensor_create(anl_model_context(model), ANL_FLOAT32, &frame.input_shape, &input));
    TRY(anl_tensor_map(input, ANL_WRITE, &data));
    memcpy(data, frame.input, anl_tensor_bytes(input));
    TRY(anl_tensor_unmap(input));
    TRY(anl_session_bind_input(session, 0, input));
    anl_tensor_destroy(input);

    // A failure's message is the thread's own.
    char name[32];
    size_t index;
    (void)snprintf(name, sizeof name, "input %d!", number);
    if (anl_model_find_input(model, name, &index) == ANL_OK || !strstr(anl_error_message(), name))
        return FAIL(ANL_ERROR_DEVICE, "another thread's message");

    anl_session_info info;
    TRY(anl_session_run(session));
    TRY(anl_session_describe(session, &info));
    TRY(anl_tensor_map(anl_session_output(session, 0), ANL_READ, &data));
    if (!frame_matches(&frame, data)) return FAIL(ANL_ERROR_DEVICE, "wrong results");
    return anl_tensor_unmap(anl_session_output(session, 0));
}

// Sessions come and go while others run, and with them the last user of some weights.
static anl_status work(Worker *worker) {
    anl_context *own_context = NULL;
    anl_model *own_model = NULL;
    if (!worker->context) TRY(anl_context_create(&(anl_context_options){device_selector, 2, ""}, &own_context));
    if (!worker->model)
        TRY(anl_model_create(own_context ? own_context : worker->context, worker->graph, NULL, &own_model));
    anl_model *model = own_model ? own_model : worker->model;
    anl_session *session = NULL;
    for (int round = 0; round < ROUNDS; round++) {
        if (round % 4 == 0) {
            anl_session_destroy(session);
            TRY(anl_session_create(model, &session));
        }
        TRY(run_round(model, session, worker->number * ROUNDS + round));
    }
    anl_session_destroy(session);
    anl_model_destroy(own_model);
    anl_context_destroy(own_context);
    return ANL_OK;
}

static void *start_work(void *argument) {
    Worker *worker = argument;
    if (work(worker) != ANL_OK) (void)snprintf(worker->failure, sizeof worker->failure, "%s", anl_error_message());
    return NULL;
}

static void run_workers(anl_context *shared_context, anl_model *shared_model) {
    Worker workers[THREAD_COUNT];
    for (int i = 0; i < THREAD_COUNT; i++) {
        workers[i] = (Worker){i, shared_context, shared_model};
        OK(try_sample_graph(&workers[i].graph));
    }
    for (int i = 0; i < THREAD_COUNT; i++)
        assert_int_equal(pthread_create(&workers[i].thread, NULL, start_work, &workers[i]), 0);
    for (int i = 0; i < THREAD_COUNT; i++) pthread_join(workers[i].thread, NULL);
    for (int i = 0; i < THREAD_COUNT; i++) {
        assert_string_equal(workers[i].failure, "");
        anl_graph_destroy(workers[i].graph);
    }
}

static void threads_share_a_model(void **state) {
    (void)state;
    anl_model *model = sample_model(context, ANL_PRECISION_FP16);
    run_workers(context, model);
    anl_model_destroy(model);
}

static void threads_share_a_context(void **state) {
    (void)state;
    run_workers(context, NULL);
}

static void threads_share_nothing(void **state) {
    (void)state;
    run_workers(NULL, NULL);
}

int main(int argc, char **argv) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(threads_share_a_model),
        cmocka_unit_test(threads_share_a_context),
        cmocka_unit_test(threads_share_nothing),
    };
    return RUN_ON_DEVICES(tests, argc, argv);
}
