// Pages: memory that is written once, and may then move to an unnamed file without changing its address. From there it
// takes room in the process only while it is being read. Only Linux moves anything.
#pragma once

#include <stdatomic.h>
#include <stddef.h>

// The start of an allocation. The first page, which holds this and any header after it, stays writable.
typedef struct Pages {
    size_t bytes;
    atomic_int place;
} Pages;

typedef struct PagesList {
    Pages **items;
    int count;
} PagesList;

// Not zeroed, and aligned to MEMORY_ALIGNMENT. The bytes include the Pages itself.
Pages *pages_allocate(size_t bytes);
void pages_free(Pages *pages);

// Moves the pages to a file in the folder, if they are many and that is on a disk with room to spare. Whatever does not
// move stays where it is. Other threads may be reading them, or doing the same.
void pages_spill(PagesList list, const char *folder);
// Gives up the memory that reading spilt pages has taken.
void pages_shed(PagesList list);
