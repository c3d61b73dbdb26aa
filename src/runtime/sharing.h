// Semaphores, and what all sharing asks of a context.
#pragma once

#include "backends/vulkan/sharing.h"
#include "runtime/context.h"

struct anl_semaphore {
    References references;
    anl_context *context;
    Semaphore native;
};

// Fails unless the context is on a Vulkan device; for the second, on the application's own.
anl_status context_require_gpu(const anl_context *context);
anl_status context_require_borrowed(const anl_context *context);
