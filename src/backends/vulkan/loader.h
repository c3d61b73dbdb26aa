// Vulkan's entry points. The loader is opened at run time, so the library starts on a machine without one.
#pragma once

#include <anylane/types.h>

#define VK_NO_PROTOTYPES
#include <vulkan/vulkan_core.h>

// clang-format off
#define EACH_INSTANCE_FUNCTION(DO)                                                                                   \
    DO(CreateDevice) DO(EnumerateDeviceExtensionProperties) DO(EnumeratePhysicalDevices) DO(GetDeviceProcAddr)       \
    DO(GetPhysicalDeviceCooperativeMatrixPropertiesKHR) DO(GetPhysicalDeviceFeatures2)                               \
    DO(GetPhysicalDeviceExternalBufferProperties) DO(GetPhysicalDeviceExternalSemaphoreProperties)                   \
    DO(GetPhysicalDeviceMemoryProperties) DO(GetPhysicalDeviceProperties) DO(GetPhysicalDeviceProperties2)           \
    DO(GetPhysicalDeviceQueueFamilyProperties)

#define EACH_DEVICE_FUNCTION(DO)                                                                                     \
    DO(AllocateCommandBuffers) DO(AllocateMemory) DO(BeginCommandBuffer) DO(BindBufferMemory) DO(CmdBindPipeline)    \
    DO(CmdCopyBuffer) DO(CmdDispatchBase) DO(CmdFillBuffer) DO(CmdPipelineBarrier) DO(CmdPushConstants)              \
    DO(CmdResetQueryPool) DO(CmdWriteTimestamp) DO(CreateBuffer) DO(CreateCommandPool) DO(CreateComputePipelines)    \
    DO(CreateFence) DO(CreatePipelineCache) DO(CreatePipelineLayout) DO(CreateQueryPool) DO(CreateSemaphore)         \
    DO(CreateShaderModule) DO(DestroyBuffer) DO(DestroyCommandPool) DO(DestroyDevice) DO(DestroyFence)               \
    DO(DestroyPipeline) DO(DestroyPipelineCache) DO(DestroyPipelineLayout) DO(DestroyQueryPool) DO(DestroySemaphore) \
    DO(DestroyShaderModule) DO(EndCommandBuffer) DO(FlushMappedMemoryRanges) DO(FreeMemory)                          \
    DO(GetBufferDeviceAddress) DO(GetBufferMemoryRequirements) DO(GetDeviceQueue) DO(GetFenceStatus)                 \
    DO(GetPipelineCacheData) DO(GetQueryPoolResults) DO(InvalidateMappedMemoryRanges) DO(MapMemory) DO(QueueSubmit)  \
    DO(QueueWaitIdle) DO(ResetCommandPool) DO(ResetFences) DO(WaitForFences)
// clang-format on

#define DECLARE_FUNCTION(name) PFN_vk##name name;

typedef struct Instance {
    VkInstance handle;
    PFN_vkGetInstanceProcAddr GetInstanceProcAddr;
    EACH_INSTANCE_FUNCTION(DECLARE_FUNCTION)
} Instance;

typedef struct DeviceFunctions {
    EACH_DEVICE_FUNCTION(DECLARE_FUNCTION)
} DeviceFunctions;

// The process has one instance, made at the first call and kept: drivers are slow to load and poor at unloading.
anl_status instance_get(const Instance **instance);
void instance_load(Instance *instance, VkInstance handle, PFN_vkGetInstanceProcAddr find);
void device_functions_load(const Instance *instance, VkDevice device, DeviceFunctions *functions);

// Turns a failure into a status, and a message that says what could not be done: "create a buffer".
anl_status vulkan_check(VkResult result, const char *action);
