// From a file, a camera or a stream to upright RGB frames, each with its time and the sound before it.
#include "recording.h"

#include <libavutil/avstring.h>
#include <libavutil/display.h>

#define SILENCE_LIMIT_MICROSECONDS 10000000

static int open_input(Reader *reader, const VideoSource *source) {
    const AVInputFormat *device = source->device ? av_find_input_format(source->device) : NULL;
    if (source->device && !device) return AVERROR_DEMUXER_NOT_FOUND;
    CHECK_MEMORY(reader->input = avformat_alloc_context());
    reader->input->interrupt_callback.callback = source->is_interrupted;

    // The prefix keeps a colon in a path from naming a protocol.
    char *address = av_asprintf("%s%s", source->is_live ? "" : "file:", source->address);
    AVDictionary *settings = NULL;
    // RTSP has its own name for the limit, which elsewhere has other meanings.
    const char *limit = av_strstart(source->address, "rtsp", NULL) ? "timeout" : "rw_timeout";
    int result = address ? av_dict_set_int(&settings, limit, SILENCE_LIMIT_MICROSECONDS, 0) : AVERROR(ENOMEM);
    if (result >= 0) result = avformat_open_input(&reader->input, address, device, &settings);
    av_dict_free(&settings);
    av_free(address);
    CHECK(result);
    return avformat_find_stream_info(reader->input, NULL);
}

// Phones store pictures as the sensor saw them, with a note on how to turn them.
static void read_orientation(Reader *reader) {
    const AVStream *stream = reader->stream;
#if LIBAVFORMAT_VERSION_MAJOR > 60
    const AVPacketSideData *note = av_packet_side_data_get(
        stream->codecpar->coded_side_data, stream->codecpar->nb_coded_side_data, AV_PKT_DATA_DISPLAYMATRIX);
    const int32_t *matrix = note ? (const int32_t *)note->data : NULL;
#else
    const int32_t *matrix = (const int32_t *)av_stream_get_side_data(stream, AV_PKT_DATA_DISPLAYMATRIX, NULL);
#endif
    double degrees = matrix ? av_display_rotation_get(matrix) : 0;
    reader->quarter_turns = isfinite(degrees) ? (int)lrint(-degrees / 90) & 3 : 0;
    reader->is_mirrored = matrix && (int64_t)matrix[0] * matrix[4] < (int64_t)matrix[1] * matrix[3];
}

int decoder_open(const AVStream *stream, AVCodecContext **decoder) {
    const AVCodec *codec = avcodec_find_decoder(stream->codecpar->codec_id);
    if (!codec) return AVERROR_DECODER_NOT_FOUND;
    CHECK_MEMORY(*decoder = avcodec_alloc_context3(codec));
    CHECK(avcodec_parameters_to_context(*decoder, stream->codecpar));
    (*decoder)->pkt_timebase = stream->time_base;
    (*decoder)->thread_count = 0; // as many as there are cores
    return avcodec_open2(*decoder, codec, NULL);
}

int reader_open(Reader *reader, const VideoSource *source) {
    reader->is_live = source->is_live;
    CHECK(open_input(reader, source));
    int index = av_find_best_stream(reader->input, AVMEDIA_TYPE_VIDEO, -1, -1, NULL, 0);
    CHECK(index);
    reader->stream_count = (int)reader->input->nb_streams;
    size_t list_bytes = reader->input->nb_streams * sizeof(AVStream *);
    CHECK_MEMORY(reader->streams = (const AVStream **)av_memdup((void *)reader->input->streams, list_bytes));
    reader->stream = reader->streams[index];
    reader->frame_rate = av_guess_frame_rate(reader->input, reader->input->streams[index], NULL);
    if (reader->frame_rate.num <= 0 || reader->frame_rate.den <= 0) reader->frame_rate = (AVRational){25, 1};
    reader->pending.duration = FFMAX(av_rescale_q(1, av_inv_q(reader->frame_rate), reader->stream->time_base), 1);
    read_orientation(reader);
    CHECK_MEMORY(reader->packet = av_packet_alloc());
    CHECK_MEMORY(reader->decoded = av_frame_alloc());
    return decoder_open(reader->stream, &reader->decoder);
}

void cue_clear(Cue *cue) {
    while (cue->sound_count) av_packet_free(&cue->sound[--cue->sound_count]);
    av_freep((void *)&cue->sound);
}

void reader_close(Reader *reader) {
    cue_clear(&reader->pending);
    filter_close(&reader->to_rgb);
    av_frame_free(&reader->decoded);
    av_packet_free(&reader->packet);
    avcodec_free_context(&reader->decoder);
    av_free((void *)reader->streams);
    avformat_close_input(&reader->input);
}

int64_t stream_origin(const AVFormatContext *input, const AVStream *stream) {
    return input->start_time == AV_NOPTS_VALUE ? 0 : av_rescale_q(input->start_time, AV_TIME_BASE_Q, stream->time_base);
}

