// A fused group of nodes as one model, which any number of threads may run at once.
#include "provider.h"

#include <stdatomic.h>
#include <string.h>

enum { MOST_IDLE_SESSIONS = 64 };

// The model's inputs and outputs are the fused node's, in its order.
typedef struct Kernel {
    OrtNodeComputeInfo base;
    const Provider *provider;
    anl_model *model;
    _Atomic(anl_session *) idle[MOST_IDLE_SESSIONS];
    atomic_bool overflow_reported;
} Kernel;

// ---- Running ----

typedef anl_status Binder(anl_session *session, size_t index, anl_tensor *tensor);

static OrtStatus *bind_memory(anl_session *session, Binder *bind, size_t index, const anl_tensor_info *info,
                              void *data) {
    anl_tensor *tensor;
    TRY_ANYLANE(anl_tensor_wrap(info->dtype, &info->shape, data, &tensor));
    OrtStatus *status = status_from(bind(session, index, tensor));
    anl_tensor_destroy(tensor);
    return status;
}

static OrtStatus *allocate_output(OrtKernelContext *call, size_t index, const anl_tensor_info *info, void **data) {
    OrtValue *value;
    anl_tensor_info made = {info->name};
    const void *elements;
    TRY(ort->KernelContext_GetOutput(call, index, info->shape.dims, (size_t)info->shape.rank, &value));
    TRY(describe_tensor(value, &made, &elements));
    if (made.dtype != info->dtype)
        return fail(ORT_FAIL, "\"%s\" is %s, but ONNX Runtime expects %s", info->name, anl_dtype_name(info->dtype),
                    anl_dtype_name(made.dtype));
    *data = (void *)elements;
    return NULL;
}

// For an output whose shape only the run could tell.
static OrtStatus *copy_output(OrtKernelContext *call, size_t index, const char *name, anl_tensor *tensor) {
    void *from, *to;
    TRY(allocate_output(call, index, &(anl_tensor_info){name, anl_tensor_dtype(tensor), *anl_tensor_shape(tensor)},
                        &to));
    TRY_ANYLANE(anl_tensor_map(tensor, ANL_READ, &from));
    memcpy(to, from, anl_tensor_bytes(tensor));
    return status_from(anl_tensor_unmap(tensor));
}

// Every run binds everything anew, so the pointers that it leaves are never used.
static OrtStatus *run(const anl_model *model, anl_session *session, OrtKernelContext *call) {
    anl_tensor_info info;
    for (size_t i = 0; i < anl_model_input_count(model); i++) {
        const OrtValue *value;
        const void *data;
        info.name = anl_model_input(model, i)->name;
        TRY(ort->KernelContext_GetInput(call, i, &value));
        TRY(describe_tensor(value, &info, &data));
        TRY(bind_memory(session, anl_session_bind_input, i, &info, (void *)data));
    }
    bool has_open_outputs = false;
    for (size_t i = 0; i < anl_model_output_count(model); i++) {
        void *data;
        TRY_ANYLANE(anl_session_bind_output(session, i, NULL));
        TRY_ANYLANE(anl_session_output_info(session, i, &info));
        has_open_outputs |= info.shape.rank == ANL_UNKNOWN;
        if (info.shape.rank == ANL_UNKNOWN) continue;
        TRY(allocate_output(call, i, &info, &data));
        TRY(bind_memory(session, anl_session_bind_output, i, &info, data));
    }
    TRY_ANYLANE(anl_session_run(session));
    for (size_t i = 0; has_open_outputs && i < anl_model_output_count(model); i++) {
        TRY_ANYLANE(anl_session_output_info(session, i, &info));
        if (info.shape.rank == ANL_UNKNOWN) TRY(copy_output(call, i, info.name, anl_session_output(session, i)));
    }
    return NULL;
}

static OrtStatus *borrow_session(Kernel *kernel, anl_session **session) {
    for (size_t i = 0; i < MOST_IDLE_SESSIONS; i++)
        if ((*session = atomic_exchange(&kernel->idle[i], NULL))) return NULL;
    return status_from(anl_session_create(kernel->model, session));
}

static void return_session(Kernel *kernel, anl_session *session) {
    for (size_t i = 0; i < MOST_IDLE_SESSIONS && session; i++) session = atomic_exchange(&kernel->idle[i], session);
    anl_session_destroy(session);
}

static OrtStatus *kernel_compute(OrtNodeComputeInfo *base, void *state, OrtKernelContext *call) {
    (void)state;
    Kernel *kernel = (Kernel *)base;
    anl_session *session;
    TRY(borrow_session(kernel, &session));
    OrtStatus *status = run(kernel->model, session, call);
    return_session(kernel, session);
    if (anl_context_overflowed(kernel->provider->context) && !atomic_exchange(&kernel->overflow_reported, true))
        provider_log(kernel->provider, ORT_LOGGING_LEVEL_WARNING, "FP16 overflowed, so the model now runs in FP32");
    return status;
}

static OrtStatus *kernel_create_state(OrtNodeComputeInfo *base, OrtNodeComputeContext *context, void **state) {
    (void)context;
    *state = base;
    return NULL;
}

static void kernel_release_state(OrtNodeComputeInfo *base, void *state) {
    (void)base, (void)state;
}

