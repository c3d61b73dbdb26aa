// From RGB frames to a file in which each has its time in the source, beside the source's sound.
#include "recording.h"

#include <libavutil/avstring.h>
#include <libavutil/pixdesc.h>

typedef struct PictureCodec {
    const char *name, *settings;
    bool takes_any_times; // and not only multiples of one interval
} PictureCodec;

// Each list is in order of preference. Builds of FFmpeg under the LGPL lack x264.
static const PictureCodec h264_codecs[] = {
    {"libx264", "preset=veryfast:crf=20", true}, {"libopenh264", "", true}, {"mpeg4", ""}, {0}};
static const PictureCodec webm_codecs[] = {{"libvpx-vp9", "deadline=realtime:cpu-used=6:row-mt=1", true}, {0}};
static const PictureCodec avi_codecs[] = {{"mpeg4", ""}, {0}};
static const PictureCodec gif_codecs[] = {{"gif", "", true}, {0}};

typedef struct Container {
    const char *extensions, *muxer;
    const PictureCodec *picture_codecs;
    enum AVPixelFormat pixels;
    const char *sound_codec; // for sound that cannot be copied
    enum AVSampleFormat samples;
} Container;

static const Container containers[] = {
    {".mp4,.m4v", "mp4", h264_codecs, AV_PIX_FMT_YUV420P, "aac", AV_SAMPLE_FMT_FLTP},
    {".mov", "mov", h264_codecs, AV_PIX_FMT_YUV420P, "aac", AV_SAMPLE_FMT_FLTP},
    {".mkv", "matroska", h264_codecs, AV_PIX_FMT_YUV420P, "aac", AV_SAMPLE_FMT_FLTP},
    {".ts", "mpegts", h264_codecs, AV_PIX_FMT_YUV420P, "aac", AV_SAMPLE_FMT_FLTP},
    {".flv", "flv", h264_codecs, AV_PIX_FMT_YUV420P, "aac", AV_SAMPLE_FMT_FLTP},
    {".webm", "webm", webm_codecs, AV_PIX_FMT_YUV420P, "libopus", AV_SAMPLE_FMT_FLT},
    {".avi", "avi", avi_codecs, AV_PIX_FMT_YUV420P, "ac3", AV_SAMPLE_FMT_FLTP},
    {".gif", "gif", gif_codecs, AV_PIX_FMT_RGB8},
};

enum { SAMPLE_RATE = 48000, SOUND_BITS_PER_CHANNEL = 96000 };
#define BITS_PER_PIXEL 0.2 // for codecs that are not given a quality

static int encoder_create(Track *track, const char *name) {
    const AVCodec *codec = avcodec_find_encoder_by_name(name);
    if (!codec) return AVERROR_ENCODER_NOT_FOUND;
    CHECK_MEMORY(track->encoder = avcodec_alloc_context3(codec));
    return 0;
}

static int encoder_open(const Writer *writer, Track *track, const char *settings) {
    AVCodecContext *encoder = track->encoder;
    if (writer->output->oformat->flags & AVFMT_GLOBALHEADER) encoder->flags |= AV_CODEC_FLAG_GLOBAL_HEADER;
    encoder->thread_count = 0;
    AVDictionary *parsed = NULL;
    int result = av_dict_parse_string(&parsed, settings, "=", ":", 0);
    if (result >= 0) result = avcodec_open2(encoder, NULL, &parsed);
    av_dict_free(&parsed);
    CHECK(result);
    track->stream->time_base = encoder->time_base;
    return avcodec_parameters_from_context(track->stream->codecpar, encoder);
}

