// Vulkan's entry points, and its results as statuses.
#include "backends/vulkan/loader.h"

#include "base/error.h"
#include "base/system.h"
#include "base/thread.h"

#if defined(_WIN32)
#define LOADER_NAME "vulkan-1.dll"
#elif defined(__APPLE__)
#define LOADER_NAME "libvulkan.1.dylib"
#else
#define LOADER_NAME "libvulkan.so.1"
#endif

static Instance shared_instance;
static const char *instance_failure;

static VkResult create_instance(PFN_vkGetInstanceProcAddr find, VkInstance *instance) {
    PFN_vkCreateInstance create = (PFN_vkCreateInstance)find(NULL, "vkCreateInstance");
    VkApplicationInfo application = {VK_STRUCTURE_TYPE_APPLICATION_INFO, .pEngineName = "Anylane",
                                     .apiVersion = VK_API_VERSION_1_2};
    // The loader hides drivers such as MoltenVK unless they are asked for.
    const char *portability = VK_KHR_PORTABILITY_ENUMERATION_EXTENSION_NAME;
    VkInstanceCreateInfo info = {
        VK_STRUCTURE_TYPE_INSTANCE_CREATE_INFO, .flags = VK_INSTANCE_CREATE_ENUMERATE_PORTABILITY_BIT_KHR,
        .pApplicationInfo = &application, .enabledExtensionCount = 1, .ppEnabledExtensionNames = &portability};
    VkResult result = create(&info, NULL, instance);
    if (result != VK_ERROR_EXTENSION_NOT_PRESENT) return result;
    info.flags = info.enabledExtensionCount = 0;
    return create(&info, NULL, instance);
}

void instance_load(Instance *instance, VkInstance handle, PFN_vkGetInstanceProcAddr find) {
    instance->handle = handle;
    instance->GetInstanceProcAddr = find;
#define LOAD_FUNCTION(name) instance->name = (PFN_vk##name)find(handle, "vk" #name);
    EACH_INSTANCE_FUNCTION(LOAD_FUNCTION)
#undef LOAD_FUNCTION
}

// A driver's threads and locks are gone in the child, where a call to it may never return.
static void forbid_after_fork(void) {
    if (instance_failure) return;
    instance_failure = "Vulkan does not survive a fork; start processes by spawning, or fork before using Vulkan";
}

static void open_instance(void) {
    thread_call_after_fork(forbid_after_fork);
    void *library = shared_library_open(LOADER_NAME);
    PFN_vkGetInstanceProcAddr find = (PFN_vkGetInstanceProcAddr)shared_library_find(library, "vkGetInstanceProcAddr");
    if (!find) {
        instance_failure = "the Vulkan loader (" LOADER_NAME ") is not installed";
        return;
    }
    VkResult result = create_instance(find, &shared_instance.handle);
    if (result != VK_SUCCESS) {
        instance_failure =
            result == VK_ERROR_INCOMPATIBLE_DRIVER ? "no Vulkan driver is installed" : "Vulkan failed to start";
        return;
    }
    instance_load(&shared_instance, shared_instance.handle, find);
}

anl_status instance_get(const Instance **instance) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, open_instance);
    *instance = &shared_instance;
    return instance_failure ? FAIL(ANL_ERROR_NO_DEVICE, "%s", instance_failure) : ANL_OK;
}

void device_functions_load(const Instance *instance, VkDevice device, DeviceFunctions *functions) {
#define LOAD_FUNCTION(name) functions->name = (PFN_vk##name)instance->GetDeviceProcAddr(device, "vk" #name);
    EACH_DEVICE_FUNCTION(LOAD_FUNCTION)
#undef LOAD_FUNCTION
}

anl_status vulkan_check(VkResult result, const char *action) {
    switch (result) {
    case VK_SUCCESS: return ANL_OK;
    case VK_ERROR_MEMORY_MAP_FAILED:
    case VK_ERROR_OUT_OF_HOST_MEMORY: return FAIL(ANL_ERROR_OUT_OF_MEMORY, "cannot %s: out of memory", action);
    case VK_ERROR_OUT_OF_DEVICE_MEMORY:
    case VK_ERROR_TOO_MANY_OBJECTS: return FAIL(ANL_ERROR_OUT_OF_MEMORY, "cannot %s: the GPU is out of memory", action);
    case VK_ERROR_DEVICE_LOST: return FAIL(ANL_ERROR_DEVICE, "cannot %s: the GPU was lost; make a new context", action);
    case VK_TIMEOUT: return FAIL(ANL_ERROR_DEVICE, "cannot %s: the GPU stopped answering; make a new context", action);
    case VK_ERROR_INVALID_EXTERNAL_HANDLE:
        return FAIL(ANL_ERROR_ARGUMENT, "cannot %s: the handle is not as described, or is another GPU's", action);
    default: return FAIL(ANL_ERROR_DEVICE, "cannot %s: Vulkan error %d", action, result);
    }
}
