// Constants on the device: packed in parallel, and uploaded a batch at a time.
#include "backends/vulkan/weights.h"

#include "base/arithmetic.h"
#include "base/error.h"
#include "base/memory.h"

#include <stdlib.h>
#include <string.h>

// Pinning host memory is slow, so one buffer of this size, or of the largest weights, serves every batch.
enum { STAGING_BYTES = 32 << 20 };

static void destroy(Weights *base) {
    GpuWeights *weights = (GpuWeights *)base;
    allocation_destroy(weights->gpu, &weights->allocation);
    memory_free(weights);
}

anl_status gpu_weights_create(Gpu *gpu, int64_t bytes, GpuWeights **created) {
    GpuWeights *weights = ALLOCATE(GpuWeights, 1);
    if (!weights) return FAIL_OUT_OF_MEMORY();
    *weights = (GpuWeights){{.bytes = bytes, .destroy = destroy}, gpu};
    anl_status status = allocation_create(gpu, HEAP_DEVICE, bytes, &weights->allocation);
    if (status == ANL_OK)
        *created = weights;
    else
        memory_free(weights);
    return status;
}

static int64_t staged_bytes(const Packing *packing) {
    return packing->weights->allocation.mapped ? 0 : packing->weights->allocation.bytes;
}

static const Allocation *window_of(const Packing *packing) {
    return staged_bytes(packing) ? &packing->staged : &packing->weights->allocation;
}

static void pack_part(void *argument, size_t part, int worker) {
    (void)worker;
    const Packing *packing = argument;
    Launch launch = packing->launch;
    launch.part = (int)part;
    if (packing->packer)
        packing->packer(&launch, packing->argument, window_of(packing)->mapped);
    else
        memcpy(window_of(packing)->mapped, packing->argument, packing->weights->base.bytes);
}

static void pack_if_whole(void *argument, size_t index, int worker) {
    Packing *packing = (Packing *)argument + index;
    if (packing->launch.part_count <= 1) pack_part(packing, 0, worker);
}

static void pack_all(Gpu *gpu, Packing *packings, size_t count) {
    for (Packing *packing = packings; packing < packings + count; packing++)
        if (packing->launch.part_count > 1)
            thread_pool_run(gpu->threads, packing->launch.part_count, pack_part, packing);
    thread_pool_run(gpu->threads, count, pack_if_whole, packings);
}

typedef struct Upload {
    const Packing *packings;
    size_t count;
} Upload;

static void record_upload(Gpu *gpu, VkCommandBuffer commands, const void *argument) {
    const Upload *upload = argument;
    for (const Packing *packing = upload->packings; packing < upload->packings + upload->count; packing++)
        if (staged_bytes(packing)) record_copy(gpu, commands, &packing->staged, &packing->weights->allocation);
}

// Fills as many as the staging memory holds, and says how many that was.
static anl_status fill_batch(Gpu *gpu, const Allocation *staging, Packing *packings, size_t *count) {
    int64_t used = 0;
    size_t taken = 0;
    for (; taken < *count && used + staged_bytes(&packings[taken]) <= staging->bytes; taken++) {
        int64_t bytes = staged_bytes(&packings[taken]);
        if (bytes == 0) continue;
        packings[taken].staged = allocation_part(staging, used, bytes);
        used += bytes;
    }
    *count = taken;
    pack_all(gpu, packings, taken);
    for (size_t i = 0; i < taken; i++) TRY(allocation_flush(gpu, window_of(&packings[i])));
    return used ? batch_run_once(gpu, record_upload, &(Upload){packings, taken}) : ANL_OK;
}

static int compare_larger_first(const void *a, const void *b) {
    int64_t first = ((const Packing *)a)->weights->base.bytes, second = ((const Packing *)b)->weights->base.bytes;
    return (first < second) - (first > second);
}

anl_status gpu_weights_fill(Gpu *gpu, Packing *packings, size_t count) {
    if (count == 0) return ANL_OK;
    qsort(packings, count, sizeof *packings, compare_larger_first); // so that the threads finish together
    int64_t total = 0, largest = 0;
    for (size_t i = 0; i < count; i++) {
        total += staged_bytes(&packings[i]);
        largest = larger(largest, staged_bytes(&packings[i]));
    }
    Allocation staging = {0};
    if (total) TRY(allocation_create(gpu, HEAP_HOST, larger(smaller(total, STAGING_BYTES), largest), &staging));
    anl_status status = ANL_OK;
    for (size_t done = 0, taken; done < count && status == ANL_OK; done += taken) {
        taken = count - done;
        status = fill_batch(gpu, &staging, packings + done, &taken);
    }
    allocation_destroy(gpu, &staging);
    return status;
}
