// A RadeonML model is an Anylane model with its one session.
#include "objects.h"

#include <string.h>

typedef struct Input {
    anl_tensor_info info; // with the shape that was last set
    rml_layout layout;
    bool layout_is_guessed;
    rml_tensor tensor;
} Input;

// What choosing other outputs replaces.
typedef struct Runner {
    anl_model *model;
    anl_session *session;
    rml_tensor *outputs;
} Runner;

struct RmlModel {
    rml_context context;
    rml_graph graph;
    anl_precision precision;
    Input *inputs; // all of the graph's, though the chosen outputs may need fewer
    size_t input_count;
    Runner runner;
    bool is_tuned;
};

static void hold(rml_tensor *slot, rml_tensor tensor) {
    tensor->references++;
    rmlReleaseTensor(*slot);
    *slot = tensor;
}

// ---- Life ----

static void runner_destroy(Runner *runner) {
    anl_session_destroy(runner->session);
    for (size_t i = 0; runner->outputs && i < anl_model_output_count(runner->model); i++)
        rmlReleaseTensor(runner->outputs[i]);
    free((void *)runner->outputs);
    anl_model_destroy(runner->model);
}

static rml_status runner_create(rml_model model, const rml_strings *outputs, Runner *runner) {
    anl_model_options options = {model->precision, outputs->items, outputs->num_items};
    TRY_ANYLANE(anl_model_create(model->context->context, model->graph->graph, &options, &runner->model));
    runner->outputs = (rml_tensor *)calloc(anl_model_output_count(runner->model), sizeof(rml_tensor));
    if (!runner->outputs) return FAIL_OUT_OF_MEMORY();
    return status_from(anl_session_create(runner->model, &runner->session));
}

rml_status rmlSetModelOutputNames(rml_model model, const rml_strings *names) {
    REQUIRE_ARGUMENTS(model && names);
    Runner runner = {0};
    rml_status status = runner_create(model, names, &runner);
    runner_destroy(status == RML_OK ? &model->runner : &runner);
    TRY(status);
    model->runner = runner;
    model->is_tuned = false;
    return RML_OK;
}

static rml_status model_initialize(rml_model model, rml_graph graph) {
    TRY(graph_freeze(graph, &model->graph));
    size_t count = anl_graph_input_count(model->graph->graph);
    if (!(model->inputs = scratch_allocate(&model->graph->memory, count, sizeof(Input)))) return FAIL_OUT_OF_MEMORY();
    for (; model->input_count < count; model->input_count++) {
        const anl_tensor_info *info = anl_graph_input(model->graph->graph, model->input_count);
        rml_op placeholder = graph_find(model->graph, info->name);
        model->inputs[model->input_count] =
            (Input){*info, placeholder ? placeholder->layout : layout_guess(&info->shape), !placeholder};
    }
    return runner_create(model, &(rml_strings){0}, &model->runner);
}

rml_status rmlCreateModelFromGraph(rml_context context, rml_graph graph, rml_model *model) {
    REQUIRE_ARGUMENTS(context && graph && model);
    if (!(*model = malloc(sizeof **model))) return FAIL_OUT_OF_MEMORY();
    **model = (struct RmlModel){.context = context, .precision = context->precision};
    context->references++;
    rml_status status = model_initialize(*model, graph);
    if (status == RML_OK) return RML_OK;
    rmlReleaseModel(*model);
    *model = NULL;
    return status;
}

void rmlReleaseModel(rml_model model) {
    if (!model) return;
    runner_destroy(&model->runner);
    for (size_t i = 0; i < model->input_count; i++) rmlReleaseTensor(model->inputs[i].tensor);
    rmlReleaseGraph(model->graph);
    rmlReleaseContext(model->context);
    free(model);
}

// ---- Inputs ----

// `index` is the runner's.
static Input *input_at(rml_model model, size_t index) {
    Input *input = model->inputs;
    while (strcmp(input->info.name, anl_model_input(model->runner.model, index)->name) != 0) input++;
    return input;
}

rml_status rmlGetModelInputInfo(rml_model model, const char *name, rml_tensor_info *info) {
    REQUIRE_ARGUMENTS(model && info);
    size_t index;
    TRY_ANYLANE(anl_model_find_input(model->runner.model, name, &index));
    const Input *input = input_at(model, index);
    return info_from_anylane(&input->info, input->layout, info);
}

static rml_status set_input_info(rml_model model, size_t index, const rml_tensor_info *info) {
    Input *input = input_at(model, index);
    anl_tensor_info given;
    TRY(fixed_info_to_anylane(info, &given));
    if (given.dtype != input->info.dtype)
        return FAIL(RML_ERROR_BAD_PARAMETER, "input \"%s\" takes %s, not %s", input->info.name,
                    anl_dtype_name(input->info.dtype), anl_dtype_name(given.dtype));
    if (!input->layout_is_guessed && info->layout && input->layout && info->layout != input->layout)
        return FAIL(RML_ERROR_BAD_PARAMETER, "input \"%s\" takes the layout %s, not %s", input->info.name,
                    layout_axes(input->layout), layout_axes(info->layout));
    TRY_ANYLANE(anl_session_set_shape(model->runner.session, index, &given.shape));
    model->is_tuned &= memcmp(given.shape.dims, input->info.shape.dims, sizeof given.shape.dims) == 0;
    input->info.shape = given.shape;
    if (info->layout) input->layout = info->layout;
    return RML_OK;
}

