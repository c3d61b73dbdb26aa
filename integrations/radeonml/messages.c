// The last failure's message, and the log.
#include "objects.h"

static _Thread_local char message[2048];
static atomic_bool is_quiet;

const char *rmlGetLastError(void) {
    return message;
}

void set_message(const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    (void)vsnprintf(message, sizeof message, format, arguments);
    va_end(arguments);
}

rml_status status_from(anl_status status) {
    if (status == ANL_OK) return RML_OK;
    set_message("%s", anl_error_message());
    switch (status) {
    case ANL_ERROR_ARGUMENT: return RML_ERROR_BAD_PARAMETER;
    case ANL_ERROR_FILE: return RML_ERROR_FILE_NOT_FOUND;
    case ANL_ERROR_MODEL: return RML_ERROR_BAD_MODEL;
    case ANL_ERROR_UNSUPPORTED: return RML_ERROR_UNSUPPORTED_DATA;
    case ANL_ERROR_NO_DEVICE: return RML_ERROR_DEVICE_NOT_FOUND;
    case ANL_ERROR_OUT_OF_MEMORY: return RML_ERROR_OUT_OF_MEMORY;
    default: return RML_ERROR_INTERNAL;
    }
}

void rmlSetLoggingEnabled(rml_bool enabled) {
    is_quiet = !enabled;
}

void log_line(const char *format, ...) {
    char line[sizeof message];
    va_list arguments;
    va_start(arguments, format);
    (void)vsnprintf(line, sizeof line, format, arguments);
    va_end(arguments);
    if (!is_quiet) (void)fprintf(stderr, "RadeonML on Anylane: %s\n", line);
}
