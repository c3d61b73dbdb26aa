// anylane profile: where a run's time goes, step by step, as a table, as JSON or as a trace.
#include "engine.h"
#include "files.h"
#include "report.h"

#include <math.h>

static json_t *json_step(const anl_step_profile *step) {
    return json_pack("{s:o, s:o, s:o, s:o, s:I, s:f, s:f, s:I, s:I, s:o, s:o}", "nodes", json_text(step->nodes),
                     "primitive", json_text(step->primitive), "shape", json_text(step->shape), "kernel",
                     json_text(step->kernel), "stage", (json_int_t)step->stage, "start_ms", step->start_ms,
                     "duration_ms", step->duration_ms, "operations", (json_int_t)step->operations, "bytes",
                     (json_int_t)step->bytes, "tflops", json_float((double)step->operations / step->duration_ms / 1e9),
                     "gigabytes_per_second", json_float((double)step->bytes / step->duration_ms / 1e6));
}

// Profiles several runs and keeps the one whose steps took least, so that an interruption does not show as a slow step.
static bool profile_steps(Engine *engine, int runs, json_t *report) {
    double least = INFINITY;
    for (int run = 0; run < runs; run++) {
        const anl_step_profile *steps;
        size_t count;
        if (!check(anl_session_profile(engine->session, &steps, &count))) return false;
        double total = 0;
        for (size_t index = 0; index < count; index++) total += steps[index].duration_ms;
        if (total >= least) continue;
        least = total;
        json_t *list = json_array();
        for (size_t index = 0; index < count; index++) json_array_append_new(list, json_step(&steps[index]));
        json_object_update_new(report, json_pack("{s:f, s:o}", "steps_ms", total, "profile", list));
    }
    return true;
}

static void print_table(const json_t *report) {
    double total = number_at(report, "steps_ms");
    print_line("%5s %9s %6s %8s %7s  %-9s %-34s %-34s %s", "STAGE", "MS", "SHARE", "TFLOP/S", "GB/S", "PRIMITIVE",
               "SHAPE", "KERNEL", "NODES");
    size_t index;
    json_t *step;
    json_array_foreach(json_object_get(report, "profile"), index, step) {
        double duration = number_at(step, "duration_ms");
        print_line("%5.0f %9.4f %5.1f%% %8.3f %7.1f  %-9s %-34s %-34s %s", number_at(step, "stage"), duration,
                   total > 0 ? 100 * duration / total : 0, number_at(step, "tflops"),
                   number_at(step, "gigabytes_per_second"), text_at(step, "primitive"), text_at(step, "shape"),
                   text_at(step, "kernel"), text_at(step, "nodes"));
    }
    print_line("The steps add up to %.3f ms; a run without timers takes %.3f ms. Steps of one stage run side by side.",
               total, number_at(report, "median_ms"));
}

// Chrome's trace events, in microseconds. Steps of one stage get a track each, since they may overlap.
static bool write_trace(const json_t *report, const char *path) {
    json_t *events = json_pack("[{s:s, s:s, s:i, s:{s:s}}]", "name", "process_name", "ph", "M", "pid", 1, "args",
                               "name", text_at(json_object_get(report, "device"), "name"));
    json_t *steps = json_object_get(report, "profile"), *step;
    size_t index;
    int track = 0;
    json_array_foreach(steps, index, step) {
        bool same_stage = index && number_at(step, "stage") == number_at(json_array_get(steps, index - 1), "stage");
        track = same_stage ? track + 1 : 1;
        json_array_append_new(events, json_pack("{s:s, s:s, s:s, s:i, s:i, s:f, s:f, s:O}", "name",
                                                text_at(step, *text_at(step, "nodes") ? "nodes" : "primitive"), "cat",
                                                text_at(step, "primitive"), "ph", "X", "pid", 1, "tid", track, "ts",
                                                1e3 * number_at(step, "start_ms"), "dur",
                                                1e3 * number_at(step, "duration_ms"), "args", step));
    }
    json_t *trace = json_pack("{s:o}", "traceEvents", events);
    Output output;
    bool written = output_open(&output, path) && output_close_with_json(&output, trace);
    json_decref(trace);
    return written;
}

static bool profile_session(const Options *options, Engine *engine) {
    json_t *report = engine_time(options, engine);
    bool succeeded = report && profile_steps(engine, (int)fmin(number_at(report, "runs"), 10), report) &&
                     engine_describe(engine, report) && (!options->trace || write_trace(report, options->trace));
    if (succeeded && options->json)
        print_json(json_incref(report));
    else if (succeeded)
        print_table(report);
    json_decref(report);
    return succeeded;
}

const Command profile_command = {
    .name = "profile",
    .summary = "Time each step of a model",
    .operands = OPERANDS_MODEL,
    .options = "input shape tensor runs trace",
    .run_engine = profile_session,
};
