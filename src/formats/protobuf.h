// Protocol buffers, binary or text, decoded within bounds on depth and memory.
#pragma once

#include "formats/reader.h"

#include <protobuf-c/protobuf-c.h>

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

void protobuf_check_depth(Reader *reader, int depth);

// Gives the binary form of the reader's text. Fields that the schema lacks are left out.
Bytes protobuf_encode_text(Reader *reader, const ProtobufCMessageDescriptor *descriptor);
// Skips a byte order mark, white space and comments.
const uint8_t *protobuf_text_start(const Reader *reader);

const char *protobuf_enum_name(Reader *reader, const ProtobufCEnumDescriptor *descriptor, int value);

// The message lasts as long as the reading. A graph can keep its arrays and `bytes` fields without a copy.
void *protobuf_decode(Reader *reader, const ProtobufCMessageDescriptor *descriptor);
