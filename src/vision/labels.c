// Class names, from the caller or from a Python literal such as {0: 'person', 1: "men's room"}.
#include "vision/labels.h"

#include "base/error.h"

#include <inttypes.h>
#include <string.h>

static anl_status labels_append(Labels *labels, const char *name) {
    const char **names = region_grow(&labels->region, labels->names, labels->count, sizeof *names);
    if (!names || !name) return FAIL_OUT_OF_MEMORY();
    names[labels->count++] = name;
    labels->names = names;
    return ANL_OK;
}

// Turns the string that opens at `quote` into a C string in its place, and returns what follows it.
static char *unquote(char *quote) {
    char closing = *quote, *next = quote + 1;
    while (*next && *next != closing) {
        if (*next == '\\' && next[1]) next++;
        *quote++ = *next++;
    }
    next += *next != '\0';
    *quote = '\0';
    return next;
}

// The names are the strings that are not keys, so a list and a JSON object do as well.
static anl_status labels_parse(Labels *labels, const char *literal) {
    char *next = region_copy_string(&labels->region, literal);
    if (!next) return FAIL_OUT_OF_MEMORY();
    for (char *name; (name = strpbrk(next, "'\""));) {
        next = unquote(name);
        if (next[strspn(next, " ")] != ':') TRY(labels_append(labels, name));
    }
    return ANL_OK;
}

anl_status labels_load(Labels *labels, const char *const *given, size_t given_count, const anl_graph *graph) {
    for (size_t index = 0; index < given_count; index++) {
        if (!given || !given[index]) return FAIL(ANL_ERROR_ARGUMENT, "label %zu is NULL", index);
        TRY(labels_append(labels, region_copy_string(&labels->region, given[index])));
    }
    const char *literal = anl_graph_metadata(graph, "names");
    return !given_count && literal ? labels_parse(labels, literal) : ANL_OK;
}

anl_status labels_check_count(const Labels *labels, int64_t class_count) {
    if (labels->count == 0 || (int64_t)labels->count == class_count) return ANL_OK;
    return FAIL(ANL_ERROR_ARGUMENT, "there are %zu labels for the model's %" PRId64 " classes", labels->count,
                class_count);
}

const char *labels_name(const Labels *labels, int64_t index) {
    return index >= 0 && (size_t)index < labels->count ? labels->names[index] : NULL;
}

void labels_destroy(Labels *labels) {
    region_free(&labels->region);
}
