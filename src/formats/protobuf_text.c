// Turns protobuf's text form into its binary form, for any schema.
#include "formats/protobuf.h"

#include "base/system.h"
#include "base/text.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

// A length is written before it is known, so it always takes the most bytes that it can.
enum { LENGTH_BYTES = 5, WORD_CAPACITY = 256, END = -1 };

typedef struct Text {
    Reader *reader;
    Bytes rest;
    uint8_t *output; // NULL on the first pass, which only measures
    size_t size, capacity;
} Text;

typedef struct Word {
    char text[WORD_CAPACITY];
} Word;

// NULL stands for a field that the schema lacks, and for everything within it.
typedef const ProtobufCFieldDescriptor *Field;

static _Noreturn void expected(const Text *text, const char *what) {
    size_t line = 1;
    for (const uint8_t *byte = text->reader->bytes; byte < text->rest.next; byte++) line += *byte == '\n';
    bool ended = text->rest.next == text->rest.end;
    DAMAGED(text->reader, "line %zu: expected %s%s", line, what, ended ? ", but the file ends" : "");
}

// ---- Reading ----

static int next_byte(const Text *text) {
    return text->rest.next < text->rest.end ? *text->rest.next : END;
}

static bool is_one_of(int character, const char *set) {
    return character > 0 && strchr(set, character);
}

// The next character that is neither space nor comment.
static int peek(Text *text) {
    for (bool in_comment = false;; text->rest.next++) {
        int character = next_byte(text);
        in_comment = character == '#' || (in_comment && character != '\n' && character != '\r');
        if (character == END || !(in_comment || is_one_of(character, " \t\n\v\f\r"))) return character;
    }
}

static bool accept(Text *text, int character) {
    if (peek(text) != character) return false;
    text->rest.next++;
    return true;
}

static bool is_word_character(int character) {
    return (character >= '0' && character <= '9') || ((character | 0x20) >= 'a' && (character | 0x20) <= 'z') ||
           is_one_of(character, "_.+-");
}

// A name or a number.
static Word take_word(Text *text, const char *what) {
    Word word = {""};
    size_t length = 0;
    if (accept(text, '-')) word.text[length++] = '-';
    if (!is_word_character(peek(text))) expected(text, what);
    while (is_word_character(next_byte(text))) {
        if (length == WORD_CAPACITY - 1) expected(text, what);
        word.text[length++] = (char)*text->rest.next++;
    }
    return word;
}

static uint32_t take_digits(Text *text, int base, int most) {
    static const char digits[] = "0123456789abcdef";
    uint32_t value = 0;
    int count = 0;
    for (; count < most && next_byte(text) >= '0'; count++, text->rest.next++) {
        const char *digit = memchr(digits, next_byte(text) | 0x20, (size_t)base);
        if (!digit) break;
        value = value * (uint32_t)base + (uint32_t)(digit - digits);
    }
    if (!count) expected(text, "a valid escape after the backslash");
    return value;
}

// ---- Writing ----

static void put_byte(Text *text, Field field, uint32_t byte) {
    if (!field) return;
    if (text->output && text->size == text->capacity) DAMAGED(text->reader, "the file changed while it was read");
    if (text->output) text->output[text->size] = (uint8_t)byte;
    text->size++;
}

static void put_varint(Text *text, Field field, uint64_t value) {
    for (; value >= 0x80; value >>= 7) put_byte(text, field, (value & 0x7f) | 0x80);
    put_byte(text, field, (uint32_t)value);
}

static void put_tag(Text *text, Field field, WireType type) {
    if (field) put_varint(text, field, field->id << 3 | type);
}

static size_t begin_length(Text *text, Field field) {
    put_tag(text, field, WIRE_BYTES);
    for (int i = 0; i < LENGTH_BYTES; i++) put_byte(text, field, 0);
    return text->size;
}

