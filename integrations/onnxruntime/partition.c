// Decides which nodes Anylane takes, and deals them into as few groups as the other nodes allow.
//
// There is no list of operators here. Each node is compiled alone, for the CPU and without its weights, which is quick,
// so whatever the library would refuse later, down to one value of an attribute, stays with ONNX Runtime.
#include "provider.h"

// A constant this small may decide a shape or a mode, so the trial is given its elements.
enum { SMALL_CONSTANT_ELEMENTS = 64 };

typedef struct Trial {
    const Provider *provider;
    anl_context *context;
    Scratch scratch;
    anl_graph *graph;
    anl_model *model;
    anl_session *session;
    bool guessed; // some input's shape is open, so a mismatch may be the guess's fault
} Trial;

static OrtStatus *describe_runnable(const Trial *trial, const OrtValueInfo *value, anl_tensor_info *info) {
    TRY(describe_value(value, info));
    if (info->dtype == ANL_FLOAT64 && anl_context_device(trial->provider->context)->kind != ANL_DEVICE_CPU)
        return fail(ORT_NOT_IMPLEMENTED, "\"%s\" is float64, which does not run on a GPU", info->name);
    return NULL;
}

static OrtStatus *trial_add_input(Trial *trial, const OrtValueInfo *value) {
    anl_tensor_info info;
    TRY(describe_runnable(trial, value, &info));
    trial->guessed |= !shape_is_fixed(&info.shape);
    double count = 1;
    for (int axis = 0; axis < info.shape.rank; axis++) {
        if (info.shape.dims[axis] == ANL_UNKNOWN) info.shape.dims[axis] = 1;
        count *= (double)info.shape.dims[axis];
    }
    const void *data = NULL;
    if (count <= SMALL_CONSTANT_ELEMENTS) TRY(describe_constant(value, &info, &data));
    return status_from(data ? anl_graph_add_constant(trial->graph, &info, data)
                            : anl_graph_add_input(trial->graph, &info));
}

static bool came_before(const Values *values, size_t index) {
    for (size_t i = 0; i < index; i++)
        if (values->items[i] == values->items[index]) return true;
    return false;
}

static OrtStatus *trial_build(Trial *trial, const OrtNode *node) {
    Values inputs, outputs;
    TRY_ANYLANE(anl_graph_create(&trial->graph));
    TRY(translate_node(&trial->scratch, node, trial->graph));
    TRY(node_values(&trial->scratch, node, SIDE_INPUTS, &inputs));
    TRY(node_values(&trial->scratch, node, SIDE_OUTPUTS, &outputs));
    for (size_t i = 0; i < inputs.count; i++)
        if (inputs.items[i] && !came_before(&inputs, i)) TRY(trial_add_input(trial, inputs.items[i]));
    bool is_used = false;
    for (size_t i = 0; i < outputs.count; i++) {
        if (!outputs.items[i]) continue;
        anl_tensor_info info;
        size_t consumers = 0;
        if (!is_used) TRY(ort->ValueInfo_IsGraphOutput(outputs.items[i], &is_used));
        if (!is_used) TRY(ort->ValueInfo_GetValueNumConsumers(outputs.items[i], &consumers));
        is_used |= consumers > 0;
        TRY(describe_runnable(trial, outputs.items[i], &info));
        TRY_ANYLANE(anl_graph_add_output(trial->graph, info.name));
    }
    // A group of such nodes would be a model with no outputs.
    return is_used ? NULL : fail(ORT_NOT_IMPLEMENTED, "nothing uses it");
}

static OrtStatus *trial_run(Trial *trial, const OrtNode *node) {
    const char *owner;
    TRY(ort->Node_GetEpName(node, &owner));
    if (owner && *owner) return fail(ORT_NOT_IMPLEMENTED, "%s has it", owner);
    TRY(trial_build(trial, node));
    TRY_ANYLANE(anl_model_create(trial->context, trial->graph, NULL, &trial->model));
    TRY_ANYLANE(anl_session_create(trial->model, &trial->session));
    anl_status status = anl_session_prepare(trial->session);
    return trial->guessed && status != ANL_ERROR_UNSUPPORTED ? NULL : status_from(status);
}

