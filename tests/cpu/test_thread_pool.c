// The thread pool: every task once, under sharing, sleep, fork and a narrowed affinity.
#include "base/thread.h"
#include "base/thread_pool.h"

#include <cmocka.h>
#include <sched.h>
#include <sys/wait.h>
#include <unistd.h>

#ifdef __linux__
#include <glob.h>
#include <stdio.h>
#endif

enum { THREADS = 4, TASK_CAPACITY = 300 };

typedef struct Tally {
    size_t count;
    int visits[TASK_CAPACITY];
    atomic_int holders[THREADS], clashes;
} Tally;

static void count_visit(void *argument, size_t index, int worker) {
    Tally *tally = argument;
    // The CPU backend gives no scratch to the workers past the count of tasks.
    if (tally->holders[worker]++ || (size_t)worker >= tally->count) tally->clashes++;
    tally->visits[index]++;
    tally->holders[worker]--;
}

// Gives the pool back if all went well.
static void *run_every_count(void *pool) {
    for (size_t count = 0; count < TASK_CAPACITY; count++) {
        Tally tally = {count};
        thread_pool_run(pool, count, count_visit, &tally);
        for (size_t i = 0; i < TASK_CAPACITY; i++)
            if (tally.visits[i] != (i < count) || tally.clashes) return NULL;
    }
    return pool;
}

// Returns only once every thread of the pool holds a task.
static void meet(void *argument, size_t index, int worker) {
    (void)index, (void)worker;
    atomic_int *present = argument;
    for (++*present; *present < THREADS;) usleep(100);
}

static void gather_all_threads(ThreadPool *pool) {
    atomic_int present = 0;
    thread_pool_run(pool, THREADS, meet, &present);
}

static void callers_share_a_pool(void **pool) {
    pthread_t callers[3];
    for (int i = 0; i < 3; i++) assert_int_equal(pthread_create(&callers[i], NULL, run_every_count, *pool), 0);
    for (int i = 0; i < 3; i++) {
        void *result;
        pthread_join(callers[i], &result);
        assert_non_null(result);
    }
}

static void sleepers_wake(void **pool) {
    gather_all_threads(*pool);
    usleep(20000);
    gather_all_threads(*pool);
    assert_non_null(run_every_count(*pool));
}

#ifdef __linux__
static size_t count_running_threads(void) {
    glob_t found;
    size_t running = 0;
    assert_int_equal(glob("/proc/self/task/*/stat", 0, NULL, &found), 0);
    for (size_t i = 0; i < found.gl_pathc; i++) {
        FILE *file = fopen(found.gl_pathv[i], "r");
        char state = 0;
        running += file && fscanf(file, "%*[^)]) %c", &state) == 1 && state == 'R';
        if (file) fclose(file);
    }
    globfree(&found);
    return running;
}

static void idle_threads_fall_asleep(void **pool) {
    gather_all_threads(*pool);
    for (int tries = 0; count_running_threads() > 1; tries++) {
        assert_true(tries < 6000);
        usleep(10000);
    }
}

static void threads_start_again_after_fork(void **pool) {
#ifdef __SANITIZE_THREAD__
    skip(); // ThreadSanitizer forbids threads in the child
#endif
    gather_all_threads(*pool);
    pid_t child = fork();
    if (child == 0) {
        alarm(60);
        gather_all_threads(*pool);
        bool right = run_every_count(*pool) != NULL;
        thread_pool_destroy(*pool);
        _exit(!right);
    }
    int status;
    assert_int_equal(waitpid(child, &status, 0), child);
    assert_int_equal(status, 0);
}

static void affinity_limits_the_cores(void **pool) {
    (void)pool;
    cpu_set_t before, one;
    assert_int_equal(sched_getaffinity(0, sizeof before, &before), 0);
    CPU_ZERO(&one);
    CPU_SET(sched_getcpu(), &one);
    assert_int_equal(sched_setaffinity(0, sizeof one, &one), 0);
    assert_int_equal(usable_core_count(), 1);
    sched_setaffinity(0, sizeof before, &before);
}
#endif

static int create_pool(void **pool) {
    return thread_pool_create(THREADS, (ThreadPool **)pool);
}

static int destroy_pool(void **pool) {
    thread_pool_destroy(*pool);
    return 0;
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(callers_share_a_pool),      cmocka_unit_test(sleepers_wake),
#ifdef __linux__
        cmocka_unit_test(idle_threads_fall_asleep),  cmocka_unit_test(threads_start_again_after_fork),
        cmocka_unit_test(affinity_limits_the_cores),
#endif
    };
    return cmocka_run_group_tests(tests, create_pool, destroy_pool);
}
