// The ways of plan.h to combine floats or 64-bit integers. View 1 of the geometry decides which of the two it is.
#include "elements.glsl"

const uint COMBINE_SUM = 0, COMBINE_PRODUCT = 1, COMBINE_MIN = 2, COMBINE_MAX = 3, COMBINE_MIN_POSITION = 4,
           COMBINE_MAX_POSITION = 5, COMBINE_REPLACE = 6;
layout(constant_id = 3) const uint COMBINE = COMBINE_SUM;

const bool SEEKS_LEAST = COMBINE == COMBINE_MIN || COMBINE == COMBINE_MIN_POSITION;
const bool SEEKS_POSITION = COMBINE == COMBINE_MIN_POSITION || COMBINE == COMBINE_MAX_POSITION;

// A value, and for an extreme where it was found.
#define Total uvec3

bool combines_floats() {
    return type_is_float(view_type(1));
}

Total total_of_nothing() {
    bool is_arithmetic = COMBINE <= COMBINE_PRODUCT; // whose identities are their own numbers, 0 and 1
    if (combines_floats()) return Total(value_of(is_arithmetic ? float(COMBINE) : SEEKS_LEAST ? INFINITY : -INFINITY), ~0u);
    if (is_arithmetic) return Total(COMBINE, 0, ~0u);
    return Total(Long(0, 0x80000000u) - uint(SEEKS_LEAST), ~0u);
}

// As in NumPy, a NaN is both extremes.
Long extreme_key(Value value) {
    Long key = order_key(value, combines_floats());
    return SEEKS_LEAST ? (combines_floats() && value_is_nan(value) ? Long(~0u) : ~key) : key;
}

Total total_combine(Total a, Total b) {
    if (COMBINE == COMBINE_REPLACE) return b;
    if (COMBINE > COMBINE_PRODUCT) {
        Long a_key = extreme_key(a.xy), b_key = extreme_key(b.xy);
        return long_less(a_key, b_key, false) || (SEEKS_POSITION && a_key == b_key && b.z < a.z) ? b : a;
    }
    if (!combines_floats()) return Total(COMBINE == COMBINE_SUM ? long_add(a.xy, b.xy) : long_multiply(a.xy, b.xy), 0);
    float x = value_real(a.xy), y = value_real(b.xy);
    return Total(value_of(COMBINE == COMBINE_SUM ? x + y : x * y), 0);
}
