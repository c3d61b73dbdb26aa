// Frames cross the pipes as binary PPM pictures, which carry their own size.
#include "video.h"
#include "report.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <spawn.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

static bool is_live(const char *source) {
    return strstr(source, "://") || strncmp(source, "/dev/video", strlen("/dev/video")) == 0;
}

bool video_is_source(const char *source) {
    return is_live(source) || path_has_extension(source, VIDEO_EXTENSIONS);
}

// Starts a program with a pipe in place of its stdin or stdout. No shell sees the arguments.
static bool child_start(Child *child, int replaced, const char *const *arguments) {
    enum { PIPE_BYTES = 1 << 20 };
    int ends[2];
    if (pipe2(ends, O_CLOEXEC) != 0) return FAIL("cannot make a pipe: %s", strerror(errno));
    fcntl(ends[0], F_SETPIPE_SZ, PIPE_BYTES);

    posix_spawn_file_actions_t actions;
    posix_spawnattr_t attributes;
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_adddup2(&actions, ends[replaced], replaced);
    posix_spawnattr_init(&attributes);
    // The encoder is kept from Ctrl-C, so that it can finish its file.
    if (replaced == STDIN_FILENO) posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSID);
    int error = posix_spawnp(&child->process, arguments[0], &actions, &attributes, (char *const *)arguments, environ);
    posix_spawnattr_destroy(&attributes);
    posix_spawn_file_actions_destroy(&actions);

    close(ends[replaced]);
    child->pipe = error ? NULL : fdopen(ends[!replaced], replaced == STDIN_FILENO ? "wb" : "rb");
    if (child->pipe) return true;
    close(ends[!replaced]);
    return FAIL("video needs the %s program, which could not be started: %s", arguments[0],
                strerror(error ? error : errno));
}

static bool child_finish(Child *child) {
    if (!child->pipe) return false;
    bool closed = fclose(child->pipe) == 0;
    int status;
    return waitpid(child->process, &status, 0) == child->process && status == 0 && closed;
}

static bool take_rate(Video *video, const char *fraction) {
    char *end;
    double frames = strtod(fraction, &end), seconds = *end == '/' ? strtod(end + 1, NULL) : 0;
    if (!(frames > 0 && seconds > 0)) return false;
    snprintf(video->rate, sizeof video->rate, "%.0f/%.0f", frames, seconds);
    video->frames_per_second = frames / seconds;
    return true;
}

static bool probe(Video *video) {
    Child prober;
    if (!child_start(&prober, STDOUT_FILENO,
                     (const char *[]){"ffprobe", "-v", "fatal", "-of", "json", "-select_streams", "v:0",
                                      "-show_entries", "stream=avg_frame_rate,r_frame_rate,nb_frames,duration", "-i",
                                      video->address, NULL}))
        return false;
    json_t *report = json_loadf(prober.pipe, 0, NULL), *stream = json_array_get(json_object_get(report, "streams"), 0);
    bool found = child_finish(&prober) && (take_rate(video, text_at(stream, "avg_frame_rate")) ||
                                           take_rate(video, text_at(stream, "r_frame_rate")));
    // Only a file with an index of its frames states its duration; for others that is an estimate.
    double frames = strtod(text_at(stream, "duration"), NULL) * video->frames_per_second;
    if (*text_at(stream, "nb_frames") && frames > 0 && frames < 1e12) video->frame_count = (size_t)(frames + 0.5);
    json_decref(report);
    return found || FAIL("%s: no video could be read from it", video->source);
}

// Ctrl-C is how a live source is ended: it stops the decoder, and what was recorded is kept.
static void note_interruption(int signal_number) {
    signal(signal_number, SIG_DFL);
}

