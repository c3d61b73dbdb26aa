/* OpenVX nodes that run a neural network on Anylane. Call vxLoadKernels(context, VX_ANYLANE_MODULE) first; there is
 * nothing to link.
 *
 * A tensor's dimensions are in OpenVX's order, innermost first, so ONNX's [N, C, H, W] is {W, H, C, N}. Every tensor
 * needs its dimensions and type, virtual ones too. Text is an array of VX_TYPE_CHAR, in UTF-8. Text and scalars are
 * read when the graph is verified. The cause of a failure goes to the log (vxRegisterLogCallback). */
#ifndef ANYLANE_VX_ANYLANE_H
#define ANYLANE_VX_ANYLANE_H

#include <VX/vx.h>

#define VX_ANYLANE_MODULE "vx_anylane"
#define VX_ANYLANE_IMAGE_TO_TENSOR "anylane.image_to_tensor"
#define VX_ANYLANE_RUN_MODEL "anylane.run_model"
#define VX_ANYLANE_TOP_K "anylane.top_k"

/* For the functions below, whose arguments are their kernels' parameters in order. */
static inline vx_node vxAnylaneNode(vx_graph graph, const char *name, const vx_reference *parameters, vx_uint32 count) {
    vx_kernel kernel = vxGetKernelByName(vxGetContext((vx_reference)graph), name);
    if (vxGetStatus((vx_reference)kernel) != VX_SUCCESS) return NULL;
    vx_node node = vxCreateGenericNode(graph, kernel);
    vxReleaseKernel(&kernel);
    for (vx_uint32 i = 0; i < count && vxGetStatus((vx_reference)node) == VX_SUCCESS; i++)
        if (parameters[i] && vxSetParameterByIndex(node, i, parameters[i]) != VX_SUCCESS) vxRemoveNode(&node);
    return node;
}

/* Resizes a U8, RGB or RGBX image bilinearly to a float32 tensor of {W, H, C, 1}, or else of {C, W, H, 1}, and gives
 * pixel * scale + offset. The last three may be NULL. `scales` and `offsets` have one float32, or one for each of the
 * tensor's channels. `reverse` is a VX_TYPE_BOOL that asks for blue first. */
static inline vx_node vxAnylaneImageToTensorNode(vx_graph graph, vx_image image, vx_tensor tensor, vx_array scales,
                                                 vx_array offsets, vx_scalar reverse) {
    vx_reference parameters[] = {(vx_reference)image, (vx_reference)tensor, (vx_reference)scales, (vx_reference)offsets,
                                 (vx_reference)reverse};
    return vxAnylaneNode(graph, VX_ANYLANE_IMAGE_TO_TENSOR, parameters, 5);
}

/* Runs the ONNX or TensorFlow file at `path`, which has one input. `output` takes its first output, and needs only the
 * same type and number of elements. The last two may be NULL. `device` is text such as "gpu", and by default "auto".
 * `fp16` is a VX_TYPE_BOOL. */
static inline vx_node vxAnylaneRunModelNode(vx_graph graph, vx_tensor input, vx_tensor output, vx_array path,
                                            vx_array device, vx_scalar fp16) {
    vx_reference parameters[] = {(vx_reference)input, (vx_reference)output, (vx_reference)path, (vx_reference)device,
                                 (vx_reference)fp16};
    return vxAnylaneNode(graph, VX_ANYLANE_RUN_MODEL, parameters, 5);
}

/* Fills `classes`, an array of VX_TYPE_UINT32, to its capacity with the places of the largest elements, largest first.
 * `scores`, an array of the tensor's type and of the same capacity, gets those elements. It may be NULL. */
static inline vx_node vxAnylaneTopKNode(vx_graph graph, vx_tensor tensor, vx_array classes, vx_array scores) {
    vx_reference parameters[] = {(vx_reference)tensor, (vx_reference)classes, (vx_reference)scores};
    return vxAnylaneNode(graph, VX_ANYLANE_TOP_K, parameters, 3);
}

#endif
