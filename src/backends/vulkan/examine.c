// What only running shaders shows of a device: how it lays matrices out, and whether its fast paths work.
#include "backends/vulkan/disk_cache.h"
#include "backends/vulkan/self_test.h"

#include "base/error.h"
#include "shaders.h"

#include <string.h>

typedef struct LayoutQuery {
    Pipeline *pipeline;
    Allocation report;
} LayoutQuery;

static void record_layout_query(Gpu *gpu, VkCommandBuffer commands, const void *argument) {
    const LayoutQuery *query = argument;
    gpu->vk.CmdBindPipeline(commands, VK_PIPELINE_BIND_POINT_COMPUTE, query->pipeline->handle);
    gpu->vk.CmdPushConstants(commands, gpu->pipelines.layout, VK_SHADER_STAGE_COMPUTE_BIT, 0, sizeof(VkDeviceAddress),
                             &query->report.address);
    gpu->vk.CmdDispatchBase(commands, 0, 0, 0, 1, 1, 1);
}

static anl_status run_layout_query(Gpu *gpu, LayoutQuery *query) {
    GpuTraits *traits = &gpu->adapter.traits;
    TRY(pipelines_compile(gpu));
    TRY(allocation_create(gpu, HEAP_HOST, sizeof traits->matrix_layout, &query->report));
    memset(query->report.mapped, -1, sizeof traits->matrix_layout);
    TRY(allocation_flush(gpu, &query->report));
    TRY(batch_run_once(gpu, record_layout_query, query));
    TRY(allocation_invalidate(gpu, &query->report));
    memcpy(traits->matrix_layout, query->report.mapped, sizeof traits->matrix_layout);
    return ANL_OK;
}

static anl_status query_matrix_layout(Gpu *gpu) {
    const GpuTraits *traits = &gpu->adapter.traits;
    Dispatch dispatch = {&shader_matrix_layout, {traits->subgroup_size, traits->matrix_m}, traits->subgroup_size};
    LayoutQuery query = {0};
    TRY(pipeline_acquire(gpu, &dispatch, false, &query.pipeline));
    anl_status status = run_layout_query(gpu, &query);
    allocation_destroy(gpu, &query.report);
    pipeline_release(gpu, query.pipeline);
    return status;
}

// A fast path fails by giving wrong numbers or by not compiling. Any other failure is no verdict on it.
static anl_status judge(Gpu *gpu, anl_status status, bool *passes) {
    *passes = status == ANL_OK;
    bool is_verdict =
        status != ANL_ERROR_OUT_OF_MEMORY && status != ANL_ERROR_INTERRUPTED && gpu->failure == VK_SUCCESS;
    return is_verdict ? ANL_OK : status;
}

static anl_status examine_traits(Gpu *gpu) {
    GpuTraits *traits = &gpu->adapter.traits;
    bool passes = true, tests = !feature_is_disabled("self-test");
    if (traits->matrix_m) {
        TRY(judge(gpu, query_matrix_layout(gpu), &passes));
        if (passes && tests) TRY(judge(gpu, self_test_run(gpu, true), &passes));
        if (!passes) traits->matrix_m = traits->matrix_n = traits->matrix_k = traits->matrix_bfloat16 = 0;
    }
    if (!tests) return ANL_OK;
    if (traits->matrix_bfloat16) TRY(judge(gpu, self_test_run(gpu, false), &traits->matrix_bfloat16));
    if (traits->half_arithmetic && !traits->matrix_m) {
        TRY(judge(gpu, self_test_run(gpu, true), &passes));
        traits->half_arithmetic = passes;
    }
    return ANL_OK;
}

// Findings hold for one driver, one set of features and one build of the shaders.
static Digest findings_key(const Gpu *gpu) {
    Digest key = digest_extend(gpu->driver_identity, &gpu->adapter.traits, sizeof(GpuTraits));
    for (const Shader *const *shader = all_shaders; *shader; shader++)
        key = digest_extend(key, (*shader)->narrow.words, (*shader)->narrow.bytes);
    return key;
}

anl_status gpu_examine(Gpu *gpu) {
    GpuTraits *traits = &gpu->adapter.traits;
    const char *folder = feature_is_disabled("self-test") ? NULL : gpu->cache_directory;
    Digest key = findings_key(gpu);
    CacheEntry entry = disk_cache_read(folder, key);
    bool is_known = entry.size == sizeof *traits;
    if (is_known) memcpy(traits, entry.bytes, sizeof *traits);
    disk_cache_close(&entry);
    if (!is_known) {
        TRY(examine_traits(gpu));
        disk_cache_write(folder, key, traits, sizeof *traits);
    }
    adapter_name_arithmetic(&gpu->adapter);
    return ANL_OK;
}
