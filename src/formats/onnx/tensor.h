// ONNX's tensors and their types.
#pragma once

#include "formats/onnx.pb-c.h"
#include "formats/reader.h"

// These give a declaration without a name. Integers of 2 and 4 bits are widened to 8.
Declaration onnx_read_tensor(Reader *reader, const Onnx__Tensor *tensor);
Declaration onnx_read_sparse_tensor(Reader *reader, const Onnx__SparseTensor *sparse);
// An output's shape is only a hint, and a senseless one is dropped.
Declaration onnx_read_type(Reader *reader, const Onnx__Type *type, Role role);

bool onnx_type_is_packed(int32_t type);
const char *onnx_type_name(Reader *reader, int32_t type);

// Copies `size` bytes from the file that the tensor names, which must be in the model's folder.
void *onnx_read_external_data(Reader *reader, const Onnx__Tensor *tensor, size_t size);
