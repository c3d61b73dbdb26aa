// Tuning. Round n gives every step its nth candidate, so a whole plan takes as many rounds as one step would.
// Round 0 has the defaults, which a backend may choose for the plan as a whole.
#include "runtime/tuner.h"

#include "base/error.h"

#include <math.h>

// Backends list their candidates best guess first, and each round costs a compilation of every kernel.
enum { ROUND_LIMIT = 8, STEP_SAMPLES = 7, PLAN_SAMPLES = 31 };
// A candidate must beat the default by more than noise.
#define WORTHWHILE_RATIO 0.97

typedef struct Contest {
    int candidates, winner;
    double milliseconds; // the winner's
} Contest;

typedef struct Tuner {
    Engine *engine;
    Plan *plan;
    const Binding *bindings;
    Contest *contests; // for each step
    StepTiming *timings;
} Tuner;

// A GPU's clock drops while pipelines compile, and takes a few tenths of a second of work to rise again.
static anl_status warm_up(const Tuner *tuner, Executable *executable) {
    unsigned faults;
    for (double start = clock_milliseconds(); clock_milliseconds() - start < GPU_WARM_UP_MILLISECONDS;)
        TRY(executable_run(executable, tuner->bindings, &faults));
    return ANL_OK;
}

static anl_status time_steps(const Tuner *tuner, Executable *executable, int round) {
    TRY(warm_up(tuner, executable));
    for (int sample = 0; sample < STEP_SAMPLES; sample++) {
        TRY(executable->device->backend->profile(executable, tuner->bindings, tuner->timings));
        for (int i = 0; i < tuner->plan->step_count; i++) {
            Contest *contest = &tuner->contests[i];
            double milliseconds = tuner->timings[i].duration_ms * (round == 0 ? WORTHWHILE_RATIO : 1);
            if (round > (contest->candidates > 1 ? contest->candidates : 0) || milliseconds >= contest->milliseconds)
                continue;
            contest->winner = round;
            contest->milliseconds = milliseconds;
        }
    }
    return ANL_OK;
}

static anl_status play_round(const Tuner *tuner, int round) {
    for (int i = 0; i < tuner->plan->step_count; i++)
        tuner->plan->steps[i].kernel = round <= tuner->contests[i].candidates ? round : 0;
    Executable *executable;
    TRY(engine_prepare(tuner->engine, tuner->plan, &executable));
    anl_status status = time_steps(tuner, executable, round);
    engine_release(tuner->engine, executable);
    return status;
}

// Leaves the plan with the winners, or with the defaults.
static anl_status time_plan(const Tuner *tuner, bool winners, double *fastest) {
    for (int i = 0; i < tuner->plan->step_count; i++)
        tuner->plan->steps[i].kernel = winners ? tuner->contests[i].winner : 0;
    Executable *executable;
    TRY(engine_prepare(tuner->engine, tuner->plan, &executable));
    anl_status status = warm_up(tuner, executable);
    *fastest = INFINITY;
    for (int sample = 0; sample < PLAN_SAMPLES && status == ANL_OK; sample++) {
        unsigned faults;
        double start = clock_milliseconds();
        status = executable_run(executable, tuner->bindings, &faults);
        *fastest = fmin(*fastest, clock_milliseconds() - start);
    }
    engine_release(tuner->engine, executable);
    return status;
}

static anl_status tune_plan(const Tuner *tuner, size_t *improved) {
    Device *device = tuner->engine->device;
    Plan *plan = tuner->plan;
    int rounds = 0;
    for (int i = 0; i < plan->step_count; i++) {
        KernelName names[KERNEL_CANDIDATE_CAPACITY];
        tuner->contests[i].candidates = device->backend->list_kernels(device, plan, &plan->steps[i], names);
        tuner->contests[i].milliseconds = INFINITY;
        if (tuner->contests[i].candidates > rounds) rounds = tuner->contests[i].candidates;
    }
    if (rounds < 2) return ANL_OK;
    for (int round = 0; round <= rounds && round <= ROUND_LIMIT; round++) TRY(play_round(tuner, round));

    // Steps that win alone can still lose together.
    double before, after;
    TRY(time_plan(tuner, false, &before));
    TRY(time_plan(tuner, true, &after));
    for (int i = 0; i < plan->step_count; i++) {
        if (after >= before) plan->steps[i].kernel = 0;
        *improved += plan->steps[i].kernel > 0;
    }
    return tuning_table_record(tuner->engine->tuning, device, plan);
}

anl_status tune_segment(Engine *engine, const SegmentRequest *request, const Binding *bindings, size_t *improved) {
    Segment segment;
    TRY(segment_compile(&engine->target, request, &segment));
    size_t count = (size_t)segment.plan.step_count;
    Tuner tuner = {engine, &segment.plan, bindings, region_allocate(&segment.region, count, sizeof(Contest)),
                   region_allocate(&segment.region, count, sizeof(StepTiming))};
    anl_status status = tuner.contests && tuner.timings ? tune_plan(&tuner, improved) : FAIL_OUT_OF_MEMORY();
    segment_free(&segment);
    return status;
}
