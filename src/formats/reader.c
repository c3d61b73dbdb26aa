// Failure, memory and tensors for the readers of model files.
#include "formats/reader.h"

#include "base/interrupt.h"
#include "base/shape.h"

#include <inttypes.h>
#include <string.h>

// One byte of a file can be an 8-byte integer, and a short node takes some hundred bytes in memory.
enum { EXPANSION_LIMIT = 32 };

enum { NESTING_LIMIT = 100, CALL_LIMIT = 100000 };

static _Noreturn void leave(Reader *reader, anl_status status) {
    if (reader->part) error_prefix("%s \"%.300s\"", reader->part, reader->name);
    reader->status = status == ANL_ERROR_ARGUMENT ? ANL_ERROR_MODEL : status;
    longjmp(reader->failure, 1);
}

void reader_fail(Reader *reader, anl_status status, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    error_set_list(format, arguments);
    va_end(arguments);
    leave(reader, status);
}

void reader_check(Reader *reader, anl_status status) {
    if (status != ANL_OK) leave(reader, status);
}

void reader_grant(Reader *reader, size_t file_bytes) {
    reader->scratch->budget += EXPANSION_LIMIT * file_bytes;
    reader->graph->storage->budget += EXPANSION_LIMIT * file_bytes;
}

void reader_charge(Reader *reader, size_t bytes) {
    if (!storage_charge(reader->scratch, bytes)) leave(reader, storage_failure(reader->scratch));
}

void reader_nest(Reader *reader) {
    if (++reader->nesting <= NESTING_LIMIT) return;
    reader->part = NULL; // its name has every level in it
    DAMAGED(reader, "graphs and functions are nested more than %d deep", NESTING_LIMIT);
}

void reader_begin_call(Reader *reader) {
    if (++reader->call_count > CALL_LIMIT)
        DAMAGED(reader, "the model makes more than %d calls of functions", CALL_LIMIT);
    reader_nest(reader);
}

static void *allocated(Reader *reader, void *memory) {
    if (!memory) leave(reader, storage_failure(reader->scratch));
    return memory;
}

void *reader_allocate(Reader *reader, size_t count, size_t size) {
    return allocated(reader, storage_allocate(reader->scratch, count, size));
}

const char *reader_format(Reader *reader, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    char *text = storage_format_list(reader->scratch, format, arguments);
    va_end(arguments);
    return allocated(reader, text);
}

void reader_set_name(Reader *reader, NameTable *table, const char *name, int number) {
    reader_charge(reader, strlen(name));
    if (!names_set(reader->scratch, table, name, number)) leave(reader, storage_failure(reader->scratch));
}

void *reader_allocate_elements(Reader *reader, size_t bytes) {
    reader_check(reader, interrupt_poll());
    return allocated(reader, storage_allocate_elements(reader->scratch, bytes));
}

anl_shape reader_shape(Reader *reader, const int64_t *dims, size_t rank) {
    if (rank > ANL_MAX_RANK)
        reader_fail(reader, ANL_ERROR_UNSUPPORTED, "its rank is %zu, and the most is %d", rank, ANL_MAX_RANK);
    anl_shape shape = {.rank = (int)rank};
    for (size_t axis = 0; axis < rank; axis++) {
        if (dims[axis] < 0) DAMAGED(reader, "it has a negative dimension, %" PRId64, dims[axis]);
        shape.dims[axis] = dims[axis];
    }
    if (!shape_is_valid(&shape)) DAMAGED(reader, "its shape %s is too large", shape_text(&shape).text);
    return shape;
}

void normalize_booleans(uint8_t *elements, size_t count) {
    for (size_t i = 0; i < count; i++) elements[i] = elements[i] != 0;
}

void *reader_narrow(Reader *reader, NumberList list, size_t element_size) {
    if (list.number_size == element_size) return list.numbers;
    uint8_t *elements = reader_allocate_elements(reader, list.count * element_size);
    for (size_t i = 0; i < list.count; i++)
        memcpy(elements + i * element_size, (const uint8_t *)list.numbers + i * list.number_size, element_size);
    return elements;
}

// The builder's messages name the tensor or the node themselves.

void reader_declare(Reader *reader, anl_graph *graph, Role role, const Declaration *declaration) {
    anl_status status = graph_declare(graph, role, declaration);
    if (status != ANL_OK) reader->part = NULL;
    reader_check(reader, status);
}

void reader_add_node(Reader *reader, anl_graph *graph, const anl_node *node) {
    anl_status status = anl_graph_add_node(graph, node);
    if (status != ANL_OK) reader->part = NULL;
    reader_check(reader, status);
}