rml_status rmlSetModelInputInfo(rml_model model, const char *name, const rml_tensor_info *info) {
    REQUIRE_ARGUMENTS(model && info);
    size_t index;
    TRY_ANYLANE(anl_model_find_input(model->runner.model, name, &index));
    return set_input_info(model, index, info);
}

rml_status rmlSetModelInput(rml_model model, const char *name, rml_tensor input) {
    REQUIRE_ARGUMENTS(model && input);
    size_t index;
    TRY_ANYLANE(anl_model_find_input(model->runner.model, name, &index));
    if (input->context != model->context) return FAIL(RML_ERROR_BAD_PARAMETER, "the tensor is of another context");
    TRY(set_input_info(model, index, &input->info));
    hold(&input_at(model, index)->tensor, input);
    return RML_OK;
}

// ---- Outputs ----

rml_status rmlPrepareModel(rml_model model) {
    REQUIRE_ARGUMENTS(model);
    for (size_t i = 0; i < anl_model_input_count(model->runner.model); i++) {
        const anl_tensor_info *info = &input_at(model, i)->info;
        if (anl_session_set_shape(model->runner.session, i, &info->shape) != ANL_OK)
            return FAIL(RML_ERROR_MODEL_NOT_READY, "input \"%s\" has unspecified dimensions", info->name);
    }
    return status_from(anl_session_prepare(model->runner.session));
}

// A file's outputs have their channels where its first picture has.
static rml_layout output_layout(rml_model model, const anl_tensor_info *output) {
    rml_op operation = graph_find(model->graph, output->name);
    if (operation && operation->rank == output->shape.rank) return operation->layout;
    for (const Input *input = model->inputs; input < model->inputs + model->input_count; input++)
        if (input->info.shape.rank >= 3)
            return layout_for_rank(output->shape.rank, layout_is_channels_last(input->layout));
    return layout_guess(&output->shape);
}

rml_status rmlGetModelOutputInfo(rml_model model, const char *name, rml_tensor_info *info) {
    REQUIRE_ARGUMENTS(model && info);
    size_t index;
    anl_tensor_info output;
    TRY_ANYLANE(anl_model_find_output(model->runner.model, name, &index));
    TRY(rmlPrepareModel(model));
    TRY_ANYLANE(anl_session_output_info(model->runner.session, index, &output));
    if (output.shape.rank == ANL_UNKNOWN)
        return FAIL(RML_ERROR_UNSUPPORTED_DATA, "the shape of output \"%s\" depends on the data", output.name);
    return info_from_anylane(&output, output_layout(model, &output), info);
}

rml_status rmlGetModelMemoryInfo(rml_model model, rml_memory_info *info) {
    REQUIRE_ARGUMENTS(model && info);
    anl_session_info figures;
    TRY(rmlPrepareModel(model));
    TRY_ANYLANE(anl_session_describe(model->runner.session, &figures));
    info->gpu_total = (size_t)(figures.weight_bytes + figures.working_bytes);
    return RML_OK;
}

rml_status rmlSetModelOutput(rml_model model, const char *name, rml_tensor output) {
    REQUIRE_ARGUMENTS(model && output);
    size_t index;
    TRY_ANYLANE(anl_model_find_output(model->runner.model, name, &index));
    TRY_ANYLANE(anl_session_bind_output(model->runner.session, index, output->tensor));
    hold(&model->runner.outputs[index], output);
    return RML_OK;
}

// ---- Running ----

static rml_status bind_tensors(rml_model model) {
    const Runner *runner = &model->runner;
    for (size_t i = 0; i < anl_model_input_count(runner->model); i++) {
        const Input *input = input_at(model, i);
        if (!input->tensor) return FAIL(RML_ERROR_MODEL_NOT_READY, "input \"%s\" has no tensor", input->info.name);
        TRY_ANYLANE(anl_session_bind_input(runner->session, i, input->tensor->tensor));
    }
    for (size_t i = 0; i < anl_model_output_count(runner->model); i++) {
        const char *name = anl_model_output(runner->model, i)->name;
        if (!runner->outputs[i]) return FAIL(RML_ERROR_MODEL_NOT_READY, "output \"%s\" has no tensor", name);
    }
    return RML_OK;
}

rml_status rmlInfer(rml_model model) {
    REQUIRE_ARGUMENTS(model);
    rml_context context = model->context;
    TRY(bind_tensors(model));
    TRY(context_wait_for_queue(context));
    if (context->tunes && !model->is_tuned) {
        TRY_ANYLANE(anl_session_tune(model->runner.session, NULL));
        model->is_tuned = true;
    }
    TRY_ANYLANE(anl_session_run(model->runner.session));
    if (anl_context_overflowed(context->context) && !atomic_exchange(&context->overflow_logged, true))
        log_line("FP16 overflowed, so that model now runs in FP32");
    return RML_OK;
}

rml_status rmlResetModelStates(rml_model model) {
    REQUIRE_ARGUMENTS(model);
    return status_from(anl_session_reset(model->runner.session));
}
