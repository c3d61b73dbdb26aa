// A session: a model's shapes, bindings, carried state and prepared plans, for one thread at a time.
#include "runtime/session.h"

#include "base/error.h"
#include "runtime/context.h"
#include "runtime/opencl.h"
#include "runtime/tensor.h"

static const anl_tensor_info *declared_input(const anl_session *session, size_t index) {
    const Network *network = session->model->network;
    return &network->values[network->inputs[index]].info;
}

static const char *output_name(const anl_session *session, size_t index) {
    const Network *network = session->model->network;
    return network->values[network->outputs[index]].info.name;
}

static void replace_tensor(anl_tensor **slot, anl_tensor *tensor) {
    tensor_retain(tensor);
    anl_tensor_destroy(*slot);
    *slot = tensor;
}

static anl_status session_initialize(anl_session *session) {
    anl_context *context = session->model->context;
    const Network *network = session->model->network;
    session->engine = (Engine){
        .device = context->device,
        .target = {context->device, session->model->half_policy, context->evaluator},
        .weights = &session->model->weights,
        .tuning = &context->tuning,
    };
    session->arguments = ALLOCATE(Argument, (size_t)network->input_count);
    session->inputs = ALLOCATE(anl_tensor *, (size_t)network->input_count);
    session->outputs = ALLOCATE(SessionOutput, (size_t)network->output_count);
    session->claims = ALLOCATE(Claim, (size_t)network->input_count + (size_t)network->output_count);
    if (!session->arguments || !session->inputs || !session->outputs || !session->claims) return FAIL_OUT_OF_MEMORY();
    for (size_t i = 0; i < (size_t)network->input_count; i++) {
        const anl_tensor_info *declared = declared_input(session, i);
        Fact *fact = &session->arguments[i].fact;
        fact->dtype = declared->dtype;
        fact->shape = shape_is_valid(&declared->shape) ? declared->shape : (anl_shape){ANL_UNKNOWN};
        if (i >= anl_model_input_count(session->model))
            TRY(anl_tensor_create(context, declared->dtype, &declared->shape, &session->inputs[i]));
    }
    TRY(anl_session_reset(session));
    return runner_create(&session->engine, network, &session->runner);
}

anl_status anl_session_create(anl_model *model, anl_session **session) {
    REQUIRE_ARGUMENTS(model && session);
    *session = ALLOCATE(anl_session, 1);
    if (!*session) return FAIL_OUT_OF_MEMORY();
    references_add(&model->references);
    (*session)->model = model;
    anl_status status = session_initialize(*session);
    if (status != ANL_OK) {
        anl_session_destroy(*session);
        *session = NULL;
    }
    return model_blame(model, status);
}

// The caller's inputs and then its outputs, as one list. NULL where nothing is bound.
static anl_tensor *bound_tensor(const anl_session *session, size_t index) {
    size_t input_count = anl_model_input_count(session->model);
    return index < input_count ? session->inputs[index] : session->outputs[index - input_count].bound;
}

// Tensors that came from OpenCL are ours only during a run.
static anl_status borrow_tensors(anl_session *session) {
    size_t input_count = anl_model_input_count(session->model), *index = &session->borrowed_count;
    for (; *index < input_count + anl_model_output_count(session->model); ++*index)
        TRY(opencl_borrow(bound_tensor(session, *index), *index < input_count ? ANL_READ : ANL_WRITE));
    return ANL_OK;
}

static anl_status give_back_tensors(anl_session *session, anl_status status) {
    while (session->borrowed_count > 0)
        status = opencl_give_back(bound_tensor(session, --session->borrowed_count), status);
    return status;
}

