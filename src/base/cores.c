// How many cores this process may use. It is alone in its file, so that a test can give another answer.
#include "base/arithmetic.h"
#include "base/system.h"

#ifdef _WIN32
#include <windows.h>

// A mask covers one group of up to 64 cores, so only one that was narrowed says anything.
int usable_core_count(void) {
    DWORD_PTR allowed, all;
    bool is_narrowed = GetProcessAffinityMask(GetCurrentProcess(), &allowed, &all) && allowed && allowed != all;
    return is_narrowed ? __builtin_popcountll(allowed) : (int)larger(GetActiveProcessorCount(ALL_PROCESSOR_GROUPS), 1);
}
#else
#include <limits.h>
#include <pthread.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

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
#endif
