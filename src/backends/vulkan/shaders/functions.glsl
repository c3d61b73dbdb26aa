// Elementary functions, good to a few units in the last place. Vulkan promises far less of its own: sin only on
// [-pi, pi], log near 1 only absolutely, and nothing of infinities and NaNs.

const float LN2 = 0.693147181, LOG2_E = 1.44269504, HALF_PI = 1.57079633;

bvec4 is_nan(vec4 x) {
    return greaterThan(magnitude_bits(x), uvec4(FLOAT_OVERFLOW));
}

bvec4 is_finite(vec4 x) {
    return lessThan(magnitude_bits(x), uvec4(FLOAT_OVERFLOW));
}

bvec4 both(bvec4 a, bvec4 b) {
    return mix(bvec4(false), b, a);
}

bvec4 below(vec4 x, float limit) {
    return lessThan(x, vec4(limit));
}

vec4 flip_sign(vec4 x, uvec4 sign_bits) {
    return uintBitsToFloat(floatBitsToUint(x) ^ (sign_bits & 0x80000000u));
}

vec4 keep_nan(vec4 result, vec4 x) {
    return mix(result, x, is_nan(x));
}

// The leading 12 bits: the product of two such parts is exact.
vec4 high_part(vec4 x) {
    return uintBitsToFloat(floatBitsToUint(x) & 0xfffff000u);
}

// x * 2^n for |n| up to 250, in two steps so that it overflows to infinity.
vec4 scale_by_power(vec4 x, vec4 n) {
    ivec4 first = ivec4(n) >> 1, second = ivec4(n) - first;
    precise vec4 scaled = x * intBitsToFloat((first + 127) << 23) * intBitsToFloat((second + 127) << 23);
    return scaled;
}

// A GPU multiplies by the reciprocal, so 21 / 7 may fall short of 3. The exact residual corrects that.
vec4 float_divide(vec4 a, vec4 b) {
    precise vec4 q = a / b, q_high = high_part(q), b_high = high_part(b), q_low = q - q_high, b_low = b - b_high;
    precise vec4 residual = a - q_high * b_high - q_high * b_low - q_low * b_high - q_low * b_low;
    precise vec4 corrected = q + residual / b;
    return mix(q, corrected, both(is_finite(corrected), notEqual(residual, vec4(0))));
}

// Some drivers' roundEven takes ties away from zero. Half of a tie is no tie.
vec4 float_round(vec4 x) {
    vec4 nearest = roundEven(x);
    return mix(nearest, 2 * roundEven(0.5 * x), equal(abs(nearest - x), vec4(0.5)));
}

vec4 float_exp(vec4 x) {
    vec4 bounded = clamp(x, -110, 110), n = roundEven(bounded * LOG2_E);
    precise vec4 rest = bounded - n * 0.693359375 + n * 2.12194440e-4;
    return keep_nan(scale_by_power(exp(rest), n), x);
}

vec4 float_expm1(vec4 x) {
    vec4 series = 1.0 / 120 + x * (1.0 / 720 + x * (1.0 / 5040 + x * (1.0 / 40320)));
    series = x + x * x * (0.5 + x * (1.0 / 6 + x * (1.0 / 24 + x * series)));
    return mix(float_exp(x) - 1, series, below(abs(x), 0.5));
}

// The logarithm of m, where x = m * 2^exponent and m is within a factor of sqrt(2) of 1.
vec4 log_of_mantissa(vec4 x, out vec4 exponent) {
    ivec4 bits = floatBitsToInt(x), shift = (bits - 0x3f3504f3) >> 23;
    exponent = vec4(shift);
    vec4 m = intBitsToFloat(bits - (shift << 23)), s = (m - 1) / (m + 1), z = s * s;
    return s * (2 + z * (2.0 / 3 + z * (2.0 / 5 + z * (2.0 / 7 + z * (2.0 / 9)))));
}

