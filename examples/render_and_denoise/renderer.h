// The application: an ordinary Vulkan program with a device, one compute pipeline, and two frames in flight.
#pragma once

#include <vulkan/vulkan_core.h>

typedef struct Buffer {
    VkBuffer handle;
    VkDeviceMemory memory;
    void *mapped; // for one that the host reads
} Buffer;

// What render.comp is pushed.
typedef struct Frame {
    VkDeviceAddress planes;
    uint32_t width, height, channels, seed;
} Frame;

enum { SLOT_COUNT = 2 };

// What one frame in flight needs.
typedef struct Slot {
    VkCommandPool pool;
    VkCommandBuffer commands;
    VkFence fence;
} Slot;

typedef struct Renderer {
    VkInstance instance;
    VkPhysicalDevice gpu;
    uint32_t family;
    VkDevice device;
    VkQueue queue;
    Slot slots[SLOT_COUNT];
    VkPipelineLayout layout;
    VkPipeline pipeline;
} Renderer;

// The first makes the instance, and chooses the GPU and the queue family. The second makes the rest.
void renderer_open(Renderer *renderer);
void renderer_start(Renderer *renderer, const VkDeviceCreateInfo *device_info);
void renderer_close(Renderer *renderer);

Buffer buffer_create(const Renderer *renderer, VkDeviceSize size, VkBufferUsageFlags usage,
                     VkMemoryPropertyFlags properties);
void buffer_destroy(const Renderer *renderer, const Buffer *buffer);

// Begins the slot's command buffer with the drawing of a frame into the buffer.
void renderer_draw(const Renderer *renderer, const Slot *slot, Frame frame, const Buffer *target);
// Records a copy that the host will see.
void renderer_read_back(const Slot *slot, const Buffer *from, const Buffer *to, VkDeviceSize size);
void renderer_submit(const Renderer *renderer, const Slot *slot);
void renderer_wait(const Renderer *renderer, const Slot *slot);
