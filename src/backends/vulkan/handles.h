// The types of handle that memory and semaphores are shared by, and the calls that differ between them.
#pragma once

#include "backends/vulkan/gpu.h"

// How one device treats one type of handle, for memory or for one kind of semaphore.
typedef struct HandleSupport {
    uint32_t vulkan_type; // a VkExternalMemoryHandleTypeFlagBits or a VkExternalSemaphoreHandleTypeFlagBits
    unsigned sharing;     // anl_sharing bits
    bool needs_dedicated;
} HandleSupport;

// Fails, naming the type, unless the device does that one thing with it. `kind` matters only to semaphores.
anl_status handle_require(Gpu *gpu, anl_handle_type type, anl_sharing use, anl_semaphore_kind kind,
                          HandleSupport *support);

// The request's `link` is filled in here. As with backing_create, the caller destroys the result even after a failure.
anl_status handle_import_memory(Gpu *gpu, const anl_handle *handle, BackingRequest request, Backing *backing);
anl_status handle_import_semaphore(Gpu *gpu, const anl_handle *handle, VkSemaphore semaphore);

anl_status handle_export_memory(Gpu *gpu, VkDeviceMemory memory, anl_handle_type type, anl_handle *handle);
anl_status handle_export_semaphore(Gpu *gpu, VkSemaphore semaphore, anl_handle_type type, anl_handle *handle);
