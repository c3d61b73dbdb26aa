// Opening what the picture jobs share.
#include "job.h"
#include "engine.h"
#include "report.h"

#include <stdlib.h>
#include <string.h>

// One name a line, trimmed, with any line ending and perhaps a byte-order mark. The names point into `file`.
static bool read_labels(const char *path, Bytes *file, TextList *labels) {
    if (!file_read(path, file)) return false;
    char *next = (char *)file->data;
    if (strlen(next) != file->size) return FAIL("%s: labels must be text in UTF-8", path);
    if (strncmp(next, "\xef\xbb\xbf", 3) == 0) next += 3;

    labels->items = allocate(file->size, sizeof *labels->items);
    while (next[strspn(next, " \t\r\n")]) {
        char *name = next + strspn(next, " \t"), *end = name + strcspn(name, "\r\n");
        labels->items[labels->count++] = name;
        next = end + (end[0] == '\r' && end[1] == '\n') + (end[0] != '\0');
        while (end > name && (end[-1] == ' ' || end[-1] == '\t')) end--;
        *end = '\0';
    }
    return labels->count || FAIL("%s: the file holds no labels", path);
}

bool job_use(const Options *options, JobWork *work) {
    JobParts parts = {0};
    Bytes label_file = {0};
    bool opened = (!options->labels || read_labels(options->labels, &label_file, &parts.labels)) &&
                  graph_read(options, &parts.graph) && context_open(options, &parts.context);
    if (opened) note_device(parts.context);
    bool succeeded = opened && work(options, &parts);
    note_overflow(parts.context);
    anl_context_destroy(parts.context);
    anl_graph_destroy(parts.graph);
    free(parts.labels.items);
    free(label_file.data);
    return succeeded;
}
