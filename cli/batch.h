// Takes the pictures in files, folders and videos through a job, with decoding, inference and encoding overlapped.
#pragma once

#include "options.h"
#include "picture/picture.h"

#include <jansson.h>

typedef struct Item {
    const char *path;
    Picture picture;
    int64_t frame; // of a video, from 0; -1 for a still picture
    double seconds;
} Item;

// Between them, these leave in the item the picture that -o is to get.
typedef bool ItemWork(const Options *options, void *job, Item *item);

enum { JOB_LIMIT = 4 };

// Items are dealt to the jobs in turn.
typedef struct Work {
    ItemWork *report; // for one item at a time, in order
    void *jobs[JOB_LIMIT];
    size_t job_count;
    ItemWork *run; // before that, by all the jobs side by side; may be NULL
} Work;

// `output` is NULL, or names a file for the one source, or else a folder.
// A file that fails is reported and the rest are done; the result is then false.
bool batch_run(const Options *options, const char *output, const Work *work);
// There are many items, and none that someone is waiting to see, as from a camera.
bool batch_is_bulk(const Options *options);

// Prints a line that names the item and then has the members of `results`, which it releases.
void print_item_json(const Item *item, json_t *results);
// The item's name in a line of text. The caller frees it.
char *item_label(const Item *item);

// Replaces the item's picture by what `transform` makes of it, `scale` times the size, and reports that.
typedef anl_status Transform(void *job, const anl_image *input, const anl_image *output);
bool item_transform(const Options *options, Item *item, int scale, Transform *transform, void *job);
