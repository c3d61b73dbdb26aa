// Prepares models on a driver that only compiles, and reports what it made of each pipeline.
// tools/radeon_report.py runs it as: radeon_report none|rdna3|rdna4 all|spills MODEL...
#include "base/arithmetic.h"
#include "runtime/context.h"
#include "vulkan/interception.h"
#include "vulkan/layouts.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static PFN_vkCreateDevice driver_create_device;

static VkResult create_device(VkPhysicalDevice physical, const VkDeviceCreateInfo *given,
                              const VkAllocationCallbacks *allocator, VkDevice *device) {
    const char *names[EXTENSION_COUNT + 1] = {VK_KHR_PIPELINE_EXECUTABLE_PROPERTIES_EXTENSION_NAME};
    memcpy(names + 1, given->ppEnabledExtensionNames, given->enabledExtensionCount * sizeof *names);
    VkPhysicalDevicePipelineExecutablePropertiesFeaturesKHR feature = {
        VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_PIPELINE_EXECUTABLE_PROPERTIES_FEATURES_KHR, (void *)given->pNext, true};
    VkDeviceCreateInfo info = *given;
    info.pNext = &feature;
    info.enabledExtensionCount++;
    info.ppEnabledExtensionNames = names;
    return driver_create_device(physical, &info, allocator, device);
}

static VkResult create_pipeline(VkDevice device, VkPipelineCache cache, uint32_t count,
                                const VkComputePipelineCreateInfo *given, const VkAllocationCallbacks *allocator,
                                VkPipeline *pipeline) {
    VkComputePipelineCreateInfo info = *given;
    info.flags |= VK_PIPELINE_CREATE_CAPTURE_STATISTICS_BIT_KHR;
    if (info.stage.pNext)
        info.flags |= VK_PIPELINE_CREATE_CAPTURE_INTERNAL_REPRESENTATIONS_BIT_KHR; // its subgroup size
    return driver.CreateComputePipelines(device, cache, count, &info, allocator, pipeline);
}

static bool capture_statistics(void) {
    const Instance *instance;
    if (instance_get(&instance) != ANL_OK) return false;
    driver_create_device = instance->CreateDevice;
    ((Instance *)instance)->CreateDevice = create_device;
    return intercept((DeviceFunctions){.CreateComputePipelines = create_pipeline});
}

static int64_t statistic(const Gpu *gpu, const Pipeline *pipeline, const char *name) {
    PFN_vkGetPipelineExecutableStatisticsKHR query =
        (PFN_vkGetPipelineExecutableStatisticsKHR)gpu->adapter.instance->GetDeviceProcAddr(
            gpu->device, "vkGetPipelineExecutableStatisticsKHR");
    VkPipelineExecutableStatisticKHR found[64];
    uint32_t count = COUNT_OF(found);
    for (uint32_t i = 0; i < count; i++)
        found[i] = (VkPipelineExecutableStatisticKHR){VK_STRUCTURE_TYPE_PIPELINE_EXECUTABLE_STATISTIC_KHR};
    query(gpu->device,
          &(VkPipelineExecutableInfoKHR){VK_STRUCTURE_TYPE_PIPELINE_EXECUTABLE_INFO_KHR, NULL, pipeline->handle},
          &count, found);
    for (uint32_t i = 0; i < count; i++)
        if (strcmp(found[i].name, name) == 0) return (int64_t)found[i].value.u64;
    (void)fprintf(stderr, "the driver does not report %s\n", name);
    exit(1);
}

