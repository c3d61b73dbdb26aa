// Runs protobuf-c on untrusted bytes: it sets no limit on nesting or on memory by itself.
#include "formats/protobuf.h"

#include "base/interrupt.h"

#include <string.h>

// protobuf-c keeps lengths in 32 bits, and the format itself ends at 2 GiB.
#define MESSAGE_SIZE_LIMIT ((size_t)INT32_MAX)

enum { RESIDENT_FILE_BYTES = 8 << 20 };

// A body in ONNX costs three levels.
enum { DEPTH_LIMIT = 3 * BODY_DEPTH_LIMIT + 12 };

void protobuf_check_depth(Reader *reader, int depth) {
    if (depth > DEPTH_LIMIT) DAMAGED(reader, "its parts are nested more than %d deep", DEPTH_LIMIT);
}

static bool take_varint(Bytes *bytes, uint64_t *value) {
    *value = 0;
    for (int shift = 0; shift < 64 && bytes->next < bytes->end; shift += 7) {
        uint8_t byte = *bytes->next++;
        *value |= (uint64_t)(byte & 0x7f) << shift;
        if (byte < 0x80) return true;
    }
    return false;
}

bool wire_next(Bytes *bytes, WireField *field) {
    uint64_t tag, length;
    *field = (WireField){0};
    if (!take_varint(bytes, &tag) || tag >> 3 == 0 || tag > UINT32_MAX) return false;
    *field = (WireField){.number = (uint32_t)(tag >> 3), .type = (WireType)(tag & 7)};
    switch (field->type) {
    case WIRE_VARINT: return take_varint(bytes, &length);
    case WIRE_FIXED64: length = 8; break;
    case WIRE_FIXED32: length = 4; break;
    case WIRE_BYTES:
        if (!take_varint(bytes, &length)) return false;
        break;
    default: return false;
    }
    if (length > (size_t)(bytes->end - bytes->next)) return false;
    field->content = (Bytes){bytes->next, bytes->next + length};
    bytes->next += length;
    return true;
}

static void check_structure(Reader *reader, Bytes bytes, const ProtobufCMessageDescriptor *descriptor, int depth) {
    protobuf_check_depth(reader, depth);
    while (bytes.next < bytes.end) {
        const uint8_t *start = bytes.next;
        WireField field;
        if (!wire_next(&bytes, &field))
            DAMAGED(reader, "the file is %s: the field at byte %zu of %zu cannot be read",
                    depth ? "damaged" : "truncated or damaged", (size_t)(start - reader->bytes), reader->size);
        const ProtobufCFieldDescriptor *known = protobuf_c_message_descriptor_get_field(descriptor, field.number);
        if (!known || known->type != PROTOBUF_C_TYPE_MESSAGE || field.type != WIRE_BYTES) continue;
        // Both schemas call them "node", and TensorFlow's functions "node_def".
        if (strncmp(known->name, "node", strlen("node")) == 0 && ++reader->node_count > NODE_LIMIT)
            reader_fail(reader, ANL_ERROR_UNSUPPORTED, "it has over %d nodes", NODE_LIMIT);
        check_structure(reader, field.content, known->descriptor, depth + 1);
    }
}

typedef struct Decoding {
    Reader *reader;
    size_t copied_bytes; // since the file's pages were last given up
    bool starved;
} Decoding;

// protobuf-c copies each tensor once, into memory from here, and that copy is the one that the model keeps.
// The pages that it was copied from are given up as it goes, so that the weights are never resident twice.
static void *allocate(void *context, size_t bytes) {
    Decoding *decoding = context;
    Reader *reader = decoding->reader;
    if (decoding->copied_bytes > RESIDENT_FILE_BYTES) {
        reader_check(reader, interrupt_poll()); // protobuf-c holds only our memory, so it can be jumped out of
        file_release_pages(&reader->file);
        decoding->copied_bytes = 0;
    }
    decoding->copied_bytes += bytes;
    void *memory = bytes < SHARED_BYTES ? storage_allocate(reader->scratch, bytes, 1)
                                        : storage_allocate_elements(reader->scratch, bytes);
    decoding->starved |= !memory;
    return memory;
}

static void keep(void *context, void *memory) {
    (void)context, (void)memory;
}

void *protobuf_decode(Reader *reader, const ProtobufCMessageDescriptor *descriptor) {
    Bytes bytes = {reader->bytes, reader->bytes + reader->size};
    if (reader->is_text) bytes = protobuf_encode_text(reader, descriptor);
    size_t size = (size_t)(bytes.end - bytes.next);
    if (size > MESSAGE_SIZE_LIMIT) DAMAGED(reader, "it is over the format's limit of 2 GiB");
    check_structure(reader, bytes, descriptor, 0);
    Decoding decoding = {reader};
    ProtobufCAllocator allocator = {allocate, keep, &decoding};
    void *message = protobuf_c_message_unpack(descriptor, &allocator, size, bytes.next);
    if (decoding.starved) reader_check(reader, storage_failure(reader->scratch));
    if (!message) DAMAGED(reader, "the file is damaged: a field has the wrong type");
    return message;
}

const char *protobuf_enum_name(Reader *reader, const ProtobufCEnumDescriptor *descriptor, int value) {
    const ProtobufCEnumValue *known = protobuf_c_enum_descriptor_get_value(descriptor, value);
    return known ? known->name : reader_format(reader, "number %d", value);
}
