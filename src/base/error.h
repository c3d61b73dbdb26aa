// Failures: a status for the caller, and a message that gains context on the way up.
#pragma once

#include <anylane/types.h>
#include <stdarg.h>

#define PRINTF_LIKE(format_index) __attribute__((format(printf, format_index, (format_index) + 1)))

// Control characters and broken UTF-8 become '?', so a name from a model cannot steer a terminal.
void error_set(const char *format, ...) PRINTF_LIKE(1);
void error_set_list(const char *format, va_list arguments) __attribute__((format(printf, 1, 0)));
// Puts "<text>: " in front of the current message.
void error_prefix(const char *format, ...) PRINTF_LIKE(1);

// Macros, so that analysers see which status comes back.
#define FAIL(status, ...) (error_set(__VA_ARGS__), (status))
#define FAIL_OUT_OF_MEMORY() FAIL(ANL_ERROR_OUT_OF_MEMORY, "out of memory")
#define FAIL_WITHIN(status, ...) (error_prefix(__VA_ARGS__), (status))

// For the pointers that a public function is given.
#define REQUIRE_ARGUMENTS(present)                                                            \
    do {                                                                                      \
        if (!(present)) return FAIL(ANL_ERROR_ARGUMENT, "%s: an argument is NULL", __func__); \
    } while (0)

#define TRY(call)                          \
    do {                                   \
        anl_status tried = (call);         \
        if (tried != ANL_OK) return tried; \
    } while (0)
