// Generates the primitives that work along their inputs' last axis.
#include "kernels/generate.h"

anl_shape random_shape(Trial *trial, int rank_limit, int64_t count_limit) {
    Random *random = &trial->random;
    anl_shape shape = {.rank = random_chance(random, 4) ? 0 : (int)random_between(random, 1, rank_limit)};
    int first = (int)random_between(random, 0, ANL_MAX_RANK);
    for (int i = 0; i < shape.rank; i++) {
        int64_t fair = (int64_t)pow((double)count_limit, 1.0 / (shape.rank - i));
        int64_t size = random_size(random, larger(fair / 16, 1), larger(smaller(3 * fair, count_limit), 1));
        if (shape.rank > 1 && random_chance(random, 18)) size = 1;
        shape.dims[(first + i) % shape.rank] = size;
        count_limit /= size;
    }
    return shape;
}

unsigned random_axes(Trial *trial, int rank) {
    return (unsigned)random_between(&trial->random, 0, (1 << rank) - 1);
}

static anl_shape with_axis(anl_shape shape, int64_t size) {
    shape.dims[shape.rank++] = size;
    return shape;
}

// Rows of one length, which lie along memory or across it.
typedef struct Rows {
    anl_shape leading;
    int64_t length;
    unsigned outer;
} Rows;

static Rows random_rows(Trial *trial, Primitive primitive, int64_t length_limit) {
    Random *random = &trial->random;
    trial->step.primitive = primitive;
    Rows rows = {.length = random_size(random, 1, length_limit * trial->options.scale)};
    rows.leading =
        random_shape(trial, random_chance(random, 10) ? 6 : 3, 60000 * trial->options.scale / (rows.length + 4));
    if (random_chance(random, 40)) rows.outer = 1U << rows.leading.rank | (random_chance(random, 50) ? 1 : 0);
    return rows;
}

static Placement rows_placement(const Rows *rows, anl_dtype dtype, int64_t length) {
    return (Placement){dtype, with_axis(rows->leading, length), .outer = rows->outer};
}

// Values that suit the step's way of combining them.
static void fill_combinable(Trial *trial, Tensor *tensor) {
    Random *random = &trial->random;
    Combine combine = trial->step.parameters.combine;
    if (combine == COMBINE_PRODUCT) {
        // Odd integers never wrap to zero, and these floats keep a long product in range.
        double reach = 1 / sqrt((double)tensor->view.shape.dims[tensor->view.shape.rank - 1] + 4);
        for (int64_t i = 0; i < tensor->count; i++) {
            double sign = random_chance(random, 50) ? 1 : -1;
            if (dtype_is_float(tensor->dtype))
                tensor_set_real(tensor, i, sign * exp(random_real(random, -reach, reach)));
            else
                tensor_set_integer(tensor, i, random_between(random, -9, 9) | 1);
        }
    } else if (combine != COMBINE_SUM && combine != COMBINE_REPLACE && random_chance(random, 40)) {
        fill_whole(trial, tensor, -40, -2);
    } else if (!dtype_is_float(tensor->dtype) || combine == COMBINE_REPLACE) {
        fill_extreme(trial, tensor);
    } else {
        double centre = (double)random_between(random, -1, 1) * (combine == COMBINE_SUM ? 0.25 : 3);
        fill_uniform(trial, tensor, centre - 1, centre + 1);
    }
}

void generate_reduce(Trial *trial) {
    static const Combine combines[] = {COMBINE_SUM,     COMBINE_MAX, COMBINE_MAX_POSITION, COMBINE_SUM,
                                       COMBINE_PRODUCT, COMBINE_MIN, COMBINE_MIN_POSITION};
    Combine combine = trial->step.parameters.combine = combines[trial->seed % COUNT_OF(combines)];
    Rows rows = random_rows(trial, PRIMITIVE_REDUCE, 100000);
    Storage storage = random_storage(trial, 15);
    fill_combinable(
        trial, trial_add_input(trial, rows_placement(&rows, storage_dtype(trial, storage, ANL_INT64), rows.length)));
    anl_dtype dtype = combine >= COMBINE_MIN_POSITION ? ANL_INT64 : storage_dtype(trial, storage, ANL_INT64);
    trial_add_output(trial, (Placement){dtype, rows.leading});
    add_epilogue(trial, rows.leading.rank - 1);
}

