// Video files, cameras and streams, through a module that is loaded when the first of them is opened.
#pragma once

#include "libav/module.h"
#include "picture/picture.h"

#define VIDEO_EXTENSIONS WRITABLE_VIDEO_EXTENSIONS " .mpg .mpeg .mts .m2ts .wmv .ogv .3gp"

typedef struct Video {
    const char *source, *destination;
    bool is_live;
    int break_off;      // the failure that ended a live source
    size_t frame_count; // an estimate, or 0
    Recording *recording;
    Output output;
} Video;

bool video_is_source(const char *source);
// A camera or a stream.
bool video_is_live(const char *source);

// `destination` may be NULL. The video must be closed whatever happens. One thread may read while another writes.
bool video_open(Video *video, const char *source, const char *destination);
// The cue is for video_write and then video_release. At the end it is NULL.
bool video_read(Video *video, Picture *frame, double *seconds, Cue **cue);
// Does nothing without a destination.
bool video_write(Video *video, const Picture *frame, const Cue *cue);
void video_release(Cue *cue);
// Keeps the destination only if the work was `complete`, which it is as far as a live source went.
bool video_close(Video *video, bool complete);
