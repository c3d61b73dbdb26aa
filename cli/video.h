// Video files, cameras and streams, through the ffmpeg and ffprobe programs, which decode and encode beside the job.
#pragma once

#include "picture/picture.h"

#include <sys/types.h>

#define VIDEO_EXTENSIONS ".mp4 .m4v .mov .mkv .webm .avi .mpg .mpeg .ts .wmv .flv .ogv .gif"

typedef struct Child {
    pid_t process;
    FILE *pipe;
} Child;

typedef struct Video {
    const char *source, *destination;
    char *address; // the source, as ffmpeg is to be told it
    char rate[32]; // as a fraction
    double frames_per_second;
    size_t frame_count; // 0 if it is not known
    size_t frames_read;
    Child decoder, encoder;
    Output output;
} Video;

bool video_is_source(const char *source);

// `destination` may be NULL. Frames come at the source's average rate, so a result stays in step with its sound.
bool video_open(Video *video, const char *source, const char *destination);
// False at the end.
bool video_read(Video *video, Picture *frame);
bool video_write(Video *video, const Picture *frame);
// Keeps the destination only if the work was `complete` and both programs succeeded.
bool video_close(Video *video, bool complete);
