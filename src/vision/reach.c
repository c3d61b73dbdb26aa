// Follows the band along a tile's edge that the missing neighbour spoils, as it widens from node to node.
#include "vision/reach.h"

#include "base/dtype.h"
#include "base/error.h"
#include "base/shape.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

enum { REACH_LIMIT = 1 << 20 };

// A tensor of rank 4 that depends on the picture. Lengths are in input pixels.
typedef struct Field {
    const char *name;
    bool is_visited, from_picture;
    int axes[2];    // which are the picture's height and width
    double step[2]; // between neighbouring elements
    double band;
} Field;

// A node, with the shapes that its rule needs. Sizes and orders may be computed tensors, so shapes are what tells.
typedef struct Site {
    const anl_graph *graph;
    const anl_node *node;
    const anl_shape *shapes;
} Site;

// Turns the field of a node's input into that of its outputs. False if they may depend on the whole picture.
typedef bool Pass(const Site *site, Field *field);

typedef enum Needs { NEEDS_NOTHING, NEEDS_WEIGHTS, NEEDS_INPUT_AND_OUTPUT } Needs;

typedef struct Rule {
    const char *operators; // each between spaces
    Pass *pass;
    Needs needs;
} Rule;

typedef struct Walk {
    const anl_graph *graph;
    Region region;
    Site *sites;   // for each node
    Field *fields; // sorted by name
    size_t field_count;
    Reach *reach;
} Walk;

static const anl_attribute *attribute_of(const anl_node *node, const char *name) {
    for (size_t index = 0; index < node->attribute_count; index++)
        if (strcmp(node->attributes[index].name, name) == 0) return &node->attributes[index];
    return NULL;
}

// An integer attribute, or an element of a list of them.
static int64_t integer_of(const anl_node *node, const char *name, size_t index, int64_t otherwise) {
    const anl_attribute *attribute = attribute_of(node, name);
    if (attribute && attribute->type == ANL_ATTRIBUTE_INT) return attribute->integer;
    return attribute && index < attribute->count ? attribute->integers[index] : otherwise;
}

static bool has_text(const anl_node *node, const char *name, const char *text) {
    const anl_attribute *attribute = attribute_of(node, name);
    return attribute && strcmp(attribute->string, text) == 0;
}

static bool is_planar(const Field *field) {
    return field->axes[0] == 2 && field->axes[1] == 3;
}

static bool pass_elements(const Site *site, Field *field) {
    (void)site, (void)field;
    return true;
}

static bool pass_along_axis(const Site *site, Field *field) {
    int64_t axis = (integer_of(site->node, "axis", 0, 0) + 4) % 4;
    return axis != field->axes[0] && axis != field->axes[1];
}

// A computed order is told by where each side's size went, if only one axis has it.
static bool pass_transpose(const Site *site, Field *field) {
    Field input = *field;
    bool is_computed = !attribute_of(site->node, "perm");
    int matches = 0;
    for (int axis = 0; axis < 4; axis++)
        for (int side = 0; side < 2; side++) {
            if (is_computed ? site->shapes[1].dims[axis] != site->shapes[0].dims[input.axes[side]]
                            : integer_of(site->node, "perm", (size_t)axis, 0) != input.axes[side])
                continue;
            field->axes[side] = axis;
            matches++;
        }
    return matches == 2;
}

// With dilation.
static int64_t window_extent(const Site *site, int side) {
    int64_t size =
        site->shapes ? site->shapes[0].dims[2 + side] : integer_of(site->node, "kernel_shape", (size_t)side, 1);
    return (size - 1) * integer_of(site->node, "dilations", (size_t)side, 1) + 1;
}

static double round_to_step(double band, double step) {
    return ceil(band / step - 1e-6) * step;
}

static bool pass_window(const Site *site, Field *field) {
    const anl_node *node = site->node;
    bool is_centred = has_text(node, "auto_pad", "SAME_UPPER") || has_text(node, "auto_pad", "SAME_LOWER");
    double band = field->band;
    for (int side = 0; side < 2; side++) {
        int64_t stride = integer_of(node, "strides", (size_t)side, 1);
        int64_t beyond =
            larger(window_extent(site, side) - stride, 0); // the output's own place, on both sides together
        int64_t before = is_centred ? beyond / 2 : integer_of(node, "pads", (size_t)side, 0);
        double widened = band + (double)larger(before, beyond - before) * field->step[side];
        field->step[side] *= (double)stride;
        field->band = fmax(field->band, round_to_step(widened, field->step[side]));
    }
    return is_planar(field);
}

static bool pass_transposed_window(const Site *site, Field *field) {
    double band = field->band;
    for (int side = 0; side < 2; side++) {
        field->step[side] /= (double)integer_of(site->node, "strides", (size_t)side, 1);
        field->band = fmax(field->band, band + (double)window_extent(site, side) * field->step[side]);
    }
    return is_planar(field);
}