void generate_scan(Trial *trial) {
    trial->step.parameters.combine = trial->seed % 3 == 2 ? COMBINE_PRODUCT : COMBINE_SUM;
    Rows rows = random_rows(trial, PRIMITIVE_SCAN, 20000);
    Storage storage = random_storage(trial, 25);
    fill_combinable(
        trial, trial_add_input(trial, rows_placement(&rows, storage_dtype(trial, storage, ANL_INT64), rows.length)));
    trial_add_output(trial, rows_placement(&rows, storage_dtype(trial, storage, ANL_INT64), rows.length));
}

void generate_normalize(Trial *trial) {
    Random *random = &trial->random;
    Parameters *parameters = &trial->step.parameters;
    parameters->normalization = trial->seed % 4;
    Rows rows = random_rows(trial, PRIMITIVE_NORMALIZE, 40000);
    Storage storage = random_storage(trial, 0);
    Tensor *input = trial_add_input(trial, rows_placement(&rows, storage_dtype(trial, storage, 0), rows.length));
    // Far from zero, a softmax needs its maximum taken out and a variance its mean.
    double centre = random_chance(random, 35) ? (random_chance(random, 50) ? 200 : -200) : 0;
    double reach = random_chance(random, 25) ? 60 : 3;
    fill_uniform(trial, input, centre - reach, centre + reach);
    if (parameters->normalization >= NORMALIZE_STANDARD) {
        parameters->epsilon = random_chance(random, 50) ? 1e-5F : 0.5F;
    } else if (random_chance(random, 30)) {
        int64_t masked = random_between(random, 0, rows.length - 1);
        for (int64_t i = 0; i < input->count; i++)
            if (i % rows.length < masked) tensor_set_real(input, i, -INFINITY);
    }
    trial_add_output(trial, rows_placement(&rows, storage_dtype(trial, storage, 0), rows.length));
    add_epilogue(trial, rows.leading.rank);
}

static void fill_indices(Trial *trial, Tensor *indices, int64_t length) {
    Random *random = &trial->random;
    fill_whole(trial, indices, -length, length - 1);
    const int64_t bad[] = {length, -length - 1, (int64_t)1 << 32, -((int64_t)1 << 32), INT64_MAX, INT64_MIN};
    for (int64_t left = trial->seed % 3 == 1 ? random_size(random, 1, 6) : 0; left > 0; left--) {
        int64_t position = random_between(random, 0, indices->count - 1);
        tensor_set_integer(indices, position, RANDOM_ITEM(random, bad));
    }
}

void generate_gather(Trial *trial) {
    Rows rows = random_rows(trial, PRIMITIVE_GATHER, 300);
    anl_dtype dtype = random_chance(&trial->random, 40) ? ANL_FLOAT32 : random_dtype(trial);
    // In a plain Gather, each axis belongs to either the data or the indices.
    Placement data = rows_placement(&rows, dtype, rows.length), indices = {ANL_INT64, rows.leading};
    if (random_chance(&trial->random, 70)) {
        data.broadcast = random_axes(trial, rows.leading.rank);
        indices.broadcast = ~data.broadcast;
    }
    fill_extreme(trial, trial_add_input(trial, data));
    fill_indices(trial, trial_add_input(trial, indices), rows.length);
    trial_add_output(trial, (Placement){dtype, rows.leading});
}

