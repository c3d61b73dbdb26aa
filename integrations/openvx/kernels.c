// The three kernels, each as the graph that it runs, and their registration.
#if __has_include(<VX/vx.h>)
#include "stage.h"

#include <VX/vx_anylane.h>

enum { MOST_PARAMETERS = 5, TEXT_CAPACITY = 4096 };

// ---- Reading parameters, which keep their default where they are NULL ----

static vx_status read_flag(const Stage *stage, vx_reference parameter, vx_bool *flag) {
    vx_enum type;
    if (!parameter) return VX_SUCCESS;
    TRY(vxQueryScalar((vx_scalar)parameter, VX_SCALAR_TYPE, &type, sizeof type));
    if (type != VX_TYPE_BOOL) return FAIL(stage, VX_ERROR_INVALID_TYPE, "the scalar must be a VX_TYPE_BOOL\n");
    return vxCopyScalar((vx_scalar)parameter, flag, VX_READ_ONLY, VX_MEMORY_TYPE_HOST);
}

static vx_status read_text(const Stage *stage, vx_reference parameter, char text[TEXT_CAPACITY]) {
    vx_array array = (vx_array)parameter;
    vx_size length, item_size;
    if (!parameter) return VX_SUCCESS;
    TRY(vxQueryArray(array, VX_ARRAY_NUMITEMS, &length, sizeof length));
    TRY(vxQueryArray(array, VX_ARRAY_ITEMSIZE, &item_size, sizeof item_size));
    if (item_size != 1 || length == 0 || length >= TEXT_CAPACITY)
        return FAIL(stage, VX_ERROR_INVALID_VALUE, "text must be 1 to %d of VX_TYPE_CHAR\n", TEXT_CAPACITY - 1);
    text[length] = '\0';
    return vxCopyArrayRange(array, 0, length, 1, text, VX_READ_ONLY, VX_MEMORY_TYPE_HOST);
}

// ---- Building graphs ----

// The work before and after a network is small, and its tensors are in the host's memory.
static const anl_context_options ON_HOST = {"cpu", .threads = 1, .cache_directory = ""};

static vx_status add_input(Stage *stage, anl_graph *graph, const vx_reference *parameters, vx_uint32 index,
                           const char *name, anl_tensor_info *info) {
    TRY(stage_describe(stage, parameters[index], VX_INPUT, info));
    info->name = name;
    stage->inputs[stage->input_count++] = index;
    return stage_check(stage, anl_graph_add_input(graph, info));
}

static vx_status add_output(Stage *stage, anl_graph *graph, vx_uint32 index, const char *name) {
    stage->outputs[stage->output_count++] = index;
    return stage_check(stage, anl_graph_add_output(graph, name));
}

typedef struct Line {
    const char *output, *operator_name, *inputs[4];
    anl_attribute attribute;
    const char *second_output;
} Line;

static vx_status add_lines(const Stage *stage, anl_graph *graph, const Line *lines, size_t count) {
    for (const Line *line = lines; line < lines + count; line++) {
        const char *outputs[] = {line->output, line->second_output};
        anl_node node = {line->operator_name,
                         NULL,
                         0,
                         line->inputs,
                         0,
                         outputs,
                         line->second_output ? 2 : 1,
                         &line->attribute,
                         line->attribute.name != NULL};
        while (node.input_count < COUNT_OF(line->inputs) && line->inputs[node.input_count]) node.input_count++;
        TRY(stage_check(stage, anl_graph_add_node(graph, &node)));
    }
    return VX_SUCCESS;
}

#define INTEGER(name, value) {name, ANL_ATTRIBUTE_INT, .integer = (value)}
#define INTEGERS(name, length, ...)                                            \
    {                                                                          \
        name, ANL_ATTRIBUTE_INTS, .count = (length), .integers = (int64_t[]) { \
            __VA_ARGS__                                                        \
        }                                                                      \
    }

// ---- The kernels. Each makes a graph, which its caller destroys, and opens the stage on it. ----

typedef vx_status Opener(Stage *stage, const vx_reference *parameters, anl_graph **graph);

static vx_status add_numbers(Stage *stage, anl_graph *graph, const vx_reference *parameters, vx_uint32 index,
                             const char *name, float usual) {
    anl_tensor_info info = {name, ANL_FLOAT32};
    if (parameters[index]) return add_input(stage, graph, parameters, index, name, &info);
    return stage_check(stage, anl_graph_add_constant(graph, &info, &usual));
}

