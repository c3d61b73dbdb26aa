// Listing the sources, and naming their outputs.
#include "batch.h"
#include "relay.h"
#include "report.h"
#include "video.h"

#include <dirent.h>
#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

// Pictures that cannot be read are listed too, so that they are reported and not passed over.
#define OTHER_PICTURE_EXTENSIONS ".jfif .jpe .bmp .tif .tiff .webp .heic .heif .avif .jxl"
#define SOURCE_EXTENSIONS PICTURE_EXTENSIONS " " OTHER_PICTURE_EXTENSIONS " " VIDEO_EXTENSIONS

typedef struct Batch {
    const Options *options;
    const char *output;
    json_t *paths;
} Batch;

static void add_path(Batch *batch, const char *path) {
    file_protect(path);
    json_array_append_new(batch->paths, json_string_nocheck(path));
}

static int compare_paths(const void *first, const void *second) {
    return strcmp(*(char *const *)first, *(char *const *)second);
}

static bool add_folder(Batch *batch, const char *folder) {
    DIR *entries = opendir(folder);
    if (!entries) return FAIL("%s: %s", folder, strerror(errno));
    json_t *found = json_array();
    for (const struct dirent *entry; (entry = readdir(entries));) {
        char *path = format_text("%s%s%s", folder, *path_name(folder) ? "/" : "", entry->d_name);
        if (entry->d_name[0] != '.' && path_has_extension(path, SOURCE_EXTENSIONS) && !path_is_folder(path))
            json_array_append_new(found, json_string_nocheck(path));
        free(path);
    }
    closedir(entries);

    size_t count = json_array_size(found);
    const char **paths = allocate(count, sizeof *paths);
    for (size_t index = 0; index < count; index++) paths[index] = json_string_value(json_array_get(found, index));
    qsort(paths, count, sizeof *paths, compare_paths);
    for (size_t index = 0; index < count; index++) add_path(batch, paths[index]);
    free(paths);
    json_decref(found);
    return count > 0 || FAIL("%s: the folder holds no pictures (" PICTURE_EXTENSIONS ") or videos", folder);
}

static bool output_is_one_file(const Batch *batch) {
    const TextList *sources = &batch->options->sources;
    if (path_is_folder(batch->output)) return false;
    if (sources->count == 1 && !path_is_folder(sources->items[0])) return *path_extension(batch->output);
    return path_has_extension(batch->output, SOURCE_EXTENSIONS);
}

static char *output_path(const Batch *batch, const char *source) {
    if (!batch->output) return NULL;
    if (output_is_one_file(batch)) return format_text("%s", batch->output);
    const char *usual = video_is_source(source) ? ".mp4" : ".png";
    bool has_extension = path_has_extension(source, PICTURE_EXTENSIONS " " WRITABLE_VIDEO_EXTENSIONS);
    return format_text("%s%s%s%s", batch->output, *path_name(batch->output) ? "/" : "", path_name(source),
                       has_extension ? "" : usual);
}

// A video has all the workers to itself, and so has each run of pictures between videos.
static bool relay_sources(const Batch *batch, const Work *work) {
    size_t count = json_array_size(batch->paths);
    Source *sources = allocate(count, sizeof *sources);
    for (size_t index = 0; index < count; index++) {
        sources[index].path = json_string_value(json_array_get(batch->paths, index));
        sources[index].output = output_path(batch, sources[index].path);
    }
    bool succeeded = true;
    for (size_t first = 0, end = 0; first < count; first = end) {
        while (end < count && !video_is_source(sources[end].path)) end++;
        succeeded &= end > first ? relay_pictures(batch->options, work, sources + first, end - first)
                                 : relay_video(batch->options, work, &sources[end++]);
    }
    for (size_t index = 0; index < count; index++) free(sources[index].output);
    free(sources);
    return succeeded;
}

bool batch_run(const Options *options, const char *output, const Work *work) {
    Batch batch = {options, output, json_array()};
    bool succeeded = true;
    for (size_t index = 0; index < options->sources.count; index++) {
        const char *source = options->sources.items[index];
        if (path_is_folder(source))
            succeeded &= add_folder(&batch, source);
        else
            add_path(&batch, source);
    }
    if (output && output_is_one_file(&batch) && json_array_size(batch.paths) > 1)
        succeeded = FAIL("%s: for %zu sources, -o must name a folder", output, json_array_size(batch.paths));
    else
        succeeded &= relay_sources(&batch, work);
    json_decref(batch.paths);
    return succeeded;
}

bool batch_is_bulk(const Options *options) {
    bool has_many = options->sources.count >= 2 * (size_t)JOB_LIMIT;
    for (size_t index = 0; index < options->sources.count; index++) {
        const char *source = options->sources.items[index];
        if (video_is_live(source)) return false;
        has_many |= video_is_source(source) || path_is_folder(source);
    }
    return has_many;
}

void print_item_json(const Item *item, json_t *results) {
    json_t *line = json_pack("{s:o}", "file", json_text(item->path));
    if (item->frame >= 0)
        json_object_update_new(line,
                               json_pack("{s:I, s:f}", "frame", (json_int_t)item->frame, "seconds", item->seconds));
    json_object_update_new(line, results);
    print_json(line);
}

char *item_label(const Item *item) {
    return item->frame < 0 ? format_text("%s", item->path) : format_text("%s, frame %" PRId64, item->path, item->frame);
}

bool item_transform(const Options *options, Item *item, int scale, Transform *transform, void *job) {
    anl_image input = item->picture.image;
    const anl_image *output = &item->picture.image;
    if (!picture_allocate(item->path, (int64_t)input.width * scale, (int64_t)input.height * scale, input.format,
                          input.dtype, &item->picture))
        return false;
    double start = clock_milliseconds();
    bool transformed = check_for(item->path, transform(job, &input, output));
    double elapsed = clock_milliseconds() - start;
    free(input.pixels);
    if (transformed && options->json)
        print_item_json(item,
                        json_pack("{s:i, s:i, s:f}", "width", output->width, "height", output->height, "ms", elapsed));
    else if (transformed && item->frame < 0)
        print_line("%s: %dx%d (%.1f ms)", item->path, output->width, output->height, elapsed);
    return transformed;
}
