// A few workers each carry one picture from its file to its result, and take turns at the job in between.
#include "batch.h"
#include "report.h"
#include "video.h"

#include <dirent.h>
#include <errno.h>
#include <inttypes.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>

enum { WORKER_COUNT = 4 };

typedef struct Batch {
    const Options *options;
    const char *output;
    ItemWork *work;
    void *job;
    json_t *paths;
    double start_ms;

    atomic_size_t taken;
    atomic_bool failed;
    pthread_mutex_t lock;
    pthread_cond_t turn_passed;
    size_t turn;
} Batch;

static void add_path(Batch *batch, const char *path) {
    file_protect(path);
    json_array_append_new(batch->paths, json_string_nocheck(path));
}

static int is_picture_entry(const struct dirent *entry) {
    return entry->d_name[0] != '.' && entry->d_type != DT_DIR && path_has_extension(entry->d_name, PICTURE_EXTENSIONS);
}

static bool add_folder(Batch *batch, const char *folder) {
    struct dirent **entries;
    int count = scandir(folder, &entries, is_picture_entry, alphasort);
    if (count < 0) return FAIL("%s: %s", folder, strerror(errno));
    for (int index = 0; index < count; index++) {
        char *path = format_text("%s%s%s", folder, *path_name(folder) ? "/" : "", entries[index]->d_name);
        add_path(batch, path);
        free(path);
        free(entries[index]);
    }
    free(entries);
    return count > 0 || FAIL("%s: the folder holds no pictures (" PICTURE_EXTENSIONS ")", folder);
}

static bool output_is_one_file(const Batch *batch) {
    const TextList *sources = &batch->options->sources;
    if (path_is_folder(batch->output)) return false;
    if (sources->count == 1 && !path_is_folder(sources->items[0])) return *path_extension(batch->output);
    return path_has_extension(batch->output, PICTURE_EXTENSIONS " " VIDEO_EXTENSIONS);
}

static char *output_path(const Batch *batch, const char *source) {
    if (!batch->output) return NULL;
    if (output_is_one_file(batch)) return format_text("%s", batch->output);
    const char *usual = video_is_source(source) ? ".mp4" : ".png";
    bool has_extension = path_has_extension(source, PICTURE_EXTENSIONS " " VIDEO_EXTENSIONS);
    return format_text("%s%s%s%s", batch->output, *path_name(batch->output) ? "/" : "", path_name(source),
                       has_extension ? "" : usual);
}

static bool work_on_video(Batch *batch, Item *item, const char *output) {
    Video video;
    if (!video_open(&video, item->path, output)) return false;
    double start = now_ms();
    bool succeeded = true;
    for (item->frame = 0; succeeded && video_read(&video, &item->picture); item->frame++) {
        item->seconds = (double)item->frame / video.frames_per_second;
        succeeded = batch->work(batch->options, batch->job, item) && (!output || video_write(&video, &item->picture));
        picture_free(&item->picture);
        progress_show((size_t)item->frame + 1, video.frame_count, start);
    }
    return video_close(&video, succeeded);
}

static void wait_for_turn(Batch *batch, size_t index) {
    pthread_mutex_lock(&batch->lock);
    while (batch->turn != index) pthread_cond_wait(&batch->turn_passed, &batch->lock);
    pthread_mutex_unlock(&batch->lock);
}

static void pass_turn(Batch *batch) {
    pthread_mutex_lock(&batch->lock);
    progress_show(++batch->turn, json_array_size(batch->paths), batch->start_ms);
    pthread_cond_broadcast(&batch->turn_passed);
    pthread_mutex_unlock(&batch->lock);
}

static bool carry_item(Batch *batch, size_t index) {
    Item item = {json_string_value(json_array_get(batch->paths, index)), .frame = -1};
    char *output = output_path(batch, item.path);
    bool is_video = video_is_source(item.path), succeeded = is_video || picture_read(item.path, &item.picture);
    wait_for_turn(batch, index);
    if (succeeded)
        succeeded = is_video ? work_on_video(batch, &item, output) : batch->work(batch->options, batch->job, &item);
    pass_turn(batch);
    if (succeeded && output && !is_video) succeeded = picture_write(output, &item.picture);
    picture_free(&item.picture);
    free(output);
    return succeeded;
}

static void *carry_items(void *argument) {
    Batch *batch = argument;
    for (size_t index; (index = batch->taken++) < json_array_size(batch->paths);)
        if (!carry_item(batch, index)) batch->failed = true;
    return NULL;
}

static void carry_items_together(Batch *batch) {
    pthread_t helpers[WORKER_COUNT - 1];
    size_t started = 0;
    while (started < COUNT_OF(helpers) && pthread_create(&helpers[started], NULL, carry_items, batch) == 0) started++;
    carry_items(batch);
    while (started) pthread_join(helpers[--started], NULL);
    progress_clear();
}

bool batch_run(const Options *options, const char *output, ItemWork *work, void *job) {
    Batch batch = {options,
                   output,
                   work,
                   job,
                   json_array(),
                   now_ms(),
                   .lock = PTHREAD_MUTEX_INITIALIZER,
                   .turn_passed = PTHREAD_COND_INITIALIZER};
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
        carry_items_together(&batch);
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
