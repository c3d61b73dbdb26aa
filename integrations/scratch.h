// For the integrations, which reach nothing inside the library: allocations that are freed together.
#pragma once

#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>

// A zeroed one is empty. Each block starts with one of these too, which leads to the block before it.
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
