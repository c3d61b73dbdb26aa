// Runs the corpus's small TensorFlow graphs against their recorded outputs: as they are, where most fold to constants,
// and with their first constant made an input, so that kernels run.
#include "base/dtype.h"
#include "base/shape.h"

#include <anylane/anylane.h>
#include <cmocka.h>
#include <glob.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define CASES "../shared/corpus/tf-ops/"

enum { CASE_COUNT = 134, TENSOR_LIMIT = 16, PATH_CAPACITY = 512 };

typedef struct Trial {
    const char *device;
    bool with_real_input;
} Trial;

// A tensor's record is two files, NAME.KIND.shape and NAME.KIND.csv, with a number on each line.
typedef struct Record {
    char name[PATH_CAPACITY];
    anl_shape shape;
    double *values;
} Record;

typedef struct Case {
    char folder[PATH_CAPACITY]; // with its last slash
    Record inputs[TENSOR_LIMIT], outputs[TENSOR_LIMIT];
    size_t input_count, output_count;
} Case;

static glob_t find_files(const char *folder, const char *pattern) {
    char full[2 * PATH_CAPACITY];
    (void)snprintf(full, sizeof full, "%s{,*/,*/*/,*/*/*/}%s", folder, pattern);
    glob_t found = {0};
    (void)glob(full, GLOB_BRACE, NULL, &found);
    return found;
}

static void read_numbers(const char *path, double *numbers, int64_t count) {
    FILE *file = fopen(path, "r");
    assert_non_null(file);
    char line[64];
    for (int64_t i = 0; i < count; i++) {
        assert_non_null(fgets(line, sizeof line, file));
        numbers[i] = strtod(line, NULL);
    }
    (void)fclose(file);
}

static Record read_record(const char *folder, const char *shape_path) {
    Record record = {0};
    FILE *file = fopen(shape_path, "r");
    assert_non_null(file);
    char text[PATH_CAPACITY];
    while (fgets(text, sizeof text, file)) record.shape.dims[record.shape.rank++] = strtoll(text, NULL, 10);
    (void)fclose(file);

    int64_t count = shape_count(&record.shape);
    record.values = test_calloc((size_t)count + 1, sizeof(double));
    (void)snprintf(text, sizeof text, "%.*s.csv", (int)(strrchr(shape_path, '.') - shape_path), shape_path);
    read_numbers(text, record.values, count);

    (void)snprintf(record.name, sizeof record.name, "%s", shape_path + strlen(folder));
    for (int suffix = 0; suffix < 2; suffix++) *strrchr(record.name, '.') = '\0';
    char *output_number = strrchr(record.name, '.');
    if (output_number) *output_number = ':';
    return record;
}

static size_t read_records(const char *folder, const char *pattern, Record *records) {
    glob_t found = find_files(folder, pattern);
    size_t count = found.gl_pathc;
    assert_true(count <= TENSOR_LIMIT);
    for (size_t i = 0; i < count; i++) records[i] = read_record(folder, found.gl_pathv[i]);
    globfree(&found);
    return count;
}

static void check(const Case *subject, anl_status status) {
    if (status != ANL_OK) fail_msg("%s: %s", subject->folder, anl_error_message());
}

static void cut_at_first_constant(Case *subject, anl_graph *graph, const char *const *outputs) {
    check(subject, anl_graph_cut(graph, NULL, 0, outputs, subject->output_count));
    const void *data;
    const anl_tensor_info *constant = anl_graph_constant(graph, 0, &data);
    for (size_t i = 1; anl_graph_constant(graph, i, NULL) && constant->dtype == ANL_INT32 && constant->shape.rank < 3;
         i++)
        constant = anl_graph_constant(graph, i, &data); // past axes and shapes
    Record *input = &subject->inputs[subject->input_count++];
    *input = (Record){.shape = constant->shape, test_calloc((size_t)shape_count(&constant->shape) + 1, sizeof(double))};
    (void)snprintf(input->name, sizeof input->name, "%s", constant->name);
    for (int64_t i = 0; i < shape_count(&input->shape); i++)
        input->values[i] = element_get_real(data, constant->dtype, i);
    check(subject, anl_graph_cut(graph, &(anl_tensor_info){input->name}, 1, NULL, 0));
}

static bool has_doubles(const anl_graph *graph) {
    for (size_t i = 0; i < anl_graph_constant_count(graph); i++)
        if (anl_graph_constant(graph, i, NULL)->dtype == ANL_FLOAT64) return true;
    return anl_graph_input_count(graph) && anl_graph_input(graph, 0)->dtype == ANL_FLOAT64;
}

