// A model on a device with its inputs bound, as the options describe them.
#pragma once

#include "array.h"
#include "options.h"

#include <jansson.h>

typedef struct Engine {
    anl_context *context;
    anl_model *model;
    anl_session *session;
} Engine;

// Also keeps outputs from replacing the files of its external data.
bool graph_read(const Options *options, anl_graph **graph);
bool context_open(const Options *options, anl_context **context);

typedef enum MissingInputs { MISSING_INPUTS_FAIL, MISSING_INPUTS_ARE_RANDOM } MissingInputs;
// The declared input with --shape applied, and an open batch size taken as 1.
bool input_describe(const Options *options, const anl_model *model, size_t index, anl_tensor_info *input);

// Starts from a zeroed Engine, which must be closed whatever happens.
bool engine_open(const Options *options, MissingInputs missing, Engine *engine);
void engine_close(Engine *engine);
// Copies the array to the device, as the input of that index.
bool engine_bind(Engine *engine, size_t index, const Array *array);
// Opens one, says which device it is on, calls `work`, and closes it again.
typedef bool EngineWork(const Options *options, Engine *engine);
bool engine_use(const Options *options, MissingInputs missing, EngineWork *work);

// Warms up, then times submit and wait. The result has "median_ms", "min_ms", "p90_ms" and "runs".
json_t *engine_time(const Options *options, Engine *engine);
// Says so if FP16 overflowed on the context, which may be NULL.
void note_overflow(const anl_context *context);
// Adds the device and the session's figures to `report`, and says so if FP16 overflowed.
bool engine_describe(Engine *engine, json_t *report);
