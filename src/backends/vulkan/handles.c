// One table of handle types. Only here do file descriptors and Windows' handles differ.
#include "backends/vulkan/handles.h"

#include "base/arithmetic.h"
#include "base/error.h"

#ifdef _WIN32
#define WIN32_LEAN_AND_MEAN
#include <windows.h>

#include <vulkan/vulkan_win32.h>
#else
#include <fcntl.h>
#include <unistd.h>
#endif

typedef enum Carrier { CARRIER_NONE, CARRIER_POINTER, CARRIER_DESCRIPTOR, CARRIER_WIN32 } Carrier;

typedef struct HandleRow {
    const char *name;
    Carrier carrier;
    struct {
        uint32_t type; // 0 where it carries no such thing
        Extension extension;
    } memory, semaphore;
} HandleRow;

#define MEMORY(type, extension) .memory = {VK_EXTERNAL_MEMORY_HANDLE_TYPE_##type, EXTENSION_MEMORY_##extension}
#define SEMAPHORE(type, extension) \
    .semaphore = {VK_EXTERNAL_SEMAPHORE_HANDLE_TYPE_##type, EXTENSION_SEMAPHORE_##extension}

static const HandleRow rows[] = {

    [ANL_HANDLE_FD] = {"an opaque fd", CARRIER_DESCRIPTOR, MEMORY(OPAQUE_FD_BIT, FD), SEMAPHORE(OPAQUE_FD_BIT, FD)},
    [ANL_HANDLE_DMA_BUF] = {"a dma-buf", CARRIER_DESCRIPTOR, MEMORY(DMA_BUF_BIT_EXT, DMA_BUF)},
    [ANL_HANDLE_SYNC_FD] = {"a sync file", CARRIER_DESCRIPTOR, SEMAPHORE(SYNC_FD_BIT, FD)},
    [ANL_HANDLE_HOST_POINTER] = {"a host pointer", CARRIER_POINTER, MEMORY(HOST_ALLOCATION_BIT_EXT, HOST)},
    [ANL_HANDLE_WIN32] = {"a Win32 handle", CARRIER_WIN32, MEMORY(OPAQUE_WIN32_BIT, WIN32),
                          SEMAPHORE(OPAQUE_WIN32_BIT, WIN32)},
    [ANL_HANDLE_D3D12_RESOURCE] = {"a Direct3D 12 resource", CARRIER_WIN32, MEMORY(D3D12_RESOURCE_BIT, WIN32)},
    [ANL_HANDLE_D3D12_FENCE] = {"a Direct3D 12 fence", CARRIER_WIN32, SEMAPHORE(D3D12_FENCE_BIT, WIN32)},
};

static const HandleRow *row_of(anl_handle_type type) {
    return &rows[(size_t)type < COUNT_OF(rows) ? type : 0];
}

// An extension's function, which exists once handle_require has passed.
#define FUNCTION(gpu, name) ((PFN_vk##name)(gpu)->adapter.instance->GetDeviceProcAddr((gpu)->device, "vk" #name))

#ifdef _WIN32

static const Carrier SYSTEM_CARRIER = CARRIER_WIN32;

void anl_handle_close(anl_handle *handle) {
    if (!handle) return;
    if (row_of(handle->type)->carrier == CARRIER_WIN32 && handle->pointer) CloseHandle(handle->pointer);
    *handle = (anl_handle){0};
}

static anl_status import_system_memory(Gpu *gpu, const anl_handle *handle, BackingRequest request, Backing *backing) {
    if (!handle->pointer) return FAIL(ANL_ERROR_ARGUMENT, "the handle is NULL");
    if (handle->type != ANL_HANDLE_WIN32) {
        VkMemoryWin32HandlePropertiesKHR allowed = {VK_STRUCTURE_TYPE_MEMORY_WIN32_HANDLE_PROPERTIES_KHR};
        TRY(vulkan_check(FUNCTION(gpu, GetMemoryWin32HandlePropertiesKHR)(gpu->device, request.handle_type,
                                                                          handle->pointer, &allowed),
                         "import memory"));
        request.memory_types = allowed.memoryTypeBits;
    }
    request.link = &(VkImportMemoryWin32HandleInfoKHR){VK_STRUCTURE_TYPE_IMPORT_MEMORY_WIN32_HANDLE_INFO_KHR, NULL,
                                                       request.handle_type, handle->pointer};
    return backing_create(gpu, &request, backing);
}

anl_status handle_import_semaphore(Gpu *gpu, const anl_handle *handle, VkSemaphore semaphore) {
    if (!handle->pointer) return FAIL(ANL_ERROR_ARGUMENT, "the handle is NULL");
    VkImportSemaphoreWin32HandleInfoKHR info = {
        VK_STRUCTURE_TYPE_IMPORT_SEMAPHORE_WIN32_HANDLE_INFO_KHR, .semaphore = semaphore,
        .handleType = row_of(handle->type)->semaphore.type, .handle = handle->pointer};
    return vulkan_check(FUNCTION(gpu, ImportSemaphoreWin32HandleKHR)(gpu->device, &info), "import a semaphore");
}

anl_status handle_export_memory(Gpu *gpu, VkDeviceMemory memory, anl_handle_type type, anl_handle *handle) {
    VkMemoryGetWin32HandleInfoKHR info = {VK_STRUCTURE_TYPE_MEMORY_GET_WIN32_HANDLE_INFO_KHR, NULL, memory,
                                          row_of(type)->memory.type};
    HANDLE exported;
    TRY(vulkan_check(FUNCTION(gpu, GetMemoryWin32HandleKHR)(gpu->device, &info, &exported), "export memory"));
    *handle = (anl_handle){type, .pointer = exported};
    return ANL_OK;
}

anl_status handle_export_semaphore(Gpu *gpu, VkSemaphore semaphore, anl_handle_type type, anl_handle *handle) {
    VkSemaphoreGetWin32HandleInfoKHR info = {VK_STRUCTURE_TYPE_SEMAPHORE_GET_WIN32_HANDLE_INFO_KHR, NULL, semaphore,
                                             row_of(type)->semaphore.type};
    HANDLE exported;
    TRY(vulkan_check(FUNCTION(gpu, GetSemaphoreWin32HandleKHR)(gpu->device, &info, &exported), "export a semaphore"));
    *handle = (anl_handle){type, .pointer = exported};
    return ANL_OK;
}

#else

static const Carrier SYSTEM_CARRIER = CARRIER_DESCRIPTOR;

void anl_handle_close(anl_handle *handle) {
    if (!handle) return;
    if (row_of(handle->type)->carrier == CARRIER_DESCRIPTOR && handle->fd >= 0) close(handle->fd);
    *handle = (anl_handle){0};
}

// An import that succeeds takes the descriptor, so the driver gets a copy. A sync file of -1 is one that has signalled.
static anl_status duplicate(const anl_handle *handle, anl_handle *copy) {
    *copy = *handle;
    if (handle->type == ANL_HANDLE_SYNC_FD && handle->fd == -1) return ANL_OK;
    copy->fd = fcntl(handle->fd, F_DUPFD_CLOEXEC, 0);
    return copy->fd >= 0 ? ANL_OK : FAIL(ANL_ERROR_ARGUMENT, "descriptor %d is not open, or too many are", handle->fd);
}

static anl_status import_descriptor(Gpu *gpu, const anl_handle *handle, BackingRequest request, Backing *backing) {
    if (handle->type != ANL_HANDLE_FD) {
        VkMemoryFdPropertiesKHR allowed = {VK_STRUCTURE_TYPE_MEMORY_FD_PROPERTIES_KHR};
        TRY(vulkan_check(
            FUNCTION(gpu, GetMemoryFdPropertiesKHR)(gpu->device, request.handle_type, handle->fd, &allowed),
            "import memory"));
        request.memory_types = allowed.memoryTypeBits;
    }
    request.link =
        &(VkImportMemoryFdInfoKHR){VK_STRUCTURE_TYPE_IMPORT_MEMORY_FD_INFO_KHR, NULL, request.handle_type, handle->fd};
    return backing_create(gpu, &request, backing);
}

static anl_status import_system_memory(Gpu *gpu, const anl_handle *handle, BackingRequest request, Backing *backing) {
    anl_handle copy;
    TRY(duplicate(handle, &copy));
    anl_status status = import_descriptor(gpu, &copy, request, backing);
    if (!backing->memory) anl_handle_close(&copy);
    return status;
}

anl_status handle_import_semaphore(Gpu *gpu, const anl_handle *handle, VkSemaphore semaphore) {
    anl_handle copy;
    TRY(duplicate(handle, &copy));
    VkImportSemaphoreFdInfoKHR info = {VK_STRUCTURE_TYPE_IMPORT_SEMAPHORE_FD_INFO_KHR, .semaphore = semaphore,
                                       .flags = copy.type == ANL_HANDLE_SYNC_FD ? VK_SEMAPHORE_IMPORT_TEMPORARY_BIT : 0,
                                       .handleType = row_of(copy.type)->semaphore.type, .fd = copy.fd};
    VkResult result = FUNCTION(gpu, ImportSemaphoreFdKHR)(gpu->device, &info);
    if (result != VK_SUCCESS) anl_handle_close(&copy);
    return vulkan_check(result, "import a semaphore");
}

anl_status handle_export_memory(Gpu *gpu, VkDeviceMemory memory, anl_handle_type type, anl_handle *handle) {
    VkMemoryGetFdInfoKHR info = {VK_STRUCTURE_TYPE_MEMORY_GET_FD_INFO_KHR, NULL, memory, row_of(type)->memory.type};
    int exported;
    TRY(vulkan_check(FUNCTION(gpu, GetMemoryFdKHR)(gpu->device, &info, &exported), "export memory"));
    *handle = (anl_handle){type, exported};
    return ANL_OK;
}

anl_status handle_export_semaphore(Gpu *gpu, VkSemaphore semaphore, anl_handle_type type, anl_handle *handle) {
    VkSemaphoreGetFdInfoKHR info = {VK_STRUCTURE_TYPE_SEMAPHORE_GET_FD_INFO_KHR, NULL, semaphore,
                                    row_of(type)->semaphore.type};
    int exported;
    TRY(vulkan_check(FUNCTION(gpu, GetSemaphoreFdKHR)(gpu->device, &info, &exported), "export a semaphore"));
    *handle = (anl_handle){type, exported};
    return ANL_OK;
}

#endif

anl_status handle_import_memory(Gpu *gpu, const anl_handle *handle, BackingRequest request, Backing *backing) {
    if (handle->type != ANL_HANDLE_HOST_POINTER) return import_system_memory(gpu, handle, request, backing);
    uint64_t page = gpu->adapter.host_import.minImportedHostPointerAlignment;
    if (!handle->pointer || (uintptr_t)handle->pointer % page != 0 || request.imported_bytes % page != 0)
        return FAIL(ANL_ERROR_ARGUMENT, "a host pointer and its size must be multiples of %llu, and not 0",
                    (unsigned long long)page);
    VkMemoryHostPointerPropertiesEXT allowed = {VK_STRUCTURE_TYPE_MEMORY_HOST_POINTER_PROPERTIES_EXT};
    TRY(vulkan_check(
        FUNCTION(gpu, GetMemoryHostPointerPropertiesEXT)(gpu->device, request.handle_type, handle->pointer, &allowed),
        "import memory"));
    request.kind = HEAP_HOST;
    request.memory_types = allowed.memoryTypeBits;
    request.link = &(VkImportMemoryHostPointerInfoEXT){VK_STRUCTURE_TYPE_IMPORT_MEMORY_HOST_POINTER_INFO_EXT, NULL,
                                                       request.handle_type, handle->pointer};
    return backing_create(gpu, &request, backing);
}

static bool is_usable(const Gpu *gpu, const HandleRow *row, Extension extension) {
    return (row->carrier == CARRIER_POINTER || row->carrier == SYSTEM_CARRIER) && extension != EXTENSION_NONE &&
           gpu->adapter.usable.extensions[extension];
}

static HandleSupport memory_support(const Gpu *gpu, const HandleRow *row) {
    HandleSupport support = {row->memory.type};
    if (!is_usable(gpu, row, row->memory.extension)) return support;
    VkPhysicalDeviceExternalBufferInfo info = {VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_EXTERNAL_BUFFER_INFO,
                                               .usage = ANL_VULKAN_BUFFER_USAGE, .handleType = row->memory.type};
    VkExternalBufferProperties found = {VK_STRUCTURE_TYPE_EXTERNAL_BUFFER_PROPERTIES};
    gpu->adapter.instance->GetPhysicalDeviceExternalBufferProperties(gpu->adapter.handle, &info, &found);
    VkExternalMemoryFeatureFlags features = found.externalMemoryProperties.externalMemoryFeatures;
    bool is_resource = row == &rows[ANL_HANDLE_D3D12_RESOURCE];
    if (features & VK_EXTERNAL_MEMORY_FEATURE_IMPORTABLE_BIT) support.sharing |= ANL_IMPORTS_MEMORY;
    if (features & VK_EXTERNAL_MEMORY_FEATURE_EXPORTABLE_BIT && row->carrier != CARRIER_POINTER && !is_resource)
        support.sharing |= ANL_EXPORTS_MEMORY;
    support.needs_dedicated = is_resource || features & VK_EXTERNAL_MEMORY_FEATURE_DEDICATED_ONLY_BIT;
    return support;
}

static HandleSupport semaphore_support(const Gpu *gpu, const HandleRow *row, anl_semaphore_kind kind) {
    HandleSupport support = {row->semaphore.type};
    bool is_timeline = kind == ANL_SEMAPHORE_TIMELINE;
    if (!is_usable(gpu, row, row->semaphore.extension) ||
        row == &rows[is_timeline ? ANL_HANDLE_SYNC_FD : ANL_HANDLE_D3D12_FENCE])
        return support;
    VkSemaphoreTypeCreateInfo timeline = {VK_STRUCTURE_TYPE_SEMAPHORE_TYPE_CREATE_INFO, NULL,
                                          VK_SEMAPHORE_TYPE_TIMELINE};
    VkPhysicalDeviceExternalSemaphoreInfo info = {VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_EXTERNAL_SEMAPHORE_INFO,
                                                  is_timeline ? &timeline : NULL, row->semaphore.type};
    VkExternalSemaphoreProperties found = {VK_STRUCTURE_TYPE_EXTERNAL_SEMAPHORE_PROPERTIES};
    gpu->adapter.instance->GetPhysicalDeviceExternalSemaphoreProperties(gpu->adapter.handle, &info, &found);
    VkExternalSemaphoreFeatureFlags features = found.externalSemaphoreFeatures;
    if (features & VK_EXTERNAL_SEMAPHORE_FEATURE_IMPORTABLE_BIT) support.sharing |= ANL_IMPORTS_SEMAPHORES;
    if (features & VK_EXTERNAL_SEMAPHORE_FEATURE_EXPORTABLE_BIT) support.sharing |= ANL_EXPORTS_SEMAPHORES;
    return support;
}

unsigned gpu_sharing(Device *device, anl_handle_type type) {
    const Gpu *gpu = (Gpu *)device;
    const HandleRow *row = row_of(type);
    return memory_support(gpu, row).sharing | semaphore_support(gpu, row, ANL_SEMAPHORE_BINARY).sharing |
           semaphore_support(gpu, row, ANL_SEMAPHORE_TIMELINE).sharing;
}

anl_status handle_require(Gpu *gpu, anl_handle_type type, anl_sharing use, anl_semaphore_kind kind,
                          HandleSupport *support) {
    const HandleRow *row = row_of(type);
    if (row->carrier == CARRIER_NONE) return FAIL(ANL_ERROR_ARGUMENT, "%d is not a type of handle", (int)type);
    bool is_memory = use & (ANL_IMPORTS_MEMORY | ANL_EXPORTS_MEMORY);
    *support = is_memory ? memory_support(gpu, row) : semaphore_support(gpu, row, kind);
    if (support->sharing & use) return ANL_OK;
    const char *thing = kind == ANL_SEMAPHORE_TIMELINE ? "a timeline semaphore" : "a binary semaphore";
    return FAIL(ANL_ERROR_UNSUPPORTED, "%s cannot %s %s as %s", gpu->adapter.info.name,
                use & (ANL_IMPORTS_MEMORY | ANL_IMPORTS_SEMAPHORES) ? "import" : "export", is_memory ? "memory" : thing,
                row->name);
}
