// The fragments that a lane of product.comp holds, and how each kind of arithmetic multiplies them.

#if defined(HALF_ARITHMETIC)
const int INPUT_WORDS = DEPTH_RUN / 2;
#elif defined(DEPTHWISE)
const int INPUT_WORDS = 4;
#else
const int INPUT_WORDS = DEPTH_RUN;
#endif

// Kept as the words that were loaded: anything computed from them would have to wait for the load.
uint inputs[STAGES][COLUMNS][INPUT_ROWS][SLOTS][INPUT_WORDS];
uint weights[STAGES][WEIGHT_ROWS][OUTPUTS][WEIGHT_WORDS];

#ifdef INTEGER
#define Quad ivec4
#define as_floats intBitsToFloat
#define as_quad ivec4
#else
#define Quad vec4
#define as_floats vec4
#define as_quad uintBitsToFloat
#endif

#ifdef USES_MATRICES

#define SIDE FRAGMENT_DEPTH
#define ROW_MAJOR gl_CooperativeMatrixLayoutRowMajor
#define COLUMN_MAJOR gl_CooperativeMatrixLayoutColumnMajor
#define Matrix(type, use) coopmat<type, gl_ScopeSubgroup, SIDE, SIDE, use>

Matrix(float, gl_MatrixUseAccumulator) sums[COLUMNS][ROWS][OUTPUTS];

int element_of(int slot, int within, int slot_step) {
    return (within & -slot_step) * SLOTS + slot * slot_step + (within & slot_step - 1);
}

void sums_clear() {
    EACH(column, COLUMNS) EACH(row, ROWS) EACH(fragment, OUTPUTS)
        sums[column][row][fragment] = Matrix(float, gl_MatrixUseAccumulator)(0);
}

// Where the driver's lanes are not ours, each fragment is relayed through the team's part of shared memory.
const int RELAY_SIZE = IS_RELAYED ? PIXEL_TEAMS * OUTPUT_TEAMS * SPLIT * SIDE * SIDE : 1;
shared float relayed_sums[RELAY_SIZE];

int relay_index(int slot, int within) {
    return (team * SIDE + pixel_in_fragment(slot)) * SIDE + run_of(SIDE / 4) * 4 + within;
}

// A fragment's slots are asked for in order, by all lanes together.
vec4 sums_quad(int column, int row, int fragment, int slot, int quad) {
    vec4 value;
    if (IS_RELAYED) {
        if (slot == 0) {
            subgroupBarrier();
            coopMatStore(sums[column][row][fragment], relayed_sums, team * SIDE * SIDE, SIDE, ROW_MAJOR);
            subgroupBarrier();
        }
        EACH(i, 4) value[i] = relayed_sums[relay_index(slot, i)];
    } else {
        EACH(i, 4) value[i] = sums[column][row][fragment][element_of(slot, quad * 4 + i, SUM_SLOT_STEP)];
    }
    return value;
}

#ifdef TRIPLE
#define Factor bfloat16_t
const int PARTS = 3, WEIGHT_COUNT = WEIGHT_WORDS;
#define FACTOR(words, i, part) part_of(words[i], part)

// A float is the sum of three bfloat16. The first is rounded, so that the products that are dropped have either sign,
// and by hand, since drivers' conversions may truncate.
Factor part_of(uint bits, int part) {
    precise float high = uintBitsToFloat(bits + 0x8000u & 0xffff0000u), rest = uintBitsToFloat(bits) - high;
    precise float middle = uintBitsToFloat(floatBitsToUint(rest) & 0xffff0000u), low = rest - middle;
    return Factor(part == 0 ? high : part == 1 ? middle : low);
}

// The six largest products, the smallest first. Matrix cores truncate as they add, so they sum only one step.
#define ADD_PRODUCTS(PRODUCT) EACH(row, ROWS) EACH(fragment, OUTPUTS) { \
    Matrix(float, gl_MatrixUseAccumulator) step = Matrix(float, gl_MatrixUseAccumulator)(0); \
    EACH(tap, TAP_ROWS) step = PRODUCT(1, 1, PRODUCT(2, 0, PRODUCT(0, 2, step))); \
    EACH(tap, TAP_ROWS) step = PRODUCT(1, 0, PRODUCT(0, 1, step)); \
    EACH(tap, TAP_ROWS) step = PRODUCT(0, 0, step); \
    sums[column][row][fragment] = sums[column][row][fragment] + step; \
}
#else
#define Factor float16_t
const int PARTS = 1, WEIGHT_COUNT = 2 * WEIGHT_WORDS;
#define FACTOR(words, i, part) unpackFloat2x16(words[i >> 1])[i & 1]
#define ADD_PRODUCTS(PRODUCT) EACH(tap, TAP_ROWS) EACH(row, ROWS) EACH(fragment, OUTPUTS) \
    sums[column][row][fragment] = PRODUCT(0, 0, sums[column][row][fragment]);
#endif

shared Factor relayed_factors[RELAY_SIZE];

// Declares a matrix of the factors that `value` gives for each `slot` and `i`.
#define BUILD(name, use, slots, count, element, value) \
    Matrix(Factor, use) name = Matrix(Factor, use)(Factor(0.0)); \
    if (IS_RELAYED) subgroupBarrier(); \
    EACH(slot, slots) EACH(i, count) { \
        if (IS_RELAYED) relayed_factors[relay_index(slot + (i >> 2), i & 3)] = value; \
        else name[element] = value; \
    } \
    if (IS_RELAYED) { \
        subgroupBarrier(); \
        coopMatLoad(name, relayed_factors, team * SIDE * SIDE, SIDE, use == gl_MatrixUseA ? ROW_MAJOR : COLUMN_MAJOR); \
    }

