// Reads ONNX's tensors: raw, in typed lists, packed below a byte, or sparse.
#include "formats/onnx/tensor.h"

#include "base/shape.h"
#include "formats/protobuf.h"

#include <inttypes.h>
#include <string.h>

typedef struct PackedType {
    int bits; // 0 for any other type
    anl_dtype widened;
} PackedType;

static PackedType packed_type(int32_t type) {
    switch (type) {
    case ONNX__ELEMENT_TYPE__UINT4: return (PackedType){4, ANL_UINT8};
    case ONNX__ELEMENT_TYPE__INT4: return (PackedType){4, ANL_INT8};
    case ONNX__ELEMENT_TYPE__UINT2: return (PackedType){2, ANL_UINT8};
    case ONNX__ELEMENT_TYPE__INT2: return (PackedType){2, ANL_INT8};
    default: return (PackedType){0};
    }
}

bool onnx_type_is_packed(int32_t type) {
    return packed_type(type).bits != 0;
}

const char *onnx_type_name(Reader *reader, int32_t type) {
    return protobuf_enum_name(reader, &onnx__element_type__descriptor, type);
}

static void *listed_elements(Reader *reader, const Onnx__Tensor *tensor, anl_dtype dtype, size_t count) {
    NumberList list = NUMBER_LIST(tensor, int32_data);
    if (dtype == ANL_FLOAT32) list = NUMBER_LIST(tensor, float_data);
    if (dtype == ANL_FLOAT64) list = NUMBER_LIST(tensor, double_data);
    if (dtype == ANL_INT64) list = NUMBER_LIST(tensor, int64_data);
    if (dtype == ANL_UINT32 || dtype == ANL_UINT64) list = NUMBER_LIST(tensor, uint64_data);
    if (list.count != count) DAMAGED(reader, "it holds %zu values, but its shape needs %zu", list.count, count);
    return reader_narrow(reader, list, anl_dtype_size(dtype));
}

static void *stored_elements(Reader *reader, const Onnx__Tensor *tensor, anl_dtype dtype, size_t count) {
    size_t bytes = count * anl_dtype_size(dtype);
    if (tensor->data_location == ONNX__TENSOR__LOCATION__EXTERNAL)
        return onnx_read_external_data(reader, tensor, bytes);
    if (!tensor->raw_data.len) return listed_elements(reader, tensor, dtype, count);
    if (tensor->raw_data.len != bytes)
        DAMAGED(reader, "it holds %zu bytes, but its shape needs %zu", tensor->raw_data.len, bytes);
    return tensor->raw_data.data;
}

// The first element is in a byte's lowest bits.
static void *widened_elements(Reader *reader, const Onnx__Tensor *tensor, PackedType type, size_t count) {
    size_t per_byte = (size_t)(8 / type.bits);
    const uint8_t *packed = stored_elements(reader, tensor, ANL_UINT8, (count + per_byte - 1) / per_byte);
    uint8_t *elements = reader_allocate_elements(reader, count);
    int mask = (1 << type.bits) - 1, sign = type.widened == ANL_INT8 ? 1 << (type.bits - 1) : 0;
    for (size_t i = 0; i < count; i++) {
        int value = packed[i / per_byte] >> (i % per_byte * (size_t)type.bits) & mask;
        elements[i] = (uint8_t)((value ^ sign) - sign);
    }
    return elements;
}

Declaration onnx_read_tensor(Reader *reader, const Onnx__Tensor *tensor) {
    if (!tensor->data_type) DAMAGED(reader, "it has no element type");
    anl_tensor_info info = {.dtype = (anl_dtype)tensor->data_type,
                            .shape = reader_shape(reader, tensor->dims, tensor->n_dims)};
    size_t count = (size_t)shape_count(&info.shape);
    if (onnx_type_is_packed(tensor->data_type)) {
        info.dtype = packed_type(tensor->data_type).widened;
        return (Declaration){info, widened_elements(reader, tensor, packed_type(tensor->data_type), count)};
    }
    if (!anl_dtype_size(info.dtype)) return (Declaration){.foreign_type = onnx_type_name(reader, tensor->data_type)};
    void *elements = stored_elements(reader, tensor, info.dtype, count);
    if (info.dtype == ANL_BOOL) normalize_booleans(elements, count);
    return (Declaration){info, elements};
}

