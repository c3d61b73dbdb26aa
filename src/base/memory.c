// The heap, and regions on top of it.
#include "base/memory.h"

#include <stdalign.h>
#include <stdarg.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#ifdef _WIN32
#include <malloc.h>
#else
#include <sys/mman.h>
#endif

// AddressSanitizer must be told where the allocations within a chunk end.
#ifdef __SANITIZE_ADDRESS__
#include <sanitizer/asan_interface.h>
enum { GUARD_BYTES = 16 };
#else
#define ASAN_POISON_MEMORY_REGION(address, size) ((void)0)
enum { GUARD_BYTES = 0 };
#endif

enum { FIRST_CHUNK_BYTES = 1024, CHUNK_BYTES = 64 * 1024, FIRST_ARRAY_CAPACITY = 4, HUGE_PAGE_BYTES = 2 << 20 };

typedef struct RegionChunk {
    struct RegionChunk *next;
    size_t used, capacity;
    alignas(max_align_t) unsigned char bytes[];
} RegionChunk;

void *memory_allocate(size_t count, size_t size) {
    return calloc(count ? count : 1, size ? size : 1);
}

void memory_free(void *memory) {
    free(memory);
}

char *memory_format(const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    char *text;
    int length = vasprintf(&text, format, arguments);
    va_end(arguments);
    return length < 0 ? NULL : text;
}

#ifdef _WIN32
void *memory_allocate_aligned(size_t bytes) {
    return bytes > PTRDIFF_MAX ? NULL : _aligned_malloc(bytes ? bytes : 1, MEMORY_ALIGNMENT);
}

void memory_free_aligned(void *memory) {
    _aligned_free(memory);
}
#else
void *memory_allocate_aligned(size_t bytes) {
    if (bytes > PTRDIFF_MAX) return NULL;
    // Huge pages make a large tensor several times cheaper to touch first, and spare the TLB afterwards.
    size_t alignment = bytes < HUGE_PAGE_BYTES ? MEMORY_ALIGNMENT : HUGE_PAGE_BYTES;
    void *memory;
    if (posix_memalign(&memory, alignment, bytes ? bytes : 1) != 0) return NULL;
#ifdef MADV_HUGEPAGE
    if (alignment == HUGE_PAGE_BYTES) (void)madvise(memory, bytes - bytes % HUGE_PAGE_BYTES, MADV_HUGEPAGE);
#endif
    return memory;
}

void memory_free_aligned(void *memory) {
    free(memory);
}
#endif

// Chunks start small, since a model may have many thousands of regions.
// A large allocation gets a chunk of its own behind the current one, whose free space stays in use.
static RegionChunk *region_add_chunk(Region *region, size_t bytes) {
    bool large = bytes > CHUNK_BYTES / 4;
    size_t capacity = region->chunks ? 2 * region->chunks->capacity : FIRST_CHUNK_BYTES;
    if (capacity > CHUNK_BYTES) capacity = CHUNK_BYTES;
    if (large || capacity < bytes) capacity = bytes;
    RegionChunk *chunk = memory_allocate(1, sizeof *chunk + capacity);
    if (!chunk) return NULL;
    RegionChunk **link = large && region->chunks ? &region->chunks->next : &region->chunks;
    chunk->capacity = capacity;
    chunk->next = *link;
    *link = chunk;
    return chunk;
}

void *region_allocate(Region *region, size_t count, size_t size) {
    size_t bytes;
    if (__builtin_mul_overflow(count, size, &bytes) || bytes > PTRDIFF_MAX) return NULL;
    bytes = (bytes + GUARD_BYTES + alignof(max_align_t) - 1) / alignof(max_align_t) * alignof(max_align_t);
    RegionChunk *chunk = region->chunks;
    if (!chunk || chunk->capacity - chunk->used < bytes) chunk = region_add_chunk(region, bytes);
    if (!chunk) return NULL;
    unsigned char *memory = chunk->bytes + chunk->used;
    chunk->used += bytes;
    ASAN_POISON_MEMORY_REGION(memory + count * size, bytes - count * size);
    return memory;
}

void *region_copy(Region *region, const void *data, size_t count, size_t size) {
    void *copy = region_allocate(region, count, size);
    if (copy && count) memcpy(copy, data, count * size);
    return copy;
}

char *region_copy_string(Region *region, const char *string) {
    return region_copy(region, string, strlen(string) + 1, 1);
}

// The capacity is not stored: it is the count rounded up to a power of two.
void *region_grow(Region *region, void *items, size_t count, size_t size) {
    bool full = count == 0 || (count >= FIRST_ARRAY_CAPACITY && (count & (count - 1)) == 0);
    if (!full) return items;
    void *grown = region_allocate(region, count ? 2 * count : FIRST_ARRAY_CAPACITY, size);
    if (grown && count) memcpy(grown, items, count * size);
    return grown;
}

void region_free(Region *region) {
    while (region->chunks) {
        RegionChunk *next = region->chunks->next;
        memory_free(region->chunks);
        region->chunks = next;
    }
}