// ---- Compiling ----

static int compare_addresses(const void *first, const void *second) {
    uintptr_t a = (uintptr_t)*(void *const *)first, b = (uintptr_t)*(void *const *)second;
    return (a > b) - (a < b);
}

static bool has_input(const anl_graph *graph, const char *name) {
    for (size_t i = 0; i < anl_graph_input_count(graph); i++)
        if (strcmp(anl_graph_input(graph, i)->name, name) == 0) return true;
    return false;
}

// Taken from the nodes' inputs, since a body's list of initializers lacks those of the graphs around it.
static OrtStatus *add_constants(Scratch *scratch, const Nodes *nodes, anl_graph *graph) {
    Values *inputs, all = {0};
    size_t total = 0;
    ALLOCATE(scratch, inputs, nodes->count);
    for (size_t i = 0; i < nodes->count; i++) {
        TRY(node_values(scratch, nodes->items[i], SIDE_INPUTS, &inputs[i]));
        total += inputs[i].count;
    }
    ALLOCATE(scratch, all.items, total);
    for (const Values *list = inputs; list < inputs + nodes->count; list++)
        for (size_t i = 0; i < list->count; i++)
            if (list->items[i]) all.items[all.count++] = list->items[i];
    qsort((void *)all.items, all.count, sizeof(void *), compare_addresses);
    for (size_t i = 0; i < all.count; i++) {
        anl_tensor_info info;
        const void *data = NULL;
        if (i == 0 || all.items[i] != all.items[i - 1]) TRY(describe_constant(all.items[i], &info, &data));
        if (data && !has_input(graph, info.name)) TRY_ANYLANE(anl_graph_add_constant(graph, &info, data));
    }
    return NULL;
}

// ONNX Runtime does not hold a run to the shapes that it has inferred, so the inputs are declared without them.
static OrtStatus *build_graph(Scratch *scratch, const OrtGraph *group, const OrtNode *fused, anl_graph *graph) {
    Values inputs, outputs;
    Nodes nodes;
    anl_tensor_info info;
    TRY(node_values(scratch, fused, SIDE_INPUTS, &inputs));
    TRY(node_values(scratch, fused, SIDE_OUTPUTS, &outputs));
    TRY(graph_nodes(scratch, group, &nodes));
    for (size_t i = 0; i < inputs.count; i++) {
        TRY(describe_value(inputs.items[i], &info));
        TRY_ANYLANE(anl_graph_add_input(graph, &(anl_tensor_info){info.name, info.dtype, {ANL_UNKNOWN}}));
    }
    for (size_t i = 0; i < outputs.count; i++) {
        TRY(ort->GetValueInfoName(outputs.items[i], &info.name));
        TRY_ANYLANE(anl_graph_add_output(graph, info.name));
    }
    for (size_t i = 0; i < nodes.count; i++) TRY(translate_node(scratch, nodes.items[i], graph));
    return add_constants(scratch, &nodes, graph);
}

// Where the shapes are fixed, the first run has nothing left to compile.
static OrtStatus *prepare_first_session(Scratch *scratch, Kernel *kernel, const OrtNode *fused) {
    anl_session *session;
    Values inputs;
    TRY_ANYLANE(anl_session_create(kernel->model, &session));
    kernel->idle[0] = session;
    TRY(node_values(scratch, fused, SIDE_INPUTS, &inputs));
    for (size_t i = 0; i < inputs.count; i++) {
        anl_tensor_info info;
        TRY(describe_value(inputs.items[i], &info));
        if (!shape_is_fixed(&info.shape)) return NULL;
        TRY_ANYLANE(anl_session_set_shape(session, i, &info.shape));
    }
    // Shapes that disagree are for a run to report, since these nodes may lie in a branch that is never taken.
    anl_status status = anl_session_prepare(session);
    return status == ANL_ERROR_MODEL || status == ANL_ERROR_ARGUMENT ? NULL : status_from(status);
}

OrtStatus *kernel_create(const Provider *provider, const OrtGraph *group, const OrtNode *fused,
                         OrtNodeComputeInfo **result) {
    Kernel *kernel = calloc(1, sizeof *kernel);
    *result = (OrtNodeComputeInfo *)kernel;
    if (!kernel) return out_of_memory();
    kernel->base = (OrtNodeComputeInfo){ORT_API_VERSION, kernel_create_state, kernel_compute, kernel_release_state};
    kernel->provider = provider;

    anl_graph *graph;
    Scratch scratch = {0};
    anl_model_options options = {provider->precision};
    TRY_ANYLANE(anl_graph_create(&graph));
    OrtStatus *status = build_graph(&scratch, group, fused, graph);
    if (!status) status = status_from(anl_model_create(provider->context, graph, &options, &kernel->model));
    if (!status) status = prepare_first_session(&scratch, kernel, fused);
    anl_graph_destroy(graph);
    scratch_free(&scratch);
    return status;
}

void kernel_destroy(OrtNodeComputeInfo *base) {
    Kernel *kernel = (Kernel *)base;
    if (!kernel) return;
    for (size_t i = 0; i < MOST_IDLE_SESSIONS; i++) anl_session_destroy(kernel->idle[i]);
    anl_model_destroy(kernel->model);
    free(kernel);
}
