"""Turns a seed into a valid ONNX model and inputs for it."""

import numpy as np
from random_graphs.builder import ELEMENT_LIMIT, Builder
from random_graphs.patterns import LAYERS


def _add_source(b):
    batch, choose = b.random.choice([1, 1, 1, 2]), b.random.choice
    if b.chance(75):
        shape = (batch, 3 if b.chance(25) else b.channels(), choose([1, 4, 5, 6, 8, 11]), choose([2, 3, 6, 7, 8, 12]))
    else:
        shape = (batch, b.random.randint(1, 20), b.channels())[choose([0, 0, 1]) :]
    if b.inputs and b.chance(30):
        b.values.append(b.weights(shape))  # What follows from this alone is folded.
        return b.values[-1]
    return b.input(shape)


def _add_layer(b, x):
    while True:
        layers = [function for function, (_, ranks) in LAYERS.items() if x.rank in ranks]
        function = b.random.choices(layers, [LAYERS[function][0] for function in layers])[0]
        if result := function(b, x):
            return result


def generate(seed, layer_limit=14):
    """Gives the model and two sets of inputs."""
    b = Builder(seed)
    x = _add_source(b)
    for _ in range(b.random.randint(2, layer_limit)):
        if b.chance(4):
            x = _add_source(b)
        elif x.size > ELEMENT_LIMIT or x.rank > 6 or b.chance(22):
            x = b.earlier(lambda value: value.size <= ELEMENT_LIMIT and value.rank <= 6)
        x = _add_layer(b, x)

    # Loose ends are mostly outputs, and so are a few values that other nodes read too.
    read = {name for node in b.nodes for name in node.input}
    made = {name for node in b.nodes for name in node.output}
    outputs = [v for v in b.values if v.name in made and (v == x or b.chance(4 if v.name in read else 80))]
    feeds = [{v.name: np.asarray(b.numbers.normal(size=v.shape), np.float32) for v in b.inputs} for _ in range(2)]
    return b.model(outputs or [b.add("Relu", [x])]), feeds
