// anylane bench: how long a run takes, from submit to the end of the wait, with its tensors on the device.
#include "engine.h"
#include "report.h"

static void print_summary(const json_t *report) {
    double median = number_at(report, "median_ms"), operations = number_at(report, "operations");
    print_line("Median %.3f ms (fastest %.3f, 90th percentile %.3f; %.0f runs)", median, number_at(report, "min_ms"),
               number_at(report, "p90_ms"), number_at(report, "runs"));
    print_line("%.3f GFLOP in %.0f steps at %.3f TFLOP/s, in %s", operations / 1e9, number_at(report, "steps"),
               operations / median / 1e9,
               json_is_true(json_object_get(report, "half_precision")) ? "half precision" : "full precision");
    print_line("%.1f MB of weights, %.1f MB of working memory; the first run, with compiling, took %.0f ms",
               number_at(report, "weight_bytes") / 1e6, number_at(report, "working_bytes") / 1e6,
               number_at(report, "first_run_ms"));
}

static bool measure(const Options *options, Engine *engine) {
    double start = clock_milliseconds();
    if (!check(anl_session_run(engine->session))) return false;
    double first_run = clock_milliseconds() - start;

    json_t *report = engine_time(options, engine);
    bool succeeded = report && engine_describe(engine, report);
    if (succeeded) {
        json_object_set_new(report, "first_run_ms", json_real(first_run));
        if (options->json)
            print_json(json_incref(report));
        else
            print_summary(report);
    }
    json_decref(report);
    return succeeded;
}

const Command bench_command = {
    .name = "bench",
    .summary = "Time a model, on random inputs unless files are given",
    .operands = OPERANDS_MODEL,
    .options = "input shape tensor runs",
    .run_engine = measure,
};
