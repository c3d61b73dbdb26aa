// The setting that masks device features, so that every path can be tested and timed on one device.
#include "plan/backend.h"

#include <stdlib.h>
#include <string.h>

bool feature_is_disabled(const char *feature) {
    const char *list = getenv("ANYLANE_DISABLE");
    while (list && *list) {
        size_t length = strcspn(list, ", ");
        if (length == strlen(feature) && strncmp(list, feature, length) == 0) return true;
        list += length + strspn(list + length, ", ");
    }
    return false;
}
