// Every Vulkan kernel, in each kind of arithmetic and with several subgroup sizes.
#include "base/arithmetic.h"
#include "kernels/harness.h"

int main(int argc, char **argv) {
    static const Variant variants[] = {
        {"matrix", "", "cooperative-matrix", .percent = 100},
        {"fp16", "cooperative-matrix", "fp16", .percent = 30},
        {"fp32", "cooperative-matrix,fp16", "fp32", .percent = 30},
        {"narrow", "cooperative-matrix", .vector_width = "128", .percent = 20},
        {"wide", "cooperative-matrix", .vector_width = "512", .percent = 20},
    };
    return harness_main(&vulkan_backend, variants, COUNT_OF(variants), argc, argv);
}
