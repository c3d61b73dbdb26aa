// Tests the builder, linking and the edits, by the networks that they give.
#include "base/arithmetic.h"
#include "base/shape.h"
#include "graph/graph.h"

#include <cmocka.h>
#include <stdio.h>
#include <string.h>

enum { NAME_LIMIT = 8, TEXT_CAPACITY = 512 };

#define OK(call)                                                   \
    do {                                                           \
        if ((call) != ANL_OK) fail_msg("%s", anl_error_message()); \
    } while (0)

static void assert_refused(anl_status status, anl_status expected, const char *message) {
    assert_int_equal(status, expected);
    assert_string_equal(anl_error_message(), message);
}

typedef struct Words {
    char text[TEXT_CAPACITY];
    const char *items[NAME_LIMIT];
    size_t count;
} Words;

// "-" stands for an empty name.
static void split(Words *words, const char *text) {
    *words = (Words){0};
    (void)snprintf(words->text, sizeof words->text, "%s", text);
    for (char *word = strtok(words->text, " "); word; word = strtok(NULL, " "))
        words->items[words->count++] = strcmp(word, "-") == 0 ? "" : word;
}

static anl_status add_with(anl_graph *graph, const char *operator_name, const char *inputs, const char *outputs,
                           const anl_attribute *attributes, size_t attribute_count) {
    Words from, to;
    split(&from, inputs);
    split(&to, outputs);
    return anl_graph_add_node(graph, &(anl_node){operator_name, NULL, 0, from.items, from.count, to.items, to.count,
                                                 attributes, attribute_count});
}

static void add(anl_graph *graph, const char *operator_name, const char *inputs, const char *outputs) {
    OK(add_with(graph, operator_name, inputs, outputs, NULL, 0));
}

static anl_graph *create(const char *inputs, const char *outputs) {
    anl_graph *graph;
    Words words;
    OK(anl_graph_create(&graph));
    split(&words, inputs);
    for (size_t i = 0; i < words.count; i++)
        OK(anl_graph_add_input(graph, &(anl_tensor_info){words.items[i], ANL_FLOAT32, SHAPE(2)}));
    split(&words, outputs);
    for (size_t i = 0; i < words.count; i++) OK(anl_graph_add_output(graph, words.items[i]));
    return graph;
}

static void add_pair(anl_graph *graph, const char *name) {
    OK(anl_graph_add_constant(graph, &(anl_tensor_info){name, ANL_FLOAT32, SHAPE(2)}, (float[]){3, 4}));
}

// Takes over both branches.
static anl_status add_if(anl_graph *graph, const char *condition, const char *output, anl_graph *yes, anl_graph *no) {
    anl_attribute branches[] = {{"then_branch", ANL_ATTRIBUTE_GRAPH, .graph = yes},
                                {"else_branch", ANL_ATTRIBUTE_GRAPH, .graph = no}};
    anl_status status = add_with(graph, "If", condition, output, branches, COUNT_OF(branches));
    anl_graph_destroy(yes);
    anl_graph_destroy(no);
    return status;
}

static void print_values(FILE *stream, const Network *network, const int *values, int count) {
    for (int i = 0; i < count; i++)
        (void)fprintf(stream, "%s%s", i ? " " : "", values[i] == NO_VALUE ? "-" : network->values[values[i]].info.name);
}

// Such as "x: y=Relu(x); y", with captures in brackets and bodies in braces.
static void print_network(FILE *stream, const Network *network) {
    print_values(stream, network, network->inputs, network->input_count);
    (void)fputs(": ", stream);
    for (const Node *node = network->nodes; node < network->nodes + network->node_count; node++) {
        print_values(stream, network, node->outputs, node->output_count);
        (void)fprintf(stream, "=%s(", node->operator->name);
        print_values(stream, network, node->inputs, node->input_count);
        (void)fputs(node->capture_count ? " [" : "", stream);
        print_values(stream, network, node->captures, node->capture_count);
        (void)fputs(node->capture_count ? "])" : ")", stream);
        for (int i = 0; i < node->attribute_count && node->bodies[i]; i++) {
            (void)fputc('{', stream);
            print_network(stream, node->bodies[i]);
            (void)fputc('}', stream);
        }
        (void)fputs("; ", stream);
    }
    print_values(stream, network, network->outputs, network->output_count);
}

