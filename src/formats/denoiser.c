// Reads Open Image Denoise's .tza weights, which come without a graph, and builds their U-Net around them.
#include "base/dtype.h"
#include "base/shape.h"
#include "formats/emitter.h"

#include <string.h>

enum { MAJOR_VERSION = 2, LEVEL_COUNT = 5, LAYERS_PER_STAGE = 2 };

// The convolutions at each level of detail, from full size down. The last level has no decoder.
typedef const char *const Stage[LAYERS_PER_STAGE];
typedef struct Architecture {
    Stage encoders[LEVEL_COUNT];
    Stage decoders[LEVEL_COUNT - 1];
    const char *last_layer;
    bool ends_in_relu;
} Architecture;

static const Architecture base_network = {
    {{"enc_conv0", "enc_conv1"}, {"enc_conv2"}, {"enc_conv3"}, {"enc_conv4"}, {"enc_conv5a", "enc_conv5b"}},
    {{"dec_conv1a", "dec_conv1b"},
     {"dec_conv2a", "dec_conv2b"},
     {"dec_conv3a", "dec_conv3b"},
     {"dec_conv4a", "dec_conv4b"}},
    "dec_conv0",
};

static const Architecture large_network = {
    {{"enc_conv1a", "enc_conv1b"},
     {"enc_conv2a", "enc_conv2b"},
     {"enc_conv3a", "enc_conv3b"},
     {"enc_conv4a", "enc_conv4b"},
     {"enc_conv5a", "enc_conv5b"}},
    {{"dec_conv1a", "dec_conv1b"},
     {"dec_conv2a", "dec_conv2b"},
     {"dec_conv3a", "dec_conv3b"},
     {"dec_conv4a", "dec_conv4b"}},
    "dec_conv1c",
    .ends_in_relu = true,
};

typedef struct Archive {
    Reader *reader;
    uint64_t position;
    NameTable tensors; // their numbers among the graph's constants
} Archive;

static const uint8_t *take_bytes(Archive *archive, uint64_t count) {
    const Reader *reader = archive->reader;
    if (archive->position > reader->size || count > reader->size - archive->position)
        DAMAGED(archive->reader, "the file is truncated or damaged: it refers past its end");
    archive->position += count;
    return reader->bytes + archive->position - count;
}

static uint64_t take_number(Archive *archive, size_t size) {
    uint64_t value = 0;
    memcpy(&value, take_bytes(archive, size), size);
    return value;
}

static const char *take_string(Archive *archive, uint64_t length) {
    return reader_format(archive->reader, "%.*s", (int)length, (const char *)take_bytes(archive, length));
}

// Halves are widened: the network's pictures are FP32, and so is its arithmetic unless FP16 is asked for.
static const float *take_elements(Archive *archive, int64_t count) {
    uint64_t type = take_number(archive, 1);
    if (type != 'h' && type != 'f') reader_fail(archive->reader, ANL_ERROR_UNSUPPORTED, "its elements are not floats");
    Archive data = {archive->reader, take_number(archive, 8)};
    const uint8_t *stored = take_bytes(&data, (uint64_t)count * (type == 'h' ? 2 : 4));
    float *elements = reader_allocate_elements(archive->reader, (size_t)count * sizeof(float));
    if (type == 'f') return memcpy(elements, stored, (size_t)count * sizeof(float));
    for (int64_t i = 0; i < count; i++) elements[i] = half_to_float((uint16_t)(stored[2 * i] | stored[2 * i + 1] << 8));
    return elements;
}

static void take_tensor(Archive *archive) {
    Reader *reader = archive->reader;
    const char *name = take_string(archive, take_number(archive, 2));
    reader_enter(reader, "tensor", name);
    int64_t dims[UINT8_MAX];
    size_t rank = take_number(archive, 1);
    for (size_t axis = 0; axis < rank; axis++) dims[axis] = (int64_t)take_number(archive, 4);
    anl_tensor_info info = {name, ANL_FLOAT32, reader_shape(reader, dims, rank)};
    const char *layout = take_string(archive, rank);
    if (strcmp(layout, "oihw") != 0 && strcmp(layout, "x") != 0)
        reader_fail(reader, ANL_ERROR_UNSUPPORTED, "its layout is \"%s\", and neither \"oihw\" nor \"x\"", layout);
    reader_set_name(reader, &archive->tensors, name, reader->graph->declared[ROLE_CONSTANT].count);
    reader_declare(reader, reader->graph, ROLE_CONSTANT,
                   &(Declaration){info, take_elements(archive, shape_count(&info.shape))});
    reader_enter(reader, NULL, NULL);
}