vec4 float_log(vec4 x) {
    vec4 exponent, result = log_of_mantissa(x, exponent);
    result = mix(x, result + exponent * LN2, is_finite(x));
    return mix(mix(result, vec4(-INFINITY), equal(x, vec4(0))), vec4(NAN), below(x, 0));
}

vec4 float_log1p(vec4 x) {
    precise vec4 sum = 1 + x, kept = sum - 1;
    vec4 result = float_log(sum) * mix(vec4(1), x / kept, below(abs(x), 1e8));
    return mix(result, x, equal(kept, vec4(0)));
}

// The built-in's error grows with |x|, but only where the result is next to 0, and this is every network's hot path.
vec4 float_sigmoid(vec4 x) {
    return 1 / (1 + exp(-x));
}

vec4 float_tanh(vec4 x) {
    vec4 grown = float_expm1(2 * min(abs(x), 10));
    return keep_nan(flip_sign(min(grown / (grown + 2), 1), floatBitsToUint(x)), x);
}

// Least-squares fits: of erf(x) / x below 1, and of log2(1 - erf(x)) from 1 to 4.
vec4 float_erf(vec4 x) {
    vec4 z = x * x, t = min(abs(x), 4) - 1;
    vec4 near = -0.0268536886 + z * (0.0051880941 + z * (-0.000800814564 + z * 7.84710844e-05));
    near = x * (1.12837917 + z * (-0.376126256 + z * (0.112835822 + z * near)));
    vec4 far = -0.0598168747 + t * (0.0141622555 + t * (-0.00254636877 + t * 0.000242211655));
    far = 1 - exp2(-2.66841672 + t * (-3.80722346 + t * (-1.21637481 + t * far)));
    return mix(near, flip_sign(far, floatBitsToUint(x)), greaterThanEqual(z, vec4(1)));
}

// 32 binary digits of 2 / pi, from `position` on. The digit worth 1 is number 31.
uvec4 digits_of_two_over_pi(uvec4 position) {
    const uint DIGITS[8] =
        uint[](0, 0xa2f9836eu, 0x4e441529u, 0xfc2757d1u, 0xf534ddc0u, 0xdb629599u, 0x3c439041u, 0xfe5163abu);
    uvec4 word = min(position >> 5, 6), shift = position & 31;
    uvec4 high = uvec4(DIGITS[word.x], DIGITS[word.y], DIGITS[word.z], DIGITS[word.w]);
    uvec4 low = uvec4(DIGITS[word.x + 1], DIGITS[word.y + 1], DIGITS[word.z + 1], DIGITS[word.w + 1]);
    return high << shift | low >> 1 >> (31 - shift);
}

// Splits |x| into quarter turns and an angle within pi / 4, in fixed point with 62 bits of fraction (Payne and Hanek).
vec4 reduce_angle(vec4 x, out uvec4 quarters) {
    uvec4 bits = magnitude_bits(x), mantissa = bits & 0x7fffffu | 0x800000u, position = max(bits >> 23, 120) - 120;
    uvec4 high, low, spill, carry, unused;
    umulExtended(mantissa, digits_of_two_over_pi(position + 64), spill, unused);
    umulExtended(mantissa, digits_of_two_over_pi(position + 32), high, low);
    low = uaddCarry(low, spill, carry);
    high += carry + mantissa * digits_of_two_over_pi(position);
    ivec4 fraction = ivec4(high << 2 | low >> 30) + ivec4(low >> 29 & 1);
    vec4 angle = (vec4(fraction) + vec4(ivec4(low << 2)) * exp2(-32.0)) * (HALF_PI * exp2(-32.0));
    bvec4 small = below(abs(x), HALF_PI / 2);
    quarters = mix((high + 0x20000000u) >> 30, uvec4(0), small);
    return mix(angle, abs(x), small);
}

