// The calling thread's last message.
#include "base/error.h"

#include <stdio.h>
#include <string.h>

enum { MESSAGE_CAPACITY = 2048 };
static _Thread_local char message[MESSAGE_CAPACITY];

const char *anl_error_message(void) {
    return message;
}

// The bytes of the printable UTF-8 character at the start of the text, or 0.
static size_t printable_length(const unsigned char *text) {
    if (text[0] < 0x80) return text[0] >= ' ' && text[0] != 0x7f;
    size_t length = text[0] >= 0xf8 ? 0 : text[0] >= 0xf0 ? 4 : text[0] >= 0xe0 ? 3 : text[0] >= 0xc0 ? 2 : 0;
    uint32_t code = text[0] & (0x7fU >> length);
    for (size_t i = 1; i < length; i++) {
        if ((text[i] & 0xc0) != 0x80) return 0;
        code = code << 6 | (text[i] & 0x3fU);
    }
    static const uint32_t lowest[] = {0, 0, 0xa0, 0x800, 0x10000};
    bool is_surrogate = code >= 0xd800 && code <= 0xdfff;
    return code >= lowest[length] && code <= 0x10ffff && !is_surrogate ? length : 0;
}

static void text_make_printable(char *text) {
    while (*text) {
        size_t length = printable_length((const unsigned char *)text);
        if (length == 0) *text = '?';
        text += length ? length : 1;
    }
}

void error_set_list(const char *format, va_list arguments) {
    char text[MESSAGE_CAPACITY]; // an argument may be the message itself
    (void)vsnprintf(text, sizeof text, format, arguments);
    text_make_printable(text);
    memcpy(message, text, strlen(text) + 1);
}

void error_set(const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    error_set_list(format, arguments);
    va_end(arguments);
}

void error_prefix(const char *format, ...) {
    char prefix[MESSAGE_CAPACITY];
    va_list arguments;
    va_start(arguments, format);
    (void)vsnprintf(prefix, sizeof prefix, format, arguments);
    va_end(arguments);
    error_set("%s: %s", prefix, message);
}
