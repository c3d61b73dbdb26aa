// file.h for Windows, whose narrow calls do not take UTF-8 unless the application has asked for it.
#ifdef _WIN32
#include "base/file.h"

#include "base/error.h"
#include "base/memory.h"
#include "base/wide_text.h"

#include <wchar.h>

enum { WRITE_BYTES = 1 << 30 };

static anl_status fail_with_last_error(void) {
    DWORD code = GetLastError();
    if (code == ERROR_OUTOFMEMORY || code == ERROR_NOT_ENOUGH_MEMORY) return FAIL_OUT_OF_MEMORY();
    wchar_t wide[256] = L"";
    FormatMessageW(FORMAT_MESSAGE_FROM_SYSTEM | FORMAT_MESSAGE_IGNORE_INSERTS, NULL, code, 0, wide, ARRAYSIZE(wide),
                   NULL);
    wide[wcscspn(wide, L".\r\n")] = 0;
    char *text = text_from_wide(wide);
    error_set("%s (error %lu)", text ? text : "", code);
    memory_free(text);
    return ANL_ERROR_FILE;
}

// Opens folders too, and lets others replace the file meanwhile.
static anl_status open_existing(const char *path, DWORD access, HANDLE *handle) {
    wchar_t *wide = text_to_wide(path);
    if (!wide) return fail_with_last_error();
    *handle = CreateFileW(wide, access, FILE_SHARE_READ | FILE_SHARE_WRITE | FILE_SHARE_DELETE, NULL, OPEN_EXISTING,
                          FILE_FLAG_BACKUP_SEMANTICS, NULL);
    anl_status status = *handle == INVALID_HANDLE_VALUE ? fail_with_last_error() : ANL_OK;
    memory_free(wide);
    return status;
}

static anl_status map_handle(HANDLE handle, MappedFile *file) {
    if (GetFileType(handle) != FILE_TYPE_DISK) return FAIL(ANL_ERROR_FILE, "not a regular file");
    BY_HANDLE_FILE_INFORMATION facts;
    if (!GetFileInformationByHandle(handle, &facts)) return fail_with_last_error();
    if (facts.dwFileAttributes & FILE_ATTRIBUTE_DIRECTORY) return FAIL(ANL_ERROR_FILE, "a folder, not a file");
    size_t size = (size_t)facts.nFileSizeHigh << 32 | facts.nFileSizeLow;
    HANDLE mapping = size ? CreateFileMappingW(handle, NULL, PAGE_READONLY, 0, 0, NULL) : NULL;
    if (size && !mapping) return fail_with_last_error();
    const void *bytes = size ? MapViewOfFile(mapping, FILE_MAP_READ, 0, 0, 0) : "";
    anl_status status = bytes ? ANL_OK : fail_with_last_error();
    if (mapping) CloseHandle(mapping);
    if (bytes) *file = (MappedFile){bytes, size};
    return status;
}

anl_status file_map(const char *path, MappedFile *file) {
    *file = (MappedFile){0};
    HANDLE handle = NULL;
    TRY(open_existing(path, GENERIC_READ, &handle));
    anl_status status = map_handle(handle, file);
    CloseHandle(handle);
    return status;
}

void file_unmap(MappedFile *file) {
    if (file->size) UnmapViewOfFile(file->bytes);
    *file = (MappedFile){0};
}

// Unlocking pages that are not locked takes them out of the working set.
void file_release_pages(const MappedFile *file) {
    if (file->size) VirtualUnlock((void *)file->bytes, file->size);
}

anl_status file_resolve(const char *path, char resolved[PATH_CAPACITY]) {
    HANDLE handle = NULL;
    TRY(open_existing(path, 0, &handle));
    wchar_t wide[PATH_CAPACITY];
    DWORD length = GetFinalPathNameByHandleW(handle, wide, PATH_CAPACITY, 0);
    if (length >= PATH_CAPACITY) SetLastError(ERROR_FILENAME_EXCED_RANGE);
    bool found = length && length < PATH_CAPACITY &&
                 WideCharToMultiByte(CP_UTF8, 0, wide, -1, resolved, PATH_CAPACITY, NULL, NULL);
    anl_status status = found ? ANL_OK : fail_with_last_error();
    CloseHandle(handle);
    return status;
}

// A folder that cannot be made shows as a failure to create the file.
static void make_parent_folders(wchar_t *path) {
    for (wchar_t *slash = wcspbrk(path, L"/\\"); slash; slash = wcspbrk(slash + 1, L"/\\")) {
        wchar_t separator = *slash;
        *slash = 0;
        CreateDirectoryW(path, NULL);
        *slash = separator;
    }
}

void file_make_folder(const char *path) {
    wchar_t *wide = text_to_wide(path);
    if (!wide) return;
    make_parent_folders(wide);
    CreateDirectoryW(wide, NULL);
    memory_free(wide);
}

void file_make_parents(const char *path) {
    wchar_t *wide = text_to_wide(path);
    if (wide) make_parent_folders(wide);
    memory_free(wide);
}

static anl_status write_new(const wchar_t *path, const uint8_t *data, size_t size) {
    HANDLE handle = CreateFileW(path, GENERIC_WRITE, 0, NULL, CREATE_ALWAYS, FILE_ATTRIBUTE_NORMAL, NULL);
    if (handle == INVALID_HANDLE_VALUE) return fail_with_last_error();
    for (DWORD written; size && WriteFile(handle, data, size < WRITE_BYTES ? (DWORD)size : WRITE_BYTES, &written, NULL);
         size -= written)
        data += written;
    anl_status status = size ? fail_with_last_error() : ANL_OK;
    CloseHandle(handle);
    return status;
}

static anl_status replace_through(wchar_t *temporary, const wchar_t *path, const void *data, size_t size) {
    make_parent_folders(temporary);
    anl_status status = write_new(temporary, data, size);
    if (status == ANL_OK && !MoveFileExW(temporary, path, MOVEFILE_REPLACE_EXISTING)) status = fail_with_last_error();
    if (status != ANL_OK) DeleteFileW(temporary);
    return status;
}

anl_status file_replace(const char *path, const void *data, size_t size) {
    char *name = memory_format("%s.%lu", path, GetCurrentThreadId()); // no other running thread has this number
    if (!name) return FAIL_OUT_OF_MEMORY();
    wchar_t *temporary = text_to_wide(name), *target = temporary ? text_to_wide(path) : NULL;
    anl_status status = target ? replace_through(temporary, target, data, size) : fail_with_last_error();
    memory_free(target);
    memory_free(temporary);
    memory_free(name);
    return status;
}
#endif