// Destroys the graph first, which the network must outlive.
static anl_status link_and_destroy(anl_graph *graph, const char *outputs, Network **network) {
    Words chosen;
    split(&chosen, outputs);
    anl_status status = network_link(graph, chosen.items, chosen.count, network);
    anl_graph_destroy(graph);
    return status;
}

static void assert_links_to(anl_graph *graph, const char *outputs, const char *expected) {
    Network *network;
    OK(link_and_destroy(graph, outputs, &network));
    char text[TEXT_CAPACITY] = "";
    FILE *stream = tmpfile();
    assert_non_null(stream);
    print_network(stream, network);
    assert_int_equal(fseek(stream, 0, SEEK_SET), 0);
    assert_true(fread(text, 1, sizeof text - 1, stream) > 0);
    (void)fclose(stream);
    network_destroy(network);
    assert_string_equal(text, expected);
}

static void assert_link_fails(anl_graph *graph, anl_status status, const char *message) {
    Network *network;
    assert_refused(link_and_destroy(graph, "", &network), status, message);
    assert_null(network);
}

static void keeps_a_valid_order_and_drops_what_is_unused(void **state) {
    (void)state;
    anl_graph *graph = create("x unused", "y x y");
    add(graph, "Neg", "x", "b");
    add(graph, "Mystery", "nowhere", "dead");
    add(graph, "Split", "x", "spare a");
    add(graph, "Clip", "a - b", "y");
    assert_links_to(graph, "", "x unused: b=Neg(x); - a=Split(x); y=Clip(a - b); y x y");
}

static void chosen_outputs_need_only_their_own_inputs(void **state) {
    (void)state;
    anl_graph *graph = create("x labels", "loss");
    add(graph, "Relu", "x", "y");
    add(graph, "Mystery", "y labels", "loss");
    assert_links_to(graph, "y:0", "x: y:0=Relu(x); y:0");
}

static void orders_a_long_chain_given_backwards(void **state) {
    (void)state;
    enum { LENGTH = 200000 };
    anl_graph *graph = create("0", "200000");
    for (int i = LENGTH; i > 0; i--) {
        char from[16], to[16];
        (void)snprintf(from, sizeof from, "%d", i - 1);
        (void)snprintf(to, sizeof to, "%d", i);
        add(graph, "Relu", from, to);
    }
    Network *network;
    OK(link_and_destroy(graph, "", &network));
    assert_int_equal(network->node_count, LENGTH);
    for (int i = 1; i < LENGTH; i++) assert_int_equal(network->nodes[i].inputs[0], network->nodes[i - 1].outputs[0]);
    network_destroy(network);
}

