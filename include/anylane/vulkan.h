/* Anylane on the application's own Vulkan device: its queue, its buffers and its command buffers.
 *
 *     anl_vulkan_enable_features(&vulkan, &create_info, &storage);      before vkCreateDevice
 *     anl_vulkan_context_create(&vulkan, NULL, &context);               after it
 *     anl_vulkan_wrap_buffer(context, ANL_FLOAT32, &shape, &range, &tensor);
 *     anl_vulkan_record(session, commands, &run);                       each frame, between the application's commands
 *
 * The instance must have been created for Vulkan 1.2 or later. It and the device outlive all that is made on them. */
#ifndef ANYLANE_VULKAN_H
#define ANYLANE_VULKAN_H

#include <anylane/sharing.h>

#include <vulkan/vulkan_core.h>

#ifdef __cplusplus
extern "C" {
#endif

/* ---- The device ---- */

typedef struct anl_vulkan_device {
    PFN_vkGetInstanceProcAddr get_instance_proc_addr;
    VkInstance instance;
    VkPhysicalDevice physical_device;

    /* anl_vulkan_enable_features reads only the fields above. */
    VkDevice device;
    /* What the device was created with, read during the call. Anylane uses only what it enables. */
    const VkDeviceCreateInfo *create_info;

    /* For uploading weights, mapping tensors, and runs that Anylane submits itself. By default it is the last queue of
     * a family in `create_info` that only computes, so that graphics is not held up; else of one that computes. */
    VkQueue queue;
    uint32_t queue_family; /* of `queue`, if that is given */

    /* Vulkan lets one thread at a time use a queue. If another of the application's may use this one (or call
     * vkDeviceWaitIdle) during a call to Anylane, give these two, which are called around each vkQueueSubmit. */
    void (*lock_queue)(void *user, VkQueue queue);
    void (*unlock_queue)(void *user, VkQueue queue);
    void *user;
} anl_vulkan_device;

/* Holds what anl_vulkan_enable_features adds. */
typedef struct anl_vulkan_storage anl_vulkan_storage;

/* Adds to `create_info` each feature and extension that Anylane gains from on this GPU, and a queue that only computes
 * if it has none and the GPU does. All that it already asks for stays. A feature whose struct is already in the pNext
 * chain is switched on there, so those structs must be writable.
 *
 * The call is optional: bufferDeviceAddress alone is required, and without the rest Anylane is several times slower.
 * `create_info` then points into `*storage`; destroy that once the context has been created. */
ANL_API anl_status anl_vulkan_enable_features(const anl_vulkan_device *device, VkDeviceCreateInfo *create_info,
                                              anl_vulkan_storage **storage);
ANL_API void anl_vulkan_storage_destroy(anl_vulkan_storage *storage);

/* The options' `device`, `uuid` and `luid` are not read. */
ANL_API anl_status anl_vulkan_context_create(const anl_vulkan_device *device, const anl_context_options *options,
                                             anl_context **context);

/* ---- Buffers and semaphores ---- */

/* What a wrapped buffer is created with. Its memory is allocated with VK_MEMORY_ALLOCATE_DEVICE_ADDRESS_BIT. */
#define ANL_VULKAN_BUFFER_USAGE                                                       \
    (VK_BUFFER_USAGE_STORAGE_BUFFER_BIT | VK_BUFFER_USAGE_SHADER_DEVICE_ADDRESS_BIT | \
     VK_BUFFER_USAGE_TRANSFER_SRC_BIT | VK_BUFFER_USAGE_TRANSFER_DST_BIT)

/* A tensor over a range of the application's buffer, which must outlive it. The range starts at an address that is a
 * multiple of 16, and holds the tensor's bytes rounded up to 4. Anylane transfers no ownership: a buffer that queues of
 * two families use (mapping it uses the context's queue) must be VK_SHARING_MODE_CONCURRENT. */
ANL_API anl_status anl_vulkan_wrap_buffer(anl_context *context, anl_dtype dtype, const anl_shape *shape,
                                          const VkDescriptorBufferInfo *range, anl_tensor **tensor);

/* Where a tensor lies, for as long as it lives. Anylane's own buffers have ANL_VULKAN_BUFFER_USAGE, serve every queue
 * family of the device, and hold other things outside the range. That of an imported or exported tensor is owned by
 * VK_QUEUE_FAMILY_EXTERNAL between Anylane's uses. */
ANL_API anl_status anl_vulkan_tensor_buffer(const anl_tensor *tensor, VkDescriptorBufferInfo *range);

/* The application's semaphore, for anl_session_enqueue. It must outlive the result. */
ANL_API anl_status anl_vulkan_wrap_semaphore(anl_context *context, anl_semaphore_kind kind, VkSemaphore handle,
                                             anl_semaphore **semaphore);

/* ---- Recording ---- */

/* Records a run (see sharing.h) into a command buffer of a family that computes, outside any render pass. It may be
 * submitted any number of times until the run is destroyed, or never. Nothing is recorded on failure.
 *
 * Barriers are included: the run sees what earlier commands wrote, and later commands and the host see its outputs.
 * The bound compute pipeline and the push constants are disturbed. New shapes are compiled first, which takes a while
 * and uses the context's queue; anl_session_prepare does that ahead of time. */
ANL_API anl_status anl_vulkan_record(anl_session *session, VkCommandBuffer commands, anl_run **run);

/* Two uint32_t that the run writes, for later commands that would rather show the last frame than a wrong one.
 * The first is not zero if FP16 overflowed, and the second if an index was out of range. */
ANL_API VkDescriptorBufferInfo anl_vulkan_run_faults(const anl_run *run);

#ifdef __cplusplus
}
#endif
#endif
