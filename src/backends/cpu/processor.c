// Asks the processor and the system what they offer.
#include "backends/cpu/processor.h"

#include "base/arithmetic.h"
#include "base/system.h"

#include <stdio.h>
#include <string.h>

#if defined(__x86_64__)
#include <cpuid.h>
#include <xmmintrin.h>
#endif

typedef struct InstructionSet {
    const char *name;
    const Kernel *const *kernels;
    bool supported;
} InstructionSet;

extern const Kernel *const avx512_kernels[], *const avx2_kernels[], *const neon_kernels[], *const plain_kernels[];

static InstructionSet best_instruction_set(void) {
    const InstructionSet sets[] = {
#if defined(__x86_64__)
        {"avx512", avx512_kernels, __builtin_cpu_supports("avx512dq") && __builtin_cpu_supports("avx512vl")},
        {"avx2", avx2_kernels, __builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma")},
#elif defined(__aarch64__)
        {"neon", neon_kernels, true},
#endif
        {"plain", plain_kernels, true},
    };
    size_t best = 0;
    while (best + 1 < COUNT_OF(sets) && (!sets[best].supported || feature_is_disabled(sets[best].name))) best++;
    return sets[best];
}

static void read_name(char *name, size_t capacity) {
    snprintf(name, capacity, "CPU");
#if defined(__x86_64__)
    unsigned words[13] = {0};
    for (unsigned *word = words, leaf = 0x80000002; word < words + 12; word += 4, leaf++)
        if (!__get_cpuid(leaf, word, word + 1, word + 2, word + 3)) return;
    const char *brand = (const char *)words + strspn((const char *)words, " ");
    int length = (int)strlen(brand);
    while (length > 0 && brand[length - 1] == ' ') length--;
    if (length > 0) snprintf(name, capacity, "%.*s", length, brand);
#endif
}

// The sizes here stand where the system does not say.
static Processor facts = {
    .device.info = {.id = "cpu", .kind = ANL_DEVICE_CPU},
    .device.abilities = {.fp64 = true, .attend = true, .buffer_limit = PTRDIFF_MAX / 2},
    .level1_bytes = 32 << 10,
    .level2_bytes = 512 << 10,
};

// Once only: under a hypervisor each of these questions takes microseconds.
static void gather_facts(void) {
    anl_device_info *info = &facts.device.info;
    read_name(info->name, sizeof info->name);
    info->memory_bytes = system_memory_bytes();
    int64_t level1 = system_cache_bytes(1), level2 = system_cache_bytes(2);
    if (level1 >= 16 << 10) facts.level1_bytes = level1;
    if (level2 >= 128 << 10) facts.level2_bytes = level2;
}

void processor_describe(Processor *processor) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, gather_facts);
    InstructionSet set = best_instruction_set();
    *processor = facts;
    processor->vector_kernels = set.kernels;
    snprintf(processor->device.info.arithmetic, sizeof processor->device.info.arithmetic, "%s", set.name);
}

uint64_t denormals_flush(void) {
    uint64_t mode = 0;
#if defined(__x86_64__)
    enum { FLUSH_RESULTS = 1 << 15, FLUSH_ARGUMENTS = 1 << 6 };
    mode = _mm_getcsr();
    denormals_restore(mode | FLUSH_RESULTS | FLUSH_ARGUMENTS);
#elif defined(__aarch64__)
    enum { FLUSH_TO_ZERO = 1 << 24 };
    __asm__ volatile("mrs %0, fpcr" : "=r"(mode));
    denormals_restore(mode | FLUSH_TO_ZERO);
#endif
    return mode;
}

void denormals_restore(uint64_t mode) {
#if defined(__x86_64__)
    _mm_setcsr((unsigned)mode);
#elif defined(__aarch64__)
    __asm__ volatile("msr fpcr, %0" : : "r"(mode));
#else
    (void)mode;
#endif
}
