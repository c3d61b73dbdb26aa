// What the operating system knows and lends, in the same words on each. Strings are UTF-8.
#pragma once

#include <anylane/types.h>

// The cores that this process may use, by its affinity and its container's quota.
int usable_core_count(void);

// Each is 0 where the system does not say. `level` is 1 or 2, and the size is that of one core's data cache.
uint64_t system_memory_bytes(void);
int64_t system_cache_bytes(int level);

// The folder that ANYLANE_CACHE names, or else ours among the user's caches. A new string, or NULL if there is none.
anl_status system_cache_folder(char **folder);

// NULL if it is not installed. It stays loaded, and on Windows is never taken from the working folder.
void *shared_library_open(const char *name);
// NULL if the function, or the library, is missing.
typedef void (*SharedFunction)(void);
SharedFunction shared_library_find(void *library, const char *name);

// strtod, whether or not the application's locale has a decimal comma. False when memory runs out.
bool text_to_double(const char *text, char **end, double *number);
