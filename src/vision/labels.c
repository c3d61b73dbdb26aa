// Class names, from the caller or from a Python literal such as {0: 'person', 1: "men's room"}.
#include "vision/labels.h"

#include "base/error.h"
#include "base/text.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

static anl_status labels_append(Labels *labels, const char *name) {
    const char **names = region_grow(&labels->region, labels->names, labels->count, sizeof *names);
    if (!names || !name) return FAIL_OUT_OF_MEMORY();
    names[labels->count++] = name;
    labels->names = names;
    return ANL_OK;
}

// The number in an escape such as \xa0 or \u732b, which it moves past, or else 0.
static uint32_t take_code(char **escape) {
    const char *text = *escape;
    size_t length = *text != '\\' ? 0 : text[1] == 'x' ? 2 : text[1] == 'u' ? 4 : text[1] == 'U' ? 8 : 0;
    if (!length || strspn(text + 2, "0123456789abcdefABCDEF") < length) return 0;
    char digits[9] = {0};
    uint32_t code = (uint32_t)strtoul(memcpy(digits, text + 2, length), NULL, 16);
    if (!code || code > 0x10ffff) return 0;
    *escape += 2 + length;
    return code;
}

// Turns the string that opens at `quote` into a C string in its place, and returns what follows it.
static char *unquote(char *quote) {
    char closing = *quote, *next = quote + 1;
    while (*next && *next != closing) {
        uint32_t code = take_code(&next);
        if (code >> 10 == 0xd800 >> 10) code = 0x10000 + ((code & 0x3ff) << 10 | (take_code(&next) & 0x3ff)); // a pair
        if (code) {
            quote += character_encode(code, quote);
            continue;
        }
        if (*next == '\\' && next[1]) next++;
        *quote++ = *next++;
    }
    next += *next != '\0';
    *quote = '\0';
    return next;
}

typedef struct Entry {
    long key;
    const char *name;
} Entry;

static int compare_entries(const void *first, const void *second) {
    const Entry *a = first, *b = second;
    if (a->key != b->key) return a->key < b->key ? -1 : 1;
    return (a->name > b->name) - (a->name < b->name);
}

// The names are the strings that are not keys, in the order of any keys, so a list and a JSON object do as well.
static anl_status labels_parse(Labels *labels, const char *literal) {
    char *next = region_copy_string(&labels->region, literal);
    if (!next) return FAIL_OUT_OF_MEMORY();
    Entry *entries = NULL;
    size_t count = 0;
    long key = 0;
    for (char *start; (start = strpbrk(next, "'\"0123456789"));) {
        if (*start != '\'' && *start != '"') {
            key = strtol(start, &next, 10);
            continue;
        }
        next = unquote(start);
        if (next[strspn(next, " ")] == ':') {
            key = strtol(start, NULL, 10);
            continue;
        }
        if (!(entries = region_grow(&labels->region, entries, count, sizeof *entries))) return FAIL_OUT_OF_MEMORY();
        entries[count++] = (Entry){key, start};
    }
    if (count) qsort(entries, count, sizeof *entries, compare_entries);
    for (size_t index = 0; index < count; index++) TRY(labels_append(labels, entries[index].name));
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
