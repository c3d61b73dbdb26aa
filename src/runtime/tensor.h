// A tensor that the caller holds.
#pragma once

#include "plan/backend.h"

#include <anylane/anylane.h>

struct anl_tensor {
    References references;
    anl_context *context; // NULL over the caller's memory
    anl_dtype dtype;
    anl_shape shape;
    Binding binding;   // neither field is set for an empty tensor
    anl_access mapped; // 0 when it is not
};

// NULL is allowed.
anl_tensor *tensor_retain(anl_tensor *tensor);
anl_status tensor_clear(anl_tensor *tensor);
