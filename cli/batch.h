// Takes the pictures in files and folders through a job, with decoding, inference and encoding overlapped.
#pragma once

#include "options.h"
#include "picture/picture.h"

typedef struct Item {
    const char *path;
    Picture picture;
} Item;

// Called for one item at a time, in order.
typedef bool ItemWork(const Options *options, void *job, Item *item);

// A file that fails is reported and the rest are done; the result is then false.
bool batch_run(const Options *options, ItemWork *work, void *job);
