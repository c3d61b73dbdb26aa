// Reads tensors that an ONNX model keeps in other files, and keeps it from reading any file that is not its own.
#include "formats/onnx/tensor.h"

#include <stdlib.h>
#include <string.h>

static const char *entry_value(const Onnx__Tensor *tensor, const char *key) {
    for (size_t i = 0; i < tensor->n_external_data; i++)
        if (strcmp(tensor->external_data[i]->key, key) == 0) return tensor->external_data[i]->value;
    return NULL;
}

static size_t entry_number(Reader *reader, const Onnx__Tensor *tensor, const char *key, size_t fallback) {
    const char *text = entry_value(tensor, key);
    if (!text) return fallback;
    if (!*text || text[strspn(text, "0123456789")])
        DAMAGED(reader, "its external %s \"%s\" is not a byte count", key, text);
    return strtoull(text, NULL, 10);
}

// With its last separator.
static const char *folder_of(Reader *reader, const char *path) {
    size_t length = strlen(path);
    while (length && !strchr(PATH_SEPARATORS, path[length - 1])) length--;
    return length ? reader_format(reader, "%.*s", (int)length, path) : "./";
}

static const char *real_path(Reader *reader, const char *path) {
    char resolved[PATH_CAPACITY];
    anl_status status = file_resolve(path, resolved);
    if (status != ANL_OK) reader_check(reader, FAIL_WITHIN(status, "external data \"%s\"", path));
    return reader_format(reader, "%s", resolved);
}

static bool is_within(const char *path, const char *folder) {
    size_t length = strlen(folder);
    if (strchr(PATH_SEPARATORS, folder[length - 1])) length--; // a root
    return strncmp(path, folder, length) == 0 && strspn(path + length, PATH_SEPARATORS) > 0;
}

// With links followed, the data must be under the model's folder, or beside the model itself: in a Hugging Face cache
// both are links into one folder of blobs.
static const char *locate(Reader *reader, const char *location) {
    if (location[0] != '/' && !strstr(reader_format(reader, "/%s/", location), "/../")) {
        const char *folder = folder_of(reader, reader->path);
        const char *path = real_path(reader, reader_format(reader, "%s%s", folder, location));
        if (is_within(path, real_path(reader, folder))) return path;
        if (strcmp(folder_of(reader, path), folder_of(reader, real_path(reader, reader->path))) == 0) return path;
    }
    DAMAGED(reader, "its external data \"%s\" is outside the model's folder", location);
}

void *onnx_read_external_data(Reader *reader, const Onnx__Tensor *tensor, size_t size) {
    const char *location = entry_value(tensor, "location");
    if (!location || !*location) DAMAGED(reader, "its external data has no location");
    if (!reader->path)
        reader_fail(reader, ANL_ERROR_FILE, "its data is in \"%s\", so load the model by its path and not from memory",
                    location);
    size_t offset = entry_number(reader, tensor, "offset", 0), length = entry_number(reader, tensor, "length", size);
    if (length != size) DAMAGED(reader, "its external data has %zu bytes, but its shape needs %zu", length, size);

    const char *path = locate(reader, location);
    MappedFile *file = &reader->data_file;
    anl_status status = file_map(path, file);
    if (status != ANL_OK) reader_check(reader, FAIL_WITHIN(status, "external data \"%s\"", location));
    if (offset > file->size || size > file->size - offset)
        DAMAGED(reader, "its %zu bytes at offset %zu are past the end of \"%s\", which has %zu", size, offset, location,
                file->size);
    if (!names_contain(&reader->data_files, path)) {
        reader_set_name(reader, &reader->data_files, path, 0);
        reader_grant(reader, file->size);
        reader_check(reader, graph_add_data_file(reader->graph, path));
    }
    void *elements = memcpy(reader_allocate_elements(reader, size), file->bytes + offset, size);
    file_unmap(file);
    return elements;
}