// Indices are either positions in the flattened tensor, or rows of coordinates.
static int64_t sparse_position(Reader *reader, const Declaration *indices, const anl_shape *shape, int64_t entry) {
    anl_shape space = indices->info.shape.rank == 1 ? SHAPE(shape_count(shape)) : *shape;
    int64_t position = 0;
    for (int axis = 0; axis < space.rank; axis++) {
        int64_t index = ((const int64_t *)indices->data)[entry * space.rank + axis];
        if (index < 0 || index >= space.dims[axis]) DAMAGED(reader, "index %" PRId64 " is out of range", index);
        position = position * space.dims[axis] + index;
    }
    return position;
}

Declaration onnx_read_sparse_tensor(Reader *reader, const Onnx__SparseTensor *sparse) {
    if (!sparse->values) DAMAGED(reader, "it has no values");
    if (onnx_type_is_packed(sparse->values->data_type))
        return (Declaration){.foreign_type = "sparse tensor of packed integers"};
    Declaration values = onnx_read_tensor(reader, sparse->values);
    if (values.foreign_type) return values;
    anl_tensor_info info = {.dtype = values.info.dtype, .shape = reader_shape(reader, sparse->dims, sparse->n_dims)};
    size_t bytes = tensor_info_bytes(&info), element_size = anl_dtype_size(info.dtype);
    uint8_t *elements = memset(reader_allocate_elements(reader, bytes), 0, bytes);
    int64_t count = shape_count(&values.info.shape);
    if (!count) return (Declaration){info, elements};

    Declaration indices = sparse->indices ? onnx_read_tensor(reader, sparse->indices) : (Declaration){0};
    bool fitting = shape_equal(&indices.info.shape, &SHAPE(count)) ||
                   shape_equal(&indices.info.shape, &SHAPE(count, info.shape.rank));
    if (indices.info.dtype != ANL_INT64 || !fitting) DAMAGED(reader, "its indices do not match its values");
    for (int64_t i = 0; i < count; i++)
        memcpy(elements + (size_t)sparse_position(reader, &indices, &info.shape, i) * element_size,
               (const uint8_t *)values.data + (size_t)i * element_size, element_size);
    return (Declaration){info, elements};
}

static anl_shape declared_shape(const Onnx__Shape *declared, Role role) {
    anl_shape unknown = {.rank = ANL_UNKNOWN};
    if (!declared || declared->n_dim > ANL_MAX_RANK) return unknown;
    anl_shape shape = {.rank = (int)declared->n_dim}, least = shape;
    for (int axis = 0; axis < shape.rank; axis++) {
        shape.dims[axis] = declared->dim[axis]->has_dim_value ? declared->dim[axis]->dim_value : ANL_UNKNOWN;
        least.dims[axis] = shape.dims[axis] == ANL_UNKNOWN ? 1 : shape.dims[axis];
    }
    return role == ROLE_OUTPUT && !shape_is_valid(&least) ? unknown : shape;
}

Declaration onnx_read_type(Reader *reader, const Onnx__Type *type, Role role) {
    Declaration declared = {.info.shape.rank = ANL_UNKNOWN};
    if (!type) return declared;
    if (type->sequence_type) declared.foreign_type = "sequence";
    if (type->map_type) declared.foreign_type = "map";
    if (type->optional_type) declared.foreign_type = "optional";
    if (type->sparse_tensor_type) declared.foreign_type = "sparse tensor";
    const Onnx__TensorType *tensor = type->tensor_type;
    if (!tensor) return declared;
    if (tensor->elem_type && !anl_dtype_size((anl_dtype)tensor->elem_type))
        declared.foreign_type = onnx_type_name(reader, tensor->elem_type);
    else if (role == ROLE_INPUT && tensor->shape && tensor->shape->n_dim > ANL_MAX_RANK)
        declared.foreign_type = reader_format(reader, "tensor of rank %zu", tensor->shape->n_dim);
    else
        declared.info =
            (anl_tensor_info){.dtype = (anl_dtype)tensor->elem_type, .shape = declared_shape(tensor->shape, role)};
    return declared;
}
