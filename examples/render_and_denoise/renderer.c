// Plain Vulkan, which knows nothing of Anylane.
#include "renderer.h"

#include <stdio.h>
#include <stdlib.h>

static const uint32_t render_code[] = {
#include "render.inc"
};

static void require(VkResult result) {
    if (result >= 0) return;
    fprintf(stderr, "Vulkan error %d\n", result);
    exit(EXIT_FAILURE);
}

void renderer_open(Renderer *renderer) {
    VkApplicationInfo application = {VK_STRUCTURE_TYPE_APPLICATION_INFO, .apiVersion = VK_API_VERSION_1_2};
    VkInstanceCreateInfo info = {VK_STRUCTURE_TYPE_INSTANCE_CREATE_INFO, .pApplicationInfo = &application};
    require(vkCreateInstance(&info, NULL, &renderer->instance));
    uint32_t count = 1;
    require(vkEnumeratePhysicalDevices(renderer->instance, &count, &renderer->gpu));
    if (count == 0) require(VK_ERROR_INITIALIZATION_FAILED);

    VkQueueFamilyProperties families[16];
    count = sizeof families / sizeof *families;
    vkGetPhysicalDeviceQueueFamilyProperties(renderer->gpu, &count, families);
    renderer->family = 0;
    while (renderer->family + 1 < count && !(families[renderer->family].queueFlags & VK_QUEUE_COMPUTE_BIT))
        renderer->family++;
}

static void create_pipeline(Renderer *renderer) {
    VkPushConstantRange range = {VK_SHADER_STAGE_COMPUTE_BIT, 0, sizeof(Frame)};
    VkPipelineLayoutCreateInfo layout = {VK_STRUCTURE_TYPE_PIPELINE_LAYOUT_CREATE_INFO, .pushConstantRangeCount = 1,
                                         .pPushConstantRanges = &range};
    require(vkCreatePipelineLayout(renderer->device, &layout, NULL, &renderer->layout));
    VkShaderModuleCreateInfo code = {VK_STRUCTURE_TYPE_SHADER_MODULE_CREATE_INFO, .codeSize = sizeof render_code,
                                     .pCode = render_code};
    VkComputePipelineCreateInfo info = {VK_STRUCTURE_TYPE_COMPUTE_PIPELINE_CREATE_INFO,
                                        .stage = {VK_STRUCTURE_TYPE_PIPELINE_SHADER_STAGE_CREATE_INFO,
                                                  .stage = VK_SHADER_STAGE_COMPUTE_BIT, .pName = "main"},
                                        .layout = renderer->layout};
    require(vkCreateShaderModule(renderer->device, &code, NULL, &info.stage.module));
    require(vkCreateComputePipelines(renderer->device, VK_NULL_HANDLE, 1, &info, NULL, &renderer->pipeline));
    vkDestroyShaderModule(renderer->device, info.stage.module, NULL);
}

static void create_slot(const Renderer *renderer, Slot *slot) {
    VkCommandPoolCreateInfo pool = {VK_STRUCTURE_TYPE_COMMAND_POOL_CREATE_INFO, .queueFamilyIndex = renderer->family};
    require(vkCreateCommandPool(renderer->device, &pool, NULL, &slot->pool));
    VkCommandBufferAllocateInfo commands = {VK_STRUCTURE_TYPE_COMMAND_BUFFER_ALLOCATE_INFO, .commandPool = slot->pool,
                                            .commandBufferCount = 1};
    require(vkAllocateCommandBuffers(renderer->device, &commands, &slot->commands));
    VkFenceCreateInfo fence = {VK_STRUCTURE_TYPE_FENCE_CREATE_INFO};
    require(vkCreateFence(renderer->device, &fence, NULL, &slot->fence));
}

void renderer_start(Renderer *renderer, const VkDeviceCreateInfo *device_info) {
    require(vkCreateDevice(renderer->gpu, device_info, NULL, &renderer->device));
    vkGetDeviceQueue(renderer->device, renderer->family, 0, &renderer->queue);
    for (int i = 0; i < SLOT_COUNT; i++) create_slot(renderer, &renderer->slots[i]);
    create_pipeline(renderer);
}

void renderer_close(Renderer *renderer) {
    vkDestroyPipeline(renderer->device, renderer->pipeline, NULL);
    vkDestroyPipelineLayout(renderer->device, renderer->layout, NULL);
    for (int i = 0; i < SLOT_COUNT; i++) {
        vkDestroyFence(renderer->device, renderer->slots[i].fence, NULL);
        vkDestroyCommandPool(renderer->device, renderer->slots[i].pool, NULL);
    }
    vkDestroyDevice(renderer->device, NULL);
    vkDestroyInstance(renderer->instance, NULL);
}

