// The functions in a TensorFlow graph's library. Freezing leaves calls to some, such as Keras's grouped convolutions.
#pragma once

#include "formats/reader.h"
#include "formats/tensorflow.pb-c.h"

typedef struct NodeList {
    Tensorflow__Node **items;
    int count;
} NodeList;

// The graph's nodes, with each call's body added and the call itself turned into an IdentityN of the body's results.
NodeList tensorflow_inline_calls(Reader *reader, const Tensorflow__Graph *graph);
