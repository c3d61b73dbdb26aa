// A few threads that do the same work side by side, and take turns at the parts of it that have an order.
#pragma once

#include <pthread.h>
#include <stddef.h>

// Returns when all have returned.
void relay_run(void (*work)(void *argument), void *argument);

// Every turn from 0 on must be waited for and then passed, once.
typedef struct Turns {
    pthread_mutex_t lock;
    pthread_cond_t passed;
    size_t current;
} Turns;

#define TURNS_START {PTHREAD_MUTEX_INITIALIZER, PTHREAD_COND_INITIALIZER, 0}

void turns_wait(Turns *turns, size_t turn);
void turns_pass(Turns *turns);
