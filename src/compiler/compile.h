// The compiler as the runtime sees it: a run of a network's nodes becomes a segment, which holds one plan.
//
// Most networks are one segment. A segment ends early before a node that the host must settle: If, Loop or Scan, or one
// whose shapes depend on values that only a run can tell.
#pragma once

#include "base/memory.h"
#include "graph/network.h"
#include "plan/backend.h"

// What is known of a value when a segment starts.
typedef struct Fact {
    anl_dtype dtype; // ANL_DTYPE_NONE until the value has been made
    anl_shape shape;
    const void *data; // the elements, if they are known before the run
    Digest identity;  // of those elements
} Fact;

static inline int64_t fact_bytes(const Fact *fact) {
    return shape_count(&fact->shape) * (int64_t)anl_dtype_size(fact->dtype);
}

Fact constant_fact(const Value *value);
Digest content_identity(anl_dtype dtype, const void *data, int64_t count);

typedef enum HalfPolicy { HALF_NOWHERE, HALF_WHERE_DECLARED, HALF_EVERYWHERE } HalfPolicy;

typedef struct Target {
    Device *device;
    HalfPolicy half_policy;
    Device *evaluator; // the CPU, for folding
} Target;

typedef struct SegmentRequest {
    const Network *network;
    const Fact *facts; // one for each value
    int first_node;
    // Replies to the questions that this node has asked so far, in order.
    const Fact *answers;
    int answer_count;
} SegmentRequest;

typedef enum PortKind {
    PORT_ENTRY,    // a value from before the segment
    PORT_EXIT,     // a value that is needed after it
    PORT_OUTPUT,   // one of the network's outputs, in the last segment
    PORT_QUESTION, // elements that the next node must know
} PortKind;

enum { NO_BINDING = -1 };

typedef struct Port {
    PortKind kind;
    int index;   // of the value, or of the output
    Fact fact;   // with data for an exit that was folded
    int binding; // NO_BINDING if the tensor is empty or was folded
} Port;

typedef struct Segment {
    Plan plan;
    Port *ports; // the question, or the outputs in their order, come last
    int port_count;
    int next_node;   // the first that was not lowered; the node count if this segment is the last
    bool next_waits; // on a question; otherwise the runtime runs that node itself
    Region region, constants;
} Segment;

anl_status segment_compile(const Target *target, const SegmentRequest *request, Segment *segment);
// Frees the data of the plan's folded constants, once the backend has prepared it.
void segment_drop_constants(Segment *segment);
void segment_free(Segment *segment);
