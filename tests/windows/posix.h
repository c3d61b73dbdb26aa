// The POSIX calls that tests use and mingw-w64 lacks, as far as they use them. Every test for Windows includes this.
#pragma once

#include <stdio.h>

int setenv(const char *name, const char *value, int overwrite);
int unsetenv(const char *name);
char *mkdtemp(char *pattern);
int remove_file_or_folder(const char *path);
#define remove(path) remove_file_or_folder(path)
#define flockfile _lock_file
#define funlockfile _unlock_file

enum { PROT_NONE, PROT_READ, PROT_WRITE, MAP_PRIVATE = 0, MAP_ANONYMOUS = 0, _SC_PAGESIZE = 0 };
#define MAP_FAILED NULL
long sysconf(int name);
void *mmap(void *address, size_t size, int protection, int flags, int descriptor, long offset);
int mprotect(void *address, size_t size, int protection);
int munmap(void *address, size_t size);

typedef struct glob_t {
    size_t gl_pathc;
    char **gl_pathv;
} glob_t;
enum { GLOB_BRACE };
int glob(const char *pattern, int flags, void *on_error, glob_t *found);
void globfree(glob_t *found);

// Signals that never come, under the numbers of those that do instead.
#define SIGBUS SIGSEGV
#define SIGTRAP SIGILL