void anl_session_destroy(anl_session *session) {
    if (!session || !references_drop(&session->references)) return;
    if (session->submitted) (void)give_back_tensors(session, runner_wait(session->runner));
    runner_destroy(session->runner);
    const Network *network = session->model->network;
    for (int i = 0; session->inputs && i < network->input_count; i++) anl_tensor_destroy(session->inputs[i]);
    for (int i = 0; session->outputs && i < network->output_count; i++) {
        anl_tensor_destroy(session->outputs[i].bound);
        anl_tensor_destroy(session->outputs[i].own);
    }
    profile_clear(&session->profile);
    memory_free(session->arguments);
    memory_free((void *)session->inputs);
    memory_free(session->outputs);
    memory_free(session->claims);
    anl_model_destroy(session->model);
    memory_free(session);
}

anl_status session_require_idle(const anl_session *session) {
    REQUIRE_ARGUMENTS(session);
    return session->submitted ? FAIL(ANL_ERROR_ARGUMENT, "a run was submitted and has not been waited for") : ANL_OK;
}

static anl_status require_index(size_t index, size_t count, const char *side) {
    return index < count ? ANL_OK
                         : FAIL(ANL_ERROR_ARGUMENT, "there is no %s %zu; the model has %zu", side, index, count);
}

static anl_status require_reachable(const anl_session *session, const anl_tensor *tensor) {
    if (!tensor || !tensor->context || tensor->context == session->model->context) return ANL_OK;
    return FAIL(ANL_ERROR_ARGUMENT, "the tensor belongs to another context than the model's, anl_model_context");
}

static anl_status set_input(anl_session *session, size_t index, anl_dtype dtype, const anl_shape *shape) {
    const anl_tensor_info *declared = declared_input(session, index);
    if (declared->dtype && dtype != declared->dtype)
        return FAIL(ANL_ERROR_ARGUMENT, "input \"%s\" takes %s, not %s", declared->name,
                    anl_dtype_name(declared->dtype), anl_dtype_name(dtype));
    bool fits = shape_is_valid(shape) && (declared->shape.rank == ANL_UNKNOWN || declared->shape.rank == shape->rank);
    for (int axis = 0; fits && axis < declared->shape.rank; axis++)
        fits = declared->shape.dims[axis] == ANL_UNKNOWN || declared->shape.dims[axis] == shape->dims[axis];
    if (!fits)
        return FAIL(ANL_ERROR_ARGUMENT, "input \"%s\" takes the shape %s, not %s", declared->name,
                    shape_text(&declared->shape).text, shape_text(shape).text);
    session->arguments[index].fact = (Fact){.dtype = dtype, .shape = *shape};
    session->shapes_are_prepared = false;
    return ANL_OK;
}

anl_status anl_session_set_shape(anl_session *session, size_t index, const anl_shape *shape) {
    REQUIRE_ARGUMENTS(shape);
    TRY(session_require_idle(session));
    TRY(require_index(index, anl_model_input_count(session->model), "input"));
    return model_blame(session->model, set_input(session, index, session->arguments[index].fact.dtype, shape));
}

anl_status anl_session_bind_input(anl_session *session, size_t index, anl_tensor *tensor) {
    TRY(session_require_idle(session));
    TRY(require_index(index, anl_model_input_count(session->model), "input"));
    TRY(require_reachable(session, tensor));
    if (tensor) TRY(model_blame(session->model, set_input(session, index, tensor->dtype, &tensor->shape)));
    replace_tensor(&session->inputs[index], tensor);
    return ANL_OK;
}

anl_status anl_session_bind_output(anl_session *session, size_t index, anl_tensor *tensor) {
    TRY(session_require_idle(session));
    TRY(require_index(index, anl_model_output_count(session->model), "output"));
    TRY(require_reachable(session, tensor));
    SessionOutput *output = &session->outputs[index];
    if (output->written == output->bound && output->bound != tensor) output->written = NULL;
    replace_tensor(&output->bound, tensor);
    return ANL_OK;
}

