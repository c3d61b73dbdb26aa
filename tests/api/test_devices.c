// Listing devices, and choosing one by every kind of selector.
#include "api/fixture.h"

#include <ctype.h>
#include <stdio.h>
#include <string.h>

static anl_device_info devices[ANL_MAX_DEVICES];
static size_t device_count;

static int list_devices(void **state) {
    (void)state;
    return anl_list_devices(devices, &device_count);
}

static bool has_real_gpu(void) {
    for (size_t i = 0; i < device_count; i++)
        if (devices[i].kind == ANL_DEVICE_DISCRETE_GPU || devices[i].kind == ANL_DEVICE_INTEGRATED_GPU) return true;
    return false;
}

static anl_device_info chosen_by(const char *selector, const char *reason) {
    anl_context *opened;
    OK(anl_context_create(&(anl_context_options){selector, .cache_directory = ""}, &opened));
    anl_device_info info = *anl_context_device(opened);
    assert_non_null(strstr(anl_context_reason(opened), reason));
    anl_context_destroy(opened);
    return info;
}

static void the_list_has_vulkan_devices_and_then_the_cpu(void **state) {
    (void)state;
    assert_true(device_count >= 2);
    for (size_t i = 0; i < device_count; i++) {
        bool last = i + 1 == device_count;
        char id[32];
        (void)snprintf(id, sizeof id, "vulkan:%zu", i);
        assert_string_equal(devices[i].id, last ? "cpu" : id);
        assert_int_equal(devices[i].kind == ANL_DEVICE_CPU, last);
        assert_int_equal(strlen(devices[i].uuid), last ? 0 : 36);
        assert_int_equal(devices[i].driver[0] == 0, last);
        assert_true(devices[i].name[0] && devices[i].arithmetic[0] && devices[i].memory_bytes > 0);
    }
}

static void a_device_answers_to_its_id_name_and_uuid_in_either_case(void **state) {
    (void)state;
    for (const anl_device_info *device = devices; device < devices + device_count; device++) {
        anl_device_info loud = *device;
        for (char *letter = loud.uuid; *letter; letter++) *letter = (char)toupper(*letter);
        for (char *letter = loud.name; *letter; letter++) *letter = (char)toupper(*letter);
        const char *selectors[] = {device->id, device->name, loud.name + 1, device->uuid, loud.uuid};
        for (size_t i = 0; i < COUNT_OF(selectors) && *selectors[i]; i++) {
            anl_device_info chosen = chosen_by(selectors[i], "asked for");
            assert_string_equal(chosen.name, device->name);
            assert_string_equal(chosen.arithmetic, device->arithmetic);
        }
    }
}

static void a_wish_never_gets_a_software_driver(void **state) {
    (void)state;
    const char *wishes[] = {NULL, "", "auto", "high-performance", "low-power"};
    for (size_t i = 0; i < COUNT_OF(wishes); i++) {
        anl_device_kind kind = chosen_by(wishes[i], has_real_gpu() ? "GPU" : "no Vulkan GPU was found").kind;
        assert_int_not_equal(kind, ANL_DEVICE_SOFTWARE_GPU);
        assert_int_equal(kind == ANL_DEVICE_CPU, !has_real_gpu());
    }
    anl_context *opened;
    if (has_real_gpu())
        assert_int_not_equal(chosen_by("gpu", "GPU").kind, ANL_DEVICE_CPU);
    else
        REFUSED(anl_context_create(&(anl_context_options){"gpu"}, &opened), ANL_ERROR_NO_DEVICE, "software driver");
}

static void an_unknown_device_is_refused_with_the_known_ones(void **state) {
    (void)state;
    const char *selectors[] = {"abacus", "vulkan:99", "vulkan:-1", "vulkan:", "vulkan:0x", "%s%n", "two\nlines\033[2J"};
    for (size_t i = 0; i < COUNT_OF(selectors); i++) {
        anl_context *opened = (anl_context *)devices;
        REFUSED(anl_context_create(&(anl_context_options){selectors[i]}, &opened), ANL_ERROR_NO_DEVICE,
                devices[0].name);
        assert_null(strchr(anl_error_message(), '\033'));
        assert_null(opened);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_list_has_vulkan_devices_and_then_the_cpu),
        cmocka_unit_test(a_device_answers_to_its_id_name_and_uuid_in_either_case),
        cmocka_unit_test(a_wish_never_gets_a_software_driver),
        cmocka_unit_test(an_unknown_device_is_refused_with_the_known_ones),
    };
    return cmocka_run_group_tests(tests, list_devices, NULL);
}
