// Mutations of protobuf messages that leave them well formed.
#include "base/arithmetic.h"
#include "formats/protobuf.h"
#include "fuzz/targets.h"

#include <stdlib.h>
#include <string.h>

enum { VARINT_CAPACITY = 10, SLACK = 64 };

// The whole input, which is edited in place.
typedef struct Mutation {
    uint8_t *data;
    size_t size, capacity;
    unsigned state;
} Mutation;

static size_t below(Mutation *mutation, size_t limit) {
    return (size_t)rand_r(&mutation->state) % limit;
}

// Puts `count` bytes in place of the part, if there is room. Whatever lies before the part stays where it is.
static void replace(Mutation *mutation, Bytes part, const void *bytes, size_t count) {
    size_t start = (size_t)(part.next - mutation->data), end = (size_t)(part.end - mutation->data);
    if (mutation->size - (end - start) + count > mutation->capacity) return;
    memmove(mutation->data + start + count, part.end, mutation->size - end);
    memmove(mutation->data + start, bytes, count);
    mutation->size += count - (end - start);
}

static Bytes varint_at(const uint8_t *start, const uint8_t *limit) {
    Bytes varint = {start, start + 1};
    while (varint.end < limit && varint.end[-1] >= 0x80) varint.end++;
    return varint;
}

static void replace_varint(Mutation *mutation, Bytes part, uint64_t value) {
    uint8_t bytes[VARINT_CAPACITY];
    size_t count = 0;
    for (; value >= 0x80; value >>= 7) bytes[count++] = (uint8_t)(value | 0x80);
    bytes[count++] = (uint8_t)value;
    replace(mutation, part, bytes, count);
}

// Small, or next to a power of two, with either sign.
static uint64_t some_integer(Mutation *mutation) {
    uint64_t size = below(mutation, 3) ? below(mutation, 1 + below(mutation, 28))
                                       : ((uint64_t)1 << below(mutation, 64)) - below(mutation, 2);
    return below(mutation, 5) ? size : -size;
}

static void mutate_content(Mutation *mutation, Bytes content, const ProtobufCFieldDescriptor *field) {
    size_t size = (size_t)(content.end - content.next);
    if (field && strcmp(field->name, "op_type") == 0) {
        static const char *const names[] = {
#define OPERATOR(name, ...) #name,
#define MICROSOFT_OPERATOR(name, ...) ("com.microsoft." #name),
#define ANYLANE_OPERATOR(name, ...) ("anylane." #name),
#include "graph/operators.def"
        };
        const char *name = names[below(mutation, COUNT_OF(names))];
        replace(mutation, content, name, strlen(name));
    } else if (size && field && field->type == PROTOBUF_C_TYPE_INT64) {
        replace_varint(mutation, varint_at(content.next + below(mutation, size), content.end), some_integer(mutation));
    } else if (size >= sizeof(int32_t) && field && field->type == PROTOBUF_C_TYPE_BYTES && below(mutation, 4)) {
        const uint8_t *word = content.next + below(mutation, size / sizeof(int32_t)) * sizeof(int32_t);
        replace(mutation, (Bytes){word, word + sizeof(int32_t)}, &(uint64_t){some_integer(mutation)}, sizeof(int32_t));
    } else {
        uint8_t *copy = malloc(size + SLACK);
        if (!copy) return;
        replace(mutation, content, copy, LLVMFuzzerMutate(memcpy(copy, content.next, size), size, size + SLACK));
        free(copy);
    }
}

// Messages are likelier than other fields, since they hold so many.
static bool choose_field(Mutation *mutation, Bytes message, const ProtobufCMessageDescriptor *schema, Bytes *whole,
                         WireField *chosen) {
    size_t total = 0;
    WireField field;
    for (const uint8_t *start = message.next; wire_next(&message, &field); start = message.next) {
        const ProtobufCFieldDescriptor *known = protobuf_c_message_descriptor_get_field(schema, field.number);
        bool is_message = known && known->type == PROTOBUF_C_TYPE_MESSAGE;
        size_t weight = is_message ? (size_t)smaller(message.next - start, 100) : 3;
        if (below(mutation, total += weight) >= weight) continue;
        *whole = (Bytes){start, message.next};
        *chosen = field;
    }
    return total > 0;
}

static void mutate_fields(Mutation *mutation, Bytes message, const ProtobufCMessageDescriptor *schema) {
    Bytes whole = {0};
    WireField field = {0};
    if (!choose_field(mutation, message, schema, &whole, &field)) return;
    const ProtobufCFieldDescriptor *known = protobuf_c_message_descriptor_get_field(schema, field.number);
    const uint8_t *after_tag = varint_at(whole.next, whole.end).end;
    size_t action = below(mutation, 24), size = mutation->size,
           length = (size_t)(field.content.end - field.content.next);
    if (action == 0) {
        replace(mutation, whole, "", 0);
    } else if (action == 1) {
        replace(mutation, (Bytes){whole.end, whole.end}, whole.next, (size_t)(whole.end - whole.next));
    } else if (field.type == WIRE_VARINT) {
        replace_varint(mutation, (Bytes){after_tag, whole.end}, some_integer(mutation));
    } else if (field.type != WIRE_BYTES) {
        LLVMFuzzerMutate((uint8_t *)after_tag, length, length);
    } else {
        if (known && known->type == PROTOBUF_C_TYPE_MESSAGE)
            mutate_fields(mutation, field.content, known->descriptor);
        else
            mutate_content(mutation, field.content, known);
        replace_varint(mutation, (Bytes){after_tag, field.content.next}, length + mutation->size - size);
    }
}

size_t mutate_message(const ProtobufCMessageDescriptor *schema, uint8_t *data, size_t size, size_t capacity,
                      unsigned seed) {
    Mutation mutation = {data, size, capacity, seed};
    mutate_fields(&mutation, (Bytes){data, data + size}, schema);
    return mutation.size;
}