static bool pass_blocks(const Site *site, Field *field) {
    double block = (double)integer_of(site->node, "blocksize", 0, 1);
    for (int side = 0; side < 2; side++) {
        field->step[side] *= strcmp(site->node->operator_name, "SpaceToDepth") == 0 ? block : 1 / block;
        field->band = round_to_step(field->band, field->step[side]);
    }
    return is_planar(field);
}

static bool pass_resize(const Site *site, Field *field) {
    double band = field->band, radius = has_text(site->node, "mode", "cubic") ? 2 : 1;
    for (int side = 0; side < 2; side++) {
        int64_t from = site->shapes[0].dims[field->axes[side]], to = site->shapes[1].dims[field->axes[side]];
        if (from < 1 || to < 1 || larger(from, to) % smaller(from, to)) return false;
        double step = field->step[side];
        field->step[side] = step * (double)from / (double)to;
        field->band = fmax(field->band, band + radius * fmax(step, field->step[side]));
    }
    return !has_text(site->node, "coordinate_transformation_mode", "align_corners");
}

static bool pass_margins(const Site *site, Field *field) {
    enum { MARGIN_LIMIT = 32 }; // a greater change is one to a fixed size
    double band = field->band;
    for (int side = 0; side < 2; side++) {
        int64_t change = llabs(site->shapes[1].dims[field->axes[side]] - site->shapes[0].dims[field->axes[side]]);
        if (change > MARGIN_LIMIT) return false;
        field->band = fmax(field->band, band + (double)change * field->step[side]);
    }
    return !has_text(site->node, "mode", "wrap");
}

static bool is_constant_of_ones(const anl_graph *graph, const char *name) {
    const anl_tensor_info *constant;
    const void *data;
    for (size_t index = 0; (constant = anl_graph_constant(graph, index, &data)); index++) {
        if (strcmp(constant->name, name) != 0) continue;
        for (int64_t element = 0; element < shape_count(&constant->shape); element++)
            if (element_get_integer(data, constant->dtype, element) != 1) return false;
        return true;
    }
    return false;
}

static bool pass_slice(const Site *site, Field *field) {
    const char *steps = site->node->input_count > 4 ? site->node->inputs[4] : "";
    return pass_margins(site, field) && (!*steps || is_constant_of_ones(site->graph, steps));
}

static const Rule rules[] = {
    {" Abs Add BatchNormalization Cast CastLike Celu Clip DequantizeLinear Div Dropout Elu Erf Exp Gelu Greater"
     " HardSigmoid HardSwish Identity LeakyRelu Less Log Max Mean Min Mish Mul Neg Pow PRelu QuantizeLinear Reciprocal"
     " Relu Round Selu Sigmoid Softplus Softsign Sqrt Sub Sum Tanh Where ",
     pass_elements},
    {" Concat Split ", pass_along_axis},
    {" Transpose ", pass_transpose, NEEDS_INPUT_AND_OUTPUT},
    {" AveragePool MaxPool ", pass_window},
    {" Conv ", pass_window, NEEDS_WEIGHTS},
    {" ConvTranspose ", pass_transposed_window, NEEDS_WEIGHTS},
    {" DepthToSpace SpaceToDepth ", pass_blocks},
    {" Resize Upsample ", pass_resize, NEEDS_INPUT_AND_OUTPUT},
    {" Pad ", pass_margins, NEEDS_INPUT_AND_OUTPUT},
    {" Slice ", pass_slice, NEEDS_INPUT_AND_OUTPUT},
};

static const Rule *rule_for(const anl_node *node) {
    const char *name = node->operator_name;
    for (const Rule *rule = rules; rule < rules + COUNT_OF(rules); rule++)
        for (const char *next = rule->operators; (next = strstr(next + 1, name));)
            if (next[-1] == ' ' && next[strlen(name)] == ' ') return rule;
    return NULL;
}

static int compare_fields(const void *a, const void *b) {
    return strcmp(((const Field *)a)->name, ((const Field *)b)->name);
}

static Field *field_named(const Walk *walk, const char *name) {
    return *name ? bsearch(&(Field){name}, walk->fields, walk->field_count, sizeof(Field), compare_fields) : NULL;
}

static void align_to(Reach *reach, double step) {
    int64_t whole = (int64_t)fmin(ceil(step - 1e-6), REACH_LIMIT), common = reach->alignment;
    while (whole > 1 && common % whole && common < REACH_LIMIT) common += reach->alignment;
    reach->alignment = (int)common;
}

// Where paths meet, the widest band counts. They must agree on the grid, or one is being broadcast over the other.
static bool merge_inputs(const Walk *walk, const anl_node *node, Field *merged) {
    bool agree = true;
    for (size_t index = 0; index < node->input_count; index++) {
        const Field *input = field_named(walk, node->inputs[index]);
        if (!input || !input->from_picture) continue;
        if (!merged->from_picture) *merged = *input;
        merged->band = fmax(merged->band, input->band);
        for (int side = 0; side < 2; side++)
            agree &= input->axes[side] == merged->axes[side] && fabs(input->step[side] / merged->step[side] - 1) < 1e-6;
    }
    return agree;
}

