// Reads a model from a file or a buffer.
#include "formats/reader.h"

// What any model may take, beyond its share for the size of its files.
#define BASE_BUDGET ((size_t)512 << 20)

static anl_status read_model(Reader *reader) {
    if (setjmp(reader->failure)) return reader->status;
    reader->scratch->budget = reader->graph->storage->budget = BASE_BUDGET;
    reader_grant(reader, reader->size);
    recognize_format(reader)(reader);
    Storage *storage = reader->graph->storage;
    storage->budget = PTRDIFF_MAX;
    if (reader->path && !(reader->graph->source = storage_string(storage, reader->path)))
        return storage_failure(storage);
    return ANL_OK;
}

static anl_status read_graph(Reader *reader, anl_graph **graph) {
    TRY(anl_graph_create(&reader->graph));
    reader->scratch = storage_create();
    anl_status status = reader->scratch ? read_model(reader) : FAIL_OUT_OF_MEMORY();
    file_unmap(&reader->data_file);
    storage_release(reader->scratch);
    if (status == ANL_OK)
        *graph = reader->graph;
    else
        anl_graph_destroy(reader->graph);
    return status;
}

anl_status anl_graph_read_buffer(const void *data, size_t size, anl_graph **graph) {
    if (graph) *graph = NULL;
    REQUIRE_ARGUMENTS(graph && (data || !size));
    return read_graph(&(Reader){.bytes = data, .size = size}, graph);
}

anl_status anl_graph_read_file(const char *path, anl_graph **graph) {
    if (graph) *graph = NULL;
    REQUIRE_ARGUMENTS(graph && path);
    MappedFile file;
    anl_status status = file_map(path, &file);
    if (status == ANL_OK) status = read_graph(&(Reader){file.bytes, file.size, path, file}, graph);
    file_unmap(&file);
    return status == ANL_OK ? ANL_OK : FAIL_WITHIN(status, "%s", path);
}
