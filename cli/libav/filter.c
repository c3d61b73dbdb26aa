// Chains of filters, which convert pictures and sound between a codec's form and ours.
#include "recording.h"

#include <libavutil/avstring.h>

static char *describe_graph(const AVFrame *first, AVRational time_base, const char *chain) {
    if (first->width)
        return av_asprintf("buffer=video_size=%dx%d:pix_fmt=%d:time_base=%d/%d,%s,buffersink", first->width,
                           first->height, first->format, time_base.num, time_base.den, chain);
    char layout[256];
    av_channel_layout_describe(&first->ch_layout, layout, sizeof layout);
    return av_asprintf("abuffer=sample_rate=%d:sample_fmt=%s:channel_layout='%s':time_base=%d/%d,%s,abuffersink",
                       first->sample_rate, av_get_sample_fmt_name(first->format), layout, time_base.num, time_base.den,
                       chain);
}

int filter_open(Filter *filter, const AVFrame *first, AVRational time_base, const char *chain) {
    CHECK_MEMORY(filter->graph = avfilter_graph_alloc());
    CHECK_MEMORY(filter->result = av_frame_alloc());
    char *description = describe_graph(first, time_base, chain);
    CHECK_MEMORY(description);
    int result = avfilter_graph_parse_ptr(filter->graph, description, NULL, NULL, NULL);
    av_free(description);
    CHECK(result);
    filter->entrance = filter->graph->filters[0];
    filter->exit = filter->graph->filters[filter->graph->nb_filters - 1]; // before converters are added
    return avfilter_graph_config(filter->graph, NULL);
}

int filter_take(Filter *filter) {
    av_frame_unref(filter->result);
    return count_taken(av_buffersink_get_frame(filter->exit, filter->result));
}

void filter_close(Filter *filter) {
    avfilter_graph_free(&filter->graph);
    av_frame_free(&filter->result);
}
