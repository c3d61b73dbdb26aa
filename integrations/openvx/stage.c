// Moving OpenVX's images, tensors and arrays into a model and out of it.
#if __has_include(<VX/vx.h>)
#include "stage.h"

vx_status stage_check(const Stage *stage, anl_status status) {
    if (status == ANL_OK) return VX_SUCCESS;
    vx_status code = status == ANL_ERROR_OUT_OF_MEMORY ? VX_ERROR_NO_MEMORY
                     : status == ANL_ERROR_UNSUPPORTED ? VX_ERROR_NOT_SUPPORTED
                     : status == ANL_ERROR_DEVICE      ? VX_FAILURE
                                                       : VX_ERROR_INVALID_PARAMETERS;
    return FAIL(stage, code, "%s\n", anl_error_message());
}

// ---- Describing ----

static vx_status convert_type(const Stage *stage, vx_enum type, anl_dtype *dtype) {
    static const struct {
        vx_enum theirs;
        anl_dtype ours;
    } types[] = {
        {VX_TYPE_FLOAT32, ANL_FLOAT32}, {VX_TYPE_FLOAT16, ANL_FLOAT16}, {VX_TYPE_UINT8, ANL_UINT8},
        {VX_TYPE_INT8, ANL_INT8},       {VX_TYPE_UINT32, ANL_UINT32},   {VX_TYPE_INT32, ANL_INT32},
        {VX_TYPE_INT64, ANL_INT64},
    };
    for (size_t i = 0; i < COUNT_OF(types); i++) {
        *dtype = types[i].ours;
        if (types[i].theirs == type) return VX_SUCCESS;
    }
    return FAIL(stage, VX_ERROR_INVALID_TYPE, "elements of type 0x%x are not supported\n", (unsigned)type);
}

static vx_status describe_image(const Stage *stage, vx_image image, anl_tensor_info *info) {
    vx_uint32 width, height;
    vx_df_image format;
    TRY(vxQueryImage(image, VX_IMAGE_WIDTH, &width, sizeof width));
    TRY(vxQueryImage(image, VX_IMAGE_HEIGHT, &height, sizeof height));
    TRY(vxQueryImage(image, VX_IMAGE_FORMAT, &format, sizeof format));
    int bytes = format == VX_DF_IMAGE_U8 ? 1 : format == VX_DF_IMAGE_RGB ? 3 : format == VX_DF_IMAGE_RGBX ? 4 : 0;
    if (!bytes) return FAIL(stage, VX_ERROR_INVALID_FORMAT, "the image must be U8, RGB or RGBX\n");
    *info = (anl_tensor_info){NULL, ANL_UINT8, {4, {1, height, width, bytes}}};
    return VX_SUCCESS;
}

static vx_status describe_tensor(const Stage *stage, vx_tensor tensor, anl_tensor_info *info) {
    vx_size rank, dims[ANL_MAX_RANK];
    vx_enum type;
    TRY(vxQueryTensor(tensor, VX_TENSOR_NUMBER_OF_DIMS, &rank, sizeof rank));
    if (rank > ANL_MAX_RANK) return FAIL(stage, VX_ERROR_INVALID_DIMENSION, "a tensor has too many dimensions\n");
    TRY(vxQueryTensor(tensor, VX_TENSOR_DIMS, dims, rank * sizeof dims[0]));
    TRY(vxQueryTensor(tensor, VX_TENSOR_DATA_TYPE, &type, sizeof type));
    *info = (anl_tensor_info){.shape.rank = (int)rank};
    for (vx_size axis = 0; axis < rank; axis++) info->shape.dims[axis] = (int64_t)dims[rank - 1 - axis];
    return convert_type(stage, type, &info->dtype);
}

static vx_status describe_array(const Stage *stage, vx_array array, vx_enum direction, anl_tensor_info *info) {
    vx_size count;
    vx_enum type;
    TRY(vxQueryArray(array, direction == VX_INPUT ? VX_ARRAY_NUMITEMS : VX_ARRAY_CAPACITY, &count, sizeof count));
    TRY(vxQueryArray(array, VX_ARRAY_ITEMTYPE, &type, sizeof type));
    *info = (anl_tensor_info){.shape = {1, {(int64_t)count}}};
    return convert_type(stage, type, &info->dtype);
}

vx_status stage_describe(const Stage *stage, vx_reference parameter, vx_enum direction, anl_tensor_info *info) {
    vx_enum kind;
    TRY(vxQueryReference(parameter, VX_REFERENCE_TYPE, &kind, sizeof kind));
    if (kind == VX_TYPE_IMAGE) return describe_image(stage, (vx_image)parameter, info);
    if (kind == VX_TYPE_TENSOR) return describe_tensor(stage, (vx_tensor)parameter, info);
    return describe_array(stage, (vx_array)parameter, direction, info);
}

// ---- Opening and closing ----

static long long element_count(const anl_shape *shape) {
    long long count = 1;
    for (int axis = 0; axis < shape->rank; axis++) count *= shape->dims[axis];
    return count;
}

