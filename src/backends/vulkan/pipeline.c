// Finds, compiles and forgets pipelines.
#include "backends/vulkan/disk_cache.h"
#include "backends/vulkan/gpu.h"
#include "backends/vulkan/spirv.h"

#include "base/error.h"
#include "base/interrupt.h"
#include "base/memory.h"

#include <string.h>

// Pipelines that nobody uses are kept, up to this many, for the next shape or model.
enum { IDLE_PIPELINE_LIMIT = 256 };

anl_status pipelines_create(Gpu *gpu) {
    VkPushConstantRange range = {VK_SHADER_STAGE_COMPUTE_BIT, 0, DISPATCH_PUSH_WORDS * sizeof(uint32_t)};
    VkPipelineLayoutCreateInfo info = {VK_STRUCTURE_TYPE_PIPELINE_LAYOUT_CREATE_INFO, .pushConstantRangeCount = 1,
                                       .pPushConstantRanges = &range};
    VkPipelineLayout layout;
    TRY(vulkan_check(gpu->vk.CreatePipelineLayout(gpu->device, &info, NULL, &layout), "create a pipeline layout"));
    gpu->pipelines.layout = layout;
    return ANL_OK;
}

static void forget_idle(Gpu *gpu, int kept) {
    for (Pipeline **link = &gpu->pipelines.first; *link;) {
        Pipeline *pipeline = *link;
        if (pipeline->users > 0 || (pipeline->handle && kept-- > 0)) {
            link = &pipeline->next;
            continue;
        }
        *link = pipeline->next;
        if (!gpu_is_hung(gpu)) gpu->vk.DestroyPipeline(gpu->device, pipeline->handle, NULL);
        memory_free(pipeline);
    }
}

void pipelines_destroy(Gpu *gpu) {
    forget_idle(gpu, 0);
    gpu->vk.DestroyPipelineLayout(gpu->device, gpu->pipelines.layout, NULL);
}

static Pipeline *take_or_create(PipelineSet *set, const Dispatch *dispatch, bool is_split) {
    uint64_t rest[] = {(uintptr_t)dispatch->shader, dispatch->subgroup_size, is_split};
    Digest key = digest_extend(digest_of(dispatch->constants, sizeof dispatch->constants), rest, sizeof rest);
    for (Pipeline **link = &set->first; *link; link = &(*link)->next) {
        Pipeline *found = *link;
        if (!digest_equal(found->key, key)) continue;
        *link = found->next;
        return found;
    }
    Pipeline *pipeline = ALLOCATE(Pipeline, 1);
    if (!pipeline) return NULL;
    *pipeline =
        (Pipeline){dispatch->shader, .subgroup_size = dispatch->subgroup_size, .is_split = is_split, .key = key};
    memcpy(pipeline->constants, dispatch->constants, sizeof pipeline->constants);
    return pipeline;
}

anl_status pipeline_acquire(Gpu *gpu, const Dispatch *dispatch, bool is_split, Pipeline **acquired) {
    PipelineSet *set = &gpu->pipelines;
    lock_acquire(&set->lock);
    Pipeline *pipeline = *acquired = take_or_create(set, dispatch, is_split);
    if (pipeline) {
        pipeline->users++;
        pipeline->next = set->first;
        set->first = pipeline;
    }
    lock_release(&set->lock);
    return pipeline ? ANL_OK : FAIL_OUT_OF_MEMORY();
}

void pipeline_release(Gpu *gpu, Pipeline *pipeline) {
    lock_acquire(&gpu->pipelines.lock);
    pipeline->users--;
    lock_release(&gpu->pipelines.lock);
}

static VkResult create_pipeline(Gpu *gpu, Pipeline *pipeline, const Spirv *code, VkPipelineCache cache) {
    VkShaderModuleCreateInfo module_info = {VK_STRUCTURE_TYPE_SHADER_MODULE_CREATE_INFO, .codeSize = code->bytes,
                                            .pCode = code->words};
    VkShaderModule module;
    VkResult result = gpu->vk.CreateShaderModule(gpu->device, &module_info, NULL, &module);
    if (result != VK_SUCCESS) return result;

    VkSpecializationMapEntry entries[DISPATCH_CONSTANT_CAPACITY];
    for (uint32_t id = 0; id < DISPATCH_CONSTANT_CAPACITY; id++)
        entries[id] = (VkSpecializationMapEntry){id, id * sizeof(uint32_t), sizeof(uint32_t)};
    VkSpecializationInfo constants = {DISPATCH_CONSTANT_CAPACITY, entries, sizeof pipeline->constants,
                                      pipeline->constants};
    VkPipelineShaderStageRequiredSubgroupSizeCreateInfo subgroup = {
        VK_STRUCTURE_TYPE_PIPELINE_SHADER_STAGE_REQUIRED_SUBGROUP_SIZE_CREATE_INFO, NULL, pipeline->subgroup_size};
    VkComputePipelineCreateInfo info = {
        VK_STRUCTURE_TYPE_COMPUTE_PIPELINE_CREATE_INFO,
        .flags = pipeline->is_split ? VK_PIPELINE_CREATE_DISPATCH_BASE_BIT : 0,
        .stage = {VK_STRUCTURE_TYPE_PIPELINE_SHADER_STAGE_CREATE_INFO, pipeline->subgroup_size ? &subgroup : NULL,
                  pipeline->subgroup_size ? VK_PIPELINE_SHADER_STAGE_CREATE_REQUIRE_FULL_SUBGROUPS_BIT : 0,
                  VK_SHADER_STAGE_COMPUTE_BIT, module, "main", &constants},
        .layout = gpu->pipelines.layout,
    };
    result = gpu->vk.CreateComputePipelines(gpu->device, cache, 1, &info, NULL, &pipeline->handle);
    if (result != VK_SUCCESS) pipeline->handle = VK_NULL_HANDLE;
    gpu->vk.DestroyShaderModule(gpu->device, module, NULL);
    return result;
}

