// Reads TensorFlow's tensors: raw, or as a list whose last value repeats to fill the shape.
#include "formats/tensorflow/tensor.h"

#include "base/arithmetic.h"
#include "base/shape.h"
#include "formats/protobuf.h"

#include <string.h>

anl_dtype tensorflow_dtype(Tensorflow__ElementType type) {
#define TYPE(name) [TENSORFLOW__ELEMENT_TYPE__DT_##name]
    static const anl_dtype dtypes[] = {
        TYPE(FLOAT) = ANL_FLOAT32, TYPE(DOUBLE) = ANL_FLOAT64, TYPE(HALF) = ANL_FLOAT16,  TYPE(BFLOAT16) = ANL_BFLOAT16,
        TYPE(INT8) = ANL_INT8,     TYPE(INT16) = ANL_INT16,    TYPE(INT32) = ANL_INT32,   TYPE(INT64) = ANL_INT64,
        TYPE(UINT8) = ANL_UINT8,   TYPE(UINT16) = ANL_UINT16,  TYPE(UINT32) = ANL_UINT32, TYPE(UINT64) = ANL_UINT64,
        TYPE(BOOL) = ANL_BOOL,     TYPE(QUINT8) = ANL_UINT8,
    };
#undef TYPE
    return (size_t)type < COUNT_OF(dtypes) ? dtypes[type] : ANL_DTYPE_NONE;
}

const char *tensorflow_type_name(Reader *reader, Tensorflow__ElementType type) {
    return protobuf_enum_name(reader, &tensorflow__element_type__descriptor, (int)type);
}

static NumberList list_for(const Tensorflow__Tensor *tensor, anl_dtype dtype) {
    switch (dtype) {
    case ANL_FLOAT32: return NUMBER_LIST(tensor, float_val);
    case ANL_FLOAT64: return NUMBER_LIST(tensor, double_val);
    case ANL_FLOAT16:
    case ANL_BFLOAT16: return NUMBER_LIST(tensor, half_val);
    case ANL_INT64: return NUMBER_LIST(tensor, int64_val);
    case ANL_UINT32: return NUMBER_LIST(tensor, uint32_val);
    case ANL_UINT64: return NUMBER_LIST(tensor, uint64_val);
    case ANL_BOOL: return NUMBER_LIST(tensor, bool_val);
    default: return NUMBER_LIST(tensor, int_val);
    }
}

static void *listed_elements(Reader *reader, NumberList list, size_t count, size_t element_size) {
    if (list.count > count) DAMAGED(reader, "it holds %zu values, but its shape needs %zu", list.count, count);
    void *given = reader_narrow(reader, list, element_size);
    if (list.count == count) return given;
    uint8_t *elements = reader_allocate_elements(reader, count * element_size);
    if (!list.count) return memset(elements, 0, count * element_size);
    memcpy(elements, given, list.count * element_size);
    uint8_t *last = elements + (list.count - 1) * element_size;
    size_t wanted = (count - list.count + 1) * element_size;
    for (size_t filled = element_size; filled < wanted; filled *= 2)
        memcpy(last + filled, last, filled < wanted - filled ? filled : wanted - filled);
    return elements;
}

static const int64_t *dimensions(Reader *reader, const Tensorflow__Shape *shape) {
    int64_t *dims = reader_allocate(reader, shape->n_dim, sizeof *dims);
    for (size_t axis = 0; axis < shape->n_dim; axis++) dims[axis] = shape->dim[axis]->size;
    return dims;
}

Declaration tensorflow_read_tensor(Reader *reader, const Tensorflow__Tensor *tensor) {
    anl_tensor_info info = {.dtype = tensorflow_dtype(tensor->dtype)};
    if (!info.dtype) return (Declaration){.foreign_type = tensorflow_type_name(reader, tensor->dtype)};
    const Tensorflow__Shape *shape = tensor->tensor_shape;
    if (shape) info.shape = reader_shape(reader, dimensions(reader, shape), shape->n_dim);
    size_t count = (size_t)shape_count(&info.shape);
    void *elements = tensor->tensor_content.data;
    if (!tensor->tensor_content.len)
        elements = listed_elements(reader, list_for(tensor, info.dtype), count, anl_dtype_size(info.dtype));
    else if (tensor->tensor_content.len != tensor_info_bytes(&info))
        DAMAGED(reader, "it holds %zu bytes, but its shape needs %zu", tensor->tensor_content.len,
                tensor_info_bytes(&info));
    if (info.dtype == ANL_BOOL) normalize_booleans(elements, count);
    return (Declaration){info, elements};
}

Declaration tensorflow_read_type(Reader *reader, Tensorflow__ElementType type, const Tensorflow__Shape *shape) {
    Declaration declared = {.info = {.dtype = tensorflow_dtype(type), .shape.rank = ANL_UNKNOWN}};
    if (!declared.info.dtype) declared.foreign_type = tensorflow_type_name(reader, type);
    if (!shape || shape->unknown_rank) return declared;
    if (shape->n_dim > ANL_MAX_RANK)
        return (Declaration){.foreign_type = reader_format(reader, "tensor of rank %zu", shape->n_dim)};
    declared.info.shape.rank = (int)shape->n_dim;
    memcpy(declared.info.shape.dims, dimensions(reader, shape), shape->n_dim * sizeof(int64_t));
    return declared;
}
