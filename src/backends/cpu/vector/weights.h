// The weights of convolve and matmul: constants are packed once, and others at the start of every run.
#pragma once

#include "backends/cpu/vector/tile.h"

// Packs piece `index` of the step's second input, which is at `from`, into its place in `to`.
typedef void Packer(const Job *job, int64_t index, const float *from, float *to, float *scratch);

// Kernels that use this start their state with it.
typedef struct Packing {
    Packer *packer;
    int64_t pieces, floats, scratch_floats;

    const float *from;
    float *to;
    int64_t first_piece;
} Packing;

// Comes last in a kernel's prepare. `form` tells apart the arrangements of one kernel.
anl_status packing_prepare(Job *job, Digest form) PER_SET(packing_prepare);
void packing_run(const Job *job) PER_SET(packing_run);

// Loads [count channels][taps][16 outputs] from a convolution's filters. Channels are numbered across all the groups,
// and have zeros for outputs that do not read them.
void filters_load(float *to, ptrdiff_t to_stride, const Step *step, const float *filters, int64_t block,
                  int64_t first_channel, int64_t count) PER_SET(filters_load);
