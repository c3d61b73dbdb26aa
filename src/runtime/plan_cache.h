// The plan cache: segments that were compiled and prepared for recent shapes.
#pragma once

#include "compiler/compile.h"
#include "runtime/tuning_table.h"

typedef struct Profile Profile;

// What all of a session's networks, the bodies of its loops included, are compiled and run with.
typedef struct Engine {
    Device *device;
    Target target;
    WeightStore *weights;
    TuningTable *tuning;
    // Of the current run.
    Profile *profile; // NULL unless steps are being timed
    int64_t iterations;
    bool overflowed;
} Engine;

typedef struct Prepared {
    Digest key;
    Segment segment;
    Executable *executable;
    Binding *bindings; // those of exits and of the question are its own; the others are set for each run
    int64_t working_bytes;
    int holders; // unattended runs, which keep it from being evicted
    struct Prepared *next;
} Prepared;

// Runs mostly repeat the last one's path, so with both lists in that order, a search ends at its first entry.
typedef struct PlanCache {
    Engine *engine;
    Prepared *used, *last_used; // by the current run; these are never evicted
    Prepared *idle;             // those of the latest runs first
} PlanCache;

void plan_cache_begin_run(PlanCache *cache);
// The key must stand for everything in the request, and comes once in a run.
anl_status plan_cache_get(PlanCache *cache, Digest key, const SegmentRequest *request, Prepared **prepared);
void plan_cache_clear(PlanCache *cache);

// The backend's prepare and release, under the lock of the model's weights.
anl_status engine_prepare(Engine *engine, const Plan *plan, Executable **executable);
void engine_release(Engine *engine, Executable *executable);
