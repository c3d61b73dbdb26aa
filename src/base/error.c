// Writing the calling thread's message.
#include "base/error.h"

#include "base/error_message.h"
#include "base/text.h"

#include <stdio.h>
#include <string.h>

_Thread_local char error_message[MESSAGE_CAPACITY];

void error_set_list(const char *format, va_list arguments) {
    char text[MESSAGE_CAPACITY]; // an argument may be the message itself
    (void)vsnprintf(text, sizeof text, format, arguments);
    text_mend(text, false);
    memcpy(error_message, text, strlen(text) + 1);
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
    error_set("%s: %s", prefix, error_message);
}
