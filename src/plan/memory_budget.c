// How much of a device's memory is in use, and how much may be.
#include "plan/backend.h"

#include "base/error.h"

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