bool video_open(Video *video, const char *source, const char *destination) {
    if (!is_live(source) && access(source, R_OK) != 0) return FAIL("%s: %s", source, strerror(errno));
    if (destination && !path_has_extension(destination, VIDEO_EXTENSIONS))
        return FAIL("%s: a video's name must end in one of " VIDEO_EXTENSIONS, destination);
    *video = (Video){source, destination, format_text("%s%s", is_live(source) ? "" : "file:", source)};
    bool opened = probe(video);
    char *filter = format_text("fps=%s:start_time=0", video->rate);
    opened = opened && child_start(&video->decoder, STDOUT_FILENO,
                                   (const char *[]){"ffmpeg", "-nostdin", "-v", "error", "-i", video->address, "-map",
                                                    "0:v:0", "-vf", filter, "-pix_fmt", "rgb24", "-c:v", "ppm", "-f",
                                                    "image2pipe", "pipe:1", NULL});
    free(filter);
    if (!opened) free(video->address);
    if (opened && is_live(source)) signal(SIGINT, note_interruption);
    return opened;
}

bool video_read(Video *video, Picture *frame) {
    char lines[3][32], *end; // "P6", the size, and "255"
    for (int line = 0; line < 3; line++)
        if (!fgets(lines[line], sizeof lines[line], video->decoder.pipe)) return false;
    long width = strtol(lines[1], &end, 10), height = strtol(end, NULL, 10);
    if (!picture_allocate(video->source, width, height, ANL_PIXELS_RGB, ANL_UINT8, frame)) return false;
    bool whole = fread(frame->image.pixels, frame->image.stride, (size_t)height, video->decoder.pipe) == (size_t)height;
    video->frames_read += whole;
    return whole;
}

static bool start_encoder(Video *video) {
    if (!output_open(&video->output, video->destination)) return false;
    char *target = format_text("file:%s", video->output.draft ? video->output.draft : video->destination);
    const char *arguments[40] = {"ffmpeg",   "-y",         "-v",        "error", "-f",
                                 "ppm_pipe", "-framerate", video->rate, "-i",    "pipe:0"};
    const char *sound[] = {"-i", video->address, "-map", "0:v", "-map", "1:a?"}, *copy[] = {"-c:a", "copy"};
    // What every player accepts: even sizes and 4:2:0, with the colours labelled.
    const char *pictures[] = {"-vf", "pad=ceil(iw/2)*2:ceil(ih/2)*2,scale=out_color_matrix=bt709,format=yuv420p",
                              "-colorspace", "bt709", target};
    void *next = (void *)(arguments + 10);
    if (!is_live(video->source) && !path_has_extension(target, ".gif"))
        next = mempcpy(next, (void *)sound, sizeof sound);
    if (strcasecmp(path_extension(video->source), path_extension(target)) == 0)
        next = mempcpy(next, (void *)copy, sizeof copy);
    memcpy(next, (void *)pictures, sizeof pictures);
    bool started = child_start(&video->encoder, STDIN_FILENO, arguments);
    free(target);
    if (!started) output_close(&video->output, false);
    return started;
}

bool video_write(Video *video, const Picture *frame) {
    if (!video->encoder.pipe && !start_encoder(video)) return false;
    // An encoder that has failed is reported when it is closed, so it must not take the command down with it.
    sighandler_t usual = signal(SIGPIPE, SIG_IGN);
    fprintf(video->encoder.pipe, "P6\n%d %d\n255\n", frame->image.width, frame->image.height);
    fwrite(frame->image.pixels, frame->image.stride, (size_t)frame->image.height, video->encoder.pipe);
    bool written = fflush(video->encoder.pipe) == 0 && !ferror(video->encoder.pipe);
    signal(SIGPIPE, usual);
    return written || FAIL("%s: ffmpeg could not write it", video->destination);
}

bool video_close(Video *video, bool complete) {
    if (!complete) kill(video->decoder.process, SIGKILL);
    enum { SLACK_FRAMES = 3 };
    bool finished = child_finish(&video->decoder) && video->frames_read + SLACK_FRAMES >= video->frame_count;
    if (complete && !(video->frames_read && (finished || is_live(video->source))))
        complete = FAIL("%s: the video is damaged or cut short after %zu frames", video->source, video->frames_read);
    signal(SIGINT, SIG_DFL);
    free(video->address);
    if (!video->encoder.pipe) return complete;
    bool encoded = child_finish(&video->encoder);
    return output_close(&video->output,
                        complete && (encoded || FAIL("%s: ffmpeg could not write it", video->destination)));
}
