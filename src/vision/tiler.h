// Runs a network from pictures to a picture, whole or in tiles of one size.
#pragma once

#include "base/thread_pool.h"
#include "vision/image.h"
#include "vision/reach.h"
#include "vision/stage.h"

enum { TILER_INPUT_LIMIT = 3 };

typedef struct Tiler Tiler;
typedef struct TiledWork TiledWork;

// Adds a graph input for each image, then one for the parameter if there is one, and gives the output's planes.
// In `tile`, the images have the size of a tile.
typedef Planes TileBuilder(Builder *builder, const Tiler *tiler, const TiledWork *tile);

struct TiledWork {
    TileBuilder *build;
    anl_image inputs[TILER_INPUT_LIMIT], output; // accepted
    size_t input_count;
    float *parameter; // a scalar that may change from run to run, or NULL
};

struct Tiler {
    anl_graph *graph;
    PictureNetwork network;
    Reach reach;
    int scale, output_channels;
    bool output_channels_last;
    double bytes_per_pixel;
    anl_precision precision;
    anl_tiling tiling;
    ThreadPool *threads; // for the host's passes over the pixels, which can take far longer than a GPU's network

    Stage stage;
    TiledWork built; // what the stage was built for
    int tile_width, tile_height;
    anl_tensor *tile_inputs[TILER_INPUT_LIMIT];
};

// Starts from a zeroed Tiler, which must be destroyed whatever happens.
anl_status tiler_initialize(Tiler *tiler, anl_context *context, const anl_graph *graph, anl_precision precision,
                            const anl_tiling *tiling);
void tiler_destroy(Tiler *tiler);

// The network's output for these planes, channels first.
Value build_tiled_network(Builder *builder, const Tiler *tiler, Value planes);
anl_status tiler_run(Tiler *tiler, const TiledWork *work);
