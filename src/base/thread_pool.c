// Each worker starts on its own share of the tasks, so that successive runs meet the same caches, and then steals.
#include "base/thread_pool.h"

#include "base/arithmetic.h"
#include "base/error.h"
#include "base/memory.h"
#include "base/thread.h"

#include <limits.h>
#include <sched.h>
#include <signal.h>
#include <stdalign.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { NEIGHBOURS_ROBBED = 8, SHORT_SPIN = 1 << 6, LONG_SPIN = 1 << 16, SIZE_LIMIT = 1024 };
static const double SPIN_MILLISECONDS = 0.5;

// The caller withdraws an offer that was not taken, so it never waits for a thread that has yet to be scheduled.
typedef enum SeatState { SEAT_IDLE, SEAT_OFFERED, SEAT_WORKING, SEAT_DISMISSED } SeatState;

typedef struct Seat {
    alignas(MEMORY_ALIGNMENT) atomic_int state;
    atomic_size_t next;
    size_t end;
    ThreadPool *pool;
    pthread_t thread;
} Seat;

struct ThreadPool {
    int size;
    bool crowded;
    int started;        // seats with a thread, counting the caller's
    unsigned lifetime;  // the process in which they were started
    atomic_uint holder; // the process of the run in progress, or 0
    Seat *seats;

    Task *task;
    void *argument;
    int seats_in_use;

    atomic_int sleepers;
    Lock lock;
    pthread_cond_t wake;
};

// A number that changes in the child of a fork.
static atomic_uint process_lifetime = 1;
static int quota_cores = INT_MAX;

static void note_fork(void) {
    process_lifetime++;
}

static bool read_line(const char *folder, const char *name, char *line, int capacity) {
    char path[PATH_MAX + 64];
    snprintf(path, sizeof path, "%s/%s", folder, name);
    FILE *file = fopen(path, "re");
    if (!file) return false;
    bool found = fgets(line, capacity, file) != NULL;
    fclose(file);
    return found;
}

// Version 2 keeps the quota and its period in one file, and version 1 in two.
static void apply_quota(const char *folder) {
    char line[64], *rest;
    if (!read_line(folder, "cpu.max", line, sizeof line) && !read_line(folder, "cpu.cfs_quota_us", line, sizeof line))
        return;
    int64_t quota = strtoll(line, &rest, 10), period = strtoll(rest, NULL, 10);
    if (period <= 0 && read_line(folder, "cpu.cfs_period_us", line, sizeof line)) period = strtoll(line, NULL, 10);
    if (quota > 0 && period > 0) quota_cores = (int)smaller(quota_cores, divide_up(quota, period));
}

// Every group from the process's own up to the root may set a quota.
static void read_quotas(void) {
    FILE *groups = fopen("/proc/self/cgroup", "re");
    if (!groups) return;
    char line[PATH_MAX - 64], folder[PATH_MAX];
    while (fgets(line, sizeof line, groups)) {
        line[strcspn(line, "\n")] = 0;
        const char *group = strchr(line, '/');
        bool unified = strncmp(line, "0::", 3) == 0;
        if (!group || !(unified || strstr(line, ":cpu,") || strstr(line, ":cpu:") || strstr(line, ",cpu:"))) continue;
        const char *root = unified ? "/sys/fs/cgroup" : "/sys/fs/cgroup/cpu";
        snprintf(folder, sizeof folder, "%s%s", root, group);
        for (; strlen(folder) >= strlen(root); *strrchr(folder, '/') = 0) apply_quota(folder);
    }
    fclose(groups);
}

static void study_process(void) {
    pthread_atfork(NULL, NULL, note_fork);
    read_quotas();
}

int usable_core_count(void) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, study_process);
#ifdef __linux__
    cpu_set_t allowed;
    if (sched_getaffinity(0, sizeof allowed, &allowed) == 0) return (int)smaller(CPU_COUNT(&allowed), quota_cores);
#endif
    return (int)smaller(larger(sysconf(_SC_NPROCESSORS_ONLN), 1), quota_cores);
}

// Yielding lets the awaited thread run where threads outnumber cores. Elsewhere it only loses the core to strangers.
static void spin(const ThreadPool *pool, unsigned round) {
    if (round % (pool->crowded ? SHORT_SPIN : LONG_SPIN) == 0) sched_yield();
#if defined(__x86_64__)
    __builtin_ia32_pause();
#elif defined(__aarch64__)
    __asm__ volatile("isb");
#endif
}

static void work(ThreadPool *pool, int worker, int seat_count) {
    for (int i = 0; i < seat_count; i++) {
        Seat *seat = &pool->seats[(worker + i) % pool->seats_in_use];
        while (atomic_load_explicit(&seat->next, memory_order_relaxed) < seat->end) {
            size_t index = atomic_fetch_add_explicit(&seat->next, 1, memory_order_relaxed);
            if (index < seat->end) pool->task(pool->argument, index, worker);
        }
    }
}

