// Protocol buffers, binary or text, decoded within bounds on depth and memory.
#pragma once

#include "formats/reader.h"

#include <protobuf-c/protobuf-c.h>

// A body in ONNX costs three levels.
enum { MESSAGE_DEPTH_LIMIT = 3 * BODY_DEPTH_LIMIT + 12 };

typedef enum WireType { WIRE_VARINT = 0, WIRE_FIXED64 = 1, WIRE_BYTES = 2, WIRE_FIXED32 = 5 } WireType;

typedef struct Bytes {
    const uint8_t *next, *end;
} Bytes;

typedef struct WireField {
    uint32_t number;
    WireType type;
    Bytes content; // of a WIRE_BYTES field
} WireField;

// Takes one field off the front. False if it is malformed or cut short.
bool wire_next(Bytes *bytes, WireField *field);

// The message lasts as long as the reading. A graph can keep its arrays and `bytes` fields without a copy.
void *protobuf_decode(Reader *reader, const ProtobufCMessageDescriptor *descriptor);
