// Telling UTF-8 text from bytes that would break it or steer a terminal. The command uses this too.
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

// The bytes of the character at the start of the text, or 0 if it is broken or an unwanted control character.
static inline size_t character_length(const unsigned char *text, bool keep_controls) {
    if (text[0] < 0x80) return keep_controls || (text[0] >= ' ' && text[0] != 0x7f);
    size_t length = text[0] >= 0xf8 ? 0 : text[0] >= 0xf0 ? 4 : text[0] >= 0xe0 ? 3 : text[0] >= 0xc0 ? 2 : 0;
    uint32_t code = text[0] & (0x7fU >> length);
    for (size_t i = 1; i < length; i++) {
        if ((text[i] & 0xc0) != 0x80) return 0;
        code = code << 6 | (text[i] & 0x3fU);
    }
    static const uint32_t lowest[] = {0, 0, 0x80, 0x800, 0x10000};
    bool is_surrogate = code >= 0xd800 && code <= 0xdfff, is_control = code < 0xa0 || code == 0x2028 || code == 0x2029;
    return code >= lowest[length] && code <= 0x10ffff && !is_surrogate && (keep_controls || !is_control) ? length : 0;
}

// Each such byte becomes '?'.
static inline void text_mend(char *text, bool keep_controls) {
    while (*text) {
        size_t length = character_length((const unsigned char *)text, keep_controls);
        if (length == 0) *text = '?';
        text += length ? length : 1;
    }
}