static void await_offer(Seat *seat) {
    ThreadPool *pool = seat->pool;
    double deadline = clock_milliseconds() + SPIN_MILLISECONDS;
    for (unsigned round = 1; round % SHORT_SPIN || clock_milliseconds() < deadline; round++) {
        if (seat->state != SEAT_IDLE) return;
        spin(pool, round);
    }
    // One wait only: a worker that wakes too late for a short run should be spinning when the next one comes.
    lock_acquire(&pool->lock);
    pool->sleepers++;
    if (seat->state == SEAT_IDLE) pthread_cond_wait(&pool->wake, &pool->lock);
    pool->sleepers--;
    lock_release(&pool->lock);
}

static void *worker_main(void *argument) {
    Seat *seat = argument;
    ThreadPool *pool = seat->pool;
    for (int state = SEAT_IDLE; state != SEAT_DISMISSED;) {
        await_offer(seat);
        state = SEAT_OFFERED;
        if (!atomic_compare_exchange_strong(&seat->state, &state, SEAT_WORKING)) continue;
        work(pool, (int)(seat - pool->seats), (int)smaller(pool->seats_in_use, 1 + NEIGHBOURS_ROBBED));
        atomic_store_explicit(&seat->state, SEAT_IDLE, memory_order_release);
    }
    return NULL;
}

static void wake_sleepers(ThreadPool *pool) {
    atomic_thread_fence(memory_order_seq_cst);
    if (pool->sleepers == 0) return;
    lock_acquire(&pool->lock);
    pthread_cond_broadcast(&pool->wake);
    lock_release(&pool->lock);
}

// If the system refuses a thread, the pool makes do with those it has. Signals are left to the application's threads.
static void start_threads(ThreadPool *pool) {
    pool->lifetime = process_lifetime;
    pool->sleepers = 0;
    lock_initialize(&pool->lock);
    pool->wake = (pthread_cond_t)PTHREAD_COND_INITIALIZER;
    sigset_t all, previous;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &previous);
    for (pool->started = 1; pool->started < pool->size; pool->started++) {
        Seat *seat = &pool->seats[pool->started];
        seat->pool = pool;
        atomic_init(&seat->state, SEAT_IDLE);
        if (pthread_create(&seat->thread, NULL, worker_main, seat) != 0) break;
    }
    pthread_sigmask(SIG_SETMASK, &previous, NULL);
}

anl_status thread_pool_create(int size, ThreadPool **pool) {
    int cores = usable_core_count();
    size = (int)smaller(size > 0 ? size : cores, SIZE_LIMIT);
    ThreadPool *created = ALLOCATE(ThreadPool, 1);
    if (created) created->seats = memory_allocate_aligned((size_t)size * sizeof(Seat));
    if (!created || !created->seats) {
        memory_free(created);
        return FAIL_OUT_OF_MEMORY();
    }
    created->size = size;
    created->crowded = size > cores;
    *pool = created;
    return ANL_OK;
}

void thread_pool_destroy(ThreadPool *pool) {
    if (!pool) return;
    if (pool->lifetime == process_lifetime) {
        for (int i = 1; i < pool->started; i++) pool->seats[i].state = SEAT_DISMISSED;
        wake_sleepers(pool);
        for (int i = 1; i < pool->started; i++) pthread_join(pool->seats[i].thread, NULL);
    }
    memory_free_aligned(pool->seats);
    memory_free(pool);
}

int thread_pool_size(const ThreadPool *pool) {
    return pool->size;
}

static void offer_shares(ThreadPool *pool, size_t count) {
    size_t seats = count < (size_t)pool->started ? count : (size_t)pool->started;
    pool->seats_in_use = (int)seats;
    for (size_t i = 0; i < seats; i++) {
        atomic_store_explicit(&pool->seats[i].next, count * i / seats, memory_order_relaxed);
        pool->seats[i].end = count * (i + 1) / seats;
    }
    for (size_t i = 1; i < seats; i++) atomic_store_explicit(&pool->seats[i].state, SEAT_OFFERED, memory_order_release);
    wake_sleepers(pool);
}

static void await_workers(ThreadPool *pool) {
    for (int i = 1; i < pool->seats_in_use; i++) {
        atomic_int *state = &pool->seats[i].state;
        int offered = SEAT_OFFERED;
        if (*state == SEAT_OFFERED) atomic_compare_exchange_strong(state, &offered, SEAT_IDLE);
        for (unsigned round = 1; *state != SEAT_IDLE; round++) spin(pool, round);
    }
}

void thread_pool_run(ThreadPool *pool, size_t count, Task *task, void *argument) {
    unsigned lifetime = process_lifetime;
    if (count < 2 || pool->size < 2 || atomic_exchange(&pool->holder, lifetime) == lifetime) {
        for (size_t index = 0; index < count; index++) task(argument, index, 0);
        return;
    }
    if (pool->lifetime != lifetime) start_threads(pool);
    pool->task = task;
    pool->argument = argument;
    offer_shares(pool, count);
    work(pool, 0, pool->seats_in_use);
    await_workers(pool);
    atomic_store_explicit(&pool->holder, 0, memory_order_release);
}
