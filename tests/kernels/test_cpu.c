// Every CPU kernel, in each instruction set that this machine has.
#include "base/arithmetic.h"
#include "kernels/harness.h"

int main(int argc, char **argv) {
    static const Variant variants[] = {
        {"avx512", "", "avx512", .percent = 100},
        {"avx2", "avx512", "avx2", .percent = 100},
        {"neon", "", "neon", .percent = 100},
        {"plain", "avx512,avx2,neon", "plain", .percent = 50},
    };
    return harness_main(&cpu_backend, variants, COUNT_OF(variants), argc, argv);
}
