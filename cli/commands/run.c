// anylane run: tensors from files in, tensors to files out.
#include "engine.h"
#include "report.h"
#include "system.h"

#include <stdlib.h>
#include <string.h>

// A file name for the tensor that stays inside the folder, is not hidden, and is not yet in `taken`.
static char *choose_file_name(const char *tensor, json_t *taken) {
    char *stem = format_text("%.200s", *tensor ? tensor : "_");
    for (char *letter = stem; *letter; letter++)
        if ((unsigned char)*letter < ' ' || strchr(FORBIDDEN_IN_NAMES, *letter)) *letter = '_';
    if (*stem == '.') *stem = '_';

    char *name = format_text("%s", stem);
    for (int copy = 2; json_object_get(taken, name); copy++) {
        free(name);
        name = format_text("%s-%d", stem, copy);
    }
    json_object_set_new_nocheck(taken, name, json_true());
    free(stem);
    return name;
}

static bool deliver_output(const Options *options, const char *name, const Array *array, json_t *taken,
                           json_t *outputs) {
    char *path = NULL;
    if (options->output) {
        char *file_name = choose_file_name(name, taken);
        path = format_text("%s/%s%s", options->output, file_name, options->raw ? ".bin" : ".npy");
        free(file_name);
    }
    bool delivered = !path || array_write(array, path);
    json_t *output = json_tensor(&(anl_tensor_info){name, array->dtype, array->shape});
    json_object_set_new(output, "file", json_text(path));
    json_array_append_new(outputs, output);
    if (delivered && !options->json) {
        print_line("%s: %s %s%s%s", name, dtype_label(array->dtype), shape_label(&array->shape).text,
                   path ? " -> " : "", path ? path : "");
        if (!path) array_print(array, 16);
    }
    free(path);
    return delivered;
}

static bool run_once(const Options *options, Engine *engine) {
    json_t *outputs = json_array(), *report = json_pack("{s:o}", "outputs", outputs), *taken = json_object();
    bool succeeded = check(anl_session_run(engine->session)) && engine_describe(engine, report);
    for (size_t index = 0; succeeded && index < anl_model_output_count(engine->model); index++) {
        Array array;
        succeeded = array_download(anl_session_output(engine->session, index), &array) &&
                    deliver_output(options, anl_model_output(engine->model, index)->name, &array, taken, outputs);
        free(array.data);
    }
    if (succeeded && options->json) print_json(json_incref(report));
    json_decref(report);
    json_decref(taken);
    return succeeded;
}

const Command run_command = {
    .name = "run",
    .summary = "Run a model on tensors from files",
    .operands = OPERANDS_MODEL,
    .options = "input shape tensor raw",
    .output = "a folder for <output name>.npy; without it, the first elements are printed",
    .needs_inputs = true,
    .run_engine = run_once,
};
