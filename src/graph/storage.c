// A region with a budget, and counted references to large blocks.
#include "graph/storage.h"

#include <limits.h>
#include <stdalign.h>
#include <stdio.h>
#include <string.h>

typedef struct SharedBlock {
    Pages pages;
    References references;
    alignas(MEMORY_ALIGNMENT) unsigned char bytes[];
} SharedBlock;

Storage *storage_create(void) {
    Storage *storage = ALLOCATE(Storage, 1);
    if (storage) storage->budget = PTRDIFF_MAX;
    return storage;
}

Storage *storage_retain(Storage *storage) {
    references_add(&storage->references);
    return storage;
}

void storage_release(Storage *storage) {
    if (!storage || !references_drop(&storage->references)) return;
    for (int i = 0; i < storage->blocks.count; i++)
        if (references_drop(&((SharedBlock *)storage->blocks.items[i])->references))
            pages_free(storage->blocks.items[i]);
    region_free(&storage->region);
    memory_free(storage);
}

bool storage_charge(Storage *storage, size_t bytes) {
    if (bytes > storage->budget) {
        storage->over_budget = true;
        error_set("the model expands to far more memory than its file accounts for");
        return false;
    }
    storage->budget -= bytes;
    return true;
}

static void *noting_failure(void *memory) {
    if (!memory) error_set("out of memory");
    return memory;
}

void *storage_allocate(Storage *storage, size_t count, size_t size) {
    size_t bytes;
    if (__builtin_mul_overflow(count, size, &bytes) || bytes > PTRDIFF_MAX) return noting_failure(NULL);
    if (!storage_charge(storage, bytes + alignof(max_align_t))) return NULL;
    return noting_failure(region_allocate(&storage->region, count, size));
}

void *storage_copy(Storage *storage, const void *data, size_t count, size_t size) {
    void *copy = storage_allocate(storage, count, size);
    if (copy && count) memcpy(copy, data, count * size);
    return copy;
}

char *storage_string(Storage *storage, const char *string) {
    return storage_copy(storage, string, strlen(string) + 1, 1);
}

char *storage_format_list(Storage *storage, const char *format, va_list arguments) {
    va_list measured;
    va_copy(measured, arguments);
    int length = vsnprintf(NULL, 0, format, measured);
    va_end(measured);
    char *text = length < 0 ? noting_failure(NULL) : storage_allocate(storage, (size_t)length + 1, 1);
    if (text) (void)vsnprintf(text, (size_t)length + 1, format, arguments);
    return text;
}

char *storage_format(Storage *storage, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    char *text = storage_format_list(storage, format, arguments);
    va_end(arguments);
    return text;
}

bool storage_append(Storage *storage, void *items, int *count, const void *item, size_t size) {
    if (!storage_charge(storage, 4 * size)) return false; // the array, and the copies that it outgrew
    char *array;
    memcpy((void *)&array, items, sizeof array);
    array = noting_failure(*count < INT_MAX ? region_grow(&storage->region, array, (size_t)*count, size) : NULL);
    if (!array) return false;
    memcpy(items, (void *)&array, sizeof array);
    memcpy(array + (size_t)*count * size, item, size);
    ++*count;
    return true;
}

void *storage_allocate_elements(Storage *storage, size_t bytes) {
    if (bytes < SHARED_BYTES) {
        unsigned char *memory = storage_allocate(storage, bytes + MEMORY_ALIGNMENT, 1);
        return memory ? memory + -(uintptr_t)memory % MEMORY_ALIGNMENT : NULL;
    }
    if (!storage_charge(storage, bytes)) return NULL;
    SharedBlock *block = noting_failure(pages_allocate(sizeof *block + bytes));
    if (!block) return NULL;
    atomic_init(&block->references, 0);
    if (APPEND(storage, storage->blocks.items, storage->blocks.count, &block->pages)) return block->bytes;
    pages_free(&block->pages);
    return NULL;
}

const void *storage_share_elements(Storage *storage, const void *elements, size_t bytes) {
    if (bytes < SHARED_BYTES) {
        void *copy = storage_allocate_elements(storage, bytes);
        if (copy && bytes) memcpy(copy, elements, bytes);
        return copy;
    }
    SharedBlock *block = (SharedBlock *)((const unsigned char *)elements - offsetof(SharedBlock, bytes));
    if (!APPEND(storage, storage->blocks.items, storage->blocks.count, &block->pages)) return NULL;
    references_add(&block->references);
    return elements;
}