// Only a length that the file states is trusted, and then not to the last few frames.
static bool ended_early(const Reader *reader) {
    if (reader->is_live || reader->input->duration_estimation_method != AVFMT_DURATION_FROM_STREAM) return false;
    double stated = (double)reader->input->duration / AV_TIME_BASE;
    return reader->seconds_read < stated - fmax(3 / av_q2d(reader->frame_rate), stated / 50);
}

static int keep_sound(Cue *cue, const AVPacket *packet) {
    AVPacket *kept = av_packet_clone(packet);
    int result = kept ? av_dynarray_add_nofree((void *)&cue->sound, &cue->sound_count, kept) : AVERROR(ENOMEM);
    if (result < 0) av_packet_free(&kept);
    return result;
}

static int read_packet(Reader *reader) {
    AVPacket *packet = reader->packet;
    av_packet_unref(packet);
    int result = av_read_frame(reader->input, packet);
    if (result == AVERROR(EAGAIN)) return 0;
    // However a live source ends, what came before is good. Demuxers pass off some failures as the end.
    if (result < 0 && reader->is_live)
        reader->break_off = result != AVERROR_EOF ? result : reader->input->pb ? reader->input->pb->error : 0;
    if (result == AVERROR_EOF || (result < 0 && reader->is_live))
        return ended_early(reader) ? FAILURE_CUT_SHORT : avcodec_send_packet(reader->decoder, NULL);
    CHECK(result);

    const AVStream *stream = reader->input->streams[packet->stream_index];
    double end = (double)FFMAX(packet->pts, packet->dts) + (double)packet->duration;
    reader->seconds_read = fmax(reader->seconds_read, end * av_q2d(stream->time_base));
    if (stream->codecpar->codec_type == AVMEDIA_TYPE_AUDIO) return keep_sound(&reader->pending, packet);
    return stream == reader->stream ? avcodec_send_packet(reader->decoder, packet) : 0;
}

// Gives 1 with a frame, and 0 at the end.
static int decode_frame(Reader *reader) {
    for (;;) {
        int result = avcodec_receive_frame(reader->decoder, reader->decoded);
        if (result == 0 || result == AVERROR_EOF) return result == 0;
        if (result == AVERROR(EAGAIN)) result = read_packet(reader);
        // A recording of a broadcast starts in mid-picture, so what the decoder refuses is skipped, as players do.
        bool may_skip = result == AVERROR_INVALIDDATA && reader->packet->size;
        if (result < 0 && !may_skip) return result;
    }
}

// Should the source change its size, its frames are brought to that of the first.
static int convert_frame(Reader *reader) {
    static const char *const turns[] = {"", ",transpose=clock", ",vflip,hflip", ",transpose=cclock"};
    const AVFrame *frame = reader->decoded;
    if (!reader->to_rgb.graph) {
        char chain[96];
        snprintf(chain, sizeof chain, "scale=%d:%d,format=rgb24%s%s", frame->width, frame->height,
                 reader->is_mirrored ? ",vflip" : "", turns[reader->quarter_turns]);
        CHECK(filter_open(&reader->to_rgb, frame, reader->stream->time_base, chain));
    }
    CHECK(av_buffersrc_add_frame(reader->to_rgb.entrance, reader->decoded));
    int taken = filter_take(&reader->to_rgb);
    return taken ? taken : AVERROR_BUG;
}

// A frame without a time, or with one that goes back, follows the last at the usual interval.
static int64_t frame_time(const Reader *reader) {
    int64_t stamp = reader->decoded->best_effort_timestamp;
    int64_t time = av_sat_sub64(stamp, stream_origin(reader->input, reader->stream));
    if (!reader->frames_read) return FFMAX(stamp == AV_NOPTS_VALUE ? 0 : time, 0);
    bool moves_on = stamp != AV_NOPTS_VALUE && time > reader->pending.time;
    return moves_on ? time : av_sat_add64(reader->pending.time, reader->pending.duration);
}

int recording_read(Recording *recording, VideoFrame *frame) {
    Reader *reader = &recording->reader;
    int decoded = decode_frame(reader);
    *frame = (VideoFrame){.break_off = reader->break_off};
    if (decoded <= 0) return decoded == 0 && !reader->frames_read ? AVERROR_STREAM_NOT_FOUND : decoded;
    reader->pending.time = frame_time(reader);
    reader->frames_read++;
    CHECK(convert_frame(reader));
    CHECK_MEMORY(frame->cue = av_memdup(&reader->pending, sizeof reader->pending));
    reader->pending.sound = NULL;
    reader->pending.sound_count = 0;

    const AVFrame *rgb = reader->to_rgb.result;
    frame->image = (anl_image){rgb->data[0], rgb->width, rgb->height, (size_t)rgb->linesize[0]};
    frame->seconds = (double)frame->cue->time * av_q2d(reader->stream->time_base);
    return 0;
}
