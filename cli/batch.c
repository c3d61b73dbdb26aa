// A few workers each carry one picture or frame from its source to its result, and take turns at the job in between.
#include "batch.h"
#include "relay.h"
#include "report.h"
#include "video.h"

#include <dirent.h>
#include <errno.h>
#include <inttypes.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>

#define SOURCE_EXTENSIONS PICTURE_EXTENSIONS " " VIDEO_EXTENSIONS

typedef struct Batch {
    const Options *options;
    const char *output;
    ItemWork *work;
    void *job;
    json_t *paths;
    double start_ms;

    atomic_size_t taken;
    atomic_bool failed;
    Turns working;
} Batch;

static void add_path(Batch *batch, const char *path) {
    file_protect(path);
    json_array_append_new(batch->paths, json_string_nocheck(path));
}

static int is_source_entry(const struct dirent *entry) {
    return entry->d_name[0] != '.' && entry->d_type != DT_DIR && path_has_extension(entry->d_name, SOURCE_EXTENSIONS);
}

static bool add_folder(Batch *batch, const char *folder) {
    struct dirent **entries;
    int count = scandir(folder, &entries, is_source_entry, alphasort);
    if (count < 0) return FAIL("%s: %s", folder, strerror(errno));
    for (int index = 0; index < count; index++) {
        char *path = format_text("%s%s%s", folder, *path_name(folder) ? "/" : "", entries[index]->d_name);
        add_path(batch, path);
        free(path);
        free(entries[index]);
    }
    free(entries);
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

// The frames of one video, each of which is read, worked on and written in its turn.
typedef struct Frames {
    const Batch *batch;
    Video video;
    double start_ms;
    atomic_size_t taken;
    atomic_bool failed;
    Turns reading, working, writing;
} Frames;

// False when there are no more.
static bool carry_frame(Frames *frames, size_t index) {
    const Batch *batch = frames->batch;
    Item item = {frames->video.source, .frame = (int64_t)index};
    Cue *cue = NULL;
    turns_wait(&frames->reading, index);
    if (!frames->failed && !video_read(&frames->video, &item.picture, &item.seconds, &cue)) frames->failed = true;
    turns_pass(&frames->reading);

    turns_wait(&frames->working, index);
    if (cue && !frames->failed && !batch->work(batch->options, batch->job, &item)) frames->failed = true;
    if (cue) progress_show(index + 1, frames->video.frame_count, frames->start_ms);
    turns_pass(&frames->working);

    turns_wait(&frames->writing, index);
    if (cue && !frames->failed && !video_write(&frames->video, &item.picture, cue)) frames->failed = true;
    turns_pass(&frames->writing);
    video_release(cue);
    picture_free(&item.picture);
    return cue != NULL;
}

static void carry_frames(void *argument) {
    Frames *frames = argument;
    while (carry_frame(frames, frames->taken++)) continue;
}

static bool work_on_video(const Batch *batch, const char *source, const char *output) {
    Frames frames = {batch, .reading = TURNS_START, .working = TURNS_START, .writing = TURNS_START};
    frames.failed = !video_open(&frames.video, source, output);
    frames.start_ms = now_ms();
    if (!frames.failed) relay_run(carry_frames, &frames);
    return video_close(&frames.video, !frames.failed);
}

static bool carry_item(Batch *batch, size_t index) {
    Item item = {json_string_value(json_array_get(batch->paths, index)), .frame = -1};
    char *output = output_path(batch, item.path);
    bool is_video = video_is_source(item.path), succeeded = is_video || picture_read(item.path, &item.picture);
    turns_wait(&batch->working, index);
    if (succeeded)
        succeeded = is_video ? work_on_video(batch, item.path, output) : batch->work(batch->options, batch->job, &item);
    progress_show(index + 1, json_array_size(batch->paths), batch->start_ms);
    turns_pass(&batch->working);
    if (succeeded && output && !is_video) succeeded = picture_write(output, &item.picture);
    picture_free(&item.picture);
    free(output);
    return succeeded;
}

static void carry_items(void *argument) {
    Batch *batch = argument;
    for (size_t index; (index = batch->taken++) < json_array_size(batch->paths);)
        if (!carry_item(batch, index)) batch->failed = true;
}

bool batch_run(const Options *options, const char *output, ItemWork *work, void *job) {
    Batch batch = {options, output, work, job, json_array(), now_ms(), .working = TURNS_START};
    for (size_t index = 0; index < options->sources.count; index++) {
        const char *source = options->sources.items[index];
        if (!path_is_folder(source))
            add_path(&batch, source);
        else if (!add_folder(&batch, source))
            batch.failed = true;
    }
    if (output && output_is_one_file(&batch) && json_array_size(batch.paths) > 1)
        batch.failed = !FAIL("%s: for %zu sources, -o must name a folder", output, json_array_size(batch.paths));
    else
        relay_run(carry_items, &batch);
    progress_clear();
    json_decref(batch.paths);
    return !batch.failed;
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
    double start = now_ms();
    bool transformed = check_for(item->path, transform(job, &input, output));
    double elapsed = now_ms() - start;
    free(input.pixels);
    if (transformed && options->json)
        print_item_json(item,
                        json_pack("{s:i, s:i, s:f}", "width", output->width, "height", output->height, "ms", elapsed));
    else if (transformed && item->frame < 0)
        print_line("%s: %dx%d (%.1f ms)", item->path, output->width, output->height, elapsed);
    return transformed;
}
