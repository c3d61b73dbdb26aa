// Draws a noisy frame with its own Vulkan code, and denoises it in the same command buffer.
// The model takes 3, 6 or 9 planes and gives 3, as Open Image Denoise's rt_ldr.tza and rt_ldr_alb_nrm.tza do.
#include "renderer.h"

#include <anylane/vulkan.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

typedef struct Program {
    Renderer renderer;
    Frame frame;
    Buffer noisy, denoised;
    anl_session *session;
} Program;

static void check(anl_status status) {
    if (status == ANL_OK) return;
    fprintf(stderr, "%s\n", anl_error_message());
    exit(EXIT_FAILURE);
}

// The application says what it wants of the device, and Anylane adds what it gains from.
static anl_context *start_with_anylane(Renderer *renderer) {
    VkDeviceQueueCreateInfo queue = {VK_STRUCTURE_TYPE_DEVICE_QUEUE_CREATE_INFO, .queueFamilyIndex = renderer->family,
                                     .queueCount = 1, .pQueuePriorities = &(float){1}};
    VkPhysicalDeviceVulkan12Features features = {VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_VULKAN_1_2_FEATURES,
                                                 .bufferDeviceAddress = VK_TRUE};
    VkDeviceCreateInfo info = {VK_STRUCTURE_TYPE_DEVICE_CREATE_INFO, &features, .queueCreateInfoCount = 1,
                               .pQueueCreateInfos = &queue};
    anl_vulkan_device vulkan = {vkGetInstanceProcAddr, renderer->instance, renderer->gpu, .create_info = &info};
    anl_vulkan_storage *storage;
    check(anl_vulkan_enable_features(&vulkan, &info, &storage));
    renderer_start(renderer, &info);

    anl_context *context;
    vulkan.device = renderer->device;
    check(anl_vulkan_context_create(&vulkan, NULL, &context));
    anl_vulkan_storage_destroy(storage);
    return context;
}

// The session keeps the tensor alive, and the buffer stays the application's.
static Buffer create_planes(Program *program, anl_context *context, uint32_t channels,
                            anl_status bind(anl_session *, size_t, anl_tensor *)) {
    const Frame *frame = &program->frame;
    anl_shape shape = {4, {1, channels, frame->height, frame->width}};
    Buffer buffer = buffer_create(&program->renderer, sizeof(float) * channels * frame->height * frame->width,
                                  ANL_VULKAN_BUFFER_USAGE, VK_MEMORY_PROPERTY_DEVICE_LOCAL_BIT);
    anl_tensor *tensor;
    check(anl_vulkan_wrap_buffer(context, ANL_FLOAT32, &shape,
                                 &(VkDescriptorBufferInfo){buffer.handle, 0, VK_WHOLE_SIZE}, &tensor));
    check(bind(program->session, 0, tensor));
    anl_tensor_destroy(tensor);
    return buffer;
}

static void load_denoiser(Program *program, anl_context *context, const char *path) {
    anl_model *model;
    size_t input;
    check(anl_model_load(context, path, &(anl_model_options){ANL_PRECISION_FP16}, &model));
    check(anl_model_find_input(model, NULL, &input));
    check(anl_session_create(model, &program->session));
    int64_t channels = anl_model_input(model, input)->shape.dims[1];
    program->frame.channels = channels == 6 || channels == 9 ? (uint32_t)channels : 3;
    program->noisy = create_planes(program, context, program->frame.channels, anl_session_bind_input);
    program->denoised = create_planes(program, context, 3, anl_session_bind_output);
    check(anl_session_prepare(program->session));
    anl_model_destroy(model);
}

// One command buffer holds both. A frame's run is kept until its fence, while the next frame is recorded.
static void draw_and_denoise(Program *program, long frame_count) {
    Renderer *renderer = &program->renderer;
    anl_run *runs[SLOT_COUNT] = {NULL};
    for (long number = 0; number < frame_count + SLOT_COUNT; number++) {
        const Slot *slot = &renderer->slots[number % SLOT_COUNT];
        anl_run **run = &runs[number % SLOT_COUNT];
        if (*run) {
            renderer_wait(renderer, slot);
            check(anl_run_check(*run, NULL));
            anl_run_destroy(*run);
            *run = NULL;
        }
        if (number >= frame_count) continue;
        program->frame.seed++;
        renderer_draw(renderer, slot, program->frame, &program->noisy);
        check(anl_vulkan_record(program->session, slot->commands, run));
        renderer_submit(renderer, slot);
    }
}

static double milliseconds(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return 1e3 * (double)now.tv_sec + 1e-6 * (double)now.tv_nsec;
}

// The root mean square of a picture's difference from the frame drawn with no noise.
static double measure_error(Program *program, const Buffer *picture) {
    Renderer *renderer = &program->renderer;
    Frame clean = {.width = program->frame.width, .height = program->frame.height, .channels = 3};
    size_t count = (size_t)3 * clean.width * clean.height;
    VkMemoryPropertyFlags host = VK_MEMORY_PROPERTY_HOST_VISIBLE_BIT | VK_MEMORY_PROPERTY_HOST_COHERENT_BIT;
    Buffer expected = buffer_create(renderer, count * sizeof(float), ANL_VULKAN_BUFFER_USAGE, host);
    Buffer actual = buffer_create(renderer, count * sizeof(float), ANL_VULKAN_BUFFER_USAGE, host);
    renderer_draw(renderer, renderer->slots, clean, &expected);
    renderer_read_back(renderer->slots, picture, &actual, count * sizeof(float));
    renderer_submit(renderer, renderer->slots);
    renderer_wait(renderer, renderer->slots);
    double sum = 0;
    for (size_t i = 0; i < count; i++) sum += pow(((float *)actual.mapped)[i] - ((float *)expected.mapped)[i], 2);
    buffer_destroy(renderer, &expected);
    buffer_destroy(renderer, &actual);
    return sqrt(sum / (double)count);
}

int main(int count, char **arguments) {
    long numbers[3] = {0};
    for (int i = 0; i < 3 && count == 5; i++) numbers[i] = strtol(arguments[2 + i], NULL, 10);
    if (numbers[0] <= 0 || numbers[1] <= 0 || numbers[2] <= 0) {
        fputs("Usage: render_and_denoise MODEL WIDTH HEIGHT FRAMES\n", stderr);
        return 2;
    }
    Program program = {.frame = {.width = (uint32_t)numbers[0], .height = (uint32_t)numbers[1]}};
    renderer_open(&program.renderer);
    anl_context *context = start_with_anylane(&program.renderer);
    load_denoiser(&program, context, arguments[1]);

    draw_and_denoise(&program, 1);
    double start = milliseconds();
    draw_and_denoise(&program, numbers[2]);
    printf("device: %s\n", anl_context_device(context)->name);
    printf("ms a frame: %.3f\n", (milliseconds() - start) / (double)numbers[2]);
    printf("error before: %.4f\n", measure_error(&program, &program.noisy));
    printf("error after: %.4f\n", measure_error(&program, &program.denoised));

    anl_session_destroy(program.session);
    anl_context_destroy(context);
    buffer_destroy(&program.renderer, &program.noisy);
    buffer_destroy(&program.renderer, &program.denoised);
    renderer_close(&program.renderer);
    return 0;
}
