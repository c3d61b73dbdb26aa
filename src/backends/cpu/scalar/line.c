// The primitives that take one line of the last axis at a time: reduce, scan, normalize, sort, suppress and compact.
#include "backends/cpu/scalar/scalar.h"

#include <math.h>

// An unsigned number that orders as the element does, with NaN the largest and both zeros equal.
static inline uint64_t order_key(Line line, int64_t index) {
    const uint64_t sign = (uint64_t)1 << 63;
    Value value = line_get(line, index);
    if (line.dtype == ANL_INT64) return (uint64_t)value.integer ^ sign;
    if (isnan(value.real)) return UINT64_MAX;
    return value.real < 0 ? ~(uint64_t)value.integer : (uint64_t)value.integer | sign;
}

static int64_t extreme_float_position(const float *line, int64_t length, int64_t stride, float sign) {
    int64_t position = 0;
    float best = sign * line[0];
    for (int64_t i = 1; i < length && !isnan(best); i++) {
        if (sign * line[i * stride] <= best) continue;
        best = sign * line[i * stride];
        position = i;
    }
    return position;
}

// As in NumPy, a NaN is both extremes.
static int64_t extreme_position(Line line, bool largest) {
    if (line.dtype == ANL_FLOAT32)
        return extreme_float_position((const float *)line.data, line.length, line.stride, largest ? 1 : -1);
    int64_t position = 0;
    uint64_t best = order_key(line, 0);
    for (int64_t i = 0; i < line.length; i++) {
        uint64_t key = order_key(line, i);
        if (key == UINT64_MAX && line.dtype != ANL_INT64) return i;
        if (largest ? key <= best : key >= best) continue;
        best = key;
        position = i;
    }
    return position;
}

static void reduce_line(const Job *job, int64_t number, Worker *worker) {
    (void)worker;
    Line input = input_line(job, 0, number);
    Combine combine = job->step->parameters.combine;
    Value total = line_get(input, 0);
    if (combine >= COMBINE_MIN_POSITION)
        total.integer = extreme_position(input, combine == COMBINE_MAX_POSITION);
    else
        for (int64_t i = 1; i < input.length; i++)
            total = value_combine(combine, input.dtype, total, line_get(input, i));
    line_set(output_element(job, number), 0, total);
}

static void scan_line(const Job *job, int64_t number, Worker *worker) {
    (void)worker;
    Line input = input_line(job, 0, number), output = output_line(job, number);
    Value total = line_get(input, 0);
    for (int64_t i = 0; i < input.length; i++) {
        if (i > 0) total = value_combine(job->step->parameters.combine, input.dtype, total, line_get(input, i));
        line_set(output, i, total);
    }
}

static void normalize_line(const Job *job, int64_t number, Worker *worker) {
    (void)worker;
    Line input = input_line(job, 0, number), output = output_line(job, number);
    Normalization kind = job->step->parameters.normalization;
    bool soft = kind == NORMALIZE_SOFTMAX || kind == NORMALIZE_LOG_SOFTMAX;
    double centre = soft ? -INFINITY : 0, sum = 0, length = (double)input.length;
    for (int64_t i = 0; i < input.length && kind != NORMALIZE_RMS; i++)
        centre = soft ? fmax(centre, line_get(input, i).real) : centre + line_get(input, i).real;
    if (!soft) centre /= length;
    for (int64_t i = 0; i < input.length; i++) {
        double x = line_get(input, i).real - centre;
        sum += soft ? exp(x) : x * x;
    }
    double deviation = sqrt(sum / length + job->step->parameters.epsilon);
    for (int64_t i = 0; i < input.length; i++) {
        double x = line_get(input, i).real - centre;
        line_set(output, i, (Value){kind == NORMALIZE_SOFTMAX ? exp(x) / sum : soft ? x - log(sum) : x / deviation});
    }
}

typedef struct Ranked {
    uint64_t key;
    int64_t position;
} Ranked;

static bool ranks_after(Ranked a, Ranked b) {
    return a.key != b.key ? a.key > b.key : a.position > b.position;
}

static void sift_down(Ranked *heap, int64_t count, int64_t place, Ranked item) {
    for (int64_t child; (child = 2 * place + 1) < count; place = child) {
        if (child + 1 < count && ranks_after(heap[child + 1], heap[child])) child++;
        if (!ranks_after(heap[child], item)) break;
        heap[place] = heap[child];
    }
    heap[place] = item;
}

