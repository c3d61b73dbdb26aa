// libFuzzer's entry points. $FUZZ_TARGET names the target.
#include "base/arithmetic.h"
#include "formats/onnx.pb-c.h"
#include "formats/tensorflow.pb-c.h"
#include "fuzz/targets.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);
size_t LLVMFuzzerCustomMutator(uint8_t *data, size_t size, size_t capacity, unsigned seed);

typedef struct Choice {
    const char *name;
    FuzzTarget *target;
    const ProtobufCMessageDescriptor *schema; // of most of its inputs, or NULL
} Choice;

static const Choice choices[] = {
    {"onnx", fuzz_model, &onnx__model__descriptor},
    {"tensorflow", fuzz_model, &tensorflow__graph__descriptor},
    {"text", fuzz_model},
    {"tza", fuzz_model},
    {"metadata", fuzz_metadata, &onnx__model__descriptor},
    {"npy", fuzz_npy},
    {"pfm", fuzz_pfm},
    {"caches", fuzz_caches},
    {"allocations", fuzz_allocations},
};

static const Choice *chosen(void) {
    static const Choice *choice;
    for (size_t i = 0; !choice && i < COUNT_OF(choices); i++) {
        const char *name = getenv("FUZZ_TARGET");
        if (name && strcmp(choices[i].name, name) == 0) choice = &choices[i];
    }
    if (choice) return choice;
    (void)fputs("FUZZ_TARGET does not name a target\n", stderr);
    exit(EXIT_FAILURE);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    chosen()->target(data, size);
    return 0;
}

// Changing bytes blindly tests the decoder, but seldom gets past it.
size_t LLVMFuzzerCustomMutator(uint8_t *data, size_t size, size_t capacity, unsigned seed) {
    size_t mutated = chosen()->schema && seed % 8 ? mutate_message(chosen()->schema, data, size, capacity, seed) : 0;
    return mutated ? mutated : LLVMFuzzerMutate(data, size, capacity);
}
