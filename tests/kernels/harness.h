// The program that checks one backend's kernels against the reference. Its --help lists the options.
#pragma once

#include "plan/backend.h"

// One way of setting a device up. Each runs in a process of its own, since drivers read their settings once.
typedef struct Variant {
    const char *name;
    const char *disable;      // for $ANYLANE_DISABLE
    const char *arithmetic;   // what the device must then report, else the variant is skipped; NULL for anything
    const char *vector_width; // for lavapipe, whose subgroups have a lane for every 32 bits; NULL for any device
    const char *swept;        // on a GPU, the kernels with this in their names all run; NULL for only the default ones
    int percent;              // of the usual number of cases
} Variant;

int harness_main(const Backend *backend, const Variant *variants, size_t variant_count, int argc, char **argv);
