// The inside of the video module, which compiles against FFmpeg 5.1 and later.
#pragma once

#include "module.h"

#include <libavcodec/avcodec.h>
#include <libavfilter/buffersink.h>
#include <libavfilter/buffersrc.h>
#include <libavformat/avformat.h>

// Passes on a failure of libav's.
#define CHECK(call)                      \
    do {                                 \
        int checked = (call);            \
        if (checked < 0) return checked; \
    } while (0)
#define CHECK_MEMORY(pointer) CHECK((pointer) ? 0 : AVERROR(ENOMEM))

#define FAILURE_CUT_SHORT FFERRTAG('C', 'U', 'T', ' ')

// A chain of libavfilter's filters. A zeroed Filter is an empty one.
typedef struct Filter {
    AVFilterGraph *graph;
    AVFilterContext *entrance, *exit;
    AVFrame *result;
} Filter;

// For frames like `first`, which holds pictures or sound.
int filter_open(Filter *filter, const AVFrame *first, AVRational time_base, const char *chain);
// Replaces `result` by the next frame. Gives 0 when there is none yet or any more, and else 1.
int filter_take(Filter *filter);
void filter_close(Filter *filter);

// What the same result means from a codec or a filter.
static inline int count_taken(int result) {
    return result == AVERROR(EAGAIN) || result == AVERROR_EOF ? 0 : result < 0 ? result : 1;
}

int decoder_open(const AVStream *stream, AVCodecContext **decoder);

struct Cue {
    int64_t time, duration; // in the picture stream's ticks, from the start of the source
    AVPacket **sound;
    int sound_count;
};

typedef struct Reader {
    AVFormatContext *input;
    bool is_live;
    // Those known at the start. The input's own list moves when one appears late, perhaps while the writer reads it.
    const AVStream **streams;
    int stream_count;
    const AVStream *stream;
    AVRational frame_rate;
    int quarter_turns; // clockwise, to make the pictures upright
    bool is_mirrored;  // from top to bottom, before they are turned
    AVCodecContext *decoder;
    AVPacket *packet;
    AVFrame *decoded;
    Filter to_rgb;
    Cue pending; // the time of the last frame, and the sound since
    int64_t frames_read;
    double seconds_read;
    int break_off;
} Reader;

// One stream of the file that is written. Sound that its container can hold is copied, and then has no codecs.
typedef struct Track {
    AVStream *stream;
    AVRational source_time_base;
    int64_t origin;    // the start of the source, in those ticks
    int64_t last_time; // of what went to the file, or for pictures to the encoder
    int64_t sound_end; // of what was decoded
    AVCodecContext *decoder, *encoder;
    Filter filter;
} Track;

typedef struct Writer {
    AVFormatContext *output;
    Track *tracks; // one for each of the source's streams, of which the unused stay zeroed
    int track_count;
    Track *pictures;
    AVPacket *packet;
    AVFrame *frame;
} Writer;

struct Recording {
    Reader reader;
    Writer writer;
};

int reader_open(Reader *reader, const VideoSource *source);
int recording_read(Recording *recording, VideoFrame *frame);
void reader_close(Reader *reader);
void cue_clear(Cue *cue);
// Where the source starts, in the stream's ticks.
int64_t stream_origin(const AVFormatContext *input, const AVStream *stream);

int recording_start_file(Recording *recording, FILE *file, const char *extension, int width, int height);
int recording_write(Recording *recording, const anl_image *rgb, const Cue *cue);
int recording_finish_file(Recording *recording);
void writer_close(Writer *writer);
