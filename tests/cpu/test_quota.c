// Containers' quotas, read from made-up control groups.
#include "base/arithmetic.h"
#include "base/file.h"
#include "base/quota.h"

#include <cmocka.h>
#include <limits.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

typedef struct Case {
    int cores;
    const char *files[4][2]; // paths and contents; the first file lists the process's groups
} Case;

static const Case CASES[] = {
    {INT_MAX, {{"own", "0::/\n"}}},
    {INT_MAX, {{"own", "0::/\n"}, {"cpu.max", "max 100000\n"}}},
    {2, {{"own", "0::/\n"}, {"cpu.max", "150000 100000\n"}}},
    {3, {{"own", "0::/pod/job\n"}, {"pod/cpu.max", "300000 100000\n"}, {"pod/job/cpu.max", "800000 100000\n"}}},
    {1,
     {{"own", "5:cpuset:/a\n4:cpu,cpuacct:/b\n"}, {"cpu/cpu.cfs_quota_us", "9\n"}, {"cpu/cpu.cfs_period_us", "20\n"}}},
    {INT_MAX, {{"own", "4:cpu:/\n"}, {"cpu/cpu.cfs_quota_us", "-1\n"}, {"cpu/cpu.cfs_period_us", "100000\n"}}},
};

static void the_smallest_quota_on_the_way_to_the_root_counts(void **state) {
    (void)state;
#ifndef __linux__
    skip();
#endif
    char mount[64], path[256];
    (void)snprintf(mount, sizeof mount, "/tmp/anylane-quota-%d", (int)getpid());
    for (const Case *item = CASES; item < CASES + COUNT_OF(CASES); item++) {
        size_t count = 0;
        for (; item->files[count][0]; count++) {
            (void)snprintf(path, sizeof path, "%s/%s", mount, item->files[count][0]);
            assert_int_equal(file_replace(path, item->files[count][1], strlen(item->files[count][1])), ANL_OK);
        }
        (void)snprintf(path, sizeof path, "%s/own", mount);
        assert_int_equal(quota_core_count(path, mount), item->cores);
        while (count-- > 0) {
            (void)snprintf(path, sizeof path, "%s/%s", mount, item->files[count][0]);
            while (remove(path) == 0 && strcmp(path, mount) != 0) *strrchr(path, '/') = 0;
        }
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {cmocka_unit_test(the_smallest_quota_on_the_way_to_the_root_counts)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
