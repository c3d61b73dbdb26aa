// Any bytes as a model, with one of the library's allocations failing. The linker sends every call to them here.
#include "base/hash.h"
#include "base/memory.h"
#include "fuzz/targets.h"

static uint64_t requests, failing_request;

// NOLINTBEGIN(bugprone-reserved-identifier, bugprone-macro-parentheses): the linker chooses these names
#define WRAP(function, parameters, arguments)                                      \
    void *__real_##function parameters, *__wrap_##function parameters;             \
    void *__wrap_##function parameters {                                           \
        return ++requests == failing_request ? NULL : __real_##function arguments; \
    }
WRAP(memory_allocate, (size_t count, size_t size), (count, size))
WRAP(memory_allocate_aligned, (size_t bytes), (bytes))
WRAP(region_allocate, (Region * region, size_t count, size_t size), (region, count, size))
WRAP(region_copy, (Region * region, const void *data, size_t count, size_t size), (region, data, count, size))
WRAP(region_copy_string, (Region * region, const char *string), (region, string))
WRAP(region_grow, (Region * region, void *items, size_t count, size_t size), (region, items, count, size))
// NOLINTEND(bugprone-reserved-identifier, bugprone-macro-parentheses)

static void use(const uint8_t *data, size_t size) {
    fuzz_model(data, size);
    fuzz_metadata(data, size);
}

void fuzz_allocations(const uint8_t *data, size_t size) {
    enum { TRIALS = 4 };
    pretended_gpu_context();
    requests = 0;
    use(data, size);
    uint64_t count = requests;
    Digest choice = digest_of(data, size);
    for (int trial = 0; trial < TRIALS && count; trial++) {
        choice = digest_extend(choice, &trial, sizeof trial);
        requests = 0;
        failing_request = 1 + choice.low % count;
        use(data, size);
    }
    failing_request = 0;
}
