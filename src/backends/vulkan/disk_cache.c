// One file for each entry, so that processes never undo each other's work and a start reads only what it needs.
//
// The folder is bounded as a processor's cache is. A key may lie in any file of one small set, and once that is full a
// new entry replaces one at random. So nothing is ever listed, locked or pruned.
#include "backends/vulkan/disk_cache.h"

#include "base/memory.h"
#include "base/thread.h"

#include <stdio.h>
#include <string.h>

typedef struct Header {
    Digest key, checksum; // the second is of the key and of the data, which follows
} Header;

static bool slot_path(const char *folder, Digest key, int way, char path[PATH_CAPACITY]) {
    unsigned slot = (unsigned)(key.low % DISK_CACHE_SETS) * DISK_CACHE_WAYS + way;
    return folder && snprintf(path, PATH_CAPACITY, "%s/vulkan/%04u", folder, slot) < PATH_CAPACITY;
}

// Empty unless the file is there and of a size that we write. Nothing in it is checked yet.
static CacheEntry slot_open(const char *folder, Digest key, int way, Header *header) {
    char path[PATH_CAPACITY];
    MappedFile file;
    if (!slot_path(folder, key, way, path) || file_map(path, &file) != ANL_OK) return (CacheEntry){0};
    if (file.size <= sizeof *header || file.size > sizeof *header + DISK_CACHE_LARGEST_ENTRY) {
        file_unmap(&file);
        return (CacheEntry){0};
    }
    memcpy(header, file.bytes, sizeof *header);
    return (CacheEntry){file.bytes + sizeof *header, file.size - sizeof *header, file};
}

static bool is_intact(const CacheEntry *entry, const Header *header) {
    return entry->size && digest_equal(header->checksum, digest_extend(header->key, entry->bytes, entry->size));
}

CacheEntry disk_cache_read(const char *folder, Digest key) {
    for (int way = 0; way < DISK_CACHE_WAYS; way++) {
        Header header = {0};
        CacheEntry entry = slot_open(folder, key, way, &header);
        if (digest_equal(header.key, key) && is_intact(&entry, &header)) return entry;
        disk_cache_close(&entry);
    }
    return (CacheEntry){0};
}

void disk_cache_close(CacheEntry *entry) {
    file_unmap(&entry->file);
    *entry = (CacheEntry){0};
}

static int choose_way(const char *folder, Digest key) {
    for (int way = 0; way < DISK_CACHE_WAYS; way++) {
        Header header = {0};
        CacheEntry entry = slot_open(folder, key, way, &header);
        bool is_free = digest_equal(header.key, key) || !is_intact(&entry, &header);
        disk_cache_close(&entry);
        if (is_free) return way;
    }
    double now = clock_milliseconds();
    return (int)(digest_extend(key, &now, sizeof now).low % DISK_CACHE_WAYS);
}

void disk_cache_write(const char *folder, Digest key, const void *data, size_t size) {
    char path[PATH_CAPACITY];
    if (size > DISK_CACHE_LARGEST_ENTRY || !slot_path(folder, key, choose_way(folder, key), path)) return;
    Header header = {key, digest_extend(key, data, size)};
    uint8_t *content = ALLOCATE(uint8_t, sizeof header + size);
    if (!content) return;
    memcpy(content, &header, sizeof header);
    memcpy(content + sizeof header, data, size);
    (void)file_replace(path, content, sizeof header + size);
    memory_free(content);
}
