// A few workers each carry one picture or frame from its source to its result, so that decoding, inference and encoding
// overlap. They take turns at whatever has an order.
#pragma once

#include "batch.h"

typedef struct Source {
    const char *path;
    char *output; // or NULL
} Source;

// A picture that fails does not stop the rest.
bool relay_pictures(const Options *options, const Work *work, const Source *sources, size_t count);
bool relay_video(const Options *options, const Work *work, const Source *source);
