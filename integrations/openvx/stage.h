// Every node of this module is one Anylane model, whose inputs and outputs are some of the node's parameters.
#pragma once

#include "common.h"

#include <VX/vx.h>
#include <anylane/anylane.h>

enum { MOST_PORTS = 3 };

typedef struct Stage {
    vx_node node;
    anl_context *context;
    anl_model *model;
    anl_session *session;
    // Which parameter each input and output of the model is.
    vx_uint32 inputs[MOST_PORTS], outputs[MOST_PORTS];
    size_t input_count, output_count;
    anl_tensor *tensors[MOST_PORTS]; // of the inputs
} Stage;

#define TRY(call)                              \
    do {                                       \
        vx_status tried = (call);              \
        if (tried != VX_SUCCESS) return tried; \
    } while (0)

// These also write the cause to OpenVX's log.
#define FAIL(stage, status, ...) (vxAddLogEntry((vx_reference)(stage)->node, status, __VA_ARGS__), (status))
vx_status stage_check(const Stage *stage, anl_status status);

// An image is [1, height, width, bytes a pixel]. An array is its items, or as an output its capacity.
vx_status stage_describe(const Stage *stage, vx_reference parameter, vx_enum direction, anl_tensor_info *info);

// Makes the model, for a stage whose inputs and outputs are listed, and checks it against the parameters.
vx_status stage_open(Stage *stage, const vx_reference *parameters, const anl_graph *graph,
                     const anl_context_options *where, anl_precision precision);
vx_status stage_run(const Stage *stage, const vx_reference *parameters);
void stage_close(Stage *stage);
