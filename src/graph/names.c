// Open addressing, kept at most half full.
#include "graph/names.h"

#include "base/hash.h"

#include <string.h>

enum { FIRST_CAPACITY = 8 };

typedef struct NameSlot {
    const char *name;
    int number;
} NameSlot;

// The table's address seeds the hash, so a file cannot be written to make its names collide.
static NameSlot *slot_for(const NameTable *table, const char *name) {
    uint64_t hash = digest_extend((Digest){.low = (uintptr_t)table->slots}, name, strlen(name)).low;
    for (;; hash++) {
        NameSlot *slot = &table->slots[hash & (table->capacity - 1)];
        if (!slot->name || strcmp(slot->name, name) == 0) return slot;
    }
}

int names_find(const NameTable *table, const char *name) {
    if (!table->count) return NOT_FOUND;
    const NameSlot *slot = slot_for(table, name);
    return slot->name ? slot->number : NOT_FOUND;
}

static bool enlarge(Storage *storage, NameTable *table) {
    NameTable larger = {.count = table->count, .capacity = table->capacity ? 4 * table->capacity : FIRST_CAPACITY};
    larger.slots = storage_allocate(storage, larger.capacity, sizeof(NameSlot));
    if (!larger.slots) return false;
    for (size_t i = 0; i < table->capacity; i++)
        if (table->slots[i].name) *slot_for(&larger, table->slots[i].name) = table->slots[i];
    *table = larger;
    return true;
}

bool names_set(Storage *storage, NameTable *table, const char *name, int number) {
    if (2 * table->count >= table->capacity && !enlarge(storage, table)) return false;
    NameSlot *slot = slot_for(table, name);
    table->count += !slot->name;
    *slot = (NameSlot){name, number};
    return true;
}
