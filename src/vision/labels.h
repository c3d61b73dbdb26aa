// The names of a model's classes.
#pragma once

#include "base/memory.h"

#include <anylane/graph.h>

typedef struct Labels {
    Region region;
    const char **names;
    size_t count;
} Labels;

// Copies the given names or, if there are none, reads the graph's "names" metadata. There may be neither.
anl_status labels_load(Labels *labels, const char *const *given, size_t given_count, const anl_graph *graph);
// Fails if there are labels, but not one for each class.
anl_status labels_check_count(const Labels *labels, int64_t class_count);
// NULL for a class without one.
const char *labels_name(const Labels *labels, int64_t index);
void labels_destroy(Labels *labels);
