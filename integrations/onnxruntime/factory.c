// What ONNX Runtime calls first: the library's entry points, the factory, and a provider for each session.
#include "provider.h"

#include <limits.h>
#include <string.h>

#define PROVIDER_NAME "AnylaneExecutionProvider"
#define OPTION_PREFIX "ep.anylaneexecutionprovider."

enum { MESSAGE_CAPACITY = 2048 };

const OrtApi *ort;

OrtStatus *fail(OrtErrorCode code, const char *format, ...) {
    char message[MESSAGE_CAPACITY];
    va_list arguments;
    va_start(arguments, format);
    (void)vsnprintf(message, sizeof message, format, arguments);
    va_end(arguments);
    return ort->CreateStatus(code, message);
}

OrtStatus *status_from(anl_status status) {
    OrtErrorCode code = ORT_FAIL;
    switch (status) {
    case ANL_OK: return NULL;
    case ANL_ERROR_ARGUMENT: code = ORT_INVALID_ARGUMENT; break;
    case ANL_ERROR_MODEL: code = ORT_INVALID_GRAPH; break;
    case ANL_ERROR_UNSUPPORTED: code = ORT_NOT_IMPLEMENTED; break;
    default: break;
    }
    return fail(code, "%s", anl_error_message());
}

void provider_log(const Provider *provider, OrtLoggingLevel level, const char *format, ...) {
    char message[MESSAGE_CAPACITY];
    va_list arguments;
    va_start(arguments, format);
    (void)vsnprintf(message, sizeof message, format, arguments);
    va_end(arguments);
    ort->ReleaseStatus(ort->Logger_LogMessage(provider->logger, level, message, ORT_TSTR("anylane"), 0, PROVIDER_NAME));
}

// ---- Providers ----

static const char *provider_name(const OrtEp *base) {
    (void)base;
    return PROVIDER_NAME;
}

static OrtStatus *provider_claim(OrtEp *base, const OrtGraph *graph, OrtEpGraphSupportInfo *support) {
    Scratch scratch = {0};
    OrtStatus *status = partition(&scratch, (Provider *)base, graph, support);
    scratch_free(&scratch);
    return status;
}

static void provider_release_kernels(OrtEp *base, OrtNodeComputeInfo **kernels, size_t count) {
    (void)base;
    for (size_t i = 0; i < count; i++) {
        kernel_destroy(kernels[i]);
        kernels[i] = NULL;
    }
}

static OrtStatus *provider_compile(OrtEp *base, const OrtGraph **groups, const OrtNode **fused, size_t count,
                                   OrtNodeComputeInfo **kernels, OrtNode **context_nodes) {
    (void)context_nodes;
    for (size_t i = 0; i < count; i++) {
        OrtStatus *status = kernel_create((Provider *)base, groups[i], fused[i], &kernels[i]);
        if (!status) continue;
        provider_release_kernels(base, kernels, i + 1);
        return status;
    }
    return NULL;
}

static OrtStatus *read_option(Provider *provider, anl_context_options *options, const char *key, const char *value) {
    if (strcmp(key, "device") == 0) {
        options->device = value;
    } else if (strcmp(key, "cache_directory") == 0) {
        options->cache_directory = value;
    } else if (strcmp(key, "precision") == 0) {
        if (strcmp(value, "fp16") != 0 && strcmp(value, "fp32") != 0)
            return fail(ORT_INVALID_ARGUMENT, "precision must be fp16 or fp32, not \"%s\"", value);
        provider->precision = strcmp(value, "fp16") == 0 ? ANL_PRECISION_FP16 : ANL_PRECISION_FP32;
    } else if (strcmp(key, "threads") == 0) {
        char *end;
        long long threads = strtoll(value, &end, 10);
        if (*end || threads < 1 || threads > INT_MAX)
            return fail(ORT_INVALID_ARGUMENT, "threads must be a positive number, not \"%s\"", value);
        options->threads = (int)threads;
    } else {
        return fail(ORT_INVALID_ARGUMENT,
                    "there is no option \"%s\"; there are device, precision, threads and cache_directory", key);
    }
    return NULL;
}

static OrtStatus *provider_open(Provider *provider, const OrtKeyValuePairs *settings) {
    const char *const *keys, *const *values;
    size_t count;
    ort->GetKeyValuePairs(settings, &keys, &values, &count);
    anl_context_options options = {0};
    for (size_t i = 0; i < count; i++)
        if (strncmp(keys[i], OPTION_PREFIX, strlen(OPTION_PREFIX)) == 0)
            TRY(read_option(provider, &options, keys[i] + strlen(OPTION_PREFIX), values[i]));
    TRY_ANYLANE(anl_context_create(&options, &provider->context));

    const anl_device_info *device = anl_context_device(provider->context);
    bool fell_back = device->kind == ANL_DEVICE_CPU && (!options.device || strcmp(options.device, "auto") == 0);
    provider_log(provider, fell_back ? ORT_LOGGING_LEVEL_WARNING : ORT_LOGGING_LEVEL_INFO, "running on %s (%s): %s",
                 device->id, device->name, anl_context_reason(provider->context));
    return NULL;
}

