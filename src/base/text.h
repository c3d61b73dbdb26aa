// Telling UTF-8 text from bytes that would break it or steer a terminal. The command uses this too.
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

// The bytes of the character at the start of the text, or 0 if it is broken.
static inline size_t character_decode(const char *text, uint32_t *code) {
    const unsigned char *bytes = (const unsigned char *)text;
    *code = bytes[0];
    if (*code < 0x80) return 1;
    size_t length = *code >= 0xf8 ? 0 : *code >= 0xf0 ? 4 : *code >= 0xe0 ? 3 : *code >= 0xc0 ? 2 : 0;
    *code &= 0x7fU >> length;
    for (size_t i = 1; i < length; i++) {
        if ((bytes[i] & 0xc0) != 0x80) return 0;
        *code = *code << 6 | (bytes[i] & 0x3fU);
    }
    static const uint32_t lowest[] = {0, 0, 0x80, 0x800, 0x10000};
    bool is_surrogate = *code >= 0xd800 && *code <= 0xdfff;
    return *code >= lowest[length] && *code <= 0x10ffff && !is_surrogate ? length : 0;
}

// Writes up to four bytes, and gives their number.
static inline size_t character_encode(uint32_t code, char *text) {
    int trailing = (code >= 0x80) + (code >= 0x800) + (code >= 0x10000);
    text[0] = (char)((trailing ? 0xff80U >> trailing : 0) | code >> 6 * trailing);
    for (int i = 1; i <= trailing; i++) text[i] = (char)(0x80 | (code >> 6 * (trailing - i) & 0x3f));
    return 1 + (size_t)trailing;
}

// The bytes of broken characters become '?', and so do those of control characters unless they are kept.
static inline void text_mend(char *text, bool keep_controls) {
    while (*text) {
        uint32_t code;
        size_t length = character_decode(text, &code);
        bool is_control = code < ' ' || (code >= 0x7f && code < 0xa0) || code == 0x2028 || code == 0x2029;
        if (is_control && !keep_controls) length = 0;
        if (length == 0) *text = '?';
        text += length ? length : 1;
    }
}