void generate_scatter(Trial *trial) {
    static const Combine combines[] = {COMBINE_REPLACE, COMBINE_SUM, COMBINE_MAX, COMBINE_PRODUCT, COMBINE_MIN};
    Combine combine = trial->step.parameters.combine = combines[trial->seed % COUNT_OF(combines)];
    Rows rows = random_rows(trial, PRIMITIVE_SCATTER, 1000);
    int64_t updates = random_size(&trial->random, 1, 2 * rows.length + 3);
    anl_dtype dtype =
        combine == COMBINE_REPLACE ? random_dtype(trial) : storage_dtype(trial, random_storage(trial, 25), ANL_INT64);
    Placement indices = rows_placement(&rows, ANL_INT64, updates);
    if (random_chance(&trial->random, 40)) indices.broadcast = random_axes(trial, rows.leading.rank);
    fill_combinable(trial, trial_add_input(trial, rows_placement(&rows, dtype, rows.length)));
    fill_indices(trial, trial_add_input(trial, indices), rows.length);
    fill_combinable(trial, trial_add_input(trial, rows_placement(&rows, dtype, updates)));
    trial_add_output(trial, rows_placement(&rows, dtype, rows.length));
}

void generate_sort(Trial *trial) {
    Random *random = &trial->random;
    trial->step.parameters.descending = (int32_t)(trial->seed % 2);
    Rows rows = random_rows(trial, PRIMITIVE_SORT, 9000 / trial->options.scale + 1);
    if (rows.length > 500) rows = (Rows){SHAPE(random_between(random, 1, 2)), rows.length};
    anl_dtype dtype = storage_dtype(trial, random_storage(trial, 25), ANL_INT64);
    Tensor *input = trial_add_input(trial, rows_placement(&rows, dtype, rows.length));
    if (random_chance(random, 40))
        fill_whole(trial, input, -9, 9);
    else
        fill_extreme(trial, input);
    int64_t kept = random_chance(random, 30) ? rows.length : random_size(random, 1, rows.length);
    trial_add_output(trial, rows_placement(&rows, ANL_INT64, kept));
}

static void fill_flags(Trial *trial, Tensor *flags) {
    static const int densities[] = {0, 3, 50, 50, 90, 100};
    int percent = RANDOM_ITEM(&trial->random, densities);
    for (int64_t i = 0; i < flags->count; i++) tensor_set_integer(flags, i, random_chance(&trial->random, percent));
}

void generate_suppress(Trial *trial) {
    // The corners are small whole numbers, so no overlap lies within a rounding of these.
    static const float thresholds[] = {0, 0.14142F, 0.31831F, 0.47712F, 0.69315F};
    Random *random = &trial->random;
    Rows rows = random_rows(trial, PRIMITIVE_SUPPRESS, 3000 / trial->options.scale + 1);
    if (rows.length > 100) rows = (Rows){SHAPE(random_between(random, 1, 3)), rows.length};
    trial->step.parameters.threshold = RANDOM_ITEM(random, thresholds);
    trial->step.parameters.limit = random_chance(random, 50) ? INT32_MAX : (int32_t)random_size(random, 1, rows.length);
    Placement placement = {ANL_FLOAT32, with_axis(with_axis(rows.leading, rows.length), 4)};
    if (random_chance(random, 30)) placement.broadcast = random_axes(trial, rows.leading.rank);
    Tensor *boxes = trial_add_input(trial, placement);
    for (int64_t i = 0, reach = (int64_t)sqrt((double)rows.length); i < boxes->count; i++) {
        if (i % 4 < 2)
            tensor_set_integer(boxes, i, random_between(random, -reach, reach));
        else
            tensor_set_integer(boxes, i, tensor_integer(boxes, i - 2) + random_between(random, 0, 12));
    }
    fill_flags(trial, trial_add_input(trial, rows_placement(&rows, ANL_BOOL, rows.length)));
    trial_add_output(trial, rows_placement(&rows, ANL_BOOL, rows.length));
}

void generate_compact(Trial *trial) {
    Rows rows = random_rows(trial, PRIMITIVE_COMPACT, 50000);
    fill_flags(trial, trial_add_input(trial, rows_placement(&rows, ANL_BOOL, rows.length)));
    int64_t capacity =
        random_chance(&trial->random, 40) ? rows.length : random_size(&trial->random, 1, rows.length + 9);
    trial_add_output(trial, rows_placement(&rows, ANL_INT64, capacity));
}