// What every player accepts: even sizes and 4:2:0, with the colours labelled.
static int start_pictures(Writer *writer, const Reader *reader, const Container *container, int width, int height) {
    Track *track = writer->pictures;
    const PictureCodec *codec = container->picture_codecs;
    while (codec[1].name && !avcodec_find_encoder_by_name(codec->name)) codec++;
    CHECK(encoder_create(track, codec->name));

    AVCodecContext *encoder = track->encoder;
    const AVCodecParameters *source = reader->stream->codecpar;
    encoder->width = FFALIGN(width, 2);
    encoder->height = FFALIGN(height, 2);
    encoder->pix_fmt = container->pixels;
    encoder->colorspace = AVCOL_SPC_BT709;
    encoder->color_range = AVCOL_RANGE_MPEG;
    encoder->color_primaries = source->color_primaries;
    encoder->color_trc = source->color_trc;
    AVRational shape = av_guess_sample_aspect_ratio(reader->input, (AVStream *)reader->stream, NULL);
    if (shape.num) encoder->sample_aspect_ratio = reader->quarter_turns % 2 ? av_inv_q(shape) : shape;
    track->stream->sample_aspect_ratio = encoder->sample_aspect_ratio;

    av_reduce(&encoder->framerate.num, &encoder->framerate.den, reader->frame_rate.num, reader->frame_rate.den,
              UINT16_MAX);
    track->stream->avg_frame_rate = encoder->framerate;
    encoder->time_base = codec->takes_any_times ? track->source_time_base : av_inv_q(encoder->framerate);
    encoder->bit_rate = llrint(BITS_PER_PIXEL * width * height * fmin(av_q2d(encoder->framerate), 120)) + 100000;
    CHECK(encoder_open(writer, track, codec->settings));

    char chain[128];
    snprintf(chain, sizeof chain, "pad=%d:%d,scale=out_color_matrix=bt709,format=%s", encoder->width, encoder->height,
             av_get_pix_fmt_name(encoder->pix_fmt));
    return filter_open(&track->filter, &(AVFrame){.width = width, .height = height, .format = AV_PIX_FMT_RGB24},
                       encoder->time_base, chain);
}

// Containers list more codecs than players then accept, so only these go from one kind to another as they are.
static bool may_copy(const AVFormatContext *input, const AVOutputFormat *muxer, enum AVCodecID codec) {
    bool is_common = codec == AV_CODEC_ID_AAC || codec == AV_CODEC_ID_MP3 || codec == AV_CODEC_ID_OPUS ||
                     codec == AV_CODEC_ID_AC3 || codec == AV_CODEC_ID_FLAC || codec == AV_CODEC_ID_VORBIS;
    bool is_same_kind = av_match_name(muxer->name, input->iformat->name);
    int support = avformat_query_codec(muxer, codec, FF_COMPLIANCE_NORMAL); // negative where the muxer does not say
    return is_same_kind ? support != 0 : is_common && support > 0 && strcmp(muxer->name, "avi") != 0;
}

static int start_sound(Writer *writer, const Reader *reader, const Container *container, Track *track) {
    const AVStream *source = reader->streams[track - writer->tracks];
    const AVDictionaryEntry *language = av_dict_get(source->metadata, "language", NULL, 0);
    if (language) CHECK(av_dict_set(&track->stream->metadata, "language", language->value, 0));
    if (may_copy(reader->input, writer->output->oformat, source->codecpar->codec_id)) {
        CHECK(avcodec_parameters_copy(track->stream->codecpar, source->codecpar));
        track->stream->codecpar->codec_tag = 0;
        track->stream->time_base = source->time_base;
        return 0;
    }
    CHECK(decoder_open(source, &track->decoder));
    CHECK(encoder_create(track, container->sound_codec));
    AVCodecContext *encoder = track->encoder;
    int channels = source->codecpar->ch_layout.nb_channels;
    av_channel_layout_default(&encoder->ch_layout, channels >= 6 ? 6 : FFMIN(channels, 2));
    encoder->sample_fmt = container->samples;
    encoder->sample_rate = SAMPLE_RATE;
    encoder->time_base = (AVRational){1, SAMPLE_RATE};
    encoder->bit_rate = (int64_t)SOUND_BITS_PER_CHANNEL * encoder->ch_layout.nb_channels;
    return encoder_open(writer, track, "");
}

static int track_create(Writer *writer, const Reader *reader, const AVStream *source) {
    writer->tracks[source->index] = (Track){avformat_new_stream(writer->output, NULL), source->time_base,
                                            stream_origin(reader->input, source), AV_NOPTS_VALUE};
    CHECK_MEMORY(writer->tracks[source->index].stream);
    return 0;
}

// The bytes are constant from FFmpeg 7 on.
#if LIBAVFORMAT_VERSION_MAJOR > 60
typedef const uint8_t WrittenByte;
#else
typedef uint8_t WrittenByte;
#endif

