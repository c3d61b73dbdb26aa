// A few workers each carry one picture from its file to its result, and take turns at the job in between.
#include "batch.h"
#include "report.h"

#include <dirent.h>
#include <errno.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>

enum { WORKER_COUNT = 4 };

typedef struct Batch {
    const Options *options;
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

static bool work_in_turn(Batch *batch, size_t index, Item *item) {
    pthread_mutex_lock(&batch->lock);
    while (batch->turn != index) pthread_cond_wait(&batch->turn_passed, &batch->lock);
    pthread_mutex_unlock(&batch->lock);

    bool succeeded = item && batch->work(batch->options, batch->job, item);
    progress_show(index + 1, json_array_size(batch->paths), batch->start_ms);

    pthread_mutex_lock(&batch->lock);
    batch->turn++;
    pthread_cond_broadcast(&batch->turn_passed);
    pthread_mutex_unlock(&batch->lock);
    return succeeded;
}

static void *carry_items(void *argument) {
    Batch *batch = argument;
    for (size_t index; (index = batch->taken++) < json_array_size(batch->paths);) {
        Item item = {json_string_value(json_array_get(batch->paths, index))};
        if (!work_in_turn(batch, index, picture_read(item.path, &item.picture) ? &item : NULL)) batch->failed = true;
        picture_free(&item.picture);
    }
    return NULL;
}

bool batch_run(const Options *options, ItemWork *work, void *job) {
    Batch batch = {options,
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

    pthread_t helpers[WORKER_COUNT - 1];
    size_t started = 0;
    while (started < COUNT_OF(helpers) && pthread_create(&helpers[started], NULL, carry_items, &batch) == 0) started++;
    carry_items(&batch);
    while (started) pthread_join(helpers[--started], NULL);
    progress_clear();
    json_decref(batch.paths);
    return !batch.failed;
}
