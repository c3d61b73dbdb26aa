// Every Vulkan kernel, in each kind of arithmetic, with several subgroup sizes, and with no more than Vulkan promises.
#include "base/arithmetic.h"
#include "kernels/harness.h"

#define BARE_MINIMUM                                                                                                 \
    "cooperative-matrix,fp16,narrow-storage,subgroup-size,subgroup-operations,large-limits,unified-memory,coherent-" \
    "memory"

int main(int argc, char **argv) {
    static const Variant variants[] = {
        {"matrix", "", "cooperative-matrix", .swept = "", .percent = 100},
        {"fp16", "cooperative-matrix", "fp16", .swept = "packed", .percent = 20},
        {"fp32", "cooperative-matrix,fp16", "fp32", .swept = "float", .percent = 10},
        {"minimum", BARE_MINIMUM, .percent = 25},
        {"narrow", "cooperative-matrix", .vector_width = "128", .percent = 15},
    };
    return harness_main(&vulkan_backend, variants, COUNT_OF(variants), argc, argv);
}