static OrtStatus *judge(const Provider *provider, anl_context *context, const OrtNode *node, bool *taken) {
    const char *name, *type;
    TRY(ort->Node_GetName(node, &name));
    TRY(ort->Node_GetOperatorType(node, &type));
    Trial trial = {provider, context};
    OrtStatus *refusal = trial_run(&trial, node);
    *taken = !refusal;
    if (refusal)
        provider_log(provider, ORT_LOGGING_LEVEL_INFO, "leaving %s \"%s\": %s", type, name,
                     ort->GetErrorMessage(refusal));
    ort->ReleaseStatus(refusal);
    anl_session_destroy(trial.session);
    anl_model_destroy(trial.model);
    anl_graph_destroy(trial.graph);
    scratch_free(&trial.scratch);
    return NULL;
}

// ---- Groups ----

// The group is the most times that any path to the node comes back to Anylane from a node that was left. No path
// leaves a group and enters it again, so each can become one node.
typedef struct Place {
    bool taken;
    size_t group;
} Place;

typedef struct Placement {
    Nodes nodes;
    size_t *numbers; // of each node, as ONNX Runtime counts them
    Place *places;   // by that number
} Placement;

static OrtStatus *follow_producers(Scratch *scratch, const Placement *placement, size_t index, Side side) {
    Place *place = &placement->places[placement->numbers[index]];
    Values values;
    TRY(node_values(scratch, placement->nodes.items[index], side, &values));
    for (size_t i = 0; i < values.count; i++) {
        const OrtNode *producer = NULL;
        bool is_outside = true;
        if (values.items[i]) TRY(ort->ValueInfo_IsFromOuterScope(values.items[i], &is_outside));
        if (!is_outside) TRY(ort->ValueInfo_GetValueProducer(values.items[i], &producer, NULL));
        if (!producer) continue;
        size_t number;
        TRY(ort->Node_GetId(producer, &number));
        size_t earliest = placement->places[number].group + (place->taken && !placement->places[number].taken);
        if (place->group < earliest) place->group = earliest;
    }
    return NULL;
}

static OrtStatus *place_nodes(Scratch *scratch, const Provider *provider, anl_context *context, Placement *placement) {
    const Nodes *nodes = &placement->nodes;
    size_t highest = 0;
    ALLOCATE(scratch, placement->numbers, nodes->count);
    for (size_t i = 0; i < nodes->count; i++) {
        TRY(ort->Node_GetId(nodes->items[i], &placement->numbers[i]));
        if (highest < placement->numbers[i]) highest = placement->numbers[i];
    }
    ALLOCATE(scratch, placement->places, highest + 1);
    for (size_t i = 0; i < nodes->count; i++) {
        TRY(judge(provider, context, nodes->items[i], &placement->places[placement->numbers[i]].taken));
        TRY(follow_producers(scratch, placement, i, SIDE_INPUTS));
        TRY(follow_producers(scratch, placement, i, SIDE_CAPTURES));
    }
    return NULL;
}

static OrtStatus *claim_groups(Scratch *scratch, const Placement *placement, OrtEpGraphSupportInfo *support) {
    const OrtNodeFusionOptions options = {ORT_API_VERSION, .drop_constant_initializers = true};
    const OrtNode **members;
    ALLOCATE(scratch, members, placement->nodes.count);
    for (size_t group = 0, last = 0; group <= last; group++) {
        size_t count = 0;
        for (size_t i = 0; i < placement->nodes.count; i++) {
            const Place *place = &placement->places[placement->numbers[i]];
            if (last < place->group) last = place->group;
            if (place->taken && place->group == group) members[count++] = placement->nodes.items[i];
        }
        if (count) TRY(ort->GetEpApi()->EpGraphSupportInfo_AddNodesToFuse(support, members, count, &options));
    }
    return NULL;
}

OrtStatus *partition(Scratch *scratch, const Provider *provider, const OrtGraph *graph,
                     OrtEpGraphSupportInfo *support) {
    Placement placement;
    anl_context *context;
    TRY(graph_nodes(scratch, graph, &placement.nodes));
    TRY_ANYLANE(anl_context_create(&(anl_context_options){"cpu", .threads = 1, .cache_directory = ""}, &context));
    OrtStatus *status = place_nodes(scratch, provider, context, &placement);
    anl_context_destroy(context);
    return status ? status : claim_groups(scratch, &placement, support);
}
