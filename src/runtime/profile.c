// The timings of one run's steps.
#include "runtime/profile.h"

#include "base/error.h"

#include <math.h>

static anl_status append_step(Profile *profile, const Plan *plan, const Step *step, const StepTiming *timing) {
    anl_step_profile entry = {
        .nodes = region_copy_string(&profile->region, step->nodes),
        .primitive = primitive_name(step->primitive),
        .shape = region_copy_string(&profile->region, step_text(step).text),
        .kernel = timing->kernel.text,
        .stage = profile->stages + (size_t)step->stage,
        .start_ms = profile->milliseconds + timing->start_ms,
        .duration_ms = timing->duration_ms,
        .operations = step_operations(step),
        .bytes = step_bytes(plan, step),
    };
    profile->steps = region_grow(&profile->region, profile->steps, profile->count, sizeof entry);
    if (!profile->steps || !entry.nodes || !entry.shape) return FAIL_OUT_OF_MEMORY();
    profile->steps[profile->count++] = entry;
    return ANL_OK;
}

anl_status profile_segment(Profile *profile, Prepared *prepared) {
    const Plan *plan = &prepared->segment.plan;
    StepTiming *timings = region_allocate(&profile->region, (size_t)plan->step_count, sizeof(StepTiming));
    if (!timings) return FAIL_OUT_OF_MEMORY();
    TRY(prepared->executable->device->backend->profile(prepared->executable, prepared->bindings, timings));
    double end = 0;
    for (int i = 0; i < plan->step_count; i++) {
        TRY(append_step(profile, plan, &plan->steps[i], &timings[i]));
        end = fmax(end, timings[i].start_ms + timings[i].duration_ms);
    }
    profile->stages = profile->steps[profile->count - 1].stage + 1;
    profile->milliseconds += end;
    return ANL_OK;
}

void profile_clear(Profile *profile) {
    region_free(&profile->region);
    *profile = (Profile){0};
}
