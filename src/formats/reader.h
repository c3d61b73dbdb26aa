// What all readers of model files share.
//
// Nothing here returns a status. A failure jumps out of the whole reading, whose memory is freed together.
#pragma once

#include "base/file.h"
#include "graph/graph.h"
#include "graph/names.h"

#include <setjmp.h>

typedef struct Reader {
    const uint8_t *bytes;
    size_t size;
    const char *path; // NULL for a buffer
    MappedFile file;  // empty for a buffer
    bool is_text;
    anl_graph *graph;
    Storage *scratch;
    MappedFile data_file;    // external data, while it is being copied
    NameTable data_files;    // those seen so far
    const char *part, *name; // what is being read, for messages: "node", "conv1"
    int nesting, call_count; // of bodies and inlined functions
    int node_count;          // in the file
    anl_status status;
    jmp_buf failure;
} Reader;

_Noreturn void reader_fail(Reader *reader, anl_status status, const char *format, ...) PRINTF_LIKE(3);
#define DAMAGED(reader, ...) reader_fail(reader, ANL_ERROR_MODEL, __VA_ARGS__)
// Fails with the current message unless the status is ANL_OK. A wrong argument here is the model's fault.
void reader_check(Reader *reader, anl_status status);

static inline void reader_enter(Reader *reader, const char *part, const char *name) {
    reader->part = part;
    reader->name = name;
}

// Lets the model take more memory, in proportion to a file that it is read from.
void reader_grant(Reader *reader, size_t file_bytes);
// Counts work that a small file could have repeated many times, so that the budget bounds time too.
void reader_charge(Reader *reader, size_t bytes);

// Each of these goes one level deeper, within limits. The caller takes one off `nesting` on the way out.
void reader_nest(Reader *reader);
void reader_begin_call(Reader *reader);

// These last as long as the reading.
void *reader_allocate(Reader *reader, size_t count, size_t size);
const char *reader_format(Reader *reader, const char *format, ...) PRINTF_LIKE(2);
void reader_set_name(Reader *reader, NameTable *table, const char *name, int number);
// Not zeroed. A graph can keep these without a copy.
void *reader_allocate_elements(Reader *reader, size_t bytes);

// A stored tensor's shape, checked.
anl_shape reader_shape(Reader *reader, const int64_t *dims, size_t rank);
// Turns every boolean that is not 0 into 1.
void normalize_booleans(uint8_t *elements, size_t count);

// A repeated field of numbers, which may be wider than the elements that they stand for.
typedef struct NumberList {
    void *numbers;
    size_t count, number_size;
} NumberList;
#define NUMBER_LIST(message, field) ((NumberList){(message)->field, (message)->n_##field, sizeof *(message)->field})
// Keeps the low bytes of each number.
void *reader_narrow(Reader *reader, NumberList list, size_t element_size);

void reader_declare(Reader *reader, anl_graph *graph, Role role, const Declaration *declaration);
void reader_add_node(Reader *reader, anl_graph *graph, const anl_node *node);

// Each of these fills `reader->graph` from `reader->bytes`.
typedef void Format(Reader *reader);
Format read_onnx, read_tensorflow, read_denoiser;

// Tells the format from the content. For a file that is not a model, it fails and says what the file is.
Format *recognize_format(Reader *reader);
