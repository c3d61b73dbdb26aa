// A hash table from names to numbers. A zeroed table is an empty one.
#pragma once

#include "graph/storage.h"

enum { NOT_FOUND = -1 };

typedef struct NameTable {
    struct NameSlot *slots;
    size_t count, capacity;
} NameTable;

int names_find(const NameTable *table, const char *name);
// The name is not copied. One that is already there takes the new number.
bool names_set(Storage *storage, NameTable *table, const char *name, int number);

static inline bool names_contain(const NameTable *table, const char *name) {
    return names_find(table, name) != NOT_FOUND;
}
