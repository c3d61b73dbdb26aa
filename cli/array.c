// Host tensors: their elements, and their way to and from devices and files.
#include "array.h"
#include "files.h"
#include "npy.h"
#include "report.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

int64_t element_count(const anl_shape *shape) {
    int64_t count = shape->rank < 0 ? -1 : 1;
    for (int axis = 0; axis < shape->rank; axis++)
        if (shape->dims[axis] < 0 || __builtin_mul_overflow(count, shape->dims[axis], &count)) return -1;
    return count <= INT64_MAX / 8 ? count : -1;
}

size_t array_bytes(const Array *array) {
    return (size_t)element_count(&array->shape) * anl_dtype_size(array->dtype);
}

// The types that C has; bfloat16 is the upper half of a float.
#define FOR_EACH_C_TYPE(X)   \
    X(ANL_FLOAT16, _Float16) \
    X(ANL_FLOAT32, float)    \
    X(ANL_FLOAT64, double)   \
    X(ANL_BOOL, uint8_t)     \
    X(ANL_INT8, int8_t)      \
    X(ANL_INT16, int16_t)    \
    X(ANL_INT32, int32_t)    \
    X(ANL_INT64, int64_t) X(ANL_UINT8, uint8_t) X(ANL_UINT16, uint16_t) X(ANL_UINT32, uint32_t) X(ANL_UINT64, uint64_t)

typedef union FloatBits {
    float value;
    uint32_t bits;
} FloatBits;

double array_element(const Array *array, int64_t index) {
    switch (array->dtype) {
#define LOAD(dtype, Type) \
    case dtype: return (double)((const Type *)array->data)[index];
        FOR_EACH_C_TYPE(LOAD)
    default: return (FloatBits){.bits = (uint32_t)((const uint16_t *)array->data)[index] << 16}.value;
    }
}

static void array_set_element(Array *array, int64_t index, float value) {
    switch (array->dtype) {
#define STORE(dtype, Type) \
    case dtype: ((Type *)array->data)[index] = (Type)value; break;
        FOR_EACH_C_TYPE(STORE)
    default: ((uint16_t *)array->data)[index] = (uint16_t)((FloatBits){value}.bits >> 16);
    }
}

void array_fill_randomly(Array *array) {
    bool is_float = strstr(dtype_label(array->dtype), "float");
    float limit = is_float ? 1 : array->dtype == ANL_UINT8 ? 256 : 2;
    uint64_t state = 1;
    array->data = allocate(array_bytes(array), 1);
    for (int64_t index = 0, count = element_count(&array->shape); index < count; index++) {
        state = state * 6364136223846793005U + 1442695040888963407U; // Knuth's, whose high bits are the good ones
        array_set_element(array, index, limit * (float)(state >> 40) * 0x1p-24f);
    }
}

static bool take_raw(const char *path, Bytes *file, Array *array) {
    if (element_count(&array->shape) < 0)
        return FAIL("%s: a raw file needs --shape, since the model leaves it open (%s)", path,
                    shape_label(&array->shape).text);
    if (file->size != array_bytes(array))
        return FAIL("%s: holds %zu bytes, but %s %s takes %zu", path, file->size, dtype_label(array->dtype),
                    shape_label(&array->shape).text, array_bytes(array));
    array->data = file->data;
    file->data = NULL;
    return true;
}

bool array_read(const char *path, Array *array) {
    Bytes file;
    if (!file_read(path, &file)) return false;
    bool read = path_has_extension(path, ".bin .raw") ? take_raw(path, &file, array) : npy_decode(path, file, array);
    free(file.data);
    return read;
}

bool array_write(const Array *array, const char *path) {
    Output output;
    if (!output_open(&output, path)) return false;
    if (path_has_extension(path, ".bin"))
        fwrite(array->data, 1, array_bytes(array), output.stream);
    else
        npy_write(array, output.stream);
    return output_close(&output, true);
}

bool array_upload(const Array *array, anl_context *context, anl_tensor **tensor) {
    void *elements;
    if (!check(anl_tensor_create(context, array->dtype, &array->shape, tensor)) ||
        !check(anl_tensor_map(*tensor, ANL_WRITE, &elements)))
        return false;
    if (array_bytes(array)) memcpy(elements, array->data, array_bytes(array));
    return check(anl_tensor_unmap(*tensor));
}

bool array_download(anl_tensor *tensor, Array *array) {
    *array = (Array){anl_tensor_dtype(tensor), *anl_tensor_shape(tensor), allocate(anl_tensor_bytes(tensor), 1)};
    void *elements;
    if (!check(anl_tensor_map(tensor, ANL_READ, &elements))) return false;
    if (array_bytes(array)) memcpy(array->data, elements, array_bytes(array));
    return check(anl_tensor_unmap(tensor));
}

static int format_element(const Array *array, int64_t index, char *text) {
    if (array->dtype == ANL_INT64) return sprintf(text, " %" PRId64, ((const int64_t *)array->data)[index]);
    if (array->dtype == ANL_UINT64) return sprintf(text, " %" PRIu64, ((const uint64_t *)array->data)[index]);
    return sprintf(text, " %.*g", strstr(dtype_label(array->dtype), "float") ? 6 : 10, array_element(array, index));
}

void array_print(const Array *array, int64_t limit) {
    enum { PER_LINE = 8 };
    int64_t count = element_count(&array->shape), shown = count < limit ? count : limit;
    for (int64_t index = 0; index < shown;) {
        char line[PER_LINE * 24], *end = line;
        do end += format_element(array, index++, end);
        while (index % PER_LINE && index < shown);
        print_line(" %s%s", line, index == shown && shown < count ? " ..." : "");
    }
}
