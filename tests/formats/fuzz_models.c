// A libFuzzer target: reads any bytes as a model, runs it on the CPU if it is small, and edits its graph.
#include <anylane/anylane.h>

#include <string.h>

enum { OPERATION_LIMIT = 1 << 22, BYTE_LIMIT = 1 << 20 };

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

// Zeros, with 2 for whatever the model leaves open.
static bool bind_input(anl_model *model, anl_session *session, size_t index) {
    anl_tensor_info info = *anl_model_input(model, index);
    if (info.shape.rank == ANL_UNKNOWN) info.shape = (anl_shape){4, {1, 2, 2, 2}};
    size_t bytes = anl_dtype_size(info.dtype);
    for (int axis = 0; axis < info.shape.rank; axis++) {
        if (info.shape.dims[axis] == ANL_UNKNOWN) info.shape.dims[axis] = 2;
        bytes *= (size_t)info.shape.dims[axis];
    }
    anl_tensor *tensor;
    void *elements;
    if (bytes > BYTE_LIMIT || anl_tensor_create(anl_model_context(model), info.dtype, &info.shape, &tensor) != ANL_OK)
        return false;
    bool bound = anl_tensor_map(tensor, ANL_WRITE, &elements) == ANL_OK;
    if (bound && bytes) memset(elements, 0, bytes);
    bound = bound && anl_tensor_unmap(tensor) == ANL_OK && anl_session_bind_input(session, index, tensor) == ANL_OK;
    anl_tensor_destroy(tensor);
    return bound;
}

static void run(anl_context *context, const anl_graph *graph) {
    anl_model *model;
    anl_session *session;
    if (anl_model_create(context, graph, NULL, &model) != ANL_OK) return;
    if (anl_session_create(model, &session) == ANL_OK) {
        bool ready = true;
        for (size_t i = 0; ready && i < anl_model_input_count(model); i++) ready = bind_input(model, session, i);
        anl_session_info info;
        ready = ready && anl_session_describe(session, &info) == ANL_OK;
        if (ready && info.operations <= OPERATION_LIMIT && info.working_bytes <= BYTE_LIMIT) anl_session_run(session);
        anl_session_destroy(session);
    }
    anl_model_destroy(model);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    static anl_context *context;
    if (!context && anl_context_create(&(anl_context_options){"cpu", 1, ""}, &context) != ANL_OK) return -1;
    anl_graph *graph;
    if (anl_graph_read_buffer(data, size, &graph) != ANL_OK) return 0;
    run(context, graph);
    if (anl_graph_cut(graph, NULL, 0, NULL, 0) == ANL_OK) anl_graph_join(graph, graph, NULL, 0);
    anl_graph_destroy(graph);
    return 0;
}
