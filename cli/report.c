// Printing results, notes and progress.
#include "report.h"
#include "base/text.h"
#include "system.h"

#include <inttypes.h>
#include <math.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>

static FILE *results;

static void *require_memory(void *memory) {
    if (memory) return memory;
    fputs("anylane: out of memory\n", stderr);
    _Exit(EXIT_FAILURE);
}

void *allocate(size_t count, size_t size) {
    return require_memory(calloc(count ? count : 1, size ? size : 1));
}

__attribute__((format(printf, 1, 0))) static char *format_list(const char *format, va_list arguments) {
    char *text;
    return require_memory(vasprintf(&text, format, arguments) < 0 ? NULL : text);
}

char *format_text(const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    char *text = format_list(format, arguments);
    va_end(arguments);
    return text;
}

__attribute__((format(printf, 2, 0))) static void write_line(FILE *stream, const char *format, va_list arguments) {
    char *line = format_list(format, arguments);
    text_mend(line, false);
    progress_clear();
    fprintf(stream, "%s\n", line);
    free(line);
}

void note(const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    write_line(stderr, format, arguments);
    va_end(arguments);
}

void note_device(const anl_context *context) {
    const anl_device_info *device = anl_context_device(context);
    note("Device: %s, %s (%s)", device->id, device->name, anl_context_reason(context));
}

static _Atomic bool progress_is_shown;

void progress_show(size_t done, size_t total, double start_ms) {
    static const char full[] = "##############################";
    if (!stderr_is_terminal()) return;
    int width = sizeof full - 1;
    double rate = (double)done * 1e3 / (clock_milliseconds() - start_ms);
    if (total >= done)
        fprintf(stderr, "\r[%-*.*s] %zu/%zu, %.1f/s\033[K", width, (int)(width * done / total), full, done, total,
                rate);
    else
        fprintf(stderr, "\r%zu, %.1f/s\033[K", done, rate);
    progress_is_shown = true;
}

void progress_clear(void) {
    if (progress_is_shown) fputs("\r\033[K", stderr);
    progress_is_shown = false;
}

void results_redirect(FILE *stream) {
    results = stream;
}

FILE *results_stream(void) {
    return results ? results : stdout;
}

void print_line(const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    write_line(results_stream(), format, arguments);
    va_end(arguments);
}

void print_json(json_t *value) {
    FILE *stream = results_stream();
    progress_clear();
    json_dumpf(require_memory(value), stream, JSON_REAL_PRECISION(7));
    fputc('\n', stream);
    json_decref(value);
}

json_t *json_text(const char *text) {
    if (!text) return json_null();
    char *mended = format_text("%s", text);
    text_mend(mended, true);
    json_t *value = json_string(mended);
    free(mended);
    return value;
}

json_t *json_float(double value) {
    return isfinite(value) ? json_real(value) : json_null();
}

json_t *json_shape(const anl_shape *shape) {
    if (shape->rank < 0) return json_null();
    json_t *dims = json_array();
    for (int axis = 0; axis < shape->rank; axis++)
        json_array_append_new(dims, shape->dims[axis] < 0 ? json_null() : json_integer(shape->dims[axis]));
    return dims;
}

json_t *json_tensor(const anl_tensor_info *tensor) {
    return json_pack("{s:o, s:s?, s:o}", "name", json_text(tensor->name), "dtype", anl_dtype_name(tensor->dtype),
                     "shape", json_shape(&tensor->shape));
}

json_t *json_class(const anl_class *class) {
    return json_pack("{s:i, s:o, s:o}", "class", class->index, "name", json_text(class->name), "score",
                     json_float(class->score));
}

json_t *json_device(const anl_device_info *device) {
    static const char *const kinds[] = {
        [ANL_DEVICE_CPU] = "cpu",
        [ANL_DEVICE_DISCRETE_GPU] = "discrete",
        [ANL_DEVICE_INTEGRATED_GPU] = "integrated",
        [ANL_DEVICE_SOFTWARE_GPU] = "software",
    };
    return json_pack("{s:s, s:o, s:s, s:s, s:I, s:o, s:s}", "id", device->id, "name", json_text(device->name), "kind",
                     kinds[device->kind], "arithmetic", device->arithmetic, "memory_bytes",
                     (json_int_t)device->memory_bytes, "driver", json_text(device->driver), "uuid", device->uuid);
}

ShapeLabel shape_label(const anl_shape *shape) {
    if (shape->rank <= 0) return shape->rank == 0 ? (ShapeLabel){"scalar"} : (ShapeLabel){"?"};
    ShapeLabel label;
    char *end = label.text;
    for (int axis = 0; axis < shape->rank; axis++)
        end += shape->dims[axis] < 0 ? sprintf(end, "?x") : sprintf(end, "%" PRId64 "x", shape->dims[axis]);
    end[-1] = '\0';
    return label;
}

const char *dtype_label(anl_dtype dtype) {
    const char *name = anl_dtype_name(dtype);
    return name ? name : "?";
}
