// The calling thread's last message.
#include "base/error.h"

#include "base/text.h"

#include <stdio.h>
#include <string.h>

enum { MESSAGE_CAPACITY = 2048 };
static _Thread_local char message[MESSAGE_CAPACITY];

const char *anl_error_message(void) {
    return message;
}

void error_set_list(const char *format, va_list arguments) {
    char text[MESSAGE_CAPACITY]; // an argument may be the message itself
    (void)vsnprintf(text, sizeof text, format, arguments);
    text_mend(text, false);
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
