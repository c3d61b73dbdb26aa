// How much of a device's memory is in use, and how much may be.
#include "plan/backend.h"

#include "base/error.h"
#include "base/memory.h"

#include <stdalign.h>

anl_status device_charge(Device *device, int64_t bytes) {
    int64_t used = device->memory_bytes;
    do {
        if (device->memory_budget && bytes > device->memory_budget - used)
            return FAIL(ANL_ERROR_OUT_OF_MEMORY,
                        "%lld bytes more would pass the memory budget of %lld, with %lld in use", (long long)bytes,
                        (long long)device->memory_budget, (long long)used);
    } while (!atomic_compare_exchange_weak(&device->memory_bytes, &used, used + bytes));
    int64_t peak = device->peak_memory_bytes;
    while (peak < used + bytes && !atomic_compare_exchange_weak(&device->peak_memory_bytes, &peak, used + bytes)) {
    }
    return ANL_OK;
}

void device_refund(Device *device, int64_t bytes) {
    device->memory_bytes -= bytes;
}

// It lies before the memory that it accounts for.
typedef struct Receipt {
    alignas(MEMORY_ALIGNMENT) Device *device;
    int64_t bytes;
} Receipt;

void *device_allocate(Device *device, int64_t bytes) {
    if (device_charge(device, bytes) != ANL_OK) return NULL;
    Receipt *receipt = memory_allocate_aligned(sizeof(Receipt) + (size_t)bytes);
    if (!receipt) {
        device_refund(device, bytes);
        (void)FAIL_OUT_OF_MEMORY();
        return NULL;
    }
    *receipt = (Receipt){device, bytes};
    return receipt + 1;
}

void device_free(void *memory) {
    if (!memory) return;
    Receipt *receipt = (Receipt *)memory - 1;
    device_refund(receipt->device, receipt->bytes);
    memory_free_aligned(receipt);
}
