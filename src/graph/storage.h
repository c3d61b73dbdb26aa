// The memory behind a graph: freed as a whole by its last owner, held to a budget, and able to share large tensors.
#pragma once

#include "base/error.h"
#include "base/memory.h"
#include "base/pages.h"
#include "base/thread.h"

// Tensors of this many bytes or more are shared between storages, and smaller ones are copied.
enum { SHARED_BYTES = 4096 };

typedef struct Storage {
    References references;
    Region region;
    PagesList blocks; // the tensors that can be shared
    size_t budget;    // bytes that may still be taken
    bool over_budget;
} Storage;

// Why a call here gave NULL or false. That call has set the message.
static inline anl_status storage_failure(const Storage *storage) {
    return storage->over_budget ? ANL_ERROR_MODEL : ANL_ERROR_OUT_OF_MEMORY;
}

// With no limit on its budget.
Storage *storage_create(void);
Storage *storage_retain(Storage *storage);
void storage_release(Storage *storage);

// Takes from the budget without allocating.
bool storage_charge(Storage *storage, size_t bytes);

// Zeroed.
void *storage_allocate(Storage *storage, size_t count, size_t size);
void *storage_copy(Storage *storage, const void *data, size_t count, size_t size);
char *storage_string(Storage *storage, const char *string);
char *storage_format(Storage *storage, const char *format, ...) PRINTF_LIKE(2);
char *storage_format_list(Storage *storage, const char *format, va_list arguments)
    __attribute__((format(printf, 2, 0)));

// `items` is the address of an array that has only ever grown through here.
bool storage_append(Storage *storage, void *items, int *count, const void *item, size_t size);
#define APPEND(storage, items, count, item)                                                            \
    storage_append(storage, (void *)&(items), &(count), (const void *)(__typeof__ (*(items))[]){item}, \
                   sizeof(__typeof__(*(items))))

// For tensors: not zeroed, and aligned to MEMORY_ALIGNMENT.
void *storage_allocate_elements(Storage *storage, size_t bytes);
// Makes elements last as long as this storage. From SHARED_BYTES on, they must come from the call above.
const void *storage_share_elements(Storage *storage, const void *elements, size_t bytes);
