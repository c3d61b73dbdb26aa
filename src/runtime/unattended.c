// Runs that the host does not attend: enqueued between semaphores, or recorded into the application's commands.
#include "base/error.h"
#include "runtime/session.h"
#include "runtime/sharing.h"
#include "runtime/tensor.h"

// It holds a reference to all that it points to.
struct anl_run {
    anl_session *session;
    Prepared *prepared;
    Recording *recording;
    anl_semaphore *semaphores[2 * ANL_MAX_SEMAPHORES];
    int semaphore_count, tensor_count;
    anl_tensor *tensors[];
};

static anl_status take_semaphores(anl_run *run, const anl_semaphore_value *given, size_t count, SemaphoreList *list) {
    if (count > ANL_MAX_SEMAPHORES)
        return FAIL(ANL_ERROR_ARGUMENT, "%zu semaphores are more than %d", count, ANL_MAX_SEMAPHORES);
    for (; list->count < count; list->count++) {
        anl_semaphore *semaphore = given ? given[list->count].semaphore : NULL;
        if (!semaphore || semaphore->context != run->session->model->context)
            return FAIL(ANL_ERROR_ARGUMENT, "a semaphore is NULL, or belongs to another context than the model's");
        references_add(&semaphore->references);
        run->semaphores[run->semaphore_count++] = semaphore;
        list->handles[list->count] = semaphore->native.handle;
        list->values[list->count] = given[list->count].value;
    }
    return ANL_OK;
}

static anl_status take_tensor(anl_run *run, anl_tensor *tensor, int value) {
    if (tensor->binding.host || tensor->opencl)
        return FAIL(ANL_ERROR_ARGUMENT, "the tensor of \"%s\" is the host's or OpenCL's; only anl_session_run takes it",
                    run->session->model->network->values[value].info.name);
    run->tensors[run->tensor_count++] = tensor_retain(tensor);
    return ANL_OK;
}

static anl_status take_tensors(anl_run *run) {
    anl_session *session = run->session;
    const Network *network = session->model->network;
    for (int i = 0; i < network->input_count; i++) TRY(take_tensor(run, session->inputs[i], network->inputs[i]));
    for (int i = 0; i < network->output_count; i++)
        TRY(take_tensor(run, session->outputs[i].written, network->outputs[i]));
    return ANL_OK;
}

// A plain run swaps the old state's tensor with the new. Commands may be replayed or never run, so they copy instead.
static anl_status start_carrying_state(anl_run *run, UnattendedRun *request) {
    const anl_session *session = run->session;
    const Network *network = session->model->network;
    Carry *carries = ALLOCATE(Carry, (size_t)network->state_count);
    if (!carries) return FAIL_OUT_OF_MEMORY();
    for (int i = 1; i <= network->state_count; i++) {
        Carry carry = {session->outputs[network->output_count - i].own->binding.memory,
                       session->inputs[network->input_count - i]->binding.memory};
        if (carry.to) carries[request->carry_count++] = carry;
    }
    request->carries = carries;
    request->bindings = run->prepared->bindings;
    anl_status status = gpu_unattended_start(run->prepared->executable, request, &run->recording);
    memory_free(carries);
    return status;
}

static anl_status run_start(anl_run *run, const anl_run_order *order, VkCommandBuffer commands) {
    UnattendedRun request = {.commands = commands};
    TRY(take_semaphores(run, order->waits, order->wait_count, &request.order.waits));
    TRY(take_semaphores(run, order->signals, order->signal_count, &request.order.signals));
    Prepared *prepared;
    TRY(session_connect(run->session, &prepared));
    prepared->holders++;
    run->prepared = prepared;
    TRY(take_tensors(run));
    return start_carrying_state(run, &request);
}

static anl_status run_create(anl_session *session, const anl_run_order *order, VkCommandBuffer commands,
                             anl_run **created) {
    *created = NULL;
    TRY(session_require_idle(session));
    TRY((commands ? context_require_borrowed : context_require_gpu)(session->model->context));
    const Network *network = session->model->network;
    size_t tensor_count = (size_t)network->input_count + (size_t)network->output_count;
    anl_run *run = memory_allocate(1, sizeof(anl_run) + tensor_count * sizeof(anl_tensor *));
    if (!run) return FAIL_OUT_OF_MEMORY();
    references_add(&session->references);
    session->unattended_count++;
    run->session = session;
    anl_status status = run_start(run, order ? order : &(anl_run_order){0}, commands);
    if (status != ANL_OK) {
        status = session_conclude(session, status);
        anl_run_destroy(run);
        return status;
    }
    *created = run;
    return ANL_OK;
}

anl_status anl_session_enqueue(anl_session *session, const anl_run_order *order, anl_run **run) {
    REQUIRE_ARGUMENTS(session && run);
    return run_create(session, order, VK_NULL_HANDLE, run);
}

anl_status anl_vulkan_record(anl_session *session, VkCommandBuffer commands, anl_run **run) {
    REQUIRE_ARGUMENTS(session && commands && run);
    return run_create(session, NULL, commands, run);
}

VkDescriptorBufferInfo anl_vulkan_run_faults(const anl_run *run) {
    return run ? gpu_unattended_faults(run->recording) : (VkDescriptorBufferInfo){0};
}

anl_status anl_run_check(anl_run *run, bool *overflowed) {
    REQUIRE_ARGUMENTS(run);
    unsigned faults = 0;
    anl_status status = gpu_unattended_check(run->recording, &faults);
    if (faults & FAULT_OVERFLOW) session_leave_half(run->session);
    if (overflowed) *overflowed = faults & FAULT_OVERFLOW;
    if (status == ANL_OK && !(overflowed && *overflowed)) status = faults_explain(faults);
    return model_blame(run->session->model, status);
}

void anl_run_destroy(anl_run *run) {
    if (!run) return;
    if (run->recording) gpu_unattended_release(run->recording);
    if (run->prepared) run->prepared->holders--;
    for (int i = 0; i < run->tensor_count; i++) anl_tensor_destroy(run->tensors[i]);
    for (int i = 0; i < run->semaphore_count; i++) anl_semaphore_destroy(run->semaphores[i]);
    run->session->unattended_count--;
    anl_session_destroy(run->session);
    memory_free(run);
}