static void save_cache(Gpu *gpu, VkPipelineCache cache, Digest key) {
    size_t size = 0;
    if (gpu->vk.GetPipelineCacheData(gpu->device, cache, &size, NULL) != VK_SUCCESS) return;
    void *data = memory_allocate(size, 1);
    if (data && gpu->vk.GetPipelineCacheData(gpu->device, cache, &size, data) == VK_SUCCESS)
        disk_cache_write(gpu->cache_directory, key, data, size);
    memory_free(data);
}

// A driver need not survive data that is not its own. The key covers the driver, and so this is a second guard.
static bool is_drivers_own(const Gpu *gpu, const CacheEntry *entry) {
    const VkPhysicalDeviceProperties *properties = &gpu->adapter.properties;
    VkPipelineCacheHeaderVersionOne header = {sizeof header, VK_PIPELINE_CACHE_HEADER_VERSION_ONE, properties->vendorID,
                                              properties->deviceID};
    memcpy(header.pipelineCacheUUID, properties->pipelineCacheUUID, VK_UUID_SIZE);
    return entry->size >= sizeof header && memcmp(entry->bytes, &header, sizeof header) == 0;
}

static VkResult compile_through_cache(Gpu *gpu, Pipeline *pipeline, const Spirv *code) {
    if (!gpu->cache_directory) return create_pipeline(gpu, pipeline, code, VK_NULL_HANDLE);

    uint32_t options[] = {pipeline->subgroup_size, pipeline->is_split};
    Digest key = digest_extend(gpu->driver_identity, code->words, code->bytes);
    key = digest_extend(digest_extend(key, pipeline->constants, sizeof pipeline->constants), options, sizeof options);
    CacheEntry entry = disk_cache_read(gpu->cache_directory, key);
    if (!is_drivers_own(gpu, &entry)) disk_cache_close(&entry);
    VkPipelineCacheCreateInfo info = {VK_STRUCTURE_TYPE_PIPELINE_CACHE_CREATE_INFO, .initialDataSize = entry.size,
                                      .pInitialData = entry.bytes};
    VkPipelineCache cache;
    VkResult result = gpu->vk.CreatePipelineCache(gpu->device, &info, NULL, &cache);
    if (result == VK_SUCCESS) {
        result = create_pipeline(gpu, pipeline, code, cache);
        if (result == VK_SUCCESS && entry.size == 0) save_cache(gpu, cache, key);
        gpu->vk.DestroyPipelineCache(gpu->device, cache, NULL);
    }
    disk_cache_close(&entry);
    return result;
}

static VkResult compile(Gpu *gpu, Pipeline *pipeline) {
    Spirv built = gpu->adapter.traits.half_storage ? pipeline->shader->narrow : pipeline->shader->baseline;
    if (!built.words) return VK_ERROR_FEATURE_NOT_PRESENT;
    Spirv code = spirv_adapt(&gpu->adapter, built, pipeline->constants);
    if (!code.words) return VK_ERROR_OUT_OF_HOST_MEMORY;
    VkResult result = compile_through_cache(gpu, pipeline, &code);
    memory_free((void *)code.words);
    return result;
}

typedef struct Compilation {
    Gpu *gpu;
    Pipeline *pipeline;
    atomic_bool *interrupted; // only the calling thread can tell, and it tells the others
    VkResult result;
} Compilation;

static void compile_task(void *argument, size_t index, int worker) {
    (void)worker;
    Compilation *compilation = (Compilation *)argument + index;
    if (interrupt_poll() != ANL_OK) *compilation->interrupted = true;
    if (!*compilation->interrupted) compilation->result = compile(compilation->gpu, compilation->pipeline);
}

static anl_status compile_missing(Gpu *gpu) {
    size_t count = 0;
    for (Pipeline *pipeline = gpu->pipelines.first; pipeline; pipeline = pipeline->next) count++;
    Compilation *compilations = ALLOCATE(Compilation, count);
    if (!compilations) return FAIL_OUT_OF_MEMORY();
    count = 0;
    atomic_bool interrupted = false;
    for (Pipeline *pipeline = gpu->pipelines.first; pipeline; pipeline = pipeline->next)
        if (!pipeline->handle) compilations[count++] = (Compilation){gpu, pipeline, &interrupted};
    thread_pool_run(gpu->threads, count, compile_task, compilations);

    anl_status status = interrupted ? ANL_ERROR_INTERRUPTED : ANL_OK;
    for (size_t i = 0; i < count && status == ANL_OK; i++) {
        status = vulkan_check(compilations[i].result, "compile it");
        if (status != ANL_OK) error_prefix("shader %s", compilations[i].pipeline->shader->name);
    }
    memory_free(compilations);
    return status;
}

anl_status pipelines_compile(Gpu *gpu) {
    lock_acquire(&gpu->pipelines.lock);
    forget_idle(gpu, IDLE_PIPELINE_LIMIT);
    anl_status status = compile_missing(gpu);
    lock_release(&gpu->pipelines.lock);
    return status;
}