static void bind_input(const Case *subject, anl_model *model, anl_session *session, const Record *input) {
    size_t index;
    check(subject, anl_model_find_input(model, input->name, &index));
    anl_dtype dtype = anl_model_input(model, index)->dtype;
    anl_tensor *tensor;
    void *data;
    check(subject, anl_tensor_create(anl_model_context(model), dtype, &input->shape, &tensor));
    check(subject, anl_tensor_map(tensor, ANL_WRITE, &data));
    for (int64_t i = 0; i < shape_count(&input->shape); i++) element_set_real(data, dtype, i, input->values[i]);
    check(subject, anl_tensor_unmap(tensor));
    check(subject, anl_session_bind_input(session, index, tensor));
    anl_tensor_destroy(tensor);
}

// The tolerances are those within which TensorFlow reproduces the records.
static bool matches(const Case *subject, anl_tensor *tensor, const Record *expected) {
    if (!shape_equal(anl_tensor_shape(tensor), &expected->shape))
        fail_msg("%s: the shape is %s", subject->folder, shape_text(anl_tensor_shape(tensor)).text);
    void *data;
    check(subject, anl_tensor_map(tensor, ANL_READ, &data));
    bool close = true;
    for (int64_t i = 0; close && i < shape_count(&expected->shape); i++) {
        double actual = element_get_real(data, anl_tensor_dtype(tensor), i);
        close = fabs(actual - expected->values[i]) <= 1e-4 + 1e-3 * fabs(expected->values[i]);
        if (!close) print_error("%s%s: %g, not %g\n", subject->folder, expected->name, actual, expected->values[i]);
    }
    check(subject, anl_tensor_unmap(tensor));
    return close;
}

static bool run_graph(const Case *subject, anl_context *context, const anl_graph *graph, const char *const *outputs) {
    anl_model *model;
    anl_session *session;
    anl_model_options options = {.outputs = outputs, .output_count = subject->output_count};
    check(subject, anl_model_create(context, graph, &options, &model));
    check(subject, anl_session_create(model, &session));
    for (size_t i = 0; i < subject->input_count; i++) bind_input(subject, model, session, &subject->inputs[i]);
    check(subject, anl_session_run(session));
    anl_session_info info;
    check(subject, anl_session_describe(session, &info));
    if (subject->input_count && shape_count(&subject->outputs[0].shape)) assert_true(info.step_count > 0);
    bool passed = true;
    for (size_t i = 0; i < subject->output_count; i++)
        passed &= matches(subject, anl_session_output(session, i), &subject->outputs[i]);
    anl_session_destroy(session);
    anl_model_destroy(model);
    return passed;
}

static bool run_case(const Trial *trial, anl_context *context, const char *path) {
    Case subject;
    (void)snprintf(subject.folder, sizeof subject.folder, "%.*s", (int)(strrchr(path, '/') - path) + 1, path);
    subject.input_count = read_records(subject.folder, "*.placeholder.shape", subject.inputs);
    subject.output_count = read_records(subject.folder, "*.prediction.shape", subject.outputs);
    assert_true(subject.output_count > 0);
    const char *outputs[TENSOR_LIMIT];
    for (size_t i = 0; i < subject.output_count; i++) outputs[i] = subject.outputs[i].name;

    anl_graph *graph;
    check(&subject, anl_graph_read_file(path, &graph));
    if (trial->with_real_input && !subject.input_count) cut_at_first_constant(&subject, graph, outputs);
    bool is_for_cpu_only = has_doubles(graph) && anl_context_device(context)->kind != ANL_DEVICE_CPU;
    bool passed = is_for_cpu_only || run_graph(&subject, context, graph, outputs);
    anl_graph_destroy(graph);
    for (size_t i = 0; i < subject.input_count; i++) test_free(subject.inputs[i].values);
    for (size_t i = 0; i < subject.output_count; i++) test_free(subject.outputs[i].values);
    return passed;
}

static void run_cases(void **state) {
    const Trial *trial = *state;
    glob_t found = find_files(CASES, "frozen_model.pb");
    if (!found.gl_pathc) skip();
    anl_context *context;
    assert_int_equal(anl_context_create(&(anl_context_options){.device = trial->device}, &context), ANL_OK);
    size_t passed = 0;
    for (size_t i = 0; i < found.gl_pathc; i++) passed += run_case(trial, context, found.gl_pathv[i]);
    anl_context_destroy(context);
    globfree(&found);
    assert_int_equal(passed, CASE_COUNT);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        {"cpu", run_cases, .initial_state = &(Trial){"cpu", false}},
        {"cpu, real input", run_cases, .initial_state = &(Trial){"cpu", true}},
        {"vulkan", run_cases, .initial_state = &(Trial){"llvmpipe", false}},
        {"vulkan, real input", run_cases, .initial_state = &(Trial){"llvmpipe", true}},
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