static void provider_destroy(OrtEpFactory *factory, OrtEp *base) {
    (void)factory;
    if (base) anl_context_destroy(((Provider *)base)->context);
    free(base);
}

static OrtStatus *provider_create(OrtEpFactory *factory, const OrtHardwareDevice *const *devices,
                                  const OrtKeyValuePairs *const *metadata, size_t device_count,
                                  const OrtSessionOptions *options, const OrtLogger *logger, OrtEp **result) {
    (void)devices, (void)metadata, (void)device_count;
    Provider *provider = malloc(sizeof *provider);
    if (!provider) return out_of_memory();
    *provider = (Provider){
        .base = {.ort_version_supported = ORT_API_VERSION,
                 .GetName = provider_name,
                 .GetCapability = provider_claim,
                 .Compile = provider_compile,
                 .ReleaseNodeComputeInfos = provider_release_kernels},
        .logger = logger,
    };
    OrtKeyValuePairs *settings = NULL;
    OrtStatus *status = ort->GetSessionOptionsConfigEntries(options, &settings);
    if (!status) status = provider_open(provider, settings);
    ort->ReleaseKeyValuePairs(settings);
    *result = status ? NULL : &provider->base;
    if (status) provider_destroy(factory, &provider->base);
    return status;
}

// ---- The factory ----

static const char *factory_name(const OrtEpFactory *factory) {
    (void)factory;
    return PROVIDER_NAME;
}

static const char *factory_vendor(const OrtEpFactory *factory) {
    (void)factory;
    return "Anylane";
}

static uint32_t factory_vendor_number(const OrtEpFactory *factory) {
    (void)factory;
    return 0;
}

static const char *factory_version(const OrtEpFactory *factory) {
    (void)factory;
    return anl_version();
}

// The provider attaches to the CPU, whose memory its tensors are in. Its own option picks the GPU.
static OrtStatus *factory_devices(OrtEpFactory *factory, const OrtHardwareDevice *const *hardware,
                                  size_t hardware_count, OrtEpDevice **devices, size_t capacity, size_t *count) {
    *count = 0;
    for (size_t i = 0; i < hardware_count && capacity > 0 && *count == 0; i++) {
        if (ort->HardwareDevice_Type(hardware[i]) != OrtHardwareDeviceType_CPU) continue;
        TRY(ort->GetEpApi()->CreateEpDevice(factory, hardware[i], NULL, NULL, devices));
        *count = 1;
    }
    return NULL;
}

static OrtStatus *factory_transfers(OrtEpFactory *factory, OrtDataTransferImpl **transfers) {
    (void)factory;
    *transfers = NULL;
    return NULL;
}

static bool factory_has_streams(const OrtEpFactory *factory) {
    (void)factory;
    return false;
}

EXPORTED OrtStatus *CreateEpFactories(const char *name, const OrtApiBase *base, const OrtLogger *logger,
                                      OrtEpFactory **factories, size_t capacity, size_t *count);
EXPORTED OrtStatus *ReleaseEpFactory(OrtEpFactory *factory);

OrtStatus *CreateEpFactories(const char *name, const OrtApiBase *base, const OrtLogger *logger,
                             OrtEpFactory **factories, size_t capacity, size_t *count) {
    (void)name, (void)logger;
    static OrtEpFactory factory = {
        .ort_version_supported = ORT_API_VERSION,
        .GetName = factory_name,
        .GetVendor = factory_vendor,
        .GetVendorId = factory_vendor_number,
        .GetVersion = factory_version,
        .GetSupportedDevices = factory_devices,
        .CreateEp = provider_create,
        .ReleaseEp = provider_destroy,
        .CreateDataTransfer = factory_transfers,
        .IsStreamAware = factory_has_streams,
    };
    ort = base->GetApi(ORT_API_VERSION);
    if (!ort) {
        ort = base->GetApi(1);
        return fail(ORT_FAIL, "Anylane needs ONNX Runtime 1.%d or later, not %s", ORT_API_VERSION,
                    base->GetVersionString());
    }
    *count = capacity > 0;
    if (*count) factories[0] = &factory;
    return NULL;
}

OrtStatus *ReleaseEpFactory(OrtEpFactory *factory) {
    (void)factory;
    return NULL;
}
