// What the command says: results on stdout, notes and failures on stderr. Text from files never steers the terminal.
#pragma once

#include "base/thread.h"

#include <anylane/vision.h>
#include <jansson.h>
#include <stdio.h>

#define COUNT_OF(array) (sizeof(array) / sizeof((array)[0]))
#define PRINTF_LIKE __attribute__((format(printf, 1, 2)))

enum { EXIT_USAGE = 2 };

// A line on stderr.
void note(const char *format, ...) PRINTF_LIKE;
// Says what went wrong and is false, so a failing function can end with `return FAIL(...)`.
#define FAIL(...) (note("anylane: " __VA_ARGS__), false)
// Passes on the library's message if it failed, after `subject` where there is one.
static inline bool check_for(const char *subject, anl_status status) {
    if (status == ANL_OK) return true;
    return subject ? FAIL("%s: %s", subject, anl_error_message()) : FAIL("%s", anl_error_message());
}

static inline bool check(anl_status status) {
    return check_for(NULL, status);
}

void note_device(const anl_context *context);
// Redraws a bar, if stderr is a terminal. `total` is 0 where it is not known; progress_clear takes the bar away.
void progress_show(size_t done, size_t total, double start_ms);
void progress_clear(void);

// Results go to stdout until they are redirected.
void results_redirect(FILE *stream);
FILE *results_stream(void);
void print_line(const char *format, ...) PRINTF_LIKE;
// Prints one line and releases the value.
void print_json(json_t *value);

// Where jansson would refuse, these mend: bytes that are not UTF-8 become '?', and NaN or infinity null.
json_t *json_text(const char *text);
json_t *json_float(double value);
// Unknown dimensions are null, and so is a shape of unknown rank.
json_t *json_shape(const anl_shape *shape);
json_t *json_tensor(const anl_tensor_info *tensor);
json_t *json_class(const anl_class *class);
json_t *json_device(const anl_device_info *device);

// Such as "1x3x?x?", which is how --shape takes it.
typedef struct ShapeLabel {
    char text[ANL_MAX_RANK * 21 + 1];
} ShapeLabel;
ShapeLabel shape_label(const anl_shape *shape);
const char *dtype_label(anl_dtype dtype);

// These end the command when memory runs out. `allocate` zeroes.
void *allocate(size_t count, size_t size) __attribute__((returns_nonnull));
char *format_text(const char *format, ...) PRINTF_LIKE __attribute__((returns_nonnull));

static inline double number_at(const json_t *object, const char *key) {
    return json_number_value(json_object_get(object, key));
}

static inline const char *text_at(const json_t *object, const char *key) {
    const char *text = json_string_value(json_object_get(object, key));
    return text ? text : "";
}