vec4 float_sin_or_cos(vec4 x, bool is_cos) {
    uvec4 quarters;
    vec4 angle = reduce_angle(x, quarters), z = angle * angle;
    quarters += is_cos ? uvec4(1) : floatBitsToUint(x) >> 31 << 1;
    vec4 sine = angle + angle * z * (-1.0 / 6 + z * (1.0 / 120 + z * (-1.0 / 5040 + z * (1.0 / 362880))));
    vec4 cosine = 1 + z * (-0.5 + z * (1.0 / 24 + z * (-1.0 / 720 + z * (1.0 / 40320))));
    return mix(vec4(NAN), flip_sign(mix(sine, cosine, bvec4(quarters & 1)), quarters << 30), is_finite(x));
}

vec4 float_atan(vec4 x) {
    vec4 size = min(abs(x), 1e30);
    bvec4 small = below(size, 0.414213562), medium = below(size, 2.41421356);
    vec4 t = mix(mix(-1 / size, (size - 1) / (size + 1), medium), size, small), z = t * t;
    vec4 series = 1.0 / 9 + z * (-1.0 / 11 + z * (1.0 / 13 + z * (-1.0 / 15)));
    series = t + t * z * (-1.0 / 3 + z * (1.0 / 5 + z * (-1.0 / 7 + z * series)));
    vec4 start = mix(mix(vec4(HALF_PI), vec4(HALF_PI / 2), medium), vec4(0), small);
    return keep_nan(flip_sign(start + series, floatBitsToUint(x)), x);
}

// Long division of the mantissas, 8 bits at a time, so the result is exact.
vec4 float_remainder(vec4 a, vec4 b) {
    uvec4 a_bits = magnitude_bits(a), b_bits = magnitude_bits(b), divisor = b_bits & 0x7fffffu | 0x800000u;
    uvec4 rest = (a_bits & 0x7fffffu | 0x800000u) % divisor;
    for (ivec4 gap = ivec4(a_bits >> 23) - ivec4(b_bits >> 23); any(greaterThan(gap, ivec4(0))); gap -= 8)
        rest = (rest << clamp(gap, 0, 8)) % divisor;
    vec4 result = flip_sign(scale_by_power(vec4(rest), vec4(b_bits >> 23) - 150), floatBitsToUint(a));
    result = keep_nan(mix(result, a, lessThan(a_bits, b_bits)), b);
    return mix(vec4(NAN), result, both(is_finite(a), notEqual(b, vec4(0))));
}

// For x >= 0. The whole part of the result's exponent is kept apart, so that it costs the fraction no bits.
vec4 positive_power(vec4 x, vec4 y) {
    vec4 exponent, fraction = log_of_mantissa(x, exponent) * LOG2_E;
    vec4 bounded = clamp(y, -1e30, 1e30), estimate = bounded * (exponent + fraction), n = roundEven(estimate);
    precise vec4 high = high_part(bounded), rest = high * exponent - n + (bounded - high) * exponent + bounded * fraction;
    bvec4 ordinary = both(both(is_finite(x), notEqual(x, vec4(0))), below(abs(estimate), 200));
    return mix(mix(vec4(INFINITY), vec4(0), below(estimate, 0)), scale_by_power(exp2(rest), n), ordinary);
}

// Multiplies for whole y below 16, so that 3^2 is exactly 9 and a constant square folds to one product.
vec4 float_power(vec4 x, vec4 y) {
    bvec4 whole = equal(y, floor(y));
    vec4 result = positive_power(abs(x), y);
    result = flip_sign(result, mix(uvec4(0), floatBitsToUint(x), equal(fract(y / 2), vec4(0.5))));
    result = mix(result, vec4(NAN), both(both(below(x, 0), is_finite(x)), not(whole)));
    result = mix(keep_nan(keep_nan(result, x), y), x, equal(x, vec4(1)));

    uvec4 count = uvec4(clamp(y, 0, 16));
    vec4 square = x * x, fourth = square * square;
    vec4 product = mix(vec4(1), x, bvec4(count & 1)) * mix(vec4(1), square, bvec4(count & 2)) *
                   mix(vec4(1), fourth, bvec4(count & 4)) * mix(vec4(1), fourth * fourth, bvec4(count & 8));
    return mix(result, product, both(equal(vec4(count), y), below(y, 16)));
}
