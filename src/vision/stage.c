// Making a session of a built graph, and bringing its results down.
#include "vision/stage.h"

#include "base/error.h"
#include "base/shape.h"

anl_status stage_build(Stage *stage, anl_context *context, anl_precision precision, Builder *builder,
                       const Value *outputs, size_t output_count) {
    Stage built = {0};
    anl_status status = builder->status;
    if (status == ANL_OK) status = anl_graph_cut(builder->graph, NULL, 0, outputs, output_count);
    if (status == ANL_OK)
        status = anl_model_create(context, builder->graph, &(anl_model_options){.precision = precision}, &built.model);
    if (status == ANL_OK) status = anl_session_create(built.model, &built.session);
    builder_destroy(builder);
    stage_destroy(status == ANL_OK ? stage : &built);
    if (status == ANL_OK) *stage = built;
    return status;
}

void stage_destroy(Stage *stage) {
    anl_session_destroy(stage->session);
    anl_model_destroy(stage->model);
    for (size_t index = 0; index < STAGE_OUTPUT_LIMIT; index++) memory_free_aligned(stage->outputs[index].data);
    *stage = (Stage){0};
}

anl_status stage_bind_memory(Stage *stage, size_t input, anl_dtype dtype, anl_shape shape, void *data) {
    anl_tensor *tensor;
    TRY(anl_tensor_wrap(dtype, &shape, data, &tensor));
    anl_status status = anl_session_bind_input(stage->session, input, tensor);
    anl_tensor_destroy(tensor);
    return status;
}

// An output bound to host memory comes down within the run, where mapping it afterwards could cost a second wait.
static anl_status bind_host_output(Stage *stage, size_t index) {
    HostOutput *output = &stage->outputs[index];
    anl_tensor_info info;
    TRY(anl_session_output_info(stage->session, index, &info));
    if (output->data && shape_equal(&output->shape, &info.shape)) return ANL_OK;
    if (!shape_is_valid(&info.shape))
        return FAIL(ANL_ERROR_UNSUPPORTED, "the size of the model's output depends on the picture's content");

    void *data = memory_allocate_aligned((size_t)shape_count(&info.shape) * anl_dtype_size(info.dtype));
    if (!data) return FAIL_OUT_OF_MEMORY();
    anl_tensor *tensor = NULL;
    anl_status status = anl_tensor_wrap(info.dtype, &info.shape, data, &tensor);
    if (status == ANL_OK) status = anl_session_bind_output(stage->session, index, tensor);
    anl_tensor_destroy(tensor);
    memory_free_aligned(status == ANL_OK ? output->data : data);
    if (status == ANL_OK) *output = (HostOutput){info.shape, data};
    return status;
}

anl_status stage_run_to_host(Stage *stage) {
    for (size_t index = 0; index < anl_model_output_count(stage->model); index++) TRY(bind_host_output(stage, index));
    return anl_session_run(stage->session);
}
