// RadeonML's types and layouts, in Anylane's terms and back.
#include "objects.h"

#include <string.h>

static const struct {
    rml_layout layout;
    const char *axes;
} layouts[] = {
    {RML_LAYOUT_SCALAR, ""},   {RML_LAYOUT_C, "C"},       {RML_LAYOUT_HW, "HW"},     {RML_LAYOUT_NC, "NC"},
    {RML_LAYOUT_CHW, "CHW"},   {RML_LAYOUT_HWC, "HWC"},   {RML_LAYOUT_NCHW, "NCHW"}, {RML_LAYOUT_NHWC, "NHWC"},
    {RML_LAYOUT_OIHW, "OIHW"}, {RML_LAYOUT_HWIO, "HWIO"},
};

static const struct {
    rml_dtype theirs;
    anl_dtype ours;
} dtypes[] = {
    {RML_DTYPE_FLOAT32, ANL_FLOAT32},
    {RML_DTYPE_FLOAT16, ANL_FLOAT16},
    {RML_DTYPE_UINT8, ANL_UINT8},
    {RML_DTYPE_INT32, ANL_INT32},
};

const char *layout_axes(rml_layout layout) {
    for (size_t i = 0; i < COUNT_OF(layouts); i++)
        if (layouts[i].layout == layout) return layouts[i].axes;
    return NULL;
}

rml_layout layout_with_axes(const char *axes) {
    for (size_t i = 0; i < COUNT_OF(layouts); i++)
        if (strcmp(layouts[i].axes, axes) == 0) return layouts[i].layout;
    return RML_LAYOUT_UNSPECIFIED;
}

rml_layout layout_for_rank(int rank, bool channels_last) {
    static const char *const first[] = {"", "C", "NC", "CHW", "NCHW"}, *const last[] = {"", "C", "NC", "HWC", "NHWC"};
    if (rank < 0 || rank >= (int)COUNT_OF(first)) return RML_LAYOUT_UNSPECIFIED;
    return layout_with_axes(channels_last ? last[rank] : first[rank]);
}

bool layout_is_channels_last(rml_layout layout) {
    return layout == RML_LAYOUT_NHWC || layout == RML_LAYOUT_HWC;
}

// The channels are beside a square, or else are the fewer, and an open dimension counts as large.
rml_layout layout_guess(const anl_shape *shape) {
    if (shape->rank < 3) return layout_for_rank(shape->rank, false);
    const int64_t *dims = shape->dims + shape->rank - 3;
    uint64_t first = (uint64_t)dims[0], middle = (uint64_t)dims[1], last = (uint64_t)dims[2];
    return layout_for_rank(shape->rank, middle != last && (first == middle || last < first));
}

rml_status dtype_to_anylane(rml_dtype dtype, anl_dtype *result) {
    for (size_t i = 0; i < COUNT_OF(dtypes); i++) {
        *result = dtypes[i].ours;
        if (dtypes[i].theirs == dtype) return RML_OK;
    }
    return FAIL(RML_ERROR_BAD_PARAMETER, "%d is not a data type", (int)dtype);
}

rml_status info_to_anylane(const rml_tensor_info *info, anl_tensor_info *result) {
    *result = (anl_tensor_info){0};
    TRY(dtype_to_anylane(info->dtype, &result->dtype));
    const char *axes = layout_axes(info->layout);
    if (!axes && info->layout != RML_LAYOUT_UNSPECIFIED)
        return FAIL(RML_ERROR_BAD_PARAMETER, "%d is not a layout", (int)info->layout);
    for (size_t axis = 0; axes ? axes[axis] : axis < RML_TENSOR_MAX_RANK && info->shape[axis]; axis++)
        result->shape.dims[result->shape.rank++] = info->shape[axis] ? (int64_t)info->shape[axis] : ANL_UNKNOWN;
    return RML_OK;
}

rml_status fixed_info_to_anylane(const rml_tensor_info *info, anl_tensor_info *result) {
    TRY(info_to_anylane(info, result));
    for (int axis = 0; axis < result->shape.rank; axis++)
        if (!info->shape[axis]) return FAIL(RML_ERROR_BAD_PARAMETER, "dimension %d is unspecified", axis);
    return RML_OK;
}

rml_status info_from_anylane(const anl_tensor_info *info, rml_layout layout, rml_tensor_info *result) {
    *result = (rml_tensor_info){.layout = layout};
    for (size_t i = 0; i < COUNT_OF(dtypes); i++)
        if (dtypes[i].ours == info->dtype) result->dtype = dtypes[i].theirs;
    if (!result->dtype)
        return FAIL(RML_ERROR_UNSUPPORTED_DATA, "\"%s\" is %s, which RadeonML has no name for", info->name,
                    anl_dtype_name(info->dtype));
    for (int axis = 0; axis < info->shape.rank; axis++) {
        if (axis == RML_TENSOR_MAX_RANK || info->shape.dims[axis] > UINT32_MAX)
            return FAIL(RML_ERROR_UNSUPPORTED_DATA, "the shape of \"%s\" is past RadeonML's limits", info->name);
        if (info->shape.dims[axis] != ANL_UNKNOWN) result->shape[axis] = (uint32_t)info->shape.dims[axis];
    }
    return RML_OK;
}
