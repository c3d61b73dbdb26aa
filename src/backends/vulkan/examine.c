// What only running shaders shows of a device.
#include "backends/vulkan/gpu.h"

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

anl_status gpu_examine(Gpu *gpu) {
    return gpu->adapter.traits.matrix_m ? query_matrix_layout(gpu) : ANL_OK;
}
