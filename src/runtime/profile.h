// The timings of one run's steps.
#pragma once

#include "runtime/plan_cache.h"

#include <anylane/anylane.h>

struct Profile {
    Region region;
    anl_step_profile *steps;
    size_t count;
    // Where the segments so far have ended.
    size_t stages;
    double milliseconds;
};

// Runs the segment, and appends its steps.
anl_status profile_segment(Profile *profile, Prepared *prepared);
void profile_clear(Profile *profile);