// A heap holds the first K so far, with the last of them on top.
static void sort_line(const Job *job, int64_t number, Worker *worker) {
    Line input = input_line(job, 0, number), output = output_line(job, number);
    uint64_t flip = job->step->parameters.descending ? UINT64_MAX : 0;
    Ranked *heap = worker->scratch;
    int64_t count = output.length;
    for (int64_t i = count - 1; i >= 0; i--) sift_down(heap, count, i, (Ranked){order_key(input, i) ^ flip, i});
    for (int64_t i = count; i < input.length; i++) {
        Ranked item = {order_key(input, i) ^ flip, i};
        if (ranks_after(heap[0], item)) sift_down(heap, count, 0, item);
    }
    while (count-- > 0) {
        line_set(output, count, (Value){.integer = heap[0].position});
        sift_down(heap, count, 0, heap[count]);
    }
}

typedef struct Box {
    float low_x, low_y, high_x, high_y;
} Box;

static float box_area(Box box) {
    return (box.high_x - box.low_x) * (box.high_y - box.low_y);
}

static float shared_length(float low_a, float high_a, float low_b, float high_b) {
    float length = (high_a < high_b ? high_a : high_b) - (low_a > low_b ? low_a : low_b);
    return length > 0 ? length : 0;
}

static float box_overlap(Box a, Box b) {
    float shared =
        shared_length(a.low_x, a.high_x, b.low_x, b.high_x) * shared_length(a.low_y, a.high_y, b.low_y, b.high_y);
    return shared > 0 ? shared / (box_area(a) + box_area(b) - shared) : 0;
}

static void suppress_line(const Job *job, int64_t number, Worker *worker) {
    const Parameters *parameters = &job->step->parameters;
    Line candidates = input_line(job, 1, number), output = output_line(job, number);
    Box *kept = worker->scratch;
    int64_t count = 0;
    for (int64_t i = 0; i < output.length; i++) {
        bool keep = count < parameters->limit && line_get(candidates, i).integer;
        if (keep) {
            Line line = input_line(job, 0, number * output.length + i);
            const float *corners = (const float *)line.data;
            kept[count] = (Box){corners[0], corners[line.stride], corners[2 * line.stride], corners[3 * line.stride]};
        }
        for (int64_t j = 0; keep && j < count; j++) keep = !(box_overlap(kept[j], kept[count]) > parameters->threshold);
        count += keep;
        line_set(output, i, (Value){.integer = keep});
    }
}

static void compact_line(const Job *job, int64_t number, Worker *worker) {
    (void)worker;
    Line input = input_line(job, 0, number), output = output_line(job, number);
    int64_t count = 0;
    for (int64_t i = 0; i < input.length && count < output.length; i++)
        if (input.data[i * input.stride]) line_set(output, count++, (Value){.integer = i});
    while (count < output.length) line_set(output, count++, (Value){.integer = -1});
}

static anl_status sort_prepare(Job *job) {
    job->scratch_bytes = line_length(&job->step->output) * (int64_t)sizeof(Ranked);
    job->most_tasks = line_count(&job->step->output);
    return ANL_OK;
}

static anl_status suppress_prepare(Job *job) {
    job->scratch_bytes = smaller(line_length(&job->step->output), job->step->parameters.limit) * (int64_t)sizeof(Box);
    job->most_tasks = line_count(&job->step->output);
    return ANL_OK;
}

static void lines_run(const Job *job) {
    static JobTask *const tasks[PRIMITIVE_COUNT] = {
        [PRIMITIVE_REDUCE] = reduce_line, [PRIMITIVE_SCAN] = scan_line,         [PRIMITIVE_NORMALIZE] = normalize_line,
        [PRIMITIVE_SORT] = sort_line,     [PRIMITIVE_SUPPRESS] = suppress_line, [PRIMITIVE_COMPACT] = compact_line,
    };
    const View *lines = &job->step->inputs[job->step->input_count - 1];
    job_run(job, line_count(lines), line_length(lines) * ELEMENT_CYCLES, tasks[job->step->primitive]);
}

const Kernel scalar_reduce = {"reduce scalar", PRIMITIVE_REDUCE, .cost = cost_unless_float32, .run = lines_run};
const Kernel scalar_scan = {"scan", PRIMITIVE_SCAN, .cost = cost_last_resort, .run = lines_run};
const Kernel scalar_normalize = {"normalize scalar", PRIMITIVE_NORMALIZE, .cost = cost_unless_float32,
                                 .run = lines_run};
const Kernel scalar_sort = {"sort", PRIMITIVE_SORT, .cost = cost_last_resort, .prepare = sort_prepare,
                            .run = lines_run};
const Kernel scalar_suppress = {"suppress", PRIMITIVE_SUPPRESS, .cost = cost_last_resort, .prepare = suppress_prepare,
                                .run = lines_run};
const Kernel scalar_compact = {"compact", PRIMITIVE_COMPACT, .cost = cost_last_resort, .run = lines_run};
