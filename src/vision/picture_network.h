// A network whose one input is a picture: how it wants that picture, and how it is fed.
#pragma once

#include "vision/builder.h"

#include <anylane/anylane.h>

typedef struct PictureNetwork {
    anl_graph *graph; // a copy, since each new size builds a graph around it
    anl_dtype dtype;
    int channels;
    int width, height; // ANL_UNKNOWN where any will do
    bool channels_last;
    int batch; // a model with a fixed batch is given the picture so many times
} PictureNetwork;

// Starts from a zeroed PictureNetwork, which must be destroyed whatever happens. It keeps the first outputs alone.
anl_status picture_network_initialize(PictureNetwork *network, const anl_graph *graph, size_t output_limit);
void picture_network_destroy(PictureNetwork *network);

enum { CANVAS_SIDE_LIMIT = 1 << 14 };
// Replaces `numbers` by those in a value such as "[17, 3]", as far as they are from 1 to that limit.
void metadata_numbers(const anl_graph *graph, const char *key, int *numbers, int count);

// Compiles it on the CPU for a picture of this size, to learn what no declaration can be trusted for: the shapes of the
// named tensors, or of its first outputs if `names` is NULL. `working_bytes` may be NULL.
anl_status picture_network_probe(const PictureNetwork *network, int width, int height, const char *const *names,
                                 size_t count, anl_shape *shapes, uint64_t *working_bytes);

// Feeds it [1, channels, height, width] floats, and gives its first `count` outputs as floats.
// A network that takes 8-bit pixels gets them multiplied by 255.
void build_network(Builder *builder, const PictureNetwork *network, Value planes, Value *outputs, size_t count);
// The same for RGB, which a network of one channel gets as luma.
void build_network_on_rgb(Builder *builder, const PictureNetwork *network, Value rgb, Value *outputs, size_t count);
