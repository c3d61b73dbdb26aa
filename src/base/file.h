// Whole files, read by mapping and written atomically.
#pragma once

#include <anylane/types.h>

typedef struct MappedFile {
    const uint8_t *bytes;
    size_t size;
} MappedFile;

// Refuses anything but a regular file. Messages name the cause and leave the path to the caller.
anl_status file_map(const char *path, MappedFile *file);
void file_unmap(MappedFile *file);

// Creates missing folders. Readers see the old content or the new, never a part.
anl_status file_replace(const char *path, const void *data, size_t size);