static anl_tensor_info layer_tensor(const Archive *archive, const char *layer, const char *part, int rank) {
    const char *name = reader_format(archive->reader, "%s.%s", layer, part);
    const anl_tensor_info *info =
        anl_graph_constant(archive->reader->graph, (size_t)names_find(&archive->tensors, name), NULL);
    if (!info || info->shape.rank != rank)
        DAMAGED(archive->reader, "the U-Net needs a tensor \"%s\" of rank %d", name, rank);
    return *info;
}

static Name convolve(const Archive *archive, Emitter *emitter, Name x, const char *layer) {
    emitter->subject = layer;
    Name weights = layer_tensor(archive, layer, "weight", 4).name, bias = layer_tensor(archive, layer, "bias", 1).name;
    return NODE_WITH("Conv", WITH(A_LIST("kernel_shape", 3, 3), A_LIST("pads", 1, 1, 1, 1)), x, weights, bias);
}

static Name run_stage(const Archive *archive, Emitter *emitter, Name x, Stage stage) {
    for (int i = 0; i < LAYERS_PER_STAGE && stage[i]; i++) x = NODE("Relu", convolve(archive, emitter, x, stage[i]));
    return x;
}

static void declare_picture(Reader *reader, Role role, const char *name, int64_t channels) {
    anl_tensor_info info = {name, ANL_FLOAT32, SHAPE(ANL_UNKNOWN, channels, ANL_UNKNOWN, ANL_UNKNOWN)};
    reader_declare(reader, reader->graph, role, &(Declaration){info});
}

static void build_network(const Archive *archive, const Architecture *network) {
    Emitter *emitter = &(Emitter){archive->reader};
    Name level_inputs[LEVEL_COUNT] = {"input"}, x = NULL;
    for (int level = 0; level < LEVEL_COUNT; level++) {
        if (level)
            level_inputs[level] = NODE_WITH("MaxPool", WITH(A_LIST("kernel_shape", 2, 2), A_LIST("strides", 2, 2)), x);
        x = run_stage(archive, emitter, level_inputs[level], network->encoders[level]);
    }
    for (int level = LEVEL_COUNT - 2; level >= 0; level--) {
        emitter->subject = reader_format(archive->reader, "upsample%d", level + 1);
        Name twice = emitter_constant(emitter, ANL_FLOAT32, SHAPE(4), (const float[]){1, 1, 2, 2});
        x = NODE_WITH("Resize",
                      WITH(A_STRING("coordinate_transformation_mode", "asymmetric"), A_STRING("nearest_mode", "floor")),
                      x, "", twice);
        x = run_stage(archive, emitter, CONCAT(1, x, level_inputs[level]), network->decoders[level]);
    }
    x = convolve(archive, emitter, x, network->last_layer);
    emitter_publish(emitter, network->ends_in_relu ? NODE("Relu", x) : x, "output");
    declare_picture(archive->reader, ROLE_INPUT, "input",
                    layer_tensor(archive, network->encoders[0][0], "weight", 4).shape.dims[1]);
    declare_picture(archive->reader, ROLE_OUTPUT, "output",
                    layer_tensor(archive, network->last_layer, "weight", 4).shape.dims[0]);
}

// The header is a 2-byte signature, the major and minor version, and where the table of tensors starts.
void read_denoiser(Reader *reader) {
    Archive archive = {reader, .position = 2};
    int version = (int)(take_number(&archive, 2) & 0xff);
    if (version != MAJOR_VERSION)
        reader_fail(reader, ANL_ERROR_UNSUPPORTED, "these weights are of version %d, not %d", version, MAJOR_VERSION);
    archive.position = take_number(&archive, 8);
    for (uint64_t count = take_number(&archive, 4); count; count--) take_tensor(&archive);
    build_network(&archive, names_contain(&archive.tensors, "enc_conv1b.weight") ? &large_network : &base_network);
}
