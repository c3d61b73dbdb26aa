// Host memory. Every allocation of the library passes through here; failure gives NULL.
#pragma once

#include <stdbool.h>
#include <stddef.h>

enum { MEMORY_ALIGNMENT = 64 };

// Zeroed. A count of 0 still gives a pointer.
void *memory_allocate(size_t count, size_t size);
void memory_free(void *memory);
#define ALLOCATE(Type, count) ((Type *)memory_allocate(count, sizeof(Type)))
// A new string, as printf would write it.
char *memory_format(const char *format, ...) __attribute__((format(printf, 1, 2)));

// For tensors: not zeroed, and aligned to MEMORY_ALIGNMENT.
void *memory_allocate_aligned(size_t bytes);
void memory_free_aligned(void *memory);

// Many allocations that are freed together. A zeroed Region is an empty one.
typedef struct Region {
    struct RegionChunk *chunks;
} Region;

// Zeroed, and aligned for any type.
void *region_allocate(Region *region, size_t count, size_t size);
void *region_copy(Region *region, const void *data, size_t count, size_t size);
char *region_copy_string(Region *region, const char *string);
// Makes room for one more item in an array that holds `count` and has only ever grown through here.
// Returns the array, which may have moved.
void *region_grow(Region *region, void *items, size_t count, size_t size);
void region_free(Region *region);