static int write_bytes(void *file, WrittenByte *bytes, int size) {
    return fwrite(bytes, 1, (size_t)size, file) == (size_t)size ? size : AVERROR(errno);
}

static int64_t seek_bytes(void *file, int64_t offset, int origin) {
    if (origin & AVSEEK_SIZE) return AVERROR(ENOSYS);
    return fseeko(file, offset, origin) == 0 ? ftello(file) : AVERROR(errno);
}

static int connect_file(AVFormatContext *output, FILE *file) {
    enum { BUFFER_BYTES = 1 << 16 };
    uint8_t *buffer = av_malloc(BUFFER_BYTES);
    CHECK_MEMORY(buffer);
    output->pb =
        avio_alloc_context(buffer, BUFFER_BYTES, true, file, NULL, write_bytes, ftello(file) < 0 ? NULL : seek_bytes);
    if (!output->pb) av_free(buffer);
    return output->pb ? 0 : AVERROR(ENOMEM);
}

int recording_start_file(Recording *recording, FILE *file, const char *extension, int width, int height) {
    const Reader *reader = &recording->reader;
    Writer *writer = &recording->writer;
    const Container *container = containers;
    while (!av_match_name(extension, container->extensions))
        if (++container == containers + FF_ARRAY_ELEMS(containers)) return AVERROR_MUXER_NOT_FOUND;
    CHECK(avformat_alloc_output_context2(&writer->output, NULL, container->muxer, NULL));
    CHECK(connect_file(writer->output, file));
    CHECK_MEMORY(writer->packet = av_packet_alloc());
    CHECK_MEMORY(writer->frame = av_frame_alloc());
    CHECK_MEMORY(writer->tracks = av_calloc((size_t)reader->stream_count, sizeof *writer->tracks));
    writer->track_count = reader->stream_count;

    writer->pictures = &writer->tracks[reader->stream->index];
    CHECK(track_create(writer, reader, reader->stream));
    CHECK(start_pictures(writer, reader, container, width, height));
    for (int index = 0; container->sound_codec && index < writer->track_count; index++) {
        const AVStream *source = reader->streams[index];
        // A stream that was announced but never heard has no rate.
        if (source->codecpar->codec_type != AVMEDIA_TYPE_AUDIO || source->codecpar->sample_rate <= 0) continue;
        CHECK(track_create(writer, reader, source));
        CHECK(start_sound(writer, reader, container, &writer->tracks[index]));
    }
    return avformat_write_header(writer->output, NULL);
}

static int write_packet(Writer *writer, const Track *track, AVPacket *packet, AVRational time_base) {
    av_packet_rescale_ts(packet, time_base, track->stream->time_base);
    packet->stream_index = track->stream->index;
    return av_interleaved_write_frame(writer->output, packet);
}

// NULL empties the encoder.
static int encode_frame(Writer *writer, Track *track, const AVFrame *frame) {
    AVCodecContext *encoder = track->encoder;
    CHECK(avcodec_send_frame(encoder, frame));
    int taken;
    while ((taken = count_taken(avcodec_receive_packet(encoder, writer->packet))) > 0) {
        // Without this, the last picture would be shown for no time.
        if (track == writer->pictures && !writer->packet->duration)
            writer->packet->duration = av_rescale_q(1, av_inv_q(encoder->framerate), encoder->time_base);
        CHECK(write_packet(writer, track, writer->packet, encoder->time_base));
    }
    return taken;
}

// NULL empties the filter.
static int filter_frame(Writer *writer, Track *track, AVFrame *frame) {
    Filter *filter = &track->filter;
    CHECK(av_buffersrc_add_frame(filter->entrance, frame));
    int taken;
    while ((taken = filter_take(filter)) > 0) {
        filter->result->pts =
            av_rescale_q(filter->result->pts, av_buffersink_get_time_base(filter->exit), track->encoder->time_base);
        CHECK(encode_frame(writer, track, filter->result));
    }
    return taken;
}

// Gaps in the source become silence, so that the sound stays in step.
static int open_sound_filter(Track *track, const AVFrame *first) {
    const AVCodecContext *encoder = track->encoder;
    char layout[32], chain[128];
    av_channel_layout_describe(&encoder->ch_layout, layout, sizeof layout);
    snprintf(chain, sizeof chain, "aresample=%d:async=1,aformat=sample_fmts=%s:channel_layouts=%s", SAMPLE_RATE,
             av_get_sample_fmt_name(encoder->sample_fmt), layout);
    CHECK(filter_open(&track->filter, first, track->source_time_base, chain));
    av_buffersink_set_frame_size(track->filter.exit, (unsigned)encoder->frame_size);
    return 0;
}

