// A machine without a Vulkan driver. It is a program of its own, since a process looks for drivers once.
#include "api/fixture.h"

#include <stdlib.h>
#include <string.h>

static void the_cpu_is_all_there_is(void **state) {
    (void)state;
    anl_device_info devices[ANL_MAX_DEVICES];
    size_t count;
    OK(anl_list_devices(devices, &count));
    assert_int_equal(count, 1);
    REFUSED(anl_context_create(&(anl_context_options){"gpu"}, &context), ANL_ERROR_NO_DEVICE,
            "no Vulkan GPU was found");
    OK(anl_context_create(NULL, &context));
    assert_int_equal(anl_context_device(context)->kind, ANL_DEVICE_CPU);
    assert_non_null(strstr(anl_context_reason(context), "no Vulkan GPU was found"));
    anl_session *session = sample_session(ANL_PRECISION_FP16);
    run_frame(session, 9, 13, 0);
    anl_session_destroy(session);
    anl_context_destroy(context);
}

int main(void) {
    setenv("VK_DRIVER_FILES", "/no/such/driver.json", 1);
    const struct CMUnitTest tests[] = {cmocka_unit_test(the_cpu_is_all_there_is)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