static void refuses_broken_graphs(void **state) {
    (void)state;
    static const struct {
        const char *operator_name, *inputs, *outputs, *message;
    } cases[] = {
        {"Add", "x y", "a", "the graph has a cycle: tensor \"a\" depends on itself"},
        {"Relu", "ghost", "a", "node \"a\" (Relu): nothing defines tensor \"ghost\""},
        {"Relu", "a", "x", "tensor \"x\" is defined twice"},
        {"Add", "x", "a", "node \"a\" (Add): it has 1 inputs and needs at least 2"},
        {"Add", "x -", "a", "node \"a\" (Add): input 1 is not optional"},
        {"Relu", "x x", "a", "node \"a\" (Relu): it has 2 inputs and takes at most 1"},
        {"Relu", "x", "a b", "node \"a\" (Relu): it has 2 outputs and gives at most 1"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        anl_graph *graph = create("x", "y");
        add(graph, cases[i].operator_name, cases[i].inputs, cases[i].outputs);
        add(graph, "Relu", "a", "y");
        assert_link_fails(graph, ANL_ERROR_MODEL, cases[i].message);
    }
}

static void names_all_unsupported_nodes_at_once(void **state) {
    (void)state;
    anl_graph *graph = create("x", "y"), *yes = create("", "inner");
    add(graph, "com.example.Fancy", "x", "a");
    add(graph, "com.example.Fancy", "a", "b");
    add(yes, "Mystery", "b", "inner");
    OK(add_if(graph, "x", "y", yes, create("", "x")));
    assert_link_fails(graph, ANL_ERROR_UNSUPPORTED,
                      "not supported: com.example.Fancy (\"a\", \"b\"); Mystery (\"inner\")");
}

static void bodies_capture_computed_tensors_but_not_constants(void **state) {
    (void)state;
    anl_graph *graph = create("x c", "y"), *yes = create("", "p"), *no = create("", "q"), *inner = create("", "r");
    add(yes, "Add", "late w", "p");
    add(inner, "Neg", "x", "r");
    OK(add_if(no, "w", "q", inner, create("", "w")));
    OK(add_if(graph, "c", "y", yes, no));
    add(graph, "Relu", "x", "late");
    add_pair(graph, "w");
    assert_links_to(graph, "",
                    "x c: late=Relu(x); y=If(c [late x]){late x: p=Add(late w); p}"
                    "{late x: q=If(w [x]){x: r=Neg(x); r}{x: w}; q}; y");
}

static void bounds_the_nesting_of_bodies(void **state) {
    (void)state;
    anl_graph *graph = create("", "x");
    for (int depth = 1; depth <= BODY_DEPTH_LIMIT + 1; depth++) {
        anl_graph *outer = create("", "y");
        assert_int_equal(add_if(outer, "x", "y", graph, create("", "x")),
                         depth <= BODY_DEPTH_LIMIT ? ANL_OK : ANL_ERROR_UNSUPPORTED);
        graph = outer;
    }
    anl_graph_destroy(graph);
}

static void constants_are_copied_once_and_aligned(void **state) {
    (void)state;
    static float weights[SHARED_BYTES] = {7};
    anl_graph *graph = create("", "w k");
    OK(anl_graph_add_constant(graph, &(anl_tensor_info){"w", ANL_FLOAT32, SHAPE(SHARED_BYTES)}, weights));
    OK(add_with(graph, "Constant", "", "k",
                &(anl_attribute){"value_ints", ANL_ATTRIBUTE_INTS, .count = 2, (int64_t[]){5, 6}}, 1));
    weights[0] = 0;
    const void *before;
    anl_graph_constant(graph, 0, &before);
    OK(anl_graph_cut(graph, NULL, 0, NULL, 0));
    Network *network;
    OK(link_and_destroy(graph, "", &network));
    const Value *large = &network->values[network->outputs[0]], *small = &network->values[network->outputs[1]];
    assert_int_equal(network->node_count, 0);
    assert_ptr_equal(large->data, before);
    assert_true(*(const float *)large->data == 7);
    assert_int_equal(((const int64_t *)small->data)[1], 6);
    assert_int_equal(((uintptr_t)large->data | (uintptr_t)small->data) % MEMORY_ALIGNMENT, 0);
    network_destroy(network);
}

static void refuses_wrong_arguments(void **state) {
    (void)state;
    anl_graph *graph = create("", "");
    const anl_tensor_info tensors[] = {
        {"t", ANL_FLOAT32, SHAPE(-2)}, {"t", ANL_FLOAT32, {ANL_MAX_RANK + 1}},
        {"t", (anl_dtype)8, SHAPE(1)}, {"t", ANL_FLOAT32, SHAPE(INT64_MAX, 2)},
        {"", ANL_FLOAT32, SHAPE(1)},   {NULL, ANL_FLOAT32, SHAPE(1)},
    };
    for (size_t i = 0; i < COUNT_OF(tensors); i++) {
        assert_int_equal(anl_graph_add_input(graph, &tensors[i]), ANL_ERROR_ARGUMENT);
        assert_int_equal(anl_graph_add_constant(graph, &tensors[i], &(float){0}), ANL_ERROR_ARGUMENT);
    }
    const anl_attribute attributes[] = {
        {NULL, ANL_ATTRIBUTE_INT},
        {"a", (anl_attribute_type)99},
        {"a", ANL_ATTRIBUTE_STRING},
        {"a", ANL_ATTRIBUTE_INTS, .count = 1},
        {"a", ANL_ATTRIBUTE_STRINGS, .count = 1},
        {"a", ANL_ATTRIBUTE_TENSOR},
        {"a", ANL_ATTRIBUTE_GRAPH},
    };
    for (size_t i = 0; i < COUNT_OF(attributes); i++)
        assert_int_equal(add_with(graph, "Relu", "x", "y", &attributes[i], 1), ANL_ERROR_ARGUMENT);
    assert_int_equal(anl_graph_add_node(graph, &(anl_node){"Relu", .input_count = 1}), ANL_ERROR_ARGUMENT);
    assert_int_equal(anl_graph_add_node(graph, &(anl_node){"Relu", .opset = OPSET_NEWEST + 1}), ANL_ERROR_UNSUPPORTED);
    assert_int_equal(anl_graph_node_count(graph) + anl_graph_input_count(graph) + anl_graph_constant_count(graph), 0);
    assert_link_fails(graph, ANL_ERROR_MODEL, "the graph has no outputs");
}

static void join_keeps_shared_names_apart_and_visible_ones_as_they_are(void **state) {
    (void)state;
    anl_graph *first = create("x", "y"), *second = create("x", "y"), *branch = create("", "t");
    add(first, "Relu", "x", "t");
    add(first, "Neg", "t", "y");
    add(second, "Abs", "x", "t");
    OK(add_if(second, "x", "y", branch, create("", "x")));
    assert_refused(anl_graph_join(first, second, &(anl_connection){"t", "x"}, 1), ANL_ERROR_ARGUMENT,
                   "there is no output named \"t\"");
    OK(anl_graph_join(first, second, &(anl_connection){"y", "x"}, 1));
    anl_graph_destroy(second);
    assert_links_to(first, "",
                    "x: t=Relu(x); y#2=Neg(t); x#2=Identity(y#2); t#2=Abs(x#2); "
                    "y=If(x#2 [t#2 x#2]){t#2 x#2: t#2}{t#2 x#2: x#2}; y");
}

static void a_graph_joins_itself(void **state) {
    (void)state;
    anl_graph *graph = create("x", "y");
    add(graph, "Neg", "x", "y");
    OK(anl_graph_join(graph, graph, &(anl_connection){"y", "x"}, 1));
    assert_links_to(graph, "", "x: y#2=Neg(x); x#2=Identity(y#2); y=Neg(x#2); y");
}

static void cut_makes_inputs_of_results_and_constants(void **state) {
    (void)state;
    anl_graph *graph = create("x", "z");
    add_pair(graph, "w");
    add(graph, "Mystery", "x", "a");
    add(graph, "Split", "a", "left right");
    add(graph, "Sum", "left right w", "y");
    add(graph, "Mystery", "y", "z");
    const anl_tensor_info inputs[] = {{"w"}, {"left", ANL_FLOAT32, SHAPE(2)}, {"a", ANL_FLOAT32, SHAPE(4)}};
    assert_refused(anl_graph_cut(graph, inputs, 2, (const char *[]){"y"}, 1), ANL_ERROR_ARGUMENT,
                   "the outputs also depend on input \"x\", which the cut leaves out");
    OK(anl_graph_cut(graph, inputs, 3, (const char *[]){"y"}, 1));
    assert_true(shape_equal(&anl_graph_input(graph, 0)->shape, &SHAPE(2)));
    assert_int_equal(anl_graph_constant_count(graph), 0);
    assert_int_equal(anl_graph_node_count(graph), 2);
    assert_links_to(graph, "", "w left a: - right=Split(a); y=Sum(left right w); y");
}

static void carried_state_is_hidden_and_comes_last(void **state) {
    (void)state;
    anl_graph *graph = create("past x", "total y");
    OK(anl_graph_add_input(graph, &(anl_tensor_info){"any", ANL_FLOAT32, SHAPE(ANL_UNKNOWN)}));
    add(graph, "Add", "past x", "total");
    add(graph, "Neg", "total", "y");
    assert_refused(anl_graph_carry_state(graph, &(anl_connection){"total", "any"}), ANL_ERROR_ARGUMENT,
                   "input \"any\" needs a fixed shape to carry state");
    OK(anl_graph_carry_state(graph, &(anl_connection){"total", "past"}));
    assert_string_equal(anl_graph_input(graph, 0)->name, "x");
    assert_int_equal(anl_graph_output_count(graph), 1);
    assert_links_to(graph, "", "x any past: total=Add(past x); y=Neg(total); y total");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(keeps_a_valid_order_and_drops_what_is_unused),
        cmocka_unit_test(chosen_outputs_need_only_their_own_inputs),
        cmocka_unit_test(orders_a_long_chain_given_backwards),
        cmocka_unit_test(refuses_broken_graphs),
        cmocka_unit_test(names_all_unsupported_nodes_at_once),
        cmocka_unit_test(bodies_capture_computed_tensors_but_not_constants),
        cmocka_unit_test(bounds_the_nesting_of_bodies),
        cmocka_unit_test(constants_are_copied_once_and_aligned),
        cmocka_unit_test(refuses_wrong_arguments),
        cmocka_unit_test(join_keeps_shared_names_apart_and_visible_ones_as_they_are),
        cmocka_unit_test(a_graph_joins_itself),
        cmocka_unit_test(cut_makes_inputs_of_results_and_constants),
        cmocka_unit_test(carried_state_is_hidden_and_comes_last),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
