// A model: a network, the device that it runs on, and the weights that its sessions share.
#pragma once

#include "compiler/compile.h"

#include <anylane/anylane.h>

struct anl_model {
    References references;
    anl_context *context;
    Network *network;
    HalfPolicy half_policy;
    WeightStore weights;
};

// Puts the model's file, if it has one, in front of the message of a failure.
anl_status model_blame(const anl_model *model, anl_status status);