anl_status session_prepare(anl_session *session, Prepared **first) {
    TRY(session_require_idle(session));
    *first = session->runner->cache.used;
    if (*first && session->shapes_are_prepared) return ANL_OK;
    for (size_t i = 0; i < anl_model_input_count(session->model); i++) {
        const anl_tensor_info *declared = declared_input(session, i);
        if (session->arguments[i].fact.shape.rank != ANL_UNKNOWN && session->arguments[i].fact.dtype) continue;
        return model_blame(session->model,
                           FAIL(ANL_ERROR_ARGUMENT, "input \"%s\" has the open shape %s; give it a shape",
                                declared->name, shape_text(&declared->shape).text));
    }
    TRY(model_blame(session->model, runner_prepare(session->runner, session->arguments, first)));
    session->shapes_are_prepared = true;
    return ANL_OK;
}

anl_status anl_session_prepare(anl_session *session) {
    Prepared *first;
    return session_prepare(session, &first);
}

static bool tensor_fits(const anl_tensor *tensor, const Fact *fact) {
    return tensor && tensor->dtype == fact->dtype && shape_equal(&tensor->shape, &fact->shape);
}

// Shapes that alternate take turns in the same memory, so neither an allocation nor the commands are made again.
static anl_status fit_own_tensor(anl_session *session, int index, const Fact *fact) {
    SessionOutput *output = &session->outputs[index];
    anl_tensor *own = output->own;
    // The caller may have fed the session's own tensor back in as an input.
    bool is_free = own && !own->mapped && !output->is_overlapped;
    if (is_free && tensor_fits(own, fact)) return ANL_OK;
    int64_t bytes = fact_bytes(fact);
    if (is_free && own->references == 0 && bytes > 0 && bytes <= output->own_capacity) {
        own->dtype = fact->dtype;
        own->shape = fact->shape;
        own->binding.memory->bytes = bytes;
        return ANL_OK;
    }
    replace_tensor(&output->own, NULL);
    output->own_capacity = bytes;
    return anl_tensor_create(session->model->context, fact->dtype, &fact->shape, &output->own);
}

static anl_status place_output(void *context, int index, const Fact *fact, Binding *binding) {
    anl_session *session = context;
    const Network *network = session->model->network;
    SessionOutput *output = &session->outputs[index];
    const char *name = output_name(session, (size_t)index);
    bool is_state = (size_t)index >= anl_model_output_count(session->model);
    const anl_tensor *required =
        is_state ? session->inputs[index - network->output_count + network->input_count] : output->bound;
    if (required && !tensor_fits(required, fact))
        return FAIL(ANL_ERROR_ARGUMENT, "output \"%s\" is %s %s, but its tensor is %s %s", name,
                    anl_dtype_name(fact->dtype), shape_text(&fact->shape).text, anl_dtype_name(required->dtype),
                    shape_text(&required->shape).text);
    if (output->bound && (output->bound->mapped || output->is_overlapped))
        return FAIL(ANL_ERROR_ARGUMENT, "the tensor of output \"%s\" is still mapped, or is bound twice", name);
    if (!output->bound) TRY(fit_own_tensor(session, index, fact));
    output->written = output->bound ? output->bound : output->own;
    *binding = output->written->binding;
    return ANL_OK;
}

static void forget_outputs(anl_session *session) {
    for (int i = 0; i < session->model->network->output_count; i++) session->outputs[i].written = NULL;
}

// A run reads its inputs after it has begun to write its outputs, so an output may share no byte with the others.
static void find_overlapped_outputs(anl_session *session) {
    const Network *network = session->model->network;
    Claim *end = session->claims;
    for (int i = 0; i < network->input_count; i++) *end++ = claim_of(session->inputs[i], true, NULL);
    for (SessionOutput *output = session->outputs; output < session->outputs + network->output_count; output++) {
        output->is_overlapped = false;
        if (output->bound)
            *end++ = claim_of(output->bound, true, &output->is_overlapped);
        else if (output->own)
            *end++ = claim_of(output->own, false, &output->is_overlapped);
    }
    claims_mark_overlapped(session->claims, (size_t)(end - session->claims));
}

