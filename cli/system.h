// What the command asks of the operating system, where Windows differs. Its paths are UTF-8 there too, by its manifest.
#pragma once

#include <stdbool.h>

#ifdef _WIN32
#define FORBIDDEN_IN_NAMES "/\\:*?\"<>|"
#else
#define FORBIDDEN_IN_NAMES "/\\"
#endif

// Before anything is printed.
void terminal_prepare(void);
bool stderr_is_terminal(void);

// A new string that is the same for every link to a file and every spelling of its path, or NULL if there is no file.
char *file_identity(const char *path);
// A symbolic one. Never on Windows.
bool file_is_link(const char *path);
// Replaces what is at `to`. A failure sets errno.
bool file_move(const char *from, const char *to);

// A function of a module that was installed with the command, or NULL if the module cannot be loaded.
typedef void (*ModuleFunction)(void);
ModuleFunction module_find(const char *module, const char *function);
