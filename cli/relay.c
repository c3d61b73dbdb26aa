// The workers, their turns, and the way of one item.
#include "relay.h"
#include "base/system.h"
#include "report.h"
#include "video.h"

#include <pthread.h>
#include <stdatomic.h>

enum { WORKER_LIMIT = 16 };

// Every turn from 0 on must be waited for and then passed, once.
typedef struct Turns {
    size_t current;
    pthread_cond_t passed;
} Turns;

typedef struct Relay {
    const Options *options;
    const Work *work;
    const Source *sources;
    Video *video; // or NULL for pictures
    size_t count; // for a video an estimate, or 0
    double start_ms;
    atomic_size_t taken;
    atomic_bool failed;
    pthread_mutex_t lock;
    Turns reading, jobs[JOB_LIMIT], reporting, writing;
} Relay;

static void turns_wait(Relay *relay, Turns *turns, size_t turn) {
    pthread_mutex_lock(&relay->lock);
    while (turns->current != turn) pthread_cond_wait(&turns->passed, &relay->lock);
    pthread_mutex_unlock(&relay->lock);
}

static void turns_pass(Relay *relay, Turns *turns) {
    pthread_mutex_lock(&relay->lock);
    turns->current++;
    pthread_cond_broadcast(&turns->passed);
    pthread_mutex_unlock(&relay->lock);
}

// An item that was not read only passes its turns. A job is held until the report, since it owns the results.
static bool work_in_turn(Relay *relay, size_t index, Item *item, bool is_read) {
    const Work *work = relay->work;
    size_t job = index % work->job_count;
    turns_wait(relay, &relay->jobs[job], index / work->job_count);
    bool succeeded = is_read && (!work->run || work->run(relay->options, work->jobs[job], item));
    turns_wait(relay, &relay->reporting, index);
    succeeded = succeeded && work->report(relay->options, work->jobs[job], item);
    if (is_read) progress_show(index + 1, relay->count, relay->start_ms);
    turns_pass(relay, &relay->reporting);
    turns_pass(relay, &relay->jobs[job]);
    return succeeded;
}

// These are false when there are no more.
static bool carry_picture(Relay *relay, size_t index) {
    if (index >= relay->count) return false;
    const Source *source = &relay->sources[index];
    Item item = {source->path, .frame = -1};
    bool is_read = (!source->output || picture_check_output(source->output)) && picture_read(item.path, &item.picture);
    if (!work_in_turn(relay, index, &item, is_read) ||
        (source->output && !picture_write(source->output, &item.picture)))
        relay->failed = true;
    picture_free(&item.picture);
    return true;
}

static bool carry_frame(Relay *relay, size_t index) {
    Item item = {relay->sources->path, .frame = (int64_t)index};
    Cue *cue = NULL;
    turns_wait(relay, &relay->reading, index);
    bool is_read = !relay->failed && video_read(relay->video, &item.picture, &item.seconds, &cue);
    if (!is_read) relay->failed = true;
    turns_pass(relay, &relay->reading);

    if (!work_in_turn(relay, index, &item, is_read && cue) && cue) relay->failed = true;

    turns_wait(relay, &relay->writing, index);
    if (cue && !relay->failed && !video_write(relay->video, &item.picture, cue)) relay->failed = true;
    turns_pass(relay, &relay->writing);
    video_release(cue);
    picture_free(&item.picture);
    return cue != NULL;
}

static void *carry_items(void *argument) {
    Relay *relay = argument;
    while ((relay->video ? carry_frame : carry_picture)(relay, relay->taken++)) continue;
    return NULL;
}

// Beside those at the jobs, one worker reads and one writes. Pictures can also be decoded and encoded side by side.
// Jobs that have a core each leave none to overlap with, and handing over would only move them from core to core.
static bool relay_run(Relay relay) {
    size_t wanted = relay.work->job_count + 2, cores = (size_t)usable_core_count(), started = 0;
    if (!relay.video && cores > wanted) wanted = cores < WORKER_LIMIT ? cores : WORKER_LIMIT;
    if (relay.work->job_count > 1 && relay.work->job_count >= cores) wanted = relay.work->job_count;
    relay.lock = (pthread_mutex_t)PTHREAD_MUTEX_INITIALIZER;
    relay.reading = relay.reporting = relay.writing = (Turns){0, PTHREAD_COND_INITIALIZER};
    for (size_t job = 0; job < JOB_LIMIT; job++) relay.jobs[job] = relay.reading;
    relay.start_ms = clock_milliseconds();

    pthread_t others[WORKER_LIMIT];
    while (started + 1 < wanted && pthread_create(&others[started], NULL, carry_items, &relay) == 0) started++;
    carry_items(&relay);
    while (started) pthread_join(others[--started], NULL);
    progress_clear();
    return !relay.failed;
}

bool relay_pictures(const Options *options, const Work *work, const Source *sources, size_t count) {
    return relay_run((Relay){options, work, sources, .count = count});
}

bool relay_video(const Options *options, const Work *work, const Source *source) {
    Video video;
    bool succeeded = video_open(&video, source->path, source->output) &&
                     relay_run((Relay){options, work, source, &video, video.frame_count});
    return video_close(&video, succeeded);
}
