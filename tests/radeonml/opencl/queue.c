// RadeonML beside OpenCL, on the first device of the first platform.
#include "radeonml/fixture.h"

#define CL_TARGET_OPENCL_VERSION 120
#include <CL/cl.h>
#include <rml/RadeonML_cl.h>

#define CL(call) assert_int_equal(call, CL_SUCCESS)

static cl_command_queue open_queue(cl_context *owner) {
    cl_platform_id platform;
    cl_device_id first;
    CL(clGetPlatformIDs(1, &platform, NULL));
    CL(clGetDeviceIDs(platform, CL_DEVICE_TYPE_ALL, 1, &first, NULL));
    *owner = clCreateContext(NULL, 1, &first, NULL, NULL, NULL);
    return clCreateCommandQueue(*owner, first, 0, NULL);
}

static void a_run_takes_its_place_in_the_queue(void **state) {
    (void)state;
    cl_context owner;
    cl_command_queue queue = open_queue(&owner);
    float result[4], *mapped;
    cl_mem buffer = clCreateBuffer(owner, CL_MEM_READ_WRITE, sizeof result, NULL, NULL);
    rml_context shared;
    rml_tensor from, to;
    rml_model model;
    void *given, *made;
    REFUSED(rmlCreateTensorFromClBuffer(context, buffer, &INFO(C, 4), RML_ACCESS_MODE_READ_ONLY, &from),
            RML_ERROR_BAD_PARAMETER, "no OpenCL queue");
    OK(rmlCreateContextFromClQueue(queue, &shared));
    REFUSED(rmlCreateTensorFromClBuffer(shared, buffer, &INFO(C, 5), RML_ACCESS_MODE_READ_ONLY, &from),
            RML_ERROR_BAD_PARAMETER, "bytes");
    OK(rmlCreateTensorFromClBuffer(shared, buffer, &INFO(C, 4), RML_ACCESS_MODE_DEVICE_ONLY, &from));
    OK(rmlCreateTensor(shared, &INFO(C, 4), RML_ACCESS_MODE_READ_ONLY, &to));
    OK(rmlGetClBufferFromTensor(from, &given));
    OK(rmlGetClBufferFromTensor(to, &made));
    assert_ptr_equal(given, buffer);

    OP(NEG, .neg = {OP(PLACEHOLDER, .placeholder = {INFO(C, 4)})});
    OK(rmlCreateModelFromGraph(shared, graph, &model));
    rmlReleaseGraph(take_graph());
    OK(rmlSetModelInput(model, NULL, from));
    OK(rmlSetModelOutput(model, NULL, to));
    for (int round = 1; round <= 2; round++) {
        CL(clEnqueueWriteBuffer(queue, buffer, CL_FALSE, 0, sizeof result, counting + round, 0, NULL, NULL));
        OK(rmlInfer(model));
        CL(clEnqueueReadBuffer(queue, made, CL_TRUE, 0, sizeof result, result, 0, NULL, NULL));
        for (int i = 0; i < 4; i++) assert_float_equal(result[i], -counting[round + i], 0);
    }
    OK(rmlMapTensor(to, (void **)&mapped, NULL));
    assert_memory_equal(mapped, result, sizeof result);
    OK(rmlUnmapTensor(to, mapped));

    CL(clReleaseMemObject(buffer));
    CL(clReleaseCommandQueue(queue));
    CL(clReleaseContext(owner));
    rmlReleaseContext(shared);
    rmlReleaseTensor(from);
    rmlReleaseTensor(to);
    rmlReleaseModel(model);
}

int main(void) {
    const struct CMUnitTest tests[] = {cmocka_unit_test(a_run_takes_its_place_in_the_queue)};
    return run_on(tests, COUNT_OF(tests), (const char *[]){"cpu"}, 1);
}
