// system.h and the start of threads, for Linux and macOS.
#ifndef _WIN32
#include "base/system.h"

#include "base/arithmetic.h"
#include "base/error.h"
#include "base/memory.h"
#include "base/thread.h"

#include <dlfcn.h>
#include <limits.h>
#include <locale.h>
#include <sched.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#ifdef __APPLE__
#include <xlocale.h>
#define CACHES_IN_HOME "Library/Caches"
#else
#define CACHES_IN_HOME ".cache"
#endif

#ifdef __linux__
static int quota_cores = INT_MAX;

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

#endif

int usable_core_count(void) {
    int64_t count = larger(sysconf(_SC_NPROCESSORS_ONLN), 1);
#ifdef __linux__
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, read_quotas);
    cpu_set_t allowed;
    if (sched_getaffinity(0, sizeof allowed, &allowed) == 0) count = CPU_COUNT(&allowed);
    count = smaller(count, quota_cores);
#endif
    return (int)count;
}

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
