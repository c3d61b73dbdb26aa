// Contexts and tensors beside OpenCL.
#include "objects.h"

#include <anylane/opencl.h>
#include <rml/RadeonML_cl.h>

static rml_status create_tensor(rml_context context, const anl_tensor_info *info, void *buffer, rml_tensor tensor) {
    return status_from(anl_opencl_tensor_create(context->context, info->dtype, &info->shape, buffer, &tensor->tensor));
}

static const Neighbour opencl = {create_tensor};

rml_status rmlCreateContextFromClQueue(void *queue, rml_context *context) {
    REQUIRE_ARGUMENTS(queue && context);
    anl_context *opened;
    *context = NULL;
    TRY_ANYLANE(anl_opencl_context_create(queue, NULL, &opened));
    return context_create(opened, &opencl, context);
}

rml_status rmlCreateTensorFromClBuffer(rml_context context, void *buffer, const rml_tensor_info *info,
                                       rml_access_mode mode, rml_tensor *tensor) {
    REQUIRE_ARGUMENTS(context && buffer && info && tensor);
    if (context->neighbour != &opencl) return FAIL(RML_ERROR_BAD_PARAMETER, "the context has no OpenCL queue");
    return tensor_create(context, buffer, info, mode, tensor);
}

rml_status rmlGetClBufferFromTensor(rml_tensor tensor, void **buffer) {
    REQUIRE_ARGUMENTS(tensor && buffer);
    *buffer = anl_opencl_tensor_buffer(tensor->tensor);
    return *buffer ? RML_OK : FAIL(RML_ERROR_BAD_PARAMETER, "the tensor's context has no OpenCL queue");
}
