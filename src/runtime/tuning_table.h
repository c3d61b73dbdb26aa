// The kernels that tuning found fastest on one device, kept in a file of the cache.
#pragma once

#include "plan/backend.h"

typedef struct TunedStep {
    Digest step, kernel; // its signature, and the digest of the kernel's name
} TunedStep;

typedef struct TuningTable {
    Lock lock;
    char *path; // NULL without a cache
    TunedStep *entries;
    size_t count;
} TuningTable;

// A file that is missing or damaged gives an empty table.
anl_status tuning_table_load(TuningTable *table, const char *cache_directory, const anl_device_info *device);
void tuning_table_free(TuningTable *table);

// Sets the kernel of each step that has an entry.
void tuning_table_apply(TuningTable *table, Device *device, Plan *plan);
// Enters the kernels that the plan's steps ask for, and saves the table.
anl_status tuning_table_record(TuningTable *table, Device *device, const Plan *plan);
