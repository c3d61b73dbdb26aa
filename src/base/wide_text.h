// Between the library's UTF-8 and the UTF-16 of Windows' own calls.
#pragma once

#define WIN32_LEAN_AND_MEAN
#include <windows.h>

// New strings. NULL comes with a reason in GetLastError().
wchar_t *text_to_wide(const char *text);
char *text_from_wide(const wchar_t *text);
