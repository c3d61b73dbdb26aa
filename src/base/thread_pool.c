// Each worker starts on its own share of the tasks, so that successive runs meet the same caches, and then steals.
#include "base/thread_pool.h"

#include "base/arithmetic.h"
#include "base/error.h"
#include "base/memory.h"
#include "base/thread.h"

#include <sched.h>
#include <stdalign.h>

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

    atomic_bool resting;
    atomic_int sleepers;
    Lock lock;
    pthread_cond_t wake;
};

// A number that changes in the child of a fork.
static atomic_uint process_lifetime = 1;

static void note_fork(void) {
    process_lifetime++;
}

static void watch_forks(void) {
    thread_call_after_fork(note_fork);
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
    for (unsigned round = 1; round % SHORT_SPIN || (!pool->resting && clock_milliseconds() < deadline); round++) {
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

// If the system refuses a thread, the pool makes do with those it has.
static void start_threads(ThreadPool *pool) {
    pool->lifetime = process_lifetime;
    pool->sleepers = 0;
    lock_initialize(&pool->lock);
    pool->wake = (pthread_cond_t)PTHREAD_COND_INITIALIZER;
    for (pool->started = 1; pool->started < pool->size; pool->started++) {
        Seat *seat = &pool->seats[pool->started];
        seat->pool = pool;
        atomic_init(&seat->state, SEAT_IDLE);
        if (!thread_start(&seat->thread, worker_main, seat)) break;
    }
}

anl_status thread_pool_create(int size, ThreadPool **pool) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, watch_forks);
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
        pthread_cond_destroy(&pool->wake);
        lock_destroy(&pool->lock);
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
    atomic_store_explicit(&pool->resting, false, memory_order_relaxed);
    pool->task = task;
    pool->argument = argument;
    offer_shares(pool, count);
    work(pool, 0, pool->seats_in_use);
    await_workers(pool);
    atomic_store_explicit(&pool->holder, 0, memory_order_release);
}

void thread_pool_rest(ThreadPool *pool) {
    pool->resting = true;
}