Buffer buffer_create(const Renderer *renderer, VkDeviceSize size, VkBufferUsageFlags usage,
                     VkMemoryPropertyFlags properties) {
    Buffer buffer = {0};
    VkBufferCreateInfo info = {VK_STRUCTURE_TYPE_BUFFER_CREATE_INFO, .size = size, .usage = usage};
    require(vkCreateBuffer(renderer->device, &info, NULL, &buffer.handle));
    VkMemoryRequirements needs;
    VkPhysicalDeviceMemoryProperties offers;
    vkGetBufferMemoryRequirements(renderer->device, buffer.handle, &needs);
    vkGetPhysicalDeviceMemoryProperties(renderer->gpu, &offers);
    uint32_t type = 0;
    while (!(needs.memoryTypeBits >> type & 1) || (offers.memoryTypes[type].propertyFlags & properties) != properties)
        type++;
    VkMemoryAllocateFlagsInfo flags = {VK_STRUCTURE_TYPE_MEMORY_ALLOCATE_FLAGS_INFO,
                                       .flags = VK_MEMORY_ALLOCATE_DEVICE_ADDRESS_BIT};
    VkMemoryAllocateInfo allocation = {VK_STRUCTURE_TYPE_MEMORY_ALLOCATE_INFO, &flags, needs.size, type};
    require(vkAllocateMemory(renderer->device, &allocation, NULL, &buffer.memory));
    require(vkBindBufferMemory(renderer->device, buffer.handle, buffer.memory, 0));
    if (properties & VK_MEMORY_PROPERTY_HOST_VISIBLE_BIT)
        require(vkMapMemory(renderer->device, buffer.memory, 0, VK_WHOLE_SIZE, 0, &buffer.mapped));
    return buffer;
}

void buffer_destroy(const Renderer *renderer, const Buffer *buffer) {
    vkDestroyBuffer(renderer->device, buffer->handle, NULL);
    vkFreeMemory(renderer->device, buffer->memory, NULL);
}

void renderer_draw(const Renderer *renderer, const Slot *slot, Frame frame, const Buffer *target) {
    VkBufferDeviceAddressInfo address = {VK_STRUCTURE_TYPE_BUFFER_DEVICE_ADDRESS_INFO, .buffer = target->handle};
    frame.planes = vkGetBufferDeviceAddress(renderer->device, &address);
    VkCommandBufferBeginInfo begin = {VK_STRUCTURE_TYPE_COMMAND_BUFFER_BEGIN_INFO,
                                      .flags = VK_COMMAND_BUFFER_USAGE_ONE_TIME_SUBMIT_BIT};
    require(vkResetCommandPool(renderer->device, slot->pool, 0));
    require(vkBeginCommandBuffer(slot->commands, &begin));
    vkCmdBindPipeline(slot->commands, VK_PIPELINE_BIND_POINT_COMPUTE, renderer->pipeline);
    vkCmdPushConstants(slot->commands, renderer->layout, VK_SHADER_STAGE_COMPUTE_BIT, 0, sizeof frame, &frame);
    vkCmdDispatch(slot->commands, (frame.width + 15) / 16, (frame.height + 7) / 8, 1);
}

void renderer_read_back(const Slot *slot, const Buffer *from, const Buffer *to, VkDeviceSize size) {
    VkMemoryBarrier barrier = {VK_STRUCTURE_TYPE_MEMORY_BARRIER, NULL, VK_ACCESS_MEMORY_WRITE_BIT,
                               VK_ACCESS_MEMORY_READ_BIT};
    VkPipelineStageFlags all = VK_PIPELINE_STAGE_ALL_COMMANDS_BIT;
    vkCmdPipelineBarrier(slot->commands, all, all, 0, 1, &barrier, 0, NULL, 0, NULL);
    vkCmdCopyBuffer(slot->commands, from->handle, to->handle, 1, &(VkBufferCopy){.size = size});
    vkCmdPipelineBarrier(slot->commands, all, VK_PIPELINE_STAGE_HOST_BIT, 0, 1, &barrier, 0, NULL, 0, NULL);
}

void renderer_submit(const Renderer *renderer, const Slot *slot) {
    VkSubmitInfo info = {VK_STRUCTURE_TYPE_SUBMIT_INFO, .commandBufferCount = 1, .pCommandBuffers = &slot->commands};
    require(vkEndCommandBuffer(slot->commands));
    require(vkResetFences(renderer->device, 1, &slot->fence));
    require(vkQueueSubmit(renderer->queue, 1, &info, slot->fence));
}

void renderer_wait(const Renderer *renderer, const Slot *slot) {
    require(vkWaitForFences(renderer->device, 1, &slot->fence, VK_TRUE, UINT64_MAX));
}
