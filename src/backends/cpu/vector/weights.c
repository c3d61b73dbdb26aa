// Packs weights on all the threads, and reads filters.
#include "backends/cpu/vector/weights.h"

#include <string.h>

static void pack_piece(const Job *job, int64_t index, Worker *worker) {
    const Packing *packing = job->state;
    packing->packer(job, index, packing->from, packing->to, worker->scratch);
}

static void pack_all(const Job *job, const void *from, void *to) {
    Packing *packing = job->state;
    packing->from = from;
    packing->to = to;
    job_run(job, packing->pieces, packing->floats / packing->pieces + 1, pack_piece);
}

anl_status packing_prepare(Job *job, Digest form) {
    Packing *packing = job->state;
    int64_t bytes = packing->floats * (int64_t)sizeof(float);
    job->scratch_bytes = larger(job->scratch_bytes, packing->scratch_floats * (int64_t)sizeof(float));
    if (!job_reads_constant(job, 1)) {
        job->shared_bytes = bytes;
        return ANL_OK;
    }
    form = digest_extend(form, SET_NAME, sizeof SET_NAME);
    form = digest_extend(form, job->kernel->name, strlen(job->kernel->name));
    form = digest_extend(form, &job->step->parameters, sizeof job->step->parameters);
    const void *from = job->reads[1];
    void *fresh;
    TRY(job_reserve_scratch(job));
    TRY(job_claim_weights(job, 1, &form, sizeof form, bytes, &fresh));
    if (fresh) pack_all(job, from, fresh);
    packing->to = (float *)job->reads[1];
    return ANL_OK;
}

void packing_run(const Job *job) {
    if (!job->weights[1]) pack_all(job, job->reads[1], job->workspace->shared);
}

void filters_load(float *to, ptrdiff_t to_stride, const Step *step, const float *filters, int64_t block,
                  int64_t first_channel, int64_t count) {
    const int64_t *dims = step->inputs[1].shape.dims, *strides = step->inputs[1].strides;
    int64_t taps = dims[2] * dims[3], group_outputs = dims[0] / step->parameters.groups, done = 0;
    int lanes = block_lanes(dims[0], block);
    filters += block * BLOCK * strides[0];
    bool in_order = (dims[3] == 1 || strides[3] == 1) && (dims[2] == 1 || strides[2] == dims[3]) && strides[1] == taps;
    if (step->parameters.groups == 1 && in_order) {
        done = larger(0, smaller(count, dims[1] - first_channel));
        tile_load(to, to_stride, (Tile){(float *)filters + first_channel * taps, 1, strides[0]}, done * taps, lanes);
    }
    for (int64_t row = done * taps; row < count * taps; row++) block_fill(to + row * to_stride, 0);
    for (int lane = 0; done < count && lane < lanes; lane++) {
        int64_t shift = first_channel - (block * BLOCK + lane) / group_outputs * dims[1];
        for (int64_t c = larger(done, -shift); c < smaller(count, dims[1] - shift); c++) {
            const float *filter = filters + lane * strides[0] + (c + shift) * strides[1];
            for (int64_t y = 0; y < dims[2]; y++)
                for (int64_t x = 0; x < dims[3]; x++)
                    to[(c * taps + y * dims[3] + x) * to_stride + lane] = filter[y * strides[2] + x * strides[3]];
        }
    }
}
