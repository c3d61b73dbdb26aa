// Threads, locks, reference counts and the clock, over POSIX threads, which mingw-w64 gives Windows too.
#pragma once

#include <pthread.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <time.h>

// Signals are left to the application's own threads.
bool thread_start(pthread_t *thread, void *(*function)(void *), void *argument);
// From now on, `function` is called in the child of each fork.
void thread_call_after_fork(void (*function)(void));

typedef pthread_mutex_t Lock;

static inline void lock_initialize(Lock *lock) {
    *lock = (Lock)PTHREAD_MUTEX_INITIALIZER;
}

// On Windows, a lock that has been used holds memory.
static inline void lock_destroy(Lock *lock) {
    pthread_mutex_destroy(lock);
}

static inline void lock_acquire(Lock *lock) {
    pthread_mutex_lock(lock);
}

static inline void lock_release(Lock *lock) {
    pthread_mutex_unlock(lock);
}

// Counts the owners beyond the first, so a zeroed object has one.
typedef atomic_int References;

static inline void references_add(References *references) {
    atomic_fetch_add_explicit(references, 1, memory_order_relaxed);
}

// True for the last owner, who then frees the object.
static inline bool references_drop(References *references) {
    return atomic_fetch_sub_explicit(references, 1, memory_order_acq_rel) == 0;
}

// A GPU's clock drops while it idles, and takes so long under load to rise again.
enum { GPU_WARM_UP_MILLISECONDS = 300 };

static inline double clock_milliseconds(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return 1e3 * (double)now.tv_sec + 1e-6 * (double)now.tv_nsec;
}
