// file.h for Linux and macOS.
#ifndef _WIN32
#include "base/file.h"

#include "base/error.h"
#include "base/memory.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

static anl_status fail_with_errno(void) {
    return FAIL(errno == ENOMEM ? ANL_ERROR_OUT_OF_MEMORY : ANL_ERROR_FILE, "%s", strerror(errno));
}

static anl_status map_descriptor(int descriptor, MappedFile *file) {
    struct stat facts;
    if (fstat(descriptor, &facts) != 0) return fail_with_errno();
    if (!S_ISREG(facts.st_mode))
        return FAIL(ANL_ERROR_FILE, S_ISDIR(facts.st_mode) ? "a folder, not a file" : "not a regular file");
    size_t size = (size_t)facts.st_size;
    const void *bytes = size ? mmap(NULL, size, PROT_READ, MAP_PRIVATE, descriptor, 0) : "";
    if (bytes == MAP_FAILED) return fail_with_errno();
    *file = (MappedFile){bytes, size};
    return ANL_OK;
}

anl_status file_map(const char *path, MappedFile *file) {
    *file = (MappedFile){0};
    int descriptor = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK); // opening a FIFO must not wait for a writer
    if (descriptor < 0) return fail_with_errno();
    anl_status status = map_descriptor(descriptor, file);
    close(descriptor);
    return status;
}

void file_unmap(MappedFile *file) {
    if (file->size) munmap((void *)file->bytes, file->size);
    *file = (MappedFile){0};
}

void file_release_pages(const MappedFile *file) {
    if (file->size) (void)madvise((void *)file->bytes, file->size, MADV_DONTNEED);
}

anl_status file_resolve(const char *path, char resolved[PATH_CAPACITY]) {
    _Static_assert(PATH_CAPACITY >= PATH_MAX, "realpath writes up to PATH_MAX bytes");
    return realpath(path, resolved) ? ANL_OK : fail_with_errno();
}

// A folder that cannot be made shows as a failure to create the file.
static void make_parent_folders(char *path, mode_t mode) {
    for (char *slash = strchr(path + 1, '/'); slash; slash = strchr(slash + 1, '/')) {
        *slash = '\0';
        mkdir(path, mode);
        *slash = '/';
    }
}

void file_make_folder(const char *path) {
    char *inside = memory_format("%s/", path);
    if (inside) make_parent_folders(inside, 0700);
    memory_free(inside);
}

void file_make_parents(const char *path) {
    char *copy = memory_format("%s", path);
    if (copy && *copy) make_parent_folders(copy, 0777);
    memory_free(copy);
}

static bool write_and_close(int descriptor, const void *data, size_t size) {
    FILE *stream = fdopen(descriptor, "wb");
    if (!stream) {
        close(descriptor);
        return false;
    }
    bool written = fwrite(data, 1, size, stream) == size;
    return fclose(stream) == 0 && written;
}

anl_status file_replace(const char *path, const void *data, size_t size) {
    char *temporary = memory_format("%s.XXXXXX", path);
    if (!temporary) return FAIL_OUT_OF_MEMORY();
    make_parent_folders(temporary, 0700);
    int descriptor = mkostemp(temporary, O_CLOEXEC);
    bool replaced = descriptor >= 0 && write_and_close(descriptor, data, size) && rename(temporary, path) == 0;
    anl_status status = replaced ? ANL_OK : fail_with_errno();
    if (!replaced && descriptor >= 0) unlink(temporary);
    memory_free(temporary);
    return status;
}
#endif
