// A Linux container's share of the processor.
#pragma once

// In whole cores, or INT_MAX if there is no quota. `membership` is the file that lists a process's control groups, and
// `mount` the folder of those groups.
int quota_core_count(const char *membership, const char *mount);
