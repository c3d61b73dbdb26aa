// Listing devices, and turning what a user typed into one of them.
#include "backends/vulkan/sharing.h"
#include "base/arithmetic.h"
#include "base/error.h"
#include "runtime/context.h"

#include <stdio.h>
#include <string.h>
#include <strings.h>

// Selectors that state a wish rather than name a device.
typedef struct Preference {
    const char *selector;
    anl_device_kind favourite;
    bool accepts_cpu;
    const char *reason;
} Preference;

static const Preference preferences[] = {
    {"auto", ANL_DEVICE_DISCRETE_GPU, true, "it is the best GPU here"},
    {"gpu", ANL_DEVICE_DISCRETE_GPU, false, "it is the best GPU here"},
    {"high-performance", ANL_DEVICE_DISCRETE_GPU, true, "it is the best GPU here"},
    {"low-power", ANL_DEVICE_INTEGRATED_GPU, true, "it is the GPU that should draw the least power"},
};

typedef struct DeviceList {
    anl_device_info devices[ANL_MAX_DEVICES];
    size_t count;
} DeviceList;

anl_status anl_list_devices(anl_device_info devices[ANL_MAX_DEVICES], size_t *count) {
    REQUIRE_ARGUMENTS(devices && count);
    *count = vulkan_backend.list_devices(devices, ANL_MAX_DEVICES - 1);
    *count += cpu_backend.list_devices(devices + *count, 1);
    return ANL_OK;
}

// The options say only which device it is.
static anl_status open_with(anl_context *context, const Backend *backend, DeviceOptions options, const char *reason) {
    (void)snprintf(context->reason, sizeof context->reason, "%s", reason);
    options.threads = context->threads;
    options.cache_directory = context->cache_directory;
    Device *device;
    TRY(backend->open(&options, &device));
    context->device = device;
    return ANL_OK;
}

static anl_status open_device(anl_context *context, const Backend *backend, size_t index, const char *reason) {
    return open_with(context, backend, (DeviceOptions){index}, reason);
}

static bool is_real_gpu(const anl_device_info *device) {
    return device->kind == ANL_DEVICE_DISCRETE_GPU || device->kind == ANL_DEVICE_INTEGRATED_GPU;
}

// Among GPUs of one kind, memory is the best sign of size that every driver gives.
static bool is_better(const anl_device_info *device, const anl_device_info *rival, anl_device_kind favourite) {
    if (!rival) return true;
    if (device->kind != rival->kind)
        return device->kind == favourite || (rival->kind != favourite && is_real_gpu(device));
    return device->memory_bytes > rival->memory_bytes;
}

static anl_status open_best_gpu(anl_context *context, const DeviceList *list, const Preference *preference) {
    const anl_device_info *best = NULL;
    for (const anl_device_info *device = list->devices; device < list->devices + list->count; device++)
        if (is_real_gpu(device) && is_better(device, best, preference->favourite)) best = device;
    if (best) {
        anl_status status = open_device(context, &vulkan_backend, (size_t)(best - list->devices), preference->reason);
        return status == ANL_OK ? ANL_OK : FAIL_WITHIN(status, "%s could not be opened", best->name);
    }
    if (list->count == 1) return FAIL_WITHIN(ANL_ERROR_NO_DEVICE, "no Vulkan GPU was found");
    return FAIL(ANL_ERROR_NO_DEVICE, "no Vulkan GPU was found, only a software driver");
}

static anl_status open_preferred(anl_context *context, const DeviceList *list, const Preference *preference) {
    context->automatic = preference->accepts_cpu;
    anl_status status = open_best_gpu(context, list, preference);
    if (status == ANL_OK || status == ANL_ERROR_INTERRUPTED || !preference->accepts_cpu) return status;
    return open_device(context, &cpu_backend, 0, anl_error_message());
}

static anl_status fail_naming_devices(const DeviceList *list, const char *selector) {
    // With the CPU alone, the message is still Vulkan's reason for listing nothing.
    if (list->count == 1)
        error_set("there is no device \"%s\" (%s); this machine has", selector, anl_error_message());
    else
        error_set("there is no device \"%s\"; this machine has", selector);
    for (size_t i = 0; i < list->count; i++)
        error_set("%s%s %s (%s)", anl_error_message(), i ? "," : "", list->devices[i].id, list->devices[i].name);
    return ANL_ERROR_NO_DEVICE;
}

static bool contains_ignoring_case(const char *text, const char *part) {
    for (; *text; text++)
        if (strncasecmp(text, part, strlen(part)) == 0) return true;
    return false;
}

static anl_status open_named(anl_context *context, const DeviceList *list, const char *selector) {
    const anl_device_info *best = NULL;
    for (const anl_device_info *device = list->devices; device < list->devices + list->count; device++) {
        bool matches = strcasecmp(device->id, selector) == 0 || strcasecmp(device->uuid, selector) == 0 ||
                       contains_ignoring_case(device->name, selector);
        if (matches && is_better(device, best, ANL_DEVICE_DISCRETE_GPU)) best = device;
    }
    if (!best) return fail_naming_devices(list, selector);
    if (best->kind == ANL_DEVICE_CPU) return open_device(context, &cpu_backend, 0, "it was asked for");
    return open_device(context, &vulkan_backend, (size_t)(best - list->devices), "it was asked for");
}

static anl_status open_selected(anl_context *context, const char *selector) {
    // Starting Vulkan takes a good part of a second with some drivers.
    if (strcasecmp(selector, "cpu") == 0) return open_device(context, &cpu_backend, 0, "it was asked for");
    const Preference *preference = NULL;
    for (size_t i = 0; i < COUNT_OF(preferences); i++)
        if (strcasecmp(selector, preferences[i].selector) == 0) preference = &preferences[i];
    DeviceList list;
    TRY(anl_list_devices(list.devices, &list.count));
    return preference ? open_preferred(context, &list, preference) : open_named(context, &list, selector);
}

anl_status context_open_device(anl_context *context, const anl_context_options *options,
                               const anl_vulkan_device *borrowed) {
    if (borrowed)
        return open_with(context, &vulkan_backend, (DeviceOptions){.borrowed = borrowed}, "it is the application's");
    if (!options->uuid && !options->luid)
        return open_selected(context, options->device && *options->device ? options->device : "auto");
    size_t index;
    TRY(gpu_find(options->uuid, options->luid, &index));
    return open_device(context, &vulkan_backend, index, "it is the GPU that the application uses");
}
