// Whole files, read by mapping and written atomically. Paths are UTF-8. Messages name the cause and leave the path to
// the caller.
#pragma once

#include <anylane/types.h>

#ifdef _WIN32
#define PATH_SEPARATORS "/\\"
#else
#define PATH_SEPARATORS "/"
#endif

enum { PATH_CAPACITY = 4096 };

typedef struct MappedFile {
    const uint8_t *bytes;
    size_t size;
} MappedFile;

// Refuses anything but a regular file.
anl_status file_map(const char *path, MappedFile *file);
void file_unmap(MappedFile *file);
// Gives up the memory that reading has taken so far. The bytes stay readable.
void file_release_pages(const MappedFile *file);

// The absolute path of a file or folder that exists, with links followed.
anl_status file_resolve(const char *path, char resolved[PATH_CAPACITY]);

// Creates the folder and those above it. One that cannot be made shows as a failure to use it.
void file_make_folder(const char *path);
// The same for the folders above a file that is no secret, so that they get the usual permissions.
void file_make_parents(const char *path);

// Creates missing folders. Readers see the old content or the new, never a part.
anl_status file_replace(const char *path, const void *data, size_t size);
