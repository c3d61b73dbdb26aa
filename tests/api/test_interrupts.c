// Interrupting a call at each of the places where it asks, and going on afterwards.
#include "api/fixture.h"

static bool count_down(void *remaining) {
    return --*(int *)remaining < 0;
}

static void every_interruption_leaves_the_session_usable(void **state) {
    (void)state;
    Frame frame;
    frame_make(&frame, 9, 13, 0);
    int interruptions = 0;
    for (anl_status status = ANL_ERROR_INTERRUPTED; status != ANL_OK;) {
        anl_session *session = sample_session(ANL_PRECISION_DECLARED);
        feed(session, 0, ANL_FLOAT32, frame.input_shape, frame.input);
        anl_set_interrupt_check(count_down, &(int){interruptions});
        status = anl_session_run(session);
        anl_set_interrupt_check(NULL, NULL);
        if (status != ANL_OK) {
            REFUSED(status, ANL_ERROR_INTERRUPTED, "interrupted");
            assert_null(anl_session_output(session, 0));
            interruptions++;
            OK(anl_session_run(session));
        }
        assert_frame(&frame, anl_session_output(session, 0));
        anl_session_destroy(session);
    }
    assert_true(interruptions >= 3); // the run, and each of the two nodes
}

// Opening a GPU compiles and runs a self-test, whose failure would turn a fast path off.
static void an_interrupted_opening_is_no_verdict_on_the_device(void **state) {
    (void)state;
    anl_context *opened;
    anl_set_interrupt_check(count_down, &(int){0});
    anl_status status = anl_context_create(&(anl_context_options){device_selector, .cache_directory = ""}, &opened);
    anl_set_interrupt_check(NULL, NULL);
    if (status == ANL_OK)
        assert_string_equal(anl_context_device(opened)->arithmetic, anl_context_device(context)->arithmetic);
    else
        REFUSED(status, ANL_ERROR_INTERRUPTED, "interrupted");
    anl_context_destroy(opened);
}

int main(int argc, char **argv) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_interruption_leaves_the_session_usable),
        cmocka_unit_test(an_interrupted_opening_is_no_verdict_on_the_device),
    };
    return RUN_ON_DEVICES(tests, argc, argv);
}
