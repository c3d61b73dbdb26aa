// Sizes at which kernels take several passes, against the CPU. The elements are whole numbers, so results are exact.
#include "base/arithmetic.h"
#include "base/dtype.h"
#include "base/memory.h"
#include "plan/backend.h"

#include <cmocka.h>
#include <stdlib.h>

enum { LENGTH = 70001, MOST_VIEWS = 4 };

typedef struct Part {
    anl_dtype dtype;
    anl_shape shape;
    int low, high; // of an input's elements
} Part;

typedef struct Case {
    const char *name;
    Primitive primitive;
    Parameters parameters;
    Part parts[MOST_VIEWS]; // the output, then the inputs
} Case;

#define GLOBAL(height, width) .window = {{height, width}, {1, 1}, {1, 1}}

// clang-format off
static const Case cases[] = {
    {"sum", PRIMITIVE_REDUCE, {.combine = COMBINE_SUM}, {{ANL_FLOAT32, {1, {3}}}, {ANL_FLOAT32, {2, {3, LENGTH}}, -9, 20}}},
    {"first largest", PRIMITIVE_REDUCE, {.combine = COMBINE_MAX_POSITION},
     {{ANL_INT64, {1, {2}}}, {ANL_FLOAT32, {2, {2, 4 * LENGTH}}, 0, 30000}}},
    {"running sum", PRIMITIVE_SCAN, {.combine = COMBINE_SUM},
     {{ANL_INT64, {2, {2, LENGTH}}}, {ANL_INT64, {2, {2, LENGTH}}, -9, 1 << 30}}},
    {"compact", PRIMITIVE_COMPACT, {.limit = 0}, {{ANL_INT64, {1, {LENGTH - 9}}}, {ANL_BOOL, {1, {LENGTH}}, 0, 1}}},
    {"top", PRIMITIVE_SORT, {.descending = true}, {{ANL_INT64, {1, {300}}}, {ANL_FLOAT32, {1, {LENGTH / 4}}, 0, 999}}},
    {"scatter", PRIMITIVE_SCATTER, {.combine = COMBINE_SUM},
     {{ANL_FLOAT32, {1, {500}}}, {ANL_FLOAT32, {1, {500}}, 0, 9}, {ANL_INT64, {1, {LENGTH / 8}}, -500, 499},
      {ANL_FLOAT32, {1, {LENGTH / 8}}, 0, 9}}},
    {"global sum", PRIMITIVE_POOL, {GLOBAL(113, 111), .combine = COMBINE_SUM},
     {{ANL_FLOAT32, {4, {2, 19, 1, 1}}}, {ANL_FLOAT32, {4, {2, 19, 113, 111}}, -9, 20}}},
    {"global maximum", PRIMITIVE_POOL, {GLOBAL(113, 111), .combine = COMBINE_MAX},
     {{ANL_FLOAT32, {4, {1, 5, 1, 1}}}, {ANL_FLOAT32, {4, {1, 5, 113, 111}}, -999999, -1}}},
};
// clang-format on

static void run_on(const Backend *backend, const Plan *plan, const Binding *bindings) {
    static WeightStore store;
    Device *device = NULL;
    Executable *executable = NULL;
    unsigned faults = 0;
    assert_int_equal(backend->open(&(DeviceOptions){0}, &device), ANL_OK);
    assert_int_equal(backend->prepare(device, plan, &store, &executable), ANL_OK);
    assert_int_equal(executable_run(executable, bindings, &faults), ANL_OK);
    assert_int_equal(faults, 0);
    backend->release(executable);
    backend->close(device);
}

static void matches_the_cpu(void **state) {
    const Case *test = *state;
    Region region = {0};
    Step step = {test->primitive, test->parameters};
    Buffer buffers[MOST_VIEWS] = {0};
    Binding bindings[MOST_VIEWS] = {0};
    int count = 0;
    for (const Part *part = test->parts; count < MOST_VIEWS && part->dtype; part++, count++) {
        buffers[count] =
            (Buffer){BUFFER_BOUND, part->dtype, shape_count(&part->shape), .binding = count, .is_output = count == 0};
        bindings[count].host = region_allocate(&region, buffer_bytes(&buffers[count]), 1);
        assert_non_null(bindings[count].host);
        *(count == 0 ? &step.output : &step.inputs[step.input_count++]) = view_dense(count, &part->shape);
        for (int64_t i = 0; i < buffers[count].count; i++) {
            uint64_t random = digest_of((int64_t[]){i, count}, 2 * sizeof(int64_t)).low;
            element_set_integer(bindings[count].host, part->dtype, i,
                                part->low + (int64_t)(random % (part->high - part->low + 1)));
        }
    }
    Plan plan = {buffers, count, &step, 1, .binding_count = count};
    void *expected = bindings[0].host;
    run_on(&cpu_backend, &plan, bindings);
    bindings[0].host = region_allocate(&region, buffer_bytes(&buffers[0]), 1);
    run_on(&vulkan_backend, &plan, bindings);
    assert_memory_equal(bindings[0].host, expected, buffer_bytes(&buffers[0]));
    region_free(&region);
}

int main(void) {
    setenv("ANYLANE_DISABLE", "cooperative-matrix,self-test", true);
    struct CMUnitTest tests[COUNT_OF(cases)];
    for (size_t i = 0; i < COUNT_OF(cases); i++)
        tests[i] = (struct CMUnitTest){cases[i].name, matches_the_cpu, .initial_state = (void *)&cases[i]};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
