// libFuzzer's entry points. $FUZZ_TARGET names the target; those for models differ only in their seeds.
#include "base/arithmetic.h"
#include "fuzz/targets.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static FuzzTarget *find_target(const char *name) {
    static const struct {
        const char *name;
        FuzzTarget *target;
    } targets[] = {
        {"onnx", fuzz_model}, {"tensorflow", fuzz_model},  {"text", fuzz_model},
        {"tza", fuzz_model},  {"metadata", fuzz_metadata}, {"npy", fuzz_npy},
        {"pfm", fuzz_pfm},    {"caches", fuzz_caches},     {"allocations", fuzz_allocations},
    };
    for (size_t i = 0; name && i < COUNT_OF(targets); i++)
        if (strcmp(targets[i].name, name) == 0) return targets[i].target;
    (void)fputs("FUZZ_TARGET does not name a target\n", stderr);
    exit(EXIT_FAILURE);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    static FuzzTarget *target;
    if (!target) target = find_target(getenv("FUZZ_TARGET"));
    target(data, size);
    return 0;
}
