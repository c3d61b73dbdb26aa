/* RadeonML beside the application's Direct3D 12, on Windows. A run or a map first waits for what is in the queue. */
#ifndef ANYLANE_RML_RADEONML_D3D12_H
#define ANYLANE_RML_RADEONML_D3D12_H

#include <rml/RadeonML.h>

#ifdef __cplusplus
extern "C" {
#endif

/* `command_queue` is an ID3D12CommandQueue. Every tensor of this context has a Direct3D resource. */
RML_API_ENTRY rml_status rmlCreateContextFromD3DQueue(void *command_queue, rml_context *context);
/* `resource` is an ID3D12Resource: a committed buffer with D3D12_HEAP_FLAG_SHARED, in D3D12_RESOURCE_STATE_COMMON. */
RML_API_ENTRY rml_status rmlCreateTensorFromD3DResource(rml_context context, void *resource,
                                                        const rml_tensor_info *info, rml_tensor *tensor);
/* The ID3D12Resource lasts as long as the tensor. */
RML_API_ENTRY rml_status rmlGetD3DResourceFromTensor(rml_tensor tensor, void **resource);

/* Vulkan cannot record into a Direct3D list, so any `command_list` but NULL gives RML_ERROR_NOT_IMPLEMENTED. */
RML_API_ENTRY rml_status rmlSetD3DCommandList(rml_context context, void *command_list, void *command_allocator);
/* Has no effect. */
RML_API_ENTRY rml_status rmlSetNumD3DCommandLists(rml_context context, unsigned int num_command_lists);

#ifdef __cplusplus
}
#endif
#endif
