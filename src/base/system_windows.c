// system.h and the start of threads, for Windows.
#ifdef _WIN32
#include "base/system.h"

#include "base/error.h"
#include "base/memory.h"
#include "base/thread.h"
#include "base/wide_text.h"

#include <locale.h>
#include <stdlib.h>

wchar_t *text_to_wide(const char *text) {
    int length = MultiByteToWideChar(CP_UTF8, MB_ERR_INVALID_CHARS, text, -1, NULL, 0);
    if (!length) return NULL;
    wchar_t *wide = ALLOCATE(wchar_t, (size_t)length);
    if (wide)
        MultiByteToWideChar(CP_UTF8, 0, text, -1, wide, length);
    else
        SetLastError(ERROR_OUTOFMEMORY);
    return wide;
}

char *text_from_wide(const wchar_t *text) {
    int length = WideCharToMultiByte(CP_UTF8, 0, text, -1, NULL, 0, NULL, NULL);
    if (!length) return NULL;
    char *narrow = ALLOCATE(char, (size_t)length);
    if (narrow)
        WideCharToMultiByte(CP_UTF8, 0, text, -1, narrow, length, NULL, NULL);
    else
        SetLastError(ERROR_OUTOFMEMORY);
    return narrow;
}

uint64_t system_memory_bytes(void) {
    MEMORYSTATUSEX status = {.dwLength = sizeof status};
    return GlobalMemoryStatusEx(&status) ? status.ullTotalPhys : 0;
}

int64_t system_cache_bytes(int level) {
    DWORD size = 0;
    GetLogicalProcessorInformation(NULL, &size);
    SYSTEM_LOGICAL_PROCESSOR_INFORMATION *parts = memory_allocate(size, 1);
    size_t count = parts && GetLogicalProcessorInformation(parts, &size) ? size / sizeof *parts : 0;
    int64_t bytes = 0;
    for (size_t i = 0; i < count && !bytes; i++) {
        const CACHE_DESCRIPTOR *cache = &parts[i].Cache;
        if (parts[i].Relationship == RelationCache && cache->Level == level && cache->Type != CacheInstruction)
            bytes = cache->Size;
    }
    memory_free(parts);
    return bytes;
}

anl_status system_cache_folder(char **folder) {
    *folder = NULL;
    const wchar_t *named = _wgetenv(L"ANYLANE_CACHE"), *base = named ? named : _wgetenv(L"LOCALAPPDATA");
    if (!base || !*base) return ANL_OK;
    char *text = text_from_wide(base);
    if (text) *folder = memory_format("%s%s", text, named ? "" : "/anylane");
    memory_free(text);
    return *folder ? ANL_OK : FAIL_OUT_OF_MEMORY();
}

void *shared_library_open(const char *name) {
    wchar_t *wide = text_to_wide(name);
    HMODULE library = wide ? LoadLibraryExW(wide, NULL, LOAD_LIBRARY_SEARCH_DEFAULT_DIRS) : NULL;
    memory_free(wide);
    return library;
}

SharedFunction shared_library_find(void *library, const char *name) {
    return library ? (SharedFunction)GetProcAddress(library, name) : NULL;
}

bool text_to_double(const char *text, char **end, double *number) {
    _locale_t plain = _create_locale(LC_ALL, "C");
    if (!plain) return false;
    *number = _strtod_l(text, end, plain);
    _free_locale(plain);
    return true;
}

bool thread_start(pthread_t *thread, void *(*function)(void *), void *argument) {
    return pthread_create(thread, NULL, function, argument) == 0;
}

void thread_call_after_fork(void (*function)(void)) {
    (void)function; // Windows has no fork.
}
#endif
