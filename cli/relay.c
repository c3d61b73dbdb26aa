// Workers and their turns.
#include "relay.h"

// One each to read, to run the network and to write, and one to spare for whichever is slow.
enum { WORKER_COUNT = 4 };

typedef struct Relay {
    void (*work)(void *argument);
    void *argument;
} Relay;

static void *run_worker(void *argument) {
    const Relay *relay = argument;
    relay->work(relay->argument);
    return NULL;
}

void relay_run(void (*work)(void *argument), void *argument) {
    Relay relay = {work, argument};
    pthread_t others[WORKER_COUNT - 1];
    size_t started = 0;
    while (started < WORKER_COUNT - 1 && pthread_create(&others[started], NULL, run_worker, &relay) == 0) started++;
    work(argument);
    while (started) pthread_join(others[--started], NULL);
}

void turns_wait(Turns *turns, size_t turn) {
    pthread_mutex_lock(&turns->lock);
    while (turns->current != turn) pthread_cond_wait(&turns->passed, &turns->lock);
    pthread_mutex_unlock(&turns->lock);
}

void turns_pass(Turns *turns) {
    pthread_mutex_lock(&turns->lock);
    turns->current++;
    pthread_cond_broadcast(&turns->passed);
    pthread_mutex_unlock(&turns->lock);
}