static void end_length(const Text *text, Field field, size_t start) {
    if (!field || !text->output) return;
    size_t length = text->size - start;
    for (int i = 0; i < LENGTH_BYTES; i++, length >>= 7)
        text->output[start - LENGTH_BYTES + (size_t)i] = (length & 0x7f) | (i < LENGTH_BYTES - 1 ? 0x80 : 0);
}

static void put_utf8(Text *text, Field field, uint32_t code) {
    char bytes[4];
    for (size_t i = 0, count = character_encode(code, bytes); i < count; i++) put_byte(text, field, (uint8_t)bytes[i]);
}

// ---- Values ----

static void encode_escape(Text *text, Field field) {
    static const char letters[] = "abfnrtv\\'\"?", meanings[] = "\a\b\f\n\r\t\v\\'\"?";
    int letter = next_byte(text);
    bool is_simple = is_one_of(letter, letters);
    text->rest.next += is_simple || is_one_of(letter, "xXuU");
    if (is_simple)
        put_byte(text, field, (uint8_t)meanings[strchr(letters, letter) - letters]);
    else if (is_one_of(letter, "uU"))
        put_utf8(text, field, take_digits(text, 16, letter == 'u' ? 4 : 8));
    else
        put_byte(text, field, is_one_of(letter, "xX") ? take_digits(text, 16, 2) : take_digits(text, 8, 3));
}

// Strings that follow each other are one.
static void encode_string(Text *text, Field field) {
    size_t start = begin_length(text, field);
    while (is_one_of(peek(text), "\"'")) {
        int quote = *text->rest.next++;
        for (int character; (character = next_byte(text)) != quote;) {
            if (character == END || character == '\n') expected(text, "a closing quote");
            text->rest.next++;
            if (character == '\\')
                encode_escape(text, field);
            else
                put_byte(text, field, (uint32_t)character);
        }
        text->rest.next++;
    }
    end_length(text, field, start);
}

static uint64_t parse_integer(const Text *text, Field field, const char *word) {
    char *end;
    errno = 0;
    bool is_unsigned = field->type == PROTOBUF_C_TYPE_UINT64 || field->type == PROTOBUF_C_TYPE_UINT32;
    uint64_t value = is_unsigned ? strtoull(word, &end, 0) : (uint64_t)strtoll(word, &end, 0);
    bool is_wide = field->type == PROTOBUF_C_TYPE_UINT64 || field->type == PROTOBUF_C_TYPE_INT64;
    bool fits = is_wide || value + (is_unsigned ? 0 : 0x80000000u) <= UINT32_MAX;
    if (*end || errno || !fits || (is_unsigned && *word == '-'))
        expected(text, reader_format(text->reader, "an integer that fits \"%s\", not %s", field->name, word));
    return value;
}

static bool parse_boolean(const Text *text, const char *word) {
    static const char *const spellings[] = {"false", "true", "False", "True", "f", "t", "0", "1"};
    for (size_t i = 0; i < sizeof spellings / sizeof *spellings; i++)
        if (strcmp(word, spellings[i]) == 0) return i % 2;
    expected(text, "true or false");
}

// A name that the schema lacks may be from a later version, and in a part that nothing needs.
static uint64_t parse_enum(const Text *text, Field field, const char *word) {
    if (*word <= '9') return parse_integer(text, field, word);
    const ProtobufCEnumValue *known = protobuf_c_enum_descriptor_get_value_by_name(field->descriptor, word);
    return (uint64_t)(known ? known->value : -1);
}

static void encode_real(Text *text, Field field, const char *word) {
    char *end;
    double wide;
    if (!text_to_double(word, &end, &wide)) reader_fail(text->reader, ANL_ERROR_OUT_OF_MEMORY, "out of memory");
    if (end == word || (*end && !(is_one_of(*end, "fF") && !end[1])))
        expected(text, reader_format(text->reader, "a number for \"%s\", not %s", field->name, word));
    float narrow = (float)wide;
    bool is_wide = field->type == PROTOBUF_C_TYPE_DOUBLE;
    const uint8_t *bytes = is_wide ? (const uint8_t *)&wide : (const uint8_t *)&narrow;
    put_tag(text, field, is_wide ? WIRE_FIXED64 : WIRE_FIXED32);
    for (size_t i = 0; i < (is_wide ? sizeof wide : sizeof narrow); i++) put_byte(text, field, bytes[i]);
}

