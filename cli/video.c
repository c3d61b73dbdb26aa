// Loading the video module, telling kinds of source apart, and Ctrl-C.
#include "video.h"
#include "report.h"
#include "system.h"

#include <signal.h>
#include <stdatomic.h>
#include <string.h>

static const VideoModule *module;
static atomic_int interruption; // the signal, once there has been one

// FFmpeg's binary interface changes with each major version, so there is a module for each, and the newest that finds
// its libraries is taken.
static bool load_module(const char *source) {
    static const char *const names[] = {VIDEO_MODULES NULL};
    if (!names[0]) return FAIL("%s: this anylane was built without video", source);
    for (const char *const *name = names; *name && !module; name++) {
        ModuleFunction describe = module_find(*name, "anylane_video_module");
        if (describe) module = ((const VideoModule *(*)(void))describe)();
    }
    return module || FAIL("%s: video needs the shared libraries of FFmpeg " VIDEO_VERSIONS
                          ", which were not found; install your system's ffmpeg package",
                          source);
}

static VideoSource parse_source(const char *source) {
    static const char *const devices[] = {"v4l2", "dshow", "avfoundation", "x11grab", "gdigrab", "lavfi"};
    for (size_t index = 0; index < COUNT_OF(devices); index++) {
        size_t length = strlen(devices[index]);
        if (strncmp(source, devices[index], length) == 0 && source[length] == ':')
            return (VideoSource){devices[index], source + length + 1, .is_live = true};
    }
    if (strncmp(source, "/dev/video", strlen("/dev/video")) == 0) return (VideoSource){"v4l2", source, .is_live = true};
    size_t scheme = strspn(source, "abcdefghijklmnopqrstuvwxyz");
    return (VideoSource){NULL, source, .is_live = scheme && strncmp(source + scheme, "://", 3) == 0};
}

bool video_is_live(const char *source) {
    return parse_source(source).is_live;
}

bool video_is_source(const char *source) {
    return video_is_live(source) || path_has_extension(source, VIDEO_EXTENSIONS);
}

static bool check_video(const char *subject, int result) {
    if (result >= 0) return true;
    char cause[128];
    module->explain(result, cause, sizeof cause);
    return FAIL("%s: %s", subject, cause);
}

// The first signal ends the source, and a second the command.
static void note_interruption(int signal_number) {
    interruption = signal_number;
    signal(signal_number, SIG_DFL);
}

static int is_interrupted(void *unused) {
    (void)unused;
    return interruption;
}

static void handle_interruptions(void (*handler)(int)) {
    signal(SIGINT, handler);
    signal(SIGTERM, handler);
}

bool video_open(Video *video, const char *source, const char *destination) {
    VideoSource parsed = parse_source(source);
    parsed.is_interrupted = is_interrupted;
    *video = (Video){source, destination, parsed.is_live};
    if (destination && !path_has_extension(destination, WRITABLE_VIDEO_EXTENSIONS))
        return FAIL("%s: a video's name must end in one of " WRITABLE_VIDEO_EXTENSIONS, destination);
    if ((destination && !output_check(destination)) || !load_module(source)) return false;
    handle_interruptions(note_interruption);
    return check_video(source, module->open(&parsed, &video->recording, &video->frame_count));
}

bool video_read(Video *video, Picture *frame, double *seconds, Cue **cue) {
    *cue = NULL;
    if (interruption) return video->is_live;
    VideoFrame read;
    if (!check_video(video->source, module->read(video->recording, &read))) return false;
    video->break_off = read.break_off;
    if (!(*cue = read.cue)) return true;

    const anl_image *image = &read.image;
    if (!picture_allocate(video->source, image->width, image->height, ANL_PIXELS_RGB, ANL_UINT8, frame)) return false;
    for (int y = 0; y < image->height; y++)
        memcpy(picture_row(frame, y), (uint8_t *)image->pixels + (size_t)y * image->stride, frame->image.stride);
    *seconds = read.seconds;
    return true;
}

static bool start_file(Video *video, const anl_image *first) {
    if (!output_open(&video->output, video->destination)) return false;
    const char *extension = path_extension(video->destination);
    return check_video(video->destination, module->start_file(video->recording, video->output.stream, extension,
                                                              first->width, first->height));
}

bool video_write(Video *video, const Picture *frame, const Cue *cue) {
    if (!video->destination) return true;
    return (video->output.stream || start_file(video, &frame->image)) &&
           check_video(video->destination, module->write(video->recording, &frame->image, cue));
}

void video_release(Cue *cue) {
    module->release(cue);
}

bool video_close(Video *video, bool complete) {
    bool is_writing = video->output.stream != NULL;
    if (complete && is_writing) complete = check_video(video->destination, module->finish_file(video->recording));
    if (video->recording) module->close(video->recording);
    if (is_writing) complete = output_close(&video->output, complete);

    // An interruption is how a live source ends. In a file it takes its usual course, now that the draft is gone.
    handle_interruptions(SIG_DFL);
    int signal_number = atomic_exchange(&interruption, 0);
    if (signal_number && !video->is_live) raise(signal_number);
    if (complete && !signal_number && video->break_off) {
        check_video(video->source, video->break_off);
        return FAIL("%s: it broke off, and what came before is kept", video->source);
    }
    return complete;
}