static bool uses_matrices(const Gpu *gpu, const Pipeline *pipeline) {
    if (!pipeline->subgroup_size) return false;
    PFN_vkGetPipelineExecutableInternalRepresentationsKHR query =
        (PFN_vkGetPipelineExecutableInternalRepresentationsKHR)gpu->adapter.instance->GetDeviceProcAddr(
            gpu->device, "vkGetPipelineExecutableInternalRepresentationsKHR");
    static char texts[4][4 << 20];
    VkPipelineExecutableInternalRepresentationKHR listings[COUNT_OF(texts)];
    uint32_t count = COUNT_OF(listings);
    for (uint32_t i = 0; i < count; i++)
        listings[i] = (VkPipelineExecutableInternalRepresentationKHR){
            VK_STRUCTURE_TYPE_PIPELINE_EXECUTABLE_INTERNAL_REPRESENTATION_KHR, .dataSize = sizeof texts[i],
            .pData = texts[i]};
    query(gpu->device,
          &(VkPipelineExecutableInfoKHR){VK_STRUCTURE_TYPE_PIPELINE_EXECUTABLE_INFO_KHR, NULL, pipeline->handle},
          &count, listings);
    for (uint32_t i = 0; i < count; i++)
        if (memmem(texts[i], listings[i].dataSize, "v_wmma", strlen("v_wmma"))) return true;
    return false;
}

// Returns whether all is well.
static bool report(const Gpu *gpu, const char *title, bool expects_matrices, bool lists_all) {
    int count = 0, spilling = 0, with_matrices = 0;
    int64_t most_registers = 0;
    for (const Pipeline *pipeline = gpu->pipelines.first; pipeline; pipeline = pipeline->next) {
        if (pipeline->users == 0) continue;
        long long registers = statistic(gpu, pipeline, "VGPRs"), scratch = statistic(gpu, pipeline, "Scratch size");
        count++;
        spilling += scratch > 0;
        with_matrices += uses_matrices(gpu, pipeline);
        most_registers = larger(most_registers, registers);
        if (!lists_all && scratch == 0) continue;
        printf("    %s: %lld registers, %lld bytes spilled, %lld instructions, %lld subgroups a SIMD; constants",
               pipeline->shader->name, registers, scratch, (long long)statistic(gpu, pipeline, "Instructions"),
               (long long)statistic(gpu, pipeline, "Subgroups per SIMD"));
        for (int id = 0; id < 32; id++) printf(" %d", (int)pipeline->constants[id]);
        printf("\n");
    }
    printf("  %s: %d pipelines, %d with WMMA, %d that spill, at most %lld registers\n", title, count, with_matrices,
           spilling, (long long)most_registers);
    return spilling == 0 && (with_matrices > 0 || !expects_matrices);
}

static void require(anl_status status) {
    if (status == ANL_OK) return;
    (void)fprintf(stderr, "%s\n", anl_error_message());
    exit(1);
}

static bool report_model(anl_context *context, const char *path, bool is_half, bool has_matrices, bool lists_all) {
    anl_model *model;
    anl_session *session;
    require(
        anl_model_load(context, path, &(anl_model_options){is_half ? ANL_PRECISION_FP16 : ANL_PRECISION_FP32}, &model));
    require(anl_session_create(model, &session));
    require(anl_session_prepare(session));
    char title[256];
    (void)snprintf(title, sizeof title, "%s, %s", basename(path), is_half ? "fp16" : "fp32");
    bool is_well = report((Gpu *)context->device, title, is_half && has_matrices, lists_all);
    anl_session_destroy(session);
    anl_model_destroy(model);
    return is_well;
}

int main(int argc, char **argv) {
    if (argc < 4) return 2;
    Layout *layout = strcmp(argv[1], "rdna3") == 0 ? layout_rdna3 : strcmp(argv[1], "rdna4") == 0 ? layout_rdna4 : NULL;
    setenv("ANYLANE_DISABLE", "self-test", true);
    require(capture_statistics() ? ANL_OK : ANL_ERROR_NO_DEVICE);
    anl_context *context;
    require(anl_context_create(&(anl_context_options){"vulkan:0", .cache_directory = ""}, &context));
    if (layout) layout_apply(layout, &((Gpu *)context->device)->adapter.traits);

    bool is_well = true;
    for (int i = 3; i < argc; i++)
        for (int is_half = 0; is_half < 2; is_half++)
            is_well &= report_model(context, argv[i], is_half, layout != NULL, strcmp(argv[2], "all") == 0);
    anl_context_destroy(context);
    return is_well ? 0 : 1;
}
