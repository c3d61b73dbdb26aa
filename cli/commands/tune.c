// anylane tune: lets the library time its candidate kernels on this device, and shows what that gained.
#include "engine.h"
#include "report.h"

static bool tune_session(const Options *options, Engine *engine) {
    size_t improved;
    json_t *before = engine_time(options, engine);
    if (before) note("Timing the candidate kernels, which can take minutes.");
    json_t *after = before && check(anl_session_tune(engine->session, &improved)) ? engine_time(options, engine) : NULL;
    bool succeeded = after && engine_describe(engine, after);
    if (succeeded && options->json) {
        json_object_set(after, "untuned_median_ms", json_object_get(before, "median_ms"));
        json_object_set_new(after, "changed_steps", json_integer((json_int_t)improved));
        print_json(json_incref(after));
    } else if (succeeded) {
        print_line("%zu of %.0f steps changed; the median went from %.3f ms to %.3f ms", improved,
                   number_at(after, "steps"), number_at(before, "median_ms"), number_at(after, "median_ms"));
    }
    json_decref(before);
    json_decref(after);
    return succeeded;
}

const Command tune_command = {
    .name = "tune",
    .summary = "Find this device's fastest kernels for a model, and remember them",
    .operands = OPERANDS_MODEL,
    .options = "input shape tensor runs",
    .run_engine = tune_session,
};
