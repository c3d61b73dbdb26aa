// One file for each key, so that processes never undo each other's work and a start reads only what it needs.
// A file is a checksum of the key and the data, then the data.
#include "backends/vulkan/disk_cache.h"

#include "base/memory.h"

#include <inttypes.h>
#include <limits.h>
#include <stdio.h>
#include <string.h>

static bool entry_path(const char *folder, Digest key, char path[PATH_MAX]) {
    return folder &&
           snprintf(path, PATH_MAX, "%s/vulkan/%016" PRIx64 "%016" PRIx64, folder, key.high, key.low) < PATH_MAX;
}

CacheEntry disk_cache_read(const char *folder, Digest key) {
    char path[PATH_MAX];
    MappedFile file;
    if (!entry_path(folder, key, path) || file_map(path, &file) != ANL_OK) return (CacheEntry){0};
    if (file.size > sizeof(Digest)) {
        CacheEntry entry = {file.bytes + sizeof(Digest), file.size - sizeof(Digest), file};
        Digest checksum = digest_extend(key, entry.bytes, entry.size);
        if (memcmp(file.bytes, &checksum, sizeof checksum) == 0) return entry;
    }
    file_unmap(&file);
    return (CacheEntry){0};
}

void disk_cache_close(CacheEntry *entry) {
    file_unmap(&entry->file);
    *entry = (CacheEntry){0};
}

void disk_cache_write(const char *folder, Digest key, const void *data, size_t size) {
    char path[PATH_MAX];
    uint8_t *content = entry_path(folder, key, path) ? ALLOCATE(uint8_t, sizeof(Digest) + size) : NULL;
    if (!content) return;
    Digest checksum = digest_extend(key, data, size);
    memcpy(content, &checksum, sizeof checksum);
    memcpy(content + sizeof checksum, data, size);
    (void)file_replace(path, content, sizeof checksum + size);
    memory_free(content);
}
