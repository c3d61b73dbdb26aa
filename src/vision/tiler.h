// Runs a network from pictures to a picture, whole or in tiles of one size.
#pragma once

#include "base/thread_pool.h"
#include "vision/image.h"
#include "vision/reach.h"
#include "vision/stage.h"

enum { TILER_INPUT_LIMIT = STAGE_IMAGE_LIMIT, SURVEY_BLOCK = 16, SURVEY_SUMS = 2 };

typedef struct Tiler Tiler;
typedef struct TiledWork TiledWork;

// Gives the output's planes from those of the inputs, all in 0 to 1. In `tile`, the images have the size of a tile.
// `survey` is NULL if the work has none.
typedef Planes TileBuilder(Builder *builder, const Tiler *tiler, const TiledWork *tile, const Planes *inputs,
                           Value survey);
// What must be known of the whole first input before any tile is done: [SURVEY_SUMS] sums, which add up over strips
// that start at multiples of SURVEY_BLOCK rows.
typedef Value SurveyBuilder(Builder *builder, const anl_image *image, Value rgb);

struct TiledWork {
    TileBuilder *build;
    SurveyBuilder *build_survey;                 // or NULL
    anl_image inputs[TILER_INPUT_LIMIT], output; // accepted
    size_t input_count;
};

// How one side of the picture is cut.
typedef struct Cut {
    int length; // of the picture
    int padded; // to the alignment, and to a tile at least
    int tile, overlap, alignment;
} Cut;

// The pixels that go to the device for a tile. A side that is in one piece is padded there.
static inline int cut_piece(const Cut *cut) {
    return (int)smaller(cut->tile, cut->length);
}

struct Tiler {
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
    Cut across, down;
    anl_tensor *tile_inputs[TILER_INPUT_LIMIT];
    Stage surveys[2]; // for a picture in tiles: of its whole strips, and of a shorter last one
};

// Starts from a zeroed Tiler, which must be destroyed whatever happens.
anl_status tiler_initialize(Tiler *tiler, anl_context *context, const anl_graph *graph, anl_precision precision,
                            const anl_tiling *tiling);
void tiler_destroy(Tiler *tiler);

// The network's output for these planes, channels first.
Value build_tiled_network(Builder *builder, const Tiler *tiler, Value planes);
anl_status tiler_run(Tiler *tiler, const TiledWork *work);

static inline bool tiler_is_whole(const Tiler *tiler) {
    return tiler->across.tile >= tiler->across.length && tiler->down.tile >= tiler->down.length;
}

// The second half of tiler_run, once the stage is built.
anl_status tiler_stitch(Tiler *tiler, const TiledWork *work);
