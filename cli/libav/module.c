// The module's one export, and the lives of its objects.
#include "recording.h"

#include <libavdevice/avdevice.h>

static int recording_open(const VideoSource *source, Recording **recording, size_t *frame_count) {
    av_log_set_level(AV_LOG_QUIET);
    avdevice_register_all();
    CHECK_MEMORY(*recording = av_mallocz(sizeof **recording));
    Reader *reader = &(*recording)->reader;
    CHECK(reader_open(reader, source));
    double estimate = (double)reader->input->duration / AV_TIME_BASE * av_q2d(reader->frame_rate);
    if (reader->stream->nb_frames > 0) estimate = (double)reader->stream->nb_frames;
    *frame_count = estimate > 0 && estimate < INT32_MAX ? (size_t)llrint(estimate) : 0;
    return 0;
}

static void recording_close(Recording *recording) {
    if (!recording) return;
    writer_close(&recording->writer);
    reader_close(&recording->reader);
    av_free(recording);
}

static void cue_release(Cue *cue) {
    if (cue) cue_clear(cue);
    av_free(cue);
}

static void explain(int failure, char *text, size_t size) {
    const char *own = failure == FAILURE_CUT_SHORT || failure == AVERROR_EOF ? "the video is cut short"
                      : failure == AVERROR_STREAM_NOT_FOUND                  ? "it holds no video"
                      : failure == AVERROR_INVALIDDATA                       ? "it is damaged, or is not a video"
                      : failure == AVERROR_DEMUXER_NOT_FOUND || failure == AVERROR_DECODER_NOT_FOUND
                          ? "this FFmpeg was built without the means to read it"
                      : failure == AVERROR_ENCODER_NOT_FOUND ? "this FFmpeg has no encoder for it; try .mp4"
                                                             : NULL;
    snprintf(text, size, "%s", own ? own : av_err2str(failure));
}

const VideoModule *anylane_video_module(void) {
    static const VideoModule module = {recording_open,        recording_read, recording_start_file, recording_write,
                                       recording_finish_file, cue_release,    recording_close,      explain};
    return &module;
}