static vx_status check_output(const Stage *stage, size_t index, vx_reference parameter) {
    anl_tensor_info made, taken;
    TRY(stage_describe(stage, parameter, VX_OUTPUT, &taken));
    TRY(stage_check(stage, anl_session_output_info(stage->session, index, &made)));
    if (made.shape.rank == ANL_UNKNOWN)
        return FAIL(stage, VX_ERROR_NOT_SUPPORTED, "the shape of \"%s\" depends on the data\n", made.name);
    if (made.dtype == taken.dtype && element_count(&made.shape) == element_count(&taken.shape)) return VX_SUCCESS;
    return FAIL(stage, VX_ERROR_INVALID_DIMENSION, "\"%s\" is %lld of %s, but its parameter holds %lld of %s\n",
                made.name, element_count(&made.shape), anl_dtype_name(made.dtype), element_count(&taken.shape),
                anl_dtype_name(taken.dtype));
}

vx_status stage_open(Stage *stage, const vx_reference *parameters, const anl_graph *graph,
                     const anl_context_options *where, anl_precision precision) {
    TRY(stage_check(stage, anl_context_create(where, &stage->context)));
    TRY(stage_check(stage, anl_model_create(stage->context, graph, &(anl_model_options){precision}, &stage->model)));
    if (anl_model_input_count(stage->model) != stage->input_count)
        return FAIL(stage, VX_ERROR_NOT_SUPPORTED, "the model must have one input\n");
    TRY(stage_check(stage, anl_session_create(stage->model, &stage->session)));
    for (size_t i = 0; i < stage->input_count; i++) {
        anl_tensor_info info;
        anl_context *home = anl_model_context(stage->model);
        TRY(stage_describe(stage, parameters[stage->inputs[i]], VX_INPUT, &info));
        TRY(stage_check(stage, anl_tensor_create(home, info.dtype, &info.shape, &stage->tensors[i])));
        TRY(stage_check(stage, anl_session_bind_input(stage->session, i, stage->tensors[i])));
    }
    for (size_t i = 0; i < stage->output_count; i++) TRY(check_output(stage, i, parameters[stage->outputs[i]]));
    return VX_SUCCESS;
}

void stage_close(Stage *stage) {
    for (size_t i = 0; i < stage->input_count; i++) anl_tensor_destroy(stage->tensors[i]);
    anl_session_destroy(stage->session);
    anl_model_destroy(stage->model);
    anl_context_destroy(stage->context);
}

// ---- Running ----

static vx_status copy_elements(vx_reference parameter, const anl_tensor_info *info, void *data, vx_enum usage) {
    const anl_shape *shape = &info->shape;
    vx_size size = anl_dtype_size(info->dtype);
    vx_enum kind;
    TRY(vxQueryReference(parameter, VX_REFERENCE_TYPE, &kind, sizeof kind));
    if (kind == VX_TYPE_IMAGE) {
        vx_rectangle_t whole = {0, 0, (vx_uint32)shape->dims[2], (vx_uint32)shape->dims[1]};
        vx_imagepatch_addressing_t rows = {whole.end_x, whole.end_y, (vx_int32)shape->dims[3],
                                           (vx_int32)(shape->dims[2] * shape->dims[3])};
        return vxCopyImagePatch((vx_image)parameter, &whole, 0, &rows, data, usage, VX_MEMORY_TYPE_HOST);
    }
    if (kind == VX_TYPE_TENSOR) {
        vx_size rank = (vx_size)shape->rank, start[ANL_MAX_RANK] = {0}, end[ANL_MAX_RANK], strides[ANL_MAX_RANK];
        for (vx_size axis = 0; axis < rank; axis++) {
            strides[axis] = axis ? strides[axis - 1] * end[axis - 1] : size;
            end[axis] = (vx_size)shape->dims[rank - 1 - axis];
        }
        return vxCopyTensorPatch((vx_tensor)parameter, rank, start, end, strides, data, usage, VX_MEMORY_TYPE_HOST);
    }
    vx_array array = (vx_array)parameter;
    vx_size count = (vx_size)shape->dims[0];
    if (usage == VX_READ_ONLY) return vxCopyArrayRange(array, 0, count, size, data, usage, VX_MEMORY_TYPE_HOST);
    TRY(vxTruncateArray(array, 0));
    return vxAddArrayItems(array, count, data, size);
}

static vx_status transfer(const Stage *stage, vx_reference parameter, vx_enum direction, anl_tensor *tensor) {
    anl_tensor_info info;
    void *data;
    TRY(stage_describe(stage, parameter, direction, &info));
    if ((size_t)element_count(&info.shape) * anl_dtype_size(info.dtype) != anl_tensor_bytes(tensor))
        return FAIL(stage, VX_ERROR_INVALID_DIMENSION, "a parameter has changed size since the graph was verified\n");
    TRY(stage_check(stage, anl_tensor_map(tensor, direction == VX_INPUT ? ANL_WRITE : ANL_READ, &data)));
    vx_status status = copy_elements(parameter, &info, data, direction == VX_INPUT ? VX_READ_ONLY : VX_WRITE_ONLY);
    TRY(stage_check(stage, anl_tensor_unmap(tensor)));
    return status;
}

vx_status stage_run(const Stage *stage, const vx_reference *parameters) {
    for (size_t i = 0; i < stage->input_count; i++)
        TRY(transfer(stage, parameters[stage->inputs[i]], VX_INPUT, stage->tensors[i]));
    TRY(stage_check(stage, anl_session_run(stage->session)));
    for (size_t i = 0; i < stage->output_count; i++)
        TRY(transfer(stage, parameters[stage->outputs[i]], VX_OUTPUT, anl_session_output(stage->session, i)));
    return VX_SUCCESS;
}
#endif
