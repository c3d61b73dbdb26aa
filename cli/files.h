// Reading whole files, and writing them whole or not at all, never over an input or an earlier output.
#pragma once

#include <jansson.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>

typedef struct Bytes {
    uint8_t *data; // followed by a zero byte; the caller frees it
    size_t size;
} Bytes;

// Pipes work too. The file is protected from then on.
bool file_read(const char *path, Bytes *bytes);
// Makes any later attempt to write over this file fail.
void file_protect(const char *path);

typedef struct Output {
    const char *path;
    char *place;  // `path`, or the file that it links to; NULL for a pipe or a device, which is written directly
    char *draft;  // a hidden file beside `place`, with the same extension
    bool unnamed; // the draft is in no folder yet, so it goes with the process if that is killed
    FILE *stream;
} Output;

// Whether an output may go there, so that long work need not be done to find out.
bool output_check(const char *path);
// Creates missing folders.
bool output_open(Output *output, const char *path);
// Puts the file in its place if it is `complete` and was written without error, and otherwise discards it.
bool output_close(Output *output, bool complete);

// Writes the value and closes the output.
bool output_close_with_json(Output *output, const json_t *value);

const char *path_name(const char *path);
// With its dot, or "".
const char *path_extension(const char *path);
// Ignores case. `extensions` is a list such as ".jpg .jpeg".
bool path_has_extension(const char *path, const char *extensions);
bool path_is_folder(const char *path);
