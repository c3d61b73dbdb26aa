// The checks must be able to fail: a right kernel that is given one wrong weight has to be caught.
#include "kernels/execute.h"
#include "kernels/generate.h"

#include <cmocka.h>
#include <string.h>

// Loses the largest weight of a filter's middle tap, which every output position reads.
static void drop_one_weight(Trial *trial) {
    Tensor *weights = &trial->tensors[trial->step.inputs[1].buffer];
    const int32_t *size = trial->step.parameters.window.size;
    int64_t taps = larger(size[0] * size[1], 1), largest = size[0] / 2 * size[1] + size[1] / 2;
    for (int64_t i = largest; i < smaller(weights->count, 8 * taps); i += taps)
        if (fabs(tensor_real(weights, i)) > fabs(tensor_real(weights, largest))) largest = i;
    tensor_set_real(weights, largest, 0);
}

static void one_lost_weight_is_caught_in_every_class_of_accuracy(void **state) {
    (void)state;
    static const char *const classes[] = {"plain", "winograd", "triple", "packed"};
    Device *device;
    assert_int_equal(cpu_backend.open(&(DeviceOptions){.threads = 1}, &device), ANL_OK);
    for (uint64_t seed = 0; seed < 24; seed++) {
        Trial trial;
        trial_begin(&trial, &(TrialOptions){.scale = 1}, "judge", seed / 2);
        (seed % 2 ? generate_matmul : generate_convolve)(&trial);
        trial.step.program.count = trial.step.operand_count = 0;
        KernelName names[KERNEL_CANDIDATE_CAPACITY];
        int kernel = list_trial_kernels(device, &trial, names) - 1;
        while (strstr(names[kernel].text, "winograd")) kernel--;
        Judge judge = {.trial = &trial};
        for (size_t i = 0; i < COUNT_OF(classes); i++) assert_true(check_kernel(device, &judge, kernel, classes[i]));
        drop_one_weight(&trial);
        for (size_t i = 0; i < COUNT_OF(classes); i++) {
            if (check_kernel(device, &judge, kernel, classes[i]))
                fail_msg("seed %d passed as %s", (int)seed, classes[i]);
            assert_non_null(strstr(judge.verdict, "elements are wrong"));
        }
        trial_end(&trial);
    }
    cpu_backend.close(device);
}

int main(void) {
    const struct CMUnitTest tests[] = {cmocka_unit_test(one_lost_weight_is_caught_in_every_class_of_accuracy)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
