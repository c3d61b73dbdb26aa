// Making a session of a built graph, and bringing its results down.
#include "vision/stage.h"

#include "base/error.h"
#include "base/shape.h"
#include "vision/image.h"

#include <string.h>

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
    for (size_t index = 0; index < STAGE_IMAGE_LIMIT; index++) memory_free_aligned(stage->packed[index]);
    *stage = (Stage){0};
}

typedef anl_status Binder(anl_session *session, size_t index, anl_tensor *tensor);

static anl_status bind_memory(Stage *stage, Binder *bind, size_t index, anl_dtype dtype, anl_shape shape, void *data) {
    anl_tensor *tensor;
    TRY(anl_tensor_wrap(dtype, &shape, data, &tensor));
    anl_status status = bind(stage->session, index, tensor);
    anl_tensor_destroy(tensor);
    return status;
}

anl_status stage_bind_memory(Stage *stage, size_t input, anl_dtype dtype, anl_shape shape, void *data) {
    return bind_memory(stage, anl_session_bind_input, input, dtype, shape, data);
}

anl_status stage_bind_output_memory(Stage *stage, size_t output, anl_dtype dtype, anl_shape shape, void *data) {
    return bind_memory(stage, anl_session_bind_output, output, dtype, shape, data);
}

anl_status stage_bind_image(Stage *stage, size_t input, const anl_image *image) {
    if (image->tensor) return anl_session_bind_input(stage->session, input, image->tensor);
    anl_shape shape = image_shape(image);
    if (image_is_dense(image)) return stage_bind_memory(stage, input, image->dtype, shape, image->pixels);

    void **packed = &stage->packed[input];
    if (!*packed) *packed = memory_allocate_aligned(image_bytes(image));
    if (!*packed) return FAIL_OUT_OF_MEMORY();
    for (int row = 0; row < shape.dims[0]; row++)
        image_copy_row(image, (Rectangle){0, 0, image->width, image->height}, row, *packed);
    return stage_bind_memory(stage, input, image->dtype, shape, *packed);
}

static anl_status host_output_resize(HostOutput *output, anl_dtype dtype, const anl_shape *shape) {
    size_t bytes = (size_t)shape_count(shape) * anl_dtype_size(dtype);
    output->shape = *shape;
    if (output->data && bytes <= output->capacity) return ANL_OK;
    memory_free_aligned(output->data);
    output->data = memory_allocate_aligned(output->capacity = bytes);
    return output->data ? ANL_OK : FAIL_OUT_OF_MEMORY();
}

// An output bound to host memory comes down within the run, where mapping it afterwards could cost a second wait.
static anl_status bind_host_output(Stage *stage, size_t index) {
    HostOutput *output = &stage->outputs[index];
    anl_tensor_info info;
    TRY(anl_session_output_info(stage->session, index, &info));
    if (output->is_bound && shape_equal(&output->shape, &info.shape)) return ANL_OK;
    TRY(anl_session_bind_output(stage->session, index, NULL));
    output->is_bound = false;
    if (info.shape.rank == ANL_UNKNOWN) return ANL_OK;

    TRY(host_output_resize(output, info.dtype, &info.shape));
    TRY(stage_bind_output_memory(stage, index, info.dtype, info.shape, output->data));
    output->is_bound = true;
    return ANL_OK;
}

static anl_status download_output(HostOutput *output, anl_tensor *tensor) {
    void *elements;
    TRY(host_output_resize(output, anl_tensor_dtype(tensor), anl_tensor_shape(tensor)));
    TRY(anl_tensor_map(tensor, ANL_READ, &elements));
    if (anl_tensor_bytes(tensor)) memcpy(output->data, elements, anl_tensor_bytes(tensor));
    return anl_tensor_unmap(tensor);
}

anl_status stage_run_to_host(Stage *stage, size_t count) {
    for (size_t index = 0; index < count; index++) TRY(bind_host_output(stage, index));
    TRY(anl_session_run(stage->session));
    for (size_t index = 0; index < count; index++)
        if (!stage->outputs[index].is_bound)
            TRY(download_output(&stage->outputs[index], anl_session_output(stage->session, index)));
    return ANL_OK;
}
