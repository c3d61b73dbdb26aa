// Large allocations are mappings of their own, so that a mapping of a file can take their place.
#include "base/pages.h"

#include "base/file.h"
#include "base/interrupt.h"
#include "base/memory.h"

#include <stdint.h>

typedef enum Place { PLACE_HEAP, PLACE_MAPPING, PLACE_CLAIMED, PLACE_FILE } Place;

static Pages *pages_at(Pages *pages, size_t bytes, Place place) {
    if (pages) *pages = (Pages){bytes, place};
    return pages;
}

#ifdef __linux__

#include <fcntl.h>
#include <linux/magic.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/vfs.h>
#include <unistd.h>

enum { FEWEST_MAPPED_BYTES = 128 << 10, FEWEST_SPILT_BYTES = 16 << 20, ROOM_TO_SPARE = 8 };

Pages *pages_allocate(size_t bytes) {
    if (bytes < FEWEST_MAPPED_BYTES) return pages_at(memory_allocate_aligned(bytes), bytes, PLACE_HEAP);
    void *mapping = mmap(NULL, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (mapping == MAP_FAILED) return NULL;
    (void)madvise(mapping, bytes, MADV_HUGEPAGE);
    return pages_at(mapping, bytes, PLACE_MAPPING);
}

void pages_free(Pages *pages) {
    if (pages->place == PLACE_HEAP)
        memory_free_aligned(pages);
    else
        munmap(pages, pages->bytes);
}

// All but the first page.
typedef struct Body {
    char *data;
    size_t bytes;
} Body;

static Body body_of(Pages *pages) {
    size_t page = (size_t)sysconf(_SC_PAGESIZE);
    return (Body){(char *)pages + page, (pages->bytes - 1) / page * page};
}

// Gives -1 where a file would save no memory, would crowd the disk, or would pass the limit that kills a process.
static int open_unnamed_file(const char *folder, size_t bytes) {
    struct statfs disk;
    struct rlimit limit;
    if (getrlimit(RLIMIT_FSIZE, &limit) != 0 || limit.rlim_cur < bytes) return -1;
    file_make_folder(folder);
    if (statfs(folder, &disk) != 0 || disk.f_type == TMPFS_MAGIC || disk.f_type == RAMFS_MAGIC ||
        (uint64_t)disk.f_bavail * (uint64_t)disk.f_bsize / ROOM_TO_SPARE < bytes)
        return -1;
    return open(folder, O_TMPFILE | O_EXCL | O_RDWR | O_CLOEXEC, 0600);
}

// The new mapping is made elsewhere first, so that a failure leaves the old one whole.
static bool move_to_file(Body body, int file, off_t offset) {
    size_t done = 0;
    do {
        ssize_t written = pwrite(file, body.data + done, body.bytes - done, offset + (off_t)done);
        if (written <= 0) return false;
        done += (size_t)written;
    } while (done < body.bytes);
    void *mapping = mmap(NULL, body.bytes, PROT_READ, MAP_SHARED, file, offset);
    if (mapping == MAP_FAILED) return false;
    if (mremap(mapping, body.bytes, body.bytes, MREMAP_MAYMOVE | MREMAP_FIXED, body.data) != MAP_FAILED) return true;
    munmap(mapping, body.bytes);
    return false;
}

void pages_spill(PagesList list, const char *folder) {
    size_t bytes = 0;
    for (int i = 0; i < list.count; i++) bytes += list.items[i]->place == PLACE_MAPPING ? list.items[i]->bytes : 0;
    int file = bytes < FEWEST_SPILT_BYTES ? -1 : open_unnamed_file(folder, bytes);
    if (file < 0) return;
    off_t end = 0;
    for (int i = 0; i < list.count && interrupt_poll() == ANL_OK; i++) {
        Pages *pages = list.items[i];
        if (!atomic_compare_exchange_strong(&pages->place, &(int){PLACE_MAPPING}, PLACE_CLAIMED)) continue;
        Body body = body_of(pages);
        if (!move_to_file(body, file, end)) break;
        pages->place = PLACE_FILE;
        end += (off_t)body.bytes;
    }
    close(file);
}

void pages_shed(PagesList list) {
    for (int i = 0; i < list.count; i++) {
        if (list.items[i]->place != PLACE_FILE) continue;
        Body body = body_of(list.items[i]);
        (void)madvise(body.data, body.bytes, MADV_DONTNEED);
    }
}

#else

Pages *pages_allocate(size_t bytes) {
    return pages_at(memory_allocate_aligned(bytes), bytes, PLACE_HEAP);
}

void pages_free(Pages *pages) {
    memory_free_aligned(pages);
}

void pages_spill(PagesList list, const char *folder) {
    (void)list, (void)folder;
}

void pages_shed(PagesList list) {
    (void)list;
}

#endif
