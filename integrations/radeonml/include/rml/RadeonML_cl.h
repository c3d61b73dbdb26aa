/* RadeonML beside the application's OpenCL. A run or a map takes its place in the order of the queue. */
#ifndef ANYLANE_RML_RADEONML_CL_H
#define ANYLANE_RML_RADEONML_CL_H

#include <rml/RadeonML.h>

#ifdef __cplusplus
extern "C" {
#endif

/* `queue` is a cl_command_queue. Every tensor of this context has an OpenCL buffer. */
RML_API_ENTRY rml_status rmlCreateContextFromClQueue(void *queue, rml_context *context);
/* `buffer` is a cl_mem, which the tensor retains. */
RML_API_ENTRY rml_status rmlCreateTensorFromClBuffer(rml_context context, void *buffer, const rml_tensor_info *info,
                                                     rml_access_mode mode, rml_tensor *tensor);
/* The cl_mem lasts as long as the tensor. */
RML_API_ENTRY rml_status rmlGetClBufferFromTensor(rml_tensor tensor, void **buffer);

#ifdef __cplusplus
}
#endif
#endif
