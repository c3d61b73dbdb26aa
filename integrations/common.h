// What the integrations share, since they reach nothing inside the library.
#pragma once

#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>

#define COUNT_OF(array) (sizeof(array) / sizeof((array)[0]))

// For the entry points of a plugin.
#ifdef _WIN32
#define EXPORTED __declspec(dllexport)
#else
#define EXPORTED __attribute__((visibility("default")))
#endif

// Allocations that are freed together. A zeroed one is empty. Each block starts with one too, leading to the one
// before.
typedef union Scratch {
    union Scratch *latest;
    max_align_t alignment;
} Scratch;

// Zeroed, or NULL.
static inline void *scratch_allocate(Scratch *scratch, size_t count, size_t size) {
    Scratch *block = count < PTRDIFF_MAX / size ? calloc(1, sizeof *block + count * size) : NULL;
    if (!block) return NULL;
    block->latest = scratch->latest;
    scratch->latest = block;
    return block + 1;
}

__attribute__((format(printf, 2, 3))) static inline char *scratch_format(Scratch *scratch, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    size_t size = (size_t)vsnprintf(NULL, 0, format, arguments) + 1;
    va_end(arguments);
    char *text = scratch_allocate(scratch, size, 1);
    va_start(arguments, format);
    if (text) (void)vsnprintf(text, size, format, arguments);
    va_end(arguments);
    return text;
}

static inline void scratch_free(Scratch *scratch) {
    while (scratch->latest) {
        Scratch *block = scratch->latest;
        scratch->latest = block->latest;
        free(block);
    }
}
