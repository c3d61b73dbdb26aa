// Packs weights on all the threads, and reads filters.
#include "backends/cpu/vector/weights.h"

#include <string.h>

enum { MOST_ROUNDS = 8 };

static void pack_piece(const Job *job, int64_t index, Worker *worker) {
    const Packing *packing = job->state;
    packing->packer(job, packing->first_piece + index, packing->from, packing->to, worker->scratch);
}

static void pack_pieces(const Job *job, const void *from, void *to, Span pieces) {
    Packing *packing = job->state;
    packing->from = from;
    packing->to = to;
    packing->first_piece = pieces.begin;
    job_run(job, pieces.end - pieces.begin, packing->floats / packing->pieces + 1, pack_piece);
}

// In rounds, so that a large original is never resident all at once. Few, since each may touch all its pages.
static void pack_constant(const Job *job, const void *from, void *to) {
    const Packing *packing = job->state;
    Span span = view_span(&job->step->inputs[1]);
    int64_t bytes = (span.end - span.begin) * (int64_t)sizeof(float);
    int64_t rounds = smaller(smaller(MOST_ROUNDS, packing->pieces), divide_up(bytes, 4 * RESIDENT_ORIGINAL_BYTES));
    for (int64_t i = 0; i < rounds; i++) {
        pack_pieces(job, from, to, (Span){packing->pieces * i / rounds, packing->pieces * (i + 1) / rounds});
        weight_store_note_read(job->workspace->store, bytes / rounds);
    }
}

anl_status packing_prepare(Job *job, Digest form) {
    Packing *packing = job->state;
    int64_t bytes = packing->floats * (int64_t)sizeof(float);
    job->scratch_bytes = larger(job->scratch_bytes, packing->scratch_floats * (int64_t)sizeof(float));
    if (job->most_tasks && packing->scratch_floats) job->most_tasks = larger(job->most_tasks, packing->pieces);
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
    if (fresh) pack_constant(job, from, fresh);
    packing->to = (float *)job->reads[1];
    return ANL_OK;
}

void packing_run(const Job *job) {
    const Packing *packing = job->state;
    if (!job->weights[1]) pack_pieces(job, job->reads[1], job->workspace->shared, (Span){0, packing->pieces});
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
