// Each of the command's needs, for Windows and then for the rest.
#include "system.h"
#include "report.h"

#include <stdio.h>
#include <stdlib.h>

#ifdef _WIN32
#define WIN32_LEAN_AND_MEAN
#include <errno.h>
#include <fcntl.h>
#include <io.h>
#include <windows.h>

int _dowildcard = -1; // Windows' shells leave *.jpg to the program.

static UINT console_code_page;

static void restore_console(void) {
    SetConsoleOutputCP(console_code_page);
}

void terminal_prepare(void) {
    _setmode(_fileno(stdout), _O_BINARY);
    setvbuf(stdout, NULL, _IONBF, 0); // There is no buffering by lines.
    console_code_page = GetConsoleOutputCP();
    if (SetConsoleOutputCP(CP_UTF8)) atexit(restore_console);
}

// Only a console that takes escape sequences counts.
bool stderr_is_terminal(void) {
    HANDLE console = GetStdHandle(STD_ERROR_HANDLE);
    DWORD mode;
    return GetConsoleMode(console, &mode) && SetConsoleMode(console, mode | ENABLE_VIRTUAL_TERMINAL_PROCESSING);
}

char *file_identity(const char *path) {
    HANDLE file = CreateFileA(path, 0, FILE_SHARE_READ | FILE_SHARE_WRITE | FILE_SHARE_DELETE, NULL, OPEN_EXISTING,
                              FILE_FLAG_BACKUP_SEMANTICS, NULL);
    if (file == INVALID_HANDLE_VALUE) return NULL;
    BY_HANDLE_FILE_INFORMATION facts;
    bool known = GetFileInformationByHandle(file, &facts);
    CloseHandle(file);
    return known ? format_text("%lu:%lu:%lu", facts.dwVolumeSerialNumber, facts.nFileIndexHigh, facts.nFileIndexLow)
                 : NULL;
}

bool file_is_link(const char *path) {
    (void)path;
    return false;
}

bool file_move(const char *from, const char *to) {
    if (MoveFileExA(from, to, MOVEFILE_REPLACE_EXISTING)) return true;
    errno = GetLastError() == ERROR_INVALID_NAME ? EINVAL : EACCES;
    return false;
}

ModuleFunction module_find(const char *module, const char *function) {
    HMODULE library = LoadLibraryExA(module, NULL, LOAD_LIBRARY_SEARCH_DEFAULT_DIRS);
    return library ? (ModuleFunction)GetProcAddress(library, function) : NULL;
}
#else
#include <dlfcn.h>
#include <sys/stat.h>
#include <unistd.h>

void terminal_prepare(void) {
    setvbuf(stdout, NULL, _IOLBF, 0);
}

bool stderr_is_terminal(void) {
    return isatty(STDERR_FILENO);
}

char *file_identity(const char *path) {
    struct stat status;
    if (stat(path, &status) != 0) return NULL;
    return format_text("%ju:%ju", (uintmax_t)status.st_dev, (uintmax_t)status.st_ino);
}

bool file_is_link(const char *path) {
    struct stat status;
    return lstat(path, &status) == 0 && S_ISLNK(status.st_mode);
}

bool file_move(const char *from, const char *to) {
    return rename(from, to) == 0;
}

ModuleFunction module_find(const char *module, const char *function) {
    void *library = dlopen(module, RTLD_NOW);
    return library ? (ModuleFunction)dlsym(library, function) : NULL;
}
#endif
