// Contexts, their switches, and tensors.
#include "objects.h"

#include <rml/RadeonML_dml.h>
#include <rml/RadeonML_miopen.h>

static rml_status create_plain_tensor(rml_context context, const anl_tensor_info *info, void *buffer,
                                      rml_tensor tensor) {
    (void)buffer;
    return status_from(anl_tensor_create(context->context, info->dtype, &info->shape, &tensor->tensor));
}

rml_status context_create(anl_context *opened, const Neighbour *neighbour, rml_context *context) {
    if (!(*context = malloc(sizeof **context))) {
        anl_context_destroy(opened);
        return FAIL_OUT_OF_MEMORY();
    }
    **context = (struct RmlContext){.references = 1, .context = opened, .neighbour = neighbour};
    log_line("using %s: %s", anl_context_device(opened)->name, anl_context_reason(opened));
    return RML_OK;
}

rml_status rmlCreateDefaultContext(const rml_context_params *params, rml_context *context) {
    static const Neighbour none = {create_plain_tensor};
    REQUIRE_ARGUMENTS(context);
    *context = NULL;
    anl_device_info devices[ANL_MAX_DEVICES];
    anl_context_options options = {0};
    if (params && params->device_idx != RML_DEVICE_IDX_UNSPECIFIED) {
        size_t count;
        TRY_ANYLANE(anl_list_devices(devices, &count));
        if (params->device_idx > count)
            return FAIL(RML_ERROR_BAD_PARAMETER, "there is no device %u; this machine has %zu",
                        (unsigned)params->device_idx, count);
        options.device = devices[params->device_idx - 1].id;
    }
    anl_context *opened;
    TRY_ANYLANE(anl_context_create(&options, &opened));
    return context_create(opened, &none, context);
}

void rmlReleaseContext(rml_context context) {
    if (!context || --context->references > 0) return;
    anl_context_destroy(context->context);
    if (context->queue) context->neighbour->release(context->queue);
    free(context);
}

rml_status context_wait_for_queue(rml_context context) {
    return context->neighbour->wait_for_queue ? context->neighbour->wait_for_queue(context) : RML_OK;
}

rml_status rmlSetDMLFloat16Allowed(rml_context context, rml_bool flag) {
    REQUIRE_ARGUMENTS(context);
    context->precision = flag ? ANL_PRECISION_FP16 : ANL_PRECISION_FP32;
    return RML_OK;
}

rml_status rmlSetMIOpenAutoTuningOn(rml_context context, rml_bool on) {
    REQUIRE_ARGUMENTS(context);
    context->tunes = on;
    return RML_OK;
}

// ---- Tensors ----

rml_status tensor_create(rml_context context, void *buffer, const rml_tensor_info *info, rml_access_mode mode,
                         rml_tensor *tensor) {
    anl_tensor_info converted;
    *tensor = NULL;
    TRY(fixed_info_to_anylane(info, &converted));
    if (mode != RML_ACCESS_MODE_READ_ONLY && mode != RML_ACCESS_MODE_READ_WRITE && mode != RML_ACCESS_MODE_WRITE_ONLY &&
        mode != RML_ACCESS_MODE_DEVICE_ONLY)
        return FAIL(RML_ERROR_BAD_PARAMETER, "%d is not an access mode", (int)mode);
    if (!(*tensor = malloc(sizeof **tensor))) return FAIL_OUT_OF_MEMORY();
    **tensor = (struct RmlTensor){.references = 1, .context = context, .info = *info, .mode = mode};
    context->references++;
    rml_status status = context->neighbour->create_tensor(context, &converted, buffer, *tensor);
    if (status == RML_OK) return RML_OK;
    rmlReleaseTensor(*tensor);
    *tensor = NULL;
    return status;
}

rml_status rmlCreateTensor(rml_context context, const rml_tensor_info *info, rml_access_mode mode, rml_tensor *tensor) {
    REQUIRE_ARGUMENTS(context && info && tensor);
    return tensor_create(context, NULL, info, mode, tensor);
}

rml_status rmlGetTensorInfo(rml_tensor tensor, rml_tensor_info *info) {
    REQUIRE_ARGUMENTS(tensor && info);
    *info = tensor->info;
    return RML_OK;
}

rml_status rmlMapTensor(rml_tensor tensor, void **data, size_t *size) {
    REQUIRE_ARGUMENTS(tensor && data);
    if (tensor->mode == RML_ACCESS_MODE_DEVICE_ONLY)
        return FAIL(RML_ERROR_BAD_PARAMETER, "the tensor is for the device only");
    TRY(context_wait_for_queue(tensor->context));
    if (size) *size = anl_tensor_bytes(tensor->tensor);
    anl_access access = tensor->mode == RML_ACCESS_MODE_READ_ONLY    ? ANL_READ
                        : tensor->mode == RML_ACCESS_MODE_WRITE_ONLY ? ANL_WRITE
                                                                     : ANL_READ_WRITE;
    return status_from(anl_tensor_map(tensor->tensor, access, data));
}

// AMD's samples pass the wrong pointer here, and go on to read the elements, which Anylane keeps there.
rml_status rmlUnmapTensor(rml_tensor tensor, void *data) {
    (void)data;
    REQUIRE_ARGUMENTS(tensor);
    return status_from(anl_tensor_unmap(tensor->tensor));
}

void rmlReleaseTensor(rml_tensor tensor) {
    if (!tensor || --tensor->references > 0) return;
    anl_tensor_destroy(tensor->tensor);
    if (tensor->buffer) tensor->context->neighbour->release(tensor->buffer);
    rmlReleaseContext(tensor->context);
    free(tensor);
}