static anl_status take_arguments(anl_session *session) {
    forget_outputs(session);
    for (size_t i = 0; i < (size_t)session->model->network->input_count; i++) {
        const anl_tensor *tensor = session->inputs[i];
        const char *name = declared_input(session, i)->name;
        if (!tensor) return FAIL(ANL_ERROR_ARGUMENT, "input \"%s\" was not given", name);
        if (tensor->mapped) return FAIL(ANL_ERROR_ARGUMENT, "the tensor of input \"%s\" is still mapped", name);
        if (!tensor_fits(tensor, &session->arguments[i].fact))
            return FAIL(ANL_ERROR_ARGUMENT, "input \"%s\" was given a new shape, but no tensor of that shape", name);
        session->arguments[i].binding = tensor->binding;
    }
    find_overlapped_outputs(session);
    return ANL_OK;
}

anl_status session_connect(anl_session *session, Prepared **only) {
    anl_status status = take_arguments(session);
    if (status == ANL_OK) status = runner_connect(session->runner, session->arguments, place_output, session, only);
    if (status != ANL_OK) forget_outputs(session);
    return status;
}

static anl_status start_run(anl_session *session) {
    TRY(take_arguments(session));
    session->engine.iterations = 0;
    return runner_submit(session->runner, session->arguments, place_output, session);
}

void session_leave_half(anl_session *session) {
    if (session->overflowed) return;
    runner_forget(session->runner);
    session->engine.target.half_policy = HALF_NOWHERE;
    session->overflowed = true;
    session->model->context->overflow_count++;
}

// After an overflow, the whole run is done again.
static anl_status settle(anl_session *session, anl_status status) {
    if (session->engine.overflowed && !session->overflowed) {
        session->engine.overflowed = false;
        session_leave_half(session);
        status = start_run(session);
        if (status == ANL_OK) status = runner_wait(session->runner);
    }
    return status;
}

anl_status session_conclude(anl_session *session, anl_status status) {
    status = give_back_tensors(session, status);
    if (status != ANL_OK) forget_outputs(session);
    return model_blame(session->model, status);
}

anl_status anl_session_submit(anl_session *session) {
    TRY(session_require_idle(session));
    if (session->unattended_count > 0)
        return FAIL(ANL_ERROR_ARGUMENT, "the session has runs that were enqueued or recorded; destroy them first");
    anl_status status = borrow_tensors(session);
    if (status == ANL_OK) status = settle(session, start_run(session));
    if (status != ANL_OK) return session_conclude(session, status);
    session->submitted = true;
    return ANL_OK;
}

anl_status session_await(anl_session *session) {
    session->submitted = false;
    return settle(session, runner_wait(session->runner));
}

anl_status session_rehearse(anl_session *session) {
    TRY(anl_session_submit(session));
    return session_conclude(session, session_await(session));
}

void session_commit_state(anl_session *session) {
    const Network *network = session->model->network;
    for (int i = 1; i <= network->state_count; i++) {
        anl_tensor **input = &session->inputs[network->input_count - i], *old = *input;
        *input = session->outputs[network->output_count - i].own;
        session->outputs[network->output_count - i].own = old;
    }
}

anl_status anl_session_wait(anl_session *session) {
    REQUIRE_ARGUMENTS(session);
    if (!session->submitted) return FAIL(ANL_ERROR_ARGUMENT, "no run was submitted");
    TRY(session_conclude(session, session_await(session)));
    session_commit_state(session);
    return ANL_OK;
}

anl_status anl_session_run(anl_session *session) {
    TRY(anl_session_submit(session));
    return anl_session_wait(session);
}

anl_tensor *anl_session_output(const anl_session *session, size_t index) {
    if (!session || session->submitted || index >= anl_model_output_count(session->model)) return NULL;
    return session->outputs[index].written;
}

anl_status anl_session_reset(anl_session *session) {
    TRY(session_require_idle(session));
    for (size_t i = anl_model_input_count(session->model); i < (size_t)session->model->network->input_count; i++)
        TRY(tensor_clear(session->inputs[i]));
    return ANL_OK;
}