// NULL empties the decoder.
static int convert_sound(Writer *writer, Track *track, const AVPacket *packet) {
    int taken = avcodec_send_packet(track->decoder, packet);
    if (taken < 0) return taken == AVERROR_INVALIDDATA ? 0 : taken;
    while ((taken = count_taken(avcodec_receive_frame(track->decoder, writer->frame))) > 0) {
        AVFrame *frame = writer->frame;
        if (frame->pts == AV_NOPTS_VALUE) frame->pts = track->sound_end; // as for the last of a WMA stream
        track->sound_end = av_sat_add64(
            frame->pts, av_rescale_q(frame->nb_samples, (AVRational){1, frame->sample_rate}, track->source_time_base));
        if (!track->filter.graph) CHECK(open_sound_filter(track, frame));
        CHECK(filter_frame(writer, track, frame));
    }
    return taken;
}

// Where the source's clock starts again, as in recordings that were joined, the sound follows on as the pictures do.
static int64_t sound_time(const Track *track, const AVPacket *packet) {
    int64_t time = av_sat_sub64(packet->dts, track->origin);
    int64_t jitter = av_rescale_q(1, (AVRational){1, 4}, track->source_time_base);
    return av_sat_add64(time, jitter) < track->last_time ? av_sat_add64(track->last_time, packet->duration) : time;
}

static int write_sound(Writer *writer, const Cue *cue) {
    for (int index = 0; index < cue->sound_count; index++) {
        AVPacket *packet = cue->sound[index];
        Track *track = packet->stream_index < writer->track_count ? &writer->tracks[packet->stream_index] : NULL;
        if (!track || !track->stream) continue;
        if (packet->dts != AV_NOPTS_VALUE) {
            packet->pts = packet->dts = sound_time(track, packet);
            if (packet->dts <= track->last_time) continue;
            track->last_time = packet->dts;
        }
        CHECK(track->decoder ? convert_sound(writer, track, packet)
                             : write_packet(writer, track, packet, track->source_time_base));
    }
    return 0;
}

int recording_write(Recording *recording, const anl_image *rgb, const Cue *cue) {
    Writer *writer = &recording->writer;
    Track *track = writer->pictures;
    CHECK(write_sound(writer, cue));
    int64_t time = av_rescale_q(cue->time, track->source_time_base, track->encoder->time_base);
    if (time <= track->last_time) return 0; // two frames within one interval of a codec with a fixed rate
    track->last_time = time;

    AVFrame *frame = writer->frame;
    frame->width = rgb->width;
    frame->height = rgb->height;
    frame->format = AV_PIX_FMT_RGB24;
    frame->data[0] = rgb->pixels;
    frame->linesize[0] = (int)rgb->stride;
    frame->pts = time;
    int result = filter_frame(writer, track, frame); // which copies pixels that it does not own
    av_frame_unref(frame);
    return result;
}

int recording_finish_file(Recording *recording) {
    Writer *writer = &recording->writer;
    CHECK(write_sound(writer, &recording->reader.pending));
    for (Track *track = writer->tracks; track < writer->tracks + writer->track_count; track++) {
        if (track->decoder) CHECK(convert_sound(writer, track, NULL));
        if (track->filter.graph) CHECK(filter_frame(writer, track, NULL));
        if (track->encoder) CHECK(encode_frame(writer, track, NULL));
    }
    return av_write_trailer(writer->output);
}

void writer_close(Writer *writer) {
    for (int index = 0; index < writer->track_count; index++) {
        avcodec_free_context(&writer->tracks[index].decoder);
        avcodec_free_context(&writer->tracks[index].encoder);
        filter_close(&writer->tracks[index].filter);
    }
    av_free(writer->tracks);
    av_packet_free(&writer->packet);
    av_frame_free(&writer->frame);
    if (writer->output && writer->output->pb) {
        av_free(writer->output->pb->buffer);
        avio_context_free(&writer->output->pb);
    }
    avformat_free_context(writer->output);
}
