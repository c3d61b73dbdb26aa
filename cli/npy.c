// A .npy file is a magic string, a version, a length, a Python dictionary that long, and then the elements.
#include "npy.h"
#include "report.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

static const char magic[] = "\x93NUMPY";
enum { MAGIC_SIZE = sizeof magic - 1 };

static const char *const type_codes[] = {
    [ANL_FLOAT16] = "f2", [ANL_FLOAT32] = "f4", [ANL_FLOAT64] = "f8", [ANL_BFLOAT16] = "V2", [ANL_BOOL] = "b1",
    [ANL_INT8] = "i1",    [ANL_INT16] = "i2",   [ANL_INT32] = "i4",   [ANL_INT64] = "i8",    [ANL_UINT8] = "u1",
    [ANL_UINT16] = "u2",  [ANL_UINT32] = "u4",  [ANL_UINT64] = "u8",
};

// The text after `key` and its colon, or "".
static const char *header_value(const char *header, const char *key) {
    const char *found = strstr(header, key);
    return found ? found + strlen(key) + strspn(found + strlen(key), ": ") : "";
}

static anl_dtype parse_type(const char *text, bool *big_endian) {
    char order, code[4];
    if (sscanf(text, "'%c%3[^']'", &order, code) != 2) return ANL_DTYPE_NONE;
    *big_endian = order == '>';
    for (size_t dtype = 0; dtype < COUNT_OF(type_codes); dtype++)
        if (type_codes[dtype] && strcmp(type_codes[dtype], code) == 0) return (anl_dtype)dtype;
    return ANL_DTYPE_NONE;
}

static bool parse_shape(const char *text, anl_shape *shape) {
    if (*text++ != '(') return false;
    for (shape->rank = 0; *text != ')'; shape->rank++) {
        char *end;
        if (shape->rank == ANL_MAX_RANK) return false;
        shape->dims[shape->rank] = strtoll(text, &end, 10);
        if (end == text) return false;
        text = end + strspn(end, "L, ");
    }
    return element_count(shape) >= 0;
}

// Where the element at `index` in row-major order lies in column-major order.
static int64_t fortran_position(const anl_shape *shape, int64_t index) {
    int64_t position = 0;
    for (int axis = shape->rank - 1; axis >= 0; axis--) {
        position = position * shape->dims[axis] + index % shape->dims[axis];
        index /= shape->dims[axis];
    }
    return position;
}

static void copy_elements(Array *array, const uint8_t *source, bool fortran_order, bool big_endian) {
    uint8_t *target = array->data = allocate(array_bytes(array), 1);
    if (!fortran_order && !big_endian) {
        memcpy(target, source, array_bytes(array));
        return;
    }
    size_t size = anl_dtype_size(array->dtype);
    for (int64_t index = 0, count = element_count(&array->shape); index < count; index++) {
        const uint8_t *element = source + size * (fortran_order ? fortran_position(&array->shape, index) : index);
        for (size_t byte = 0; byte < size; byte++) *target++ = element[big_endian ? size - 1 - byte : byte];
    }
}

bool npy_decode(const char *path, Bytes file, Array *array) {
    if (file.size < MAGIC_SIZE + 6 || memcmp(file.data, magic, MAGIC_SIZE) != 0)
        return FAIL("%s: not a .npy file (the name of a raw file ends in .bin)", path);
    size_t length_size = file.data[MAGIC_SIZE] == 1 ? 2 : 4, start = MAGIC_SIZE + 2 + length_size;
    uint32_t length = 0;
    memcpy(&length, file.data + MAGIC_SIZE + 2, length_size);
    if (length == 0 || length > file.size - start) return FAIL("%s: the file is cut short", path);

    char *header = (char *)file.data + start;
    header[length - 1] = '\0'; // over its newline
    bool big_endian = false;
    array->dtype = parse_type(header_value(header, "'descr'"), &big_endian);
    if (!array->dtype) return FAIL("%s: the elements are not booleans, integers or floats", path);
    if (!parse_shape(header_value(header, "'shape'"), &array->shape))
        return FAIL("%s: the shape is damaged or has over %d axes", path, ANL_MAX_RANK);
    if (array_bytes(array) > file.size - start - length) return FAIL("%s: the file is cut short", path);
    copy_elements(array, file.data + start + length, *header_value(header, "'fortran_order'") == 'T', big_endian);
    return true;
}

void npy_write(const Array *array, FILE *stream) {
    enum { PREFIX_SIZE = MAGIC_SIZE + 4, ALIGNMENT = 64 };
    char header[80 + ANL_MAX_RANK * 22];
    int used = sprintf(header, "{'descr': '<%s', 'fortran_order': False, 'shape': (", type_codes[array->dtype]);
    for (int axis = 0; axis < array->shape.rank; axis++)
        used += sprintf(header + used, "%" PRId64 ", ", array->shape.dims[axis]);
    used += sprintf(header + used, ")}");
    int length = (PREFIX_SIZE + used + ALIGNMENT) / ALIGNMENT * ALIGNMENT - PREFIX_SIZE;
    fprintf(stream, "%s%c%c%c%c%-*s\n", magic, 1, 0, length & 255, length >> 8, length - 1, header);
    fwrite(array->data, 1, array_bytes(array), stream);
}
