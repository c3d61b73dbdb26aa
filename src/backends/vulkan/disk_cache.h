// Small files by key. A missing, damaged, shared or read-only cache costs time and nothing else.
#pragma once

#include "base/file.h"
#include "base/hash.h"

enum { DISK_CACHE_SETS = 512, DISK_CACHE_WAYS = 8, DISK_CACHE_LARGEST_ENTRY = 4 << 20 };

typedef struct CacheEntry {
    const uint8_t *bytes;
    size_t size;
    MappedFile file;
} CacheEntry;

// The folder may be NULL. An entry that is absent or fails its checksum comes back empty.
CacheEntry disk_cache_read(const char *folder, Digest key);
void disk_cache_close(CacheEntry *entry);
void disk_cache_write(const char *folder, Digest key, const void *data, size_t size);
