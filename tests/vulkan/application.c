// A program with a Vulkan device of its own.
#include "vulkan/application.h"

#include "runtime/context.h"

#define SUCCEEDS(call) assert_int_equal(call, VK_SUCCESS)

static const Adapter *fixture_adapter(void) {
    return &((Gpu *)context->device)->adapter;
}

void application_describe(Application *application) {
    static const float priority = 1;
    static const VkDeviceQueueCreateInfo queue = {VK_STRUCTURE_TYPE_DEVICE_QUEUE_CREATE_INFO, .queueCount = 1,
                                                  .pQueuePriorities = &priority};
    const Instance *instance = fixture_adapter()->instance;
    *application = (Application){
        {instance->GetInstanceProcAddr, instance->handle, fixture_adapter()->handle,
         .create_info = &application->create_info},
        {VK_STRUCTURE_TYPE_DEVICE_CREATE_INFO, .queueCreateInfoCount = 1, .pQueueCreateInfos = &queue},
    };
}

static void create_buffer(Application *application) {
    const DeviceFunctions *vk = &application->vk;
    VkDevice device = application->vulkan.device;
    uint32_t count = application->create_info.queueCreateInfoCount;
    uint32_t families[] = {0, application->create_info.pQueueCreateInfos[count - 1].queueFamilyIndex};
    VkBufferCreateInfo info = {VK_STRUCTURE_TYPE_BUFFER_CREATE_INFO,
                               .size = APPLICATION_BYTES,
                               .usage = ANL_VULKAN_BUFFER_USAGE,
                               .sharingMode = count > 1 ? VK_SHARING_MODE_CONCURRENT : VK_SHARING_MODE_EXCLUSIVE,
                               .queueFamilyIndexCount = count,
                               .pQueueFamilyIndices = families};
    SUCCEEDS(vk->CreateBuffer(device, &info, NULL, &application->buffer));
    VkMemoryRequirements needs;
    vk->GetBufferMemoryRequirements(device, application->buffer, &needs);
    uint32_t type = 0;
    while (!(needs.memoryTypeBits >> type & 1) ||
           !(fixture_adapter()->memory.memoryTypes[type].propertyFlags & VK_MEMORY_PROPERTY_HOST_COHERENT_BIT))
        type++;
    VkMemoryAllocateFlagsInfo flags = {VK_STRUCTURE_TYPE_MEMORY_ALLOCATE_FLAGS_INFO,
                                       .flags = VK_MEMORY_ALLOCATE_DEVICE_ADDRESS_BIT};
    VkMemoryAllocateInfo allocation = {VK_STRUCTURE_TYPE_MEMORY_ALLOCATE_INFO, &flags, needs.size, type};
    SUCCEEDS(vk->AllocateMemory(device, &allocation, NULL, &application->memory));
    SUCCEEDS(vk->BindBufferMemory(device, application->buffer, application->memory, 0));
    SUCCEEDS(vk->MapMemory(device, application->memory, 0, VK_WHOLE_SIZE, 0, (void **)&application->bytes));
}

void application_start(Application *application) {
    const Instance *instance = fixture_adapter()->instance;
    VkDevice *device = &application->vulkan.device;
    SUCCEEDS(instance->CreateDevice(application->vulkan.physical_device, &application->create_info, NULL, device));
    device_functions_load(instance, *device, &application->vk);
    application->vk.GetDeviceQueue(*device, 0, 0, &application->queue);
    VkCommandPoolCreateInfo pool = {VK_STRUCTURE_TYPE_COMMAND_POOL_CREATE_INFO};
    SUCCEEDS(application->vk.CreateCommandPool(*device, &pool, NULL, &application->pool));
    create_buffer(application);
}

void application_stop(Application *application) {
    VkDevice device = application->vulkan.device;
    application->vk.DestroyCommandPool(device, application->pool, NULL);
    application->vk.DestroyBuffer(device, application->buffer, NULL);
    application->vk.FreeMemory(device, application->memory, NULL);
    application->vk.DestroyDevice(device, NULL); // the validation layers now name anything that was left on it
    anl_vulkan_storage_destroy(application->storage);
}

VkCommandBuffer application_begin(Application *application) {
    VkCommandBufferAllocateInfo info = {VK_STRUCTURE_TYPE_COMMAND_BUFFER_ALLOCATE_INFO,
                                        .commandPool = application->pool, .commandBufferCount = 1};
    VkCommandBuffer commands;
    SUCCEEDS(application->vk.AllocateCommandBuffers(application->vulkan.device, &info, &commands));
    SUCCEEDS(application->vk.BeginCommandBuffer(
        commands, &(VkCommandBufferBeginInfo){VK_STRUCTURE_TYPE_COMMAND_BUFFER_BEGIN_INFO}));
    return commands;
}

void application_end(Application *application, VkCommandBuffer commands) {
    VkMemoryBarrier barrier = {VK_STRUCTURE_TYPE_MEMORY_BARRIER, NULL, VK_ACCESS_TRANSFER_WRITE_BIT,
                               VK_ACCESS_HOST_READ_BIT};
    application->vk.CmdPipelineBarrier(commands, VK_PIPELINE_STAGE_TRANSFER_BIT, VK_PIPELINE_STAGE_HOST_BIT, 0, 1,
                                       &barrier, 0, NULL, 0, NULL);
    SUCCEEDS(application->vk.EndCommandBuffer(commands));
}

void application_execute(Application *application, VkCommandBuffer commands) {
    VkSubmitInfo info = {VK_STRUCTURE_TYPE_SUBMIT_INFO, .commandBufferCount = 1, .pCommandBuffers = &commands};
    SUCCEEDS(application->vk.QueueSubmit(application->queue, 1, &info, VK_NULL_HANDLE));
    SUCCEEDS(application->vk.QueueWaitIdle(application->queue));
}