static Field field_after(Walk *walk, const Site *site) {
    const anl_node *node = site->node;
    Field field = {0};
    bool agree = merge_inputs(walk, node, &field);
    // A body may use the picture by name, without taking it as an input.
    bool has_body = attribute_of(node, "body") || attribute_of(node, "then_branch");
    if (has_body && !walk->reach->global) walk->reach->global = node;
    if (!field.from_picture || strcmp(node->operator_name, "Shape") == 0) return (Field){.is_visited = true};
    const Rule *rule = rule_for(node);
    bool is_local = rule && rule->pass(site, &field) && agree;
    if (!is_local && !walk->reach->global) walk->reach->global = node;
    align_to(walk->reach, field.step[0]);
    align_to(walk->reach, field.step[1]);
    return field;
}

static size_t count_unvisited(const Walk *walk, const char *const *names, size_t count) {
    size_t unvisited = 0;
    for (size_t index = 0; index < count; index++) {
        const Field *field = field_named(walk, names[index]);
        unvisited += field && !field->is_visited;
    }
    return unvisited;
}

// False if the node was visited before, or must wait for an input.
static bool visit_site(Walk *walk, const Site *site) {
    const anl_node *node = site->node;
    if (count_unvisited(walk, node->inputs, node->input_count) ||
        !count_unvisited(walk, node->outputs, node->output_count))
        return false;
    Field field = field_after(walk, site);
    for (size_t index = 0; index < node->output_count; index++) {
        Field *output = field_named(walk, node->outputs[index]);
        if (!output) continue;
        field.name = output->name;
        *output = field;
    }
    return true;
}

static anl_status list_fields(Walk *walk, bool channels_last) {
    const anl_graph *graph = walk->graph;
    size_t capacity = 1;
    for (size_t index = 0; index < anl_graph_node_count(graph); index++)
        capacity += anl_graph_node(graph, index)->output_count;
    if (!(walk->fields = region_allocate(&walk->region, capacity, sizeof(Field)))) return FAIL_OUT_OF_MEMORY();

    int height_axis = channels_last ? 1 : 2;
    walk->fields[walk->field_count++] =
        (Field){anl_graph_input(graph, 0)->name, true, true, {height_axis, height_axis + 1}, {1, 1}};
    for (size_t index = 0; index < anl_graph_node_count(graph); index++) {
        const anl_node *node = anl_graph_node(graph, index);
        for (size_t output = 0; output < node->output_count; output++)
            walk->fields[walk->field_count++].name = node->outputs[output];
    }
    qsort(walk->fields, walk->field_count, sizeof(Field), compare_fields);
    return ANL_OK;
}

// One compilation gives the shapes for all of them.
static anl_status list_sites(Walk *walk, const PictureNetwork *network, int width, int height) {
    size_t node_count = anl_graph_node_count(walk->graph), count = 0;
    const char **names = region_allocate(&walk->region, 2 * node_count, sizeof *names);
    anl_shape *shapes = region_allocate(&walk->region, 2 * node_count, sizeof *shapes);
    walk->sites = region_allocate(&walk->region, node_count, sizeof *walk->sites);
    if (!names || !shapes || !walk->sites) return FAIL_OUT_OF_MEMORY();
    for (size_t index = 0; index < node_count; index++) {
        const anl_node *node = anl_graph_node(walk->graph, index);
        const Rule *rule = rule_for(node);
        Needs needs = !rule || attribute_of(node, "perm") ? NEEDS_NOTHING : rule->needs;
        walk->sites[index] = (Site){walk->graph, node, needs ? shapes + count : NULL};
        if (needs) names[count++] = node->inputs[needs == NEEDS_WEIGHTS];
        if (needs == NEEDS_INPUT_AND_OUTPUT) names[count++] = node->outputs[0];
    }
    return count ? picture_network_probe(network, width, height, names, count, shapes, NULL) : ANL_OK;
}

static void walk_graph(Walk *walk) {
    for (bool advanced = true; advanced;) { // A file's nodes may come in any order.
        advanced = false;
        for (size_t index = 0; index < anl_graph_node_count(walk->graph); index++)
            advanced |= visit_site(walk, &walk->sites[index]);
    }
    const Field *output = field_named(walk, anl_graph_output(walk->graph, 0)->name);
    walk->reach->overlap = output ? (int)fmin(ceil(output->band - 1e-6), REACH_LIMIT) : 0;
}

anl_status reach_measure(const PictureNetwork *network, int width, int height, Reach *reach) {
    *reach = (Reach){.alignment = 1};
    Walk walk = {network->graph, .reach = reach};
    anl_status status = list_fields(&walk, network->channels_last);
    if (status == ANL_OK) status = list_sites(&walk, network, width, height);
    if (status == ANL_OK) walk_graph(&walk);
    region_free(&walk.region);
    return status;
}