static void encode_scalar(Text *text, Field field) {
    Word word = take_word(text, "a value");
    if (!field) return;
    uint64_t value;
    switch (field->type) {
    case PROTOBUF_C_TYPE_FLOAT:
    case PROTOBUF_C_TYPE_DOUBLE: encode_real(text, field, word.text); return;
    case PROTOBUF_C_TYPE_BOOL: value = parse_boolean(text, word.text); break;
    case PROTOBUF_C_TYPE_ENUM: value = parse_enum(text, field, word.text); break;
    default: value = parse_integer(text, field, word.text);
    }
    put_tag(text, field, WIRE_VARINT);
    put_varint(text, field, value);
}

static void encode_fields(Text *text, const ProtobufCMessageDescriptor *descriptor, int closer, int depth);

static void encode_value(Text *text, Field field, int depth) {
    int opener = peek(text);
    bool is_message = is_one_of(opener, "{<"), is_string = is_one_of(opener, "\"'");
    if (field) {
        bool wants_message = field->type == PROTOBUF_C_TYPE_MESSAGE;
        bool wants_string = field->type == PROTOBUF_C_TYPE_STRING || field->type == PROTOBUF_C_TYPE_BYTES;
        const char *wanted = wants_message ? "{" : wants_string ? "a quoted string" : "a number or a name";
        if (is_message != wants_message || is_string != wants_string)
            expected(text, reader_format(text->reader, "%s for \"%s\"", wanted, field->name));
    }
    if (is_message) {
        text->rest.next++;
        size_t start = begin_length(text, field);
        encode_fields(text, field ? field->descriptor : NULL, opener == '{' ? '}' : '>', depth + 1);
        end_length(text, field, start);
    } else if (is_string) {
        encode_string(text, field);
    } else {
        encode_scalar(text, field);
    }
}

static void encode_fields(Text *text, const ProtobufCMessageDescriptor *descriptor, int closer, int depth) {
    protobuf_check_depth(text->reader, depth);
    while (peek(text) != closer) {
        Word name = take_word(text, depth ? "a field's name or a closing bracket" : "a field's name");
        Field field = descriptor ? protobuf_c_message_descriptor_get_field_by_name(descriptor, name.text) : NULL;
        if (!accept(text, ':') && !is_one_of(peek(text), "{<["))
            expected(text, reader_format(text->reader, "a colon after %s", name.text));
        if (!accept(text, '[')) {
            encode_value(text, field, depth);
        } else if (!accept(text, ']')) {
            do encode_value(text, field, depth);
            while (accept(text, ','));
            if (!accept(text, ']')) expected(text, "a comma or ]");
        }
        if (!accept(text, ',')) accept(text, ';');
    }
    text->rest.next += closer != END;
}

const uint8_t *protobuf_text_start(const Reader *reader) {
    size_t mark = reader->size >= 3 && memcmp(reader->bytes, "\xef\xbb\xbf", 3) == 0 ? 3 : 0;
    Text text = {.rest = {reader->bytes + mark, reader->bytes + reader->size}};
    peek(&text);
    return text.rest.next;
}

Bytes protobuf_encode_text(Reader *reader, const ProtobufCMessageDescriptor *descriptor) {
    Bytes source = {protobuf_text_start(reader), reader->bytes + reader->size};
    Text measured = {reader, source};
    encode_fields(&measured, descriptor, END, 0);
    Text text = {reader, source, reader_allocate(reader, measured.size, 1), .capacity = measured.size};
    encode_fields(&text, descriptor, END, 0);
    return (Bytes){text.output, text.output + text.size};
}
