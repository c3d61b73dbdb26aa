// From options to a session that is ready to run.
#include "engine.h"
#include "files.h"
#include "report.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

bool context_open(const Options *options, anl_context **context) {
    return check(
        anl_context_create(&(anl_context_options){.device = options->device, .threads = options->threads}, context));
}

// Splits "NAME=VALUE". Names and paths may both hold '=', so the model's own names decide where.
static bool split_assignment(const anl_model *model, const char *text, size_t *index, const char **value) {
    for (*index = 0; *index < anl_model_input_count(model); ++*index) {
        const char *name = anl_model_input(model, *index)->name;
        if (strncmp(text, name, strlen(name)) != 0 || text[strlen(name)] != '=') continue;
        *value = text + strlen(name) + 1;
        return true;
    }
    *value = text;
    bool is_named = strchr(text, '=') && access(text, F_OK) != 0;
    char *name = format_text("%.*s", (int)strcspn(text, "="), text);
    bool found = check(anl_model_find_input(model, is_named ? name : NULL, index));
    free(name);
    return found;
}

// The value that the list assigns to an input, or NULL.
static bool find_assignment(const anl_model *model, const TextList *list, size_t input, const char **found) {
    *found = NULL;
    for (size_t item = 0; item < list->count; item++) {
        size_t index;
        const char *value;
        if (!split_assignment(model, list->items[item], &index, &value)) return false;
        if (index != input) continue;
        if (*found) return FAIL("input \"%s\" is given twice", anl_model_input(model, input)->name);
        *found = value;
    }
    return true;
}

bool input_describe(const Options *options, const anl_model *model, size_t index, anl_tensor_info *input) {
    *input = *anl_model_input(model, index);
    if (input->shape.rank > 1 && input->shape.dims[0] == ANL_UNKNOWN) input->shape.dims[0] = 1;
    const char *shape;
    return find_assignment(model, &options->shapes, index, &shape) && (!shape || shape_parse(shape, &input->shape));
}

static bool input_load(const Options *options, const anl_model *model, size_t index, MissingInputs missing,
                       Array *array) {
    anl_tensor_info input;
    const char *path;
    if (!input_describe(options, model, index, &input) || !find_assignment(model, &options->inputs, index, &path))
        return false;
    *array = (Array){input.dtype, input.shape};
    if (path) return array_read(path, array);
    if (missing == MISSING_INPUTS_FAIL) return FAIL("input \"%s\" needs --input %s=FILE", input.name, input.name);
    if (element_count(&input.shape) < 0)
        return FAIL("input \"%s\" is %s, so it needs --shape %s=SHAPE", input.name, shape_label(&input.shape).text,
                    input.name);
    array_fill_randomly(array);
    return true;
}

bool engine_bind(Engine *engine, size_t index, const Array *array) {
    anl_tensor *tensor = NULL;
    bool bound = array_upload(array, anl_model_context(engine->model), &tensor) &&
                 check(anl_session_bind_input(engine->session, index, tensor));
    anl_tensor_destroy(tensor);
    return bound;
}

static bool bind_input(const Options *options, Engine *engine, size_t index, MissingInputs missing) {
    Array array = {0};
    bool bound = input_load(options, engine->model, index, missing, &array) && engine_bind(engine, index, &array);
    free(array.data);
    return bound;
}

bool graph_read(const Options *options, anl_graph **graph) {
    if (!check(anl_graph_read_file(options->model, graph))) return false;
    for (size_t index = 0; anl_graph_data_file(*graph, index); index++)
        file_protect(anl_graph_data_file(*graph, index));
    return true;
}

static bool model_load(const Options *options, Engine *engine) {
    anl_model_options chosen = {(anl_precision)options->precision, options->tensors.items, options->tensors.count};
    anl_graph *graph;
    bool loaded =
        graph_read(options, &graph) && check(anl_model_create(engine->context, graph, &chosen, &engine->model));
    anl_graph_destroy(graph);
    return loaded;
}

bool engine_open(const Options *options, MissingInputs missing, Engine *engine) {
    if (!context_open(options, &engine->context) || !model_load(options, engine) ||
        !check(anl_session_create(engine->model, &engine->session)))
        return false;
    for (size_t index = 0; index < anl_model_input_count(engine->model); index++)
        if (!bind_input(options, engine, index, missing)) return false;
    return true;
}

void engine_close(Engine *engine) {
    anl_session_destroy(engine->session);
    anl_model_destroy(engine->model);
    anl_context_destroy(engine->context);
}

bool engine_use(const Options *options, MissingInputs missing, EngineWork *work) {
    Engine engine = {0};
    bool opened = engine_open(options, missing, &engine);
    if (opened) note_device(anl_model_context(engine.model));
    bool succeeded = opened && work(options, &engine);
    engine_close(&engine);
    return succeeded;
}

static int compare_times(const void *first, const void *second) {
    double a = *(const double *)first, b = *(const double *)second;
    return (a > b) - (a < b);
}

// Runs for long enough to raise a GPU's clocks, and works out how many runs make a second.
static bool warm_up(Engine *engine, int *runs) {
    enum { FEWEST_RUNS = 5 };
    if (!check(anl_session_run(engine->session))) return false; // which may compile
    int count = 0;
    double start = clock_milliseconds();
    for (; clock_milliseconds() - start < GPU_WARM_UP_MILLISECONDS; count++)
        if (!check(anl_session_run(engine->session))) return false;
    *runs = FEWEST_RUNS + (int)(count * 1e3 / (clock_milliseconds() - start));
    return true;
}

json_t *engine_time(const Options *options, Engine *engine) {
    int runs;
    if (!warm_up(engine, &runs)) return NULL;
    if (options->runs) runs = options->runs;
    double *times = allocate((size_t)runs, sizeof *times);
    bool succeeded = true;
    for (int run = 0; run < runs && succeeded; run++) {
        double start = clock_milliseconds();
        succeeded = check(anl_session_run(engine->session));
        times[run] = clock_milliseconds() - start;
    }
    qsort(times, (size_t)runs, sizeof *times, compare_times);
    json_t *report = !succeeded ? NULL
                                : json_pack("{s:f, s:f, s:f, s:i}", "median_ms", times[runs / 2], "min_ms", times[0],
                                            "p90_ms", times[runs * 9 / 10], "runs", runs);
    free(times);
    return report;
}

void note_overflow(const anl_context *context) {
    if (anl_context_overflowed(context)) note("FP16 overflowed, so the work was done in FP32.");
}

bool engine_describe(Engine *engine, json_t *report) {
    anl_session_info info;
    if (!check(anl_session_describe(engine->session, &info))) return false;
    note_overflow(anl_model_context(engine->model));
    json_object_update_new(report, json_pack("{s:o, s:b, s:b, s:I, s:I, s:I, s:I}", "device",
                                             json_device(anl_context_device(anl_model_context(engine->model))),
                                             "half_precision", info.half_precision, "overflowed", info.overflowed,
                                             "steps", (json_int_t)info.step_count, "operations",
                                             (json_int_t)info.operations, "weight_bytes", (json_int_t)info.weight_bytes,
                                             "working_bytes", (json_int_t)info.working_bytes));
    return true;
}
