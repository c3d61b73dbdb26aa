// TensorFlow's tensors and their types.
#pragma once

#include "formats/reader.h"
#include "formats/tensorflow.pb-c.h"

// ANL_DTYPE_NONE for a type that Anylane lacks.
anl_dtype tensorflow_dtype(Tensorflow__ElementType type);
const char *tensorflow_type_name(Reader *reader, Tensorflow__ElementType type);

// These give a declaration without a name.
Declaration tensorflow_read_tensor(Reader *reader, const Tensorflow__Tensor *tensor);
// `shape` may be NULL.
Declaration tensorflow_read_type(Reader *reader, Tensorflow__ElementType type, const Tensorflow__Shape *shape);
