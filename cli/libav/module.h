// What the video module offers the command. The module links to FFmpeg's libraries, so that the command need not.
#pragma once

#include <anylane/vision.h>
#include <stdio.h>

// Reads one source, and perhaps writes one file with its timing and sound.
// One thread may be reading while another writes.
typedef struct Recording Recording;
// A frame's place in the source: its exact time, and the sound that came before it.
typedef struct Cue Cue;

typedef struct VideoSource {
    const char *device;  // FFmpeg's name for a kind of camera, or NULL for a file or a stream
    const char *address; // a path, a URL, or what the device takes
    bool is_live;
    int (*is_interrupted)(void *); // ends the source, even in the middle of a wait
} VideoSource;

typedef struct VideoFrame {
    anl_image image; // 8-bit RGB, upright; it lasts until the next read. Its pixels are NULL at the end.
    double seconds;
    int break_off; // at the end of a live source, the failure that ended it, or 0
    Cue *cue;      // for the caller to release
} VideoFrame;

// Negative results are failures, which `explain` puts into words.
typedef struct VideoModule {
    // The recording must be closed whatever happens. `frame_count` is an estimate, or 0.
    int (*open)(const VideoSource *source, Recording **recording, size_t *frame_count);
    int (*read)(Recording *recording, VideoFrame *frame);
    // `extension` chooses the container and the codecs. The file stays the caller's.
    int (*start_file)(Recording *recording, FILE *file, const char *extension, int width, int height);
    int (*write)(Recording *recording, const anl_image *rgb, const Cue *cue);
    int (*finish_file)(Recording *recording);
    void (*release)(Cue *cue);
    void (*close)(Recording *recording);
    void (*explain)(int failure, char *text, size_t size);
} VideoModule;

__attribute__((visibility("default"))) const VideoModule *anylane_video_module(void);

#define WRITABLE_VIDEO_EXTENSIONS ".mp4 .m4v .mov .mkv .ts .flv .webm .avi .gif"