#define MULTIPLY(input_use, weight_use, PRODUCT) \
    Matrix(Factor, weight_use) taps[TAP_ROWS][OUTPUTS][PARTS]; \
    EACH(tap, TAP_ROWS) EACH(fragment, OUTPUTS) EACH(part, PARTS) { \
        BUILD(built, weight_use, 1, WEIGHT_COUNT, i, FACTOR(weights[stage][tap][fragment], i, part)) \
        taps[tap][fragment][part] = built; \
    } \
    EACH(column, COLUMNS) { \
        Matrix(Factor, input_use) lines[INPUT_ROWS][PARTS]; \
        EACH(line, INPUT_ROWS) EACH(part, PARTS) { \
            BUILD(built, input_use, SLOTS, DEPTH_RUN, element_of(slot, i, INPUT_SLOT_STEP), \
                  FACTOR(inputs[stage][column][line][slot], i, part)) \
            lines[line][part] = built; \
        } \
        ADD_PRODUCTS(PRODUCT) \
    }

#define INPUT_TIMES_WEIGHTS(input_part, weight_part, addend) \
    coopMatMulAdd(lines[line_of(row, tap)][input_part], taps[tap][fragment][weight_part], addend)
#define WEIGHTS_TIMES_INPUT(input_part, weight_part, addend) \
    coopMatMulAdd(taps[tap][fragment][weight_part], lines[line_of(row, tap)][input_part], addend)

void multiply(int stage) {
    if (INPUT_FIRST) {
        MULTIPLY(gl_MatrixUseA, gl_MatrixUseB, INPUT_TIMES_WEIGHTS)
    } else {
        MULTIPLY(gl_MatrixUseB, gl_MatrixUseA, WEIGHTS_TIMES_INPUT)
    }
}

#else

Quad sums[COLUMNS][ROWS][OUTPUTS];

void sums_clear() {
    EACH(column, COLUMNS) EACH(row, ROWS) EACH(fragment, OUTPUTS) sums[column][row][fragment] = Quad(0);
}

Quad sums_quad(int column, int row, int fragment, int slot, int quad) {
    return sums[column][row][fragment];
}

#define INPUT(i) inputs[stage][column][line_of(row, tap)][0][i]
#define WEIGHT(i) weights[stage][tap][fragment][i]
#define QUAD_OF(WORD, first) as_quad(uvec4(WORD(first), WORD(first + 1), WORD(first + 2), WORD(first + 3)))

#ifdef PACKED

// Half holds only the sum of one step.
#define HALVES(tap, i) unpackFloat2x16(weights[stage][tap][fragment][i])
#define ADD_ROW(partial, pair, tap) EACH(i, DEPTH_RUN) \
    partial = fma(f16vec4((pair)[i & 1]), f16vec4(HALVES(tap, 2 * i), HALVES(tap, 2 * i + 1)), partial);
#define LINE(line) unpackFloat2x16(inputs[stage][column][line][0][i >> 1])

// Winograd's F(2, 3) down the picture: four products for two rows instead of six.
void multiply_row_pair(int stage, int column, int row, int fragment) {
    f16vec4 even = f16vec4(0), odd = f16vec4(0);
    ADD_ROW(even, LINE(row + 1) + LINE(row + 2), 1 % WEIGHT_ROWS)
    ADD_ROW(odd, LINE(row + 2) - LINE(row + 1), 2 % WEIGHT_ROWS)
    f16vec4 upper = even + odd, lower = even - odd;
    ADD_ROW(upper, LINE(row) - LINE(row + 2), 0)
    ADD_ROW(lower, LINE(row + 3) - LINE(row + 1), WEIGHT_ROWS - 1)
    sums[column][row][fragment] += vec4(upper);
    sums[column][row + 1][fragment] += vec4(lower);
}

void multiply(int stage) {
    EACH(column, COLUMNS) EACH(row, ROWS) EACH(fragment, OUTPUTS) {
        if (WEIGHT_ROWS == TAP_ROWS) {
            f16vec4 partial = f16vec4(0);
            EACH(tap, TAP_ROWS) ADD_ROW(partial, LINE(line_of(row, tap)), tap)
            sums[column][row][fragment] += vec4(partial);
        } else if (row % 2 == 0) {
            multiply_row_pair(stage, column, row, fragment);
        }
    }
}

#else

void multiply(int stage) {
    EACH(column, COLUMNS) EACH(row, ROWS) EACH(fragment, OUTPUTS) {
#ifdef DEPTHWISE
        EACH(tap, TAP_ROWS) {
            vec4 quad = INPUT_IS_HALF ? unpack_halves(uvec2(INPUT(0), INPUT(1))) : QUAD_OF(INPUT, 0);
            sums[column][row][fragment] += quad * QUAD_OF(WEIGHT, 0);
        }
#else
        EACH(tap, TAP_ROWS) EACH(i, DEPTH_RUN)
            sums[column][row][fragment] += as_quad(uvec4(INPUT(i))) * QUAD_OF(WEIGHT, 4 * i);
#endif
    }
}

#endif
#endif
