// A libFuzzer target: reads any bytes as a model file, then links, cuts and joins the graph. See docs/formats.md.
#include "graph/network.h"

#include <anylane/graph.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    anl_graph *graph;
    if (anl_graph_read_buffer(data, size, &graph) != ANL_OK) return 0;
    for (int round = 0; round < 2; round++) {
        Network *network;
        if (network_link(graph, NULL, 0, &network) == ANL_OK) network_destroy(network);
        if (round == 0 && anl_graph_cut(graph, NULL, 0, NULL, 0) == ANL_OK) anl_graph_join(graph, graph, NULL, 0);
    }
    anl_graph_destroy(graph);
    return 0;
}
