// A network whose one input is a picture: how it wants that picture, and how it is fed.
#pragma once

#include "vision/builder.h"

#include <anylane/anylane.h>

typedef struct PictureNetwork {
    const anl_graph *graph;
    anl_dtype dtype;
    int channels;
    int width, height; // ANL_UNKNOWN where any will do
    bool channels_last;
} PictureNetwork;

anl_status picture_network_inspect(const anl_graph *graph, PictureNetwork *network);

// Compiles it on the CPU for a picture of this size, to learn what no declaration can be trusted for: the shapes of the
// named tensors, or of its first outputs if `names` is NULL. `working_bytes` may be NULL.
anl_status picture_network_probe(const PictureNetwork *network, int width, int height, const char *const *names,
                                 size_t count, anl_shape *shapes, uint64_t *working_bytes);

// Feeds it [1, channels, height, width] floats, and gives its first `count` outputs as floats.
// A network that takes 8-bit pixels gets them multiplied by 255.
void build_network(Builder *builder, const PictureNetwork *network, Value planes, Value *outputs, size_t count);
// The same for RGB, which a network of one channel gets as luma.
void build_network_on_rgb(Builder *builder, const PictureNetwork *network, Value rgb, Value *outputs, size_t count);
