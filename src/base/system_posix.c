// system.h and the start of threads, for Linux and macOS.
#ifndef _WIN32
#include "base/system.h"

#include "base/arithmetic.h"
#include "base/error.h"
#include "base/memory.h"
#include "base/thread.h"

#include <dlfcn.h>
#include <locale.h>
#include <signal.h>
#include <stdlib.h>
#include <unistd.h>

#ifdef __APPLE__
#include <xlocale.h>
#define CACHES_IN_HOME "Library/Caches"
#else
#define CACHES_IN_HOME ".cache"
#endif

uint64_t system_memory_bytes(void) {
    return (uint64_t)larger(sysconf(_SC_PHYS_PAGES), 0) * (uint64_t)sysconf(_SC_PAGESIZE);
}

int64_t system_cache_bytes(int level) {
#ifdef _SC_LEVEL2_CACHE_SIZE
    return larger(sysconf(level == 1 ? _SC_LEVEL1_DCACHE_SIZE : _SC_LEVEL2_CACHE_SIZE), 0);
#else
    (void)level;
    return 0;
#endif
}

anl_status system_cache_folder(char **folder) {
    *folder = NULL;
    const char *base = getenv("ANYLANE_CACHE"), *rest = "";
    if (!base) {
        const char *caches = getenv("XDG_CACHE_HOME");
        bool has_caches = caches && *caches;
        base = has_caches ? caches : getenv("HOME");
        rest = has_caches ? "/anylane" : "/" CACHES_IN_HOME "/anylane";
    }
    if (!base || !*base) return ANL_OK;
    *folder = memory_format("%s%s", base, rest);
    return *folder ? ANL_OK : FAIL_OUT_OF_MEMORY();
}

void *shared_library_open(const char *name) {
    return dlopen(name, RTLD_NOW | RTLD_LOCAL);
}

SharedFunction shared_library_find(void *library, const char *name) {
    return library ? (SharedFunction)dlsym(library, name) : NULL;
}

bool text_to_double(const char *text, char **end, double *number) {
    locale_t plain = newlocale(LC_ALL_MASK, "C", (locale_t)0);
    if (!plain) return false;
    *number = strtod_l(text, end, plain);
    freelocale(plain);
    return true;
}

bool thread_start(pthread_t *thread, void *(*function)(void *), void *argument) {
    sigset_t all, previous;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &previous);
    bool started = pthread_create(thread, NULL, function, argument) == 0;
    pthread_sigmask(SIG_SETMASK, &previous, NULL);
    return started;
}

void thread_call_after_fork(void (*function)(void)) {
    pthread_atfork(NULL, NULL, function);
}
#endif