static vx_status open_image_to_tensor(Stage *stage, const vx_reference *parameters, anl_graph **graph) {
    enum { IMAGE, TENSOR, SCALES, OFFSETS, REVERSE };
    anl_tensor_info image, tensor;
    vx_bool reverse = vx_false_e;
    TRY(stage_check(stage, anl_graph_create(graph)));
    TRY(add_input(stage, *graph, parameters, IMAGE, "image", &image));
    TRY(add_numbers(stage, *graph, parameters, SCALES, "scales", 1));
    TRY(add_numbers(stage, *graph, parameters, OFFSETS, "offsets", 0));
    TRY(read_flag(stage, parameters[REVERSE], &reverse));
    TRY(stage_describe(stage, parameters[TENSOR], VX_OUTPUT, &tensor));

    const int64_t channels = image.shape.dims[3] == 1 ? 1 : 3, *dims = tensor.shape.dims;
    bool is_planar = dims[1] == channels, is_blue_first = reverse && channels == 3;
    if (tensor.shape.rank != 4 || dims[0] != 1 || (!is_planar && dims[3] != channels))
        return FAIL(stage, VX_ERROR_INVALID_DIMENSION, "the tensor must be {W, H, %d, 1} or {%d, W, H, 1}\n",
                    (int)channels, (int)channels);
    const Line lines[] = {
        {"order",
         "Constant",
         {0},
         INTEGERS("value_ints", (size_t)channels, is_blue_first ? 2 : 0, 1, is_blue_first ? 0 : 2)},
        {"size", "Constant", {0}, INTEGERS("value_ints", 4, 1, dims[1 + is_planar], dims[2 + is_planar], channels)},
        {"chosen", "Gather", {"image", "order"}, INTEGER("axis", 3)},
        {"pixels", "Cast", {"chosen"}, INTEGER("to", ANL_FLOAT32)},
        {"resized", "Resize", {"pixels", "", "", "size"}, {"mode", ANL_ATTRIBUTE_STRING, .string = "linear"}},
        {"scaled", "Mul", {"resized", "scales"}},
        {"interleaved", "Add", {"scaled", "offsets"}},
        {"planar", "Transpose", {"interleaved"}, INTEGERS("perm", 4, 0, 3, 1, 2)},
    };
    TRY(add_lines(stage, *graph, lines, COUNT_OF(lines)));
    TRY(add_output(stage, *graph, TENSOR, is_planar ? "planar" : "interleaved"));
    return stage_open(stage, parameters, *graph, &ON_HOST, ANL_PRECISION_DECLARED);
}

static vx_status open_model(Stage *stage, const vx_reference *parameters, anl_graph **graph) {
    enum { INPUT, OUTPUT, PATH, DEVICE, FP16 };
    char path[TEXT_CAPACITY] = "", device[TEXT_CAPACITY] = "auto";
    vx_bool fp16 = vx_false_e;
    TRY(read_text(stage, parameters[PATH], path));
    TRY(read_text(stage, parameters[DEVICE], device));
    TRY(read_flag(stage, parameters[FP16], &fp16));
    TRY(stage_check(stage, anl_graph_read_file(path, graph)));
    stage->inputs[stage->input_count++] = INPUT;
    stage->outputs[stage->output_count++] = OUTPUT;
    return stage_open(stage, parameters, *graph, &(anl_context_options){device},
                      fp16 ? ANL_PRECISION_FP16 : ANL_PRECISION_DECLARED);
}

static vx_status open_top_k(Stage *stage, const vx_reference *parameters, anl_graph **graph) {
    enum { TENSOR, CLASSES, SCORES };
    anl_tensor_info tensor, classes;
    TRY(stage_check(stage, anl_graph_create(graph)));
    TRY(add_input(stage, *graph, parameters, TENSOR, "tensor", &tensor));
    TRY(stage_describe(stage, parameters[CLASSES], VX_OUTPUT, &classes));
    const Line lines[] = {
        {"all", "Constant", {0}, INTEGERS("value_ints", 1, -1)},
        {"k", "Constant", {0}, INTEGERS("value_ints", 1, classes.shape.dims[0])},
        {"row", "Reshape", {"tensor", "all"}},
        {"scores", "TopK", {"row", "k"}, .second_output = "places"},
        {"classes", "Cast", {"places"}, INTEGER("to", ANL_UINT32)},
    };
    TRY(add_lines(stage, *graph, lines, COUNT_OF(lines)));
    TRY(add_output(stage, *graph, CLASSES, "classes"));
    if (parameters[SCORES]) TRY(add_output(stage, *graph, SCORES, "scores"));
    return stage_open(stage, parameters, *graph, &ON_HOST, ANL_PRECISION_DECLARED);
}

// ---- What OpenVX calls ----

static vx_status keep_stage(vx_node node, Stage *stage) {
    vx_size size = stage ? sizeof *stage : 0;
    TRY(vxSetNodeAttribute(node, VX_NODE_LOCAL_DATA_SIZE, &size, sizeof size));
    return vxSetNodeAttribute(node, VX_NODE_LOCAL_DATA_PTR, (void *)&stage, sizeof(void *));
}

static vx_status initialize(vx_node node, const vx_reference *parameters, Opener *opener) {
    Stage *stage = malloc(sizeof *stage);
    if (!stage) return VX_ERROR_NO_MEMORY;
    *stage = (Stage){node};
    anl_graph *graph = NULL;
    vx_status status = opener(stage, parameters, &graph);
    anl_graph_destroy(graph);
    if (status == VX_SUCCESS) status = keep_stage(node, stage);
    if (status == VX_SUCCESS) return VX_SUCCESS;
    stage_close(stage);
    free(stage);
    return status;
}

