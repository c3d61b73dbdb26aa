// posix.h over Windows' own calls.
#ifdef _WIN32
#include "base/memory.h"

#include <io.h>
#include <stdlib.h>
#include <string.h>
#include <windows.h>

int setenv(const char *name, const char *value, int overwrite) {
    return overwrite || !getenv(name) ? _putenv_s(name, value) : 0;
}

int unsetenv(const char *name) {
    return _putenv_s(name, "");
}

char *mkdtemp(char *pattern) {
    return _mktemp(pattern) && CreateDirectoryA(pattern, NULL) ? pattern : NULL;
}

int remove_file_or_folder(const char *path) {
    return !DeleteFileA(path) && !RemoveDirectoryA(path);
}

long sysconf(int name) {
    (void)name;
    SYSTEM_INFO system;
    GetSystemInfo(&system);
    return (long)system.dwPageSize;
}

void *mmap(void *address, size_t size, int protection, int flags, int descriptor, long offset) {
    (void)flags, (void)descriptor, (void)offset;
    return VirtualAlloc(address, size, MEM_RESERVE | MEM_COMMIT, protection ? PAGE_READWRITE : PAGE_NOACCESS);
}

int mprotect(void *address, size_t size, int protection) {
    return size && !VirtualProtect(address, size, protection ? PAGE_READWRITE : PAGE_NOACCESS, &(DWORD){0});
}

int munmap(void *address, size_t size) {
    (void)size;
    return !VirtualFree(address, 0, MEM_RELEASE);
}

// Expands the first brace, or else the first name with a star, and then whatever that leaves.
static void expand(const char *pattern, glob_t *found) {
    const char *brace = strchr(pattern, '{'), *star = strchr(pattern, '*');
    if (brace) {
        const char *end = strchr(brace, '}');
        for (const char *choice = brace + 1; choice <= end; choice += strcspn(choice, ",}") + 1) {
            char *next = memory_format("%.*s%.*s%s", (int)(brace - pattern), pattern, (int)strcspn(choice, ",}"),
                                       choice, end + 1);
            expand(next, found);
            memory_free(next);
        }
    } else if (star) {
        const char *name = star, *rest = star + strcspn(star, "/");
        while (name > pattern && name[-1] != '/') name--;
        char *search = memory_format("%.*s", (int)(rest - pattern), pattern);
        WIN32_FIND_DATAA entry;
        HANDLE entries = FindFirstFileA(search, &entry);
        for (bool more = entries != INVALID_HANDLE_VALUE; more; more = FindNextFileA(entries, &entry)) {
            char *next = memory_format("%.*s%s%s", (int)(name - pattern), pattern, entry.cFileName, rest);
            if (entry.cFileName[0] != '.') expand(next, found);
            memory_free(next);
        }
        FindClose(entries);
        memory_free(search);
    } else if (access(pattern, F_OK) == 0) {
        found->gl_pathv = realloc(found->gl_pathv, (found->gl_pathc + 1) * sizeof *found->gl_pathv);
        found->gl_pathv[found->gl_pathc++] = strdup(pattern);
    }
}

int glob(const char *pattern, int flags, void *on_error, glob_t *found) {
    (void)flags, (void)on_error;
    *found = (glob_t){0};
    expand(pattern, found);
    return found->gl_pathc == 0;
}

void globfree(glob_t *found) {
    while (found->gl_pathc) free(found->gl_pathv[--found->gl_pathc]);
    free(found->gl_pathv);
}
#endif
