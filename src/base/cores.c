// How many cores this process may use. It is alone in its file, so that a test can give another answer.
#include "base/arithmetic.h"
#include "base/quota.h"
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
#include <pthread.h>
#include <sched.h>
#include <unistd.h>

#ifdef __linux__
static int quota_cores;

static void read_quota(void) {
    quota_cores = quota_core_count("/proc/self/cgroup", "/sys/fs/cgroup");
}
#endif

int usable_core_count(void) {
    int64_t count = larger(sysconf(_SC_NPROCESSORS_ONLN), 1);
#ifdef __linux__
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, read_quota);
    cpu_set_t allowed;
    if (sched_getaffinity(0, sizeof allowed, &allowed) == 0) count = CPU_COUNT(&allowed);
    count = smaller(count, quota_cores);
#endif
    return (int)count;
}
#endif
