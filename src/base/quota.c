// Reads the quotas of both versions of control groups.
#include "base/quota.h"

#include "base/arithmetic.h"
#include "base/file.h"

#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static bool read_line(const char *folder, const char *name, char *line, int capacity) {
    char path[PATH_CAPACITY + 64];
    snprintf(path, sizeof path, "%s/%s", folder, name);
    FILE *file = fopen(path, "re");
    if (!file) return false;
    bool found = fgets(line, capacity, file) != NULL;
    fclose(file);
    return found;
}

// Version 2 keeps the quota and its period in one file, and version 1 in two.
static int64_t cores_of_group(const char *folder) {
    char line[64], *rest;
    if (!read_line(folder, "cpu.max", line, sizeof line) && !read_line(folder, "cpu.cfs_quota_us", line, sizeof line))
        return INT_MAX;
    int64_t quota = strtoll(line, &rest, 10), period = strtoll(rest, NULL, 10);
    if (period <= 0 && read_line(folder, "cpu.cfs_period_us", line, sizeof line)) period = strtoll(line, NULL, 10);
    return quota > 0 && period > 0 ? divide_up(quota, period) : INT_MAX;
}

// Every group from the process's own up to the root may set a quota.
int quota_core_count(const char *membership, const char *mount) {
    FILE *groups = fopen(membership, "re");
    if (!groups) return INT_MAX;
    int64_t cores = INT_MAX;
    char line[PATH_CAPACITY / 2], folder[PATH_CAPACITY];
    while (fgets(line, sizeof line, groups)) {
        line[strcspn(line, "\n")] = 0;
        const char *group = strchr(line, '/');
        bool unified = strncmp(line, "0::", 3) == 0;
        if (!group || !(unified || strstr(line, ":cpu,") || strstr(line, ":cpu:") || strstr(line, ",cpu:"))) continue;
        size_t root =
            (size_t)snprintf(folder, sizeof folder, "%s%s%s", mount, unified ? "" : "/cpu", group) - strlen(group);
        for (; strlen(folder) >= root; *strrchr(folder, '/') = 0) cores = smaller(cores, cores_of_group(folder));
    }
    fclose(groups);
    return (int)cores;
}
