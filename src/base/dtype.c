// The table of element types, and conversions between them.
#include "base/dtype.h"

#include "base/arithmetic.h"

#include <math.h>

typedef struct DtypeTraits {
    const char *name;
    size_t size;
    bool is_float, is_signed;
} DtypeTraits;

static const DtypeTraits *dtype_traits(anl_dtype dtype) {
    static const DtypeTraits table[] = {
        [ANL_FLOAT32] = {"float32", 4, true, true}, [ANL_FLOAT16] = {"float16", 2, true, true},
        [ANL_FLOAT64] = {"float64", 8, true, true}, [ANL_BFLOAT16] = {"bfloat16", 2, true, true},
        [ANL_INT8] = {"int8", 1, false, true},      [ANL_UINT8] = {"uint8", 1, false, false},
        [ANL_INT16] = {"int16", 2, false, true},    [ANL_UINT16] = {"uint16", 2, false, false},
        [ANL_INT32] = {"int32", 4, false, true},    [ANL_UINT32] = {"uint32", 4, false, false},
        [ANL_INT64] = {"int64", 8, false, true},    [ANL_UINT64] = {"uint64", 8, false, false},
        [ANL_BOOL] = {"bool", 1, false, false},
    };
    return &table[(size_t)dtype < COUNT_OF(table) ? dtype : ANL_DTYPE_NONE];
}

size_t anl_dtype_size(anl_dtype dtype) {
    return dtype_traits(dtype)->size;
}

const char *anl_dtype_name(anl_dtype dtype) {
    return dtype_traits(dtype)->name;
}

bool dtype_is_float(anl_dtype dtype) {
    return dtype_traits(dtype)->is_float;
}

bool dtype_is_signed(anl_dtype dtype) {
    return dtype_traits(dtype)->is_signed;
}

typedef union FloatBits {
    float value;
    uint32_t bits;
} FloatBits;

float half_to_float(uint16_t half) {
    // Multiplying by 2^112 moves the exponent's bias, and normalises subnormals on the way.
    FloatBits result = {.bits = (half & 0x7fffU) << 13};
    if ((half & 0x7c00U) == 0x7c00U)
        result.bits |= 0x7f800000U;
    else
        result.value *= 0x1p112F;
    result.bits |= (half & 0x8000U) << 16;
    return result.value;
}

uint16_t half_from_float(float value) {
    FloatBits magnitude = {.value = fabsf(value)};
    uint32_t sign = signbit(value) ? 0x8000U : 0;
    if (!(magnitude.value < 0x1p16F)) return (uint16_t)(sign | (isnan(value) ? 0x7e00U : 0x7c00U));
    if (magnitude.value < 0x1p-14F) {
        // Beside 0.5 a float's last place is a subnormal half's, so the addition does the rounding.
        magnitude.value += 0.5F;
        return (uint16_t)(sign | (magnitude.bits & 0x7ffU));
    }
    uint32_t odd = magnitude.bits >> 13 & 1;
    return (uint16_t)(sign | (magnitude.bits - (112U << 23) + 0xfffU + odd) >> 13);
}

float bfloat16_to_float(uint16_t bfloat16) {
    return (FloatBits){.bits = (uint32_t)bfloat16 << 16}.value;
}

uint16_t bfloat16_from_float(float value) {
    uint32_t bits = (FloatBits){.value = value}.bits;
    if (isnan(value)) return (uint16_t)(bits >> 16 | 0x40U);
    return (uint16_t)((bits + 0x7fffU + (bits >> 16 & 1)) >> 16);
}

static int64_t integer_from_real(double value, anl_dtype dtype) {
    if (dtype == ANL_BOOL) return value != 0;
    if (isnan(value)) return 0;
    if (dtype == ANL_UINT64 && value >= 0x1p63) return value >= 0x1p64 ? -1 : (int64_t)(uint64_t)value;
    return value >= 0x1p63 ? INT64_MAX : value <= -0x1p63 ? INT64_MIN : (int64_t)value;
}

static double load_real(const void *elements, anl_dtype dtype, int64_t index) {
    switch (dtype) {
    case ANL_FLOAT32: return ((const float *)elements)[index];
    case ANL_FLOAT16: return half_to_float(((const uint16_t *)elements)[index]);
    case ANL_BFLOAT16: return bfloat16_to_float(((const uint16_t *)elements)[index]);
    default: return ((const double *)elements)[index];
    }
}

static int64_t load_integer(const void *elements, anl_dtype dtype, int64_t index) {
    switch (dtype) {
    case ANL_BOOL: return ((const uint8_t *)elements)[index] != 0;
    case ANL_UINT8: return ((const uint8_t *)elements)[index];
    case ANL_INT8: return ((const int8_t *)elements)[index];
    case ANL_UINT16: return ((const uint16_t *)elements)[index];
    case ANL_INT16: return ((const int16_t *)elements)[index];
    case ANL_UINT32: return ((const uint32_t *)elements)[index];
    case ANL_INT32: return ((const int32_t *)elements)[index];
    default: return ((const int64_t *)elements)[index];
    }
}

static void store_real(void *elements, anl_dtype dtype, int64_t index, double value) {
    switch (dtype) {
    case ANL_FLOAT32: ((float *)elements)[index] = (float)value; break;
    case ANL_FLOAT16: ((uint16_t *)elements)[index] = half_from_float((float)value); break;
    case ANL_BFLOAT16: ((uint16_t *)elements)[index] = bfloat16_from_float((float)value); break;
    default: ((double *)elements)[index] = value; break;
    }
}

static void store_integer(void *elements, anl_dtype dtype, int64_t index, int64_t value) {
    switch (anl_dtype_size(dtype)) {
    case 1: ((uint8_t *)elements)[index] = dtype == ANL_BOOL ? value != 0 : (uint8_t)value; break;
    case 2: ((uint16_t *)elements)[index] = (uint16_t)value; break;
    case 4: ((uint32_t *)elements)[index] = (uint32_t)value; break;
    default: ((int64_t *)elements)[index] = value; break;
    }
}

double element_get_real(const void *elements, anl_dtype dtype, int64_t index) {
    if (dtype_is_float(dtype)) return load_real(elements, dtype, index);
    int64_t value = load_integer(elements, dtype, index);
    return dtype == ANL_UINT64 ? (double)(uint64_t)value : (double)value;
}

int64_t element_get_integer(const void *elements, anl_dtype dtype, int64_t index) {
    if (dtype_is_float(dtype)) return integer_from_real(load_real(elements, dtype, index), ANL_INT64);
    return load_integer(elements, dtype, index);
}

void element_set_real(void *elements, anl_dtype dtype, int64_t index, double value) {
    if (dtype_is_float(dtype))
        store_real(elements, dtype, index, value);
    else
        store_integer(elements, dtype, index, integer_from_real(value, dtype));
}

void element_set_integer(void *elements, anl_dtype dtype, int64_t index, int64_t value) {
    if (dtype_is_float(dtype))
        store_real(elements, dtype, index, (double)value);
    else
        store_integer(elements, dtype, index, value);
}
