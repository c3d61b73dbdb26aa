// Persistent threads that share out numbered tasks.
#pragma once

#include "base/system.h"

typedef struct ThreadPool ThreadPool;

// `worker` is below both the pool's size and `count`, and no two tasks of one run hold it at the same time.
typedef void Task(void *argument, size_t index, int worker);

// `size` counts the calling thread; 0 means usable_core_count(). The threads start at the first run that needs them,
// sleep when idle, and start again in the child of a fork.
anl_status thread_pool_create(int size, ThreadPool **pool);
void thread_pool_destroy(ThreadPool *pool);
int thread_pool_size(const ThreadPool *pool);

// Returns when all `count` tasks are done. Any thread may call: one that finds the pool busy does its tasks itself.
void thread_pool_run(ThreadPool *pool, size_t count, Task *task, void *argument);
// Says that no run will come soon, so the threads sleep at once instead of spinning in wait for one.
void thread_pool_rest(ThreadPool *pool);
