// The first form of ONNX's Scan.
#pragma once

#include "formats/reader.h"

// Adds a Scan of opset 8 in terms of later ones. `attributes` are the node's own, which this may change.
void onnx_add_batched_scan(Reader *reader, anl_graph *graph, anl_node node, anl_attribute *attributes);