#define INITIALIZER(name, opener)                                                                      \
    static vx_status VX_CALLBACK name(vx_node node, const vx_reference *parameters, vx_uint32 count) { \
        (void)count;                                                                                   \
        return initialize(node, parameters, opener);                                                   \
    }
INITIALIZER(initialize_image_to_tensor, open_image_to_tensor)
INITIALIZER(initialize_model, open_model)
INITIALIZER(initialize_top_k, open_top_k)

static vx_status VX_CALLBACK process(vx_node node, const vx_reference *parameters, vx_uint32 count) {
    (void)count;
    Stage *stage;
    TRY(vxQueryNode(node, VX_NODE_LOCAL_DATA_PTR, (void *)&stage, sizeof(void *)));
    return stage_run(stage, parameters);
}

static vx_status VX_CALLBACK deinitialize(vx_node node, const vx_reference *parameters, vx_uint32 count) {
    (void)parameters, (void)count;
    Stage *stage;
    TRY(vxQueryNode(node, VX_NODE_LOCAL_DATA_PTR, (void *)&stage, sizeof(void *)));
    if (stage) stage_close(stage);
    free(stage);
    return keep_stage(node, NULL);
}

// Outputs are as the application declared them. They are checked once there is a model, as the node is initialized.
static vx_status VX_CALLBACK validate(vx_node node, const vx_reference parameters[], vx_uint32 count,
                                      vx_meta_format formats[]) {
    for (vx_uint32 i = 0; i < count; i++) {
        vx_enum direction;
        vx_parameter parameter = vxGetParameterByIndex(node, i);
        vx_status status = vxQueryParameter(parameter, VX_PARAMETER_DIRECTION, &direction, sizeof direction);
        vxReleaseParameter(&parameter);
        TRY(status);
        if (direction == VX_OUTPUT && parameters[i]) TRY(vxSetMetaFormatFromReference(formats[i], parameters[i]));
    }
    return VX_SUCCESS;
}

typedef struct Kernel {
    const char *name;
    vx_kernel_initialize_f initialize;
    vx_uint32 required_count, count;
    struct {
        vx_enum direction, type;
    } parameters[MOST_PARAMETERS];
} Kernel;

#define TAKES(type) {VX_INPUT, VX_TYPE_##type}
#define GIVES(type) {VX_OUTPUT, VX_TYPE_##type}

static const Kernel kernels[] = {
    {VX_ANYLANE_IMAGE_TO_TENSOR,
     initialize_image_to_tensor,
     2,
     5,
     {TAKES(IMAGE), GIVES(TENSOR), TAKES(ARRAY), TAKES(ARRAY), TAKES(SCALAR)}},
    {VX_ANYLANE_RUN_MODEL,
     initialize_model,
     3,
     5,
     {TAKES(TENSOR), GIVES(TENSOR), TAKES(ARRAY), TAKES(ARRAY), TAKES(SCALAR)}},
    {VX_ANYLANE_TOP_K, initialize_top_k, 2, 3, {TAKES(TENSOR), GIVES(ARRAY), GIVES(ARRAY)}},
};

static vx_status publish(vx_context context, const Kernel *row) {
    vx_enum number;
    TRY(vxAllocateUserKernelId(context, &number));
    vx_kernel kernel =
        vxAddUserKernel(context, row->name, number, process, row->count, validate, row->initialize, deinitialize);
    TRY(vxGetStatus((vx_reference)kernel));
    vx_status status = VX_SUCCESS;
    for (vx_uint32 i = 0; i < row->count && status == VX_SUCCESS; i++)
        status =
            vxAddParameterToKernel(kernel, i, row->parameters[i].direction, row->parameters[i].type,
                                   i < row->required_count ? VX_PARAMETER_STATE_REQUIRED : VX_PARAMETER_STATE_OPTIONAL);
    if (status == VX_SUCCESS) status = vxFinalizeKernel(kernel);
    if (status == VX_SUCCESS) return vxReleaseKernel(&kernel);
    vxRemoveKernel(kernel);
    return status;
}

EXPORTED vx_status VX_API_CALL vxPublishKernels(vx_context context);
EXPORTED vx_status VX_API_CALL vxUnpublishKernels(vx_context context);

vx_status VX_API_CALL vxPublishKernels(vx_context context) {
    for (size_t i = 0; i < COUNT_OF(kernels); i++) TRY(publish(context, &kernels[i]));
    return VX_SUCCESS;
}

vx_status VX_API_CALL vxUnpublishKernels(vx_context context) {
    for (size_t i = 0; i < COUNT_OF(kernels); i++) TRY(vxRemoveKernel(vxGetKernelByName(context, kernels[i].name)));
    return VX_SUCCESS;
}
#endif
