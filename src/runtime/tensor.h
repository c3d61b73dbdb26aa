// A tensor that the caller holds.
#pragma once

#include "plan/backend.h"

#include <anylane/anylane.h>

struct anl_tensor {
    References references;
    anl_context *context; // NULL over the caller's memory
    anl_dtype dtype;
    anl_shape shape;
    Binding binding;             // neither field is set for an empty tensor
    anl_access mapped;           // 0 when it is not
    struct OpenclBuffer *opencl; // or NULL; the binding of such a tensor holds only while it is borrowed
};

// A tensor with no elements yet. `context` may be NULL.
anl_status tensor_describe(anl_context *context, anl_dtype dtype, const anl_shape *shape, anl_tensor **tensor);
// Passes on the status of giving it its elements, and destroys it if that is a failure.
anl_status tensor_complete(anl_tensor **tensor, anl_status status);

// NULL is allowed.
anl_tensor *tensor_retain(anl_tensor *tensor);
anl_status tensor_clear(anl_tensor *tensor);
