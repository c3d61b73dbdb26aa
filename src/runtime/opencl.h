// Tensors that are OpenCL buffers. They are the queue's, except while a run or the host has borrowed them.
#pragma once

#include <anylane/anylane.h>

typedef struct OpenclQueue OpenclQueue;
typedef struct OpenclBuffer OpenclBuffer;

// These do nothing for NULL, nor for any other tensor.

// Waits for the queue, and makes the tensor's binding hold.
anl_status opencl_borrow(anl_tensor *tensor, anl_access access);
// Follows each borrowing that succeeded. Unless it fails itself, it passes `status` on.
anl_status opencl_give_back(anl_tensor *tensor, anl_status status);

void opencl_buffer_destroy(anl_tensor *tensor);
void opencl_queue_destroy(OpenclQueue *queue);
